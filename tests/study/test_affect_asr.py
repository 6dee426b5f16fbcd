"""The affect-asr study, from raters' labels to its report."""

import csv
import itertools
import json

import numpy as np
import pytest
import soundfile
from scipy.spatial.distance import pdist

from yeanay import Error, Transcriber, asr
from yeanay.asr import stages
from yeanay.corpus.manifest import read_manifest, write_manifest
from yeanay.study import sammon
from yeanay.study.affect_asr import Options, run_affect_study
from yeanay.study.affect_asr.dataset import ALL_EMOTIONS

RATER_LABELS = {"anger": "angry", "neutral": "neutral", "sadness": "motherese"}


def compute_stress(points, coordinates):
    original, mapped = pdist(points), pdist(coordinates)
    return ((original - mapped) ** 2 / original).sum() / original.sum()


def test_sammon_recovers_a_plane():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 13))
    points[1] = points[0]
    assert pdist(sammon.compute_sammon_map(points)[0]) == pytest.approx(pdist(points), abs=1e-4)


def test_sammon_converges_to_a_stress_minimum():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(40, 13))
    coordinates, reported = sammon.compute_sammon_map(points)
    assert reported == pytest.approx(compute_stress(points, coordinates))
    assert all(compute_stress(points, rng.normal(coordinates, 0.01)) > reported for _ in range(50))


def test_overlap_counts_points_within_the_hull():
    square = np.array([[0.0, 0], [0, 2], [2, 0], [2, 2]])
    assert sammon.compute_overlap(square, np.array([[1.0, 1], [3, 1], [-1, 1], [1, 5]])) == 25
    assert np.isnan(sammon.compute_overlap(square[:2], square))


@pytest.fixture(scope="module")
def turns_manifest(data, cli, tmp_path_factory):
    """Each speaker's clips become one recording, whose words five raters label identically."""
    directory = tmp_path_factory.mktemp("affect")
    rows = [row for row in read_manifest(data / "emodb", "emotion") if row.label in RATER_LABELS]
    speakers = sorted({row["speaker"] for row in rows})[:8]
    ratings = [["file", "speaker", "school", "start", "end", "word", "rater", "label"]]
    for speaker_index, speaker in enumerate(speakers):
        segments, offset = [], 0.0
        for row in (row for row in rows if row["speaker"] == speaker):
            segments += [soundfile.read(row.audio.path)[0], np.zeros(24000)]
            words = row["text"].split()
            times = np.linspace(offset, offset + len(segments[-2]) / 16000, len(words) + 1).round(3)
            row_prefix = [f"{speaker}.wav", speaker, ["Mont", "Ohm"][speaker_index % 2]]
            ratings += [
                [*row_prefix, times[index], times[index + 1], word, rater, RATER_LABELS[row.label]]
                for index, word in enumerate(words)
                for rater in "abcde"
            ]
            offset += len(segments[-2]) / 16000 + 1.5
        soundfile.write(directory / f"{speaker}.wav", np.concatenate(segments), 16000)
    with (directory / "ratings.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(ratings)
    cli("labels", directory / "ratings.csv", "-o", directory / "turns.csv")
    return directory / "turns.csv"


def test_cli_runs_on_the_output_of_yeanay_labels(turns_manifest, cli, tmp_path):
    options = ["--group", "school", "--lm", "flat", "--note", "Adult actors."]
    process = cli("study", "affect-asr", turns_manifest, "-o", tmp_path, *options)
    assert "nearly an oracle" in process.stderr and "Adult actors." in process.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    emotions, accuracy = results["emotions"], results["word_accuracy"]
    assert emotions == ["angry", "motherese", "neutral"]
    assert results["settings"]["preset"] == "paper"
    assert list(results["by_test_group"]) == ["Mont", "Ohm"]
    assert results["turns"] == len(read_manifest(turns_manifest, "emotion"))

    with (tmp_path / "turns.csv").open(encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    words, errors = (
        sum(int(r[c]) for r in records) for c in ("words", f"errors acoustic: {ALL_EMOTIONS}")
    )
    assert accuracy[ALL_EMOTIONS]["pooled"] == pytest.approx(100 - 100 * errors / words, abs=1e-3)
    for record in records:
        if record["chosen"] == record["emotion"]:
            assert record["errors adaptation: chosen"] == record["errors adaptation: oracle"]

    assert accuracy[ALL_EMOTIONS]["pooled"] > max(accuracy[name]["pooled"] for name in emotions)
    assert accuracy["angry"]["tested_on"]["angry"] > accuracy["neutral"]["tested_on"]["angry"]
    assert results["adaptation"]["none"] == accuracy["neutral"]
    assert results["adaptation_gain"]["oracle"]["points"] > 0
    assert results["classifier_uar"] > 60
    assert (
        results["language_model"]["word_accuracy"][ALL_EMOTIONS]["pooled"]
        > accuracy[ALL_EMOTIONS]["pooled"]
    )
    for school in ("Mont", "Ohm"):
        models = [row for row in results["training"] if row["test_group"] == school]
        assert np.ptp([row["minutes"] for row in models if row["experiment"] == "equal"]) < 0.15
        assert models[0]["turns"] == sum(record["group"] != school for record in records)
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<svg") == 3


def test_silent_turn_uses_the_neutral_model_and_results_are_independent_of_jobs(
    turns_manifest, tmp_path
):
    rows = [row.cells | {"file": row.audio} for row in read_manifest(turns_manifest, "emotion")]
    speakers = sorted({row["speaker"] for row in rows})[:4]
    rows = [r for r in rows if r["speaker"] in speakers and r["emotion"] != "motherese"][::2]
    soundfile.write(tmp_path / "silent.wav", np.zeros(32000), 16000)
    silent = {"file": tmp_path / "silent.wav", "start": "", "end": "", "emotion": "angry"}
    write_manifest(tmp_path / "turns.csv", [rows[0] | silent, *rows])
    manifest = read_manifest(tmp_path / "turns.csv", "emotion")
    serial, parallel = (
        run_affect_study(manifest, Options(lm="flat", cache=tmp_path, jobs=n)) for n in (1, 2)
    )
    assert serial.records["turns"][0]["chosen"] == "neutral"
    assert any("silent.wav" in caveat for caveat in serial.results["caveats"])
    assert serial.to_dict() == parallel.to_dict()
    assert str(tmp_path) not in serial.to_html() + str(serial.records)


def test_whisper_is_tested_untrained_and_as_the_encoder_of_recognisers(
    turns_manifest, transcriber_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(stages, "_STEP_RANGE", (1, 4))  # with a random encoder, accuracy is moot
    rows = [row.cells | {"file": row.audio} for row in read_manifest(turns_manifest, "emotion")]
    selected = [
        row
        for key in itertools.product(["Mont", "Ohm"], ["angry", "neutral"])
        for row in [row for row in rows if (row["school"], row["emotion"]) == key][:5]
    ]
    write_manifest(tmp_path / "turns.csv", selected)
    options = Options(lm="flat", group="school", whisper=transcriber_directory, language="de")
    report = run_affect_study(read_manifest(tmp_path / "turns.csv", "emotion"), options)
    results, turns = report.results["whisper"], report.records["turns"]
    assert list(results["word_accuracy"]) == ["angry", "neutral", ALL_EMOTIONS]
    for row, column in (
        (results["untrained"], "errors untrained: whisper"),
        (results["word_accuracy"]["angry"], "errors whisper: angry"),
    ):
        error_count, word_count = (sum(turn[name] for turn in turns) for name in (column, "words"))
        assert row["pooled"] == pytest.approx(100 - 100 * error_count / word_count)
    text = Transcriber(transcriber_directory).transcribe(selected[0]["file"], language="de")
    assert turns[0]["errors untrained: whisper"] == asr.score(selected[0]["text"], text).errors
    assert "converted --language de" in report.results["methods"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (Options(group="emotion"), "in more than one emotion"),
        (Options(neutral="calm"), "needs 'calm'"),
        (Options(lexicon="cmudict"), "not in the lexicon: .*Eisschrank"),
    ],
)
def test_invalid_options_are_rejected(turns_manifest, options, message):
    with pytest.raises(Error, match=message):
        run_affect_study(read_manifest(turns_manifest, "emotion"), options)


def test_report_does_not_overwrite_the_manifest(turns_manifest, cli):
    before = turns_manifest.read_bytes()
    process = cli("study", "affect-asr", turns_manifest, "-o", turns_manifest.parent, check=False)
    assert "one of the inputs" in process.stderr
    assert turns_manifest.read_bytes() == before
