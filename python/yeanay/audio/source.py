"""The result of opening audio: a `Source` of mono chunks and gaps."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from yeanay._core import Error
from yeanay.audio.arrays import Samples

BLOCK_SAMPLES = 1 << 16


@dataclass(frozen=True)
class Gap:
    """An interval in which audio was lost.

    Attributes:
        samples: Its length in samples.
    """

    samples: int


Chunk = Samples | Gap
ChunkIterator = Iterator[Chunk]


@dataclass(frozen=True)
class Source:
    """Opened audio. A file can be read repeatedly; a pipe or a device can be read only once.

    Attributes:
        rate: The sample rate in Hz.
        pieces: The chunks: arrays of mono float32 samples, and a `Gap` wherever audio was lost.
            If the source has a playback channel or topic, an array may instead have the two
            columns (microphone, playback).
        seconds: The approximate duration, or None if it is unknown.
        origin: For a source with its own clock, such as a ROS bag, that clock's time at time 0.
        time_at: Converts seconds of audio to seconds since time 0 on that clock. The two differ
            if the clock runs slow or fast.
        is_live: True for a device, which does not wait for its reader.
    """

    rate: int
    pieces: Iterable[Chunk]
    seconds: float | None = None
    origin: float | None = None
    time_at: Callable[[float], float] = float
    is_live: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.pieces, Iterator):
            object.__setattr__(self, "pieces", _SinglePass(self.pieces))


class _SinglePass:
    """A resumable chunk iterator. Iterating again after it is exhausted is an error."""

    def __init__(self, chunks: ChunkIterator) -> None:
        self._chunks, self._is_exhausted = chunks, False

    def __iter__(self) -> ChunkIterator:
        if self._is_exhausted:
            raise Error(
                "this source has been read to its end and cannot be rewound: "
                "store the result of read(source) to use the samples again"
            )
        while True:
            self._is_exhausted = True  # unless a chunk follows
            if (chunk := next(self._chunks, None)) is None:
                return
            self._is_exhausted = False
            yield chunk

    def __reduce__(self) -> NoReturn:
        raise Error(
            "a pipe or a device cannot be sent to another process (pickled): "
            "pass the samples from read(source) instead"
        )


class DecodedStream(NamedTuple):
    """A decoder's output for one stream."""

    rate: int
    position: int  # the index of the first sample of `blocks`
    blocks: Iterator[Samples]
    seconds: float  # the approximate duration of the whole stream; 0 if unknown


def make_truncation_error(seconds: float) -> Error:
    return Error(f"the file is truncated after {seconds:.1f} s")


def count_samples(chunk: Chunk) -> int:
    return chunk.samples if isinstance(chunk, Gap) else len(chunk)


def slice_chunk(chunk: Chunk, start: int, end: int) -> Chunk:
    return Gap(end - start) if isinstance(chunk, Gap) else chunk[start:end]


def iter_silence(sample_count: int) -> Iterator[Samples]:
    for start in range(0, sample_count, BLOCK_SAMPLES):
        yield np.zeros(min(BLOCK_SAMPLES, sample_count - start), np.float32)


def fill_gaps(chunks: Iterable[Chunk]) -> Iterator[Samples]:
    """Yields the microphone's samples in `chunks`, with zeros for each `Gap`."""
    for chunk in chunks:
        if isinstance(chunk, Gap):
            yield from iter_silence(chunk.samples)
        else:
            yield np.ascontiguousarray(split_playback(chunk)[0])


def split_playback(samples: Samples) -> tuple[Samples, Samples | None]:
    """Returns a chunk's microphone samples, and its playback if it has any."""
    return (samples, None) if samples.ndim == 1 else (samples[:, 0], samples[:, 1])
