"""Reads the turns of the Harper Valley bank calls."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import soundfile

from yeanay.audio import Excerpt

_MARGIN_MS = 150


@dataclass(frozen=True)
class TranscribedTurn:
    audio: Excerpt  # with margins
    text: str
    speaker: int
    seconds: float


@cache
def _read_duration_ms(path: Path) -> float:
    return 1000 * float(soundfile.info(path).duration) if path.exists() else 0


def iter_transcribed_turns(repository: Path, is_test: bool) -> Iterator[TranscribedTurn]:
    """Yields the turns of the test speakers (ids divisible by 3), or of the others."""
    for path in sorted(repository.glob("data/transcript/*.json")):
        metadata = json.loads((repository / "data/metadata" / path.name).read_bytes())
        for turn in json.loads(path.read_bytes()):
            role, start = turn["speaker_role"], turn["start_ms"]
            speaker, end = metadata[role]["speaker_id"], start + turn["duration_ms"]
            audio_path = repository / "data/audio" / role / f"{path.stem}.wav"
            # Some files are cut short.
            if (speaker % 3 == 0) == is_test and start < min(end, _read_duration_ms(audio_path)):
                seconds = max(start - _MARGIN_MS, 0) / 1000, (end + _MARGIN_MS) / 1000
                text = turn["human_transcript"].strip()
                yield TranscribedTurn(
                    Excerpt(audio_path, *seconds), text, speaker, (end - start) / 1000
                )
