"""Gaussian mixtures and their re-estimation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from yeanay import _core
from yeanay.asr.pickling import PicklableByFields
from yeanay.asr.types import Doubles, Ints, Rows, sum_by

_VARIANCE_FLOOR = 0.01  # as a fraction of the global variance
_WEIGHT_FLOOR = 1e-4
_MIN_FRAMES = 3  # a Gaussian with fewer keeps its mean and variance


def compute_moments(rows: Rows) -> Doubles:
    """Returns the sufficient statistics of `rows`: the sums of [x, x^2, 1]."""
    return np.r_[rows.sum(0, np.float64), (rows * rows).sum(0, np.float64), len(rows)]


def compute_mean_and_variance(sums: Doubles) -> tuple[Doubles, Doubles]:
    means, squares = np.split(sums[..., :-1] / np.maximum(sums[..., -1:], 1e-10), 2, axis=-1)
    return means, np.maximum(squares - means**2, 1e-6)


def compute_variance_floor(sums: Doubles) -> Doubles:
    return _VARIANCE_FLOOR * compute_mean_and_variance(sums.sum(0))[1]


@dataclass(frozen=True, eq=False)
class Gaussians(PicklableByFields):
    """A mixture of `sizes[state]` diagonal Gaussians for each state, stored in state order."""

    sizes: Ints
    weights: Doubles
    means: Doubles
    variances: Doubles

    @classmethod
    def from_moments(cls, sums: Doubles) -> "Gaussians":
        """Returns one Gaussian per state. A state without frames gets the global Gaussian."""
        count = len(sums)
        means, variances = compute_mean_and_variance(np.tile(sums.sum(0), (count, 1)))
        return cls(np.ones(count, np.int32), np.ones(count), means, variances).reestimate(sums)

    @cached_property
    def core(self) -> _core.Mixtures:
        return _core.Mixtures(self.sizes, self.weights, self.means, self.variances)

    @cached_property
    def states(self) -> Ints:
        """The state of each Gaussian."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def allocate_sums(self) -> Doubles:
        return np.zeros((len(self.weights), 2 * self.means.shape[1] + 1))

    def reestimate(self, sums: Doubles, smoothing: float = 0) -> "Gaussians":
        """Returns the floored maximum-likelihood estimate.

        `smoothing` is the weight, in frames, of the state's pooled variance in each Gaussian's.
        """
        counts = sums[:, -1:]
        means, variances = compute_mean_and_variance(sums)
        totals = np.bincount(self.states, counts[:, 0])[self.states]
        if smoothing:
            pooled = sum_by(self.states, counts * variances, len(self.sizes))[self.states]
            pooled /= np.maximum(totals, 1e-10)[:, None]
            variances = (counts * variances + smoothing * pooled) / (counts + smoothing)
        weights = np.maximum(counts[:, 0] / np.maximum(totals, 1e-10), _WEIGHT_FLOOR)
        weights /= np.bincount(self.states, weights)[self.states]
        has_enough_frames = counts >= _MIN_FRAMES
        return Gaussians(
            self.sizes,
            np.where(totals >= _MIN_FRAMES, weights, self.weights),
            np.where(has_enough_frames, means, self.means),
            np.where(
                has_enough_frames,
                np.maximum(variances, compute_variance_floor(sums)),
                self.variances,
            ),
        )

    def split(self, sizes: Ints) -> "Gaussians":
        """Splits each state's heaviest Gaussians, at most once each, to approach `sizes`."""
        by_weight = np.lexsort((-self.weights, self.states))
        ranks = np.empty_like(by_weight)
        ranks[by_weight] = np.arange(len(ranks)) - (np.cumsum(self.sizes) - self.sizes)[self.states]
        copies = 1 + (ranks < (sizes - self.sizes)[self.states])
        sources = np.repeat(np.arange(len(copies)), copies)
        signs = (copies[sources] - 1) * np.where(np.diff(sources, prepend=-1), 1, -1)
        return Gaussians(
            np.bincount(self.states[sources]),
            (self.weights / copies)[sources],
            self.means[sources] + 0.2 * signs[:, None] * np.sqrt(self.variances[sources]),
            self.variances[sources],
        )

    def adapt_means(self, sums: Doubles, relevance: float) -> "Gaussians":
        """Returns MAP-adapted means, in which the current means weigh `relevance` frames."""
        first_moments = sums[:, : self.means.shape[1]]
        return replace(
            self, means=(relevance * self.means + first_moments) / (relevance + sums[:, -1:])
        )
