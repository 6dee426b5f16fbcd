"""Mixes multichannel audio down to mono."""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from yeanay import _core
from yeanay._core import Error
from yeanay.audio.arrays import Interleaved, Samples, check_channel
from yeanay.base.validation import check_type

_STRIDE = 7  # covariances are measured on every 7th frame
_BLOCK_POINTS = 64
_BLOCK_FRAMES = _STRIDE * _BLOCK_POINTS
_DECAY_PER_BLOCK = math.exp(-_BLOCK_FRAMES / 2**18)  # a time constant of 16 s at 16 kHz
_MAX_INVERTED_CORRELATION = -0.7
_MIN_ARRAY_CHANNELS = 5
_TYPICAL_ARRAY_CHANNELS = 6
_MIN_MICROPHONE_CORRELATION = 0.5
_MAX_MICROPHONE_POWER_RATIO = 4  # 6 dB


@dataclass(frozen=True)
class ChannelPair:
    """Selects two signals, so that chunks have the columns (microphone, playback).

    Attributes:
        microphone: The microphone's channel, counted from 1; None to mix all but `playback`.
        playback: The channel that has what the loudspeaker was sent.
    """

    microphone: int | None
    playback: int


ChannelSelection = int | ChannelPair | None


def select_channels(channel: int | None, playback_channel: int | None) -> ChannelSelection:
    """Validates the two options, and combines them for `ChannelMixer`."""
    check_channel(channel)
    if playback_channel is None:
        return channel
    check_type(playback_channel, Integral, "playback_channel", "an integer counted from 1")
    if playback_channel == channel:
        raise Error(f"channel and playback_channel must differ, but both are {channel}")
    return ChannelPair(channel, playback_channel)


def split_playback_channel(frames: Interleaved, channel: int) -> tuple[Interleaved, Samples]:
    """Returns the microphone's channels of `frames`, and the playback."""
    if frames.shape[1] < 2 or not 1 <= channel <= frames.shape[1]:
        raise Error(
            "playback_channel must be one of at least two channels, counted from 1, but "
            f"it is {channel} and the audio has {frames.shape[1]}"
        )
    microphones = frames[:, np.arange(frames.shape[1]) != channel - 1].copy()
    return microphones, _core.mono(frames[:, channel - 1 : channel].copy())


class ChannelMixer:
    """Mixes the consecutive chunks of one source to mono, without delay.

    The result is the mean of all channels, with two exceptions:

    - A channel in opposite phase to the loudest is inverted, so that the two do not cancel.
    - Of a microphone array with a playback channel, such as a ReSpeaker, only the first channel is
      used. It is recognised by its covariances; see `_is_array_with_playback`.

    The weights change only every 448 frames from the start of the source, and depend only on
    earlier frames. So the output does not depend on how the input is split into chunks. The first
    448 frames are averaged, except that six channels are assumed to be an array: even so short a
    burst of playback can change the first event.

    Args:
        channel: The only channel to use, counted from 1; None to mix all. With a `ChannelPair`,
            the output has a second column with the playback.
    """

    def __init__(self, channel: ChannelSelection = None) -> None:
        self._channel = channel.microphone if isinstance(channel, ChannelPair) else channel
        self._playback_channel = channel.playback if isinstance(channel, ChannelPair) else None
        self._reset(0)

    def _reset(self, channel_count: int) -> None:
        self._frame_count = 0
        self._points = np.zeros((0, channel_count))  # of the incomplete block
        self._covariance = np.zeros((channel_count, channel_count))
        self._weights = np.ones((1, channel_count), np.float32)
        if channel_count == _TYPICAL_ARRAY_CHANNELS:
            self._weights[0] = _select_first(channel_count)

    def mix(self, frames: Interleaved) -> Samples:
        """Returns one sample for each row of `frames`. NaN and infinity are passed on.

        Args:
            frames: An array of (frames, channels), as `to_interleaved` returns it.

        Raises:
            Error: The selected channel does not exist, or there are not 1 to 64 channels.
        """
        if self._playback_channel is None:
            return self._mix_microphones(frames)
        microphones, playback = split_playback_channel(frames, self._playback_channel)
        # A selected channel is counted among all channels.
        mixed = self._mix_microphones(microphones if self._channel is None else frames)
        return np.column_stack([mixed, playback])

    def _mix_microphones(self, frames: Interleaved) -> Samples:
        if self._channel is not None:
            check_channel(self._channel, frames.shape[1])
            frames = frames[:, self._channel - 1 : self._channel].copy()
        mean = _core.mono(frames)
        if frames.shape[1] == 1 or not len(frames):
            return mean
        if frames.shape[1] != len(self._covariance):
            self._reset(frames.shape[1])
        scale = 2**-15 if frames.dtype == np.int16 else 1
        offset = self._frame_count % _BLOCK_FRAMES
        weights = self._update_weights(frames, scale)
        if (weights == 1).all():
            return mean
        weights = np.repeat(weights, _BLOCK_FRAMES, axis=0)[offset : offset + len(frames)]
        with np.errstate(invalid="ignore", over="ignore"):
            weighted = _core.mono(np.multiply(frames, weights * scale, dtype=np.float32))
        return np.where((weights == 1).all(axis=1), mean, weighted)

    def mix_finite(self, frames: Interleaved) -> Samples:
        """Like `mix`, but raises `Error` for a sample that is NaN, infinite or out of range."""
        samples = self.mix(frames)
        _core.check_samples(samples.ravel())
        return samples

    def _update_weights(self, frames: Interleaved, scale: float) -> NDArray[np.float32]:
        """Returns the weights, as (blocks, channels), of the current block and each later one."""
        points = np.multiply(
            frames[-(self._frame_count + 1) % _STRIDE :: _STRIDE], scale, dtype=float
        )
        points[~(np.abs(points) < 1e10)] = 0  # one invalid chunk must not affect later ones
        self._frame_count += len(frames)
        points = np.concatenate([self._points, points])
        block_count = len(points) // _BLOCK_POINTS
        points, self._points = np.split(points, [block_count * _BLOCK_POINTS])
        if not block_count:
            return self._weights
        blocks = points.reshape(block_count, _BLOCK_POINTS, -1).transpose(0, 2, 1).copy()
        blocks -= blocks.mean(axis=2, keepdims=True)
        covariances = blocks @ blocks.transpose(0, 2, 1)
        for covariance in covariances:
            covariance += _DECAY_PER_BLOCK * self._covariance
            self._covariance = covariance
        weights = np.concatenate([self._weights, _compute_weights(covariances)])
        self._weights = weights[-1:]
        return weights


def _compute_weights(covariances: NDArray[np.float64]) -> NDArray[np.float32]:
    """Returns, for each covariance matrix, the gains of the channels before averaging."""
    powers = covariances.diagonal(axis1=1, axis2=2)
    correlations = covariances / (np.sqrt(powers[:, :, None] * powers[:, None, :]) + 1e-30)
    to_loudest = correlations[np.arange(len(powers)), powers.argmax(axis=1)]
    is_inverted = to_loudest < _MAX_INVERTED_CORRELATION
    weights = np.where(is_inverted == is_inverted[:, :1], 1, -1).astype(np.float32)
    if (channel_count := powers.shape[1]) >= _MIN_ARRAY_CHANNELS:
        weights[_is_array_with_playback(powers, correlations)] = _select_first(channel_count)
    return weights


def _select_first(channel_count: int) -> NDArray[np.float64]:
    """Returns the gains with which the mean is the first channel."""
    return channel_count * np.eye(channel_count)[0]


def _is_array_with_playback(
    powers: NDArray[np.float64], correlations: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Whether channels 2 to 5 are adjacent microphones, and the last channel is not one of them.

    Adjacent microphones have similar levels and are correlated. The same channels of a film are
    not: they include the centre, which has the dialogue, and a surround or low-frequency channel.
    """
    microphones = np.arange(1, min(5, powers.shape[1] - 1))
    min_power, max_power = powers[:, microphones].min(axis=1), powers[:, microphones].max(axis=1)
    min_correlation = correlations[:, microphones[:-1], microphones[1:]].min(axis=1)
    is_array = (max_power < _MAX_MICROPHONE_POWER_RATIO * min_power) & (
        min_correlation > _MIN_MICROPHONE_CORRELATION
    )
    is_last_a_microphone = (
        (powers[:, -1] < _MAX_MICROPHONE_POWER_RATIO * min_power)
        & (max_power < _MAX_MICROPHONE_POWER_RATIO * powers[:, -1])
        & (correlations[:, -1, -2] > _MIN_MICROPHONE_CORRELATION)
    )
    return is_array & ~is_last_a_microphone & (powers[:, 0] > 0)
