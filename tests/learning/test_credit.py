import math
import weakref
from dataclasses import replace

import numpy as np
import pytest

import yeanay
from yeanay.learning import CreditAssigner


def make_assigner(*actions, **options):
    assigner = CreditAssigner(**options)
    for action in actions:
        assigner.add_action(*action)
    return assigner


def test_instantaneous_actions_in_the_delay_range_have_equal_weights():
    assigner = make_assigner(*((f"step {time}", time) for time in (3, 0, 2, 1)))
    event = replace(yeanay.load().classify_text("good job"), start=2.5, end=9.0)
    assert assigner.assign_credit(event) == [("step 1", 0.5), ("step 2", 0.5)]
    assert assigner.assign_credit(0.1) == assigner.assign_credit(5.01) == []


@pytest.mark.parametrize("origin", [0, 1.8e9])
def test_the_delay_range_includes_its_limits(origin):
    assigner = make_assigner(("action", origin + 1.0))
    for delay in (0.2, 2):
        assert assigner.assign_credit(origin + 1.0 + delay) == [("action", 1)]


@pytest.mark.parametrize("seed", range(20))
def test_weights_of_overlapping_actions_match_numerical_integration(seed):
    random = np.random.default_rng(seed)
    starts = np.sort(random.uniform(0, 10, 20))
    ends = starts + random.uniform(0.1, 5, 20)
    assigner = make_assigner(*((i, starts[i], ends[i]) for i in random.permutation(20)))
    target_times = 8 - np.linspace(0.2, 2, 20001)[:, None]
    expected = ((starts <= target_times) & (target_times <= ends)).sum(axis=0)
    credits = dict(assigner.assign_credit(8))
    assert list(credits) == sorted(credits)
    assert [credits.get(i, 0) for i in range(20)] == pytest.approx(
        expected / expected.sum(), abs=1e-4
    )


def test_an_action_in_progress_outlasts_a_full_history_until_it_is_ended():
    assigner = make_assigner(("walk", 0, math.inf), *((t, t) for t in range(100)), capacity=5)
    assert assigner.assign_credit(100.5) == [("walk", 0.5), (99, 0.5)]
    assigner.end_action("walk", 50)
    assert assigner.assign_credit(100.5) == [(99, 1)]
    assigner.add_action(100, 100)
    assert (assigner.assign_credit(10), len(assigner)) == ([], 5)


def test_dropped_and_cleared_ids_are_released():
    assigner, references = CreditAssigner(capacity=10), []
    for time in range(100):
        references.append(weakref.ref(action_id := np.zeros(2)))
        assigner.add_action(action_id, time)
    del action_id
    assert [reference() is not None for reference in references] == [False] * 90 + [True] * 10
    assigner.clear()
    assert references[-1]() is None
    assert assigner.assign_credit(100) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: CreditAssigner(min_delay=-1), r"min_delay must be in \[0, 3600\], got -1"),
        (lambda _: CreditAssigner(1, 0.5), r"max_delay must exceed min_delay \(1\), got 0.5"),
        (lambda _: CreditAssigner(max_delay="2"), "max_delay must be a number"),
        (lambda _: CreditAssigner(capacity=0), "capacity must be in"),
        (lambda _: CreditAssigner(capacity=-1), "capacity must be an integer"),
        (lambda assigner: assigner.add_action(0, math.nan), "time must be finite"),
        (lambda assigner: assigner.add_action(0, 2, 1), r"start time \(2\), got 1"),
        (lambda assigner: assigner.end_action("walk", 0.5), r"start time \(1\), got 0.5"),
        (lambda assigner: assigner.end_action("run", 2), "in progress, not 'run'"),
        (lambda assigner: assigner.assign_credit("yes"), "event must be an Event or a number"),
        (lambda assigner: assigner.assign_credit(math.inf), "must be finite"),
    ],
)
def test_an_invalid_argument_is_rejected_and_changes_nothing(call, message):
    assigner = make_assigner(("walk", 0, math.inf), ("walk", 1, math.inf))
    with pytest.raises(yeanay.Error, match=message):
        call(assigner)
    assert assigner.assign_credit(10) == [("walk", 0.5), ("walk", 0.5)]
