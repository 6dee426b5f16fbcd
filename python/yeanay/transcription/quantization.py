"""Packs matrices in the layouts of cpp/src/kernels/kernels.hpp. Each is (outputs, inputs)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Tensors = dict[str, NDArray[Any]]

LANES = 16
_MAX_BYTE_INPUTS = 1024
_MAX_HALF_BLOCK_SUM = 32767 // 127
_HADAMARD_SIZE = 64


def pad_to_lanes(values: NDArray[Any], axis: int = 0, fill: float = 0) -> NDArray[Any]:
    padding = [(0, 0)] * values.ndim
    padding[axis] = (0, -values.shape[axis] % LANES)
    return np.pad(values, padding, constant_values=fill)


def pack_float_matrix(matrix: NDArray[np.floating]) -> Floats:
    """Returns `Panels`, with the outputs padded by zeros."""
    padded = pad_to_lanes(matrix.astype(np.float32))
    return padded.reshape(-1, LANES, matrix.shape[1]).transpose(0, 2, 1)


def rotate_inputs(matrix: Floats) -> Floats:
    """Returns the matrix that gives the same product for Hadamard-transformed inputs."""
    hadamard: Floats = np.ones((1, 1), np.float32)
    while len(hadamard) < _HADAMARD_SIZE:
        hadamard = np.block([[hadamard, hadamard], [hadamard, -hadamard]])
    rotated: Floats = matrix.reshape(-1, _HADAMARD_SIZE) @ hadamard
    return rotated.reshape(matrix.shape) * np.float32(1 / _HADAMARD_SIZE)


def _compute_max_half_block_sum(matrix: Floats) -> Floats:
    """For each output, the largest sum of one sign that `BytePanels` accumulates in 16 bits."""
    blocks = matrix.reshape(len(matrix), -1, 4, 2, 2)
    total, magnitude = (np.einsum("obqhp->obh", values) for values in (blocks, np.abs(blocks)))
    return (magnitude + np.abs(total)).max(axis=(1, 2)) / 2


def quantize_matrix(name: str, matrix: Floats) -> Tensors:
    """Returns `BytePanels` for rotated inputs, in parts of at most 1,024 inputs."""
    tensors: Tensors = {}
    for index, first in enumerate(range(0, matrix.shape[1], _MAX_BYTE_INPUTS)):
        part = rotate_inputs(matrix[:, first : first + _MAX_BYTE_INPUTS])
        # Rounding adds at most 1/2 to each of a half block's eight weights.
        scales = np.maximum(
            np.abs(part).max(axis=1) / 127,
            _compute_max_half_block_sum(part) / (_MAX_HALF_BLOCK_SUM - 4),
        ) + np.float32(1e-30)
        weights = np.rint(part / scales[:, None])
        panels = weights.astype(np.int8).reshape(len(part) // LANES, LANES, -1, 4)
        tensors |= {
            f"{name}.{index}.weights": panels.transpose(0, 2, 1, 3),
            f"{name}.{index}.scales": scales,
            f"{name}.{index}.totals": weights.sum(axis=1),
        }
    return tensors


def quantize_to_two_bits(name: str, matrix: Floats) -> Tensors:
    """Returns `TwoBitPanels` for rotated inputs, without their bias, in parts of at most 1,024
    inputs. The name of each later part ends in the index of its first input.
    """
    tensors: Tensors = {}
    for first in range(0, matrix.shape[1], _MAX_BYTE_INPUTS):
        part = matrix[:, first : first + _MAX_BYTE_INPUTS]
        tensors |= _quantize_part_to_two_bits(f"{name}.{first}" if first else name, part)
    return tensors


def _quantize_part_to_two_bits(name: str, matrix: Floats) -> Tensors:
    rotated = rotate_inputs(matrix)
    energies = np.square(rotated).sum(axis=1)
    # For normally distributed values, the best step between four levels is about their deviation.
    steps = np.sqrt(energies / matrix.shape[1]) + np.float32(1e-30)
    levels = np.clip(np.floor(rotated / steps[:, None]) + 2, 0, 3)
    # This scale makes the product exact for an input in the row's own direction.
    scales = energies / (((levels - 1.5) * rotated).sum(axis=1) + np.float32(1e-30))
    quads = levels.astype(np.uint8).reshape(len(matrix) // LANES, LANES, -1, 4, 4)
    packed = np.bitwise_or.reduce(quads << np.arange(0, 8, 2, dtype=np.uint8)[:, None], axis=3)
    return {
        f"{name}.weights": packed.view(np.int8).transpose(0, 2, 1, 3),
        f"{name}.scales": scales,
        f"{name}.totals": levels.sum(axis=1),
    }
