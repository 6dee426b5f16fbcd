"""Corpus loading, timing and table output for the benchmarks."""

import os
import resource
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from yeanay import Transcriber
from yeanay.audio import Samples, read
from yeanay.corpus.manifest import read_manifest

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("YEANAY_DATA", ROOT.parent / "shared" / "data"))
CACHE = ROOT / "build" / "bench"  # decoded audio and baseline features, never yeanay's results
RATE = 16000
TRANSCRIBER = "openai/whisper-tiny"
TEST_CORPORA = ("emodb", "ravdess", "banglaser", "emospeech", "cremad")


@dataclass(frozen=True)
class Corpus:
    clips: list[Samples]
    columns: dict[str, NDArray[np.str_]]

    def __getitem__(self, column: str) -> NDArray[np.str_]:
        return self.columns[column]


def load_cached(name: str, compute: Callable[[], dict[str, NDArray]]) -> dict[str, NDArray]:
    """Returns the arrays cached under `name`, and calls `compute` if there are none."""
    path = CACHE / f"{name}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(path, **compute())
    return dict(np.load(path))


@cache
def load_corpus(name: str) -> Corpus:
    """Loads a corpus, or its test split if it has one."""
    where = {"split": "test"} if name in ("an4", "children") else None
    manifest = read_manifest(DATA / name, label=None, where=where)

    def decode() -> dict[str, NDArray]:
        clips = [read(clip)[0] for clip in manifest.clips]
        return {"samples": np.concatenate(clips), "ends": np.cumsum([len(c) for c in clips])}

    stored = load_cached(name, decode)
    columns = {column: np.array(manifest.column(column)) for column in manifest.columns}
    columns.setdefault("speaker", columns.get("voice"))
    return Corpus(np.split(stored["samples"], stored["ends"][:-1]), columns)


@cache
def export_transcriber(name: str = TRANSCRIBER) -> Path:
    """Returns a directory from which C++ and C can load the checkpoint."""
    Transcriber(name).export(directory := CACHE / "transcribers" / name)
    return directory


def join_clips(clips: Iterable[Samples], pause: float = 0.5) -> Samples:
    return np.concatenate([np.pad(clip, (0, int(pause * RATE))) for clip in clips])


def compute_uar(truth: NDArray, predictions: NDArray) -> float:
    """Unweighted average recall, in percent."""
    return 100 * np.mean(
        [(predictions[truth == label] == label).mean() for label in np.unique(truth)]
    )


def measure_seconds(function: Callable[[], object], repeats: int = 5) -> float:
    """Returns the minimum CPU time of `function` over `repeats` calls."""
    return measure_interleaved([function], repeats)[0]


def measure_interleaved(functions: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Returns each function's minimum CPU time. They run in turn, so that load affects all alike.

    The time includes that of the child processes that a function has waited for.
    """
    seconds = np.zeros((repeats, len(functions)))
    for repeat, index in np.ndindex(seconds.shape):
        start = read_cpu_clock()
        functions[index]()
        seconds[repeat, index] = read_cpu_clock() - start
    return seconds.min(axis=0).tolist()


def read_cpu_clock() -> float:
    """Returns the CPU seconds of this process and of its terminated children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, flushing each row as it is computed."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
