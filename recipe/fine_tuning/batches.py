"""Batches for fine-tuning, which worker processes augment and collate."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, override

import numpy as np
import torch
from torch.utils import data

from recipe.acoustic_batches import AugmentedExample, BatchSampler
from recipe.acoustic_examples import Example
from recipe.fine_tuning.conditions import ConditionSampler
from recipe.fine_tuning.examples import SOURCE_WEIGHTS, make_example
from recipe.network import pack_sequences
from recipe.non_speech import NonSpeechSampler
from recipe.recordings import Metadata, Recording
from recipe.speech_labels import LABEL_FRAME_SAMPLES
from yeanay.audio import Samples

_MAX_JOINED_FRAMES, _JOIN_PROBABILITY = 45, 0.15


class Batch(NamedTuple):
    rows: torch.Tensor  # as `pack_sequences` returns them
    positions: torch.Tensor
    speech: torch.Tensor  # per frame: 1, 0, or NaN if ambiguous
    span_indices: torch.Tensor  # per frame: an index into `speaker_classes`, or its length
    speaker_classes: torch.Tensor
    lengths: list[int]  # per sequence
    phones: list[list[int] | None]


def _join_examples(first: Example, second: Example, pause_frames: int) -> Example:
    """Returns one utterance of both, as when a speaker corrects themselves."""
    assert first.phones is not None and second.phones is not None
    masks = [np.trim_zeros(example.recording.speech) for example in (first, second)]
    pause = np.zeros(pause_frames, bool)
    samples = np.concatenate(
        [
            first.recording.extract_speech(0, pause_frames * LABEL_FRAME_SAMPLES),
            second.recording.extract_speech(0, 0),
        ]
    )
    pcm, speech = (samples * 32768).astype(np.int16), np.concatenate([masks[0], pause, masks[1]])
    recording = Recording(first.recording.corpus, Metadata(), pcm, speech)
    return make_example(first.source, recording, first.phones + second.phones)


class FineTuningSampler(BatchSampler):
    """Adds adverse conditions, and pairs of short utterances."""

    source_weights = SOURCE_WEIGHTS
    word_speaker_probability = 0.7

    def __init__(
        self,
        examples: list[Example],
        non_speech: NonSpeechSampler,
        rooms: Sequence[Samples],
        batch_frames: int,
    ) -> None:
        super().__init__(examples, non_speech, seed=0, batch_frames=batch_frames)
        self._conditions = ConditionSampler(non_speech, self._background_speech, rooms)

    @override
    def _augment_environment(self, samples: Samples, has_background_speech: bool) -> Samples:
        return self._conditions(samples, has_background_speech, self._rng)

    @override
    def _augment_example(self, example: Example) -> AugmentedExample:
        def is_joinable(candidate: Example) -> bool:
            return bool(candidate.phones) and len(candidate.targets) <= _MAX_JOINED_FRAMES

        if self._rng.random() < _JOIN_PROBABILITY and is_joinable(example):
            second = next(filter(is_joinable, iter(self._choose_example, None)))
            example = _join_examples(example, second, int(self._rng.integers(2, 30)))
        return super()._augment_example(example)

    def collate_batch(self) -> Batch:
        examples = self()
        rows, positions = pack_sequences([each.rows for each in examples], self.batch_frames)
        speech = np.full(self.batch_frames, np.nan, np.float32)
        targets = np.concatenate([example.speech for example in examples])
        speech[: len(targets)] = targets
        spans, speaker_classes = self.sample_speaker_spans(examples)
        span_indices = np.full(self.batch_frames, len(spans))
        for index, span in enumerate(spans):
            span_indices[span.start : span.stop] = index
        return Batch(
            rows,
            positions,
            torch.from_numpy(speech),
            torch.from_numpy(span_indices),
            torch.tensor(speaker_classes, dtype=torch.long),
            [len(example.rows) for example in examples],
            [example.phones for example in examples],
        )


class _BatchStream(data.IterableDataset[Batch]):
    def __init__(self, sampler: FineTuningSampler, seed: int) -> None:
        self._sampler, self._seed = sampler, seed

    @override
    def __iter__(self) -> Iterator[Batch]:
        worker = data.get_worker_info()
        self._sampler.set_seed([self._seed, worker.id if worker else 0])
        return iter(self._sampler.collate_batch, None)


def iter_batches(sampler: FineTuningSampler, seed: int, worker_count: int) -> Iterator[Batch]:
    """Yields batches without end. Forked workers share the recordings' memory."""
    loader = data.DataLoader(
        _BatchStream(sampler, seed),
        batch_size=None,
        num_workers=worker_count,
        collate_fn=lambda batch: batch,
        multiprocessing_context="fork" if worker_count else None,
    )
    return iter(loader)
