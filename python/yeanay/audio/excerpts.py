"""Time ranges of files."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

from yeanay._core import Error
from yeanay.audio.source import Chunk, ChunkIterator, count_samples, slice_chunk
from yeanay.base.validation import FilePath, check_type


@dataclass(frozen=True)
class Excerpt:
    """A time range of an audio file.

    Attributes:
        path: The file.
        start: The start in seconds.
        end: The end in seconds, or None for the end of the file.

    Raises:
        Error: `path` is not a path, or the times do not satisfy 0 <= start < end.
    """

    path: FilePath
    start: float = 0.0
    end: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise Error(
                f"an excerpt refers to a file: pass its path, not {type(self.path).__name__}"
            )
        check_type(self.start, Real, "an excerpt's start", "a number of seconds")
        check_type(self.end, Real | None, "an excerpt's end", "a number of seconds")
        if (
            not 0 <= self.start < (math.inf if self.end is None else self.end)
            or self.end == math.inf
        ):
            raise Error(f"{self}: an excerpt needs 0 <= start < end")

    def __str__(self) -> str:
        if self.start == 0 and self.end is None:
            return os.fspath(self.path)
        end = "its end" if self.end is None else f"{self.end:g} s"
        return f"{os.fspath(self.path)} from {self.start:g} s to {end}"


def slice_excerpt(
    chunks: Iterable[Chunk], excerpt: Excerpt, rate: int, position: int = 0
) -> ChunkIterator:
    """Yields what lies within `excerpt` of `chunks`, which start at sample `position`."""
    first = round(excerpt.start * rate)
    last = 2**63 if excerpt.end is None else round(excerpt.end * rate)
    for chunk in chunks:
        start, end = max(first - position, 0), min(last - position, count_samples(chunk))
        if start < end:
            yield slice_chunk(chunk, start, end)
        if (position := position + count_samples(chunk)) >= last:
            return
    if first and position <= first:
        raise Error(f"the file is only {position / rate:g} s long")
