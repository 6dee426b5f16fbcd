"""A byte range of a file, with the file interface that soundfile and PyAV need."""

import bisect
import io
import re
from collections.abc import Sequence
from typing import BinaryIO

_SEARCH_BYTES = 1 << 20
_MAX_MATCH_BYTES = 32

Patches = Sequence[tuple[int, bytes]]


class FileSlice:
    """The bytes of `file` from `start` to `end`.

    `patches` are (offset in the slice, replacement bytes), sorted and not overlapping.
    """

    def __init__(self, file: BinaryIO, start: int, end: int, patches: Patches = ()) -> None:
        self.size = end - start
        self._file, self._start, self._patches, self._position = file, start, patches, 0

    def read_at(self, offset: int, size: int) -> bytes:
        if (size := min(size, self.size - offset)) <= 0:
            return b""
        self._file.seek(self._start + offset)
        data = self._file.read(size)
        first, last = (bisect.bisect(self._patches, (n, b"")) for n in (offset, offset + size))
        for start, patch in self._patches[max(first - 1, 0) : last]:
            patch, index = patch[max(offset - start, 0) :], max(start - offset, 0)
            data = (data[:index] + patch + data[index + len(patch) :])[: len(data)]
        return data

    def find(self, pattern: re.Pattern[bytes], offset: int) -> int:
        """Returns the offset of the first match from `offset` on, or `size` if there is none."""
        for start in range(offset, self.size, _SEARCH_BYTES):
            if match := pattern.search(self.read_at(start, _SEARCH_BYTES + _MAX_MATCH_BYTES)):
                return start + match.start()
        return self.size

    def read(self, size: int = -1) -> bytes:
        data = self.read_at(self._position, self.size if size < 0 else size)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Returns -1 for a negative position, as libsndfile and FFmpeg expect."""
        if (position := offset + (0, self._position, self.size)[whence]) < 0:
            return -1
        self._position = position
        return position

    def seekable(self) -> bool:
        return True
