"""Printing to the standard streams: write errors, escaping and error messages."""

import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO


class SafeTextStream(io.TextIOWrapper):
    """A standard stream that records a write error, such as a broken pipe, instead of raising it.

    The command can then still write its output files. Text printed after the error is discarded.
    """

    write_error: OSError | None = None

    @staticmethod
    def wrap(stream: TextIO | None) -> "SafeTextStream":
        """`stream` is None if the process was started with that descriptor closed."""
        source: Any = stream or Path(os.devnull).open("w")  # noqa: SIM115
        wrapper = SafeTextStream(
            source.buffer,
            source.encoding,
            errors="backslashreplace",  # the encoding may lack a label's characters
            line_buffering=source.line_buffering,
            write_through=source.write_through,
        )
        # Garbage collection of `source` would close the shared buffer.
        wrapper._source = source  # type: ignore
        return wrapper

    def write(self, text: str) -> int:
        self._call_safely(super().write, text)
        return len(text)

    def flush(self) -> None:
        self._call_safely(super().flush)

    def _call_safely(self, method: Callable[..., object], *arguments: str) -> None:
        try:
            method(*arguments)
        except OSError as error:
            self.write_error = error
            with Path(os.devnull).open("w") as devnull:
                os.dup2(devnull.fileno(), self.fileno())


def get_stdout_error() -> OSError | None:
    """Returns the error from a failed write to standard output, if there was one."""
    return getattr(sys.stdout, "write_error", None)


def escape_controls(text: object) -> str:
    """Escapes control characters except newlines, so that user text cannot control a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def escape_line(text: object) -> str:
    """Also escapes newlines, so that a name in a row of output cannot look like another row."""
    return escape_controls(text).replace("\n", r"\n")


def print_error(message: object) -> None:
    print(f"yeanay: {escape_controls(message)}", file=sys.stderr)
