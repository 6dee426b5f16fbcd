"""Recording a stream in Python, and replaying it."""

import json
import math
import os
import shutil
import stat
import threading
from contextlib import suppress
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import soundfile

import yeanay
from helpers.speech import RATE, join_clips, make_session, synthesize_speech
from yeanay.audio import read
from yeanay.learning import CreditAssigner, SpokenFeedbackWrapper
from yeanay.recording import Recorder, RecordingWarning, read_journal, replay

FIXTURE = Path(__file__).parents[1] / "released" / "recording1"

pytestmark = pytest.mark.filterwarnings("ignore::yeanay.ConflictWarning")


def make_answers(*texts):
    return join_clips([synthesize_speech(text) for text in texts], pause=1).astype(np.float32)


def to_dicts(events):
    return [event.to_dict() for event in events]


def record_samples(directory, samples, model=None):
    with Recorder(directory) as recorder:
        stream = recorder.create_stream(model or yeanay.load(), RATE)
        return stream.push(samples) + stream.finish()


def run_randomly(stream, assigner, seed):
    """Makes every kind of call at random, and returns the events, their credit and the outcomes."""
    random = np.random.default_rng(seed)
    samples = make_answers("good job", "stop", "no", "the cup is here", "yes", "wrong")
    events, credit, window_ids, models = [], [], [], [stream.model()]

    def add_events(new_events):
        events.extend(new_events)
        credit.extend(map(assigner.assign_credit, new_events))

    def push_invalid():
        with suppress(yeanay.Error):
            stream.push([math.nan] * 100)

    def teach():
        for event in [event for event in events if event.is_final][-1:]:
            stream.teach(event, random.choice(["positive", "negative"]), speaker="anna")
            models.append(stream.model())

    def add_open_action():
        assigner.add_action("long", stream.time - 1, math.inf)
        assigner.end_action("long", stream.time)

    calls = [
        lambda: setattr(stream, "muted", random.random() < 0.3),
        lambda: setattr(stream, "mute_tail", random.random()),
        lambda: setattr(stream, "threshold", random.choice([None, np.float32(0.99)])),
        lambda: setattr(stream, "stop_threshold", random.choice([None, 0.2])),
        lambda: setattr(stream, "early_stop", random.random() < 0.7),
        lambda: window_ids.append(stream.expect(3 * random.random())),
        lambda: add_events(stream.skip(random.choice([160, 8000, 100 * RATE]))),
        lambda: add_events(stream.finish()),
        lambda: stream.push_playback(random.normal(0, 0.1, 5000), random.choice([8000, 22050])),
        lambda: stream.use(models[random.integers(len(models))]),
        lambda: stream.use(stream.model().with_phrases({"negative": ["yes"]})),
        lambda: assigner.add_action(np.int64(len(assigner)), stream.time),
        stream.clear_playback,
        add_open_action,
        push_invalid,
        teach,
    ]
    chunks = np.split(samples, np.sort(random.integers(len(samples), size=3 * len(calls) - 1)))
    for chunk, index in zip(chunks, random.permutation(len(chunks)), strict=True):
        playback = random.normal(0, 0.1, len(chunk)) if random.random() < 0.2 else None
        add_events(stream.push(np.column_stack([chunk, -chunk]), playback))
        calls[index % len(calls)]()
    add_events(stream.finish())
    return events, credit, [stream.get_outcome(window_id) or 0 for window_id in window_ids]


@pytest.mark.parametrize("seed", range(4))
def test_a_replay_gives_the_events_credit_and_outcomes_of_any_run(tmp_path, seed):
    with Recorder(tmp_path / "run") as recorder:
        stream = recorder.create_stream(yeanay.load(), RATE)
        events, credit, outcomes = run_randomly(stream, recorder.create_assigner(0.1, 3), seed)
    result = replay(tmp_path / "run")
    assert events and (result.events, result.credit, result.outcomes) == (events, credit, outcomes)
    assert to_dicts(result.events) == to_dicts(events)
    assert (result.differences, result.warnings, result.seconds) == ([], [], stream.time)
    unrecorded = run_randomly(yeanay.load().stream(RATE), CreditAssigner(0.1, 3), seed)
    assert unrecorded == (events, credit, outcomes)


def test_calls_from_another_thread_are_replayed_where_they_took_effect(tmp_path):
    samples, events, is_done = make_answers("yes", "no", "good job"), [], threading.Event()
    with Recorder(tmp_path / "run") as recorder:
        stream = recorder.create_stream(yeanay.load(), RATE)

        def make_calls():
            while not is_done.wait(0.001):
                stream.push_playback(np.sin(np.arange(100)), 22050)
                stream.threshold = stream.time % 1

        (thread := threading.Thread(target=make_calls)).start()
        for chunk in np.array_split(samples, 300):
            events += stream.push(chunk)
        is_done.set()
        thread.join()
    assert len(events) == 3 and replay(tmp_path / "run").events == events


def test_a_training_run_is_replayed_with_the_numbers_of_its_steps(tmp_path):
    with Recorder(tmp_path / "run") as recorder:
        env = SpokenFeedbackWrapper(
            gymnasium.make("MountainCar-v0"),
            make_answers("yes", "no"),
            rate=RATE,
            stream=recorder.create_stream(yeanay.load(), RATE),
            assigner=recorder.create_assigner(),
            step_seconds=0.5,
            real_time=False,
        )
        env.reset(seed=0)
        feedback = [item for _ in range(9) for item in env.step(0)[4]["feedback"]]
        env.close()
    result = replay(tmp_path / "run")
    assert [event.reward for event in result.events] == [1, -1]
    assert result.events == [event for event, _ in feedback]
    expected = [[(step.number, weight) for step, weight in credits] for _, credits in feedback]
    assert result.credit == expected and all(expected)


def test_another_model_is_taught_the_recorded_lessons_and_its_differences_are_listed(tmp_path):
    samples = make_answers("good job", "drop it")
    with Recorder(tmp_path / "run") as recorder:
        stream = recorder.create_stream(yeanay.load(), RATE)
        first, second = stream.push(samples)
        stream.teach(first, "positive", speaker="anna")
        stream.push(samples)
    assert [path.name for path in tmp_path.glob("run/*.yeanay")] == ["model-1.yeanay"]
    other_model = yeanay.load().with_phrases({"negative": ["good job"], "positive": ["drop it"]})
    stream = other_model.stream(RATE)
    expected = stream.push(samples)
    stream.teach(expected[0], "positive", speaker="anna")
    expected += stream.push(samples)
    result = replay(tmp_path / "run", other_model)
    assert result.events == expected and expected[2].speaker == "anna"
    assert result.differences[:2] == [
        (first.to_dict(), expected[0].to_dict()),
        (second.to_dict(), expected[1].to_dict()),
    ]
    assert {event.label for event in replay(tmp_path / "run", threshold=1).events} == {"unsure"}


def test_a_lesson_on_an_event_from_elsewhere_is_stored_as_a_model(tmp_path):
    samples = make_answers("the cup is on the table")
    with Recorder(tmp_path / "run") as recorder:
        stream = recorder.create_stream(yeanay.load(), RATE)
        stream.teach(yeanay.load().classify(samples, RATE), "neutral", speaker="anna")
        [event] = stream.push(samples)
    assert event.speaker == "anna" and replay(tmp_path / "run").events == [event]


def test_the_transcriber_is_reused_replaced_or_removed(tmp_path, transcriber_directory):
    samples, copy = make_answers("yes"), shutil.copytree(transcriber_directory, tmp_path / "copy")
    events = record_samples(tmp_path / "run", samples, yeanay.load(transcriber=copy))
    assert events[0].transcript and replay(tmp_path / "run").events == events
    assert replay(tmp_path / "run", transcriber=False).events == yeanay.load().listen(samples, RATE)
    shutil.rmtree(copy)
    with pytest.raises(yeanay.Error, match="the transcriber random, which is no longer in"):
        replay(tmp_path / "run")
    assert replay(tmp_path / "run", transcriber=transcriber_directory).events == events


def test_the_files_are_private_and_on_the_streams_clock_without_muted_audio(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 1000)).astype(np.float32)
    with Recorder(directory := tmp_path / "new" / "run") as recorder:
        stream = recorder.create_stream(yeanay.load(), 8000)
        stream.push(noise[0])
        stream.muted = True
        stream.push(noise[0])
        stream.muted = False
        stream.skip(1000)
        stream.playback_channel = 2
        stream.push(noise.T)
        for samples, rate in (
            soundfile.read(directory / "audio-1.wav"),
            read(directory / "audio-1.wav"),
        ):
            assert (len(samples), rate) == (4000, 8000)  # while the file is still open
    stream.push(noise.T)  # the stream still works, and is not recorded
    audio, playback = (
        soundfile.read(directory / f"{name}-1.wav")[0] for name in ("audio", "playback")
    )
    np.testing.assert_array_equal(audio, np.concatenate([noise[0], np.zeros(2000), noise[0]]))
    np.testing.assert_array_equal(playback, np.concatenate([np.zeros(3000), noise[1]]))
    modes = {stat.S_IMODE(path.stat().st_mode) for path in directory.iterdir()}
    assert (stat.S_IMODE(directory.stat().st_mode), modes) == (0o700, {0o600}) or os.name == "nt"


@pytest.mark.parametrize("name", [".", "notes.txt", "notes.txt/run"])
def test_existing_files_are_never_replaced(tmp_path, name):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(yeanay.Error, match=r"is not empty|not a writable directory"):
        Recorder(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_write_error_stops_the_recording_with_a_warning_but_not_the_stream(tmp_path):
    resource = pytest.importorskip("resource")
    samples, limits = make_session().samples, resource.getrlimit(resource.RLIMIT_FSIZE)
    expected = yeanay.load().listen(samples, RATE)
    with Recorder(tmp_path / "run") as recorder, pytest.warns(RecordingWarning) as warnings:
        stream = recorder.create_stream(yeanay.load(), RATE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 * len(samples) + 1, limits[1]))
        try:
            events = [e for chunk in np.array_split(samples, 100) for e in stream.push(chunk)]
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert events == expected
    assert [str(warning.message) for warning in warnings] == [recorder.error]
    assert "File too large" in recorder.error
    result = replay(tmp_path / "run")
    assert (result.events[:5], result.differences) == (expected[:5], [])
    assert "was not closed" in result.warnings[0]


@pytest.mark.parametrize("fraction", [0.3, 0.55, 0.8])
def test_a_recording_whose_files_were_cut_off_is_replayed_up_to_the_cut(tmp_path, fraction):
    """After a power failure the journal may be ahead of the audio, and may end in zeros."""
    events = record_samples(tmp_path, make_session().samples)
    for name in "audio-1.wav", "journal.jsonl":
        contents = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(contents[: int(fraction * len(contents))] + bytes(3))
    result = replay(tmp_path)
    count = sum(event.end + 1 < result.seconds for event in events)
    assert count > 1 and result.events[:count] == events[:count]
    assert result.seconds == pytest.approx(fraction * len(make_session().samples) / RATE, abs=0.01)
    assert "may lack the end" in result.warnings[0]


def test_a_recording_of_format_1_replays():
    entries = list(read_journal(FIXTURE))
    recorded = [entry["event"] for entry in entries if entry["type"] == "event"]
    credit = [entry["credit"] for entry in entries if entry["type"] == "credit"]
    result = replay(FIXTURE)
    assert (entries[0]["version"], len(recorded), result.differences, result.warnings) == (
        1,
        2,
        [],
        [],
    )
    for event, expected in zip(result.events, recorded, strict=True):
        assert (event.start, event.score) == pytest.approx(
            (expected["start"], expected["score"]), abs=0.05
        )
    assert [[c.action_id for c in cs] for cs in result.credit] == [
        [c["action"] for c in cs] for cs in credit
    ]
    assert result.outcomes == [entry["reward"] for entry in entries if entry["type"] == "outcome"]


@pytest.mark.parametrize(
    ("entry_type", "changes", "message"),
    [
        ("header", {"version": 2}, "format version 2"),
        ("header", {"format": "other"}, "not a journal"),
        ("model", {"file": "../paper.yeanay"}, "line 2: a file name must be like"),
        ("audio", {"file": "audio-9.wav"}, "audio-9.wav: No such file"),
        ("stream", {"rate": 5}, "line 3: .*8000"),
        ("gap", {"count": "many"}, "samples must be an integer"),
        ("event", {"event": {}}, "invalid entry"),
        ("event", {"type": None}, "invalid entry"),
        ("window", {"position": None}, "invalid entry"),
    ],
)
def test_a_corrupt_journal_is_rejected_with_its_cause(tmp_path, entry_type, changes, message):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    entries = [e | changes if e["type"] == entry_type else e for e in read_journal(FIXTURE)]
    (tmp_path / "journal.jsonl").write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    with pytest.raises(yeanay.Error, match=message):
        replay(tmp_path)


def test_a_converted_audio_file_and_a_directory_without_a_journal_are_rejected(tmp_path):
    with pytest.raises(yeanay.Error, match="is not a recording"):
        replay(tmp_path)
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    soundfile.write(tmp_path / "audio-1.wav", *soundfile.read(FIXTURE / "audio-1.wav"))
    with pytest.raises(yeanay.Error, match="has been converted"):
        replay(tmp_path)
