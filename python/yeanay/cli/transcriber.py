"""`yeanay transcriber`."""

from pathlib import Path
from typing import Annotated

import typer

from yeanay.base.files import validate_output_directory
from yeanay.cli.options import Force
from yeanay.cli.output import escape_controls
from yeanay.transcription.checkpoint import CONVERTED_FILES
from yeanay.transcription.transcriber import Transcriber


def transcriber(
    name: Annotated[
        str,
        typer.Argument(
            help="A Whisper checkpoint: a hub name such as openai/whisper-tiny, or a directory."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The directory to write.")],
    force: Force = False,
) -> None:
    """Convert a Whisper checkpoint to a directory that C++, C and --transcriber can load."""
    validate_output_directory(output, CONVERTED_FILES, inputs=[], force=force)
    Transcriber(name).export(output)
    print(escape_controls(f"Wrote {' and '.join(CONVERTED_FILES)} in {output}"))
