"""Echo state networks for arbitrary time series."""

import threading
from numbers import Integral
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yeanay import _core
from yeanay._core import Error
from yeanay.base.validation import check_seed

Floats = NDArray[np.float32]
_Native = TypeVar("_Native", _core.Reservoir, _core.Esn)


class Weights(NamedTuple):
    """Dense copies of a network's fixed weights.

    Attributes:
        input: W_in, of shape (neurons, inputs).
        recurrent: W, of shape (neurons, neurons).
        feedback: The weights from the outputs, of shape (neurons, outputs). A `Reservoir` has no
            outputs.
        bias: The biases, of shape (neurons,).
    """

    input: Floats
    recurrent: Floats
    feedback: Floats
    bias: Floats


def _as_matrix(name: str, values: ArrayLike, width: int, row_count: int | None = None) -> Floats:
    """Converts to float32 of shape (row_count, width). A 1-D array is accepted if width is 1."""
    try:
        rows = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise Error(f"{name} must be an array of numbers: {error}") from error
    if rows.ndim == 1 and width == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or rows.shape[1] != width or row_count not in (None, len(rows)):
        expected_shape = f"({'steps' if row_count is None else row_count}, {width})"
        raise Error(f"{name} must have the shape {expected_shape}, not {np.shape(values)}")
    return rows


def _as_single_row(name: str, values: ArrayLike, width: int) -> Floats:
    return _as_matrix(name, np.reshape(values, (1, -1)), width)


class _ReservoirBase(Generic[_Native]):
    _native: _Native

    def __init__(
        self, native_type: type[_Native], sizes: tuple[int, ...], options: tuple[Any, ...]
    ) -> None:
        check_seed(options[-1])
        if not all(isinstance(size, Integral) and abs(int(size)) < 2**31 for size in sizes):
            raise Error(f"inputs, neurons and outputs must be integers in [1, 20000], not {sizes}")
        self._constructor_arguments: tuple[Any, ...] = (native_type, sizes, options)
        self._native = native_type(*sizes, _core.ReservoirOptions(*options))  # type: ignore
        self._lock = threading.Lock()  # the core runs without the GIL

    @property
    def inputs(self) -> int:
        """The dimension of the input."""
        return self._native.inputs

    @property
    def neurons(self) -> int:
        """The dimension of the state."""
        return self._native.neurons

    @property
    def state(self) -> Floats:
        """A copy of the current state, of shape (neurons,)."""
        return self._native.state()

    @property
    def weights(self) -> Weights:
        """Copies of the fixed weights."""
        *matrices, bias = self._native.weights()
        reshaped = [
            matrix.reshape(self.neurons, matrix.size // self.neurons) for matrix in matrices
        ]
        return Weights(reshaped[0], reshaped[1], reshaped[2], bias)

    def reset(self) -> None:
        """Sets the state to zero. The weights, including a trained readout, are unchanged."""
        with self._lock:
            self._native.reset()

    def run(self, u: ArrayLike, *, reset: bool = True) -> Floats:
        """Runs the network over a sequence.

        Args:
            u: The inputs, of shape (steps, inputs), or (steps,) if `inputs` is 1.
            reset: Whether to start from the zero state instead of the current state.

        Returns:
            A `Reservoir` returns its states, of shape (steps, neurons). An `Esn` returns its
            outputs, of shape (steps, outputs).

        Raises:
            Error: If `u` has the wrong shape, or contains NaN or infinity.
        """
        rows = _as_matrix("u", u, self.inputs)
        with self._lock:
            if reset:
                self._native.reset()
            return self._native.run(rows)

    def step(self, u: ArrayLike) -> Floats:
        """Advances the network by one step from its current state.

        Args:
            u: The input, of shape (inputs,).

        Returns:
            The new state of a `Reservoir`, or the output of an `Esn`.

        Raises:
            Error: If `u` has the wrong size, or contains NaN or infinity.
        """
        return self.run(_as_single_row("u", u, self.inputs), reset=False)[0]


class Reservoir(_ReservoirBase[_core.Reservoir]):
    """A sparse tanh reservoir: x' = (1 - leak) x + leak tanh(W_in u + W x + bias).

    `run` and `step` return the state x. A reservoir can be pickled, with its state.

    Args:
        inputs: The dimension of the input u, from 1 to 20000.
        neurons: The dimension of the state x, from 1 to 20000.
        connectivity: The fraction of the weights that are non-zero.
        seed: The random seed for the weights.
        spectral_radius: The largest magnitude of an eigenvalue of W.
        input_scaling: The non-zero weights of W_in are uniform within plus and minus this value.
        input_connectivity: The fraction of W_in that is non-zero. None uses `connectivity`.
        bias_scaling: The biases are uniform within plus and minus this value.
        leak: The leak rate. Below 1 the state changes more slowly.

    Raises:
        Error: If an argument is out of range, or there would be over 50 million connections.
    """

    def __init__(
        self,
        inputs: int,
        neurons: int,
        connectivity: float = 0.1,
        seed: int = 0,
        *,
        spectral_radius: float = 0.9,
        input_scaling: float = 1.0,
        input_connectivity: float | None = None,
        bias_scaling: float = 0.0,
        leak: float = 1.0,
    ) -> None:
        options = (
            connectivity,
            input_connectivity or 0,
            spectral_radius,
            input_scaling,
            0,
            bias_scaling,
            leak,
            seed,
        )
        super().__init__(_core.Reservoir, (inputs, neurons), options)

    def __getstate__(self) -> tuple[Any, ...]:
        return self._constructor_arguments, self.state

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        super().__init__(*pickled[0])
        self._native.set_state(pickled[1])


class Esn(_ReservoirBase[_core.Esn]):
    """An echo state network: a reservoir with a linear readout and output feedback.

    The readout starts at zero. `run` and `step` return the outputs. A network can be pickled, with
    its state and readout.

    Args:
        inputs: As in `Reservoir`.
        neurons: As in `Reservoir`.
        outputs: The dimension of the output, from 1 to 20000.
        connectivity: As in `Reservoir`. It also applies to the feedback weights.
        seed: As in `Reservoir`.
        spectral_radius: As in `Reservoir`.
        input_scaling: As in `Reservoir`.
        input_connectivity: As in `Reservoir`.
        feedback_scaling: The non-zero feedback weights are uniform within plus and minus this
            value.
        bias_scaling: As in `Reservoir`.
        leak: As in `Reservoir`.

    Raises:
        Error: If an argument is out of range, or there would be over 50 million connections.
    """

    def __init__(
        self,
        inputs: int,
        neurons: int,
        outputs: int,
        connectivity: float = 0.1,
        seed: int = 0,
        *,
        spectral_radius: float = 0.9,
        input_scaling: float = 1.0,
        input_connectivity: float | None = None,
        feedback_scaling: float = 0.1,
        bias_scaling: float = 0.0,
        leak: float = 1.0,
    ) -> None:
        options = (
            connectivity,
            input_connectivity or 0,
            spectral_radius,
            input_scaling,
            feedback_scaling,
            bias_scaling,
            leak,
            seed,
        )
        super().__init__(_core.Esn, (inputs, neurons, outputs), options)

    @property
    def outputs(self) -> int:
        """The dimension of the output."""
        return self._native.outputs

    @property
    def readout(self) -> Floats:
        """A copy of the readout weights, of shape (outputs, neurons). Assign to replace them."""
        with self._lock:
            return self._native.readout()

    @readout.setter
    def readout(self, weights: ArrayLike) -> None:
        with self._lock:
            self._native.set_readout(_as_matrix("readout", weights, self.neurons, self.outputs))

    def train(
        self,
        u: ArrayLike,
        target: ArrayLike,
        gain: float = 1e-3,
        momentum: float = 0.0,
        *,
        teacher_forcing: bool = True,
        reset: bool = True,
    ) -> Floats:
        """Trains the readout online, by gradient descent with momentum.

        Args:
            u: The inputs, of shape (steps, inputs).
            target: The desired outputs, of shape (steps, outputs).
            gain: The learning rate, at least 0.
            momentum: The learning rate of the previous step's gradient, which is added to each
                update. At least 0.
            teacher_forcing: Whether to feed back `target` instead of the network's output.
            reset: Whether to start from the zero state instead of the current state.

        Returns:
            The output at each step before that step's update, of shape (steps, outputs).

        Raises:
            Error: If an array has the wrong shape or is not finite, or if training diverges because
                `gain` is too high. The readout is then unchanged.
        """
        rows = _as_matrix("u", u, self.inputs)
        targets = _as_matrix("target", target, self.outputs, len(rows))
        with self._lock:
            if reset:
                self._native.reset()
            return self._native.train(rows, targets, gain, momentum, teacher_forcing)

    def train_step(
        self,
        u: ArrayLike,
        target: ArrayLike,
        gain: float = 1e-3,
        momentum: float = 0.0,
        *,
        teacher_forcing: bool = True,
    ) -> Floats:
        """Runs `train` for one step from the current state.

        Args:
            u: The input, of shape (inputs,).
            target: The desired output, of shape (outputs,).
            gain: As in `train`.
            momentum: As in `train`.
            teacher_forcing: As in `train`.

        Returns:
            The output before the update, of shape (outputs,).

        Raises:
            Error: As in `train`.
        """
        rows = _as_single_row("u", u, self.inputs), _as_single_row("target", target, self.outputs)
        return self.train(*rows, gain, momentum, teacher_forcing=teacher_forcing, reset=False)[0]

    def compute_forced_states(
        self, u: ArrayLike, target: ArrayLike, *, reset: bool = True
    ) -> Floats:
        """Computes the states under teacher forcing, for fitting `readout` by another method.

        Args:
            u: The inputs, of shape (steps, inputs).
            target: The values to feed back, of shape (steps, outputs).
            reset: Whether to start from the zero state instead of the current state.

        Returns:
            The states, of shape (steps, neurons).

        Raises:
            Error: If an array has the wrong shape or is not finite.
        """
        rows = _as_matrix("u", u, self.inputs)
        targets = _as_matrix("target", target, self.outputs, len(rows))
        with self._lock:
            if reset:
                self._native.reset()
            return self._native.forced_states(rows, targets)

    def __getstate__(self) -> tuple[Any, ...]:
        return self._constructor_arguments, self.state, self._native.fed_back(), self.readout

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        super().__init__(*pickled[0])
        self._native.set_state(pickled[1], pickled[2])
        self.readout = pickled[3]
