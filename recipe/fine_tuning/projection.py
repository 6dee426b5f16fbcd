"""Refits the speaker embedding's projection, with the layers below it frozen.

A household shares its rooms and microphone, so the loss mainly separates speakers of one corpus.
The conditions are milder than in fine-tuning, where noise often hides the speaker.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import linalg
from torch import nn
from torch.nn import functional

from recipe import export
from recipe.acoustic_batches import SPEAKER_SPEEDS
from recipe.acoustic_model import EMBEDDING_DIM, SPEAKER_BLOCKS, WIDTH, pool_statistics
from recipe.augmentation import NoiseReverbAugmenter
from recipe.network import INPUT_DIM, compute_inputs, stack_frames
from recipe.recordings import SUBSAMPLING_FACTOR, Recording
from yeanay import _core
from yeanay.audio import Samples
from yeanay.audio.augmentation import apply_filter, resample_to_speed
from yeanay.training.tensors import Tensors

CLIP_COUNTS = {
    "cremad": 12000,
    "banglaser": 2500,
    "emodb": 1500,
    "mesd": 600,
    "speech-commands-30": 12000,
    "audio-mnist": 3000,
    "arabic-commands": 1500,
    "speechocean": 3500,
    "librispeech-125": 3000,
    "librispeech-readers": 1500,
    "an4": 1200,
    "children": 800,
    "bank-calls": 1500,
}
_SPEECH_LENGTHS, _MARGIN_SAMPLES = (8000, 20000, 40000), 4000
_MAX_PERTURBED_SPEAKER_COUNT = 1000  # a corpus with more needs no classes at other speeds
_BATCH_SIZE, _LEARNING_RATE, _DROPOUT = 256, 6e-4, 0.1
_MARGIN, _OTHER_CORPUS_MARGIN, _SCALE = 0.15, 0.15, 20


class Dataset(NamedTuple):
    statistics: torch.Tensor  # each clip's pooled states of the speaker layer
    classes: torch.Tensor  # a speaker at a speed
    corpora: torch.Tensor


def _sample_excerpt(recording: Recording, rng: np.random.Generator) -> Samples:
    speech, length = recording.extract_speech(0, 0), int(rng.choice(_SPEECH_LENGTHS))
    if len(speech) <= length:
        return recording.extract_speech(_MARGIN_SAMPLES, _MARGIN_SAMPLES)
    return np.pad(speech[rng.integers(len(speech) - length) :][:length], _MARGIN_SAMPLES)


def build_dataset(
    tensors: Tensors,
    load_corpus: Callable[[str], list[Recording]],
    clip_counts: dict[str, int],
    noises: Sequence[Samples],
    rooms: Sequence[Samples],
) -> Dataset:
    phone_layers = _core.Layers(tensors, "words.phones", SUBSAMPLING_FACTOR * INPUT_DIM)
    speaker_layer = _core.Layers(tensors, "words.voice", len(SPEAKER_BLOCKS) * WIDTH)
    taps, rng = tensors["words.voice_taps"].tolist(), np.random.default_rng(0)
    augment = NoiseReverbAugmenter(rng, noises)

    def compute_statistics(recording: Recording, speed: float) -> torch.Tensor:
        samples = _sample_excerpt(recording, rng)
        if speed != 1:
            samples = resample_to_speed(samples, speed)
        if rng.random() < 0.25:
            samples = apply_filter(samples, rooms[int(rng.integers(len(rooms)))])
        elif rng.random() < 0.75:
            samples = augment(samples, min_snr_db=15)
        tapped = phone_layers.run(stack_frames(compute_inputs(samples)), taps)
        states = torch.from_numpy(speaker_layer.run(tapped, [0]))
        return pool_statistics(states, torch.zeros(len(states), dtype=torch.long), 1)

    rows, labels, class_indices = [], [], dict[tuple[str, float], int]()
    for corpus_index, (name, clip_count) in enumerate(clip_counts.items()):
        recordings = [each for each in load_corpus(name) if not each.metadata.held_out]
        speaker_count = len({recording.metadata.speaker for recording in recordings})
        speeds = (1, *SPEAKER_SPEEDS) if speaker_count <= _MAX_PERTURBED_SPEAKER_COUNT else (1,)
        for index in rng.integers(len(recordings), size=clip_count):
            recording, speed = recordings[index], float(rng.choice(speeds))
            rows.append(compute_statistics(recording, speed))
            key = (recording.metadata.speaker, speed)
            labels.append((class_indices.setdefault(key, len(class_indices)), corpus_index))
    return Dataset(torch.cat(rows), *torch.tensor(labels).T)


def _compute_group_means(rows: torch.Tensor, groups: torch.Tensor) -> torch.Tensor:
    sums = rows.new_zeros(int(groups.max()) + 1, rows.shape[1]).index_add(0, groups, rows)
    return sums / groups.bincount()[:, None]


def _fit_discriminants(dataset: Dataset) -> NDArray[np.float64]:
    """Returns (EMBEDDING_DIM, inputs) linear discriminants, for which the corpus is a nuisance."""
    class_means, corpus_means = (
        _compute_group_means(dataset.statistics, groups)[groups].numpy()
        for groups in (dataset.classes, dataset.corpora)
    )
    within = np.cov((dataset.statistics.numpy() - class_means).T)
    ridge = 0.1 * within.diagonal().mean() * np.eye(len(within))
    ratios, vectors = linalg.eigh(
        np.cov((class_means - corpus_means).T), within + np.cov(corpus_means.T) + ridge
    )
    ratios = ratios[-EMBEDDING_DIM:].clip(0)
    return np.asarray(vectors[:, -EMBEDDING_DIM:] * np.sqrt(ratios / (ratios + 0.5))).T


def fit_projection(dataset: Dataset, step_count: int) -> Tensors:
    """Returns the "words.print" tensors."""
    torch.manual_seed(0)
    mean, scale = dataset.statistics.mean(0), dataset.statistics.std(0).mean()
    inputs = (dataset.statistics - mean) / scale
    projection = nn.Linear(inputs.shape[1], EMBEDDING_DIM)
    projection.weight.data = torch.tensor(_fit_discriminants(dataset).copy()).float() * scale
    projection.bias.data.zero_()
    embeddings = functional.normalize(projection(inputs)).detach()
    centres = nn.Parameter(functional.normalize(_compute_group_means(embeddings, dataset.classes)))
    class_corpora = dataset.corpora.new_zeros(len(centres))
    class_corpora[dataset.classes] = dataset.corpora
    optimiser = torch.optim.AdamW([*projection.parameters(), centres], _LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, step_count)
    for indices in torch.randint(len(inputs), (step_count, _BATCH_SIZE)):
        classes = dataset.classes[indices]
        embeddings = projection(functional.dropout(inputs[indices], _DROPOUT))
        cosines = functional.normalize(embeddings) @ functional.normalize(centres).T
        margins = _OTHER_CORPUS_MARGIN * (class_corpora != dataset.corpora[indices, None])
        margins.scatter_(1, classes[:, None], _MARGIN)
        optimiser.zero_grad()
        functional.cross_entropy(_SCALE * (cosines - margins), classes).backward()
        optimiser.step()
        schedule.step()
    projection.weight.data /= scale
    projection.bias.data -= projection.weight.data @ mean
    return export.export_projection(projection)
