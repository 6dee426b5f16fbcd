"""Confidence intervals from a cluster bootstrap over speakers."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from yeanay.study.columns import Indices

FloatArray = NDArray[np.float64]
RESAMPLE_COUNT = 2000


class Bootstrap:
    """Resamples speakers with replacement, for any statistic that is a function of sums over clips.

    Every sum has a leading axis of samples. Sample 0 is the original data, and the other
    `RESAMPLE_COUNT` are resamples.

    Args:
        speaker_ids: The speaker of each clip.
    """

    def __init__(self, speaker_ids: ArrayLike) -> None:
        self._speaker_ids = np.unique(speaker_ids, return_inverse=True)[1]
        self.speaker_count = int(self._speaker_ids.max()) + 1

    def sum_by_class(
        self, values: ArrayLike, class_ids: Indices | int, class_count: int
    ) -> FloatArray:
        """Sums the clips' `values` within each class. The result's shape is (samples, classes)."""
        bins = self._speaker_ids * class_count + class_ids
        sums = np.bincount(bins, np.asarray(values, float), self.speaker_count * class_count)
        return _draw_resamples(self.speaker_count) @ sums.reshape(self.speaker_count, class_count)

    def sum(self, values: ArrayLike) -> FloatArray:
        """Sums the clips' `values` in each sample."""
        return self.sum_by_class(values, 0, 1)[:, 0]

    def summarize(self, statistics: Mapping[str, FloatArray]) -> dict[str, Any]:
        """Returns each statistic's point estimate as `NAME` and its interval as `NAME_interval`."""
        summary: dict[str, Any] = {}
        for name, samples in statistics.items():
            summary |= {name: float(samples[0]), f"{name}_interval": self.compute_interval(samples)}
        return summary

    def compute_interval(self, samples: FloatArray) -> list[float]:
        """Returns the 95% expanded percentile interval, or NaNs for fewer than two speakers.

        Plain percentiles are too narrow for few speakers, so Student's t widens them.
        """
        samples, count = samples[1:][np.isfinite(samples[1:])], self.speaker_count
        if count < 2 or not len(samples):
            return [np.nan, np.nan]
        tail = special.ndtr(np.sqrt(count / (count - 1)) * special.stdtrit(count - 1, 0.025))
        return np.quantile(samples, [tail, 1 - tail]).tolist()


@lru_cache(maxsize=8)
def _draw_resamples(speaker_count: int) -> FloatArray:
    """Returns each speaker's draw count, of shape (samples, speakers). Row 0 is all ones."""
    probabilities = [1 / speaker_count] * speaker_count
    counts = np.random.default_rng(0).multinomial(speaker_count, probabilities, RESAMPLE_COUNT)
    return np.vstack([np.ones(speaker_count), counts])
