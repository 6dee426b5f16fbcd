"""CPU time and peak memory of each command, on a small and a large input: python bench/commands.py

Arguments limit it to the commands that start with one of them, such as `asr`. Each command is a
whole process on one core. A recording is 5 s or 10 minutes of RAVDESS sentences with pauses. A
manifest has 40 or 400 clips of RAVDESS, or for `asr`, of AN4. RAVDESS is decoded to WAV first.
"""

import shlex
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import soundfile

from command_line import measure_command
from shared import DATA, RATE, TRANSCRIBER, join_clips, load_corpus, print_table
from yeanay.corpus.manifest import read_manifest, write_manifest

# (the recording's seconds, the manifests' row count)
INPUT_SIZES = {"small": (5, 40), "large": (600, 400)}
# They run in this order, because some read the output of an earlier one.
COMMANDS = (
    "listen talk.wav",
    f"listen talk.wav --transcriber {TRANSCRIBER}",
    "listen talk.wav --playback playback.wav",
    "listen talk.wav -o events.eaf --summary summary.xlsx",
    "listen talk.wav --record run",
    "replay run",
    "segment talk.wav",
    "segment talk.wav --method paper",
    "features talk.wav -o features.csv",
    "plot talk.wav -o plot.png",
    "teach clips.csv -o taught.yeanay",
    "train clips.csv -o trained.yeanay",
    "evaluate clips.csv -o evaluation",
    "study speaker-independent clips.csv -o report --cache cache",
    "asr train texts.csv --lexicon lexicon.txt --no-augment -o recogniser.yeanay",
    "asr decode recogniser.yeanay texts.csv",
    "asr align bundled texts.csv",
    f"asr decode {TRANSCRIBER} texts.csv",
)


def write_inputs(seconds: int, row_count: int) -> None:
    """Writes the files that COMMANDS name to the working directory."""
    corpus = load_corpus("ravdess")
    speech = join_clips(corpus.clips[::7])[: seconds * RATE]
    soundfile.write("talk.wav", speech, RATE)
    soundfile.write("playback.wav", speech[::-1], RATE)
    records = []
    for index in np.random.default_rng(0).choice(np.flatnonzero(corpus["label"]), row_count, False):
        soundfile.write(name := f"{index}.wav", corpus.clips[index], RATE)
        records.append({"file": name} | {key: corpus[key][index] for key in ("label", "speaker")})
    write_manifest(Path("clips.csv"), records)
    rows = read_manifest(DATA / "an4", None).rows[::2][:row_count]
    write_manifest(Path("texts.csv"), [{**row.cells, "file": row.audio} for row in rows])
    (DATA / "an4" / "lexicon.txt").copy("lexicon.txt")


def measure_cells(command: str, directory: Path) -> list[str]:
    with chdir(directory):
        run = measure_command(shlex.split(command), 1, 1)
    return [f"{run.cpu_seconds:.2f}", f"{run.peak_mb:.0f}"]


def main() -> None:
    commands = [command for command in COMMANDS if command.startswith((*sys.argv[1:],) or "")]
    with tempfile.TemporaryDirectory() as name:
        directories = [Path(name, size) for size in INPUT_SIZES]
        for directory, sizes in zip(directories, INPUT_SIZES.values(), strict=True):
            directory.mkdir()
            with chdir(directory):
                write_inputs(*sizes)
        print_table(
            ["Arguments", *(f"{size}, {unit}" for size in INPUT_SIZES for unit in ("s", "MB"))],
            (
                [f"`{command}`", *(c for d in directories for c in measure_cells(command, d))]
                for command in commands
            ),
        )


if __name__ == "__main__":
    main()
