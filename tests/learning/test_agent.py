import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import yeanay
from yeanay.learning import SpokenFeedbackWrapper, SyntheticTrainer, TamerAgent

VECTORS = spaces.Box(-np.inf, np.inf, (2,))


def test_a_table_follows_the_nlms_rule():
    agent = TamerAgent(
        spaces.Discrete(3, start=10), spaces.Discrete(2, start=-1), learning_rate=0.5
    )
    agent.update(1, [((10, 0), 1)])
    assert agent.predict_rewards(10).tolist() == [0, 0.5]
    # The prediction is 0, the error -1, and the gradient's squared norm 0.5.
    agent.update(-1, [((10, -1), 0.5), ((12, np.array(-1)), 0.5)])
    agent.update(0, [((11, 0), 1)])
    agent.update(1, [])
    predictions = [agent.predict_rewards(state).tolist() for state in (10, 11, 12)]
    assert predictions == [[-0.5, 0.5], [0, 0], [-0.5, 0]]
    assert [agent.select_action(10), agent.select_action(12)] == [0, 0]


def test_an_ambiguous_correction_goes_mostly_to_the_step_that_was_not_praised():
    agent = TamerAgent(spaces.Discrete(2), spaces.Discrete(2))
    for _ in range(20):
        agent.update(1, [((0, 0), 1)])
    agent.update(-1, [((0, 0), 0.5), ((1, 0), 0.5)])
    assert agent.predict_rewards(0)[0] > 0.8
    assert agent.predict_rewards(1)[0] < -0.5


def test_a_correction_changes_the_action_after_every_action_has_been_corrected():
    agent, actions = TamerAgent(spaces.Discrete(1), spaces.Discrete(3), seed=0), []
    for _ in range(100):
        actions.append(agent.select_action(0))
        agent.update(-1, [((0, actions[-1]), 1)])
    assert set(actions[-10:]) == {0, 1, 2}
    assert agent.predict_rewards(0).max() == 0


def test_ties_are_broken_at_random_among_the_best_actions():
    agent = TamerAgent(spaces.Discrete(1), spaces.Discrete(4), seed=0)
    agent.update(-1, [((0, 2), 1)])
    assert {agent.select_action(0) for _ in range(50)} == {0, 1, 3}


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), ([1000, 0], [50, 1e-4])])
def test_a_nonlinear_policy_is_learned_at_any_scale(offset, scale):
    random, agent = np.random.default_rng(0), TamerAgent(VECTORS, spaces.Discrete(2), seed=0)
    are_correct = []
    for point in random.uniform(-1, 1, (1200, 2)):
        action = agent.select_action(observation := offset + point * scale)
        are_correct.append(action == (point[0] * point[1] > 0))
        agent.update(1 if are_correct[-1] else -1, [((observation, action), 1)])
    assert np.mean(are_correct[-300:]) > 0.8


@pytest.mark.parametrize(
    "space",
    [
        spaces.Dict(position=spaces.Box(-1, 1, (2, 2)), mode=spaces.Discrete(3)),
        spaces.Tuple([spaces.Discrete(32), spaces.Discrete(11)]),
        spaces.MultiBinary(500),
    ],
)
def test_a_pickled_agent_keeps_its_predictions_for_any_flattenable_space(space):
    space.seed(0)
    agent, observations = TamerAgent(space, spaces.Discrete(3)), [space.sample() for _ in range(3)]
    for _ in range(20):
        for action, observation in enumerate(observations):
            agent.update(1, [((observation, action), 1)])
    restored_agent = pickle.loads(pickle.dumps(agent))
    for action, observation in enumerate(observations):
        rewards = agent.predict_rewards(observation)
        assert rewards[action] == pytest.approx(1, abs=0.05)
        assert np.array_equal(restored_agent.predict_rewards(observation), rewards)


def test_the_car_learns_to_climb_the_mountain_from_speech():
    def evaluate_action(observation, action):
        return 1 if action == (2 if observation[1] >= 0 else 0) else -1

    trainer, goal_count = SyntheticTrainer(evaluate_action, seed=0), 0
    car = gymnasium.make("MountainCar-v0")  # which random actions practically never solve
    with SpokenFeedbackWrapper(car, trainer, step_seconds=0.2, real_time=False) as env:
        agent = TamerAgent(env.observation_space, env.action_space, seed=0)
        observation, _ = env.reset(seed=0)
        for _ in range(1500):
            observation, _, terminated, truncated, info = env.step(agent.select_action(observation))
            agent.learn(info["feedback"])
            goal_count += terminated
            if terminated or truncated:
                observation, _ = env.reset()
    assert goal_count >= 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: TamerAgent(VECTORS, VECTORS), "action_space must be Discrete"),
        (lambda _: TamerAgent(4, spaces.Discrete(2)), "observation_space must be a Gymnasium"),
        (
            lambda _: TamerAgent(spaces.Discrete(10**7), spaces.Discrete(2)),
            "at most 1000000 states",
        ),
        (lambda _: TamerAgent(spaces.Box(0, 1, (200, 200)), spaces.Discrete(2)), "at most 20000"),
        (lambda _: TamerAgent(spaces.Sequence(VECTORS), spaces.Discrete(2)), "must flatten"),
        (lambda _: TamerAgent(VECTORS, spaces.Discrete(2), learning_rate=2), r"in \[0, 1\], not 2"),
        (lambda _: TamerAgent(spaces.Discrete(2), spaces.Discrete(2)).select_action(-1), "not -1"),
        (lambda agent: agent.select_action([1, 2, 3]), "observation must be finite and match"),
        (lambda agent: agent.update(1, [(([5, 5], 0), 0.5), (([np.nan, 0], 0), 0.5)]), "finite"),
        (lambda agent: agent.update(np.nan, [(([0, 0], 0), 1)]), "reward must be a number"),
        (lambda agent: agent.update(1, [(([0, 0], 2), 1)]), r"integer in \[0, 1\], not 2"),
        (lambda agent: agent.update(1, [("left", 1)]), r"an \(observation, action\) pair"),
        (lambda agent: agent.learn({"feedback": []}), "feedback must be a list of Feedback"),
    ],
)
def test_an_invalid_argument_is_rejected_and_changes_nothing(call, message):
    agent = TamerAgent(VECTORS, spaces.Discrete(2))
    agent.update(1, [(([0, 1], 0), 0.5), (([1, 0], 1), 0.5)])
    expected = agent.predict_rewards([1, 1])
    with pytest.raises(yeanay.Error, match=message):
        call(agent)
    assert np.array_equal(agent.predict_rewards([1, 1]), expected)
