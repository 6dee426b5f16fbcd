"""An interpolated, pruned trigram model."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

START, END = "<s>", "</s>"
_ORDER = 3
_DISCOUNT = 1.0

type History = tuple[str, ...]


@dataclass
class Context:
    """P(word) = successors.get(word, 0) + backoff * P(word | the history without its first word)"""

    successors: dict[str, float] = field(default_factory=dict)
    backoff: float = 1.0


def compute_probability(contexts: dict[History, Context], history: History, word: str) -> float:
    context = contexts.get(history, Context())
    lower = compute_probability(contexts, history[1:], word) if history else 0
    return context.successors.get(word, 0) + context.backoff * lower


def estimate_contexts(
    sentences: Iterable[Sequence[str]], min_gain: float
) -> dict[History, Context]:
    """Returns a context for each word, and for each longer history with a successor.

    An n-gram is kept if it raises the log likelihood of the sentences by `min_gain`.
    """
    counts: dict[History, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        words = (START, *sentence, END)
        for index in range(1, len(words)):
            for length in range(min(index + 1, _ORDER)):
                counts[words[index - length : index]][words[index]] += 1
    contexts: dict[History, Context] = {}
    for history in sorted(counts, key=len):
        total, successors = counts[history].total(), {}
        for word, count in counts[history].items():
            lower = compute_probability(contexts, history[1:], word)
            if not history:
                successors[word] = count / total
            elif count * math.log(count / total / lower) > min_gain:
                successors[word] = (count - _DISCOUNT) / total
        is_reachable = len(history) < 2 or history[-1] in (
            contexts.get(history[:-1], Context()).successors
        )
        if len(history) < 2 or (successors and is_reachable):
            contexts[history] = Context(successors, 1 - sum(successors.values()))
    return contexts
