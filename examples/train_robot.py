"""Guide a robot from S to G, past the holes (H): say "yes" or "no" after a move, or "stop"."""

import sys
from contextlib import suppress

import gymnasium

from yeanay import Error
from yeanay.audio import Microphone
from yeanay.learning import SpokenFeedbackWrapper, SyntheticTrainer, TamerAgent

# The synthetic trainer praises these moves in each cell: 0 is left, 1 down, 2 right and 3 up.
GOOD_MOVES = {0: [1, 2], 1: [2], 2: [1], 3: [0], 4: [1], 6: [1], 8: [2], 9: [1, 2], 10: [1]}
GOOD_MOVES |= {13: [2], 14: [2]}

audio = SyntheticTrainer(lambda cell, move: 1 if move in GOOD_MOVES[cell] else -1, seed=0)
with suppress(Error):  # raised if there is no microphone
    audio = audio if "--synthetic" in sys.argv else Microphone()
is_live = isinstance(audio, Microphone)
print("Listening to", audio.device.name if is_live else "a synthetic trainer")

lake = gymnasium.make("FrozenLake-v1", is_slippery=False, render_mode="ansi")
with SpokenFeedbackWrapper(lake, audio, step_seconds=2, real_time=is_live) as env:
    agent = TamerAgent(env.observation_space, env.action_space, seed=0)
    cell, goal_count = env.reset()[0], 0
    for _ in range(150):
        print(env.render())
        cell, _, terminated, truncated, info = env.step(agent.select_action(cell))
        agent.learn(info["feedback"])
        for event, credits in info["feedback"]:
            print(event.label, [(step.number, round(weight, 2)) for step, weight in credits])
        if info["is_stop"]:
            break
        if terminated or truncated:
            cell, goal_count = env.reset()[0], goal_count + int(info["task_reward"])
print(f"The robot reached the goal {goal_count} times.")
