"""The ways of giving a stream its playback. tests/echo covers how well the echo is cancelled."""

import functools
import threading
import time

import numpy as np
import pytest
import soundfile
from scipy import signal

import yeanay
from helpers.speech import RATE, join_clips, synthesize_speech
from yeanay.audio import Gap, Source

ROBOT_TEXTS = [
    "I am going to put the red cup on the table in the kitchen.",
    "Well done!",
    "Stop!",
    "Then I will fetch the other one from the shelf behind you.",
]
ANSWER_SECONDS = 8


def resample(samples, rate):
    return signal.resample_poly(samples, rate, RATE).astype(np.float32)


@functools.cache
def make_scene(rate=RATE):
    """Returns the microphone, the playback, and the person alone, who says "no" over the robot."""
    playback = join_clips([synthesize_speech(text, "en-us+f3") for text in ROBOT_TEXTS], 0.3)
    playback = np.pad(playback, (RATE, 13 * RATE))[: 13 * RATE]
    random = np.random.default_rng(0)
    response = random.normal(0, 0.03, 800) * np.exp(-np.arange(800) / 200)
    response[0] = 0.5
    echo = signal.fftconvolve(playback, np.pad(response, (RATE // 10, 0)))[: len(playback)]
    person = random.normal(0, 3e-4, len(playback))
    answer = synthesize_speech("No!")
    person[ANSWER_SECONDS * RATE :][: len(answer)] += 0.7 * answer
    return tuple(resample(samples, rate) for samples in (person + echo, playback, person))


def push_scene(stream, microphone, playback, split_points):
    chunks = zip(np.split(microphone, split_points), np.split(playback, split_points), strict=True)
    events = [event for chunk, sent in chunks for event in stream.push(chunk, playback=sent)]
    return events + stream.finish()


def check_only_the_answer_counts(events):
    (expected,) = yeanay.load().listen(make_scene()[2], RATE)
    (answer,) = [event for event in events if event.reward or event.is_stop]
    assert (answer.reward, answer.is_stop) == (-1, False)
    assert answer.start == pytest.approx(expected.start, abs=0.07)


def test_the_robot_rewards_and_stops_itself_only_without_playback():
    microphone, playback, _ = make_scene()
    events = yeanay.load().listen(microphone, RATE)
    assert any(event.reward == 1 for event in events)
    assert any(event.is_stop for event in events)
    check_only_the_answer_counts(yeanay.load().listen(microphone, RATE, playback=playback))


@pytest.mark.parametrize("rate", [RATE, 44100])
def test_every_form_of_playback_gives_the_same_events(rate, tmp_path):
    model, (microphone, playback, _) = yeanay.load(), make_scene(rate)
    expected = model.listen(microphone, rate, playback=playback)
    check_only_the_answer_counts(expected)
    split_points = np.sort(np.random.default_rng(0).integers(0, len(microphone), 300))
    assert push_scene(model.stream(rate), microphone, playback, split_points) == expected

    channels = np.column_stack([microphone, playback, microphone])
    assert model.listen(channels, rate, playback_channel=2) == expected
    assert model.stream(rate, playback_channel=2).push(channels) == expected
    for name, samples in {"all": channels, "playback": playback}.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, rate, "FLOAT")
    assert model.listen(tmp_path / "all.wav", playback_channel=2) == expected
    assert model.listen(microphone, rate, playback=tmp_path / "playback.wav") == expected

    stream = model.stream(rate)
    assert stream.push_playback(playback, rate) == 0
    assert stream.push(microphone) == expected


def test_playback_may_have_another_rate_and_duration():
    microphone, playback = make_scene(48000)[0], np.trim_zeros(make_scene(22050)[1], "b")
    events = yeanay.load().listen(microphone, 48000, playback=playback, playback_rate=22050)
    check_only_the_answer_counts(events)


@pytest.mark.parametrize("start_seconds", [0, 8.4])
def test_playback_without_echo_changes_no_event_or_time(start_seconds):
    """The second start is inside the answer."""
    _, playback, person = make_scene()
    stream, start = yeanay.load().stream(RATE), int(start_seconds * RATE)
    events = stream.push(person[:start]) + stream.push(person[start:], playback[start:])
    assert events == yeanay.load().listen(person, RATE)


def test_queued_playback_advances_with_the_clock_and_can_be_cleared():
    stream = yeanay.load().stream(RATE)
    stream.push(np.zeros(RATE))
    assert stream.push_playback(np.zeros(3 * 48000, np.int16), 48000) == 1
    stream.push_playback(np.zeros((8000, 2)), 8000)
    stream.push(np.zeros(RATE))
    stream.skip(RATE)
    stream.muted = True
    stream.push(np.zeros(RATE // 2))
    assert stream.queued_playback_seconds == pytest.approx(1.5, abs=0.01)
    assert stream.clear_playback() == 3.5
    assert stream.queued_playback_seconds == 0


def test_cleared_playback_is_replaced_by_the_next():
    microphone, playback, _ = make_scene()
    stream = yeanay.load().stream(RATE)
    stream.push_playback(np.pad(np.ones(5 * RATE), (RATE, 0)), RATE)
    stream.push(microphone[:RATE])
    stream.clear_playback()
    stream.push_playback(playback[RATE:], RATE)
    expected = yeanay.load().listen(microphone, RATE, playback=playback)
    assert stream.push(microphone[RATE:]) == expected


def test_the_returned_times_reproduce_a_run_with_two_threads():
    microphone, playback, _ = make_scene()
    chunks = np.split(resample(playback, 8000), 130)
    stream, times = yeanay.load().stream(RATE), []

    def queue_chunks():
        for index, chunk in enumerate(chunks):
            while stream.time < index / 10:
                time.sleep(0)
            times.append(stream.push_playback(chunk, 8000))

    thread = threading.Thread(target=queue_chunks)
    thread.start()
    expected = [event for chunk in np.split(microphone, 650) for event in stream.push(chunk)]
    thread.join()
    stream, events = yeanay.load().stream(RATE), []
    for seconds, chunk in zip(times, chunks, strict=True):
        events += stream.push(microphone[round(stream.time * RATE) : round(seconds * RATE)])
        stream.push_playback(chunk, 8000)
    assert events + stream.push(microphone[round(stream.time * RATE) :]) == expected != []


def test_playback_stays_aligned_across_losses_and_a_gap():
    microphone, playback, _ = make_scene()
    packets = np.split(microphone, 650)
    pieces = [
        Gap(len(packet)) if index % 20 == 7 or 10 <= index < 35 else packet
        for index, packet in enumerate(packets)
    ]
    events = yeanay.load().listen(Source(RATE, pieces), playback=playback)
    check_only_the_answer_counts(events)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda stream: stream.push(np.zeros(9), np.zeros(8)), r"as many .* \(9\), not 8"),
        (lambda stream: stream.push(np.zeros(9), "robot.wav"), "playback: audio must be"),
        (lambda stream: stream.push_playback(np.zeros(9), 100), "8000 to 192000 Hz, got 100"),
        (lambda stream: stream.push_playback(np.full(9, np.nan), RATE), "NaN"),
        (lambda stream: stream.push_playback(np.zeros(601 * 8000, "f"), 8000), "600 .* got 601"),
        (lambda stream: stream.model().stream(RATE, playback_channel=0), "from 1, not 0"),
        (
            lambda stream: stream.model().listen(np.zeros((9, 2)), RATE, playback_channel=3),
            "it is 3 and the audio has 2",
        ),
        (
            lambda stream: stream.model().stream(RATE, playback_channel=1).push(np.zeros(9)),
            "at least two channels.* the audio has 1",
        ),
    ],
)
def test_invalid_playback_is_rejected_and_changes_nothing(call, message):
    stream = yeanay.load().stream(RATE)
    with pytest.raises(yeanay.Error, match=message):
        call(stream)
    assert stream.time == stream.queued_playback_seconds == 0
