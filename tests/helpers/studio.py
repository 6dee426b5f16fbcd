"""Runs `yeanay studio`, and provides a client that uses the page's protocol."""

import csv
import json
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import soundfile
from scipy.signal import resample_poly
from websockets.sync.client import connect

TIMEOUT_SECONDS = 120  # long enough for a loaded machine


@contextmanager
def run_studio(output_directory, *arguments):
    """Yields the URL, and sends the server SIGKILL on exit."""
    command = [
        sys.executable,
        "-m",
        "yeanay",
        "studio",
        "--no-browser",
        "-o",
        output_directory,
        *arguments,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            yield url
        finally:
            server.kill()


def load_responses(data, speaker="emodb-08", sample_rate=16000):
    """Returns one speaker's sentences for each label, shortest first, padded with silence."""
    with (data / "emodb/manifest.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["speaker"] == speaker]
    clips = {"positive": [], "negative": [], "neutral": []}
    for row in rows:
        if row["emotion"] in ("happiness", "anger", "neutral"):
            speech = resample_poly(
                soundfile.read(data / "emodb" / row["file"])[0], sample_rate, 16000
            )
            clips[row["label"]].append(
                np.pad(speech / 2, (sample_rate // 2, 2 * sample_rate)).astype("<f4")
            )
    return {label: sorted(label_clips, key=len) for label, label_clips in clips.items()}


class RequestRejected(Exception):
    pass


class Client:
    def __init__(self, socket):
        self.socket, self.notifications = socket, []

    def __call__(self, action, **parameters):
        self.socket.send(json.dumps({"id": 1, "action": action, **parameters}))
        while "notification" in (message := json.loads(self.socket.recv(TIMEOUT_SECONDS))):
            self.notifications.append(message)
        if "error" in message:
            raise RequestRejected(message["error"])
        return message["result"]

    def send_audio(self, samples, chunk_size=8000):
        """Returns the results of the notifications that `samples` produce, grouped by kind."""
        self.notifications = []
        for offset in range(0, len(samples), chunk_size):
            self.socket.send(samples[offset : offset + chunk_size].tobytes())
        self("get limits")  # its reply follows all notifications
        results = {}
        for message in self.notifications:
            results.setdefault(message["notification"], []).append(message["result"])
        return results

    def create_session(self, speaker, object_count=2, language="en", columns=()):
        return self(
            "create session",
            speaker=speaker,
            object_count=object_count,
            language=language,
            columns=columns,
        )

    def record_trial(self, speaker, trial, samples):
        self("record", speaker=speaker, trial=trial)
        (session,) = self.send_audio(samples)["recording"]
        return session


def get_socket_url(url):
    return url.replace("http", "ws", 1) + "socket"


@contextmanager
def connect_client(url, sample_rate=16000):
    options = {"proxy": None, "max_queue": None, "open_timeout": TIMEOUT_SECONDS}
    with connect(get_socket_url(url), **options) as socket:
        client = Client(socket)
        client("open microphone", sample_rate=sample_rate)
        yield client
