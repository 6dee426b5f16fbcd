"""The studio's directory, which users, other programs and earlier releases also modify."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.speech import RATE, make_session
from helpers.studio import TIMEOUT_SECONDS, connect_client, run_studio
from yeanay.base import cache
from yeanay.corpus.manifest import read_manifest
from yeanay.studio.model_store import ModelStore
from yeanay.studio.study_directory import StudyDirectory

RELEASED = Path(__file__).parents[1] / "released" / "studio"


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path_factory, monkeypatch):
    for name in ("YEANAY_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp("cache")))


def record_trials(study, speaker, *trials):
    for trial in trials:
        noise = np.random.default_rng([ord(speaker[0]), trial]).random(RATE // 2, np.float32)
        study.save_recording(speaker, trial, noise, RATE)


@pytest.fixture
def study(tmp_path):
    study = StudyDirectory(tmp_path)
    for speaker in ("Anna", "Ben"):
        study.create_session(speaker, "en", 2, [["school", f"{speaker}'s"]])
        record_trials(study, speaker, 0, 1)
    return study


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_participants_columns_are_private_in_a_public_directory_until_shared(study, tmp_path):
    assert not [path for path in tmp_path.iterdir() if path.stat().st_mode & 0o077]
    study.manifest_path.chmod(0o640)
    record_trials(study, "Anna", 2)
    assert study.manifest_path.stat().st_mode & 0o777 == 0o640


def read_grid(study, separator=","):
    with study.manifest_path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


def write_grid(study, rows, separator=","):
    with study.manifest_path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)


def test_edits_to_the_manifest_survive_recordings_and_restarts(study, tmp_path):
    header, *rows = [row[:5] + row[6:] for row in read_grid(study)]  # without the column `named`
    rows[0][3] = "neutral"
    other = ["elsewhere.wav", "Cem", *[""] * (len(header) - 1)]
    edited = [["My study"], [*map(str.title, header), "Rating"], [*rows[3], "4,5"], [*rows[0], ""]]
    edited += [[*rows[2], "2"], other]
    write_grid(study, edited, ";")
    record_trials(study, "Anna", 2, 0)
    record_trials(StudyDirectory(tmp_path), "Ben", 2)
    *retained, anna, ben = read_grid(study, ";")
    assert retained == edited
    assert [(row[1], len(row)) for row in (anna, ben)] == [("Anna", 10), ("Ben", 10)]
    assert [summary["unlisted"] for summary in study.summarize_sessions()] == [1, 0]
    record_trials(study, "Anna", 1)
    assert read_grid(study, ";")[-1][0] == rows[1][0]


def test_a_session_edit_updates_only_unedited_cells(study, tmp_path):
    rows = read_grid(study)
    rows[1][-1] = "by hand"
    write_grid(study, rows)
    path = tmp_path / "participants/Anna/session.json"
    path.write_text(path.read_text().replace("Anna's", "Mont"))
    StudyDirectory(tmp_path)
    assert read_manifest(tmp_path).column("school") == ["by hand", "Mont", "Ben's", "Ben's"]


def test_a_manifest_that_cannot_be_read_is_kept_and_loses_no_recording(study, tmp_path):
    study.manifest_path.write_bytes(contents := "file,note\nx.wav,schön\n".encode("cp1252"))
    with pytest.raises(yeanay.Error, match="recordings are safe"):
        record_trials(study, "Anna", 2)
    assert study.manifest_path.read_bytes() == contents
    study.manifest_path.unlink()
    StudyDirectory(tmp_path)
    assert len(read_manifest(tmp_path)) == 5


def test_withdrawing_deletes_all_of_the_participants_data(study, tmp_path):
    speakers = {row.audio.path: row["speaker"] for row in read_manifest(tmp_path)}
    store = cache.Cache()
    store.put(
        (path, cache.compute_fingerprint(path), b"", f"voice of {speaker}".encode())
        for path, speaker in speakers.items()
    )
    store.close()
    with run_studio(tmp_path) as url, connect_client(url) as client:
        client("withdraw", speaker="anna")
        assert read_manifest(tmp_path).speakers == ["Ben", "Ben"]
        files = [path for path in (*tmp_path.rglob("*"), cache.get_cache_path()) if path.is_file()]
        assert [path for path in files if b"Anna" in path.read_bytes()] == []
        assert not (tmp_path / "participants/Anna").exists()
        assert b"voice of Ben" in cache.get_cache_path().read_bytes()
        client("withdraw", speaker="Ben")
        assert client("get study")["sessions"] == []
    assert [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size] == []


def test_temporary_files_of_a_killed_studio_are_removed(study, tmp_path):
    temporary_files = [
        tmp_path / "participants/Anna/.0123456789abcdef.wav",
        tmp_path / ".yeanay-17.tmp",
    ]
    for path in (*temporary_files, user_file := tmp_path / "participants/Anna/.notes.txt"):
        path.write_bytes(b"RIFF")
    StudyDirectory(tmp_path)
    assert [path.exists() for path in (*temporary_files, user_file)] == [False, False, True]


def test_a_second_studio_or_teach_command_is_rejected_while_the_lock_is_held(tmp_path, cli):
    soundfile.write(tmp_path / "talk.wav", make_session().samples, RATE)
    (tmp_path / "clips.csv").write_text("file,label,end\ntalk.wav,positive,1.5\n")
    yeanay.load().save(model_path := tmp_path / "voice.yeanay")
    teach = ["teach", tmp_path / "clips.csv", "-m", model_path, "-o", model_path]
    with run_studio(tmp_path):
        for command in (["studio", "--no-browser", "-o", tmp_path], teach):
            assert "is in use" in cli(*command, check=False, timeout=TIMEOUT_SECONDS).stderr
    cli(*teach)
    assert yeanay.load(model_path).lessons == 1


def test_lessons_that_another_program_saves_are_kept(tmp_path):
    events = yeanay.load().listen(make_session().samples, RATE)
    store = ModelStore(tmp_path, yeanay.load())
    store.add_example(0, events[0], "positive")
    yeanay.load(store.path).teach(events[1:3], ["negative"] * 2).save(store.path)
    store.add_example(1, events[3], "positive")
    assert yeanay.load(store.path).lessons == 4


@pytest.mark.parametrize("manifest_time", [0, 2**31])
def test_a_directory_of_the_first_release_opens_unchanged(tmp_path, manifest_time):
    session_files = {"Jürgen": RELEASED / "first.json", "P02": RELEASED / "second.json"}
    for speaker, path in session_files.items():
        (tmp_path / "participants" / speaker).mkdir(parents=True)
        shutil.copy(path, tmp_path / "participants" / speaker / "session.json")
    manifest = Path(shutil.copy(RELEASED / "manifest.csv", tmp_path))
    os.utime(manifest, (manifest_time, manifest_time))
    written = manifest.read_bytes()
    for row in csv.DictReader(written.decode().splitlines()):
        soundfile.write(tmp_path / row["file"], np.zeros(RATE // 2), RATE)

    study = StudyDirectory(tmp_path)
    assert manifest.read_bytes() == written
    rows = read_manifest(tmp_path)
    assert rows.speakers == ["Jürgen", "Jürgen", "P02"]
    assert rows.column("note") == ['=1+1, "so"', '=1+1, "so"', ""]
    assert {(clip.start, clip.end) for clip in rows.clips} == {(0, None)}
    for speaker, path in session_files.items():
        (session := study.read_session(speaker)).save()
        rewritten = (session.directory / "session.json").read_bytes()
        assert json.loads(rewritten) == json.loads(path.read_bytes())
    record_trials(study, "P02", 1)
    assert read_manifest(tmp_path).rows[:3] == rows.rows
    assert len(read_manifest(tmp_path)) == 4
