"""`yeanay studio`."""

from pathlib import Path
from typing import Annotated

import typer

from yeanay._core import Error
from yeanay.base.extras import require_extra
from yeanay.cli.options import Language, ModelPath, TranscriberName
from yeanay.cli.output import escape_controls
from yeanay.listening.model import load


def studio(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The directory for the model and recordings.")
    ] = Path("yeanay-studio"),
    model: ModelPath = None,
    language: Language = None,
    transcriber: TranscriberName = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The local port.", show_default="any free port")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the studio in the default browser.")] = True,
) -> None:
    """Start a browser app to teach a model, record a corpus or view live events."""
    import threading
    import webbrowser

    with require_extra("studio"):
        from yeanay.studio.server import open_studio

    with open_studio(output, load(model, language, transcriber), port) as server:
        if model and server.store.path.exists():
            raise Error(
                f"{server.store.path} already exists: "
                "omit --model to continue with it, or choose another --output directory"
            )
        if language and (saved_language := server.store.model.language) != language:
            raise Error(
                f"{server.store.path} already exists, with the language {saved_language}: "
                "omit --language to continue with it, or choose another --output directory"
            )
        print(server.url)
        print(
            escape_controls(f"Saving to {server.store.path.parent}. Press Ctrl-C to stop."),
            flush=True,
        )
        if browser:  # opening some browsers blocks until they close
            address = server.single_use_url
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve()
