"""One table of how many times faster yeanay is than each peer: python bench/peers.py

Each ratio is of CPU times on one core, and yeanay and the peer run in turn. speed.py,
interfaces.py and transcription.py define most of the inputs, and print the times. It needs what
those and barge_in.py need.
"""

import speed  # isort: skip  # first, because it limits the libraries to one thread

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import barge_in
import baselines
import interfaces
import transcription
import yeanay
from shared import RATE, load_corpus, measure_interleaved, print_table
from yeanay import _core


def iter_interface_rows() -> Iterator[list]:
    """Only yeanay's processes include their start-up and their input."""
    speech = interfaces.load_speech(interfaces.LONG_SECONDS)
    with tempfile.TemporaryDirectory() as name:
        operations = interfaces.make_operations(Path(name), speech)
        names = ["`yeanay listen`", "The C++ example"]
        *times, peer_seconds = measure_interleaved(
            [*map(operations.get, names), partial(baselines.run_tone_pipeline, speech)], 2
        )
    seconds = dict(zip(names, times, strict=True))
    if interfaces.ROS_VENV:
        seconds["The ROS 2 node, in messages of 32 ms"] = interfaces.measure_node(speech)
    for name, value in seconds.items():
        yield [name, speed.TONE_PIPELINE, peer_seconds / value]


def iter_echo_rows() -> Iterator[list]:
    [scene] = barge_in.make_simulated_scenes(1)
    signals = scene.mix(10), scene.playback
    seconds, peer_seconds = measure_interleaved(
        [
            lambda: _core.EchoCanceller().push(*signals),
            partial(barge_in.cancel_with_speex, *signals, scene.delay),
        ],
        3,
    )
    yield ["Echo cancellation", "SpeexDSP", peer_seconds / seconds]


def iter_recogniser_rows() -> Iterator[list]:
    """The recogniser has its default vocabulary, and each peer its own."""
    recogniser, clips = yeanay.asr.load(), load_corpus("children").clips[::105]
    peers = {
        "PocketSphinx": baselines.transcribe_with_pocketsphinx,
        "faster-whisper with Whisper-tiny": partial(
            baselines.transcribe_with_whisper, max_tokens=60, beam_size=1
        ),
    }
    systems = [partial(recogniser.decode, rate=RATE), *peers.values()]
    seconds, *peer_times = measure_interleaved(
        [lambda system=system: [*map(system, clips)] for system in systems], 2
    )
    for name, peer_seconds in zip(peers, peer_times, strict=True):
        yield ["The bundled recogniser's `decode`", name, peer_seconds / seconds]


def iter_rows() -> Iterator[list]:
    for rows in (speed.iter_audio_rows(), speed.iter_full_pipeline_rows()):
        yield from ([operation, peer, ratio] for operation, peer, *_, ratio in rows)
    yield from iter_interface_rows()
    yield from iter_echo_rows()
    for size in ("tiny", "base"):
        for _, speech, *_, ratio, _, _ in transcription.iter_rows(size):
            yield [f"`transcribe` with Whisper-{size}: {speech}", "faster-whisper", ratio]
    yield from iter_recogniser_rows()
    for neuron_count in speed.SIZES:
        for operation, peer, *_, ratio in speed.iter_network_rows(neuron_count):
            yield [f"{operation} neurons", peer, ratio]


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # Praat starts threads of its own
    print("Kernels:", _core.kernels())
    print_table(["Operation", "Peer", "Ratio"], iter_rows())
