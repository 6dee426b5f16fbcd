"""Options that several commands share."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from yeanay._core import Error
from yeanay.listening.model import Model, load


class Choice(str, Enum):
    """Base class for an option's allowed values, which print as plain strings."""

    __str__ = str.__str__


ModelPath = Annotated[
    Path | None,
    typer.Option("--model", "-m", help="A model file to use instead of the bundled model."),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        help='The confidence, from 0 to 1, below which a label is "unsure".',
        show_default="from the model",
    ),
]
Language = Annotated[
    str | None,
    typer.Option(
        help="The spoken language, whose built-in phrases are used: en, de, es, fr, ja or zh. "
        "A transcriber allows any of its languages, with your own phrases.",
        show_default="from the model",
    ),
]
TranscriberName = Annotated[
    str | None,
    typer.Option(
        "--transcriber",
        metavar="NAME",
        help="Also transcribe each utterance, to understand whole sentences. NAME is a Whisper "
        "checkpoint: a hub name such as openai/whisper-tiny, or a directory.",
    ),
]
PhraseFile = Annotated[
    Path | None,
    typer.Option(help="Use these phrases instead: JSON, or a table with columns label and phrase."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print each event as one line of JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite existing output files.")]


def make_panel_option(panel: str, help_text: str, *names: str, **options: Any) -> Any:
    """Creates an option that --help lists under the heading `panel`."""
    return typer.Option(*names, help=help_text, rich_help_panel=panel, **options)


def load_model(
    path: Path | None, language: str | None, phrases: Path | None, transcriber: str | None = None
) -> Model:
    """Loads the model that --model, --language, --phrases and --transcriber specify."""
    model = load(path, language, transcriber)
    if phrases is None:
        return model
    from yeanay.corpus.phrases import read_phrases

    phrases_by_label = read_phrases(phrases)
    try:
        return model.with_phrases(phrases_by_label)
    except Error as error:
        raise Error(f"{phrases}: {error}") from error
