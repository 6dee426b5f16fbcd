"""Pairs a microphone's audio with the playback: what the robot's loudspeaker was sent."""

import os
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from yeanay import _core
from yeanay._core import Error
from yeanay.audio import Audio, Excerpt, Samples, Source, as_source, open_audio, read
from yeanay.audio.arrays import to_interleaved
from yeanay.audio.mixer import split_playback_channel
from yeanay.audio.source import fill_gaps


def mix_playback(playback: ArrayLike) -> Samples:
    """Returns the mean of the channels. NaN and infinity are left for the core to reject."""
    try:
        return _core.mono(to_interleaved(playback))
    except Error as error:
        raise Error(f"playback: {error}") from error


def validate_playback_channel(channel: int | None) -> int | None:
    if channel is not None and not (isinstance(channel, Integral) and channel >= 1):
        raise Error(f"playback_channel must be an integer counted from 1, not {channel!r}")
    return channel


def _open_with_playback_channel(audio: Audio, rate: float | None, channel: int) -> Source:
    """Like `as_source`, but each chunk has two columns: the microphone and the playback."""
    validate_playback_channel(channel)
    if isinstance(audio, Source):
        raise Error("for a Source, pass playback_channel to open_audio or Microphone instead")
    if isinstance(audio, str | os.PathLike | Excerpt):
        return open_audio(audio, playback_channel=channel)
    microphone, playback = split_playback_channel(to_interleaved(audio), channel)
    source = as_source(microphone, rate)
    return replace(source, pieces=[np.column_stack([read(source)[0], playback])])


def open_sources(
    audio: Audio,
    rate: float | None,
    playback: Audio | None,
    playback_rate: float | None,
    playback_channel: int | None,
) -> tuple[Source, Source | None]:
    """Converts the arguments of `Model.listen` to those of `Stream.follow`."""
    if playback_channel is not None:
        if playback is not None:
            raise Error(f"playback must be None, because playback_channel is {playback_channel}")
        return _open_with_playback_channel(audio, rate, playback_channel), None
    source = as_source(audio, rate)
    if playback is None:
        return source, None
    try:
        return source, as_source(playback, source.rate if playback_rate is None else playback_rate)
    except Error as error:
        raise Error(f"playback: {error}") from error


class PlaybackReader:
    """Reads a source of playback in any chunk sizes. It continues with silence after its end."""

    def __init__(self, source: Source) -> None:
        self.rate = source.rate
        self._blocks: Iterator[Samples] = fill_gaps(source.pieces)
        self._unread = np.zeros(0, np.float32)
        self._position = 0

    def read_until(self, seconds: float) -> Samples:
        """Returns the samples from the previous call's time up to `seconds`."""
        end_position = round(seconds * self.rate)
        samples = np.zeros(end_position - self._position, np.float32)
        offset, self._position = 0, end_position
        while offset < len(samples):
            if not len(self._unread):
                if (block := next(self._blocks, None)) is None:
                    break
                self._unread = block
            count = min(len(samples) - offset, len(self._unread))
            samples[offset : offset + count] = self._unread[:count]
            offset, self._unread = offset + count, self._unread[count:]
        return samples
