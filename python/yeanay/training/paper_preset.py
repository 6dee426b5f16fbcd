"""The network of Philippsen et al. docs/figures.md says how the values they omit were chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from yeanay.audio.augmentation import RATE, generate_coloured_noise
from yeanay.listening.event import Description, Event
from yeanay.listening.features import features
from yeanay.listening.model import Model
from yeanay.training.tensors import (
    Tensors,
    assemble,
    draw_reservoir,
    get_tensors,
    make_scalar_tensors,
    select_by_prefix,
)

FEATURES, NEURON_COUNT = 51, 200
# Columns of the static features; selecting one also selects its two derivatives.
FEATURE_GROUPS = {
    "prosody": range(2),
    "cepstrum": range(2, 5),
    "mfcc": range(5, 17),
    "all": range(17),
}
THRESHOLD = 0.1
_ADAPTATION_PASSES = 5
_GAIN_STEPS = 4


@dataclass(frozen=True)
class Choices:
    """The hyperparameters that the paper does not specify."""

    gain: float = 1e-4
    # The gain decays to this fraction. At a high gain the readout tracks the current utterance, and
    # ends fitted to the last one.
    final_gain_share: float = 0.1
    momentum_share: float = 0.5  # as a fraction of the gain
    # The network has no bias, so its states are odd functions of its inputs. With inputs of mean
    # zero the speech neuron cannot stay near 1, and the combined output is multiplied by it.
    input_mean: float = 1.0  # in standard deviations
    input_scaling: float = 0.5
    feedback_scaling: float = 4.0
    spectral_radius: float = 0.5
    teacher_forcing: bool = False
    frames: int = 2_000_000  # passes are repeated up to this many training frames


def _build_initial_tensors(
    bundled_tensors: Tensors, label_count: int, seed: int, choices: Choices
) -> Tensors:
    output_count = 4 if label_count == 2 else label_count + 1
    reservoir = draw_reservoir(
        FEATURES,
        NEURON_COUNT,
        output_count,
        seed,
        connectivity=0.1,
        spectral_radius=choices.spectral_radius,
        input_scaling=choices.input_scaling,
        feedback_scaling=choices.feedback_scaling,
    )
    untrained = {
        "readout": np.zeros((output_count, NEURON_COUNT), np.float32),
        "input.centre": np.zeros(FEATURES, np.float32),
        "input.scale": np.ones(FEATURES, np.float32),
    }
    return (
        select_by_prefix(bundled_tensors, "gate.")
        | reservoir
        | _build_learning_rule(choices, 1, 1)
        | untrained
    )


def _build_learning_rule(choices: Choices, gain_factor: float, passes: int) -> Tensors:
    gain = choices.gain * gain_factor
    rule = {"gain": gain, "momentum": gain * choices.momentum_share, "passes": passes}
    return make_scalar_tensors(rule | {"teacher_forcing": choices.teacher_forcing})


def build_extractor(bundled_tensors: Tensors) -> Model:
    """Returns a model that computes the trained model's features, with an untrained readout."""
    return assemble(
        "paper", ["a", "b"], 0, _build_initial_tensors(bundled_tensors, 2, 0, Choices())
    )


def _get_frames(event: Event) -> NDArray[np.float32]:
    """Returns one row per frame: the features, then 1 for speech or 0 for padding."""
    return event.description.values.reshape(-1, FEATURES + 1)


def get_speech_frames(event: Event) -> NDArray[np.float32]:
    """Returns the features of the speech frames of an event from this preset."""
    frames = _get_frames(event)
    return frames[frames[:, -1] != 0, :-1]


def _synthesize_pause(template: Event, rng: np.random.Generator) -> Event:
    """Returns 0.5 s of quiet noise with a target of zero, since clips often have no silence."""
    noise = generate_coloured_noise(rng, RATE // 2)
    level = np.exp(_get_frames(template)[:, 0].max(initial=-10) / 2) * 10 ** (
        -rng.uniform(25, 55) / 20
    )
    rows = np.pad(features(noise * level / noise.std(), RATE, "paper"), ((0, 0), (0, 1)))
    return replace(template, description=Description(rows.ravel(), template.description.source))


def fit(
    bundled_tensors: Tensors,
    label_names: list[str],
    events: Sequence[Event],
    labels: Sequence[int],
    seed: int,
    feature_group: str,
    choices: Choices = Choices(),
) -> Model:
    """Trains the readout online. It makes many passes, so all `events` stay in memory."""
    rng = np.random.default_rng(seed)
    frame_count = sum(len(_get_frames(event)) for event in events)
    mean = sum(_get_frames(event).sum(axis=0, dtype=float) for event in events) / frame_count
    variance = (
        sum(np.square(_get_frames(event) - mean).sum(axis=0) for event in events) / frame_count
    )
    feature_mask = np.tile(np.isin(np.arange(FEATURES // 3), FEATURE_GROUPS[feature_group]), 3)
    deviation = np.sqrt(np.array(variance) + 1e-20)
    tensors = _build_initial_tensors(bundled_tensors, len(label_names), seed, choices)
    tensors["input.centre"] = (mean - choices.input_mean * deviation)[:-1].astype(np.float32)
    tensors["input.scale"] = (feature_mask / deviation[:-1]).astype(np.float32)

    pauses = [
        _synthesize_pause(events[index], rng)
        for index in rng.integers(len(events), size=16).tolist()
    ]
    indices_by_label = [
        np.flatnonzero(np.array(labels) == label) for label in range(len(label_names))
    ]
    round_count = -(-len(events) // len(label_names))
    for gain_factor in np.geomspace(1, choices.final_gain_share, _GAIN_STEPS):
        model = assemble(
            "paper", label_names, THRESHOLD, tensors | _build_learning_rule(choices, gain_factor, 1)
        )
        for _ in range(np.clip(choices.frames // frame_count // _GAIN_STEPS, 1, 25)):
            # Interleave the labels, so that neither the most frequent nor the last one dominates.
            order = np.stack(
                [np.resize(rng.permutation(indices), round_count) for indices in indices_by_label],
                1,
            )
            for batch in np.array_split(order, round_count // 64 + 1):
                examples = []
                for round_indices in batch:
                    examples += [
                        (events[index], label_names[labels[index]])
                        for index in rng.permutation(round_indices).tolist()
                    ]
                    examples.append((pauses[rng.integers(len(pauses))], label_names[0]))
                model = model.teach(
                    [event for event, _ in examples], [name for _, name in examples]
                )
        tensors = get_tensors(model)
    return assemble(
        "paper",
        label_names,
        THRESHOLD,
        tensors | _build_learning_rule(choices, 1, _ADAPTATION_PASSES),
    )
