"""Validates arrays of samples, and converts them to the dtypes that the core accepts."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yeanay import _core
from yeanay._core import Error
from yeanay.base.validation import check_type

Samples = NDArray[np.float32]
Interleaved = NDArray[np.float32] | NDArray[np.int16]

MAX_CHANNELS = 64


def validate_sample_rate(rate: float | None) -> int:
    """Returns `rate` as an int. Raises `Error` unless it is an integer from 8000 to 192000 Hz."""
    if rate is None:
        raise Error("an array of samples needs its sample rate: pass rate=")
    if not isinstance(rate, Real) or not 0 < rate < 2**31 or rate != int(rate):
        raise Error(f"rate must be a positive integer in Hz, not {rate!r}")
    _core.check_rate(int(rate))
    return int(rate)


def to_interleaved(audio: ArrayLike) -> Interleaved:
    """Returns `audio` as (samples, channels) of float32 or int16.

    Other integers are scaled to [-1, 1) by their dtype.

    Raises:
        Error: `audio` is not a 1-D or 2-D array of real numbers, or has 64-bit integers.
    """
    if isinstance(audio, bytes | bytearray):
        raise Error(
            "audio must be a path or an array, not bytes: pass numpy.frombuffer(data, 'int16') "
            "for raw samples, or open_audio(io.BytesIO(data)) for a file's contents"
        )
    try:
        array = np.asarray(audio)
    except (TypeError, ValueError, RuntimeError) as error:  # a tensor raises RuntimeError
        raise Error(f"audio must be a path or an array of samples: {error}") from error
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "fiu":
        description = f"{array.dtype} values" if array.ndim else type(audio).__name__
        raise Error(f"audio must be a path or an array of real numbers, not {description}")
    if array.ndim not in (1, 2):
        raise Error(
            f"audio must have the shape (samples,) or (samples, channels), not {array.shape}"
        )
    if kind != "f" and size == 8:
        raise Error(f"no audio format has {array.dtype} samples: pass int16, int32 or floats")
    return scale_samples(array[:, None] if array.ndim == 1 else array)


class ScaleCheck:
    """Detects 16-bit values stored in 32-bit integers, which would be scaled to near silence.

    It accumulates over all chunks of a source, since a single chunk may be a fade to silence.
    """

    ADVICE = (
        "these 32-bit samples seem to be 16-bit values: pass array.astype('int16'), "
        "or floats if they really are that quiet"
    )

    def __init__(self) -> None:
        self._peak, self._sample_count = 0, 0
        self._has_low_bits = False  # quiet audio from a 16- or 24-bit device has none

    def is_suspect(self, chunk: ArrayLike) -> bool:
        """Adds `chunk`, which `to_interleaved` has accepted, and tests all audio so far."""
        array = np.asarray(chunk)
        if array.dtype.kind == "f" or array.itemsize != 4 or not array.size or self._peak >= 2**16:
            return False
        self._peak = max(self._peak, int(array.max()), -int(array.min()))
        self._has_low_bits = self._has_low_bits or bool((array & 255).any())
        self._sample_count += array.size
        return self._sample_count >= 64 and 256 <= self._peak < 2**16 and self._has_low_bits


def scale_samples(array: NDArray[Any]) -> Interleaved:
    """Returns a contiguous int16 or float32 array. Other integers are scaled to [-1, 1)."""
    kind, size = array.dtype.kind, array.dtype.itemsize
    if array.dtype == np.int16 or array.dtype == np.float32:
        return np.ascontiguousarray(array)
    with np.errstate(over="ignore"):  # the core rejects values that overflow to infinity
        floats = array.astype(np.float32, order="C")
    if kind != "f":
        floats /= 2 ** (8 * size - 1)
        floats -= kind == "u"
    return floats


def check_channel(channel: int | None, channel_count: int | None = None) -> None:
    """Raises `Error` unless `channel` is None or an integer from 1 to `channel_count`."""
    check_type(channel, Integral | None, "channel", "an integer counted from 1")
    if channel is not None and channel_count is not None and not 1 <= channel <= channel_count:
        raise Error(f"there is no channel {channel}: the audio has {channel_count}, counted from 1")


def to_mono(audio: ArrayLike) -> Samples:
    """Returns the mean of all channels. Raises `Error` unless the samples are finite."""
    samples = _core.mono(to_interleaved(audio))
    _core.check_samples(samples)
    return samples
