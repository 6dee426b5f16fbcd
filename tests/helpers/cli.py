"""Helpers for running `yeanay listen` on a short recording, and its expected events."""

import functools
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import av
import pytest

import yeanay
from helpers.speech import make_short_pcm

LISTEN = [sys.executable, "-m", "yeanay", "listen"]


@functools.cache
def get_expected_events(rate=16000):
    events = [event.to_dict() for event in yeanay.load().listen(make_short_pcm(rate), rate)]
    assert len(events) == 3
    return events


def parse_events(text, keep_file=False):
    events = [json.loads(line) for line in text.splitlines()]
    return (
        events
        if keep_file
        else [{key: event[key] for key in event if key != "file"} for event in events]
    )


def get_times(events, shift=0):
    events = [event if isinstance(event, dict) else event.to_dict() for event in events]
    return [event[edge] + shift for event in events for edge in ("start", "end")]


def assert_near(events, shift=0, within=0.1):
    return pytest.approx(get_times(events, shift), abs=within)


def encode_with_ffmpeg(
    path, codec, rate=48000, samples=None, video=False, delay=0, **container_options
):
    """Encodes with PyAV. With `video`, the audio starts `delay` seconds after the video."""
    samples = make_short_pcm(rate) if samples is None else samples
    samples = samples.reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo"}[samples.shape[1]]
    with av.open(str(path), "w", **container_options) as file:
        video_stream = file.add_stream("mpeg4", 2, width=32, height=32) if video else None
        audio_stream = file.add_stream(codec, rate, layout=layout) if codec else None
        if video_stream:
            for _ in range(20):
                file.mux(video_stream.encode(av.VideoFrame(32, 32, "yuv420p")))
            file.mux(video_stream.encode(None))
        if audio_stream:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", layout)
            frame.sample_rate, frame.pts = rate, delay * rate
            file.mux([*audio_stream.encode(frame), *audio_stream.encode(None)])
    return path


@contextmanager
def run_process(command, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*map(str, command)], **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


class OutputWatcher:
    """Reads a pipe or a terminal while the process that writes to it is running."""

    def __init__(self, source):
        self.descriptor = source if isinstance(source, int) else source.fileno()
        self.text = ""

    def wait_for(self, substring, count=1):
        deadline = time.monotonic() + 60
        while self.text.count(substring) < count:
            assert time.monotonic() < deadline, f"no {substring!r} in {self.text[-2000:]!r}"
            self.poll(1)
        return self.text

    def poll(self, seconds):
        if select.select([self.descriptor], [], [], seconds)[0]:
            data = os.read(self.descriptor, 65536)
            assert data, f"the output ended early: {self.text[-2000:]!r}"
            self.text += data.decode(errors="replace")


def make_environment_without(module, directory):
    """Returns environment variables with which importing `module` fails."""
    (directory / "sitecustomize.py").write_text(f"import sys\nsys.modules[{module!r}] = None\n")
    path = os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": path}
