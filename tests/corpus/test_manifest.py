import csv
import random

import openpyxl
import pytest

import yeanay
from yeanay.corpus.manifest import read_manifest, write_manifest

REFERENCE_CSV = (
    "file,speaker,label,start,end,text\n"
    "audio/a.wav,03,positive,0.5,1.25,schön\n"
    "audio/b.wav,NA,negative,,,nein\n"
)


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "audio").mkdir()
    for name in "ab":
        (tmp_path / "audio" / f"{name}.wav").touch()
    return tmp_path


def write_and_read_manifest(directory, text, encoding="utf-8", **options):
    (directory / "m.csv").write_bytes(text.encode(encoding))
    return read_manifest(directory / "m.csv", **options)


def assert_matches_reference(manifest, directory):
    assert [(row.audio, row["Speaker"], row.label, row["text"]) for row in manifest] == [
        (yeanay.Excerpt(directory / "audio/a.wav", 0.5, 1.25), "03", "positive", "schön"),
        (yeanay.Excerpt(directory / "audio/b.wav"), "NA", "negative", "nein"),
    ]


CSV_VARIANTS = {
    "clean": REFERENCE_CSV,
    "semicolons": REFERENCE_CSV.replace(",", ";").replace("0.5;1.25", "0,5;1,25"),
    "tabs": REFERENCE_CSV.replace(",", "\t"),
    "padded": REFERENCE_CSV.replace(",", " , "),
    "header": REFERENCE_CSV.replace("file,speaker,label", "Filename, SPEAKER,Label "),
    "title": "Session 3; one file, two labels\n\n" + REFERENCE_CSV,
    "empty rows": REFERENCE_CSV.replace("\n", "\r\n,,,,,\r\n\r\n"),
    "old mac": REFERENCE_CSV.replace("\n", "\r"),
    "backslashes": REFERENCE_CSV.replace("audio/", ".\\Audio\\"),
    "drive": REFERENCE_CSV.replace("audio/", "C:\\Users\\me\\corpus\\audio\\"),
    "clock": REFERENCE_CSV.replace("0.5,1.25", "0:00.5,00:00:01.250"),
    "full width": REFERENCE_CSV.replace("0.5", "\uff10\uff0e\uff15"),
    "label case": REFERENCE_CSV.replace("positive", "Positive"),
    "unlabelled": REFERENCE_CSV + "audio/gone.wav,03,,,,\n",
    "joined": REFERENCE_CSV + REFERENCE_CSV.splitlines()[0],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_match_the_reference(directory, variant, encoding):
    assert_matches_reference(
        write_and_read_manifest(directory, CSV_VARIANTS[variant], encoding), directory
    )


@pytest.mark.parametrize("label", ["Positive.", "\uff50\uff4f\uff53\uff49\uff54\uff49\uff56\uff45"])
def test_a_feedback_label_may_have_a_full_stop_or_wide_letters(directory, label):
    manifest = write_and_read_manifest(
        directory, f"file,label\naudio/a.wav,{label}\naudio/b.wav,etc.\n"
    )
    assert manifest.labels == ["positive", "etc."]


def test_nfc_spelling_wins_a_tie(directory):
    manifest = write_and_read_manifest(
        directory, "file,label\naudio/a.wav,lo\u0308b\naudio/b.wav,l\u00f6b\n"
    )
    assert manifest.labels == ["l\u00f6b"] * 2


def test_workbook_cells_are_read_as_displayed(directory):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("Clips")
    sheet.append(["My corpus"])
    sheet.append([None, "File", "Speaker", "Label", "Start", "End", "Text"])
    sheet.append([None, "audio/a.wav", 3, "positive", 0.5, 1.25, "schön"])
    sheet.append([None, "audio/b.wav", "NA", "negative", None, None, "nein"])
    sheet["C3"].number_format = "00"
    workbook.save(directory / "m.xlsx")
    assert_matches_reference(read_manifest(directory / "m.xlsx"), directory)


def test_one_error_lists_all_invalid_rows(directory):
    rows = [
        "audio/gone.wav,x,positive,,,a",
        "audio/a.wav,x,positive,soon,,a",
        "",
        "audio/a.wav,x,positive,2,1,a",
        "audio/a.wav,x,positive,,,yes, please",
        "audio/a.wav,,positive,,,a",
        'audio/a.wav,x,positive,"1,234",,a',
    ]
    with pytest.raises(yeanay.Error) as error_info:
        write_and_read_manifest(directory, REFERENCE_CSV + "\n".join(rows), required=["speaker"])
    expected = ["4: audio/gone", "5: 'soon'", "7: the end", "8: more", "9: no sp", "10: '1,234'"]
    for line, start in zip(str(error_info.value).splitlines()[1:], expected, strict=True):
        assert line.startswith(f"  row {start}")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {}, "is empty"),
        ("file,label\n", {}, "no rows"),
        (REFERENCE_CSV, {"label": "Emotion"}, "no column 'emotion'; it has 'file', 'speaker'"),
        (REFERENCE_CSV, {"where": {"speaker": "3"}}, "no row whose speaker is '3'"),
        (REFERENCE_CSV, {"encoding": "cp1252"}, "line 2: not UTF-8"),
        (REFERENCE_CSV.replace("text", "Label"), {}, "more than one column 'label'"),
        (REFERENCE_CSV.replace("schön", '"schön'), {}, "row 2: unmatched quotes"),
        ("PK\3\4 and nothing", {}, "not an xlsx workbook"),
    ],
)
def test_errors_name_the_cause(directory, text, options, cause):
    with pytest.raises(yeanay.Error, match=cause):
        write_and_read_manifest(directory, text, **options)


def test_one_directory_per_label(tmp_path):
    for name in ["Positive/a.WAV", "Positive/._a.WAV", "bored/day1/b.flac", "bored/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    manifest = read_manifest(tmp_path)
    assert manifest.column("file") == ["Positive/a.WAV", "bored/day1/b.flac"]
    assert (manifest.labels, manifest.speakers) == (["positive", "bored"], None)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_written_text_round_trips_and_is_never_a_formula(directory, suffix):
    generator = random.Random(0)
    texts = ["=1+1", "'=1+1", "'tis", "-1", "'-1", "03", "@x", "#N/A"]
    texts += ["".join(generator.choices("='+-@\",;\t\n 1é", k=5)).strip() for _ in range(300)]
    (directory / "out").mkdir()
    path = directory / "out" / f"m{suffix}"
    clip = yeanay.Excerpt(directory / "audio/a.wav", 0.25, 2)
    write_manifest(path, [{"file": clip, "text": text} for text in texts])
    manifest = read_manifest(path, label=None)
    assert manifest.column("text") == texts
    assert [manifest.rows[0][name] for name in ("file", "start")] == ["../audio/a.wav", "0.25"]
    if suffix == ".xlsx":
        assert all(cell.data_type != "f" for cell in openpyxl.load_workbook(path).active["D"])
    else:
        with path.open(encoding="utf-8", newline="") as file:
            cells = [row[3] for row in csv.reader(file, delimiter=",\t"[suffix == ".tsv"])]
        assert all(c[1:].isdigit() for c in cells if c.startswith(("=", "+", "-", "@")))


def test_real_manifests(data):
    emodb = read_manifest(data / "emodb")
    assert len(emodb) + emodb.unlabelled_count == 535
    assert set(emodb.labels) == {"positive", "negative", "neutral"}
    an4 = read_manifest(data / "an4/manifest.csv", None, ["text"], {"split": "test"})
    assert len(set(an4.speakers)) == 10


def test_split_filter_ignores_case_width_and_full_stop(tmp_path):
    (tmp_path / "a.wav").touch()
    splits = ["test", "Test.", "\uff54est", "train"]
    rows = "".join(f"a.wav,{index},{split}\n" for index, split in enumerate(splits))
    (tmp_path / "m.csv").write_text(f"file,label,split\n{rows}", "utf-8")
    manifest = read_manifest(tmp_path / "m.csv", where={"split": "test"})
    assert manifest.column("label") == ["0", "1", "2"]


@pytest.mark.parametrize("variant", ["ANNA", "Anna.", "\uff21\uff4e\uff4e\uff41"])
def test_spelling_variants_are_one_speaker(directory, variant):
    rows = "".join(f"audio/a.wav,yes,{name}\n" for name in [variant, "Anna", "Anna", "Ann"])
    text = f"file,label,speaker\n{rows}"
    assert write_and_read_manifest(directory, text).speakers == ["Anna", "Anna", "Anna", "Ann"]
    assert len(write_and_read_manifest(directory, text, where={"speaker": "anna"})) == 3
