"""Compiles a language model and a lexicon into a graph's tensors; docs/formats.md has them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from recipe.phones import PHONES
from recipe.word_graph import UNKNOWN_WORD
from recipe.word_graph.language_model import END, START, Context, History, compute_probability
from recipe.word_graph.lexicon import Pronunciation
from yeanay.training.tensors import Tensors

# The templates are more repetitive than real speech, so the log probabilities are scaled down.
_LANGUAGE_MODEL_SCALE = 0.8
_PHONE_LOOP_SCALE = 0.68
_COST_UNIT, _MAX_COST = 0.125, 127  # as in the core
_PHONE_SMOOTHING = 0.15
_EMPTY_UTTERANCE_PROBABILITY = 0.02

type Arc = tuple[int, int, int]  # the cost, phone and target state
type Branch = tuple[int, Pronunciation, int]  # the cost, remaining phones and final state


def _to_cost(probability: float, scale: float) -> int:
    return round(-scale * math.log(max(probability, 1e-30)) / _COST_UNIT)


def _estimate_phone_bigram(pronunciations: Iterable[Pronunciation]) -> np.ndarray:
    """Returns P(column | row), where phone 0 stands for the start and the end of a word."""
    counts = np.zeros((len(PHONES), len(PHONES)))
    for pronunciation in pronunciations:
        for pair in pairwise((0, *pronunciation, 0)):
            counts[pair] += 1
    counts += 1e-6
    return (1 - _PHONE_SMOOTHING) * counts / counts.sum(1, keepdims=True) + _PHONE_SMOOTHING / len(
        PHONES
    )


class _Builder:
    """States with equal arcs are shared, so n-grams that end in one word share most phones."""

    def __init__(self, context_count: int) -> None:
        self.states: list[list[Arc]] = [[] for _ in range(context_count)]
        self._indices: dict[tuple[Arc, ...], int] = {}

    def build_tree(self, branches: Iterable[Branch]) -> list[Arc]:
        """Returns the arcs from the root of a prefix tree, with the costs pushed towards it."""
        arcs, subtrees = [], defaultdict(list)
        for cost, (phone, *remainder), final_state in branches:
            if remainder:
                subtrees[phone].append((cost, tuple(remainder), final_state))
            else:
                arcs.append((cost, phone, final_state))
        for phone, subtree in subtrees.items():
            min_cost = min(subtree)[0]
            pushed = [(cost - min_cost, phones, final) for cost, phones, final in subtree]
            child = sorted(self.build_tree(pushed))
            if tuple(child) not in self._indices:
                self._indices[tuple(child)] = len(self.states)
                self.states.append(child)
            arcs.append((min_cost, phone, self._indices[tuple(child)]))
        return arcs

    def build_phone_loop(self, bigram: np.ndarray, final_state: int) -> list[Arc]:
        """Returns the arcs that enter the unknown word, which has at least two phones."""
        phones, offset = range(1, len(PHONES)), len(self.states) - 1

        def make_arc(probability: float, phone: int, target: int) -> Arc:
            return _to_cost(probability, _PHONE_LOOP_SCALE), phone, target

        for last in phones:
            others = [phone for phone in phones if phone != last]
            self.states.append(
                [make_arc(bigram[last, p], p, offset + p) for p in others]
                + [make_arc(bigram[last, p] * bigram[p, 0], p, final_state) for p in others]
            )
        return [make_arc(bigram[0, phone], phone, offset + phone) for phone in phones]


def compile_graph(
    contexts: dict[History, Context],
    lexicon: dict[str, set[Pronunciation]],
    log_odds: dict[str, float],
) -> Tensors:
    """`log_odds` has each word's log ratio of its frequencies in feedback and in other text."""
    words = {word: index for index, word in enumerate([UNKNOWN_WORD, *lexicon])}
    histories = [(), (START,), *(history for history in contexts if history not in ((), (START,)))]
    states = {history: index for index, history in enumerate(histories)}
    builder = _Builder(len(histories))
    bigram = _estimate_phone_bigram(p for variants in lexicon.values() for p in variants)
    loop_arcs = builder.build_phone_loop(bigram, states[UNKNOWN_WORD,])
    for history, state in states.items():
        branches = []
        for word, probability in contexts[history].successors.items():
            cost = _to_cost(probability, _LANGUAGE_MODEL_SCALE)
            if word == UNKNOWN_WORD and history in ((), (START,)):
                builder.states[state] += [
                    (cost + extra, phone, to) for extra, phone, to in loop_arcs
                ]
            elif word in lexicon:
                final_state = states.get((*history[-1:], word), states[word,])
                branches += [(cost, phones, final_state) for phones in sorted(lexicon[word])]
        builder.states[state] += builder.build_tree(branches)

    def to_costs(probabilities: Iterable[float]) -> np.ndarray:
        costs = [_to_cost(probability, _LANGUAGE_MODEL_SCALE) for probability in probabilities]
        return np.clip(costs, 0, _MAX_COST).astype(np.int8)

    ends = [compute_probability(contexts, history, END) for history in histories]
    ends[states[START,]] = _EMPTY_UTTERANCE_PROBABILITY
    # Only the root and the start have arcs into the phone loop, which the others reach by backoff.
    backoffs = [
        contexts[history].backoff + contexts[history].successors.get(UNKNOWN_WORD, 0) * (index > 1)
        for index, history in enumerate(histories)
    ]
    costs, phones, targets = np.array([arc for arcs in builder.states for arc in sorted(arcs)]).T
    return {
        "words": np.frombuffer("".join(f"{word}\n" for word in words).encode(), np.int8),
        "word_log_odds": np.array([log_odds[word] for word in words], np.float16),
        "arc_ends": np.cumsum([len(arcs) for arcs in builder.states]).astype(np.int32),
        "arc_phones": phones.astype(np.int8),
        "arc_targets": targets.astype(np.int32),
        "arc_costs": costs.clip(0, _MAX_COST).astype(np.int8),
        "context_words": np.array([words.get(h[-1], 0) if h else 0 for h in histories], np.int32),
        "backoff_states": np.array([states[history[1:]] for history in histories], np.int32),
        "backoff_costs": to_costs(backoffs),
        "end_costs": to_costs(ends),
    }
