"""The default preset's readout and speaker adaptation, for arbitrary feature vectors.

Pickled estimators contain these classes, so their names and fields must not change.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yeanay import _core
from yeanay.training import default_preset
from yeanay.training.statistics import Matrix
from yeanay.training.tensors import Tensors, select_by_prefix

# The ridge was tuned for the preset's embedding dimension, and is scaled with the total variance.
_PRESET_EMBEDDING_DIM = 1664
_MAX_Z_SCORE = 8


@dataclass(frozen=True)
class Standardiser:
    """Scales each column to mean 0 and variance 1. NaN becomes the mean."""

    centre: NDArray[np.float64]
    scale: NDArray[np.float64]

    @classmethod
    def fit(cls, rows: ArrayLike) -> "Standardiser":
        """Fits the scaling to `rows`. A constant column is scaled to zero."""
        finite = np.ma.masked_invalid(np.asarray(rows, float))
        centre, deviation = finite.mean(axis=0).filled(0), finite.std(axis=0).filled(0)
        varies = deviation > 1e-9 * np.abs(centre)
        return cls(centre, varies / np.where(varies, deviation, 1))

    def __call__(self, rows: ArrayLike) -> Matrix:
        scores = np.nan_to_num((np.asarray(rows, float) - self.centre) * self.scale)
        return scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE).astype(np.float32)


@dataclass(frozen=True)
class VectorReadout:
    """An immutable classifier. `tensors` are a `Model`'s projection and population tensors."""

    labels: Sequence[str]
    tensors: Tensors
    standardised: Callable[[ArrayLike], Matrix]
    # The adaptation examples, as (projected feature vector, label index).
    lessons: Sequence[tuple[Matrix, int]] = field(default=(), repr=False)

    @classmethod
    def fit(
        cls, rows: ArrayLike, labels: Sequence[str], speakers: Sequence[str], seed: int = 0
    ) -> "VectorReadout":
        """Fits a readout to `rows`, with one label and one speaker per row."""
        standardiser, label_names = Standardiser.fit(rows), sorted(set(labels))
        values, indices = standardiser(rows), [label_names.index(label) for label in labels]
        weights = default_preset.compute_balanced_weights(indices)
        folds = default_preset.assign_calibration_folds(indices, speakers)
        examples = (
            default_preset.Example(
                values[index], indices[index], speakers[index], weights[index], folds[index]
            )
            for index in np.random.default_rng(seed).permutation(len(values)).tolist()
        )
        ridge = default_preset.compute_ridge(len(values)) * values.shape[1] / _PRESET_EMBEDDING_DIM
        population, inverse_temperature = default_preset.fit_population(
            examples, len(values), ridge
        )
        return cls(label_names, population.export_tensors(inverse_temperature), standardiser)

    def teach(self, rows: ArrayLike, labels: Sequence[str]) -> "VectorReadout":
        """Returns a copy adapted to the speaker of `rows`. Unknown labels are added."""
        label_names = list(dict.fromkeys([*self.labels, *labels]))
        examples = zip(self._project_rows(rows), map(label_names.index, labels), strict=True)
        return replace(self, labels=label_names, lessons=[*self.lessons, *examples])

    def predict_probabilities(self, rows: ArrayLike) -> NDArray[np.float64]:
        """Returns probabilities of shape (rows, labels)."""
        logits = self._project_rows(rows) @ self._weights[:, :-1].T + self._weights[:, -1]
        return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))

    def _project_rows(self, rows: ArrayLike) -> Matrix:
        scales, weights, bias = (
            self.tensors[f"projection.{name}"] for name in ("scales", "weights", "bias")
        )
        return (self.standardised(rows) * scales) @ weights + bias

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        shape = len(self.lessons), len(self.tensors["projection.bias"])
        return _core.taught_readout(
            select_by_prefix(self.tensors, "population."),
            np.reshape([vector for vector, _ in self.lessons], shape),
            np.array([label for _, label in self.lessons]),
            len(self.labels),
        )
