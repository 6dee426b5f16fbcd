"""The default preset's readout and speaker adaptation, as a classifier of feature vectors."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from yeanay._core import Error
from yeanay.audio.clips import to_clip_list
from yeanay.base.validation import check_seed
from yeanay.training.vectors import VectorReadout


class ReadoutClassifier(ClassifierMixin, BaseEstimator):  # type: ignore
    """Classifies feature vectors, such as those of `PooledStates` or openSMILE.

    The features need no scaling, and all classes have equal weight.

    Args:
        seed: The random seed.

    Attributes:
        classes_: The sorted class labels.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(
        self, X: ArrayLike, y: Any, speakers: Iterable[Any] | None = None
    ) -> "ReadoutClassifier":
        """Trains the classifier.

        Args:
            X: The features, with shape (samples, features).
            y: The class of each sample.
            speakers: The speaker of each sample, from which between-speaker variation is learnt.

        Returns:
            This estimator.

        Raises:
            Error: There are fewer than two classes, or `speakers` has the wrong length.
        """
        check_seed(self.seed)
        rows, y = validate_data(self, X, y)
        self.classes_ = np.unique(y := validate_classes(y))
        speaker_ids = [""] * len(y) if speakers is None else to_clip_list("speakers", speakers)
        if len(speaker_ids) != len(y):
            raise Error(
                f"speakers must have {len(y)} items, one per row of X, got {len(speaker_ids)}"
            )
        if len(self.classes_) < 2:
            raise Error("y must have at least two classes, got one class")
        self.readout_ = VectorReadout.fit(
            rows, to_class_names(y), list(map(str, speaker_ids)), self.seed
        )
        return self

    def teach(self, X: ArrayLike, y: Any) -> "ReadoutClassifier":
        """Adapts a copy of the classifier to one speaker.

        Args:
            X: That speaker's features, with shape (samples, features).
            y: The class of each sample. A class that was not in `fit` is added.

        Returns:
            The adapted classifier. This one is unchanged.
        """
        check_is_fitted(self)
        rows, y = validate_data(self, X, y, reset=False)
        adapted = copy.copy(self)
        adapted.readout_ = self.readout_.teach(rows, to_class_names(validate_classes(y)))
        adapted.classes_ = np.union1d(self.classes_, y)
        return adapted

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Returns probabilities with shape (samples, classes), in the order of `classes_`."""
        check_is_fitted(self)
        order = [self.readout_.labels.index(name) for name in to_class_names(self.classes_)]
        return self.readout_.predict_probabilities(validate_data(self, X, reset=False))[:, order]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Returns the most probable class of each row of `X`."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]


def validate_classes(y: Any) -> NDArray[Any]:
    """Returns `y` as a 1-D array. Raises `ValueError` unless it holds class labels."""
    y = column_or_1d(y)
    check_classification_targets(y)
    return y


def to_class_names(y: Iterable[Any]) -> list[str]:
    """Returns the labels as the strings that models store."""
    return [str(label) for label in y]
