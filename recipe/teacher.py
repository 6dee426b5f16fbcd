"""Distillation targets for the small networks, from Whisper-base's encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from recipe.recordings import ENCODER_FRAME_SAMPLES, SUBSAMPLING_FACTOR, Recording
from yeanay.audio import Samples
from yeanay.base.files import replace_atomically
from yeanay.base.parallel import map_in_threads
from yeanay.training.whisper import Whisper, normalise_level

TEACHER = "openai/whisper-base"
TARGET_DIM = 256
# Columns of a target. The first four layers encode the speaker and speaking style; the last two
# encode the phonetic content.
STYLE_COLUMNS, CONTENT_COLUMNS = slice(0, TARGET_DIM), slice(TARGET_DIM, 2 * TARGET_DIM)
_LAYER_COUNT, _EARLY_LAYER_COUNT, _WIDTH = 6, 4, 512
_MAX_SEGMENT_FRAMES = 200
_RECORDINGS_PER_FILE = 1000
_MAX_DEVIATIONS = 6  # clips the last layers' few extreme states


@dataclass(frozen=True)
class TeacherOutput:
    recording: Recording  # trimmed
    targets: NDArray[np.float16]  # (encoder frames, 2 * TARGET_DIM)
    mean: NDArray[np.float16]  # of the early layers' unprojected states, over the speech


def _split_at_pauses(samples: Samples) -> list[Samples]:
    """Splits long audio at energy minima, since the cost of attention is quadratic in length."""
    power = np.square(samples.reshape(-1, ENCODER_FRAME_SAMPLES)).sum(axis=1)
    split_points = [0]
    while len(power) - split_points[-1] > _MAX_SEGMENT_FRAMES:
        start = split_points[-1] + _MAX_SEGMENT_FRAMES // 2
        end = min(start + _MAX_SEGMENT_FRAMES // 2, len(power) - 25)
        split_points.append(start + int(power[start:end].argmin()))
    return [
        samples[start * ENCODER_FRAME_SAMPLES : end * ENCODER_FRAME_SAMPLES]
        for start, end in pairwise([*split_points, len(power)])
    ]


def _iter_states(recordings: Sequence[Recording]) -> Iterator[tuple[int, int, torch.Tensor]]:
    """Yields each segment's recording index, start frame and (encoder frames, 3072) states."""
    whisper = Whisper(TEACHER, range(1, _LAYER_COUNT + 1))

    def encode_segments(recording: Recording) -> list[NDArray[np.float32]]:
        return [*map(whisper.compute_states, _split_at_pauses(normalise_level(recording.samples)))]

    for index, segments in enumerate(map_in_threads(encode_segments, recordings)):
        start = 0
        for frames in map(torch.from_numpy, segments):
            layers = (frames[0::2] + frames[1::2]).reshape(-1, _LAYER_COUNT, _WIDTH)
            yield index, start, torch.nn.functional.layer_norm(layers, (_WIDTH,)).flatten(1)
            start += len(layers)


def _fit_projection(centred: list[torch.Tensor], includes_between_clip: bool) -> torch.Tensor:
    """Returns a partially whitening PCA projection.

    If `includes_between_clip`, between-clip variance weighs as much as frame variance. Otherwise it
    is removed.
    """
    frames = torch.cat(centred)[::2]
    scale = frames.std(dim=0)
    if includes_between_clip:
        groups = [frames, torch.stack([clip.mean(dim=0) for clip in centred])]
    else:
        groups = [torch.cat([clip - clip.mean(dim=0) for clip in centred])[::2]]
    covariances = [torch.cov((rows / scale).T) for rows in groups]
    eigenvalues, eigenvectors = torch.linalg.eigh(
        sum(covariance / covariance.trace() for covariance in covariances)
    )
    basis = (eigenvectors * eigenvalues.clamp(1e-9) ** -0.25)[:, -TARGET_DIM:] / scale[:, None]
    return basis / (frames @ basis).std()


class Teacher:
    """Computes targets: Whisper's states less their mean at each position, projected by PCA."""

    def __init__(self, recordings: Sequence[Recording], work_directory: Path) -> None:
        """Fits the projections to `recordings`, unless `work_directory` already contains them."""
        self._directory = work_directory / "teacher"
        self._directory.mkdir(exist_ok=True)
        path = self._directory / "directions.pt"
        if not path.exists():
            with replace_atomically(path) as temporary:
                torch.save(
                    self._fit_projections([recording.trim() for recording in recordings]), temporary
                )
        self._position_means, self._style_projection, self._content_projection = torch.load(path)

    @staticmethod
    def _fit_projections(
        recordings: list[Recording],
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        segments = [states for _, _, states in _iter_states(recordings)]
        global_mean = torch.cat(segments).mean(dim=0)
        sums, counts = (
            global_mean.repeat(_MAX_SEGMENT_FRAMES, 1),
            torch.ones(_MAX_SEGMENT_FRAMES, 1),
        )
        for segment in segments:
            sums[: len(segment)] += segment
            counts[: len(segment)] += 1
        position_means, split = sums / counts, _EARLY_LAYER_COUNT * _WIDTH
        centred = [segment - position_means[: len(segment)] for segment in segments]
        early = _fit_projection(
            [states[:, :split] for states in centred], includes_between_clip=True
        )
        late = _fit_projection(
            [states[:, split:] for states in centred], includes_between_clip=False
        )
        return position_means, early, late

    def _write_targets(self, recordings: Sequence[Recording], path: Path) -> None:
        targets = [
            np.zeros((len(recording.pcm) // ENCODER_FRAME_SAMPLES, 2 * TARGET_DIM), np.float16)
            for recording in recordings
        ]
        means = torch.zeros(len(recordings), len(self._style_projection))
        for index, start, states in _iter_states(recordings):
            centred = states - self._position_means[: len(states)]
            early, late = centred.split(len(self._style_projection), dim=1)
            projected = torch.cat(
                [early @ self._style_projection, late @ self._content_projection], dim=1
            )
            targets[index][start:][: len(states)] = (
                projected.clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS).half().numpy()
            )
            is_speech = torch.from_numpy(
                recordings[index].speech.reshape(-1, SUBSAMPLING_FACTOR).any(axis=1)
            )
            means[index] += early[is_speech[start:][: len(states)]].sum(dim=0) / is_speech.sum()
        np.save(path.with_suffix(".means.npy"), means.half().numpy())
        with replace_atomically(path) as temporary:
            np.save(temporary, np.concatenate(targets))

    def compute_targets(self, corpus: Sequence[Recording]) -> list[TeacherOutput]:
        """Returns each recording's targets, which are cached and memory-mapped."""
        outputs: list[TeacherOutput] = []
        for start in range(0, len(corpus), _RECORDINGS_PER_FILE):
            chunk = [recording.trim() for recording in corpus[start : start + _RECORDINGS_PER_FILE]]
            path = self._directory / f"{corpus[0].corpus}-{start}.npy"
            if not path.exists():
                self._write_targets(chunk, path)
            split_points = np.cumsum(
                [len(recording.pcm) // ENCODER_FRAME_SAMPLES for recording in chunk]
            )[:-1]
            targets = np.split(np.asarray(np.load(path, mmap_mode="r")), split_points)
            means = np.load(path.with_suffix(".means.npy"))
            outputs += map(TeacherOutput, chunk, targets, means, strict=True)
        return outputs
