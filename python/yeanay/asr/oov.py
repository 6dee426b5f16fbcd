"""The garbage model that maps out-of-vocabulary speech to "<unk>"."""

from dataclasses import replace

import numpy as np

from yeanay._core import PHONE_STATES
from yeanay.asr.confidence import compute_score_scale
from yeanay.asr.hmm import Pronunciations, Topology
from yeanay.asr.language_model import Bigram
from yeanay.asr.types import Rows

UNKNOWN = "<unk>"
_UNIGRAM_PROBABILITY = 0.1
_GARBAGE_PHONE_COUNT = 3  # its minimum duration is that of a short word
_GARBAGE_GAP = 0.13  # its gap in every frame; confidence.py defines gaps


def add_garbage_phone(topology: Topology) -> tuple[Topology, Pronunciations]:
    """Returns the topology with a garbage phone, and the pronunciation of "<unk>"."""
    tree, first_state = topology.tree, len(topology.stays)
    roots = np.r_[tree.roots, [~np.arange(first_state, first_state + PHONE_STATES)]]
    tree = replace(tree, contexts=np.r_[tree.contexts, 1], roots=roots)
    self_loops = np.r_[topology.stays, np.full(PHONE_STATES, 0.75)]
    return Topology(tree, self_loops), [([len(roots) - 1] * _GARBAGE_PHONE_COUNT, 0.0)]


def append_garbage_scores(scores: Rows) -> Rows:
    """Appends the scores of the garbage phone's states."""
    best = scores[:, PHONE_STATES:].max(axis=1, keepdims=True)
    garbage_scores = best - np.float32(_GARBAGE_GAP * compute_score_scale(scores))
    return np.concatenate([scores, *[garbage_scores] * PHONE_STATES], axis=1)


def add_unknown_word(bigram: Bigram) -> Bigram:
    """Appends "<unk>" to the vocabulary. Any word may follow it."""
    unknown_index = len(bigram.words)
    return Bigram(
        [*bigram.words, UNKNOWN],
        np.insert(bigram.unigrams, unknown_index, np.log(_UNIGRAM_PROBABILITY)),
        np.insert(bigram.backoffs, unknown_index, 0),
        bigram.histories + (bigram.histories == unknown_index),
        bigram.successors + (bigram.successors == unknown_index),
        bigram.pairs,
    )
