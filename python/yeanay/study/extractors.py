"""The features that a study computes from each clip's audio, serialised for the cache."""

import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from yeanay import _core
from yeanay._core import RATE
from yeanay.audio import Samples
from yeanay.base.cache import compute_fingerprint
from yeanay.listening.event import Event
from yeanay.listening.model import Model, load
from yeanay.listening.vad import find_speech_spans
from yeanay.study import provenance
from yeanay.study.report import get_yeanay_version
from yeanay.training import paper_preset
from yeanay.training.fitting import make_embedding_extractor
from yeanay.training.whisper import Whisper


class Extractor(Protocol):
    def compute_cache_key(self) -> bytes:
        """Returns a digest of everything, except the audio, that the output depends on."""

    def __call__(self, samples: Samples, sample_rate: int) -> bytes:
        """Returns the serialised features of one clip."""


class ClipMetadata(NamedTuple):
    # Whether a stream detects an utterance. `Model.classify` also accepts weaker speech candidates.
    is_detected_live: bool
    audio_digest: bytes  # of the decoded samples, so it is independent of the file format
    signature: provenance.Signatures


@dataclass(frozen=True)
class MetadataExtractor:
    """Extracts each clip's `ClipMetadata`."""

    model: Model | None  # a user's model, whose VAD may differ from the bundled one
    _HEADER = struct.Struct("<?16s")

    def compute_cache_key(self) -> bytes:
        return compute_digest(b"facts", _compute_build_id(), (self.model or load()).to_bytes())

    def __call__(self, samples: Samples, sample_rate: int) -> bytes:
        utterances = (self.model.listen if self.model else find_speech_spans)(samples, sample_rate)
        header = self._HEADER.pack(bool(utterances), compute_digest(samples.tobytes()))
        return header + provenance.compute_signature(samples, sample_rate).astype("<u2").tobytes()

    def decode(self, values: Sequence[bytes]) -> list[ClipMetadata]:
        metadata = []
        for value in values:
            is_detected_live, audio_digest = self._HEADER.unpack_from(value)
            signature = np.frombuffer(value[self._HEADER.size :], "<u2")
            metadata.append(ClipMetadata(is_detected_live, audio_digest, signature))
        return metadata


@dataclass(frozen=True)
class EventExtractor:
    """Extracts unclassified events, whose embeddings replace the audio in training and testing."""

    model: Model
    _TIMES = struct.Struct("<dd")

    def compute_cache_key(self) -> bytes:
        return compute_digest(b"events", _compute_build_id(), self.model.to_bytes())

    def __call__(self, samples: Samples, sample_rate: int) -> bytes:
        event = self.model.classify(samples, sample_rate)
        return self._TIMES.pack(event.start, event.end) + _encode_vector(event.description.values)

    def decode(self, values: Sequence[bytes]) -> list[Event]:
        template, events = self.model.classify(np.zeros(1), RATE), []
        for value in values:
            start, end = self._TIMES.unpack_from(value)
            embedding = np.frombuffer(value, "<f4", offset=self._TIMES.size)
            label = "unsure" if len(embedding) else "silence"
            description = template.description._replace(values=embedding)
            events.append(
                replace(template, start=start, end=end, label=label, description=description)
            )
        return events


@dataclass(frozen=True)
class FunctionalsExtractor:
    """Extracts the mean and standard deviation of the paper preset's features over speech."""

    def compute_cache_key(self) -> bytes:
        model = make_embedding_extractor("paper")
        return compute_digest(b"functionals", _compute_build_id(), model.to_bytes())

    def __call__(self, samples: Samples, sample_rate: int) -> bytes:
        event = make_embedding_extractor("paper").classify(samples, sample_rate)
        frames = paper_preset.get_speech_frames(event)
        if not len(frames):
            return _encode_vector(np.full(2 * paper_preset.FEATURES, np.nan))
        return _encode_vector(np.concatenate([frames.mean(axis=0), frames.std(axis=0)]))


@dataclass(frozen=True)
class WhisperExtractor:
    """Extracts the time-averaged hidden states of a Whisper encoder."""

    whisper: Whisper

    def compute_cache_key(self) -> bytes:
        return compute_digest(b"whisper", _compute_build_id(), self.whisper.compute_checksum())

    def __call__(self, samples: Samples, sample_rate: int) -> bytes:
        return _encode_vector(self.whisper(samples, sample_rate))


def decode_vectors(values: Sequence[bytes]) -> NDArray[np.float32]:
    """Decodes the outputs of `FunctionalsExtractor` or `WhisperExtractor`, one row per clip."""
    return np.frombuffer(b"".join(values), "<f4").reshape(len(values), -1)


def _encode_vector(values: NDArray[np.floating]) -> bytes:
    return values.astype("<f4").tobytes()


def compute_digest(*chunks: bytes) -> bytes:
    return hashlib.sha256(b"".join(chunks)).digest()[:16]


@cache
def _compute_build_id() -> bytes:
    """Identifies the core's binary: two builds of one version may compute different features."""
    return compute_digest(get_yeanay_version().encode(), compute_fingerprint(_core.__file__))
