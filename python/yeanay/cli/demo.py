"""`yeanay demo`."""

import io
from pathlib import Path
from typing import Annotated

import soundfile
import typer

from yeanay._core import RATE
from yeanay.base.files import validate_output_paths, write_bytes
from yeanay.cli.events import format_header, format_row
from yeanay.cli.options import Force, TranscriberName
from yeanay.cli.output import escape_controls
from yeanay.listening.event import Event
from yeanay.listening.model import Model, apply_lessons, load
from yeanay.training.demo import ScriptedAudio, load_demo_words, synthesize_session

_ROUND_COUNT, _LESSON_COUNT = 4, 6


def _print_events(title: str, events: list[Event], session: ScriptedAudio) -> None:
    correct_count = sum(event.label == session.find_reference(event) for event in events)
    print(f"\n{title}: {correct_count} of {len(events)} right\n{format_header()}  (true label)")
    for event in events:
        print(f"{format_row(event.to_dict())}  ({session.find_reference(event)})")


def _run_phrase_demo(model: Model) -> None:
    session = load_demo_words()
    header = format_header(model.transcriber is not None)
    print(f"A synthetic voice, not a person, speaks English. Nothing was taught.\n\n{header}")
    for event in model.listen(session.samples, RATE):
        print(f'{format_row(event.to_dict())}  (said: "{session.find_reference(event)}")')


def _has_contents(path: Path, contents: bytes) -> bool:
    try:
        return path.stat().st_size == len(contents) and path.read_bytes() == contents
    except OSError:
        return False


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The WAV file to write.")] = Path(
        "yeanay-demo.wav"
    ),
    transcriber: TranscriberName = None,
    force: Force = False,
) -> None:
    """Classify synthetic phrases, then tone before and after teaching. Needs no microphone."""
    session = synthesize_session(_ROUND_COUNT)
    soundfile.write(wav := io.BytesIO(), session.samples, RATE, format="WAV")
    validate_output_paths(output, inputs=[], force=force or _has_contents(output, wav.getvalue()))
    phrase_model = load(transcriber=transcriber)
    write_bytes(output, wav.getvalue())
    name = escape_controls(output)
    _run_phrase_demo(phrase_model)
    print(f'\nA second voice gives feedback by tone alone, with the syllable "na". Saved: {name}')
    model = load().with_phrases({})
    # `classify` treats each utterance as prompted, so `overheard_threshold` does not apply.
    events = [model.classify(event) for event in model.listen(output)]
    lessons, test_events = events[:_LESSON_COUNT], events[_LESSON_COUNT:]
    _print_events("Before teaching, as an unseen speaker", test_events, session)
    # The demo teaches one word under several labels on purpose, so its conflicts are not shown.
    adapted_model, _ = apply_lessons(
        model, lessons, [session.find_reference(event) for event in lessons]
    )
    _print_events(
        f"After teaching it the {len(lessons)} earlier utterances",
        [adapted_model.classify(event) for event in test_events],
        session,
    )
    print("\nWith your own voice: yeanay studio, or yeanay listen RECORDING")
