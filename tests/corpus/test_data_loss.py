"""Repeated keys, and values that a format cannot store, are kept or reported."""

import re
from pathlib import Path

import pytest

from yeanay import Error, read_phrases
from yeanay.corpus.agreement import read_weights
from yeanay.corpus.annotations import Span, read_annotations, write_annotations
from yeanay.corpus.tables import read_rows, write_table


def test_duplicate_json_keys_keep_both_phrase_lists(tmp_path):
    path = tmp_path / "phrases.json"
    path.write_text('{"positive": ["yes"], "negative": ["no"], "positive": ["good dog"]}')
    assert read_phrases(path) == {"positive": ["yes", "good dog"], "negative": ["no"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"positive": ["yes", NUMBER]}', "phrase 2 of 'positive' must be a string.*a number"),
        ('{"positive": [-NUMBER.5]}', "phrase 1 of 'positive' must be a string.*a number"),
        ('{"positive": [{"a": NUMBER}]}', "phrase 1 of 'positive' must be a string"),
        ('{"positive": NUMBER}', "a list for each label"),
        ("NUMBER", "a list for each label"),
        ('[["positive", ["yes"]]]', "a list for each label"),
    ],
)
def test_phrase_file_with_a_long_number_names_the_cause(tmp_path, text, cause):
    (tmp_path / "phrases.json").write_text(text.replace("NUMBER", "9" * 5000))
    with pytest.raises(Error, match=cause):
        read_phrases(tmp_path / "phrases.json")


def test_duplicate_elan_tier_names_keep_both_tiers(tmp_path):
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{n}000"/>' for n in range(3))
    tiers = "".join(
        f'<TIER TIER_ID="mood"><ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" '
        f'TIME_SLOT_REF1="t{n}" TIME_SLOT_REF2="t{n + 1}"/></ANNOTATION></TIER>'
        for n in range(2)
    )
    path = tmp_path / "a.eaf"
    path.write_text(f"<ANNOTATION_DOCUMENT>{slots}{tiers}</ANNOTATION_DOCUMENT>")
    assert read_annotations(path) == {"mood": [Span(0, 1, "")], "mood'": [Span(1, 2, "")]}


def test_duplicate_row_of_weights_is_rejected(tmp_path):
    (tmp_path / "w.csv").write_text("class,a,b\na,0,2\nb,1,0\nA,0,1\n")
    with pytest.raises(Error, match="row 4: 'a' is also in row 2"):
        read_weights(tmp_path / "w.csv", ["a", "b"])


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("yes\uffff", "U+FFFF of 'yes\\uffff' in row 2"),
        ("\ufffe", "U+FFFE"),
        ("a\x1bb", "U+001B"),
        pytest.param("a" * 32768, "32768 characters in row 2", id="long"),
    ],
)
def test_label_that_xlsx_cannot_store_is_rejected(tmp_path, label, cause):
    path = tmp_path / "a.xlsx"
    path.write_bytes(b"previous")
    with pytest.raises(Error, match=rf"a\.xlsx: xlsx cannot store .*{re.escape(cause)}"):
        write_annotations(path, [(0, 1, label)])
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"previous"]
    write_annotations(tmp_path / "a.csv", [(0, 1, label)])
    assert read_rows(tmp_path / "a.csv", ["label"])[0]["label"] == label


def test_too_many_columns_for_xlsx_are_rejected(tmp_path):
    with pytest.raises(Error, match="16385 columns"):
        write_table(tmp_path / "a.xlsx", [f"x{index}" for index in range(16385)], [])


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_undecodable_file_names_are_written_as_escapes(tmp_path, name):
    write_table(tmp_path / name, ["file"], [["caf\udce9.wav"], [Path("b.wav")]])
    assert read_rows(tmp_path / name, ["file"]) == [{"file": "caf\\udce9.wav"}, {"file": "b.wav"}]
