"""Computes the affect study's results and records from its trials."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yeanay.study import sammon
from yeanay.study.affect_asr.dataset import ALL_EMOTIONS, Turns
from yeanay.study.affect_asr.trials import UNTRAINED_WHISPER, Trials
from yeanay.study.bootstrap import Bootstrap, FloatArray
from yeanay.study.columns import Indices
from yeanay.study.metrics import Metrics

_ADAPTATION_STRATEGIES = ("none", "chosen", "oracle", "pooled")
_MAX_SAMMON_SPEAKERS = 300


def compute_results(trials: Trials) -> Metrics:
    corpus, names = trials.experiment.corpus, [*trials.emotions, ALL_EMOTIONS]
    all_turns = np.arange(len(corpus))
    classifier_metrics = trials.experiment.compute_metrics(trials.emotion_predictions)

    def compute_matrix(
        experiment: str, models: Iterable[str], test: Indices = all_turns
    ) -> Metrics:
        return {
            model: _compute_accuracies(trials, trials.error_counts[experiment, model], test)
            for model in models
        }

    results = {
        "emotions": trials.emotions,
        "turns": len(corpus),
        "speakers": classifier_metrics["speakers"],
        "vocabulary": len(trials.dataset.lexicon),
        "word_accuracy": compute_matrix("acoustic", names),
        "by_test_group": {
            fold.name: compute_matrix("acoustic", names, fold.test) for fold in trials.folds
        },
        "equal_amounts": compute_matrix("equal", names),
        "adaptation": compute_matrix("adaptation", _ADAPTATION_STRATEGIES),
        "adaptation_gain": {
            strategy: _compute_gain(trials, strategy) for strategy in _ADAPTATION_STRATEGIES[1:]
        },
        "classifier_uar": classifier_metrics["uar"],
        "classifier": classifier_metrics,
        "language_model": {
            "word_accuracy": compute_matrix("language", names),
            "perplexity": {name: _compute_perplexities(trials, name) for name in names},
        },
        "training": trials.training_records,
        "skipped": trials.dataset.skip_messages,
    }
    if trials.options.whisper is not None:
        untrained_counts = trials.error_counts[UNTRAINED_WHISPER]
        results["whisper"] = {
            "untrained": _compute_accuracies(trials, untrained_counts, all_turns),
            "word_accuracy": compute_matrix("whisper", names),
        }
    return results


def _sum_by_emotion(trials: Trials, values: NDArray[Any], test: Indices) -> FloatArray:
    """Returns bootstrap sums of `values` over the `test` turns, of shape (samples, emotions)."""
    corpus = trials.experiment.corpus
    bootstrap, order = Bootstrap(corpus.speaker_ids[test]), np.argsort(corpus.labels)
    return bootstrap.sum_by_class(values[test], corpus.label_ids[test], len(order))[:, order]


def _compute_accuracies(trials: Trials, error_counts: NDArray[np.intp], test: Indices) -> Metrics:
    word_counts = _sum_by_emotion(trials, error_counts[:, 0], test)
    correct_counts = word_counts - _sum_by_emotion(trials, error_counts[:, 1:].sum(axis=1), test)
    with np.errstate(invalid="ignore"):
        accuracies = 100 * correct_counts / word_counts
    means = {
        "pooled": 100 * correct_counts.sum(axis=1) / word_counts.sum(axis=1),
        "unweighted": accuracies.mean(axis=1),
    }
    bootstrap = Bootstrap(trials.experiment.corpus.speaker_ids[test])
    by_emotion = dict(zip(trials.emotions, accuracies.T, strict=True))
    return {
        "tested_on": {name: float(samples[0]) for name, samples in by_emotion.items()},
        "tested_on_interval": {
            name: bootstrap.compute_interval(samples) for name, samples in by_emotion.items()
        },
    } | bootstrap.summarize(means)


def _compute_perplexities(trials: Trials, lm_name: str) -> Metrics:
    lengths = np.array([len(turn.words) + 1 for turn in trials.turns])  # with the sentence end
    log_probabilities, token_counts = (
        _sum_by_emotion(trials, values, np.arange(len(lengths)))[0]
        for values in (trials.log_probabilities[lm_name], lengths)
    )
    perplexities = np.exp(-log_probabilities / token_counts)
    return {
        "tested_on": dict(zip(trials.emotions, perplexities.tolist(), strict=True)),
        "pooled": float(np.exp(-log_probabilities.sum() / token_counts.sum())),
        "unweighted": float(perplexities.mean()),
    }


def _compute_gain(trials: Trials, strategy: str) -> Metrics:
    """Returns the gain in pooled accuracy over no adaptation, in percentage points."""
    before, after = (trials.error_counts["adaptation", name] for name in ("none", strategy))
    bootstrap = Bootstrap(trials.experiment.corpus.speaker_ids)
    gains = 100 * bootstrap.sum((before - after).sum(axis=1)) / bootstrap.sum(before[:, 0])
    return {"points": float(gains[0]), "interval": bootstrap.compute_interval(gains)}


def analyze_acoustic_space(turns: Turns, emotions: list[str]) -> tuple[list[Metrics], Metrics]:
    """Returns the rows of sammon.csv, and the statistics of each emotion in the Sammon map."""
    speakers = sorted({turn.speaker for turn in turns})
    sampled_speakers = set(speakers[:: -(-len(speakers) // _MAX_SAMMON_SPEAKERS)])
    frames = defaultdict(list)
    for turn in turns:
        if turn.speaker in sampled_speakers and len(turn.cepstra):
            frames[turn.speaker, turn.emotion].append(turn.cepstra)
    means = np.array([np.concatenate(rows).mean(0, np.float64) for rows in frames.values()])
    coordinates, stress = sammon.compute_sammon_map(means)
    classes = np.array([emotion for _, emotion in frames])
    masks = {name: classes == name for name in emotions if name in classes}
    statistics = {
        name: {
            "spread": sammon.compute_spread(coordinates[mask]),
            "spread_in_mfccs": sammon.compute_spread(means[mask]),
            "from_centre": float(np.linalg.norm(coordinates[mask].mean(0) - coordinates.mean(0))),
            "overlap": sammon.compute_overlap(coordinates[mask], coordinates[~mask]),
            "covers": {
                other: sammon.compute_overlap(coordinates[mask], coordinates[other_mask])
                for other, other_mask in masks.items()
            },
        }
        for name, mask in masks.items()
    }
    points = [
        {"speaker": speaker, "emotion": emotion, "x": x, "y": y}
        | {f"mfcc_{index}": value for index, value in enumerate(mean)}
        for (speaker, emotion), (x, y), mean in zip(
            frames, coordinates.tolist(), means.tolist(), strict=True
        )
    ]
    return points, {"stress": stress, "emotions": statistics}


def build_turn_records(trials: Trials) -> list[Metrics]:
    return [
        trials.experiment.describe_clip(turn.index)
        | {
            "group": turn.group,
            "emotion": turn.emotion,
            "chosen": trials.predicted_emotions[turn.index],
            "words": int(trials.error_counts["acoustic", ALL_EMOTIONS][turn.index, 0]),
        }
        | {
            f"errors {experiment}: {model}": int(counts[turn.index, 1:].sum())
            for (experiment, model), counts in trials.error_counts.items()
        }
        for turn in trials.turns
    ]
