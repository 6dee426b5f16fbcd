"""Voice quality augmentation: pitch shift, whisper, creak, echo suppression and distortion."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from yeanay import _core
from yeanay.audio import Samples

_FFT_SIZE, _HOP_SAMPLES = 512, 128
_WINDOW = np.hanning(_FFT_SIZE + 1)[:-1].astype(np.float32)
_LIFTER_LENGTH = 26  # shorter than the pitch period at 600 Hz

type Spectra = NDArray[np.complex64]


def _compute_stft(samples: Samples) -> Spectra:
    padded = np.pad(samples, (_FFT_SIZE // 2, _FFT_SIZE))
    return fft.rfft(
        np.lib.stride_tricks.sliding_window_view(padded, _FFT_SIZE)[::_HOP_SAMPLES] * _WINDOW
    )


def _invert_stft(spectra: Spectra, length: int) -> Samples:
    hops = (fft.irfft(spectra) * _WINDOW).reshape(len(spectra), -1, _HOP_SAMPLES)
    track = np.zeros((len(spectra) + hops.shape[1], _HOP_SAMPLES), np.float32)
    for hop_index in range(hops.shape[1]):
        track[hop_index : hop_index + len(spectra)] += hops[:, hop_index]
    track /= 1.5  # the sum of the squared windows
    return track.ravel()[_FFT_SIZE // 2 :][:length]


def _compute_log_envelopes(spectra: Spectra) -> NDArray[np.float32]:
    peaks = ndimage.maximum_filter1d(np.abs(spectra), 5)  # follows the harmonic peaks
    cepstra = fft.irfft(np.log(peaks + 1e-5))
    cepstra[:, _LIFTER_LENGTH : 1 - _LIFTER_LENGTH] = 0
    return fft.rfft(cepstra).real


def shift_pitch(samples: Samples, octaves: NDArray[np.floating]) -> Samples:
    """Shifts the pitch by the contour `octaves`, preserving formants.

    Raising it shortens the clip.
    """
    voiced = _core.voice_features(samples, _core.RATE)[:, 1] > 0
    voicing = ndimage.uniform_filter1d(np.append(0.0, voiced), 3)
    contour = np.interp(
        np.linspace(0, len(octaves) - 1, len(voicing)), range(len(octaves)), octaves
    )
    factors = np.resize(np.repeat(2 ** (contour * voicing), 160), len(samples))
    output_positions = np.cumsum(1 / factors)
    positions = np.interp(
        np.arange(int(output_positions[-1])), output_positions, np.arange(len(samples))
    )
    shifted = np.interp(positions, np.arange(len(samples)), samples).astype(np.float32)

    spectra = _compute_stft(shifted)
    envelopes = _compute_log_envelopes(spectra)
    frame_factors = factors[
        positions.take(np.arange(len(spectra)) * _HOP_SAMPLES, mode="clip").astype(int)
    ]
    bins = np.minimum(
        frame_factors[:, None] * np.arange(_FFT_SIZE // 2 + 1) + 0.5, _FFT_SIZE // 2
    ).astype(int)
    gains = np.exp(np.clip(np.take_along_axis(envelopes, bins, 1) - envelopes, -4, 4))
    return _invert_stft(spectra * gains, len(shifted))


def simulate_whisper(samples: Samples, rng: np.random.Generator) -> Samples:
    """Excites the same formants with high-pass filtered noise."""
    frequency_hz = np.linspace(1, _core.RATE / 2, _FFT_SIZE // 2 + 1, dtype=np.float32)
    tilt = (frequency_hz / 1000) ** rng.uniform(0, 0.9) / (
        1 + (rng.uniform(250, 800) / frequency_hz) ** 3
    )
    noise = _compute_stft(rng.standard_normal(len(samples), np.float32))
    return _invert_stft(
        noise * (np.exp(_compute_log_envelopes(_compute_stft(samples))) * tilt), len(samples)
    )


def simulate_creak(samples: Samples, rng: np.random.Generator) -> Samples:
    """Excites the same formants with slow, irregular pulses."""
    periods = _core.RATE / rng.uniform(30, 75) * rng.lognormal(0, 0.2, len(samples) // 100)
    positions = np.cumsum(periods).astype(int)
    pulses = 0.01 * rng.standard_normal(len(samples), np.float32)
    pulses[positions[positions < len(samples)]] = 1
    cepstra = fft.irfft(_compute_log_envelopes(_compute_stft(samples)))
    cepstra[:, 1:_LIFTER_LENGTH] *= 2  # minimum phase, so that a pulse rings only afterwards
    cepstra[:, _LIFTER_LENGTH:] = 0
    return _invert_stft(_compute_stft(pulses) * np.exp(fft.rfft(cepstra)), len(samples))


def suppress_echo(samples: Samples, residue: Samples, overestimation: float) -> Samples:
    """Adds an echo canceller's `residue`, and attenuates the bins that it dominates."""
    residue_spectra = _compute_stft(residue)
    mixture = _compute_stft(samples) + residue_spectra
    estimate = overestimation * ndimage.uniform_filter(np.abs(residue_spectra) ** 2, 5).clip(0)
    power = np.abs(mixture) ** 2
    return _invert_stft(mixture * (power / (power + estimate + 1e-12)), len(samples))


def clip_peaks(samples: Samples, headroom_loss_db: float) -> Samples:
    """Hard-clips `samples` at `headroom_loss_db` below their peak."""
    limit = np.abs(samples).max() * np.float32(10 ** (-headroom_loss_db / 20))
    return samples.clip(-limit, limit)


def quantize_samples(samples: Samples, level_count: float) -> Samples:
    """Scales full scale to `level_count` quantisation steps of 16-bit audio, and rounds."""
    return (np.round(samples * level_count) / 32768).astype(np.float32)
