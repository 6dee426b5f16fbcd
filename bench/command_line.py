"""Process time and memory on Linux: `yeanay listen` on short, many and long files, and `train`.

    python bench/command_line.py [--files 5000] [--hours 3] [--runs 3]

`listen` processes emodb. The long recording needs 0.7 GB per hour in the temporary directory. Times
are median wall-clock seconds with the files in the page cache, so the machine should be idle.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from shared import DATA, RATE, read_cpu_clock
from yeanay.audio import read
from yeanay.audio.discovery import list_recordings
from yeanay.corpus.manifest import read_manifest, write_manifest

# On Linux a child's ru_maxrss includes its parent's peak, so the child reports VmHWM instead.
CHILD_SCRIPT = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1], file=sys.stderr))
from yeanay.__main__ import main
main()
"""


class Run(NamedTuple):
    seconds: float
    first_event_seconds: float
    peak_mb: float
    output: bytes
    cpu_seconds: float


def measure_listen(path: Path, cores: int, runs: int) -> Run:
    return measure_command(["listen", "--json", path], cores, runs)


def measure_command(arguments: list, cores: int, runs: int) -> Run:
    """Runs the command `runs` times on `cores` cores, and returns the run with the median time."""
    allowed_cpus = sorted(os.sched_getaffinity(0))[:cores]
    command = [sys.executable, "-c", CHILD_SCRIPT, *arguments]
    results = []
    for _ in range(runs):
        with tempfile.TemporaryFile("w+") as stderr_file:
            start_time, start_cpu_time = time.perf_counter(), read_cpu_clock()
            with subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=stderr_file,
                preexec_fn=lambda: os.sched_setaffinity(0, allowed_cpus),
            ) as process:
                output = process.stdout.readline()
                first_line_seconds = time.perf_counter() - start_time
                output += process.stdout.read()
            seconds = time.perf_counter() - start_time
            stderr_file.seek(0)
            text = stderr_file.read()
        if process.returncode:
            sys.exit(text)
        peak = next(line for line in text.splitlines() if line.endswith(" kB"))
        peak_mb, cpu_seconds = int(peak.split()[0]) * 1024 / 1e6, read_cpu_clock() - start_cpu_time
        results.append(Run(seconds, first_line_seconds, peak_mb, output, cpu_seconds))
    return statistics.median_low(results)


def count_events(run: Run) -> int:
    return run.output.count(b"\n")


def benchmark_short_clip(directory: Path, clips: list[np.ndarray], runs: int) -> None:
    soundfile.write(path := directory / "short.wav", clips[0][:RATE], RATE)
    run = measure_listen(path, 1, 3 * runs)
    print(f"1 s clip: {run.seconds:.3f} s, {run.peak_mb:.0f} MB (target: under 0.3 s)")


def benchmark_batch(directory: Path, clips: list[np.ndarray], count: int, runs: int) -> None:
    (directory := directory / "batch").mkdir()
    seconds = 0
    for index, clip in zip(range(count), itertools.cycle(clips)):
        soundfile.write(directory / f"{index:06}.wav", clip, RATE)
        seconds += len(clip) / RATE
    one_core = measure_listen(directory, 1, runs)
    print(f"{count} files, {seconds / 60:.0f} min, {count_events(one_core)} events")
    print(f"  {one_core.seconds:.2f} s on one core")
    if len(os.sched_getaffinity(0)) > 1:
        two_cores = measure_listen(directory, 2, runs)
        if two_cores.output != one_core.output:
            sys.exit("the output on two cores differs from the output on one")
        speedup = one_core.seconds / two_cores.seconds
        print(f"  {two_cores.seconds:.2f} s on two: {speedup:.2f}x (target: 1.8x)")


def benchmark_long_recording(
    directory: Path, clips: list[np.ndarray], hours: float, runs: int
) -> None:
    with soundfile.SoundFile(
        path := directory / "long.wav", "w", 3 * RATE, 2, format="RF64"
    ) as file:
        for clip in itertools.cycle(clips):
            if (remaining_frames := round(hours * 3600 * 3 * RATE) - file.frames) <= 0:
                break
            padded = np.pad(clip, (0, RATE // 2 + -len(clip) % 4000))
            samples = 2 * np.fft.irfft(np.fft.rfft(padded), 3 * len(padded))[:remaining_frames]
            file.write(np.stack([samples, 0.8 * samples], axis=1))
    run = measure_listen(path, 1, runs)
    print(
        f"{hours:g} h at 48 kHz in stereo, {count_events(run)} events: "
        f"{run.seconds:.2f} s on one core, {hours * 3600 / run.seconds:.0f}x real time\n"
        f"  first event after {run.first_event_seconds:.2f} s, "
        f"{run.peak_mb:.0f} MB at the peak (target: under 150 MB)"
    )


def benchmark_training(directory: Path) -> None:
    """Trains from CREMA-D's Opus files, so decoding takes most of the time."""
    rows = read_manifest(DATA / "cremad", "emotion").rows
    for selected_rows, cores in ((rows[: len(rows) // 10], 1), (rows, 1), (rows, 2)):
        records = [
            {"file": r.audio, "label": r.label, "speaker": r["speaker"]} for r in selected_rows
        ]
        write_manifest(directory / "clips.csv", records)
        run = measure_command(
            ["train", directory / "clips.csv", "-o", directory / "model", "--force"], cores, 1
        )
        print(
            f"train, {len(selected_rows)} clips, {cores} cores: "
            f"{run.seconds:.1f} s, {run.peak_mb:.0f} MB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--hours", type=float, default=3)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    clips = [read(path)[0] for path in list_recordings(DATA / "emodb")]
    if not clips:
        sys.exit(f"no recordings in {DATA / 'emodb'}; set YEANAY_DATA")
    with tempfile.TemporaryDirectory() as name:
        benchmark_short_clip(Path(name), clips, options.runs)
        benchmark_batch(Path(name), clips, options.files, options.runs)
        benchmark_long_recording(Path(name), clips, options.hours, options.runs)
        benchmark_training(Path(name))


if __name__ == "__main__":
    main()
