"""Muting and teaching `yeanay listen` on a pipe, and speaker enrollment on the command line."""

import fcntl
import os
import pty
import stat
import subprocess
import termios
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import soundfile

import yeanay
from helpers.cli import OutputWatcher, run_process
from helpers.control import LISTEN_TO_STDIN, ControlClient, make_raw_audio, start_client
from helpers.prerequisites import call_praat, import_parselmouth
from helpers.speech import RATE, join_clips, synthesize_speech
from yeanay.corpus.manifest import read_manifest, write_manifest

VOICES = {"anna": "en-us+f4", "=Jürgen K": "en-gb+m3"}
LABEL_BY_TEXT = {
    "the cup is on the table": "neutral",
    "please bring me the blue book": "neutral",
    "good job, you did it": "positive",
    "no, that's the wrong one": "negative",
}
FORMAT_1_MODEL = Path(__file__).parents[1] / "released" / "taught.yeanay"


def test_control_commands_mute_and_give_one_outcome_per_response_window(tmp_path):
    with start_client(tmp_path, "--mute-tail", 0) as client:
        assert client.send("mute") is None
        client.write_audio(make_raw_audio("no, is this the cup?", pause=4))
        client.send("UNMUTE\r")
        client.send("expect 60")
        client.write_audio(make_raw_audio("well done") + make_raw_audio("not that one"))
        client.read_records("start", 2)
        client.send("expect 0.5")
        client.write_audio(make_raw_audio())
        client.read_records("outcome", 2)
        client.send("expect 60")
        client.send(b"expect 60")
        client.finish()
    assert [event["phrase"] for event in client.read_records("start")] == [
        "well done",
        "not that one",
    ]
    assert [event["answer"] for event in client.read_records("start")] == [True, False]
    assert [line["outcome"] for line in client.read_records("outcome")] == [1, 0, 0, 0]


def test_a_response_belongs_to_the_window_in_which_it_started(tmp_path):
    audio = make_raw_audio("no, that's the wrong one")
    split = 4 * RATE  # one second of 4-byte samples, which is inside the utterance
    with start_client(tmp_path) as client:
        client.send("expect 60")
        fcntl.fcntl(client.process.stdin, fcntl.F_SETPIPE_SZ, 4096)  # so that a write waits
        client.write_audio(audio[:split])
        client.control.write_text("expect 60\n")
        client.write_audio(audio[split:] + make_raw_audio("well done"))
        client.finish()
    assert len(client.read_records("command")) == 2
    assert [event["answer"] for event in client.read_records("start")] == [True, True]
    assert [line["outcome"] for line in client.read_records("outcome")] == [-1, 1]


def test_control_commands_enroll_speakers_and_invalid_ones_change_nothing(tmp_path):
    model_path, text = tmp_path / "home.yeanay", "the cup is on the table"
    with start_client(tmp_path, "--save", model_path, "--speaker", "anna") as client:
        assert "no utterance to teach" in client.send("teach positive")
        client.write_audio(make_raw_audio(text))
        client.read_records("start", 1)
        assert client.send("teach Neutral") is None
        for line, message in [
            ("teach unsure", "reserved"),
            ("teach", "the commands are"),
            ("\N{NO-BREAK SPACE}", "the commands are"),
            ("mute now", "the commands are"),
            ("expect soon", "seconds"),
            ("expect nan", "seconds"),
            (b"teach \xff\n", "utf-8"),
            ("teach " + "x" * 3000, "1024 bytes"),
        ]:
            assert message in client.send(line)
        assert (yeanay.load(model_path).speakers, yeanay.load(model_path).lessons) == (["anna"], 1)
        client.write_audio(make_raw_audio(text, "en-us+f4"))
        client.read_records("start", 2)
        client.send("teach positive ANNA")
        assert (yeanay.load(model_path).speakers, yeanay.load(model_path).lessons) == (["anna"], 2)
        client.send('teach "come here" Kim O\'Neil')
        model = yeanay.load(model_path)
        assert (model.speakers, model.labels[-1]) == (["anna", "Kim O'Neil"], "come here")
        client.send("undo")
        client.send("quit")
        assert client.process.wait(60) == 0
    assert (yeanay.load(model_path).speakers, yeanay.load(model_path).lessons) == (["anna"], 1)
    assert yeanay.load(model_path).labels == yeanay.load().labels


def test_a_missing_control_pipe_is_created_with_mode_600_and_removed(tmp_path):
    control = tmp_path / "control"
    with run_process([*LISTEN_TO_STDIN, "--control", control]) as process:
        process.stdin.write(make_raw_audio("yes"))
        process.stdin.flush()
        OutputWatcher(process.stdout).wait_for("start")
        assert control.stat().st_mode == stat.S_IFIFO | 0o600
        process.stdin.close()
        assert process.wait(60) == 0
    assert not control.exists()


@contextmanager
def run_in_terminal(terminal, *options):
    def set_controlling_terminal():
        os.setsid()
        fcntl.ioctl(terminal, termios.TIOCSCTTY)

    streams = {"stdin": subprocess.PIPE, "stdout": terminal, "stderr": terminal, "bufsize": 0}
    with subprocess.Popen(
        [*LISTEN_TO_STDIN, *options], preexec_fn=set_controlling_terminal, **streams
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_keys_teach_while_audio_comes_from_a_pipe(tmp_path):
    screen, terminal = pty.openpty()
    settings, screen_watcher = termios.tcgetattr(terminal), OutputWatcher(screen)
    with run_in_terminal(terminal, "--save", tmp_path / "m", "--speaker", "anna") as process:
        process.stdin.write(make_raw_audio("well done"))
        screen_watcher.wait_for('"well done"')
        for key, expected_text in [("n", "as negative for anna"), ("m", "muted ")]:
            os.write(screen, key.encode())
            while expected_text not in screen_watcher.text:
                process.stdin.write(make_raw_audio(pause=0.01))
                screen_watcher.poll(0.05)
        process.stdin.close()
        screen_watcher.wait_for("Saved 1 lesson")
        assert process.wait(60) == 0
    assert termios.tcgetattr(terminal) == settings
    assert yeanay.load(tmp_path / "m").speakers == ["anna"]


def test_a_terminal_in_noncanonical_mode_is_not_read(tmp_path):
    screen, terminal = pty.openpty()
    settings = termios.tcgetattr(terminal)
    settings[3] &= ~termios.ICANON  # as FFmpeg and less do
    termios.tcsetattr(terminal, termios.TCSANOW, settings)
    with run_in_terminal(terminal, "--save", tmp_path / "m") as process:
        process.stdin.write(make_raw_audio(pause=0.01))
        OutputWatcher(screen).wait_for("another program is reading its keys")
        assert process.wait(60) == 1


@pytest.fixture(scope="module")
def enrollment_directory(tmp_path_factory, cli):
    """A directory with two speakers' clips, and the model that `yeanay teach` made from them."""
    directory, rows = tmp_path_factory.mktemp("home"), []
    for name, voice in VOICES.items():
        for text, label in LABEL_BY_TEXT.items():
            soundfile.write(
                file := directory / f"{len(rows)}.wav", synthesize_speech(text, voice), RATE
            )
            rows.append({"file": file, "label": label, "speaker": name})
    write_manifest(directory / "manifest.csv", rows)
    result = cli("teach", directory, "--speakers", "-o", directory / "home.yeanay")
    assert "personal data" in result.stdout
    return directory


def test_speakers_enrolled_from_a_column_can_be_listed_and_removed(
    enrollment_directory, cli, tmp_path
):
    expected = yeanay.load()
    for name, first_index in zip(VOICES, (0, len(LABEL_BY_TEXT)), strict=True):
        clips = [
            enrollment_directory / f"{first_index + index}.wav"
            for index in range(len(LABEL_BY_TEXT))
        ]
        expected = expected.teach(clips, LABEL_BY_TEXT.values(), speaker=name)
    assert (enrollment_directory / "home.yeanay").read_bytes() == expected.to_bytes()
    expected.save(model := tmp_path / "model")
    assert cli("speakers", model).stdout.splitlines() == list(VOICES)
    assert "nobody called" in cli("speakers", model, "--forget", "kim", check=False).stderr
    cli("speakers", model, "--forget", "Anna")
    assert model.read_bytes() == expected.forget("anna").to_bytes()


def test_the_speaker_option_applies_to_every_clip_and_phrases_are_saved(
    enrollment_directory, cli, tmp_path
):
    (tmp_path / "mine.csv").write_text("label,phrase\npositive,great\n")
    options = ["--speaker", "kim", "--phrases", tmp_path / "mine.csv", "-o", tmp_path / "model"]
    assert "several speakers" in cli("teach", enrollment_directory, *options).stderr
    model = yeanay.load(tmp_path / "model")
    assert (model.speakers, model.lessons, model.phrases) == (
        ["kim"],
        8,
        {"positive": ["great"]},
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["teach", "clips.csv", "--speakers"], "no speaker"),
        (["teach", "crowd.csv", "--speakers"], "at most 16 speakers"),
        (["teach", "clips.csv", "--speaker", "kim", "-m", FORMAT_1_MODEL], "tone alone"),
        (["listen", "-", "--speaker", " "], "1 to 63"),
        (["listen", "-", "--control", "clips.csv"], "not a named pipe"),
        (["listen", "-", "--mute-tail", "-1"], "0 to 60"),
        (["listen", "a.wav", "--control", "pipe"], "- for a pipe"),
    ],
)
def test_invalid_options_are_reported_before_any_audio_is_read(cli, tmp_path, arguments, message):
    (tmp_path / "a.wav").write_text("no audio")
    (tmp_path / "clips.csv").write_text("file,label,speaker\na.wav,neutral,\n")
    crowd_rows = "".join(f"a.wav,neutral,p{number}\n" for number in range(17))
    (tmp_path / "crowd.csv").write_text(f"file,label,speaker\n{crowd_rows}")
    result = cli(*arguments, "-o", "out.csv", cwd=tmp_path, check=False, input="")
    assert (result.returncode, result.stderr.count("\n") <= 2, message in result.stderr) == (
        1,
        True,
        True,
    )
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "TextGrid"])
def test_tables_and_exports_show_phrase_tone_speaker_and_reward(
    enrollment_directory, cli, tmp_path, suffix
):
    clips = [synthesize_speech("not that one", voice) for voice in VOICES.values()]
    soundfile.write(
        tmp_path / "talk.wav",
        join_clips([*clips, synthesize_speech("hello", "en-us+klatt2")]),
        RATE,
    )
    events = yeanay.load(enrollment_directory / "home.yeanay").listen(tmp_path / "talk.wav")
    assert (events[1].speaker, bool(events[1].phrase)) == ("=Jürgen K", True)
    output = tmp_path / f"out.{suffix}"
    result = cli(
        "listen", tmp_path / "talk.wav", "-m", enrollment_directory / "home.yeanay", "-o", output
    )
    assert f'{events[0].tone:+.2f}     -1  anna: "{events[0].phrase}"' in result.stdout
    if suffix == "csv":
        assert ",'=Jürgen K," in output.read_text("utf-8")
        rows = [row.cells for row in read_manifest(output)]
    elif suffix == "xlsx":
        header, *cells = openpyxl.load_workbook(output, data_only=True).active.values
        rows = [dict(zip(header, row, strict=True)) for row in cells]
    else:
        grid = import_parselmouth().read(str(output))
        tiers = {call_praat(grid, "Get tier name", n): n for n in range(1, 9)}
        rows = [
            {
                name: call_praat(grid, "Get label of interval", n, interval)
                for name, n in tiers.items()
            }
            for interval in (2, 4, 6)
        ]
    assert [
        (row["phrase"] or None, row["speaker"] or None, int(row["reward"])) for row in rows
    ] == [(event.phrase, event.speaker, event.reward) for event in events]
    tones = [float(row["tone"]) for row in rows]
    np.testing.assert_allclose(tones, [event.tone for event in events], atol=1e-3)


def test_a_control_reply_reports_a_conflict_and_a_mistyped_label(tmp_path):
    with start_client(tmp_path) as client:
        client.write_audio(make_raw_audio("no"))
        client.read_records("start", 1)
        assert "nearly equals the label 'positive'" in client.send("teach postive")
        assert client.send("teach positive") is client.send("teach negative") is None
        client.finish()
    _, wrong_reply, correct_reply = client.read_records("command")
    assert "'no' was taught as positive" in wrong_reply["warning"]
    assert "warning" not in correct_reply


@pytest.mark.parametrize("command", ["teach neutral", "undo", "quit"])
def test_a_running_listener_does_not_save_a_forgotten_speaker_again(tmp_path, command):
    model_path, (anna_voice, other_voice) = tmp_path / "home.yeanay", VOICES.values()
    with start_client(tmp_path, "--save", model_path) as client:
        for count, (name, voice) in enumerate([("anna", anna_voice), ("ben", other_voice)], 1):
            client.write_audio(make_raw_audio("the cup is on the table", voice))
            client.read_records("start", count)
            assert client.send(f"teach neutral {name}") is None
        yeanay.load(model_path).forget("anna").save(model_path)
        if command != "quit":
            client.send(command)
        client.finish()
    assert yeanay.load(model_path).speakers == ["ben"]


def test_the_utterance_that_enrolled_a_forgotten_speaker_cannot_be_taught_again(tmp_path):
    with start_client(tmp_path, "--save", model_path := tmp_path / "home.yeanay") as client:
        client.write_audio(make_raw_audio("the cup is on the table"))
        client.read_records("start", 1)
        assert client.send("teach neutral anna") is None
        yeanay.load(model_path).forget("anna").save(model_path)
        assert "no utterance to teach" in client.send("teach neutral")
        client.finish()
    assert model_path.read_bytes() == yeanay.load().to_bytes()


def test_a_speaker_who_is_forgotten_before_the_first_audio_is_not_saved_again(
    enrollment_directory, tmp_path
):
    yeanay.load(enrollment_directory / "home.yeanay").save(model_path := tmp_path / "home.yeanay")
    options = "--json", "--control", tmp_path / "control", "-m", model_path, "--save", model_path
    with run_process([*LISTEN_TO_STDIN, *options]) as process:
        client = ControlClient(process, tmp_path / "control")
        while not client.control.exists():  # it is created once the model is loaded
            assert process.poll() is None
            time.sleep(0.01)
        yeanay.load(model_path).forget("anna").save(model_path)
        client.write_audio(make_raw_audio("the cup is on the table"))
        client.read_records("start", 1)
        assert client.send("teach neutral kim") is None
        client.finish()
    assert yeanay.load(model_path).speakers == ["=Jürgen K", "kim"]
