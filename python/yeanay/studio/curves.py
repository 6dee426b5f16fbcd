"""The level and pitch curves that the page draws."""

import numpy as np

from yeanay.audio import Samples
from yeanay.listening.features import pitch

Point = tuple[float, float, float]  # time in seconds, level in dBFS, pitch in Hz (0 if unvoiced)
_POINTS_PER_SECOND = 50
_CONTEXT_POINTS, _LOOKAHEAD_POINTS = 5, 2  # the pitch tracker needs audio on both sides of a point


def compute_curves(samples: Samples, sample_rate: int) -> list[Point]:
    """Returns the level and pitch of each 20 ms frame of `samples`."""
    point_count = len(samples) * _POINTS_PER_SECOND // sample_rate
    pitch_times, pitch_hz = pitch(samples, sample_rate)
    if not point_count or not len(pitch_times):
        return []
    edges = np.arange(point_count + 1) * sample_rate // _POINTS_PER_SECOND
    power = np.add.reduceat(np.square(samples[: edges[-1]]), edges[:-1]) / np.diff(edges)
    times = (np.arange(point_count) + 0.5) / _POINTS_PER_SECOND
    pitch_hz = pitch_hz[np.searchsorted(pitch_times, times).clip(max=len(pitch_times) - 1)]
    level_db = 10 * np.log10(power.clip(1e-10, 1))
    columns = times.tolist(), level_db.round(1).tolist(), pitch_hz.round().tolist()
    return list(zip(*columns, strict=True))


class StreamingCurves:
    """Computes the points of `compute_curves` incrementally."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._buffer: Samples = np.zeros(0, np.float32)
        self._first_index = 0  # of the point at which `_buffer` starts
        self._next_index = 0  # of the first point that has not been returned

    def push(self, chunk: Samples) -> list[Point]:
        """Returns the points that `chunk` completes, timed from the start of the stream."""
        self._buffer = np.concatenate([self._buffer, chunk])
        points = compute_curves(self._buffer, self._sample_rate)
        points = points[self._next_index - self._first_index : -_LOOKAHEAD_POINTS]
        start_time = self._first_index / _POINTS_PER_SECOND
        self._next_index += len(points)
        first_index = max(0, self._next_index - _CONTEXT_POINTS)
        drop_count = self._to_sample_index(first_index) - self._to_sample_index(self._first_index)
        self._buffer, self._first_index = self._buffer[drop_count:], first_index
        return [(round(start_time + time, 2), level, hz) for time, level, hz in points]

    def _to_sample_index(self, point_index: int) -> int:
        return point_index * self._sample_rate // _POINTS_PER_SECOND
