"""A credit assigner that writes its calls to a recording."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from yeanay.learning import Credit, CreditAssigner, Step
from yeanay.listening.event import Event
from yeanay.recording.writer import RecordingWriter


class RecordedAssigner(CreditAssigner):
    def __init__(
        self, writer: RecordingWriter, assigner_id: int, *arguments: Any, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self._writer, self._id = writer, assigner_id
        delays = {"min_delay": self.min_delay, "max_delay": self.max_delay}
        self._write_entry("assigner", **delays, capacity=self.capacity)

    def add_action(self, action_id: Any, time: float, end_time: float | None = None) -> None:
        super().add_action(action_id, time, end_time)
        end = None if end_time == math.inf else float(time if end_time is None else end_time)
        self._write_entry("action", action=_convert_id(action_id), start=float(time), end=end)

    def end_action(self, action_id: Any, time: float) -> None:
        super().end_action(action_id, time)
        self._write_entry("end_action", action=_convert_id(action_id), end=float(time))

    def clear(self) -> None:
        super().clear()
        self._write_entry("clear_actions")

    def assign_credit(self, event: Event | float) -> list[Credit]:
        credit = super().assign_credit(event)
        start = event.start if isinstance(event, Event) else float(event)
        self._write_entry("credit", start=start, credit=format_credit(credit))
        return credit

    def _write_entry(self, entry_type: str, **fields: Any) -> None:
        self._writer.write_entry(entry_type, assigner=self._id, **fields)


def format_credit(credit: Iterable[Credit]) -> list[dict[str, Any]]:
    """Converts the result of `assign_credit` to JSON-serialisable values."""
    return [
        {"action": _convert_id(action_id), "weight": round(weight, 6)}
        for action_id, weight in credit
    ]


def _convert_id(action_id: object) -> int | str:
    if isinstance(action_id, Step):
        return action_id.number
    return int(action_id) if isinstance(action_id, Integral) else str(action_id)
