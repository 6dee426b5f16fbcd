"""Distils the prosody encoder from Whisper, using speakers and texts but no emotion labels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from recipe.augmentation import NoiseReverbAugmenter
from recipe.network import INPUT_DIM, ConvNet, compute_inputs
from recipe.optimiser import read_completed_steps, train_network
from recipe.recordings import ENCODER_FRAME_SAMPLES, SUBSAMPLING_FACTOR, Recording
from recipe.speech_labels import LABEL_FRAME_SAMPLES
from recipe.teacher import STYLE_COLUMNS, TARGET_DIM, TeacherOutput
from yeanay.audio import Samples
from yeanay.audio.augmentation import resample_to_speed

LAYER_SHAPES = (
    (192, 2, 1),
    (192, 3, 1),
    (192, 3, 1),
    (192, 3, 2),
    (192, 3, 3),
    (192, 3, 5),
    (384, 2, 1),
)
# Encoder frames by which the causal encoder may lag Whisper, which is non-causal.
DELAY_FRAMES = 2
STYLE_DIM = 128  # of the utterance-level target
# Each corpus's percentage of the sampled clips, including its speed-perturbed copies.
CORPUS_WEIGHTS = {
    "cremad": 30,
    "banglaser": 10,
    "emodb": 7,
    "mesd": 7,
    "children": 4,
    "an4": 2,
    "librispeech": 6,
    "common-voice": 14,
    "common-voice-en": 11,
    "speech-commands": 7,
    "arabic-commands": 2,
}
# Speed perturbation of the emotional corpora; each copy acts as a new speaker.
SPEEDS = (0.9, 1.15)
_BATCH_SIZE, _MAX_FRAMES = 64, 96


@dataclass(frozen=True)
class Example:
    recording: Recording
    targets: NDArray[np.float16]
    style: NDArray[np.float32]
    weight: float  # of the style loss


def perturb_speed(corpus: list[Recording], speed: float) -> list[Recording]:
    """Returns copies of the recordings at `speed`, as a corpus named NAME@SPEED."""
    if corpus[0].corpus == "cremad":  # 12 sentences fill most of the hours: use half
        corpus = corpus[SPEEDS.index(speed) :: len(SPEEDS)]

    def resample_recording(recording: Recording) -> Recording:
        samples = resample_to_speed(recording.samples, speed)
        frame_count = len(samples) // LABEL_FRAME_SAMPLES
        pcm = (
            samples[: frame_count * LABEL_FRAME_SAMPLES] * (32767 / np.abs(samples).max())
        ).astype(np.int16)
        speech = recording.speech[
            np.linspace(0, len(recording.speech), frame_count, endpoint=False).astype(int)
        ]
        return replace(recording, corpus=f"{recording.corpus}@{speed}", pcm=pcm, speech=speech)

    return [*map(resample_recording, corpus)]


def _subtract_group_means(rows: torch.Tensor, groups: Sequence[object]) -> torch.Tensor:
    """Centres the rows within each group that has at least 10 rows."""
    group_indices = torch.from_numpy(
        np.unique([str(group) for group in groups], return_inverse=True)[1]
    )
    counts = torch.bincount(group_indices)[:, None]
    sums = torch.zeros(len(counts), rows.shape[1]).index_add_(0, group_indices, rows)
    return rows - (sums / counts * (counts >= 10))[group_indices]


def build_examples(teacher_outputs: list[TeacherOutput]) -> list[Example]:
    """Adds each clip's style target: its mean Whisper state less that of clips with the same text.

    The target is projected onto the principal directions of within-speaker variation.
    """
    origins = [(output.recording.corpus, output.recording.metadata) for output in teacher_outputs]
    means = torch.from_numpy(np.stack([output.mean for output in teacher_outputs])).float()
    means = _subtract_group_means(
        means, [(corpus, metadata.language) for corpus, metadata in origins]
    )
    styles = _subtract_group_means(means, [(corpus, metadata.text) for corpus, metadata in origins])
    is_repeated = (styles != means).any(dim=1) & torch.tensor(
        [bool(metadata.text) for _, metadata in origins]
    )
    is_acted = is_repeated & torch.tensor([bool(metadata.label) for _, metadata in origins])
    styles /= styles[is_acted].std(dim=0)
    within_speaker = _subtract_group_means(
        styles, [(corpus, metadata.speaker) for corpus, metadata in origins]
    )
    eigenvalues, eigenvectors = torch.linalg.eigh(torch.cov(within_speaker[is_acted].T))
    styles = styles @ (eigenvectors[:, -STYLE_DIM:] * eigenvalues[-STYLE_DIM:] ** -0.25)
    styles /= styles[is_acted].std()
    return [
        Example(
            output.recording,
            output.targets[:, STYLE_COLUMNS],
            style,
            1 if has_repeated_text else 0.2,
        )
        for output, style, has_repeated_text in zip(
            teacher_outputs, styles.numpy(), is_repeated, strict=True
        )
    ]


def _iter_batches(examples: list[Example], rng: np.random.Generator) -> Iterator[list[Example]]:
    """Yields batches of examples of similar length."""
    corpora = [example.recording.corpus.split("@")[0] for example in examples]
    sizes, lengths = Counter(corpora), np.array([len(example.targets) for example in examples])
    sampling_weights = np.array([CORPUS_WEIGHTS[corpus] / sizes[corpus] for corpus in corpora])
    while True:
        indices = rng.choice(
            len(examples), 50 * _BATCH_SIZE, p=sampling_weights / sampling_weights.sum()
        )
        sort_keys = np.minimum(lengths[indices], _MAX_FRAMES) * rng.uniform(
            0.88, 1.12, len(indices)
        )
        for batch in rng.permutation(indices[np.argsort(sort_keys)].reshape(-1, _BATCH_SIZE)):
            yield [examples[index] for index in batch]


def _collate_batch(
    batch: list[Example], augmenter: NoiseReverbAugmenter, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Returns inputs, targets and a pooling mask.

    As in a stream, clips start just before speech.
    """
    frame_count = min(max(len(example.targets) for example in batch) - 3, _MAX_FRAMES)
    inputs = np.zeros((len(batch), frame_count * SUBSAMPLING_FACTOR, INPUT_DIM), np.float32)
    targets = np.zeros((len(batch), frame_count, TARGET_DIM), np.float16)
    pooling_mask = np.zeros((len(batch), frame_count, 1), np.float32)
    for row, example in enumerate(batch):
        speech_frames = (np.flatnonzero(example.recording.speech) // SUBSAMPLING_FACTOR).tolist()
        start = max(speech_frames[0] - int(rng.integers(1, 5)), 0)
        pcm = example.recording.pcm[
            start * ENCODER_FRAME_SAMPLES + rng.integers(LABEL_FRAME_SAMPLES) :
        ][: frame_count * ENCODER_FRAME_SAMPLES]
        features = compute_inputs(augmenter(pcm * np.float32(1 / 32768)))
        inputs[row, : len(features)] = features
        clip_targets = example.targets[start:][: frame_count - DELAY_FRAMES]
        targets[row, DELAY_FRAMES : DELAY_FRAMES + len(clip_targets)] = clip_targets
        end = min(
            speech_frames[-1] + 1 + DELAY_FRAMES - start,
            len(features) // SUBSAMPLING_FACTOR,
        )
        pooling_mask[row, max(speech_frames[0] - start, DELAY_FRAMES) : end] = 1
    return (
        torch.from_numpy(inputs),
        torch.from_numpy(targets).float(),
        torch.from_numpy(pooling_mask),
    )


def train_encoder(
    examples: list[Example], noises: list[Samples], step_count: int, checkpoint: Path
) -> ConvNet:
    rng = np.random.default_rng(read_completed_steps(checkpoint))
    torch.manual_seed(0)
    augmenter, batches = NoiseReverbAugmenter(rng, noises), _iter_batches(examples, rng)
    network = ConvNet(SUBSAMPLING_FACTOR, LAYER_SHAPES)
    frame_head, clip_head = (
        nn.Linear(LAYER_SHAPES[-1][0], TARGET_DIM),
        nn.Linear(LAYER_SHAPES[-1][0], STYLE_DIM),
    )

    def compute_losses(_: int) -> dict[str, torch.Tensor]:
        batch = next(batches)
        inputs, targets, pooling_mask = _collate_batch(batch, augmenter, rng)
        last_states = network(inputs, dropout=0.05)[-1]
        frame_errors = (frame_head(last_states) - targets).square().mean(dim=2, keepdim=True)
        mean = (pooling_mask.transpose(1, 2) @ last_states)[:, 0] / pooling_mask.sum(dim=1).clamp(1)
        styles = torch.from_numpy(np.stack([example.style for example in batch]))
        weights = torch.tensor([example.weight for example in batch])
        return {
            "frames": (frame_errors * pooling_mask).sum() / pooling_mask.sum(),
            "clips": ((clip_head(mean) - styles).square().mean(dim=1) * weights).mean(),
        }

    train_network(
        network,
        nn.ModuleList([frame_head, clip_head]),
        compute_losses,
        step_count,
        3e-3,
        checkpoint,
    )
    return network
