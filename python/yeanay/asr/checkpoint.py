"""Training checkpoints, from which an interrupted call of `train` resumes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from yeanay.asr.acoustic_model import Acoustics
from yeanay.asr.confidence import Calibration
from yeanay.asr.search import Weights
from yeanay.asr.storage import ModelFile
from yeanay.asr.utterances import Speaker
from yeanay.base.validation import FilePath


@dataclass(frozen=True, eq=False)
class Checkpoint:
    job: str  # a digest of the training data and settings
    completed_stages: int
    acoustics: Acoustics
    weights: Weights
    calibration: Calibration = field(default_factory=Calibration)
    mismatched_clips: tuple[int, ...] = ()  # indices of the clips with a wrong transcript

    def save(self, path: FilePath) -> None:
        file = ModelFile(
            {"job": self.job, "done": self.completed_stages, "misfits": self.mismatched_clips}
        )
        file.write_acoustics(self.acoustics)
        file.write_tuning(self.weights, self.calibration)
        file.save(path, "checkpoint")

    @classmethod
    def load(cls, path: FilePath, job: str, whisper: FilePath | None) -> "Checkpoint | None":
        """Returns None if the checkpoint's digest is not `job`."""
        with ModelFile.open(path, "checkpoint") as file:
            if file.settings["job"] != job:
                return None
            completed_stages = int(file.settings["done"])
            mismatched_clips = tuple(map(int, file.settings["misfits"]))
            return cls(
                job,
                completed_stages,
                file.read_acoustics(whisper),
                *file.read_tuning(),
                mismatched_clips,
            )


def compute_digest(speakers: Sequence[Speaker], *settings: object) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for speaker in speakers:
        for utterance in speaker.utterances:
            digest.update(repr((speaker.held_out, utterance.words)).encode())
            digest.update(
                utterance.frames.rows.tobytes() + utterance.frames.embeddings[-1].tobytes()
            )
    return digest.hexdigest()
