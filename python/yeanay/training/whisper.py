"""Clip features from a Whisper encoder's middle layers."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yeanay import _core
from yeanay._core import RATE, Error
from yeanay.audio import Samples
from yeanay.base.validation import FilePath
from yeanay.transcription.store import get_checksum, open_encoder

_TARGET_RMS = 0.05
_WINDOW_SAMPLES, _FRAME_SAMPLES = 30 * RATE, RATE // 50  # the encoder's input, and one state
# By encoder depth: the layers that gave the best accuracy after speaker adaptation.
_DEFAULT_LAYERS = {12: (3, 4), 32: (18, 20)}
_MAX_UNPADDED_LAYER = 12  # deeper layers were evaluated only with padding to 30 s


def normalise_level(samples: Samples) -> Samples:
    """Scales `samples` to a fixed standard deviation, so that the features ignore gain."""
    return samples * np.float32(_TARGET_RMS / (samples.std() + 1e-9))


@dataclass(frozen=True)
class Whisper:
    """A feature extractor.

    `source` is a Hugging Face hub name or a directory; `layers` start at 1.
    """

    source: FilePath
    layers: Sequence[int] = ()  # by default two in the middle

    def __post_init__(self) -> None:
        if not isinstance(self.source, str | os.PathLike):
            raise Error(
                "whisper must be a directory or a hub name such as 'openai/whisper-small', "
                f"got {self.source!r}"
            )
        if not isinstance(self.layers, list | tuple | range) or not all(
            isinstance(layer, Integral) for layer in self.layers
        ):
            raise Error(f"whisper_layers must be a list of integers, got {self.layers!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Whisper, (self.source, self.layers)

    @cached_property
    def _encoder(self) -> _core.WhisperEncoder:
        return open_encoder(self.source)

    @cached_property
    def used_layers(self) -> tuple[int, ...]:
        depth = self._encoder.config.encoder_layers
        layers = tuple(map(int, self.layers))
        layers = layers or _DEFAULT_LAYERS.get(depth, (max(depth // 2, 1), depth // 2 + 1))
        if not 1 <= min(layers) <= max(layers) <= depth:
            raise Error(
                f"cannot use Whisper from {self.source}: its layers are 1 to {depth}, but "
                f"whisper_layers is {list(layers)}"
            )
        return layers

    @property
    def width(self) -> int:
        return len(self.used_layers) * self._encoder.config.dim

    @property
    def pads(self) -> bool:
        """Whether clips are padded to 30 s."""
        return max(self.used_layers) > _MAX_UNPADDED_LAYER

    def compute_checksum(self) -> bytes:
        """Returns a SHA-256 digest of the checkpoint's weights and the layer numbers."""
        identity = self.used_layers, get_checksum(self._encoder.config, self.source)
        return hashlib.sha256(repr(identity).encode()).digest()

    def __call__(self, samples: Samples, sample_rate: int) -> NDArray[np.float32]:
        """Returns the concatenation of each layer's mean state over the clip."""
        samples = samples if sample_rate == RATE else _core.resample(samples, sample_rate)
        samples = normalise_level(np.pad(samples, (0, max(2 * _FRAME_SAMPLES - len(samples), 0))))
        windows = np.array_split(samples, -(-len(samples) // _WINDOW_SAMPLES))
        return np.mean([self.compute_states(window).mean(axis=0) for window in windows], axis=0)

    def compute_states(self, clip: Samples) -> NDArray[np.float32]:
        """Returns states of shape (20 ms frames, width).

        `clip` must come from `normalise_level`, and last at most 30 s.
        """
        padded = np.pad(clip, (0, _WINDOW_SAMPLES - len(clip))) if self.pads else clip
        states = self._encoder.extract_states(padded, self.used_layers)
        return states.reshape(len(states), -1)[: len(clip) // _FRAME_SAMPLES]
