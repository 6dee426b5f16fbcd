"""Requests to halt, in streams, recordings, clips and text."""

import numpy as np
import pytest

import yeanay
from helpers.speech import RATE, join_clips, push_chunks, synthesize_speech
from yeanay.audio import Source, read
from yeanay.corpus.manifest import read_manifest

STOPS = ["Stop!", "Stop stop stop!", "No, stop!", "Pepper, stop.", "Please stop.", "Stop it."]
OTHERS = ["Don't stop.", "The bus stop.", "Go to the bus stop.", "No!", "Start.", "Take a step."]


def synthesize_padded(text, voice="en-us"):
    return np.pad(synthesize_speech(text, voice), (0, RATE))


def count_stops(model, samples):
    return sum(event.is_stop for event in model.stream(RATE).push(samples))


@pytest.mark.parametrize("text", STOPS + OTHERS)
def test_every_interface_reports_one_stop_or_none(text):
    model, samples, is_stop = yeanay.load(), synthesize_padded(text), text in STOPS
    assert count_stops(model, samples) == is_stop
    assert sum(event.is_stop for event in model.listen(samples, RATE)) == is_stop
    clip_event = model.classify(samples, RATE)
    assert clip_event.is_stop == model.classify(clip_event).is_stop == is_stop
    assert model.classify_text(text).is_stop == is_stop


def test_real_stops_are_found_soon_and_other_words_are_not(data):
    model, latencies, false_count = yeanay.load(), [], 0
    rows = read_manifest(data / "commands", None).rows
    for row in [row for row in rows if row["text"] != "stop"][::6]:
        false_count += count_stops(model, np.pad(read(row.audio)[0], RATE // 2))
    stop_rows = [row for row in rows if row["text"] == "stop"]
    for row in stop_rows:
        samples, stream = np.pad(read(row.audio)[0], RATE // 2), model.stream(RATE)
        power = np.convolve(samples**2, np.ones(160), "same")
        word_end = np.flatnonzero(power > power.max() / 300)[-1] / RATE
        for chunk in np.split(samples, range(160, len(samples), 160)):
            latencies += [stream.time - word_end for event in stream.push(chunk) if event.is_stop]
    assert false_count <= 1
    assert len(latencies) >= 0.95 * len(stop_rows)
    assert np.quantile(latencies, 0.9) <= 0.2


def test_an_early_stop_precedes_its_utterance_and_adds_no_reward():
    model = yeanay.load()
    samples = synthesize_padded("Stop that one is going to fall over")
    stream, arrivals = model.stream(RATE), []
    for chunk in np.split(samples, range(160, len(samples), 160)):
        arrivals += [(event, stream.time) for event in stream.push(chunk)]
    (stop, stop_time), (utterance, _) = arrivals
    assert (stop.is_stop, stop.is_final, stop.reward, stop.phrase) == (True, False, 0, None)
    assert stop.start == pytest.approx(utterance.start, abs=0.15)
    assert stop.start < stop.end <= stop_time < utterance.end - 0.5
    assert (utterance.is_stop, utterance.is_final) == (False, True)
    (listened,) = model.listen(samples, RATE)
    assert listened.to_dict() == utterance.to_dict() | {"is_stop": True}
    assert list(model.events(samples, RATE)) == [listened]
    assert list(model.events(Source(RATE, [samples], is_live=True))) == [stop, utterance]


def test_a_stop_answers_a_window_once_for_any_chunking():
    samples = join_clips([synthesize_speech(text) for text in ("Stop!", "No, stop!") * 6])
    runs = []
    for sizes in ([len(samples)], np.random.default_rng(0).integers(0, 900, 900)):
        stream = yeanay.load().stream(RATE)
        stream.expect(2)
        runs.append(push_chunks(stream, samples, sizes))
    assert runs[0] == runs[1]
    assert [(event.is_stop, event.reward) for event in runs[0]] == [(True, 0), (False, -1)] * 12
    assert [event.answer for event in runs[0]] == [False, True] + [False] * 22


def test_a_stop_is_found_late_in_a_long_utterance():
    text = "we are going to move the arm a little further over to the left and then "
    speech = np.trim_zeros(synthesize_speech(text + "down on to the table and a bit more"), "b")
    word = np.trim_zeros(synthesize_speech("Stop!"), "f")
    samples = np.pad(np.concatenate([speech[: 6 * RATE], np.zeros(RATE // 5), word]), (0, RATE))
    stop, utterance = yeanay.load().stream(RATE).push(samples)
    assert stop.is_stop
    assert stop.start - utterance.start > 5.2


def test_a_stranger_stops_the_robot_but_does_not_reward_it():
    clips = [synthesize_speech(text, "en-us+f4") for text in ("Good job!", "Well done!", "Yes.")]
    model = yeanay.load().teach(clips, ["positive"] * 3, RATE, speaker="anna")
    (event,) = model.listen(synthesize_padded("Stop!"), RATE)
    assert (event.is_stop, event.speaker, event.reward) == (True, None, 0)


def test_the_stop_threshold_is_independent_of_the_reward_threshold():
    model, samples = yeanay.load(), synthesize_padded("Stop!")
    (event,) = model.listen(samples, RATE, stop_threshold=1)
    assert (event.is_stop, event.reward) == (False, -1)
    assert model.listen(samples, RATE, stop_threshold=event.stop_probability - 1e-4)[0].is_stop
    (event,) = model.listen(samples, RATE, threshold=1)
    assert (event.is_stop, event.reward) == (True, 0)
    with pytest.raises(yeanay.Error, match=r"stop_threshold .*1\.5"):
        model.stream(RATE, stop_threshold=1.5)


def test_an_early_stop_teaches_nothing():
    stream = yeanay.load().stream(RATE)
    events = stream.push(synthesize_padded("Stop!"))
    for event in events:
        stream.teach(event, "negative")
    assert stream.model().lessons == yeanay.load().teach(events, ["negative"] * 2).lessons == 1
    assert yeanay.load().classify(events[0]) == events[0]


def test_replaced_phrases_keep_the_stop_and_can_add_others():
    model = yeanay.load().with_phrases({"positive": ["good dog"], "stop": ["freeze"]})
    for text, is_stop in {"Stop!": True, "Freeze!": True, "Don't freeze.": False}.items():
        assert count_stops(model, synthesize_padded(text)) == is_stop
        assert model.classify_text(text).is_stop == is_stop
    assert count_stops(yeanay.load(), synthesize_padded("Freeze!")) == 0
    assert count_stops(model.with_phrases({}), synthesize_padded("Stop!")) == 0


@pytest.mark.parametrize(
    ("language", "stop", "other"),
    [
        ("de", "Stopp!", "Das ist halt so."),
        ("de", "Halt!", "Nicht anhalten."),
        ("es", "¡Para!", "Es para ti."),
        ("fr", "Stop !", "Ne t'arrête pas."),
    ],
)
def test_other_languages_have_their_own_stops(language, stop, other):
    model = yeanay.load(language=language)
    for text in (stop, other):
        assert count_stops(model, synthesize_padded(text, language)) == (text == stop), text
        assert model.classify_text(text).is_stop == (text == stop), text


def test_a_muted_stream_reports_no_stop():
    stream = yeanay.load().stream(RATE)
    stream.muted, stream.mute_tail = True, 1.5
    assert stream.push(synthesize_padded("Stop!")) == []
    stream.muted = False
    assert stream.push(synthesize_padded("Stop!")) == []
