"""Estimators whose samples are audio clips: paths, excerpts, events, or arrays."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from yeanay import _core
from yeanay._core import Error
from yeanay.audio import read
from yeanay.audio.clips import add_clip_context, describe_clip, to_clip_list
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress
from yeanay.base.validation import FilePath, check_seed
from yeanay.estimators.vectors import ReadoutClassifier, to_class_names, validate_classes
from yeanay.listening.event import Event
from yeanay.listening.labeled_clips import Clip, resolve_name
from yeanay.listening.model import Model
from yeanay.training.fitting import classify_clips, make_embedding_extractor, train
from yeanay.training.tensors import get_tensors
from yeanay.training.whisper import Whisper

_SAMPLE_CLIP_COUNT = 24  # the mean embedding of about this many clips replaces a silent clip's


class FeedbackClassifier(ClassifierMixin, BaseEstimator):  # type: ignore
    """`yeanay.train` as a scikit-learn classifier of clips.

    It never predicts "unsure". A clip without speech gets equal probabilities for all classes.

    Args:
        preset: As in `yeanay.train`.
        features: As in `yeanay.train`.
        seed: The random seed.
        rate: The sample rate in Hz of the clips that are arrays.
        whisper: As in `PooledStates`.
        whisper_layers: As in `PooledStates`.

    Attributes:
        classes_: The sorted class labels.
        model_: The fitted `yeanay.Model`, which can be saved and streamed. With `whisper` it is a
            `ReadoutClassifier`.
    """

    def __init__(
        self,
        preset: str = "default",
        features: str = "all",
        seed: int = 0,
        rate: float | None = None,
        whisper: FilePath | None = None,
        whisper_layers: Sequence[int] = (),
    ) -> None:
        self.preset = preset
        self.features = features
        self.seed = seed
        self.rate = rate
        self.whisper = whisper
        self.whisper_layers = whisper_layers

    def fit(
        self, X: Iterable[Clip], y: Any, speakers: Iterable[Any] | None = None
    ) -> "FeedbackClassifier":
        """Trains the classifier.

        Args:
            X: The clips.
            y: The class of each clip.
            speakers: The speaker of each clip, from which between-speaker variation is learnt.

        Returns:
            This estimator.

        Raises:
            Error: A parameter is invalid, a clip is unreadable, or two classes are equivalent
                labels, such as "a" and "A".
        """
        y = validate_classes(y)
        _validate_options(self, self.preset)
        self.model_: Any
        if self.whisper is None:
            options: Any = {"preset": self.preset, "seed": self.seed, "features": self.features}
            self.model_ = train(_to_clips(X), to_class_names(y), speakers, self.rate, **options)
        else:
            self.model_ = ReadoutClassifier(self.seed).fit(
                _extract_whisper_embeddings(self, X), y, speakers
            )
        self.classes_ = np.unique(y)
        self._check_distinct_classes()
        return self

    def _get_model_labels(self) -> list[str]:
        """Returns the spelling that `model_`, which must be a `Model`, has for each class."""
        return [resolve_name(name, self.model_.labels) for name in to_class_names(self.classes_)]

    def _check_distinct_classes(self) -> None:
        if isinstance(self.model_, Model):
            labels = self._get_model_labels()
            if merged := [
                name
                for name, label in zip(to_class_names(self.classes_), labels, strict=True)
                if labels.count(label) > 1
            ]:
                raise Error(
                    f"y must not have classes that differ only in letter case, white space or "
                    f"character width, got {merged}"
                )

    def teach(self, X: Iterable[Clip], y: Any) -> "FeedbackClassifier":
        """Adapts a copy of the classifier to one speaker.

        Args:
            X: That speaker's clips.
            y: The class of each clip. A class that was not in `fit` is added.

        Returns:
            The adapted classifier. This one is unchanged.
        """
        check_is_fitted(self)
        y, adapted = validate_classes(y), copy.copy(self)
        if isinstance(self.model_, Model):
            adapted.model_ = self.model_.teach(_to_clips(X), to_class_names(y), self.rate)
        else:
            adapted.model_ = self.model_.teach(_extract_whisper_embeddings(self, X), y)
        adapted.classes_ = np.union1d(self.classes_, y)
        adapted._check_distinct_classes()
        return adapted

    def predict_proba(self, X: Iterable[Clip]) -> NDArray[np.float64]:
        """Returns probabilities with shape (clips, classes), in the order of `classes_`."""
        check_is_fitted(self)
        if not isinstance(self.model_, Model):
            return self.model_.predict_proba(_extract_whisper_embeddings(self, X))
        names = self._get_model_labels()
        rows = [
            [1.0 if event.label == "silence" else event.probabilities[name] for name in names]
            for event in classify_clips(self.model_, _to_clips(X), self.rate)
        ]
        scores = np.reshape(rows, (-1, len(names)))
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Iterable[Clip]) -> NDArray[Any]:
        """Returns the most probable class of each clip."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]


class PooledStates(TransformerMixin, BaseEstimator):  # type: ignore
    """Transforms each clip into an embedding: an encoder's states, pooled over time.

    No labels are used, so a corpus may be transformed before it is split.

    Args:
        features: As in `yeanay.train`.
        seed: The random seed.
        rate: The sample rate in Hz of the clips that are arrays.
        allow_silence: If True, a clip in which the default encoder finds no speech gets a row of
            NaN. If False, it gets the mean embedding from `fit`, with a warning.
        whisper: A directory or Hugging Face name of a Whisper model, whose encoder replaces the
            default preset's.
        whisper_layers: The 1-based Whisper layers to pool. The default is two middle layers.

    Attributes:
        width_: The dimension of an embedding.
    """

    def __init__(
        self,
        features: str = "all",
        seed: int = 0,
        rate: float | None = None,
        allow_silence: bool = False,
        whisper: FilePath | None = None,
        whisper_layers: Sequence[int] = (),
    ) -> None:
        self.features = features
        self.seed = seed
        self.rate = rate
        self.allow_silence = allow_silence
        self.whisper = whisper
        self.whisper_layers = whisper_layers

    def fit(self, X: Iterable[Clip], y: object = None) -> "PooledStates":
        """Determines the embedding dimension, and the mean embedding of a sample of the clips.

        Args:
            X: The clips.
            y: Ignored.

        Returns:
            This estimator.
        """
        _validate_options(self, "default")
        if self.whisper is not None:
            self.width_ = Whisper(self.whisper, self.whisper_layers).width
            return self
        self.width_, clips = _get_embedding_dim(self._make_extractor()), _to_clips(X)
        sample_indices = range(0, len(clips), max(len(clips) // _SAMPLE_CLIP_COUNT, 1))
        events = classify_clips(self._make_extractor(), clips, self.rate, sample_indices)
        rows = [event.description.values for event in events if event.label != "silence"]
        self.average_ = np.mean(rows, axis=0) if rows else None
        return self

    def fit_transform(self, X: Iterable[Clip], y: object = None) -> NDArray[np.float32]:
        """Calls `fit` and then `transform` on the clips `X`. `y` is ignored."""
        clips = _to_clips(X)  # an iterator can be read only once
        return self.fit(clips).transform(clips)

    def transform(self, X: Iterable[Clip]) -> NDArray[np.float32]:
        """Computes the embeddings.

        Args:
            X: The clips.

        Returns:
            An array with shape (clips, `width_`).

        Raises:
            Error: A clip is unreadable, or it has no speech and `fit` found no mean embedding.
        """
        check_is_fitted(self)
        if self.whisper is not None:
            return _extract_whisper_embeddings(self, X)
        clips, silent_indices = _to_clips(X), []
        rows = np.full((len(clips), self.width_), np.nan, np.float32)
        for index, event in enumerate(classify_clips(self._make_extractor(), clips, self.rate)):
            if event.label == "silence":
                silent_indices.append(index)
            else:
                rows[index] = event.description.values
        if silent_indices and not self.allow_silence:
            first_silent = describe_clip(clips[silent_indices[0]], silent_indices[0])
            if self.average_ is None:
                raise Error(f"{first_silent} has no speech, and fit found no mean embedding")
            rows[silent_indices] = self.average_
            warnings.warn(
                f"{len(silent_indices)} clips without speech, such as {first_silent}, "
                "got the mean embedding",
                stacklevel=2,
            )
        return rows

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Returns the column names `state0`, `state1` and so on. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array([f"state{index}" for index in range(self.width_)], object)

    def _make_extractor(self) -> Model:
        return make_embedding_extractor("default", self.seed, self.features)


def _validate_options(estimator: FeedbackClassifier | PooledStates, preset: str) -> None:
    check_seed(estimator.seed)
    for name, value in (("preset", preset), ("features", estimator.features)):
        if not isinstance(value, str):
            raise Error(f"{name} must be a string, got {value!r}")
    if estimator.whisper is not None and (preset, estimator.features) != ("default", "all"):
        raise Error(
            "whisper replaces the preset's encoder, so it requires preset='default' and "
            f"features='all', got {preset!r} and {estimator.features!r}"
        )


def _extract_whisper_embeddings(
    estimator: FeedbackClassifier | PooledStates, X: Any
) -> NDArray[np.float32]:
    assert estimator.whisper is not None
    whisper, clips = Whisper(estimator.whisper, estimator.whisper_layers), _to_clips(X)
    rows = np.empty((len(clips), whisper.width), np.float32)

    def extract_embedding(index: int) -> NDArray[np.float32]:
        clip = clips[index]
        with add_clip_context(clip, index):
            if isinstance(clip, Event):
                raise Error("an Event holds no audio for Whisper; pass a path or an array")
            samples, sample_rate = read(clip, estimator.rate, enough_seconds=_core.MAX_CLIP_SECONDS)
            if len(samples) > _core.MAX_CLIP_SECONDS * sample_rate:
                raise Error(f"the clip is longer than the limit of {_core.MAX_CLIP_SECONDS} s")
            return whisper(samples, sample_rate)

    embeddings = map_in_threads(extract_embedding, range(len(clips)))
    for index, embedding in enumerate(track_progress(embeddings, "Listening", len(clips))):
        rows[index] = embedding
    return rows


def _get_embedding_dim(model: Model) -> int:
    return len(get_tensors(model)["projection.scales"])


def _to_clips(X: Any) -> list[Clip]:
    """Also accepts a table with a single column, as `ColumnTransformer` passes it."""
    if getattr(X, "ndim", 1) == 2 and X.shape[1] == 1:
        X = np.asarray(X)[:, 0]
    return to_clip_list("X", X)
