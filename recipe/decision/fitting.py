"""Maximum-likelihood fitting of the weights in cpp/src/decision/decision.hpp."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import optimize
from torch import Tensor

from recipe.decision.examples import GROUPS, Example, load_examples
from recipe.sources import Directories
from yeanay import ConflictWarning, Model, _core

# The total weight of each group's feedback and of its other utterances, outside a response window.
# They state the prior: talk that is no feedback is the most common, and must rarely be rewarded.
_GROUP_WEIGHTS = {
    "words": (2.5, 2.5),
    "expressive-words": (1.5, 1.5),
    "word-pairs": (0.7, 0),
    "noisy-words": (0.7, 0.3),
    "sentences": (1.5, 3.0),
    "held-out-sentences": (1.5, 2.0),
    "unclear-sentences": (0.7, 1.0),
    "answers": (2.0, 0),
    "held-out-answers": (2.0, 0),
    "short-turns": (0, 1.2),
    "talk": (0, 5.0),
    "tone": (0.5, 0.5),
    "noises": (0, 0.7),
    "sneezes": (0, 4.0),
    "emotional-words": (1.0, 0),
    "adapted-tone": (1.0, 0.4),
    "adapted-talk": (0, 2.5),
}
# (is_response, is_continuation): the factor on the weight of feedback in that context.
_CONTEXTS = {(False, False): 1.0, (True, False): 3.0, (False, True): 0.025}
_HIDDEN_UNIT_COUNT = 8  # decision::kHiddenUnitCount
_RIDGE, _ITERATION_COUNT = 1e-3, 300
# It keeps a wrong label, or a clip that no weights can explain, from dominating the loss.
_LIKELIHOOD_FLOOR = 1e-3
_LESSONS_PER_LABEL = 3

type Weights = dict[str, Tensor]  # one row of each "decision." tensor


@dataclass(frozen=True)
class Table:
    """One row for each example in each context."""

    word_features: Tensor  # (candidates, features)
    is_candidate: Tensor  # (rows, labels)
    tone_features: Tensor  # (rows, features)
    tone: Tensor  # (rows, labels)
    labels: Tensor
    weights: Tensor

    @classmethod
    def from_rows(cls, rows: list[tuple[Any, ...]]) -> Self:
        """Each row has the fields in order, with word features for every label."""
        columns = (torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True))
        word_features, is_candidate, tone_features, *others = columns
        return cls(
            word_features[is_candidate].float(), is_candidate, tone_features.float(), *others
        )


def _adapt_to_speakers(
    model: Model, tone: list[Example], talk: list[Example]
) -> Iterator[tuple[str, Model, Example]]:
    """Teaches each speaker's tone, and yields their other clips and other people's talk."""
    by_speaker = defaultdict(list)
    for example in tone:
        by_speaker[example.speaker].append(example)
    for index, examples in enumerate(by_speaker.values()):
        lessons = [
            example
            for label in model.labels
            for example in [other for other in examples if other.label == label][
                :_LESSONS_PER_LABEL
            ]
        ]
        with warnings.catch_warnings(action="ignore", category=ConflictWarning):
            adapted = model.teach([e.event for e in lessons], [e.label for e in lessons])
        yield from (("adapted-tone", adapted, e) for e in examples if e not in lessons)
        yield from (("adapted-talk", adapted, e) for e in talk[index :: len(by_speaker)])


def _replace_tone_features(words: list[Example], tone: list[Example]) -> Iterator[Example]:
    """Yields feedback words with the tone of acted emotions, since the words decide in any tone."""
    feedback = [example for example in words if example.label != "neutral"]
    for example, acted in zip(feedback, cycle(tone)):
        description = example.event.description._replace(values=acted.event.description.values)
        yield replace(example, event=replace(example.event, description=description))


def _build_table(
    rows: list[tuple[str, Model, Example]], label_names: list[str], has_text: bool
) -> Table:
    counts: dict[tuple[str, bool], int] = defaultdict(int)
    for group, _, example in rows:
        counts[group, example.label == "neutral"] += 1
    columns = []
    for group, model, example in rows:
        is_neutral = example.label == "neutral"
        weight = _GROUP_WEIGHTS[group][is_neutral] / counts[group, is_neutral]
        event = example.event if has_text else replace(example.event, transcript=None)
        for context, factor in _CONTEXTS.items():
            features = model._native.compute_decision_features(
                event.description, event.transcript, *context
            )
            if features is not None:
                label = label_names.index(example.label)
                columns.append((*features, label, weight * (1 if is_neutral else factor)))
    return Table.from_rows(columns)


def compute_probabilities(weights: Weights, table: Table, neutral: int) -> Tensor:
    """Returns decision::decide()'s probabilities, with shape (rows, labels)."""
    features = table.word_features
    hidden = torch.sigmoid(features @ weights["hidden"].T) @ weights["hidden_outputs"]
    odds = (features @ weights["words"] + hidden).clamp(max=30).exp()
    odds = torch.zeros_like(table.tone).masked_scatter(table.is_candidate, odds)
    gate = torch.sigmoid(table.tone_features @ weights["tone"])[:, None]
    by_tone = gate * table.tone + (1 - gate) * torch.eye(odds.shape[1])[neutral]
    return (odds + by_tone) / (1 + odds.sum(1, keepdim=True))


def _make_initial_weights(table: Table) -> Weights:
    word_count, generator = table.word_features.shape[1], torch.Generator().manual_seed(0)
    # Each hidden unit starts with a few features, and is half active at their mean.
    hidden = 2.0 * (torch.rand(_HIDDEN_UNIT_COUNT, word_count, generator=generator) < 0.2)
    hidden[:, 0] -= hidden @ table.word_features.mean(0)
    return {
        "words": torch.zeros(word_count),
        "hidden": hidden,
        "hidden_outputs": torch.full((_HIDDEN_UNIT_COUNT,), 0.5),
        "tone": torch.zeros(table.tone_features.shape[1]),
    }


def fit_weights(table: Table, neutral: int) -> Weights:
    """Maximises the weighted likelihood. All weights but those of feature 0 are non-negative."""
    initial = _make_initial_weights(table)
    sizes = [values.numel() for values in initial.values()]

    def unpack_weights(vector: Tensor) -> Weights:
        parts = zip(initial.items(), vector.split(sizes), strict=True)
        return {name: part.view_as(values) for (name, values), part in parts}

    def compute_loss(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        vector = torch.tensor(parameters, dtype=torch.float32, requires_grad=True)
        probabilities = compute_probabilities(unpack_weights(vector), table, neutral)
        likelihoods = probabilities.gather(1, table.labels[:, None])[:, 0] + _LIKELIHOOD_FLOOR
        penalty = _RIDGE * vector[lower_bounds == 0].square().sum()
        loss = penalty - table.weights.double() @ likelihoods.log().double()
        return loss.item(), torch.autograd.grad(loss, vector)[0].double().numpy()

    lower_bounds = torch.zeros(sum(sizes))
    for name in ("words", "hidden", "tone"):
        unpack_weights(lower_bounds)[name][..., 0] = -torch.inf
    result = optimize.minimize(
        compute_loss,
        torch.cat([values.ravel() for values in initial.values()]).double().numpy(),
        method="L-BFGS-B",
        jac=True,
        bounds=optimize.Bounds(lower_bounds.numpy()),
        options={"maxiter": _ITERATION_COUNT, "maxcor": 20},
    )
    return unpack_weights(torch.tensor(result.x.round(3), dtype=torch.float32))


def refit_decision(untranscribed: Model, directories: Directories) -> Model:
    """Returns the model with "decision." tensors that are fitted to its networks."""
    model = untranscribed.with_transcriber("openai/whisper-tiny")
    examples = {group: load_examples(group, model, directories) for group in GROUPS}
    rows = [(group, model, example) for group in GROUPS for example in examples[group]]
    rows += _adapt_to_speakers(model, examples["tone"], examples["talk"])
    emotional_words = _replace_tone_features(
        examples["words"] + examples["answers"], examples["tone"]
    )
    rows += [("emotional-words", model, example) for example in emotional_words]
    neutral = model.labels.index("neutral")
    fits = [fit_weights(_build_table(rows, model.labels, text), neutral) for text in (False, True)]
    settings, tensors = _core.parse(untranscribed.to_bytes(), "feedback")
    tensors |= {f"decision.{name}": np.stack([fit[name] for fit in fits]) for name in fits[0]}
    return Model.from_bytes(_core.serialise("feedback", settings, tensors))
