"""Checks for the programs, libraries and data that some tests need."""

import importlib
import os
import shutil
import sys
from importlib.util import find_spec

import pytest


def require(is_present, description):
    """Skips the test if a prerequisite is missing. In CI, which installs all of them, fails it."""
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {description}")


def require_program(name):
    path = shutil.which(name)
    require(path, f"the program {name}")
    return path


def require_whisper():
    """Returns a hub name. Only the environment with the reference implementation downloads it."""
    require(find_spec("torch") and find_spec("transformers"), "the dependency group recipe")
    return "openai/whisper-tiny"


def import_parselmouth():
    """Imports Praat's bindings. They have no Python 3.15 wheel, so there tests skip even in CI."""
    if sys.version_info >= (3, 15):
        return pytest.importorskip("parselmouth")
    return importlib.import_module("parselmouth")


def call_praat(*arguments):
    return import_parselmouth().praat.call(*arguments)
