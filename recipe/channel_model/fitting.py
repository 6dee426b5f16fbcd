"""Fits the channel model that cpp/src/speakers/channel_model.hpp defines."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from recipe.channel_model.embeddings import (
    CALIBRATION_CLIP_COUNTS,
    Arrays,
    load_calibration_voices,
    load_training_voices,
)
from recipe.settings import SPEAKER_ID_SETTINGS
from recipe.sources import Directories
from yeanay import _core
from yeanay.listening.model import Model
from yeanay.training.tensors import Tensors, make_scalar_tensors

type Doubles = NDArray[np.float64]

_RANK, _RIDGE = 48, 0.004
_MIN_EVIDENCE = 0.03  # any other voice has a little, so counting it would favour impostors
_INVERTED_VARIANTS = (1, 2)  # a speaker may also enroll through a telephone, or in a room
# The variants of the enrollment and of the test, and the weight of that condition's hit rate.
_CONDITIONS = ((0, 0, 3), *((0, variant, 1) for variant in range(1, 7)), (1, 0, 0.5), (2, 0, 0.5))
_FALSE_ACCEPT_RATE = 0.08  # per enrolled speaker, in the first condition
_MAX_TRIAL_COUNT, _STEP_COUNT = 2000, 80


class ChannelRegression(NamedTuple):
    basis: Doubles  # (rank, dimensions)
    weights: Doubles  # (channels, rank + 1, dimensions); the last row is the intercept

    def predict_offsets(self, centroids: Doubles) -> Doubles:
        """Returns (speakers, channels, dimensions)."""
        inputs = np.c_[centroids @ self.basis.T, np.ones(len(centroids))]
        return np.einsum("sr,crd->scd", inputs, self.weights)


def fit_regression(voices: Doubles) -> ChannelRegression:
    """Regresses each channel's change of an embedding on the embedding's principal components."""
    basis = np.linalg.eigh(np.cov(voices[:, 0].T))[1].T[-_RANK:]
    pairs = [(0, variant) for variant in range(1, voices.shape[1])]
    weights = []
    for source, target in pairs + [(variant, 0) for variant in _INVERTED_VARIANTS]:
        inputs = np.c_[voices[:, source] @ basis.T, np.ones(len(voices))]
        ridge = np.diag([_RIDGE * len(voices)] * _RANK + [0])
        offsets = voices[:, target] - voices[:, source]
        weights.append(np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ offsets))
    return ChannelRegression(basis, np.array(weights))


def _normalize(vectors: Doubles) -> Doubles:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def compute_similarities(
    regression: ChannelRegression, centroids: Doubles, voices: Doubles
) -> Doubles:
    """Returns (voices, speakers, 1 + channels): cosines to each centroid, and in each channel."""
    references = centroids[:, None] + regression.predict_offsets(centroids)
    return np.inner(voices, _normalize(np.concatenate([centroids[:, None], references], axis=1)))


def _make_trials(regression: ChannelRegression, corpus: Arrays) -> list[torch.Tensor]:
    """Returns the target and the impostor trials, each of shape (conditions, trials, features).

    The features are the change of the threshold with duration, and then the similarities.
    """
    _, speakers, counts = np.unique(corpus["speaker"], return_inverse=True, return_counts=True)
    clip_ranks = np.concatenate([np.arange(count) for count in counts])
    is_lesson = clip_ranks < np.maximum(counts // 3, 5)[speakers]
    voices, seconds = corpus["voice"], corpus["seconds"][~is_lesson].clip(0.5, 4)
    centroids = np.array([voices[is_lesson & (speakers == i)].mean(0) for i in range(len(counts))])
    shifts, features = SPEAKER_ID_SETTINGS["per_octave"] * np.log2(seconds / 2), []
    for enrolled, tested, _ in _CONDITIONS:
        scores = compute_similarities(
            regression, centroids[:, enrolled], voices[~is_lesson, tested]
        )
        features.append(np.dstack([shifts[:, [tested] * len(counts)], scores]))
    trials = torch.tensor(np.array(features), dtype=torch.float32).flatten(1, 2)
    is_target, rng = speakers[~is_lesson, None] == np.arange(len(counts)), np.random.default_rng(0)
    return [
        trials[:, rng.permutation(np.flatnonzero(mask))[:_MAX_TRIAL_COUNT]]
        for mask in (is_target, ~is_target)
    ]


def _score_trials(trials: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
    shift, plain = trials[..., :2].unbind(-1)
    evidence = (gains * (trials[..., 2:] - plain[..., None])).amax(-1)
    return plain + (evidence - _MIN_EVIDENCE).relu() - shift


def _find_threshold(impostor_scores: torch.Tensor) -> torch.Tensor:
    """Returns a smoothed quantile of the first condition's scores."""
    levels = 1 - _FALSE_ACCEPT_RATE * torch.linspace(0.75, 1.25, 21)
    return impostor_scores[0].quantile(levels).mean()


def _fit_gains(corpora: list[list[torch.Tensor]]) -> tuple[Doubles, float]:
    """Returns the channels' gains, and the offset of the similarity.

    They maximise the hit rate, while no condition accepts more impostors than the first does, and
    the first no more than the plain similarity does at the same threshold.
    """
    log_gains = torch.zeros(corpora[0][0].shape[-1] - 2, requires_grad=True)
    optimizer = torch.optim.Adam([log_gains], 0.05)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, _STEP_COUNT)
    condition_weights = torch.tensor([condition[2] for condition in _CONDITIONS])
    for _ in range(_STEP_COUNT):
        hits, false_accepts, offsets = [], [], []
        for trials in corpora:
            targets, impostors = (_score_trials(part, log_gains.exp()) for part in trials)
            threshold = _find_threshold(impostors)
            hits.append(torch.sigmoid(40 * (targets - threshold)).mean(1))
            false_accepts.append(torch.sigmoid(100 * (impostors - threshold)).mean(1))
            offsets.append(_find_threshold(trials[1][..., 1] - trials[1][..., 0]) - threshold)
        hit_rates, accept_rates = torch.stack(hits).mean(0), torch.stack(false_accepts).mean(0)
        loss = 100 * (accept_rates - accept_rates[0]).relu().square().sum()
        loss += 0.002 * log_gains.square().sum()
        loss -= hit_rates @ condition_weights / condition_weights.sum()
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
    return log_gains.detach().exp().numpy(), torch.stack(offsets).mean().item()


def refit_channel_model(model: Model, directories: Directories) -> Model:
    """Returns the model with "channels." tensors that are fitted to its speaker embedding."""
    regression = fit_regression(load_training_voices(model, directories).astype(float))
    corpora = [
        _make_trials(regression, load_calibration_voices(model, directories, corpus))
        for corpus in CALIBRATION_CLIP_COUNTS
    ]
    gains, offset = _fit_gains(corpora)
    scales = np.abs(regression.weights).max(axis=2) / 127
    fitted: Tensors = {
        "channels.basis": regression.basis.astype(np.float16),
        "channels.weights": (regression.weights / scales[..., None]).round().astype(np.int8),
        "channels.scales": scales.astype(np.float32),
        "channels.gains": gains.astype(np.float32),
        **make_scalar_tensors({"channels.min_evidence": _MIN_EVIDENCE, "channels.offset": offset}),
    }
    settings, tensors = _core.parse(model.to_bytes(), "feedback")
    return Model.from_bytes(_core.serialise("feedback", settings, tensors | fitted))
