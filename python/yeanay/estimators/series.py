"""An echo state network as a scikit-learn regressor for time series."""

import copy
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from yeanay._core import Error
from yeanay.estimators.readouts import FloatArray, LeastSquares
from yeanay.listening.reservoirs import Esn

_CHUNK_STEPS = 2048  # the number of steps whose states are held in memory at once


class EsnRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore
    """An echo state network as a regressor. The rows of X and y are consecutive time steps.

    `predict` and `generate` continue from the reservoir state at the end of training, and do not
    modify the estimator. The readout has no intercept, because the neurons' biases provide one.

    Args:
        neurons: The size of the reservoir.
        connectivity: As in `yeanay.Esn`.
        spectral_radius: As in `yeanay.Esn`.
        leak: As in `yeanay.Esn`.
        input_scaling: As in `yeanay.Esn`.
        input_connectivity: As in `yeanay.Esn`.
        bias_scaling: As in `yeanay.Esn`.
        feedback_scaling: As in `yeanay.Esn`.
        washout: The number of initial steps of a series that are excluded from training.
        rule: "rls" for recursive least squares, or "momentum" for the paper's gradient rule.
        ridge: For "rls", the L2 penalty on the readout weights; greater than 0.
        forgetting: For "rls", the factor in (0, 1] by which each step discounts earlier steps.
        gain: For "momentum", as in `Esn.train`.
        momentum: For "momentum", as in `Esn.train`.
        teacher_forcing: For "momentum", as in `Esn.train`. It must be True for "rls".
        seed: The random seed of the reservoir's weights.

    Attributes:
        network_: The fitted `yeanay.Esn`.
    """

    def __init__(
        self,
        neurons: int = 200,
        *,
        connectivity: float = 0.1,
        spectral_radius: float = 0.9,
        leak: float = 1.0,
        input_scaling: float = 1.0,
        input_connectivity: float = 1.0,
        bias_scaling: float = 0.5,
        feedback_scaling: float = 0.0,
        washout: int = 0,
        rule: str = "rls",
        ridge: float = 1e-6,
        forgetting: float = 1.0,
        gain: float = 1e-3,
        momentum: float = 0.0,
        teacher_forcing: bool = True,
        seed: int = 0,
    ) -> None:
        self.neurons = neurons
        self.connectivity = connectivity
        self.spectral_radius = spectral_radius
        self.leak = leak
        self.input_scaling = input_scaling
        self.input_connectivity = input_connectivity
        self.bias_scaling = bias_scaling
        self.feedback_scaling = feedback_scaling
        self.washout = washout
        self.rule = rule
        self.ridge = ridge
        self.forgetting = forgetting
        self.gain = gain
        self.momentum = momentum
        self.teacher_forcing = teacher_forcing
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> "EsnRegressor":
        """Trains a new network.

        Args:
            X: The inputs, with shape (steps, inputs).
            y: The targets, with shape (steps,) or (steps, outputs).

        Returns:
            This estimator.

        Raises:
            Error: A parameter is invalid, or training diverges.
        """
        inputs, targets = self._prepare_data(X, y, is_first_call=True)
        if len(inputs) <= self.washout:
            raise Error(
                f"washout must be less than the {len(inputs)} steps of X, got {self.washout}"
            )
        return self._train(inputs, targets)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, reset: bool = False) -> "EsnRegressor":
        """Continues training with more steps.

        Args:
            X: As in `fit`.
            y: As in `fit`.
            reset: Whether the steps start a new series, from the zero state with a new washout.

        Returns:
            This estimator.
        """
        inputs, targets = self._prepare_data(X, y, is_first_call=not hasattr(self, "network_"))
        if reset:
            self.network_.reset()
            self._steps = 0
        return self._train(inputs, targets)

    def predict(self, X: ArrayLike, reset: bool = False) -> FloatArray:
        """Runs the network. With output feedback, its own predictions are fed back.

        Args:
            X: The inputs, with shape (steps, inputs).
            reset: Whether to start from the zero state.

        Returns:
            The outputs, with shape (steps,) or (steps, outputs) like the `y` of `fit`.
        """
        check_is_fitted(self)
        inputs = validate_data(self, X, dtype=np.float32, reset=False)
        return self._restore_shape(copy.copy(self.network_).run(inputs, reset=reset))

    def generate(self, steps: int) -> FloatArray:
        """Continues a series autoregressively, after training on one-step-ahead prediction.

        Args:
            steps: The number of steps to generate.

        Returns:
            The continuation, with the shape that `predict` returns.

        Raises:
            Error: `steps` is negative, or the numbers of inputs and outputs differ.
        """
        check_is_fitted(self)
        network = copy.copy(self.network_)
        if network.inputs != network.outputs:
            raise Error(
                "generate requires X and y with the same number of columns, "
                f"got {network.inputs} and {network.outputs}"
            )
        if not isinstance(steps, Integral) or steps < 0:
            raise Error(f"steps must be a non-negative integer, got {steps!r}")
        series, previous = np.empty((steps, network.outputs), np.float32), self._last_target
        for step in range(steps):
            previous = series[step] = network.step(previous)
        return self._restore_shape(series)

    def _prepare_data(
        self, X: ArrayLike, y: ArrayLike, is_first_call: bool
    ) -> tuple[FloatArray, FloatArray]:
        self._validate_options()
        inputs, y = validate_data(
            self, X, y, dtype=np.float32, multi_output=True, reset=is_first_call
        )
        targets = np.asarray(y, np.float32).reshape(len(inputs), -1)
        if is_first_call:
            self._initialize_network(inputs.shape[1], targets.shape[1])
            self._is_flat = np.ndim(y) == 1
        return inputs, targets

    def _validate_options(self) -> None:
        constraints = {
            "rule": (self.rule in ("rls", "momentum"), "'rls' or 'momentum'"),
            "washout": (
                isinstance(self.washout, Integral) and self.washout >= 0,
                "a non-negative integer",
            ),
            "ridge": (
                isinstance(self.ridge, Real) and 0 < self.ridge < np.inf,
                "a positive number",
            ),
            "forgetting": (
                isinstance(self.forgetting, Real) and 0 < self.forgetting <= 1,
                "a number in (0, 1]",
            ),
            "teacher_forcing": (self.teacher_forcing or self.rule != "rls", "True for 'rls'"),
        }
        for name, (is_valid, expected) in constraints.items():
            if not is_valid:
                raise Error(f"{name} must be {expected}, got {getattr(self, name)!r}")

    def _initialize_network(self, input_count: int, output_count: int) -> None:
        self.network_ = Esn(
            input_count,
            self.neurons,
            output_count,
            self.connectivity,
            self.seed,
            spectral_radius=self.spectral_radius,
            input_scaling=self.input_scaling,
            input_connectivity=self.input_connectivity,
            feedback_scaling=self.feedback_scaling,
            bias_scaling=self.bias_scaling,
            leak=self.leak,
        )
        self._sums = LeastSquares(self.neurons, output_count)
        self._steps = 0

    def _train(self, inputs: FloatArray, targets: FloatArray) -> "EsnRegressor":
        network = self.network_
        washout_steps = min(max(self.washout - self._steps, 0), len(inputs))
        for chunk in _split_range(0, washout_steps):
            network.compute_forced_states(inputs[chunk], targets[chunk], reset=False)
        if self.rule == "momentum":
            network.train(
                inputs[washout_steps:],
                targets[washout_steps:],
                self.gain,
                self.momentum,
                teacher_forcing=self.teacher_forcing,
                reset=False,
            )
        else:
            for chunk in _split_range(washout_steps, len(inputs)):
                states = network.compute_forced_states(inputs[chunk], targets[chunk], reset=False)
                self._sums.add(states, targets[chunk], self.forgetting)
            network.readout = self._sums.solve(self.ridge)
        self._steps += len(inputs)
        self._last_target = targets[-1].copy()
        return self

    def _restore_shape(self, outputs: FloatArray) -> FloatArray:
        return outputs[:, 0] if self._is_flat else outputs


def _split_range(start: int, stop: int) -> list[slice]:
    return [
        slice(index, min(index + _CHUNK_STEPS, stop)) for index in range(start, stop, _CHUNK_STEPS)
    ]
