"""Speaker identification, muting during the robot's playback, and response windows."""

import dataclasses
import json
import os
import stat

import numpy as np
import pytest

import yeanay
from helpers.speech import RATE, join_clips, load_labelled_clips, push_chunks, synthesize_speech

VOICES = {"anna": "en-us+f4", "Jürgen": "en-gb+m3"}
UNENROLLED_VOICE = "en-us+klatt2"
LABEL_BY_TEXT = {
    "the cup is on the table": "neutral",
    "we could go outside later": "neutral",
    "please bring me the blue book": "neutral",
    "good job, you did it": "positive",
    "no, that's the wrong one": "negative",
}
SENTENCE = "my keys are somewhere in the kitchen"


@pytest.fixture(scope="module")
def enrolled_model():
    model = yeanay.load()
    for name, voice in VOICES.items():
        clips = [synthesize_speech(line, voice) for line in LABEL_BY_TEXT]
        model = model.teach(clips, LABEL_BY_TEXT.values(), RATE, speaker=name)
    return model


def test_events_identify_their_speaker_and_an_unenrolled_speaker_gives_no_reward(enrolled_model):
    assert enrolled_model.speakers == list(VOICES)
    answer = "yes, that's the one I wanted"
    samples = join_clips(
        [synthesize_speech(answer, voice) for voice in (*VOICES.values(), UNENROLLED_VOICE)]
    )
    events = enrolled_model.listen(samples, RATE)
    assert [(event.speaker, event.label, event.reward) for event in events] == [
        ("anna", "positive", 1),
        ("Jürgen", "positive", 1),
        (None, "positive", 0),
    ]
    assert yeanay.Model.from_bytes(enrolled_model.to_bytes()).listen(samples, RATE) == events


def test_adaptation_affects_only_its_speaker(enrolled_model):
    anna_event, juergen_event = (
        enrolled_model.classify(synthesize_speech(SENTENCE, voice), RATE)
        for voice in VOICES.values()
    )
    taught = enrolled_model.teach([anna_event] * 3, ["puzzled"] * 3)
    assert taught.classify(anna_event).label == "puzzled"
    assert taught.classify(juergen_event).probabilities == juergen_event.probabilities | {
        "puzzled": 0
    }


def test_teaching_an_unenrolled_speaker_requires_a_name(enrolled_model):
    event = enrolled_model.classify(synthesize_speech(SENTENCE, UNENROLLED_VOICE), RATE)
    with pytest.raises(yeanay.Error, match=r"clip 1 matches no enrolled speaker \(anna, Jürgen\)"):
        enrolled_model.teach([event], ["positive"])
    stream = enrolled_model.stream(RATE)
    with pytest.raises(yeanay.Error, match="name the speaker"):
        stream.teach(event, "positive")
    stream.teach(event, "positive", speaker="kim")
    assert stream.model().classify(event).speaker == "kim"


def test_forget_restores_the_serialized_model(enrolled_model):
    clips = [synthesize_speech(text, UNENROLLED_VOICE) for text in ("banana", "banana", SENTENCE)]
    extended_model = enrolled_model.teach(clips, ["secret"] * 3, RATE, speaker="kim")
    assert (
        yeanay.Model.from_bytes(extended_model.to_bytes()).forget("kim").to_bytes()
        == enrolled_model.to_bytes()
    )
    assert enrolled_model.forget("anna").forget("Jürgen").to_bytes() == yeanay.load().to_bytes()
    with pytest.raises(yeanay.Error, match="nobody called 'kim'"):
        enrolled_model.forget("kim")


def test_teaching_an_event_does_not_enroll_its_former_speaker(enrolled_model):
    event = enrolled_model.classify(synthesize_speech(SENTENCE, VOICES["anna"]), RATE)
    assert event.speaker == "anna"
    assert yeanay.load().teach([event], ["neutral"]).speakers == []


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_model_with_a_speaker_embedding_is_saved_with_mode_600(enrolled_model, tmp_path):
    path = tmp_path / "model"
    for model in (
        enrolled_model,
        yeanay.load().teach([synthesize_speech(SENTENCE)], ["neutral"], RATE),
    ):
        yeanay.load().save(path)
        path.chmod(0o644)
        model.save(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_enrollment_rejects_a_seventeenth_speaker_and_invalid_names(enrolled_model):
    event, model = enrolled_model.classify(synthesize_speech(SENTENCE), RATE), yeanay.load()
    for index in range(16):
        model = model.teach([event], ["neutral"], speaker=f"person {index}")
    for name, message in [
        ("more", "at most 16"),
        ("", "1 to 63"),
        (3, "speaker must be a string"),
        ("a\n", "control"),
    ]:
        with pytest.raises(yeanay.Error, match=message):
            model.teach([event], ["neutral"], speaker=name)


def test_real_speakers_are_identified(data):
    speakers = [f"ravdess-{index:02}" for index in range(1, 7)]
    clips = {speaker: load_labelled_clips(data, "ravdess", speaker) for speaker in speakers}
    model = yeanay.load()
    for speaker in speakers[:4]:
        lessons, rows = zip(*clips[speaker][::4], strict=True)
        model = model.teach(lessons, [row.label for row in rows], RATE, speaker=speaker)
    identified = {
        speaker: np.array([model.classify(clip, RATE).speaker for clip, _ in clips[speaker][1::2]])
        for speaker in speakers
    }
    assert np.mean([identified[speaker] == speaker for speaker in speakers[:4]]) > 0.7
    assert np.mean([name is None for speaker in speakers[4:] for name in identified[speaker]]) > 0.6


def make_silence(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


def test_the_first_reward_in_a_response_window_is_the_outcome():
    stream = yeanay.load().stream(RATE)
    assert stream.outcome == 0
    stream.expect(6)
    stream.push(make_silence(1))
    assert stream.outcome is None
    events = stream.push(
        join_clips([synthesize_speech("not that one"), synthesize_speech("well done")], pause=1)
    )
    assert [(event.reward, event.answer) for event in events] == [(-1, True), (1, False)]
    stream.push(make_silence(6))
    assert stream.outcome == -1


def test_to_dict_has_every_field_but_the_description_including_answer():
    stream = yeanay.load().stream(RATE)
    stream.expect(6)
    events = stream.push(join_clips([synthesize_speech("well done")] * 2, pause=1))
    records = [event.to_dict() for event in events]
    assert [json.dumps(record["answer"]) for record in records] == ["true", "false"]
    field_names = {field.name for field in dataclasses.fields(yeanay.Event)}
    assert set(records[0]) == field_names - {"description"}


def test_a_response_window_waits_only_for_an_utterance_that_started_in_it():
    stream, answer = (
        yeanay.load().stream(RATE),
        synthesize_speech("well done, that was really great"),
    )
    stream.expect(0.6)
    stream.push(answer[:RATE])
    assert stream.outcome is None
    stream.push(join_clips([answer[RATE:]]))
    assert stream.outcome == 1

    window_id = stream.expect(5)
    stream.push(answer[:RATE])
    stream.expect(3)  # the utterance started in the earlier window
    [event] = stream.push(join_clips([answer[RATE:]]))
    assert (event.reward, event.answer, stream.outcome) == (1, True, None)
    assert stream.get_outcome(window_id) == 1
    stream.skip(3 * RATE)
    assert stream.outcome == 0


@pytest.mark.parametrize("delay", [0, 0.15, 0.3, 0.4])
@pytest.mark.parametrize("text", ["no", "is this the cup? yes or no", "I will try again. good job"])
def test_mute_tail_suppresses_delayed_playback(text, delay):
    playback = np.trim_zeros(synthesize_speech(text))
    samples = np.concatenate(
        [make_silence(delay), playback, make_silence(1), synthesize_speech("yes"), make_silence(1)]
    )
    events_by_chunking = []
    for chunk_sizes in ([], [160] * 1000):
        stream = yeanay.load().stream(RATE)
        stream.muted = True
        stream.push(samples[: len(playback)])
        stream.muted = False
        events_by_chunking.append(
            push_chunks(stream, samples[len(playback) :], np.array(chunk_sizes, int))
        )
    assert [event.phrase for event in events_by_chunking[0]] == ["yes"]
    assert events_by_chunking[1] == events_by_chunking[0]


def test_zero_mute_tail_detects_speech_immediately_after_unmuting():
    stream = yeanay.load().stream(RATE)
    stream.mute_tail, stream.muted = 0, True
    stream.push(make_silence(1))
    stream.muted = False
    assert len(stream.push(join_clips([synthesize_speech("yes", speed=250)[RATE // 5 :]]))) == 1


@pytest.mark.parametrize("seconds", [-1, float("nan"), 1e9, "3", None])
def test_invalid_durations_are_rejected(seconds):
    stream = yeanay.load().stream(RATE)
    with pytest.raises(yeanay.Error, match="seconds"):
        stream.expect(seconds)
    with pytest.raises(yeanay.Error, match="seconds"):
        stream.mute_tail = seconds
