"""Compares the events of a replay with those of the recording."""

from collections.abc import Iterator
from typing import Any, NamedTuple

EventRecord = dict[str, Any]  # from `Event.to_dict`

_COMPARED_KEYS = ("label", "reward", "speaker", "answer", "is_stop")


class Difference(NamedTuple):
    """An utterance that has another label, reward, speaker, `answer` or `is_stop` in a replay.

    Attributes:
        recorded: The recorded event, as from `Event.to_dict`; None if there was none.
        replayed: The replayed event in the same form; None if there is none.
    """

    recorded: EventRecord | None
    replayed: EventRecord | None

    @property
    def start(self) -> float:
        """The start of the utterance, in seconds on its stream's clock."""
        return (self.recorded or self.replayed or {})["start"]


def check_record(event: EventRecord) -> None:
    """Raises `KeyError` or `TypeError` unless `event` has the values that are compared."""
    if missing := {"is_final", *_COMPARED_KEYS} - set(event):
        raise KeyError(min(missing))
    if not all(isinstance(event[key], int | float) for key in ("start", "end", "reward")):
        raise TypeError("start, end and reward must be numbers")


def find_differences(recorded: list[EventRecord], replayed: list[EventRecord]) -> list[Difference]:
    """Pairs the events of one stream that overlap in time, and returns the pairs that differ."""
    pairs: list[Difference] = []
    for is_final in (True, False):  # an early stop overlaps its own utterance
        pairs += _pair_events(
            [event for event in recorded if event["is_final"] == is_final],
            [event for event in replayed if event["is_final"] == is_final],
        )
    return sorted(filter(_has_changed, pairs), key=lambda pair: pair.start)


def _pair_events(recorded: list[EventRecord], replayed: list[EventRecord]) -> Iterator[Difference]:
    recorded, replayed = recorded[::-1], replayed[::-1]
    while recorded or replayed:
        if not replayed or (recorded and recorded[-1]["end"] <= replayed[-1]["start"]):
            yield Difference(recorded.pop(), None)
        elif not recorded or replayed[-1]["end"] <= recorded[-1]["start"]:
            yield Difference(None, replayed.pop())
        else:
            yield Difference(recorded.pop(), replayed.pop())


def _has_changed(pair: Difference) -> bool:
    recorded, replayed = pair
    return not (recorded and replayed) or any(recorded[k] != replayed[k] for k in _COMPARED_KEYS)
