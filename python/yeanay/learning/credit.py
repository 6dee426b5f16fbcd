"""Credit assignment: which earlier actions a delayed reward refers to."""

import itertools
import math
import threading
from numbers import Integral, Real
from typing import Any, NamedTuple

from yeanay import _core
from yeanay._core import Error
from yeanay.base.validation import check_type
from yeanay.listening.arguments import validate_seconds
from yeanay.listening.event import Event


class Credit(NamedTuple):
    """One action's fraction of a reward.

    Attributes:
        action_id: The object that was passed to `CreditAssigner.add_action`.
        weight: In (0, 1].
    """

    action_id: Any
    weight: float


class CreditAssigner:
    """Distributes feedback over the actions that preceded it, as in Knox and Stone's TAMER.

    The delay from an action to the start of its feedback is taken to be uniformly distributed
    between `min_delay` and `max_delay`. An action with a duration is weighted by the fraction of
    that range that it overlaps, and an instantaneous action inside the range by 1. The weights are
    then normalised.

    Times are in seconds on the events' clock. Actions may overlap, and be added in any order and
    from any thread. `len` gives the number of stored actions.

    Args:
        min_delay: The minimum delay in seconds, at least 0.
        max_delay: The maximum delay in seconds, above `min_delay` and at most 3600.
        capacity: The number of stored actions, from 1 to 10,000,000. It must cover `max_delay` plus
            the longest utterance, because an event arrives only after its utterance has ended.

    Raises:
        Error: If an argument is out of range.
    """

    def __init__(
        self, min_delay: float = 0.2, max_delay: float = 2.0, capacity: int = 4096
    ) -> None:
        check_type(capacity, Integral, "capacity", "an integer")
        if not 0 <= capacity < 2**63:
            raise Error(f"capacity must be an integer in [1, 10000000], not {capacity!r}")
        self._native = _core.CreditAssigner(
            validate_seconds("min_delay", min_delay),
            validate_seconds("max_delay", max_delay),
            capacity,
        )
        # The core identifies each action by an integer key.
        self._keys = itertools.count()
        self._action_ids: dict[int, Any] = {}
        self._keys_in_progress: dict[int, float] = {}  # with each action's start time
        self._lock = threading.Lock()

    def add_action(self, action_id: Any, time: float, end_time: float | None = None) -> None:
        """Stores an action. If the history is full, the stored action that ended first is dropped.

        Args:
            action_id: Any object, such as an index or a (state, action) pair. It need not be
                unique.
            time: The start of the action, such as `Stream.time`.
            end_time: None for an instantaneous action, or `math.inf` for one that lasts until
                `end_action`.

        Raises:
            Error: If `time` is not finite, or `end_time` is NaN or less than `time`.
        """
        time = validate_seconds("time", time)
        if end_time is not None:
            end_time = validate_seconds("end_time", end_time)
        with self._lock:
            key = next(self._keys)
            if (dropped_key := self._native.add_action(key, time, end_time)) is not None:
                del self._action_ids[dropped_key]
                self._keys_in_progress.pop(dropped_key, None)
            self._action_ids[key] = action_id
            if end_time == math.inf:
                self._keys_in_progress[key] = time

    def end_action(self, action_id: Any, time: float) -> None:
        """Ends every action with this id whose `end_time` is `math.inf`.

        Args:
            action_id: The id, which is compared with `==`.
            time: The end time.

        Raises:
            Error: If there is no such action, or `time` is not finite or precedes its start.
        """
        time = validate_seconds("time", time)
        with self._lock:
            keys = [key for key in self._keys_in_progress if self._action_ids[key] == action_id]
            if not keys:
                raise Error(
                    f"action_id must be that of an action in progress, not {action_id!r:.80}"
                )
            # The latest start is first, so that an invalid `time` changes nothing.
            for key in sorted(keys, key=self._keys_in_progress.__getitem__, reverse=True):
                self._native.end_action(key, time)
                del self._keys_in_progress[key]

    def assign_credit(self, event: Event | float) -> list[Credit]:
        """Finds the actions that feedback refers to. Multiply each weight by `event.reward`.

        Args:
            event: The feedback, or the time of its start.

        Returns:
            (action_id, weight) pairs, in the order of the actions' start times. The weights sum to
            1, unless the list is empty.

        Raises:
            Error: If `event` is neither an `Event` nor a finite number.
        """
        feedback_time: Any = getattr(event, "start", event)
        check_type(feedback_time, Real, "event", "an Event or a number of seconds")
        with self._lock:
            weights = self._native.assign_credit(float(feedback_time))
            return [Credit(self._action_ids[key], weight) for key, weight in weights]

    def clear(self) -> None:
        """Removes all actions."""
        with self._lock:
            self._native.clear()
            self._action_ids.clear()
            self._keys_in_progress.clear()

    def __len__(self) -> int:
        return len(self._action_ids)

    def __bool__(self) -> bool:
        return True  # also without actions, so that `assigner or CreditAssigner()` is safe

    @property
    def min_delay(self) -> float:
        """The minimum delay from an action to the start of its feedback, in seconds."""
        return self._native.min_delay

    @property
    def max_delay(self) -> float:
        """The maximum delay from an action to the start of its feedback, in seconds."""
        return self._native.max_delay

    @property
    def capacity(self) -> int:
        """The maximum number of stored actions."""
        return self._native.capacity
