"""A client for `yeanay listen - --control`."""

import json
import os
from contextlib import contextmanager

from helpers.cli import LISTEN, OutputWatcher, run_process
from helpers.speech import RATE, join_clips, synthesize_speech

LISTEN_TO_STDIN = [*LISTEN, "-", "--rate", str(RATE), "--format", "F32LE"]


def make_raw_audio(text=None, voice="en-us", pause=1.5):
    return (
        join_clips([synthesize_speech(text, voice) if text else []], pause).astype("<f4").tobytes()
    )


class ControlClient:
    """Writes audio and control commands to a `yeanay listen` process, and reads its output."""

    def __init__(self, process, control):
        self.process, self.control, self.output = process, control, OutputWatcher(process.stdout)
        self.command_count = 0

    def write_audio(self, audio):
        self.process.stdin.write(audio)
        self.process.stdin.flush()

    def send(self, line):
        """Sends a command and returns its error. Writes audio too, since that triggers polling."""
        self.control.write_bytes(line if isinstance(line, bytes) else f"{line}\n".encode())
        self.command_count += 1
        while self.output.text.count('"command"') < self.command_count:
            self.write_audio(make_raw_audio(pause=0.01))
            self.output.poll(0.05)
        return self.read_records("command")[-1]["error"]

    def read_records(self, key, count=0):
        text = self.output.wait_for(f'"{key}"', count)
        while not text.endswith("\n"):
            text = self.output.wait_for("\n", text.count("\n") + 1)
        return [line for line in map(json.loads, text.splitlines()) if key in line]

    def finish(self):
        self.process.stdin.close()
        self.output.text += self.process.stdout.read().decode()
        assert self.process.wait(60) == 0


@contextmanager
def start_client(directory, *options):
    os.mkfifo(control := directory / "control")
    with run_process([*LISTEN_TO_STDIN, "--json", "--control", control, *options]) as process:
        yield ControlClient(process, control)
