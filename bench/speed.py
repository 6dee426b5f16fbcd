"""CPU time of the core through Python, on one core, against baselines: python bench/speed.py

Set YEANAY_KERNELS to avx2 or baseline for the other instruction sets. --ours skips every baseline
except Silero VAD with eGeMAPS.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # before any library reads them

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import kaldi_native_fbank as knf
import librosa
import numpy as np
import parselmouth
import rclib
import soxr
from reservoirpy import nodes

import baselines
import yeanay
from interfaces import push_in_chunks
from shared import (
    CACHE,
    RATE,
    ROOT,
    join_clips,
    load_corpus,
    measure_interleaved,
    measure_seconds,
    print_table,
)
from yeanay import _core
from yeanay.listening.model import BUNDLED

RUN_BASELINES = "--ours" not in sys.argv
TONE_PIPELINE = "Silero VAD, then eGeMAPS, at 16 kHz"
SIZES, INPUTS, STEPS = (200, 500, 1000), 51, 5000


def compare_times(
    run_yeanay: Callable[[], object],
    run_baseline: Callable[[], object],
    format_time: Callable[[float], str],
    repeats: int = 3,
) -> list[str]:
    """Returns the formatted CPU times of yeanay and the baseline, and their ratio."""
    if RUN_BASELINES:
        seconds = measure_interleaved([run_yeanay, run_baseline], repeats)
    else:
        seconds = [measure_seconds(run_yeanay, repeats), np.nan]
    return [*map(format_time, seconds), f"{seconds[1] / seconds[0]:.1f}"]


def run_kaldi_mfcc(samples: list[float]) -> None:
    options = knf.MfccOptions()
    options.frame_opts.dither = 0
    knf.OnlineMfcc(options).accept_waveform(RATE, samples)


def iter_audio_rows() -> Iterator[list[str]]:
    model, speech = yeanay.load(), join_clips(load_corpus("emodb").clips[::5])
    speech_48k, speech_44k = soxr.resample(speech, RATE, 48000), soxr.resample(speech, RATE, 44100)

    def format_speed(seconds: float) -> str:
        return f"{len(speech) / RATE / seconds:,.0f}"

    operations = {
        "`listen`": lambda: model.listen(speech, RATE),
        "`listen` from 48 kHz": lambda: model.listen(speech_48k, 48000),
        "`push` in 10 ms chunks": partial(push_in_chunks, model, speech),
    }
    *seconds, pipeline_seconds = measure_interleaved(
        [*operations.values(), lambda: baselines.run_tone_pipeline(speech)], 3
    )
    for name, yeanay_seconds in zip(operations, seconds, strict=True):
        yield [
            name,
            TONE_PIPELINE,
            format_speed(yeanay_seconds),
            format_speed(pipeline_seconds),
            f"{pipeline_seconds / yeanay_seconds:.1f}",
        ]
    sample_list = speech.tolist()
    librosa_options = {
        "sr": RATE,
        "n_mfcc": 13,
        "n_fft": 512,
        "win_length": 400,
        "hop_length": 160,
        "n_mels": 26,
    }
    for name, run_yeanay, baseline_name, run_baseline in (
        (
            "`speech`",
            lambda: yeanay.speech(speech, RATE),
            "Silero VAD",
            lambda: baselines.run_silero(speech),
        ),
        (
            "`mfcc`",
            lambda: yeanay.mfcc(speech, RATE),
            "librosa",
            lambda: librosa.feature.mfcc(y=speech, **librosa_options),
        ),
        (
            "`mfcc`",
            lambda: yeanay.mfcc(speech, RATE),
            "kaldi-native-fbank",
            lambda: run_kaldi_mfcc(sample_list),
        ),
        (
            "`pitch`",
            lambda: yeanay.pitch(speech, RATE),
            "Praat",
            lambda: parselmouth.Sound(speech, RATE).to_pitch(0.01, 50, 800),
        ),
        (
            "48 to 16 kHz",
            lambda: _core.resample(speech_48k, 48000),
            "soxr HQ",
            lambda: soxr.resample(speech_48k, 48000, RATE),
        ),
        (
            "44.1 to 16 kHz",
            lambda: _core.resample(speech_44k, 44100),
            "soxr HQ",
            lambda: soxr.resample(speech_44k, 44100, RATE),
        ),
    ):
        yield [
            name,
            baseline_name,
            *compare_times(run_yeanay, run_baseline, format_speed),
        ]


def iter_full_pipeline_rows() -> Iterator[list[str]]:
    model, short = yeanay.load(), join_clips(load_corpus("emodb").clips[::5])[: 30 * RATE]
    yield [
        "`listen`, 30 s",
        "Silero, Whisper-tiny, Resemblyzer and eGeMAPS",
        *compare_times(
            lambda: model.listen(short, RATE),
            lambda: baselines.run_full_pipeline(short),
            lambda seconds: f"{30 / seconds:,.1f}",
            repeats=2,
        ),
    ]


def iter_network_rows(neurons: int) -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    u, target = random.uniform(-1, 1, (STEPS, INPUTS)), random.uniform(-1, 1, (STEPS, 4))

    def format_per_step(seconds: float) -> str:
        return f"{1e6 * seconds / STEPS:.2f}"

    rclib_esn = rclib.ESN()
    rclib_esn.add_reservoir(
        rclib.reservoirs.RandomSparse(neurons, 0.9, sparsity=0.1, leak_rate=1.0)
    )
    rclib_esn.set_readout(rclib.readouts.Ridge(1.0, include_bias=True))
    rclib_esn.fit(u[:50], target[:50, :1])
    advance = rclib_esn.get_reservoir(0).advance
    # rclib has no call for states alone: take the faster of stepping and a one-output prediction.
    candidates = (
        lambda: rclib_esn.predict(u),
        lambda: [advance(row) for row in u[:, None]] and None,
    )
    fastest = min(candidates, key=lambda candidate: measure_seconds(candidate, 2))
    for name, connectivity in (
        ("`Reservoir.run`", None),
        ("`Reservoir.run` with dense input weights, as rclib has", 1.0),
    ):
        reservoir = yeanay.Reservoir(INPUTS, neurons, input_connectivity=connectivity)
        yield [
            f"{name}, {neurons}",
            "rclib",
            *compare_times(partial(reservoir.run, u), fastest, format_per_step),
        ]
    esn = yeanay.Esn(INPUTS, neurons, 4)
    online = nodes.Reservoir(neurons, sr=0.9, seed=0) >> nodes.LMS(learning_rate=1e-4)
    train = partial(esn.train, u, target, 1e-4, 5e-5)
    yield [
        f"`Esn.train`, {neurons}",
        "ReservoirPy LMS",
        *compare_times(train, lambda: online.partial_fit(u, target), format_per_step),
    ]


def iter_hardware_limit_rows() -> Iterator[list]:
    """Compares a step's time with its lower bounds from memory bandwidth and arithmetic."""
    program = CACHE / "limits"
    CACHE.mkdir(parents=True, exist_ok=True)
    source = ROOT / "bench" / "limits.cpp"
    subprocess.run(["c++", "-O2", "-march=native", source, "-o", program], check=True)
    u = np.random.default_rng(0).uniform(-1, 1, (STEPS, INPUTS)).astype(np.float32)
    for neurons in SIZES:
        reservoir, esn = yeanay.Reservoir(INPUTS, neurons), yeanay.Esn(INPUTS, neurons, 4)
        weight_count = sum(np.count_nonzero(matrix) for matrix in reservoir.weights[:2])
        for name, function, count in (
            ("`Reservoir.run`", partial(reservoir.run, u), weight_count),
            # The readout is read once for the outputs, and again for each of two updates.
            (
                "`Esn.train`",
                partial(esn.train, u, u[:, :4], 1e-4, 5e-5),
                weight_count + 12 * neurons,
            ),
        ):
            read_time, arithmetic_time = map(
                float, subprocess.check_output([program, str(count)]).split()
            )
            seconds = 1e6 * measure_seconds(function, 9) / STEPS
            times = [f"{value:.2f}" for value in (seconds, read_time, arithmetic_time)]
            yield [f"{name}, {neurons}", *times, seconds / max(read_time, arithmetic_time)]


def iter_single_call_rows() -> Iterator[list]:
    model, clip = yeanay.load(), load_corpus("emodb").clips[0][:RATE]
    event = model.classify(clip, RATE)
    stream, clip_44k = model.stream(RATE), soxr.resample(clip, RATE, 44100)
    for name, function in (
        ("`classify`, a 1 s clip", lambda: model.classify(clip, RATE)),
        ("`classify`, a 1 s clip at 44.1 kHz", lambda: model.classify(clip_44k, 44100)),
        ("One lesson, `Stream.teach`", lambda: stream.teach(event, "positive")),
        ("`load`", lambda: yeanay.load(BUNDLED)),
    ):
        yield [name, f"{1000 * measure_seconds(function, 20):.2f}"]


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # Praat starts threads of its own
    print("Kernels:", _core.kernels())
    print_table(
        ["Times real time", "Peer", "yeanay", "Peer", "Ratio"],
        chain(iter_audio_rows(), iter_full_pipeline_rows()),
    )
    print_table(
        ["µs a step, by neurons", "Peer", "yeanay", "Peer", "Ratio"],
        (row for size in SIZES for row in iter_network_rows(size)),
    )
    print_table(
        ["µs a step", "Taken", "Reading weights", "Arithmetic", "Times the limit"],
        iter_hardware_limit_rows(),
    )
    print_table(["Single call", "ms"], iter_single_call_rows())
