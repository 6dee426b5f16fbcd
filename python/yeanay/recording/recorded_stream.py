"""A stream that writes every call that can change its events to a recording."""

import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from yeanay._core import Error
from yeanay.audio import Samples, Source
from yeanay.listening.arguments import Rule
from yeanay.listening.event import Event
from yeanay.listening.model import Model, Stream
from yeanay.listening.playback import mix_playback
from yeanay.recording.history import History
from yeanay.recording.journal import SETTINGS
from yeanay.recording.writer import RecordingWriter

_CLOCK_PERIOD_SECONDS = 2


class RecordedStream(Stream):
    """A `Stream` from `Recorder.create_stream`.

    Its calls take a lock, so that they are recorded in the order in which they took effect. A call
    from another thread therefore waits for a `push` in progress.
    """

    _lock = threading.RLock()  # for the setters in Stream.__init__; each instance then has its own
    _is_recorded = False

    def __init__(
        self, writer: RecordingWriter, history: History, model: Model, rate: float, real_time: bool
    ) -> None:
        super().__init__(model, rate, real_time=real_time)
        self._lock, self._writer, self._history = threading.RLock(), writer, history
        self._model = model  # `History` identifies models by their Python objects
        self._recorded_settings: dict[str, object] = {"muted": False}
        self._is_finished = False  # and nothing has happened since
        self._source_clock: tuple[float, Callable[[float], float]] | None = None
        self._clock_time = -math.inf  # of the latest periodic clock entry
        self._window_ids: list[int] = []  # of the windows without an outcome
        writer.begin_stream(
            rate=self.rate, model=history.add_model(model), real_time=bool(real_time)
        )
        self._is_recorded = True

    def stop_recording(self) -> None:
        """Ends the recording of this stream, which keeps working."""
        with self._lock:
            self._is_recorded = False

    def set_source_clock(self, origin: float, time_at: Callable[[float], float]) -> None:
        """Records the audio source's clock from now on, so that a replay has the source's times.

        `follow` calls this for a source that has a clock, such as a ROS bag.

        Args:
            origin: The source's clock at the stream's time 0, as in `Source.origin`.
            time_at: Converts seconds on the stream's clock to seconds since `origin`.
        """
        self._source_clock = origin, time_at

    def __setattr__(self, name: str, value: Any) -> None:
        with self._lock:
            super().__setattr__(name, value)
            if name in SETTINGS and self._is_recorded:
                if value is not None:
                    value = bool(value) if isinstance(getattr(self, name), bool) else float(value)
                if value != self._recorded_settings.get(name):
                    self._recorded_settings[name] = value
                    self._write_entry("setting", name=name, value=value)

    def _push_samples(self, samples: Samples, playback: Samples | None) -> list[Event]:
        with self._lock:
            start_time, self._is_finished = self.time, False
            try:
                events = super()._push_samples(samples, playback)
            except Error:
                if self._is_recorded and self.time > start_time:
                    self._writer.write_gap(len(samples), is_invalid=True)
                raise
            if self._is_recorded:
                stored_samples = np.zeros_like(samples) if self.muted else samples
                self._writer.write_audio(stored_samples, playback, self.rate)
            return self._record_results(events)

    def skip(self, samples: int) -> list[Event]:
        with self._lock:
            events = super().skip(samples)
            if self._is_recorded and samples:
                self._is_finished = False
                self._writer.write_gap(int(samples))
            return self._record_results(events)

    def finish(self) -> list[Event]:
        with self._lock:
            events = super().finish()
            if not self._is_finished:  # a stalled input is finished repeatedly
                self._write_entry("finish")
            self._record_results(events)
            self._is_finished = True
            return events

    def follow(self, source: Source, playback: Source | None = None) -> Iterator[list[Event]]:
        if isinstance(source, Source) and source.origin is not None:
            offset = self.time
            self.set_source_clock(
                source.origin - offset, lambda time: offset + source.time_at(time - offset)
            )
        return super().follow(source, playback)

    def push_playback(self, samples: ArrayLike, rate: float) -> float:
        with self._lock:
            time = super().push_playback(samples, rate)
            if self._is_recorded:
                self._writer.write_queued_playback(mix_playback(samples), int(rate))
            return time

    def clear_playback(self) -> float:
        with self._lock:
            self._write_entry("clear_playback")
            return super().clear_playback()

    def expect(self, seconds: float) -> int:
        with self._lock:
            self._window_ids.append(window_id := super().expect(seconds))
            self._write_entry("window", id=window_id, seconds=float(seconds))
            return window_id

    def apply_lesson(
        self, event: Event, label: str, rule: Rule = "ridge", speaker: str | None = None
    ) -> list[str]:
        with self._lock:
            conflicts = super().apply_lesson(event, label, rule, speaker)
            if not event.is_final:
                return conflicts
            self._model = super().model()
            if self._is_recorded:
                self._history.add_lesson(
                    event, self._model, label=label, rule=rule, speaker=speaker
                )
            return conflicts

    def use(self, model: Model) -> None:
        with self._lock:
            super().use(model)
            if self._is_recorded and model is not self._model:
                self._write_entry("use", model=self._history.add_model(model))
            self._model = model

    def model(self) -> Model:
        return self._model

    def _record_clock(self, events: list[Event]) -> None:
        """Records the events' times, and periodic ones for the events of another model."""
        if not (self._source_clock and self._is_recorded):
            return
        origin, time_at = self._source_clock
        times = [time for event in events for time in (event.start, event.end)]
        if self.time > max(self._clock_time + _CLOCK_PERIOD_SECONDS, 0):
            times.append(self.time)
            self._clock_time = self.time
        for time in times:
            self._write_entry("clock", time=time, origin=origin, source_time=time_at(time))

    def _write_entry(self, entry_type: str, **fields: Any) -> None:
        if self._is_recorded:
            self._is_finished = False
            self._writer.write_entry(entry_type, **fields)

    def _record_results(self, events: list[Event]) -> list[Event]:
        self._record_clock(events)
        for event in events if self._is_recorded else ():
            self._history.add_event(event)
        while self._window_ids and (reward := self.get_outcome(self._window_ids[0])) is not None:
            self._write_entry("outcome", window=self._window_ids.pop(0), reward=reward)
        return events
