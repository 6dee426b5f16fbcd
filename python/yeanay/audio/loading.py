"""The entry points for reading any kind of audio."""

import functools
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from yeanay._core import Error
from yeanay.audio.arrays import (
    Samples,
    ScaleCheck,
    to_interleaved,
    validate_sample_rate,
)
from yeanay.audio.bags import BagTopics, is_bag, open_bag
from yeanay.audio.excerpts import Excerpt, slice_excerpt
from yeanay.audio.files import open_file
from yeanay.audio.mixer import ChannelMixer, ChannelSelection, select_channels
from yeanay.audio.pipes import open_pipe
from yeanay.audio.raw import RawFormat
from yeanay.audio.source import Chunk, ChunkIterator, Source, fill_gaps
from yeanay.base.validation import FilePath, check_type

Audio = FilePath | Excerpt | Source | ArrayLike
Blocks = Iterator[Samples]

_RAW_SUFFIXES = (".raw", ".pcm")


def open_audio(
    audio: FilePath | Excerpt | io.BufferedIOBase,
    *,
    channel: int | None = None,
    topic: str | None = None,
    rate: int | None = None,
    channels: int | None = None,
    format: str | None = None,
    playback_channel: int | None = None,
    playback_topic: str | None = None,
    playback_rate: int | None = None,
) -> Source:
    """Opens audio for reading in chunks.

    Args:
        audio: A file, an `Excerpt`, a ROS bag, a `BytesIO`, or a pipe such as `sys.stdin.buffer`.
        channel: The only channel to use, counted from 1. By default all are averaged, except
            that channels in opposite phase are inverted, and that only the first is used of a
            microphone array with a playback channel.
        topic: The audio topic of a bag that has several.
        rate: The sample rate in Hz of raw samples: in a pipe, a bag, or a .raw or .pcm file. A
            header takes precedence over this argument and the next two.
        channels: The number of interleaved channels of raw samples; 1 by default.
        format: The format of raw samples, such as "S16LE" (the default), or "mp3".
        playback_channel: The channel, counted from 1, that has what the loudspeaker was sent.
            A stream cancels its echo in the other channels.
        playback_topic: The topic of a bag that has what the loudspeaker was sent.
        playback_rate: The sample rate in Hz of that topic, if the bag does not state it.

    Returns:
        The opened audio. A truncated or corrupt file yields what it contains and then raises.

    Raises:
        Error: An argument is invalid, or the audio cannot be opened.
    """
    raw_format = RawFormat(rate, channels, format)
    selection = select_channels(channel, playback_channel)
    check_type(topic, str | None, "topic", "a name such as '/audio'")
    check_type(playback_topic, str | None, "playback_topic", "a name such as '/playback'")
    topics = BagTopics(topic, playback_topic, RawFormat(playback_rate))
    if playback_topic is not None:
        path = audio.path if isinstance(audio, Excerpt) else audio
        if not (isinstance(path, str | os.PathLike) and is_bag(Path(path))):
            raise Error(f"the playback topic {playback_topic} needs a ROS bag as the input")
        if playback_channel is not None:
            raise Error("give either a playback channel or a playback topic, not both")
    if isinstance(audio, io.BytesIO):
        return _make_repeatable(
            functools.partial(_open_bytes, audio.getvalue(), raw_format, selection)
        )
    if isinstance(audio, io.BufferedIOBase):
        name = "standard input" if getattr(audio, "name", "") in (0, "<stdin>") else "the pipe"
        with _add_error_context(name):
            source = open_pipe(audio, raw_format, selection)
        return replace(source, pieces=_close_after(source.pieces, name, ExitStack()))
    if not isinstance(audio, str | os.PathLike | Excerpt):
        raise Error(
            "open_audio takes a path, an Excerpt, a BytesIO or a binary pipe such as "
            f"sys.stdin.buffer, not {type(audio).__name__}"
        )
    excerpt = audio if isinstance(audio, Excerpt) else Excerpt(audio)
    open_source = functools.partial(_open_path, excerpt, topics, raw_format, selection)
    is_seekable = os.path.isfile(excerpt.path) or os.path.isdir(excerpt.path)  # noqa: PTH112, PTH113
    return _make_repeatable(open_source) if is_seekable else open_source()


def _open_bytes(contents: bytes, raw_format: RawFormat, channel: ChannelSelection) -> Source:
    if raw_format.rate is not None:
        return open_pipe(io.BytesIO(contents), raw_format, channel)
    return open_file(io.BytesIO(contents), Excerpt(""), channel)


def _open_path(
    excerpt: Excerpt, topics: BagTopics, raw_format: RawFormat, channel: ChannelSelection
) -> Source:
    path = Path(excerpt.path)
    with _add_error_context(excerpt), ExitStack() as exit_stack:
        if "\0" in str(path):
            raise Error("a file name cannot contain a NUL character")
        if is_bag(path):
            path.stat()  # raises the standard error if it is missing
            source = open_bag(excerpt, topics, raw_format, channel, exit_stack)
        elif path.is_dir():
            raise Error("it is a directory, not a recording")
        elif path.is_file() and path.suffix.lower() not in _RAW_SUFFIXES:
            # Unbuffered, because libsndfile moves the same file offset.
            source = open_file(exit_stack.enter_context(path.open("rb", 0)), excerpt, channel)
        else:
            source = open_pipe(exit_stack.enter_context(path.open("rb")), raw_format, channel)
            source = replace(source, pieces=slice_excerpt(source.pieces, excerpt, source.rate))
        return replace(source, pieces=_close_after(source.pieces, excerpt, exit_stack.pop_all()))


def _make_repeatable(open_source: Callable[[], Source]) -> Source:
    chunks = _ReopeningChunks(open_source, source := open_source())
    return replace(source, pieces=chunks, time_at=chunks.time_at)


class _ReopeningChunks:
    """Chunks that reopen their file for each iteration, so they can also be pickled."""

    def __init__(self, open_source: Callable[[], Source], unread: Source | None = None) -> None:
        self._open_source, self._unread = open_source, [unread] if unread else []
        self._time_at: Callable[[float], float] = float

    def __iter__(self) -> ChunkIterator:
        source = self._unread.pop() if self._unread else self._open_source()
        self._time_at = source.time_at
        return iter(source.pieces)

    def time_at(self, seconds: float) -> float:
        return self._time_at(seconds)

    def __reduce__(self) -> tuple[Any, ...]:
        return _ReopeningChunks, (self._open_source,)


@contextmanager
def _add_error_context(name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"{name}: {error.strerror}") from error
    except Error as error:
        raise Error(f"{name}: {error}") from error


def _close_after(chunks: Iterable[Chunk], name: object, exit_stack: ExitStack) -> ChunkIterator:
    """Yields `chunks` with `name` prefixed to their errors, and then closes `exit_stack`."""

    def iter_chunks() -> ChunkIterator:
        with exit_stack, _add_error_context(name):
            yield np.zeros(0, np.float32)
            yield from chunks

    next(started := iter_chunks())  # so that the file is closed even if nothing is read
    return started


def as_source(audio: Audio, rate: float | None = None) -> Source:
    """Opens a file, or wraps an array in a `Source`.

    Args:
        audio: A path, an `Excerpt`, a `Source`, or an array of (samples,) or (samples, channels).
        rate: The sample rate of an array in Hz. It is ignored for other audio.

    Returns:
        The audio as mono chunks.

    Raises:
        Error: The file cannot be opened, or the array or `rate` is invalid.
    """
    if isinstance(audio, Source):
        return audio
    if isinstance(audio, str | os.PathLike | Excerpt):
        if rate is not None:
            validate_sample_rate(rate)  # catches a threshold that was passed as `rate`
        return open_audio(audio)
    if isinstance(audio, io.IOBase):
        raise Error("audio must be a path or an array; for an open file, pass open_audio(file)")
    samples = ChannelMixer().mix_finite(to_interleaved(audio))
    if ScaleCheck().is_suspect(audio):
        raise Error(ScaleCheck.ADVICE)
    return Source(validate_sample_rate(rate), [samples])


def read_blocks(audio: Audio, rate: float | None = None) -> tuple[int, Blocks]:
    """Reads audio in blocks, for recordings that are too long for `read`.

    Args:
        audio: A path, an `Excerpt`, a `Source`, or an array of (samples,) or (samples, channels).
        rate: The sample rate of an array in Hz. It is ignored for other audio.

    Returns:
        The sample rate, and an iterator of mono float32 blocks with zeros where audio was lost.

    Raises:
        Error: The audio is invalid or cannot be read. The iterator may raise it too.
    """
    source = as_source(audio, rate)
    return source.rate, fill_gaps(source.pieces)


def read(
    audio: Audio, rate: float | None = None, *, enough_seconds: float = np.inf
) -> tuple[Samples, int]:
    """Reads audio into one array.

    Args:
        audio: A path, an `Excerpt`, a `Source`, or an array of (samples,) or (samples, channels).
        rate: The sample rate of an array in Hz. It is ignored for other audio.
        enough_seconds: Reading stops after the block in which this duration is exceeded.

    Returns:
        The mono float32 samples, and their sample rate.

    Raises:
        Error: The audio is invalid or cannot be read.
    """
    check_type(enough_seconds, Real, "enough_seconds", "a number")
    rate, block_iterator = read_blocks(audio, rate)
    blocks, sample_count = [], 0
    for block in block_iterator:
        blocks.append(block)
        if (sample_count := sample_count + len(block)) > enough_seconds * rate:
            break
    blocks = blocks or [np.zeros(0, np.float32)]
    return (blocks[0] if len(blocks) == 1 else np.concatenate(blocks)), rate
