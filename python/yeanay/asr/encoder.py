"""The bundled model's frozen acoustic model, as a language-independent feature extractor."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from yeanay import _core
from yeanay._core import RATE
from yeanay.asr.embeddings import Embeddings, fit_projection, normalize_layers, resample_rows
from yeanay.asr.pickling import PicklableByFields
from yeanay.asr.types import Ints, Rows
from yeanay.audio import Samples
from yeanay.listening.model import load
from yeanay.training.tensors import Tensors, get_tensors, select_by_prefix

TENSOR_PREFIX = "words.phones"
# The network's frames are 40 ms apart. It runs twice, offset by 20 ms, to double the frame rate.
_SUBSAMPLING_FACTOR, _PHASE_COUNT, _PHASE_MS = 4, 2, 20
_FRAME_CENTRE_MS = 27.5
# The last layers of four blocks, and by how many 20 ms frames each lags the audio, being causal.
_TAPS, _DELAYS = (6, 18, 21, 24), (2, 5, 6, 8)


@dataclass(frozen=True, eq=False)
class Encoder(PicklableByFields):
    """Computes (states - mean) @ directions, from normalised and delay-compensated layer states."""

    tensors: Tensors
    taps: Ints
    delays: Ints
    mean: Rows
    directions: Rows

    @cached_property
    def _layers(self) -> _core.Layers:
        return _core.Layers(
            self.tensors, TENSOR_PREFIX, self.tensors[f"{TENSOR_PREFIX}.0.weights"].shape[1]
        )

    def _compute_states(self, samples: Samples) -> Rows:
        """Returns the concatenated states of the tapped layers, one row per 20 ms."""
        row_count = len(samples) * 1000 // (_PHASE_MS * RATE) + 1
        padding_samples = (int(self.delays.max()) + 4 * _PHASE_COUNT) * _PHASE_MS * RATE // 1000
        frames = _core.levels(_core.voice_features(np.pad(samples, (0, padding_samples)), RATE))
        frame_count, taps = len(frames) // _SUBSAMPLING_FACTOR - 1, self.taps.tolist()
        runs = [
            self._layers.run(
                frames[offset:][: frame_count * _SUBSAMPLING_FACTOR].reshape(frame_count, -1), taps
            )
            for offset in range(0, _SUBSAMPLING_FACTOR, _SUBSAMPLING_FACTOR // _PHASE_COUNT)
        ]
        layers = np.stack(runs, axis=1).reshape(_PHASE_COUNT * frame_count, len(taps), -1)
        rows = np.stack(
            [layers[delay:][:row_count, index] for index, delay in enumerate(self.delays)], 1
        )
        return normalize_layers(rows)

    def embed(self, samples: Samples, frame_count: int, hop_ms: float) -> Embeddings:
        """Returns one embedding for each of `frame_count` cepstral frames."""
        rows = (self._compute_states(samples) - self.mean) @ self.directions
        return resample_rows(rows, _FRAME_CENTRE_MS, frame_count, hop_ms)

    @classmethod
    def fit(cls, clips: Iterable[Samples]) -> "Encoder":
        tensors, empty = (
            select_by_prefix(get_tensors(load()), f"{TENSOR_PREFIX}."),
            np.zeros(0, np.float32),
        )
        encoder = cls(tensors, np.array(_TAPS), np.array(_DELAYS), empty, empty)
        mean, directions = fit_projection(encoder._compute_states, clips)
        return replace(encoder, mean=mean, directions=directions)
