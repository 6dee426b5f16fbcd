"""The C and C++ examples, built against the library in the installed wheel."""

import os
import platform
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import yeanay
from conftest import ROOT
from helpers.prerequisites import require_program
from helpers.speech import join_clips, make_session, synthesize_speech
from yeanay.training.demo import load_demo_words

RATE = 16000


def run_command(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, timeout=600, **options)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()
    return result.stdout.decode()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")
def test_the_byte_kernels_compile_for_avx512_without_vnni(tmp_path):
    source = """#include "kernels/byte_vectors.hpp"
    using namespace yeanay::kernels::bytes;
    void multiply(const std::int8_t* bytes, void* sums) {
      auto& partial = *static_cast<Partial*>(sums);
      partial = add_products(partial, load(bytes), load(bytes));
    }"""
    options = "-std=c++20", "-march=x86-64-v4", f"-I{ROOT / 'cpp/src'}", "-o", tmp_path / "out.o"
    run_command(require_program("c++"), *options, "-xc++", "-c", "-", input=source.encode())


@pytest.fixture(scope="module")
def cmake_dir(cli):
    if Path(yeanay.__file__).is_relative_to(ROOT / "python"):
        pytest.skip("yeanay runs from its sources, so no library is installed")
    return Path(cli("--cmake-dir").stdout.strip())


@pytest.fixture(scope="module")
def build(cmake_dir, tmp_path_factory):
    def build_project(source):
        build_directory = tmp_path_factory.mktemp("build")
        without_eigen = "-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON"
        options = ["-G", "Ninja", f"-Dyeanay_DIR={cmake_dir}", without_eigen]
        run_command("cmake", "-S", ROOT / "cpp" / source, "-B", build_directory, *options)
        run_command("cmake", "--build", build_directory)
        return build_directory

    return build_project


@pytest.fixture(scope="module")
def examples(build):
    return build("examples")


def to_pcm16(samples):
    return np.round(samples * 32767).astype(np.int16)


def assert_matches_python(program, samples, rate, model_path=None):
    arguments = [rate, samples.shape[1], *([model_path] if model_path else [])]
    lines = run_command(program, *arguments, input=samples.tobytes()).splitlines()
    events = yeanay.load(model_path).listen(samples, rate)
    assert len(events) >= 4
    assert lines == [
        f"{e.start:.4f} {e.end:.4f} {e.score:+.6f} {e.label} {e.phrase or '-'}" for e in events
    ]


@pytest.mark.parametrize("program", ["listen", "listen_c"])
def test_the_examples_give_the_same_events_as_python(examples, program, tmp_path):
    assert_matches_python(examples / program, to_pcm16(make_session().samples)[:, None], RATE)
    assert_matches_python(examples / program, to_pcm16(load_demo_words().samples)[:, None], RATE)

    events = yeanay.load().listen(make_session().samples, RATE)
    yeanay.load().teach(events, map(make_session().find_reference, events)).save(
        tmp_path / "taught.yeanay"
    )
    stereo = to_pcm16(np.repeat(make_session().samples, 3)[:, None] * [1, 0.3])
    assert_matches_python(examples / program, stereo, 3 * RATE, tmp_path / "taught.yeanay")


@pytest.mark.parametrize("program", ["listen", "listen_c"])
def test_the_examples_give_the_same_transcripts_as_python(examples, program, transcriber_directory):
    samples = to_pcm16(make_session().samples)
    command = examples / program, RATE, 1, "-", transcriber_directory
    lines = run_command(*command, input=samples.tobytes()).splitlines()
    events = yeanay.load(transcriber=transcriber_directory).listen(samples, RATE)
    assert len(events) > 4  # more than a real-time stream can queue
    assert [line.split("\t")[1] for line in lines] == [event.transcript for event in events]


@pytest.mark.parametrize("program", ["listen", "listen_c"])
def test_the_examples_report_an_invalid_sample_rate(examples, program):
    result = subprocess.run([examples / program, "100", "1"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "the sample rate must be 8000 to 192000 Hz, got 100" in result.stderr


def test_a_project_without_cpp_links(build):
    program = build("tests/consumers/c_only") / "listen_c"
    assert_matches_python(program, to_pcm16(make_session().samples)[:, None], RATE)


def test_the_robot_learns_names_from_tone(examples, tmp_path):
    paths = {"positive": [], "negative": [], "neutral": []}
    for center, label in make_session().script:
        paths[label].append(path := tmp_path / f"{center}.raw")
        to_pcm16(
            make_session().samples[int((center - 0.7) * RATE) : int((center + 0.7) * RATE)]
        ).tofile(path)
    pairs = np.column_stack([paths["positive"], paths["negative"]]).ravel()
    assert run_command(examples / "object_names", *pairs).splitlines()[-3:] == [
        "object 0 is a ball",
        "object 1 is a cup",
        "object 2 is a key",
    ]


def test_the_robot_learns_a_route_from_the_synthetic_trainer_or_a_pipe(build):
    program = build("../examples") / "train_robot"
    assert int(re.search(r"reached the goal (\d+) times", run_command(program))[1]) >= 15
    samples = np.pad(np.fromfile(ROOT / "examples/correction.pcm", "<i2"), (3 * RATE, 2 * RATE))
    output = run_command(program, "-", input=samples.tobytes())
    moves = re.findall(r"^(left|down|right|up)$", output, re.M)
    assert re.findall(r"(\S+) for (\w+)", output) == [("-1.00", moves[1])]


def test_the_wheel_contains_one_copy_of_the_model(cmake_dir):
    assert len(list(cmake_dir.parents[2].rglob("bundled.yeanay"))) == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 build")
def test_the_module_runs_on_a_cpu_without_avx(tmp_path):
    # The session's first "na" is an uncertain "nah", whose score depends on the rounding.
    samples = join_clips(
        [make_session().samples[3 * RATE // 2 : 4 * RATE], synthesize_speech("yes")]
    )
    np.save(tmp_path / "speech.npy", samples)
    script = (
        "import numpy, yeanay; model = yeanay.load();"
        "events = model.listen(numpy.load('speech.npy'), 16000);"
        "taught = model.teach(events[:1], ['negative']);"
        "print(yeanay._core.kernels(), *(taught.classify(event).score for event in events))"
    )
    command = [require_program("qemu-x86_64"), "-cpu", "Nehalem", sys.executable, "-c", script]
    environment = os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}  # overrides a setting for the host
    kernels, *scores = run_command(*command, cwd=tmp_path, env=environment).split()
    events = yeanay.load().listen(samples, RATE)
    taught = yeanay.load().teach(events[:1], ["negative"])
    assert kernels == "baseline"
    expected = [taught.classify(event).score for event in events]
    assert list(map(float, scores)) == pytest.approx(expected, abs=1e-3)


def test_concurrent_push_raises_and_does_not_corrupt_events():
    """The error occurs only while the other thread is inside `push` with the GIL released."""
    stream, speech = yeanay.load().stream(RATE), make_session().samples[: 4 * RATE]
    errors, results = [], []

    def push():
        while not errors and len(results) < 5000:
            try:
                results.append(stream.push(speech))
            except yeanay.Error as error:
                errors.append(str(error))

    threads = [threading.Thread(target=push) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert "two threads" in errors[0]
    single_threaded_stream = yeanay.load().stream(RATE)
    actual = sorted((event for events in results for event in events), key=lambda e: e.start)
    assert actual == [event for _ in results for event in single_threaded_stream.push(speech)]
