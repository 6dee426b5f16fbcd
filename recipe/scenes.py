"""Simulated scenes for training the VAD: speech, music and other sounds mixed in rooms."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from recipe import sounds, voice_augmentation
from recipe.augmentation import sample_noise_segment
from recipe.non_speech import NonSpeechSampler, normalise_power
from recipe.recordings import Recording
from recipe.speech_labels import LABEL_FRAME_SAMPLES
from recipe.whispers import compress_dynamics
from yeanay.audio import Samples
from yeanay.audio.augmentation import (
    apply_filter,
    generate_coloured_noise,
    make_tilt_curve,
    resample_to_speed,
    sample_microphone_curve,
    simulate_room_response,
)

SCENE_FRAMES = 720
SCENE_SAMPLES = SCENE_FRAMES * LABEL_FRAME_SAMPLES
_AUDIBLE_RANGE_DB = 28
# These answers are rare in the corpora, and resemble sounds that are not speech.
_TEXT_WEIGHTS = {"mhm": 40, "uh huh": 40, "mkay": 10, "yeah": 10}
type FrameMask = NDArray[np.bool_]


class Scene(NamedTuple):
    samples: Samples
    speech: FrameMask  # one flag per label frame
    # Frames of foreground speech over background speech; None if ambiguous.
    foreground: FrameMask | None
    audible: FrameMask  # `speech` without its faint edges and short pauses


def _make_scene(track: Samples, speech: FrameMask, foreground: FrameMask | None) -> Scene:
    """`track` holds speech alone, so its level shows which frames are audible."""
    power = track.reshape(SCENE_FRAMES, LABEL_FRAME_SAMPLES).var(axis=1)
    is_loud = power > ndimage.maximum_filter1d(power, 81) / 10 ** (_AUDIBLE_RANGE_DB / 10)
    return Scene(track, speech, foreground, speech & is_loud)


def _augment_recording(recording: Recording, rng: np.random.Generator) -> tuple[Samples, FrameMask]:
    """Returns up to 6 s of the recording's speech with voice augmentation, and its speech mask."""
    speech_frames = np.flatnonzero(recording.speech)
    frame_range = slice(
        max(speech_frames[0] - 20, 0), min(speech_frames[-1] + 20, speech_frames[0] + 600)
    )
    samples, speech_mask = (
        recording.samples.reshape(-1, LABEL_FRAME_SAMPLES)[frame_range].ravel(),
        recording.speech[frame_range],
    )
    samples = resample_to_speed(samples, float(rng.choice([0.8, 0.9, 1, 1, 1, 1.1, 1.25])))
    selector = rng.random()
    if selector < 0.09:
        samples = voice_augmentation.simulate_whisper(samples, rng)
        samples = compress_dynamics(samples, rng.uniform(0, 0.8))
    elif selector < 0.12:
        samples = voice_augmentation.simulate_creak(samples, rng)
    elif selector < 0.27:  # shouts and falsetto
        samples = voice_augmentation.shift_pitch(samples, rng.uniform(0.3, 1.2, 3))
        samples = resample_to_speed(samples, float(rng.choice([0.8, 1])))
    if rng.random() < 0.15:
        samples = voice_augmentation.clip_peaks(samples, rng.uniform(3, 26))
    indices = np.linspace(0, len(speech_mask), len(samples) // LABEL_FRAME_SAMPLES, endpoint=False)
    return normalise_power(samples), speech_mask[indices.astype(int)]


class SceneSampler:
    def __init__(
        self,
        recordings: list[Recording],
        non_speech: NonSpeechSampler,
        room_responses: Sequence[Samples] = (),
        utterance_count: int = 7000,
    ) -> None:
        self._non_speech, self._room_responses = non_speech, room_responses
        self._rng = rng = np.random.default_rng(0)
        usable = [recording for recording in recordings if not recording.metadata.held_out]
        corpus_sizes = Counter(recording.corpus for recording in usable)
        sampling_weights = np.array(
            [
                corpus_sizes[recording.corpus] ** -0.45
                * _TEXT_WEIGHTS.get(recording.metadata.text, 1)
                for recording in usable
            ]
        )
        selected = [
            usable[index]
            for index in np.sort(
                rng.choice(
                    len(sampling_weights),
                    utterance_count,
                    p=sampling_weights / sampling_weights.sum(),
                )
            )
        ]
        self._speech = [_augment_recording(recording, rng) for recording in selected]
        voices = [sounds.synthesize_voice(rng) for _ in range(utterance_count // 60)]
        self._speech += [
            (normalise_power(voice), np.ones(len(voice) // LABEL_FRAME_SAMPLES, bool))
            for voice in voices
        ]
        self._sentences = [utterance for utterance in self._speech if len(utterance[1]) > 250]
        self._words = [utterance for utterance in self._speech if utterance[1].sum() < 100]
        self._stationary_noises = [
            normalise_power(generate_coloured_noise(rng, SCENE_SAMPLES + 16000))
            for _ in range(utterance_count // 25)
        ]
        self._hums = [
            normalise_power(sounds.synthesize_hum(rng, SCENE_SAMPLES))
            for _ in range(utterance_count // 50)
        ]
        self._wind_bursts = [
            normalise_power(
                apply_filter(
                    sounds.synthesize_rustle(rng), curve=make_tilt_curve(rng.uniform(-18, -6))
                )
            )
            for _ in range(utterance_count // 50)
        ]
        self._babble = [self._synthesize_babble() for _ in range(utterance_count // 70)]

    def _synthesize_babble(self) -> Samples:
        """Returns the speech of several distant speakers."""
        rng, track = self._rng, np.zeros(SCENE_SAMPLES, np.float32)
        for _ in range(rng.integers(2, 8)):
            self._add_speech(track, np.zeros(SCENE_FRAMES, bool), self._speech, 12, 100)
        room_response = simulate_room_response(rng, rng.uniform(0.5, 1.2), -20)
        track = normalise_power(
            apply_filter(track, room_response, make_tilt_curve(rng.uniform(-6, 0)))
        )
        return normalise_power(
            track
            + self._choose_sound(self._stationary_noises)[:SCENE_SAMPLES]
            * self._sample_gain(-12, 0)
        )

    def _choose_sound(self, sounds: Sequence[Samples]) -> Samples:
        return sounds[int(self._rng.integers(len(sounds)))]

    def _sample_gain(self, min_db: float, max_db: float) -> np.float32:
        return np.float32(10 ** (self._rng.uniform(min_db, max_db) / 20))

    def _add_speech(
        self,
        track: Samples,
        speech: FrameMask,
        utterances: list[tuple[Samples, FrameMask]],
        spread_db: float,
        max_pause_frames: int,
        start_range: tuple[int, int] = (-100, 300),
    ) -> None:
        """Adds utterances at various levels to `track` and `speech`; some overlap or are
        truncated.
        """
        rng = self._rng
        offset = int(rng.uniform(*start_range))
        while offset < SCENE_FRAMES - 10:
            utterance, speech_mask = utterances[rng.integers(len(utterances))]
            if rng.random() < 0.2:
                speech_mask = speech_mask[: speech_mask.argmax() + rng.integers(25, 70)]
            utterance = utterance[: len(speech_mask) * LABEL_FRAME_SAMPLES] * self._sample_gain(
                -spread_db, 0
            )
            utterance[-800:] *= np.linspace(1, 0, 800, dtype=np.float32)
            start, end = max(offset, 0), min(offset + len(speech_mask), SCENE_FRAMES)
            if start < end:
                track[start * LABEL_FRAME_SAMPLES : end * LABEL_FRAME_SAMPLES] += utterance[
                    (start - offset) * LABEL_FRAME_SAMPLES :
                ][: (end - start) * LABEL_FRAME_SAMPLES]
                speech[start:end] |= speech_mask[start - offset : end - offset]
            offset += max(len(speech_mask) + int(max_pause_frames * rng.random()) - 50, 10)

    def _sample_speech_scene(self) -> tuple[Scene, float]:
        """Returns a scene of speech alone, and the level in dB of its quietest speaker."""
        rng = self._rng
        track, speech = np.zeros(SCENE_SAMPLES, np.float32), np.zeros(SCENE_FRAMES, bool)
        selector = rng.random()
        if selector < 0.2:
            return _make_scene(track, speech, speech.copy()), 0
        if selector < 0.55:  # isolated words, a robot's most common input
            max_pause_frames = int(rng.choice([90, 150, 400]))
            self._add_speech(track, speech, self._words, 3, max_pause_frames, start_range=(-20, 60))
            return _make_scene(track, speech, np.zeros(SCENE_FRAMES, bool)), 0
        if selector < 0.77:
            spread_db = int(rng.choice([3, 3, 12, 20]))
            self._add_speech(track, speech, self._speech, spread_db, int(rng.choice([60, 300])))
            return _make_scene(
                track, speech, np.zeros(SCENE_FRAMES, bool) if spread_db == 3 else None
            ), -spread_db
        self._add_speech(
            track, speech, self._sentences, 3, 50, start_range=(-100, -50)
        )  # a television
        if rng.random() < 0.5:
            room_response = simulate_room_response(rng, rng.uniform(0.2, 0.6), rng.uniform(-3, 8))
            track = normalise_power(
                apply_filter(track, room_response, sample_microphone_curve(rng, 3))
            )
        level_db = rng.uniform(-17, -6)
        track *= self._sample_gain(level_db, level_db)
        foreground, utterances = (
            np.zeros(SCENE_FRAMES, bool),
            (self._words, self._speech)[rng.integers(2)],
        )
        self._add_speech(track, foreground, utterances, 2, 500, start_range=(20, 300))
        return _make_scene(track, speech | foreground, foreground), level_db

    def _add_sounds(self, track: Samples, speech: FrameMask) -> None:
        rng = self._rng
        for _ in range(rng.integers(0, 5)):
            sound = self._non_speech.sample_event(rng)
            start = rng.integers(SCENE_SAMPLES - len(sound))
            covers_speech = (
                speech[
                    start // LABEL_FRAME_SAMPLES : (start + len(sound)) // LABEL_FRAME_SAMPLES + 1
                ].mean()
                > 0.3
            )
            if rng.random() < 0.3:
                sound = normalise_power(apply_filter(sound, curve=sample_microphone_curve(rng, 7)))
            gain = self._sample_gain(-45, -12) if covers_speech else self._sample_gain(-30, 5)
            track[start : start + len(sound)] += sound * gain
        start = rng.integers(SCENE_FRAMES - 50)
        if rng.random() < 0.25 and not speech[start : start + 30].any():
            fade = np.exp(-np.arange(4800, dtype=np.float32) / rng.uniform(60, 700))
            bang = normalise_power(self._choose_sound(self._stationary_noises)[:4800] * fade)
            track[start * LABEL_FRAME_SAMPLES :][:4800] += bang * self._sample_gain(10, 40)
        if rng.random() < 0.12:  # air or handling noise on the microphone
            for _ in range(rng.integers(1, 5)):
                burst = self._choose_sound(self._wind_bursts)
                start = rng.integers(SCENE_SAMPLES - len(burst))
                track[start : start + len(burst)] += burst * self._sample_gain(-20, 10)

    def _sample_room_response(self) -> Samples:
        rng = self._rng
        if self._room_responses and rng.random() < 0.3:
            response = self._choose_sound(self._room_responses)
        else:
            response = simulate_room_response(rng, rng.uniform(0.1, 0.7), rng.uniform(-6, 12))
        return response / np.float32(np.linalg.norm(response))

    def __call__(self) -> Scene:
        rng = self._rng
        (track, speech, foreground, audible), min_speech_db = self._sample_speech_scene()
        self._add_sounds(track, speech)
        if rng.random() < (0.3 if speech.any() else 0.75):
            gain = (
                self._sample_gain(-28, -4 + min_speech_db)
                if speech.any()
                else self._sample_gain(-15, 0)
            )
            start = max(int(rng.integers(-SCENE_SAMPLES, SCENE_SAMPLES // 2)), 0)
            track[start:] += self._non_speech.sample_music(SCENE_SAMPLES - start, rng) * gain
        room_response = self._sample_room_response() if rng.random() < 0.7 else None
        if rng.random() < 0.85:
            track = apply_filter(track, room_response, sample_microphone_curve(rng, 4))
        if rng.random() < 0.15:
            track += self._choose_sound(self._babble) * self._sample_gain(-50, -25 + min_speech_db)
        banks = (
            self._stationary_noises,
            self._non_speech.pauses,
            self._non_speech.continuous,
            self._hums,
        )
        for bank, probability in zip(banks, (0.6, 0.5, 0.25, 0.15), strict=True):
            if rng.random() < probability:
                track += sample_noise_segment(
                    self._choose_sound(bank), SCENE_SAMPLES, rng
                ) * self._sample_gain(-60, -12 + min_speech_db if speech.any() else 0)
        if rng.random() < 0.3:  # a fan or a motor, about as loud as the speech
            bank = (
                self._non_speech.continuous,
                self._stationary_noises,
                self._non_speech.machines,
            )[rng.choice(3, p=(0.2, 0.1, 0.7))]
            noise = sample_noise_segment(self._choose_sound(bank), SCENE_SAMPLES, rng)
            track += noise * self._sample_gain(-12 + min_speech_db, 2 + min_speech_db)
        if rng.random() < 0.1:  # a recording that starts or ends in digital silence
            cut_frame = rng.integers(SCENE_FRAMES)
            silent_frames = slice(cut_frame, None) if rng.random() < 0.5 else slice(0, cut_frame)
            (
                track.reshape(SCENE_FRAMES, LABEL_FRAME_SAMPLES)[silent_frames],
                speech[silent_frames],
            ) = 0, False
        return Scene(
            track * self._sample_gain(-45, -15),
            speech,
            None if foreground is None else foreground & speech,
            audible & speech,
        )
