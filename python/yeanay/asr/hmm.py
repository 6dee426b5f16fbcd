"""Hidden Markov models of phones: alignment, and one pass of re-estimation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from yeanay import _core
from yeanay._core import PHONE_STATES
from yeanay.asr.gaussians import Gaussians
from yeanay.asr.pickling import PicklableByFields
from yeanay.asr.tree import Tree
from yeanay.asr.types import Doubles, Occupancies, Rows, sum_by

Pronunciations = list[tuple[list[int], float]]  # (phone IDs, log weight) of each variant

UNALIGNED_MESSAGE = "cannot be aligned: the audio is silent, or too short for its text"
MISMATCH_MESSAGE = "its text does not fit its audio"

_BEAM = 250.0
_SELF_LOOP_RANGE = (0.05, 0.98)


@dataclass(frozen=True, eq=False)
class Topology(PicklableByFields):
    """The tied states of each phone in context, and their transition probabilities."""

    tree: Tree
    stays: Doubles  # each tied state's self-loop probability

    @cached_property
    def core(self) -> _core.Hmms:
        tree = self.tree
        return _core.Hmms(tree.contexts, tree.roots, tree.links, tree.members, self.stays)

    def build_graph(self, words: Sequence[Pronunciations]) -> _core.Graph:
        """Returns the alignment graph of `words`, which is valid for every model with this tree."""
        return _core.Graph(self.core, words)

    def find_best_path(self, graph: _core.Graph, scores: Rows) -> Occupancies:
        """Returns the Viterbi path for the `scores` of all states; empty if there is no path."""
        return self.core.align(graph, scores[:, graph.states], True, _BEAM)[1]

    def score_best_path(self, graph: _core.Graph, scores: Rows) -> float:
        """Returns the log likelihood of that path; -inf if there is none."""
        return self.core.align(graph, scores[:, graph.states], True, _BEAM)[0]


@dataclass(frozen=True, eq=False)
class Hmms(Topology):
    gaussians: Gaussians

    def score(self, features: Rows) -> Rows:
        """Returns log likelihoods of shape (frames, states)."""
        return self.gaussians.core.score(features, np.arange(len(self.stays)))

    def run_forward_backward(self, graph: _core.Graph, features: Rows) -> tuple[float, Occupancies]:
        """Returns the total log likelihood and state occupancies; -inf and none if no path
        exists.
        """
        scores = self.gaussians.core.score(features, graph.states)
        return self.core.align(graph, scores, False, _BEAM)

    def run_viterbi(self, graph: _core.Graph, features: Rows) -> tuple[float, Occupancies]:
        """Returns the same for the best path only, which has one occupancy per frame."""
        scores = self.gaussians.core.score(features, graph.states)
        return self.core.align(graph, scores, True, _BEAM)

    def accumulate_statistics(self, aligned: Iterable[tuple[Rows, Occupancies]]) -> "Statistics":
        sums, self_loops = self.gaussians.allocate_sums(), np.zeros(len(self.stays))
        for features, occupancies in aligned:
            self.gaussians.core.accumulate(features, occupancies, sums)
            self_loops += np.bincount(occupancies["state"], occupancies["stay"], len(self_loops))
        return Statistics(
            sums, sum_by(self.gaussians.states, sums[:, -1:], len(self_loops))[:, 0], self_loops
        )

    def reestimate(self, statistics: "Statistics", smoothing: float = 0) -> "Hmms":
        self_loops = np.clip(
            statistics.self_loops / np.maximum(statistics.frames, 1), *_SELF_LOOP_RANGE
        )
        return replace(
            self,
            gaussians=self.gaussians.reestimate(statistics.sums, smoothing),
            stays=np.where(statistics.frames >= 1, self_loops, self.stays),
        )


@dataclass(frozen=True, eq=False)
class Statistics:
    sums: Doubles  # of each Gaussian's [x, x^2, 1]
    frames: Doubles  # each state's occupancy
    self_loops: Doubles  # each state's expected count of self-loops


def select_speech(occupancies: Occupancies) -> Occupancies:
    """Drops the occupancies of silence, which has the first states of every tree."""
    return occupancies[occupancies["state"] >= PHONE_STATES]
