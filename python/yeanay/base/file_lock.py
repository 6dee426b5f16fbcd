"""An exclusive lock on a model file, so that processes do not overwrite each other's changes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from yeanay._core import Error


@contextmanager
def lock_model_file(model: Path | None) -> Iterator[None]:
    """Holds the lock for the block, unless `model` is None. A killed process releases it.

    Raises:
        Error: Another process holds the lock, or the lock file cannot be created.
    """
    if model is None:
        yield
        return
    import filelock  # slow to load

    lock_path = Path(f"{os.path.realpath(model)}.lock")
    try:
        lock = filelock.FileLock(lock_path, timeout=0).acquire()
    except filelock.Timeout:
        raise Error(
            f"{model} is in use by a studio or another yeanay command, and their lessons would "
            "overwrite each other: stop that one first, or give another name"
        ) from None
    except OSError as error:
        raise Error(f"cannot write {model}: {error.strerror}") from error
    with lock:
        try:
            yield
        finally:
            # Unlinking is safe from filelock 4.1, which retries if it has locked an unlinked file
            # and does not unlink again on release.
            with suppress(OSError):  # on Windows it is open, and filelock removes it
                lock_path.unlink()
