"""The feedback studies: their protocols, metrics, reports, cache and workers."""

import csv
import json
import os
import pickle
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from scipy.stats import wilcoxon
from sklearn.metrics import balanced_accuracy_score, f1_score, recall_score

import yeanay
from yeanay.base.cache import get_cache_path
from yeanay.cache import forget
from yeanay.corpus.manifest import read_manifest, write_manifest
from yeanay.corpus.tables import write_records
from yeanay.study.bootstrap import Bootstrap
from yeanay.study.corpora import cross_corpus
from yeanay.study.cultures import cross_culture
from yeanay.study.experiment import Settings
from yeanay.study.regression import regression
from yeanay.study.selection import Selection, read_corpus
from yeanay.study.splits import assign_folds
from yeanay.study.subsets import features
from yeanay.study.teaching import teaching
from yeanay.study.transfer import transfer
from yeanay.study.validation import speaker_dependent, speaker_independent


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return Settings(cache=tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def rows(data):
    """Anger against boredom, which are easy to separate, with sentences as conditions."""
    label_map = {"anger": "negative", "boredom": "positive"}
    return [
        {"file": row.audio.path, "label": label_map[row.label]}
        | {name: row[name] for name in ("speaker", "sex", "text")}
        | {"fold": int(row["fold"]) % 3, "condition": "na" if row["text"] < "Die" else "natural"}
        for row in read_manifest(data / "emodb", "emotion")
        if row.label in label_map
    ]


@pytest.fixture
def make_corpus(tmp_path):
    def write_and_read(rows, selection=None):
        write_manifest(tmp_path / "manifest.csv", rows)
        return read_corpus(tmp_path, selection)

    return write_and_read


def compute_uar(records):
    return 100 * balanced_accuracy_score(*([r[k] for r in records] for k in ("label", "predicted")))


def test_cli_metrics_match_its_predictions(cli, rows, settings, tmp_path):
    name, label_map = "=<script>$x_$", {"positive": "Lob", "negative": "Tadel"}
    renamed = [row | {"label": label_map[row["label"]], "sex": name + row["sex"]} for row in rows]
    write_manifest(tmp_path / "m.csv", [r | {"speaker": name + r["speaker"]} for r in renamed])
    options = ["--positive", "lob", "--negative", "Tadel", "--cache", settings.cache]
    cli("study", "speaker-independent", tmp_path / "m.csv", "-o", tmp_path, *options)
    results = json.loads((tmp_path / "results.json").read_text())
    records = list(csv.DictReader((tmp_path / "predictions.csv").read_text().splitlines()))
    assert len(records) == len(rows) and records[0]["speaker"].startswith("'=")
    assert results["uar"] == pytest.approx(compute_uar(records), abs=1e-3) and results["uar"] > 90
    assert results["uar_interval"][0] <= results["uar"] <= results["uar_interval"][1]
    expected, predicted = ([record[key] for record in records] for key in ("label", "predicted"))
    assert results["macro_f1"] == pytest.approx(
        100 * f1_score(expected, predicted, average="macro"), 1e-5
    )
    recalls = 100 * recall_score(expected, predicted, labels=list(results["recall"]), average=None)
    assert list(results["recall"].values()) == pytest.approx(recalls, abs=1e-3)
    baseline_lines = (tmp_path / "predictions-baseline.csv").read_text().splitlines()
    baseline = list(csv.DictReader(baseline_lines))
    assert 50 < results["baseline"]["uar"] == pytest.approx(compute_uar(baseline), abs=1e-3)
    assert [record["margin"] for record in baseline] != [record["margin"] for record in records]
    rejected = np.mean([float(record["margin"]) < 0.3 for record in records])
    assert results["rejection"] == pytest.approx(100 * rejected, abs=0.5)
    assert "<script" not in (tmp_path / "report.html").read_text()
    assert name in "".join(ElementTree.parse(tmp_path / "groups.svg").getroot().itertext())


def test_within_speaker_folds_share_no_sentence(rows, make_corpus, settings):
    rows = [row | {"condition": ""} for row in rows[:70]]
    report = speaker_dependent(make_corpus(rows), replace(settings, presets=["default", "paper"]))
    texts = {row["file"].name: row["text"] for row in rows}
    assignments = {
        (r["speaker"], texts[r["file"].split("/")[-1]], r["fold"])
        for r in report.records["predictions"]
    }
    assert len(assignments) == len({assignment[:2] for assignment in assignments})
    assert min(metrics["uar"] for metrics in report.results["presets"].values()) > 75


def test_conditions_are_compared_with_a_paired_test_over_speakers(rows, make_corpus, settings):
    report = speaker_independent(make_corpus(rows), replace(settings, shuffle_labels=True))
    cells = {}
    for record in report.records["predictions"]:
        cells.setdefault((record["speaker"], record["condition"]), []).append(record)
    uars = {
        key: compute_uar(records)
        for key, records in cells.items()
        if len({r["label"] for r in records}) == 2
    }
    differences = [
        uars[s, c] - uars[s, "natural"] for s, c in uars if c == "na" and (s, "natural") in uars
    ]
    test = report.results["condition_tests"][0]
    assert test["difference"] == pytest.approx(np.mean(differences))
    assert test["p"] == pytest.approx(wilcoxon(np.round(differences, 9)).pvalue)


STUDIES = {
    "dependent": (speaker_dependent, lambda results: [results]),
    "independent": (speaker_independent, lambda results: [results]),
    "transfer": (transfer, lambda results: [results]),
    "features": (lambda *args: features(*args, seeds=1), lambda r: r["features"].values()),
    "cultures": (lambda *args: cross_culture(*args, group="sex"), lambda results: results["pairs"]),
    "teaching": (lambda *args: teaching(*args, lessons=[2]), lambda results: results["curve"]),
}


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_learns_and_is_at_chance_with_shuffled_labels(name, rows, make_corpus, settings):
    study, get_metrics = STUDIES[name]
    corpus = make_corpus(rows if name == "transfer" else [r | {"condition": ""} for r in rows])
    real, shuffled = (
        np.mean([metrics["uar"] for metrics in get_metrics(study(corpus, study_settings).results)])
        for study_settings in (settings, replace(settings, shuffle_labels=True))
    )
    assert real > 80 and 38 < shuffled < 62


@pytest.mark.parametrize("name", sorted(STUDIES.keys() - {"cultures"}))
def test_each_study_separates_synthetic_praise_from_prohibition(
    name, synthetic, make_corpus, settings
):
    study, get_metrics = STUDIES[name]
    rows = synthetic if name == "transfer" else [r | {"condition": ""} for r in synthetic]
    assert (
        min(metrics["uar"] for metrics in get_metrics(study(make_corpus(rows), settings).results))
        > 80
    )


def test_cross_corpus_and_regression_learn_synthetic_speech(synthetic, make_corpus, settings):
    rows = [r | {"corpus": r["sex"], "valence": int(r["label"] == "positive")} for r in synthetic]
    corpora = cross_corpus(make_corpus(rows), settings).results["corpora"]
    assert corpora["male"]["trained_on"] == ["female"] and corpora["male"]["uar"] > 80
    rated = make_corpus(rows, Selection(targets=["valence"]))
    assert regression(rated, settings).results["targets"]["valence"]["ccc"] > 0.7


def test_groups_train_on_equally_many_clips(synthetic, make_corpus, settings):
    uneven = [row | {"condition": ""} for row in synthetic[2:]]
    results = cross_culture(make_corpus(uneven), settings, "sex").results
    assert len({tuple(pair["training_clips"]) for pair in results["pairs"]}) == 1
    assert min(pair["uar"] for pair in results["pairs"]) > 80
    assert len(results["pairs"]) == 4 and len(results["same_speakers_tests"]) == 2


def test_leaked_speaker_or_audio_is_named_in_the_error(rows, make_corpus, settings, tmp_path):
    with pytest.raises(yeanay.Error, match="emodb-03"):
        speaker_independent(make_corpus([rows[0] | {"fold": 9}, *rows[1:]]), settings)
    soundfile.write(tmp_path / "copy.wav", *soundfile.read(rows[0]["file"], dtype="int16"))
    duplicate = {"file": tmp_path / "copy.wav", "speaker": "other", "fold": 1}
    with pytest.raises(yeanay.Error, match=rf"identical.*{rows[0]['file'].name}.*copy\.wav"):
        speaker_independent(make_corpus([*rows, rows[0] | duplicate]), settings)


def test_the_cache_resumes_and_is_never_stale(synthetic, make_corpus, tmp_path):
    shutil.copy(synthetic[0]["file"], clip := tmp_path / "clip.wav")
    corpus = make_corpus([synthetic[0] | {"file": clip}, *synthetic[2::2]])
    settings = Settings(cache=tmp_path / "cache")
    first = speaker_independent(corpus, settings).records
    modified_ns = get_cache_path(settings.cache).stat().st_mtime_ns
    assert speaker_independent(corpus, settings).records == first
    assert get_cache_path(settings.cache).stat().st_mtime_ns == modified_ns
    os.truncate(get_cache_path(settings.cache), 100_000)
    assert speaker_independent(corpus, settings).records == first
    soundfile.write(clip, np.zeros(16000), 16000)
    report = speaker_independent(corpus, settings)
    assert [r["predicted"] for r in report.records["predictions"] if r["file"] == clip.name] == [
        "silence"
    ]
    assert report.results["clips"] == len(corpus)
    size = get_cache_path(settings.cache).stat().st_size
    forget([row.audio.path for row in corpus.rows])
    assert get_cache_path(settings.cache).stat().st_size < 30_000 < size


def test_report_has_no_absolute_path_and_its_command_reproduces_it(
    cli, synthetic, settings, tmp_path
):
    soundfile.write(silent := tmp_path / "silent.wav", np.zeros(9000), 16000)
    records = [*synthetic[::2], synthetic[0] | {"file": silent}]
    write_records(tmp_path / "m.csv", [r | {"file": str(r["file"].resolve())} for r in records])
    options = ["--seed", 3, "--where", "sex=male,female", "--cache", settings.cache]
    process = cli(
        "study", "speaker-independent", tmp_path / "m.csv", "-o", tmp_path / "a", *options
    )
    assert str(get_cache_path(settings.cache)) in process.stdout
    for directory in (tmp_path, synthetic[0]["file"].resolve().parents[1]):
        assert not [p for p in (tmp_path / "a").iterdir() if str(directory) in p.read_text("utf-8")]
    first = json.loads((tmp_path / "a" / "results.json").read_text())
    assert f"numpy {np.__version__}" in first["methods"]
    assert any(reference.startswith("Wilcoxon") for reference in first["references"])
    command = shlex.split(first["methods"].partition("as: yeanay ")[2])
    cli(*command, "--cache", settings.cache, cwd=tmp_path)
    assert json.loads((tmp_path / "report" / "results.json").read_text()) == first


def test_only_the_same_study_and_manifest_is_overwritten(cli, synthetic, settings, tmp_path):
    def run_study(study, manifest, *extra_options):
        options = ["-o", tmp_path / "report", "--cache", settings.cache, *extra_options]
        return cli("study", study, tmp_path / manifest, *options, check=False)

    for name in ("a.csv", "b.csv"):
        write_manifest(tmp_path / name, synthetic[::2])
    assert [run_study("speaker-independent", "a.csv").returncode for _ in range(2)] == [0, 0]
    assert "--force" in run_study("speaker-independent", "b.csv").stderr
    assert "--force" in run_study("teaching", "a.csv").stderr
    assert run_study("speaker-independent", "b.csv", "--force").returncode == 0


def test_clips_missed_by_a_live_stream_are_counted(data, settings):
    corpus = read_corpus(data / "emospeech", Selection(where={"text": "no"}))
    report = speaker_independent(corpus, settings)
    records, clips = report.records["predictions"], {r["file"]: r.audio for r in corpus.rows}
    missed = [not yeanay.load().listen(clips[record["file"]]) for record in records]
    assert [not record["heard_live"] for record in records] == missed
    assert report.results["missed_live"] == pytest.approx(100 * np.mean(missed))
    live = [r | {"predicted": "silence"} if m else r for r, m in zip(records, missed, strict=True)]
    recalls = recall_score(
        *([r[key] for r in live] for key in ("label", "predicted")),
        labels=corpus.labels,
        average=None,
    )
    assert report.results["live_uar"] == pytest.approx(100 * recalls.mean())
    assert any(f"missed {sum(missed)} of" in c for c in report.results["caveats"]) == any(missed)
    assert not report.results["known_corpora"]


def test_paper_preset_accepts_half_of_emodb_with_higher_accuracy(data, make_corpus, settings):
    rows = [
        {"file": row.audio, "label": row.label, "speaker": row["speaker"]}
        for row in read_manifest(data / "emodb")
    ]
    results = speaker_independent(make_corpus(rows), replace(settings, presets=["paper"])).results
    assert results["rejection"] <= 55
    assert results["accepted_accuracy"] > results["accuracy"] + 4
    assert not any("encoder" in caveat for caveat in results["caveats"])


def test_cross_corpus_trains_only_on_the_other_corpora(rows, settings, tmp_path):
    speakers = sorted({row["speaker"] for row in rows})
    for index, name in enumerate("abc"):
        subset = [row for row in rows if row["speaker"] in speakers[index::3]]
        if name == "b":
            subset = [row | {"speaker": ""} for row in subset]
            subset[0]["label"] = "surprise"
        if name == "c":  # swapped labels, which only training on c itself could predict
            swapped = {"positive": "negative", "negative": "positive"}
            subset = [row | {"label": swapped[row["label"]]} for row in subset]
        write_manifest(tmp_path / f"{name}.csv", subset)
    corpus = read_corpus(sorted(tmp_path.glob("*.csv")), Selection(all_labels=True))
    results = cross_corpus(corpus, settings, test=["B", "c"]).results
    assert [metrics["trained_on"] for metrics in results["corpora"].values()] == [["a"], ["a"]]
    assert results["corpora"]["b"]["uar"] > 80 and results["corpora"]["c"]["uar"] < 20
    assert results["labels"] == ["positive", "negative"]
    assert {"surprise.", "b.csv."} <= {caveat.split()[-1] for caveat in results["caveats"]}
    assert cross_corpus(corpus, settings).results["corpora"]["c"]["trained_on"] == ["a", "b"]


def test_numeric_targets_are_scored_by_their_concordance(rows, make_corpus, settings):
    rng = np.random.default_rng(0)
    rated = [
        row | {"arousal": f"{3 * (row['label'] == 'negative') + noise:.2f}".replace(".", ",")}
        for row, noise in zip(rows, rng.normal(0, 0.5, len(rows)), strict=True)
    ]
    rated = [row | {"dice": rng.integers(6)} for row in rated]
    rated[0]["arousal"] = "NA"
    corpus = make_corpus(rated, Selection(targets=["arousal", "dice"]))
    report = regression(corpus, settings)
    records = [r for r in report.records["predictions"] if r["target"] == "arousal"]
    x, y = (np.array([record[key] for record in records]) for key in ("rated", "predicted"))
    ccc = 2 * np.cov(x, y, ddof=0)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
    arousal, dice = report.results["targets"].values()
    assert len(records) == len(rows) - 1
    assert arousal["ccc"] == pytest.approx(ccc, abs=1e-4) and ccc > 0.8
    assert arousal["pearson"] == pytest.approx(np.corrcoef(x, y)[0, 1], abs=1e-4)
    assert arousal["rmse"] == pytest.approx(np.sqrt(np.mean((x - y) ** 2)), abs=1e-4)
    assert arousal["ccc_interval"][0] < ccc < arousal["ccc_interval"][1]
    shuffled = regression(corpus, replace(settings, shuffle_labels=True)).results["targets"]
    assert abs(dice["ccc"]) < 0.25 and abs(shuffled["arousal"]["ccc"]) < 0.25
    rated[3]["dice"] = "six"
    with pytest.raises(yeanay.Error, match=r"row 5.*'six' is not a number"):
        make_corpus(rated, Selection(targets=["dice"]))


def test_intervals_have_nominal_coverage_with_few_heterogeneous_speakers():
    rng, speaker_ids, covered = np.random.default_rng(0), np.repeat(np.arange(8), 20), 0
    bootstrap = Bootstrap(speaker_ids)
    for _ in range(400):
        is_correct = rng.random(len(speaker_ids)) < rng.uniform(0.4, 1, 8)[speaker_ids]
        low, high = bootstrap.compute_interval(bootstrap.sum(is_correct) / len(speaker_ids))
        covered += low <= 0.7 <= high
    assert 0.92 <= covered / 400 <= 0.98


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda corpus: Selection(where={"speaker": 3}), r"where\['speaker'\] must be.*strings"),
        (lambda corpus: Selection(where="sex=male"), "where must be a mapping"),
        (lambda corpus: Selection(positive=[1]), "positive must be"),
        (lambda corpus: Settings(threshold="0.3"), "threshold must be a number"),
        (lambda corpus: Settings(jobs="2"), "jobs must be an integer >= 1"),
        (lambda corpus: Settings(whisper=True), "whisper must be"),
        (lambda corpus: read_corpus(3), "manifests must be"),
        (lambda corpus: read_corpus("m.csv", {"label": "emotion"}), "a Selection"),
        (lambda corpus: speaker_independent("m.csv"), "read_corpus"),
        (lambda corpus: cross_culture("m.csv"), "read_corpus"),
        (lambda corpus: transfer(corpus, {"seed": 1}), "a Settings"),
        (lambda corpus: regression(corpus), "targets="),
        (lambda corpus: features(corpus, seeds="3"), r"seeds must be an integer in \[1, 100\]"),
        (lambda corpus: teaching(corpus, lessons=["1"]), "lessons must be.*integers"),
        (lambda corpus: teaching(corpus, model="bundled"), "yeanay.load"),
    ],
)
def test_type_errors_name_the_expected_type(synthetic, make_corpus, call, message):
    with pytest.raises(yeanay.Error, match=message):
        call(make_corpus(synthetic))


def test_a_study_and_its_report_survive_pickling(synthetic, make_corpus, settings):
    study, *args = pickle.loads(pickle.dumps((teaching, make_corpus(synthetic), settings)))
    report = study(*args, lessons=2, model=yeanay.load())
    assert pickle.loads(pickle.dumps(report)).to_html() == report.to_html()
    assert "--model bundled" in report.results["methods"]


def test_unknown_label_error_lists_the_available_labels(synthetic, make_corpus):
    with pytest.raises(yeanay.Error, match=r"'joy'.*'negative', 'positive'"):
        make_corpus(synthetic, Selection(positive=["joy"]))


@pytest.mark.parametrize("seed", range(20))
def test_assign_folds_keeps_groups_together_and_fills_every_fold(seed):
    rng = np.random.default_rng(seed)
    groups, label_ids = rng.integers(rng.integers(1, 12), size=40), rng.integers(3, size=40)
    folds = assign_folds(groups, label_ids, 5, seed)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert len(set(folds)) == min(5, len(set(groups)))


def test_dask_matches_local_results_when_a_worker_is_killed(rows, make_corpus, settings, tmp_path):
    from distributed import Client, LocalCluster

    corpus = make_corpus(rows)
    local = speaker_independent(corpus, settings)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, processes=False, **options) as cluster,
        Client(cluster) as client,
    ):
        address, scheduler = cluster.scheduler_address, cluster.scheduler
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen([*command, "--nthreads=1", f"--name={n}"]) for n in "ab"]
        try:
            client.wait_for_workers(2, timeout=120)
            worker_state = scheduler.workers[scheduler.aliases["a"]]
            remote = replace(settings, cache=tmp_path / "cache", scheduler=address)
            with ThreadPoolExecutor(1) as pool:
                future = pool.submit(speaker_independent, corpus, remote)
                while not (worker_state.processing or future.done()):
                    time.sleep(0.005)
                assert not future.done(), future.exception()
                workers[0].kill()
                report = future.result(timeout=300)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert report.to_dict() == local.to_dict() and report.records == local.records
