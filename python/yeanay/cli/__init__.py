"""The command line: argument parsing and printing only.

Commands import slow modules inside their functions, so that `yeanay listen` starts quickly.
"""

import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from yeanay import _core
from yeanay._core import Error
from yeanay.cli.output import SafeTextStream, get_stdout_error, print_error

# Each module defines a function named after the command, or a command group as `app`.
_MODULE_BY_COMMAND = {
    "demo": "demo",
    "listen": "listen",
    "replay": "replay",
    "studio": "studio",
    "teach": "models",
    "speakers": "models",
    "train": "models",
    "evaluate": "evaluate",
    "transcriber": "transcriber",
    "segment": "recordings",
    "features": "recordings",
    "plot": "recordings",
    "labels": "labels",
    "asr": "asr",
    "corpus": "corpus",
    "study": "studies",
}


def build_application(command: str | None = None) -> typer.Typer:
    """Registers only `command` if it is a valid name, which saves imports; otherwise all."""
    app = typer.Typer(
        help="Turn what a person says to a robot into a reward, from words, tone and speaker.",
        callback=_parse_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name in [command] if command in _MODULE_BY_COMMAND else _MODULE_BY_COMMAND:
        module = import_module(f"{__name__}.{_MODULE_BY_COMMAND[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command()(getattr(module, name))
    return app


def _print_cmake_dir(is_requested: bool) -> None:
    if is_requested:
        print(Path(_core.__file__).parent / "lib" / "cmake" / "yeanay")
        raise typer.Exit


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"yeanay {version('yeanay')}")
        raise typer.Exit


def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    cmake_dir: Annotated[
        bool,
        typer.Option(
            "--cmake-dir",
            callback=_print_cmake_dir,
            help="Print the directory to pass to CMake as yeanay_DIR, for linking from C++ or C.",
        ),
    ] = False,
) -> None:
    pass


def run(app: typer.Typer) -> None:
    """Runs `app`, and turns expected errors into a message and an exit status."""
    sys.stdout, sys.stderr = SafeTextStream.wrap(sys.stdout), SafeTextStream.wrap(sys.stderr)
    warnings.showwarning = lambda message, *_: print_error(message)  # type: ignore
    try:
        app()
    except (Error, OSError) as error:
        print_error(error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        sys.stdout.flush()
        if (stdout_error := get_stdout_error()) and not isinstance(stdout_error, BrokenPipeError):
            print_error(f"cannot write to standard output: {stdout_error.strerror}")
            sys.exit(1)
