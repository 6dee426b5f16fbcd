"""Terminal handling while a command runs: the status line, colour, signals and library output."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from yeanay.cli.output import SafeTextStream, escape_controls, print_error

if TYPE_CHECKING:
    from rich.console import Console

_REDRAW_INTERVAL_SECONDS = 0.08
_DUMB_TERMINALS = ("dumb", "unknown")  # values of $TERM for which Rich emits no cursor control


class StatusLine:
    """A line on standard error that is redrawn in place, if that is a terminal."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty() and os.environ.get("TERM") not in _DUMB_TERMINALS
        self._draw_time: float | None = None  # None while the line is not displayed

    @property
    def needs_redraw(self) -> bool:
        return self._is_terminal and (
            self._draw_time is None or time.monotonic() - self._draw_time > _REDRAW_INTERVAL_SECONDS
        )

    def draw(self, text: str) -> None:
        with self._console as console:  # buffers into one write, to avoid flicker
            self.clear()
            # A wrapped line could not be erased with a carriage return.
            console.print(escape_controls(text), end="", no_wrap=True, overflow="crop")
        self._draw_time = time.monotonic()

    def clear(self) -> None:
        if self._draw_time is not None:
            from rich.control import Control
            from rich.segment import ControlType

            erase = Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 0))
            self._console.control(erase)
            self._draw_time = None

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console  # slow to import, and short runs never draw

        return Console(stderr=True, force_terminal=True, markup=False, emoji=False, highlight=False)

    def print_message(self, message: str) -> None:
        self.clear()
        print(escape_controls(message), file=sys.stderr)

    def print_error(self, message: object) -> None:
        self.clear()
        print_error(message)


def apply_style(text: str, style: str) -> str:
    """Applies a Rich style if standard output is a terminal and $NO_COLOR is unset."""
    if not sys.stdout.isatty() or "NO_COLOR" in os.environ:
        return text
    from rich.style import Style

    return Style.parse(style).render(text)


def format_bar(fraction: float, width: int = 24) -> str:
    filled_width = round(min(max(fraction, 0), 1) * width)
    return f"[{'#' * filled_width:.<{width}}]"


@contextmanager
def handle_interrupt(stop: Callable[[], object]) -> Iterator[None]:
    """Inside the block, the first SIGINT or SIGTERM calls `stop` instead of ending the process."""

    def restore_handlers() -> None:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)

    def handle_signal(*_: object) -> None:
        restore_handlers()
        stop()

    previous_handlers = {
        signal_number: signal.getsignal(signal_number)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    for signal_number in previous_handlers:
        signal.signal(signal_number, handle_signal)
    try:
        yield
    finally:
        restore_handlers()


@contextmanager
def suppress_native_stderr() -> Iterator[None]:
    """Discards what C libraries write to descriptor 2, while `sys.stderr` keeps working.

    ALSA, PortAudio and mpg123 print diagnostics in addition to returning errors.
    """
    previous_stderr = sys.stderr
    with (
        open(os.dup(2), "w", 1, previous_stderr.encoding, "backslashreplace") as stderr_copy,  # noqa: PTH123
        open(os.devnull, "w") as devnull,  # noqa: PTH123
    ):
        sys.stderr = SafeTextStream.wrap(stderr_copy)
        os.dup2(devnull.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(sys.stderr.fileno(), 2)
            sys.stderr = previous_stderr
