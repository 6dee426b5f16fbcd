"""Output of events as table rows or JSON lines."""

import json
import sys
from typing import Any

from yeanay.cli.event_files import EventFiles, EventRecord, is_feedback
from yeanay.cli.output import escape_controls, escape_line, get_stdout_error
from yeanay.cli.terminal import StatusLine, apply_style

_HEADER = f"   start      end  {'label':<24} score confidence  tone reward  speaker: phrase"
_STYLE_BY_LABEL = {"positive": "green", "negative": "red", "unsure": "dim"}
_STOP_STYLE = "bold red"
_SIGPIPE_EXIT_STATUS = 141  # 128 + SIGPIPE, as a shell reports it


def format_header(has_transcripts: bool = False) -> str:
    return f"{_HEADER} [transcript]" if has_transcripts else _HEADER


def format_row(event: EventRecord) -> str:
    times = f"{event['start']:8.2f} {event['end']:8.2f}"
    if not event["is_final"]:
        return f"{times}  {apply_style('STOP', _STOP_STYLE)}"
    label = event["label"]
    label_text = f"unsure, leaning {event['leaning']}" if label == "unsure" else label
    label_text = f"{escape_controls(label_text):<24}"
    if label in _STYLE_BY_LABEL:
        label_text = apply_style(label_text, _STYLE_BY_LABEL[label])
    score, tone = ("" if event[k] is None else f"{event[k]:+.2f}" for k in ("score", "tone"))
    reward = f"{event['reward']:+}" if event["reward"] else "0"
    credit = event.get("credit", []) if event["reward"] else []
    credit_text = ", ".join(f"{entry['action']} {entry['weight']:.0%}" for entry in credit)
    detail_texts = [
        event["is_stop"] and "STOP",
        event["speaker"] and f"{event['speaker']}:",
        event["phrase"] and f'"{event["phrase"]}"',
        event["transcript"] and f"[{event['transcript']}]",
        credit_text and f"for {credit_text}",
    ]
    details = escape_line(" ".join(filter(None, detail_texts)))
    numbers = f"{score:>5} {event['confidence']:10.0%} {tone:>5} {reward:>6}"
    return f"{times}  {label_text} {numbers}  {details}".rstrip()


class EventWriter:
    """Prints events as they arrive, and passes them to `files`.

    In each method, `file` is None for live input. If standard output is closed, the command exits
    without a message, unless it still has to write files.
    """

    def __init__(
        self, as_json: bool, files: EventFiles | None = None, feedback_only: bool = False
    ) -> None:
        self.status = StatusLine()
        self._as_json, self._files, self._feedback_only = as_json, files, feedback_only
        self._has_events = False  # that were printed for the current recording

    def add_events(
        self, file: str | None, events: list[EventRecord], origin: float | None = None
    ) -> None:
        if self._files and events:
            self._files.add_events(file, events)
        if self._feedback_only:
            events = list(filter(is_feedback, events))
        if not events:
            return
        if self._as_json:
            file_field = {} if file is None else {"file": file}
            lines = [
                json.dumps(file_field | event | _compute_timestamps(event, origin))
                for event in events
            ]
        else:
            clock_note = "" if origin is None else f" (0 s is {origin:.3f} on the bag's clock)"
            title = [] if file is None else [escape_line(f"{file}{clock_note}")]
            header = format_header(events[0]["transcript"] is not None)
            lines = [*([] if self._has_events else [*title, header]), *map(format_row, events)]
        self._has_events = True
        self._print_lines(lines)

    def emit_reply(self, reply: dict[str, Any], plain_text: str | None = None) -> None:
        """Prints a reply to a control command: `reply` with --json, else any `plain_text`."""
        if line := json.dumps(reply) if self._as_json else plain_text:
            self._print_lines([line])

    def emit_outcome(self, outcome: int) -> None:
        """Prints the result of a response window."""
        plain_text = f"Outcome: {outcome:+}" if outcome else "Outcome: no answer"
        self.emit_reply({"outcome": outcome}, plain_text)

    def finish_recording(self, file: str | None, seconds: float, gaps: tuple[int, float]) -> None:
        """Reports a recording without speech, and its `gaps` (count, total seconds)."""
        prefix = "" if file is None else f"{file}: "
        absence = "no feedback" if self._feedback_only else "no speech"
        if not self._has_events and (self._as_json or file is None):
            self.status.print_error(f"{prefix}{absence}")
        elif not self._has_events:
            self._print_lines([escape_line(file), f"  {absence}"])
        gap_count, gap_seconds = gaps
        if gap_count:
            gap_text = "1 gap" if gap_count == 1 else f"{gap_count} gaps"
            self.status.print_error(
                f"{prefix}{gap_seconds:.2f} s of audio were lost, in {gap_text}"
            )
        self._has_events = False
        if self._files:
            self._files.finish_recording(file, seconds, gap_seconds, None)

    def report_error(self, file: str | None, error: object) -> None:
        """Reports the error that ended a recording."""
        self.status.print_error(error)
        self._has_events = False
        if self._files:
            self._files.finish_recording(file, None, 0, str(error))

    def write_files(self, recording_count: int) -> None:
        self.status.clear()
        for message in self._files.write_remaining_files(recording_count) if self._files else ():
            self.status.print_message(message)

    def _print_lines(self, lines: list[str]) -> None:
        if sys.stdout.isatty():
            self.status.clear()
        print("\n".join(lines), flush=True)
        if (stdout_error := get_stdout_error()) and not self._files:
            raise SystemExit(
                _SIGPIPE_EXIT_STATUS if isinstance(stdout_error, BrokenPipeError) else 1
            )


def _compute_timestamps(event: EventRecord, origin: float | None) -> dict[str, float]:
    """Returns the event's times on a ROS bag's clock, given the bag's `origin`."""
    if origin is None:
        return {}
    return {f"{key}_stamp": round(origin + event[key], 4) for key in ("start", "end")}
