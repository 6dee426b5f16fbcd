"""Spellings of labels and names, enrollment across channels, and complete removal of a voice."""

import functools
import json
import signal
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

import yeanay
from helpers.speech import RATE, load_labelled_clips, synthesize_speech
from yeanay import _core
from yeanay.audio import read
from yeanay.audio.augmentation import apply_filter, make_tilt_curve, simulate_room_response

VOICES = {"anna": "en-us+f4", "ben": "en-gb+m3", "kim": "en-us+klatt2"}
TEXTS = ("the cup is on the table", "we could go outside later", "bring me the blue book")


@functools.cache
def make_event(name, text=TEXTS[0]):
    return yeanay.load().classify(synthesize_speech(text, VOICES[name]), RATE)


def teach_sentences(model, name, label="neutral", speaker=None):
    return model.teach([make_event(name, text) for text in TEXTS], [label] * 3, speaker=speaker)


@pytest.mark.parametrize(
    "spellings",
    [
        ["anna", "Anna", "anna ", "\u3000ANNA", "\uff41\uff4e\uff4e\uff41"],
        ["Jürgen K", "JÜRGEN  K", unicodedata.normalize("NFD", "jürgen k")],
        *([name, unicodedata.normalize("NFD", name).upper()] for name in ("Việt", "Зоя й", "민준")),
    ],
)
def test_the_core_treats_equivalent_spellings_as_one_speaker_and_one_label(spellings):
    native, lesson = yeanay.load()._native, make_event("anna").description
    for spelling in spellings:
        lessons = [(lesson, spelling, "")]
        native = native.teach(lessons, _core.Rule.ridge, spelling)
    assert native.speakers == native.labels[3:] == spellings[:1]
    assert native.forget(spellings[-1]).to_bytes() == yeanay.load().to_bytes()


def test_names_that_differ_in_an_accent_are_different_speakers():
    model = teach_sentences(yeanay.load(), "anna", speaker="Rene")
    assert teach_sentences(model, "ben", speaker="René").speakers == ["Rene", "René"]


def test_a_label_in_another_case_is_the_existing_label():
    model = yeanay.load().with_phrases(
        {"Positive": ["good dog"], "positive ": ["well done"], "come": ["come here"]}
    )
    assert model.phrases == {"positive": ["good dog", "well done"], "come": ["come here"]}
    assert model.classify(synthesize_speech("good dog"), RATE).reward == 1
    assert model.teach([make_event("anna")] * 2, ["Come", " NEGATIVE"]).labels == model.labels
    with pytest.raises(yeanay.Error, match="reserved"):
        model.teach([make_event("anna")], ["Unsure"])


@pytest.mark.parametrize("label", ["postive", "Negativee", "nuetral", "ositive", "positive."])
def test_a_near_miss_of_a_label_is_an_error(label):
    with pytest.raises(yeanay.Error, match="nearly equals the label"):
        yeanay.load().teach([make_event("anna")], [label])
    with pytest.raises(yeanay.Error, match="nearly equals the label"):
        yeanay.load().with_phrases({label: ["good dog"]})


@pytest.mark.parametrize(
    "labels",
    [("left", "lift"), ("level1", "level2"), ("cup a", "cup b"), ("lower", "slower"), ("+", "-")],
)
def test_similar_but_distinct_labels_are_accepted(labels):
    model = yeanay.load()
    for label in labels:
        model = model.teach([make_event("anna")], [label])
    assert model.labels[3:] == list(labels)


def test_a_stored_model_with_colliding_names_opens_whole_and_forgets_them_all():
    model = teach_sentences(yeanay.load(), "anna", "first", speaker="anna")
    model = teach_sentences(model, "anna", "second", speaker="other")
    text, tensors = _core.parse(model.to_bytes(), "feedback")
    settings = json.loads(text)
    settings["speakers"][1] = json.loads(
        json.dumps(settings["speakers"][1] | {"name": "Anna "}).replace('"second"', '"Positive"')
    )
    stored = yeanay.Model.from_bytes(_core.serialise("feedback", json.dumps(settings), tensors))
    assert (stored.speakers, stored.labels[3:]) == (["anna", "Anna "], ["first", "Positive"])
    assert teach_sentences(stored, "anna", speaker="Anna ").speakers == stored.speakers
    assert stored.forget("ANNA").to_bytes() == yeanay.load().to_bytes()


def test_forget_removes_lessons_without_a_name_only_if_they_may_hold_that_voice():
    other_model = teach_sentences(teach_sentences(yeanay.load(), "ben"), "ben", "positive")
    mixed_model = other_model.teach([make_event("anna")], ["secret"])
    for model, expected in ((other_model, other_model), (mixed_model, yeanay.load())):
        stored = yeanay.Model.from_bytes(teach_sentences(model, "anna", speaker="anna").to_bytes())
        assert stored.forget("anna").to_bytes() == expected.to_bytes()


def apply_telephone_band(clip):
    return sosfilt(butter(4, [300, 3400], "bandpass", fs=RATE, output="sos"), clip)


def apply_response(response, clip, curve=None):
    filtered = apply_filter(clip, response, curve)
    return filtered * (np.abs(clip).max() / np.abs(filtered).max())


def apply_bright_room(clip):
    response = simulate_room_response(np.random.default_rng(0), 0.6, -6)
    return apply_response(response, clip, make_tilt_curve(4))


@pytest.mark.parametrize("apply_channel", [apply_telephone_band, apply_bright_room])
@pytest.mark.parametrize("name", VOICES)
def test_forget_removes_lessons_without_a_name_from_another_channel(name, apply_channel):
    clips = [apply_channel(synthesize_speech(text, VOICES[name])) for text in TEXTS]
    model = teach_sentences(yeanay.load().teach(clips, ["secret"] * 3, RATE), name, speaker=name)
    assert model.forget(name).to_bytes() == yeanay.load().to_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="needs SIGXFSZ")
def test_saving_deletes_the_temporary_file_of_a_killed_save(tmp_path):
    teach_sentences(yeanay.load(), "anna", speaker="anna").save(path := tmp_path / "home.yeanay")
    program = (
        "import resource, signal, sys, yeanay; model = yeanay.load(sys.argv[1]);"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)); model.save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -signal.SIGXFSZ
    assert len(list(tmp_path.iterdir())) == 2
    yeanay.load(path).forget("anna").save(path)
    assert list(tmp_path.iterdir()) == [path]


def test_concurrent_saves_do_not_delete_each_others_temporary_files(tmp_path):
    paths = [tmp_path / f"{index % 3}.yeanay" for index in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(yeanay.load().save, paths))
    assert set(tmp_path.iterdir()) == set(paths)


@pytest.mark.filterwarnings("ignore::yeanay.ConflictWarning")
@pytest.mark.parametrize("seed", range(12))
def test_nothing_of_a_forgotten_voice_is_in_the_file_or_beside_it(seed, tmp_path):
    """The file must equal that of a model which was never taught by the forgotten speakers."""
    random, path = np.random.default_rng(seed), tmp_path / "home.yeanay"
    model, lessons = yeanay.load(), []

    def replay(selected_lessons):
        replayed = yeanay.load()
        for _, event, label, speaker in selected_lessons:
            replayed = replayed.teach([event], [label], speaker=speaker)
        return replayed.to_bytes()

    unnamed_count, forget_count = random.integers(5), 0
    for step in range(30):
        name, action = str(random.choice(list(VOICES))), random.choice(["teach", "save", "forget"])
        spelling = str(random.choice([name, name.upper(), f" {name} "]))
        if step < unnamed_count or action == "teach":
            is_unnamed = not model.speakers and (step < unnamed_count or random.random() < 0.3)
            event = make_event(name, str(random.choice([*TEXTS, "banana, banana"])))
            label = str(random.choice(["positive", "negative", f"secret of {name}"]))
            lessons.append((name, event, label, None if is_unnamed else spelling))
            model = model.teach([event], [label], speaker=lessons[-1][3])
        elif action == "save":
            model.save(path)
            model = yeanay.load(path)
            (tmp_path / f".yeanay-{step}.tmp").write_bytes(model.to_bytes())  # a killed save
        elif any(lesson[0] == name and lesson[3] for lesson in lessons):
            (model := model.forget(spelling)).save(path)
            forget_count += 1
            lessons = [lesson for lesson in lessons if lesson[0] != name]
            if model.lessons != len(lessons):  # other voices' unnamed lessons may go too
                lessons = [lesson for lesson in lessons if lesson[3]]
            assert list(tmp_path.iterdir()) == [path]
            assert path.read_bytes() == replay(lessons)
    assert forget_count


def test_enrollment_from_audio_and_from_its_event_give_the_same_model():
    by_audio, by_event = (
        yeanay.load().teach([lesson], ["neutral"], RATE, speaker="anna").to_bytes()
        for lesson in (synthesize_speech(TEXTS[0], VOICES["anna"]), make_event("anna"))
    )
    assert by_audio == by_event


def replace_tensors(model, replacements):
    """Returns `model` with other tensors. A replacement of None removes that tensor."""
    settings, tensors = _core.parse(model.to_bytes(), "feedback")
    tensors = {name: value for name, value in (tensors | replacements).items() if value is not None}
    return yeanay.Model.from_bytes(_core.serialise("feedback", settings, tensors))


@pytest.mark.parametrize("channel", ["telephone", "room"])
def test_real_speakers_are_identified_in_another_channel(data, channel):
    response, hits = read(data / "rooms" / "seminar-room.flac")[0], []
    apply_room = functools.partial(apply_response, response)
    apply_channel = apply_telephone_band if channel == "telephone" else apply_room
    for number in range(1, 5):
        clips = [clip for clip, _ in load_labelled_clips(data, "ravdess", f"ravdess-{number:02}")]
        lessons = [yeanay.load().classify(clip, RATE) for clip in clips[::8]]
        model = yeanay.load().teach(lessons, ["neutral"] * len(lessons), speaker="anna")
        stored_model = replace_tensors(model, {})
        cosine_model = replace_tensors(model, {"channels.gains": None})
        for clip in clips[1::4]:
            events = [model.classify(clip, RATE), model.classify(apply_channel(clip), RATE)]
            assert stored_model.classify(events[1]) == events[1]
            events.append(cosine_model.classify(events[1]))
            hits.append([event.speaker == "anna" for event in events])
    same_rate, other_rate, cosine_rate = np.mean(hits, axis=0)
    assert same_rate > 0.8 and other_rate > max(same_rate - 0.15, cosine_rate)


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("channels.gains", np.ones(65, np.float32)),
        ("channels.basis", np.ones((48, 127), np.float32)),
        ("channels.weights", np.ones((1, 49, 128), np.float32)),
        ("channels.offset", None),
    ],
)
def test_an_inconsistent_channel_model_is_rejected(name, tensor):
    with pytest.raises(yeanay.Error, match=name):
        replace_tensors(yeanay.load(), {name: tensor})
