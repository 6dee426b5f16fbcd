"""Non-blocking reading of single keys from a terminal."""

import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

KeyReader = Callable[[], str]  # returns the next key, or "" if none is waiting


@contextmanager
def open_keyboard(*, use_controlling_terminal: bool) -> Iterator[KeyReader | None]:
    """Yields a key reader, or None if there is no terminal that this process may read.

    Keys come from standard input. With `use_controlling_terminal`, for when standard input carries
    audio, they come from the controlling terminal instead.
    """
    if not (use_controlling_terminal or (sys.stdin and sys.stdin.isatty())):
        yield None
    elif sys.platform == "win32":
        import msvcrt

        yield lambda: msvcrt.getwch() if msvcrt.kbhit() else ""
    else:
        with ExitStack() as exit_stack:
            terminal = _open_controlling_terminal(exit_stack) if use_controlling_terminal else 0
            is_readable = terminal is not None and _is_foreground(terminal)
            yield (
                exit_stack.enter_context(_enter_cbreak_mode(terminal or 0)) if is_readable else None
            )


if sys.platform != "win32":
    import termios
    import tty

    def _open_controlling_terminal(exit_stack: ExitStack) -> int | None:
        """Returns None if there is none, or another program, such as FFmpeg, is reading keys."""
        try:
            terminal = os.open(os.ctermid(), os.O_RDONLY)
        except OSError:
            return None
        exit_stack.callback(os.close, terminal)
        return terminal if termios.tcgetattr(terminal)[tty.LFLAG] & termios.ICANON else None

    def _is_foreground(terminal: int) -> bool:
        with suppress(OSError):  # the terminal has no job control
            return os.tcgetpgrp(terminal) == os.getpgrp()
        return True

    @contextmanager
    def _enter_cbreak_mode(terminal: int) -> Iterator[KeyReader]:
        def read_key() -> str:
            key_byte = os.read(terminal, 1) if select.select([terminal], [], [], 0)[0] else b""
            if key_byte == b"\033":  # discard an escape sequence, which may contain a digit
                termios.tcflush(terminal, termios.TCIFLUSH)
            return key_byte.decode(errors="ignore")

        previous_settings = termios.tcgetattr(terminal)
        try:
            tty.setcbreak(terminal)
            yield read_key
        finally:
            with suppress(termios.error):  # the terminal was closed
                termios.tcsetattr(terminal, termios.TCSAFLUSH, previous_settings)
