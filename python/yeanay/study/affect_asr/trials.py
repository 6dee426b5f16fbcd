"""Trains, adapts and tests the affect study's recognisers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yeanay import asr
from yeanay._core import RATE
from yeanay.asr.adaptation import adapt_recogniser
from yeanay.asr.presets import get_preset
from yeanay.asr.training import open_whisper
from yeanay.asr.whisper_model import WhisperCheckpoint
from yeanay.base.parallel import count_cores, set_core_limit
from yeanay.base.progress import track_progress
from yeanay.study.affect_asr.dataset import ALL_EMOTIONS, Dataset, Turn, Turns, load_turns
from yeanay.study.affect_asr.options import Options
from yeanay.study.experiment import Experiment, Record
from yeanay.study.metrics import Predictions
from yeanay.study.splits import make_leave_one_out_splits

UNTRAINED_WHISPER = ("untrained", "whisper")  # the key of its trial
# Speed perturbation would triple the encoding for each of the study's many recognisers.
_WHISPER_PRESET = replace(get_preset("default"), speeds=())
_TURNS_PER_TASK = 64


TrialKey = tuple[str, str]  # the experiment, and the name of one of its models


class Trials:
    """Tests each speaker group with models trained on the others. The constructor runs all trials.

    Attributes:
        error_counts: For each trial, an array with a row for each turn: the numbers of reference
            words, substitutions, deletions and insertions.
        log_probabilities: For each emotion's bigram, the log probability of each turn's text.
        training_records: The rows of training.csv.
        emotion_predictions: The emotion classifier's output.
        predicted_emotions: Each turn's predicted emotion; neutral if no speech was detected.
    """

    def __init__(self, experiment: Experiment, dataset: Dataset, options: Options) -> None:
        self.experiment, self.dataset, self.options = experiment, dataset, options
        self.emotions = sorted(dataset.corpus.labels)
        self._lm = _load_language_model(options.lm, dataset.lexicon)
        whisper = options.whisper
        checkpoint = (
            None if whisper is None else open_whisper(whisper, _WHISPER_PRESET, options.language)
        )
        self.turns = load_turns(dataset)
        turn_count = len(self.turns)
        self.error_counts = defaultdict[TrialKey, NDArray[np.intp]](
            lambda: np.zeros((turn_count, 4), np.intp)
        )
        self.log_probabilities = {
            name: np.zeros(turn_count) for name in [*self.emotions, ALL_EMOTIONS]
        }
        self.training_records: list[Record] = []
        self.folds = make_leave_one_out_splits(np.arange(turn_count), dataset.groups)
        self._predict_emotions()
        for fold in self.folds:
            self._run_fold([self.turns[i] for i in fold.train], [self.turns[i] for i in fold.test])
        if checkpoint:
            self._test_untrained_whisper(checkpoint)

    def _test_untrained_whisper(self, checkpoint: WhisperCheckpoint) -> None:
        tasks = [
            partial(
                _count_whisper_errors,
                checkpoint,
                self.turns[first : first + _TURNS_PER_TASK],
                self.options.language,
                self.options.unit,
            )
            for first in range(0, len(self.turns), _TURNS_PER_TASK)
        ]
        self.error_counts[UNTRAINED_WHISPER][:] = np.concatenate(
            self._run_tasks(tasks, "Transcribing")
        )

    def _predict_emotions(self) -> None:
        experiment, system = self.experiment, self.experiment.list_systems()[0]
        experiment.extract_features([system])
        experiment.check_folds(self.folds)
        predictions = Predictions.concatenate(experiment.train_and_test(system, self.folds))
        labels = np.array([*experiment.corpus.labels, self.dataset.neutral_label], object)
        self.emotion_predictions = predictions
        self.predicted_emotions = labels[predictions.label_ids[np.argsort(predictions.clips)]]

    def _run_fold(self, train: Turns, test: Turns) -> None:
        by_emotion = {name: [t for t in train if t.emotion == name] for name in self.emotions}
        min_seconds = min(map(_sum_seconds, by_emotion.values()))
        subsets = by_emotion | {ALL_EMOTIONS: list(train)}
        models = self._train_models({("acoustic", ALL_EMOTIONS): train}, test[0].group, None)
        full_model = models["acoustic", ALL_EMOTIONS]
        training_sets = {("acoustic", name): turns for name, turns in by_emotion.items()}
        training_sets |= {
            ("equal", name): _sample_turns(turns, min_seconds, self.options.seed)
            for name, turns in subsets.items()
        }
        models |= self._train_models(training_sets, test[0].group, full_model)
        if self.options.whisper is not None:
            key = "whisper", ALL_EMOTIONS
            models |= self._train_models({key: train}, test[0].group, None, use_whisper=True)
            training_sets = {("whisper", name): turns for name, turns in by_emotion.items()}
            models |= self._train_models(
                training_sets, test[0].group, models[key], use_whisper=True
            )
        for name, subset in subsets.items():
            bigram = asr.Bigram.estimate([turn.words for turn in subset], self.dataset.lexicon)
            models["language", name] = full_model.using(lm=bigram)
            for turn in test:
                self.log_probabilities[name][turn.index] = bigram.log_probability(turn.words)
        neutral_key = "acoustic", self.dataset.neutral_label
        trials = [(key, model, test) for key, model in models.items()]
        trials += self._make_adaptation_trials(models[neutral_key], subsets, test)
        unit = self.options.unit
        tasks = [partial(_count_errors, model, turns, unit) for _, model, turns in trials]
        for (key, _, turns), counts in zip(trials, self._run_tasks(tasks, "Testing"), strict=True):
            self.error_counts[key][[turn.index for turn in turns]] = counts
        self.error_counts["adaptation", "none"] = self.error_counts[neutral_key]

    def _train_models(
        self,
        training_sets: Mapping[TrialKey, Turns],
        test_group: str,
        reference: asr.Recogniser | None,
        use_whisper: bool = False,
    ) -> dict[TrialKey, asr.Recogniser]:
        """Trains an acoustic model on each set, reusing the LM and weights of any `reference`."""
        lm, weights = (reference.bigram, reference.weights) if reference else (self._lm, None)
        options: dict[str, Any] = {
            "lm": lm,
            "weights": weights,
            "unit": self.options.unit,
            "preset": _WHISPER_PRESET if use_whisper else self.options.preset,
            "whisper": self.options.whisper if use_whisper else None,
            "language": self.options.language,
        }
        tasks = [
            partial(_train_recognizer, turns, self.dataset.lexicon, options)
            for turns in training_sets.values()
        ]
        trained = dict(zip(training_sets, self._run_tasks(tasks, "Training"), strict=True))
        self.training_records += [
            {
                "test_group": test_group,
                "experiment": key[0],
                "trained_on": key[1],
                "turns": len(training_sets[key]),
                "unaligned": unaligned_count,
                "words": sum(len(turn.words) for turn in training_sets[key]),
                "minutes": _sum_seconds(training_sets[key]) / 60,
                "lm_weight": recognizer.weights.lm_weight,
                "penalty": recognizer.weights.penalty,
            }
            for key, (recognizer, unaligned_count) in trained.items()
        ]
        return {key: recognizer for key, (recognizer, _) in trained.items()}

    def _make_adaptation_trials(
        self, neutral_model: asr.Recogniser, subsets: Mapping[str, Turns], test: Turns
    ) -> list[tuple[TrialKey, asr.Recogniser, Turns]]:
        """Adapts the neutral model, and pairs each result with the test turns that it decodes."""
        names = [name for name in subsets if name != self.dataset.neutral_label]
        tasks = [partial(_adapt_to_turns, neutral_model, subsets[name]) for name in names]
        models = dict(zip(names, self._run_tasks(tasks, "Adapting"), strict=True))
        trials = [(("adaptation", "pooled"), models[ALL_EMOTIONS], test)]
        for name in self.emotions:
            predicted = [turn for turn in test if self.predicted_emotions[turn.index] == name]
            labeled = [turn for turn in test if turn.emotion == name]
            for strategy, turns in (("chosen", predicted), ("oracle", labeled)):
                if turns:
                    trials.append(
                        (("adaptation", strategy), models.get(name, neutral_model), turns)
                    )
        return trials

    def _run_tasks(self, tasks: Sequence[Callable[[], Any]], title: str) -> list[Any]:
        """Divides the cores among the tasks, because the recogniser starts threads of its own."""
        cores_per_task = max((self.options.jobs or count_cores()) // len(tasks), 1)
        limited = (partial(_run_with_core_limit, cores_per_task, task) for task in tasks)
        return list(track_progress(self.experiment.run_tasks(limited), title, len(tasks)))


def _run_with_core_limit(core_count: int, task: Callable[[], Any]) -> Any:
    with set_core_limit(core_count):
        return task()


def _load_language_model(name: str, lexicon: asr.Lexicon) -> asr.Bigram | None:
    """Returns None for "bigram", which is estimated from each fold's training text."""
    if name == "bigram":
        return None
    return asr.Bigram.flat(lexicon) if name == "flat" else asr.read_arpa(name)


def _train_recognizer(
    turns: Turns, lexicon: asr.Lexicon, options: Mapping[str, Any]
) -> tuple[asr.Recogniser, int]:
    """Returns the recogniser, and the number of turns that could not be aligned."""
    messages: list[str] = []
    audio, texts, speakers = zip(*((t.audio, t.text, t.speaker) for t in turns), strict=True)
    recognizer = asr.train(audio, texts, lexicon, speakers, RATE, report=messages.append, **options)
    return recognizer, sum(message.startswith("skipped") for message in messages)


def _count_errors(recognizer: asr.Recogniser, turns: Turns, unit: str) -> list[tuple[int, ...]]:
    """Decodes each turn independently, so that trials on different subsets are comparable."""
    hypotheses = recognizer.decode_all([turn.audio for turn in turns], rate=RATE)
    return [
        astuple(asr.score(turn.text, hypothesis.text, unit))
        for turn, hypothesis in zip(turns, hypotheses, strict=True)
    ]


def _count_whisper_errors(
    checkpoint: WhisperCheckpoint, turns: Turns, language: str, unit: str
) -> list[tuple[int, ...]]:
    texts = (
        checkpoint.native.transcribe(
            np.divide(turn.audio, 32768, dtype=np.float32), RATE, language.encode()
        )
        for turn in turns
    )
    return [
        astuple(asr.score(turn.text, text, unit)) for turn, text in zip(turns, texts, strict=True)
    ]


def _adapt_to_turns(recognizer: asr.Recogniser, turns: Turns) -> asr.Recogniser:
    return adapt_recogniser(
        recognizer, [turn.audio for turn in turns], [turn.words for turn in turns]
    )


def _sum_seconds(turns: Iterable[Turn]) -> float:
    return sum(len(turn.audio) for turn in turns) / RATE


def _sample_turns(turns: Turns, seconds: float, seed: int) -> list[Turn]:
    """Draws turns at random until their total duration reaches `seconds`."""
    order = np.random.default_rng(seed).permutation(len(turns)).tolist()
    ends = np.cumsum([len(turns[index].audio) for index in order]) / RATE
    return [turns[index] for index in sorted(order[: np.searchsorted(ends, seconds) + 1])]
