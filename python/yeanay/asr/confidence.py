"""Word confidence, and the mismatch between a transcript and its audio.

A frame's gap is the best state's score minus the aligned state's, divided by the mean difference
between the best and the average state's score. Gaps are therefore unitless, and comparable between
acoustic models.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from yeanay._core import PHONE_STATES
from yeanay.asr.hmm import Pronunciations, Topology
from yeanay.asr.types import Doubles, Ints, Rows

_PRIOR_WORDS = 30  # the weight of the prior coefficients, in words
# The rejection threshold lies this fraction of the way from the median mismatch of correct
# transcripts to that of wrong ones, and at least this many deviations above the former.
_THRESHOLD_POSITION, _MIN_THRESHOLD_DEVIATIONS = 0.45, 3


def compute_score_scale(scores: Rows) -> float:
    """Returns the mean difference between the best and the average state, over speech frames."""
    is_speech = scores.argmax(axis=1) >= PHONE_STATES
    speech_scores = scores[is_speech] if is_speech.any() else scores
    return max(float(np.mean(speech_scores.max(axis=1) - speech_scores.mean(axis=1))), 1e-6)


@dataclass(frozen=True, eq=False)
class Alignment:
    """A forced alignment of a word sequence with an utterance."""

    nodes: NDArray[np.void]  # the graph's node at each frame
    gaps: Rows
    speech_frame_count: int  # speech by either the path or the best state

    @classmethod
    def align(
        cls,
        topology: Topology,
        words: Sequence[Pronunciations],
        scores: Rows,
        path_scores: Rows | None = None,
    ) -> "Alignment | None":
        """Returns None if no path exists. The path is chosen by `path_scores`, if given."""
        graph = topology.build_graph(words)
        occupancies = topology.find_best_path(graph, scores if path_scores is None else path_scores)
        if not len(occupancies):
            return None
        best, frames = scores.argmax(axis=1), np.arange(len(scores))
        gaps = (scores[frames, best] - scores[frames, occupancies["state"]]) / compute_score_scale(
            scores
        )
        speech_frame_count = np.count_nonzero(
            np.maximum(best, occupancies["state"]) >= PHONE_STATES
        )
        return cls(graph.nodes[occupancies["node"]], gaps, int(speech_frame_count))

    @property
    def mismatch(self) -> float:
        """The total gap per frame of speech."""
        return float(self.gaps.sum()) / max(self.speech_frame_count, 1)

    @cached_property
    def phones(self) -> Ints:
        """The half-open frame range of each non-silence phone, of shape (phones, 2)."""
        boundaries = np.flatnonzero(np.diff(self.nodes["position"]) < 0) + 1
        ranges = np.c_[np.r_[0, boundaries], np.r_[boundaries, len(self.nodes)]]
        word_indices: Ints = self.nodes["word"]
        first_frames: Ints = ranges[:, 0]
        return ranges[word_indices[first_frames] >= 0]

    @cached_property
    def _word_start_indices(self) -> Ints:
        word_indices: Ints = self.nodes["word"][self.phones[:, 0]]
        return np.flatnonzero(np.diff(word_indices, prepend=-1))

    @property
    def words(self) -> Ints:
        """The half-open frame range of each word, of shape (words, 2)."""
        ends = np.maximum.reduceat(self.phones[:, 1], self._word_start_indices)
        return np.c_[self.phones[self._word_start_indices, 0], ends]

    def compute_confidence_features(self) -> Doubles:
        """Returns one row of features per word.

        The columns are 1, the mean and maximum gap of its phones, the utterance's mismatch, the log
        of its phone count, and the fraction of its phones that have the minimum duration.
        """
        (starts, ends), word_starts = self.phones.T, self._word_start_indices
        totals = np.r_[0, np.cumsum(self.gaps, dtype=np.float64)]
        gaps = np.sqrt((totals[ends] - totals[starts]).clip(0) / (ends - starts))
        counts = np.diff(word_starts, append=len(gaps))
        columns = [
            np.ones(len(counts)),
            np.add.reduceat(gaps, word_starts) / counts,
            np.maximum.reduceat(gaps, word_starts),
            np.full(len(counts), self.mismatch**0.5),
            np.log(counts),
            np.add.reduceat(1.0 * (ends - starts == PHONE_STATES), word_starts) / counts,
        ]
        return np.stack(columns, axis=1)


def append_posterior_features(features: Doubles, posteriors: Rows) -> Doubles:
    """Appends the decoder's logit for each word, and the mean logit of its neighbours."""
    probabilities = posteriors.astype(np.float64).clip(1e-3, 1 - 1e-3)
    logits = np.log(probabilities / (1 - probabilities))
    padded = np.r_[logits[:1], logits, logits[-1:]]
    return np.c_[features, logits, (padded[:-2] + padded[2:]) / 2]


def predict_logistic(features: Doubles, coefficients: Sequence[float]) -> Doubles:
    return 0.5 + 0.5 * np.tanh(features @ np.array(coefficients) / 2)


def fit_logistic(
    features: Doubles, is_correct: NDArray[np.bool_], prior: Sequence[float]
) -> tuple[float, ...]:
    """Fits logistic regression by Newton's method, regularised towards the `prior` coefficients."""
    coefficients = np.array(prior)
    # The prior acts like `_PRIOR_WORDS` more such words, and barely constrains the intercept.
    covariance = np.cov(features.T, bias=True) if len(features) > 1 else 0
    prior_precision = _PRIOR_WORDS / 4 * covariance + 0.05 * np.eye(len(prior))
    for _ in range(25):
        probabilities = predict_logistic(features, coefficients.tolist())
        gradient = features.T @ (is_correct - probabilities) - prior_precision @ (
            coefficients - prior
        )
        hessian = (
            features.T * np.maximum(probabilities * (1 - probabilities), 0.02)
        ) @ features + prior_precision
        coefficients += np.linalg.solve(hessian, gradient)
    return tuple(coefficients.tolist())


def estimate_mismatch_threshold(correct: Sequence[float], wrong: Sequence[float]) -> float | None:
    """Returns the rejection threshold, or None with fewer than 5 mismatches of either kind.

    `correct` holds the mismatches of mostly correct transcripts, and `wrong` those of swapped ones.
    """
    if min(len(correct), len(wrong)) < 5:
        return None
    median = float(np.median(correct))
    deviation = 1.48 * float(np.median(np.abs(np.subtract(correct, median))))
    return median + max(
        _THRESHOLD_POSITION * (float(np.median(wrong)) - median),
        _MIN_THRESHOLD_DEVIATIONS * deviation,
    )


@dataclass(frozen=True)
class Calibration:
    """Logistic coefficients for word confidence. The defaults are near the bundled recogniser's."""

    aligned: tuple[float, ...] = (6.0, -14.5, -2.3, 8.2, 0.0, 2.2)
    decoded: tuple[float, ...] = (1.8, -3.1, -2.7, -6.1, 0.9, 0.2, 0.24, 0.19)
    misfit_limit: float | None = None  # a transcript with a higher mismatch is rejected
