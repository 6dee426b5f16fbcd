import numpy as np
import pytest
import soundfile

import yeanay
from yeanay.corpus.annotations import write_annotations
from yeanay.corpus.manifest import read_manifest
from yeanay.corpus.public_corpora import import_public_corpus
from yeanay.corpus.recordings import import_annotations


def create_empty_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


@pytest.mark.parametrize("name", ["emodb", "cremad", "ravdess"])
def test_file_names_give_the_reference_manifest(data, name):
    rows, unmatched = import_public_corpus(name, data / name)
    columns = ["speaker", "language", "emotion", "label", "text", "fold"]
    columns.append("intensity" if name == "cremad" else "sex")
    reference = read_manifest(data / name, label=None)
    assert not unmatched
    assert {row["file"]: [str(row[column]) for column in columns] for row in rows} == {
        row.audio.path: [row[column] for column in columns] for row in reference
    }


def test_cremad_lists_each_clip_once_with_metadata(tmp_path):
    create_empty_files(tmp_path, "AudioMP3/1002_IEO_HAP_HI.mp3", "AudioWAV/1002_IEO_HAP_HI.wav")
    create_empty_files(tmp_path, "processedResults/summaryTable.csv")
    (tmp_path / "VideoDemographics.csv").write_text('"ActorID","Age","Sex"\n1002,21,"Female"\n')
    summary = '"","FileName","VoiceVote"\n"1","1002_IEO_HAP_HI","H:N"\n'
    (tmp_path / "processedResults/summaryTable.csv").write_text(summary)
    for directory in [tmp_path, tmp_path / "AudioWAV"]:
        [row], _ = import_public_corpus("cremad", directory)
        assert row["file"].suffix == ".wav"
        assert (row["sex"], row["age"], row["voice_vote"]) == ("female", "21", "happiness:neutral")


def test_jvnv(cli, tmp_path):
    create_empty_files(tmp_path, "v1/M1/happy/free/M1_happy_free_02.wav", "v1/stray.wav")
    (tmp_path / "v1/transcription.csv").write_text("happy_free_02|NA|やった\n", encoding="utf-8")
    result = cli("corpus", "import", "jvnv", tmp_path / "v1", "-o", tmp_path / "m.csv")
    assert "stray.wav" in result.stderr
    [row] = read_manifest(tmp_path / "m.csv")
    expected = ["jvnv-M1", "male", "ja", "happiness", "positive", "やった", "2", "free"]
    assert list(row.cells.values())[1:] == expected
    with pytest.raises(yeanay.Error, match="no clip of emodb"):
        import_public_corpus("emodb", tmp_path)


@pytest.fixture
def recording(tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.zeros(80000), 8000)
    return tmp_path / "talk.wav"


def test_tiers_become_rows_and_columns(cli, recording, tmp_path):
    tiers = {
        "mood": [(1, 3, "positive"), (5, 6, "negative")],
        "words": [(1, 2, "well"), (2, 3.1, "done"), (5, 6, "no")],
        "who": [(0, 10, "03")],
    }
    write_annotations(tmp_path / "talk.TextGrid", tiers)
    (tmp_path / "README.txt").write_text("not labels")
    with pytest.raises(yeanay.Error, match="choose with --tier"):
        import_annotations(tmp_path)
    options = ["--tier", "Mood", "--column", "text=words", "--column", "speaker=who"]
    cli("corpus", "import", "annotations", tmp_path, "-o", tmp_path / "m.xlsx", *options)
    assert [
        (row.audio, row.label, row["text"], row["speaker"])
        for row in read_manifest(tmp_path / "m.xlsx")
    ] == [
        (yeanay.Excerpt(recording, 1, 3), "positive", "well done", "03"),
        (yeanay.Excerpt(recording, 5, 6), "negative", "no", "03"),
    ]


def test_point_spans_end_at_the_next_point(recording, tmp_path):
    (tmp_path / "talk.txt").write_text("1\t1\tspeech\n4\t4\tsilence\n")
    clips = [row["file"] for row in import_annotations(tmp_path / "talk.txt")]
    assert clips == [yeanay.Excerpt(recording, 1, 4), yeanay.Excerpt(recording, 4)]


@pytest.mark.parametrize(
    ("name", "cause"), [("talk.txt", "only 10 s long"), ("other.txt", "no recordings named")]
)
def test_labels_of_another_recording_are_rejected(recording, tmp_path, name, cause):
    (tmp_path / name).write_text("11\t12\tlate\n")
    with pytest.raises(yeanay.Error, match=cause):
        import_annotations(tmp_path / name)


def test_one_rttm_describes_many_recordings(data):
    rows = import_annotations(data / "meetings")
    assert len(rows) == (data / "meetings/speech.rttm").read_text("utf-8").count("SPEAKER")
    assert rows[0]["file"].path.stem == "dev00"
    assert (rows[0]["file"].start, rows[0]["file"].end, rows[0]["speaker"]) == (
        1.44,
        13.312,
        "MEE009",
    )
