"""Training on real speech, from Python and from the command line."""

import itertools
import json

import numpy as np
import pytest
import soundfile
from safetensors import safe_open

import yeanay
from helpers.speech import RATE, load_labelled_clips, make_session
from yeanay import _core
from yeanay.estimators import FeedbackClassifier
from yeanay.listening.model import BUNDLED
from yeanay.training.fitting import make_embedding_extractor
from yeanay.training.tensors import get_tensors


@pytest.mark.parametrize(
    ("preset", "column", "min_accuracy"),
    [
        ("default", "emotion", 0.75),
        ("default", "label", 0.75),
        ("paper", "emotion", 0.4),
    ],
)
def test_unseen_speakers_are_recognised(data, preset, column, min_accuracy):
    clips = load_labelled_clips(data, "emodb")
    train = [(samples, row) for samples, row in clips if row["fold"] not in "01"]
    test = [(samples, row) for samples, row in clips if row["fold"] in "01"]
    labels, speakers = ([row[name] for _, row in train] for name in (column, "speaker"))
    model = yeanay.train([samples for samples, _ in train], labels, speakers, RATE, preset)
    events = [model.classify(samples, RATE) for samples, _ in test]
    is_correct = [
        event.leaning == row[column] for event, (_, row) in zip(events, test, strict=True)
    ]
    assert np.mean(is_correct) > min_accuracy
    assert (events[0].score is None) == (column != "label")
    if preset == "default":
        assert np.mean([event.confidence for event in events]) == pytest.approx(
            np.mean(is_correct), abs=0.15
        )


def test_the_paper_preset_gives_the_papers_combined_output():
    events = make_embedding_extractor("paper").listen(make_session().samples, RATE)
    events = [event for event in events if make_session().find_reference(event) != "neutral"]
    model = yeanay.train(
        events, [make_session().find_reference(event) for event in events], preset="paper"
    )
    stored = get_tensors(model)
    assert stored["readout"].shape == (4, 200)
    assert (stored["reservoir.leak"] == 1).all()
    choices = yeanay.training.paper_preset.Choices()
    esn = yeanay.Esn(
        51,
        200,
        4,
        spectral_radius=choices.spectral_radius,
        input_scaling=choices.input_scaling,
        feedback_scaling=choices.feedback_scaling,
    )
    esn.readout = stored["readout"]
    for event in events:
        frames = event.description.values.reshape(-1, 52)
        outputs = esn.run((frames[:, :51] - stored["input.centre"]) * stored["input.scale"])
        both, positive, negative, speech = outputs.T
        is_speech = frames[:, 51] == 1
        combined = (speech * (both + positive - negative) / 2)[is_speech].mean()
        assert model.classify(event).score == pytest.approx(np.clip(combined, -1, 1), abs=1e-4)
        assert model.classify(event).label == make_session().find_reference(event)
        assert speech[is_speech].mean() > speech[~is_speech].mean() + 0.4


def test_one_clip_per_label_is_sufficient():
    first, second = yeanay.load().listen(make_session().samples, RATE)[:2]
    model = yeanay.train([first, second], ["ja", "nein"])
    assert [model.classify(event).leaning for event in (first, second)] == ["ja", "nein"]


def test_silent_clips_are_reported():
    events, silence = yeanay.load().listen(make_session().samples, RATE)[:2], np.zeros(8000)
    with pytest.warns(UserWarning, match="skipped 1 clips without speech, such as clip 3"):
        yeanay.train([*events, silence], ["a", "b", "b"], rate=RATE)
    with pytest.raises(yeanay.Error, match="no speech was found in any clip labelled c"):
        yeanay.train([*events, silence], ["a", "b", "c"], rate=RATE)
    with pytest.raises(yeanay.Error, match="2 to 64 different labels"):
        yeanay.train(events, ["a", "a"])


def test_the_bundled_model_is_a_small_safetensors_file():
    assert BUNDLED.stat().st_size < 8_000_000
    with safe_open(BUNDLED, "numpy") as file:
        assert json.loads(file.metadata()["settings"])["labels"] == [
            "positive",
            "negative",
            "neutral",
        ]
        for name, tensor in get_tensors(yeanay.load()).items():
            np.testing.assert_array_equal(file.get_tensor(name), tensor)


def test_a_model_of_another_kind_is_rejected():
    with pytest.raises(yeanay.Error, match="kind 'asr'"):
        yeanay.Model.from_bytes(_core.serialise("asr", "{}", {}))


def test_the_demo_reports_accuracy_after_adaptation(cli, tmp_path):
    text = cli("demo", cwd=tmp_path).stdout
    assert "synthetic" in text
    assert "earlier utterances: 6 of 6 right" in text
    assert len(yeanay.load().listen(tmp_path / "yeanay-demo.wav")) == 12


@pytest.mark.parametrize("command", ["train", "teach"])
def test_a_manifest_of_excerpts_makes_a_model(cli, tmp_path, command):
    soundfile.write(tmp_path / "talk.wav", make_session().samples, RATE)
    rows = [
        f"talk.wav;{midpoint - 0.6:.2f};{midpoint + 0.6:.2f};{label}"
        for midpoint, label in make_session().script
    ]
    (tmp_path / "clips.csv").write_text("\n".join(["File;Start;End;Mood", *rows[:9]]))
    cli(command, tmp_path / "clips.csv", "-o", tmp_path / "mine", "--label", "mood")
    lines = cli("listen", tmp_path / "talk.wav", "--model", tmp_path / "mine", "--json").stdout
    assert [json.loads(line)["label"] for line in lines.splitlines()] == [
        label for _, label in make_session().script
    ]

    result = cli(
        command, tmp_path / "clips.csv", "-o", tmp_path / "talk.wav", "--label", "mood", check=False
    )
    assert result.returncode == 1
    assert "one of the inputs" in result.stderr
    assert soundfile.info(tmp_path / "talk.wav").frames == len(make_session().samples)


def test_invalid_arguments_are_reported(tmp_path):
    samples, model = make_session().samples, yeanay.load()
    soundfile.write(tmp_path / "talk.wav", samples, RATE)
    with pytest.raises(yeanay.Error, match="not one array"):
        yeanay.train(samples, ["a", "b"], rate=RATE)
    with pytest.raises(yeanay.Error, match=r"clip 2: .*NaN"):
        model.teach([samples, samples * np.nan], ["a", "b"], RATE)
    with pytest.raises(yeanay.Error, match=r"rate must be .* not 0\.8"):
        model.listen(tmp_path / "talk.wav", 0.8)
    with pytest.raises(yeanay.Error, match=r"yeanay\.load"):
        yeanay.Model("mine.yeanay")
    assert model.listen(tmp_path / "talk.wav", rate=8000) == model.listen(tmp_path / "talk.wav")


def test_teach_reports_the_silent_file_in_a_directory(cli, tmp_path):
    (tmp_path / "positive").mkdir()
    soundfile.write(tmp_path / "positive" / "quiet.wav", np.zeros(RATE), RATE)
    result = cli("teach", tmp_path, "-o", tmp_path / "mine", check=False)
    assert result.returncode == 1
    assert "no speech" in result.stderr and "quiet.wav" in result.stderr


def make_session_examples(spellings):
    """Returns events, and their labels in the cycling `spellings` of each reference label."""
    events = make_embedding_extractor().listen(make_session().samples, RATE)
    cycles = {label: itertools.cycle(names) for label, names in spellings.items()}
    return events, [next(cycles[make_session().find_reference(event)]) for event in events]


def test_equivalent_labels_train_the_model_of_their_standard_spelling():
    events, labels = make_session_examples(
        {"positive": ["Positive", "POSITIVE "], "negative": ["Negative"], "neutral": ["Hm", "hm"]}
    )
    model = yeanay.train(events, labels)
    expected_labels = [label.strip().lower().replace("hm", "Hm") for label in labels]
    assert model.to_bytes() == yeanay.train(events, expected_labels).to_bytes()
    assert model.labels == ["positive", "negative", "Hm"]
    assert {model.classify(event).reward for event in events} == {-1, 0, 1}


def test_a_near_miss_of_a_feedback_label_is_never_silent():
    spellings = {"negative": ["negative"], "neutral": ["neutral"]}
    with pytest.raises(yeanay.Error, match="'postive' is new, but nearly equals"):
        yeanay.train(*make_session_examples(spellings | {"positive": ["positive", "postive"]}))
    with pytest.warns(UserWarning, match="'positiv' is new.*gives no reward"):
        model = yeanay.train(*make_session_examples(spellings | {"positive": ["positiv"]}))
    assert "positiv" in model.labels


def test_an_estimator_keeps_the_spelling_of_its_classes():
    spellings = {"positive": ["Positive"], "negative": ["NEGATIVE"], "neutral": ["Hm"]}
    events, labels = make_session_examples(spellings)
    classifier = FeedbackClassifier().fit(events, labels)
    assert classifier.score(events, labels) > 0.8
    assert classifier.model_.labels == ["positive", "negative", "Hm"]
    with pytest.raises(yeanay.Error, match=r"only in letter case.*\['Hm', 'hm'\]"):
        classifier.teach(events[:1], ["hm"])
