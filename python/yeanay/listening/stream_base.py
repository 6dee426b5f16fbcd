"""The members of `Stream` that do not depend on `Model`: audio, playback and settings."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from yeanay import _core
from yeanay._core import Error
from yeanay.audio import Gap, Samples, Source
from yeanay.audio.arrays import ScaleCheck, to_interleaved, validate_sample_rate
from yeanay.audio.mixer import ChannelMixer, split_playback_channel
from yeanay.audio.source import Chunk, count_samples, slice_chunk
from yeanay.base.validation import check_type
from yeanay.listening.arguments import validate_seconds, validate_threshold
from yeanay.listening.event import Event, to_event
from yeanay.listening.playback import (
    PlaybackReader,
    mix_playback,
    validate_playback_channel,
)

# Until this much audio has arrived, low sample values may be leading silence, not a wrong scale.
_SCALE_CHECK_SECONDS = 5
_FLOAT32 = np.dtype(np.float32)
_MAX_FOLLOW_CHUNK_SECONDS = 4
# Playback from a source is queued this far ahead, which exceeds the latency of its resampler.
_PLAYBACK_LEAD_SECONDS = 0.02


class StreamBase:
    """The audio interface of `Stream`, which adds the methods that take or return a `Model`."""

    def __init__(self, native: _core.Stream, threshold: float | None) -> None:
        self._native = native
        self._mixer = ChannelMixer()
        self._scale_check: ScaleCheck | None = ScaleCheck()  # None after it has warned
        self._playback_channel: int | None = None
        self.threshold = threshold

    def push(self, chunk: ArrayLike, playback: ArrayLike | None = None) -> list[Event]:
        """Processes the next chunk of audio. The GIL is released meanwhile.

        Args:
            chunk: Any number of samples, of shape (samples,) or (samples, channels). Channels are
                mixed as in `Model.listen`.
                Floats have full scale at 1, and integers are scaled by their type.
            playback: What the loudspeaker was sent meanwhile, so that its echo is cancelled. It has
                the same sample rate and length as `chunk`. None is silence.

        Returns:
            The events of the utterances that ended in this chunk, and any early stop.

        Raises:
            Error: If an argument has an invalid shape or type, or another thread is pushing. Also
                if it contains NaN or infinity, in which case the chunk is a gap that ends any
                open utterance.
        """
        # Mono float32 needs no conversion, which would take as long as the core on 10 ms of audio.
        is_mono = type(chunk) is np.ndarray and chunk.dtype is _FLOAT32 and chunk.ndim == 1
        if is_mono and playback is None and self._playback_channel is None:
            return self._push_samples(chunk, None)  # type: ignore[arg-type]
        frames = to_interleaved(chunk)
        reference = None if playback is None else mix_playback(playback)
        if (channel := self._playback_channel) is not None and len(frames):
            if playback is not None:
                raise Error(f"playback must be None, because playback_channel is {channel}")
            frames, reference = split_playback_channel(frames, channel)
        if reference is not None and len(reference) != len(frames):
            raise Error(
                f"playback must have as many samples as the chunk ({len(frames)}), not "
                f"{len(reference)}; for another sample rate, use push_playback"
            )
        samples = self._mixer.mix(frames)
        scale_check = self._scale_check
        if scale_check and scale_check.is_suspect(chunk) and self.time > _SCALE_CHECK_SECONDS:
            self._scale_check = None
            warnings.warn(ScaleCheck.ADVICE, stacklevel=2)
        return self._push_samples(samples, reference)

    def _push_samples(self, samples: Samples, playback: Samples | None) -> list[Event]:
        """Takes mono samples of equal length. A recording overrides this to store them."""
        return [to_event(fields) for fields in self._native.push(samples, playback)]

    def push_playback(self, samples: ArrayLike, rate: float) -> float:
        """Queues audio that the loudspeaker is about to play, so that its echo is cancelled.

        Any thread may call this. The audio follows whatever is already queued, or else starts now.
        Its echo must arrive within 0.9 s after that.

        Args:
            samples: A chunk or a whole sentence, as in `push`. Channels are averaged.
            rate: Its sample rate in Hz, from 8000 to 192000, which need not be the stream's.

        Returns:
            The `time` at which the call took effect, which lies between two chunks. The same call
            at that time reproduces the stream's events.

        Raises:
            Error: If an argument is invalid, or the queue would exceed 600 s. Nothing is queued
                then.
        """
        return self._native.push_playback(mix_playback(samples), validate_sample_rate(rate))

    def clear_playback(self) -> float:
        """Discards the queued playback. Call it after the loudspeaker has been cut off.

        Returns:
            The `time` at which the call took effect, as in `push_playback`.
        """
        return self._native.clear_playback()

    def skip(self, samples: int) -> list[Event]:
        """Declares a gap of lost audio, and advances `time`.

        A loss of up to 0.2 s, over consecutive calls, is concealed when the audio resumes. A longer
        one ends any open utterance.

        Args:
            samples: The number of samples lost from each channel. 0 has no effect.

        Returns:
            The events of the utterances that the gap ended.

        Raises:
            Error: If `samples` is not a non-negative integer, or overflows the stream's clock.
        """
        if not isinstance(samples, Integral) or not 0 <= samples < 2**62:
            raise Error(f"samples must be an integer in [0, 2**62), not {samples!r}")
        return [to_event(fields) for fields in self._native.skip(samples)]

    def finish(self) -> list[Event]:
        """Ends any open utterance, and waits for pending transcripts. More audio may follow.

        Returns:
            The events that were still pending.
        """
        return [to_event(fields) for fields in self._native.finish()]

    def follow(self, source: Source, playback: Source | None = None) -> Iterator[list[Event]]:
        """Pushes all of a source, skips its gaps, and finishes.

        Args:
            source: Audio at the stream's `rate`, from `yeanay.audio.open_audio` or a microphone.
                If it was opened with a playback channel, that channel's echo is cancelled.
            playback: What the loudspeaker was sent, from the start of `source`. It may have any
                sample rate and duration.

        Yields:
            A list of the events that have just ended, possibly empty, at least once for every
            4 s of audio.

        Raises:
            Error: If the sample rates differ, or reading fails. The events from before a read
                error are yielded first.
        """
        check_type(source, Source, "source", "a Source (see yeanay.audio.open_audio)")
        if source.rate != self.rate:
            raise Error(
                f"source.rate ({source.rate} Hz) must equal the stream's rate ({self.rate} Hz)"
            )
        check_type(playback, Source | None, "playback", "a Source (see yeanay.audio.open_audio)")
        offset = self.time

        def to_source_clock(event: Event) -> Event:
            start, end = (offset + source.time_at(t - offset) for t in (event.start, event.end))
            return replace(event, start=start, end=end)

        for events in self._push_source(source, playback):
            yield events if source.origin is None else list(map(to_source_clock, events))

    def _push_chunk(self, chunk: Chunk) -> list[Event]:
        if isinstance(chunk, Gap):
            return self.skip(chunk.samples)
        return self.push(chunk) if chunk.ndim == 1 else self.push(chunk[:, 0], chunk[:, 1])

    def _push_source(self, source: Source, playback: Source | None) -> Iterator[list[Event]]:
        max_samples = _MAX_FOLLOW_CHUNK_SECONDS * source.rate
        reader, position = PlaybackReader(playback) if playback else None, 0
        try:
            for chunk in source.pieces:
                if isinstance(chunk, Gap) and not reader:
                    yield self.skip(chunk.samples)
                    continue
                for start in range(0, length := count_samples(chunk), max_samples):
                    end = min(start + max_samples, length)
                    position += end - start
                    if reader:
                        seconds = position / source.rate + _PLAYBACK_LEAD_SECONDS
                        self.push_playback(reader.read_until(seconds), reader.rate)
                    yield self._push_chunk(slice_chunk(chunk, start, end))
            if reader:
                self.clear_playback()
        except Error:
            yield self.finish()  # the utterance that was open when the source failed
            raise
        yield self.finish()

    def expect(self, seconds: float) -> int:
        """Opens a response window. Call it when the robot has asked a question or acted.

        The first reward that starts inside the window becomes `outcome`, and its event has
        `answer` set. Inside the window, feedback counts as more probable. An earlier window ends
        now, but still receives an utterance that has started in it.

        Args:
            seconds: The length of the window, from 0 to 3600, counted from `time`.

        Returns:
            The window's id, for `get_outcome`.

        Raises:
            Error: If `seconds` is not a number in that range.
        """
        return self._native.expect(validate_seconds("the response window", seconds))

    def get_outcome(self, window_id: int) -> int | None:
        """Returns the result of one of the last 256 response windows, as `outcome` does.

        Args:
            window_id: An id from `expect`. The result is 0 for a window that is too old.

        Raises:
            Error: If `window_id` is not a positive integer.
        """
        if not isinstance(window_id, Integral) or not 0 < window_id < 2**63:
            raise Error(f"window_id must be an id from expect, not {window_id!r}")
        return self._native.get_outcome(window_id)

    @property
    def overload_count(self) -> int:
        """The utterances that a real-time stream had to classify without their transcript."""
        return self._native.overload_count

    @property
    def outcome(self) -> int | None:
        """The result of the latest response window.

        None while it is pending, then +1 or -1, or 0 if it closed without a reward.
        """
        return self._native.outcome

    @property
    def rate(self) -> int:
        """The sample rate of the input, in Hz."""
        return self._native.rate

    @property
    def time(self) -> float:
        """The duration of the audio pushed and skipped so far, in seconds."""
        return self._native.time

    @property
    def speaking(self) -> bool:
        """Whether an utterance is in progress. It turns true about 0.3 s after the onset."""
        return self._native.speaking

    @property
    def muted(self) -> bool:
        """Whether the input is ignored. Set it while the robot speaks.

        A muted stream ends any open utterance at the next `push`, and `time` still advances.
        """
        return self._native.muted

    @muted.setter
    def muted(self, muted: bool) -> None:
        self._native.muted = bool(muted)

    @property
    def mute_tail(self) -> float:
        """The seconds after unmuting in which the robot's playback or its echo may still arrive.

        An utterance that starts immediately or ends within this time is dropped. It can be set
        from 0 to 60, and is 0.65 by default.
        """
        return self._native.mute_tail

    @mute_tail.setter
    def mute_tail(self, seconds: float) -> None:
        self._native.mute_tail = validate_seconds("mute_tail", seconds)

    @property
    def threshold(self) -> float:
        """The confidence below which an event's label is "unsure".

        Set a value from 0 to 1, or None for the default thresholds of the current model.
        """
        return round(self._native.threshold, 6)

    @threshold.setter
    def threshold(self, threshold: float | None) -> None:
        self._native.threshold = validate_threshold(threshold)

    @property
    def stop_threshold(self) -> float:
        """The value that an event's `stop_probability` must exceed for a stop.

        Set a value from 0 to 1, or None for the default of 0.5. With 1 there are no stops.
        """
        return round(self._native.stop_threshold, 6)

    @stop_threshold.setter
    def stop_threshold(self, threshold: float | None) -> None:
        self._native.stop_threshold = validate_threshold(threshold, "stop_threshold")

    @property
    def early_stop(self) -> bool:
        """Whether a stop is reported at once, in an additional event. That is the default.

        With False, a stop is reported in its utterance's event.
        """
        return self._native.early_stop

    @early_stop.setter
    def early_stop(self, is_enabled: bool) -> None:
        self._native.early_stop = bool(is_enabled)

    @property
    def playback_channel(self) -> int | None:
        """The channel of each chunk that is the playback, counted from 1, or None.

        The other channels are the microphone.
        """
        return self._playback_channel

    @playback_channel.setter
    def playback_channel(self, channel: int | None) -> None:
        self._playback_channel = validate_playback_channel(channel)

    @property
    def queued_playback_seconds(self) -> float:
        """The duration of the audio from `push_playback` that the stream has yet to reach."""
        return self._native.queued_playback_seconds
