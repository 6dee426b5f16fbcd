"""Runs `listen` on clips in simulated rooms, and scores the rewards as `yeanay evaluate` does."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

import yeanay
from conditions import simulate_rooms
from shared import RATE, load_corpus
from yeanay.audio import Samples
from yeanay.evaluation import Truth, score


@cache
def load_reverberant_clips(name: str) -> list[Samples]:
    return simulate_rooms(load_corpus(name).clips)


def score_clips(model: yeanay.Model, clips: Iterable[Samples], labels: Iterable[str]):
    return score(
        (model.listen(clip, RATE), [Truth(0, len(clip) / RATE, label)], len(clip) / RATE)
        for clip, label in zip(clips, labels, strict=True)
    )


def select_clips(name: str, indices: Sequence[int]) -> list[Samples]:
    return [load_reverberant_clips(name)[index] for index in indices]


def adapt_model(
    model: yeanay.Model, clips: list[Samples], labels: Iterable[str], speaker: str | None = None
) -> yeanay.Model:
    """Teaches the clips, skipping any in which no speech is detected."""
    lessons = [(model.classify(c, RATE), label) for c, label in zip(clips, labels, strict=True)]
    lessons = [(event, label) for event, label in lessons if event.label != "silence"]
    return model.teach([e for e, _ in lessons], [label for _, label in lessons], speaker=speaker)


def average_percent(fractions: Iterable[float]) -> float:
    return 100 * float(np.nanmean(list(fractions)))
