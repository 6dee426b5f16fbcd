"""The node on real ROS 2, with recorded speech. Run these tests through .ci/ros."""

import io
import math
import resource
import signal
import subprocess
import time
from dataclasses import asdict

import numpy as np
import pytest
import soundfile
import yaml
from audio_common_msgs.msg import AudioData, AudioDataStamped, AudioInfo, AudioStamped
from hri_msgs.msg import IdsList
from naoqi_bridge_msgs.msg import AudioBuffer
from rclpy.qos import (
    DurabilityPolicy,
    QoSProfile,
    qos_profile_sensor_data,
    qos_profile_system_default,
)
from std_msgs.msg import Bool, Empty, Header, String
from yeanay_msgs.msg import RobotAction

import yeanay
from audio.test_microphone import configure_file_device
from helpers.speech import RATE, join_clips, load_labelled_clips, make_barge_in, synthesize_speech
from ros2.robot import (
    PREFIX,
    TIMEOUT_SECONDS,
    build_audio_message,
    build_node_command,
    run_node,
    to_seconds,
    to_stamp,
)
from ros2.soak import run_soak_test
from yeanay.audio import read
from yeanay.corpus.manifest import read_manifest
from yeanay.recording import read_journal, replay
from yeanay_ros.settings import Settings

OK, WARN, ERROR = range(3)
LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def to_pcm(clips):
    return np.round(join_clips([np.zeros(0), *clips], pause=1).clip(-1, 1) * 32767).astype(np.int16)


def make_silence(seconds):
    return np.zeros(round(seconds * RATE), np.int16)


@pytest.fixture(scope="module")
def sentences(data):
    """Three sentences."""
    return to_pcm([clip for clip, _ in load_labelled_clips(data, "emodb", "emodb-03")[:3]])


@pytest.fixture(scope="module")
def words(data):
    """For each reward, a recording of a word to which the library gives that reward."""
    clips = {}
    for reward, text in (1, "yes"), (-1, "no"):
        rows = read_manifest(data / "commands", where={"text": text}, label=None)
        candidates = (to_pcm([read(row.audio)[0]]) for row in rows)
        clips[reward] = next(clip for clip in candidates if compute_rewards(clip) == [reward])
    return clips


def compute_rewards(samples):
    return [event.reward for event in yeanay.load().listen(samples, RATE)]


@pytest.fixture
def robot():
    with run_node() as robot:
        yield robot


def assert_matches_library(robot, samples, model=None, tolerance=1e-3, **options):
    """Plays `samples`, asserts that the feedback equals `model.listen`'s events, and returns it."""
    events = (model or yeanay.load()).listen(samples, robot.sample_rate, **options)
    start = robot.play_audio(samples)
    feedback = robot.collect_feedback(len(events))
    assert len(feedback) == len(events) > 0
    for message, event in zip(feedback, events, strict=True):
        times = [to_seconds(message.header.stamp) - start, to_seconds(message.end) - start]
        assert times == pytest.approx([event.start, event.end], abs=tolerance)
        assert (message.label, message.leaning, message.reward) == (
            event.label,
            event.leaning,
            event.reward,
        )
        assert (message.phrase, message.speaker) == (event.phrase or "", event.speaker or "")
        expected = [event.score, event.tone, event.confidence]
        assert [message.score, message.tone, message.confidence] == pytest.approx(
            expected, abs=1e-4
        )
        probabilities = dict(zip(message.labels, message.probabilities, strict=True))
        assert probabilities == pytest.approx(event.probabilities, abs=1e-4)
    return feedback


def test_each_message_type_and_qos_across_publisher_restarts(robot, sentences):
    speaking = robot.record_topic(Bool, "/humans/voices/anonymous_speaker/is_speaking")
    tracked = robot.record_topic(IdsList, "/humans/voices/tracked", LATCHED_QOS)
    assert robot.wait_for_status("no audio")["level"] == WARN
    publishers = [
        (AudioDataStamped, 16000, 10, "reliable"),
        (AudioDataStamped, 32000, qos_profile_sensor_data, "best effort"),
        (AudioBuffer, 48000, 10, "reliable"),
        (AudioStamped, 16000, qos_profile_sensor_data, "best effort"),
    ]
    for restart_count, (message_type, sample_rate, qos, reliability) in enumerate(publishers):
        robot.start_audio(message_type, sample_rate, qos)
        feedback = assert_matches_library(robot, np.repeat(sentences, sample_rate // RATE))
        assert {message.header.frame_id for message in feedback} == {"head"}
        status = robot.wait_for_status("listening")
        actual = [status[key] for key in ("level", "rate", "restarts", "reliability")]
        assert actual == [OK, str(sample_rate), str(restart_count), reliability]
        assert float(status["lost seconds"]) == 0
        robot.advance_time(5)
    assert [flag.data for flag in speaking] == [True, False] * feedback[-1].id
    assert {tuple(message.ids) for message in tracked} == {("anonymous_speaker",)}


def test_a_late_volatile_subscriber_receives_the_tracked_voice(robot):
    """libhri subscribes with the default QoS, and so does not receive latched messages."""
    tracked = robot.record_topic(IdsList, "/humans/voices/tracked", qos_profile_system_default)
    robot.wait_until(lambda: tracked)
    assert tracked[0].ids == ["anonymous_speaker"]
    assert robot.set_parameters(voice_id="kitchen").successful
    robot.wait_until(lambda: tracked[-1].ids == ["kitchen"])


def test_an_empty_voice_id_removes_the_voice_topics(robot, words):
    def count_publishers():
        topics = ["/humans/voices/tracked", "/humans/voices/anonymous_speaker/is_speaking"]
        return [robot.node.count_publishers(topic) for topic in topics]

    robot.wait_until(lambda: count_publishers() == [1, 1])
    assert robot.set_parameters(voice_id="").successful
    robot.wait_until(lambda: count_publishers() == [0, 0])
    robot.start_audio()
    assert_matches_library(robot, words[1])


def test_audio_info_that_was_latched_before_the_node_subscribed_is_used(robot, words):
    """The topics and QoS are those of audio_capture's launch file."""
    info_publisher = robot.node.create_publisher(AudioInfo, "/audio/audio_info", LATCHED_QOS)
    info_publisher.publish(AudioInfo(channels=1, sample_rate=2 * RATE, coding_format="wave"))
    for topic, message_type in ("audio", AudioData), ("audio_stamped", AudioDataStamped):
        assert robot.set_parameters(topic=f"/audio/{topic}").successful
        robot.start_audio(message_type, 2 * RATE, 10, coding_format=None, topic=f"/audio/{topic}")
        robot.play_audio(np.repeat(words[1], 2))
        assert [message.reward for message in robot.collect_feedback(1)] == [1]
        assert robot.wait_for_status("listening")["rate"] == str(2 * RATE)


def test_unstamped_messages_in_real_time(sentences):
    with run_node(use_sim_time=False, frame_id="chest") as robot:
        robot.start_audio(AudioData, coding_format=None)
        robot.play_audio(make_silence(1) + 9)
        status = robot.wait_for_status("the parameter rate")
        assert status["level"] == ERROR
        assert robot.set_parameters(rate=RATE).successful
        robot.start_audio(AudioData, coding_format=None)
        events = yeanay.load().listen(sentences, RATE)
        start = robot.play_audio(sentences)
        feedback = robot.collect_feedback(1)
        # A busy machine may delay messages so much that they count as lost.
        assert to_seconds(feedback[0].header.stamp) - start == pytest.approx(events[0].start, abs=1)
        assert feedback[0].header.frame_id == "chest"


def test_mp3_from_audio_capture_is_decoded(robot, sentences):
    encoded = io.BytesIO()
    soundfile.write(encoded, sentences, RATE, format="MP3")
    robot.start_audio(AudioDataStamped, coding_format=None)
    start, data = robot.time, np.frombuffer(encoded.getvalue(), np.uint8)
    for index, chunk in enumerate(np.array_split(data, 100)):
        robot.audio_publisher.publish(
            build_audio_message(AudioDataStamped, chunk, RATE, robot.time)
        )
        robot.advance_time(len(sentences) / RATE / 100)
        robot.wait_for_node()
        if index == 0:  # the node checks for a stall while the format is still unknown
            time.sleep(0.3)
    robot.advance_time(5)
    events = yeanay.load().listen(sentences, RATE)
    starts = [
        to_seconds(message.header.stamp) - start for message in robot.collect_feedback(len(events))
    ]
    assert starts == pytest.approx([event.start for event in events], abs=0.5)


def test_stamps_follow_gaps_sample_rate_changes_and_clock_resets(robot, sentences):
    expected = [event.start for event in yeanay.load().listen(sentences, RATE)]
    robot.start_audio()
    for jump, sample_rate in (0, RATE), (30, RATE), (0, 3 * RATE), (-500, RATE):
        robot.shift_clock(jump)
        robot.sample_rate = sample_rate
        start = robot.play_audio(np.repeat(sentences, sample_rate // RATE))
        starts = [
            to_seconds(message.header.stamp) - start
            for message in robot.collect_feedback(len(expected))
        ]
        assert starts == pytest.approx(expected, abs=0.1)
        if jump > 0:
            assert float(robot.wait_for_status()["lost seconds"]) == pytest.approx(jump, abs=0.01)
    assert robot.wait_for_status()["simulated time"] == "True"


def test_an_utterance_ends_when_the_audio_stops(robot, sentences):
    first = yeanay.load().listen(sentences, RATE)[0]
    robot.start_audio()
    start = robot.play_audio(sentences[: round((first.end - 0.1) * RATE)])
    assert robot.wait_for_status()["message"] == "listening"  # the simulation is only paused
    assert robot.collect_feedback(0) == []
    robot.advance_time(2)
    [message] = robot.collect_feedback(1)
    assert to_seconds(message.header.stamp) - start == pytest.approx(first.start, abs=1e-3)
    assert robot.wait_for_status("no audio")["level"] == WARN


def test_delayed_messages_do_not_count_as_lost(robot, sentences):
    events = yeanay.load().listen(sentences, RATE)
    robot.start_audio()
    start = robot.play_audio(sentences[: 2 * RATE])
    chunks = np.split(sentences[2 * RATE : round(2.8 * RATE)], 8)
    late = [
        build_audio_message(AudioStamped, chunk, RATE, robot.time + index / 10)
        for index, chunk in enumerate(chunks)
    ]
    robot.shift_clock(0.8)
    for message in late:
        robot.audio_publisher.publish(message)
    robot.play_audio(sentences[round(2.8 * RATE) :])
    ends = [to_seconds(message.end) - start for message in robot.collect_feedback(len(events))]
    assert ends == pytest.approx([event.end for event in events], abs=1e-3)
    assert float(robot.wait_for_status()["lost seconds"]) == 0


def test_robot_speech_is_muted(robot, words):
    robot.start_audio()
    flag = robot.node.create_publisher(Bool, "/robot_speaking", LATCHED_QOS)
    flag.publish(Bool(data=True))
    robot.wait_until(lambda: robot.wait_for_status()["muted"] == "True")
    robot.play_audio(words[1])
    # Audio that is in transit when the robot stops speaking is muted too.
    assert robot.set_parameters(mute_tail=0).successful
    [event] = yeanay.load().listen(words[1], RATE)
    spoken = words[1][round(event.start * RATE) : round(event.end * RATE)][:RATE]
    late = build_audio_message(AudioStamped, spoken, RATE, robot.time)
    robot.shift_clock(len(spoken) / RATE)
    flag.publish(Bool(data=False))
    robot.wait_for_status()
    robot.audio_publisher.publish(late)
    start = robot.play_audio(words[-1])
    [message] = robot.collect_feedback(1)
    assert to_seconds(message.header.stamp) > start

    flag.publish(Bool(data=True))
    robot.wait_until(lambda: robot.wait_for_status()["muted"] == "True")
    robot.node.destroy_publisher(flag)  # as if the speech synthesiser had crashed
    robot.wait_for_status()
    robot.play_audio(words[1])
    assert len(robot.collect_feedback(1)) == 1


def test_each_response_window_has_one_outcome(robot, words):
    def wait_for_outcomes(count):
        robot.wait_until(lambda: len(robot.outcomes) >= count)
        return [(message.window, message.reward, message.event) for message in robot.outcomes]

    assert robot.call_service("expect", seconds=2.0).window == 1  # before any audio
    robot.advance_time(3)
    assert wait_for_outcomes(1) == [(1, 0, 0)]
    assert robot.call_service("expect", seconds=30.0).window == 2
    robot.start_audio()
    robot.play_audio(np.concatenate([words[-1], words[1]]))
    assert [(message.reward, message.answer) for message in robot.collect_feedback(2)] == [
        (-1, True),
        (1, False),
    ]
    for seconds in 30.0, 1.0:
        assert robot.call_service("expect", seconds=seconds).success
    robot.play_audio(make_silence(2))
    assert wait_for_outcomes(4)[1:] == [(2, -1, 1), (3, 0, 0), (4, 0, 0)]

    robot.advance_time(20)  # a gap, at the end of which the robot acts
    robot.wait_for_status("no audio")
    robot.call_service("expect", seconds=5.0)
    robot.play_audio(words[1])
    assert wait_for_outcomes(5)[4:] == [(5, 1, 3)]
    response = robot.call_service("expect", seconds=-1.0)
    assert not response.success and "above 0, got -1" in response.message


def test_a_response_belongs_to_the_window_in_which_it_started(robot, words):
    [event] = yeanay.load().listen(words[-1], RATE)
    split = round(event.end * RATE)
    robot.start_audio()
    robot.call_service("expect", seconds=30.0)
    robot.play_audio(words[-1][:split])
    robot.call_service("expect", seconds=30.0)
    robot.play_audio(np.concatenate([words[-1][split:], words[1]]))
    robot.wait_until(lambda: len(robot.outcomes) >= 2)
    outcomes = [(message.window, message.reward, message.event) for message in robot.outcomes]
    assert outcomes == [(1, -1, 1), (2, 1, 2)]
    assert [message.answer for message in robot.collect_feedback(2)] == [True, True]


@pytest.mark.parametrize("method", ["topic", "late topic", "channel"])
def test_the_robots_own_voice_is_cancelled(robot, method):
    microphone, playback = (to_pcm([samples]) for samples in make_barge_in())
    assert 1 in compute_rewards(microphone)
    if method == "channel":
        assert robot.set_parameters(playback_channel=1, channels=2).successful
        robot.start_audio(AudioDataStamped)
        robot.play_audio(np.column_stack([playback, microphone]))
    elif method == "topic":  # the whole text in one message, without a stamp or an AudioInfo
        assert robot.set_parameters(
            playback_topic="speech/audio", playback_rate=2 * RATE
        ).successful
        publisher = robot.connect_publisher(AudioData, "speech/audio")
        robot.start_audio()
        clear_publisher = robot.connect_publisher(Empty, "yeanay/clear_playback")
        robot.play_audio(make_silence(0.5))
        publisher.publish(build_audio_message(AudioData, np.zeros(20 * RATE, np.int16), RATE, 0))
        robot.wait_until(lambda: robot.wait_for_status()["playback messages"] == "1")
        robot.play_audio(make_silence(0.5))
        clear_publisher.publish(Empty())
        robot.wait_for_node()
        robot.play_audio(make_silence(0.5))
        publisher.publish(build_audio_message(AudioData, np.repeat(playback, 2), 2 * RATE, 0))
        robot.wait_until(lambda: robot.wait_for_status()["playback messages"] == "2")
        robot.play_audio(microphone)
    else:  # each message follows the microphone's message for the same time
        assert robot.set_parameters(playback_topic="speech/audio").successful
        publisher = robot.connect_publisher(AudioStamped, "speech/audio")
        robot.start_audio()
        for offset in range(0, len(microphone), 2048):
            start = robot.play_audio(microphone[offset:][:2048], chunk_seconds=0.128)
            publisher.publish(
                build_audio_message(AudioStamped, playback[offset:][:2048], RATE, start)
            )
    robot.play_audio(make_silence(1))
    assert [message.reward for message in robot.collect_feedback(1) if message.reward] == [-1]


def test_a_stop_is_published_before_its_utterance_ends(robot):
    samples = to_pcm([synthesize_speech("stop, that is the wrong cup again")])
    [event] = yeanay.load().listen(samples, RATE)
    split = round((event.end - 0.2) * RATE)
    robot.start_audio()
    start = robot.play_audio(samples[:split])
    robot.wait_until(lambda: robot.stops)
    assert not robot.feedback
    assert to_seconds(robot.stops[0].header.stamp) - start == pytest.approx(event.start, abs=0.3)
    robot.play_audio(samples[split:])
    assert [message.is_stop for message in robot.collect_feedback(1)] == [True]
    assert robot.set_parameters(stop_threshold=1).successful
    robot.play_audio(samples)
    assert [message.is_stop for message in robot.collect_feedback(1)] == [False]
    assert len(robot.stops) == 1


def test_actions_get_credit_and_a_recording_replays_the_run(words, tmp_path):
    [event] = yeanay.load().listen(words[1], RATE)
    with run_node(record=tmp_path / "run-%Y") as robot:
        publisher = robot.connect_publisher(RobotAction, "yeanay/action")

        def publish_action(action_id, stamp_time=0, **fields):
            publisher.publish(
                RobotAction(header=Header(stamp=to_stamp(stamp_time)), id=action_id, **fields)
            )
            robot.wait_for_node()

        publish_action("walk", seconds=math.inf)  # before any audio
        robot.start_audio()
        robot.play_audio(make_silence(3))
        onset = robot.time + event.start
        publish_action("walk", onset - 1.1, is_end=True)
        publish_action("early", onset - 2.5)
        publish_action("wave", onset - 0.5)
        publish_action("invalid", seconds=-1.0)
        publish_action("absent", is_end=True)
        robot.call_service("expect", seconds=3.0)
        robot.play_audio(words[1])
        assert robot.call_service("teach", label="positive", speaker="anna").success
        robot.advance_time(5)
        robot.start_audio(sample_rate=2 * RATE)
        assert robot.set_parameters(threshold=0.6).successful
        robot.play_audio(np.repeat(words[1], 2))
        feedback = robot.collect_feedback(2)
        robot.wait_until(lambda: len(robot.credit) == 2)
        assert "not empty" in robot.set_parameters(record=str(tmp_path)).reason
    assert [(m.event, m.reward, m.action_ids) for m in robot.credit] == [
        (1, 1, ["walk", "wave"]),
        (2, 1, []),
    ]
    assert list(robot.credit[0].weights) == pytest.approx([1 / 3, 2 / 3], abs=0.01)
    [directory] = tmp_path.glob("run-2*")
    result = replay(directory)
    assert (result.differences, result.warnings, result.outcomes[0]) == ([], [], 1)
    assert [event.speaker for event in result.events] == [None, "anna"]
    stamps = [
        origin + event.start for origin, event in zip(result.origins, result.events, strict=True)
    ]
    assert stamps == pytest.approx([to_seconds(message.header.stamp) for message in feedback])
    assert [credit.weight for credit in result.credit[0]] == list(robot.credit[0].weights)


def test_recording_starts_and_stops_at_run_time_and_a_write_error_is_reported(
    robot, words, tmp_path
):
    robot.start_audio()
    robot.play_audio(words[1])
    for name in "first", "":
        assert robot.set_parameters(record=name and str(tmp_path / name)).successful
        robot.play_audio(words[-1])
    assert [event.reward for event in replay(tmp_path / "first").events] == [-1]
    assert list(read_journal(tmp_path / "first"))[-1]["type"] == "end"
    assert robot.set_parameters(record=str(tmp_path / "second")).successful
    resource.prlimit(robot.process.pid, resource.RLIMIT_FSIZE, (10**5, 10**5))
    robot.play_audio(words[1])
    assert robot.wait_for_status("recording has stopped")["level"] == ERROR
    assert [message.reward for message in robot.collect_feedback(4)] == [1, -1, -1, 1]


def test_the_transcriber_parameter_and_overload(robot, sentences, words, transcriber_directory):
    robot.start_audio()
    assert "hub name" in robot.set_parameters(transcriber="tiny").reason
    assert robot.set_parameters(transcriber=str(transcriber_directory)).successful
    assert robot.set_parameters(language="de").successful
    expected = yeanay.load(None, "de", transcriber_directory).listen(sentences, RATE)
    robot.play_audio(sentences)
    robot.advance_time(3)  # a stall, which delivers any pending event
    transcripts = [message.transcript for message in robot.collect_feedback(len(expected))]
    assert all(transcripts) and transcripts == [event.transcript for event in expected]
    assert robot.wait_for_status()["overloads"] == "0"

    robot.start_audio()
    robot.send_chunk(np.tile(words[1], 6))  # more utterances than the worker can queue
    status = robot.wait_for_status("overloaded")
    assert status["level"] == WARN and int(status["overloads"]) > 0
    assert robot.set_parameters(transcriber="").successful
    robot.play_audio(words[1])
    assert robot.collect_feedback(7)[-1].transcript == ""


def test_pending_events_and_outcomes_are_published_at_exit(words, transcriber_directory):
    [event] = yeanay.load().listen(words[1], RATE)
    with run_node(transcriber=transcriber_directory) as robot:
        robot.start_audio()
        robot.call_service("expect", seconds=30.0)
        robot.play_audio(words[1][: round(event.end * RATE)])
        assert not robot.feedback
        robot.process.send_signal(signal.SIGINT)
        assert robot.process.wait(TIMEOUT_SECONDS) == 0
        for _ in range(20):
            robot.executor.spin_once(0.05)
        assert [bool(message.transcript) for message in robot.feedback] == [True]
        assert [message.window for message in robot.outcomes] == [1]


def test_teach_save_and_forget_services(robot, sentences, tmp_path):
    def get_error(name, **fields):
        response = robot.call_service(name, **fields)
        assert not response.success
        return response.message

    assert "no utterance has been detected" in get_error("teach", label="positive")
    robot.start_audio()
    feedback = assert_matches_library(robot, sentences)
    labels = ["negative", "positive"]
    assert robot.call_service(
        "teach", event=feedback[0].id, label="negative", speaker="anna"
    ).success
    assert robot.call_service(
        "teach", event=feedback[1].id, label="Positive", speaker="Anna "
    ).success
    assert "not among" in get_error("teach", event=999, label="positive")
    taught = yeanay.load().teach(yeanay.load().listen(sentences, RATE)[:2], labels, speaker="anna")
    robot.start_audio()
    assert_matches_library(robot, sentences, taught)

    path, other = tmp_path / "anna.yeanay", tmp_path / "notes.txt"
    other.write_text("mine")
    assert "give a path" in get_error("save")
    assert "exists" in get_error("save", path=str(other))
    assert other.read_text() == "mine"
    assert "cannot write" in get_error("save", path=str(tmp_path / "absent" / "a.yeanay"))
    assert robot.call_service("save", path=str(path)).success
    assert yeanay.load(path).speakers == ["anna"]
    assert "ben" in get_error("forget", speaker="ben")
    assert robot.call_service("forget", speaker="ANNA").success
    assert robot.call_service("save", path=str(path)).success
    assert yeanay.load(path).speakers == []
    taught.save(path)  # as the studio would
    assert "did not load or save its current contents" in get_error("save", path=str(path))


def test_parameters_change_at_run_time(robot, sentences, words, tmp_path):
    robot.start_audio()
    assert robot.set_parameters(threshold=1).successful
    assert {message.label for message in assert_matches_library(robot, sentences, threshold=1)} == {
        "unsure"
    }

    assert robot.set_parameters(muted=True).successful
    robot.play_audio(sentences)
    assert robot.collect_feedback(0) == []

    assert "nearly equals" in robot.call_service("teach", label="postive").message
    assert robot.call_service("teach", label="positive").success
    (tmp_path / "phrases.csv").write_text("label,phrase\nnegative,yes\n")
    assert robot.set_parameters(
        muted=False, threshold=-1, phrases=str(tmp_path / "phrases.csv")
    ).successful
    robot.play_audio(words[1])
    assert [(message.phrase, message.reward) for message in robot.collect_feedback(1)] == [
        ("yes", -1)
    ]
    assert robot.set_parameters(phrases="", language="de").successful
    assert robot.call_service("save", path=str(tmp_path / "a.yeanay")).success
    saved = yeanay.load(tmp_path / "a.yeanay")
    assert (saved.lessons, saved.phrases) == (1, yeanay.load(language="de").phrases)

    model = yeanay.load().teach(yeanay.load().listen(sentences, RATE)[:1], ["negative"])
    model.save(tmp_path / "b.yeanay")
    assert robot.set_parameters(model=str(tmp_path / "b.yeanay"), language="").successful
    assert_matches_library(robot, sentences, model)

    robot.node.create_publisher(String, "chatter", 1)
    assert robot.set_parameters(topic="chatter").successful
    assert robot.wait_for_status("std_msgs/msg/String")["level"] == ERROR


def test_clearing_language_restores_the_models_phrases_and_pronunciations(tmp_path):
    original, saved = tmp_path / "original.yeanay", tmp_path / "saved.yeanay"
    yeanay.load(language="de").with_phrases({"negative": ["übel /basta/"]}).save(original)
    with run_node(model=original, language="en") as robot:
        assert robot.set_parameters(language="").successful
        assert robot.call_service("save", path=str(saved)).success
    assert saved.read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("threshold", 2.0, "from 0 to 1"),
        ("model", "absent", "cannot read"),
        ("model", "x" * 300, "too long"),
        ("language", "xx", "de, en"),
        ("topic", "two words", "two words"),
        ("topic", "{robot}/audio", "{robot}"),
        ("robot_speaking_topic", "a" * 300, "length"),
        ("voice_id", "a" * 300, "voice_id"),
        ("rate", "fast", "must be an integer, got 'fast'"),
        ("rate", 16, "8000"),
        ("playback_topic", "/audio", "must differ"),
        ("max_delay", 0.1, "max_delay"),
    ],
)
def test_an_invalid_parameter_is_rejected_and_changes_nothing(robot, words, name, value, reason):
    robot.start_audio()
    result = robot.set_parameters(**{name: value}, muted=True)
    assert not result.successful and reason in result.reason
    assert_matches_library(robot, words[1])


def test_an_invalid_audio_info_is_an_error_until_a_valid_one_arrives(robot, words):
    robot.start_audio(AudioDataStamped, 4000)
    robot.play_audio(make_silence(0.2))
    assert robot.wait_for_status("4000")["level"] == ERROR
    robot.start_audio(AudioDataStamped)
    assert_matches_library(robot, words[1])


def test_microphone_input(sentences, tmp_path):
    """The device delivers samples as fast as they are read."""
    with run_node(
        use_sim_time=False, environment=configure_file_device(tmp_path, sentences)
    ) as robot:
        assert robot.set_parameters(topic="", device="absent", rate=RATE).successful
        assert robot.wait_for_status("no microphone matches")["level"] == ERROR
        assert robot.set_parameters(device="").successful
        events = yeanay.load().listen(sentences, RATE)
        scores = [message.score for message in robot.collect_feedback(len(events))]
        assert scores == pytest.approx([event.score for event in events], abs=1e-4)


def test_a_microphone_that_is_plugged_in_later(sentences, tmp_path):
    with run_node(
        use_sim_time=False, environment=configure_file_device(tmp_path, sentences)
    ) as robot:
        assert robot.set_parameters(topic="", device="late", rate=RATE).successful
        assert robot.wait_for_status("no microphone matches")["level"] == ERROR
        default = (tmp_path / "alsa.conf").read_text()
        (tmp_path / "new.conf").write_text(f"{default}\n{default.replace('!default', 'late')}")
        (tmp_path / "new.conf").replace(tmp_path / "alsa.conf")
        assert robot.collect_feedback(1)


def test_a_startup_error_names_its_cause(tmp_path):
    process = subprocess.run(
        build_node_command(model=tmp_path / "absent"), capture_output=True, text=True
    )
    assert process.returncode == 1
    assert process.stderr.startswith(f"yeanay: cannot read {tmp_path}/absent")


def test_the_parameter_file_has_the_defaults():
    config = yaml.safe_load((PREFIX / "share/yeanay_ros/config/yeanay.yaml").read_text())
    assert config["/**"]["ros__parameters"] == asdict(Settings())


def test_one_hour_with_one_percent_of_messages_dropped(robot, sentences):
    robot.start_audio()
    result = run_soak_test(robot, sentences, 3600, 1600, 0.01)
    assert len(result.errors) > 1000
    assert abs(result.errors).max() < 0.02
    steady_state = result.memory[len(result.memory) // 6 :]  # after ten minutes
    assert steady_state.max() - steady_state[0] < 1e6
    assert float(robot.wait_for_status()["lost seconds"]) == pytest.approx(result.dropped, rel=0.02)


def test_the_launch_file_starts_the_node(words):
    pytest.importorskip("launch_ros", reason="only a ROS distribution has it")
    with run_node(use_launch_file=True) as robot:
        robot.start_audio()
        assert_matches_library(robot, words[1])
