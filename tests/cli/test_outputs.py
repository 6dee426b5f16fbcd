"""Every command that writes a file passes the same tests against overwriting and data loss."""

import inspect
import os
import shutil
import signal
import stat
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import pytest
import soundfile
import typer
from typer.testing import CliRunner

import yeanay
from helpers.speech import RATE, make_session
from yeanay.cli import build_application, studies
from yeanay.corpus.annotations import write_annotations
from yeanay.corpus.tables import write_records

YEANAY = [sys.executable, "-m", "yeanay"]
EXISTING_CONTENTS = b"an afternoon's work"
ASR_OPTIONS = "--lexicon graphemes --preset paper --until monophones"
STUDIES = [
    command.callback.__name__.replace("_", "-") for command in studies.app.registered_commands
]

# (command, option): (other arguments, the option's value, a file written if that is a directory)
WRITERS = {
    ("demo", "--output"): ("", "out.wav", ""),
    ("listen", "--output"): ("talk.wav -m my.yeanay", "out.TextGrid", ""),
    ("listen", "--summary"): ("talk.wav", "out.csv", ""),
    ("listen", "--save"): ("", "out.yeanay", ""),
    ("teach", "--output"): ("clips.csv", "out.yeanay", ""),
    ("train", "--output"): ("clips.csv", "out.yeanay", ""),
    ("evaluate", "--output"): ("clips.csv -m my.yeanay", "out", "outcomes.csv"),
    ("transcriber", "--output"): ("converted", "out", "weights.yeanay"),
    ("segment", "--output"): ("talk.wav", "out.TextGrid", ""),
    ("segment", "--clips"): ("talk.wav", "out", "CLIP"),
    ("features", "--output"): ("talk.wav", "out.csv", ""),
    ("plot", "--output"): ("talk.wav -m my.yeanay --end 1", "out.svg", ""),
    ("labels", "--output"): ("ratings.csv", "out.xlsx", ""),
    ("labels", "--tables"): ("ratings.csv", "out", "words.csv"),
    ("corpus import", "--output"): ("annotations talk.TextGrid", "out.csv", ""),
    ("asr train", "--output"): (f"clips.csv {ASR_OPTIONS}", "out.yeanay", ""),
    ("asr decode", "--ctm"): ("asr.yeanay clips.csv", "out.ctm", ""),
    ("asr decode", "--textgrid"): ("asr.yeanay talk.wav", "out", "talk.TextGrid"),
    ("asr align", "--ctm"): ("asr.yeanay clips.csv", "out.ctm", ""),
    ("asr align", "--textgrid"): ("asr.yeanay clips.csv", "out", "talk.TextGrid"),
    ("asr lm", "--output"): ("clips.csv", "out.arpa", ""),
    **{(f"study {name}", "--output"): ("clips.csv", "out", "results.json") for name in STUDIES},
}
INPUT_OPTIONS = {"--model", "--audio", "--recordings", "--classes", "--stop-words", "--weights"}
INPUT_OPTIONS |= {"--vocabulary", "--lm", "--lexicon", "--features", "--phrases", "--control"}
INPUT_OPTIONS |= {"--playback"}
# The studio resumes from its directory, and the cache chooses its own file names. A recording
# never replaces a file, even with --force, which test_replay.py tests.
EXEMPT_OPTIONS = {("studio", "--output"), "--cache", ("listen", "--record")}

for_all_writers = pytest.mark.parametrize("writer", WRITERS, ids=" ".join)
for_fast_writers = pytest.mark.parametrize(
    "writer", [w for w in WRITERS if "study" not in w[0] and w[1] != "--save"], ids=" ".join
)


def iter_path_options(group, prefix=()):
    for subgroup in group.registered_groups:
        yield from iter_path_options(subgroup.typer_instance, (*prefix, subgroup.name))
    for command in group.registered_commands:
        name = " ".join([*prefix, command.name or command.callback.__name__.replace("_", "-")])
        for parameter in inspect.signature(command.callback).parameters.values():
            value_type, *metadata = get_args(parameter.annotation) or [parameter.annotation]
            is_argument = any(isinstance(item, typer.models.ArgumentInfo) for item in metadata)
            if parameter.name == "output" or ("Path" in str(value_type) and not is_argument):
                yield name, f"--{parameter.name.replace('_', '-')}"


def test_every_option_that_names_a_file_is_an_input_or_is_tested_here():
    options = set(iter_path_options(build_application())) - EXEMPT_OPTIONS
    assert {option for option in options if option[1] not in INPUT_OPTIONS | EXEMPT_OPTIONS} == set(
        WRITERS
    )


def invoke_command(arguments):
    """Runs the command in this process, and returns its error message, or "" on success."""
    result = CliRunner().invoke(build_application(), arguments.split())
    if result.exception and not isinstance(result.exception, yeanay.Error):
        raise AssertionError(result.output) from result.exception
    return str(result.exception or "")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    audio_path = directory / "talk.wav"
    soundfile.write(audio_path, make_session().samples, RATE)
    yeanay.load().save(directory / "my.yeanay")
    rows = [
        {"file": "talk.wav", "start": round(center - 0.5, 2), "end": round(center + 0.5, 2)}
        | {"label": label, "emotion": label, "text": "na na", "speaker": f"s{index // 3}"}
        | {"valence": index / 12}
        for index, (center, label) in enumerate(make_session().script)
    ]
    write_records(directory / "clips.csv", rows)
    ratings = [row | {"word": "na", "rater": rater} for row in rows for rater in "ab"]
    write_records(directory / "ratings.csv", ratings)
    write_annotations(directory / "talk.TextGrid", [(1, 2, "yes")], recording=audio_path)
    assert not invoke_command(
        f"asr train {directory / 'clips.csv'} {ASR_OPTIONS} -o {directory / 'asr.yeanay'}"
    )
    return directory


@pytest.fixture(autouse=True)
def working_directory(inputs, transcriber_directory, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    (tmp_path / "converted").symlink_to(transcriber_directory)
    monkeypatch.chdir(tmp_path)


def prepare_writer(writer):
    """Returns the command line and a file that it writes, whose directory is created."""
    arguments, value, name = WRITERS[writer]
    if name == "CLIP":
        start, end = yeanay.speech("talk.wav")[-1]
        name = f"talk_{start * 1000:08.0f}-{end * 1000:08.0f}.wav"
    Path(value, name).parent.mkdir(exist_ok=True)
    return f"{writer[0]} {arguments} {writer[1]} {value}", Path(value, name)


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@for_all_writers
def test_an_existing_output_is_rejected_and_nothing_is_written(writer):
    command_line, target = prepare_writer(writer)
    target.write_bytes(EXISTING_CONTENTS)
    before = read_all_files()
    assert "--force" in invoke_command(command_line)
    assert read_all_files() == before


@for_all_writers
def test_a_hard_link_to_an_input_is_rejected_even_with_force(writer):
    command_line, target = prepare_writer(writer)
    input_names = [word for word in command_line.split() if Path(word).is_file()]
    for name in {*input_names, *["talk.wav"] * bool(input_names and writer[0] != "asr lm")}:
        os.link(name, target)
        before = read_all_files()
        assert "one of the inputs" in invoke_command(f"{command_line} --force"), name
        assert read_all_files() == before
        target.unlink()


@for_fast_writers
def test_force_replaces_a_file_and_preserves_its_mode_with_closed_stdout(writer):
    command_line, target = prepare_writer(writer)
    target.write_bytes(EXISTING_CONTENTS)
    target.chmod(0o600)
    reader, pipe = os.pipe()
    os.close(reader)
    command = [sys.executable, "-u", "-m", "yeanay", *command_line.split(), "--force"]
    status = subprocess.run(command, stdout=pipe, stderr=pipe).returncode
    os.close(pipe)
    assert status == 0
    assert target.read_bytes() not in (EXISTING_CONTENTS, b"")
    assert stat.S_IMODE(target.stat().st_mode) == 0o600 or os.name == "nt"


@for_fast_writers
def test_a_full_disk_gives_a_message_and_leaves_the_old_file(writer, cli):
    resource = pytest.importorskip("resource")
    command_line, target = prepare_writer(writer)
    target.write_bytes(EXISTING_CONTENTS)
    before = read_all_files()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = cli(
        *command_line.split(), "--force", check=False, preexec_fn=limit_file_size, env=environment
    )
    assert result.returncode == 1
    assert "yeanay: cannot write" in result.stderr
    assert "Traceback" not in result.stderr
    assert read_all_files() == before


def test_teach_overwrites_a_model_only_if_it_is_also_the_input_model():
    assert not invoke_command("teach clips.csv -o anna.yeanay")
    assert not invoke_command("teach clips.csv -m anna.yeanay -o ./anna.yeanay")
    assert "--force" in invoke_command("teach clips.csv -o anna.yeanay")
    assert yeanay.load("anna.yeanay").lessons == 24
    assert [path.name for path in Path().glob("*anna*")] == ["anna.yeanay"]


def test_the_demo_overwrites_an_empty_file_and_its_previous_output():
    Path("yeanay-demo.wav").touch()
    assert [invoke_command("demo"), invoke_command("demo")] == ["", ""]


def test_two_outputs_cannot_share_a_file():
    Path("out").mkdir()
    assert invoke_command(
        "asr align asr.yeanay clips.csv --ctm out/talk.TextGrid --textgrid out --force"
    )
    assert not list(Path("out").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and named pipes")
def test_a_full_standard_output_is_reported_and_a_pipe_is_not_replaced():
    with Path("/dev/full").open("w") as full:
        command = [*YEANAY, "asr", "decode", "asr.yeanay", "talk.wav", "--ctm", "a.ctm"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert result.stderr == "yeanay: cannot write to standard output: No space left on device\n"
    assert "na" in Path("a.ctm").read_text()
    os.mkfifo("pipe")
    assert "device" in invoke_command("asr lm clips.csv -o pipe --force")


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_ctrl_c_while_modules_load_gives_no_traceback():
    command = [sys.executable, "-X", "importtime", "-m", "yeanay", "listen", "-", "--rate", "16000"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"numpy" in line)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]


def test_version(cli):
    assert cli("--version").stdout == f"yeanay {version('yeanay')}\n"
