"""Reward and speaker identification metrics, and `yeanay evaluate`."""

import csv
import json
import math
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.speech import RATE, join_clips, load_labelled_clips, synthesize_speech
from yeanay.corpus.manifest import write_manifest
from yeanay.evaluation import Truth, evaluate, score


def make_event(start, end, reward=0, speaker=None):
    return SimpleNamespace(start=start, end=end, reward=reward, speaker=speaker)


def test_feedback_is_scored_by_first_reward_and_false_rewards_per_hour():
    truths = [
        Truth(10, 20, "positive"),
        Truth(30, 40, "negative"),
        Truth(35, 50, "negative"),
        Truth(60, 70, "positive"),
        Truth(80, 90, "neutral"),
        Truth(100, 110, "television"),
    ]
    events = [
        *(make_event(9, 11), make_event(12, 13, 1), make_event(14, 15, -1)),
        *(make_event(32, 33, -1), make_event(30, 31, 1)),
        make_event(49, 55, -1),
        make_event(70, 71, 1),  # adjacent to the feedback, without overlap
        make_event(85, 86, -1),
    ]
    result = score(iter([(events, truths, 940), ([make_event(1, 2, 1)], [], 900)]))
    assert (result.right, result.reversed, result.missed) == (0.5, 0.25, 0.25)
    assert (result.others_rewarded, result.false_rewards, result.false_per_hour) == (0.5, 3, 6)


def test_a_truth_in_another_letter_case_is_feedback():
    result = score([([make_event(1, 2, 1)], [Truth(1, 2, "Positive ")], 10)])
    assert (result.right, result.false_rewards) == (1, 0)


def test_speaker_is_taken_from_the_longest_overlap():
    speakers = ["anna", "anna", "ben", "ben", "tv", "tv", None]
    truths = [Truth(10 * i, 10 * i + 5, "neutral", name) for i, name in enumerate(speakers)]
    events = [make_event(0, 1, 0, "ben"), make_event(1, 5, 0, "anna"), make_event(10, 15, 0, "ben")]
    events += [make_event(20, 25), make_event(40, 45, 0, "anna"), make_event(60, 65, 0, "anna")]
    result = score([(events, truths, 70)], enrolled=["anna", "ben"])
    assert (result.named_right, result.named_wrong, result.strangers_named) == (0.25, 0.25, 0.5)
    assert result.confusions == {
        ("anna", "anna"): 1,
        ("anna", "ben"): 1,
        ("ben", None): 2,
        ("tv", "anna"): 1,
        ("tv", None): 1,
    }


@pytest.mark.parametrize("recordings", [[], [([], [], 0)]])
def test_undefined_metrics_are_nan_and_serialize_as_null(recordings):
    result = score(recordings)
    assert all(map(math.isnan, [result.right, result.false_per_hour, result.named_right]))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["right"] is None


@pytest.mark.parametrize("times", [(2, 1), (0, math.nan), ("0", "1"), (0, None)])
def test_truth_rejects_invalid_times(times):
    with pytest.raises(yeanay.Error, match="start <= end"):
        Truth(*times, "positive")


@pytest.mark.parametrize(
    ("recordings", "message"),
    [
        (None, "recordings must be a list"),
        (([], [], 3), r"\(events, truths, seconds\)"),
        ([([], [])], r"\(events, truths, seconds\)"),
        ([([], [(0, 1, "positive")], 3)], "list of Truths"),
        ([([{"start": 0, "end": 1}], [], 3)], "each event must have"),
        ([([make_event(0, 1, 0.7)], [], 3)], "each event must have"),
        ([([make_event(2, 1, 1)], [], 3)], "each event must have"),
        ([([], [], None)], "seconds must be a finite number >= 0"),
        ([([make_event(0, 1, 1)], [], -3)], "seconds must be a finite number >= 0"),
    ],
)
def test_score_rejects_malformed_recordings(recordings, message):
    with pytest.raises(yeanay.Error, match=message):
        score(recordings)


def test_long_event_matches_a_truth_after_nested_shorter_events():
    events = [
        make_event(0, 100, -1),
        make_event(1, 2, 1),
        make_event(3, 4, 1),
        make_event(60, 61, 1),
    ]
    result = score([(events, [Truth(50, 51, "negative")], 100)])
    assert (result.right, result.false_rewards) == (1, 3)


UTTERANCES = [
    ("well done", "positive"),
    ("the cup is on the table", "neutral"),
    ("not that one", "positive"),  # mislabelled, so that its reward counts as reversed
    ("that's right", None),  # unlabelled, so that its reward counts as false
    ("no, the other one", "negative"),
]


@pytest.fixture(scope="module")
def manifest_path(tmp_path_factory):
    """The manifest of one long recording."""
    directory = tmp_path_factory.mktemp("recording")
    clips = [join_clips([synthesize_speech(text)], 1) for text, _ in UTTERANCES]
    soundfile.write(directory / "talk.wav", np.concatenate(clips), RATE)
    boundaries = np.cumsum([0, *map(len, clips)]) / RATE
    rows = [
        {"file": directory / "talk.wav", "start": start + 0.3, "end": end - 1, "label": label}
        for start, end, (_, label) in zip(boundaries, boundaries[1:], UTTERANCES, strict=False)
        if label
    ]
    write_manifest(directory / "manifest.csv", rows)
    return directory / "manifest.csv"


def test_threshold_sweep_equals_evaluation_at_each_threshold(manifest_path):
    model = yeanay.load().with_phrases({"positive": ["well done"]})
    sweep = evaluate(model, manifest_path).by_threshold
    for threshold in (0.3, 0.6, 0.9, 0.99):
        assert (
            evaluate(model, manifest_path, threshold).score.to_dict() == sweep[threshold].to_dict()
        )


def test_threshold_sweep_gives_the_rewards_of_listen(data, tmp_path):
    """Much of this speech is feedback by tone alone, to which `overheard_threshold` applies."""
    clips = [clip for clip, _ in load_labelled_clips(data, "emodb", "emodb-03")[:16]]
    soundfile.write(path := tmp_path / "talk.wav", join_clips(clips, 1), RATE)
    write_manifest(tmp_path / "manifest.csv", [{"file": path, "label": "neutral"}])
    for model in yeanay.load(), yeanay.load().with_phrases({}):
        result = evaluate(model, tmp_path / "manifest.csv")
        for threshold in (None, 0.3, 0.6, 0.99):
            actual = result.by_threshold[threshold] if threshold else result.score
            events = model.listen(path, threshold=threshold)
            assert actual.false_rewards == sum(abs(event.reward) for event in events)
    events = model.listen(path, threshold=0.3)
    assert any(event.label == "unsure" and event.confidence > 0.3 for event in events)


def test_a_stop_is_one_utterance_in_the_outcomes(cli, tmp_path):
    soundfile.write(path := tmp_path / "talk.wav", join_clips([synthesize_speech("stop")], 1), RATE)
    write_manifest(tmp_path / "manifest.csv", [{"file": path, "label": "negative"}])
    cli("evaluate", tmp_path / "manifest.csv", "-o", tmp_path / "out")
    with (tmp_path / "out/outcomes.csv").open(encoding="utf-8-sig") as table:
        assert [row["phrase"] for row in csv.DictReader(table)] == ["stop"]


def test_cli_scores_a_long_recording_and_writes_the_output_directory(manifest_path, cli, tmp_path):
    process = cli("evaluate", manifest_path, "-o", tmp_path / "out")
    assert "66.7% right, 33.3% reversed, 0.0% missed, of 3" in process.stdout
    metrics = json.loads((tmp_path / "out/evaluation.json").read_text())
    assert f"Suggested threshold: {metrics['suggested_threshold']:.2f}" in process.stdout
    with (tmp_path / "out/outcomes.csv").open(encoding="utf-8-sig") as table:
        outcomes = {row["phrase"]: row["outcome"] for row in csv.DictReader(table)}
    assert (outcomes["not that one"], outcomes["that's right"]) == ("reversed", "false reward")
    assert (
        "False rewards per hour"
        in ElementTree.parse(tmp_path / "out/thresholds.svg").getroot().itertext()
    )
    assert "--force" in cli("evaluate", manifest_path, "-o", tmp_path / "out", check=False).stderr
    assert json.loads(cli("evaluate", manifest_path, "--json").stdout) == metrics


def test_cli_reports_speaker_confusions_and_expects_no_reward_for_unenrolled_speakers(
    cli, tmp_path
):
    voices, rows = {"anna": "en-us+f4", "tv": "en-us+klatt2"}, []
    examples = [synthesize_speech(text, voices["anna"]) for text, _ in UTTERANCES]
    yeanay.load().teach(examples, ["neutral"] * 5, RATE, speaker="anna").save(tmp_path / "model")
    for name, voice in voices.items():
        file = tmp_path / f"{name}.wav"
        soundfile.write(
            file, join_clips([synthesize_speech("good job that is the one I wanted", voice)]), RATE
        )
        rows.append({"file": file, "label": "Positive", "speaker": name.title()})
    write_manifest(tmp_path / "manifest.csv", rows)
    lines = cli("evaluate", tmp_path, "--model", tmp_path / "model").stdout.splitlines()
    assert lines[0].endswith("of 1")
    assert ["anna", "1", "0"] in map(str.split, lines)
    assert ["Tv", "0", "1"] in map(str.split, lines)
    write_manifest(tmp_path / "manifest.csv", rows[1:])
    lines = cli("evaluate", tmp_path, "--model", tmp_path / "model").stdout.splitlines()
    assert lines[0].endswith("none of it is labelled positive or negative and spoken by anna")


def test_scoring_works_without_matplotlib_and_plotting_fails_early(manifest_path, tmp_path):
    program = (
        "import sys; sys.modules['matplotlib'] = None; from yeanay.__main__ import main; main()"
    )
    command = [sys.executable, "-c", program, "evaluate", manifest_path]
    assert "Feedback" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    process = subprocess.run([*command, "-o", tmp_path / "out"], capture_output=True, text=True)
    assert (process.stdout, "yeanay[study]" in process.stderr) == ("", True)
    assert not (tmp_path / "out").exists()
