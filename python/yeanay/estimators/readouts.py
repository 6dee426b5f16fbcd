"""Least-squares readouts over states that arrive in chunks."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from yeanay._core import Error

FloatArray = NDArray[np.float32]


class LeastSquares:
    """Accumulates the normal equations of ridge regression, in memory independent of the steps.

    The solution equals that of recursive least squares initialised with P = I / ridge, but needs no
    matrix update per step and does not accumulate rounding error.
    """

    def __init__(self, neuron_count: int, output_count: int) -> None:
        # Pickled `EsnRegressor` objects store these two attribute names.
        self._products = np.zeros((neuron_count, neuron_count))  # states.T @ states
        self._crossed = np.zeros((neuron_count, output_count))  # states.T @ targets

    def add(self, states: FloatArray, targets: FloatArray, forgetting: float = 1.0) -> None:
        """Adds consecutive steps. Each multiplies the weight of earlier steps by `forgetting`."""
        state_rows, target_rows = states.astype(np.float64), targets.astype(np.float64)
        if forgetting < 1:
            sqrt_weights = forgetting ** (np.arange(len(state_rows))[::-1, None] / 2)
            state_rows, target_rows = state_rows * sqrt_weights, target_rows * sqrt_weights
            self._products *= forgetting ** len(state_rows)
            self._crossed *= forgetting ** len(state_rows)
        self._products += state_rows.T @ state_rows
        self._crossed += state_rows.T @ target_rows

    def solve(self, ridge: float) -> NDArray[np.float64]:
        """Returns the readout weights, with shape (outputs, neurons)."""
        regularised = self._products + ridge * np.eye(len(self._products))
        try:
            factor = linalg.cho_factor(regularised, overwrite_a=True, check_finite=False)
        except linalg.LinAlgError as error:
            raise Error(
                f"ridge {ridge:g} is too small: the state matrix is singular; increase it"
            ) from error
        return linalg.cho_solve(factor, self._crossed, check_finite=False).T
