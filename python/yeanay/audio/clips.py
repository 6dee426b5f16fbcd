"""Validates lists of clips and their per-clip arguments, and names a clip in an error."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from yeanay._core import Error
from yeanay.audio.excerpts import Excerpt

T = TypeVar("T")


def check_clip_list(clips: object) -> None:
    """Raises `Error` if `clips` is one array of samples instead of a list of clips."""
    if isinstance(clips, np.ndarray) and clips.ndim < 2 and clips.dtype.kind in "fiu":
        raise Error("clips must be a list, not one array of samples")


def to_clip_list(name: str, items: Iterable[T]) -> list[T]:
    """Returns `items`, the per-clip argument called `name`, as a list. It may be an iterator."""
    _check_sequence(name, items, Iterable)
    return list(items)


def check_counts(clips: Sized, **per_clip_lists: Sized | None) -> None:
    """Raises `Error` unless each of `per_clip_lists` is None or has one entry for each clip."""
    check_clip_list(clips)
    _check_sequence("clips", clips, Sized)
    for name, values in per_clip_lists.items():
        if values is not None:
            _check_sequence(name, values, Sized)
            if len(values) != len(clips):
                raise Error(f"there are {len(clips)} clips but {len(values)} {name}")


def _check_sequence(name: str, items: object, expected_type: type) -> None:
    """Rejects a set, which has no order, and a mapping, which would yield its keys."""
    if isinstance(items, str | bytes | set | frozenset | Mapping) or not isinstance(
        items, expected_type
    ):
        raise Error(
            f"{name} must be a list with an entry for each clip, not one {type(items).__name__}"
        )


def describe_clip(clip: object, index: int) -> str:
    """Returns the clip's file name or, for an array, its position in the list counted from 1."""
    return str(clip) if isinstance(clip, str | os.PathLike | Excerpt) else f"clip {index + 1}"


def format_clip_error(error: Error, clip: object, index: int = 0) -> str:
    """Returns the message of `error`, prefixed with the clip's name unless it starts with it."""
    file_name = describe_clip(clip.path if isinstance(clip, Excerpt) else clip, index)
    return (
        str(error) if str(error).startswith(file_name) else f"{describe_clip(clip, index)}: {error}"
    )


@contextmanager
def add_clip_context(clip: object, index: int) -> Iterator[None]:
    """Prefixes the clip's name to any `Error` that is raised in the block."""
    try:
        yield
    except Error as error:
        raise Error(format_clip_error(error, clip, index)) from error
