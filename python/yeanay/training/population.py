"""The default preset's speaker-independent readout: ridge regression that supports adaptation.

It is a linear discriminant with random effects. When speaker s says label k, the utterance's point

    x = mean[k] + offset[s] + deviation[s, k] + noise

has three Gaussian terms of mean 0, with the covariances O, D and W. The projection to points is
chosen so that W = I and O + D is diagonal, and only the diagonals of O and D are kept. For an
unseen speaker, with the variances v = 1 + diag(O) + diag(D) and the inverse temperature b,

    log P(k | x) = b * sum((x * mean[k] - mean[k]**2 / 2) / v) + constant

The core infers one speaker's offset and deviations from adaptation examples; see docs/teaching.md.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from yeanay.training.statistics import Matrix, Statistics
from yeanay.training.tensors import Tensors

Doubles = NDArray[np.float64]
DIMENSIONS = 128  # of a point
_SUBSPACE_ITERATIONS = 3  # to approximate the principal directions
_SUBSPACE_SHIFT = np.float32(1e-3)  # keeps full rank if the covariance is singular
_BACKFITTING_PASSES = 5  # between the labels' means and the speakers' offsets
# Shrinks D, which is overestimated because the training speakers' means are noisy.
_DEVIATION_FACTOR = 0.4
# D is increased by (floor + scale / speakers) * (W + O + D), since few speakers span few
# directions.
_DEVIATION_FLOOR, _DEVIATION_SCALE = 0.002, 0.1
# The prior variance of a new label's mean: these multiples of D and of the variance of the existing
# means.
_NEW_LABEL_DEVIATION_FACTOR, _NEW_LABEL_SPREAD_FACTOR = 3, 2
# Adaptation makes the logits overconfident, because real data has heavy tails. An adapted speaker's
# inverse temperature is therefore this fraction of an unseen speaker's.
_ADAPTED_TEMPERATURE_FACTOR = 0.9
_MIN_ROW_SCALE = 1e-12  # avoids dividing a row of zeros by zero
_INVERSE_TEMPERATURES = np.geomspace(0.05, 20, 80)  # the grid for calibration


def _compute_group_means(rows: Doubles, groups: NDArray[np.intp], weights: Doubles) -> Doubles:
    sums = np.zeros((groups.max() + 1, rows.shape[1]))
    np.add.at(sums, groups, rows * weights[:, None])
    return sums / np.bincount(groups, weights)[:, None]


def _compute_second_moment(rows: Doubles, weights: Doubles) -> Doubles:
    return (rows.T * weights) @ rows


def _compute_basis(covariance: Matrix, label_means: Doubles, ridge: float) -> Matrix:
    """Returns orthonormal columns for (covariance + ridge I)^-1 means and the principal
    directions.
    """
    width = len(covariance)
    solution = np.linalg.solve(
        covariance + np.float32(ridge) * np.eye(width, dtype=np.float32),
        label_means[1:].T.astype(np.float32),
    )
    count = max(min(DIMENSIONS, width) - solution.shape[1], 0)
    principal = np.random.default_rng(0).standard_normal((width, count), np.float32)
    for _ in range(_SUBSPACE_ITERATIONS):
        principal = np.linalg.qr(covariance @ principal + _SUBSPACE_SHIFT * principal)[0]
    return np.linalg.qr(np.hstack([solution, principal]))[0]


@dataclass(frozen=True)
class Population:
    """The fitted parameters. An embedding's point is (embedding - centre) @ projection."""

    centre: Doubles
    projection: Doubles
    means: Doubles  # (labels, dimensions)
    offset_variance: Doubles  # diag(O)
    deviation_variance: Doubles  # diag(D)

    @classmethod
    def fit(cls, statistics: Statistics, ridge: float) -> "Population":
        """Fits standardised `statistics` that include every label.

        `ridge` is added to each variance.
        """
        cells = list(statistics.weights)
        weights = np.array([statistics.weights[cell] for cell in cells])
        cell_means = np.array([statistics.sums[cell] for cell in cells]) / weights[:, None]
        total = np.float32(weights.sum())
        weights /= weights.sum()
        speakers = np.unique([speaker for speaker, _ in cells], return_inverse=True)[1]
        labels = np.array([label for _, label in cells])
        centre = weights @ cell_means
        cell_means -= centre
        shift = centre.astype(np.float32)
        covariance = statistics.products / total - np.outer(shift, shift)
        basis = _compute_basis(covariance, _compute_group_means(cell_means, labels, weights), ridge)
        cell_means = cell_means @ basis

        # Labels are compared within speakers, so unequal label counts per speaker add no bias.
        means = _compute_group_means(cell_means, labels, weights)
        for _ in range(_BACKFITTING_PASSES):
            offsets = _compute_group_means(cell_means - means[labels], speakers, weights)[speakers]
            means = _compute_group_means(cell_means - offsets, labels, weights)

        # W, O and D.
        within = basis.T @ covariance @ basis - _compute_second_moment(cell_means, weights)
        within += ridge * np.eye(len(within))
        offset = _compute_second_moment(offsets, weights)
        deviation = _compute_second_moment(cell_means - offsets - means[labels], weights)
        spread = within + offset + deviation
        # A new room or language can shift a speaker in any direction, which few speakers do not
        # reveal.
        offset += spread
        shrinkage = _DEVIATION_FLOOR + _DEVIATION_SCALE / (speakers.max() + 1)
        deviation = _DEVIATION_FACTOR * deviation + shrinkage * spread

        # Axes along which W = I and O + D is diagonal.
        whiten = np.linalg.inv(np.linalg.cholesky(within)).T
        axes = whiten @ np.linalg.eigh(whiten.T @ (offset + deviation) @ whiten)[1]
        variances = [((matrix @ axes) * axes).sum(axis=0) for matrix in (offset, deviation)]
        return cls(centre, basis @ axes, means @ axes, *variances)

    def export_tensors(self, inverse_temperature: float) -> Tensors:
        """Returns the model file's tensors. Each row of the projection is scaled to fit float16."""
        scales = np.maximum(np.abs(self.projection).max(axis=1), _MIN_ROW_SCALE).astype(np.float32)
        weights = (self.projection / scales[:, None]).astype(np.float16)
        new_label_variance = _NEW_LABEL_DEVIATION_FACTOR * self.deviation_variance
        new_label_variance += _NEW_LABEL_SPREAD_FACTOR * self.means.var(axis=0)
        floats = {
            "projection.scales": scales,
            "projection.bias": -(self.centre * scales) @ weights.astype(np.float64),
            "population.means": self.means,
            "population.offset_variance": self.offset_variance,
            "population.deviation_variance": self.deviation_variance,
            "population.new_label_variance": new_label_variance,
            "population.sharpness": inverse_temperature
            * np.array([1, _ADAPTED_TEMPERATURE_FACTOR]),
        }
        return {
            "projection.weights": weights,
            **{name: values.astype(np.float32) for name, values in floats.items()},
        }

    def compute_unadapted_logits(self, rows: Matrix) -> Doubles:
        """Returns the logits for an unseen speaker, at an inverse temperature of 1."""
        weights = self.means / (1 + self.offset_variance + self.deviation_variance)
        points = (rows - self.centre) @ self.projection
        return points @ weights.T - (weights * self.means).sum(axis=1) / 2


def fit_inverse_temperature(logits: Doubles, labels: NDArray[np.intp], weights: Doubles) -> float:
    """Returns the inverse temperature that minimises the cross-entropy of held-out `logits`.

    Targets are smoothed as in Platt scaling, so that a few easy clips do not yield certainty.
    """
    smoothing = 1 / (len(labels) + 2)
    targets = np.eye(logits.shape[1])[labels] * (1 - smoothing) + smoothing / logits.shape[1]

    def compute_loss(factor: float) -> float:
        scaled = factor * logits
        return weights @ (np.logaddexp.reduce(scaled, axis=1) - (targets * scaled).sum(axis=1))

    return float(min(_INVERSE_TEMPERATURES, key=compute_loss))
