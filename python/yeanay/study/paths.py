"""Short names for paths, so that a report does not reveal the user's directories."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from yeanay.base.text import normalize_name
from yeanay.base.validation import FilePath


def shorten_paths(paths: Sequence[FilePath]) -> list[str]:
    """Reduces absolute paths to the shortest suffixes that are unique. Relative paths are kept."""
    names = [os.fspath(path) for path in paths]
    components = {
        name: path.parts[1:] for name in set(names) if (path := PureWindowsPath(name)).anchor
    }
    distinct_paths = set(components.values())
    depth = 2 if any(path[-1:] == ("manifest.csv",) for path in distinct_paths) else 1
    while len({path[-depth:] for path in distinct_paths}) < len(distinct_paths):
        depth += 1
    return ["/".join(components[name][-depth:]) if name in components else name for name in names]


def derive_corpus_names(manifests: Iterable[Path]) -> dict[Path, str]:
    """Names each manifest by its stem, or by its directory if the stem is "manifest".

    If those names collide, all manifests are named by `shorten_paths` instead.
    """
    names = {
        path: path.resolve().parent.name if path.stem == "manifest" else path.stem
        for path in set(manifests)
    }
    are_unique = len(set(map(normalize_name, names.values()))) == len(names)
    return names if are_unique else dict(zip(names, shorten_paths(list(names)), strict=True))
