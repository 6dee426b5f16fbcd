"""Runs a model on the recordings of a manifest, and scores it at every confidence threshold."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yeanay._core import Error
from yeanay.audio import open_audio
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress
from yeanay.base.validation import FilePath, check_type
from yeanay.corpus.manifest import Manifest, Row, read_manifest
from yeanay.evaluation.scoring import REWARDS, Matching, Score, Truth
from yeanay.listening.arguments import validate_threshold
from yeanay.listening.event import Description, Event
from yeanay.listening.labeled_clips import resolve_name
from yeanay.listening.model import Model

THRESHOLDS = [percent / 100 for percent in range(30, 100)]
_WRONG_REWARD_COST = 2  # relative to the gain from one correct reward
# Replaces each event's embedding, so that hours of audio fit in memory.
_EMPTY_DESCRIPTION = Description(np.zeros(0, np.float32), 0)

_ProcessedRecording = tuple[list[Event], list[Truth], float]


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`.

    Attributes:
        score: The score at the requested threshold, or at the model's default.
        by_threshold: The score at each confidence threshold from 0.30 to 0.99.
        enrolled: The names of the model's enrolled speakers.
        outcomes: The rows of outcomes.csv: one for each manifest row and each false reward.
    """

    score: Score
    by_threshold: dict[float, Score]
    enrolled: list[str]
    outcomes: list[dict[str, Any]]

    @property
    def suggested_threshold(self) -> float | None:
        """The threshold that maximises correct rewards minus twice the reversed and false ones.

        A tie gives the median of the tied thresholds. None if the recordings have no feedback.
        """
        if not self.score.feedback:
            return None
        utilities = {
            threshold: _compute_utility(score) for threshold, score in self.by_threshold.items()
        }
        max_utility = max(utilities.values())
        best = [threshold for threshold, utility in utilities.items() if utility == max_utility]
        return best[len(best) // 2]

    @property
    def is_improved(self) -> bool:
        """Whether the suggested threshold scores better than the current setting."""
        if (suggested := self.suggested_threshold) is None:
            return False
        return _compute_utility(self.by_threshold[suggested]) > _compute_utility(self.score)

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON object that `yeanay evaluate --json` prints."""
        keys = "right", "reversed", "missed", "others_rewarded", "false_per_hour"
        scores = {threshold: score.to_dict() for threshold, score in self.by_threshold.items()}
        return self.score.to_dict() | {
            "suggested_threshold": self.suggested_threshold,
            "suggested_is_better": self.is_improved,
            "by_threshold": [
                {"threshold": threshold} | {key: score[key] for key in keys}
                for threshold, score in scores.items()
            ],
        }


def _compute_utility(score: Score) -> int:
    wrong_count = round(score.reversed * score.feedback) + score.false_rewards
    return round(score.right * score.feedback) - _WRONG_REWARD_COST * wrong_count


def evaluate(
    model: Model, manifest: Manifest | FilePath, threshold: float | None = None
) -> Evaluation:
    """Streams each file of a manifest from start to end, and scores the model's rewards.

    Args:
        model: A model with the labels "positive" and "negative".
        manifest: A `Manifest` or its path. Audio that no row covers is not feedback. If the model
            has enrolled speakers, a row whose `speaker` is not enrolled is not feedback either.
        threshold: The confidence threshold for `Evaluation.score`; None for the model's default.

    Returns:
        The scores at `threshold` and at every threshold of the sweep.

    Raises:
        Error: The model lacks one of the two labels, `threshold` is invalid, or a file cannot be
            read.
    """
    check_type(model, Model, "model", "a Model from yeanay.load")
    if missing := [label for label in REWARDS if label not in model.labels]:
        raise Error(
            f"the model gives no rewards: it has no label {' or '.join(missing)}; "
            f"its labels are {', '.join(model.labels)}"
        )
    threshold = validate_threshold(threshold)  # before any file is read
    threshold = model.threshold if threshold is None else threshold
    rows = manifest if isinstance(manifest, Manifest) else read_manifest(manifest)
    rows_by_file: dict[str, list[Row]] = {}
    for row in rows:
        rows_by_file.setdefault(os.path.realpath(row.audio.path), []).append(row)
    process = functools.partial(_process_recording, model)
    pending = map_in_threads(process, rows_by_file.values())
    recordings = list(track_progress(pending, "Listening", len(rows_by_file)))

    matching = Matching(recordings, model.speakers)
    rewards = np.array([event.reward for event in matching.events], int)
    confidences = [event.confidence for event in matching.events]

    def score_at(candidate: float) -> Score:
        return matching.score(rewards * _reaches_threshold(confidences, candidate))

    return Evaluation(
        score_at(threshold),
        {candidate: score_at(candidate) for candidate in THRESHOLDS},
        model.speakers,
        [
            outcome
            for file_rows, recording in zip(rows_by_file.values(), recordings, strict=True)
            for outcome in _iter_outcomes(os.fspath(file_rows[0].audio.path), recording, threshold)
        ],
    )


def _reaches_threshold(confidence: ArrayLike, threshold: float) -> NDArray[np.bool_]:
    """Compares in single precision, as the core does."""
    return np.asarray(confidence, np.float32) >= np.float32(threshold)


def _process_recording(model: Model, rows: Sequence[Row]) -> _ProcessedRecording:
    """Returns the events, truths and duration of the one file that `rows` annotate.

    The threshold is 0, so an event lacks a reward only for reasons that no threshold changes, such
    as `Model.overheard_threshold` or an unidentified speaker.
    """
    source = open_audio(rows[0].audio.path)
    stream = model.stream(source.rate, threshold=0)
    stream.early_stop = False  # one event for each utterance
    events = [
        replace(event, description=_EMPTY_DESCRIPTION)
        for batch in stream.follow(source)
        for event in batch
    ]
    enrolled, seconds = model.speakers, source.time_at(stream.time)
    truths = []
    for row in rows:
        speaker, label = resolve_name(row.get("speaker"), enrolled) or None, row.label
        if enrolled and speaker and speaker not in enrolled and label in REWARDS:
            label = f"a stranger's {label}"
        end = max(row.audio.start, row.audio.end or seconds)
        truths.append(Truth(row.audio.start, end, label, speaker))
    return events, truths, seconds


def _iter_outcomes(
    file: str, recording: _ProcessedRecording, threshold: float
) -> Iterator[dict[str, Any]]:
    """Yields one recording's rows of outcomes.csv, in time order."""
    all_events, truths, seconds = recording
    events = [
        event
        if _reaches_threshold(event.confidence, threshold)
        else replace(event, label="unsure", reward=0)
        for event in all_events
    ]
    matching = Matching([(events, truths, seconds)])
    first_rewards = matching.find_first_rewards([event.reward for event in matching.events])
    rows = []
    for truth, event, expected_reward, reward in zip(
        matching.truths, matching.best_events, matching.expected_rewards, first_rewards, strict=True
    ):
        if expected_reward:
            outcome = {1: "right", -1: "reversed", 0: "missed"}[expected_reward * reward]
        else:
            outcome = "rewarded" if reward else "ignored"
        rows.append((truth, outcome, int(reward), event))
    for event, is_outside in zip(matching.events, matching.is_outside_feedback, strict=True):
        if event.reward and is_outside:
            rows.append((Truth(event.start, event.end, ""), "false reward", event.reward, event))
    for truth, outcome, reward, event in sorted(rows, key=lambda row: row[0].start):
        yield {
            "file": file,
            "start": round(truth.start, 3),
            "end": round(truth.end, 3),
            "label": truth.label,
            "speaker": truth.speaker,
            "outcome": outcome,
            "reward": reward,
            "heard": event and event.label,
            "confidence": event and round(event.confidence, 3),
            "phrase": event and event.phrase,
            "named": event and event.speaker,
            "transcript": event and event.transcript,
        }
