"""The systems that a study compares. A system is a feature set and its classifier.

A preset trains a `Model`. The baseline, the user's feature tables and Whisper's layers give one
vector per clip, and use the default preset's readout and adaptation rule.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yeanay._core import Error
from yeanay.base.text import normalize_name
from yeanay.listening.labeled_clips import resolve_name
from yeanay.listening.model import Model
from yeanay.study.columns import Indices
from yeanay.study.extractors import EventExtractor, FunctionalsExtractor, WhisperExtractor
from yeanay.study.feature_table import FeatureTable, read_features
from yeanay.study.metrics import Predictions
from yeanay.study.selection import Corpus
from yeanay.study.settings import Settings
from yeanay.training.fitting import make_embedding_extractor, train
from yeanay.training.vectors import VectorReadout
from yeanay.training.whisper import Whisper

BASELINE = "baseline"
PRESETS = ("default", "paper")
Classifier = Model | VectorReadout
VectorSource = FeatureTable | WhisperExtractor | FunctionalsExtractor
# For each clip: an `Event` with a preset; otherwise a vector, or None if it has no speech.
Inputs = Sequence[Any]


class System(NamedTuple):
    name: str  # of a preset or a vector source
    seed: int
    features: str = "all"  # a preset's input feature group
    model: Model | None = None  # a user's model, which is used instead of training one

    def make_event_extractor(self) -> EventExtractor:
        """Only valid if the system is a preset."""
        return EventExtractor(
            self.model or make_embedding_extractor(self.name, self.seed, self.features)
        )


class TrainingJob(NamedTuple):
    """Everything that a worker needs to train a classifier."""

    system: System
    inputs: Inputs
    labels: list[str]
    speakers: list[str]

    def train_classifier(self) -> Classifier:
        name, seed, features, model = self.system
        if name not in PRESETS:
            return VectorReadout.fit(self.inputs, self.labels, self.speakers, seed)
        examples = self.inputs, self.labels, self.speakers
        return model or train(*examples, preset=name, seed=seed, features=features)


def classify_clips(
    classifier: Classifier, inputs: Inputs, labels: Sequence[str], clips: Indices, fold_name: str
) -> Predictions:
    """Classifies `inputs`, which has one item for each corpus index in `clips`."""
    if isinstance(classifier, Model):
        events = list(map(classifier.classify, inputs))
        model_labels = [resolve_name(label, classifier.labels) for label in labels]
        probabilities = np.array(
            [[event.probabilities.get(label, 0) for label in model_labels] for event in events]
        )
        has_speech = np.array([event.label != "silence" for event in events])
        confidences = np.array([event.confidence for event in events])
    else:
        probabilities = np.zeros((len(clips), len(labels)))
        if (has_speech := np.array([vector is not None for vector in inputs])).any():
            label_ids = np.array([labels.index(label) for label in classifier.labels])
            vectors = [vector for vector in inputs if vector is not None]
            cells = np.ix_(np.flatnonzero(has_speech), label_ids)
            probabilities[cells] = classifier.predict_probabilities(vectors)
        confidences = probabilities.max(axis=1)
    return Predictions.from_probabilities(probabilities, has_speech, confidences, clips, fold_name)


def load_vector_sources(corpus: Corpus, settings: Settings) -> dict[str, VectorSource]:
    """Returns every feature set other than the presets, by name.

    Feature tables and Whisper models are loaded here, so that invalid ones fail before any work.
    """
    names = [Path(path).stem for path in settings.feature_tables]
    names += [Path(os.path.abspath(source)).name for source in settings.whisper]  # noqa: PTH100
    for index, name in enumerate(names):
        if normalize_name(name) in (BASELINE, *PRESETS, *map(normalize_name, names[:index])):
            raise Error(f"two feature sets have the name {name!r}; rename the file or directory")
    sources: list[VectorSource] = [read_features(path, corpus) for path in settings.feature_tables]
    for source in settings.whisper:
        whisper = Whisper(source, settings.whisper_layers)
        _ = whisper.used_layers  # loads the model and validates the layers
        sources.append(WhisperExtractor(whisper))
    return dict(zip([*names, BASELINE], [*sources, FunctionalsExtractor()], strict=True))
