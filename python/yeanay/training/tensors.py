"""Conversion between models and named tensors."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yeanay import _core
from yeanay.listening.model import Model, load

Tensors = dict[str, NDArray[Any]]


def assemble(
    preset: str, labels: Sequence[str], threshold: float, tensors: Tensors, **settings: Any
) -> Model:
    """Builds a model from `tensors` and `settings`.

    Unless `settings` has "trained_on", the frozen components are attributed to the bundled model's
    corpora.
    """
    if "trained_on" not in settings:
        components = ("gate", "tone") if preset == "default" else ("gate",)
        settings["trained_on"] = {
            name: corpora for name, corpora in load().trained_on.items() if name in components
        }
    settings |= {"preset": preset, "labels": list(labels), "threshold": threshold, "lessons": 0}
    return Model.from_bytes(_core.serialise("feedback", json.dumps(settings), tensors))


def get_tensors(model: Model) -> Tensors:
    """Returns the tensors of the model's file, by name."""
    return _core.parse(model.to_bytes(), "feedback")[1]


def select_by_prefix(tensors: Tensors, *prefixes: str) -> Tensors:
    return {name: tensor for name, tensor in tensors.items() if name.startswith(prefixes)}


def make_scalar_tensors(values: Mapping[str, float]) -> Tensors:
    return {name: np.array(value, np.float64) for name, value in values.items()}


def draw_reservoir(
    input_count: int,
    neuron_count: int,
    output_count: int,
    seed: int,
    *,
    connectivity: float,
    spectral_radius: float,
    input_scaling: float,
    feedback_scaling: float = 0,
    bias_scaling: float = 0,
) -> Tensors:
    """Returns the tensors of a random reservoir with a leak rate of 1."""
    options = _core.ReservoirOptions(
        connectivity, 0, spectral_radius, input_scaling, feedback_scaling, bias_scaling, 1, seed
    )
    names = ("reservoir.weights", "reservoir.offsets", "reservoir.bias", "reservoir.leak")
    return dict(
        zip(
            names,
            _core.draw_reservoir(input_count, neuron_count, output_count, options),
            strict=True,
        )
    )
