"""Converts observations to the feature vectors on which `TamerAgent`'s reward model is linear."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.listening.reservoirs import Reservoir

_MAX_STATE_COUNT = 1_000_000
_MAX_INPUT_COUNT = 20_000
_NEURON_COUNT = 200
_MAX_Z_SCORE = 5


class OneHotFeatures:
    """One feature for each state, which makes the reward model a table."""

    def __init__(self, space: "spaces.Discrete[Any]") -> None:
        if space.n > _MAX_STATE_COUNT:
            raise Error(
                f"observation_space must have at most {_MAX_STATE_COUNT} states, not {space.n}"
            )
        self._space, self.size = space, int(space.n)

    def update_statistics(self, observations: Sequence[Any]) -> None:
        """Does nothing: the features are constant."""

    def transform(self, observations: Sequence[Any]) -> NDArray[np.floating]:
        """Returns one row for each observation."""
        features = np.zeros((len(observations), self.size))
        for row, observation in zip(features, observations, strict=True):
            if not self._space.contains(observation):
                raise Error(f"observation must be in {self._space}, not {observation!r:.80}")
            row[observation - self._space.start] = 1
        return features


class ReservoirFeatures:
    """The state of a reservoir whose input is the standardised observation.

    The reservoir has no recurrent weights, so the features depend on the observation alone. The
    standardisation uses running statistics, because a space's bounds are often loose or infinite.
    """

    size = _NEURON_COUNT

    def __init__(self, space: spaces.Space[Any], seed: int) -> None:
        if not space.is_np_flattenable or spaces.flatdim(space) > _MAX_INPUT_COUNT:
            raise Error(
                f"observation_space must flatten to at most {_MAX_INPUT_COUNT} numbers, "
                f"but it is {space!r:.80}"
            )
        self._space, input_count = space, spaces.flatdim(space)
        self._reservoir = Reservoir(
            input_count,
            self.size,
            seed=seed,
            spectral_radius=0,
            input_connectivity=1,
            input_scaling=min(1, 2 / np.sqrt(input_count)),  # keeps tanh out of saturation
            bias_scaling=1,
        )
        self._observation_count = 0
        self._mean, self._variance = np.zeros(input_count), np.zeros(input_count)

    def update_statistics(self, observations: Sequence[Any]) -> None:
        """Updates the mean and variance by Welford's algorithm."""
        for vector in self._flatten(observations):
            self._observation_count += 1
            deviation = vector - self._mean
            self._mean += deviation / self._observation_count
            squared_deviation = deviation * (vector - self._mean)
            self._variance += (squared_deviation - self._variance) / self._observation_count

    def standardize(self, observations: Sequence[Any]) -> NDArray[np.floating]:
        """Returns z-scores, which are 0 for a component that has been constant."""
        standard_deviation = np.where(self._variance > 0, np.sqrt(self._variance), np.inf)
        z_scores = (self._flatten(observations) - self._mean) / standard_deviation
        return z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)

    def transform(self, observations: Sequence[Any]) -> NDArray[np.floating]:
        """Returns one row for each observation."""
        return self._reservoir.run(self.standardize(observations))

    def _flatten(self, observations: Sequence[Any]) -> NDArray[np.float64]:
        vectors = np.empty((len(observations), len(self._mean)))
        for vector, observation in zip(vectors, observations, strict=True):
            try:
                values = np.asarray(spaces.flatten(self._space, observation))
                vector[:] = values.reshape(len(vector))
                np.asarray_chkfinite(vector)
            except (TypeError, ValueError, LookupError) as error:
                raise Error(
                    f"observation must be finite and match {self._space!r:.80}, "
                    f"not {observation!r:.80}"
                ) from error
        return vectors
