"""Decision trees that tie triphones' states, with questions derived from the data."""

import heapq
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from yeanay._core import MAX_CONTEXTS, PHONE_STATES
from yeanay.asr.gaussians import compute_mean_and_variance, compute_variance_floor
from yeanay.asr.types import Doubles, Ints, sum_by

SILENCE = 0  # as a phone and as a context
# The columns that describe a triphone state.
LEFT, RIGHT, WORD_POSITION, PHONE, STATE_POSITION = range(5)

ContextSets = NDArray[np.bool_]  # (sets, MAX_CONTEXTS)


@dataclass(frozen=True, eq=False)
class Tree:
    """A non-negative link is the index of a question; a negative one is the tied state ~link."""

    contexts: Ints  # each phone's ID as a left or right context
    roots: Ints  # (phones, PHONE_STATES) links
    links: Ints  # (questions, 3): the column asked about, then the links for yes and for no
    members: ContextSets  # the values for which each question's answer is yes

    @classmethod
    def make_monophone(cls, phone_count: int, contexts: Ints | None = None) -> "Tree":
        """Returns a tree without questions.

        `contexts` only makes alignments distinguish triphones.
        """
        return cls(
            np.minimum(np.arange(phone_count), 1) if contexts is None else contexts,
            ~np.arange(phone_count * PHONE_STATES).reshape(phone_count, PHONE_STATES),
            np.zeros((0, 3), np.int32),
            np.zeros((0, MAX_CONTEXTS), bool),
        )

    @property
    def states(self) -> int:
        return self.roots.size + len(self.links)


def assign_context_ids(counts: Ints) -> Ints:
    """Gives each phone its own context ID. In a large phone set the rarest share the last ID."""
    ranks = np.argsort(np.argsort(-counts[1:], kind="stable"))
    return np.r_[SILENCE, np.minimum(ranks + 1, MAX_CONTEXTS - 1)]


def _compute_log_likelihood(sums: Doubles, floor: Doubles) -> Doubles:
    """Returns the log likelihood under one Gaussian, without terms independent of the grouping."""
    return (
        -0.5 * sums[..., -1] * np.log(np.maximum(compute_mean_and_variance(sums)[1], floor)).sum(-1)
    )


def _cluster_contexts(sums: Doubles, floor: Doubles) -> ContextSets:
    """Returns every set formed by agglomerative clustering of `sums` (contexts, states,
    moments).
    """
    is_observed = sums[..., -1].sum(1) > 0
    # Weight all phones equally; otherwise the rare ones would form one cluster.
    sums = sums[is_observed] / np.maximum(sums[is_observed][..., -1:], 1)
    sets = np.eye(MAX_CONTEXTS, dtype=bool)[is_observed]
    clusters = list(sets)
    while len(sets) > 2:
        log_likelihoods = _compute_log_likelihood(sums, floor).sum(1)
        a, b = np.triu_indices(len(sets), 1)
        best = np.argmin(
            log_likelihoods[a]
            + log_likelihoods[b]
            - _compute_log_likelihood(sums[a] + sums[b], floor).sum(1)
        )
        pair = [a[best], b[best]]
        clusters.append(sets[pair].any(0))
        sets = np.r_[np.delete(sets, pair, 0), clusters[-1:]]
        sums = np.r_[np.delete(sums, pair, 0), [sums[pair].sum(0)]]
    return np.array(clusters)


def _generate_questions(contexts: Ints, triphones: Ints, sums: Doubles) -> list[ContextSets]:
    """Returns each column's questions.

    Neighbours are clustered by all states and the adjacent one.
    """
    groups = contexts[triphones[:, PHONE]] * PHONE_STATES + triphones[:, STATE_POSITION]
    states = sum_by(groups, sums, MAX_CONTEXTS * PHONE_STATES)
    states = states.reshape(MAX_CONTEXTS, PHONE_STATES, -1)
    floor = compute_variance_floor(sums)
    by_all_states, by_first_state, by_last_state = (
        _cluster_contexts(moments, floor) for moments in (states, states[:, :1], states[:, -1:])
    )
    position_sets = [
        np.isin(np.arange(MAX_CONTEXTS), positions)
        for positions in ([0], [1], [2], [3], [1, 3], [2, 3])
    ]
    return [
        np.unique(np.r_[by_all_states, by_adjacent_state], axis=0)
        for by_adjacent_state in (by_last_state, by_first_state)
    ] + [np.array(position_sets)]


def build_tree(
    contexts: Ints, triphones: Ints, sums: Doubles, state_count: int, min_frames: float
) -> tuple[Tree, Ints]:
    """Greedily splits the leaf with the highest likelihood gain until there are `state_count`.

    Silence is not split. Each row of `triphones` has the columns `LEFT` to `STATE_POSITION`, and
    the same row of `sums` has its moments. Returns the tree and each row's tied state.
    """
    questions, floor = _generate_questions(contexts, triphones, sums), compute_variance_floor(sums)
    question_columns = np.repeat(range(3), [len(sets) for sets in questions])
    all_questions = np.concatenate(questions)
    tied = triphones[:, PHONE] * PHONE_STATES + triphones[:, STATE_POSITION]
    root_count = len(contexts) * PHONE_STATES
    links = [~state for state in range(root_count)]  # the roots, then each question's yes and no
    selected_questions: list[int] = []
    candidates: list[tuple[float, int, int]] = []

    def push_best_split(link: int) -> None:
        rows = tied == ~links[link]
        total = sums[rows].sum(0)
        if total[-1] < 2 * min_frames:
            return
        answers = [sets[:, triphones[rows, column]] for column, sets in enumerate(questions)]
        yes = np.concatenate(answers) @ sums[rows]
        gains = _compute_log_likelihood(yes, floor) + _compute_log_likelihood(total - yes, floor)
        gains[np.minimum(yes[:, -1], total[-1] - yes[:, -1]) < min_frames] = -np.inf
        if (gain := gains.max() - _compute_log_likelihood(total, floor)) > 0:
            heapq.heappush(candidates, (-float(gain), link, int(gains.argmax())))

    for link in range(PHONE_STATES, root_count):
        push_best_split(link)
    while candidates and root_count + len(selected_questions) < state_count:
        _, link, question = heapq.heappop(candidates)
        yes_state, no_state = ~links[link], root_count + len(selected_questions)
        tied[
            (tied == yes_state) & ~all_questions[question, triphones[:, question_columns[question]]]
        ] = no_state
        links[link] = len(selected_questions)
        links += [~yes_state, ~no_state]
        selected_questions.append(question)
        push_best_split(len(links) - 2)
        push_best_split(len(links) - 1)
    table = np.array(links)
    branches = np.c_[question_columns[selected_questions], table[root_count:].reshape(-1, 2)]
    return Tree(
        contexts,
        table[:root_count].reshape(-1, PHONE_STATES),
        branches,
        all_questions[selected_questions],
    ), tied
