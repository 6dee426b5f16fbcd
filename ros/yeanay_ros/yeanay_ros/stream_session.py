"""The state that persists across audio streams: model, settings, windows, events, recording."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from yeanay import Error, Event, Model, Stream
from yeanay.audio import Samples
from yeanay.audio.source import Chunk, Gap, split_playback
from yeanay.audio.timestamp_sync import TimestampSynchronizer
from yeanay.learning import Credit, CreditAssigner
from yeanay.listening.model import check_speaker_enrolled
from yeanay.recording import RecordedStream, Recorder
from yeanay_ros.actions import ActionQueue

_MAX_RECENT_EVENTS = 100
_OVERLOAD_WARNING_SECONDS = 10  # of audio after an overload
_MAX_TRANSIT_SECONDS = 1  # of audio that may still be in transit when the robot stops speaking


class StampedEvent(NamedTuple):
    """An event with its id, and its start and end in seconds of ROS time."""

    id: int
    event: Event
    start: float
    end: float
    is_response: bool  # it closed a response window
    is_stop: bool  # also if an early stop has reported it
    credit: list[Credit]


class StampedStop(NamedTuple):
    """A stop, with its start and end in seconds of ROS time."""

    start: float
    end: float
    probability: float


class Outcome(NamedTuple):
    """The result of a response window, with the fields of yeanay_msgs/Outcome."""

    window: int
    reward: int
    event: int  # the id of the response, or 0


Result = StampedEvent | StampedStop | Outcome


class StreamOptions(NamedTuple):
    """The `Stream` properties of the same names. None selects the default."""

    threshold: float | None = None
    stop_threshold: float | None = None
    mute_tail: float | None = None


class _ResponseWindow(NamedTuple):
    id: int
    seconds: float
    deadline: float  # in ROS time, which advances even if the audio stops


class _UnmuteRequest(NamedTuple):
    time: float  # ROS time of the request
    position: float  # seconds of the stream at the request


class StreamSession:
    """Runs a `Stream` on ROS time, and replaces it when the audio restarts. Not thread-safe.

    Args:
        model: The initial model.
        get_time: Returns the ROS time in seconds.
        on_result: Called with each event, stop and outcome.
        actions: The robot's actions, which get the credit for its rewards.
    """

    def __init__(
        self,
        model: Model,
        get_time: Callable[[], float],
        on_result: Callable[[Result], None],
        actions: ActionQueue,
    ) -> None:
        self.stream = model.stream(16000, real_time=True)  # until the sample rate is known
        self.event_count = 0
        self._get_time, self._on_result = get_time, on_result
        self._default_mute_tail = self.stream.mute_tail
        self._options = StreamOptions()
        self._actions, self._assigner = actions, CreditAssigner()
        self._recorder: Recorder | None = None
        self._clock: TimestampSynchronizer | None = None
        self._early_stop_times: deque[float] = deque(maxlen=_MAX_RECENT_EVENTS)  # of the stream
        self._recent_events: deque[StampedEvent] = deque(maxlen=_MAX_RECENT_EVENTS)
        self._window_count = 0
        self._pending_windows: dict[int, _ResponseWindow] = {}  # by id; they have no outcome yet
        # The id of the response window for each of the stream's undecided windows, by the latter's
        # id. A response window has several if it was resumed after a gap.
        self._window_ids: dict[int, int] = {}
        self.overload_count = 0  # of all streams
        self._stream_overload_count = 0  # the current stream's part of `overload_count`
        self._overload_position = -math.inf  # seconds of the stream at its latest overload
        self._unmute_request: _UnmuteRequest | None = None

    @property
    def is_overloaded(self) -> bool:
        """Whether a recent utterance had to be classified without its transcript."""
        return self.stream.time - self._overload_position < _OVERLOAD_WARNING_SECONDS

    @property
    def recording_error(self) -> str:
        """Why the recording has stopped, or an empty string."""
        return (self._recorder and self._recorder.error) or ""

    def configure_stream(self, options: StreamOptions) -> None:
        self._options, mute_tail = options, options.mute_tail
        self.stream.threshold, self.stream.stop_threshold = (
            options.threshold,
            options.stop_threshold,
        )
        self.stream.mute_tail = self._default_mute_tail if mute_tail is None else mute_tail

    def set_delays(self, min_delay: float, max_delay: float) -> None:
        """Sets the range of delays for credit. A change discards the earlier actions."""
        if (min_delay, max_delay) != (self._assigner.min_delay, self._assigner.max_delay):
            self._create_assigner(min_delay, max_delay)

    def set_recorder(self, recorder: Recorder | None) -> None:
        """Closes the current recording. A new one needs a new stream, and so ends any utterance."""
        if recorder:
            self._report_events(self.stream.finish())
        if self._recorder:
            self._recorder.close()
        self._recorder = recorder
        if recorder:
            self._replace_stream(self.stream.model(), self.stream.rate, self.stream.time)
            self._create_assigner(self._assigner.min_delay, self._assigner.max_delay)

    def set_muted(self, muted: bool) -> None:
        """Mutes immediately, or unmutes from the first sample recorded after this call."""
        if muted or self._clock is None:
            self.stream.muted, self._unmute_request = muted, None
        elif self.stream.muted and self._unmute_request is None:
            self._unmute_request = _UnmuteRequest(self._get_time(), self.stream.time)

    def process_audio(self, clock: TimestampSynchronizer, chunks: Iterable[Chunk]) -> None:
        """Pushes `chunks`. A `clock` other than the previous call's starts a new stream."""
        if clock is not self._clock:
            self._set_clock(clock)
        for chunk in chunks:
            if isinstance(chunk, Gap):
                self._report_events(self.stream.skip(chunk.samples))
                self._resume_window()
            else:
                self._actions.transfer_actions(self._assigner, clock, self.stream.time)
                if self._unmute_request is not None:
                    chunk = chunk[self._push_until_unmuted(clock, chunk, self._unmute_request) :]
                self._report_events(self.stream.push(*split_playback(chunk)))
            self._close_expired_windows()

    def handle_stall(self) -> None:
        """Ends the open utterance, and closes the response windows that can get no more audio."""
        self._report_events(self.stream.finish())
        self._close_expired_windows()
        window = self._pending_windows.get(self._window_count)
        if window and self._get_time() >= window.deadline:
            self._close_windows_through(window.id)

    def close(self) -> None:
        """Reports the events that are still pending, and closes the windows and the recording."""
        self._report_events(self.stream.finish())
        self._close_windows_through(self._window_count)
        self.set_recorder(None)

    def open_response_window(self, seconds: float) -> int:
        """Opens a response window for `seconds`, and returns its id.

        An earlier window ends now, but still receives an utterance that has started in it.
        """
        if not 0 < seconds < math.inf:
            raise Error(f"seconds must be finite and above 0, got {seconds}")
        window = _ResponseWindow(self._window_count + 1, seconds, self._get_time() + seconds)
        self._window_ids[self.stream.expect(seconds)] = window.id
        self._pending_windows[window.id], self._window_count = window, window.id
        return window.id

    def teach_event(self, event_id: int, label: str, speaker: str | None) -> list[str]:
        """Adapts the model to a recent event; `event_id` 0 is the latest.

        Returns the messages of the lesson's conflicts with a phrase or an earlier lesson.
        """
        matches = [stamped for stamped in self._recent_events if event_id in (0, stamped.id)]
        if not matches:
            if not event_id:
                raise Error("event 0 means the latest event, but no utterance has been detected")
            raise Error(f"event {event_id} is not among the last {_MAX_RECENT_EVENTS} events")
        if speaker is None:
            check_speaker_enrolled(
                self.stream.model(), matches[-1].event, f"event {matches[-1].id}"
            )
        return self.stream.apply_lesson(matches[-1].event, label, speaker=speaker)

    def remove_speaker(self, speaker: str) -> None:
        """Removes `speaker` from the model, and their events from the recent events."""
        model = self.stream.model()
        self.stream.use(model.forget(speaker))
        removed_names = set(model.speakers) - set(self.stream.model().speakers)
        # An event from before the enrollment has no name, so it is classified again.
        retained = [
            stamped
            for stamped in self._recent_events
            if (stamped.event.speaker or model.classify(stamped.event).speaker) not in removed_names
        ]
        self._recent_events = deque(retained, _MAX_RECENT_EVENTS)

    def replace_model(self, model: Model) -> None:
        """Switches to an unrelated model, which has its own VAD and cannot learn earlier events."""
        self._replace_stream(model, self.stream.rate, self.stream.time)
        self._recent_events.clear()

    def _create_assigner(self, min_delay: float, max_delay: float) -> None:
        create = self._recorder.create_assigner if self._recorder else CreditAssigner
        self._assigner = create(min_delay, max_delay)

    def _set_clock(self, clock: TimestampSynchronizer) -> None:
        self._replace_stream(self.stream.model(), clock.rate, 0)
        self._clock = clock
        self._record_clock()
        self._assigner.clear()
        if self._unmute_request is not None:
            self._unmute_request = self._unmute_request._replace(position=0)

    def _replace_stream(self, model: Model, sample_rate: int, position: float) -> None:
        self._report_events(self.stream.finish())
        previous = self.stream
        create_stream = self._recorder.create_stream if self._recorder else Stream
        self.stream = create_stream(model, sample_rate, real_time=True)
        self._early_stop_times.clear()
        self._window_ids, self._stream_overload_count, self._overload_position = {}, 0, -math.inf
        self.stream.skip(round(position * sample_rate))
        self._record_clock()
        self.configure_stream(self._options)
        self.stream.muted = previous.muted
        self._resume_window()
        self._close_expired_windows()

    def _push_until_unmuted(
        self, clock: TimestampSynchronizer, samples: Samples, request: _UnmuteRequest
    ) -> int:
        """Pushes, still muted, the samples recorded before `request`, and returns their count."""
        position = self.stream.time
        muted_seconds = min(
            request.time - clock.time_at(position),
            request.position + _MAX_TRANSIT_SECONDS - position,
        )
        muted_count = min(max(round(muted_seconds * clock.rate), 0), len(samples))
        self._report_events(self.stream.push(*split_playback(samples[:muted_count])))
        if muted_count < len(samples):
            self.stream.muted, self._unmute_request = False, None
        return muted_count

    def _report_events(self, events: list[Event]) -> None:
        if new_overload_count := self.stream.overload_count - self._stream_overload_count:
            self.overload_count += new_overload_count
            self._stream_overload_count += new_overload_count
            self._overload_position = self.stream.time
        for event in events:
            assert self._clock is not None
            start, end = self._clock.time_at(event.start), self._clock.time_at(event.end)
            if event.is_stop:
                self._on_result(StampedStop(start, end, event.stop_probability))
            if not event.is_final:
                self._early_stop_times.append((event.start + event.end) / 2)
                continue
            self.event_count += 1
            is_stop = event.is_stop or any(
                event.start <= time <= event.end for time in self._early_stop_times
            )
            credit = self._assigner.assign_credit(event)
            window_id = self._pop_answered_window() if event.answer else 0
            is_response = window_id in self._pending_windows
            stamped = StampedEvent(
                self.event_count, event, start, end, is_response, is_stop, credit
            )
            self._recent_events.append(stamped)
            self._on_result(stamped)
            if is_response:
                self._close_windows_through(window_id - 1)
                del self._pending_windows[window_id]
                self._on_result(Outcome(window_id, event.reward, stamped.id))

    def _record_clock(self) -> None:
        if (clock := self._clock) and isinstance(self.stream, RecordedStream):
            position = self.stream.time
            origin = clock.time_at(position) - position
            self.stream.set_source_clock(origin, lambda time: clock.time_at(time) - origin)

    def _pop_answered_window(self) -> int:
        """Returns the response window of the next event that is an answer.

        Events are in time order, so it belongs to the stream's oldest window that has a reward.
        """
        stream_window_id = next(filter(self.stream.get_outcome, self._window_ids), 0)
        return self._window_ids.pop(stream_window_id, 0)

    def _resume_window(self) -> None:
        """After a gap or a restart, reopens the latest window for its remaining ROS time."""
        if window := self._pending_windows.get(self._window_count):
            # The remainder exceeds the window's length if the clock was set back.
            seconds = min(max(window.deadline - self._get_time(), 0), window.seconds)
            self._window_ids[self.stream.expect(seconds)] = window.id

    def _close_expired_windows(self) -> None:
        """Closes the windows that the stream has decided without a reward."""
        self._window_ids = {
            stream_window_id: window_id
            for stream_window_id, window_id in self._window_ids.items()
            if self.stream.get_outcome(stream_window_id) is None
        }
        undecided_ids = self._pending_windows.keys() & self._window_ids.values()
        self._close_windows_through(min(undecided_ids, default=self._window_count + 1) - 1)

    def _close_windows_through(self, last_id: int) -> None:
        """Reports the outcome 0 for each pending window whose id is at most `last_id`."""
        for window_id in [other for other in self._pending_windows if other <= last_id]:
            del self._pending_windows[window_id]
            self._on_result(Outcome(window_id, 0, 0))
