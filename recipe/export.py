"""Converts trained networks to the model file's tensors, which docs/formats.md describes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from recipe.acoustic_model import SPEAKER_BLOCKS, AcousticModel
from recipe.network import Block, BlockNet, ConvNet
from yeanay.training.tensors import Tensors

TAPPED_LAYER = 2
# The core's limit on the sum of eight int8 weights, less their largest rounding error.
_MAX_HALF_BLOCK_SUM = 258 - 4
_LINEAR, _RELU, _LAYER_NORM = range(3)


@dataclass(frozen=True)
class _Layer:
    weights: torch.Tensor  # (taps, inputs, width), or (taps, width) if depthwise; oldest first
    bias: torch.Tensor
    dilation: int = 1
    activation: int = _LINEAR
    skip: int = 0


def _convert_linear(linear: nn.Linear, activation: int = _LINEAR, skip: int = 0) -> _Layer:
    return _Layer(linear.weight.T[None], linear.bias, 1, activation, skip)


def _quantize_weights(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Returns int8 weights and per-output scales for which the core's int16 sums cannot
    overflow.
    """
    halves = weights.reshape(-1, 4, 2, 2, weights.shape[2])
    max_sums = [(sign * halves).clip(0).sum(axis=(1, 3)).max(axis=(0, 1)) for sign in (1, -1)]
    scales = np.maximum(
        np.abs(weights).max(axis=(0, 1)) / 127, np.maximum(*max_sums) / _MAX_HALF_BLOCK_SUM
    )
    scales = scales.clip(1e-12)
    return np.round(weights / scales).astype(np.int8), scales


def _export_layers(name: str, layers: Sequence[_Layer], quantized: bool) -> Tensors:
    tensors: Tensors = {
        f"{name}.dilations": np.array([layer.dilation for layer in layers], np.int32),
        f"{name}.wiring": np.array([(layer.activation, layer.skip) for layer in layers], np.int32),
    }
    if quantized:
        tensors[f"{name}.rounds"] = np.array(1, np.int32)
    for index, layer in enumerate(layers):
        weights, prefix = layer.weights.detach().numpy(), f"{name}.{index}"
        tensors[f"{prefix}.bias"] = layer.bias.detach().numpy()
        if weights.ndim == 2:
            tensors[f"{prefix}.depthwise"] = weights
        else:
            tensors[f"{prefix}.weights"], tensors[f"{prefix}.scales"] = _quantize_weights(weights)
    return tensors


def export_convolutions(name: str, network: ConvNet, quantized: bool) -> Tensors:
    layers = []
    for linear, (width, taps, dilation) in zip(
        cast(Sequence[nn.Linear], network.layers), network.layer_shapes, strict=True
    ):
        weights = linear.weight.T.reshape(taps, -1, width)
        skip = int(weights.shape[1] == width)
        layers.append(_Layer(weights, linear.bias, dilation, _RELU, skip))
    return _export_layers(name, layers, quantized)


def export_blocks(name: str, network: BlockNet, quantized: bool) -> Tensors:
    layers = [_convert_linear(network.stem)]
    for block in cast(Sequence[Block], network.blocks):
        layers += [
            _Layer(block.depthwise[:, 0].flip(0), block.bias, block.dilation, _LAYER_NORM),
            _convert_linear(block.up_projection, _RELU),
            _convert_linear(block.down_projection, skip=3),
        ]
    width = network.head.in_features
    layers += [_Layer(torch.ones(1, width), torch.zeros(width), 1, _LAYER_NORM)]
    return _export_layers(name, [*layers, _convert_linear(network.head)], quantized)


def export_vad(network: ConvNet, head: nn.Linear) -> Tensors:
    """Activations stay float: the VAD is small, and int8 would make endpoints depend on the CPU."""
    head_state = head.state_dict()
    head_tensors = {
        "gate.head.weights": head_state["weight"].numpy().T,
        "gate.head.bias": head_state["bias"].numpy(),
    }
    return export_convolutions("gate", network, quantized=False) | head_tensors


def export_encoder(network: ConvNet) -> Tensors:
    tapped = {"encoder.tapped": np.array(TAPPED_LAYER, np.int32)}
    return export_convolutions("encoder", network, quantized=True) | tapped


def export_projection(projection: nn.Linear) -> Tensors:
    return _export_layers("words.print", [_convert_linear(projection)], quantized=False)


def export_acoustic_model(network: AcousticModel) -> Tensors:
    return {
        **export_blocks("words.phones", network.phones, quantized=True),
        **_export_layers(
            "words.voice", [_convert_linear(network.speaker_layer, _RELU)], quantized=True
        ),
        **export_projection(network.embedding_projection),
        "words.voice_taps": np.array([3 * (block + 1) for block in SPEAKER_BLOCKS], np.int32),
    }


@torch.no_grad()
def import_acoustic_model(tensors: Tensors) -> AcousticModel:
    """Inverts `export_acoustic_model`, apart from its rounding and the distillation heads."""

    def import_linear(name: str, linear: nn.Linear) -> None:
        weights = tensors[f"{name}.weights"][0] * tensors[f"{name}.scales"]
        linear.weight.copy_(torch.tensor(weights.T))
        linear.bias.copy_(torch.tensor(tensors[f"{name}.bias"]))

    network = AcousticModel()
    import_linear("words.phones.0", network.phones.stem)
    for index, block in enumerate(cast(Sequence[Block], network.phones.blocks)):
        depthwise, up, down = (f"words.phones.{3 * index + layer}" for layer in (1, 2, 3))
        block.depthwise.copy_(torch.tensor(tensors[f"{depthwise}.depthwise"]).flip(0)[:, None])
        block.bias.copy_(torch.tensor(tensors[f"{depthwise}.bias"]))
        import_linear(up, block.up_projection)
        import_linear(down, block.down_projection)
    import_linear(f"words.phones.{3 * len(network.phones.blocks) + 2}", network.phones.head)
    import_linear("words.voice.0", network.speaker_layer)
    import_linear("words.print.0", network.embedding_projection)
    return network
