"""Trains the English grapheme-to-phoneme (G2P) model on eSpeak NG's pronunciations."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from recipe import phones
from recipe.network import BlockNet, pack_sequences
from recipe.optimiser import train_network

# These must match the core's G2P.
_GRAPHEMES, _WINDOW_LETTERS, _SLOTS_PER_LETTER = "abcdefghijklmnopqrstuvwxyz'$", 8, 3
_WIDTH, _BLOCK_COUNT, _OUTPUT_DIM, _BATCH_LETTERS = 192, 3, 128, 1024
WORD_LIST = Path("/usr/share/dict/american-english")  # Debian's wamerican
_UNSTRESSED_WORDS = {"a": "ə", "the": "ðə"}  # eSpeak stresses a word that stands alone


def _encode_letters(word: str) -> NDArray[np.float32]:
    """Returns one row per letter: the one-hot codes of that letter and the following ones."""
    grapheme_ids = [_GRAPHEMES.index(grapheme) for grapheme in word + "$" * (_WINDOW_LETTERS - 1)]
    windows = np.lib.stride_tricks.sliding_window_view(grapheme_ids, _WINDOW_LETTERS)
    return np.eye(len(_GRAPHEMES), dtype=np.float32)[windows].reshape(len(word), -1)


def count_words(texts: Iterable[str]) -> Counter[str]:
    """Counts each plain word or name in `WORD_LIST` once, and each use in `texts` 30 times."""
    counts = Counter(word for text in texts for word in re.findall(r"[a-z][a-z']*", text.lower()))
    dictionary_words = re.findall(r"^[A-Z]?[a-z]+$", WORD_LIST.read_text("utf-8"), re.M)
    return Counter({word: 30 * count for word, count in counts.items()}) + Counter(
        map(str.lower, dictionary_words)
    )


def train_g2p(counts: Counter[str], step_count: int, checkpoint: Path) -> BlockNet:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    pronunciations = phones.transcribe(counts, "en")
    pronunciations |= {word: phones.parse_ipa(ipa) for word, ipa in _UNSTRESSED_WORDS.items()}
    words = [word for word in pronunciations if pronunciations[word]]
    cumulative_weights = np.cumsum([min(counts[word], 3000) ** 0.5 for word in words])
    network, class_count = (
        BlockNet(_WINDOW_LETTERS * len(_GRAPHEMES), _WIDTH, _BLOCK_COUNT, _OUTPUT_DIM),
        len(phones.PHONES),
    )

    def compute_losses(_: int) -> dict[str, torch.Tensor]:
        candidates = [
            words[index]
            for index in np.searchsorted(
                cumulative_weights, rng.uniform(0, cumulative_weights[-1], 300)
            )
        ]
        batch = candidates[
            : np.searchsorted(np.cumsum([len(word) for word in candidates]), _BATCH_LETTERS)
        ]
        logits = network(
            *pack_sequences([_encode_letters(word) for word in batch], _BATCH_LETTERS)
        )[-1]
        slots = (
            logits[:, : _SLOTS_PER_LETTER * class_count]
            .reshape(-1, class_count)
            .float()
            .log_softmax(dim=1)
        )
        lengths = torch.tensor([_SLOTS_PER_LETTER * len(word) for word in batch])
        indices = (lengths.cumsum(0) - lengths) + torch.arange(int(lengths.max()))[:, None]
        padded = nn.functional.embedding(indices.clamp(max=len(slots) - 1), slots)
        targets = torch.tensor([phone for word in batch for phone in pronunciations[word]])
        target_lengths = torch.tensor([len(pronunciations[word]) for word in batch])
        return {
            "phones": nn.functional.ctc_loss(
                padded, targets, lengths, target_lengths, zero_infinity=True
            )
        }

    train_network(network, nn.Module(), compute_losses, step_count, 6e-3, checkpoint)
    return network
