"""Instructions per second of speech on 64-bit Arm: python bench/arm.py

It counts instructions under QEMU while `cpp/examples/listen.c` processes emodb clips joined by
pauses, and subtracts those of a run without audio. Counting is slow, so the transcriber gets only
one English sentence. It needs Debian's qemu-user, g++-aarch64-linux-gnu, libeigen3-dev and
nlohmann-json3-dev.
"""

import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shared import (
    CACHE,
    RATE,
    ROOT,
    TRANSCRIBER,
    export_transcriber,
    join_clips,
    load_corpus,
    print_table,
)

CPUS = {"cortex-a72": "Raspberry Pi 4", "cortex-a76": "Raspberry Pi 5, with dot products"}
CROSS_COMPILE_OPTIONS = (
    "-DCMAKE_SYSTEM_NAME=Linux",
    "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
    "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
    "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
    "-DCMAKE_CXX_FLAGS=-Wno-psabi",
)


def run_command(*command: object) -> None:
    subprocess.run([*map(str, command)], check=True, stdout=subprocess.DEVNULL)


def build_example() -> Path:
    build_directory, model = CACHE / "arm", ROOT / "python/yeanay/bundled.yeanay"
    run_command("cmake", "-S", ROOT, "-B", build_directory, *CROSS_COMPILE_OPTIONS)
    run_command("cmake", "--build", build_directory, "--parallel", 2)
    source = [ROOT / "cpp/examples/listen.c", f"-I{ROOT}/cpp/include", f'-DYEANAY_MODEL="{model}"']
    libraries = [build_directory / "libyeanay.a", "-lstdc++", "-lm", "-static"]
    run_command(
        "aarch64-linux-gnu-gcc", "-O2", *source, *libraries, "-o", build_directory / "listen"
    )
    return build_directory / "listen"


def count_instructions(program: Path, options: list, cpu: str, samples: np.ndarray) -> int:
    """QEMU logs each block's instructions once, and its address each time that it executes."""
    np.round(samples * 32767).astype("<i2").tofile(audio := program.with_name("audio.s16"))
    command = ["qemu-aarch64", "-cpu", cpu, "-d", "in_asm,exec,nochain", program, str(RATE), "1"]
    command += options
    block_sizes, execution_counts, block_size = dict[bytes, int](), Counter[bytes](), 0
    with (
        audio.open("rb") as audio_file,
        subprocess.Popen(
            command, stdin=audio_file, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as emulator,
    ):
        for line in emulator.stderr:
            if line.startswith(b"0x"):
                block_size += 1
            elif line.startswith(b"Trace"):
                if block_size:
                    block_sizes[line], block_size = block_size, 0
                execution_counts[line] += 1
    if emulator.returncode or not block_sizes:
        raise RuntimeError(f"{program} failed under QEMU, or QEMU cannot list its instructions")
    return sum(count * block_sizes[block] for block, count in execution_counts.items())


def iter_rows() -> Iterator[list]:
    program = build_example()
    for name, options, clips in (
        ("none", [], load_corpus("emodb").clips[::200]),
        (TRANSCRIBER, ["-", export_transcriber()], load_corpus("cremad").clips[:1]),
    ):
        speech = join_clips(clips)
        counts = (
            count_instructions(program, options, cpu, speech)
            - count_instructions(program, options, cpu, speech[:0])
            for cpu in CPUS
        )
        yield [name, *(count / 1e6 / (len(speech) / RATE) for count in counts)]


if __name__ == "__main__":
    print_table(["Transcriber; millions of instructions a second", *CPUS.values()], iter_rows())
