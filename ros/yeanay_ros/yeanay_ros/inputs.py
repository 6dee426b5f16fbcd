"""Audio inputs: a topic or a microphone. Both invoke their callback on the executor's thread."""

import functools
import queue
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rclpy.node import Node

from yeanay import Error
from yeanay.audio import Gap, Samples
from yeanay.audio.microphone import Microphone, refresh_devices
from yeanay.audio.mixer import select_channels
from yeanay.audio.playback import PlaybackAligner
from yeanay.audio.raw import RawFormat
from yeanay.audio.ros_messages import (
    AUDIO_TYPES,
    INFO_TYPE,
    AudioTopic,
    PlaybackTopic,
    find_info_topic,
)
from yeanay.audio.source import Chunk
from yeanay.audio.timestamp_sync import TimestampSynchronizer
from yeanay_ros.settings import Settings
from yeanay_ros.subscriptions import MatchedSubscription

AudioCallback = Callable[[TimestampSynchronizer, list[Chunk]], None]

_RESTART_SECONDS = 0.15  # a message after a longer interval may come from a new publisher
_DETECTION_TIMEOUT_SECONDS = 2
_RETRY_SECONDS = 2
_MAX_QUEUED_CALLS = 500


def get_ros_seconds(node: Node) -> float:
    """Returns the node's current ROS time in seconds."""
    return node.get_clock().now().nanoseconds / 1e9


class AudioInput:
    """A source that passes chunks and gaps, with their clock, to `callback`.

    Attributes:
        name: The topic or device, for diagnostics.
        frame_id: The microphone's coordinate frame.
        error: Why the input cannot be read at present, or an empty string.
        restart_count: How often a new stream has replaced an earlier one.
    """

    def __init__(self, node: Node, settings: Settings, callback: AudioCallback) -> None:
        self.name = ""
        self.frame_id = settings.frame_id
        self.error = ""
        self.restart_count = 0
        self._node, self._settings, self._callback = node, settings, callback

    @property
    def is_detecting_format(self) -> bool:
        """Whether the first messages are still arriving. `flush` would take MP3 for raw samples."""
        return False

    def update(self) -> None:
        """Processes changes of the source. Call it several times a second."""
        raise NotImplementedError

    def flush(self) -> None:
        """Delivers buffered audio. Call it while the input is stalled."""
        raise NotImplementedError

    def close(self) -> None:
        """Releases the subscriptions or the device."""
        raise NotImplementedError

    def get_details(self) -> dict[str, Any]:
        """Returns key-value pairs for /diagnostics."""
        return {"source": self.name, "restarts": self.restart_count}

    @contextmanager
    def _capture_errors(self) -> Iterator[None]:
        """Stores an `Error` in `error`, with command-line options reworded as ROS parameters."""
        try:
            yield
        except Error as error:
            message = str(error).replace("--playback-rate", "the parameter playback_rate")
            self.error = re.sub(r"--(rate|channels?|format)\b", r"the parameter \1", message)

    def _emit_chunks(self, clock: TimestampSynchronizer | None, chunks: list[Chunk]) -> None:
        if clock and chunks:
            self.error = ""
            self._callback(clock, chunks)


class TopicInput(AudioInput):
    """Reads a topic. A new publisher starts a new stream, since its rate and clock may differ."""

    def __init__(self, node: Node, settings: Settings, callback: AudioCallback) -> None:
        super().__init__(node, settings, callback)
        self.name = node.resolve_topic_name(topic := self._get_topic())
        self._audio = MatchedSubscription(node, topic, AUDIO_TYPES, self._on_audio)
        self._info: MatchedSubscription | None = None
        self._last_info: Any = None  # the latest AudioInfo message
        self._last_info_publisher_ids: set[bytes] = set()  # one of these sent it
        self._decoder = self._create_decoder()
        self._last_message_time = 0.0  # on the monotonic clock

    @property
    def is_detecting_format(self) -> bool:
        idle_seconds = time.monotonic() - self._last_message_time
        return self._decoder.layout is None and idle_seconds < _DETECTION_TIMEOUT_SECONDS

    def update(self) -> None:
        with self._capture_errors():
            previous_ids = self._audio.publisher_ids
            self._audio.update()
            self._update_info_subscription()
            if self._audio.publisher_ids - previous_ids:
                self._reset_stream()

    def flush(self) -> None:
        with self._capture_errors():
            chunks = self._decoder.flush()
            self._emit_chunks(self._decoder.clock, chunks)

    def close(self) -> None:
        for subscription in filter(None, [self._audio, self._info]):
            subscription.close()

    def get_details(self) -> dict[str, Any]:
        details = super().get_details() | {"publishers": len(self._audio.publisher_ids)}
        if self._audio.type_name:
            reliability = "reliable" if self._audio.is_reliable else "best effort"
            details |= {"type": self._audio.type_name, "reliability": reliability}
        if (layout := self._decoder.layout) and layout.rate:
            details["rate"] = layout.rate
        return details

    def _get_topic(self) -> str:
        return self._settings.topic

    def _create_decoder(self) -> AudioTopic:
        settings = self._settings
        layout = RawFormat(
            settings.rate or None, settings.channels or None, settings.format or None
        )
        channels = select_channels(settings.channel or None, settings.playback_channel or None)
        return AudioTopic(layout, channels)

    def _update_info_subscription(self) -> None:
        """Subscribes to the AudioInfo topic, if the audio messages do not state their format."""
        if not self._audio.type_name.startswith("audio_common_msgs/msg/AudioData"):
            return
        if self._info is None:
            topics = self._node.get_topic_names_and_types()
            info_topic = find_info_topic(
                self.name, [name for name, type_names in topics if INFO_TYPE in type_names]
            )
            if info_topic is None:
                return
            # audio_capture latches its AudioInfo, and repeats it only every 5 s.
            self._info = MatchedSubscription(
                self._node, info_topic, [INFO_TYPE], self._on_info, receive_latched=True
            )
        self._info.update()

    def _reset_stream(self) -> None:
        """Starts a new decoder. It keeps the last AudioInfo unless that has a new publisher too."""
        self.flush()
        self.restart_count += self._decoder.clock is not None
        self._decoder, self.error = self._create_decoder(), ""
        if (
            self._last_info
            and self._info
            and self._info.publisher_ids <= self._last_info_publisher_ids
        ):
            self._decoder.set_info(self._last_info)

    def _on_info(self, message: Any) -> None:
        self.update()
        assert self._info is not None
        self._last_info, self._last_info_publisher_ids = message, self._info.publisher_ids
        self._decoder.set_info(message)

    def _on_audio(self, message: Any) -> None:
        arrival_time = get_ros_seconds(self._node)
        previous_time, self._last_message_time = self._last_message_time, time.monotonic()
        if self._last_message_time - previous_time > _RESTART_SECONDS:
            self.update()
        if hasattr(message, "header"):
            self.frame_id = message.header.frame_id or self._settings.frame_id
        with self._capture_errors():
            chunks = self._decoder.push(message, arrival_time)
            self._emit_chunks(self._decoder.clock, chunks)


class PlaybackInput(TopicInput):
    """Reads the topic that the loudspeaker plays into `aligner`, and ~/clear_playback."""

    def __init__(self, node: Node, settings: Settings) -> None:
        self.aligner = PlaybackAligner()
        self._message_count = 0
        super().__init__(node, settings, lambda *_: None)
        self._clear_subscription = MatchedSubscription(
            node,
            node.resolve_topic_name("~/clear_playback"),
            ["std_msgs/msg/Empty"],
            lambda _: self.aligner.clear_playback(get_ros_seconds(node)),
        )

    def update(self) -> None:
        super().update()
        with self._capture_errors():
            self._clear_subscription.update()

    def close(self) -> None:
        super().close()
        self._clear_subscription.close()

    def get_details(self) -> dict[str, Any]:
        return {"playback": self.name, "playback messages": self._message_count}

    def _get_topic(self) -> str:
        return self._settings.playback_topic

    def _create_decoder(self) -> AudioTopic:
        return PlaybackTopic(RawFormat(self._settings.playback_rate or None), self.aligner)

    def _on_audio(self, message: Any) -> None:
        self.error, self._message_count = "", self._message_count + 1
        super()._on_audio(message)


class MicrophoneInput(AudioInput):
    """Reads a device on a thread, which reopens it if it fails or is missing."""

    def __init__(self, node: Node, settings: Settings, callback: AudioCallback) -> None:
        super().__init__(node, settings, callback)
        self.name = "the microphone"
        self._clock: TimestampSynchronizer | None = None
        self._closed = threading.Event()
        self._calls: queue.Queue[Callable[[], None]] = queue.Queue(_MAX_QUEUED_CALLS)
        self._guard_condition = node.create_guard_condition(self.update)
        self._thread = threading.Thread(target=self._run_capture_loop, daemon=True)
        self._thread.start()

    def update(self) -> None:
        for _ in range(self._calls.qsize()):
            with self._capture_errors():
                self._calls.get()()

    def flush(self) -> None:
        with self._capture_errors():
            self._emit_chunks(self._clock, self._clock.flush() if self._clock else [])

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._node.destroy_guard_condition(self._guard_condition)

    def _run_capture_loop(self) -> None:
        settings = self._settings
        options = settings.device or None, settings.channel or None, settings.rate or None
        while not self._closed.is_set():
            try:
                refresh_devices()
                with Microphone(
                    *options, playback_channel=settings.playback_channel or None
                ) as microphone:
                    self._read_microphone(microphone)
            except Error as error:
                self._enqueue_call(self._on_error, error)
                self._closed.wait(_RETRY_SECONDS)

    def _read_microphone(self, microphone: Microphone) -> None:
        sample_rate = microphone.source.rate
        self._enqueue_call(self._on_open, microphone.device.name, sample_rate)
        for chunk in microphone.source.pieces:
            if self._closed.is_set():
                return
            if not isinstance(chunk, Gap):  # the synchronizer infers gaps from the timestamps
                start_time = get_ros_seconds(self._node) - len(chunk) / sample_rate
                self._enqueue_call(self._on_audio, start_time, chunk)

    def _enqueue_call(self, function: Callable[..., None], *arguments: Any) -> None:
        """Schedules a call on the executor. A full queue blocks, and the device then overflows."""
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._calls.put(functools.partial(function, *arguments), timeout=0.1)
                self._guard_condition.trigger()
                return

    def _on_open(self, device_name: str, sample_rate: int) -> None:
        self.flush()
        self.restart_count += self._clock is not None
        self.name, self._clock = device_name, TimestampSynchronizer(sample_rate)

    def _on_audio(self, start_time: float, samples: Samples) -> None:
        assert self._clock is not None
        self._emit_chunks(self._clock, self._clock.push(start_time, samples))

    def _on_error(self, error: Error) -> None:
        raise error
