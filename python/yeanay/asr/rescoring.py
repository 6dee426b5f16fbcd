"""Rescoring of the best hypotheses with Whisper's decoder."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from yeanay.asr.search import Search, Weights, WordHypotheses
from yeanay.asr.types import Doubles, Rows

# The lattice's scores are approximate, so its best paths are scored exactly. Whisper then scores
# those that are within the beam of the best. Chosen on held-out training speakers.
_MAX_LATTICE_PATHS, _MAX_HYPOTHESES, _BEAM = 50, 24, 7
_MIN_LOG_PROBABILITY = -1e6  # replaces -inf, for a text that is too long for Whisper


@dataclass(frozen=True, eq=False)
class NBestList:
    """One utterance's best hypotheses, with their log scores."""

    hypotheses: list[WordHypotheses]
    search_scores: Doubles
    whisper_scores: Rows

    @classmethod
    def build(
        cls,
        search: Search,
        scores: Rows,
        weights: Weights,
        score_sentences: Callable[[list[list[str]]], Rows],
    ) -> "NBestList":
        paths = search.find_n_best(scores, weights, _MAX_LATTICE_PATHS)
        totals = np.array([search.score_words(scores, p["word"].tolist(), weights) for p in paths])
        order = np.argsort(-totals, kind="stable")[:_MAX_HYPOTHESES]
        order = order[totals[order] >= totals.max() - _BEAM]
        hypotheses = [paths[index] for index in order]
        if len(hypotheses) == 1:
            return cls(hypotheses, totals[order], np.zeros(1, np.float32))
        sentences = [[search.bigram.words[word] for word in path["word"]] for path in hypotheses]
        whisper_scores = np.fmax(score_sentences(sentences), np.float32(_MIN_LOG_PROBABILITY))
        return cls(hypotheses, totals[order], whisper_scores)

    def select_best(self, whisper_weight: float) -> WordHypotheses:
        return self.hypotheses[np.argmax(self.search_scores + whisper_weight * self.whisper_scores)]
