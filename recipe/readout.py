"""Fits the bundled prosody readout on clean, reverberant and distorted copies of each clip."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from recipe import voice_augmentation
from recipe.augmentation import NoiseReverbAugmenter
from recipe.recordings import Recording
from recipe.sources import EMOTION_CORPORA
from yeanay._core import RATE
from yeanay.audio import Samples
from yeanay.audio.augmentation import resample_to_speed
from yeanay.base.progress import track_progress
from yeanay.training import default_preset
from yeanay.training.statistics import Matrix
from yeanay.training.tensors import Tensors

LABELS = ["positive", "negative", "neutral"]
RIDGE = 1.5
# Scales the inverse temperature. The encoder was trained even on the corpora that calibration holds
# out, so calibration overestimates the accuracy on a new corpus.
_UNSEEN_CORPUS_FACTOR = 0.65

# The readout classifies distorted speech as negative unless it occurs under every label.
_DISTORTIONS: tuple[Callable[[Samples, np.random.Generator], Samples], ...] = (
    voice_augmentation.simulate_whisper,
    voice_augmentation.simulate_creak,
    lambda samples, rng: voice_augmentation.clip_peaks(samples, rng.uniform(15, 30)),
    lambda samples, rng: voice_augmentation.quantize_samples(samples, rng.uniform(1.5, 10)),
    lambda samples, _: samples[::-1].copy(),
)


@dataclass(frozen=True)
class LabelledEmbedding:
    corpus: str
    speaker: str
    label: str
    embedding: Matrix


def extract_embeddings(
    fixed_tensors: Tensors, recordings: Iterable[Recording], noises: list[Samples]
) -> Iterator[LabelledEmbedding]:
    """Yields each clip's versions.

    A speed-perturbed or distorted one counts as another speaker's.
    """
    rng = np.random.default_rng(0)
    augmenter, extractor = (
        NoiseReverbAugmenter(rng, noises),
        default_preset.build_extractor(fixed_tensors),
    )
    for recording in track_progress(
        [recording for recording in recordings if recording.metadata.label], "Describing"
    ):
        speed = float(rng.choice([0.9, 1.1]))
        versions = [
            (1, recording.samples),
            (speed, augmenter(resample_to_speed(recording.samples, speed))),
        ]
        if recording.corpus != "cremad":
            versions.append((1, augmenter(recording.samples)))
        if rng.random() < (0.15 if recording.corpus == "cremad" else 0.5):
            distortion_index = int(rng.integers(len(_DISTORTIONS)))
            versions.append(
                (distortion_index + 2, _DISTORTIONS[distortion_index](recording.samples, rng))
            )
        for speed, samples in versions:
            embedding = extractor.classify(samples, RATE).description.values
            if len(embedding):
                yield LabelledEmbedding(
                    recording.corpus,
                    f"{recording.metadata.speaker}/{speed}",
                    recording.metadata.label,
                    embedding,
                )


def fit_readout(embeddings: list[LabelledEmbedding]) -> Tensors:
    """Weights labels equally, and each corpus by the square root of its size.

    The temperature is calibrated by holding out one corpus at a time.
    """
    corpus_sizes = Counter(example.corpus for example in embeddings)
    cell_sizes = Counter((example.corpus, example.label) for example in embeddings)
    examples = [
        default_preset.Example(
            example.embedding,
            LABELS.index(example.label),
            example.speaker,
            corpus_sizes[example.corpus] ** 0.5 / cell_sizes[example.corpus, example.label],
            EMOTION_CORPORA.index(example.corpus) if example.corpus in EMOTION_CORPORA else None,
        )
        for example in (
            embeddings[index] for index in np.random.default_rng(0).permutation(len(embeddings))
        )
    ]
    population, inverse_temperature = default_preset.fit_population(examples, len(examples), RIDGE)
    return population.export_tensors(_UNSEEN_CORPUS_FACTOR * inverse_temperature)
