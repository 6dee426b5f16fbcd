"""The values that `SpokenFeedbackWrapper` reports and `TamerAgent` learns from."""

from typing import Any, NamedTuple

from yeanay.learning.credit import Credit
from yeanay.listening.event import Event


class Step(NamedTuple):
    """One action in an environment.

    Attributes:
        observation: A copy of the observation from which the action was chosen.
        action: A copy of the action.
        number: The number of earlier steps, over all episodes.
        time: The start of the action, in seconds on the stream's clock.
    """

    observation: Any
    action: Any
    number: int
    time: float


class Feedback(NamedTuple):
    """One utterance, and the steps that it refers to.

    Attributes:
        event: The utterance. Its reward may be 0.
        credits: (step, weight) pairs, in time order. The weights sum to 1, unless no step lies in
            the range of delays.
    """

    event: Event
    credits: list[Credit]
