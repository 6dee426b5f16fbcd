"""A formant synthesiser for the syllable "na"."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from yeanay import _core
from yeanay.audio.arrays import Samples

RATE = _core.RATE
_NASAL_FORMANTS_HZ = np.array([270.0, 1350, 2450, 3400, 4500])
_BANDWIDTHS_HZ = np.array([90.0, 110, 160, 220, 300])
_CONTROL_PERIOD = 40  # samples between updates of the formants


@dataclass(frozen=True)
class Prosody:
    """The pitch contour, timing and voice quality of a synthetic utterance."""

    pitch_hz: tuple[float, ...]  # evenly spaced points of the contour
    syllables: int = 2
    syllable_seconds: float = 0.28
    vowel_hz: tuple[float, float] = (780, 1300)  # the first two formants
    tract: float = 1.0  # scales all formants; above 1 is a smaller speaker
    softness: float = 1.0  # harmonic k has the amplitude k ** -softness
    breath: float = 0.03  # the level of aspiration noise, relative to the harmonics
    roughness: float = 0.01  # the standard deviation of the pitch jitter, as a fraction


def synthesize_na(prosody: Prosody, random: np.random.Generator) -> Samples:
    """Returns 16 kHz samples with a peak of 0.5."""
    length = int(prosody.syllables * prosody.syllable_seconds * RATE)
    samples, control_times = (
        np.arange(length),
        np.arange(0, length + _CONTROL_PERIOD, _CONTROL_PERIOD),
    )

    def interpolate(points: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.interp(control_times, np.linspace(0, length, len(points)), points)

    jitter = interpolate(random.normal(0, prosody.roughness, length // 240 + 2))
    pitch = interpolate(np.array(prosody.pitch_hz)) * (1 + jitter)
    syllable_phase = np.minimum(control_times / length, 0.9999) * prosody.syllables % 1
    openness = np.interp(syllable_phase, [0, 0.2, 0.35, 0.88, 1], [0, 0, 1, 1, 0])
    vowel = np.array([*prosody.vowel_hz, 2650, 3600, 4600])
    formants = prosody.tract * (
        _NASAL_FORMANTS_HZ + openness[:, None] * (vowel - _NASAL_FORMANTS_HZ)
    )

    def compute_response(
        hertz: NDArray[np.floating], formants_hz: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        poles = formants_hz**2 / np.hypot(
            formants_hz**2 - hertz[..., None] ** 2, _BANDWIDTHS_HZ * hertz[..., None]
        )
        return poles.prod(axis=-1) * np.exp(0.35 * (hertz / 3000) ** 2) + 0.02

    orders = np.arange(1, int(7600 / pitch.max()) + 1)[:, None]
    amplitudes = compute_response(orders * pitch, formants) * orders**-prosody.softness
    phase = np.cumsum(np.interp(samples, control_times, pitch)) * 2 * np.pi / RATE
    voice = np.zeros(length)
    for order, amplitude in enumerate(amplitudes, 1):
        voice += np.interp(samples, control_times, amplitude) * np.sin(order * phase)
    noise_spectrum = np.fft.rfft(random.standard_normal(length))
    noise_spectrum *= compute_response(np.fft.rfftfreq(length, 1 / RATE), prosody.tract * vowel)
    breath = np.fft.irfft(noise_spectrum, length)
    voice += prosody.breath * voice.std() / breath.std() * breath
    fade = np.minimum(np.minimum(control_times / 400, (length - control_times) / 1200), 1).clip(0)
    shimmer = 1 + interpolate(random.normal(0, 5 * prosody.roughness, length // 240 + 2))
    voice *= np.interp(samples, control_times, fade * shimmer * (0.5 + 0.5 * openness))
    return (0.5 * voice / np.abs(voice).max()).astype(np.float32)
