"""Aligns audio with a clock: that of its message timestamps, or the computer's."""

import bisect
import math
from array import array
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.audio.arrays import Samples
from yeanay.audio.source import Chunk, Gap

_MAX_DELAY_SECONDS = 3  # the longest transport delay that is not treated as a loss
_BURST_SECONDS = 0.03  # live, delayed chunks all arrive within this interval
_TOLERANCE_SECONDS = 0.02
# A loss up to this long cannot be told from jitter, unless the stamps are exact or later chunks are
# known. The extra millisecond keeps two lost chunks of 0.1 s below it despite rounded stamps.
_SHORT_LOSS_SECONDS = 0.201
# Stamps are exact if this many have followed from their chunks' durations, with none early.
_MIN_EXACT_STAMP_COUNT = 10
_EXACT_STAMP_SECONDS = 2e-6
_MAX_DRIFT = 1e-3  # of a sound card's clock against the computer's
_MAX_GAP_SECONDS = 24 * 3600
_RESET_SECONDS = 1  # a larger backward step means that the clock was reset
_SPEED_WINDOW_SECONDS = 20  # of audio, over which a clock's speed is measured
_LIVE_HISTORY_SECONDS = 120
_STEADY_SECONDS = 0.5


class _TimedChunk(NamedTuple):
    time: float
    audio_time: float  # seconds of audio before it
    samples: Samples
    lost_seconds: float  # directly before it, according to exact stamps


class TimestampSynchronizer:
    """Joins timestamped chunks into one stream, and maps offsets in it to clock times.

    A loss of over 0.2 s, or a reset of the clock, becomes a `Gap`. So does a shorter loss, if the
    stamps are exact. Live, chunks are returned at once and unchanged, unless one is so late that it
    may follow a gap.

    Args:
        rate: The sample rate in Hz.
        offline: Buffers several seconds, to find all short losses and correct sound card drift.
        start: The clock time in seconds at which the stream starts; by default, the first chunk's.
    """

    def __init__(self, rate: int, *, offline: bool = False, start: float | None = None) -> None:
        self.rate = rate
        self.lost = 0.0  # seconds in gaps so far
        self._offline = offline
        self._speed = _SpeedEstimator()
        self._pending: list[_TimedChunk] = []
        self._audio_time = 0.0
        self._latest_time = -math.inf
        self._latest_seconds = 0.0  # the duration of the latest chunk
        self._exact_stamp_count = 0
        self._lateness = 0.0  # of the latest returned chunk, after its correction
        self._expected_time = start  # of a chunk that follows without a gap
        self._position = 0  # samples returned so far, including gaps
        self._drift_budget = 0.0  # samples that drift can account for
        # For each returned chunk: its offset in the stream, audio time, clock time and speed.
        self._anchors = [array("d") for _ in range(4)]
        if start is not None:
            self._add_anchor(-2 * _MAX_DELAY_SECONDS, start, 1)

    @property
    def speed(self) -> float:
        """Clock seconds per second of recent audio. Far from 1 for some simulated clocks."""
        return self._speed.value

    def push(self, time: float, samples: Samples, is_stamped: bool = False) -> list[Chunk]:
        """Adds a chunk, and returns those that are ready.

        `time` is that of its first sample in seconds. Unless `is_stamped`, it is estimated from
        the arrival time, and includes a transport delay.
        """
        output = []
        if time < self._latest_time - _RESET_SECONDS:
            output = [*self.flush(), Gap(1)]
            self._position, self._expected_time, self._speed = (
                self._position + 1,
                None,
                _SpeedEstimator(),
            )
            self._audio_time += (
                2 * _MAX_DELAY_SECONDS
            )  # so that no time is compared across the reset
        lost_seconds = self._measure_stamped_loss(time) if is_stamped else 0
        self._latest_time, self._latest_seconds = time, len(samples) / self.rate
        self._speed.add(time, self._audio_time)
        self._pending.append(_TimedChunk(time, self._audio_time, samples, lost_seconds))
        self._audio_time += len(samples) / self.rate
        return output + self._release(self._count_ready())

    def flush(self) -> list[Chunk]:
        """Returns the buffered chunks, for when input has stopped. More may be pushed later."""
        return self._release(len(self._pending))

    def time_at(self, seconds: float) -> float:
        """Returns the clock time `seconds` into the stream. Live, the last 2 minutes are exact."""
        positions, audio_time, times, speeds = self._anchors
        if not positions:
            raise Error("no audio has been received yet")
        first = max(bisect.bisect_right(positions, seconds) - 1, 0)
        last = bisect.bisect_right(audio_time, audio_time[first] + _MAX_DELAY_SECONDS)
        speed = speeds[last - 1]
        smoothed_times = _remove_delays(
            np.array(times[first:last]), np.array(audio_time[first:last]), speed
        )
        return float(smoothed_times[0]) + speed * (seconds - positions[first])

    def _measure_stamped_loss(self, time: float) -> float:
        """Returns the seconds that exact stamps show to be missing before `time`, or 0."""
        step = time - self._latest_time - self._latest_seconds
        if abs(step) < _EXACT_STAMP_SECONDS:
            self._exact_stamp_count += 1
        elif step < self._latest_seconds / 2:  # jitter, since messages are lost whole
            self._exact_stamp_count = 0
        elif self._exact_stamp_count >= _MIN_EXACT_STAMP_COUNT:
            return step
        return 0

    def _count_ready(self) -> int:
        """Returns the number of pending chunks whose times can be determined."""
        first, last = self._pending[0], self._pending[-1]
        audio = last.audio_time - first.audio_time
        if self._offline:
            is_due = audio > 2 * _MAX_DELAY_SECONDS
            return len(self._pending) // 2 if is_due else 0
        lateness = (
            0
            if self._expected_time is None
            else last.time - self._expected_time - audio * self.speed
        )
        may_catch_up = last.time - first.time < _BURST_SECONDS and audio < _MAX_DELAY_SECONDS
        return 0 if lateness > _SHORT_LOSS_SECONDS and may_catch_up else len(self._pending)

    def _release(self, count: int) -> list[Chunk]:
        if not count:
            return []
        times, audio_time = np.array([chunk[:2] for chunk in self._pending]).T
        smoothed_times = _remove_delays(times, audio_time, self.speed).tolist()
        chunks, self._pending = self._pending[:count], self._pending[count:]
        return [
            output_chunk
            for chunk, time in zip(chunks, smoothed_times, strict=False)
            for output_chunk in self._align(chunk._replace(time=time))
        ]

    def _align(self, chunk: _TimedChunk) -> list[Chunk]:
        time, samples, rate = chunk.time, chunk.samples, self.rate
        lateness = 0 if self._expected_time is None else time - self._expected_time
        if lateness > _MAX_GAP_SECONDS and self._offline:
            raise Error(f"the clock jumps by {lateness / 3600:.0f} hours")
        corrects_drift = self._offline and self.speed == 1 and lateness > -_SHORT_LOSS_SECONDS
        min_gap = _TOLERANCE_SECONDS if corrects_drift else _SHORT_LOSS_SECONDS
        output: list[Chunk] = []
        self._drift_budget += _MAX_DRIFT * len(samples)
        if chunk.lost_seconds or lateness > (min_gap if self._position else 0):
            missing = round(min(chunk.lost_seconds or lateness, _MAX_GAP_SECONDS) * rate)
            # Drift accumulates slowly, and a start offset is no loss either.
            is_sudden = self._position and lateness - self._lateness > _TOLERANCE_SECONDS / 4
            if chunk.lost_seconds or is_sudden or lateness > _SHORT_LOSS_SECONDS:
                self.lost += missing / rate
                output.append(Gap(missing))
            else:
                output.append(np.zeros(missing, np.float32))
            self._position, lateness = self._position + missing, lateness - missing / rate
        elif (
            corrects_drift
            and (surplus := int(min(-lateness * rate, self._drift_budget))) > min_gap * rate
        ):
            surplus = min(surplus, len(samples))
            self._drift_budget, samples = self._drift_budget - surplus, samples[surplus:]
            time, lateness = time + surplus / rate, lateness + surplus / rate
        self._add_anchor(chunk.audio_time + time - chunk.time, time, self.speed)
        self._position += len(samples)
        self._lateness = lateness
        self._expected_time = (
            time - (lateness if corrects_drift else 0) + self.speed * len(samples) / rate
        )
        return [*output, samples]

    def _add_anchor(self, audio_time: float, time: float, speed: float) -> None:
        values = self._position / self.rate, audio_time, time, speed
        for row, value in zip(self._anchors, values, strict=True):
            row.append(value)
        if not self._offline and audio_time - self._anchors[1][0] > 2 * _LIVE_HISTORY_SECONDS:
            expired_count = bisect.bisect_left(self._anchors[1], audio_time - _LIVE_HISTORY_SECONDS)
            for row in self._anchors:
                del row[:expired_count]


def _remove_delays(
    times: NDArray[np.float64], audio_time: NDArray[np.float64], speed: float
) -> NDArray[np.float64]:
    """Returns `times` without transport delays.

    Delayed chunks are followed by punctual ones, whereas all chunks after a loss are late. So a
    chunk's true lateness is the minimum over itself and the chunks that follow it.
    """
    elapsed = min(speed, 1) * (audio_time - audio_time[0])
    return np.minimum.accumulate((times - elapsed)[::-1])[::-1] + elapsed


class _SpeedEstimator:
    """Estimates clock seconds per second of audio, ignoring losses and delays."""

    def __init__(self) -> None:
        self.value = 1.0
        self._recent: deque[tuple[float, float]] = deque()
        self._measured_at = -math.inf

    def add(self, time: float, audio_time: float) -> None:
        self._recent.append((time, audio_time))
        while audio_time - self._recent[0][1] > _SPEED_WINDOW_SECONDS:
            self._recent.popleft()
        if audio_time - max(self._measured_at, self._recent[0][1]) >= 1 and len(self._recent) > 3:
            self._measured_at, self.value = audio_time, self._measure(*np.array(self._recent).T)

    @staticmethod
    def _measure(times: NDArray[np.float64], audio_time: NDArray[np.float64]) -> float:
        steps = np.diff(times) / np.diff(audio_time)
        speeds = steps[abs(steps - 1) < 0.05]
        if len(speeds) < 0.3 * len(steps):  # else the other steps follow losses
            # Steps are noisy where chunks arrive in bursts, so longer spans are compared.
            lag = int(np.searchsorted(audio_time, audio_time[0] + 0.5))
            speeds = (times[lag:] - times[:-lag]) / (audio_time[lag:] - audio_time[:-lag])
        low, median, high = np.percentile(speeds, [25, 50, 75]).tolist()
        return 1 if low < 1.02 and high > 0.998 else max(median, 0)


class LossMeter:
    """Measures the audio that a live device loses, from its lag behind the computer's clock.

    A sound card reports an overflow but not its size. A sound server reports nothing, and its audio
    may be merely delayed, so additional lag counts as a loss only once it has been steady.
    """

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=8)  # PortAudio reports overflow one read late
        self._baseline_lag = self._min_lag = self._previous_min_lag = math.inf
        self._window_start: float | None = None

    def measure_loss(self, now: float, delivered: float, overflowed: bool) -> float | None:
        """Returns the seconds newly lost, or None. `delivered` is the seconds of audio so far."""
        lag = now - delivered
        self._recent.append(lag)
        self._min_lag = min(self._min_lag, lag)
        self._window_start = self._window_start or now
        if overflowed:
            lost = lag - min(self._recent)
            self._recent = deque([lag], self._recent.maxlen)
            self._baseline_lag, self._min_lag, self._previous_min_lag = math.inf, lag, math.inf
            return lost
        if now - self._window_start < _STEADY_SECONDS:
            return None
        min_lag, lost = self._min_lag, 0.0
        if (
            self._baseline_lag == math.inf
            or abs(min_lag - self._previous_min_lag) < _TOLERANCE_SECONDS
        ):
            lost, self._baseline_lag = min_lag - self._baseline_lag, min_lag
        self._window_start, self._min_lag, self._previous_min_lag = now, math.inf, min_lag
        return lost if lost > _SHORT_LOSS_SECONDS else None
