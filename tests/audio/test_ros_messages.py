"""Live ROS messages, as rclpy delivers them, and timestamp synchronisation."""

import pickle
from array import array
from types import SimpleNamespace as Message

import numpy as np
import pytest

import yeanay
from helpers.cli import assert_near, get_expected_events
from helpers.speech import make_short_pcm
from yeanay.audio import Gap
from yeanay.audio.raw import RawFormat
from yeanay.audio.ros_messages import AudioTopic
from yeanay.audio.timestamp_sync import TimestampSynchronizer

EPOCH = 1_700_000_000


def make_header(time):
    sec, nanosec = divmod(round(time * 1e9), 10**9)
    return Message(stamp=Message(sec=EPOCH + sec, nanosec=nanosec))


def make_audio_stamped(samples, time, rate, field="int16_data", code="h"):
    data = Message(**{field: array(code, samples.ravel().tolist())})
    info = Message(rate=rate, channels=samples.size // len(samples))
    return Message(header=make_header(time), audio=Message(audio_data=data, info=info))


def iter_messages(samples, rate, start):
    step = rate // 50
    for i in range(0, len(samples), step):
        yield make_audio_stamped(samples[i : i + step], start + i / rate, rate)


def compute_event_stamps(messages):
    """Processes the messages as the ROS node does."""
    topic, stream, event_stamps = AudioTopic(), None, []
    for message in messages:
        for output_chunk in topic.push(message):
            stream = stream or yeanay.load().stream(topic.clock.rate)
            for event in (
                stream.skip(output_chunk.samples)
                if isinstance(output_chunk, Gap)
                else stream.push(output_chunk)
            ):
                event_stamps += [
                    topic.clock.time_at(edge) - EPOCH for edge in (event.start, event.end)
                ]
    return event_stamps


@pytest.mark.parametrize(
    ("field", "code", "values"),
    [
        ("float32_data", "f", [-1, 0, 0.5]),
        ("int32_data", "i", [-(2**31), 0, 2**30]),
        ("int16_data", "h", [-32768, 0, 16384]),
        ("int8_data", "b", [-128, 0, 64]),
        ("uint8_data", "B", [0, 128, 192]),
    ],
)
def test_every_sample_type_is_decoded_without_delay(field, code, values):
    stereo = np.stack([values, values[::-1]], axis=1)
    [samples] = AudioTopic(channel=1).push(make_audio_stamped(stereo, 0, 8000, field, code))
    assert samples.tolist() == [-1, 0, 0.5]


@pytest.mark.parametrize(("first", "second"), [(16000, 48000), (44100, 16000), (16000, 16000)])
@pytest.mark.parametrize("restart", [20, -100])
def test_a_publisher_may_restart_with_another_rate_or_clock(first, second, restart):
    event_stamps = compute_event_stamps(
        [
            *iter_messages(make_short_pcm(first), first, 0),
            *iter_messages(make_short_pcm(second), second, restart),
        ]
    )
    assert event_stamps[:6] == assert_near(get_expected_events(), within=0.03)
    assert event_stamps[6:] == assert_near(get_expected_events(), restart, within=0.03)


def test_raw_samples_wait_for_their_audio_info():
    topic, message = AudioTopic(), Message(data=array("B", make_short_pcm()[:160].tobytes()))
    with pytest.raises(yeanay.Error, match="no AudioInfo"):
        topic.push(message, 1.0)
    topic.set_info(Message(channels=1, sample_rate=16000, sample_format="", coding_format="wave"))
    [samples] = topic.push(message, 1.01)
    np.testing.assert_array_equal(samples * 32768, make_short_pcm()[:160])
    assert topic.clock.time_at(0) == pytest.approx(1.0)
    with pytest.raises(yeanay.Error, match="is not one of"):
        AudioTopic(RawFormat(16000)).push(Message(text="hello"), 0)


def test_audio_is_rejected_while_its_audio_info_is_invalid():
    topic, message = AudioTopic(), Message(data=bytes(320))
    info = {"channels": 1, "sample_format": "", "coding_format": "wave"}
    for rate in 16000, 4000:
        topic.set_info(Message(sample_rate=rate, **info))
    with pytest.raises(yeanay.Error, match="4000"):
        topic.push(message, 1.0)


def test_a_burst_after_a_delay_is_not_a_gap_but_a_loss_is():
    clock, chunk, output = TimestampSynchronizer(8000), np.zeros(160, np.float32), []
    for n in [*range(200), *range(250, 300)]:
        output += clock.push(3 + n * 1e-5 if 100 <= n < 150 else n * 0.02, chunk)
    assert [output_chunk.samples for output_chunk in output if isinstance(output_chunk, Gap)] == [
        8000
    ]
    assert len(output) == 251
    assert [clock.time_at(s) for s in (2.5, 5.5)] == pytest.approx([2.5, 5.5], abs=1e-3)


@pytest.mark.parametrize(("speed", "minutes"), [(1.0002, 60), (0.9, 5), (0.3, 5), (1.5, 5)])
def test_stamps_stay_accurate_and_memory_bounded_while_messages_are_dropped(speed, minutes):
    random, clock, chunk = (
        np.random.default_rng(0),
        TimestampSynchronizer(8000),
        np.zeros(512, np.float32),
    )
    sent = np.flatnonzero(random.random(minutes * 60 * 8000 // 512) > 0.01) * 0.064 * speed
    errors, sizes = [], []
    for index, time in enumerate(sent + random.exponential(0.003, len(sent))):
        assert [len(output_chunk) for output_chunk in clock.push(EPOCH + time, chunk)] == [512]
        if index % 100 == 99:  # an utterance is classified shortly after its end
            errors.append(clock.time_at((index - 4.5) * 0.064) - EPOCH - sent[index - 5])
            sizes.append(len(pickle.dumps(clock)))
    assert np.abs(np.array(errors) - 0.032 * speed).max() < 0.02
    assert max(sizes) < 150_000
