"""Detects an audio input that has stalled, loses samples, or has the wrong sample rate."""

from typing import Any, NamedTuple

from yeanay.audio.timestamp_sync import TimestampSynchronizer

_STALL_SECONDS = 1
_MAX_DELAY_SECONDS = 3  # losses are measured this far back, where no message is merely late
_JITTER_SECONDS = 0.008
_LOSS_WARNING_SECONDS = 10  # of audio after a loss, during which the warning is shown
_SPEED_TOLERANCE = 0.05


class _Checkpoint(NamedTuple):
    position: float
    time: float


class AudioMonitor:
    """Tracks the state of one audio input.

    A position is in seconds of the audio stream. A time is in seconds of ROS time, so a paused
    simulation does not count as a stall.
    """

    def __init__(self) -> None:
        self.is_stalled = True
        self._clock: TimestampSynchronizer | None = None
        self._last_audio_time = 0.0
        self._last_chunk_seconds = 0.0
        self._idle_check_count = 0
        self._position = 0.0
        self._checkpoint: _Checkpoint | None = None
        self._lost_seconds = self._gap_seconds = 0.0
        self._last_loss_position: float | None = None

    def record_audio(self, clock: TimestampSynchronizer, position: float, now: float) -> None:
        """Records that audio arrived at time `now` and advanced `clock`'s stream to `position`."""
        if clock is not self._clock:
            self._clock, self._checkpoint, self._last_loss_position = clock, None, None
            self._position = self._gap_seconds = 0
        new_gap_seconds, self._gap_seconds = clock.lost - self._gap_seconds, clock.lost
        self._last_chunk_seconds = position - self._position - new_gap_seconds
        self._position = position
        self.is_stalled, self._last_audio_time, self._idle_check_count = False, now, 0
        if lost_seconds := new_gap_seconds + self._measure_short_losses(clock):
            self._lost_seconds += lost_seconds
            self._last_loss_position = position

    def check_for_stall(self, now: float) -> None:
        """Sets `is_stalled` after three checks without audio; one may mean the node was blocked."""
        self._idle_check_count += 1
        timeout = _STALL_SECONDS + self._last_chunk_seconds
        if self._idle_check_count > 2 and abs(now - self._last_audio_time) > timeout:
            self.is_stalled = True

    def get_warning(self, is_simulated: bool) -> str:
        """Returns the most serious current warning, or an empty string."""
        if self.is_stalled or self._clock is None:
            return "no audio is being received"
        if not is_simulated and abs(self._clock.speed - 1) > _SPEED_TOLERANCE:
            return "the audio's duration disagrees with the clock: check its rate and channels"
        loss_position = self._last_loss_position
        if loss_position is not None and self._position - loss_position < _LOSS_WARNING_SECONDS:
            return "audio is being lost"
        return ""

    def get_details(self) -> dict[str, Any]:
        """Returns key-value pairs for /diagnostics."""
        details = {"lost seconds": round(self._lost_seconds, 3)}
        if self._clock:
            details |= {"rate": self._clock.rate, "clock speed": round(self._clock.speed, 3)}
        return details

    def _measure_short_losses(self, clock: TimestampSynchronizer) -> float:
        """Returns the seconds lost since the last checkpoint in losses too short to be a `Gap`.

        Such losses make the time advance further than the position.
        """
        position, previous = self._position - _MAX_DELAY_SECONDS, self._checkpoint
        if position < 0 or (previous and position - previous.position < 1):
            return 0
        self._checkpoint = _Checkpoint(position, clock.time_at(position))
        if previous is None or clock.speed != 1:
            return 0
        lost_seconds = (self._checkpoint.time - previous.time) - (position - previous.position)
        return lost_seconds if lost_seconds > _JITTER_SECONDS else 0
