"""Pairs long recordings with their annotation files, and makes a manifest row for each span."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from yeanay._core import Error
from yeanay.audio import Excerpt
from yeanay.audio.discovery import is_recording, list_files, list_recordings
from yeanay.base.files import raise_problems
from yeanay.base.text import normalize_name
from yeanay.base.validation import as_list, as_path
from yeanay.corpus.annotations import ANNOTATION_SUFFIXES, Span, Tiers, read_annotations
from yeanay.corpus.span_validation import SpanValidator


@dataclass(frozen=True)
class AnnotatedRecording:
    """An audio file `recording`, and the `tiers` that the annotation file `source` gives it."""

    recording: Path
    source: Path
    tiers: Tiers

    def get_tier(self, name: str) -> list[Span]:
        """Returns the tier `name`, ignoring letter case unless there is an exact match."""
        if name in self.tiers:
            return self.tiers[name]
        for tier_name, spans in self.tiers.items():
            if normalize_name(tier_name) == normalize_name(name):
                return spans
        raise Error(f"{self.source} has no tier {name!r}; it has {list(self.tiers)}")


def read_annotated_recordings(source: Path, audio: Path | None = None) -> list[AnnotatedRecording]:
    """Reads annotation files and pairs each with its recording.

    A recording has the stem of its annotation file, or for RTTM the file ID in the lines.

    Args:
        source: An annotation file, or a directory to search recursively.
        audio: The recording, or a directory to search. The default is the directory of `source`.

    Raises:
        Error: There are no annotations, or they do not match the recordings one to one.
    """
    source, audio = as_path(source, "source"), None if audio is None else as_path(audio, "audio")
    is_directory = source.is_dir()
    if not is_directory and not source.exists():
        raise Error(f"{source}: No such file or directory")
    audio = audio or (source if is_directory else source.parent)
    recordings_by_stem = defaultdict(list)
    for path in list_recordings(audio):
        recordings_by_stem[normalize_name(path.stem)].append(path)
    sources = [source]
    if is_directory:
        sources = [path for path in list_files(source) if _is_annotation(path, recordings_by_stem)]
    annotated: dict[Path, AnnotatedRecording] = {}
    problems = []
    for path, name, tiers in _iter_recording_names(sources):
        matches = [audio] if audio.is_file() else recordings_by_stem[normalize_name(name)]
        matches = [match for match in matches if match.parent == path.parent] or matches
        if len(matches) != 1:
            problems.append(f"{path.name}: {len(matches) or 'no'} recordings named {name!r}")
        elif (recording := matches[0]) in annotated:
            other_name = annotated[recording].source.name
            problems.append(f"{path.name}: {other_name} also describes {recording.name}")
        else:
            tiers = tiers or read_annotations(path, recording)
            annotated[recording] = AnnotatedRecording(recording, path, tiers)
    raise_problems(audio, problems)
    if not annotated:
        raise Error(f"{source} holds no TextGrid, ELAN, Audacity or RTTM labels")
    return list(annotated.values())


def list_source_files(source: Path) -> list[Path]:
    """Returns `source` and, if it is a directory, every annotation file and recording in it."""
    files = list_files(source)
    return [
        source,
        *(
            path
            for path in files
            if path.suffix.lower() in ANNOTATION_SUFFIXES or is_recording(path)
        ),
    ]


def _is_annotation(path: Path, recording_stems: Collection[str]) -> bool:
    """A .txt file must have the stem of a recording, which excludes files such as a README."""
    suffix = path.suffix.lower()
    return suffix in ANNOTATION_SUFFIXES and (
        suffix != ".txt" or normalize_name(path.stem) in recording_stems
    )


def _iter_recording_names(sources: Sequence[Path]) -> Iterator[tuple[Path, str, Tiers | None]]:
    """Yields (source, recording name, tiers). Only RTTM is read here; other tiers are None."""
    for path in sources:
        if path.suffix.lower() == ".rttm":
            tiers = read_annotations(path)
            yield from ((path, name, {"speaker": spans}) for name, spans in tiers.items())
        else:
            yield path, path.stem, None


def import_annotations(
    source: Path,
    audio: Path | None = None,
    tiers: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> list[dict[str, object]]:
    """Makes a manifest row for each annotated span. In a point tier, a span ends at the next point.

    Args:
        source: As in `read_annotated_recordings`.
        audio: As in `read_annotated_recordings`.
        tiers: The tiers to import. Optional for files with only one non-empty tier.
        columns: Extra columns as `{column: tier}`. A cell joins that tier's labels within the span,
            or else has the label that surrounds the span.

    Returns:
        Rows for `write_manifest`.

    Raises:
        Error: A tier is missing or ambiguous, or a span lies outside its recording.
    """
    tiers = as_list(tiers, str, "tiers", "names")
    rows: list[dict[str, object]] = []
    for annotated in read_annotated_recordings(source, audio):
        tier_names = tiers or [name for name, spans in annotated.tiers.items() if spans]
        if len(tier_names) > 1 and not tiers:
            raise Error(f"{annotated.source} has the tiers {tier_names}: choose with --tier")
        column_tiers = {
            column: annotated.get_tier(name) for column, name in (columns or {}).items()
        }
        for name in tier_names:
            for span, excerpt in _make_excerpts(annotated, annotated.get_tier(name)):
                row: dict[str, object] = {"file": excerpt, "label": span.label}
                row |= {"speaker": span.speaker} if span.speaker else {}
                row |= {"tier": name} if len(tier_names) > 1 else {}
                row |= {column: _join_labels(tier, span) for column, tier in column_tiers.items()}
                rows.append(row)
    return rows


def _make_excerpts(annotated: AnnotatedRecording, spans: list[Span]) -> list[tuple[Span, Excerpt]]:
    if any(span.start < span.end for span in spans):
        ends: list[float | None] = [span.end for span in spans]
    else:
        ends = [*(span.start for span in spans[1:]), None]
    pairs, problems, validator = [], [], SpanValidator()
    for span, end in zip(spans, ends, strict=False):
        if end is not None and end <= span.start:
            continue
        start = max(span.start, 0.0)  # a TextGrid may start before its recording
        if end is not None and end <= 0:
            problems.append(f"{span.label!r} at {span.start:g} s lies before the recording")
        elif problem := validator.describe_overrun(annotated.recording, start, end):
            problems.append(f"{span.label!r}: {problem}")
        else:
            pairs.append(
                (span._replace(end=end or math.inf), Excerpt(annotated.recording, start, end))
            )
    raise_problems(annotated.source, problems)
    return pairs


def _join_labels(tier: list[Span], span: Span) -> str:
    """Returns the labels whose midpoints lie in `span`, or else the label at its midpoint."""
    start_index, end_index = (bisect_left(tier, time, key=_get_midpoint) for time in span[:2])
    labels = [other.label for other in tier[start_index:end_index]]
    return " ".join(labels) or find_label_at_midpoint(tier, span)


def _get_midpoint(span: Span) -> float:
    return (span.start + span.end) / 2


def find_label_at_midpoint(tier: Sequence[Span], span: Span) -> str:
    """Returns the label of the sorted `tier` at the midpoint of `span`, or "" in a gap."""
    time = _get_midpoint(span)
    index = bisect_left(tier, time, key=lambda other: other.end)
    return tier[index].label if index < len(tier) and tier[index].start <= time else ""
