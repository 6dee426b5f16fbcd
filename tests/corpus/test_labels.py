import csv
import json
from collections import Counter

import krippendorff
import numpy as np
import openpyxl
import pympi
import pytest

import yeanay
from yeanay.corpus.agreement import kappa, read_weights
from yeanay.corpus.annotations import write_annotations
from yeanay.corpus.manifest import read_manifest
from yeanay.corpus.ratings import read_ratings
from yeanay.corpus.turns import (
    LabellingOptions,
    apply_majority_vote,
    classify_turn,
    read_classes,
    read_stop_words,
    split_turns,
)

LABELS = {
    "m": "Motherese",
    "n": "",
    "e": "emphatic",
    "a": "angry",
    "t": "touchy",
    "r": "reprimanding",
    "j": "joyful",
}
# Start, end, word, and each of five raters' labels.
WORDS = [
    (0.5, 1.0, "good", "mmmnn"),
    (1.1, 1.3, "dog", "mmjjj"),
    (2.3, 2.8, "stop", "ttrne"),  # after a pause of exactly 1 s
    (3.79, 4.0, "Aibo", "eennn"),
    (6.0, 6.5, "go", "nnnne"),
    (6.5, 6.7, "le-", "aaaaa"),  # a fragment
    (6.7, 7.0, "is", "aaaaa"),  # a stop word
    (9.0, 9.5, "hm", "aaeen"),  # no majority
]
TURNS = [
    ["0.5", "1.3", "good dog", "motherese", "positive"],
    ["2.3", "4.0", "stop Aibo", "angry", "negative"],
    ["6.0", "7.0", "go le- is", "neutral", "neutral"],
]


def write_ratings(directory, suffix):
    path = directory / f"child.{suffix}"
    (directory / "child.wav").touch()
    tiers = {"words": [word[:3] for word in WORDS]}
    for rater in range(5):
        tiers[f"r{rater}"] = [(start, end, LABELS[votes[rater]]) for start, end, _, votes in WORDS]
    if suffix == "TextGrid":
        write_annotations(path, tiers)
    elif suffix == "eaf":
        document = pympi.Eaf()
        document.remove_tier("default")
        for name, spans in tiers.items():
            document.add_tier(name)
            for start, end, label in spans:
                document.add_annotation(name, round(start * 1000), round(end * 1000), label)
        document.to_file(str(path))
    else:
        lines = ["file,start,end,word,rater,label"]
        for start, end, word, votes in WORDS:
            lines += [
                f"child.wav,{start},{end},{word},r{i},{LABELS[v]}" for i, v in enumerate(votes)
            ]
        path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("suffix", ["csv", "TextGrid", "eaf"])
def test_word_labels_become_turns_and_tables(cli, tmp_path, suffix):
    source = write_ratings(tmp_path, suffix)
    (tmp_path / "stop.txt").write_text("IS\nare\n")
    (tmp_path / "who.csv").write_text("file,speaker,school\nchild.wav,07,Ohm\n")
    options = ["--stop-words", "stop.txt", "--recordings", "who.csv", "--tables", "tables"]
    options = [option if option[0] == "-" else tmp_path / option for option in options]
    report = json.loads(cli("labels", source, "-o", tmp_path / "t.csv", "--json", *options).stdout)
    manifest = read_manifest(tmp_path / "t.csv", "emotion", ["text", "speaker", "school"])
    assert [
        [row[c] for c in ("start", "end", "text", "emotion", "label")] for row in manifest
    ] == TURNS
    assert (manifest.speakers, manifest.column("school")) == (["07"] * 3, ["Ohm"] * 3)
    assert (report["turns_left_out"], report["spurious"]) == (1, [["joyful", 3]])
    tables = {name: {r[0]: r[1:] for r in t["rows"]} for name, t in report["tables"].items()}
    assert tables["votes"]["angry"] == [3, 3]
    assert tables["turns"]["angry"] == [1, 1, 33.3]
    # By the turn's class: motherese, angry, emphatic, neutral, all.
    assert tables["words"]["angry"] == [0, 1, 0, 2, 3]
    assert tables["words"]["joyful"] == [1, 0, 0, 0, 1]
    assert tables["words"]["neutral words, %"] == [0, 50, None, 33.3, 28.6]
    assert tables["vocabulary"]["Ohm"] == [2, 2, 0, 3, 7]
    assert "Ohm,2,2,0,3,7" in (tmp_path / "tables/vocabulary.csv").read_text()


@pytest.mark.parametrize(
    ("motherese", "angry", "emphatic", "neutral", "expected"),
    [
        (0, 29, 0, 71, "neutral"),
        (0, 0, 30, 70, "emphatic"),
        (5, 5, 0, 0, "motherese"),
        (4, 3, 3, 0, "angry"),
        (4, 2, 3, 0, "emphatic"),
        (0, 0, 0, 0, ""),
    ],
)
def test_turn_classification_at_its_thresholds(motherese, angry, emphatic, neutral, expected):
    votes = Counter(motherese=motherese, angry=angry, emphatic=emphatic, neutral=neutral)
    assert classify_turn(votes, LabellingOptions().class_names) == expected


def test_downsampling_is_seeded_and_drops_turns_without_a_retained_word(tmp_path):
    items = read_ratings(write_ratings(tmp_path, "csv"))
    outcomes = set()
    for seed in range(20):
        options = LabellingOptions(max_words_per_class=1, seed=seed)
        words = apply_majority_vote(items, options)
        assert words == apply_majority_vote(items[::-1], options)
        retained = sorted(word.majority for word in words if word.is_retained)
        assert retained == ["angry", "motherese", "neutral"]
        outcomes.add(sum(bool(turn.emotion) for turn in split_turns(words, options)))
    assert outcomes == {2, 3}


def test_the_mapping_and_the_majority_can_be_replaced(cli, tmp_path):
    source = write_ratings(tmp_path, "csv")
    (tmp_path / "c.csv").write_text("Label;Class\nJoyful;Glad\nmotherese;Glad\nneutral;neutral\n")
    cli(
        "labels", source, "--classes", tmp_path / "c.csv", "--majority", 5, "-o", tmp_path / "t.csv"
    )
    assert read_manifest(tmp_path / "t.csv", "emotion").labels == ["glad"]
    assert "one of the inputs" in cli("labels", source, "-o", source, check=False).stderr


@pytest.mark.parametrize(("name", "manifest"), [("votes.csv", "t.csv"), ("r.csv", "turns.csv")])
def test_the_tables_replace_neither_the_ratings_nor_the_manifest(cli, tmp_path, name, manifest):
    source = write_ratings(tmp_path, "csv").rename(tmp_path / name)
    before = source.read_bytes()
    result = cli("labels", source, "-o", tmp_path / manifest, "--tables", tmp_path, check=False)
    assert result.returncode == 1
    assert "one of the inputs" in result.stderr
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("child.wav,0.5,1.0,good,R0,angry", "row 42: this rater labelled this word in row 2"),
        ("child.wav,0.55,1.0,good,r5,angry", "row 42: the word overlaps that in row 2"),
        ("child.wav,20,21,good,,angry", "row 42: no rater"),
    ],
)
def test_invalid_rating_error_names_the_row(tmp_path, line, cause):
    path = write_ratings(tmp_path, "csv")
    path.write_text(f"{path.read_text()}\n{line}")
    with pytest.raises(yeanay.Error, match=cause):
        read_ratings(path)


def test_only_counts_are_votes(tmp_path):
    (tmp_path / "a.wav").touch()
    (tmp_path / "v.csv").write_text("File,Speaker,Anger,Fear,Remarks\na.wav,07,3.0,1,loud\n")
    [clip] = read_ratings(tmp_path / "v.csv")
    assert clip.votes == {"anger": 3, "fear": 1}
    assert clip.cells == {"speaker": "07", "remarks": "loud"}


def test_counts_may_have_exponents_but_must_be_integers(tmp_path):
    (tmp_path / "a.wav").touch()
    (path := tmp_path / "v.csv").write_text("file,anger,fear\na.wav,1.200000e+01,2E+00\n")
    assert read_ratings(path)[0].votes == {"anger": 12, "fear": 2}
    path.write_text("file,anger,fear\na.wav,1.25e+01,2\n")
    with pytest.raises(yeanay.Error, match="not a count of votes"):
        read_ratings(path)


@pytest.mark.parametrize("rater_name", ["Ann.", "\uff21\uff4e\uff4e"])
def test_rater_names_are_normalized(tmp_path, rater_name):
    (tmp_path / "a.wav").touch()
    rows = (
        f"file,start,end,word,rater,label\na.wav,0,1,no,Ann,angry\n"
        f"a.wav,1,2,no,{rater_name},angry\n"
    )
    (tmp_path / "r.csv").write_text(rows, "utf-8")
    assert [word.rater_count for word in read_ratings(tmp_path / "r.csv")] == [1, 1]


def compute_kappa_from_alpha(counts, costs):
    """With equal rater counts, kappa is Krippendorff's alpha without its bias correction."""
    alpha = krippendorff.alpha(value_counts=counts, level_of_measurement=lambda *_, **__: costs)
    return 1 - (1 - alpha) * counts.sum() / (counts.sum() - 1)


@pytest.mark.parametrize("seed", range(5))
def test_weighted_kappa_agrees_with_an_independent_library(seed):
    generator = np.random.default_rng(seed)
    counts = generator.multinomial(5, generator.dirichlet([0.5] * 4, 40))
    costs = np.triu(generator.random((4, 4)), 1)
    costs += costs.T
    assert kappa(counts, costs) == pytest.approx(compute_kappa_from_alpha(counts, costs))


def test_kappa_with_unequal_rater_counts():
    # Pairs disagree in 0 of 1 and 2 of 3; the classes' mean fractions are 2/3 and 1/3.
    assert kappa([[2, 0], [1, 2], [0, 1]]) == pytest.approx(1 - (1 / 3) / (4 / 9))
    assert kappa([[3, 0], [2, 0]]) is None


def test_weights_are_read_by_name_and_must_be_costs(tmp_path):
    (tmp_path / "w.csv").write_text("class;B;A;C\nA;0,5;0;1\nC;2;1;0\nB;0;0,5;2\n")
    assert read_weights(tmp_path / "w.csv", "abc").tolist() == [[0, 0.5, 1], [0.5, 0, 2], [1, 2, 0]]
    (tmp_path / "w.csv").write_text("class,a,b\na,1,0\nb,0,1\n")
    with pytest.raises(yeanay.Error, match="0 on the diagonal"):
        read_weights(tmp_path / "w.csv", "ab")


def test_cremad_votes(cli, data, tmp_path):
    votes, manifest = data / "cremad/votes.csv", data / "cremad/manifest.csv"
    result = cli("labels", votes, "--recordings", manifest, "-o", tmp_path / "m.csv", "--json")
    with votes.open() as file:
        counts = np.array([row[1:] for row in csv.reader(file)][1:], int)
    turns = read_manifest(tmp_path / "m.csv", "emotion", ["speaker", "text", "fold"])
    assert len(turns) == (2 * counts.max(1) > counts.sum(1)).sum()
    assert turns.labels == turns.column("voice_vote")
    nominal = 1 - np.eye(6)
    assert json.loads(result.stdout)["kappa"] == pytest.approx(
        compute_kappa_from_alpha(counts, nominal), abs=0.005
    )


def test_merged_cell_is_repeated_in_each_row(tmp_path):
    (tmp_path / "a.wav").touch()
    workbook = openpyxl.Workbook()
    workbook.active.append(["Ratings"])
    workbook.active.append(["File", "Start", "End", "Word", "Rater", "Label", "Speaker"])
    workbook.active.append(["a.wav", "0,5", 1, "no", 1, "angry", "Ann"])
    for rater in (2, 3):
        workbook.active.append({"E": rater})
    for cells in ["A1:G1", "A3:A5", "B3:B5", "C3:C5", "D3:D5", "F3:F4", "G3:G5"]:
        workbook.active.merge_cells(cells)
    workbook.save(tmp_path / "r.xlsx")
    [word] = read_ratings(tmp_path / "r.xlsx")
    assert (word.audio.start, word.word, word.cells["speaker"]) == (0.5, "no", "Ann")
    assert word.votes == {"angry": 2, "neutral": 1}


def test_point_tier_is_rejected_as_a_rater(tmp_path):
    (tmp_path / "a.wav").touch()
    (tmp_path / "a.TextGrid").write_text(
        '"ooTextFile" "TextGrid" 0 3 <exists> 3 "IntervalTier" "words" 0 3 1 0 3 "no" '
        '"IntervalTier" "Ann" 0 3 1 0 3 "angry" "TextTier" "tones" 0 3 1 1.2 "H*"'
    )
    with pytest.raises(yeanay.Error, match="'tones' holds points"):
        read_ratings(tmp_path / "a.TextGrid")
    assert read_ratings(tmp_path / "a.TextGrid", raters=["Ann"])[0].votes == {"angry": 1}


@pytest.mark.parametrize(
    ("stop_list", "word"),
    [("is;isn't", "Isn't"), ('"is","isn\u2019t"', "isn't"), ("isn't", "isn\u2019t?")],
)
def test_stop_words_are_normalized(tmp_path, stop_list, word):
    (tmp_path / "a.wav").touch()
    (tmp_path / "stop.txt").write_text(stop_list, "utf-8")
    (tmp_path / "r.csv").write_text(
        f"file,start,end,word,rater,label\na.wav,0,1,it,1,\na.wav,1,2,{word},1,angry\n", "utf-8"
    )
    options = LabellingOptions(stop_words=read_stop_words(tmp_path / "stop.txt"))
    [turn] = split_turns(apply_majority_vote(read_ratings(tmp_path / "r.csv"), options), options)
    assert turn.emotion == "neutral"


def test_invalid_cost_error_names_the_cell(tmp_path):
    (tmp_path / "w.csv").write_text("class,a,b\nb,1,0\na,0,\n")
    with pytest.raises(yeanay.Error, match="row 3: b is '', not a cost"):
        read_weights(tmp_path / "w.csv", ["a", "b"])


def test_class_table_without_classes_is_rejected(tmp_path):
    (tmp_path / "c.csv").write_text("label,class\nangry,\n")
    with pytest.raises(yeanay.Error, match="has no row with a value in 'class'"):
        read_classes(tmp_path / "c.csv")
