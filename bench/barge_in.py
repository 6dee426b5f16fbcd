"""Feedback while the robot talks, against SpeexDSP: python bench/barge_in.py [PART ...]

The parts are `scenes`, `jumps`, `recordings` and `timing`; the default is all of them. It needs
espeak-ng and libspeexdsp. `recordings` needs $YEANAY_ECHO_RECORDINGS, which is the directory
`audio_samples` of github.com/breizhn/DTLN-aec at 9d24e128b4f409db18227b8babb343016625921f.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import signal

import yeanay
from barge_in_scenes import (
    ANSWER_LEVEL,
    Answer,
    Scene,
    make_scene,
    mix_answers,
    normalize_level,
)
from shared import RATE, load_corpus, print_table
from yeanay import _core
from yeanay.audio import Samples, read

SCENE_COUNT, JUMP_SCENE_COUNT, RECORDED_ANSWER_COUNT = 30, 15, 120
MAX_JITTER_SECONDS = 0.1
PARTS = ("scenes", "jumps", "recordings", "timing")
ECHO_LEVELS_DB = (0, 10, 20)
REWARDS = {"yes": 1, "no": -1}
SPEEX_FRAME, SPEEX_TAIL, SPEEX_LEAD = 256, 4096, 64  # samples
SPEEX_ECHO_SET_SAMPLING_RATE = SPEEX_PREPROCESS_SET_ECHO_STATE = 24

type Method = Callable[[Samples, Scene], list[yeanay.Event]]


def cancel_with_speex(microphone: Samples, playback: Samples, delay: float) -> Samples:
    """Runs SpeexDSP's canceller and residual suppressor, which are given the echo's delay."""
    library = ctypes.CDLL("libspeexdsp.so.1")
    library.speex_echo_state_init.restype = ctypes.c_void_p
    library.speex_preprocess_state_init.restype = ctypes.c_void_p
    canceller = ctypes.c_void_p(library.speex_echo_state_init(SPEEX_FRAME, SPEEX_TAIL))
    suppressor = ctypes.c_void_p(library.speex_preprocess_state_init(SPEEX_FRAME, RATE))
    rate = ctypes.byref(ctypes.c_int(RATE))
    library.speex_echo_ctl(canceller, SPEEX_ECHO_SET_SAMPLING_RATE, rate)
    library.speex_preprocess_ctl(suppressor, SPEEX_PREPROCESS_SET_ECHO_STATE, canceller)

    playback = np.pad(playback, (max(round(delay * RATE) - SPEEX_LEAD, 0), 0))
    length = len(microphone) // SPEEX_FRAME * SPEEX_FRAME
    near, far = (
        np.clip(samples[:length] * 32768, -32768, 32767).astype(np.int16).reshape(-1, SPEEX_FRAME)
        for samples in (microphone, playback)
    )
    output = np.zeros_like(near)
    for near_frame, far_frame, frame in zip(near, far, output, strict=True):
        library.speex_echo_cancellation(
            canceller, near_frame.ctypes, far_frame.ctypes, frame.ctypes
        )
        library.speex_preprocess_run(suppressor, frame.ctypes)
    library.speex_preprocess_state_destroy(suppressor)
    library.speex_echo_state_destroy(canceller)
    return output[1:].ravel() / np.float32(32768)  # the suppressor has a latency of one frame


def make_methods(model: yeanay.Model) -> dict[str, Method]:
    return {
        "No cancellation": lambda microphone, scene: model.listen(microphone, RATE),
        "SpeexDSP, given the delay": lambda microphone, scene: model.listen(
            cancel_with_speex(microphone, scene.playback, scene.delay), RATE
        ),
        "yeanay": lambda microphone, scene: model.listen(microphone, RATE, playback=scene.playback),
    }


def sample_clips(random: np.random.Generator) -> Iterator[tuple[Samples, int]]:
    """Yields the test speakers' "yes" and "no" with their rewards, shuffled, without end."""
    corpus = load_corpus("commands")
    indices = np.flatnonzero(np.isin(corpus["text"], list(REWARDS)))
    while True:
        for index in random.permutation(indices):
            yield corpus.clips[index], REWARDS[corpus["text"][index]]


def make_simulated_scenes(count: int, max_jitter: float = 0) -> list[Scene]:
    clips = sample_clips(np.random.default_rng(0))
    return [make_scene(seed, clips, max_jitter) for seed in range(count)]


def make_recorded_scenes(name: str, seconds: float, answer_count: int) -> list[Scene]:
    """Mixes answers into the first `seconds` of a recording, in which it has no talker."""
    (path,) = Path(os.environ["YEANAY_ECHO_RECORDINGS"]).glob(f"*_{name}_mic.wav")
    length = round(seconds * RATE)
    playback = read(path.with_name(path.name.replace("_mic", "_lpb")))[0][:length]
    echo = normalize_level(read(path)[0][:length])
    correlation = signal.correlate(np.diff(echo), np.diff(playback))[length - 2 :]
    delay = np.abs(correlation).argmax() / RATE
    random = np.random.default_rng(1)
    clips, scenes = sample_clips(random), []
    interval = (seconds - 2.4) / answer_count
    for _ in range(RECORDED_ANSWER_COUNT // answer_count):
        times = 1.5 + interval * (np.arange(answer_count) + random.random())
        near_end, answers = mix_answers(clips, times, length, random)
        near_end += random.normal(0, ANSWER_LEVEL / 30, length)
        scenes.append(Scene(playback, echo, near_end, answers, delay))
    return scenes


def overlaps(event: yeanay.Event, answer: Answer) -> bool:
    return event.start < answer.end and event.end > answer.start


def score_events(events: Iterable[yeanay.Event], scene: Scene) -> tuple[list[bool], int]:
    """Returns whether each answer has its reward and no other, and the count of other rewards."""
    rewarded = [event for event in events if event.reward]
    is_correct = [
        {event.reward for event in rewarded if overlaps(event, answer)} == {answer.reward}
        for answer in scene.answers
    ]
    false_count = sum(
        not any(overlaps(event, answer) for answer in scene.answers) for event in rewarded
    )
    return is_correct, false_count


def score_scenes(
    method: Method, scenes: list[Scene], echo_db: float | None
) -> tuple[np.ndarray, int]:
    scores = [score_events(method(scene.mix(echo_db), scene), scene) for scene in scenes]
    return np.concatenate([flags for flags, _ in scores]), sum(count for _, count in scores)


def print_accuracy(title: str, model: yeanay.Model, scenes: list[Scene]) -> None:
    methods = make_methods(model)
    is_reachable = score_scenes(methods["No cancellation"], scenes, None)[0]
    hours = sum(len(scene.echo) for scene in scenes) / RATE / 3600

    def format_cell(method: Method, echo_db: float | None) -> str:
        is_correct, false_count = score_scenes(method, scenes, echo_db)
        return f"{100 * is_correct[is_reachable].mean():.1f} / {false_count / hours:.0f}"

    print(
        f"\n{title}: {60 * hours:.0f} minutes; {is_reachable.sum()} of {len(is_reachable)} answers "
        "are correct without echo. Percent of those that stay correct / false rewards an hour:"
    )
    print_table(
        ["Method", "No echo", *(f"Echo at +{level} dB" for level in ECHO_LEVELS_DB)],
        (
            [name, *(format_cell(method, level) for level in (None, *ECHO_LEVELS_DB))]
            for name, method in methods.items()
        ),
    )


def measure_pushes(make_push: Callable[[], Callable], *signals: Samples) -> np.ndarray:
    """Returns the CPU seconds of each 10 ms push, as the minimum of three runs."""
    chunks = list(zip(*(samples.reshape(-1, RATE // 100) for samples in signals), strict=True))
    seconds = np.zeros((3, len(chunks)))
    for run in seconds:
        push = make_push()
        for index, arguments in enumerate(chunks):
            start = time.thread_time()
            push(*arguments)
            run[index] = time.thread_time() - start
    return seconds.min(0)


def print_timing(model: yeanay.Model, scenes: list[Scene]) -> None:
    def make_stream_push() -> Callable:
        stream = model.stream(RATE)
        return lambda samples, playback=None: stream.push(samples, playback=playback)

    def summarize(name: str, runs: Iterable[np.ndarray]) -> list[str]:
        seconds = np.concatenate(list(runs))
        return [name, f"{1e5 * seconds.mean():.2f}", f"{1e3 * seconds.max():.2f}"]

    inputs = [(scene.mix(10), scene.playback) for scene in scenes]
    start = time.process_time()
    for (microphone, playback), scene in zip(inputs, scenes, strict=True):
        cancel_with_speex(microphone, playback, scene.delay)
    speex_ms = 1e3 * (time.process_time() - start) * RATE / sum(len(s.echo) for s in scenes)
    print_table(
        [f"From Python, {_core.kernels()}", "CPU ms per second", "Worst 10 ms push, ms"],
        [
            ["SpeexDSP", f"{speex_ms:.2f}", ""],
            summarize(
                "The canceller alone",
                (measure_pushes(lambda: _core.EchoCanceller().push, *pair) for pair in inputs),
            ),
            summarize(
                "A stream with playback",
                (measure_pushes(make_stream_push, *pair) for pair in inputs),
            ),
            summarize(
                "A stream without playback or echo",
                (measure_pushes(make_stream_push, scene.mix(None)) for scene in scenes),
            ),
        ],
    )


def run_part(part: str, model: yeanay.Model) -> None:
    match part:
        case "scenes":
            print_accuracy("Simulated scenes", model, make_simulated_scenes(SCENE_COUNT))
        case "jumps":
            scenes = make_simulated_scenes(JUMP_SCENE_COUNT, MAX_JITTER_SECONDS)
            print_accuracy("A new delay for each sentence", model, scenes)
        case "recordings":
            for name, seconds, answer_count in (
                ("farend_singletalk", 10.8, 3),
                ("doubletalk", 4.1, 1),
            ):
                print_accuracy(name, model, make_recorded_scenes(name, seconds, answer_count))
        case "timing":
            print_timing(model, make_simulated_scenes(3, MAX_JITTER_SECONDS))
        case _:
            sys.exit(f"PART must be one of {', '.join(PARTS)}, got {part!r}")


if __name__ == "__main__":
    for argument in sys.argv[1:] or PARTS:
        run_part(argument, yeanay.load())
