"""Latency from the end of a one-word answer to its event: python bench/latency.py

Real clips of "yes" and "no" are pushed in 10 ms chunks, and latency is the audio time plus the
wall-clock time of the last push, which includes any transcription. The
end of the word is found independently of yeanay, from the energy of the original clip. A clip is
excluded if that gives a word longer than 1 s, which indicates noise. A missed word counts as late.
"""

import time
from collections.abc import Iterator

import numpy as np

import yeanay
from conditions import simulate_rooms
from shared import RATE, load_corpus, print_table
from words import select_yes_no_indices
from yeanay.audio import Samples

CHUNK_SAMPLES = RATE // 100
RANGE_DB, ABOVE_NOISE_DB, MAX_GAP_CHUNKS = 25, 6, 15
TARGET_LATENCY_SECONDS, MAX_WORD_SECONDS = 0.45, 1.0
TRANSCRIBER, TRANSCRIBER_TARGET_SECONDS = "openai/whisper-tiny", 0.55


def find_word_span(clip: Samples) -> tuple[float, float]:
    """Returns the region around the loudest chunk that is within RANGE_DB and above the noise."""
    chunks = clip[: len(clip) // CHUNK_SAMPLES * CHUNK_SAMPLES].reshape(-1, CHUNK_SAMPLES)
    levels = 10 * np.log10(chunks.var(axis=1) + 1e-12)
    min_level = max(levels.max() - RANGE_DB, np.percentile(levels, 20) + ABOVE_NOISE_DB)
    active = np.flatnonzero(levels >= min(min_level, levels.max()))
    regions = np.split(active, np.flatnonzero(np.diff(active) > MAX_GAP_CHUNKS) + 1)
    word = next(region for region in regions if levels.argmax() in region)
    return word[0] * CHUNK_SAMPLES / RATE, (word[-1] + 1) * CHUNK_SAMPLES / RATE


def measure_emission_time(model: yeanay.Model, clip: Samples, end: float) -> tuple[float, bool]:
    """Returns the stream time at which the word's event is emitted, and whether it is rewarded."""
    stream = model.stream(RATE)
    for start in range(0, len(clip), CHUNK_SAMPLES):
        push_start = time.perf_counter()
        for event in stream.push(clip[start : start + CHUNK_SAMPLES]):
            if event.start < end < event.end + 0.3:
                return stream.time + time.perf_counter() - push_start, event.reward != 0
    return np.inf, False


def iter_rows(model: yeanay.Model, target_seconds: float) -> Iterator[list]:
    for name in ("commands", "emospeech"):
        clips = [load_corpus(name).clips[index] for index in select_yes_no_indices(name)[0]]
        spans = np.array([*map(find_word_span, clips)])
        selected = np.flatnonzero(spans[:, 1] - spans[:, 0] <= MAX_WORD_SECONDS)
        ends, padded = spans[selected, 1], [np.pad(clips[index], (0, RATE)) for index in selected]
        for condition, audio in (("as recorded", padded), ("in rooms", simulate_rooms(padded))):
            times, is_rewarded = np.transpose(
                [
                    measure_emission_time(model, clip, end)
                    for clip, end in zip(audio, ends, strict=True)
                ]
            )
            latencies = times - ends
            is_on_time = latencies <= target_seconds
            yield [
                f"{name}, {condition}",
                f"{len(selected)} of {len(clips)}",
                round(1000 * np.median(latencies)),
                100 * is_on_time.mean(),
                100 * is_on_time[is_rewarded > 0].mean(),
            ]


if __name__ == "__main__":
    for transcriber, target in (
        (None, TARGET_LATENCY_SECONDS),
        (TRANSCRIBER, TRANSCRIBER_TARGET_SECONDS),
    ):
        header = [
            transcriber or "No transcriber",
            "Clips",
            "Median, ms",
            f"Within {target} s, % of all",
            "% of those rewarded",
        ]
        print_table(header, iter_rows(yeanay.load(transcriber=transcriber), target))
