"""Repeats the recorded calls of one stream."""

import bisect
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from yeanay._core import Error
from yeanay.listening.event import Event
from yeanay.listening.model import Stream
from yeanay.recording.journal import Entry, get_file_path
from yeanay.recording.wav_files import read_samples

_CHUNK_SECONDS = 4


class StreamPlayer:
    """Feeds `stream` from the files in `directory`.

    Attributes:
        stream: The stream.
        events: Its events so far, on its own clock.
        recorded_events: The recorded events so far.
        origin: The source's clock at time 0, if the source had a clock.
    """

    def __init__(self, directory: Path, stream: Stream) -> None:
        self.stream = stream
        self.events: list[Event] = []
        self.recorded_events: list[Entry] = []
        self.origin: float | None = None
        self._directory, self._position = directory, 0
        self._files: dict[str, tuple[Path, int] | None] = {}  # with their first sample's position
        self._outcomes: list[int] = []
        self._window_count = 0
        self._clock_offsets: list[tuple[float, float]] = []  # (time, source's time - time)

    @property
    def outcomes(self) -> list[int]:
        """The result of each response window. That of a window that is still pending is 0."""
        return self._outcomes + [0] * (self._window_count - len(self._outcomes))

    def advance(self, position: float) -> bool:
        """Pushes the audio before `position`, and returns False if it ends earlier."""
        while self._position < position:
            count = int(min(position - self._position, _CHUNK_SECONDS * self.stream.rate))
            samples, playback = (self._read(kind, count) for kind in ("audio", "playback"))
            if samples is not None and playback is not None:
                samples, playback = samples[: len(playback)], playback[: len(samples)]
            if samples is None or not len(samples):
                return False
            self._add_events(self.stream.push(samples, playback))
            self._position += len(samples)
        return True

    def finish(self) -> None:
        self._add_events(self.stream.finish())

    def apply_entry(self, entry: Entry) -> None:
        """Repeats the call in `entry`, if it is one that needs only the stream."""
        match entry["type"]:
            case "audio" | "playback" as kind:
                path = entry["file"] and get_file_path(self._directory, entry["file"])
                self._files[kind] = (path, entry["start"]) if path else None
            case "queued_playback":
                path = get_file_path(self._directory, entry["file"])
                samples = read_samples(path, entry["offset"], entry["count"])
                self.stream.push_playback(samples, entry["rate"])
            case "clear_playback":
                self.stream.clear_playback()
            case "gap":
                self._skip(entry["count"], entry.get("is_invalid", False))
            case "finish":
                self.finish()
            case "window":
                self._window_count = self.stream.expect(entry["seconds"])
            case "clock":
                self.origin = float(entry["origin"])
                offset = entry["source_time"] - entry["time"]
                bisect.insort(self._clock_offsets, (entry["time"], offset))

    def find_event_index(self, time: float) -> int | None:
        """Returns the index in `events` of the utterance that contains `time`."""
        for index in reversed(range(len(self.events))):
            event = self.events[index]
            if event.is_final and event.start <= time:
                return index if time <= event.end else None
        return None

    def to_source_clock(self, event: Event) -> Event:
        if not self._clock_offsets:
            return event
        return replace(
            event, start=self._convert_time(event.start), end=self._convert_time(event.end)
        )

    def _convert_time(self, time: float) -> float:
        index = bisect.bisect_left(self._clock_offsets, (time,))
        neighbours = self._clock_offsets[max(index - 1, 0) : index + 1]
        return time + float(np.interp(time, *np.transpose(neighbours)))

    def _read(self, kind: str, count: int) -> np.ndarray | None:
        file = self._files.get(kind)
        return read_samples(file[0], self._position - file[1], count) if file else None

    def _skip(self, count: int, is_invalid: bool) -> None:
        if is_invalid:
            with suppress(Error):
                self.stream.push(np.full(count, np.nan, np.float32))
        else:
            self._add_events(self.stream.skip(count))
        self._position += count

    def _add_events(self, events: list[Event]) -> None:
        self.events += events
        while len(self._outcomes) < self._window_count:
            if (outcome := self.stream.get_outcome(len(self._outcomes) + 1)) is None:
                break
            self._outcomes.append(outcome)
