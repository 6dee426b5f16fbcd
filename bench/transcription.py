"""The transcriber beside faster-whisper: python bench/transcription.py [SIZE...]

Both run the same checkpoint with 8-bit weights, greedily, on one core, and take turns clip by clip.
For AVX2, set YEANAY_KERNELS=avx2 CT2_FORCE_CPU_ISA=AVX2 ONEDNN_MAX_CPU_ISA=AVX2
MKL_ENABLE_INSTRUCTIONS=AVX2. CLIP_COUNT in the environment sets the size of each test set.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np

import baselines
import yeanay
from shared import RATE, join_clips, load_corpus, print_table
from yeanay import asr
from yeanay.audio import Samples

CLIP_COUNT = int(os.environ.get("CLIP_COUNT", 150))
STARTUP_SCRIPT = """
import re, sys, time
start = time.perf_counter()
import numpy, yeanay
transcriber = yeanay.Transcriber(sys.argv[1])
transcriber.transcribe(numpy.sin(numpy.arange(48000) ** 1.2), 16000)
seconds = time.perf_counter() - start
peak_kib = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(seconds, peak_kib * 1024 / 1e6)
"""


def sample_clips(
    names: tuple[str, ...], max_seconds: float, count: int
) -> list[tuple[Samples, str]]:
    """Returns (clip, text) pairs, equally many from each corpus."""
    rng, pairs = np.random.default_rng(0), []
    for corpus in map(load_corpus, names):
        indices = np.flatnonzero([len(clip) < max_seconds * RATE for clip in corpus.clips])
        selected = rng.permutation(indices)[: count // len(names)]
        pairs += [(corpus.clips[index], str(corpus["text"][index])) for index in selected]
    return pairs


def iter_rows(size: str) -> Iterator[list]:
    transcriber = yeanay.Transcriber(f"openai/whisper-{size}")
    sentences = sample_clips(("children",), 6, 3 * (CLIP_COUNT // 6))
    triples = [sentences[first : first + 3] for first in range(0, len(sentences), 3)]
    test_sets = {
        "English under 3 s": (
            "en",
            sample_clips(("commands", "children", "cremad"), 3, CLIP_COUNT),
        ),
        "German under 3 s": ("de", sample_clips(("emodb",), 3, CLIP_COUNT // 4)),
        "Three English sentences": (
            "en",
            [
                (join_clips(c for c, _ in triple), " ".join(t for _, t in triple))
                for triple in triples
            ],
        ),
    }
    for name, (language, pairs) in test_sets.items():
        systems = (
            lambda clip, code=language: transcriber.transcribe(clip, RATE, code),
            # The token limit keeps a loop from costing the baseline time or errors.
            lambda clip, code=language: baselines.transcribe_with_whisper(
                clip, size, 10 + 6 * len(clip) // RATE, 1, code
            ),
        )
        transcripts, seconds = ([], []), np.zeros(2)
        for system in systems:
            system(pairs[0][0])
        for clip, _ in pairs:
            for index, system in enumerate(systems):
                start = time.process_time()
                transcripts[index].append(system(clip))
                seconds[index] += time.process_time() - start
        errors = [asr.score([text for _, text in pairs], texts).wer for texts in transcripts]
        mean_seconds = np.mean([len(clip) for clip, _ in pairs]) / RATE
        milliseconds = 1000 * seconds / len(pairs)
        yield [
            size,
            name,
            len(pairs),
            mean_seconds,
            *milliseconds,
            seconds[1] / seconds[0],
            *errors,
        ]


def measure_startup(size: str) -> list:
    """A new Python process imports yeanay, opens the converted checkpoint and transcribes 3 s."""
    command = [sys.executable, "-c", STARTUP_SCRIPT, f"openai/whisper-{size}"]
    runs = [subprocess.check_output(command, text=True).split() for _ in range(3)]
    seconds, megabytes = np.median(np.array(runs, float), axis=0)
    return [size, 1000 * seconds, megabytes]


if __name__ == "__main__":
    sizes = sys.argv[1:] or ["tiny", "base"]
    header = ["Size", "Speech", "Clips", "Mean length, s", "yeanay, ms", "faster-whisper, ms"]
    header += ["Ratio", "yeanay's WER, %", "faster-whisper's WER, %"]
    print_table(header, (row for size in sizes for row in iter_rows(size)))
    print_table(["Size", "Start-up, ms", "Peak memory, MB"], map(measure_startup, sizes))
