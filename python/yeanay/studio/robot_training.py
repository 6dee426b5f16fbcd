"""The Train mode: a robot learns a route through a grid from spoken feedback.

The session has no thread or timer. The robot moves when the stream's clock passes the end of a
step, and each change is returned as an update, which page/train.js displays.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium

from yeanay._core import Error
from yeanay.base.validation import check_range
from yeanay.learning import CreditAssigner, Step, SyntheticTrainer, TamerAgent
from yeanay.listening.event import Event
from yeanay.listening.model import Model, Stream

Update = dict[str, Any]

GRID = ("SFFF", "FHFH", "FFFH", "HFFG")  # FrozenLake's start, floor, hole and goal cells
_MAX_EPISODE_STEPS = 30


class RobotTraining:
    """One agent and its environment. `start` can be called again, and keeps what was learned."""

    def __init__(self) -> None:
        self._env = gymnasium.make(
            "FrozenLake-v1",
            desc=list(GRID),
            is_slippery=False,
            max_episode_steps=_MAX_EPISODE_STEPS,
        )
        transitions = self._env.get_wrapper_attr("P")
        self._next_states = [
            [outcomes[0][1] for outcomes in transitions[state].values()] for state in transitions
        ]
        self._distances = _compute_goal_distances(self._next_states, "".join(GRID).index("G"))
        self._agent = TamerAgent(self._env.observation_space, self._env.action_space)
        self._assigner = CreditAssigner()
        self._state, _ = self._env.reset()
        self._has_episode_ended = False
        self._step_numbers = itertools.count(1)
        self._step_seconds, self._next_step_time = 0.0, float("inf")
        self._simulation: tuple[SyntheticTrainer, Stream] | None = None

    def to_view(self) -> Update:
        """Returns the grid, the robot's cell, and the predicted reward of each move."""
        return {"grid": GRID, "state": self._state, "predictions": self._list_predictions()}

    def start(self, stream: Stream, step_seconds: float) -> None:
        """Starts to move, on the clock of `stream`, whose events go to `advance`."""
        check_range(step_seconds, "step_seconds", 0.5, 10)
        self._assigner.clear()  # its times are on the previous stream's clock
        self._step_seconds, self._next_step_time = step_seconds, stream.time + step_seconds
        self._simulation = None

    def start_simulation(self, model: Model, step_seconds: float) -> None:
        """Starts to move, with feedback from a synthetic trainer whom `model` classifies."""
        trainer = SyntheticTrainer(self._evaluate_action, max_delay=1.0)
        stream = model.stream(trainer.rate)
        self.start(stream, step_seconds)
        self._simulation = trainer, stream

    def simulate(self, seconds: float) -> list[Update]:
        """Processes the next `seconds` of the synthetic trainer's audio."""
        check_range(seconds, "seconds", 0, 1)
        if self._simulation is None:
            raise Error("the synthetic trainer has not been started")
        trainer, stream = self._simulation
        events = stream.push(trainer.read(round(seconds * trainer.rate)))
        return list(self.advance(events, stream.time))

    def advance(self, events: list[Event], time: float) -> Iterator[Update]:
        """Learns from `events`, and moves if a step is due at `time`."""
        for event in events:
            if event.is_stop:
                self._next_step_time = float("inf")
                yield {"kind": "stop"}
            if event.is_final:
                yield self._learn_from_event(event)
        if time >= self._next_step_time:
            self._next_step_time = time + self._step_seconds
            yield self._restart_episode() if self._has_episode_ended else self._move_robot(time)

    def _learn_from_event(self, event: Event) -> Update:
        credits = self._assigner.assign_credit(event) if event.reward else []
        self._agent.update(event.reward, credits)
        return {
            "kind": "feedback",
            "event": event.to_dict(),
            "credits": [_to_step_view(step) | {"weight": weight} for step, weight in credits],
            "predictions": self._list_predictions(),
        }

    def _restart_episode(self) -> Update:
        self._state, _ = self._env.reset()
        self._has_episode_ended = False
        return {"kind": "restart", "state": self._state}

    def _move_robot(self, time: float) -> Update:
        action = self._agent.select_action(self._state)
        step = Step(self._state, action, next(self._step_numbers), time)
        self._assigner.add_action(step, time)
        if self._simulation:
            self._simulation[0].observe_action(step.observation, action)
        self._state, _, terminated, truncated, _ = self._env.step(action)
        self._has_episode_ended = terminated or truncated
        return _to_step_view(step) | {
            "kind": "move",
            "next_state": self._state,
            "is_progress": self._evaluate_action(step.observation, action) > 0,
        }

    def _evaluate_action(self, state: int, action: int) -> int:
        """Returns +1 for a move along a shortest route to the goal, and otherwise -1."""
        distance = self._distances.get(self._next_states[state][action])
        return 1 if distance == self._distances[state] - 1 else -1

    def _list_predictions(self) -> list[list[float]]:
        states = range(len(self._next_states))
        return [self._agent.predict_rewards(state).round(3).tolist() for state in states]


def _to_step_view(step: Step) -> Update:
    return {"number": step.number, "state": step.observation, "action": step.action}


def _compute_goal_distances(next_states: list[list[int]], goal_state: int) -> dict[int, int]:
    """Returns the number of moves to the goal, for each state from which it can be reached."""
    distances = {goal_state: 0}
    for distance in range(len(next_states)):
        for state, successors in enumerate(next_states):
            if any(distances.get(successor) == distance for successor in successors):
                distances.setdefault(state, distance + 1)
    return distances
