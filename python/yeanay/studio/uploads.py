"""Processes an audio file that the page uploads. It is decoded in memory, and never saved."""

import io
from dataclasses import dataclass

import numpy as np
import soundfile

from yeanay._core import Error
from yeanay.audio import open_audio
from yeanay.audio.source import fill_gaps
from yeanay.listening.event import Event
from yeanay.listening.model import Model
from yeanay.studio.curves import Point, compute_curves

MAX_BYTES = 128_000_000
MAX_SECONDS = 600


@dataclass(frozen=True)
class Upload:
    seconds: float
    events: list[Event]
    points: list[Point]
    wav: bytes  # for playback, since browsers decode fewer formats than `open_audio`


def process_upload(contents: bytes, model: Model) -> Upload:
    """Decodes the audio file in `contents`, and computes its events and curves.

    Raises:
        Error: The audio is unreadable, empty, or longer than `MAX_SECONDS`.
    """
    source = open_audio(io.BytesIO(contents))
    sample_rate, chunks, sample_count = source.rate, [], 0
    for chunk in fill_gaps(source.pieces):
        chunks.append(chunk)
        sample_count += len(chunk)
        if max(sample_count / sample_rate, source.seconds or 0) > MAX_SECONDS:
            raise Error(
                f"the audio is longer than the page's limit of {MAX_SECONDS // 60} minutes; "
                "use `yeanay listen` instead"
            )
    if not sample_count:
        raise Error("the audio track is empty")
    samples, wav = np.concatenate(chunks), io.BytesIO()
    soundfile.write(wav, samples, sample_rate, "PCM_16", format="WAV")
    events, points = model.listen(samples, sample_rate), compute_curves(samples, sample_rate)
    return Upload(sample_count / sample_rate, events, points, wav.getvalue())
