"""Decodes the audio in ROS messages, live or from a bag.

Message types are identified by their fields, so objects from rclpy and from rosbags both work.
"""

from collections.abc import Callable, Collection
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from yeanay._core import Error
from yeanay.audio.arrays import Samples
from yeanay.audio.containers import ID3_TAG, MP3_SYNC
from yeanay.audio.mixer import ChannelSelection
from yeanay.audio.playback import PlaybackAligner, create_resampler
from yeanay.audio.raw import PLAYBACK_ADVICE, RAW_ADVICE, RawDecoder, RawFormat
from yeanay.audio.source import Chunk, Gap
from yeanay.audio.timestamp_sync import TimestampSynchronizer
from yeanay.base.extras import require_extra

AUDIO_TYPES = (
    "audio_common_msgs/msg/AudioData",
    "audio_common_msgs/msg/AudioDataStamped",
    "audio_common_msgs/msg/AudioStamped",
    "naoqi_bridge_msgs/msg/AudioBuffer",
)
INFO_TYPE = "audio_common_msgs/msg/AudioInfo"

_MAX_STAMP_OFFSET_SECONDS = 10
# AudioStamped has a field for each type of sample, and fills one.
_SAMPLE_FIELDS = {
    "int16_data": ("<i2", "S16LE"),
    "float32_data": ("<f4", "F32LE"),
    "int32_data": ("<i4", "S32LE"),
    "int8_data": ("i1", "S8"),
    "uint8_data": ("u1", "U8"),
}


class _Payload(NamedTuple):
    data: bytes
    arrival_time: float | None
    stamp: float | None
    layout: RawFormat | None = None  # if the message declares it
    is_stamped_at_end: bool = False


class AudioTopic:
    """Converts the messages of one topic to a stream of mono chunks and gaps.

    The stream has the sample rate of the first audio; later audio is resampled to it.

    Args:
        layout: The format of the audio. It overrides an AudioInfo, but not a message's own format.
        channel: As in `ChannelMixer`.
        epoch: The ROS time in nanoseconds from which all times are counted, in seconds.
        make_clock: Creates `clock` from the sample rate and the time of the first sample.

    Attributes:
        clock: Has the stream's sample rate and timestamps; None until audio has been decoded.
        layout: The format of the latest audio.
        is_rate_declared: Whether the sample rate came from the publisher instead of the user.
    """

    def __init__(
        self,
        layout: RawFormat | None = None,
        channel: ChannelSelection = None,
        *,
        epoch: int = 0,
        make_clock: Callable[[int, float], TimestampSynchronizer] = lambda rate, _: (
            TimestampSynchronizer(rate)
        ),
    ) -> None:
        self.clock: TimestampSynchronizer | None = None
        self.layout: RawFormat | None = None
        self.is_rate_declared = False
        self._user_format, self._channel = layout or RawFormat(), channel
        self._epoch, self._make_clock = epoch, make_clock
        self._info: Any = None
        self._undetected: list[_Payload] = []
        self._resample: Callable[[Samples], Samples] | None = None
        self._invalid_count = 0  # samples that are still to be dropped after a gap

    def set_info(self, info: Any) -> None:
        """Sets the AudioInfo for later messages. If it is invalid, `push` raises `Error`."""
        self._info = info

    def push(self, message: Any, arrival_time: float | None = None) -> list[Chunk]:
        """Decodes `message`, and returns the chunks that are ready.

        `arrival_time` is required unless the message has a reliable stamp. After an `Error`, such
        as for raw samples of unknown rate, later messages are still accepted.
        """
        payload = _extract_payload(message, arrival_time, self._epoch)
        if not payload.data:
            return []
        if layout := payload.layout or (self._info and _merge_info(self._info, self._user_format)):
            self._undetected.clear()
            return self._decode_payload(payload, layout)
        self._undetected.append(payload)
        return self._detect_format(is_last=False)

    def flush(self) -> list[Chunk]:
        """Returns the buffered chunks, for when messages have stopped. More may be pushed later."""
        chunks = self._detect_format(is_last=True) if self._undetected else []
        return chunks + (self._extend_gaps(self.clock.flush()) if self.clock else [])

    def _detect_format(self, is_last: bool) -> list[Chunk]:
        """Distinguishes MP3 from raw samples if no format is declared, and decodes the backlog."""
        layout = self.layout or self._user_format
        if self.layout is None and layout.format is None:
            is_mp3 = _detect_mp3(b"".join(payload.data for payload in self._undetected))
            if is_mp3 is None and not is_last:
                return []
            layout = RawFormat(format="mp3") if is_mp3 else layout
        pending, self._undetected = self._undetected, []
        return [chunk for payload in pending for chunk in self._decode_payload(payload, layout)]

    def _decode_payload(self, payload: _Payload, layout: RawFormat) -> list[Chunk]:
        if layout != self.layout:
            self._codec, self._resample = _create_decoder(layout, self._channel), None
            self.layout = layout
            is_declared = payload.layout or (self._info and not self._user_format.rate)
            self.is_rate_declared = bool(is_declared or layout.is_mp3)
        if not len(samples := self._codec.decode(payload.data)):
            return []
        return self._synchronize_samples(payload, samples)

    def _synchronize_samples(self, payload: _Payload, samples: Samples) -> list[Chunk]:
        rate, speed = self._codec.rate, min(self.clock.speed, 1) if self.clock else 1
        time = _compute_start_time(payload, speed * len(samples) / rate) - self._codec.DELAY / rate
        self.clock = self.clock or self._make_clock(rate, time)
        self._resample = self._resample or create_resampler(rate, self.clock.rate)
        samples = self._resample(samples)
        is_stamped = _get_usable_stamp(payload) is not None
        return self._extend_gaps(self.clock.push(time, samples, is_stamped)) if len(samples) else []

    def _extend_gaps(self, chunks: list[Chunk]) -> list[Chunk]:
        """Adds the codec's delay to each gap, since that much output depends on lost data."""
        result: list[Chunk] = []
        for chunk in chunks:
            if isinstance(chunk, Gap):
                extension = max(self._codec.DELAY - self._invalid_count, 0)
                result.append(Gap(chunk.samples + extension))
                self._invalid_count += extension
                continue
            if len(valid := chunk[self._invalid_count :]):
                result.append(valid)
            self._invalid_count -= len(chunk) - len(valid)
        return result


class PlaybackTopic(AudioTopic):
    """Decodes the messages that are sent to a loudspeaker into `aligner`, and returns no chunks.

    A message starts to play at its stamp, or else on arrival.
    """

    def __init__(
        self, layout: RawFormat, aligner: PlaybackAligner | None = None, *, epoch: int = 0
    ) -> None:
        super().__init__(layout, epoch=epoch)
        self.aligner = aligner or PlaybackAligner()

    def push(self, message: Any, arrival_time: float | None = None) -> list[Chunk]:
        try:
            return super().push(message, arrival_time)
        except Error as error:
            raise Error(f"playback: {error}".replace(RAW_ADVICE, PLAYBACK_ADVICE)) from error

    def _synchronize_samples(self, payload: _Payload, samples: Samples) -> list[Chunk]:
        rate, is_stamped = self._codec.rate, _get_usable_stamp(payload) is not None
        time = _compute_start_time(payload, len(samples) / rate if is_stamped else 0)
        self.aligner.add_playback(time, is_stamped, samples, rate)
        return []


def find_info_topic(topic: str, infos: Collection[str]) -> str | None:
    """Returns the AudioInfo topic named after `topic`, or else the only one in its namespace."""
    names = [name for name in infos if name == f"{topic.removesuffix('_stamped')}_info"]
    names = names or [n for n in infos if PurePosixPath(n).parent == PurePosixPath(topic).parent]
    return names[0] if len(names) == 1 else None


def _merge_info(info: Any, user_format: RawFormat) -> RawFormat:
    coding = info.coding_format.lower()
    is_raw = coding in ("", "wave", "wav", "raw", "pcm")
    return RawFormat(
        user_format.rate or info.sample_rate or None,
        user_format.channels or info.channels or None,
        user_format.format or ((info.sample_format or "S16LE") if is_raw else coding),
    )


def _detect_mp3(data: bytes) -> bool | None:
    """None if more bytes are needed. Raw samples can start like a frame, so several are checked."""
    if len(data) < 2:
        return None
    if not MP3_SYNC.match(data):
        return bool(ID3_TAG.match(data))
    with require_extra("ros"):
        from yeanay.audio.ffmpeg import detect_mp3

    return detect_mp3(data)


def _create_decoder(layout: RawFormat, channel: ChannelSelection) -> Any:
    if layout.is_mp3:
        with require_extra("ros"):
            from yeanay.audio.ffmpeg import Mp3Decoder

        return Mp3Decoder(channel)
    if layout.rate is None:
        raise Error(f"the topic has no AudioInfo: {RAW_ADVICE}")
    return RawDecoder(layout, channel)


def _extract_payload(message: Any, arrival_time: float | None, epoch: int) -> _Payload:
    stamp = None
    if hasattr(message, "header"):
        stamp = (message.header.stamp.sec * 10**9 + message.header.stamp.nanosec - epoch) / 1e9
    if hasattr(message, "frequency"):  # NAO's driver stamps a buffer once it is full
        channel_map = message.channel_map if hasattr(message, "channel_map") else message.channelMap
        layout = RawFormat(message.frequency, len(channel_map) or 1, "S16LE")
        return _Payload(_as_bytes(message.data, "<i2"), arrival_time, stamp, layout, True)
    audio = getattr(message, "audio", message)
    if hasattr(audio, "data"):
        return _Payload(_as_bytes(audio.data, "u1"), arrival_time, stamp)
    if not hasattr(audio, "audio_data"):
        raise Error(f"{type(message).__name__} is not one of {', '.join(AUDIO_TYPES)}")
    for field, (dtype, name) in _SAMPLE_FIELDS.items():
        if len(values := getattr(audio.audio_data, field, ())):
            layout = RawFormat(audio.info.rate, audio.info.channels or 1, name)
            return _Payload(_as_bytes(values, dtype), arrival_time, stamp, layout)
    return _Payload(b"", arrival_time, stamp)


def _as_bytes(values: Any, dtype: str) -> bytes:
    return values if isinstance(values, bytes) else np.asarray(values, dtype).tobytes()


def _get_usable_stamp(payload: _Payload) -> float | None:
    """A stamp far from the arrival time is unset or on another clock, and is ignored."""
    stamp, arrival_time = payload.stamp, payload.arrival_time
    if stamp is None or arrival_time is None:
        return stamp
    return stamp if abs(stamp - arrival_time) < _MAX_STAMP_OFFSET_SECONDS else None


def _compute_start_time(payload: _Payload, seconds: float) -> float:
    """Returns the time of the first sample of a payload that arrived `seconds` after it."""
    if (stamp := _get_usable_stamp(payload)) is not None:
        return stamp - seconds if payload.is_stamped_at_end else stamp
    if payload.arrival_time is None:
        raise Error("a message without a header needs arrival_time")
    return payload.arrival_time - seconds
