"""Tone accuracy on unseen speakers, against openSMILE: python bench/accuracy.py

It uses the manifests' folds, classifies each clip independently, and pools UAR over the folds. The
feedback task is positive against negative. A clip without detected speech counts as an error.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import yeanay
from conditions import extract_baseline_features, extract_events
from shared import TEST_CORPORA, compute_uar, load_corpus, print_table
from yeanay.training.default_preset import NEURONS

Predictor = Callable[[str, NDArray, NDArray, NDArray], list[str]]


def predict_with_yeanay(
    preset: str, condition: str, name: str, labels: NDArray, train: NDArray, test: NDArray
) -> list[str]:
    return predict_from_events(
        extract_events(name, condition, preset), preset, name, labels, train, test
    )


def predict_from_events(
    events: list[yeanay.Event],
    preset: str,
    name: str,
    labels: NDArray,
    train: NDArray,
    test: NDArray,
) -> list[str]:
    speakers = load_corpus(name)["speaker"][train]
    model = yeanay.train([events[index] for index in train], labels[train], speakers, preset=preset)
    return [model.classify(events[index]).leaning for index in test]


def predict_without_reservoir(
    name: str, labels: NDArray, train: NDArray, test: NDArray
) -> list[str]:
    """Zeroes the reservoir states, which end each half of an embedding, leaving the encoder's."""

    def mask_reservoir(event: yeanay.Event) -> yeanay.Event:
        values = event.description.values.copy()
        values.reshape(2, -1)[:, -NEURONS:] = 0
        return replace(event, description=event.description._replace(values=values))

    events = [mask_reservoir(event) for event in extract_events(name, "clean", "default")]
    return predict_from_events(events, "default", name, labels, train, test)


def predict_with_egemaps(name: str, labels: NDArray, train: NDArray, test: NDArray) -> list[str]:
    rows = extract_baseline_features("eGeMAPS", name, "clean")
    svm = make_pipeline(StandardScaler(), SVC(class_weight="balanced"))
    return svm.fit(rows[train], labels[train]).predict(rows[test])


def cross_validate(predict: Predictor, name: str, task: str) -> float:
    labels, folds = (
        load_corpus(name)["label" if task == "feedback" else "emotion"],
        load_corpus(name)["fold"],
    )
    is_used = np.isin(labels, ["positive", "negative"]) if task == "feedback" else labels != ""
    predictions = np.empty(len(labels), object)
    for fold in np.unique(folds[is_used]):
        test = np.flatnonzero(is_used & (folds == fold))
        predictions[test] = predict(name, labels, np.flatnonzero(is_used & (folds != fold)), test)
    return compute_uar(labels[is_used], predictions[is_used])


def iter_rows() -> Iterator[list[str]]:
    all_tasks = ("feedback", "emotions")
    for title, predict, tasks in (
        ("yeanay", partial(predict_with_yeanay, "default", "clean"), all_tasks),
        ("yeanay, without the reservoir", predict_without_reservoir, all_tasks),
        (
            "yeanay, a random gain on every clip",
            partial(predict_with_yeanay, "default", "gain"),
            all_tasks,
        ),
        ("yeanay, `paper` preset", partial(predict_with_yeanay, "paper", "clean"), all_tasks[:1]),
        ("openSMILE eGeMAPS and an SVM", predict_with_egemaps, all_tasks),
    ):
        scores = np.array(
            [[cross_validate(predict, name, task) for task in tasks] for name in TEST_CORPORA]
        )
        cells = [" / ".join(f"{uar:.1f}" for uar in row) for row in [*scores, scores.mean(axis=0)]]
        yield [title, *cells]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "skipped .* without speech")  # they still count in testing
    print_table(["Feedback / emotions", *TEST_CORPORA, "Mean"], iter_rows())
