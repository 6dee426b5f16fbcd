"""Imports of libraries that an optional extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from yeanay._core import Error


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Converts a failed import in the block to an `Error` that names `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise Error(f"this needs {error.name}: pip install 'yeanay[{extra}]'") from error
