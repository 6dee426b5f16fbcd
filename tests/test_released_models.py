"""Model files that releases 0.1.0 (format 1) and 0.2.0 (format 2) saved, with their outputs."""

import json
from pathlib import Path

import numpy as np
import pytest

import yeanay
from helpers.speech import RATE, make_session
from yeanay import _core, asr

FIXTURE_DIRECTORY = Path(__file__).parent / "released"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "models.json").read_text("utf-8"))


def assert_events_match(events, expected):
    assert len(events) == len(expected)
    for event, expected_event in zip(events, expected, strict=True):
        assert (event.start, event.end) == pytest.approx(
            (expected_event["start"], expected_event["end"]), abs=1e-3
        )
        assert event.probabilities == pytest.approx(expected_event["probabilities"], abs=0.002)
        assert (event.label, event.phrase, event.speaker) == (expected_event["label"], None, None)


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("name", ["taught", "paper"])
def test_a_format_1_model_classifies_and_adapts_as_in_its_release(name, is_saved_again, tmp_path):
    model, expected = yeanay.load(FIXTURE_DIRECTORY / f"{name}.yeanay"), EXPECTED[name]
    if is_saved_again:
        model.save(tmp_path / "again.yeanay")
        model = yeanay.load(tmp_path / "again.yeanay")
    events = model.listen(make_session().samples, RATE)
    assert_events_match(events, expected["listen"])
    indices, labels = zip(*expected["lessons"], strict=True)
    taught = model.teach([events[index] for index in indices], labels)
    assert_events_match([taught.classify(event) for event in events], expected["taught on"])


def test_a_format_1_model_rejects_phrases_and_enrollment():
    model = yeanay.load(FIXTURE_DIRECTORY / "taught.yeanay")
    event = model.listen(make_session().samples, RATE)[0]
    assert (model.phrases, model.speakers, model.with_phrases({}).phrases) == ({}, [], {})
    with pytest.raises(yeanay.Error, match="tone alone"):
        model.with_phrases({"positive": ["good dog"]})
    with pytest.raises(yeanay.Error, match="tone alone"):
        model.teach([event], ["positive"], speaker="anna")


def get_word_spans(transcript):
    return [[round(w.start, 3), round(w.end, 3), w.label] for w in transcript.words]


def test_a_format_1_recogniser_keeps_its_alignments(tmp_path):
    asr.load(FIXTURE_DIRECTORY / "recogniser.yeanay").save(tmp_path / "again.yeanay")
    recogniser, samples = asr.load(tmp_path / "again.yeanay"), make_session().samples
    spans = [(event["start"] - 0.3, event["end"] + 0.3) for event in EXPECTED["taught"]["listen"]]
    for (start, end), [expected_word] in zip(
        spans, EXPECTED["recogniser"]["synthetic"], strict=False
    ):
        [word] = get_word_spans(
            recogniser.align(samples[int(start * RATE) : int(end * RATE)], "NO", RATE)
        )
        assert word == pytest.approx(expected_word, abs=0.02)


def test_a_format_1_recogniser_keeps_its_transcripts(data):
    recogniser = asr.load(FIXTURE_DIRECTORY / "recogniser.yeanay")
    for file, expected_words in EXPECTED["recogniser"]["an4"].items():
        assert get_word_spans(recogniser.decode(data / "an4" / file)) == expected_words


FORMAT_2 = FIXTURE_DIRECTORY / "format2"
FORMAT_2_OUTPUTS = json.loads((FORMAT_2 / "outputs.json").read_text("utf-8"))


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_format_2_model_keeps_its_phrases_keyword_templates_speakers_and_tone(is_saved_again):
    model, expected = yeanay.load(FORMAT_2 / "household.yeanay"), FORMAT_2_OUTPUTS["household"]
    if is_saved_again:
        model = yeanay.Model.from_bytes(model.to_bytes())
    for name in ("labels", "speakers", "lessons", "phrases"):
        assert getattr(model, name) == expected[name]
    for span, expected_event in zip(expected["spans"], expected["classify"], strict=True):
        event = model.classify(yeanay.Excerpt(FORMAT_2 / "speech.flac", *span))
        assert event.tone == pytest.approx(expected_event["tone"], abs=0.02)
        for name in ("phrase", "speaker", "label"):
            assert getattr(event, name) == expected_event[name]


def test_a_model_with_decision_weights_but_no_word_graphs_keeps_its_weights():
    settings, tensors = _core.parse((FORMAT_2 / "household.yeanay").read_bytes(), "feedback")
    words = np.zeros((2, 26), np.float32)
    words[0, 0] = np.log(3)  # any detected phrase has odds of 3, and tone has no say
    tensors |= {"decision.words": words, "decision.tone": np.full((2, 11), -30, np.float32)}
    tensors["decision.tone"][:, 1:] = 0
    model = yeanay.Model.from_bytes(_core.serialise("feedback", settings, tensors))
    events = [e for e in model.listen(FORMAT_2 / "speech.flac") if e.phrase]
    assert max(event.confidence for event in events) == pytest.approx(0.75, abs=1e-3)


def test_a_format_2_recogniser_keeps_its_transcript():
    expected = FORMAT_2_OUTPUTS["recogniser"]
    clip = yeanay.Excerpt(FORMAT_2 / "speech.flac", *expected["span"])
    transcript = asr.load(FORMAT_2 / "recogniser.yeanay").decode(clip)
    assert get_word_spans(transcript) == [word[:3] for word in expected["words"]]
