"""Resolves the paths in a table, which may have been written on another machine."""

import ntpath
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from yeanay.base.text import normalize_name


class PathResolver:
    """Resolves the paths in a table relative to the table's directory.

    Args:
        directory: The directory that the paths are relative to.
        names: All paths in the table, from which the original Windows directory is inferred.
    """

    def __init__(self, directory: Path, names: Iterable[str]) -> None:
        self._directory = directory
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        drive_paths = [PureWindowsPath(name) for name in names if ntpath.splitdrive(name)[0]]
        self._prefix_length = self._find_prefix_length(drive_paths)

    def find(self, name: str) -> Path | None:
        """Returns the existing file that `name` refers to, or None.

        `name` may have backslashes, another letter case, or its original Windows drive.
        """
        if os.path.isfile(exact_path := self._directory / name):  # noqa: PTH113 - Path.is_file can raise
            return exact_path
        path = PureWindowsPath(name)
        if path.drive:
            return self._resolve(path.parts[self._prefix_length :]) if self._prefix_length else None
        return None if path.root else self._resolve(path.parts)

    def _find_prefix_length(self, paths: list[PureWindowsPath]) -> int:
        """Returns the number of leading components of `paths` that name the directory, or 0.

        All paths share the prefix, so two different paths never resolve to the same file.
        """
        levels = zip(*(path.parent.parts for path in paths), strict=False)
        for length, components in enumerate(levels, 1):
            if len(set(map(normalize_name, components))) > 1:
                break
            if any(self._resolve(path.parts[length:]) for path in paths):
                return length
        return 0

    def _resolve(self, components: tuple[str, ...]) -> Path | None:
        path = self._directory
        for component in components:
            matches = self._list_directory(path).get(normalize_name(component), [])
            path = matches[0] if len(matches) == 1 else path / component
        return path if os.path.isfile(path) else None  # noqa: PTH113

    def _list_directory(self, directory: Path) -> dict[str, list[Path]]:
        if directory not in self._listings:
            listing = self._listings[directory] = defaultdict(list)
            with suppress(OSError, ValueError):  # the directory is missing, or its name is invalid
                for entry in directory.iterdir():
                    listing[normalize_name(entry.name)].append(entry)
        return self._listings[directory]
