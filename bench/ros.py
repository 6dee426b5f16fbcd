"""The ROS 2 node against the library: its latency in real time, then an hour with dropped audio.

    .ci/ros python bench/ros.py
    .ci/ros python bench/ros.py FILE [TRANSCRIBER]

With a 16 kHz FILE, it prints only the node's CPU seconds for that audio, without its start-up.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import soundfile

from shared import DATA

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.speech import join_clips, load_labelled_clips
from ros2.robot import run_node
from ros2.soak import run_soak_test

CHUNK_SIZE = 512  # that of the AudioStamped capture node


def read_process_clock(pid: int) -> float:
    """Returns the CPU seconds of a process. Linux derives the clock's id from `pid`."""
    return time.clock_gettime(~pid << 3 | 2)


def measure_node_cpu_seconds(path: str, transcriber: str | None = None) -> float:
    """Sends the file in messages of 32 ms, in real time."""
    samples, _ = soundfile.read(path, dtype="int16")
    parameters = {"transcriber": transcriber} if transcriber else {}
    with run_node(use_sim_time=False, **parameters) as robot:
        robot.start_audio()
        start = read_process_clock(robot.process.pid)
        for offset in range(0, len(samples), CHUNK_SIZE):
            robot.send_chunk(samples[offset : offset + CHUNK_SIZE])
        robot.wait_for_node()
        seconds = read_process_clock(robot.process.pid) - start
        status = robot.wait_for_status()
        if float(status["lost seconds"]):
            sys.exit(f"the node lost {status['lost seconds']} s of audio")
        return seconds


def print_soak_results() -> None:
    clips = [clip for clip, _ in load_labelled_clips(DATA, "emodb", "emodb-03")]
    speech = np.round(join_clips(clips, pause=1) * 32767).astype(np.int16)

    with run_node(use_sim_time=False) as robot:
        robot.start_audio()
        live = run_soak_test(robot, speech, 120, CHUNK_SIZE, 0)
    median, worst = np.percentile(live.delays - live.library_delays, [50, 100]) * 1000
    print(f"{len(live.delays)} events in real time, at a load of {os.getloadavg()[0]:.1f}")
    print(f"  later than the library's: median {median:.1f} ms, worst {worst:.1f} ms")

    with run_node() as robot:
        robot.start_audio()
        hour = run_soak_test(robot, speech, 3600, 1600, 0.01)
        reported = robot.wait_for_status()["lost seconds"]
    megabytes = [interval.max() / 1e6 for interval in np.array_split(hour.memory, 6)]
    print(f"{len(hour.errors)} events in an hour of simulated time")
    print(f"  dropped {hour.dropped:.1f} s, reported {reported} s")
    print(f"  worst stamp: {abs(hour.errors).max() * 1000:.3f} ms")
    print("  memory in each ten minutes:", *(f"{size:.1f}" for size in megabytes), "MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(measure_node_cpu_seconds(*sys.argv[1:]))
    else:
        print_soak_results()
