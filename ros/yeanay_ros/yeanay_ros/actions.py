"""Converts the robot's actions from ROS time to the stream's clock, on which credit is assigned."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from yeanay import Error
from yeanay.audio.timestamp_sync import TimestampSynchronizer
from yeanay.learning import CreditAssigner

_MAX_PENDING_ACTIONS = 4096
_MAX_ID_LENGTH = 1024


class Action(NamedTuple):
    """The fields of yeanay_msgs/RobotAction, with its stamp in seconds of ROS time."""

    id: str
    time: float
    seconds: float
    is_end: bool


class ActionQueue:
    """Holds actions until audio arrives, since only audio relates ROS time to the stream's clock.

    Args:
        on_error: Called with the message for each action that is rejected.
    """

    def __init__(self, on_error: Callable[[str], None]) -> None:
        self._on_error = on_error
        self._actions: deque[Action] = deque(maxlen=_MAX_PENDING_ACTIONS)

    def add_action(self, action: Action) -> None:
        if len(action.id) > _MAX_ID_LENGTH:
            self._reject(action, f"id must have at most {_MAX_ID_LENGTH} characters")
        elif not action.seconds >= 0:
            self._reject(action, f"seconds must be at least 0, got {action.seconds}")
        else:
            self._actions.append(action)

    def transfer_actions(
        self, assigner: CreditAssigner, clock: TimestampSynchronizer, position: float
    ) -> None:
        """Moves the actions to `assigner`. `position` is the current time of `clock`'s stream."""
        while self._actions:
            action, speed = self._actions.popleft(), max(clock.speed, 1e-6)
            time = position + (action.time - clock.time_at(position)) / speed
            try:
                if action.is_end:
                    assigner.end_action(action.id, time)
                else:
                    assigner.add_action(action.id, time, time + action.seconds / speed)
            except Error as error:
                self._reject(action, str(error))

    def _reject(self, action: Action, reason: str) -> None:
        self._on_error(f"the action {action.id!r:.80} is ignored: {reason}")
