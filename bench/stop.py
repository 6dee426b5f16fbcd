"""Stops that are found, their latency, and false stops: python bench/stop.py SOURCES

SOURCES is the recipe's directory of repositories, with the bank calls. Latency is the audio time
from the end of the word, which is found from the energy of the original clip, to the push of 10 ms
that returns the stop. The stop detector was not fitted to any of these speakers or voices.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

import import_path  # noqa: F401
import yeanay
from conditions import simulate_rooms
from latency import CHUNK_SAMPLES, MAX_WORD_SECONDS, find_word_span
from recipe.decision.speech import BANK_CALLS, list_bank_turns, read_sentences, synthesize_cached
from recipe.sources import read_resampled
from shared import CACHE, DATA, RATE, load_corpus, print_table
from yeanay.audio import Excerpt, Samples, read

SENTENCES = Path(__file__).with_name("sentences") / "stop.toml"
TARGET_LATENCY_SECONDS = 0.2


def pad_clips(clips: list[Samples]) -> list[Samples]:
    return [np.pad(clip, RATE // 2) for clip in clips]


def select_clips(name: str, is_stop: bool) -> list[Samples]:
    corpus = load_corpus(name)
    is_selected = (np.char.lower(corpus["text"]) == "stop") == is_stop
    if name == "cremad":
        is_selected &= corpus["fold"] == "0"
    return [corpus.clips[index] for index in np.flatnonzero(is_selected)]


def measure_stop_time(clip: Samples) -> float:
    """Returns the stream time at which the first stop is returned, or infinity."""
    stream = yeanay.load().stream(RATE)
    for start in range(0, len(clip), CHUNK_SAMPLES):
        if any(event.is_stop for event in stream.push(clip[start : start + CHUNK_SAMPLES])):
            return stream.time
    return np.inf


def iter_word_rows() -> Iterator[list[object]]:
    for name in ("commands", "emospeech"):
        clips = select_clips(name, True)
        starts, ends = np.transpose([*map(find_word_span, clips)]) + 0.5
        padded = pad_clips(clips)
        for condition, audio in (("as recorded", padded), ("in rooms", simulate_rooms(padded))):
            latencies = np.array([*map(measure_stop_time, audio)]) - ends
            is_found = np.isfinite(latencies)
            # A longer span indicates noise, which hides the end of the word.
            latencies = latencies[is_found & (ends - starts <= MAX_WORD_SECONDS)]
            yield [
                f"{name}, {condition}",
                len(clips),
                100 * is_found.mean(),
                round(1000 * np.median(latencies)),
                100 * (latencies <= TARGET_LATENCY_SECONDS).mean(),
            ]


def iter_readable_clips(excerpts: Iterable[Excerpt]) -> Iterator[Samples]:
    """A few turns of the bank calls are silent, or start after the end of their recording."""
    for excerpt in excerpts:
        with suppress(yeanay.Error):
            if (clip := read_resampled(excerpt)).any():
                yield clip


def iter_clip_sets(sources: Path) -> Iterator[tuple[str, list[Samples]]]:
    for label, name in (("stop", "Synthetic stops"), ("none", "Synthetic near misses")):
        texts = [text for text, other in read_sentences(SENTENCES) if other == label]
        voices = [synthesize_cached(voice, texts, CACHE) for voice in ("bryce", "norman")]
        yield name, 3 * (voices[0] + voices[1])
    for name in ("commands", "emospeech", "cremad", "ravdess", "children", "an4"):
        yield f"{name}, other than the word", select_clips(name, False)
    turns = list_bank_turns(sources / BANK_CALLS, True)
    yield "Bank calls", list(iter_readable_clips(turn.audio for turn in turns))
    for name in ("meetings", "music"):
        paths = filter(yeanay.audio.is_recording, sorted((DATA / name).rglob("*.*")))
        yield name, [read(path)[0] for path in paths]


def iter_clip_rows(sources: Path) -> Iterator[list[object]]:
    for name, clips in iter_clip_sets(sources):
        stop_counts = [
            sum(event.is_stop for event in yeanay.load().stream(RATE).push(clip))
            for clip in simulate_rooms(pad_clips(clips))
        ]
        minutes = sum(map(len, clips)) / RATE / 60
        yield [name, len(clips), minutes, sum(stop_counts), 100 * np.mean(np.sign(stop_counts))]


if __name__ == "__main__":
    header = ['"Stop"', "Clips", "Found, %", "Median latency, ms", "Within 200 ms, % of found"]
    print_table(header, iter_word_rows())
    header = ["In rooms", "Clips", "Minutes", "Stops", "Clips with a stop, %"]
    print_table(header, iter_clip_rows(Path(sys.argv[1])))
