"""Varies the hyperparameters that Philippsen et al. do not state: python bench/paper_search.py

The manual's figures use none of these tasks, and EmoDB is excluded. Like feedback, each task
contrasts one high-arousal emotion with anger and sadness. A third of the speakers is held out.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import yeanay
from shared import DATA, compute_uar, print_table
from yeanay.corpus.manifest import read_manifest
from yeanay.training import paper_preset
from yeanay.training.fitting import classify_clips, make_embedding_extractor
from yeanay.training.tensors import get_tensors

TASKS = {"mesd": "happiness", "banglaser": "surprise", "ravdess": "fear", "cremad": "fear"}
MAX_CLIPS, MAX_SPEAKERS, THRESHOLD, SEEDS = 500, 24, 0.3, (0, 1)
VARIATIONS = (
    {},
    {"input_mean": 0},
    {"input_mean": 2},
    {"final_gain_share": 1},
    {"gain": 3e-5},
    {"gain": 3e-4},
    {"feedback_scaling": 1},
    {"feedback_scaling": 8},
    {"input_scaling": 0.25},
    {"input_scaling": 1},
    {"spectral_radius": 0.9},
    {"teacher_forcing": True},
    {"input_mean": 0, "final_gain_share": 1, "feedback_scaling": 1},
)


def load_task(corpus: str, emotion: str) -> tuple[list[yeanay.Event], np.ndarray, np.ndarray]:
    """Returns the events, their labels, and a mask of the test events."""
    emotions = (emotion, "anger", "disgust", "sadness")
    rows = [row for row in read_manifest(DATA / corpus, "emotion") if row.label in emotions]
    speaker_ids = np.unique(
        [row.get("speaker") or row["voice"] for row in rows], return_inverse=True
    )[1]
    selected = np.random.default_rng(0).permutation(np.flatnonzero(speaker_ids < MAX_SPEAKERS))[
        :MAX_CLIPS
    ]
    events = classify_clips(
        make_embedding_extractor("paper"), [rows[index].audio for index in selected]
    )
    events_by_index = {
        index: e for index, e in zip(selected, events, strict=True) if e.label != "silence"
    }
    labels = np.array([int(rows[index].label != emotion) for index in events_by_index])
    return list(events_by_index.values()), labels, speaker_ids[list(events_by_index)] % 3 == 0


def run_trial(choices: paper_preset.Choices, seed: int, events, labels, is_test) -> list[float]:
    training = [
        event for event, is_held_out in zip(events, is_test, strict=True) if not is_held_out
    ]
    names, bundled = ["positive", "negative"], get_tensors(yeanay.load())
    model = paper_preset.fit(bundled, names, training, labels[~is_test], seed, "all", choices)
    scores = np.array([model.classify(events[index]).score for index in np.flatnonzero(is_test)])
    correct, accepted = (scores < 0) == labels[is_test], abs(scores) >= THRESHOLD
    return [
        compute_uar(labels[is_test], scores < 0),
        *np.mean([correct, accepted, correct & accepted], axis=1),
    ]


def iter_rows() -> Iterator[list]:
    tasks = [load_task(*item) for item in TASKS.items()]
    for changes in VARIATIONS:
        choices = replace(paper_preset.Choices(), **changes)
        trials = [run_trial(choices, seed, *task) for task in tasks for seed in SEEDS]
        mean, correct, accepted, correct_and_accepted = np.mean(trials, axis=0)
        name = ", ".join(f"{key} {value}" for key, value in changes.items()) or "as chosen"
        yield [
            name,
            mean,
            100 * correct,
            100 * correct_and_accepted / accepted,
            100 - 100 * accepted,
        ]


if __name__ == "__main__":
    print_table(["Setting", "UAR", "Accuracy", "Accuracy, accepted", "Rejected"], iter_rows())
