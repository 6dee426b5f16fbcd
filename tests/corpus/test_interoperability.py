"""Annotations, tables and lexicons as other tools write them, and round trips through ours."""

import random
from pathlib import Path

import numpy as np
import openpyxl
import pympi
import pytest
import soundfile

from helpers.prerequisites import call_praat, import_parselmouth
from yeanay import Error, asr
from yeanay.base.text import make_natural_sort_key
from yeanay.corpus.agreement import kappa
from yeanay.corpus.annotations import Span, read_annotations, write_annotations, write_span_table
from yeanay.corpus.manifest import read_manifest, write_manifest
from yeanay.corpus.ratings import read_ratings
from yeanay.corpus.recordings import import_annotations

TEXT_FRAGMENTS = [
    '"',
    '""',
    "a",
    "1",
    " ",
    "é",
    "は",
    "😀",
    "!",
    "=",
    "[1]",
    "<exists>",
    "text = ",
    ",",
    ";",
]
TEXT_FRAGMENTS += ["'", "\\", "#", '"IntervalTier"', "item [2]:", "\u00a0", "|", "-"]
parametrize_seeds = pytest.mark.parametrize("seed", range(3))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", np.zeros(80000), 8000)


def write_text_file(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def make_random_text(generator, extra_fragments=("\n", "\t")):
    return (
        "".join(
            generator.choices([*TEXT_FRAGMENTS, *extra_fragments], k=generator.randint(1, 6))
        ).strip()
        or "x"
    )


def make_random_spans(generator, extra_fragments=("\n", "\t")):
    times = sorted(time / 10000 for time in [0, 1, *generator.sample(range(2, 100_000), 58)])
    return [
        Span(*times[index : index + 2], make_random_text(generator, extra_fragments))
        for index in range(0, 59, generator.choice([1, 2]))
    ]


@parametrize_seeds
@pytest.mark.parametrize("file_format", ["text", "short text", "binary", "chronological text"])
def test_every_textgrid_that_praat_writes_is_read(seed, file_format):
    generator = random.Random(seed)
    grid = call_praat("Create TextGrid", -2, 1e5, "words marks", "marks")
    times = sorted([-1.5, 6.25e-5, *(10 ** generator.uniform(-6, 5) for _ in range(20))])
    labels = [make_random_text(generator) for _ in times]
    for index, (time, label) in enumerate(zip(times, labels, strict=True)):
        call_praat(grid, "Insert boundary", 1, time)
        call_praat(grid, "Set interval text", 1, index + 2, label)
        call_praat(grid, "Insert point", 2, time, label)
    call_praat(grid, f"Save as {file_format} file", str(Path("a.TextGrid").absolute()))
    assert read_annotations("a.TextGrid") == {
        "words": [*map(Span, times, [*times[1:], 1e5], labels)],
        "marks": [*map(Span, times, times, labels)],
    }


@parametrize_seeds
def test_textgrids_round_trip_also_through_praat(seed):
    generator = random.Random(seed)
    tiers = {
        f"{make_random_text(generator, ())}{number}": make_random_spans(generator)
        for number in range(3)
    }
    write_annotations("a.TextGrid", tiers)
    assert read_annotations("a.TextGrid") == tiers
    import_parselmouth().read(str(Path("a.TextGrid").absolute())).save(
        str(Path("b.TextGrid").absolute())
    )
    assert read_annotations("b.TextGrid") == tiers


@parametrize_seeds
def test_audacity_labels_round_trip_except_for_whitespace(seed):
    write_annotations("a.txt", written := make_random_spans(random.Random(seed)))
    expected = [span._replace(label=" ".join(span.label.split())) for span in written]
    assert read_annotations("a.txt") == {"labels": expected}


@parametrize_seeds
@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_tables_of_spans_round_trip(seed, suffix):
    write_span_table(f"a.{suffix}", {"a.wav": (written := make_random_spans(random.Random(seed)))})
    rows = read_manifest(f"a.{suffix}")
    assert [Span(row.audio.start, row.audio.end, row.label) for row in rows] == written
    write_manifest(f"b.{suffix}", [{"file": row.audio, "label": row.label} for row in rows])
    assert read_manifest(f"b.{suffix}").rows == rows.rows


@parametrize_seeds
@pytest.mark.parametrize("name", ["a.arpa", "a.arpa.gz"])
def test_language_models_round_trip_with_any_words(seed, name):
    generator = random.Random(seed)
    words = [
        make_random_text(generator, ["\u3000", "\u2028", "\x85"]).replace(" ", "\u00a0")
        for _ in range(20)
    ]
    sentences = [generator.choices(words, k=5) for _ in range(30)]
    asr.write_arpa(bigram := asr.Bigram.estimate(sentences[:20], words), name)
    assert (read := asr.read_arpa(name)).words == bigram.words
    assert read.perplexity(sentences) == pytest.approx(bigram.perplexity(sentences), 1e-5)


def import_clip_starts(source, audio=None):
    return [(row["file"].path.name, row["file"].start) for row in import_annotations(source, audio)]


def test_each_medium_of_an_elan_file_has_its_own_offset():
    document = pympi.Eaf()
    document.add_linked_file("file:///x/head%20set.wav", time_origin=500)
    document.add_linked_file("file:///x/a.wav", time_origin=4000)
    document.add_annotation("default", 1000, 2000, "yes")
    document.to_file("a.eaf")
    for name in ("head set.wav", "other.wav"):
        soundfile.write(name, np.zeros(80000), 8000)
    assert import_clip_starts("a.eaf") == [("a.wav", 5)]
    assert import_clip_starts("a.eaf", "head set.wav") == [("head set.wav", 1.5)]
    with pytest.raises(Error, match="different offsets"):
        import_clip_starts("a.eaf", "other.wav")


def test_an_elan_file_needs_no_schema():
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{n}00"/>' for n in (1, 2))
    span = '<ALIGNABLE_ANNOTATION ANNOTATION_ID="a" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2"/>'
    tier = f'<TIER TIER_ID="mood"><ANNOTATION>{span}</ANNOTATION></TIER>'
    write_text_file(
        "a.eaf",
        f"<ANNOTATION_DOCUMENT><TIME_ORDER>{slots}</TIME_ORDER>{tier}</ANNOTATION_DOCUMENT>",
    )
    assert read_annotations("a.eaf") == {"mood": [Span(0.1, 0.2, "")]}


@pytest.mark.parametrize("name", ["take", "take 2", "my long take 1 2"])
@pytest.mark.parametrize("speaker", ["ann", "speaker 1", "Ann B"])
@pytest.mark.parametrize("rest", ["<NA> <NA>", "0.9 <NA>"])
def test_rttm_names_may_contain_spaces(name, speaker, rest):
    write_text_file("a.rttm", f"SPEAKER {name} 1 2.700 2.500 <NA> <NA> {speaker} {rest}\n")
    assert read_annotations("a.rttm") == {name: [Span(2.7, 5.2, speaker, speaker)]}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("start_time,end_time", "0.5,2"),
        ("StartTime,StopTime", "0.5 s,2000 ms"),
        ("Begin Time (s),End Time (s)", "0.5,2"),
        ("onset,offset", "0.5,2"),
        ("offset,duration", "0.5,1.5"),
        ("start,duration", "0.5,1.5"),
        ("tmin,tmax", "0.5,2"),
        ("from,to", "0:00.5,0:02"),
        ("start_ms,end_ms", "500,2000"),
        ("start,end,start_time,duration", "0.5,2,noon,7"),
        ("start,end", "0 days 00:00:00.500000,0 days 00:00:02"),
        ("start,end", "PT0.5S,P0DT0H0M2S"),
    ],
)
def test_time_column_aliases_and_formats(header, cells):
    [clip] = read_manifest(
        write_text_file("m.csv", f"file,label,{header}\na.wav,yes,{cells}\n")
    ).clips
    assert (clip.start, clip.end) == (0.5, 2)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("duration", "3"),
        ("start,end", "0 days 00:00:00,NaT"),
        ("to", "Ben"),
        ("start time", "14:30"),
        ("StartTime,EndTime", "0:16:00,0:16:10"),
    ],
)
def test_metadata_times_select_the_whole_file(header, cells):
    [clip] = read_manifest(
        write_text_file("m.csv", f"file,label,{header}\na.wav,yes,{cells}\n")
    ).clips
    assert (clip.start, clip.end) == (0, None)


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("start,end", "3,1100", "row 3: the end, 1100 s, lies beyond a.wav"),
        ("start,end", "NaN,4", "row 3: 'NaN' is not a time"),
        ("start,end", "11,", "row 3: the start, 11 s"),
        ("start_time,end_time", "300,1100", "by start_time and end_time"),
        ("start_sample,end_sample", "3,4", "cannot determine the start from 'start_sample'"),
        ("Anfang,Ende", "3,4", "'anfang' and 'ende' look like their times"),
    ],
)
def test_invalid_times_are_rejected(header, cells, cause):
    with pytest.raises(Error, match=cause):
        read_manifest(
            write_text_file("m.csv", f"file,label,{header}\na.wav,no,1,2\na.wav,yes,{cells}\n")
        )


def test_formula_without_cached_value_is_rejected():
    workbook = openpyxl.Workbook()
    for row in [["file", "label", "start"], ["a.wav", "no"], ["a.wav", "yes", "=1+1"]]:
        workbook.active.append(row)
    workbook.active["C2"].number_format = "0.0"
    workbook.save("m.xlsx")
    with pytest.raises(Error, match=r"^m.xlsx, row 3: 'start' is a formula without a value"):
        read_manifest("m.xlsx")


@pytest.mark.parametrize("where", [None, {"speaker": "bob"}])
def test_distinct_windows_paths_never_resolve_to_one_file(where):
    rows = "".join(f"C:\\c\\{name}\\a.wav,yes,{name}\n" for name in ("anna", "bob"))
    write_text_file("m.csv", f"file,label,speaker\n{rows}")
    with pytest.raises(Error, match=r"bob\\a.wav was not found"):
        read_manifest("m.csv", where=where)
    for name in ("anna", "bob"):
        Path(name).mkdir()
        Path(name, "a.wav").touch()
    assert read_manifest("m.csv", where=where).clips[-1].path == Path("bob/a.wav")


def test_speaker_names_are_case_insensitive():
    rows = "".join(
        f"a.wav,1,2,no,r{n},angry,{s}\n" for n, s in enumerate(["Kid", "kid", "kid", ""])
    )
    write_text_file(
        "r.csv", f"file,onset,offset,word,rater,label,speaker\n{rows}a.wav,3,4,go,r0,,KID\n"
    )
    first, second = read_ratings("r.csv")
    assert first.votes == {"angry": 4}
    assert first.cells == second.cells
    assert read_manifest("r.csv").speakers == ["kid", "kid", "kid", ""]


def test_conflicting_speakers_for_a_word_are_rejected():
    rows = "a.wav,1,2,no,r0,angry,kid\na.wav,1,2,no,r1,angry,kid.\n"
    with pytest.raises(Error, match=r"row 2: .* different speakers"):
        read_ratings(write_text_file("r.csv", f"file,start,end,word,rater,label,speaker\n{rows}"))


def test_only_columns_of_votes_are_counted():
    with pytest.raises(Error, match="row 2: angry is 'n/a'"):
        read_ratings(write_text_file("v.csv", "file,angry,neutral\na.wav,n/a,1\n"))
    write_text_file("v.csv", "file,angry,neutral,participant,session\na.wav,4,1,17,2\n")
    assert read_ratings("v.csv")[0].votes == {"angry": 4, "neutral": 1}
    write_text_file("v.csv", "file,Wut,Freude\na.wav,4,1\na.wav,2,3\n")
    assert read_ratings("v.csv")[0].votes == {"wut": 4, "freude": 1}
    write_text_file("v.csv", "file,angry,neutral,room\na.wav,4,1,7\na.wav,2,3,7\n")
    with pytest.raises(Error, match="whether 'room' count votes"):
        read_ratings("v.csv")
    assert read_ratings("v.csv", vote_columns=["Angry", "neutral"])[0].rater_count == 5


@pytest.mark.parametrize(
    "lines",
    [
        "YES [YES] Y EH S\nGO [] 1.0 G OW",
        "YES 1 Y EH S\nGO 1 G OW",
        "YES 1 0.2 1 1 Y EH S\nGO 1 0.5 1.2 1 G OW",
        "YES YES Y EH S\nGO GO G OW",
        "YES 1.0 Y EH S #1\nGO 1.0 G OW",
        "Word\tPronunciation\nYES\tY EH S\nGO\tG OW",
        'word,phones\nYES,"Y EH S"\nGO,G OW\n,',
        "My words\nword;phones\nYES;Y EH S\nGO;G OW",
        "YES,Y,EH,S\nGO,G,OW,",
        "YES = Y EH S\nGO = G OW",
    ],
)
def test_lexicons_of_other_toolkits(lines):
    lexicon = asr.Lexicon.read(write_text_file("lexicon.txt", lines))
    assert {w: lexicon[w] for w in lexicon} == {"YES": [("Y", "EH", "S")], "GO": [("G", "OW")]}


@pytest.mark.parametrize(
    "line", ["GO 1 G OW", "GO G, OW", "GO G OW 120", "GO\tG OW\tverb", "GO /go/", "GO\u00a0Y OW"]
)
def test_invalid_phone_is_rejected_with_line_number(line):
    with pytest.raises(Error, match="line 2"):
        asr.Lexicon.read(write_text_file("lexicon.txt", f"YES Y EH S\n{line}\n"))


def test_turkish_and_german_case_folding_keeps_distinct_letters():
    dotless = "\u0131ş\u0131k"
    assert asr.score("İyi IŞIK STRASSE", f"iyi {dotless} straße").errors == 0
    assert asr.score("İyi I", "iyi \u0131", "character").errors == 0
    assert asr.score(f"{dotless} Maße", "işik Masse").errors == 2
    assert "İyi" in asr.Lexicon.read(write_text_file("lexicon.txt", "iyi\ti j i\n"))


def test_groups_are_sorted_by_their_numbers(cli):
    assert sorted(["P10", "10", "p2", "6,5", "6"], key=make_natural_sort_key) == [
        "6",
        "6,5",
        "10",
        "p2",
        "P10",
    ]
    write_text_file("m.csv", "file,text,age\na.wav,yes,10\na.wav,no,6\n")
    lines = cli("asr", "score", "m.csv", "m.csv", "--by", "age").stdout.splitlines()
    assert [line.split(":")[0] for line in lines[:2]] == ["6", "10"]


INVALID_CALLS = {
    "where": lambda: read_manifest("m.csv", where={"speaker": 3}),
    "required": lambda: read_manifest("m.csv", required="speaker"),
    "label": lambda: read_manifest("m.csv", ["label"]),
    "path": lambda: read_manifest(None),
    "rows": lambda: write_manifest("m.csv", ["a.wav"]),
    "a row's file": lambda: write_manifest("m.csv", [{"label": "yes"}]),
    "a span": lambda: write_annotations("a.txt", [("1", "2", "yes")]),
    "spans": lambda: write_annotations("a.txt", (1, 2, "yes")),
    "counts": lambda: kappa([1, 2]),
    "hypotheses": lambda: asr.score(["yes"], [asr.Transcript("yes")]),
    "bigram": lambda: asr.write_arpa("a.arpa", asr.Bigram.flat("ab")),
    "a sentence": lambda: asr.Bigram.estimate(["yes no"], ["yes", "no"]),
    "vocabulary": lambda: asr.Bigram.flat([1, 2]),
    "lm_weight": lambda: asr.Weights("15"),
    "lm": lambda: asr.train(["a.wav"], ["yes"], "graphemes", lm=3),
    "weights": lambda: asr.train(["a.wav"], ["yes"], "graphemes", weights=(15, 0.5)),
    "texts": lambda: asr.train(["a.wav"], {"yes"}, "graphemes"),
    "the entry of 'yes'": lambda: asr.Lexicon.from_dict({"yes": 3}),
    "transcripts": lambda: asr.write_ctm("a.ctm", ["a.wav"], ["yes"]),
}


@pytest.mark.parametrize("name", INVALID_CALLS)
def test_wrong_type_error_names_the_expected_type(name):
    with pytest.raises(Error, match=f"^{name}.* must be "):
        INVALID_CALLS[name]()
