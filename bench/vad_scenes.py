"""Finely labelled speech for the VAD benchmark: sentences whose word times come from PocketSphinx's
forced alignment, joined by short pauses and mixed with noise or music.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pocketsphinx import Decoder

import import_path  # noqa: F401
from recipe.augmentation import sample_noise_segment
from shared import RATE
from yeanay.audio import Samples
from yeanay.audio.augmentation import apply_filter, sample_microphone_curve, simulate_room_response

FRAME_SAMPLES = RATE // 100
MIN_SCENE_FRAMES = 800
MARGIN_RANGE_FRAMES = 5, 80  # on each side of a sentence, drawn log-uniformly


class LabelledClip(NamedTuple):
    samples: Samples
    speech: NDArray[np.bool_]  # one flag per 10 ms frame


def align_clips(clips: Iterable[Samples], texts: Iterable[str]) -> Iterator[LabelledClip]:
    """Yields the clips that PocketSphinx can align with their texts, at unit speech power."""
    decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")
    for clip, text in zip(clips, texts, strict=True):
        words = re.findall(r"[a-z']+", text.lower())
        if not words or not all(map(decoder.lookup_word, words)):
            continue
        frames = clip[: len(clip) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
        decoder.set_align_text(" ".join(words))
        decoder.start_utt()
        pcm = (frames * (16000 / np.abs(frames).max())).astype(np.int16)
        decoder.process_raw(pcm.tobytes(), full_utt=True)
        decoder.end_utt()
        segments = [segment for segment in decoder.seg() or () if segment.word[0].isalpha()]
        if len(segments) == len(words):
            speech = np.zeros(len(frames), bool)
            for segment in segments:  # a frame's window is centred on the next 10 ms
                speech[segment.start_frame + 1 : segment.end_frame + 2] = True
            yield LabelledClip(frames.ravel() / frames[speech].std(), speech)


def _crop_margins(clip: LabelledClip, rng: np.random.Generator) -> LabelledClip:
    """Keeps random margins of the clip's own breaths and room tone, and pads them with zeros."""
    lead, trail = np.exp(rng.uniform(*np.log(MARGIN_RANGE_FRAMES), 2)).astype(int)
    first, last = np.flatnonzero(clip.speech)[[0, -1]]
    retained = slice(first, lead + last + 1 + trail)
    frames = np.pad(clip.samples.reshape(-1, FRAME_SAMPLES), ((lead, trail), (0, 0)))[retained]
    gain = np.float32(10 ** rng.uniform(-0.3, 0))
    return LabelledClip(gain * frames.ravel(), np.pad(clip.speech, (lead, trail))[retained])


def make_scene(
    clips: Sequence[LabelledClip],
    rng: np.random.Generator,
    *,
    is_reverberant: bool,
    backgrounds: Sequence[Samples],
    snr_range_db: tuple[float, float],
) -> LabelledClip:
    """Joins random `clips`, and adds one of `backgrounds` below the power of the speech frames."""
    parts = []
    while sum(len(part.speech) for part in parts) < MIN_SCENE_FRAMES:
        parts.append(_crop_margins(clips[rng.integers(len(clips))], rng))
    samples, speech = map(np.concatenate, zip(*parts, strict=True))
    response = simulate_room_response(rng, rng.uniform(0.15, 0.6), rng.uniform(0, 8))
    curve = sample_microphone_curve(rng)
    samples = apply_filter(samples, response if is_reverberant else None, curve)
    samples /= samples.reshape(-1, FRAME_SAMPLES)[speech].std()
    noise = sample_noise_segment(backgrounds[rng.integers(len(backgrounds))], len(samples), rng)
    samples += noise * np.float32(10 ** (-rng.uniform(*snr_range_db) / 20) / (noise.std() + 1e-9))
    return LabelledClip(0.5 * samples / np.abs(samples).max(), speech)


def make_conditions(
    clips: Sequence[LabelledClip],
    noises: Sequence[Samples],
    music: Sequence[Samples],
    scene_count: int,
) -> dict[str, list[LabelledClip]]:
    """Returns `scene_count` scenes for each acoustic condition, by its name."""
    rng = np.random.default_rng(0)
    conditions = {
        "Quiet": (False, noises, (30, 50)),
        "Rooms": (True, noises, (15, 30)),
        "Noise": (False, noises, (0, 15)),
        "Music": (False, music, (0, 15)),
    }
    return {
        name: [
            make_scene(clips, rng, is_reverberant=is_room, backgrounds=sounds, snr_range_db=snr_db)
            for _ in range(scene_count)
        ]
        for name, (is_room, sounds, snr_db) in conditions.items()
    }
