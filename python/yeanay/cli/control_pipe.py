"""A named pipe from which commands are read, one per line, without blocking."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from yeanay._core import Error

MAX_LINE_BYTES = 1024
_READ_BYTES = 1 << 16


@contextmanager
def open_control_pipe(path: Path | None) -> Iterator[Callable[[], list[bytes]]]:
    """Yields a function that returns the complete lines received since its last call.

    Writers may connect and disconnect at any time. If `path` does not exist, a pipe is created with
    mode 600 and removed afterwards. Windows has no FIFOs, so there it is a file to append to.
    """
    if path is None:
        yield list
        return
    with ExitStack() as exit_stack:
        try:
            descriptor = _open_pipe(path, exit_stack)
        except OSError as error:
            raise Error(f"cannot open {path} for commands: {error.strerror}") from error
        exit_stack.callback(os.close, descriptor)
        partial_line = b""

        def read_lines() -> list[bytes]:
            nonlocal partial_line
            try:
                data = os.read(descriptor, _READ_BYTES) or b"\n"  # end of file ends the line
            except BlockingIOError:
                return []
            *complete_lines, remainder = (partial_line + data).split(b"\n")
            partial_line = remainder[: MAX_LINE_BYTES + 1]
            return [line for line in complete_lines if line.strip()]

        yield read_lines


def _open_pipe(path: Path, exit_stack: ExitStack) -> int:
    is_new = not os.path.lexists(path)
    if sys.platform == "win32":
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT)
        os.lseek(descriptor, 0, os.SEEK_END)
    else:
        if is_new:
            os.mkfifo(path, 0o600)
        elif not stat.S_ISFIFO(path.stat().st_mode):
            raise Error(
                f"{path} is not a named pipe: give an unused path, or create one with mkfifo"
            )
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if is_new:
        exit_stack.callback(path.unlink, missing_ok=True)
    return descriptor
