"""Scores events against reference annotations."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yeanay._core import Error
from yeanay.base.validation import as_list, check_type
from yeanay.listening.event import Event
from yeanay.listening.labeled_clips import resolve_name

REWARDS = {"positive": 1, "negative": -1}


@dataclass(frozen=True)
class Truth:
    """The reference annotation of one time span of a recording.

    Attributes:
        start: The start time in seconds.
        end: The end time in seconds, not before `start`.
        label: Any text. Only "positive" and "negative", in any letter case, count as feedback.
        speaker: The speaker's name, or None if it is not annotated.

    Raises:
        Error: The times are not ordered numbers, or `label` is not a string.
    """

    start: float
    end: float
    label: str
    speaker: str | None = None

    def __post_init__(self) -> None:
        if not _is_valid_span(self.start, self.end):
            raise Error(
                "Truth times must be seconds with start <= end, "
                f"got start={self.start!r}, end={self.end!r}"
            )
        check_type(self.label, str, "Truth.label", "a string, such as 'positive'")
        if (label := resolve_name(self.label, REWARDS)) in REWARDS:
            object.__setattr__(self, "label", label)


Recording = tuple[Iterable[Event], Iterable[Truth], float]  # the float is the duration in seconds


@dataclass(frozen=True)
class Score:
    """Reward and speaker identification metrics. A ratio with a zero denominator is NaN.

    A truth's reward is the first nonzero reward that overlaps it. Its identified speaker is that of
    the event that overlaps it longest. Fractions are in [0, 1].

    Attributes:
        feedback: The number of truths labelled "positive" or "negative".
        right: The fraction of feedback that got the correct reward.
        reversed: The fraction of feedback that got the opposite reward.
        missed: The fraction of feedback that got no reward.
        others: The number of truths with any other label.
        others_rewarded: The fraction of those other truths that got a reward.
        false_rewards: The number of rewards that overlap no feedback.
        other_seconds: The duration of the audio outside feedback.
        false_per_hour: `false_rewards` per hour of `other_seconds`.
        named_right: The fraction of enrolled speakers' truths that were identified correctly.
        named_wrong: The fraction of them attributed to another speaker. The remainder were not
            identified.
        strangers_named: The fraction of unenrolled speakers' truths attributed to any speaker.
        confusions: The number of truths for each (true speaker, identified speaker or None).
    """

    feedback: int
    right: float
    reversed: float
    missed: float
    others: int
    others_rewarded: float
    false_rewards: int
    other_seconds: float
    false_per_hour: float
    named_right: float
    named_wrong: float
    strangers_named: float
    confusions: Counter[tuple[str, str | None]]

    def to_dict(self) -> dict[str, Any]:
        """Returns the attributes as JSON values, rounded to six decimals, with None for NaN."""
        result: dict[str, Any] = {}
        for field in fields(self):
            if field.name != "confusions":
                value = getattr(self, field.name)
                result[field.name] = None if math.isnan(value) else round(value, 6)
        result["confusions"] = [
            {"speaker": speaker, "named": identified, "count": count}
            for (speaker, identified), count in self.confusions.items()
        ]
        return result


def score(recordings: Iterable[Recording], enrolled: Iterable[str] = ()) -> Score:
    """Scores events against reference annotations.

    Args:
        recordings: A tuple `(events, truths, seconds)` for each recording, where `seconds` is its
            duration. An event is any object with `start`, `end`, `reward` and `speaker`.
        enrolled: The names of the enrolled speakers. Other speakers count in `strangers_named`.

    Returns:
        The metrics, pooled over all recordings.

    Raises:
        Error: A recording, event or truth is malformed.
    """
    matching = Matching(recordings, enrolled)
    return matching.score([event.reward for event in matching.events])


class Matching:
    """The overlaps between events and truths, computed once to score many sets of rewards.

    Attributes:
        events: The events of all recordings, concatenated; sorted by time within a recording.
        truths: The truths of all recordings, concatenated.
        best_events: For each truth, the event that overlaps it longest, or None.
        expected_rewards: For each truth, +1, -1, or 0 if it is not feedback.
        is_outside_feedback: For each event, whether it overlaps no feedback.
    """

    def __init__(self, recordings: Iterable[Recording], enrolled: Iterable[str] = ()) -> None:
        self.events: list[Event] = []
        self.truths: list[Truth] = []
        self.best_events: list[Event | None] = []
        self._enrolled = set(as_list(enrolled, str, "enrolled", "speaker names"))
        self._non_feedback_seconds = 0.0
        overlaps: list[tuple[int, int]] = []
        for recording in as_list(recordings, object, "recordings", "(events, truths, seconds)"):
            overlaps += self._add_recording(*_validate_recording(recording))
        self._truth_indices, self._event_indices = np.array(overlaps, int).reshape(-1, 2).T
        self.expected_rewards = np.array([REWARDS.get(t.label, 0) for t in self.truths], int)
        is_feedback_overlap = self.expected_rewards[self._truth_indices] != 0
        self.is_outside_feedback = np.ones(len(self.events), bool)
        self.is_outside_feedback[self._event_indices[is_feedback_overlap]] = False
        self._confusions = Counter(
            (truth.speaker, event.speaker if event else None)
            for truth, event in zip(self.truths, self.best_events, strict=True)
            if truth.speaker is not None
        )

    def _add_recording(
        self, events: list[Event], truths: list[Truth], seconds: float
    ) -> list[tuple[int, int]]:
        """Returns the sorted (truth index, event index) pairs that overlap in time."""
        starts, ends = np.array([(e.start, e.end) for e in events], float).reshape(-1, 2).T
        max_ends, overlaps = np.maximum.accumulate(ends), []
        for truth_index, truth in enumerate(truths, len(self.truths)):
            first = max_ends.searchsorted(truth.start, "right")
            last = starts.searchsorted(truth.end)
            indices = first + np.flatnonzero(ends[first:last] > truth.start)
            overlap_starts = np.maximum(starts[indices], truth.start)
            durations = np.minimum(ends[indices], truth.end) - overlap_starts
            self.best_events.append(events[indices[durations.argmax()]] if len(indices) else None)
            overlaps += [(truth_index, len(self.events) + int(index)) for index in indices]
        self.events += events
        self.truths += truths
        feedback = [truth for truth in truths if truth.label in REWARDS]
        self._non_feedback_seconds += seconds - _measure_covered_seconds(feedback, seconds)
        return overlaps

    def find_first_rewards(self, rewards: ArrayLike) -> NDArray[np.int_]:
        """Returns each truth's first nonzero overlapping reward, or 0, given one for each event."""
        overlap_rewards = np.asarray(rewards, int)[self._event_indices]
        is_nonzero = overlap_rewards != 0
        rewarded_truths, first = np.unique(self._truth_indices[is_nonzero], return_index=True)
        first_rewards = np.zeros(len(self.truths), int)
        first_rewards[rewarded_truths] = overlap_rewards[is_nonzero][first]
        return first_rewards

    def score(self, rewards: ArrayLike) -> Score:
        """Scores `rewards`, which has one value of -1, 0 or 1 for each of `events`."""
        first_rewards, is_feedback = self.find_first_rewards(rewards), self.expected_rewards != 0
        agreement = (first_rewards * self.expected_rewards)[is_feedback]
        false_rewards = int(np.count_nonzero(np.asarray(rewards)[self.is_outside_feedback]))
        speaker_agreement, false_accepts = [], []
        for speaker, identified in self._confusions.elements():
            if speaker not in self._enrolled:
                false_accepts.append(identified is not None)
            elif identified is None:
                speaker_agreement.append(0)
            else:
                speaker_agreement.append(1 if identified == speaker else -1)
        return Score(
            feedback=len(agreement),
            right=_compute_fraction(agreement == 1),
            reversed=_compute_fraction(agreement == -1),
            missed=_compute_fraction(agreement == 0),
            others=len(first_rewards) - len(agreement),
            others_rewarded=_compute_fraction(first_rewards[~is_feedback] != 0),
            false_rewards=false_rewards,
            other_seconds=self._non_feedback_seconds,
            false_per_hour=3600 * false_rewards / (self._non_feedback_seconds or math.nan),
            named_right=_compute_fraction(np.equal(speaker_agreement, 1)),
            named_wrong=_compute_fraction(np.equal(speaker_agreement, -1)),
            strangers_named=_compute_fraction(np.array(false_accepts, bool)),
            confusions=self._confusions,
        )


def _validate_recording(recording: Any) -> tuple[list[Event], list[Truth], float]:
    """Returns the recording as lists, with its events sorted. Events are duck-typed."""
    try:
        events, truths, seconds = recording
    except (TypeError, ValueError):
        raise Error(
            f"each recording must be (events, truths, seconds), got {recording!r:.80}"
        ) from None
    events = as_list(events, object, "events", "events")
    for event in events:
        start, end, reward = (getattr(event, name, None) for name in ("start", "end", "reward"))
        if not (_is_valid_span(start, end) and reward in (-1, 0, 1) and hasattr(event, "speaker")):
            raise Error(
                "each event must have the attributes start <= end (seconds), reward (-1, 0 or 1) "
                f"and speaker (a name or None), got {event!r:.80}"
            )
    if not _is_valid_span(0, seconds) or math.isinf(seconds):
        raise Error(f"a recording's seconds must be a finite number >= 0, got {seconds!r:.80}")
    events.sort(key=lambda event: event.start)
    return events, as_list(truths, Truth, "truths", "Truths"), seconds


def _is_valid_span(start: Any, end: Any) -> bool:
    return isinstance(start, Real) and isinstance(end, Real) and start <= end


def _compute_fraction(mask: NDArray[np.bool_]) -> float:
    return float(mask.mean()) if len(mask) else math.nan


def _measure_covered_seconds(truths: Sequence[Truth], seconds: float) -> float:
    """Returns the duration of the union of `truths`, clipped to [0, `seconds`]."""
    total = previous_end = 0.0
    for truth in sorted(truths, key=lambda truth: truth.start):
        start, end = max(truth.start, previous_end), min(truth.end, seconds)
        if end > start:
            total, previous_end = total + end - start, end
    return total
