"""Classifier predictions, and their metrics in percent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from yeanay.study.bootstrap import Bootstrap, FloatArray
from yeanay.study.columns import Column, Indices, Mask, group_indices
from yeanay.study.selection import Corpus

Metrics = dict[str, Any]  # part of results.json


@dataclass(frozen=True)
class Predictions:
    """Parallel arrays with one row for each classification. A clip may occur more than once.

    Attributes:
        clips: The clip's index in the corpus.
        fold_names: The name of the split in which the clip was tested.
        label_ids: The predicted label's index; the number of labels for a clip without speech.
        margins: The highest label probability minus the second highest.
        confidences: The classifier's confidence.
    """

    clips: Indices
    fold_names: Column
    label_ids: Indices
    margins: FloatArray
    confidences: FloatArray

    @classmethod
    def from_probabilities(
        cls,
        probabilities: FloatArray,
        has_speech: Mask,
        confidences: ArrayLike,
        clips: Indices,
        fold_name: str,
    ) -> "Predictions":
        """Builds one fold's predictions from `probabilities` of shape (clips, labels)."""
        second, first = np.sort(probabilities)[:, -2:].T
        margins = (first - second) / np.maximum(probabilities.sum(axis=1), 1e-30)
        return cls(
            clips,
            np.full(len(clips), fold_name, object),
            np.where(has_speech, probabilities.argmax(axis=1), probabilities.shape[1]),
            np.where(has_speech, margins, 0),
            np.asarray(confidences, float),
        )

    @classmethod
    def concatenate(cls, batches: Iterable["Predictions"]) -> "Predictions":
        batches = list(batches)
        return cls(*(np.concatenate([getattr(b, f.name) for b in batches]) for f in fields(cls)))

    def __getitem__(self, rows: ArrayLike) -> "Predictions":
        return Predictions(*(getattr(self, field.name)[rows] for field in fields(self)))

    def group_by(self, column: Column) -> dict[str, "Predictions"]:
        """Groups the rows by `column`, which has a value for every clip of the corpus."""
        return {value: self[rows] for value, rows in group_indices(column[self.clips]).items()}

    def is_accepted(self, threshold: float, label_count: int) -> Mask:
        """Returns which rows have speech and a margin of at least `threshold`."""
        return (self.margins >= threshold) & (self.label_ids < label_count)


def compute_metrics(
    corpus: Corpus,
    predictions: Predictions,
    threshold: float = 0,
    is_detected_live: Mask | None = None,
) -> Metrics:
    """Computes classification metrics in percent, with 95% intervals over speakers.

    Only `accepted_*` and `rejection` depend on `threshold`. The other metrics reject nothing, and
    count a clip without speech as an error. `live_uar` also counts the clips for which
    `is_detected_live` is false as errors. Macro averages are over the labels that occur.
    """
    label_count, true_ids = len(corpus.labels), corpus.label_ids[predictions.clips]
    bootstrap, present_ids = Bootstrap(corpus.speaker_ids[predictions.clips]), np.unique(true_ids)
    is_correct = predictions.label_ids == true_ids
    is_accepted = predictions.is_accepted(threshold, label_count)

    def count_by_label(weights: ArrayLike, label_ids: Indices = true_ids) -> FloatArray:
        return bootstrap.sum_by_class(weights, label_ids, label_count + 1)[:, present_ids]

    ones = np.ones(len(true_ids))
    total, correct, accepted, accepted_correct = map(
        count_by_label, (ones, is_correct, is_accepted, is_correct & is_accepted)
    )
    predicted = count_by_label(ones, predictions.label_ids)
    with np.errstate(invalid="ignore"):
        recalls = correct / total
        fractions = {
            "uar": recalls.mean(axis=1),
            "macro_f1": (2 * correct / (total + predicted)).mean(axis=1),
            "accuracy": correct.sum(axis=1) / total.sum(axis=1),
            "accepted_uar": (accepted_correct / accepted).mean(axis=1),
            "accepted_accuracy": accepted_correct.sum(axis=1) / accepted.sum(axis=1),
            "rejection": 1 - accepted.sum(axis=1) / total.sum(axis=1),
        }
        if is_detected_live is not None:
            is_detected = is_detected_live[predictions.clips]
            fractions["live_uar"] = (count_by_label(is_correct & is_detected) / total).mean(axis=1)
            fractions["missed_live"] = bootstrap.sum(~is_detected) / total.sum(axis=1)
    label_recalls = {
        corpus.labels[label_id]: 100 * samples
        for label_id, samples in zip(present_ids.tolist(), recalls.T, strict=True)
    }
    return {
        "clips": len(np.unique(predictions.clips)),
        "speakers": bootstrap.speaker_count,
        **bootstrap.summarize({name: 100 * samples for name, samples in fractions.items()}),
        "recall": {label: float(samples[0]) for label, samples in label_recalls.items()},
        "recall_interval": {
            label: bootstrap.compute_interval(samples) for label, samples in label_recalls.items()
        },
    }


def compute_confusion(corpus: Corpus, predictions: Predictions) -> Indices:
    """Returns counts by (true label, predicted label). An extra last column is for no speech."""
    counts = np.zeros((len(corpus.labels), len(corpus.labels) + 1), np.intp)
    np.add.at(counts, (corpus.label_ids[predictions.clips], predictions.label_ids), 1)
    return counts


def compute_uar_and_accuracy(corpus: Corpus, predictions: Predictions) -> tuple[float, float]:
    counts = compute_confusion(corpus, predictions)
    correct, totals = counts.diagonal(), counts.sum(axis=1)
    recalls = correct[totals > 0] / totals[totals > 0]
    return 100 * float(recalls.mean()), 100 * float(correct.sum() / totals.sum())


def compute_speaker_uars(corpus: Corpus, predictions: Predictions) -> dict[str, float]:
    """Returns the UAR of each speaker who was tested on at least two labels."""
    return {
        speaker: compute_uar_and_accuracy(corpus, subset)[0]
        for speaker, subset in predictions.group_by(corpus.speakers).items()
        if len(set(corpus.label_ids[subset.clips])) > 1
    }


def compute_sample_std(values: Sequence[float]) -> float:
    """Returns the sample standard deviation, or NaN for a single value."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else np.nan
