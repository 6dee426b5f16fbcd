"""Readouts trained without one corpus, and that corpus's speakers for adaptation."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

import import_path  # noqa: F401
import yeanay
from conditions import extract_baseline_features, extract_events, select_test_indices
from recipe import readout, sources
from shared import CACHE, DATA, load_corpus
from yeanay.study import splits
from yeanay.study.columns import group_indices
from yeanay.training.tensors import Tensors, assemble, get_tensors, select_by_prefix

FEEDBACK = ("positive", "negative")
ALL_LABELS = (*FEEDBACK, "neutral")
_POPULATION_SETTINGS = ("population.resting", "population.usual_distance")


@cache
def _get_fixed_tensors() -> Tensors:
    return select_by_prefix(get_tensors(yeanay.load()), "gate.", "encoder.", "reservoir.")


def _to_embeddings(baseline: str, name: str, condition: str) -> NDArray[np.float32]:
    """Standardises a baseline's features and tiles them to yeanay's embedding size."""
    reference = np.concatenate(
        [
            extract_baseline_features(baseline, corpus_name, "clean")
            for corpus_name in sources.EMOTION_CORPORA
        ]
    )
    rows = (extract_baseline_features(baseline, name, condition) - reference.mean(axis=0)) / (
        reference.std(axis=0) + 1e-9
    )
    width = len(extract_events("emodb", "rooms")[0].description.values)
    return rows[:, np.arange(width) % rows.shape[1]].clip(-8, 8).astype(np.float32)


@cache
def _build_training_set(method: str) -> list[readout.LabelledEmbedding]:
    if method == "yeanay":
        CACHE.mkdir(parents=True, exist_ok=True)
        # These corpora need no downloaded repository.
        directories = sources.Directories(DATA, CACHE, CACHE)
        recordings = [
            recording
            for name in sources.PROSODY_CORPORA
            for recording in sources.load_corpus(name, directories)
        ]
        return list(
            readout.extract_embeddings(
                _get_fixed_tensors(), recordings, sources.load_training_noises(DATA)
            )
        )
    return [
        readout.LabelledEmbedding(
            name, load_corpus(name)["speaker"][index], load_corpus(name)["label"][index], row
        )
        for name in sources.EMOTION_CORPORA
        for condition, indices in (
            ("clean", range(len(load_corpus(name).clips))),
            ("rooms", select_test_indices(name)),
        )
        for index, row in zip(indices, _to_embeddings(method, name, condition), strict=True)
        if load_corpus(name)["label"][index]
    ]


@cache
def train_without_corpus(name: str, method: str = "yeanay") -> yeanay.Model:
    """Fits the readout as the recipe does, but without the corpus `name`."""
    if method == "yeanay" and name not in sources.EMOTION_CORPORA:
        return yeanay.load().with_phrases({})
    fitted = readout.fit_readout(
        [example for example in _build_training_set(method) if example.corpus != name]
    )
    tensors = (
        _get_fixed_tensors()
        | fitted
        | select_by_prefix(get_tensors(yeanay.load()), *_POPULATION_SETTINGS)
    )
    return assemble("default", readout.LABELS, yeanay.load().threshold, tensors)


@cache
def get_test_events(name: str, condition: str, method: str = "yeanay") -> list[yeanay.Event]:
    """Returns the events of the clips from `select_test_indices`."""
    indices = (
        select_test_indices(name) if condition == "clean" else range(len(select_test_indices(name)))
    )
    if method == "yeanay":
        return [extract_events(name, condition)[index] for index in indices]
    template_event = extract_events("emodb", "rooms")[0]
    rows = _to_embeddings(method, name, condition)
    return [
        replace(template_event, description=template_event.description._replace(values=rows[index]))
        for index in indices
    ]


@dataclass(frozen=True)
class SpeakerData:
    """One speaker's split, as in `yeanay study teaching`. The test set is fixed."""

    adaptation_split: splits.AdaptationSplit
    pairs: list[tuple[yeanay.Event, str]]  # of the whole corpus

    def split(self, counts: dict[str, int]) -> tuple[list, list]:
        """Returns the (event, label) pairs to teach, `counts` per label, and those to test."""
        lessons = self.adaptation_split.select_examples(
            [counts.get(label, 0) for label in ALL_LABELS]
        )
        tests = self.adaptation_split.test
        return [self.pairs[index] for index in lessons], [self.pairs[index] for index in tests]


def make_speaker_splits(
    name: str, condition: str, max_counts: dict[str, int], method: str = "yeanay"
) -> list[SpeakerData]:
    """Returns the splits that have `max_counts` lessons of each label, and test each such label.

    Lessons and tests use different sentences, unless that would leave under half of the splits.
    """
    events = get_test_events(name, condition, method)
    speakers, labels, texts = (
        load_corpus(name)[c][select_test_indices(name)] for c in ("speaker", "label", "text")
    )
    truth = np.array([ALL_LABELS.index(label) for label in labels])
    has_speech = np.array([event.label != "silence" for event in events])
    audio_ids = np.arange(1, len(events) + 1) * has_speech  # unique for each clip with speech
    counts = [max_counts.get(label, 0) for label in ALL_LABELS]
    pairs = [*zip(events, labels, strict=True)]

    def make_splits(texts) -> list[splits.AdaptationSplit]:
        thirds = splits.split_into_thirds(group_indices(speakers), texts, audio_ids, truth, 0)[0]
        candidates = splits.make_adaptation_splits(thirds, truth, has_speech, 0)
        return [
            c
            for c in candidates
            if c.has_examples(counts) and set(max_counts) <= set(labels[c.test])
        ]

    disjoint, overlapping = make_splits(texts), make_splits([""] * len(texts))
    selected = disjoint if 2 * len(disjoint) >= len(overlapping) else overlapping
    return [SpeakerData(split, pairs) for split in selected]


def adapt_model(model: yeanay.Model, lessons: list, rule: str = "ridge") -> yeanay.Model:
    return model.teach([event for event, _ in lessons], [label for _, label in lessons], rule=rule)
