"""`Reservoir` and `Esn` against NumPy implementations of their equations."""

import pickle

import numpy as np
import pytest

import yeanay


def make_series(steps, width, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (steps, width)).astype(np.float32)


@pytest.mark.parametrize(
    ("inputs", "neurons"), [(1, 1), (1, 7), (3, 16), (17, 33), (51, 200), (5, 420)]
)
@pytest.mark.parametrize("leak", [1, 0.3])
def test_a_reservoir_follows_its_equation(inputs, neurons, leak):
    reservoir = yeanay.Reservoir(inputs, neurons, leak=leak, bias_scaling=0.2)
    weights, u, x, expected = reservoir.weights, make_series(50, inputs), np.zeros(neurons), []
    for row in u:
        drive = weights.input @ row + weights.recurrent @ x + weights.bias
        expected.append(x := (1 - leak) * x + leak * np.tanh(drive))
    np.testing.assert_allclose(reservoir.run(u), expected, atol=1e-5)


@pytest.mark.parametrize("teacher_forcing", [True, False])
def test_the_update_rule_matches_the_paper(teacher_forcing):
    esn = yeanay.Esn(51, 200, 4, input_scaling=0.3, feedback_scaling=0.5)
    w_in, w_res, w_fb, _ = esn.weights
    u, target, alpha, beta = make_series(300, 51), make_series(300, 4, seed=1), 2e-3, 1e-3
    x, error, feedback, w_out, outputs = (
        np.zeros(200),
        np.zeros(4),
        np.zeros(4),
        np.zeros((200, 4)),
        [],
    )
    for u_next, target_row in zip(u, target, strict=True):
        x_next = np.tanh(w_in @ u_next + w_res @ x + w_fb @ feedback)
        y = x_next @ w_out
        error_next = target_row - y
        w_out = w_out + alpha * np.outer(x_next, error_next) + beta * np.outer(x, error)
        x, error, feedback = x_next, error_next, target_row if teacher_forcing else y
        outputs.append(y)
    actual = esn.train(u, target, alpha, beta, teacher_forcing=teacher_forcing)
    np.testing.assert_allclose(actual, outputs, atol=1e-4)
    np.testing.assert_allclose(esn.readout, w_out.T, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("neurons", [30, 200, 420])
def test_the_spectral_radius_matches_the_argument(neurons, seed):
    recurrent = yeanay.Reservoir(2, neurons, seed=seed, spectral_radius=0.8).weights.recurrent
    assert np.abs(np.linalg.eigvals(recurrent)).max() == pytest.approx(0.8, rel=0.01)


def test_all_three_matrices_have_the_connectivity():
    for matrix in yeanay.Esn(51, 500, 4).weights[:3]:
        assert (matrix != 0).mean() == pytest.approx(0.1, abs=0.015)
        assert (matrix != 0).any(axis=0).all()


def test_a_seed_fixes_the_weights():
    u = make_series(20, 3)
    first, same_seed, other_seed = (yeanay.Reservoir(3, 40, seed=seed).run(u) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, same_seed)
    assert not np.allclose(first, other_seed)


def test_stepping_and_pickling_match_a_single_run():
    u, target = make_series(40, 3), make_series(40, 2, seed=1)
    batch_trained, step_trained = yeanay.Esn(3, 50, 2), yeanay.Esn(3, 50, 2)
    expected = batch_trained.train(u, target, 0.01, 0.005)
    actual = [step_trained.train_step(*pair, 0.01, 0.005) for pair in zip(u, target, strict=True)]
    np.testing.assert_array_equal(actual, expected)
    for network in (batch_trained, yeanay.Reservoir(3, 50)):
        expected = network.run(u)
        network.run(u[:25])
        copy = pickle.loads(pickle.dumps(network))
        np.testing.assert_array_equal([copy.step(row) for row in u[25:]], expected[25:])


def test_divergence_reports_the_gain_and_preserves_the_readout():
    esn, u, target = yeanay.Esn(3, 100, 1), make_series(500, 3), make_series(500, 1)
    esn.train(u, target)
    before = esn.readout
    with pytest.raises(yeanay.Error, match="diverged at gain 5"):
        esn.train(u, target, gain=5)
    np.testing.assert_array_equal(esn.readout, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: yeanay.Reservoir(0, 10), "inputs"),
        (lambda: yeanay.Reservoir(1, 10**6), "neurons"),
        (lambda: yeanay.Reservoir(1, 20000, 1.0), "links"),
        (lambda: yeanay.Reservoir(1, 10, connectivity=0), "connectivity"),
        (lambda: yeanay.Reservoir(1, 10, seed=-1), "seed"),
        (lambda: yeanay.Reservoir(2, 10).run(np.zeros((5, 3))), r"\(steps, 2\)"),
        (lambda: yeanay.Reservoir(1, 10).run([np.nan]), "NaN"),
        (lambda: yeanay.Esn(1, 10, 0), "outputs"),
        (lambda: yeanay.Esn(1, 10, 1).train(np.zeros(5), np.zeros(4)), "target"),
    ],
)
def test_invalid_input_is_rejected_with_the_cause(call, message):
    with pytest.raises(yeanay.Error, match=message):
        call()
