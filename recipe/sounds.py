"""Synthetic non-speech sounds and voices, for training the VAD."""

import numpy as np

from yeanay._core import RATE
from yeanay.audio import Samples
from yeanay.audio.augmentation import (
    apply_filter,
    generate_coloured_noise,
    sample_microphone_curve,
)
from yeanay.audio.synthesis import Prosody, synthesize_na


def _synthesize_harmonics(
    rng: np.random.Generator, frequency_hz: np.ndarray, max_order: int
) -> Samples:
    phase = (np.cumsum(frequency_hz) / RATE % 1 * 2 * np.pi).astype(np.float32)
    orders = np.arange(
        1, min(max_order, max(int(7500 / frequency_hz.max()), 1)) + 1, rng.choice([1, 1, 2])
    )
    amplitudes = orders ** -rng.uniform(0, 2) * rng.uniform(0.2, 1, len(orders))
    return amplitudes.astype(np.float32) @ np.sin(orders.astype(np.float32)[:, None] * phase)


def synthesize_hum(rng: np.random.Generator, length: int) -> Samples:
    """Returns mains hum, a motor or a steady tone."""
    frequency_hz = rng.choice([50, 60, 100, 120, *np.exp(rng.uniform(np.log(40), np.log(3000), 4))])
    return _synthesize_harmonics(
        rng, np.full(length, frequency_hz), int(rng.choice([1, 3, 6, 12, 40]))
    )


def synthesize_notes(rng: np.random.Generator) -> Samples:
    """Returns beeps, or struck notes and chords."""
    base_hz, decay = np.exp(rng.uniform(np.log(100), np.log(1500))), rng.choice([0, 3, 10])
    segments = []
    for _ in range(rng.integers(1, 7)):
        length = int(rng.uniform(0.08, 0.6) * RATE)
        pitches = base_hz * 2 ** (rng.integers(0, 15, rng.integers(1, 4)) / 12)
        chord = sum(
            _synthesize_harmonics(rng, np.full(length, frequency_hz), 8) for frequency_hz in pitches
        )
        segments += [
            chord * np.exp(-decay * np.arange(length) / RATE),
            np.zeros(rng.choice([0, 1600])),
        ]
    return np.concatenate(segments, dtype=np.float32)


def synthesize_whine(rng: np.random.Generator) -> Samples:
    """Returns a servo, a siren or a whistle."""
    length = int(rng.uniform(0.3, 2.5) * RATE)
    contour = np.exp(rng.uniform(np.log(500), np.log(3000)) + rng.normal(0, 0.25, 4))
    frequency_hz = np.interp(np.linspace(0, 3, length), np.arange(4), contour)
    return _synthesize_harmonics(rng, frequency_hz, int(rng.integers(1, 6)))


def synthesize_knocks(rng: np.random.Generator) -> Samples:
    """Returns clicks, thumps and clinks."""
    time = np.arange(int(0.4 * RATE), dtype=np.float32) / RATE
    resonances_hz = np.exp(rng.uniform(np.log(50), np.log(7000), (rng.integers(1, 8), 1)))
    impact = np.sin(2 * np.pi * resonances_hz * time).sum(axis=0) * np.exp(
        -time / rng.uniform(0.005, 0.12)
    )
    impact += (
        rng.uniform(0, 4)
        * rng.standard_normal(len(time))
        * np.exp(-time / rng.uniform(0.002, 0.04))
    )
    track = np.zeros(int(rng.uniform(0.5, 3) * RATE), np.float32)
    for start in rng.integers(0, len(track) - len(impact), rng.integers(1, 12)):
        track[start : start + len(impact)] += rng.uniform(0.2, 1) * impact
    return track


def synthesize_rustle(rng: np.random.Generator) -> Samples:
    """Returns amplitude-modulated noise, like breath, paper or cloth."""
    length = int(rng.uniform(0.2, 2) * RATE)
    envelope_knots = np.pad(rng.random(rng.choice([1, 2, 5, 20, 60])) ** 2, 1)
    envelope = np.interp(
        np.linspace(0, len(envelope_knots) - 1, length),
        np.arange(len(envelope_knots)),
        envelope_knots,
    )
    noise = apply_filter(
        generate_coloured_noise(rng, length), curve=sample_microphone_curve(rng, 6)
    )
    return noise * envelope.astype(np.float32)


def _sample_modulation(
    rng: np.random.Generator, length: int, knot_count: int, log_deviation: float
) -> np.ndarray:
    """Returns a smooth random factor around 1 for each of `length` samples."""
    knots = rng.normal(0, log_deviation, knot_count)
    return np.exp(np.interp(np.linspace(0, knot_count - 1, length), np.arange(knot_count), knots))


def synthesize_engine(rng: np.random.Generator) -> Samples:
    """Returns a revving motor, which has the harmonics and glides of a voice but no
    articulation.
    """
    length = int(rng.uniform(1.2, 3) * RATE)
    frequency_hz = np.exp(rng.uniform(np.log(30), np.log(300))) * _sample_modulation(
        rng, length, int(rng.integers(2, 9)), 0.3
    )
    sound = _synthesize_harmonics(
        rng, frequency_hz * _sample_modulation(rng, length, 200, rng.uniform(0, 0.03)), 60
    )
    sound += rng.uniform(0, 1) * sound.std() * rng.standard_normal(length, np.float32)
    envelope = (
        _sample_modulation(rng, length, int(rng.integers(2, 8)), 0.5) * np.hanning(length) ** 0.3
    )
    return apply_filter(sound * envelope.astype(np.float32), curve=sample_microphone_curve(rng, 7))


def synthesize_cries(rng: np.random.Generator) -> Samples:
    """Returns barks, squeaks or sneezes: a sudden, rough, decaying tone that is often repeated."""
    length = int(rng.uniform(0.1, 0.5) * RATE)
    time = np.linspace(0, 1, length, dtype=np.float32)
    frequency_hz = np.exp(rng.uniform(np.log(350), np.log(1400))) * _sample_modulation(
        rng, length, 3, 0.25
    )
    cry = _synthesize_harmonics(
        rng, frequency_hz * _sample_modulation(rng, length, 150, rng.uniform(0.02, 0.12)), 12
    )
    hiss = rng.standard_normal(length, np.float32) * np.exp(-rng.uniform(0, 8) * time)
    cry += rng.uniform(0, 3) * cry.std() * hiss
    cry *= np.minimum(time / rng.uniform(0.02, 0.2), 1) * (1 - time) ** rng.uniform(1, 4)
    cry = np.pad(
        apply_filter(cry, curve=sample_microphone_curve(rng, 7)), (0, int(rng.integers(6000)))
    )
    return np.tile(cry, rng.integers(1, 5))


def synthesize_voice(rng: np.random.Generator) -> Samples:
    """Returns "na" syllables with random prosody."""
    pitch = np.exp(rng.uniform(np.log(90), np.log(380)) + rng.normal(0, 0.2, rng.integers(2, 6)))
    prosody = Prosody(
        pitch_hz=tuple(pitch),
        syllables=int(rng.integers(1, 5)),
        syllable_seconds=rng.uniform(0.18, 0.6),
        vowel_hz=(rng.uniform(400, 850), rng.uniform(1000, 2000)),
        tract=rng.uniform(0.85, 1.2),
        softness=rng.uniform(0.5, 1.8),
        breath=rng.uniform(0, 0.15),
        roughness=rng.uniform(0, 0.025),
    )
    return synthesize_na(prosody, rng)
