"""Speaker identification in random groups of four, against Resemblyzer: python bench/speakers.py

Each speaker is enrolled with ten utterances, and each utterance is in its own simulated room.
--ours skips the baseline.
"""

import sys
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

import baselines
import yeanay
from rewards import average_percent, load_reverberant_clips
from shared import RATE, join_clips, load_cached, load_corpus, measure_seconds, print_table
from yeanay.evaluation import Truth, score

CORPORA, HOUSEHOLD_COUNT, ENROLLMENT_COUNT = ("ravdess", "emospeech", "children"), 100, 10
Indices = NDArray[np.intp]


def sample_households(
    name: str, usable: NDArray[np.bool_]
) -> Iterator[tuple[list[Indices], list[Indices]]]:
    """Yields four speakers' enrollment clips, and test clips of them and of four impostors."""
    random, speakers = np.random.default_rng(0), load_corpus(name)["speaker"]
    indices_by_speaker = [
        np.flatnonzero(usable & (speakers == speaker)) for speaker in np.unique(speakers)
    ]
    indices_by_speaker = [
        indices for indices in indices_by_speaker if len(indices) > ENROLLMENT_COUNT
    ]
    for _ in range(HOUSEHOLD_COUNT):
        selected = [
            random.permutation(indices_by_speaker[index])
            for index in random.permutation(len(indices_by_speaker))[:8]
        ]
        yield (
            [shuffled[:ENROLLMENT_COUNT] for shuffled in selected[:4]],
            [shuffled[ENROLLMENT_COUNT:][:5] for shuffled in selected],
        )


def score_embeddings(
    name: str, embeddings: NDArray, usable: NDArray[np.bool_]
) -> tuple[float, float]:
    """Returns the closed-set accuracy and the equal error rate by cosine similarity, in percent."""
    is_correct, similarities, is_target = [], [], []
    for lessons, tests in sample_households(name, usable):
        centroids = np.stack([embeddings[indices].mean(axis=0) for indices in lessons])
        centroids /= np.linalg.norm(centroids, axis=1, keepdims=True)
        for speaker_index, indices in enumerate(tests[:4]):
            cosines = embeddings[indices] @ centroids.T
            is_correct += [*(cosines.argmax(axis=1) == speaker_index)]
            similarities += [*cosines.ravel()]
            is_target += [*(np.arange(4) == speaker_index)] * len(indices)
    false_accept_rates, true_accept_rates, _ = roc_curve(is_target, similarities)
    return average_percent(is_correct), 100 * float(
        np.maximum(false_accept_rates, 1 - true_accept_rates).min()
    )


def score_identification(
    name: str, events: list[yeanay.Event], usable: NDArray[np.bool_]
) -> list[float]:
    results = []
    for lessons, tests in sample_households(name, usable):
        model = yeanay.load()
        for speaker_index, indices in enumerate(lessons):
            model = model.teach(
                [events[index] for index in indices],
                ["neutral"] * ENROLLMENT_COUNT,
                speaker=str(speaker_index),
            )
        recordings = (
            ([model.classify(events[index])], [Truth(0, 99, "neutral", str(speaker_index))], 99)
            for speaker_index, indices in enumerate(tests)
            for index in indices
        )
        results.append(score(recordings, enrolled=model.speakers))
    metrics = ("named_right", "named_wrong", "strangers_named")
    return [average_percent(getattr(result, metric) for result in results) for metric in metrics]


def measure_enrollment_overhead(events: list[yeanay.Event]) -> float:
    """Returns the increase in the time of `listen` with 16 enrolled speakers, in percent."""
    model, speakers = yeanay.load(), load_corpus("ravdess")["speaker"]
    for speaker in np.unique(speakers)[:16]:
        speaker_events = [events[index] for index in np.flatnonzero(speakers == speaker)[::6]]
        model = model.teach(speaker_events, ["neutral"] * len(speaker_events), speaker=str(speaker))
    speech = join_clips(load_reverberant_clips("ravdess")[::20])
    timings = [
        [measure_seconds(lambda m=m: m.listen(speech, RATE), 1) for m in (yeanay.load(), model)]
        for _ in range(7)
    ]
    base_seconds, enrolled_seconds = np.min(timings, axis=0)
    return 100 * (enrolled_seconds / base_seconds - 1)


def main() -> None:
    events = {
        name: [yeanay.load().classify(c, RATE) for c in load_reverberant_clips(name)]
        for name in CORPORA
    }
    usable = {name: np.array([e.label != "silence" for e in events[name]]) for name in CORPORA}
    methods = {
        "yeanay": lambda name: np.stack([np.resize(e.description.voice, 128) for e in events[name]])
    }
    if "--ours" not in sys.argv:
        methods["Resemblyzer"] = lambda name: load_cached(
            f"{name}-resemblyzer",
            lambda: {
                "rows": np.stack(
                    [*map(baselines.extract_resemblyzer_embedding, load_reverberant_clips(name))]
                )
            },
        )["rows"]
    rows = []
    for method, extract_embeddings in methods.items():
        results = [
            score_embeddings(name, extract_embeddings(name), usable[name]) for name in CORPORA
        ]
        rows.append(
            [method, *(f"{a:.1f} / {b:.1f}" for a, b in [*results, np.mean(results, axis=0)])]
        )
    print_table(["Right among four / equal error rate, %", *CORPORA, "Mean"], rows)
    print_table(
        ["At the default setting, %", "Named rightly", "Named wrongly", "Strangers named"],
        ([name, *score_identification(name, events[name], usable[name])] for name in CORPORA),
    )
    print_table(
        ["", "More time, %"],
        [["Sixteen enrolled speakers", measure_enrollment_overhead(events["ravdess"])]],
    )


if __name__ == "__main__":
    main()
