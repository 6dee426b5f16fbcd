"""Beam search over one speaker's utterances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from yeanay import _core
from yeanay._core import Error
from yeanay.asr.acoustic_model import Acoustics, Frames
from yeanay.asr.hmm import Pronunciations, Topology
from yeanay.asr.language_model import Bigram
from yeanay.asr.lexicon import Lexicon
from yeanay.asr.oov import add_garbage_phone, add_unknown_word, append_garbage_scores
from yeanay.asr.types import Rows
from yeanay.base.validation import check_type

WordHypotheses = NDArray[np.void]  # word, start and end frame, and posterior


@dataclass(frozen=True)
class Weights:
    """The weights in a path's score: log likelihood + lm_weight * (log P - penalty * word count).

    Attributes:
        lm_weight: The language model weight, from 0.1 to 1000.
        penalty: The word insertion penalty, from -100 to 100.
        whisper_weight: In a recogniser on Whisper, the weight of its decoder's log probability,
            which is added to log P. It is from 0, which turns rescoring off, to 100.
    """

    lm_weight: float = 15.0
    penalty: float = 0.5
    whisper_weight: float = 1.0

    def __post_init__(self) -> None:
        check_type(self.lm_weight, Real, "lm_weight", "a number")
        check_type(self.penalty, Real, "penalty", "a number")
        check_type(self.whisper_weight, Real, "whisper_weight", "a number")
        if not 0.1 <= self.lm_weight <= 1000:
            raise Error(f"lm_weight must be in [0.1, 1000], got {self.lm_weight}")
        if not -100 <= self.penalty <= 100:
            raise Error(f"penalty must be in [-100, 100], got {self.penalty}")
        if not 0 <= self.whisper_weight <= 100:
            raise Error(f"whisper_weight must be in [0, 100], got {self.whisper_weight}")


@dataclass(frozen=True)
class BeamConfig:
    beam: float  # added to the word entry cost; in units of the LM weight
    max_active: int


FULL_BEAM, FAST_BEAM = BeamConfig(5, 1500), BeamConfig(3, 400)
_MAX_ENTRY_COST = 16  # rarer words do not widen the beam further


class Search:
    """The decoding graphs of an acoustic model and a bigram, optionally with "<unk>"."""

    def __init__(
        self, acoustics: Acoustics, lexicon: Lexicon, bigram: Bigram, unknown: bool = False
    ) -> None:
        self._acoustics, self._unknown = acoustics, unknown
        self.pronunciations = [
            lexicon.encode_word(word, acoustics.phone_ids) for word in bigram.words
        ]
        self._entry_cost = min(-float(np.median(bigram.unigrams)), _MAX_ENTRY_COST)
        self._decoders: dict[Topology, _core.Decoder] = {
            hmms: _build_decoder(hmms, self.pronunciations, bigram)
            for hmms in (acoustics.hmms, acoustics.unadapted)
            if hmms
        }
        self.topology: Topology = acoustics.hmms
        self.bigram = add_unknown_word(bigram) if unknown else bigram
        if unknown:
            self.topology, garbage_word = add_garbage_phone(acoustics.hmms)
            self.pronunciations.append(garbage_word)
            self._decoders[self.topology] = _build_decoder(
                self.topology, self.pronunciations, self.bigram
            )

    def extend_scores(self, scores: Rows) -> Rows:
        """Extends the acoustic model's `scores` to all states of `topology`."""
        return append_garbage_scores(scores) if self._unknown else scores

    def find(
        self,
        scores: Rows,
        weights: Weights,
        beam_config: BeamConfig = FULL_BEAM,
        hmms: Topology | None = None,
    ) -> WordHypotheses:
        """Returns the best words for the state `scores` of `hmms`, by default `topology`."""
        options = self._make_decoder_options(weights, beam_config)
        return self._decoders[hmms or self.topology].decode(scores, *options)[1]

    def find_n_best(self, scores: Rows, weights: Weights, max_count: int) -> list[WordHypotheses]:
        """Returns the result of `find`, and then the lattice's best paths with other words."""
        options = self._make_decoder_options(weights, FULL_BEAM)
        _, best, paths = self._decoders[self.topology].decode(scores, *options, max_count)
        return [best, *(path for path in paths if not np.array_equal(path["word"], best["word"]))]

    def score_words(self, scores: Rows, word_ids: Sequence[int], weights: Weights) -> float:
        """Returns the best path's score for a sentence, divided by the language model weight."""
        words = [
            [(phones, weights.lm_weight * weight) for phones, weight in self.pronunciations[word]]
            for word in word_ids
        ]
        log_likelihood = self.topology.score_best_path(self.topology.build_graph(words), scores)
        log_probability = self.bigram.score_word_ids(word_ids)
        return log_likelihood / weights.lm_weight + log_probability - weights.penalty * len(words)

    def _make_decoder_options(
        self, weights: Weights, beam_config: BeamConfig
    ) -> tuple[float, float, float, int]:
        beam = beam_config.beam + max(self._entry_cost + weights.penalty, 6)
        return weights.lm_weight, weights.penalty, beam, beam_config.max_active

    def compute_adapted_scores(self, utterances: Sequence[Frames]) -> Iterator[Rows]:
        """Scores one speaker's features after unsupervised fMLLR from fast decoding passes."""
        transform = None
        for hmms, adapter in self._acoustics.adapters:
            aligned = []
            for utterance in utterances:
                transformed = utterance.apply_transform(transform).rows
                hypotheses = self.find(hmms.score(transformed), Weights(), FAST_BEAM, hmms)
                graph = hmms.build_graph([self.pronunciations[word] for word in hypotheses["word"]])
                aligned.append((utterance.rows, hmms.run_forward_backward(graph, transformed)[1]))
            transform = adapter.estimate(aligned, transform)
        return (
            self._acoustics.score(utterance.apply_transform(transform)) for utterance in utterances
        )


def _build_decoder(
    topology: Topology, words: Sequence[Pronunciations], bigram: Bigram
) -> _core.Decoder:
    arrays = bigram.unigrams, bigram.backoffs, bigram.histories, bigram.successors, bigram.pairs
    return _core.Decoder(topology.core, words, *arrays)
