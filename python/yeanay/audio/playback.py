"""Aligns the messages that are sent to a loudspeaker with the microphone's samples."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from yeanay.audio.arrays import Samples
from yeanay.audio.source import Chunk, Gap, count_samples
from yeanay.audio.timestamp_sync import TimestampSynchronizer
from yeanay.base.extras import require_extra

_STAMP_JITTER_SECONDS = 0.02
_ARRIVAL_JITTER_SECONDS = 0.1
_MAX_STAMPED_WAIT_SECONDS = 0.25
_MAX_BACKLOG_SECONDS = 600
_RESET_SECONDS = 1  # a larger backward step means that the clock was reset


class _Message(NamedTuple):
    time: float
    is_stamped: bool
    samples: Samples | None  # None cuts the earlier messages off
    rate: int

    @property
    def seconds(self) -> float:
        return 0 if self.samples is None else len(self.samples) / self.rate


class PlaybackAligner:
    """Adds the playback to a microphone's chunks, as their second column.

    Messages are scheduled as a player would: each starts at its time, or after the earlier ones
    have played. Jitter does not move a message, because every jump in the echo's delay disturbs
    the canceller. Chunks before the first playback stay mono.

    Attributes:
        clock: The microphone's clock, from the latest `push`.
    """

    def __init__(self) -> None:
        self._messages: deque[_Message] = deque()  # not yet scheduled
        self._backlog_seconds = 0.0  # their duration
        self._reset(None)

    def _reset(self, clock: TimestampSynchronizer | None) -> None:
        self.clock = clock
        self._waiting: deque[Chunk] = deque()  # of the microphone
        # Positions count the samples of the microphone's stream.
        self._position = 0  # of the first waiting chunk
        self._segments: deque[tuple[int, Samples]] = deque()  # (position, samples)
        self._end: int | None = None  # the position after the last segment
        self._next_time = -math.inf  # of a message that directly follows the last one
        self._is_paced = False  # the stamps are the samples' times, so no player queues them
        self._resampler_rate = 0

    def add_playback(self, time: float, is_stamped: bool, samples: Samples, rate: int) -> None:
        """Adds mono samples that may play from `time` on, which is a stamp or an arrival time."""
        self._add_message(_Message(time, is_stamped, samples, rate))

    def clear_playback(self, time: float) -> None:
        """Discards what has been added and would play after `time`."""
        while self._messages and self._messages[-1].time >= time:
            self._backlog_seconds -= self._messages.pop().seconds
        self._add_message(_Message(time, False, None, 0))

    def push(self, clock: TimestampSynchronizer, chunks: list[Chunk]) -> list[Chunk]:
        """Adds chunks from `clock`, and returns those that are ready. Flush before a new clock.

        A playback message may arrive just after the microphone's message for the same time. So
        a chunk at the end of the playback waits for more: up to 0.25 s if the messages' stamps
        are their samples' times, and otherwise up to 0.1 s.
        """
        if clock is not self.clock:
            self._reset(clock)
        self._waiting.extend(chunks)
        return self._release(may_wait=True)

    def flush(self) -> list[Chunk]:
        """Returns the chunks that are waiting for playback."""
        return self._release(may_wait=False)

    def _add_message(self, message: _Message) -> None:
        self._messages.append(message)
        self._backlog_seconds += message.seconds
        while len(self._messages) > 1 and (
            self._backlog_seconds > _MAX_BACKLOG_SECONDS
            or self._messages[0].time > message.time + _RESET_SECONDS
        ):
            self._pop_message()

    def _pop_message(self) -> _Message:
        message = self._messages.popleft()
        self._backlog_seconds -= message.seconds
        return message

    def _release(self, may_wait: bool) -> list[Chunk]:
        output: list[Chunk] = []
        received_end = self._position + sum(map(count_samples, self._waiting))
        while self._waiting and self.clock:
            end = self._position + count_samples(self._waiting[0])
            self._schedule_messages(self.clock, end)
            if may_wait and not self._messages and self._end is not None and self._end < end:
                seconds = _MAX_STAMPED_WAIT_SECONDS if self._is_paced else _ARRIVAL_JITTER_SECONDS
                max_wait = seconds * self.clock.rate
                if self._position - self._end < max_wait and received_end - end < max_wait:
                    break
            output.append(self._add_column(self._waiting.popleft(), end))
            self._position = end
        return output

    def _schedule_messages(self, clock: TimestampSynchronizer, end: int) -> None:
        """Schedules the messages that may start before the position `end`."""
        if not self._messages:
            return
        end_time = clock.time_at((end - 1) / clock.rate)
        speed = max(clock.speed, 1e-6)
        while self._messages and self._messages[0].time < end_time + _ARRIVAL_JITTER_SECONDS:
            message = self._pop_message()
            position = end - 1 + round((message.time - end_time) / speed * clock.rate)
            if message.samples is None:
                self._truncate_segments(position)
                continue
            position = self._choose_position(message, position, clock.rate)
            if message.rate != self._resampler_rate:
                self._resample = create_resampler(message.rate, clock.rate)
                self._resampler_rate = message.rate
            samples = self._resample(message.samples)
            self._segments.append((position, samples))
            self._end = position + len(samples)
            self._next_time = message.time + speed * message.seconds

    def _truncate_segments(self, end: int) -> None:
        self._segments = deque(
            (position, samples[: end - position])
            for position, samples in self._segments
            if position < end
        )
        if self._end is not None:
            self._end = min(self._end, end)

    def _choose_position(self, message: _Message, position: int, rate: int) -> int:
        """Returns `position`, which is that of the message's time, or the last segment's end."""
        step = message.time - self._next_time
        follows_pause = message.is_stamped and step > _STAMP_JITTER_SECONDS
        max_lateness = _STAMP_JITTER_SECONDS if follows_pause else _ARRIVAL_JITTER_SECONDS
        if self._end is None or position - self._end > max_lateness * rate:
            self._is_paced = message.is_stamped
            return position
        self._is_paced = self._is_paced and step > -_STAMP_JITTER_SECONDS
        # Drift must not move the playback behind its own echo.
        has_drifted = self._is_paced and self._end - position > _STAMP_JITTER_SECONDS * rate
        return position if has_drifted else self._end

    def _add_column(self, chunk: Chunk, end: int) -> Chunk:
        start, segments = self._position, self._segments
        while segments and segments[0][0] + len(segments[0][1]) <= start:
            segments.popleft()
        if isinstance(chunk, Gap) or self._end is None:
            return chunk
        playback = np.zeros_like(chunk)
        for position, samples in segments:
            if position >= end:
                break
            overlap = samples[max(start - position, 0) : end - position]
            playback[max(position - start, 0) :][: len(overlap)] = overlap
        return np.column_stack([chunk, playback])


def create_resampler(rate: int, output_rate: int) -> Callable[[Samples], Samples]:
    """Returns a function that resamples consecutive chunks."""
    if rate == output_rate:
        return lambda samples: samples
    with require_extra("ros"):
        from yeanay.audio.ffmpeg import Resampler

    return Resampler(rate, output_rate).resample
