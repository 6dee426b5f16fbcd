"""Converts the layer states of a frozen network, one row per 20 ms, into the head's inputs."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from yeanay._core import RATE
from yeanay.asr.frontend import WINDOW_MS
from yeanay.asr.types import Rows
from yeanay.audio import Samples

Embeddings = NDArray[np.float16]  # (frames, at most _EMBEDDING_DIM)

ROW_MS = 20
_EMBEDDING_DIM = 256
_MAX_PCA_FRAMES = 30_000


def normalize_layers(states: Rows) -> Rows:
    """Standardises each layer of (rows, layers, dim) `states` in place, and concatenates them."""
    states -= states.mean(axis=2, keepdims=True)
    states /= np.sqrt(np.einsum("ijk,ijk->ij", states, states) / states.shape[2] + 1e-5)[..., None]
    return states.reshape(len(states), -1)


def fit_projection(
    compute_states: Callable[[Samples], Rows], clips: Iterable[Samples]
) -> tuple[Rows, Rows]:
    """Returns the mean and directions of a partially whitening PCA.

    It is fitted to the first `_MAX_PCA_FRAMES` rows of the states of `clips`.
    """
    chunks, frame_count = [compute_states(np.zeros(RATE // 10, np.float32))], 0
    for samples in clips:
        chunks.append(compute_states(samples))
        if (frame_count := frame_count + len(chunks[-1])) > _MAX_PCA_FRAMES:
            break
    rows = np.concatenate(chunks)
    mean, scale = rows.mean(axis=0), rows.std(axis=0) + 1e-3
    rows = (rows - mean) / scale
    variances, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
    top_variances = variances[-_EMBEDDING_DIM:].clip(1e-2)
    directions = (
        vectors[:, -_EMBEDDING_DIM:] * (top_variances * np.sqrt(top_variances).mean() ** 2) ** -0.25
    )
    # Round to float16, as the model file does.
    return mean, (directions / scale[:, None]).astype(np.float16).astype(np.float32)


def resample_rows(
    rows: Rows, first_centre_ms: float, frame_count: int, hop_ms: float
) -> Embeddings:
    """Returns the nearest of `rows` to each of `frame_count` cepstral frames."""
    centres = np.arange(frame_count) * hop_ms + WINDOW_MS / 2
    nearest = np.round((centres - first_centre_ms) / ROW_MS).astype(int)
    return rows.astype(np.float16).take(nearest, axis=0, mode="clip")
