"""A phrase gives way only to repeated, consistent lessons, and only for their speaker."""

import warnings

import pytest

import yeanay
from helpers.speech import RATE, synthesize_speech
from yeanay.corpus.manifest import read_manifest

pytestmark = pytest.mark.filterwarnings("ignore::yeanay.ConflictWarning")
OTHER_VOICE = "en-us+f4"


def make_events(text, voice="en-us"):
    return [
        yeanay.load().classify(synthesize_speech(text, voice, speed, speed // 3), RATE)
        for speed in (130, 160, 145)
    ]


def get_result(model, event):
    classified = model.classify(event)
    return classified.phrase, classified.reward


@pytest.mark.parametrize("go_count", [1, 3])
def test_lessons_of_a_similar_word_neither_conflict_with_a_phrase_nor_disable_it(go_count):
    lesson, _, test_event = make_events("no")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = yeanay.load().teach(
            [lesson, *make_events("go")[:go_count]], ["negative"] + ["positive"] * go_count
        )
    assert get_result(model, test_event) == ("no", -1)


@pytest.mark.parametrize("speaker", [None, "anna"])
def test_one_wrong_lesson_is_reported_and_leaves_the_phrase(speaker):
    *lessons, test_event = make_events("no")
    with pytest.warns(yeanay.ConflictWarning, match="'no' was taught as positive.*of negative"):
        model = yeanay.load().teach(lessons, ["negative", "positive"], speaker=speaker)
    assert get_result(model, test_event) == ("no", -1)
    assert model.classify(make_events("no", OTHER_VOICE)[0]).phrase == "no"


@pytest.mark.parametrize("text", ["not that one", "that's not correct"])
def test_repeated_lessons_override_a_phrase_with_more_phones_than_a_word(text):
    event = make_events(text)[1]
    assert get_result(yeanay.load(), event)[1] == -1
    model = yeanay.load().teach([event] * 3, ["positive"] * 3)
    assert get_result(model, event)[1] == 1


def test_a_stream_reports_a_conflict_with_an_earlier_lesson_once():
    first, second, _ = make_events("banana")
    stream = yeanay.load().stream(RATE)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        stream.teach(first, "positive")
        stream.teach(second, "negative")
        stream.teach(make_events("yes")[0], "positive")
    [warning] = caught
    assert "taught as negative, but earlier as positive" in str(warning.message)


@pytest.mark.parametrize(
    ("labels", "expected_phrase"), [(["positive"] * 2, "no"), (["positive", "negative"] * 2, None)]
)
def test_repeated_lessons_without_a_name_change_a_phrase_only_for_their_voice(
    labels, expected_phrase
):
    *lessons, test_event = make_events("no")
    model = yeanay.load().teach(lessons * (len(labels) // 2), labels)
    assert model.classify(test_event).phrase == expected_phrase
    assert get_result(model, test_event) != ("no", -1)
    assert get_result(model, make_events("no", OTHER_VOICE)[0]) == ("no", -1)


@pytest.mark.parametrize(
    "second_lesson", [("go", "positive"), ("no", "positive")], ids=["correct", "wrong"]
)
def test_two_lessons_preserve_real_speakers_detections(data, second_lesson):
    base_model, events = yeanay.load(), {}
    for row in read_manifest(data / "commands", label=None).rows:
        events.setdefault(row["speaker"], {"no": [], "go": []}).get(row["text"], []).append(row)
    hits = []
    for rows in events.values():
        if len(rows["no"]) < 3 or not rows[second_lesson[0]]:
            continue
        lessons = [rows["no"].pop().audio, rows[second_lesson[0]].pop().audio]
        model = base_model.teach(lessons, ["negative", second_lesson[1]])
        detections = [e for row in rows["no"] if (e := base_model.classify(row.audio)).reward == -1]
        hits += [model.classify(event).reward == -1 for event in detections]
    assert len(hits) >= 25 and sum(hits) >= 0.95 * len(hits)
