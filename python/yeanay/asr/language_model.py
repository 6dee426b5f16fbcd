"""A back-off bigram language model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.asr.types import Doubles, Ints
from yeanay.base.text import normalize_word, summarize_names
from yeanay.base.validation import as_list, check_type

_PROMPT_DISCOUNT = 0.02  # scales the Kneser-Ney mass of unseen pairs


@dataclass(frozen=True, eq=False)
class Bigram:
    """A back-off bigram language model. All values are natural logarithms.

    The index `len(words)` is the start of the sentence as a history, and its end as a successor.

    Attributes:
        words: The vocabulary.
        unigrams: The log probability of each index.
        backoffs: The log back-off weight of each index.
        histories: The first index of each listed pair.
        successors: The second index of each listed pair.
        pairs: The log probability of each listed pair.
    """

    words: list[str]
    unigrams: Doubles
    backoffs: Doubles
    histories: Ints  # of the explicitly listed pairs
    successors: Ints
    pairs: Doubles

    @classmethod
    def flat(cls, vocabulary: Iterable[str]) -> "Bigram":
        """Creates a word loop, in which all words and the sentence end are equally probable.

        Args:
            vocabulary: The model's words.

        Returns:
            The model.

        Raises:
            Error: If `vocabulary` is empty or is not a list of strings.
        """
        words = _deduplicate_words(vocabulary)
        size, no_pairs = len(words) + 1, np.zeros(0, np.int32)
        return cls(
            words, np.full(size, -np.log(size)), np.zeros(size), no_pairs, no_pairs, np.zeros(0)
        )

    @classmethod
    def estimate(
        cls, sentences: Iterable[Sequence[str]], vocabulary: Iterable[str], prompts: bool = False
    ) -> "Bigram":
        """Estimates a model by interpolated Kneser-Ney smoothing with three discounts.

        Args:
            sentences: Lists of words.
            vocabulary: The model's words. Pairs with other words are ignored.
            prompts: Whether the speech will be exactly these sentences, which reduces the
                smoothing.

        Returns:
            The model.

        Raises:
            Error: If `vocabulary` is empty, or an argument has the wrong type.
        """
        uniform = cls.flat(vocabulary)
        size = len(uniform.unigrams)
        pair_counts = Counter(
            pair
            for sentence in _validate_sentences(sentences)
            for pair in pairwise(
                [
                    size - 1,
                    *(uniform.index.get(normalize_word(word), -1) for word in sentence),
                    size - 1,
                ]
            )
            if -1 not in pair
        )
        if not pair_counts:
            return uniform
        histories, successors = np.array(list(pair_counts), np.int32).T
        counts = np.array(list(pair_counts.values()))

        continuation_counts = np.bincount(successors, minlength=size)
        unigrams = (
            continuation_counts - _compute_discounts(continuation_counts)
        ) / continuation_counts.sum()
        unigrams += (1 - unigrams.sum()) / size

        discounts = _compute_discounts(counts) * (_PROMPT_DISCOUNT if prompts else 1)
        totals = np.bincount(histories, counts, size)
        backoffs = np.bincount(histories, discounts, size) / np.maximum(totals, 1) + (totals == 0)
        pairs = (counts - discounts) / totals[histories] + backoffs[histories] * unigrams[
            successors
        ]
        return cls(
            uniform.words, np.log(unigrams), np.log(backoffs), histories, successors, np.log(pairs)
        )

    @cached_property
    def index(self) -> dict[str, int]:
        """The index of each normalised word."""
        return {normalize_word(word): index for index, word in enumerate(self.words)}

    @cached_property
    def _listed_pairs(self) -> dict[tuple[int, int], float]:
        pairs = zip(self.histories.tolist(), self.successors.tolist(), strict=True)
        return dict(zip(pairs, self.pairs.tolist(), strict=True))

    def _score_pair(self, history: int, successor: int) -> float:
        backed_off = float(self.backoffs[history] + self.unigrams[successor])
        return self._listed_pairs.get((history, successor), backed_off)

    def log_probability(self, sentence: Sequence[str]) -> float:
        """Computes the log probability of a sentence, including its end.

        Args:
            sentence: A list of words.

        Returns:
            The natural logarithm of the probability.

        Raises:
            Error: If a word is not in the model.
        """
        [sentence] = _validate_sentences([sentence])
        if unknown := sorted({word for word in sentence if normalize_word(word) not in self.index}):
            raise Error(f"these words are not in the language model: {summarize_names(unknown)}")
        return self.score_word_ids([self.index[normalize_word(word)] for word in sentence])

    def score_word_ids(self, word_ids: Sequence[int]) -> float:
        """Returns `log_probability` for a sentence of indices into `words`."""
        path = [len(self.words), *word_ids, len(self.words)]
        return sum(self._score_pair(a, b) for a, b in pairwise(path))

    def perplexity(self, sentences: Sequence[Sequence[str]]) -> float:
        """Computes the perplexity per word, counting each sentence's end as a word.

        Args:
            sentences: Lists of words.

        Returns:
            The perplexity.

        Raises:
            Error: If `sentences` is empty, or a word is not in the model.
        """
        if not (sentences := _validate_sentences(sentences)):
            raise Error("sentences must contain at least one sentence, got none")
        token_count = sum(len(sentence) + 1 for sentence in sentences)
        return float(np.exp(-sum(map(self.log_probability, sentences)) / token_count))

    def compute_probabilities(self, histories: Ints, successors: Ints) -> Doubles:
        """Returns P(successor | history) for each pair of indices in `histories` and
        `successors`.
        """
        pairs = zip(histories.tolist(), successors.tolist(), strict=True)
        return np.exp([self._score_pair(a, b) for a, b in pairs])

    def interpolate(self, other: "Bigram", weight: float) -> "Bigram":
        """Interpolates this model linearly with `other`, over this model's vocabulary.

        A word that `other` lacks keeps its probability. A pair that neither lists backs off to the
        interpolated unigrams.

        Args:
            other: The second model.
            weight: The weight of `other`, from 0 to 1.

        Returns:
            The interpolated model.
        """
        size = len(self.unigrams)
        other_indices = np.array(
            [*(other.index.get(normalize_word(word), -1) for word in self.words), len(other.words)]
        )
        self_indices = np.full(len(other.unigrams), -1)
        self_indices[other_indices[other_indices >= 0]] = np.flatnonzero(other_indices >= 0)
        listed = np.c_[self_indices[other.histories], self_indices[other.successors]]
        listed = np.r_[listed[listed.min(axis=1) >= 0], np.c_[self.histories, self.successors]]
        histories, successors = np.unique(listed, axis=0).astype(np.int32).T

        def mix(values: Doubles, other_values: Doubles, is_shared: NDArray[np.bool_]) -> Doubles:
            return values + weight * np.where(is_shared, other_values - values, 0)

        unigrams = mix(
            np.exp(self.unigrams), np.exp(other.unigrams[other_indices]), other_indices >= 0
        )
        backoffs = mix(
            np.exp(self.backoffs), np.exp(other.backoffs[other_indices]), other_indices >= 0
        )
        pairs = mix(
            self.compute_probabilities(histories, successors),
            other.compute_probabilities(other_indices[histories], other_indices[successors]),
            np.minimum(other_indices[histories], other_indices[successors]) >= 0,
        )
        pairs = np.maximum(pairs, backoffs[histories] * unigrams[successors])
        unlisted = unigrams.sum() - np.bincount(histories, unigrams[successors], size)
        totals = np.bincount(histories, pairs, size) + backoffs * unlisted
        return Bigram(
            self.words,
            np.log(unigrams / unigrams.sum()),
            np.log(backoffs * unigrams.sum() / totals),
            histories,
            successors,
            np.log(pairs / totals[histories]),
        )

    def restrict(self, vocabulary: Iterable[str]) -> "Bigram":
        """Restricts the model to a vocabulary, without renormalising it.

        Args:
            vocabulary: The words to retain. Those that the model lacks are ignored.

        Returns:
            The restricted model.

        Raises:
            Error: If the model has none of the words.
        """
        retained = sorted(
            {
                self.index[key]
                for key in map(normalize_word, _validate_vocabulary(vocabulary))
                if key in self.index
            }
        )
        if not retained:
            raise Error("the language model has none of the vocabulary's words")
        old_indices = [*retained, len(self.words)]
        new_indices = np.full(len(self.unigrams), -1, np.int32)
        new_indices[old_indices] = np.arange(len(old_indices))
        histories, successors = new_indices[self.histories], new_indices[self.successors]
        is_retained = (histories >= 0) & (successors >= 0)
        return Bigram(
            [self.words[index] for index in retained],
            self.unigrams[old_indices],
            self.backoffs[old_indices],
            histories[is_retained],
            successors[is_retained],
            self.pairs[is_retained],
        )


def _validate_sentences(sentences: Iterable[Sequence[str]]) -> list[list[str]]:
    lists = as_list(sentences, object, "sentences", "lists of words")
    return [as_list(sentence, str, "a sentence", "words") for sentence in lists]


def _validate_vocabulary(vocabulary: Iterable[str]) -> list[str]:
    check_type(vocabulary, Iterable, "vocabulary", "a list of words")
    return as_list([*vocabulary], str, "vocabulary", "words")


def _deduplicate_words(vocabulary: Iterable[str]) -> list[str]:
    words = list({normalize_word(word): word for word in _validate_vocabulary(vocabulary)}.values())
    if not words:
        raise Error("the vocabulary has no words")
    return words


def _compute_discounts(counts: Ints) -> Doubles:
    """Returns Chen and Goodman's discount for each count, clamped in case the data are sparse."""
    count_of_counts = np.bincount(np.minimum(counts, 5), minlength=6) + 0.5
    ratio = count_of_counts[1] / (count_of_counts[1] + 2 * count_of_counts[2])
    table = [
        np.clip(k - (k + 1) * ratio * count_of_counts[k + 1] / count_of_counts[k], 0.3, k - 0.05)
        for k in (1, 2, 3)
    ]
    return np.array([0, *table])[np.minimum(counts, 3)]
