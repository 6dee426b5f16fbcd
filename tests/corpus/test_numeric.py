"""The number parser, and the tables that use it."""

import math

import numpy as np
import pytest
import soundfile

from yeanay import Error
from yeanay.corpus.agreement import read_weights
from yeanay.corpus.manifest import read_manifest
from yeanay.corpus.numeric import infer_decimal_marks, parse_number
from yeanay.corpus.ratings import read_ratings
from yeanay.corpus.tables import write_table
from yeanay.study.feature_table import read_features
from yeanay.study.selection import read_corpus


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, 1200.5) for text in ["1200.5", "1200,5", "1,200.5", "1.200,5", "1'200.5"]),
        *((text, 1200.5) for text in ["1 200,500", "1\u202f200,5", "1.2005e3", "+1,2005E+03"]),
        *((text, 1234567) for text in ["1,234,567", "1.234.567", "12,34,567", "1 234 567"]),
        *((text, -0.25) for text in ["-.25", "\u22120,250", "\uff0d\uff10\uff0e\uff12\uff15"]),
        ("1,200e3", 1200),
        ("1200,000", 1200),
    ],
)
def test_unambiguous_numbers_need_no_decimal_mark(text, expected):
    assert parse_number(text, "") == expected


@pytest.mark.parametrize(
    "text",
    ["", ".", "1 2", "1_0", "1,2.5", "1.2.3", "(2)", "2%", "10²", "inf", "1e999", "9" * 5000],
    ids=lambda text: text[:10],
)
def test_invalid_numbers_are_nan(text):
    assert math.isnan(parse_number(text))


@pytest.mark.parametrize(("mark", "other_mark"), [".,", ",."])
def test_ambiguous_number_needs_its_decimal_mark(mark, other_mark):
    assert parse_number(f"-1{mark}200", mark) == -1.2
    with pytest.raises(Error, match=r"is ambiguous.*write -1200 or -1\.2000"):
        parse_number(f"-1{mark}200", other_mark)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,200", "7", "x"], "."),
        (["1,200", "0,250"], ","),
        (["1.234.567"], ","),
        (["0,5", "0.5"], ""),
    ],
)
def test_decimal_mark_is_inferred_from_unambiguous_cells(cells, expected):
    assert infer_decimal_marks(cells) == expected


@pytest.fixture
def directory(tmp_path):
    """A directory with a manifest of a.wav and b.wav."""
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(24000), 8000)
    (tmp_path / "manifest.csv").write_text("file,label,fold\na.wav,x,1\nb.wav,y,2\n")
    return tmp_path


def read_feature_columns(directory, **columns):
    rows = zip(["a.wav", "b.wav"], *columns.values(), strict=True)
    write_table(directory / "features.csv", ["file", *columns], rows)
    return read_features(directory / "features.csv", read_corpus(directory))


@pytest.mark.parametrize(
    ("pitch", "frames"),
    [
        (["1,180.5", "1,187.75"], ["1,200", "1,311"]),
        (["180", "187"], ["1,200", "980"]),
        (["180,5", "187,75"], ["1.200", "1.311"]),
    ],
)
def test_thousands_separator_in_features_is_never_a_decimal_mark(directory, pitch, frames):
    with pytest.raises(Error, match=f"row 2: frames: '{frames[0]}' is ambiguous"):
        read_feature_columns(directory, pitch=pitch, frames=frames)


@pytest.mark.parametrize("pitch", [["1,180.5", "2.25"], ["1.180,5", "2,25"]])
def test_other_feature_columns_determine_the_decimal_mark(directory, pitch):
    mark = pitch[1][1]
    table = read_feature_columns(directory, pitch=pitch, level=[f"1{mark}200", f"1{mark}311"])
    assert table.rows.tolist() == [[1180.5, 1.2], [2.25, 1.311]]


@pytest.mark.parametrize(
    "cell", ["(20.1)", "20%", "$20", "20,1 €", "20.1 dB", "120Hz", "<0.01", "20-", "inf", "#DIV/0!"]
)
def test_feature_column_of_invalid_numbers_is_reported_not_dropped(directory, cell):
    with pytest.raises(Error) as error_info:
        read_feature_columns(directory, pitch=["1", "2"], loudness=[cell, cell])
    assert f"row 2: loudness: {cell!r} is not a number" in str(error_info.value)


@pytest.mark.parametrize("cell", ["loud", "03a01", "P7", "2024-01-02", "01.02.2024", "12:30", ""])
def test_text_column_is_not_a_feature(directory, cell):
    table = read_feature_columns(directory, pitch=["1", "2"], note=[cell, cell])
    assert (table.rows.tolist(), table.unused_columns) == ([[1], [2]], ["note"])


@pytest.mark.parametrize(
    "text",
    [
        "file;start;end\na.wav;1,250;2,500\n",
        "file;start;end\na.wav;1.250;2.500\n",
        "file\tstart\tend\na.wav\t1,250 s\t2,5 s\n",
    ],
)
def test_times_with_three_decimals(directory, text):
    (directory / "times.csv").write_text(text)
    [clip] = read_manifest(directory / "times.csv", None).clips
    assert (clip.start, clip.end) == (1.25, 2.5)


@pytest.mark.parametrize(
    "text",
    [
        'file,start,end\na.wav,"1,250","2,500"\n',
        "file;start;end\na.wav;1,250 ms;2,500 ms\n",
        "file,start_ms,end_ms\na.wav,1.250,2.500\n",
    ],
)
def test_ambiguous_times_are_rejected(directory, text):
    (directory / "times.csv").write_text(text)
    with pytest.raises(Error, match=r"row 2: '1[.,]250' is ambiguous"):
        read_manifest(directory / "times.csv", None)


def test_ambiguous_vote_count_is_rejected(directory):
    (directory / "votes.csv").write_text('file,angry,neutral\na.wav,"1,000",2\n')
    with pytest.raises(Error, match="row 2: angry is '1,000', not a count"):
        read_ratings(directory / "votes.csv")


def test_ambiguous_weight_is_rejected(tmp_path):
    (tmp_path / "w.csv").write_text('class,a,b\na,0,"1,000"\nb,"1,000",0\n')
    with pytest.raises(Error, match=r"w\.csv: '1,000' is ambiguous"):
        read_weights(tmp_path / "w.csv", ["a", "b"])
