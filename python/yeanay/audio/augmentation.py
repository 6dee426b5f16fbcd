"""Speed perturbation, filtering and coloured noise for 16 kHz audio."""

import numpy as np
from numpy.typing import NDArray

from yeanay import _core
from yeanay.audio.arrays import Samples

RATE = _core.RATE


def resample_to_speed(samples: Samples, speed: float) -> Samples:
    """Returns `samples` at 0.5 to 12 times the speed, which also shifts pitch and formants."""
    return _core.resample(samples, round(speed * 20) * RATE // 20)


def apply_filter(
    samples: Samples,
    room_response: Samples | None = None,
    curve: NDArray[np.floating] | None = None,
) -> Samples:
    """Convolves `samples` with `room_response` and equalises them, preserving their length.

    `curve` holds linear gains at evenly spaced frequencies from 0 to 8 kHz.
    """
    min_size = len(samples) + (512 if room_response is None else len(room_response))
    fft_size = min(
        candidate
        for factor in (2, 3, 5)
        if (candidate := factor << (min_size // factor).bit_length()) >= min_size
    )
    spectrum = np.fft.rfft(samples, fft_size)
    if room_response is not None:
        spectrum *= np.fft.rfft(room_response, fft_size)
    if curve is not None:
        spectrum *= np.repeat(curve.astype(np.float32), fft_size // (2 * len(curve)) + 1)[
            : len(spectrum)
        ]
    return np.fft.irfft(spectrum, fft_size)[: len(samples)].astype(np.float32, copy=False)


_FREQUENCIES_HZ = np.linspace(0, RATE / 2, 512)
_OCTAVES = np.log2(np.maximum(_FREQUENCIES_HZ, 40) / 1000)


def make_tilt_curve(decibels_per_octave: float) -> NDArray[np.float64]:
    """Returns a `curve` for `apply_filter` with a constant slope and unit gain at 1 kHz."""
    return 10 ** (decibels_per_octave * _OCTAVES / 20)


def sample_microphone_curve(rng: np.random.Generator, depth_db: float = 3) -> NDArray[np.float64]:
    """Returns a random `curve` for `apply_filter`: tilt, ripple and sometimes a band limit."""
    ripple_db = np.interp(_OCTAVES, np.linspace(-4, 3, 8), rng.normal(0, depth_db, 8))
    curve = make_tilt_curve(rng.normal(0, depth_db / 2.5)) * 10 ** (ripple_db / 20)
    low_hz, high_hz = int(rng.choice([20, 20, 80, 150])), RATE
    if (selector := rng.random()) < 0.15:
        low_hz, high_hz = (
            (300, 3500) if selector < 0.05 else (low_hz, int(rng.choice([3900, 3900, 5400])))
        )
    return curve / np.sqrt(
        (1 + (low_hz / np.maximum(_FREQUENCIES_HZ, 1)) ** 6)
        * (1 + (_FREQUENCIES_HZ / high_hz) ** 80)
    )


def generate_coloured_noise(rng: np.random.Generator, length: int) -> Samples:
    """Returns `length` samples of Gaussian noise with a random spectrum."""
    curve = make_tilt_curve(rng.uniform(-7, 1)) * sample_microphone_curve(rng, 4)
    return apply_filter(rng.standard_normal(length, np.float32), curve=curve)


def simulate_room_response(
    rng: np.random.Generator, rt60_seconds: float, direct_to_reverberant_db: float
) -> Samples:
    """Returns an impulse response of a unit direct path and exponentially decaying noise."""
    time = np.arange(int(0.8 * rt60_seconds * RATE), dtype=np.float32) / RATE
    response = rng.standard_normal(len(time), np.float32) * np.exp(-6.9 * time / rt60_seconds)
    response[: rng.integers(16, 160)] = 0
    response *= 10 ** (-direct_to_reverberant_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def add_noise(samples: Samples, noise: Samples, snr_db: float) -> Samples:
    """Mixes `noise` into `samples` at a signal-to-noise ratio of `snr_db`."""
    ratio = np.sqrt(np.dot(samples, samples) / (np.dot(noise, noise) + 1e-12))
    return samples + noise * np.float32(ratio * 10 ** (-snr_db / 20))
