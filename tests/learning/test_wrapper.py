import gc
import os
import re
import subprocess
import sys
import threading
from dataclasses import replace
from itertools import pairwise

import gymnasium
import numpy as np
import pytest
import soundfile
from gymnasium.utils.env_checker import check_env

import yeanay
from conftest import ROOT
from helpers.speech import RATE, synthesize_speech
from yeanay.audio import Source, open_audio
from yeanay.learning import CreditAssigner, SpokenFeedbackWrapper, Step, SyntheticTrainer
from yeanay.learning.trainer import load_default_clips

LEFT, DOWN, RIGHT, UP = range(4)
LONG_STEP_SECONDS = 100  # only a stop or an error can end such a step before the test times out


def make_lake():
    return gymnasium.make("FrozenLake-v1", is_slippery=False)


def make_recording(seconds, *utterances):
    """Each utterance is (start time, samples)."""
    samples = np.zeros(round(seconds * RATE), np.float32)
    for start, clip in utterances:
        samples[round(start * RATE) :][: len(clip)] = clip
    return samples


def get_clip(reward):
    return load_default_clips()[reward][0]


def run_steps(env, actions):
    """Returns the reward and the info of each step."""
    env.reset(seed=0)
    results = []
    for action in actions:
        _, reward, terminated, truncated, info = env.step(action)
        results.append((reward, info))
        if terminated or truncated:
            env.reset()
    return results


def list_feedback(results):
    return [feedback for _, info in results for feedback in info["feedback"]]


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "MountainCarContinuous-v0"])
@pytest.mark.parametrize("options", [{"real_time": False}, {"step_seconds": 0.01}])
def test_the_wrapper_passes_check_env(env_id, options):
    trainer = SyntheticTrainer(lambda observation, action: 1)
    with SpokenFeedbackWrapper(gymnasium.make(env_id), trainer, **options) as env:
        check_env(env, skip_render_check=True)


def test_an_outer_wrapper_keeps_the_spec():
    env = SpokenFeedbackWrapper(make_lake(), SyntheticTrainer(lambda observation, action: 1))
    assert gymnasium.wrappers.RecordEpisodeStatistics(env).spec.nondeterministic


def test_feedback_from_a_file_is_credited_to_earlier_steps_across_episodes(tmp_path):
    recording = make_recording(8, (1.5, get_clip(-1)), (5.4, get_clip(1)))
    soundfile.write(tmp_path / "session.wav", recording, RATE)
    with SpokenFeedbackWrapper(make_lake(), tmp_path / "session.wav", real_time=False) as env:
        results = run_steps(env, [DOWN, RIGHT, RIGHT, RIGHT, DOWN, DOWN, DOWN, RIGHT, UP])
        assert env.has_audio_ended
    correction, praise = list_feedback(results)
    assert [reward for reward, _ in results] == [0, 0, -1, 0, 0, 0, 1, 0, 0]
    assert correction.credits == [(Step(0, DOWN, 0, 0), 0.5), (Step(4, RIGHT, 1, 1), 0.5)]
    assert praise.credits == [(Step(2, DOWN, 4, 4), 0.5), (Step(6, DOWN, 5, 5), 0.5)]
    assert [info["task_reward"] for _, info in results] == [0] * 7 + [1, 0]
    assert [correction.event, praise.event] == yeanay.load().listen(tmp_path / "session.wav")


def test_the_assigner_and_the_duration_of_actions_determine_the_weights():
    options = {"assigner": CreditAssigner(0, 1), "action_seconds": 1, "real_time": False}
    recording = make_recording(5, (2.25, get_clip(1)))
    with SpokenFeedbackWrapper(make_lake(), recording, rate=RATE, **options) as env:
        run_steps(env, [LEFT] * 3)
        ((event, credits),) = env.wait_for_feedback(2)
    expected = {1: 3 - event.start, 2: event.start - 2}
    assert {step.number: weight for step, weight in credits} == pytest.approx(expected)


def test_a_step_keeps_its_observation_if_the_buffer_is_reused():
    buffer = np.zeros(2, np.float32)

    def copy_to_buffer(observation):
        buffer[:] = observation
        return buffer

    car = gymnasium.make("MountainCar-v0")
    env = gymnasium.wrappers.TransformObservation(car, copy_to_buffer, car.observation_space)
    recording = make_recording(3, (0.5, get_clip(1)))
    with SpokenFeedbackWrapper(env, recording, rate=RATE, real_time=False) as env:
        (((_, ((step, _),))),) = list_feedback(run_steps(env, [2] * 3))
    assert step.observation.tolist() == car.reset(seed=0)[0].tolist()


def test_a_recording_plays_in_the_background_and_a_stop_ends_the_step():
    recording = make_recording(60, (0.3, synthesize_speech("stop")))
    with SpokenFeedbackWrapper(
        make_lake(), recording, rate=RATE, step_seconds=LONG_STEP_SECONDS
    ) as env:
        ((_, info),) = run_steps(env, [RIGHT])
        assert info["is_stop"]
        assert not env.has_audio_ended
    assert "yeanay feedback" not in [thread.name for thread in threading.enumerate()]
    with pytest.raises(yeanay.Error, match="the environment is closed"):
        env.step(RIGHT)


def test_a_pipe_is_read_as_fast_as_it_delivers():
    read_descriptor, write_descriptor = os.pipe()
    recording = make_recording(600, (595, synthesize_speech("stop")))

    def write_recording():
        with os.fdopen(write_descriptor, "wb") as pipe:
            pipe.write((32767 * recording).astype("<i2").tobytes())

    threading.Thread(target=write_recording, daemon=True).start()
    source = open_audio(os.fdopen(read_descriptor, "rb"), rate=RATE)
    with SpokenFeedbackWrapper(make_lake(), source, step_seconds=LONG_STEP_SECONDS) as env:
        assert run_steps(env, [RIGHT])[0][1]["is_stop"]


def test_an_error_of_the_audio_thread_follows_earlier_feedback_and_prevents_the_action():
    def iter_chunks():
        yield make_recording(2, (0.5, get_clip(1)))
        raise OSError("the device is gone")

    source = Source(RATE, iter_chunks(), is_live=True)
    with SpokenFeedbackWrapper(make_lake(), source, step_seconds=LONG_STEP_SECONDS) as env:
        env.reset()
        assert [event.reward for event, _ in env.wait_for_feedback(LONG_STEP_SECONDS)] == [1]
        with pytest.raises(OSError, match="the device is gone"):
            env.step(RIGHT)
        with pytest.raises(OSError, match="the device is gone"):
            env.wait_for_feedback(LONG_STEP_SECONDS)
        assert env.unwrapped.s == 0


def test_events_of_the_callers_stream_are_credited_and_their_queue_is_bounded():
    stream = yeanay.load().stream(RATE)
    with SpokenFeedbackWrapper(make_lake(), stream, step_seconds=0) as env:
        run_steps(env, [RIGHT])
        env.add_events(stream.push(make_recording(3, (1, get_clip(-1)))))
        _, reward, _, _, info = env.step(RIGHT)
        assert (reward, info["feedback"][0].credits) == (-1, [(Step(0, RIGHT, 0, 0), 1)])
        event = info["feedback"][0].event
        env.add_events([event] * 1000 + [replace(event, is_stop=True)])
        info = env.step(RIGHT)[-1]
        assert (len(info["feedback"]), info["is_stop"]) == (256, True)


@pytest.mark.parametrize("mode", ["none", "pushed", "recorded"])
def test_playback_keeps_the_robots_own_praise_from_rewarding_it(mode):
    playback = make_recording(20, *((time, get_clip(1)) for time in range(1, 19, 2)))
    echo = 0.5 * np.roll(playback, RATE // 10)
    options = {
        "rate": RATE,
        "real_time": False,
        "playback": playback if mode == "recorded" else None,
    }
    with SpokenFeedbackWrapper(make_lake(), echo, **options) as env:
        if mode == "pushed":
            env.push_playback(playback, RATE)
        rewards = [reward for reward, _ in run_steps(env, [LEFT] * 20)]
    assert sum(rewards[5:]) >= 6 if mode == "none" else not any(rewards[5:])


def test_old_steps_are_released():
    trainer = SyntheticTrainer(lambda observation, action: 0)
    with SpokenFeedbackWrapper(make_lake(), trainer, real_time=False) as env:
        gc.collect()
        count_before = sum(type(item) is Step for item in gc.get_objects())
        run_steps(env, [LEFT] * 300)
        assert sum(type(item) is Step for item in gc.get_objects()) - count_before <= 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step_seconds": -1}, r"step_seconds must be a number in \[0, 3600\], not -1"),
        ({"step_seconds": 0, "real_time": False}, "step_seconds must be >= 0.001"),
        ({"audio": "missing.wav"}, "missing.wav"),
        ({"audio": Source(RATE, [], is_live=True), "real_time": False}, "needs a recording"),
        ({"stream": yeanay.load().stream(8000)}, r"stream.rate \(8000 Hz\) must equal"),
        ({"stream": yeanay.load().stream(RATE), "model": yeanay.load()}, "at most one of"),
        ({"model": "home.yeanay"}, "model must be a Model"),
    ],
)
def test_an_invalid_argument_is_rejected(options, message):
    with pytest.raises(yeanay.Error, match=message):
        SpokenFeedbackWrapper(make_lake(), **{"audio": np.zeros(RATE), "rate": RATE} | options)


def test_the_synthetic_trainer_speaks_as_scheduled_for_any_chunk_size():
    clips = {1: [np.full(800, 0.5)], -1: [np.full(1600, -0.5)]}
    for chunk_size in (100, 4000):
        trainer = SyntheticTrainer(lambda _, action: action, clips, seed=1)
        answers, chunks = [], []
        for action in [1, -1, 0] * 20 + [0] * 3:
            if answer := trainer.observe_action(None, action):
                assert answer.reward == action
                assert 0.3 <= answer.start - len(chunks) * chunk_size / RATE <= 2
                answers.append(answer)
            chunks += [trainer.read(chunk_size) for _ in range(RATE // chunk_size)]
        expected = make_recording(63, *((a.start, clips[a.reward][0]) for a in answers))
        assert np.array_equal(np.concatenate(chunks), expected)
        assert len(answers) > 20
        assert min(b.start - a.end for a, b in pairwise(answers)) >= 0.5


def test_credit_assignment_needs_no_gymnasium():
    script = (
        "import sys; sys.modules['gymnasium'] = None;"
        "from yeanay.learning import CreditAssigner; print(CreditAssigner().max_delay);"
        "from yeanay.learning import TamerAgent"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "2.0\n"
    assert "pip install 'yeanay[learning]'" in result.stderr


def test_the_example_learns_the_route():
    path = ROOT / "examples/train_robot.py"
    output = subprocess.check_output([sys.executable, path, "--synthetic"], text=True)
    assert int(re.search(r"reached the goal (\d+) times", output)[1]) >= 12
    assert len(path.read_text("utf-8").splitlines()) < 40
