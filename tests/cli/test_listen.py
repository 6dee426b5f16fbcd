"""`yeanay listen` on files and pipes."""

import csv
import io
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.cli import (
    LISTEN,
    OutputWatcher,
    assert_near,
    encode_with_ffmpeg,
    get_expected_events,
    get_times,
    parse_events,
    run_process,
)
from helpers.prerequisites import call_praat, import_parselmouth, require_program
from helpers.speech import make_short_pcm
from yeanay.audio import open_audio, read

STUDY_MODULES = {
    "scipy",
    "sklearn",
    "pandas",
    "matplotlib",
    "joblib",
    "jinja2",
    "dask",
    "torch",
    "jiwer",
}
UNNEEDED_MODULES = {
    "av",
    "sounddevice",
    "rosbags",
    "rich",
    "openpyxl",
    "praatio",
    "starlette",
    "uvicorn",
}


@pytest.fixture
def speech_file(tmp_path):
    soundfile.write(tmp_path / "talk.wav", make_short_pcm(), 16000)
    return tmp_path / "talk.wav"


def test_a_short_file_prints_a_table_without_importing_optional_modules(cli, speech_file):
    result = cli(
        "listen", speech_file, "--threshold", 1, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    name, header, *rows = result.stdout.splitlines()
    assert (name, header.split()[:3]) == (str(speech_file), ["start", "end", "label"])
    for row, event in zip(rows, get_expected_events(), strict=True):
        assert float(row.split()[0]) == pytest.approx(event["start"], abs=0.006)
        assert f"unsure, leaning {event['leaning']}" in row
        assert f"{event['score']:+.2f}" in row
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert {"numpy", "typer"} <= loaded
    assert not loaded & (STUDY_MODULES | UNNEEDED_MODULES | {"multiprocessing"})


def test_a_batch_keeps_its_order_and_finishes_despite_bad_files(cli, speech_file, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.tile(make_short_pcm(), 40), 16000)
    soundfile.write(tmp_path / "quiet.wav", np.zeros(16000), 16000)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text\033[2J.mp3").write_text("not audio\n" * 500)
    (tmp_path / "folder").mkdir()
    for number in range(30):
        soundfile.write(
            tmp_path / f"folder/{number:02}.wav", make_short_pcm()[number * 100 :], 16000
        )
    names = [
        "long.wav",
        "gone.wav",
        "folder",
        "empty.wav",
        "quiet.wav",
        "text\033[2J.mp3",
        speech_file,
    ]
    result = cli("listen", "--json", *names, cwd=tmp_path, check=False)
    readable_names = [
        "long.wav",
        *(f"folder/{number:02}.wav" for number in range(30)),
        str(speech_file),
    ]
    assert parse_events(result.stdout, keep_file=True) == [
        {"file": name} | event.to_dict()
        for name in readable_names
        for event in yeanay.load().listen(tmp_path / name)
    ]
    assert result.returncode == 1
    assert [line.split(",")[0] for line in result.stderr.splitlines()] == [
        "yeanay: gone.wav: No such file or directory",
        "yeanay: empty.wav: the file is empty",
        "yeanay: quiet.wav: no speech",
        r"yeanay: text\x1b[2J.mp3: not an audio file that can be read",
    ]
    assert cli("listen", "quiet.wav", cwd=tmp_path).stdout == "quiet.wav\n  no speech\n"


@pytest.mark.parametrize("command", ["listen", "segment"])
def test_a_newline_in_a_file_name_is_escaped(cli, speech_file, tmp_path, command):
    (newline_file := tmp_path / "a\nb.wav").write_bytes(speech_file.read_bytes())
    expected_output = cli(command, speech_file).stdout
    assert cli(command, newline_file).stdout == expected_output.replace(
        str(speech_file), rf"{tmp_path}/a\nb.wav"
    )


def test_output_is_read_by_praat_audacity_and_as_a_manifest(cli, speech_file, tmp_path):
    labels = [event["label"] for event in get_expected_events()]
    cli("listen", speech_file, "-o", tmp_path / "a.TextGrid")
    grid = import_parselmouth().read(str(tmp_path / "a.TextGrid"))
    assert grid.xmax == pytest.approx(len(make_short_pcm()) / 16000)
    assert [call_praat(grid, "Get label of interval", 1, n) for n in (2, 4, 6)] == labels
    boundaries = [call_praat(grid, "Get start time of interval", 1, n) for n in range(2, 8)]
    assert boundaries == assert_near(get_expected_events(), within=1e-4)

    cli("listen", "-", "-o", tmp_path / "a.txt", input=speech_file.read_bytes(), text=False)
    lines = [line.split("\t") for line in (tmp_path / "a.txt").read_text().splitlines()]
    assert [float(time) for line in lines for time in line[:2]] == assert_near(
        get_expected_events(), within=1e-4
    )
    assert [line[2] for line in lines] == labels

    result = cli("listen", speech_file, "gone.wav", "-o", tmp_path / "a.csv", check=False)
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert result.returncode == 1
    assert [(row["file"], row["label"], float(row["score"])) for row in rows] == [
        ("talk.wav", event["label"], event["score"]) for event in get_expected_events()
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("talk.wav -o talk.wav --force", "must end in"),
        ("talk.wav -o link.csv --force", "one of the inputs"),
        ("talk.wav -m mine.txt -o mine.txt --force", "one of the inputs"),
        ("talk.wav -o mine.txt", "--force"),
        ("gone.wav -o mine.txt --force", "No such file"),
        ("talk.wav -o nowhere/a.csv", "cannot write"),
        ("talk.wav link.csv -o a.TextGrid", "only one recording"),
        ("talk.wav talk.wav --threshold 2", "threshold"),
        ("talk.wav --save a.yeanay", "for the microphone"),
        ("--save talk.wav", "exists"),
        ("--save a.yeanay", "not a terminal"),
        ("talk.wav -", "together"),
        ("talk.wav --record .", "is not empty"),
        ("gone.wav --record run", "No such file"),
        ("talk.wav --playback-channel 2 --record run --stop-threshold 2", "stop_threshold"),
        ("talk.wav --playback-topic /playback", "needs a ROS bag"),
        ("--playback talk.wav", "--playback-channel"),
        ("- --rate 16000 --control pipe --max-delay 0.1", "max_delay"),
        ("-", "--rate"),
        ("- --rate 16000 --format S20LE", "not one of"),
    ],
)
def test_invalid_arguments_print_one_line_and_change_no_file(
    cli, speech_file, tmp_path, arguments, message
):
    (tmp_path / "link.csv").symlink_to(speech_file)
    (tmp_path / "mine.txt").write_text("0\t1\tlabelled with care\n")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    result = cli("listen", *arguments.split(), cwd=tmp_path, check=False, input="raw samples")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_closed_stdout_exits_silently_but_still_writes_the_output_file(speech_file, tmp_path):
    (tmp_path / "a.txt").write_text("old")
    for arguments, exit_status in [
        ([speech_file] * 50, 141),
        (["-o", tmp_path / "a.txt", "--force"], 0),
    ]:
        with run_process([*LISTEN, speech_file, *arguments]) as process:
            process.stdout.close()
            stderr_text = process.stderr.read().decode()
            assert process.wait() == exit_status
        assert stderr_text == ("" if exit_status else f"Wrote 3 events to {tmp_path / 'a.txt'}\n")
    assert len((tmp_path / "a.txt").read_text().splitlines()) == 3


def test_progress_goes_to_the_terminal_and_not_to_stdout(speech_file, tmp_path):
    os.mkfifo(fifo_path := tmp_path / "slow.wav")
    screen, terminal = pty.openpty()
    command, environment = (
        [*LISTEN, "--json", speech_file, fifo_path],
        os.environ | {"TERM": "xterm"},
    )
    with run_process(command, stderr=terminal, env=environment) as process:
        with fifo_path.open("wb") as pipe:
            time.sleep(0.7)
            pipe.write(speech_file.read_bytes())
        assert "Listening [####" in OutputWatcher(screen).wait_for("of 2 files")
        assert parse_events(process.stdout.read()) == get_expected_events() * 2


def test_a_progress_bar_does_not_redirect_piped_stdout(speech_file):
    _, terminal = pty.openpty()
    command = [*LISTEN[:-1], "segment", speech_file]
    with run_process(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        assert len(process.stdout.readlines()) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_an_interrupted_batch_exits_silently_with_status_130(speech_file):
    with run_process([*LISTEN, *[speech_file.name] * 5000], cwd=speech_file.parent) as process:
        OutputWatcher(process.stdout).wait_for("start")
        process.send_signal(signal.SIGINT)
        stderr_text = process.communicate(timeout=60)[1].decode()
    assert (process.returncode, stderr_text) == (130, "")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_long_file_is_streamed_in_bounded_memory(tmp_path):
    """Half an hour at 48 kHz in stereo, which as samples would fill 345 MB."""
    stereo = np.stack([make_short_pcm(48000)] * 2, axis=1)
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 48000, 2) as file:
        for _ in range(1800 * 48000 // len(stereo)):
            file.write(stereo)
    with run_process([*LISTEN, "--json", tmp_path / "long.wav"]) as process:
        stdout_watcher = OutputWatcher(process.stdout)
        stdout_watcher.wait_for("\n")
        counters = Path(f"/proc/{process.pid}/io").read_text()
        assert int(counters.split()[1]) < (tmp_path / "long.wav").stat().st_size
        stdout_watcher.wait_for("\n", 550)  # the rest overfills the pipe, so the process still runs
        process_status = Path(f"/proc/{process.pid}/status").read_text()
    (tmp_path / "long.wav").unlink()
    assert int(process_status.split("VmHWM:")[1].split()[0]) * 1024 < 150e6


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_standard_input_prints_each_event_as_it_ends_and_the_last_when_stopped(stop_signal):
    first, second, _ = get_expected_events(48000)
    split_offset, end = int((first["end"] + 0.45) * 48000), int((second["end"] - 0.1) * 48000)
    with run_process([*LISTEN, "-", "--rate", 48000, "--json"], bufsize=0) as process:
        stdout_watcher = OutputWatcher(process.stdout)
        process.stdin.write(make_short_pcm(48000)[:split_offset].tobytes())
        assert parse_events(stdout_watcher.wait_for("\n")) == [first]
        process.stdin.write(make_short_pcm(48000)[split_offset:end].tobytes())
        while has_unread_bytes(process.stdin):
            time.sleep(0.01)
        process.send_signal(stop_signal)
        assert (process.wait(60), process.stderr.read()) == (0, b"")
        assert get_times(parse_events(process.stdout.read())) == assert_near([second], within=0.15)


def has_unread_bytes(pipe):
    import fcntl
    import termios

    return any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))


@pytest.mark.parametrize("file_type", ["wav", "raw"])
def test_arecord(cli, tmp_path, file_type):
    make_short_pcm(48000).tofile(tmp_path / "in.raw")
    (tmp_path / "alsa.conf").write_text(
        f'pcm.!default {{ type file slave.pcm {{ type null }} file "/dev/null" '
        f'infile "{tmp_path / "in.raw"}" }}'
    )
    command = [
        require_program("arecord"),
        "-q",
        "-f",
        "S16_LE",
        "-r",
        48000,
        "-t",
        file_type,
        "-s",
        len(make_short_pcm(48000)),
    ]
    environment = os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf")}
    with run_process(command, env=environment) as recorder:
        result = cli("listen", "-", "--rate", 48000, "--json", stdin=recorder.stdout)
    assert parse_events(result.stdout) == get_expected_events(48000)


def read_through_pipe(path, **layout):
    """Reads the file through a real pipe, in blocks that do not align with samples."""
    with run_process(["dd", f"if={path}", "bs=1001"], stderr=subprocess.DEVNULL) as process:
        return read(open_audio(process.stdout, **layout))


@pytest.mark.parametrize(
    ("name", "subtype", "endian"),
    [
        ("u8", "PCM_U8", "LITTLE"),
        ("S16_LE", "PCM_16", "LITTLE"),
        ("s16be", "PCM_16", "BIG"),
        ("S24_3LE", "PCM_24", "LITTLE"),
        ("S32LE", "PCM_32", "LITTLE"),
        ("FLOAT_LE", "FLOAT", "LITTLE"),
        ("F64LE", "DOUBLE", "LITTLE"),
    ],
)
def test_a_pipe_of_raw_samples_or_wav_reads_as_libsndfile_would(tmp_path, name, subtype, endian):
    samples = np.random.default_rng(0).uniform(-1, 1, (5000, 3))
    soundfile.write(raw := tmp_path / "a.raw", samples, 22050, subtype, endian)
    reference = soundfile.read(raw, samplerate=22050, channels=3, subtype=subtype, endian=endian)[0]
    layout = {"rate": 22050, "channels": 3, "format": name}
    np.testing.assert_allclose(
        read_through_pipe(raw, **layout)[0], reference.mean(axis=1), atol=1e-6
    )
    np.testing.assert_allclose(read(open_audio(raw, channel=3, **layout))[0], reference[:, 2], 1e-6)
    soundfile.write(file := io.BytesIO(), samples, 22050, subtype, format="WAVEX")
    (tmp_path / "a.wav").write_bytes(file.getvalue() + b"LIST\4\0\0\0INFO" * 9)
    actual, rate = read_through_pipe(tmp_path / "a.wav", rate=48000)
    assert rate == 22050
    np.testing.assert_allclose(actual, reference.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize(("name", "codec"), [("a.flac", "flac"), ("a.webm", "libopus")])
def test_compressed_audio_in_a_pipe_is_not_read_as_raw_samples(tmp_path, name, codec):
    samples, rate = read_through_pipe(encode_with_ffmpeg(tmp_path / name, codec), rate=16000)
    assert get_times(yeanay.load().listen(samples, rate)) == assert_near(get_expected_events())
