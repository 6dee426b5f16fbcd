"""Voice activity detection without classification."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from yeanay import _core
from yeanay.audio import Audio, Source, as_source, read_blocks
from yeanay.listening.model import load

Spans = list[tuple[float, float]]
Curve = NDArray[np.float32]  # one value for each VAD frame of 20 ms

# The values were chosen on training speakers' sentences with aligned word boundaries. The logit
# stays high around speech, so only a prominent frame has the lower threshold. That is a frame whose
# level is near the local maximum and above the local minimum.
_THRESHOLD, _PROMINENT_THRESHOLD = 2, 0
_BELOW_MAXIMUM_DB, _ABOVE_MINIMUM_DB, _LOCAL_RADIUS_FRAMES = 15, 10, 25
_UTTERANCE_MARGIN = 2  # a threshold is at least this far below its utterance's maximum logit
_TRAILING_FRAMES, _MIN_PAUSE_FRAMES = 1, 13
# Speech this far below the loudest speech within 15 s is background, as in the VAD's training.
_BACKGROUND_DB, _BACKGROUND_RADIUS_FRAMES = 25, 750
_MEDIAN_RADIUS_FRAMES = 4


def find_speech_spans(audio: Audio, rate: float | None = None) -> Spans:
    """Returns the (start, end) in seconds of each utterance that `Model.listen` would classify."""
    spans, _, _ = _run_vad(source := as_source(audio, rate))
    return [(source.time_at(start), source.time_at(end)) for start, end in spans]


def segment_speech(audio: Audio, rate: float | None = None) -> Spans:
    """Returns the (start, end) in seconds of the speech between pauses of at least 0.25 s.

    An utterance of `find_speech_spans` includes longer pauses, and its edges are decided with
    little lookahead. Here the utterances only confirm that a run of frames is speech.
    """
    utterances, logits, levels_db = _run_vad(source := as_source(audio, rate))
    if not utterances:
        return []
    times = _core.step_seconds(np.arange(len(logits) + 1))
    logits = np.convolve(np.pad(logits, 1, "edge"), np.full(3, 1 / 3), "valid")
    windows = _get_windows(levels_db, _LOCAL_RADIUS_FRAMES)
    is_prominent = levels_db > np.maximum(
        windows.max(axis=1) - _BELOW_MAXIMUM_DB, windows.min(axis=1) + _ABOVE_MINIMUM_DB
    )
    is_speech = logits > np.where(is_prominent, _PROMINENT_THRESHOLD, _THRESHOLD)
    is_confirmed = np.zeros(len(logits), bool)
    for start, end in np.searchsorted(times, utterances).tolist():
        utterance = logits[start:end]
        is_speech[start:end] |= utterance > utterance.max(initial=-np.inf) - _UTTERANCE_MARGIN
        is_confirmed[start:end] = True

    runs = [(start, end) for start, end in find_runs(is_speech) if is_confirmed[start:end].any()]
    bounds: list[tuple[int, int]] = []
    for start, end in runs:
        if bounds and start - bounds[-1][1] < _MIN_PAUSE_FRAMES:
            start = bounds.pop()[0]
        bounds.append((start, min(end + _TRAILING_FRAMES, len(logits))))
    return [
        (source.time_at(float(times[start])), source.time_at(float(times[end])))
        for start, end in _remove_background(bounds, levels_db)
    ]


def find_runs(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Returns the half-open index ranges where `mask` is true, with shape (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _remove_background(runs: list[tuple[int, int]], levels_db: Curve) -> list[tuple[int, int]]:
    """Compares the runs by their peak levels, after a median filter that removes knocks."""
    peaks_db = np.full(len(levels_db), -np.inf, np.float32)
    for start, end in runs:
        windows = _get_windows(levels_db[start:end], _MEDIAN_RADIUS_FRAMES)
        peaks_db[start:end] = np.median(windows, axis=1).max()
    windows = _get_windows(peaks_db, _BACKGROUND_RADIUS_FRAMES)
    return [
        (start, end)
        for start, end in runs
        if peaks_db[start] > windows[[start, end - 1]].max() - _BACKGROUND_DB
    ]


def _get_windows(values: Curve, radius: int) -> NDArray[np.float32]:
    """Returns a view of (frames, 2 * radius + 1) with the neighbourhood of each frame."""
    return sliding_window_view(np.pad(values, radius, "edge"), 2 * radius + 1)


def _run_vad(source: Source) -> tuple[Spans, Curve, Curve]:
    """Returns the utterances, and each frame's speech logit and level in dB."""
    rate, blocks = read_blocks(source)
    finder = _core.SpanFinder(load()._native, rate)
    for block in blocks:
        finder.push(block)
    return finder.finish()
