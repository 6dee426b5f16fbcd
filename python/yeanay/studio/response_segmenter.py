"""Extracts a participant's response from the microphone's audio."""

from collections import deque

import numpy as np

from yeanay.audio import Samples
from yeanay.listening.event import Event

_MAX_RESPONSE_SECONDS = 30
_MARGIN_SECONDS = 0.3  # of audio retained on each side of a response
_END_PAUSE_SECONDS = 1.2  # a pause of this length ends a response


class AudioHistory:
    """Buffers the last minute of a stream. The first chunk is at `start_time` seconds."""

    def __init__(self, sample_rate: int, start_time: float) -> None:
        self._sample_rate = sample_rate
        self._chunks: deque[Samples] = deque()
        self._start_sample = self._end_sample = round(start_time * sample_rate)  # of `_chunks`

    @property
    def end_time(self) -> float:
        return self._end_sample / self._sample_rate

    def push(self, chunk: Samples) -> None:
        self._chunks.append(chunk)
        self._end_sample += len(chunk)
        while self._end_sample - self._start_sample > 2 * _MAX_RESPONSE_SECONDS * self._sample_rate:
            self._start_sample += len(self._chunks.popleft())

    def extract_segment(self, start_time: float, end_time: float) -> Samples:
        """Returns the samples between two times of the stream, with a margin on each side."""
        start_offset, end_offset = (
            max(0, round(time * self._sample_rate) - self._start_sample)
            for time in (start_time - _MARGIN_SECONDS, end_time + _MARGIN_SECONDS)
        )
        return np.concatenate(self._chunks)[start_offset:end_offset]


class ResponseSegmenter:
    """Collects one response of one or more utterances. The first chunk is at `start_time`."""

    def __init__(self, sample_rate: int, start_time: float) -> None:
        self._history = AudioHistory(sample_rate, start_time)
        self._speech_span: tuple[float, float] | None = None

    def push(self, chunk: Samples, events: list[Event], is_speaking: bool) -> Samples | None:
        """Returns the response once it has ended or reached its maximum length, else None."""
        self._history.push(chunk)
        if events:
            start = self._speech_span[0] if self._speech_span else events[0].start
            self._speech_span = start, events[-1].end
        if self._speech_span is None:
            return None
        (start, end), now = self._speech_span, self._history.end_time
        if now - start >= _MAX_RESPONSE_SECONDS:
            end = now if is_speaking else end
        elif is_speaking or now - end < _END_PAUSE_SECONDS:
            return None
        return self._history.extract_segment(start, end)
