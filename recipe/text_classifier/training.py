"""Builds the feature vocabulary, trains the network, and calibrates it."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from recipe.text_classifier import LANGUAGES
from recipe.text_classifier.examples import UNKNOWN_TOKEN, Example
from recipe.text_classifier.network import Network
from yeanay import _core

MAX_FEATURE_COUNT = 30_000  # 36 bytes each in the model file
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
_LABEL_SMOOTHING = 0.02
_LENGTHS_PER_STEP = 3  # the mix of intents depends on the length


def _hash_token(token: str, language: str) -> list[int]:
    return [] if token == UNKNOWN_TOKEN else _core.hash_token_features(token, language)


def select_feature_keys(examples: Sequence[Example]) -> list[int]:
    """Returns the keys of the most frequent features, sorted."""
    token_counts = Counter((token, e.language) for e in examples for token in e.tokens)
    key_counts = Counter[int]()
    for (token, language), count in token_counts.items():
        for key in _hash_token(token, language):
            key_counts[key] += count
    return sorted(key for key, _ in key_counts.most_common(MAX_FEATURE_COUNT))


class Dataset:
    """Examples as tensors, grouped by token count so that no batch needs padding."""

    def __init__(self, examples: Sequence[Example], feature_keys: list[int], device: str) -> None:
        token_ids: dict[tuple[str, str], int] = {}
        rows_by_length = defaultdict(list)
        for index, example in enumerate(examples):
            ids = [
                token_ids.setdefault((token, example.language), len(token_ids))
                for token in example.tokens
            ]
            header = [index, example.intent, LANGUAGES.index(example.language)]
            rows_by_length[len(ids)].append(header + ids)
        self.groups = [torch.tensor(rows, device=device) for rows in rows_by_length.values()]
        row_by_key = {key: row for row, key in enumerate(feature_keys, start=1)}
        features = [
            torch.tensor([row_by_key.get(key, 0) for key in _hash_token(*token)] or [0])
            for token in token_ids
        ]
        self._token_features = pad_sequence(features, batch_first=True).to(device)

    def compute_batch_logits(self, network: Network, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the logits and the intents of `rows`, which are from one group."""
        token_ids, tokens = rows[:, 3:].unique(return_inverse=True)
        return network(self._token_features[token_ids], tokens, rows[:, 2]), rows[:, 1]

    @torch.no_grad()
    def compute_logits(self, network: Network) -> Tensor:
        """Returns the logits of all examples, in their original order."""
        logits = torch.cat([self.compute_batch_logits(network, rows)[0] for rows in self.groups])
        return logits[torch.cat([rows[:, 0] for rows in self.groups]).argsort()].cpu()


def train_network(network: Network, dataset: Dataset, step_count: int, batch_size: int) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, total_steps=step_count, pct_start=0.1, cycle_momentum=False
    )
    rng = random.Random(0)
    group_sizes = [len(group) for group in dataset.groups]
    network.train()
    for step in range(step_count):
        losses = []
        for group in rng.choices(dataset.groups, group_sizes, k=_LENGTHS_PER_STEP):
            indices = torch.randint(
                len(group), (batch_size // _LENGTHS_PER_STEP,), device=group.device
            )
            logits, intents = dataset.compute_batch_logits(network, group[indices])
            losses.append(
                functional.cross_entropy(logits, intents, label_smoothing=_LABEL_SMOOTHING)
            )
        loss = torch.stack(losses).mean()
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        if step % 1000 == 0:
            print(f"Step {step} of {step_count}: loss {loss.item():.3f}", flush=True)
    network.eval()


def fit_temperature(logits: Tensor, intents: Tensor) -> float:
    """Returns the divisor of `logits` that minimises the cross-entropy."""
    return min(
        (percent / 100 for percent in range(50, 300, 5)),
        key=lambda temperature: functional.cross_entropy(logits / temperature, intents).item(),
    )
