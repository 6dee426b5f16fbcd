"""Exports clips and frame-level features of a recording for other programs."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np
import soundfile

from yeanay.audio import read_blocks
from yeanay.base.files import make_directory, write_bytes
from yeanay.listening.features import compute_frame_times, feature_names, features


def make_clip_name(recording: Path, start: float, end: float) -> str:
    """Returns a clip's file name: the recording's stem, then its start and end in milliseconds."""
    return f"{recording.stem}_{start * 1000:08.0f}-{end * 1000:08.0f}.wav"


def write_clips(
    recording: Path, spans: Iterable[tuple[float, float]], output_directory: Path
) -> None:
    """Writes each (start, end) span as 24-bit mono WAV at the recording's sample rate."""
    make_directory(output_directory)
    sample_rate, blocks = read_blocks(recording)  # a single pass: bags and raw files cannot seek
    buffer, offset = np.zeros(0, np.float32), 0  # `offset` is the sample index of buffer[0]
    for start, end in sorted(spans):
        start_index, end_index = round(start * sample_rate), round(end * sample_rate)
        while offset + len(buffer) < end_index and (block := next(blocks, None)) is not None:
            drop_count = min(start_index - offset, len(buffer))
            buffer, offset = np.concatenate([buffer[drop_count:], block]), offset + drop_count
        samples = buffer[start_index - offset : end_index - offset]
        soundfile.write(wav := io.BytesIO(), samples, sample_rate, "PCM_24", format="WAV")
        write_bytes(output_directory / make_clip_name(recording, start, end), wav.getvalue())


def write_features(recording: Path, preset: str, file: TextIO, separator: str = ",") -> None:
    """Writes a header, then one row per frame: its centre time in seconds and its features."""
    frames = features(recording, preset=preset)
    names = feature_names(preset)
    table = np.column_stack([compute_frame_times(len(frames), preset), frames])
    formats = ["%.6f", *["%.7g"] * len(names)]
    np.savetxt(
        file, table, formats, separator, header=separator.join(["time", *names]), comments=""
    )
