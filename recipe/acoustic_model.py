"""Trains the acoustic model on several tasks at once.

The losses are CTC on phones, an additive-margin softmax on the speaker embedding, speech detection,
and distillation of the teacher's content and style targets.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from recipe.acoustic_batches import AugmentedExample, BatchSampler
from recipe.acoustic_examples import Example
from recipe.network import INPUT_DIM, BlockNet, compute_ctc_loss, normalise_rows, pack_sequences
from recipe.non_speech import NonSpeechSampler
from recipe.optimiser import read_completed_steps, train_network
from recipe.phones import PHONES
from recipe.recordings import SUBSAMPLING_FACTOR
from recipe.teacher import CONTENT_COLUMNS, STYLE_COLUMNS, TARGET_DIM

BATCH_FRAMES = 4096
WIDTH, BLOCK_COUNT, OUTPUT_DIM = 192, 8, 48
SPEECH_OUTPUT = len(PHONES)  # the index of the speech logit, after the phones
SPEAKER_BLOCKS, SPEAKER_WIDTH, EMBEDDING_DIM = (2, 5), 384, 128
CONTENT_BLOCK = 6
# Encoder frames by which the causal network may lag the non-causal teacher.
CONTENT_DELAY_FRAMES, _STYLE_DELAY_FRAMES = 3, 2
_MARGIN, _SCALE = 0.2, 30
_LOSS_WEIGHTS = {"phones": 1, "speech": 0.5, "content": 2, "style": 0.7}
# (training progress, loss weight): the speaker loss rises once the phones are learned.
_SPEAKER_WEIGHT_SCHEDULE = (0.1, 0.3), (0.1, 0.25)


class AcousticModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.phones = BlockNet(SUBSAMPLING_FACTOR * INPUT_DIM, WIDTH, BLOCK_COUNT, OUTPUT_DIM)
        self.speaker_layer = nn.Linear(len(SPEAKER_BLOCKS) * WIDTH, SPEAKER_WIDTH)
        self.embedding_projection = nn.Linear(2 * SPEAKER_WIDTH, EMBEDDING_DIM)
        self.content_head, self.style_head = (
            nn.Linear(WIDTH, TARGET_DIM),
            nn.Linear(SPEAKER_WIDTH, TARGET_DIM),
        )

    def compute_speaker_states(
        self, blocks: Sequence[torch.Tensor], frame_indices: torch.Tensor
    ) -> torch.Tensor:
        tapped = torch.cat(
            [blocks[index].index_select(0, frame_indices) for index in SPEAKER_BLOCKS], dim=1
        )
        states: torch.Tensor = self.speaker_layer(tapped).relu()
        return states

    def compute_speaker_embeddings(
        self, blocks: Sequence[torch.Tensor], spans: Sequence[range]
    ) -> torch.Tensor:
        """Returns one embedding per span: the projected mean and deviation of the speaker layer."""
        states = self.compute_speaker_states(
            blocks, torch.from_numpy(np.concatenate(spans))
        ).float()
        lengths = torch.tensor([len(span) for span in spans])
        span_indices = torch.arange(len(spans)).repeat_interleave(lengths)
        return self.embedding_projection(pool_statistics(states, span_indices, len(spans)))


def pool_statistics(
    states: torch.Tensor, span_indices: torch.Tensor, span_count: int
) -> torch.Tensor:
    """Returns each span's means and standard deviations. `span_indices` has one index per row."""
    values = torch.cat([torch.ones_like(states[:, :1]), states, states**2], dim=1).float()
    sums = values.new_zeros(span_count, values.shape[1]).index_add(0, span_indices, values)
    means, mean_squares = (sums[:, 1:] / sums[:, :1].clamp(min=1)).chunk(2, dim=1)
    return torch.cat([means, ((mean_squares - means**2).abs() + 1e-3).sqrt()], dim=1)


def compute_margin_loss(
    embeddings: torch.Tensor, class_centres: torch.Tensor, labels: torch.Tensor, progress: float
) -> torch.Tensor:
    """The additive-margin softmax. Its margin grows while `progress` goes from 0 to 0.2."""
    cosines = nn.functional.normalize(embeddings) @ nn.functional.normalize(class_centres).T
    margins = torch.zeros_like(cosines).scatter(1, labels[:, None], _MARGIN * min(5 * progress, 1))
    loss = nn.functional.cross_entropy(_SCALE * (cosines - margins), labels, reduction="sum")
    return loss / max(len(labels), 1)


def _gather_targets(
    batch: list[AugmentedExample], columns: slice, delay: int, requires_style: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the indices of the batch's frames that have a teacher target, and those targets."""
    frame_indices, targets, offset = [np.zeros(0, int)], [np.zeros((0, TARGET_DIM), np.float16)], 0
    for example in batch:
        is_eligible = example.preserves_style or not requires_style
        if is_eligible and example.target_indices is not None and example.targets is not None:
            valid_frames = np.flatnonzero(example.target_indices[:-delay] >= 0)
            frame_indices.append(offset + delay + valid_frames)
            targets.append(example.targets[example.target_indices[valid_frames], columns])
        offset += len(example.rows)
    return torch.from_numpy(np.concatenate(frame_indices)), torch.from_numpy(
        np.concatenate(targets)
    ).float()


def _compute_mse(predicted: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    return nn.functional.mse_loss(predicted, expected, reduction="sum") / max(expected.numel(), 1)


def train_acoustic_model(
    examples: list[Example], non_speech: NonSpeechSampler, step_count: int, checkpoint: Path
) -> AcousticModel:
    torch.manual_seed(0)
    network = AcousticModel()
    sampler = BatchSampler(examples, non_speech, read_completed_steps(checkpoint), BATCH_FRAMES)
    class_centres = nn.Linear(EMBEDDING_DIM, sampler.speaker_class_count, bias=False)
    forward = torch.compile(network.phones, dynamic=False)

    def compute_speaker_loss(
        batch: list[AugmentedExample], blocks: list[torch.Tensor], progress: float
    ) -> torch.Tensor:
        spans, speaker_classes = sampler.sample_speaker_spans(batch)
        if not spans:
            return torch.zeros(())
        embeddings = network.compute_speaker_embeddings(blocks, spans)
        labels = torch.tensor(speaker_classes)
        return compute_margin_loss(embeddings, class_centres.weight, labels, progress)

    def compute_losses(step: int) -> dict[str, torch.Tensor]:
        batch = sampler()
        *blocks, logits = forward(
            *pack_sequences([example.rows for example in batch], BATCH_FRAMES)
        )
        lengths, phone_targets = (
            [len(example.rows) for example in batch],
            [example.phones for example in batch],
        )
        speech = torch.from_numpy(np.concatenate([example.speech for example in batch]))
        labelled_frames = torch.nonzero(~speech.isnan())[:, 0]
        content_frames, content = _gather_targets(
            batch, CONTENT_COLUMNS, CONTENT_DELAY_FRAMES, requires_style=False
        )
        style_frames, style = _gather_targets(
            batch, STYLE_COLUMNS, _STYLE_DELAY_FRAMES, requires_style=True
        )
        tapped = normalise_rows(blocks[CONTENT_BLOCK].index_select(0, content_frames))
        losses = {
            "phones": compute_ctc_loss(logits[:, :SPEECH_OUTPUT], lengths, phone_targets)
            / (BATCH_FRAMES / 3),
            "speech": nn.functional.binary_cross_entropy_with_logits(
                logits[labelled_frames, SPEECH_OUTPUT], speech[labelled_frames]
            ),
            "content": _compute_mse(network.content_head(tapped), content),
            "style": _compute_mse(
                network.style_head(network.compute_speaker_states(blocks, style_frames)), style
            ),
        }
        weighted = {name: _LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}
        speaker_loss = compute_speaker_loss(batch, blocks, step / step_count)
        return weighted | {
            "speaker": float(np.interp(step / step_count, *_SPEAKER_WEIGHT_SCHEDULE)) * speaker_loss
        }

    train_network(network, class_centres, compute_losses, step_count, 3e-3, checkpoint)
    return network
