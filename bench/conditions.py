"""Acoustic conditions (clean, random gain, rooms), and each corpus's features under them."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

import baselines
import import_path  # noqa: F401
import yeanay
from recipe.augmentation import sample_noise_segment
from recipe.sources import is_held_out
from shared import DATA, RATE, load_cached, load_corpus
from yeanay.audio import Samples, read
from yeanay.audio.augmentation import (
    add_noise,
    apply_filter,
    make_tilt_curve,
    simulate_room_response,
)
from yeanay.training.fitting import classify_clips, make_embedding_extractor

BASELINE_EXTRACTORS = {
    "eGeMAPS": lambda clips: np.stack([baselines.extract_egemaps(clip) for clip in clips]),
    "Whisper": baselines.extract_whisper_means,
}


def apply_random_gain(clips: list[Samples]) -> list[Samples]:
    """Attenuates each clip by 0 to 24 dB, and quantises it to 16 bits again."""
    gains = 10 ** np.random.default_rng(1).uniform(-1.2, 0, len(clips))
    return [
        np.round(clip * np.float32(gain * 32768)) / 32768
        for clip, gain in zip(clips, gains, strict=True)
    ]


def simulate_rooms(clips: list[Samples]) -> list[Samples]:
    """Gives each clip random reverberation, spectral tilt, noise and gain.

    The noises and rooms are not those used in training.
    """
    random = np.random.default_rng(2)
    noises = [read(path)[0] for path in sorted(DATA.glob("noise/*.opus")) if is_held_out(path)]
    noises = [
        noise for noise in noises if np.median(np.abs(noise)) > 0.3 * noise.std()
    ]  # stationary
    measured_responses = [read(path)[0] for path in sorted(DATA.glob("rooms/*.flac"))]
    augmented = []
    for clip in clips:
        response = simulate_room_response(random, random.uniform(0.15, 0.45), random.uniform(0, 8))
        if random.random() < 0.3:
            response = measured_responses[random.integers(len(measured_responses))]
        clip = apply_filter(clip, response, make_tilt_curve(random.uniform(-2, 2)))
        noise = sample_noise_segment(noises[random.integers(len(noises))], len(clip), random)
        clip = add_noise(clip, noise, random.uniform(15, 30))
        augmented.append(0.9 * clip / np.abs(clip).max())
    return apply_random_gain(augmented)


def select_test_indices(name: str) -> NDArray[np.intp]:
    """Returns the labelled clips on which adaptation is tested; for CREMA-D, those of fold 0."""
    is_selected = load_corpus(name)["label"] != ""
    return np.flatnonzero(
        is_selected & (load_corpus(name)["fold"] == "0") if name == "cremad" else is_selected
    )


def load_clips(name: str, condition: str) -> list[Samples]:
    """Returns all clips for "clean" and "gain", and only the test clips for "rooms"."""
    clips = load_corpus(name).clips
    if condition == "rooms":
        return simulate_rooms([clips[index] for index in select_test_indices(name)])
    return apply_random_gain(clips) if condition == "gain" else clips


@cache
def extract_events(name: str, condition: str, preset: str = "default") -> list[yeanay.Event]:
    return list(classify_clips(make_embedding_extractor(preset), load_clips(name, condition), RATE))


@cache
def extract_baseline_features(baseline: str, name: str, condition: str) -> NDArray[np.float32]:
    def compute() -> dict[str, NDArray]:
        return {"rows": BASELINE_EXTRACTORS[baseline](load_clips(name, condition))}

    return load_cached(f"{name}-{condition}-{baseline}", compute)["rows"]
