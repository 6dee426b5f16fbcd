"""Feature tables and Whisper features, compared with the presets under the same readout."""

import csv
import json

import numpy as np
import pytest
import soundfile
from scipy.stats import wilcoxon

import yeanay
from helpers.prerequisites import require_whisper
from yeanay.audio import read
from yeanay.corpus.manifest import read_manifest, write_manifest
from yeanay.corpus.tables import write_records
from yeanay.study.experiment import Settings
from yeanay.study.feature_table import read_features
from yeanay.study.selection import read_corpus
from yeanay.study.teaching import teaching
from yeanay.training.tensors import get_tensors
from yeanay.training.vectors import VectorReadout
from yeanay.training.whisper import Whisper


@pytest.fixture(scope="module")
def corpus_directory(data, tmp_path_factory):
    """Anger against sadness in RAVDESS, and a table of three simple features in mixed units."""
    directory, clips, table = tmp_path_factory.mktemp("features"), [], []
    for row in read_manifest(data / "ravdess", "emotion"):
        if row.label in ("anger", "sadness") and row["speaker"] <= "ravdess-08":
            fold = int(row["speaker"][-2:]) > 4
            clips.append(dict(row.cells) | {"file": row.audio, "label": row.label, "fold": fold})
            samples, sample_rate = read(row.audio)
            hertz = yeanay.pitch(samples, sample_rate)[1]
            levels = {"level": 1e-4 * np.log(samples.std()), "peak": np.log(samples.max())}
            name = f"C:\\wav\\{row.audio.path.stem}.wav"
            table.append({"file": name, "pitch": hertz[hertz > 0].mean(), **levels})
    write_manifest(directory / "clips.csv", clips)
    write_records(directory / "plain.csv", table[::-1])
    return directory


def run_comparison(cli, corpus_directory, *extra_options):
    options = [
        "--preset",
        "both",
        "--features",
        "plain.csv",
        "--whisper",
        require_whisper(),
        "--cache",
        ".",
    ]
    cli(
        "study",
        "speaker-independent",
        "clips.csv",
        "-o",
        "out",
        *options,
        *extra_options,
        cwd=corpus_directory,
    )
    results = json.loads((corpus_directory / "out" / "results.json").read_text())
    return results, results["presets"] | {"baseline": results["baseline"]}


def test_one_command_compares_presets_a_table_and_whisper_on_the_same_folds(cli, corpus_directory):
    results, rows = run_comparison(cli, corpus_directory)
    assert list(rows) == ["default", "paper", "plain", "whisper-tiny", "baseline"]
    for metrics in rows.values():
        assert 50 < metrics["uar_interval"][0] <= metrics["uar"] <= metrics["uar_interval"][1]
    assert rows["whisper-tiny"]["uar"] > 85
    assert "layer 2 and layer 3 of the encoder of openai/whisper-tiny" in results["methods"]
    with (corpus_directory / "out" / "predictions.csv").open() as file:
        records = list(csv.DictReader(file))
    assert len({(r["file"], r["fold"]) for r in records}) == len(records) / 4
    assert len(results["comparisons"]) == 10
    test = results["comparisons"][1]
    first, second = (rows[test[side]]["by_speaker"] for side in ("first", "second"))
    differences = [first[name]["uar"] - second[name]["uar"] for name in first]
    assert test["difference"] == pytest.approx(np.mean(differences), abs=1e-3)
    assert test["p"] == pytest.approx(wilcoxon(differences).pvalue, abs=1e-4)


def test_every_feature_set_is_at_chance_with_shuffled_labels(cli, corpus_directory):
    runs = [
        run_comparison(cli, corpus_directory, "--shuffle-labels", "--seed", seed)[1]
        for seed in ("0", "1", "2")
    ]
    for name in runs[0]:
        uars = [run[name]["uar"] for run in runs]
        assert abs(np.mean(uars) - 50) < 7.7, (name, uars)  # three standard errors, for 384 clips


def test_adaptation_compensates_speaker_offsets_in_a_feature_table(corpus_directory):
    corpus, rng = read_corpus(corpus_directory / "clips.csv"), np.random.default_rng(0)
    values = corpus.label_ids + 3 * corpus.speaker_ids % 7 + rng.normal(0, 0.2, len(corpus))
    rows = [{"file": row["file"], "x": x} for row, x in zip(corpus.rows, values, strict=True)]
    write_records(corpus_directory / "shifted.csv", rows)
    settings = Settings(feature_tables=corpus_directory / "shifted.csv", cache=corpus_directory)
    before, after = teaching(corpus, settings, [3]).results["presets"]["shifted"]["curve"]
    assert before["uar"] < 70 and after["uar"] > 90


def test_vector_readout_adapts_like_a_model(corpus_directory):
    rows = read_manifest(corpus_directory / "clips.csv")
    model = yeanay.train(rows.clips[:32], rows.labels[:32], rows.speakers[:32])
    events = [model.classify(clip) for clip in rows.clips[32:48]]
    values = np.array([event.description.values for event in events])
    readout = VectorReadout(model.labels, get_tensors(model), np.asarray)
    for start, labels in enumerate([["sadness"], ["anger", "new", "anger"]]):
        examples = slice(start, start + len(labels))
        model, readout = (
            model.teach(events[examples], labels),
            readout.teach(values[examples], labels),
        )
        expected = [list(model.classify(event).probabilities.values()) for event in events]
        assert readout.predict_probabilities(values) == pytest.approx(np.array(expected), abs=1e-3)


@pytest.mark.parametrize(("dimension", "labels"), [(1, 2), (2, 6), (300, 3)])
def test_readout_accepts_any_dimension_and_is_scale_invariant(dimension, labels):
    rng, label_ids = np.random.default_rng(dimension), np.arange(120) % labels
    rows = rng.normal(size=(120, dimension))
    rows[:, 0] += 6 * label_ids
    annotations = [str(label) for label in label_ids], [str(index // 30) for index in range(120)]
    rescaled = rows * 10 ** rng.uniform(-6, 6, dimension) + 1e-3
    first, second = (
        VectorReadout.fit(x, *annotations).predict_probabilities(x) for x in (rows, rescaled)
    )
    assert first == pytest.approx(second, abs=0.02)
    assert np.mean(first.argmax(axis=1) == label_ids) > 0.7


def test_whisper_matches_transformers_when_loaded_by_name_or_from_a_directory(tmp_path):
    name = require_whisper()
    import torch
    import transformers

    samples = np.random.default_rng(0).normal(size=480_000).astype(np.float32)
    samples *= np.sin(np.arange(len(samples), dtype=np.float32) / 3000)
    samples *= 0.05 / samples.std()
    model = transformers.WhisperModel.from_pretrained(name)
    mels = transformers.WhisperFeatureExtractor.from_pretrained(name)
    with torch.no_grad():
        bands = mels(samples, sampling_rate=16000, return_tensors="pt").input_features
        states = model.encoder(bands, output_hidden_states=True).hidden_states
    expected = torch.cat([states[2][0].mean(dim=0), states[3][0].mean(dim=0)]).numpy()
    error = Whisper(name)(samples / 8, 16000) - expected
    assert np.linalg.norm(error) < 0.02 * np.linalg.norm(expected)  # the core has 8-bit weights
    model.save_pretrained(tmp_path)
    assert (
        Whisper(tmp_path).compute_checksum()
        == Whisper(name).compute_checksum()
        != Whisper(name, [3]).compute_checksum()
    )
    for length in (0, 100, 490_000):
        assert np.isfinite(Whisper(tmp_path, [1])(np.resize(samples, length), 16000)).all()
    with pytest.raises(yeanay.Error, match="its layers are 1 to 4"):
        Whisper(tmp_path, [5]).compute_checksum()
    (tmp_path / "model.safetensors").write_bytes(b"truncated")
    with pytest.raises(yeanay.Error, match=r"model\.safetensors is corrupt"):
        Whisper(tmp_path, [2]).compute_checksum()


@pytest.fixture
def read_table_text(tmp_path):
    """Parses text as the features of anna/1.wav, ben/1.wav and two excerpts of talk.wav."""
    for size, name in enumerate(["anna/1.wav", "ben/1.wav", "cleo/1.wav", "talk.wav"], 48000):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / name, np.zeros(size), 16000)
    (tmp_path / "manifest.csv").write_text(
        "file,start,end,label,fold\n"
        "anna/1.wav,,,a,1\nben/1.wav,,,b,2\ntalk.wav,0,1,a,1\ntalk.wav,1.5,3,b,2\n"
    )

    def read_text(text):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        return read_features(tmp_path / "table.csv", read_corpus(tmp_path)).rows.tolist()

    return read_text


EXCERPT_ROWS = "talk.wav,0,1,3\ntalk.wav,1.5,3,4\n"


@pytest.mark.parametrize(
    "text",
    [
        "file,start,end,x\nben/1.wav,,,-2.5\nanna/1.wav,,,1\ncleo/1.wav,,,9\n" + EXCERPT_ROWS,
        "file,start,end,x\n"  # as openSMILE's Python package writes it, on another machine
        "/mnt/anna/1.flac,0 days,0 days 00:00:03,1\n/mnt/ben/1.flac,0 days,NaT,-2.5e0\n"
        "/mnt/talk.flac,0 days 00:00:00,0 days 00:00:01,3\n"
        "/mnt/talk.flac,0 days 00:00:01.500000,0 days 00:00:03,4\n",
        "name;start;frameTime;X;fold;note\n'Anna\\1';;0;1;7;fine\n'Ben\\1';;0;\u22122,5;8;\n"
        "'talk';0;0;3;7;\n'talk';1,5;0;4,0;8;loud\n",
    ],
)
def test_table_rows_are_matched_to_clips(read_table_text, text):
    assert read_table_text(text) == [[1], [-2.5], [3], [4]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.wav,,,1\n", "row 2 fits both"),
        ("anna/1.wav,,,1\ncleo/1.wav,,,2\n", "no row is for ben/1.wav"),
        ("anna/1.wav,,,1\nanna/1.wav,,,1\nben/1.wav,,,2\n", "rows 2, 3 all fit anna/1.wav"),
        ("anna/1.wav,,,1\nben/1.wav,,,#DIV/0!\n", "row 3: x: '#DIV/0!' is not a number"),
        ('anna/1.wav,,,1.5\nben/1.wav,,,"1,250"\n', "row 3: x: '1,250' is ambiguous"),
    ],
)
def test_ambiguous_or_invalid_table_is_rejected(read_table_text, rows, message):
    with pytest.raises(yeanay.Error, match=message):
        read_table_text("file,start,end,x\n" + rows + EXCERPT_ROWS)
