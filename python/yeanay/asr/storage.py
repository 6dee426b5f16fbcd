"""Serialisation of the recogniser's components. docs/formats.md describes the layout."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from yeanay import _core
from yeanay._core import Error
from yeanay.asr.acoustic_model import Acoustics, FrontEnd
from yeanay.asr.confidence import Calibration
from yeanay.asr.encoder import TENSOR_PREFIX, Encoder
from yeanay.asr.frontend import Warper
from yeanay.asr.gaussians import Gaussians
from yeanay.asr.head import Head
from yeanay.asr.hmm import Hmms
from yeanay.asr.language_model import Bigram
from yeanay.asr.lexicon import Lexicon
from yeanay.asr.search import Weights
from yeanay.asr.tree import Tree
from yeanay.asr.whisper_model import WhisperCheckpoint, WhisperModel
from yeanay.base.validation import FilePath, as_path
from yeanay.training.tensors import Tensors, select_by_prefix

Settings = dict[str, Any]

# Each component's tensor names, in constructor order, with their dtypes in memory.
_Layout = dict[str, DTypeLike]
_TREE: _Layout = {"contexts": np.int32, "roots": np.int32, "links": np.int32, "members": bool}
_GAUSSIANS: _Layout = {"sizes": np.int32, "weights": float, "means": float, "variances": float}
_ENCODER: _Layout = {"taps": int, "delays": int, "mean": np.float32, "directions": np.float32}
_WHISPER: _Layout = {"layers": int, "mean": np.float32, "directions": np.float32}
_BIGRAM: _Layout = {"unigrams": float, "backoffs": float}
_BIGRAM |= {"histories": np.int32, "successors": np.int32, "pairs": float}


class WhisperError(Error):
    """A file is valid, but the Whisper checkpoint is not the one that it needs."""


def _compress_dtype(array: NDArray[Any]) -> NDArray[Any]:
    """Converts `array` to the smallest supported dtype that represents it exactly."""
    dtypes = (
        (np.float16, np.float32, np.float64) if array.dtype.kind == "f" else (np.int8, np.int32)
    )
    with np.errstate(over="ignore"):
        return next(
            converted for dtype in dtypes if np.array_equal(converted := array.astype(dtype), array)
        )


class ModelFile:
    """The settings and tensors of a recogniser or checkpoint file."""

    def __init__(self, settings: Settings, tensors: Tensors | None = None) -> None:
        self.settings, self.tensors = settings, tensors or {}

    def save(self, path: FilePath, content_type: str) -> None:
        contents = _core.serialise("asr", json.dumps({content_type: self.settings}), self.tensors)
        _core.replace_file(as_path(path), contents)

    @classmethod
    @contextmanager
    def open(cls, path: FilePath, content_type: str) -> Iterator["ModelFile"]:
        """Yields the file's contents.

        An exception within the block is reported as an invalid file.
        """
        contents = _core.read_file(as_path(path))
        try:
            settings, tensors = _core.parse(contents, "asr")
        except Error as error:
            raise Error(f"{path}: {error}") from error
        if content_type not in (values := json.loads(settings)):
            raise Error(
                f"{path} contains no {content_type}; repeat an interrupted training to resume it"
            )
        try:
            yield cls(values[content_type], tensors)
        except WhisperError as error:
            raise Error(f"{path}: {error}") from error
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise Error(
                f"{path}: invalid {content_type}: inconsistent or corrupt contents ({error!r})"
            ) from error

    def _write_arrays(self, prefix: str, layout: _Layout, *arrays: NDArray[Any]) -> None:
        for name, array in zip(layout, arrays, strict=True):
            self.tensors[f"{prefix}.{name}"] = _compress_dtype(array)

    def _read_arrays(self, prefix: str, layout: _Layout) -> list[NDArray[Any]]:
        arrays = [self.tensors[f"{prefix}.{name}"] for name in layout]
        if not all(np.isfinite(array).all() for array in arrays):
            raise ValueError(f"the tensors {prefix}.* must be finite")
        return [array.astype(dtype) for array, dtype in zip(arrays, layout.values(), strict=True)]

    def _has_prefix(self, prefix: str) -> bool:
        return bool(select_by_prefix(self.tensors, prefix))

    def _write_gaussians(self, prefix: str, gaussians: Gaussians) -> None:
        self._write_arrays(
            prefix,
            _GAUSSIANS,
            gaussians.sizes,
            gaussians.weights,
            gaussians.means,
            gaussians.variances,
        )

    def _write_hmms(self, prefix: str, hmms: Hmms) -> None:
        tree = hmms.tree
        self._write_arrays(
            f"{prefix}.tree", _TREE, tree.contexts, tree.roots, tree.links, tree.members
        )
        self._write_arrays(prefix, {"stays": float}, hmms.stays)
        self._write_gaussians(f"{prefix}.gaussians", hmms.gaussians)

    def _read_hmms(self, prefix: str) -> Hmms:
        [self_loops] = self._read_arrays(prefix, {"stays": float})
        gaussians = Gaussians(*self._read_arrays(f"{prefix}.gaussians", _GAUSSIANS))
        return Hmms(Tree(*self._read_arrays(f"{prefix}.tree", _TREE)), self_loops, gaussians)

    def _write_head(self, head: Head) -> None:
        layers: _Layout = {str(depth): np.float32 for depth in range(len(head.weights))}
        self._write_arrays("acoustics.network.weights", layers, *head.weights)
        self._write_arrays("acoustics.network.biases", layers, *head.biases)
        self._write_arrays("acoustics.network", {"log_priors": np.float32}, head.log_priors)

    def _read_head(self) -> Head:
        depths = takewhile(
            lambda depth: self._has_prefix(f"acoustics.network.weights.{depth}"), count()
        )
        layers: _Layout = {str(depth): np.float32 for depth in depths}
        return Head(
            self._read_arrays("acoustics.network.weights", layers),
            self._read_arrays("acoustics.network.biases", layers),
            *self._read_arrays("acoustics.network", {"log_priors": np.float32}),
        )

    def _write_whisper(self, model: WhisperModel) -> None:
        self.settings["whisper"] = {
            "source": model.checkpoint.source,
            "checksum": model.checkpoint.checksum,
            "language": model.language,
        }
        self._write_arrays(
            "acoustics.whisper", _WHISPER, model.layers, model.mean, model.directions
        )

    def _read_whisper(self, source: FilePath | None) -> WhisperModel | None:
        """Opens `source`, or else the stored checkpoint. A file alone never causes a download."""
        if not (stored := self.settings.get("whisper")):
            if source is not None:
                raise WhisperError(
                    f"whisper is {source}, but the recogniser was trained without Whisper"
                )
            return None
        name, checksum = str(stored["source"]), str(stored["checksum"])
        try:
            checkpoint = WhisperCheckpoint(
                name if source is None else source, checksum, allow_download=source is not None
            )
        except Error as error:
            raise WhisperError(
                f"the recogniser needs the Whisper checkpoint {name} with the checksum {checksum}, "
                f"but {error}. Give its hub name or directory with --whisper, or whisper= in Python"
            ) from error
        arrays = self._read_arrays("acoustics.whisper", _WHISPER)
        return WhisperModel(checkpoint, str(stored["language"]), *arrays)

    def write_acoustics(self, acoustics: Acoustics) -> None:
        front_end = acoustics.front_end
        self.settings["acoustics"] = {"phones": acoustics.phones, "hop_ms": front_end.hop_ms}
        self._write_hmms("acoustics.hmms", acoustics.hmms)
        if front_end.warper:
            self._write_gaussians("acoustics.warper.mixture", front_end.warper.mixture)
        if encoder := front_end.encoder:
            self.tensors |= encoder.tensors
            arrays = encoder.taps, encoder.delays, encoder.mean, encoder.directions
            self._write_arrays("acoustics.encoder", _ENCODER, *arrays)
        if front_end.whisper:
            self._write_whisper(front_end.whisper)
        if acoustics.projection is not None:
            self._write_arrays("acoustics", {"projection": float}, acoustics.projection)
        if acoustics.unadapted:
            self._write_hmms("acoustics.unadapted", acoustics.unadapted)
        if acoustics.head:
            self._write_head(acoustics.head)

    def read_acoustics(self, whisper: FilePath | None) -> Acoustics:
        settings, warper, encoder, projection = self.settings["acoustics"], None, None, None
        if self._has_prefix("acoustics.warper."):
            warper = Warper(Gaussians(*self._read_arrays("acoustics.warper.mixture", _GAUSSIANS)))
        if self._has_prefix("acoustics.encoder."):
            network = select_by_prefix(self.tensors, f"{TENSOR_PREFIX}.")
            encoder = Encoder(network, *self._read_arrays("acoustics.encoder", _ENCODER))
        if self._has_prefix("acoustics.projection"):
            [projection] = self._read_arrays("acoustics", {"projection": float})
        return Acoustics(
            [str(phone) for phone in settings["phones"]],
            FrontEnd(float(settings["hop_ms"]), warper, encoder, self._read_whisper(whisper)),
            self._read_hmms("acoustics.hmms"),
            projection,
            self._read_hmms("acoustics.unadapted")
            if self._has_prefix("acoustics.unadapted.")
            else None,
            self._read_head() if self._has_prefix("acoustics.network.") else None,
        )

    def write_vocabulary(self, lexicon: Lexicon, bigram: Bigram) -> None:
        text = json.dumps(list(lexicon.iter_entries()), ensure_ascii=False, separators=(",", ":"))
        self.tensors["lexicon"] = np.frombuffer(text.encode(), np.int8)
        self.settings["bigram"] = {"words": bigram.words}
        arrays = bigram.unigrams, bigram.backoffs, bigram.histories, bigram.successors, bigram.pairs
        self._write_arrays("bigram", _BIGRAM, *arrays)

    def read_vocabulary(self) -> tuple[Lexicon, Bigram]:
        words = [str(word) for word in self.settings["bigram"]["words"]]
        lexicon = Lexicon.from_entries(json.loads(self.tensors["lexicon"].tobytes()))
        return lexicon, Bigram(words, *self._read_arrays("bigram", _BIGRAM))

    def write_tuning(self, weights: Weights, calibration: Calibration) -> None:
        self.settings["weights"] = {
            "lm_weight": weights.lm_weight,
            "penalty": weights.penalty,
            "whisper_weight": weights.whisper_weight,
        }
        self.settings["calibration"] = {
            "aligned": calibration.aligned,
            "decoded": calibration.decoded,
            "misfit_limit": calibration.misfit_limit,
        }

    def read_tuning(self) -> tuple[Weights, Calibration]:
        stored = self.settings["weights"]
        weights = Weights(
            float(stored["lm_weight"]),
            float(stored["penalty"]),
            float(stored.get("whisper_weight", Weights.whisper_weight)),
        )
        if not (stored := self.settings.get("calibration")):
            return weights, Calibration()
        aligned, decoded = (tuple(map(float, stored[name])) for name in ("aligned", "decoded"))
        sizes = len(aligned), len(decoded)
        expected = len(Calibration.aligned), len(Calibration.decoded)
        if sizes != expected:
            raise ValueError(f"calibration must have {expected} coefficients, got {sizes}")
        threshold = stored["misfit_limit"]
        return weights, Calibration(
            aligned, decoded, None if threshold is None else float(threshold)
        )
