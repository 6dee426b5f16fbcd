"""Writes the fixtures of the C++ tests and the real-time benchmark.

Usage: python fixtures.py OUTPUT_DIRECTORY [RECORDING ...]

The fixtures are raw samples of speech and of phrases, a model of each preset, the events that
Python reports with each model, and a transcriber with random weights. The speech is synthetic
unless 16 kHz mono recordings are given.
"""

import os
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import yeanay
from yeanay.training.demo import load_demo_words, synthesize_session

RATE, VAD_FRAME_SAMPLES = 16000, 320


def write_transcriber(output_directory: Path) -> None:
    helpers = runpy.run_path(str(Path(__file__).parents[2] / "tests/helpers/whisper.py"))
    with tempfile.TemporaryDirectory() as directory:
        os.environ["YEANAY_CACHE"] = str(Path(directory, "cache"))  # not the user's cache
        checkpoint = helpers["write_checkpoint"](Path(directory, "random"))
        yeanay.Transcriber(checkpoint).export(output_directory)


def write_fixtures(output_directory: Path, recordings: list[str]) -> None:
    session = synthesize_session(2)
    speech = session.samples
    events = yeanay.load().listen(speech, RATE)
    clips = [speech[int(event.start * RATE) : int(event.end * RATE)] for event in events]
    labels = [session.find_reference(event) for event in events]
    paper = yeanay.train(clips, labels, rate=RATE, preset="paper")
    if recordings:
        speech = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in recordings])
    # Truncate to a multiple of the VAD frame, so that every repetition has the same framing.
    speech, words = (
        samples[: len(samples) // VAD_FRAME_SAMPLES * VAD_FRAME_SAMPLES]
        for samples in (speech, load_demo_words().samples)
    )

    output_directory.mkdir(parents=True, exist_ok=True)
    speech.tofile(output_directory / "speech.f32")
    words.tofile(output_directory / "words.f32")
    np.round(speech.clip(-1, 1) * 32767).astype(np.int16).tofile(output_directory / "speech.s16")
    for model in (yeanay.load(), paper):
        model.save(output_directory / f"{model.preset}.yeanay")
        lines = [
            f"{event.start} {event.end} {event.score}\n" for event in model.listen(speech, RATE)
        ]
        (output_directory / f"{model.preset}.events").write_text("".join(lines))
    write_transcriber(output_directory / "transcriber")


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]), sys.argv[2:])
