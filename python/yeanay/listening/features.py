"""Acoustic features of complete recordings."""

from numbers import Integral, Real
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from yeanay import _core
from yeanay._core import Error
from yeanay.audio import Audio, read
from yeanay.base.validation import check_type

Preset = Literal["default", "paper"]
FeatureMatrix = NDArray[np.float32]


def check_preset(preset: str) -> None:
    if preset not in get_args(Preset):
        raise Error(f"preset must be 'default' or 'paper', not {preset!r}")


def _check_numbers(expected_type: type, **arguments: object) -> None:
    for name, value in arguments.items():
        check_type(
            value, expected_type, name, "an integer" if expected_type is Integral else "a number"
        )


def features(audio: Audio, rate: float | None = None, preset: str = "default") -> FeatureMatrix:
    """Computes the input features of a preset.

    Args:
        audio: A path, an `Excerpt`, or an array of shape (samples,) or (samples, channels).
        rate: The sample rate of an array, in Hz. A file's rate is read from the file.
        preset: "default" for log energy, pitch, voicing and 64 log mel bands, or "paper" for the
            51 features of Philippsen et al.

    Returns:
        An array of shape (frames, features). `feature_names` gives the column names.

    Raises:
        Error: If the audio is unreadable or invalid, or `preset` is unknown.
    """
    check_preset(preset)
    if preset == "paper":
        return _core.with_deltas(_core.paper_features(*read(audio, rate)))
    return _core.voice_features(*read(audio, rate))


def feature_names(preset: str = "default") -> list[str]:
    """Lists the columns that `features` returns.

    Args:
        preset: "default" or "paper".

    Returns:
        The column names, in order.

    Raises:
        Error: If `preset` is unknown.
    """
    check_preset(preset)
    if preset == "default":
        return ["log_energy", "pitch", "voicing", *(f"log_mel_{band}" for band in range(1, 65))]
    static_names = ["log_energy", "pitch", "cepstrum_mean", "cepstrum_variance", "cepstrum_maximum"]
    static_names += [f"mfcc_{index}" for index in range(1, 13)]
    return [name + suffix for suffix in ("", "_delta", "_delta2") for name in static_names]


def compute_frame_times(frame_count: int, preset: str = "default") -> NDArray[np.float64]:
    """Returns the centre times of the first `frame_count` frames of `features`, in seconds."""
    check_preset(preset)
    window, hop = _core.PAPER_FRAMING if preset == "paper" else _core.VOICE_FRAMING
    return (np.arange(frame_count) * hop + window / 2) / _core.RATE


def pitch(
    audio: Audio, rate: float | None = None, *, low_hz: float = 50, high_hz: float = 800
) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Estimates the fundamental frequency every 10 ms.

    Args:
        audio: A path, an `Excerpt`, or an array of shape (samples,) or (samples, channels).
        rate: The sample rate of an array, in Hz. A file's rate is read from the file.
        low_hz: The lowest frequency to search, at least 40.
        high_hz: The highest frequency to search, above `low_hz` and at most 1000.

    Returns:
        (times, hertz): the frame centres in seconds, and the frequencies, which are 0 in unvoiced
        frames.

    Raises:
        Error: If the audio is unreadable or invalid, or an argument is out of range.
    """
    _check_numbers(Real, low_hz=low_hz, high_hz=high_hz)
    samples, rate = read(audio, rate)
    resampled = samples if rate == _core.RATE else _core.resample(samples, rate)
    hertz = _core.pitch(resampled, low_hz, high_hz)
    return compute_frame_times(len(hertz)), hertz


def mfcc(
    audio: Audio,
    rate: float | None = None,
    *,
    coefficients: int = 13,
    window_ms: float = 25,
    hop_ms: float = 10,
    bands: int = 26,
    low_hz: float = 20,
    high_hz: float = 7200,
    preemphasis: float = 0.97,
    warp: float = 1,
    deltas: bool = False,
) -> FeatureMatrix:
    """Computes mel-frequency cepstral coefficients, after resampling to 16 kHz.

    They match Kaldi's with a Hamming window and no liftering, and include coefficient 0.

    Args:
        audio: A path, an `Excerpt`, or an array of shape (samples,) or (samples, channels).
        rate: The sample rate of an array, in Hz. A file's rate is read from the file.
        coefficients: The number of coefficients per frame, from 1 to `bands`.
        window_ms: The frame length in milliseconds, from 2 to 128.
        hop_ms: The frame shift in milliseconds, from 1 to `window_ms`.
        bands: The number of mel filters, from 1 to 128.
        low_hz: The lower edge of the filter bank, at least 0.
        high_hz: The upper edge of the filter bank, above `low_hz` and at most 8000.
        preemphasis: The pre-emphasis coefficient, from 0 to 1.
        warp: The vocal tract length normalisation factor, from 0.5 to 2. Above 1 the filters move
            to higher frequencies, which suits a shorter vocal tract.
        deltas: Whether to append the delta and delta-delta coefficients.

    Returns:
        An array of shape (frames, coefficients), or (frames, 3 * coefficients) with `deltas`.

    Raises:
        Error: If the audio is unreadable or invalid, or an argument is out of range.
    """
    _check_numbers(Integral, coefficients=coefficients, bands=bands)
    _check_numbers(Real, window_ms=window_ms, hop_ms=hop_ms, low_hz=low_hz, high_hz=high_hz)
    _check_numbers(Real, preemphasis=preemphasis, warp=warp)
    samples, rate = read(audio, rate)
    cepstra = _core.mfcc(
        samples, rate, window_ms, hop_ms, coefficients, preemphasis, bands, low_hz, high_hz, warp
    )
    return _core.with_deltas(cepstra) if deltas else cepstra
