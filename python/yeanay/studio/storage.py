"""File operations for the studio's directory. Each raises `Error` on failure."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from yeanay._core import Error
from yeanay.base.files import read_text, replace_atomically, wrap_write_errors

T = TypeVar("T")


def make_directory(path: Path) -> None:
    """Creates `path` if needed, accessible only to its owner, since voices are personal data."""
    with wrap_write_errors(path):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)


def delete_file(path: Path) -> None:
    """Deletes `path` if it exists."""
    with wrap_write_errors(path):
        path.unlink(missing_ok=True)


def make_private(path: Path) -> None:
    """Restricts a file to its owner, since an existing studio directory may be world-readable."""
    with wrap_write_errors(path), suppress(PermissionError):  # FAT has no permissions
        path.chmod(0o600)


def write_json(path: Path, contents: object, *, is_private: bool = False) -> None:
    """Writes `contents` atomically; with `is_private`, readable only by the owner."""
    with replace_atomically(path) as temporary:
        if is_private:
            # `path` too, because the replacement inherits its permissions.
            for existing in filter(Path.exists, [temporary, path]):
                make_private(existing)
        temporary.write_text(json.dumps(contents, indent=1, ensure_ascii=False), encoding="utf-8")


def read_json(path: Path, parse: Callable[[Any], T]) -> T:
    """Returns `parse` of the file's JSON value. A failure in either step names `path`."""
    text = read_text(path)
    try:
        return parse(json.loads(text))
    except (Error, ValueError, TypeError, LookupError, AttributeError) as error:
        raise Error(f"{path} is invalid ({error}); repair it or move it elsewhere") from error
