"""Reverberation and additive noise for 16 kHz speech."""

from collections.abc import Sequence

import numpy as np

from yeanay._core import RATE
from yeanay.audio import Samples
from yeanay.audio.augmentation import (
    add_noise,
    apply_filter,
    generate_coloured_noise,
    sample_microphone_curve,
    simulate_room_response,
)


def sample_noise_segment(noise: Samples, length: int, rng: np.random.Generator) -> Samples:
    """Returns `length` samples of `noise` from a random offset, looped if it is too short."""
    start = rng.integers(max(len(noise) - length, 0) + 1)
    return np.resize(noise[start : start + length], length)


class NoiseReverbAugmenter:
    """Applies a random room, microphone and background noise to each clip, preserving timing."""

    def __init__(self, rng: np.random.Generator, noises: Sequence[Samples] = ()) -> None:
        self._rng = rng
        stationary = [
            generate_coloured_noise(rng, 8 * RATE) for _ in range(np.clip(len(noises), 24, 400))
        ]
        self._noises = [*noises, *stationary]

    def __call__(self, samples: Samples, min_snr_db: float = 10) -> Samples:
        rng = self._rng
        room_response = None
        if rng.random() < 0.55:
            room_response = simulate_room_response(rng, rng.uniform(0.1, 0.7), rng.uniform(-3, 15))
        if room_response is not None or rng.random() < 0.6:
            samples = apply_filter(samples, room_response, sample_microphone_curve(rng))
        if rng.random() < 0.75:
            noise = self._noises[rng.integers(len(self._noises))]
            noise = sample_noise_segment(noise, len(samples), rng)
            samples = add_noise(samples, noise, rng.uniform(min_snr_db, 45))
        return samples
