"""Model-labelled phones, predicted by a small network from the teacher's targets.

The network is trained on the transcribed recordings, and labels those without a transcript. Its
output is time-aligned, so it also labels excerpts.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from recipe.network import compute_ctc_loss
from recipe.optimiser import train_network
from recipe.phones import PHONES
from recipe.teacher import CONTENT_COLUMNS, TARGET_DIM

type Targets = NDArray[np.float16]
_WIDTH, _BATCH_FRAMES = 384, 3000


class Labeller(nn.Module):
    """A CTC model with one frame of context on each side, which keeps its phones time-aligned."""

    def __init__(self) -> None:
        super().__init__()
        self.input_layer, self.hidden_layer = (
            nn.Linear(4 * TARGET_DIM, _WIDTH),
            nn.Linear(_WIDTH, _WIDTH),
        )
        self.head = nn.Linear(_WIDTH, len(PHONES))

    def forward(self, targets: Targets) -> torch.Tensor:
        frames = torch.from_numpy(targets.astype(np.float32))
        neighbours = [frames[:, CONTENT_COLUMNS].roll(shift, dims=0) for shift in (1, -1)]
        hidden = nn.functional.gelu(self.input_layer(torch.cat([frames, *neighbours], dim=1)))
        logits: torch.Tensor = self.head(hidden + nn.functional.gelu(self.hidden_layer(hidden)))
        return logits

    @torch.inference_mode()
    def decode_best_path(self, targets: Targets) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Returns each frame's most probable phone or blank, and its log probability."""
        log_probabilities, path = self(targets).log_softmax(dim=1).max(dim=1)
        return path.numpy(), log_probabilities.numpy()


def train_labeller(
    transcribed: Sequence[tuple[Targets, list[int]]], step_count: int, checkpoint: Path
) -> Labeller:
    torch.manual_seed(0)
    labeller = Labeller()

    def compute_losses(step: int) -> dict[str, torch.Tensor]:
        indices = np.random.default_rng(step).integers(len(transcribed), size=_BATCH_FRAMES // 10)
        ends = np.cumsum([len(transcribed[index][0]) for index in indices.tolist()])
        targets, phones = zip(
            *(transcribed[index] for index in indices[ends < _BATCH_FRAMES].tolist()), strict=True
        )
        logits = labeller(np.concatenate(targets))
        return {
            "phones": compute_ctc_loss(logits, [*map(len, targets)], phones) / sum(map(len, phones))
        }

    train_network(labeller, nn.Module(), compute_losses, step_count, 3e-3, checkpoint)
    return labeller
