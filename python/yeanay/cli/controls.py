"""Keyboard and control pipe commands for `yeanay listen` on live input."""

import csv
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yeanay._core import Error
from yeanay.audio import read
from yeanay.base.files import get_file_version
from yeanay.cli.control_pipe import MAX_LINE_BYTES
from yeanay.cli.events import EventWriter
from yeanay.listening.adaptation_history import AdaptationHistory
from yeanay.listening.event import Event
from yeanay.listening.labeled_clips import resolve_name
from yeanay.listening.model import Stream, load
from yeanay.listening.phrases import copy_phrases

if TYPE_CHECKING:
    from yeanay.learning import CreditAssigner

_LABEL_BY_KEY = {"y": "positive", "n": "negative", "0": "neutral"}
_COMMANDS = (
    "mute, unmute, play FILE, cancel, expect SECONDS, action ID [START [END]], end ID [TIME], "
    "teach LABEL [SPEAKER], undo and quit"
)
_MAX_PLAYBACK_SECONDS = 600  # the capacity of a stream's queue


class Controls:
    """Executes commands on a stream. The model is saved after each change, in case of a crash."""

    def __init__(
        self,
        stream: Stream,
        assigner: "CreditAssigner | None",  # required for `handle_line`
        writer: EventWriter,
        stop: Callable[[], object],
        save_path: Path | None,
        file_version: tuple[int, ...],
        speaker: str | None,
    ) -> None:
        self._stream, self._writer, self._stop = stream, writer, stop
        self._assigner = assigner
        self._save_path, self._speaker = save_path, speaker
        self._history, self._status = AdaptationHistory(stream), writer.status
        self._is_changed = False
        self._window_ids: deque[int] = deque()  # of the windows whose outcome is not yet emitted
        self._file_version = file_version
        labels = stream.model().labels
        shortcuts = {key: label for key, label in _LABEL_BY_KEY.items() if label in labels}
        other_labels = [label for label in labels if label not in shortcuts.values()]
        self._label_by_key = shortcuts | dict(zip("123456789", other_labels, strict=False))
        key_list = ", ".join(f"{key} {label}" for key, label in self._label_by_key.items())
        possessive = f"{speaker}'s" if speaker else "the"
        self.key_help = (
            f"Teach {possessive} last utterance: {key_list}. Also u undo, m mute, q quit."
        )

    def handle_key(self, key: str) -> None:
        key = key.lower()
        try:
            if key in self._label_by_key:
                self._teach(self._label_by_key[key], self._speaker)
            elif key == "u":
                self._undo()
            elif key == "m":
                self._stream.muted = not self._stream.muted
            elif key == "q":
                self._stop()
        except Error as error:
            self._status.print_error(error)

    def handle_line(self, line: bytes) -> None:
        """Executes one line from the control pipe, and emits a reply."""
        command, error_message = line[:MAX_LINE_BYTES].decode(errors="replace").strip(), None
        details: dict[str, Any] = {}
        try:
            if len(line) > MAX_LINE_BYTES:
                raise Error(f"a command must be at most {MAX_LINE_BYTES} bytes")
            details = self._execute_command(
                *next(csv.reader([" ".join(line.decode().split())], delimiter=" "))
            )
        except (Error, ValueError, OSError, csv.Error) as error:
            error_message = str(error)
            self._status.print_error(f"{command:.80}: {error_message}")
        self._writer.emit_reply({"command": command, "error": error_message, **details})

    def _execute_command(self, verb: str = "", *arguments: str) -> dict[str, Any]:
        """Returns the reply's additional keys."""
        assert self._assigner is not None
        match verb.lower(), *arguments:
            case ["mute" | "unmute" as mode]:
                self._stream.muted = mode == "mute"
            case ["expect", seconds]:
                self._window_ids.append(self._stream.expect(_parse_seconds("SECONDS", seconds)))
            case ["play", first_word, *other_words]:
                self._queue_playback(Path(" ".join([first_word, *other_words])))
            case ["cancel"]:
                self._stream.clear_playback()
            case ["action", action_id, *times] if len(times) <= 2:
                start, *end = map(self._parse_time, times or ["+0"])
                self._assigner.add_action(action_id, start, *end)
                return {"time": round(self._stream.time, 4)}
            case ["end", action_id, *times] if len(times) <= 1:
                self._assigner.end_action(action_id, *map(self._parse_time, times or ["+0"]))
                return {"time": round(self._stream.time, 4)}
            case ["teach", label, *name_words]:
                if conflicts := self._teach(label, " ".join(name_words) or self._speaker):
                    return {"warning": " ".join(conflicts)}
            case ["undo"]:
                self._undo()
            case ["quit"]:
                self._stop()
            case _:
                raise Error(f"invalid command; the commands are {_COMMANDS}")
        return {}

    def _parse_time(self, text: str) -> float:
        """A time is on the stream's clock, or relative to the present if it has a sign."""
        return _parse_seconds("a time", text) + (self._stream.time if text[0] in "+-" else 0)

    def _queue_playback(self, path: Path) -> None:
        if path.is_fifo() or path.is_char_device():  # reading it could block the audio
            raise Error(f"{path} must be a regular file")
        self._stream.push_playback(*read(path, enough_seconds=_MAX_PLAYBACK_SECONDS))

    def handle_events(self, events: list[Event]) -> None:
        """Prints the events of a push with their credit, and then the outcomes that it decided."""
        records = [event.to_dict() for event in events]
        for event, record in zip(events, records, strict=True):
            if self._assigner is not None:
                from yeanay.recording.recorded_assigner import format_credit

                record["credit"] = format_credit(self._assigner.assign_credit(event))
            if event.is_final:
                self._history.last_event = event
        self._writer.add_events(None, records)
        while self._window_ids and self._stream.get_outcome(self._window_ids[0]) is not None:
            self._emit_oldest_outcome()

    def _emit_oldest_outcome(self) -> None:
        """Each `expect` gets one outcome, in order. That of a window that is still pending is 0."""
        self._writer.emit_outcome(self._stream.get_outcome(self._window_ids.popleft()) or 0)

    def _teach(self, label: str, speaker: str | None) -> list[str]:
        self._reload_if_changed()
        event, conflicts = self._history.teach(label, speaker)
        model, name = self._stream.model(), speaker or event.speaker
        speaker_text = f" for {resolve_name(name, model.speakers)}" if name else ""
        for message in conflicts:
            self._status.print_error(message)
        self._record_change(
            f"Taught {event.start:.2f} s as {resolve_name(label, model.labels)}{speaker_text}"
        )
        return conflicts

    def _undo(self) -> None:
        self._reload_if_changed()
        self._record_change(f"Took back the lesson on {self._history.undo().start:.2f} s")

    def _reload_if_changed(self) -> None:
        """Adopts the file's speakers and lessons if another program has saved it.

        Saving would otherwise undo that program's change, such as the removal of a speaker.
        """
        if not self._save_path:
            return
        if (version := get_file_version(self._save_path)) and version != self._file_version:
            current_model = self._stream.model()
            saved_model = load(self._save_path, transcriber=current_model.transcriber)
            self._history.replace_model(copy_phrases(saved_model, current_model))
            self._file_version = version
            self._status.print_message(f"Reloaded {self._save_path}, which another program changed")

    def _record_change(self, message: str) -> None:
        self._is_changed = True
        self._status.print_message(message)
        if self._save_path:
            self._save_model(self._save_path)

    def _save_model(self, path: Path) -> None:
        self._stream.model().save(path)
        self._file_version = get_file_version(path)

    def close(self) -> None:
        lesson_count = self._history.lesson_count
        lessons_text = "1 lesson" if lesson_count == 1 else f"{lesson_count} lessons"
        if self._save_path and self._is_changed:
            self._reload_if_changed()
            self._save_model(self._save_path)  # an earlier attempt may have failed
            self._status.print_message(f"Saved {lessons_text} to {self._save_path}")
        elif self._save_path:
            self._status.print_message(f"Nothing was taught, so {self._save_path} was not written")
        elif lesson_count:
            self._status.print_message(f"{lessons_text} not saved: next time, give --save FILE")
        while self._window_ids:
            self._emit_oldest_outcome()


def _parse_seconds(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise Error(f"{name} must be a number of seconds, such as 2.5, not {text!r}") from None
