"""An agent that learns discrete actions from delayed human feedback."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.base.validation import as_list, check_range, check_seed, check_type
from yeanay.learning.features import OneHotFeatures, ReservoirFeatures
from yeanay.learning.feedback import Feedback

_MAX_REWARD = 1e6
_PREDICTION_RELIABILITY = 0.7  # 0 leaves the credits unchanged; chosen on simulated FrozenLake runs


class TamerAgent:
    """Learns to predict a person's feedback on each action, and selects the best action.

    This is Knox and Stone's TAMER. The agent does not plan ahead, because the person has already
    judged each action's consequences. Its reward model is a table for a `Discrete` observation
    space, and otherwise a linear readout of a `Reservoir`. An agent can be pickled.

    Args:
        observation_space: A `Discrete` space of up to 1,000,000 states, or a space that Gymnasium
            flattens to at most 20,000 numbers. Their scales do not matter.
        action_space: A `Discrete` space.
        learning_rate: The fraction of the prediction error that one update removes, from 0 to 1.
        seed: The seed for the reservoir and for breaking ties, or None for a random one.

    Raises:
        Error: If an argument is invalid.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        *,
        learning_rate: float = 0.4,
        seed: int | None = None,
    ) -> None:
        check_type(observation_space, spaces.Space, "observation_space", "a Gymnasium space")
        if not isinstance(action_space, spaces.Discrete):
            raise Error(
                f"action_space must be Discrete, not {action_space!r:.80}; "
                "see gymnasium.wrappers.DiscretizeAction"
            )
        check_range(learning_rate, "learning_rate", 0, 1)
        if seed is not None:
            check_seed(seed)
        self._random = np.random.default_rng(seed)
        self._features = (
            OneHotFeatures(observation_space)
            if isinstance(observation_space, spaces.Discrete)
            else ReservoirFeatures(observation_space, int(self._random.integers(2**32)))
        )
        self._first_action = int(action_space.start)
        self._readout = np.zeros((action_space.n, self._features.size))
        self._learning_rate = learning_rate

    def predict_rewards(self, observation: Any) -> NDArray[np.float64]:
        """Predicts the feedback on each action. All predictions start at 0.

        Args:
            observation: An element of the observation space.

        Returns:
            One reward for each action, in the order of the action space.

        Raises:
            Error: If `observation` does not match the observation space.
        """
        return self._readout @ self._features.transform([observation])[0]

    def select_action(self, observation: Any) -> int:
        """Returns the action with the highest predicted reward. Ties are broken at random.

        Args:
            observation: An element of the observation space.

        Raises:
            Error: If `observation` does not match the observation space.
        """
        rewards = self.predict_rewards(observation)
        best_indices = np.flatnonzero(rewards == rewards.max())
        return self._first_action + int(best_indices[self._random.integers(len(best_indices))])

    def learn(self, feedback: Iterable[Feedback]) -> None:
        """Calls `update` for each utterance.

        Args:
            feedback: `info["feedback"]` from `SpokenFeedbackWrapper.step`.

        Raises:
            Error: If `feedback` is not a list of `Feedback`, or as in `update`.
        """
        for event, credits in as_list(feedback, Feedback, "feedback", "Feedback"):
            self.update(event.reward, credits)

    def update(self, reward: float, credits: Sequence[tuple[Any, float]]) -> None:
        """Moves the weighted sum of the credited steps' predictions towards `reward`.

        Before that, credit shifts to the steps whose predictions agree with `reward`.
        Afterwards, if all of an observation's predictions are negative, they are raised equally
        until the best is 0.

        Args:
            reward: The feedback, such as `event.reward`. 0 is no feedback, and has no effect.
            credits: The result of `CreditAssigner.assign_credit`. Each action id must be a `Step`,
                or another tuple that starts with the observation and the action.

        Raises:
            Error: If an argument is invalid. The agent is then unchanged.
        """
        check_range(reward, "reward", -_MAX_REWARD, _MAX_REWARD)
        credits = as_list(credits, tuple, "credits", "(step, weight) pairs")
        if not (reward and credits):
            return
        action_weights = np.zeros((len(self._readout), len(credits)))
        for index, (step, weight) in enumerate(credits):
            check_range(weight, "each weight in credits", 0, 1)
            action_weights[self._get_action_index(step), index] = weight
        observations = [step[0] for step, _ in credits]
        self._features.update_statistics(observations)
        features = self._features.transform(observations)
        # Bayes' rule: the credits are the prior of the step that was meant, and the likelihood of
        # the reward's sign follows from each step's prediction.
        agreements = np.sign(reward) * (self._readout @ features.T).clip(-1, 1)
        action_weights *= 1 + _PREDICTION_RELIABILITY * agreements
        # The normalised least mean squares (NLMS) rule.
        gradient = action_weights / (action_weights.sum() or 1) @ features
        if squared_norm := np.vdot(gradient, gradient):
            error = reward - np.vdot(self._readout, gradient)
            self._readout += self._learning_rate * error / squared_norm * gradient
        # If every action's prediction were -1, a further correction would change nothing.
        for row in features:
            self._readout -= min(0, (self._readout @ row).max()) / (row @ row) * row

    def _get_action_index(self, step: Any) -> int:
        if not (isinstance(step, tuple) and len(step) >= 2):
            raise Error(f"each action id must be an (observation, action) pair, not {step!r:.80}")
        actions = range(self._first_action, self._first_action + len(self._readout))
        action = np.asarray(step[1])[()]  # unwraps an array without dimensions
        if not (isinstance(action, Integral) and int(action) in actions):
            raise Error(
                f"action must be an integer in [{actions[0]}, {actions[-1]}], not {step[1]!r:.80}"
            )
        return int(action) - self._first_action
