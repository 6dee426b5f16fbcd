"""What a robot's microphone does to speech: rooms, machines, other talk and signal processing."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from recipe import voice_augmentation
from recipe.augmentation import sample_noise_segment
from recipe.non_speech import NonSpeechSampler
from recipe.recordings import Recording
from yeanay._core import RATE
from yeanay.audio import Samples
from yeanay.audio.augmentation import (
    add_noise,
    apply_filter,
    generate_coloured_noise,
    resample_to_speed,
    sample_microphone_curve,
    simulate_room_response,
)

_FREQUENCIES_HZ = np.linspace(1, RATE / 2, 512)
_BANK_SIZE, _NOISE_SAMPLES = 200, 6 * RATE
_DIRECT_PATH_SAMPLES = 64


def apply_gain_control(samples: Samples, rng: np.random.Generator) -> Samples:
    """Lowers the gain during loud sounds, as an automatic gain control does."""
    power = np.square(np.pad(samples, (0, -len(samples) % 160))).reshape(-1, 160).mean(axis=1)
    hold_frames = 2 * int(rng.integers(3, 30)) + 1
    peaks = ndimage.maximum_filter1d(power, hold_frames, origin=hold_frames // 2)
    gains = (peaks / (peaks.max() + 1e-12) + rng.uniform(0.001, 0.03)) ** -rng.uniform(0.2, 0.5)
    positions = np.arange(len(samples)) / 160
    smoothed = ndimage.uniform_filter1d(gains, int(rng.integers(2, 9)))
    return samples * np.interp(positions, np.arange(len(gains)), smoothed).astype(np.float32)


def apply_telephone_band(samples: Samples, rng: np.random.Generator) -> Samples:
    """Limits the band, and quantises to 8 bits with mu-law companding."""
    low_hz, high_hz = rng.uniform(100, 400), rng.uniform(3200, 3900)
    curve = (
        (1 + (low_hz / _FREQUENCIES_HZ) ** 8) * (1 + (_FREQUENCIES_HZ / high_hz) ** 80)
    ) ** -0.5
    magnitudes = np.abs(samples) / (np.abs(samples).max() + 1e-9)
    codes = np.round(np.log1p(255 * magnitudes) * np.float32(127 / np.log(256)))
    quantised = np.sign(samples) * np.expm1(codes * np.float32(np.log(256) / 127)) / 255
    return apply_filter(quantised, curve=curve)


class ConditionSampler:
    """Passes each clip through a random room, background and microphone, preserving its timing."""

    def __init__(
        self, non_speech: NonSpeechSampler, talk: Sequence[Recording], rooms: Sequence[Samples]
    ) -> None:
        rng = np.random.default_rng(0)
        self._talk = talk
        self._rooms = [
            resample_to_speed(room, speed) for room in rooms for speed in (0.7, 0.85, 1, 1.2, 1.5)
        ]
        stationary = [generate_coloured_noise(rng, _NOISE_SAMPLES) for _ in range(_BANK_SIZE)]
        self._noises = [*non_speech.continuous, *non_speech.music[::3], *stationary]
        self._machines = non_speech.machines

    def _sample_room(self, rng: np.random.Generator) -> Samples | None:
        if (selector := rng.random()) < 0.3:
            return None
        if selector < 0.65:
            return simulate_room_response(rng, rng.uniform(0.1, 0.8), rng.uniform(-7, 14))
        response = self._rooms[rng.integers(len(self._rooms))].copy()
        response[_DIRECT_PATH_SAMPLES:] *= 10 ** (rng.uniform(-14, 2) / 20)  # the distance
        return response

    def _sample_talk(self, length: int, rng: np.random.Generator) -> Samples:
        recording = self._talk[int(rng.integers(len(self._talk)))]
        return sample_noise_segment(recording.extract_speech(0, 0), length, rng)

    def _add_background(self, samples: Samples, rng: np.random.Generator) -> Samples:
        if (selector := rng.random()) < 0.22:
            return samples
        bank, snr_db = (
            (self._machines, rng.uniform(-6, 12))
            if selector < 0.44
            else (self._noises, rng.uniform(5, 40))
        )
        noise = sample_noise_segment(bank[rng.integers(len(bank))], len(samples), rng)
        return add_noise(samples, noise, snr_db)

    def __call__(self, samples: Samples, has_talk: bool, rng: np.random.Generator) -> Samples:
        """With `has_talk`, adds a competing talker or the residue of a cancelled echo."""
        has_echo = has_talk and rng.random() < 0.3
        if has_talk and not has_echo:
            samples = add_noise(samples, self._sample_talk(len(samples), rng), rng.uniform(4, 17))
        room_response = self._sample_room(rng)
        if room_response is not None or rng.random() < 0.6:
            curve = sample_microphone_curve(rng, rng.uniform(1, 5.5))
            samples = apply_filter(samples, room_response, curve)
        if has_echo:
            echo = add_noise(samples, self._sample_talk(len(samples), rng), rng.uniform(0, 20))
            samples = voice_augmentation.suppress_echo(samples, echo - samples, rng.uniform(2, 12))
        samples = self._add_background(samples, rng)
        if rng.random() < 0.1:
            samples = apply_gain_control(samples, rng)
        if rng.random() < 0.06:
            samples = voice_augmentation.clip_peaks(samples, rng.uniform(3, 20))
        return apply_telephone_band(samples, rng) if rng.random() < 0.07 else samples
