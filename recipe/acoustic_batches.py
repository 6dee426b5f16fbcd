"""Training batches for the acoustic model, with voice, room and noise augmentation."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from recipe import voice_augmentation
from recipe.acoustic_examples import SOURCE_WEIGHTS, Example
from recipe.augmentation import NoiseReverbAugmenter, sample_noise_segment
from recipe.network import FIRST_MEL_COLUMN, INPUT_DIM, compute_inputs, stack_frames
from recipe.non_speech import NonSpeechSampler
from recipe.recordings import ENCODER_FRAME_SAMPLES, SUBSAMPLING_FACTOR
from recipe.sounds import synthesize_voice
from recipe.speech_labels import LABEL_FRAME_SAMPLES
from yeanay._core import RATE
from yeanay.audio import Samples
from yeanay.audio.augmentation import (
    add_noise,
    apply_filter,
    resample_to_speed,
    simulate_room_response,
)

SPEAKER_SPEEDS = (1, 0.9, 1.1, 1.25)  # each speed of a speaker is a separate class
_MAX_WORD_SAMPLES = 2 * RATE
_TEXT_WEIGHTS = {"yes": 1.5, "no": 1.5, "mhm": 5, "uh huh": 5, "yeah": 5, "nope": 5}
# Fractions of all examples; the second is part of the first.
_NON_SPEECH_FRACTION, _SYNTHETIC_VOICE_FRACTION = 0.1, 0.003
_SPEECH_CONTEXT_FRAMES = (
    10  # The speech output reports speech within this many past encoder frames.
)

type Rows = NDArray[np.float32]


@dataclass(frozen=True)
class AugmentedExample:
    rows: Rows  # (encoder frames, SUBSAMPLING_FACTOR * INPUT_DIM)
    speech: Rows  # per frame: 1, 0, or NaN if ambiguous
    phones: list[int] | None  # None if unknown
    # None if the speaker is unknown or was altered by augmentation.
    speaker_class: int | None = None
    # Per frame: the index of its row in `targets`, or -1.
    target_indices: NDArray[np.int64] | None = None
    targets: NDArray[np.float16] | None = None
    preserves_style: bool = False


def _compute_speech_targets(is_speech: NDArray[np.bool_]) -> Rows:
    """Returns 1 after at least 4 recent speech frames, 0 after none, and NaN otherwise."""
    recent_counts = np.convolve(is_speech, np.ones(_SPEECH_CONTEXT_FRAMES))[: len(is_speech)]
    return np.select([recent_counts >= 4, recent_counts == 0], [1, 0], np.nan).astype(np.float32)


class BatchSampler:
    """Samples batches of at most `batch_frames` encoder frames from the training examples."""

    source_weights = SOURCE_WEIGHTS
    word_speaker_probability = 0.55  # that augmentation keeps the identity of a word's speaker

    def __init__(
        self, examples: list[Example], non_speech: NonSpeechSampler, seed: int, batch_frames: int
    ) -> None:
        self.batch_frames = batch_frames
        self.examples = [example for example in examples if not example.recording.metadata.held_out]
        self._rng = rng = np.random.default_rng(seed)
        self._non_speech = non_speech
        self._augmenter = NoiseReverbAugmenter(rng, non_speech.continuous + non_speech.music[::3])
        self._background_speech = [
            example.recording for example in self.examples if len(example.targets) > 90
        ]
        frame_counts = Counter[str]()
        for example in self.examples:
            frame_counts[example.source] += len(example.targets)
        self._cumulative_weights = np.cumsum(
            [
                self._compute_weight(example) / frame_counts[example.source]
                for example in self.examples
            ]
        )
        speakers = sorted({example.recording.metadata.speaker for example in self.examples} - {""})
        self.speakers = {speaker: index for index, speaker in enumerate(speakers)}
        self.speaker_class_count = len(speakers) * len(SPEAKER_SPEEDS)
        self._deferred: list[AugmentedExample] = []

    def set_seed(self, seed: list[int]) -> None:
        self._rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state

    def _compute_weight(self, example: Example) -> float:
        return self.source_weights[example.source] * _TEXT_WEIGHTS.get(
            example.recording.metadata.text, 1
        )

    def __call__(self) -> list[AugmentedExample]:
        batch, free_frames, too_long = (
            list[AugmentedExample](),
            self.batch_frames,
            list[AugmentedExample](),
        )
        while free_frames > 30 and len(too_long) < 4:
            example = self._deferred.pop() if self._deferred else self._sample_example()
            if len(example.rows) > free_frames:
                too_long.append(example)
            else:
                batch.append(example)
                free_frames -= len(example.rows)
        self._deferred += too_long
        return batch

    def _choose_example(self) -> Example:
        threshold = self._rng.uniform(0, self._cumulative_weights[-1])
        return self.examples[np.searchsorted(self._cumulative_weights, threshold)]

    def _sample_example(self) -> AugmentedExample:
        rng = self._rng
        if (selector := rng.random()) >= _NON_SPEECH_FRACTION:
            return self._augment_example(self._choose_example())
        is_voice = selector < _SYNTHETIC_VOICE_FRACTION
        sound = synthesize_voice(rng) if is_voice else self._non_speech.sample_any(rng)
        lead_samples = 3200 if is_voice or rng.random() < 0.7 else 0
        rows = stack_frames(compute_inputs(self._augmenter(np.pad(sound, (lead_samples, 3200)))))
        frame_indices = np.arange(len(rows)) - lead_samples // ENCODER_FRAME_SAMPLES
        is_speech = (
            is_voice & (frame_indices >= 0) & (frame_indices < len(sound) // ENCODER_FRAME_SAMPLES)
        )
        return AugmentedExample(rows, _compute_speech_targets(is_speech), None if is_voice else [])

    def _augment_example(self, example: Example) -> AugmentedExample:
        rng, recording = self._rng, example.recording
        lead_samples, trail_samples = rng.integers((1300, 1600), (5000, 4500)).tolist()
        has_background_speech = rng.random() < 0.18
        if not has_background_speech and rng.random() < 0.06:  # as when music has triggered the VAD
            lead_samples = int(rng.integers(5000, 20000))
        samples = recording.extract_speech(lead_samples, trail_samples)
        start_sample, sample_count = (
            int(recording.speech.argmax()) * LABEL_FRAME_SAMPLES - lead_samples,
            len(samples),
        )
        is_word = sample_count - lead_samples < _MAX_WORD_SAMPLES

        speaker = self.speakers.get(recording.metadata.speaker)
        preserves_speaker = rng.random() < (
            (self.word_speaker_probability if is_word else 0.8) if speaker is not None else 0.3
        )
        speed_index = rng.choice(len(SPEAKER_SPEEDS), p=(0.55, 0.17, 0.17, 0.11))
        speed = SPEAKER_SPEEDS[speed_index] if preserves_speaker else np.exp(rng.normal(0.03, 0.1))
        if round(speed * 20) != 20:
            samples = resample_to_speed(samples, np.clip(speed, 0.8, 1.35))
        frame_count, resampled = len(samples) // LABEL_FRAME_SAMPLES * max(speed, 1), samples
        samples = self._augment_voice(samples, is_word, preserves_speaker)
        is_unmodified, preserves_timing = samples is resampled, len(samples) == len(resampled)
        if not preserves_speaker:
            frame_count *= rng.uniform(0.9, rng.choice([1.3, 2.1]) if is_word else 1.25)

        rows = compute_inputs(self._augment_environment(samples, has_background_speech))
        source_positions = start_sample + (np.arange(len(rows)) + 0.5) * sample_count / len(rows)
        if int(frame_count) != len(rows):
            indices = self._sample_stretch_indices(rows, int(frame_count))
            rows, source_positions = rows[indices], source_positions[indices]
        if not preserves_speaker and rng.random() < 0.4:
            self._mask_features(rows)
        rows = stack_frames(rows)
        target_indices = (
            source_positions[SUBSAMPLING_FACTOR // 2 :: SUBSAMPLING_FACTOR][: len(rows)]
            // ENCODER_FRAME_SAMPLES
        ).astype(np.int64)
        frame_starts = np.arange(0, len(recording.speech), SUBSAMPLING_FACTOR)
        speech_mask = np.append(np.logical_or.reduceat(recording.speech, frame_starts), False)
        target_indices[(target_indices < 0) | (target_indices >= len(example.targets))] = -1
        is_speech = speech_mask[target_indices]
        target_indices[~ndimage.binary_dilation(is_speech)] = -1
        speech = _compute_speech_targets(is_speech)
        has_speaker_class = speaker is not None and preserves_speaker
        return AugmentedExample(
            rows,
            np.where(speech == 0, np.nan, speech) if has_background_speech else speech,
            example.phones,
            speaker * len(SPEAKER_SPEEDS) + speed_index
            if speaker is not None and has_speaker_class
            else None,
            target_indices if preserves_timing else None,
            example.targets,
            preserves_speaker and speed == 1 and is_unmodified,
        )

    def _augment_voice(self, samples: Samples, is_word: bool, preserves_speaker: bool) -> Samples:
        """Changes the pitch or phonation.

        A moderate pitch shift preserves the speaker's identity.
        """
        rng = self._rng
        selector, knot_count = rng.random(), 3 + 2 * len(samples) // RATE
        if preserves_speaker:
            octaves = rng.uniform(-0.1, 0.5) + rng.normal(0, 0.15, knot_count)
            return (
                voice_augmentation.shift_pitch(samples, octaves)
                if is_word and selector < 0.15
                else samples
            )
        if selector < 0.03:
            return (
                voice_augmentation.simulate_whisper
                if selector < 0.022
                else voice_augmentation.simulate_creak
            )(samples, rng)
        if selector < (0.35 if is_word else 0.08):
            octaves = rng.uniform(-0.2, 0.8) + rng.normal(0, 0.3, knot_count)
            return voice_augmentation.shift_pitch(samples, octaves.clip(-0.6, 1.1))
        return samples

    def _augment_environment(self, samples: Samples, has_background_speech: bool) -> Samples:
        rng = self._rng
        if has_background_speech:
            background = self._background_speech[
                rng.integers(len(self._background_speech))
            ].extract_speech(0, 0)
            background = sample_noise_segment(background, len(samples), rng)
            samples = add_noise(samples, background, rng.uniform(5, 17))
        elif rng.random() < 0.06:  # far field
            room_response = simulate_room_response(rng, rng.uniform(0.3, 0.8), rng.uniform(-10, -2))
            samples = apply_filter(samples, room_response)
        samples = self._augmenter(samples, min_snr_db=int(rng.choice([4, 10])))
        if rng.random() < 0.08:
            samples = voice_augmentation.clip_peaks(samples, rng.uniform(3, 20))
        return samples

    def _sample_stretch_indices(self, rows: Rows, frame_count: int) -> NDArray[np.intp]:
        """Returns `frame_count` row indices.

        As in slow speech, loud frames are stretched the most.
        """
        loudness = np.exp(rows[:, 0] * self._rng.uniform(0, 0.8) * (frame_count > len(rows)))
        cumulative_durations = np.cumsum(loudness + 0.3)
        return np.searchsorted(
            cumulative_durations,
            np.linspace(0, cumulative_durations[-1], frame_count, endpoint=False),
        )

    def _mask_features(self, rows: Rows) -> None:
        """Masks random mel bands and frames in place, as SpecAugment does."""
        rng = self._rng
        for _ in range(rng.integers(3)):
            start = FIRST_MEL_COLUMN + rng.integers(INPUT_DIM - FIRST_MEL_COLUMN)
            bands = rows[:, start : start + rng.integers(1, 10)]
            bands[:] = bands.mean()
        for start in rng.integers(len(rows), size=rng.poisson(len(rows) / 200)):
            rows[start : start + rng.integers(1, 6)] = 0

    def sample_speaker_spans(self, batch: list[AugmentedExample]) -> tuple[list[range], list[int]]:
        """Returns frame ranges of the batch and their speaker classes.

        Long utterances are split.
        """
        spans, speaker_classes, offset = [], [], 0
        for example in batch:
            frame_count = len(example.rows)
            if example.speaker_class is not None:
                span_count = self._rng.integers(1, 2 + frame_count // 22)
                spans += [
                    range(
                        offset + frame_count * index // span_count,
                        offset + frame_count * (index + 1) // span_count,
                    )
                    for index in range(span_count)
                ]
                speaker_classes += [example.speaker_class] * span_count
            offset += frame_count
        return spans, speaker_classes
