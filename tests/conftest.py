import itertools
import os
import random as standard_random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.prerequisites import require
from helpers.speech import RATE, make_na

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def _isolate_cache(tmp_path_factory):
    """Keeps the tests' features out of the user's cache directory."""
    os.environ["YEANAY_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _seed_standard_generator():
    """The studio shuffles its trials with the standard library's generator."""
    standard_random.seed(0)


@pytest.fixture(scope="session")
def data():
    """The directory of real recordings."""
    directory = Path(os.environ.get("YEANAY_DATA", ROOT.parent / "shared" / "data"))
    require(directory.is_dir(), f"recordings at {directory}; set YEANAY_DATA")
    return directory


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """Manifest rows for four synthetic speakers, each with positive and negative utterances."""
    directory, random, rows = tmp_path_factory.mktemp("synthetic"), np.random.default_rng(0), []
    speaker_scales = enumerate([0.7, 0.8, 1, 1.1])
    combinations = itertools.product(
        speaker_scales, ["na", "natural"], ["positive", "negative"], range(3)
    )
    for (speaker, scale), condition, label, _ in combinations:
        samples = np.pad(make_na(label, random, scale), RATE // 5)
        samples += random.normal(0, 3e-4, len(samples))
        soundfile.write(file := directory / f"{len(rows)}.wav", samples, RATE)
        speaker_columns = {"speaker": f"s{speaker}", "sex": "male" if scale < 1 else "female"}
        rows.append({"file": file, "label": label, "condition": condition, **speaker_columns})
    return rows


@pytest.fixture(scope="session")
def transcriber_directory(tmp_path_factory):
    """A converted checkpoint with random weights, whose words are "w0" to "w599"."""
    from helpers.whisper import write_checkpoint  # the wheel tests run without SciPy

    directory = tmp_path_factory.mktemp("transcriber")
    yeanay.Transcriber(write_checkpoint(directory / "random")).export(directory / "converted")
    return directory / "converted"


@pytest.fixture(scope="session")
def cli():
    """Runs the command line in a subprocess, and asserts success unless `check=False`."""

    def run(*arguments, check=True, **options):
        command = [sys.executable, "-m", "yeanay", *map(str, arguments)]
        options = {"text": True, "timeout": 600, **options}
        result = subprocess.run(command, capture_output=True, **options)
        assert not check or result.returncode == 0, result.stderr
        return result

    return run
