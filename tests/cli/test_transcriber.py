"""The transcriber on the command line. The checkpoint is random, unless a test names Whisper."""

import csv
import json
from dataclasses import replace

import openpyxl
import pytest
import soundfile

import yeanay
from helpers.cli import parse_events
from helpers.prerequisites import require_whisper
from helpers.speech import RATE, make_session, make_short_pcm
from yeanay.audio import Source
from yeanay.cli import live
from yeanay.cli.event_files import EventFiles
from yeanay.cli.events import EventWriter
from yeanay.cli.streams import StreamFactory
from yeanay.training.demo import load_demo_words


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    soundfile.write(path := tmp_path_factory.mktemp("audio") / "speech.wav", make_short_pcm(), RATE)
    return path


def get_expected_events(recording, transcriber, language=None):
    events = yeanay.load(None, language, transcriber).listen(recording)
    assert len(events) == 3 and all(event.transcript for event in events)
    return [event.to_dict() for event in events]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_files_batches_and_pipes_give_the_transcripts_of_the_library(
    cli, recording, transcriber_directory, tmp_path
):
    expected = get_expected_events(recording, transcriber_directory, "de")
    options = "--transcriber", transcriber_directory, "--language", "de"
    copy = tmp_path / "copy.wav"
    copy.write_bytes(recording.read_bytes())
    assert parse_events(cli("listen", recording, copy, "--json", *options).stdout) == 2 * expected
    with recording.open("rb") as pipe:
        assert parse_events(cli("listen", "-", "--json", *options, stdin=pipe).stdout) == expected

    table = cli("listen", recording, "-o", tmp_path / "events.csv", *options).stdout
    header, *rows = table.splitlines()[1:]
    assert header.endswith("speaker: phrase [transcript]")
    for row, event in zip(rows, expected, strict=True):
        assert row.endswith(f"[{event['transcript']}]")
    last_column = [row[-1] for row in read_csv(tmp_path / "events.csv")]
    assert last_column == ["transcript", *(event["transcript"] for event in expected)]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".TextGrid"])
def test_a_transcript_stays_text(recording, tmp_path, capsys, suffix):
    transcript = '=1+1 [red]"<b>\u202e\nrow'
    event = replace(yeanay.load().listen(recording)[0], transcript=transcript)
    writer = EventWriter(as_json=False, files=EventFiles(path := tmp_path / f"events{suffix}"))
    writer.add_events(None, [event.to_dict()])
    writer.write_files(1)
    assert capsys.readouterr().out.splitlines()[1].endswith(r'[=1+1 [red]"<b>\u202e\nrow]')
    if suffix == ".csv":
        assert read_csv(path)[1][-1] == f"'{transcript}"
    elif suffix == ".xlsx":
        cell = openpyxl.load_workbook(path).active[2][-1]
        assert (cell.data_type, cell.value[:4]) == ("s", "=1+1")
    else:
        assert 'text = "=1+1 [red]""<b>' in path.read_text("utf-8-sig")


def test_a_live_source_reports_overload_and_loses_no_event_at_its_end(
    transcriber_directory, capsys, monkeypatch
):
    # One push ends more utterances than the worker can queue, whatever its speed.
    monkeypatch.setattr("yeanay.listening.stream_base._MAX_FOLLOW_CHUNK_SECONDS", 60)
    samples, model = make_session(2).samples, yeanay.load(transcriber=transcriber_directory)
    source = Source(RATE, [samples], is_live=True)
    options, writer = live.LiveOptions(StreamFactory(model)), EventWriter(as_json=True)
    live._process_source(source, options, writer, stop=list, read_key=None, read_lines=list)
    output = capsys.readouterr()
    events = parse_events(output.out)
    expected_starts = [event.to_dict()["start"] for event in model.listen(samples, RATE)]
    assert [event["start"] for event in events] == expected_starts
    assert {event["transcript"] is None for event in events} == {True, False}
    assert "the transcriber is too slow" in output.err


def test_the_transcriber_command_writes_a_loadable_directory(
    cli, recording, transcriber_directory, tmp_path
):
    arguments = "transcriber", transcriber_directory, "-o", tmp_path / "new" / "directory"
    assert "weights.yeanay" in cli(*arguments).stdout
    expected = get_expected_events(recording, transcriber_directory)
    assert get_expected_events(recording, arguments[-1]) == expected
    assert "--force" in cli(*arguments, check=False).stderr
    cli(*arguments, "--force")


def test_an_invalid_transcriber_or_language_is_reported(
    cli, recording, transcriber_directory, tmp_path
):
    for arguments, message in [
        (["transcriber", tmp_path, "-o", tmp_path / "out"], "is not a Whisper checkpoint"),
        (["demo", "--transcriber", "tiny", "-o", tmp_path / "demo.wav"], "or a hub name"),
        (
            ["listen", recording, "--transcriber", transcriber_directory, "--language", "fr"],
            "de, en",
        ),
    ]:
        process = cli(*arguments, check=False)
        assert (process.returncode, process.stdout) == (1, "")
        assert message in process.stderr
    assert not list(tmp_path.iterdir())


def test_evaluate_and_demo_show_transcripts(cli, recording, transcriber_directory, tmp_path):
    expected = get_expected_events(recording, transcriber_directory)
    rows = [f"{recording},{event['start']},{event['end']},positive" for event in expected]
    (tmp_path / "manifest.csv").write_text("\n".join(["file,start,end,label", *rows]))
    options = "--transcriber", transcriber_directory
    cli("evaluate", tmp_path / "manifest.csv", "-o", tmp_path / "out", *options)
    last_column = [row[-1] for row in read_csv(tmp_path / "out/outcomes.csv")]
    assert last_column == ["transcript", *(event["transcript"] for event in expected)]
    assert " [w" in cli("demo", "-o", tmp_path / "demo.wav", *options).stdout


def test_whisper_tiny_transcribes_feedback_and_accepts_a_language_without_built_in_phrases(
    cli, tmp_path
):
    samples = load_demo_words().samples[: 5 * RATE]  # "Good job!" and "No, not that one."
    soundfile.write(path := tmp_path / "phrases.wav", samples, RATE)
    arguments = "listen", path, "--json", "--transcriber", require_whisper()
    events = parse_events(cli(*arguments).stdout)
    assert [event["reward"] for event in events] == [1, -1]
    assert "not that one" in events[1]["transcript"]
    (phrases := tmp_path / "phrases.json").write_text(json.dumps({"positive": ["молодец"]}))
    assert len(parse_events(cli(*arguments, "--language", "ru", "--phrases", phrases).stdout)) == 2
