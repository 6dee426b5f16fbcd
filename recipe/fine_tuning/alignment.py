"""Finds short runs of words inside sentences, by forced alignment with the acoustic model."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from recipe.recordings import SUBSAMPLING_FACTOR, Recording
from recipe.speech_labels import LABEL_FRAME_SAMPLES

# The causal network has emitted a phone between this many label frames after its onset.
_MIN_DELAY_FRAMES, _MAX_DELAY_FRAMES = 8, 22
_MIN_DIP_DB, _DIP_CONTEXT_FRAMES = 14, 20
_MAX_WORD_COUNT, _EXCERPT_FRAMES, _MIN_PHONE_COUNT = 4, range(20, 150), 2


def align_phones(logits: NDArray[np.float32], phone_ids: Sequence[int]) -> NDArray[np.intp] | None:
    """Returns the first frame of each phone on CTC's best path, or None if there is no path."""
    labels = np.zeros(2 * len(phone_ids) + 1, int)
    labels[1::2] = phone_ids
    skip_penalties = np.where((labels > 0) & (labels != np.roll(labels, 2)), 0, -np.inf)
    scores = np.full((len(logits) + 1, len(labels) + 2), -np.inf, np.float32)
    scores[0, 2] = 0
    for previous, current, emissions in zip(scores, scores[1:], logits[:, labels], strict=False):
        best = np.maximum(previous[2:], previous[1:-1])
        current[2:] = np.maximum(best, previous[:-2] + skip_penalties) + emissions
    state = len(labels) - 2 + int(scores[-1, -2:].argmax())
    if scores[-1, state + 2] == -np.inf:
        return None
    first_frames = np.zeros(len(labels), np.intp)
    for frame in reversed(range(len(logits))):
        first_frames[state] = frame
        skipped, advanced, repeated = scores[frame, state : state + 3].tolist()
        candidates = [repeated, advanced, skipped + skip_penalties[state]]
        state -= candidates.index(max(candidates))
    return first_frames[1::2]


def _iter_boundaries(
    recording: Recording, word_frames: NDArray[np.intp]
) -> Iterator[tuple[int, int]]:
    """Yields (word index, label frame) for each word that starts at a dip in energy."""
    power = np.square(recording.samples.reshape(-1, LABEL_FRAME_SAMPLES)).sum(axis=1)
    decibels = 10 * np.log10(ndimage.uniform_filter1d(power, 2).clip(1e-9))
    for word_index, emission in enumerate(word_frames * SUBSAMPLING_FACTOR + SUBSAMPLING_FACTOR):
        if word_index > 0 and (start := emission - _MAX_DELAY_FRAMES) > 0:
            dip = int(start + decibels[start : emission - _MIN_DELAY_FRAMES].argmin())
            before = decibels[max(dip - _DIP_CONTEXT_FRAMES, 0) : dip].max()
            if (
                min(before, decibels[dip:][:_DIP_CONTEXT_FRAMES].max())
                > decibels[dip] + _MIN_DIP_DB
            ):
                yield word_index, dip


def find_excerpts(
    recording: Recording, logits: NDArray[np.float32], words: Sequence[Sequence[int]]
) -> list[tuple[range, slice]]:
    """Returns the label frames and the word indices of each short run that can be cut out.

    `words` holds the phone IDs of each word, and `logits` the network's output for `recording`.
    """
    phone_frames = align_phones(logits, [phone for word in words for phone in word])
    if phone_frames is None:
        return []
    phone_offsets = np.cumsum([0, *map(len, words)])
    speech_frames = np.flatnonzero(recording.speech).tolist()
    boundaries = [
        (0, speech_frames[0]),
        *_iter_boundaries(recording, phone_frames[phone_offsets[:-1]]),
        (len(words), speech_frames[-1] + 1),
    ]
    return [
        (range(start, end), slice(first_word, end_word))
        for (first_word, start), (end_word, end) in combinations(boundaries, 2)
        if end_word - first_word <= min(_MAX_WORD_COUNT, len(words) - 1)
        and end - start in _EXCERPT_FRAMES
        and phone_offsets[end_word] - phone_offsets[first_word] >= _MIN_PHONE_COUNT
        and recording.speech[start:end].mean() > 0.5
    ]
