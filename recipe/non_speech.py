"""Non-speech sounds for training the VAD and the acoustic model."""

import numpy as np
from scipy import ndimage

from recipe import sounds
from recipe.augmentation import sample_noise_segment
from recipe.machines import synthesize_machine
from recipe.recordings import Recording
from recipe.speech_labels import LABEL_FRAME_SAMPLES
from yeanay._core import RATE
from yeanay.audio import Samples
from yeanay.audio.augmentation import (
    resample_to_speed,
)


def normalise_power(sound: Samples) -> Samples:
    """Scales `sound` so that its loudest 100 ms have unit power."""
    blocks = np.pad(sound, (0, -len(sound) % 1600)).reshape(-1, 1600)
    return sound / np.float32(np.sqrt(np.einsum("ij,ij->i", blocks, blocks).max() / 1600) + 1e-9)


def _extract_pauses(recordings: list[Recording]) -> list[Samples]:
    """Returns room tone, breaths and clicks from at least 150 ms away from any speech."""
    pauses_by_room: dict[str, list[Samples]] = {}
    for index, recording in enumerate(recordings):
        pause_labels = ndimage.label(~ndimage.maximum_filter1d(recording.speech, 31))[0]
        for (run,) in ndimage.find_objects(pause_labels):
            if run.stop - run.start >= 10:
                pause = recording.pcm[
                    run.start * LABEL_FRAME_SAMPLES : run.stop * LABEL_FRAME_SAMPLES
                ].astype(np.float32)
                room_key = recording.metadata.speaker or str(index // 8)
                pauses_by_room.setdefault(room_key, []).append(pause - pause.mean())
    return [
        np.concatenate(pauses)[: 8 * RATE] for pauses in pauses_by_room.values() if len(pauses) >= 5
    ]


class NonSpeechSampler:
    """Banks of non-speech sounds, each scaled by `normalise_power`."""

    def __init__(
        self,
        speech: list[Recording],
        noises: list[Samples],
        effects: list[Samples],
        music: list[Samples],
        synthetic_count: int = 350,
    ) -> None:
        rng = np.random.default_rng(0)
        self.music, self._effects = [*map(normalise_power, music)], [*map(normalise_power, effects)]
        self.pauses = [normalise_power(pause) for pause in _extract_pauses(speech) if pause.any()]
        self.continuous = [
            normalise_power(
                resample_to_speed(
                    noise[:: rng.choice([1, 1, 1, -1])].copy(), 2 ** rng.uniform(-1, 0.8)
                )
            )
            for noise in [*noises] * 6
        ]
        steady = [noise for noise in self.continuous if np.median(np.abs(noise)) > 0.2]
        self.machines = [
            normalise_power(synthesize_machine(steady, rng)) for _ in range(2 * synthetic_count)
        ]
        # Barks, sneezes and crows, whose level varies, cause the most VAD false alarms.
        self._transients = [
            np.trim_zeros(noise * (np.abs(noise) > 1e-4))
            for noise in self.continuous
            if np.median(np.abs(noise)) < 0.12
        ]
        generators = [
            sounds.synthesize_notes,
            sounds.synthesize_whine,
            sounds.synthesize_engine,
            sounds.synthesize_cries,
        ]
        generators += [sounds.synthesize_knocks, sounds.synthesize_rustle] * 2
        self._synthetic = [
            normalise_power(generate(rng))
            for generate in generators
            for _ in range(synthetic_count)
        ]

    def sample_event(self, rng: np.random.Generator) -> Samples:
        """Returns up to 3 s of a sound other than music."""
        banks = (
            self._transients,
            self._transients,
            self.continuous,
            self._synthetic,
            self._synthetic,
            self._effects,
        )
        bank = banks[rng.integers(len(banks))] or self._synthetic
        sound = bank[rng.integers(len(bank))]
        return sample_noise_segment(sound, min(len(sound), 3 * RATE), rng)

    def sample_music(self, length: int, rng: np.random.Generator) -> Samples:
        """Returns `length` samples of music at a random speed."""
        speed = float(rng.choice([0.7, 0.85, 1, 1.2, 1.5]))
        track = self.music[rng.integers(len(self.music))]
        segment = sample_noise_segment(track, int(length * speed) + 1, rng)
        return np.resize(resample_to_speed(segment, speed), length)

    def sample_any(self, rng: np.random.Generator) -> Samples:
        """Returns up to 2.5 s of room tone, a machine, music or another sound."""
        length = int(rng.uniform(0.4, 2.5) * RATE)
        if (selector := rng.random()) < 0.33:
            bank = self.pauses if selector < 0.15 else self.machines
            return sample_noise_segment(bank[rng.integers(len(bank))], length, rng)
        return (
            self.sample_music(length, rng) if selector < 0.65 else self.sample_event(rng)[:length]
        )
