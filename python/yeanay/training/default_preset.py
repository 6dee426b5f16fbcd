"""The default preset: the bundled encoder, a reservoir, and a ridge readout per utterance."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from yeanay.listening.model import Model
from yeanay.training.population import DIMENSIONS, Population, fit_inverse_temperature
from yeanay.training.statistics import Matrix, Statistics
from yeanay.training.tensors import Tensors, assemble, draw_reservoir, select_by_prefix

FEATURE_GROUPS = {"prosody": range(8), "spectrum": range(8, 72), "all": range(72)}
NEURONS = 256
_CHUNK_SIZE = 1536  # examples that are in memory at once
_FOLD_COUNT, _CALIBRATION_CLIPS = 3, 3000
# Up to this many speakers each is a fold, since holding out a third would lose too many.
_MAX_SPEAKER_FOLDS = 8
_DEFAULT_INVERSE_TEMPERATURE = 0.3  # used if there are too few clips to hold any out


@dataclass(frozen=True)
class Example:
    embedding: Matrix
    label: int
    speaker: str
    weight: float
    fold: int | None  # the calibration fold that holds it out, if any


def generate_reservoir(frozen_tensors: Tensors, seed: int) -> Tensors:
    """Returns the tensors of a random reservoir that reads the encoder's tapped layer."""
    input_dim = len(frozen_tensors[f"encoder.{frozen_tensors['encoder.tapped']}.bias"])
    tensors = draw_reservoir(
        input_dim,
        NEURONS,
        0,
        seed,
        connectivity=0.1,
        spectral_radius=0.8,
        input_scaling=0.2,
        bias_scaling=0.5,
    )
    return tensors | {"reservoir.leak": np.geomspace(0.1, 1, NEURONS, dtype=np.float32)}


def build_frozen_tensors(bundled_tensors: Tensors, seed: int, features: str) -> Tensors:
    """Returns the VAD, encoder and reservoir, with the inputs outside `features` zeroed.

    Seed 0 selects the bundled model's reservoir, so the two models can classify each other's
    events.
    """
    frozen_tensors = select_by_prefix(bundled_tensors, "gate.", "encoder.", "reservoir.")
    feature_mask = np.isin(FEATURE_GROUPS["all"], FEATURE_GROUPS[features])
    frozen_tensors["encoder.0.weights"] = (
        frozen_tensors["encoder.0.weights"] * np.tile(feature_mask, 4)[:, None]
    )
    return frozen_tensors | generate_reservoir(frozen_tensors, seed) if seed else frozen_tensors


def build_extractor(frozen_tensors: Tensors) -> Model:
    """Returns a model that computes the trained model's embeddings, with a placeholder readout."""
    layers = (len(frozen_tensors["encoder.dilations"]) - 1, frozen_tensors["encoder.tapped"])
    width = 2 * sum(
        len(frozen_tensors[name])
        for name in ("reservoir.bias", *(f"encoder.{layer}.bias" for layer in layers))
    )
    placeholder = Population(
        np.zeros(width), np.zeros((width, 1)), np.zeros((2, 1)), np.ones(1), np.ones(1)
    )
    return assemble(
        "default", ["a", "b"], 0, frozen_tensors | placeholder.export_tensors(1), trained_on={}
    )


def assign_calibration_folds(labels: Sequence[int], speakers: Sequence[str]) -> list[int]:
    """Returns each clip's fold: by speaker if there are enough, else round-robin within labels."""
    names = sorted(set(speakers))
    if len(names) >= _FOLD_COUNT:
        fold_count = len(names) if len(names) <= _MAX_SPEAKER_FOLDS else _FOLD_COUNT
        speaker_folds = {name: index % fold_count for index, name in enumerate(names)}
        return [speaker_folds[speaker] for speaker in speakers]
    fold_cycles = {label: itertools.cycle(range(_FOLD_COUNT)) for label in set(labels)}
    return [next(fold_cycles[label]) for label in labels]


def compute_balanced_weights(labels: Sequence[int]) -> list[float]:
    """Returns each clip's weight, such that every label has the same total."""
    counts = Counter(labels)
    return [1 / counts[label] for label in labels]


def compute_ridge(clip_count: int) -> float:
    """Returns the ridge for standardised embeddings: sqrt(1000 / `clip_count`), at most 4."""
    return min((1000 / clip_count) ** 0.5, 4)


def fit(
    frozen_tensors: Tensors, labels: list[str], examples: Iterable[Example], example_count: int
) -> Model:
    """Fits a model in one pass over `examples`. `example_count` may be approximate."""
    population, inverse_temperature = fit_population(
        examples, example_count, compute_ridge(example_count)
    )
    threshold = round(0.2 + 0.8 / len(labels), 2)  # chance level, plus a fifth of the rest
    return assemble(
        "default",
        labels,
        threshold,
        frozen_tensors | population.export_tensors(inverse_temperature),
    )


def fit_population(
    examples: Iterable[Example], example_count: int, ridge: float
) -> tuple[Population, float]:
    """Returns the population model, and its inverse temperature as calibrated on the folds."""
    iterator = iter(examples)
    rng = np.random.default_rng(0)
    folds: dict[int | None, Statistics] = {}
    calibration_examples: list[Example] = []
    transform = None
    while chunk := list(itertools.islice(iterator, _CHUNK_SIZE)):
        rows = np.stack([example.embedding for example in chunk])
        transform = transform or _InputTransform.from_rows(
            rows, is_complete=len(chunk) < _CHUNK_SIZE
        )
        rows = transform(rows)
        for fold in {example.fold for example in chunk}:
            indices = [index for index, example in enumerate(chunk) if example.fold == fold]
            cells = [(chunk[index].speaker, chunk[index].label) for index in indices]
            weights = np.array([chunk[index].weight for index in indices], np.float32)
            if fold not in folds:
                folds[fold] = Statistics.from_width(rows.shape[1])
            folds[fold].add(rows[indices], cells, weights)
        calibration_examples += [
            example for example in chunk if rng.random() < _CALIBRATION_CLIPS / example_count
        ]
    assert transform is not None
    total = Statistics.merge(list(folds.values()))
    inverse_temperature = _calibrate_temperature(
        folds, total.labels, calibration_examples, transform, ridge
    )
    return transform.fuse_into(Population.fit(total, ridge)), inverse_temperature


def _calibrate_temperature(
    folds: dict[int | None, Statistics],
    labels: set[int],
    calibration_examples: list[Example],
    transform: "_InputTransform",
    ridge: float,
) -> float:
    logits, test_examples = [], []
    for fold in folds:
        training_folds = [statistics for other, statistics in folds.items() if other != fold]
        held_out = [example for example in calibration_examples if example.fold == fold]
        if (
            fold is not None
            and held_out
            and set().union(*(statistics.labels for statistics in training_folds)) == labels
        ):
            population = Population.fit(Statistics.merge(training_folds), ridge)
            logits.append(
                population.compute_unadapted_logits(
                    transform(np.stack([example.embedding for example in held_out]))
                )
            )
            test_examples += held_out
    if not test_examples:
        return _DEFAULT_INVERSE_TEMPERATURE
    return fit_inverse_temperature(
        np.concatenate(logits),
        np.array([example.label for example in test_examples]),
        np.array([example.weight for example in test_examples]),
    )


@dataclass(frozen=True)
class _InputTransform:
    """Standardises embeddings. If there are few, also projects onto their span to fit faster."""

    centre: Matrix
    scale: Matrix
    basis: Matrix | None

    @classmethod
    def from_rows(cls, rows: Matrix, is_complete: bool) -> "_InputTransform":
        deviation = rows.std(axis=0)
        scale = (1 / (deviation + 0.1 * deviation.mean() + 1e-4)).astype(np.float32)
        transform = cls(rows.mean(axis=0), scale, None)
        if not is_complete or len(rows) > rows.shape[1] // 2:
            return transform
        # Extra random directions leave capacity for later adaptation.
        extra_directions = np.random.default_rng(0).standard_normal(
            (max(DIMENSIONS - len(rows), 0), rows.shape[1]), np.float32
        )
        return replace(
            transform, basis=np.linalg.qr(np.vstack([transform(rows), extra_directions]).T)[0]
        )

    def __call__(self, rows: Matrix) -> Matrix:
        rows = (rows - self.centre) * self.scale
        return rows if self.basis is None else rows @ self.basis

    def fuse_into(self, population: Population) -> Population:
        """Returns `population` with this transform fused into its projection of raw embeddings."""
        centre, projection = population.centre, population.projection
        if self.basis is not None:
            centre, projection = self.basis @ centre, self.basis @ projection
        return replace(
            population,
            centre=self.centre + centre / self.scale,
            projection=projection * self.scale[:, None],
        )
