"""`yeanay replay`."""

from pathlib import Path
from typing import Annotated

import typer

from yeanay import recording
from yeanay.cli.event_files import EventRecord
from yeanay.cli.events import EventWriter
from yeanay.cli.options import AsJson
from yeanay.cli.output import escape_line
from yeanay.listening.model import load
from yeanay.recording.recorded_assigner import format_credit


def replay(
    directory: Annotated[Path, typer.Argument(help="A recording, as from listen --record.")],
    model: Annotated[
        Path | None,
        typer.Option("--model", "-m", help="A model file to use instead of the recorded model."),
    ] = None,
    transcriber: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A Whisper checkpoint to use instead of the recorded one: a hub name, a "
            "directory, or none.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="A threshold, from 0 to 1, to use instead of the recorded ones."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the events of a recorded run again, or those that another model would have given."""
    result = recording.replay(
        directory, load(model) if model else None, transcriber != "none" and transcriber, threshold
    )
    writer = EventWriter(as_json)
    for event, credit, origin in zip(result.events, result.credit, result.origins, strict=True):
        credit_field = {} if credit is None else {"credit": format_credit(credit)}
        writer.add_events(None, [event.to_dict() | credit_field], origin)
    for outcome in result.outcomes:
        writer.emit_outcome(outcome)
    writer.finish_recording(None, result.seconds, (0, 0))
    for message in result.warnings:
        writer.status.print_error(message)
    for difference in result.differences:
        recorded, replayed = map(_describe_event, difference)
        writer.status.print_message(f"{difference.start:8.2f}  was {recorded}; now {replayed}")
    writer.status.print_message(
        f"Events: {len(result.events)}. Differences from the recording: {len(result.differences)}."
    )


def _describe_event(event: EventRecord | None) -> str:
    if event is None:
        return "not detected"
    details = [
        event["label"],
        f"reward {event['reward']:+}" if event["reward"] else "no reward",
        event["speaker"] and f"from {event['speaker']}",
        event["answer"] and "answer",
        event["is_stop"] and "stop",
    ]
    return escape_line(", ".join(map(str, filter(None, details))))
