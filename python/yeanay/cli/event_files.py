"""The annotation files and the summary that `yeanay listen` writes."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yeanay._core import Error
from yeanay.base.files import make_directory
from yeanay.base.text import normalize_name

EventRecord = dict[str, Any]  # from `Event.to_dict`

_COLUMNS = (
    "score",
    "confidence",
    "leaning",
    "phrase",
    "tone",
    "speaker",
    "reward",
    "is_stop",
    "transcript",
)


@dataclass
class _Recording:
    events: list[EventRecord] = field(default_factory=list)  # one for each utterance
    early_stop_times: list[float] = field(default_factory=list)
    seconds: float | None = None  # None unless the recording was read to its end
    lost_seconds: float = 0
    error: str | None = None


def is_feedback(event: EventRecord) -> bool:
    """Whether --feedback-only keeps `event`."""
    return event["is_stop"] or event["label"] not in ("neutral", "unsure")


def name_output_files(
    arguments: Sequence[str], files: Sequence[str], suffix: str
) -> dict[str, str]:
    """Returns each file's output name, in the same subdirectory as the file is of `arguments`."""
    paths = {file: Path(os.path.abspath(file)) for file in files}  # noqa: PTH100 - keeps links
    roots = [paths[name].parent if name in paths else os.path.abspath(name) for name in arguments]  # noqa: PTH100
    try:
        root = os.path.commonpath(roots)
    except ValueError as error:
        raise Error("with --output-format, all recordings must be on one drive") from error
    stems = Counter(normalize_name(str(path.with_suffix(""))) for path in paths.values())
    names = {}
    for file, path in paths.items():
        is_stem_unique = stems[normalize_name(str(path.with_suffix("")))] == 1
        name = (path.with_suffix("") if is_stem_unique else path).relative_to(root)
        names[file] = f"{name}.{suffix}"
    return names


class EventFiles:
    """Collects the events of recordings, and writes them. `file` is None for live input.

    Args:
        output: The file for all events; or with `names`, the directory for them.
        names: The name of each recording's own output file, which is written when it ends.
        summary: The table that gets one row for each recording.
        feedback_only: Omits the events that are not feedback from `output`.
    """

    def __init__(
        self,
        output: Path | None,
        names: dict[str, str] | None = None,
        summary: Path | None = None,
        feedback_only: bool = False,
    ) -> None:
        self._output, self._names, self._summary = output, names, summary
        self._feedback_only = feedback_only
        self._recordings: dict[str | None, _Recording] = {}
        self._written_file_count = self._written_event_count = 0

    def add_events(self, file: str | None, events: list[EventRecord]) -> None:
        recording = self._recordings.setdefault(file, _Recording())
        for event in events:
            start, end = event["start"], event["end"]
            if event["is_final"]:
                has_early_stop = any(start <= time <= end for time in recording.early_stop_times)
                recording.events.append(event | {"is_stop": event["is_stop"] or has_early_stop})
            else:
                recording.early_stop_times.append((start + end) / 2)

    def finish_recording(
        self, file: str | None, seconds: float | None, lost_seconds: float, error: str | None
    ) -> None:
        recording = self._recordings.setdefault(file, _Recording())
        recording.seconds, recording.lost_seconds, recording.error = seconds, lost_seconds, error
        if self._output and self._names and file and (recording.events or not error):
            make_directory((path := self._output / self._names[file]).parent)
            self._write_recording(path, file)

    def write_remaining_files(self, recording_count: int) -> list[str]:
        """Returns a message for each output. `output` needs a recording that could be read."""
        from yeanay.corpus import annotations, tables

        files = [file for file, r in self._recordings.items() if r.events or not r.error]
        if self._output and not self._names and files:
            if recording_count > 1:
                spans = {file: self._make_spans(file) for file in files}
                annotations.write_span_table(self._output, spans, _COLUMNS)
                self._written_file_count += 1
                self._written_event_count += sum(map(len, spans.values()))
            else:
                self._write_recording(self._output, files[0])
        messages = []
        if self._written_file_count:
            location = f"{self._written_file_count} files in " if self._names else ""
            messages.append(f"Wrote {self._written_event_count} events to {location}{self._output}")
        if self._summary and self._recordings:
            tables.write_records(self._summary, self._summarize_recordings(self._summary))
            messages.append(f"Wrote the summary to {self._summary}")
        return messages

    def _select_events(self, file: str | None) -> list[EventRecord]:
        events = self._recordings[file].events
        return list(filter(is_feedback, events)) if self._feedback_only else events

    def _make_spans(self, file: str | None) -> list[list[Any]]:
        keys = "start", "end", "label", *_COLUMNS
        return [[event[key] for key in keys] for event in self._select_events(file)]

    def _write_recording(self, path: Path, file: str | None) -> None:
        from yeanay.corpus import annotations

        recording, suffix = self._recordings[file], path.suffix.lower()
        columns: Sequence[str] = ()
        if suffix in annotations.SUBTITLE_SUFFIXES:
            events = self._select_events(file)
            spans = [[event["start"], event["end"], _format_subtitle(event)] for event in events]
        else:
            # A table always has the transcript column. Other files have that tier only if needed.
            has_transcripts = any(event["transcript"] is not None for event in recording.events)
            is_table = suffix in annotations.TABLE_SUFFIXES
            spans = self._make_spans(file)
            columns = _COLUMNS if is_table or has_transcripts else _COLUMNS[:-1]
        annotations.write_annotations(
            path, spans, columns=columns, recording=file, duration=recording.seconds or 0
        )
        self._written_file_count += 1
        self._written_event_count += len(spans)

    def _summarize_recordings(self, path: Path) -> list[dict[str, Any]]:
        from yeanay.corpus.manifest import get_relative_path

        all_events = [event for r in self._recordings.values() for event in r.events]
        labels = sorted({event["label"] for event in all_events})
        speakers = sorted({event["speaker"] for event in all_events} - {None})
        rows = []
        for file, recording in self._recordings.items():
            events = recording.events
            rewards = [event["reward"] for event in events]
            label_counts = Counter(event["label"] for event in events)
            speaker_rewards = Counter(event["speaker"] for event in events if event["reward"])
            row = {
                "file": file and get_relative_path(file, path),
                "seconds": recording.seconds and round(recording.seconds, 2),
                "speech_seconds": round(sum(event["end"] - event["start"] for event in events), 2),
                "lost_seconds": round(recording.lost_seconds, 2),
                "utterances": len(events),
                "positive_rewards": rewards.count(1),
                "negative_rewards": rewards.count(-1),
                "total_reward": sum(rewards),
                "stops": sum(event["is_stop"] for event in events),
                **{f"label {label}": label_counts[label] for label in labels},
                **{f"rewards from {speaker}": speaker_rewards[speaker] for speaker in speakers},
            }
            if recording.error and not events:  # its counts are unknown, not zero
                row = dict.fromkeys(row) | {"file": row["file"]}
            rows.append(row | {"error": recording.error})
        return rows


def _format_subtitle(event: EventRecord) -> str:
    """Returns text such as "negative (-1, stop) anna: Stop that!"."""
    reward = f"{event['reward']:+}" if event["reward"] else "0"
    text = f"{event['label']} ({reward}{', stop' if event['is_stop'] else ''})"
    if event["speaker"]:
        text += f" {event['speaker']}"
    words = event["transcript"] or event["phrase"]
    return f"{text}: {words}" if words else text
