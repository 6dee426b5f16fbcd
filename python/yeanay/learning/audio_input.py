"""Feeds a stream from a microphone, a recording or a synthetic trainer."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from yeanay._core import Error
from yeanay.audio import Audio, Microphone, Source, as_source
from yeanay.audio.source import ChunkIterator, count_samples, slice_chunk
from yeanay.learning.trainer import SyntheticTrainer
from yeanay.listening.event import Event
from yeanay.listening.model import Stream

_CHUNK_SECONDS = 0.02
_JOIN_TIMEOUT_SECONDS = 1  # a read from a pipe cannot be interrupted


class AudioInput:
    """Pushes audio either on a thread, in real time, or on demand with `advance`.

    Attributes:
        rate: The sample rate in Hz.
        is_live: True for a device or a pipe, which delivers audio at its own speed.
        has_ended: True once all audio has been pushed.
    """

    def __init__(self, audio: Audio | Microphone | SyntheticTrainer, rate: float | None) -> None:
        self._microphone = audio if isinstance(audio, Microphone) else None
        if isinstance(audio, SyntheticTrainer):
            self.rate, self.is_live = audio.rate, False
            self._chunks: ChunkIterator = self._iter_trainer_chunks(audio)
        else:
            source = audio.source if isinstance(audio, Microphone) else as_source(audio, rate)
            is_recording = source.seconds is not None or isinstance(source.pieces, Sequence)
            self.rate, self.is_live = source.rate, source.is_live or not is_recording
            self._chunks = self._iter_source_chunks(source)
        self.has_ended = False
        self._max_chunk_samples = round(_CHUNK_SECONDS * self.rate)
        self._sample_count = 0  # that have been passed to the stream
        self._pushes: Iterator[None] = iter(())  # each item pushes one chunk
        self._exit_stack = ExitStack()
        self._is_closed = threading.Event()

    def _iter_trainer_chunks(self, trainer: SyntheticTrainer) -> ChunkIterator:
        while True:
            yield trainer.read(self._max_chunk_samples)

    def _iter_source_chunks(self, source: Source) -> ChunkIterator:
        for chunk in source.pieces:
            start, size = 0, count_samples(chunk)
            while start < size:
                end = size if self.is_live else min(size, start + self._max_chunk_samples)
                yield slice_chunk(chunk, start, end)
                start = end

    def connect(
        self,
        stream: Stream,
        playback: Source | None,
        on_events: Callable[[list[Event]], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        """Selects the stream to push to. The callbacks run on the thread that pushes."""
        if stream.rate != self.rate:
            raise Error(f"stream.rate ({stream.rate} Hz) must equal the audio's ({self.rate} Hz)")

        def iter_counted_chunks() -> ChunkIterator:
            for chunk in self._chunks:
                self._sample_count += count_samples(chunk)
                yield chunk

        def iter_pushes() -> Iterator[None]:
            # Without a bag's `origin`, its events are on the stream's clock, as the actions are.
            source = Source(self.rate, iter_counted_chunks())
            try:
                for events in stream.follow(source, playback):
                    on_events(events)
                    yield
            except Exception as error:
                on_error(error)
            self.has_ended = True

        self._pushes = iter_pushes()

    def advance(self, seconds: float) -> None:
        """Pushes `seconds` of audio in the calling thread."""
        end_sample = self._sample_count + round(seconds * self.rate)
        while self._sample_count < end_sample and not self.has_ended:
            self._max_chunk_samples = min(end_sample - self._sample_count, self.rate)
            next(self._pushes, None)

    def start_thread(self) -> None:
        """Starts to push in real time."""
        if self._microphone and not self._microphone.is_recording:
            self._exit_stack.enter_context(self._microphone)
        start_time = time.monotonic()

        def push_audio() -> None:
            for _ in self._pushes:
                next_chunk_time = start_time + self._sample_count / self.rate
                if self._is_closed.wait(0 if self.is_live else next_chunk_time - time.monotonic()):
                    break

        thread = threading.Thread(target=push_audio, name="yeanay feedback", daemon=True)
        thread.start()
        self._exit_stack.callback(thread.join, _JOIN_TIMEOUT_SECONDS)

    def close(self) -> None:
        """Stops the thread, and closes a microphone that `start_thread` opened."""
        self._is_closed.set()
        self._exit_stack.close()
