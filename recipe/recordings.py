"""Decoded speech with frame labels, cached in the work directory and memory-mapped."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recipe.speech_labels import LABEL_FRAME_SAMPLES, compute_speech_labels
from yeanay.audio import Samples
from yeanay.base.files import replace_atomically

# The acoustic model, the prosody encoder and their teacher use encoder frames of 40 ms.
SUBSAMPLING_FACTOR = 4
ENCODER_FRAME_SAMPLES = SUBSAMPLING_FACTOR * LABEL_FRAME_SAMPLES
_MIN_SPEECH_FRAMES, _MARGIN_FRAMES = 12, 20


@dataclass(frozen=True)
class Metadata:
    """A clip's metadata; an empty string means unknown. The field names are keys in the cache."""

    speaker: str = ""
    language: str = "en"
    text: str = ""
    label: str = ""
    # excluded from training the VAD and the acoustic model, for tuning
    held_out: bool = False


@dataclass(frozen=True)
class Recording:
    corpus: str
    metadata: Metadata
    pcm: NDArray[np.int16]  # peak-normalised, in complete label frames
    speech: NDArray[np.bool_]  # one flag per label frame

    @property
    def samples(self) -> Samples:
        return self.pcm * np.float32(1 / 32768)

    def extract_speech(self, lead_samples: int, trail_samples: int) -> Samples:
        """Returns the speech with margins, which are zero-padded beyond the ends of the clip."""
        start = int(self.speech.argmax()) * LABEL_FRAME_SAMPLES - lead_samples
        end = (
            len(self.speech) - int(self.speech[::-1].argmax())
        ) * LABEL_FRAME_SAMPLES + trail_samples
        segment = self.pcm[max(start, 0) : end] * np.float32(1 / 32768)
        return np.pad(segment, (max(-start, 0), max(end - len(self.pcm), 0)))

    def trim(self) -> Recording:
        """Returns complete encoder frames with 0.2 s margins.

        Copies `pcm` only if it needs padding.
        """
        speech_frames = np.flatnonzero(self.speech).tolist()
        start = speech_frames[0] - _MARGIN_FRAMES
        end = (
            start
            - (start - speech_frames[-1] - 1 - _MARGIN_FRAMES)
            // SUBSAMPLING_FACTOR
            * SUBSAMPLING_FACTOR
        )
        retained, padding = (
            slice(max(start, 0), end),
            (max(-start, 0), max(end - len(self.speech), 0)),
        )
        frames = self.pcm.reshape(-1, LABEL_FRAME_SAMPLES)[retained]
        pcm = np.pad(frames, (padding, (0, 0))) if any(padding) else frames
        return replace(self, pcm=pcm.ravel(), speech=np.pad(self.speech[retained], padding))


type Clips = Iterable[tuple[Metadata, Samples]]


def load_cached_corpus(
    work_directory: Path, corpus: str, load_clips: Callable[[], Clips]
) -> list[Recording]:
    """Returns the corpus's clips that contain speech. Calls `load_clips` only on a cache miss."""
    index_path, pcm_path, speech_path = (
        work_directory / f"{corpus}.{extension}" for extension in ("json", "pcm", "speech")
    )
    if not index_path.exists():
        entries = []
        with pcm_path.open("wb") as pcm_file, speech_path.open("wb") as speech_file:
            for batch in batched(load_clips(), 1024, strict=False):
                labels = compute_speech_labels([samples for _, samples in batch])
                for (metadata, samples), speech_mask in zip(batch, labels, strict=True):
                    if speech_mask.sum() >= _MIN_SPEECH_FRAMES:
                        scaled = samples[: len(speech_mask) * LABEL_FRAME_SAMPLES] * (
                            32767 / np.abs(samples).max()
                        )
                        pcm_file.write(scaled.astype(np.int16).tobytes())
                        speech_file.write(speech_mask.tobytes())
                        entries.append((asdict(metadata), len(speech_mask)))
        with replace_atomically(index_path) as temporary:
            temporary.write_text(json.dumps(entries))
    entries = json.loads(index_path.read_text())
    split_points = np.cumsum([frame_count for _, frame_count in entries])[:-1]
    pcm = np.split(
        np.asarray(np.memmap(pcm_path, np.int16, "r")), split_points * LABEL_FRAME_SAMPLES
    )
    speech = np.split(np.fromfile(speech_path, np.bool_), split_points)
    return [
        Recording(corpus, Metadata(**metadata), clip_pcm, clip_speech)
        for (metadata, _), clip_pcm, clip_speech in zip(entries, pcm, speech, strict=True)
    ]
