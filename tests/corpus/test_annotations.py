import random

import pympi
import pytest
import soundfile

import yeanay
from helpers.prerequisites import call_praat, import_parselmouth
from yeanay.corpus.annotations import Span, read_annotations, write_annotations, write_span_table
from yeanay.corpus.manifest import read_manifest


def read_with_praat(path):
    grid, tiers = import_parselmouth().read(str(path)), []
    for tier in range(1, call_praat(grid, "Get number of tiers") + 1):
        if call_praat(grid, "Is interval tier", tier):
            kind, queries = "interval", ["start time", "end time", "label"]
        else:
            kind, queries = "point", ["time", "time", "label"]
        spans = [
            [call_praat(grid, f"Get {query} of {kind}", tier, index + 1) for query in queries]
            for index in range(call_praat(grid, f"Get number of {kind}s", tier))
        ]
        tiers.append([Span(start, end, text.strip()) for start, end, text in spans if text.strip()])
    return tiers


def test_textgrids_read_as_in_praat(data):
    paths = sorted(data.glob("formats/textgrid/*"))
    assert len(paths) == 9
    for path in paths:
        assert list(read_annotations(path).values()) == read_with_praat(path), path


@pytest.mark.parametrize("name", ["mary.TextGrid", "long_format.TextGrid"])
def test_truncated_textgrid_is_rejected(data, tmp_path, name):
    lines = (data / "formats/textgrid" / name).read_text(encoding="utf-8").splitlines()
    (tmp_path / name).write_text("\n".join(lines[:-4]), encoding="utf-8")
    with pytest.raises(yeanay.Error, match="invalid or truncated TextGrid"):
        read_annotations(tmp_path / name)


def test_elan_and_rttm_samples_lose_no_span(data):
    for pattern, marker in [("eaf/*", "<ANNOTATION>"), ("rttm/*", "SPEAKER ")]:
        paths = list((data / "formats").glob(pattern))
        assert paths
        for path in paths:
            spans = [span for tier in read_annotations(path).values() for span in tier]
            assert len(spans) == path.read_text(encoding="utf-8").count(marker)
            assert all(0 <= span.start < span.end for span in spans)
    first = read_annotations(data / "formats/rttm/debug.train.rttm")["trn00"][0]
    assert first == (3.168, 3.968, "MÉO069", "MÉO069")


def test_audacity_samples(data):
    english, german, empty, points = (
        read_annotations(next(data.glob(f"formats/audacity/*{end}")))["labels"]
        for end in ["_en.txt", "_de.txt", "_value.txt", ".lab"]
    )
    assert english == german
    assert english[0] == Span(43352.824046, 43525.837661, "music")
    assert empty[1] == Span(4, 7, "")
    assert points[0] == Span(0.235689, 0.235689, "speech")


def test_audacity_labels_that_a_spreadsheet_has_quoted(tmp_path):
    (tmp_path / "a.txt").write_text('"0.25"\t"0.75"\t"say ""no"""\n1\t2\t"yes"\n')
    spans = [Span(0.25, 0.75, 'say "no"'), Span(1, 2, '"yes"')]
    assert read_annotations(tmp_path / "a.txt") == {"labels": spans}


def test_elan_slots_are_interpolated_and_offset_by_time_origin(tmp_path):
    document = pympi.Eaf()
    document.add_linked_file("a.wav", time_origin=10000)
    document.add_tier("words", part="Ann")
    slots = [document.generate_ts_id(time) for time in (1000, None, None, 4000)]
    for index, word in enumerate("abc"):
        document.tiers["words"][0][f"a{index + 1}"] = (slots[index], slots[index + 1], word, None)
    document.to_file(str(tmp_path / "a.eaf"))
    expected = [(11, 12, "a", "Ann"), (12, 13, "b", "Ann"), (13, 14, "c", "Ann")]
    assert read_annotations(tmp_path / "a.eaf")["words"] == expected


def test_praat_reads_what_is_written(tmp_path):
    generator = random.Random(0)
    times = sorted(time / 100 for time in generator.sample(range(10000), 100))
    labels = ['say "no"', "はい", "two\nlines", "=1"]
    words = [
        Span(*times[index : index + 2], generator.choice(labels)) for index in range(0, 100, 2)
    ]
    both = [Span(0, 2, "a"), Span(1, 3, "b")]
    path = tmp_path / "a.TextGrid"
    write_annotations(path, {"words": words, "none": [], "both": both}, duration=120)
    assert read_with_praat(path) == [words, [], both[:1], both[1:]]
    assert list(read_annotations(path).values()) == read_with_praat(path)
    assert import_parselmouth().read(str(path)).xmax == 120


def test_extra_columns_in_each_format(tmp_path):
    recording, spans = tmp_path / "a.wav", [(0.5, 1.25, "positive", 0.75), (2, 3, "a\tb", None)]
    soundfile.write(recording, [0.0] * 32000, 8000)
    for suffix in ["TextGrid", "txt", "csv"]:
        write_annotations(tmp_path / f"a.{suffix}", spans, columns=["score"], recording=recording)
    assert read_annotations(tmp_path / "a.TextGrid")["score"] == [Span(0.5, 1.25, "0.750")]
    assert import_parselmouth().read(str(tmp_path / "a.TextGrid")).xmax == 4
    audacity = "0.500000\t1.250000\tpositive\n2.000000\t3.000000\ta b\n"
    assert (tmp_path / "a.txt").read_text() == audacity
    manifest = read_manifest(tmp_path / "a.csv")
    assert manifest.clips[0] == yeanay.Excerpt(recording, 0.5, 1.25)
    assert manifest.column("score") == ["0.75", ""]
    write_span_table(tmp_path / "b.csv", {recording: spans}, ["score"])
    assert (tmp_path / "b.csv").read_text() == (tmp_path / "a.csv").read_text()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "1\t2\ta\nsoon\t3\tb\n5\t4\tc", "line 2: 'soon'.*\n.*line 3: the end"),
        ("a.rttm", "SPEAKER a 1 0.5", "line 1: an RTTM line"),
        ("a.eaf", "<html>", "not an ELAN file"),
        ("a.TextGrid", "", "invalid or truncated TextGrid"),
        ("a.srt", "", "must be .TextGrid"),
    ],
)
def test_errors_name_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(yeanay.Error, match=cause):
        read_annotations(tmp_path / name)
