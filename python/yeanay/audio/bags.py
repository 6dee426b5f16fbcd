"""Reads the audio in ROS 1 and ROS 2 bags, through rosbags.

A header's stamp is the time of the message's first sample (of its last, for NAO). Without a usable
stamp, the receive time is used as the time of the last sample. MP3's codec delay is subtracted. A
simulated clock, at 0.05 to 1.4 times real time, changes the timestamps but not the samples. A
sample rate that is inconsistent with the timestamps is an error.
"""

import itertools
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from yeanay._core import Error
from yeanay.audio.excerpts import Excerpt
from yeanay.audio.mixer import ChannelSelection
from yeanay.audio.playback import PlaybackAligner
from yeanay.audio.raw import RawFormat
from yeanay.audio.ros_messages import (
    AUDIO_TYPES,
    INFO_TYPE,
    AudioTopic,
    PlaybackTopic,
    find_info_topic,
)
from yeanay.audio.source import ChunkIterator, Gap, Source, count_samples, slice_chunk
from yeanay.audio.timestamp_sync import TimestampSynchronizer
from yeanay.base.extras import require_extra

# ROS 2 stored no definitions in its bags before Iron. Two packages are named audio_common_msgs,
# and their types clash, so the nested types of AudioStamped have other names here.
_DEFINITIONS = {
    "audio_common_msgs/msg/AudioData": "uint8[] data",
    "audio_common_msgs/msg/AudioDataStamped": "std_msgs/Header header\nAudioData audio",
    "audio_common_msgs/msg/AudioInfo": "uint8 channels\nuint32 sample_rate\n"
    "string sample_format\nuint32 bitrate\nstring coding_format",
    "audio_common_msgs/msg/AudioStamped": "std_msgs/Header header\nparts/Audio audio",
    "parts/msg/Audio": "Data audio_data\nInfo info",
    "parts/msg/Data": "float32[] float32_data\nint32[] int32_data\nint16[] int16_data\n"
    "int8[] int8_data\nuint8[] uint8_data",
    "parts/msg/Info": "int32 format\nint32 channels\nint32 rate\nint32 chunk",
    "naoqi_bridge_msgs/msg/AudioBuffer": "std_msgs/Header header\nuint16 frequency\n"
    "uint8[] channel_map\nint16[] data",
}
_STANDARD_RATES = (8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 96000)


class BagTopics(NamedTuple):
    """The topics to read."""

    microphone: str | None  # None for the only audio topic other than `playback`
    playback: str | None
    playback_format: RawFormat


def is_bag(path: Path) -> bool:
    """Whether `path` is a bag file, a ROS 2 bag directory, or one of that directory's files."""
    return path.suffix.lower() in (".bag", ".db3", ".mcap") or os.path.isfile(  # noqa: PTH113
        path / "metadata.yaml"
    )


def open_bag(
    excerpt: Excerpt,
    names: BagTopics,
    raw_format: RawFormat,
    channel: ChannelSelection,
    exit_stack: ExitStack,
) -> Source:
    """Opens the topics. Time 0 is the bag's start, or the first sample if that is earlier."""
    with _wrap_bag_errors():
        bag = exit_stack.enter_context(_create_reader(Path(excerpt.path)))
        playback_name = names.playback and _select_audio_topic(
            bag, "--playback-topic", names.playback
        )
        name = _select_audio_topic(bag, "--topic", names.microphone, playback_name)
    topic = AudioTopic(
        raw_format,
        channel,
        epoch=bag.start_time,
        make_clock=lambda rate, time: TimestampSynchronizer(rate, offline=True, start=min(time, 0)),
    )
    if playback_name:
        playback = PlaybackTopic(names.playback_format, epoch=bag.start_time)
        chunks = _iter_chunks(bag, {name: topic, playback_name: playback})
        chunks = _add_playback(chunks, topic, playback.aligner)
    else:
        chunks = _iter_chunks(bag, {name: topic})
    if (first := next(chunks, None)) is None or (clock := topic.clock) is None:
        raise Error(f"{name} has no audio that can be decoded")
    _check_speed(clock, topic.is_rate_declared)
    excerpt_chunks = _ExcerptChunks(itertools.chain([first], chunks), clock, excerpt)
    seconds = min(bag.duration / 1e9, excerpt.end or math.inf) - excerpt.start
    return Source(
        clock.rate,
        iter(excerpt_chunks),
        seconds,
        bag.start_time / 1e9 + excerpt_chunks.start,
        excerpt_chunks.time_at,
    )


@contextmanager
def _wrap_bag_errors() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:  # rosbags does not wrap the errors of SQLite or decompressors
        reason = " ".join(str(error).split()) or type(error).__name__
        raise Error(f"not a ROS bag that can be read ({reason})") from error


def _create_reader(path: Path) -> Any:
    with require_extra("ros"):
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    types = get_typestore(Stores.ROS2_HUMBLE)
    for name, fields in _DEFINITIONS.items():
        types.register(get_types_from_msg(fields, name))
    return AnyReader([path], default_typestore=types)


def _select_audio_topic(
    bag: Any, option: str, requested: str | None, playback: str | None = None
) -> str:
    topics = [name for name, topic in bag.topics.items() if topic.msgtype in AUDIO_TYPES]
    if not topics:
        types = ", ".join(PurePosixPath(name).name for name in AUDIO_TYPES)
        raise Error(f"the bag has no topic of an audio type: {types}")
    if playback:
        topics = [
            n for n in topics if n.removesuffix("_stamped") != playback.removesuffix("_stamped")
        ]
        if not topics:
            raise Error(f"the bag has no audio topic other than the playback, {playback}")
    if requested is None:
        # The capture node publishes the same audio twice.
        candidates = [name for name in topics if f"{name}_stamped" not in topics]
    else:
        candidates = [name for name in topics if name.strip("/") == requested.strip("/")]
    if len(candidates) != 1:
        problem = (
            "the bag has several audio topics" if requested is None else f"no audio on {requested}"
        )
        raise Error(f"{problem}; choose with {option}: {', '.join(topics)}")
    return candidates[0]


def _find_info_connections(bag: Any, topic: str) -> list[Any]:
    if not bag.topics[topic].msgtype.startswith("audio_common_msgs/msg/AudioData"):
        return []
    infos = {name: t for name, t in bag.topics.items() if t.msgtype == INFO_TYPE}
    name = find_info_topic(topic, infos)
    return list(infos[name].connections) if name else []


def _iter_chunks(bag: Any, topics: dict[str, AudioTopic]) -> ChunkIterator:
    """Passes the messages to their decoders in time order, and yields the decoders' chunks."""
    try:
        with _wrap_bag_errors():
            infos = {name: _find_info_connections(bag, name) for name in topics}
            # The first AudioInfo also applies to audio that was recorded before it.
            first_infos = [itertools.islice(bag.messages(c), 1) for c in infos.values() if c]
            names = {*topics, *(c.topic for c in itertools.chain(*infos.values()))}
            messages = bag.messages([c for c in bag.connections if c.topic in names])
            for connection, recorded_ns, raw in itertools.chain(*first_infos, messages):
                message = bag.deserialize(raw, connection.msgtype)
                if connection.msgtype != INFO_TYPE:
                    arrival_time = (recorded_ns - bag.start_time) / 1e9
                    yield from topics[connection.topic].push(message, arrival_time)
                    continue
                for name, topic in topics.items():
                    if connection in infos[name]:
                        topic.set_info(message)
    except Error:
        for topic in topics.values():
            yield from topic.flush()  # the audio before the error
        raise
    for topic in topics.values():
        yield from topic.flush()


def _add_playback(
    chunks: ChunkIterator, microphone: AudioTopic, aligner: PlaybackAligner
) -> ChunkIterator:
    """The microphone's synchronizer buffers seconds of audio, so the playback is already read."""
    for chunk in chunks:
        assert microphone.clock is not None
        yield from aligner.push(microphone.clock, [chunk]) + aligner.flush()


def _check_speed(clock: TimestampSynchronizer, is_rate_declared: bool) -> None:
    """Rejects a clock speed that suggests a wrong sample rate rather than a simulated clock."""
    measured_rate = clock.rate / max(clock.speed, 1e-6)
    min_speed, max_speed = (0.05, 1.4) if is_rate_declared else (0.7, 1.25)
    matching_rates = [
        r for r in _STANDARD_RATES if r != clock.rate and abs(measured_rate / r - 1) < 0.005
    ]
    if not min_speed < clock.speed < max_speed or (matching_rates and not is_rate_declared):
        problem = "too little audio for the" if clock.speed > 1 else "more audio than"
        raise Error(
            f"there is {problem} time on the clock, {measured_rate:.0f} samples per second instead "
            f"of {clock.rate}: check rate, channels and format"
        )


class _ExcerptChunks:
    """The chunks within an excerpt whose times are on the bag's clock."""

    def __init__(
        self, chunks: ChunkIterator, clock: TimestampSynchronizer, excerpt: Excerpt
    ) -> None:
        self._chunks, self._clock, self._excerpt = chunks, clock, excerpt
        self._origin = clock.time_at(0)
        self.start = self._origin + excerpt.start
        self._skipped = 0  # samples

    def time_at(self, seconds: float) -> float:
        return self._clock.time_at(seconds + self._skipped / self._clock.rate) - self.start

    def __iter__(self) -> ChunkIterator:
        if not self._excerpt.start and self._excerpt.end is None:
            yield from self._chunks
            return
        position, time = 0, 0.0
        for chunk in self._chunks:
            size, rate = count_samples(chunk), self._clock.rate
            time = self._clock.time_at(position / rate) - self._origin
            samples_per_second = rate / (
                1 if isinstance(chunk, Gap) else max(self._clock.speed, 1e-6)
            )
            first = (
                0
                if position > self._skipped
                else round((self._excerpt.start - time) * samples_per_second)
            )
            last = round(min(((self._excerpt.end or math.inf) - time) * samples_per_second, size))
            first = min(max(first, 0), size)
            self._skipped, position = self._skipped + first, position + size
            if first < last:
                yield slice_chunk(chunk, first, last)
            if last < size:
                return
        if position == self._skipped:
            raise Error(f"the file is only {time:.1f} s long")
