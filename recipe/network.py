"""PyTorch versions of the core's networks, for training."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from recipe.recordings import SUBSAMPLING_FACTOR
from yeanay import _core
from yeanay.audio import Samples

INPUT_DIM = 72  # columns of `compute_inputs`
FIRST_MEL_COLUMN = 8  # the first of the mel bands


def compute_inputs(samples: Samples, *headroom_db: float) -> NDArray[np.float32]:
    """Returns one row of features per 160 samples, computed by the core's front end."""
    window, hop = _core.VOICE_FRAMING
    features = _core.voice_features(np.pad(samples, (0, window - hop)), _core.RATE)
    return _core.levels(features, *headroom_db)


def stack_frames(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Concatenates the rows of each complete encoder frame, as `BlockNet` expects."""
    return rows[: len(rows) // SUBSAMPLING_FACTOR * SUBSAMPLING_FACTOR].reshape(
        -1, SUBSAMPLING_FACTOR * INPUT_DIM
    )


class ConvNet(nn.Module):
    """Causal convolutions of (width, taps, dilation) over groups of `stride` input frames.

    Each layer has a ReLU, and a residual connection if its input and output widths are equal.
    """

    def __init__(self, stride: int, layer_shapes: Sequence[tuple[int, int, int]]) -> None:
        super().__init__()
        self.stride, self.layer_shapes = stride, layer_shapes
        widths = [INPUT_DIM * stride, *(width for width, _, _ in layer_shapes)]
        self.layers = nn.ModuleList(
            nn.Linear(input_width * taps, width)
            for input_width, (width, taps, _) in zip(widths, layer_shapes, strict=False)
        )

    def forward(self, frames: torch.Tensor, dropout: float = 0) -> list[torch.Tensor]:
        """Maps (clips, frames, inputs) to each layer's (clips, frames // stride, width)."""
        frame_count = frames.shape[1] // self.stride
        hidden = frames[:, : frame_count * self.stride].reshape(len(frames), frame_count, -1)
        outputs = []
        for layer, (_, taps, dilation) in zip(self.layers, self.layer_shapes, strict=True):
            padded = nn.functional.pad(hidden, (0, 0, (taps - 1) * dilation, 0))
            window = torch.cat(
                [padded[:, tap * dilation :][:, :frame_count] for tap in range(taps)], dim=2
            )
            activations = layer(window).relu()
            if dropout and activations.shape == hidden.shape:  # drops channels for a whole clip
                dropout_mask = torch.rand(len(activations), 1, activations.shape[2]) > dropout
                activations = activations * (dropout_mask / (1 - dropout)).to(activations.dtype)
            hidden = activations + hidden if activations.shape == hidden.shape else activations
            outputs.append(hidden)
        return outputs


class Block(nn.Module):
    def __init__(self, width: int, taps: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.depthwise = nn.Parameter(torch.randn(taps, 1, width) / taps)  # newest first
        self.bias = nn.Parameter(torch.zeros(width))
        self.up_projection, self.down_projection = (
            nn.Linear(width, 2 * width),
            nn.Linear(2 * width, width),
        )
        self.depthwise.data[0] += 0.5

    def forward(self, hidden: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        context_frames = (len(self.depthwise) - 1) * self.dilation
        padded, mixed = nn.functional.pad(hidden, (0, 0, context_frames, 0)), self.bias
        for tap, weights in enumerate(self.depthwise):
            lag = tap * self.dilation
            mixed = mixed + weights * padded[context_frames - lag :][: len(hidden)] * (
                positions >= lag
            )
        return hidden + self.down_projection(self.up_projection(normalise_rows(mixed)).relu())


class BlockNet(nn.Module):
    """Residual blocks of a causal depthwise convolution, a layer norm and a feed-forward layer.

    Sequences are packed end to end, so that every batch has the same shape and little padding.
    """

    TAPS, DILATIONS = 7, (1, 1, 2)

    def __init__(self, input_dim: int, width: int, block_count: int, output_dim: int) -> None:
        super().__init__()
        self.stem, self.head = nn.Linear(input_dim, width), nn.Linear(width, output_dim)
        self.blocks = nn.ModuleList(
            Block(width, self.TAPS, self.DILATIONS[index % 3]) for index in range(block_count)
        )

    def forward(self, rows: torch.Tensor, positions: torch.Tensor) -> list[torch.Tensor]:
        """Returns each block's (frames, width) output, then the logits.

        `positions` holds each frame's index within its own sequence.
        """
        outputs = [self.stem(rows)]
        for block in self.blocks:
            outputs.append(block(outputs[-1], positions[:, None]))
        return [*outputs[1:], self.head(normalise_rows(outputs[-1]))]


def normalise_rows(rows: torch.Tensor) -> torch.Tensor:
    return nn.functional.layer_norm(rows, rows.shape[-1:])


def pack_sequences(
    sequences: Sequence[NDArray[np.float32]], frame_count: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns `BlockNet`'s rows and positions, zero-padded to `frame_count`."""
    rows = np.zeros((frame_count, sequences[0].shape[1]), np.float32)
    used_frames = sum(map(len, sequences))
    np.concatenate(sequences, out=rows[:used_frames])
    positions = np.concatenate(
        [*(np.arange(len(sequence)) for sequence in sequences), np.zeros(frame_count - used_frames)]
    )
    return torch.from_numpy(rows), torch.from_numpy(positions).float()


def compute_ctc_loss(
    logits: torch.Tensor, lengths: Sequence[int], targets: Sequence[Sequence[int] | None]
) -> torch.Tensor:
    """Sums the CTC loss over packed sequences, skipping those whose target is None."""
    known = [index for index, target in enumerate(targets) if target is not None]
    if not known:
        return logits.new_zeros((), dtype=torch.float32)
    starts, input_lengths = np.cumsum([0, *lengths])[known], np.array(lengths)[known]
    # Rows beyond a sequence's length are ignored.
    frame_indices = (starts + np.arange(input_lengths.max())[:, None]) % len(logits)
    log_probabilities = logits.float().log_softmax(dim=1)
    padded = log_probabilities.index_select(0, torch.from_numpy(frame_indices.ravel()))
    phone_lists = [targets[index] or [] for index in known]
    return nn.functional.ctc_loss(
        padded.view(*frame_indices.shape, -1),
        torch.tensor([*chain.from_iterable(phone_lists)], dtype=torch.long),
        torch.from_numpy(input_lengths),
        torch.tensor([*map(len, phone_lists)]),
        reduction="sum",
        zero_infinity=True,
    )
