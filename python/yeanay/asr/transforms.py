"""Linear feature transforms: LDA, MLLT and per-speaker fMLLR."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from yeanay import _core
from yeanay.asr.gaussians import Gaussians, compute_mean_and_variance
from yeanay.asr.hmm import Hmms, select_speech
from yeanay.asr.types import Doubles, Ints, Occupancies, Rows, sum_by

_SWEEPS = 10
_PRIOR_FRAMES = 200  # the weight of the identity prior, in frames


def compute_context_indices(frame_count: int, offsets: Sequence[int]) -> Ints:
    """Returns indices of shape (frames, offsets), clamped to the first and last frame."""
    return np.clip(np.arange(frame_count)[:, None] + offsets, 0, frame_count - 1)


def splice_frames(rows: Rows, offsets: Sequence[int]) -> Rows:
    """Concatenates each row's neighbours at `offsets`."""
    return rows[compute_context_indices(len(rows), offsets)].reshape(
        len(rows), len(offsets) * rows.shape[1]
    )


def apply_affine(rows: Rows, transform: Doubles | None) -> Rows:
    """x -> A x + b, for `transform` [A b]. None is the identity."""
    if transform is None:
        return rows
    single = transform.astype(np.float32)
    return rows @ single[:, :-1].T + single[:, -1]


def estimate_lda(
    aligned: Iterable[tuple[Rows, Occupancies]], state_count: int, dimension: int
) -> Doubles:
    """Returns the projection that best separates the states, with unit within-state variance."""
    scatter: Doubles = np.zeros(())
    sums: Doubles = np.zeros(())
    counts = np.zeros(state_count)
    for rows, occupancies in aligned:
        rows = rows[occupancies["frame"]]
        scatter = scatter + rows.T @ rows
        sums = sums + sum_by(occupancies["state"], rows, state_count)
        counts += np.bincount(occupancies["state"], minlength=state_count)
    explained = sums.T @ (sums / np.maximum(counts, 1)[:, None]) / counts.sum()
    mean = sums.sum(0) / counts.sum()
    within = scatter / counts.sum() - explained + 1e-4 * np.eye(mean.size)
    whiten = np.linalg.inv(np.linalg.cholesky(within))
    directions = np.linalg.eigh(whiten @ (explained - np.outer(mean, mean)) @ whiten.T)[1]
    return directions[:, ::-1][:, :dimension].T @ whiten


def _concatenate_utterances(
    aligned: Iterable[tuple[Rows, Occupancies]],
) -> tuple[Rows, Occupancies]:
    """Utterances as one."""
    chunks, paths, start = [], [], 0
    for rows, occupancies in aligned:
        chunks.append(rows)
        paths.append(occupancies.copy())
        paths[-1]["frame"] += start
        start += len(rows)
    return np.concatenate(chunks), np.concatenate(paths)


def estimate_mllt(
    hmms: Hmms, groups: Iterable[Iterable[tuple[Rows, Occupancies]]]
) -> tuple[Hmms, Doubles]:
    """Returns the transformed models, and the square matrix that best suits diagonal Gaussians."""
    gaussians = hmms.gaussians
    sums, quadratic = gaussians.allocate_sums(), np.zeros(())
    for rows, occupancies in map(_concatenate_utterances, groups):
        gaussians.core.accumulate(rows, occupancies, sums)
        quadratic = quadratic + gaussians.core.transform_statistics(rows, rows, occupancies)[0]
    # Sums about zero become sums about each Gaussian's new mean.
    counts, means = sums[:, -1], compute_mean_and_variance(sums)[0]
    for row, precisions in zip(quadratic, 1 / gaussians.variances.T, strict=True):
        row[:-1, :-1] -= (means.T * counts * precisions) @ means
        row[-1, :-1] = row[:-1, -1] = 0
    matrix = _core.solve_transform(quadratic, np.zeros(quadratic.shape[:2]), counts.sum(), _SWEEPS)
    matrix = matrix[:, :-1]
    return replace(hmms, gaussians=replace(gaussians, means=gaussians.means @ matrix.T)), matrix


class FmllrEstimator:
    """Estimates the affine transform that maximises the likelihood of a speaker's features."""

    def __init__(self, gaussians: Gaussians) -> None:
        self._gaussians = gaussians

    @cached_property
    def _prior(self) -> tuple[Doubles, Doubles]:
        """The expected statistics of one frame from the Gaussians, whose optimum is the
        identity.
        """
        gaussians = self._gaussians
        weights = gaussians.weights / gaussians.weights.sum()
        centres = np.c_[gaussians.means, np.ones(len(weights))]
        variances = np.c_[gaussians.variances, np.zeros(len(weights))]
        precisions = weights / gaussians.variances.T
        quadratic = [
            (centres.T * precision) @ centres + np.diag(precision @ variances)
            for precision in precisions
        ]
        return np.array(quadratic), (precisions * gaussians.means.T) @ centres

    def estimate(
        self, aligned: Iterable[tuple[Rows, Occupancies]], previous: Doubles | None
    ) -> Doubles:
        """Estimates from the speech frames of unadapted features, given the `previous` estimate."""
        rows, occupancies = _concatenate_utterances(aligned)
        occupancies = select_speech(occupancies)
        adapted = apply_affine(rows, previous)
        statistics = self._gaussians.core.transform_statistics(adapted, rows, occupancies)
        quadratic, linear = (
            observed + _PRIOR_FRAMES * prior
            for observed, prior in zip(statistics, self._prior, strict=True)
        )
        frame_count = float(occupancies["weight"].sum()) + _PRIOR_FRAMES
        return _core.solve_transform(quadratic, linear, frame_count, _SWEEPS)
