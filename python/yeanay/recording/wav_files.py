"""Mono float32 WAV files that are readable at every moment while they are written."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from yeanay._core import Error
from yeanay.audio import Samples

_HEADER = struct.Struct("<4sI4s4sIHHIIHH4sI")
_UNKNOWN_SIZE = 0xFFFFFFFF  # as in a pipe: the samples continue to the end of the file
_IEEE_FLOAT = 3
_SAMPLE = np.dtype("<f4")

MAX_SAMPLE_COUNT = 500_000_000  # some readers take WAV's sizes as signed 32-bit integers


def _pack_header(rate: int, data_size: int) -> bytes:
    riff_size = min(data_size + _HEADER.size - 8, _UNKNOWN_SIZE)
    layout = _IEEE_FLOAT, 1, rate, rate * _SAMPLE.itemsize, _SAMPLE.itemsize, 8 * _SAMPLE.itemsize
    return _HEADER.pack(b"RIFF", riff_size, b"WAVE", b"fmt ", 16, *layout, b"data", data_size)


class WavWriter:
    """Writes to an open `file`, and flushes each time. Its methods may raise `OSError`.

    Attributes:
        name: The file's name, without its directory.
        rate: The sample rate in Hz.
        sample_count: The length so far.
    """

    def __init__(self, file: BinaryIO, rate: int) -> None:
        self.name, self.rate, self.sample_count = Path(file.name).name, rate, 0
        self._file = file
        file.write(_pack_header(rate, _UNKNOWN_SIZE))

    def write(self, offset: int, samples: Samples) -> None:
        """Writes from sample `offset` on, which leaves zeros after the earlier samples."""
        if offset != self.sample_count:
            self._file.seek(_HEADER.size + offset * _SAMPLE.itemsize)
        self._file.write(samples.astype(_SAMPLE, copy=False).tobytes())
        self._file.flush()
        self.sample_count = offset + len(samples)

    def close(self) -> None:
        with self._file:
            self._file.seek(0)
            self._file.write(
                _pack_header(self.rate, min(self.sample_count * _SAMPLE.itemsize, _UNKNOWN_SIZE))
            )


def read_samples(path: Path, offset: int, max_count: int) -> Samples:
    """Returns up to `max_count` samples from `offset` on, of a file that `WavWriter` wrote."""
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER.size)
            file.seek(_HEADER.size + offset * _SAMPLE.itemsize)
            data = file.read(max_count * _SAMPLE.itemsize)
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from error
    if data:
        rate = _HEADER.unpack(header)[7]
        if header[8:-4] != _pack_header(rate % 2**30, 0)[8:-4]:
            raise Error(f"{path} has been converted: it must be the original float32 WAV file")
    return np.frombuffer(data, _SAMPLE, len(data) // _SAMPLE.itemsize)
