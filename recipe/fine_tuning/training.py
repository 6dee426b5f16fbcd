"""Continues the training of the acoustic model's phones and speaker embedding."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

from recipe import acoustic_model, export
from recipe.acoustic_batches import SPEAKER_SPEEDS
from recipe.acoustic_model import EMBEDDING_DIM, SPEECH_OUTPUT, AcousticModel
from recipe.fine_tuning.batches import Batch, FineTuningSampler
from recipe.network import compute_ctc_loss, compute_inputs, stack_frames
from recipe.optimiser import train_network
from recipe.recordings import Recording
from yeanay._core import RATE
from yeanay.audio.augmentation import resample_to_speed
from yeanay.training.tensors import Tensors

_LEARNING_RATE, _SPEECH_WEIGHT, _SPEAKER_WEIGHT = 1.2e-3, 0.5, 0.2
_CENTRE_CLIP_COUNT, _CENTRE_MARGIN_SAMPLES, _MAX_CENTRE_SAMPLES = 3, 2400, 5 * RATE // 2
_CENTRE_NORM = 4  # a longer centre turns more slowly


@torch.no_grad()
def _compute_class_centres(network: AcousticModel, sampler: FineTuningSampler) -> torch.Tensor:
    """Returns each speaker class's mean embedding. Random centres would undo the pretraining."""

    def compute_embedding(recording: Recording, speed: float) -> torch.Tensor:
        samples = recording.extract_speech(_CENTRE_MARGIN_SAMPLES, _CENTRE_MARGIN_SAMPLES)
        rows = stack_frames(compute_inputs(resample_to_speed(samples[:_MAX_CENTRE_SAMPLES], speed)))
        *blocks, _ = network.phones(torch.from_numpy(rows), torch.arange(len(rows)))
        embeddings = network.compute_speaker_embeddings(blocks, [range(len(rows))])
        return nn.functional.normalize(embeddings)[0]

    recordings = defaultdict[str, list[Recording]](list)
    for example in sampler.examples:
        if not example.source.endswith(", cut"):
            recordings[example.recording.metadata.speaker].append(example.recording)
    rng, sums = np.random.default_rng(0), []
    for speaker in sampler.speakers:
        for speed in SPEAKER_SPEEDS:
            indices = rng.permutation(len(recordings[speaker]))[:_CENTRE_CLIP_COUNT].tolist()
            embeddings = [compute_embedding(recordings[speaker][i], speed) for i in indices]
            sums.append(torch.stack(embeddings).sum(0))
    return _CENTRE_NORM * nn.functional.normalize(torch.stack(sums))


def fine_tune(
    pretrained: Tensors,
    sampler: FineTuningSampler,
    batches: Iterator[Batch],
    step_count: int,
    checkpoint: Path,
) -> Tensors:
    """Returns the "words." tensors. `batches` come from `sampler`."""
    network = export.import_acoustic_model(pretrained)
    class_centres = nn.Linear(EMBEDDING_DIM, sampler.speaker_class_count, bias=False)
    if not checkpoint.exists():
        class_centres.weight.data = _compute_class_centres(network, sampler)

    @torch.compile(dynamic=False)
    def forward(rows: torch.Tensor, positions: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        *blocks, logits = network.phones(rows, positions)
        return logits, network.compute_speaker_states(blocks, torch.arange(len(rows)))

    def compute_losses(step: int) -> dict[str, torch.Tensor]:
        batch = next(batches)
        logits, states = forward(batch.rows, batch.positions)
        span_count, is_labelled = len(batch.speaker_classes), ~batch.speech.isnan()
        moments = acoustic_model.pool_statistics(states, batch.span_indices, span_count + 1)
        speech_loss = nn.functional.binary_cross_entropy_with_logits(
            logits[is_labelled, SPEECH_OUTPUT], batch.speech[is_labelled]
        )
        speaker_loss = acoustic_model.compute_margin_loss(
            network.embedding_projection(moments[:span_count]),
            class_centres.weight,
            batch.speaker_classes,
            progress=1,
        )
        phone_loss = compute_ctc_loss(logits[:, :SPEECH_OUTPUT], batch.lengths, batch.phones)
        return {
            "speech": _SPEECH_WEIGHT * speech_loss,
            "speaker": _SPEAKER_WEIGHT * speaker_loss,
            "phones": phone_loss / (len(logits) / 3),
        }

    train_network(network, class_centres, compute_losses, step_count, _LEARNING_RATE, checkpoint)
    return export.export_acoustic_model(network)
