"""Calibration of the tone classifier on held-out corpora: python bench/confidence.py"""

from collections.abc import Iterator

import numpy as np

import yeanay
from leave_one_corpus_out import (
    ALL_LABELS,
    FEEDBACK,
    adapt_model,
    make_speaker_splits,
    train_without_corpus,
)
from shared import TEST_CORPORA, print_table

LESSON_COUNTS = (0, 1, 5)
Predictions = list[tuple[yeanay.Event, str]]


def predict_test_events(name: str, lesson_count: int) -> Predictions:
    """Returns each test event and its true label, after `lesson_count` lessons per label."""
    model, predictions = train_without_corpus(name), []
    for speaker in make_speaker_splits(name, "clean", dict.fromkeys(ALL_LABELS, LESSON_COUNTS[-1])):
        lessons, tests = speaker.split(dict.fromkeys(ALL_LABELS, lesson_count))
        adapted_model = adapt_model(model, lessons)
        predictions += [(adapted_model.classify(event), label) for event, label in tests]
    return predictions


def compute_calibration_error(predictions: Predictions) -> float:
    """Returns the expected calibration error of `confidence`, over ten equal-width bins."""
    confidence = np.array([event.confidence for event, _ in predictions])
    is_correct = np.array([event.leaning == label for event, label in predictions])
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, is_correct - confidence)).sum() / len(predictions)


def compute_percent(flags: list[bool]) -> float:
    return 100 * np.mean(flags) if flags else np.nan


def score_at_default_threshold(predictions: Predictions) -> list[float]:
    feedback = [(event, label) for event, label in predictions if label in FEEDBACK]
    return [
        compute_percent(
            [event.label in FEEDBACK for event, label in predictions if label == "neutral"]
        ),
        compute_percent([event.label == label for event, label in feedback]),
        compute_percent(
            [event.label in FEEDBACK and event.label != label for event, label in feedback]
        ),
    ]


def iter_accuracy_by_threshold(predictions: Predictions) -> Iterator[str]:
    for threshold in (0, 0.5, 0.6, 0.7, 0.8, 0.9):
        is_correct = [
            event.leaning == label for event, label in predictions if event.confidence >= threshold
        ]
        yield (
            f"{compute_percent(is_correct):.0f} ({100 * len(is_correct) / len(predictions):.0f})"
            if len(is_correct) >= 100
            else "-"
        )


def main() -> None:
    results = {
        lesson_count: {name: predict_test_events(name, lesson_count) for name in TEST_CORPORA}
        for lesson_count in LESSON_COUNTS
    }
    errors = {
        lesson_count: list(map(compute_calibration_error, by_corpus.values()))
        for lesson_count, by_corpus in results.items()
    }
    print_table(
        ["Calibration error after lessons of each label", *TEST_CORPORA, "Mean"],
        (
            [lesson_count, *(f"{error:.3f}" for error in [*by_corpus, np.mean(by_corpus)])]
            for lesson_count, by_corpus in errors.items()
        ),
    )
    print_table(
        ["Lessons", "Neutral taken as feedback, %", "Feedback right, %", "Feedback reversed, %"],
        (
            [
                lesson_count,
                *np.mean(
                    [score_at_default_threshold(predictions) for predictions in by_corpus.values()],
                    axis=0,
                ),
            ]
            for lesson_count, by_corpus in results.items()
        ),
    )
    pooled = {
        lesson_count: [pair for predictions in by_corpus.values() for pair in predictions]
        for lesson_count, by_corpus in results.items()
    }
    print_table(
        ["Accuracy (% accepted) at threshold", "0", "0.5", "0.6", "0.7", "0.8", "0.9"],
        (
            [f"{lesson_count} lessons", *iter_accuracy_by_threshold(predictions)]
            for lesson_count, predictions in pooled.items()
        ),
    )
    print_table(
        ["Lessons", "Accuracy of the leaning on utterances under a second, %"],
        (
            [
                lesson_count,
                compute_percent(
                    [e.leaning == label for e, label in predictions if e.end - e.start < 1]
                ),
            ]
            for lesson_count, predictions in pooled.items()
        ),
    )


if __name__ == "__main__":
    main()
