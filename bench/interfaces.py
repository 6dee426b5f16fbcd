"""The CPU time of listening through each interface: python bench/interfaces.py

The inputs are 5 s and 2 minutes of RAVDESS sentences with pauses, at 16 kHz. The command line and
the C++ example are timed as whole processes, with their start-up, and the ROS 2 node without it.
The example is linked to the installed package, so it needs CMake. The node is included if the
environment has tests/ros2/requirements.txt, or if YEANAY_ROS_VENV names one that has.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soundfile

import yeanay
from shared import (
    CACHE,
    RATE,
    ROOT,
    TRANSCRIBER,
    export_transcriber,
    join_clips,
    load_corpus,
    measure_interleaved,
    print_table,
)
from yeanay.audio import Samples

ROS_VENV = os.environ.get("YEANAY_ROS_VENV", sys.prefix if find_spec("rclpy") else None)
COMMAND = [sys.executable, "-m", "yeanay"]
SHORT_SECONDS, LONG_SECONDS = 5, 120


def load_speech(seconds: int) -> Samples:
    return join_clips(load_corpus("ravdess").clips[::20])[: seconds * RATE]


def run_command(*command: object, **options: object) -> str:
    return subprocess.check_output([*map(str, command)], text=True, **options)


@cache
def build_example() -> Path:
    cmake_directory = run_command(*COMMAND, "--cmake-dir").strip()
    options = [f"-Dyeanay_DIR={cmake_directory}", "-DCMAKE_BUILD_TYPE=Release"]
    run_command("cmake", "-S", ROOT / "cpp" / "examples", "-B", CACHE / "examples", *options)
    run_command("cmake", "--build", CACHE / "examples", "--target", "listen")
    return CACHE / "examples" / "listen"


def run_in_ros(*arguments: object) -> str:
    """Runs bench/ros.py in ROS_VENV."""
    path = f"{ROS_VENV}/bin{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"VIRTUAL_ENV": ROS_VENV, "PATH": path}
    return run_command(ROOT / ".ci" / "ros", "python", "bench/ros.py", *arguments, env=environment)


def measure_node(speech: Samples, transcriber: str | None = None) -> float:
    """Returns the node's CPU seconds."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        soundfile.write(file.name, speech, RATE)
        arguments = [export_transcriber(transcriber)] if transcriber else []
        return float(run_in_ros(file.name, *arguments).split()[-1])


def push_in_chunks(model: yeanay.Model, speech: Samples, playback: Samples | None = None) -> None:
    stream, size = model.stream(RATE), RATE // 100
    for start in range(0, len(speech), size):
        end = start + size
        stream.push(speech[start:end], None if playback is None else playback[start:end])
    stream.finish()


def make_operations(
    directory: Path,
    speech: Samples,
    transcriber: str | None = None,
    playback: Samples | None = None,
) -> dict[str, Callable[[], object]]:
    """Returns a function that processes `speech` for each interface but ROS 2."""
    model = yeanay.load(transcriber=transcriber)
    soundfile.write(directory / "speech.wav", speech, RATE)
    soundfile.write(directory / "speech.raw", speech, RATE, "PCM_16")
    command = [*COMMAND, "listen", "--json", directory / "speech.wav"]
    example_command = [build_example(), RATE, 1]
    if transcriber:
        command += ["--transcriber", transcriber]
        example_command += ["-", export_transcriber(transcriber)]
    if playback is not None:
        soundfile.write(directory / "playback.wav", playback, RATE)
        command += ["--playback", directory / "playback.wav"]

    def run_example() -> None:
        with (directory / "speech.raw").open("rb") as file:
            run_command(*example_command, stdin=file)

    operations = {
        "`listen`": partial(model.listen, speech, RATE, playback=playback),
        "`push` in 10 ms chunks": partial(push_in_chunks, model, speech, playback),
        "`yeanay listen`": partial(run_command, *command),
    }
    return operations | ({"The C++ example": run_example} if playback is None else {})


def iter_rows(directory: Path) -> Iterator[list]:
    for seconds in (SHORT_SECONDS, LONG_SECONDS):
        speech = load_speech(seconds)
        playback = join_clips(load_corpus("emodb").clips)[: len(speech)] / 4
        for name, samples, options in (
            ("The bundled model", speech, {}),
            ("With Whisper-tiny", speech, {"transcriber": TRANSCRIBER}),
            ("With playback", speech + np.roll(playback, RATE // 10) / 2, {"playback": playback}),
        ):
            operations = make_operations(directory, samples, **options)
            times = measure_interleaved([*operations.values()], 3)
            if ROS_VENV and "playback" not in options:
                times.append(measure_node(samples, **options))
            cells = [f"{1000 * value:,.0f}" for value in times]
            yield [name, f"{seconds} s", *cells, *[""] * (5 - len(cells))]


if __name__ == "__main__":
    header = ["CPU ms", "Audio", "`listen`", "`push`", "Command line", "C++", "ROS 2"]
    with tempfile.TemporaryDirectory() as name:
        print_table(header, iter_rows(Path(name)))
