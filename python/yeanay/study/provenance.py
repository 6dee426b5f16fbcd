"""Detects clips from the corpora that the bundled networks were trained on.

A clip matches by its signature (duration and loudness contour), which survives renaming, resampling
and lossy coding, or by its original file name, which survives trimming. `bench/known_corpora.py`
builds the table of signatures.
"""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from yeanay.audio import Samples

# The last axis is the duration in ms, then each segment's level in dB below the loudest segment.
Signatures = NDArray[np.uint16]
SIGNATURES_PATH = Path(__file__).with_name("known_corpora.npz")

# The tolerances within which two signatures are copies of one clip.
MAX_DISTANCE_DB = 1.1
_MAX_DURATION_DIFFERENCE_MS = 30

_SEGMENT_COUNT = 16
_BAND_HZ = (300, 3400)
_FLOOR_DB = 40
_MIN_ACTIVE_SEGMENTS = 5  # above the floor: all short bursts in silence have similar contours

# Fewer matches with a corpus may be coincidental.
_MIN_MATCH_COUNT = 2
_MIN_MATCH_FRACTION = 0.002

CORPUS_TITLES = {
    "emodb": "Berlin EmoDB",
    "cremad": "CREMA-D",
    "banglaser": "BanglaSER",
    "mesd": "MESD",
    "children/train": "speechocean762's training children",
    "an4/train": "AN4's training set",
}
# The other corpora have no pattern. BanglaSER's file names have the same form as RAVDESS's, and
# those of speechocean762 and AN4 do not show whether a clip is in the training split.
_FILE_NAME_PATTERNS = {
    "emodb": r"(?<![a-z\d])(0[389]|1[0-6])[ab]\d\d[wleaftn][a-f](?![a-z\d])",
    "cremad": r"10\d\d_[a-z]{3}_(ang|dis|fea|hap|neu|sad)_(lo|md|hi|x)",
    "mesd": r"(anger|disgust|fear|happiness|neutral|sadness)_[cfm]_[ab]_\w",
}


def compute_signature(samples: Samples, sample_rate: int) -> Signatures:
    """Returns the signature of one clip."""
    segment_length = max(len(samples) // _SEGMENT_COUNT, 1)
    segments = np.resize(samples, (_SEGMENT_COUNT, segment_length))
    fft_size = 1 << segment_length.bit_length()
    low, high = (hertz * fft_size // sample_rate for hertz in _BAND_HZ)
    power = np.square(np.abs(np.fft.rfft(segments, fft_size)[:, low:high])).sum(axis=1) + 1e-30
    decibels = np.minimum(10 * np.log10(power.max() / power), _FLOOR_DB)
    duration_ms = min(1000 * len(samples) / sample_rate, 65535)
    return np.array([duration_ms, *decibels]).round().astype(np.uint16)


def compute_distances(signatures: Signatures, references: Signatures) -> NDArray[np.float64]:
    """Returns each signature's RMS distance in dB to the nearest reference of similar duration.

    `references` must be sorted by duration.
    """
    queries, table = signatures.astype(float), references.astype(float)
    starts, ends = (
        np.searchsorted(table[:, 0], queries[:, 0] + offset)
        for offset in (-_MAX_DURATION_DIFFERENCE_MS, _MAX_DURATION_DIFFERENCE_MS + 1)
    )
    return np.array(
        [
            _compute_min_distance(query[1:], table[start:end, 1:])
            for query, start, end in zip(queries, starts, ends, strict=True)
        ]
    )


def _compute_min_distance(contour: NDArray[np.float64], candidates: NDArray[np.float64]) -> float:
    """The mean is over the segments that are above the floor in at least one of the contours."""
    active_counts = (np.minimum(contour, candidates) < _FLOOR_DB).sum(axis=1)
    mean_squares = np.square(candidates - contour).sum(axis=1) / active_counts
    return np.sqrt(mean_squares[active_counts >= _MIN_ACTIVE_SEGMENTS].min(initial=np.inf))


def count_known_clips(file_names: Sequence[str], signatures: Signatures) -> dict[str, int]:
    """Counts the clips from each training corpus, keyed by the names in `Model.trained_on`."""
    counts = {}
    for corpus, references in _load_reference_signatures().items():
        is_match = compute_distances(signatures, references) <= MAX_DISTANCE_DB
        if pattern := _FILE_NAME_PATTERNS.get(corpus):
            is_match |= [bool(re.search(pattern, name, re.IGNORECASE)) for name in file_names]
        counts[corpus] = int(is_match.sum())
    min_count = max(_MIN_MATCH_COUNT, _MIN_MATCH_FRACTION * len(file_names))
    return {corpus: count for corpus, count in counts.items() if count >= min_count}


@cache
def _load_reference_signatures() -> dict[str, Signatures]:
    with np.load(SIGNATURES_PATH) as tables:
        return dict(tables)
