"""The recogniser's arithmetic against brute force, on models small enough to enumerate."""

import itertools
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from yeanay import Error, _core
from yeanay.asr import Bigram
from yeanay.asr.gaussians import Gaussians, compute_moments
from yeanay.asr.head import Head
from yeanay.asr.hmm import Hmms
from yeanay.asr.transforms import FmllrEstimator, apply_affine, estimate_lda, estimate_mllt
from yeanay.asr.tree import Tree, build_tree

PHONES = 4  # with silence


def make_random_gaussians(rng, states, dimension=3, max_size=4):
    sizes = rng.integers(1, max_size + 1, states)
    weights = np.concatenate([rng.dirichlet(np.ones(size)) for size in sizes])
    shape = (sizes.sum(), dimension)
    return Gaussians(sizes, weights, 2 * rng.normal(size=shape), rng.uniform(0.3, 2, shape))


def make_random_hmms(rng):
    """Each state of each phone asks one random question."""
    count = 3 * (PHONES - 1)
    links = np.c_[rng.integers(3, size=count), ~(3 + np.arange(2 * count).reshape(-1, 2))]
    roots = np.r_[~np.arange(3), np.arange(count)].reshape(PHONES, 3)
    tree = Tree(np.arange(PHONES), roots, links, rng.random((count, 64)) < 0.5)
    return Hmms(tree, rng.uniform(0.2, 0.8, tree.states), make_random_gaussians(rng, tree.states))


def make_random_word(rng, max_length):
    return [
        (rng.integers(1, PHONES, rng.integers(1, max_length + 1)).tolist(), -rng.random())
        for _ in range(rng.integers(1, 3))
    ]


def find_tied_state(tree, left, phone, right, word_position, position):
    link = tree.roots[phone, position]
    while link >= 0:
        subject, yes, no = tree.links[link]
        link = yes if tree.members[link, (left, right, word_position)[subject]] else no
    return ~link


def iter_state_sequences(tree, words):
    """Yields each pronunciation of `words`: its states, each state's word or -1, and log weight."""
    for variants in itertools.product(*words):
        for pauses in itertools.product([0, 1], repeat=len(words) + 1):
            phones = [(0, 0, -1)] * pauses[0]
            for index, (variant, _) in enumerate(variants):
                last = len(variant) - 1
                phones += [(p, (i == 0) + 2 * (i == last), index) for i, p in enumerate(variant)]
                phones += [(0, 0, -1)] * pauses[index + 1]
            padded_phones = [0, *(phone for phone, _, _ in phones), 0]
            states = [
                find_tied_state(
                    tree,
                    padded_phones[index],
                    phone,
                    padded_phones[index + 2],
                    word_position,
                    position,
                )
                for index, (phone, word_position, _) in enumerate(phones)
                for position in range(3)
            ]
            word_indices = [word for _, _, word in phones for _ in range(3)]
            yield np.array(states, int), np.array(word_indices, int), sum(w for _, w in variants)


def iter_paths(hmms, words, scores):
    """Yields every path's acoustic score, log weight, and per-frame state, word and self-loop."""
    frames = len(scores)
    for states, word_indices, weight in iter_state_sequences(hmms.tree, words):
        if not 0 < len(states) <= frames:
            continue
        for boundaries in itertools.combinations(range(1, frames), len(states) - 1):
            steps = np.searchsorted(boundaries, np.arange(frames), "right")
            path, self_loops = states[steps], np.diff(steps, append=-1) == 0
            moves = np.where(self_loops, hmms.stays[path], 1 - hmms.stays[path])
            total = scores[np.arange(frames), path].sum(dtype=float) + np.log(moves).sum()
            yield total, weight, path, word_indices[steps], self_loops


def sum_by_frame_and_state(occupancies, field, shape):
    table = np.zeros(shape)
    np.add.at(table, (occupancies["frame"], occupancies["state"]), occupancies[field])
    return table


@pytest.mark.parametrize("seed", range(8))
def test_forward_backward_and_viterbi_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    hmms, features = make_random_hmms(rng), rng.normal(size=(13, 3)).astype(np.float32)
    words = [make_random_word(rng, 2) for _ in range(2)]
    scores, graph = hmms.score(features), hmms.build_graph(words)
    all_paths = list(iter_paths(hmms, words, scores))
    logs = np.array([total + weight for total, weight, *_ in all_paths])

    total, occupancies = hmms.run_forward_backward(graph, features)
    assert total == pytest.approx(logsumexp(logs), abs=1e-3)
    occupancy, self_loops = np.zeros((2, *scores.shape))
    for posterior, (_, _, path, _, self_loop) in zip(
        np.exp(logs - logsumexp(logs)), all_paths, strict=True
    ):
        occupancy[np.arange(13), path] += posterior
        self_loops[np.arange(13), path] += posterior * self_loop
    assert sum_by_frame_and_state(occupancies, "weight", scores.shape) == pytest.approx(
        occupancy, abs=1e-3
    )
    assert sum_by_frame_and_state(occupancies, "stay", scores.shape) == pytest.approx(
        self_loops, abs=1e-3
    )

    best, occupancies = hmms.run_viterbi(graph, features)
    assert best == pytest.approx(logs.max(), abs=1e-3)
    assert occupancies["state"].tolist() == all_paths[logs.argmax()][2].tolist()


@pytest.mark.parametrize("frames", [0, 1, 5])
def test_too_few_frames_give_no_path(frames):
    hmms = make_random_hmms(np.random.default_rng(0))
    graph, features = hmms.build_graph([[([1, 2], 0.0)]]), np.zeros((frames, 3), np.float32)
    for total, occupancies in (
        hmms.run_forward_backward(graph, features),
        hmms.run_viterbi(graph, features),
    ):
        assert total == -math.inf and not len(occupancies)


@pytest.mark.parametrize("seed", range(16))
def test_the_decoder_finds_the_best_of_all_sentences(seed):
    rng = np.random.default_rng(seed)
    hmms, frames = make_random_hmms(rng), 13
    words = [make_random_word(rng, max_length) for max_length in (1, 3, 4)]
    bigram = Bigram.estimate([rng.choice(list("abc"), 2) for _ in range(2)], "abc")
    scores = rng.normal(0, 4, (frames, hmms.tree.states)).astype(np.float32)
    lm_weight, penalty = 1.5, rng.normal()
    best, sentence, word_indices = max(
        (
            (
                total + lm_weight * (weight + language - penalty * len(sentence)),
                sentence,
                word_indices,
            )
            for length in range(5)
            for sentence in itertools.product(range(3), repeat=length)
            for language in [bigram.log_probability(["abc"[word] for word in sentence])]
            for total, weight, _, word_indices, _ in iter_paths(
                hmms, [words[w] for w in sentence], scores
            )
        ),
        key=lambda hypotheses: hypotheses[0],
    )
    arrays = (bigram.unigrams, bigram.backoffs, bigram.histories, bigram.successors, bigram.pairs)
    decoder = _core.Decoder(hmms.core, words, *arrays)
    score, hypotheses, paths = decoder.decode(scores, lm_weight, penalty, 1e6, 10**6, 5)
    assert score == pytest.approx(best, abs=1e-3)
    spans = [np.flatnonzero(word_indices == index) for index in range(len(sentence))]
    expected = [(w, s[0], s[-1] + 1) for w, s in zip(sentence, spans, strict=True)]
    assert hypotheses[["word", "start", "end"]].tolist() == expected
    assert np.all((hypotheses["posterior"] > 0) & (hypotheses["posterior"] < 1.001))
    assert len({tuple(path["word"]) for path in paths}) == len(paths) == 5
    for path in paths:
        assert np.all(np.diff(np.r_[0, np.c_[path["start"], path["end"]].ravel(), frames]) >= 0)


def check_mixtures():
    rng = np.random.default_rng(0)
    gaussians = make_random_gaussians(rng, states=37, dimension=11, max_size=9)
    features = (3 * rng.normal(size=(101, 11))).astype(np.float32)
    densities = norm.logpdf(features[:, None], gaussians.means, np.sqrt(gaussians.variances))
    densities = densities.sum(2) + np.log(gaussians.weights)
    states = rng.permutation(37)[:35]
    expected = [logsumexp(densities[:, gaussians.states == state], axis=1) for state in states]
    assert pytest.approx(np.array(expected), rel=1e-5) == gaussians.core.score(features, states).T


@pytest.mark.parametrize("kernels", [_core.kernels(), "baseline"])
def test_mixtures_match_scipy(kernels):
    script = f"import runpy; runpy.run_path({__file__!r})['check_mixtures']()"
    environment = os.environ | {"YEANAY_KERNELS": kernels}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def sample_frames(rng, gaussians, frames):
    """Returns frames sampled from single-Gaussian speech states, and their occupancies."""
    occupancies = np.zeros(frames, _core.VISIT)
    occupancies["frame"], occupancies["weight"] = np.arange(frames), 1
    occupancies["state"] = states = rng.integers(3, len(gaussians.sizes), frames)
    rows = rng.normal(gaussians.means[states], np.sqrt(gaussians.variances[states]))
    return rows.astype(np.float32), occupancies


def test_fmllr_undoes_an_affine_map():
    rng = np.random.default_rng(0)
    gaussians = make_random_gaussians(rng, 40, dimension=17, max_size=1)
    rows, occupancies = sample_frames(rng, gaussians, 60000)
    transformed = apply_affine(rows, np.eye(17, 18) + rng.normal(0, 0.08, (17, 18)))
    transform = FmllrEstimator(gaussians).estimate([(transformed, occupancies)], None)
    assert np.std(transformed - rows) > 0.5
    assert np.std(apply_affine(transformed, transform) - rows) < 0.04


def test_fmllr_without_speech_is_the_identity():
    gaussians = make_random_gaussians(np.random.default_rng(0), 9)
    empty = (np.zeros((0, 3), np.float32), np.zeros(0, _core.VISIT))
    assert FmllrEstimator(gaussians).estimate([empty], None) == pytest.approx(
        np.eye(3, 4), abs=1e-6
    )


def test_mllt_removes_correlation_within_states():
    rng = np.random.default_rng(0)
    hmms = make_random_hmms(rng)
    gaussians = make_random_gaussians(rng, hmms.tree.states, max_size=1)
    hmms = Hmms(hmms.tree, hmms.stays, gaussians)
    rows, occupancies = sample_frames(rng, gaussians, 30000)
    rows = rows @ np.array([[1, 0.6, 0], [0, 1, 0.5], [0.3, 0, 1]], np.float32)

    def compute_max_correlation():

        return np.abs(np.corrcoef(rows[occupancies["state"] == 3].T) - np.eye(3)).max()

    assert compute_max_correlation() > 0.3
    for _ in range(12):
        hmms = hmms.reestimate(hmms.accumulate_statistics([(rows, occupancies)]))
        hmms, matrix = estimate_mllt(hmms, [[(rows, occupancies)]])
        rows = rows @ matrix.T.astype(np.float32)
    assert compute_max_correlation() < 0.1


def test_lda_matches_scikit_learn():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    rng = np.random.default_rng(0)
    rows, occupancies = sample_frames(
        rng, make_random_gaussians(rng, 12, dimension=6, max_size=1), 3000
    )
    expected = LinearDiscriminantAnalysis(n_components=3).fit_transform(rows, occupancies["state"])
    actual = (rows - rows.mean(0)) @ estimate_lda([(rows, occupancies)], 12, 3).T
    assert np.abs(actual) == pytest.approx(np.abs(expected), abs=0.03)


def test_the_tree_learns_which_contexts_are_alike_and_covers_unseen_triphones():
    """Phones 1 and 2 sound alike, as do 3 and 4. Phone 5 is never observed after 2 or 4."""
    rng = np.random.default_rng(0)
    observed = [(0, phone, mean) for phone, mean in enumerate([-20, 0, 0.1, 9, 9.1])]
    observed += [(1, 5, 30), (3, 5, 40), (0, 5, 50)]
    triphones = [(left, 0, 0, phone, index) for left, phone, _ in observed for index in range(3)]
    sums = [
        compute_moments(rng.normal(mean, 1, (500, 2))) for *_, mean in observed for _ in range(3)
    ]
    tree, tied = build_tree(np.arange(6), np.array(triphones), np.array(sums), 100, 50)
    assert tied.tolist() == [
        find_tied_state(tree, a, p, b, word_position, index)
        for a, b, word_position, p, index in triphones
    ]
    assert len({find_tied_state(tree, left, 5, 0, 0, 0) for left in (0, 1, 3)}) == 3
    assert {find_tied_state(tree, left, 5, 4, 1, 0) for left in range(6)} <= set(tied)
    sets = {frozenset(np.flatnonzero(members)) for members in tree.members}
    assert all(({1, 2} <= s) == bool({1, 2} & s) for s in sets if len(s) > 1)


def test_the_networks_gradients_match_differences():
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in [(4, 5), (5, 6), (6, 3)]]
    network = Head(weights, [rng.normal(size=n) for n in (5, 6, 3)], np.zeros(3))
    inputs, states = 0.2 * rng.normal(size=(7, 4)), rng.integers(3, size=7)
    dropout_masks = [2.0 * (rng.random((7, n)) < 0.5) for n in (5, 6)]

    def compute_loss():
        values = inputs
        for depth in range(2):
            values = (
                np.maximum(values @ weights[depth] + network.biases[depth], 0)
                * dropout_masks[depth]
            )
        values = values @ weights[2] + network.biases[2]
        return (logsumexp(values, axis=1) - values[np.arange(7), states]).sum()

    gradients = network.compute_gradients(inputs, states, dropout_masks)
    for parameter, gradient in zip(weights + network.biases, gradients, strict=True):
        before, step = compute_loss(), 1e-7 * rng.normal(size=parameter.shape)
        parameter += step
        assert compute_loss() - before == pytest.approx((gradient * step).sum(), rel=1e-3)


def test_a_tree_with_a_cycle_is_rejected():
    tree = Tree.make_monophone(2)
    cyclic = Tree(tree.contexts, tree.roots, np.array([[0, 0, -1]]), np.ones((1, 64), bool))
    with pytest.raises(Error, match="malformed"):
        Hmms(cyclic, np.full(7, 0.5), None).build_graph([])
