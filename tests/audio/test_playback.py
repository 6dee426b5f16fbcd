"""Sources with a playback channel or topic, and the short losses that they declare."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import yeanay
from audio.test_bags import make_raw_chunks, write_bag
from helpers.cli import encode_with_ffmpeg
from helpers.speech import RATE, make_barge_in
from yeanay.audio import Gap, open_audio, read
from yeanay.audio.mixer import ChannelPair
from yeanay.audio.playback import PlaybackAligner
from yeanay.audio.raw import RawFormat
from yeanay.audio.ros_messages import AudioTopic
from yeanay.audio.timestamp_sync import TimestampSynchronizer

CHUNK = 1024
INFO = (1, RATE, "S16LE", "wave")


def make_noise(*shape):
    return np.random.default_rng(0).integers(-3000, 3000, shape).astype(np.int16)


def to_columns(chunks):
    """Joins chunks into (microphone, playback) columns, with zeros for what a chunk lacks."""
    blocks = [np.zeros(chunk.samples) if isinstance(chunk, Gap) else chunk for chunk in chunks]
    return np.concatenate([b if b.ndim == 2 else np.column_stack([b, 0 * b]) for b in blocks])


def list_gaps(chunks):
    return [chunk.samples for chunk in chunks if isinstance(chunk, Gap)]


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.raw"])
def test_the_playback_channel_is_separated_from_the_mix(tmp_path, name):
    soundfile.write(path := tmp_path / name, frames := make_noise(RATE, 3), RATE, "PCM_16")
    frames, options = frames / 2**15, {"rate": RATE, "channels": 3, "playback_channel": 2}
    expected = np.column_stack([frames[:, ::2].mean(axis=1), frames[:, 1]])
    np.testing.assert_array_equal(to_columns(open_audio(path, **options).pieces), expected)
    np.testing.assert_array_equal(read(open_audio(path, channel=3, **options))[0], frames[:, 2])
    excerpt = open_audio(yeanay.Excerpt(path, 0.25, 0.5), **options)
    np.testing.assert_array_equal(to_columns(excerpt.pieces), expected[RATE // 4 : RATE // 2])


def test_the_playback_channel_survives_ffmpeg_and_resampling(tmp_path):
    frames = make_noise(RATE, 2) * np.int16([1, 0])
    path = encode_with_ffmpeg(tmp_path / "a.mkv", "flac", RATE, frames, video=True, delay=1)
    columns = to_columns(open_audio(path, playback_channel=1).pieces)
    np.testing.assert_array_equal(columns[-RATE:], frames[:, ::-1] / 2**15)

    topic, chunks = AudioTopic(channel=ChannelPair(None, 1)), []
    for time, rate in enumerate([8000, RATE]):
        topic.set_info(
            SimpleNamespace(sample_rate=rate, channels=2, sample_format="", coding_format="")
        )
        chunks += topic.push(SimpleNamespace(data=frames[:rate].tobytes()), time)
    assert len(chunks[1]) == pytest.approx(8000, abs=50)
    assert np.abs(chunks[1]).max(axis=0).astype(bool).tolist() == [False, True]


@pytest.mark.parametrize(
    ("channel_count", "options", "message"),
    [
        (1, {"playback_channel": 1}, "at least two channels"),
        (2, {"playback_channel": 3}, "it is 3 and the audio has 2"),
        (2, {"playback_channel": 0}, "it is 0"),
        (2, {"playback_channel": "2"}, "playback_channel must be an integer"),
        (2, {"playback_channel": 2, "channel": 2}, "must differ"),
    ],
)
def test_an_invalid_playback_channel_is_rejected(channel_count, options, message):
    soundfile.write(file := io.BytesIO(), make_noise(100, channel_count), RATE, format="WAV")
    with pytest.raises(yeanay.Error, match=message):
        read(open_audio(file, **options))


def align_playback(messages, seconds=4):
    """Returns the playback column for (arrival time, time, is stamped, samples) messages."""
    clock, aligner, chunks = TimestampSynchronizer(RATE), PlaybackAligner(), []
    for start in range(0, seconds * RATE, CHUNK):
        while messages and messages[0][0] <= (start + CHUNK) / RATE:
            _, time, is_stamped, samples = messages.pop(0)
            if samples is None:
                aligner.clear_playback(time)
            else:
                aligner.add_playback(time, is_stamped, samples, RATE)
        chunks += aligner.push(clock, clock.push(start / RATE, np.ones(CHUNK, np.float32)))
        assert start + CHUNK - sum(map(len, chunks)) <= 0.3 * RATE
    assert not aligner.flush()
    return to_columns(chunks)[: seconds * RATE, 1]


@pytest.mark.parametrize("is_stamped", [False, True])
def test_messages_that_are_sent_ahead_are_queued_and_a_pause_is_kept(is_stamped):
    sentence, expected = make_noise(RATE).astype(np.float32), np.zeros(4 * RATE)
    times = [0.5 + index / 1000 for index in range(10)] + [2.25]
    parts = [*np.split(sentence, 10), sentence]
    messages = [(time, time, is_stamped, part) for time, part in zip(times, parts, strict=True)]
    expected[RATE // 2 :][:RATE] = expected[round(2.25 * RATE) :][:RATE] = sentence
    np.testing.assert_array_equal(align_playback(messages), expected)


def test_a_sentence_that_was_cut_off_does_not_delay_the_next():
    sentence, expected = make_noise(3 * RATE).astype(np.float32), np.zeros(4 * RATE)
    messages = [(0.5, sentence), (0.6, sentence), (1, None), (1.5, sentence[:RATE])]
    expected[RATE // 2 : RATE] = sentence[: RATE // 2]
    expected[3 * RATE // 2 :][:RATE] = sentence[:RATE]
    np.testing.assert_array_equal(align_playback([(t, t, False, s) for t, s in messages]), expected)


def test_jitter_does_not_move_unstamped_playback():
    samples, jitter = make_noise(2 * RATE).astype(np.float32), np.random.default_rng(0).random(100)
    times = np.maximum.accumulate(0.5 + np.arange(100) / 50 + 0.05 * jitter * (np.arange(100) > 0))
    messages = [(t, t, False, part) for t, part in zip(times, np.split(samples, 100), strict=True)]
    np.testing.assert_array_equal(align_playback(messages)[RATE // 2 :][: 2 * RATE], samples)


def test_stamped_playback_that_arrives_after_the_microphone_stays_aligned():
    samples = make_noise(40, CHUNK).astype(np.float32)
    times = np.arange(40) * CHUNK / RATE
    messages = [(time + 0.1, time, True, part) for time, part in zip(times, samples, strict=True)]
    del messages[20]
    samples[[0, 20]] = 0  # the first has arrived too late, and the other is lost
    np.testing.assert_array_equal(align_playback(messages)[: samples.size], samples.ravel())


@pytest.mark.parametrize("topic", ["/speech/audio", "/speech/audio_stamped"])
def test_a_bags_playback_topic_is_aligned_and_cancelled(tmp_path, topic):
    microphone, playback = ((samples * 32767).astype(np.int16) for samples in make_barge_in())
    message = 2, 2, np.repeat(playback, 2).tobytes()  # one message, at twice the sample rate
    path = write_bag(
        tmp_path / "a.bag", {"/audio": make_raw_chunks(microphone), topic: [message]}, INFO
    )
    source = open_audio(path, playback_topic=topic, playback_rate=2 * RATE)
    columns = to_columns(source.pieces)[2 * RATE :] * 2**15
    np.testing.assert_array_equal(columns[: len(microphone), 0], microphone)
    assert np.corrcoef(columns[: len(playback), 1], playback)[0, 1] > 0.9
    assert [event.reward for event in yeanay.load().listen(source) if event.reward] == [-1]
    with pytest.raises(yeanay.Error, match=r"playback: .* give --playback-rate"):
        read(open_audio(path, playback_topic=topic))
    with pytest.raises(yeanay.Error, match="choose with --playback-topic"):
        open_audio(path, playback_topic="/absent")


@pytest.mark.parametrize("jitter", [0, 0.002])
def test_a_short_loss_is_declared_live_only_if_the_stamps_are_exact(jitter):
    random, topic, chunks = np.random.default_rng(0), AudioTopic(RawFormat(RATE, 1, "S16LE")), []
    for index in sorted({*range(200)} - {50, 100, 101}):
        nanoseconds = round(1e9 * (index / 100 + jitter * random.random())) + 17 * 10**17
        stamp = SimpleNamespace(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)
        message = SimpleNamespace(header=SimpleNamespace(stamp=stamp), data=bytes(320))
        chunks += topic.push(message, nanoseconds / 1e9 + 0.01 + 0.005 * random.random())
    assert list_gaps(chunks) == ([] if jitter else [160, 320])


@pytest.mark.parametrize("topic", ["/audio", "/audio_stamped"])
def test_a_bag_declares_short_losses_but_not_drift(tmp_path, topic):
    chunks = make_raw_chunks(make_noise(60 * RATE), start=0)
    chunks = [(start * 1.0005, end * 1.0005, data) for start, end, data in chunks]
    del chunks[1100], chunks[30:32]
    gaps = list_gaps(open_audio(write_bag(tmp_path / "a.bag", {topic: chunks}, INFO)).pieces)
    assert gaps == pytest.approx([1600, 800], abs=0.02 * RATE)
