"""A small feed-forward network that scores the tied states together with the Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from yeanay._core import PHONE_STATES
from yeanay.asr.embeddings import Embeddings
from yeanay.asr.transforms import compute_context_indices, splice_frames
from yeanay.asr.types import Ints, Rows
from yeanay.base.progress import track_progress

# The context of each frame, as offsets: for the features, and for the embeddings.
_OFFSETS, _EMBEDDING_OFFSETS = (-4, -2, 0, 2, 4), (-2, 0, 3)

BATCH_SIZE = 512
_HIDDEN_WIDTHS = (384, 384)
_DROPOUT = 0.1
_FRAME_NOISE = 0.5  # the features have about unit variance within a state
_SHIFT_NOISE = 0.5  # constant over the context, like a speaker offset
_WEIGHT_DECAY = 0.1
_SILENCE_FRACTION = 0.2
_NOISE_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Head:
    """ReLU layers, followed by one logit per state."""

    weights: list[Rows]
    biases: list[Rows]
    log_priors: Rows

    @classmethod
    def initialize(
        cls, feature_dim: int, embedding_dim: int, state_count: int, rng: np.random.Generator
    ) -> "Head":
        sizes = [
            feature_dim * len(_OFFSETS) + embedding_dim * len(_EMBEDDING_OFFSETS),
            *_HIDDEN_WIDTHS,
            state_count,
        ]
        return cls(
            [rng.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in pairwise(sizes)],
            [np.zeros(size, np.float32) for size in sizes[1:]],
            np.zeros(state_count, np.float32),
        )

    def transfer_layers(self, source: "Head", embedding_dim: int) -> "Head":
        """Returns a copy with the hidden layers of `source`.

        The input weights of the features are zeroed, since the two models' features differ.
        """
        input_weights, shared_rows = (
            np.zeros_like(self.weights[0]),
            embedding_dim * len(_EMBEDDING_OFFSETS),
        )
        input_weights[-shared_rows:] = source.weights[0][-shared_rows:]
        return Head(
            [input_weights, *source.weights[1:-1], np.zeros_like(self.weights[-1])],
            [*source.biases[:-1], self.biases[-1]],
            self.log_priors,
        )

    def score(self, features: Rows, embeddings: Embeddings) -> Rows:
        """Returns log likelihoods of shape (frames, states), up to a constant per frame."""
        context = splice_frames(embeddings.astype(np.float32), _EMBEDDING_OFFSETS)
        inputs = np.concatenate([splice_frames(features, _OFFSETS), context], axis=1)
        return self._forward(inputs)[-1] - self.log_priors

    def _forward(self, inputs: Rows, dropout_masks: Sequence[Rows] = ()) -> list[Rows]:
        layers = [inputs]
        for depth, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            layers.append(values := layers[-1] @ weights)
            values += biases
            if depth < len(self.weights) - 1:
                np.maximum(values, 0, out=values)
            if depth < len(dropout_masks):
                values *= dropout_masks[depth]
        return layers

    def compute_gradients(
        self, inputs: Rows, states: Ints, dropout_masks: Sequence[Rows]
    ) -> list[Rows]:
        """Returns the gradients of the summed cross-entropy: for the weights, then the biases."""
        *layers, errors = self._forward(inputs, dropout_masks)
        errors -= errors.max(1, keepdims=True)
        np.exp(np.maximum(errors, -30, out=errors), out=errors)
        errors /= errors.sum(1, keepdims=True)
        errors[np.arange(len(states)), states] -= 1
        weights, biases = [], []
        for depth in reversed(range(len(layers))):
            weights.append(layers[depth].T @ errors)
            biases.append(errors.sum(0))
            if depth:
                errors = errors @ self.weights[depth].T
                errors *= dropout_masks[depth - 1]
                errors *= layers[depth] > 0
        return weights[::-1] + biases[::-1]

    def train(
        self,
        utterances: Sequence[tuple[Rows, Embeddings]],
        states: Sequence[Ints],
        step_count: int,
        learning_rate: float,
        rng: np.random.Generator,
    ) -> "Head":
        """Returns a copy trained by AdamW, with warm-up to `learning_rate` and linear decay to
        0.
        """
        features, embeddings = map(np.concatenate, zip(*utterances, strict=True))
        targets, starts = np.concatenate(states), np.cumsum([0, *map(len, states)])
        feature_context, embedding_context = (
            np.concatenate(
                [compute_context_indices(b - a, offsets) + a for a, b in pairwise(starts)]
            )
            for offsets in (_OFFSETS, _EMBEDDING_OFFSETS)
        )
        training_frames = np.flatnonzero(
            (targets >= PHONE_STATES) | (rng.random(len(targets)) < _SILENCE_FRACTION)
        )
        priors = (np.bincount(targets[training_frames], minlength=len(self.log_priors)) + 1) / len(
            training_frames
        )
        network = Head(
            [weights.copy() for weights in self.weights],
            [biases.copy() for biases in self.biases],
            np.log(priors, dtype=np.float32),
        )
        # Drawing fresh noise for each batch would cost as much as the rest of the step.
        noise = _FRAME_NOISE * rng.standard_normal((_NOISE_ROWS, len(self.weights[0])), np.float32)
        shifts = _SHIFT_NOISE * rng.standard_normal((_NOISE_ROWS, features.shape[1]), np.float32)
        noise[:, : len(_OFFSETS) * features.shape[1]] += np.tile(shifts, len(_OFFSETS))
        masks = [
            np.divide(rng.random((_NOISE_ROWS, width)) > _DROPOUT, 1 - _DROPOUT, dtype=np.float32)
            for width in _HIDDEN_WIDTHS
        ]

        def sample_rows(rows: Rows) -> Rows:
            return rows[rng.integers(_NOISE_ROWS - BATCH_SIZE) :][:BATCH_SIZE]

        optimiser = _Adam(network.weights + network.biases)
        for step in track_progress(range(step_count), "Training the network"):
            batch = training_frames[rng.integers(len(training_frames), size=BATCH_SIZE)]
            contexts = features[feature_context[batch]], embeddings[embedding_context[batch]]
            inputs = np.concatenate(
                [context.reshape(BATCH_SIZE, -1) for context in contexts], axis=1
            )
            inputs += sample_rows(noise)
            gradients = network.compute_gradients(
                inputs, targets[batch], [sample_rows(mask) for mask in masks]
            )
            optimiser.step(gradients, learning_rate * min((step + 1) / 100, 1 - step / step_count))
        for weights in network.weights:  # float16 halves the model file
            weights[:] = weights.astype(np.float16)
        return network


class _Adam:
    """AdamW with unnormalised moments: for decays of 0.9 and 0.99 the normalisers cancel."""

    def __init__(self, parameters: list[Rows]) -> None:
        self._states = [
            (parameter, np.zeros_like(parameter), np.zeros_like(parameter))
            for parameter in parameters
        ]

    def step(self, gradients: list[Rows], learning_rate: float) -> None:
        """Updates the parameters, using `gradients` as scratch space."""
        for (parameter, first_moment, second_moment), update in zip(
            self._states, gradients, strict=True
        ):
            update += 1e-12  # avoids slow denormals in inactive units
            first_moment *= 0.9
            first_moment += update
            second_moment *= 0.99
            second_moment += np.square(update, out=update)
            np.sqrt(second_moment, out=update)
            update += 1e-6
            np.divide(first_moment, update, out=update)
            update *= learning_rate
            parameter *= 1 - learning_rate * _WEIGHT_DECAY
            parameter -= update
