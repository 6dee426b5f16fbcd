"""Adaptation to a new speaker of a held-out corpus, against baselines: python bench/teaching.py

The metric is feedback UAR by the sign of the score, averaged over speakers and then corpora. As in
`yeanay study teaching`, every point of a curve uses the same speakers and test clips.
"""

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
from shared import TEST_CORPORA, compute_uar, print_table

LESSON_COUNTS = (0, 1, 3, 5)


def score_by_sign(model: yeanay.Model, tests: list) -> float:
    tests = [(event, label) for event, label in tests if label in FEEDBACK]
    signs = np.sign([model.classify(event).score for event, _ in tests])
    return compute_uar(np.array([1 if label == "positive" else -1 for _, label in tests]), signs)


def compute_learning_curve(
    name: str, condition: str, method: str = "yeanay", rule: str = "ridge"
) -> list[float]:
    model, scores = train_without_corpus(name, method), []
    speakers = make_speaker_splits(
        name, condition, dict.fromkeys(FEEDBACK, LESSON_COUNTS[-1]), method
    )
    for count in LESSON_COUNTS:
        splits = [speaker.split(dict.fromkeys(FEEDBACK, count)) for speaker in speakers]
        scores.append(
            np.mean(
                [
                    score_by_sign(adapt_model(model, lessons, rule), tests)
                    for lessons, tests in splits
                ]
            )
        )
    return scores


def format_scores(scores) -> str:
    return " / ".join(f"{score:.1f}" for score in scores)


def iter_learning_curve_rows() -> Iterator[list[str]]:
    for title, method, rule in (
        ("yeanay", "yeanay", "ridge"),
        ("yeanay, momentum rule", "yeanay", "momentum"),
        ("openSMILE eGeMAPS", "eGeMAPS", "ridge"),
        ("Whisper-base, layers 1 and 2", "Whisper", "ridge"),
    ):
        scores = np.array(
            [
                [
                    compute_learning_curve(name, condition, method, rule)
                    for condition in ("clean", "rooms")
                ]
                for name in TEST_CORPORA
            ]
        )
        yield [title, *map(format_scores, scores.mean(axis=0))]
        if title == "yeanay":
            yield from (
                [f"- on {name}", *map(format_scores, row)]
                for name, row in zip(TEST_CORPORA, scores, strict=True)
            )


def compute_recalls(counts: dict[str, int], label_noise: float = 0) -> list[float]:
    """Returns each label's recall by `leaning`, and the UAR, after `counts` lessons per label."""
    random, recalls = np.random.default_rng(0), []
    for name in ("banglaser", "ravdess", "cremad"):  # those with enough clips of every label
        model, hits = train_without_corpus(name), {label: [] for label in ALL_LABELS}
        for speaker in make_speaker_splits(
            name, "clean", {"positive": 5, "negative": 10, "neutral": 5}
        ):
            lessons, tests = speaker.split(counts)
            lessons = [
                (
                    event,
                    random.choice([other for other in ALL_LABELS if other != label])
                    if random.random() < label_noise
                    else label,
                )
                for event, label in lessons
            ]
            adapted_model = adapt_model(model, lessons)
            for event, label in tests:
                hits[label].append(adapted_model.classify(event).leaning == label)
        recalls.append([100 * np.mean(hits[label]) for label in ALL_LABELS])
    return [*np.mean(recalls, axis=0), np.mean(recalls)]


def iter_unbalanced_lesson_rows() -> Iterator[list]:
    balanced = dict.fromkeys(ALL_LABELS, 5)
    yield ["None", *compute_recalls({})]
    yield ["5 positive only", *compute_recalls({"positive": 5})]
    yield ["5 negative only", *compute_recalls({"negative": 5})]
    yield ["10 negative to 1 positive", *compute_recalls({"negative": 10, "positive": 1})]
    yield ["5 positive and 5 negative", *compute_recalls(dict.fromkeys(FEEDBACK, 5))]
    yield ["5 of each", *compute_recalls(balanced)]
    yield ["5 of each, one in ten wrong", *compute_recalls(balanced, 0.1)]


if __name__ == "__main__":
    print_table(
        [f"{' / '.join(map(str, LESSON_COUNTS))} lessons of each label", "Clean", "Rooms"],
        iter_learning_curve_rows(),
    )
    print_table(
        ["Lessons", *(f"Recall, {label}" for label in ALL_LABELS), "UAR"],
        iter_unbalanced_lesson_rows(),
    )
