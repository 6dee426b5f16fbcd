"""The steps that all studies share: extract features, check the splits, train and test."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.base.cache import Cache
from yeanay.base.progress import track_progress
from yeanay.base.text import summarize_names
from yeanay.base.validation import check_type
from yeanay.listening.event import Event
from yeanay.study import provenance
from yeanay.study.columns import Indices, group_indices
from yeanay.study.extraction import FeatureStore
from yeanay.study.extractors import EventExtractor, Extractor, MetadataExtractor, decode_vectors
from yeanay.study.feature_table import FeatureTable
from yeanay.study.metrics import Metrics, Predictions, compute_confusion, compute_metrics
from yeanay.study.selection import Corpus, check_corpus
from yeanay.study.settings import Settings
from yeanay.study.splits import (
    Split,
    find_leaked_audio,
    has_manifest_folds,
    make_speaker_folds,
    split_into_thirds,
)
from yeanay.study.systems import Inputs, System, TrainingJob, classify_clips, load_vector_sources
from yeanay.study.workers import TaskRunner, open_task_runner

__all__ = ["Experiment", "Settings"]

Record = dict[str, object]  # one row of a CSV table


class Experiment:
    """The state of one run of a study.

    Call `extract_features` before any method that depends on the audio.

    Attributes:
        corpus: The corpus, with shuffled labels if the settings ask for that.
        caveats: The warnings for the report, collected so far.
        records: The rows of predictions.csv, collected so far.
        condition_column: The name of the column of conditions, or None.
        conditions: Each clip's condition; empty strings without such a column.
        vector_sources: The feature sets other than the presets, by name.
    """

    def __init__(
        self, corpus: Corpus, settings: Settings, run_tasks: TaskRunner, cache: Cache
    ) -> None:
        self.corpus = corpus.shuffle_labels(settings.seed) if settings.shuffle_labels else corpus
        self.settings, self.run_tasks, self._cache = settings, run_tasks, cache
        self.caveats: list[str] = []
        self.records: list[Record] = []
        column = settings.condition or ("condition" if corpus.has_column("condition") else None)
        self.condition_column = column
        self.conditions = (
            corpus.require_column(column) if column else np.full(len(corpus), "", object)
        )
        self.vector_sources = load_vector_sources(corpus, settings)

    @classmethod
    @contextmanager
    def open(
        cls, corpus: Corpus, settings: Settings | None, needs_targets: bool = False
    ) -> Iterator["Experiment"]:
        """Validates the arguments, and yields an experiment with open workers and cache."""
        check_corpus(corpus, needs_targets)
        check_type(settings, Settings | None, "settings", "a Settings")
        settings = settings or Settings()
        with (
            open_task_runner(settings.jobs, settings.scheduler) as run_tasks,
            closing(Cache(settings.cache)) as cache,
        ):
            yield cls(corpus, settings, run_tasks, cache)

    def list_systems(self, seed_count: int = 1) -> list[System]:
        """Returns the presets and then the vector sources, each with consecutive seeds."""
        names = [*self.settings.presets, *self.vector_sources]
        seeds = [self.settings.seed + offset for offset in range(seed_count)]
        return [System(name, seed) for name in names for seed in seeds]

    def extract_features(self, systems: Sequence[System]) -> None:
        """Extracts the features of `systems` and the metadata of every clip.

        The first system must be a preset. Its VAD decides, for all systems, which clips have
        speech. Sets `compared_systems`, `has_speech`, `is_detected_live`, `audio_digests` and
        `training_overlap`.
        """
        clips = [row.audio for row in self.corpus.rows]
        metadata_extractor = MetadataExtractor(systems[0].model)
        self.compared_systems = list({system.name: system for system in systems}.values())
        self._features = FeatureStore(clips, self._cache, self.run_tasks)
        sources = [self._get_feature_source(system) for system in systems]
        extractors: list[Extractor] = [s for s in sources if not isinstance(s, FeatureTable)]
        self._features.fill_cache([*extractors, metadata_extractor])
        self._cached_events: tuple[bytes, list[Event]] = b"", []
        events = self.load_inputs(systems[0])
        self.has_speech = np.array([event.label != "silence" for event in events])
        if not self.has_speech.any():
            raise Error(f"no speech was found in any of the {len(clips)} clips")
        metadata = metadata_extractor.decode(self._features.load(metadata_extractor))
        is_detected_live, digests, signatures = zip(*metadata, strict=True)
        self.is_detected_live = np.array(is_detected_live) & self.has_speech
        # A clip without speech gets an empty digest, so that it never counts as a duplicate.
        self.audio_digests = [
            digest if has_speech else b""
            for digest, has_speech in zip(digests, self.has_speech, strict=True)
        ]
        file_names = [Path(clip.path).name for clip in clips]
        self.training_overlap = provenance.count_known_clips(file_names, np.array(signatures))

    def load_inputs(self, system: System) -> Inputs:
        """Returns the classifier input of every clip. One system's events stay in memory."""
        source = self._get_feature_source(system)
        if isinstance(source, EventExtractor):
            if self._cached_events[0] != (key := source.compute_cache_key()):
                self._cached_events = b"", []  # frees the previous events first
                self._cached_events = key, source.decode(self._features.load(source))
            return self._cached_events[1]
        vectors = (
            source.rows
            if isinstance(source, FeatureTable)
            else decode_vectors(self._features.load(source))
        )
        return [
            vector if has_speech else None
            for vector, has_speech in zip(vectors, self.has_speech, strict=True)
        ]

    def _get_feature_source(self, system: System) -> Extractor | FeatureTable:
        return self.vector_sources.get(system.name) or system.make_event_extractor()

    def select_speech_clips(self, clips: Indices) -> Indices:
        return clips[self.has_speech[clips]]

    def can_train(self, clips: Indices) -> bool:
        """Returns whether the clips with speech have two labels (for regression, are two clips)."""
        clips = self.select_speech_clips(clips)
        return len(set(self.corpus.label_ids[clips]) if self.corpus.labels else clips) > 1

    def prepare_speaker_folds(self, systems: Sequence[System]) -> list[Split]:
        """Extracts the features of `systems`, and returns checked speaker-disjoint folds."""
        folds = make_speaker_folds(self.corpus, self.settings.seed)
        self.extract_features(systems)
        self.check_folds(folds)
        if self.corpus.has_column("fold") and not has_manifest_folds(self.corpus):
            self.caveats.append(
                "The 'fold' column was ignored, because it has empty cells or only one value."
            )
        return folds

    def check_folds(self, folds: Sequence[Split]) -> None:
        """Raises `Error` if a fold leaks audio into its test set, or cannot be trained."""
        if pairs := find_leaked_audio(self.corpus, folds, self.audio_digests):
            raise Error(
                "identical audio would be in both the training and the test set: "
                f"{summarize_names(pairs, 20)}"
            )
        if untrainable := [fold.name for fold in folds if not self.can_train(fold.train)]:
            raise Error(
                f"the training set of fold {summarize_names(untrainable)} has fewer than two labels"
            )

    def warn_if_audio_leaks(self, splits: Sequence[Split]) -> None:
        if pairs := find_leaked_audio(self.corpus, splits, self.audio_digests):
            self.caveats.append(
                "The results may be too high, because identical audio is in both the training and "
                f"the test set: {summarize_names(pairs, 3)}."
            )

    def split_into_thirds(self, subsets: Mapping[str, Indices]) -> list[Split]:
        """Splits each subset into three folds (two if it has two sentences), and adds caveats."""
        texts = [row.get("text") for row in self.corpus.rows]
        splits, with_shared_text, unsplittable = split_into_thirds(
            subsets, texts, self.audio_digests, self.corpus.label_ids, self.settings.seed
        )
        if not splits:
            raise Error("no speaker has two clips with speech for each of two labels")
        if with_shared_text:
            self.caveats.append(
                "These speakers have too few distinct sentences, so a sentence can be in both the "
                f"training and the test set: {summarize_names(with_shared_text, 4)}."
            )
        if unsplittable:
            self.caveats.append(
                "These speakers were excluded, because they have too few clips of two labels: "
                f"{summarize_names(unsplittable)}."
            )
        self.warn_if_audio_leaks(splits)
        return splits

    def group_by_speaker_and_condition(self) -> dict[str, Indices]:
        suffixes = [f" ({condition})" if condition else "" for condition in self.conditions]
        return group_indices(self.corpus.speakers + np.array(suffixes, object))

    def make_training_job(self, system: System, inputs: Inputs, clips: Indices) -> TrainingJob:
        """Returns a job for those of `clips` that have speech. `inputs` covers the corpus."""
        corpus, clips = self.corpus, self.select_speech_clips(clips)
        labels = [corpus.labels[label_id] for label_id in corpus.label_ids[clips]]
        speakers = list(corpus.speakers[clips])
        return TrainingJob(system, [inputs[clip] for clip in clips], labels, speakers)

    def train_and_test(self, system: System, splits: Sequence[Split]) -> list[Predictions]:
        """Trains a classifier for each split, and returns its predictions on the test clips."""
        inputs = self.load_inputs(system)
        tasks = (
            partial(
                _run_split,
                self.make_training_job(system, inputs, split.train),
                [inputs[clip] for clip in split.test],
                self.corpus.labels,
                split,
            )
            for split in splits
        )
        title = f"Training: {system.name}, {system.features} features, seed {system.seed}"
        return list(track_progress(self.run_tasks(tasks), title, len(splits)))

    def compute_metrics(self, predictions: Predictions) -> Metrics:
        threshold = self.settings.threshold
        return compute_metrics(self.corpus, predictions, threshold, self.is_detected_live)

    def compute_metrics_with_confusion(self, predictions: Predictions) -> Metrics:
        confusion = compute_confusion(self.corpus, predictions)
        return self.compute_metrics(predictions) | {"confusion": confusion}

    @property
    def random_guess_uar(self) -> float:
        """The chance level of UAR, in percent."""
        return 100 / len(self.corpus.labels)

    def describe_clip(self, clip: int) -> Record:
        """Returns the columns that identify a clip in a CSV table."""
        corpus, audio = self.corpus, self.corpus.rows[clip].audio
        record: Record = {}
        if len(corpus.manifest_names) > 1:
            record["manifest"] = corpus.manifest_names[corpus.manifests[clip]]
        record["file"] = corpus.file_names[clip]
        if corpus.has_excerpts:
            record |= {"start": audio.start, "end": audio.end}
        record["speaker"] = corpus.speakers[clip]
        if self.condition_column:
            record["condition"] = self.conditions[clip]
        return record

    def record_predictions(self, predictions: Predictions, /, **extra_columns: object) -> None:
        """Appends a row to `records` for each prediction."""
        corpus = self.corpus
        predicted_labels = [*corpus.labels, "silence"]
        columns: list[NDArray[Any]] = [
            predictions.clips,
            predictions.fold_names,
            predictions.label_ids,
            predictions.is_accepted(self.settings.threshold, len(corpus.labels)),
            predictions.margins.round(4),
            predictions.confidences.round(4),
        ]
        for clip, fold_name, label_id, is_accepted, margin, confidence in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            self.records.append(
                {
                    **self.describe_clip(clip),
                    **extra_columns,
                    "fold": fold_name,
                    "label": corpus.labels[corpus.label_ids[clip]],
                    "predicted": predicted_labels[label_id],
                    "margin": margin,
                    "confidence": confidence,
                    "accepted": int(is_accepted),
                    "heard_live": int(self.is_detected_live[clip]),
                }
            )


def _run_split(
    job: TrainingJob, test_inputs: Inputs, labels: Sequence[str], split: Split
) -> Predictions:
    return classify_clips(job.train_classifier(), test_inputs, labels, split.test, split.name)
