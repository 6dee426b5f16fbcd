"""Checks that spans lie within their recordings, which catches wrong units and wrong files."""

import math
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from yeanay._core import Error
from yeanay.audio import open_audio, read_blocks

_TOLERANCE_SECONDS = 0.5  # annotators round ends up, and decoders disagree on a file's duration


class SpanValidator:
    """Caches each recording's duration. A file is decoded only if its header is not sufficient."""

    def __init__(self) -> None:
        self._get_declared_duration = cache(
            partial(_try_measure, lambda file: open_audio(file).seconds)
        )
        self._get_decoded_duration = cache(partial(_try_measure, measure_duration))

    def describe_overrun(self, file: Path, start: float, end: float | None) -> str:
        """Returns a message if the span lies beyond the end of `file`, otherwise ""."""
        min_duration = max(start, (end or 0) - _TOLERANCE_SECONDS)
        if not min_duration or min_duration < self._get_declared_duration(file):
            return ""
        if min_duration < (duration := self._get_decoded_duration(file)):
            return ""
        boundary, time = ("start", start) if start >= duration else ("end", end)
        return (
            f"the {boundary}, {time:g} s, lies beyond {file.name}, "
            f"which is only {duration:g} s long"
        )

    def has_duration(self, file: Path, seconds: float) -> bool:
        """Returns whether the duration of `file` is `seconds`, within the tolerance."""
        duration = self._get_declared_duration(file) or self._get_decoded_duration(file)
        return abs(duration - seconds) <= _TOLERANCE_SECONDS


def _try_measure(measure: Callable[[Path], float | None], file: Path) -> float:
    """Returns 0 if the duration is unknown, and infinity if the file is unreadable."""
    try:
        return measure(file) or 0
    except Error:  # reported later, when the audio is read
        return math.inf


def measure_duration(recording: Path) -> float:
    """Decodes `recording` and returns its duration in seconds."""
    sample_rate, blocks = read_blocks(recording)
    return sum(map(len, blocks)) / sample_rate
