"""Learning a task from spoken feedback, beside a keyboard: python bench/learning.py [PART ...]

The parts are lake, car, features, memory and overhead; by default all are run. --runs N limits the
number of runs of each condition. Only overhead needs an idle machine.
"""

import argparse
import io
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import soundfile
from gymnasium.spaces import Space

import import_path  # noqa: F401
import yeanay
from recipe.sources import is_held_out
from shared import DATA, RATE, load_corpus, print_table
from yeanay.audio import Samples, read
from yeanay.audio.augmentation import apply_filter, simulate_room_response
from yeanay.learning import CreditAssigner, SpokenFeedbackWrapper, SyntheticTrainer, TamerAgent
from yeanay.learning.features import ReservoirFeatures

SPEECH_LEVEL = 0.03  # RMS
QUIET_SNR_DB = 40
LAKE_MOVES = {0: [1, 2], 1: [2], 2: [1], 3: [0], 4: [1], 6: [1], 8: [2], 9: [1, 2], 10: [1]}
LAKE_MOVES |= {13: [2], 14: [2]}  # the actions that follow a shortest route from each cell
DIRECTIONS = ("left", "down", "right", "up")


@dataclass(frozen=True)
class Task:
    env_id: str
    is_good_action: Callable[[Any, int], bool]
    step_seconds: float
    step_count: int
    env_options: dict[str, Any] = field(default_factory=dict)

    def make_env(self) -> gymnasium.Env:
        return gymnasium.make(self.env_id, **self.env_options)

    def evaluate_action(self, observation: Any, action: int) -> int:
        return 1 if self.is_good_action(observation, action) else -1


LAKE = Task("FrozenLake-v1", lambda s, a: a in LAKE_MOVES[s], 1, 200, {"is_slippery": False})
CAR = Task("MountainCar-v0", lambda s, a: a == (2 if s[1] >= 0 else 0), 0.2, 1500)
POLE = Task("CartPole-v1", lambda s, a: a == (s[2] + 0.5 * s[3] > 0), 0.8, 500)
ACROBOT = Task("Acrobot-v1", lambda s, a: a == (2 if s[5] > 0 else 0), 0.8, 500)


@dataclass(frozen=True)
class Condition:
    name: str
    motor_snr_db: float | None = None
    echo_db: float | None = None  # of the robot's announcements, relative to the answers
    has_playback: bool = True


QUIET = Condition("Voice, in quiet")
LAKE_CONDITIONS = (
    QUIET,
    Condition("Voice, with motor noise and announcements", 10, 0),
    Condition("The same, without playback", 10, 0, has_playback=False),
)


@dataclass
class Result:
    goal_count: int = 0
    good_action_count: int = 0
    answer_count: int = 0
    recognized_count: int = 0
    false_reward_count: int = 0  # reversed, or without an answer

    def add_step(
        self, task: Task, state: Any, action: int, reward: float, terminated: bool
    ) -> None:
        self.good_action_count += task.is_good_action(state, action)
        self.goal_count += terminated and reward != 0  # a hole of FrozenLake has the reward 0


def scale_to_level(samples: Samples, decibels: float) -> Samples:
    """Returns `samples` at `decibels` relative to the answers."""
    return samples * np.float32(SPEECH_LEVEL * 10 ** (decibels / 20) / samples.std())


def trim_word(clip: Samples) -> Samples:
    """Returns the span around the peak whose 10 ms frames are within 30 dB of it."""
    frame_size = RATE // 100
    power = np.square(clip[: len(clip) // frame_size * frame_size]).reshape(-1, frame_size).mean(1)
    indices = np.flatnonzero(power > max(power.max() / 1000, 4 * np.percentile(power, 10)))
    indices = indices if len(indices) else np.arange(len(power))
    spans = np.split(indices, np.flatnonzero(np.diff(indices) > 15) + 1)
    span = next(span for span in spans if power.argmax() in span)
    return scale_to_level(clip[span[0] * frame_size : (span[-1] + 1) * frame_size], 0)


@cache
def load_answers() -> dict[int, list[Samples]]:
    corpus = load_corpus("commands")
    return {
        reward: [trim_word(corpus.clips[i]) for i in np.flatnonzero(corpus["text"] == word)]
        for reward, word in ((1, "yes"), (-1, "no"))
    }


@cache
def load_motor_noises() -> list[Samples]:
    paths = [*DATA.glob("noise/helicopter*"), *DATA.glob("noise/chainsaw*")]
    noises = [read(path)[0] for path in sorted(paths) if is_held_out(path)]
    return [noise for noise in noises if np.median(np.abs(noise)) > 0.3 * noise.std()]  # stationary


@cache
def synthesize_announcement(action: int) -> Samples:
    command = ["espeak-ng", "--stdout", "-z", "-v", "en-us", f"Going {DIRECTIONS[action]}"]
    wav_bytes = subprocess.run(command, capture_output=True, check=True).stdout
    return read(*soundfile.read(io.BytesIO(wav_bytes)))[0]


def simulate_echoes(random: np.random.Generator, echo_db: float) -> list[Samples]:
    """Passes each announcement through one loudspeaker and room, with a delay of 20 to 400 ms."""
    response = simulate_room_response(random, random.uniform(0.15, 0.45), random.uniform(0, 8))
    frequencies = np.linspace(1, RATE / 2, 512)
    band_pass = 1 / np.sqrt((1 + (250 / frequencies) ** 4) * (1 + (frequencies / 6000) ** 8))
    delay, echoes = round(random.uniform(0.02, 0.4) * RATE), []
    for clip in map(synthesize_announcement, range(len(DIRECTIONS))):
        distorted = np.tanh(0.8 * clip / np.abs(clip).max())  # about 4% harmonic distortion
        echo = apply_filter(np.pad(distorted, (0, len(response))), response, band_pass)
        gain = scale_to_level(echo[: len(clip)], echo_db).std() / echo[: len(clip)].std()
        echoes.append(np.pad(echo * gain, (delay, 0)))
    return echoes


class RoomTrainer(SyntheticTrainer):
    """A trainer with real answers, whose microphone also records noise and the robot's echo."""

    def __init__(self, task: Task, condition: Condition, seed: int) -> None:
        super().__init__(task.evaluate_action, load_answers(), seed=seed)
        random = np.random.default_rng(seed)
        self.answers = []
        self._noise = scale_to_level(random.standard_normal(5 * RATE, np.float32), -QUIET_SNR_DB)
        if condition.motor_snr_db is not None:
            motor = load_motor_noises()[seed % len(load_motor_noises())]
            self._noise += scale_to_level(np.resize(motor, 5 * RATE), -condition.motor_snr_db)
        self._echoes = condition.echo_db is not None and simulate_echoes(random, condition.echo_db)
        self._pending_echo = np.zeros(3 * RATE, np.float32)

    def observe_action(self, observation: Any, action: Any) -> Any:
        if self._echoes:
            self._pending_echo[: len(self._echoes[action])] += self._echoes[action]
        if answer := super().observe_action(observation, action):
            self.answers.append(answer)
        return answer

    def read(self, sample_count: int) -> Samples:
        background = self._noise[:sample_count] + self._pending_echo[:sample_count]
        self._noise = np.roll(self._noise, -sample_count)
        self._pending_echo = np.pad(self._pending_echo[sample_count:], (0, sample_count))
        return super().read(sample_count) + background


def train_by_keyboard(task: Task, seed: int, make_agent: Callable = TamerAgent) -> Result:
    """Each answer is a key press at the time when the spoken answer would have started."""
    env, result, assigner, answers = task.make_env(), Result(), CreditAssigner(), deque()
    trainer = SyntheticTrainer(task.evaluate_action, load_answers(), seed=seed)
    agent = make_agent(env.observation_space, env.action_space, seed=seed)
    state, _ = env.reset(seed=seed)
    for index in range(task.step_count):
        action = agent.select_action(state)
        assigner.add_action((state, action), index * task.step_seconds)
        if answer := trainer.observe_action(state, action):
            answers.append(answer)
        trainer.read(round(task.step_seconds * RATE))
        next_state, reward, terminated, truncated, _ = env.step(action)
        result.add_step(task, state, action, reward, terminated)
        state = env.reset()[0] if terminated or truncated else next_state
        while answers and answers[0].start <= (index + 1) * task.step_seconds:
            answer = answers.popleft()
            agent.update(answer.reward, assigner.assign_credit(answer.start))
            result.answer_count += 1
            result.recognized_count += 1
    return result


def train_by_voice(task: Task, condition: Condition, seed: int) -> Result:
    trainer, result, events = RoomTrainer(task, condition, seed), Result(), []
    options = {"step_seconds": task.step_seconds, "real_time": False}
    with SpokenFeedbackWrapper(task.make_env(), trainer, **options) as env:
        agent = TamerAgent(env.observation_space, env.action_space, seed=seed)
        state, _ = env.reset(seed=seed)
        for _ in range(task.step_count):
            action = agent.select_action(state)
            if condition.echo_db is not None and condition.has_playback:
                env.push_playback(synthesize_announcement(action), RATE)
            next_state, _, terminated, truncated, info = env.step(action)
            agent.learn(info["feedback"])
            events += [event for event, _ in info["feedback"] if event.reward]
            result.add_step(task, state, action, info["task_reward"], terminated)
            state = env.reset()[0] if terminated or truncated else next_state
        answers = [answer for answer in trainer.answers if answer.end + 0.5 < env.stream.time]
    is_match = np.array(
        [
            [e.reward == a.reward and e.start < a.end and a.start < e.end for e in events]
            for a in answers
        ],
        bool,
    )
    result.answer_count, result.recognized_count = len(answers), is_match.any(axis=1).sum()
    result.false_reward_count = (~is_match.any(axis=0)).sum()
    return result


def format_mean(values: list[float]) -> str:
    """Returns the mean and its standard error."""
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.1f}"


def compare_with_keyboard(task: Task, conditions: tuple[Condition, ...], run_count: int) -> None:
    keyboard = [train_by_keyboard(task, seed) for seed in range(run_count)]

    def make_row(name: str, results: list[Result]) -> list[object]:
        goal_counts = [result.goal_count for result in results]
        return [
            name,
            format_mean(goal_counts),
            100 * sum(goal_counts) / sum(result.goal_count for result in keyboard),
            100 * sum(r.recognized_count for r in results) / sum(r.answer_count for r in results),
            np.mean([result.false_reward_count for result in results]),
        ]

    def iter_rows() -> Iterator[list[object]]:
        yield make_row("Keyboard", keyboard)
        for condition in conditions:
            results = [train_by_voice(task, condition, seed) for seed in range(run_count)]
            yield make_row(condition.name, results)

    header = ["Goals", "% of the keyboard's", "Answers correct, %", "Wrong rewards per run"]
    print_table([f"{task.env_id}, {run_count} runs", *header], iter_rows())


class RecurrentFeatures(ReservoirFeatures):
    """Steps a recurrent reservoir once for each new observation, and caches its state."""

    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        options = {"input_connectivity": 1, "bias_scaling": 1, "spectral_radius": 0.9}
        self._reservoir = yeanay.Reservoir(space.shape[0], self.size, seed=seed, **options)
        self._states: dict[bytes, np.ndarray] = {}

    def transform(self, observations: Any) -> np.ndarray:
        for observation in observations:
            if (key := observation.tobytes()) not in self._states:
                self._states[key] = self._reservoir.step(self.standardize([observation]))
        return np.array([self._states[observation.tobytes()] for observation in observations])


class FourierFeatures(ReservoirFeatures):
    """Random Fourier features, which approximate a Gaussian kernel."""

    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        random, input_count = np.random.default_rng(seed), space.shape[0]
        self._frequencies = random.normal(0, input_count**-0.5, (input_count, self.size))
        self._phases = random.uniform(0, 2 * np.pi, self.size)

    def transform(self, observations: Any) -> np.ndarray:
        return np.cos(self.standardize(observations) @ self._frequencies + self._phases)


def make_feature_agent(features_class: type, *spaces: Space, seed: int) -> TamerAgent:
    agent = TamerAgent(*spaces, seed=seed)
    agent._features = features_class(spaces[0], seed)
    return agent


class EsnAgent(TamerAgent):
    """Trains the online readout of an `Esn` without recurrence, on one credited step at a time."""

    GAIN = 0.003  # the best of 0.001, 0.003 and 0.01, on other seeds

    def __init__(self, observation_space: Space, action_space: Space, seed: int) -> None:
        super().__init__(observation_space, action_space, seed=seed)
        sizes = observation_space.shape[0], self._features.size, int(action_space.n)
        options = {"input_connectivity": 1, "bias_scaling": 1, "feedback_scaling": 0}
        self._esn = yeanay.Esn(*sizes, seed=seed, spectral_radius=0, **options)

    def predict_rewards(self, observation: Any) -> np.ndarray:
        return self._esn.step(self._features.standardize([observation]))

    def update(self, reward: float, credits: Any) -> None:
        self._features.update_statistics([observation for (observation, _), _ in credits])
        for (observation, action), weight in credits:
            target = self.predict_rewards(observation)
            target[action] = reward
            inputs = self._features.standardize([observation])
            self._esn.train_step(inputs, target, self.GAIN * weight)


REWARD_MODELS = {
    "TamerAgent: a reservoir without recurrence, NLMS": TamerAgent,
    "A recurrent reservoir, NLMS": partial(make_feature_agent, RecurrentFeatures),
    "Random Fourier features, NLMS": partial(make_feature_agent, FourierFeatures),
    "A reservoir without recurrence, Esn.train_step": EsnAgent,
}


def compare_reward_models(run_count: int) -> None:
    tasks = CAR, POLE, ACROBOT

    def measure_good_actions(task: Task, make_agent: Callable) -> str:
        results = [train_by_keyboard(task, seed, make_agent) for seed in range(run_count)]
        return format_mean([100 * r.good_action_count / task.step_count for r in results])

    print_table(
        [f"Good actions, %, {run_count} runs", *(task.env_id for task in tasks)],
        (
            [name, *(measure_good_actions(task, make_agent) for task in tasks)]
            for name, make_agent in REWARD_MODELS.items()
        ),
    )


def get_resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def measure_memory() -> None:
    """Trains on MountainCar for eight hours of audio, at one step per second."""
    trainer = SyntheticTrainer(CAR.evaluate_action, load_answers(), probability=0.15, seed=0)
    env = SpokenFeedbackWrapper(CAR.make_env(), trainer, real_time=False)
    agent = TamerAgent(env.observation_space, env.action_space, seed=0)

    def iter_rows() -> Iterator[list[object]]:
        state, _ = env.reset(seed=0)
        for hour in range(1, 9):
            while env.stream.time < 3600 * hour:
                state, _, terminated, truncated, info = env.step(agent.select_action(state))
                agent.learn(info["feedback"])
                state = env.reset()[0] if terminated or truncated else state
            yield [hour, get_resident_megabytes(), sys.getallocatedblocks()]

    print_table(["Hours", "Resident memory, MB", "Python's allocated blocks"], iter_rows())


def measure_overhead() -> None:
    """Times unpaced steps, while the background thread listens to answers in real time."""
    audio = np.concatenate([np.pad(clip, (0, RATE // 2)) for clip in load_answers()[1]])

    def measure_step_microseconds(env: gymnasium.Env) -> np.ndarray:
        durations = np.empty(20_000)
        env.reset(seed=0)
        for index in range(len(durations)):
            start = time.perf_counter()
            _, _, terminated, truncated, _ = env.step(1)
            durations[index] = time.perf_counter() - start
            if terminated or truncated:
                env.reset()
            time.sleep(0.0005)  # lets the feedback arrive at a realistic rate
        env.close()
        return 1e6 * durations

    def make_row(task: Task) -> list[object]:
        plain = measure_step_microseconds(task.make_env())
        env = SpokenFeedbackWrapper(task.make_env(), audio, rate=RATE, step_seconds=0)
        wrapped = measure_step_microseconds(env)
        added = [np.median(wrapped) - np.median(plain), wrapped.mean() - plain.mean()]
        return [task.env_id, np.median(plain), *added]

    header = ["Step, µs", "Unwrapped, median", "Added, median", "Added, mean"]
    print_table(header, map(make_row, (LAKE, CAR)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--runs", type=int)
    arguments = parser.parse_args()
    parts = {
        "lake": lambda: compare_with_keyboard(LAKE, LAKE_CONDITIONS, arguments.runs or 200),
        "car": lambda: compare_with_keyboard(CAR, (QUIET,), arguments.runs or 12),
        "features": lambda: compare_reward_models(arguments.runs or 10),
        "memory": measure_memory,
        "overhead": measure_overhead,
    }
    if unknown_parts := set(arguments.parts) - set(parts):
        parser.error(f"parts must be among {list(parts)}, not {sorted(unknown_parts)}")
    for part in arguments.parts or parts:
        parts[part]()
