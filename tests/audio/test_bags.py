"""ROS 1 and ROS 2 bags, as recorded from audio_common's capture node."""

import sqlite3
from types import SimpleNamespace

import av
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import yeanay
from helpers.cli import (
    assert_near,
    encode_with_ffmpeg,
    get_expected_events,
    get_times,
    make_environment_without,
    parse_events,
)
from helpers.speech import make_short_pcm
from yeanay.audio import open_audio, read

EPOCH = 1_700_000_000
PACKAGE = "audio_common_msgs/msg/"
DEFINITIONS = {
    "AudioData": "uint8[] data",
    "AudioDataStamped": "std_msgs/Header header\naudio_common_msgs/AudioData audio",
    "AudioInfo": "uint8 channels\nuint32 sample_rate\nstring sample_format\nuint32 bitrate\n"
    "string coding_format",
}
WHISPER = {
    PACKAGE + "AudioData": "float32[] float32_data\nint32[] int32_data\nint16[] int16_data\n"
    "int8[] int8_data\nuint8[] uint8_data",
    PACKAGE + "AudioInfo": "int32 format\nint32 channels\nint32 rate\nint32 chunk",
    PACKAGE + "Audio": "AudioData audio_data\nAudioInfo info",
    PACKAGE + "AudioStamped": "std_msgs/Header header\nAudio audio",
}
NAO = {
    "naoqi_bridge_msgs/msg/AudioBuffer": "std_msgs/Header header\nuint16 frequency\n"
    "uint8[] channel_map\nint16[] data"
}


def make_raw_chunks(samples=None, rate=16000, start=2.0):
    """(time of the first sample, time of recording, bytes) for every 50 ms."""
    samples, step = make_short_pcm(rate) if samples is None else samples, rate // 20
    blocks = {start + i / rate: samples[i : i + step] for i in range(0, len(samples), step)}
    return [(time, time + len(block) / rate, block.tobytes()) for time, block in blocks.items()]


def write_messages(path, definitions, make_message, chunks):
    """A ROS 2 bag whose /audio has the last type defined."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, definition in definitions.items():
        store.register(get_types_from_msg(definition, name))
    types = SimpleNamespace(**{name.split("/")[-1]: kind for name, kind in store.types.items()})
    with rosbag2.Writer(path, version=8) as bag:
        connection = bag.add_connection("/audio", name, typestore=store)
        for start, end, data in chunks:
            message = make_message(types, start, end, np.frombuffer(data, np.int16))
            recorded = EPOCH * 10**9 + round((end + 0.004) * 1e9)
            bag.write(connection, recorded, store.serialize_cdr(message, name))
    return path


def make_header(types, time):
    return types.Header(types.Time(*divmod(EPOCH * 10**9 + round(time * 1e9), 10**9)), "")


def drop_definitions(path):
    with sqlite3.connect(next(path.glob("*.db3"))) as database:
        database.execute("DROP TABLE message_definitions")
        database.execute("UPDATE schema SET schema_version = 3")
    database.close()


def make_mp3_chunks(directory):
    with av.open(encode_with_ffmpeg(directory / "a.mp3", "libmp3lame", 16000)) as file:
        frames = [bytes(packet) for packet in file.demux() if packet.size]
    return [(2 + 0.036 * n, 2 + 0.036 * (n + 1), frame) for n, frame in enumerate(frames)]


def write_bag(path, topics, info=None):
    """The bag starts at EPOCH. A topic whose name ends in "stamped" gets headers."""
    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    for name, definition in DEFINITIONS.items():
        store.register(get_types_from_msg(definition, PACKAGE + name))
    types = {name.split("/")[-1]: kind for name, kind in store.types.items()}
    types["Time"] = store.types["builtin_interfaces/msg/Time"]
    messages = [(0, "/action", types["String"]("wave"))]
    if info:
        messages.append((1, "/audio_info", types["AudioInfo"](*info[:3], 192, info[3])))
    for topic, chunks in topics.items():
        for stamp, recorded, data in chunks:
            message = types["AudioData"](np.frombuffer(data, np.uint8))
            if topic.endswith("stamped"):
                time = types["Time"](*divmod(EPOCH * 10**9 + round(stamp * 1e9), 10**9))
                make_header = types["Header"](*[0] * is_ros1, time, "microphone")
                message = types["AudioDataStamped"](make_header, message)
            messages.append((recorded, topic, message))
    storage = rosbag2.StoragePlugin["MCAP" if path.name == "mcap" else "SQLITE3"]
    bag = (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=8, storage_plugin=storage)
    )
    serialise, connections = store.serialize_ros1 if is_ros1 else store.serialize_cdr, {}
    with bag:
        for time, topic, message in sorted(messages, key=lambda message: message[0]):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, kind, typestore=store)
            bag.write(
                connections[topic], EPOCH * 10**9 + round(time * 1e9), serialise(message, kind)
            )
    return path


def listen_to_bag(path, **options):
    return [event.to_dict() for event in yeanay.load().listen(open_audio(path, **options))]


@pytest.mark.parametrize("name", ["run.bag", "sqlite", "mcap"])
@pytest.mark.parametrize("topic", ["/audio", "/audio_stamped"])
def test_raw_audio_is_timed_by_the_bag_clock(tmp_path, name, topic):
    stereo = np.stack([make_short_pcm(48000)] * 2, axis=1)
    path = write_bag(
        tmp_path / name, {topic: make_raw_chunks(stereo, 48000)}, (2, 48000, "S16LE", "wave")
    )
    for file in [path, *path.glob("*.db3"), *path.glob("*.mcap")]:
        events = listen_to_bag(file, topic=topic)
        assert get_times(events) == assert_near(get_expected_events(48000), 2, within=1e-3)
        assert [e["score"] for e in events] == [e["score"] for e in get_expected_events(48000)]
    assert np.ravel(yeanay.speech(path)).tolist() == assert_near(get_expected_events(), 2)


@pytest.mark.parametrize("info", [None, (1, 16000, "S16LE", "mp3")])
def test_mp3_is_decoded_with_or_without_audio_info(tmp_path, info):
    path = write_bag(tmp_path / "run.bag", {"/audio": make_mp3_chunks(tmp_path)}, info)
    for options in ({}, {"rate": 16000}):
        samples, rate = read(open_audio(path, **options))
        assert np.corrcoef(samples[2 * rate : 6 * rate], make_short_pcm()[: 4 * rate])[0, 1] > 0.95


@pytest.mark.parametrize("coding", ["wave", "mp3"])
def test_lost_messages_do_not_move_later_events(cli, tmp_path, coding):
    first, second, third = get_expected_events()
    chunks = make_mp3_chunks(tmp_path) if coding == "mp3" else make_raw_chunks()
    chunks = [c for c in chunks if not second["start"] - 0.1 < c[0] - 2 < second["end"] + 0.1]
    del chunks[int((first["start"] + 0.3) / (chunks[1][0] - 2))]  # within an utterance
    path = write_bag(tmp_path / "run.bag", {"/audio": chunks}, (1, 16000, "S16LE", coding))
    process = cli("listen", path, "--topic", "audio", "--json")
    events = parse_events(process.stdout)
    assert get_times(events) == assert_near([first, third], 2)
    assert events[1]["end_stamp"] == pytest.approx(EPOCH + events[1]["end"], abs=1e-3)
    assert "s of audio were lost, in 2 gaps" in process.stderr


def test_delayed_messages_cause_no_gap(tmp_path):
    random, chunks, recorded = np.random.default_rng(0), [], 0
    for index, (stamp, due_time, data) in enumerate(make_raw_chunks()):
        recorded = max(
            recorded + 1e-6, due_time + (1.0 if index == 15 else random.exponential(0.01))
        )
        chunks.append((stamp, recorded, data))
    unstamped = [(-EPOCH, *chunk[1:]) for chunk in chunks]
    path = write_bag(tmp_path / "run.bag", {"/audio": chunks, "/audio_stamped": unstamped})
    for topic in ("/audio", "/audio_stamped"):
        events = listen_to_bag(path, topic=topic, rate=16000)
        assert get_times(events) == assert_near(get_expected_events(), 2, within=0.01)
        assert [e["score"] for e in events] == [e["score"] for e in get_expected_events()]


@pytest.mark.parametrize("speed", [0.9995, 1.0005])
def test_sound_card_drift_is_corrected(tmp_path, speed):
    seconds = [np.full(8000, second, np.int16).tobytes() for second in range(600)]
    chunks = [(n * speed, (n + 1) * speed, data) for n, data in enumerate(seconds)]
    samples, _ = read(open_audio(write_bag(tmp_path / "a.bag", {"/stamped": chunks}), rate=8000))
    assert np.argmax(samples) / 8000 == pytest.approx(599 * speed, abs=0.03)


def test_a_ros2_bag_from_before_definitions_were_stored(tmp_path):
    path = write_bag(
        tmp_path / "old", {"/audio_stamped": make_raw_chunks()}, (1, 16000, "S16LE", "wave")
    )
    drop_definitions(path)
    assert get_times(listen_to_bag(path)) == assert_near(get_expected_events(), 2, within=1e-3)


def make_audio_stamped(types, start, _, samples):
    empty_arrays = [np.zeros(0, dtype) for dtype in ("f4", "i4", "i1", "u1")]
    data = types.AudioData(*empty_arrays[:2], samples, *empty_arrays[2:])
    return types.AudioStamped(
        make_header(types, start), types.Audio(data, types.AudioInfo(8, 4, 48000, 2400))
    )


def make_audio_buffer(types, _, end, samples):
    return types.AudioBuffer(make_header(types, end), 48000, np.uint8([3, 5, 0, 2]), samples)


@pytest.mark.parametrize(
    ("make_message", "definitions"), [(make_audio_stamped, WHISPER), (make_audio_buffer, NAO)]
)
def test_messages_that_declare_their_rate_are_decoded_at_it(tmp_path, make_message, definitions):
    chunks = make_raw_chunks(np.stack([make_short_pcm(48000)] * 4, axis=1), 48000)
    path = write_messages(tmp_path / "bag", definitions, make_message, chunks)
    assert open_audio(path).origin == pytest.approx(EPOCH + 2, abs=1e-3)
    assert listen_to_bag(path) == get_expected_events(48000)
    drop_definitions(path)
    assert listen_to_bag(path) == get_expected_events(48000)


def test_raw_samples_that_begin_like_mp3_are_still_raw(tmp_path):
    samples = make_short_pcm().copy()
    samples[::800], samples[1::800] = np.frombuffer(b"\xff\xfb\x90\x00", np.int16)
    path = write_bag(tmp_path / "run.bag", {"/audio": make_raw_chunks(samples)})
    with pytest.raises(yeanay.Error, match="give --rate"):
        listen_to_bag(path)
    np.testing.assert_array_equal(read(open_audio(path, rate=16000))[0][32000:] * 32768, samples)


@pytest.mark.parametrize("speed", [0.2, 0.9, 0.99, 1.1])
@pytest.mark.parametrize("topic", ["/audio", "/audio_stamped"])
def test_a_simulated_clock_changes_the_times_and_not_the_samples(tmp_path, speed, topic):
    samples = np.tile(make_short_pcm(), 4)
    chunks = [
        (2 + a * speed, 2 + b * speed, data) for a, b, data in make_raw_chunks(samples, start=0)
    ]
    path = write_bag(tmp_path / "run.bag", {topic: chunks}, (1, 16000, "S16LE", "wave"))
    source = open_audio(path)
    read_back = read(source)[0]
    np.testing.assert_array_equal(read_back[-len(samples) :] * 32768, samples)
    lead = (len(read_back) - len(samples)) / 16000
    actual = [source.time_at(lead + second) for second in range(3, 15)]
    assert actual == pytest.approx([2 + speed * second for second in range(3, 15)], abs=0.02)
    expected = [2 + speed * time for time in get_times(yeanay.load().listen(samples, 16000))]
    assert get_times(listen_to_bag(path))[2:] == pytest.approx(expected[2:], abs=0.03)
    expected = 2 + speed * np.ravel(yeanay.speech(samples, 16000))
    assert np.ravel(yeanay.speech(path))[2:] == pytest.approx(expected[2:], abs=0.03)
    excerpt = open_audio(yeanay.Excerpt(path, 2 + 8 * speed, 2 + 12 * speed))
    assert len(read(excerpt)[0]) == pytest.approx(4 * 16000, abs=160)
    assert excerpt.origin + excerpt.time_at(1) == pytest.approx(EPOCH + 2 + 9 * speed, abs=0.01)


def test_an_unreadable_bag_raises_an_error_that_names_the_cause(cli, tmp_path):
    chunks = make_raw_chunks(np.tile(make_short_pcm(), 2))
    two = write_bag(tmp_path / "two.bag", {"/left": chunks, "/right": chunks})
    (tmp_path / "cut.bag").write_bytes(two.read_bytes()[:100_000])
    (tmp_path / "text.db3").write_text("not a bag")
    jump = write_bag(tmp_path / "jump.bag", {"/audio": chunks + make_raw_chunks(start=1e7)})
    for path, options, message in [
        (two, {}, "several audio topics; choose with --topic: /left, /right"),
        (two, {"topic": "/action"}, "no audio on /action; choose with --topic: /left, /right"),
        (two, {"topic": "/left"}, "no AudioInfo: give --rate"),
        (two, {"topic": "/left", "rate": 8000}, "more audio than time"),
        (two, {"topic": "/left", "rate": 48000}, "too little audio .* 16000 samples per second"),
        (two, {"topic": "/left", "rate": 16000, "channels": 2}, "too little audio"),
        (two, {"topic": "/left", "format": "flac", "rate": 8000}, "'flac' is not one of"),
        (jump, {"rate": 16000}, "the clock jumps"),
        (write_bag(tmp_path / "none.bag", {}), {}, "no topic of an audio type"),
        (tmp_path / "cut.bag", {}, "not a ROS bag that can be read"),
        (tmp_path / "text.db3", {}, "not a ROS bag that can be read"),
        (tmp_path / "gone.bag", {}, "No such file"),
    ]:
        with pytest.raises(yeanay.Error, match=f"{path.name}: .*{message}"):
            listen_to_bag(path, **options)
    process = cli("listen", two, env=make_environment_without("rosbags", tmp_path), check=False)
    assert process.stderr.endswith("pip install 'yeanay[ros]'\n")
