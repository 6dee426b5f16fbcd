"""Cepstral features and vocal tract length normalisation (VTLN)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from yeanay import _core
from yeanay._core import RATE, Error
from yeanay.asr.gaussians import Gaussians, compute_moments
from yeanay.asr.types import Rows
from yeanay.audio import Audio, Samples, read_blocks

WINDOW_MS, COEFFICIENTS = 30, 13
HOP_MS, FAST_HOP_MS = 15.0, 10.0
MAX_CLIP_SECONDS = 600

_MEL_BANDS = 26
_C0_PER_DB = _MEL_BANDS**0.5 * np.log(10) / 10
_MUTED_DB = -90  # in a mel band; far below the rounding noise of 16-bit audio
_MIN_LEVEL_RANGE_DB = 6

_WARPS = 1.025 ** np.arange(-10, 13)
_UNWARPED_INDEX = 10
_PROBE_SECONDS = 30
_WARP_GAUSSIANS = 64
_WARP_PENALTY = 0.5  # in log likelihood, per squared step from 1


def read_samples(audio: Audio, sample_rate: float | None) -> Samples:
    """Returns mono samples at 16 kHz."""
    sample_rate, blocks = read_blocks(audio, sample_rate)
    chunks, sample_count = [np.zeros(0, np.float32)], 0
    for chunk in blocks:
        chunks.append(chunk)
        if (sample_count := sample_count + len(chunk)) > MAX_CLIP_SECONDS * sample_rate:
            raise Error(
                f"longer than the limit of {MAX_CLIP_SECONDS} s for one utterance; "
                "split it with the manifest's start and end columns"
            )
    samples = np.concatenate(chunks)
    return samples if sample_rate == RATE else _core.resample(samples, sample_rate)


def compute_cepstra(samples: Samples, warp: float = 1, hop_ms: float = HOP_MS) -> Rows:
    """Returns unnormalised MFCCs 0 to 12. Digital silence is replaced by the clip's background."""
    rows = _core.mfcc(
        samples, RATE, WINDOW_MS, hop_ms, COEFFICIENTS, 0.97, _MEL_BANDS, 20, 7200, warp
    )
    is_muted = rows[:, 0] < _MUTED_DB * _C0_PER_DB
    if is_muted.any() and len(audible := rows[~is_muted]):
        rows[is_muted] = audible[audible[:, 0] <= np.quantile(audible[:, 0], 0.1)].mean(0)
    return rows


def is_steady(rows: Rows) -> bool:
    """Whether the level varies too little for speech, which mean normalisation would conceal."""
    return not len(rows) or bool(np.ptp(rows[:, 0]) < _MIN_LEVEL_RANGE_DB * _C0_PER_DB)


def convert_frame_to_seconds(frame: int, hop_ms: float) -> float:
    """Returns the start of `frame`: the midpoint between its centre and the previous frame's."""
    return (frame * hop_ms + (WINDOW_MS - hop_ms) / 2) / 1000


def estimate_speech_seconds(samples: Samples) -> float:
    """Estimates the duration of speech from frame energy."""
    levels = compute_cepstra(samples)[:, 0]
    threshold = np.quantile(levels, [0.05, 0.95]).mean() if len(levels) else 0
    return float((levels > threshold).sum()) * HOP_MS / 1000


def compute_warp_probe(utterances: Iterable[Samples]) -> Rows:
    """Returns standardised cepstra of shape (warps, frames, coefficients).

    They cover the louder half of the speaker's first `_PROBE_SECONDS` of audio.
    """
    chunks, remaining_samples = [np.zeros(0, np.float32)], _PROBE_SECONDS * RATE
    for samples in utterances:
        chunks.append(samples[:remaining_samples])
        if (remaining_samples := remaining_samples - len(samples)) <= 0:
            break
    windows = np.concatenate(chunks)
    window_samples = WINDOW_MS * RATE // 1000
    levels = compute_cepstra(windows, hop_ms=WINDOW_MS)[:, 0]
    loud = windows[: len(levels) * window_samples].reshape(-1, window_samples)[
        np.argsort(levels)[len(levels) // 2 :]
    ]
    rows = np.array([compute_cepstra(loud.ravel(), warp, WINDOW_MS) for warp in _WARPS])
    if not len(loud):
        return rows
    return (rows - rows.mean(1, keepdims=True)) / (rows.std(1, keepdims=True) + 1e-3)


@dataclass(frozen=True, eq=False)
class Warper:
    """VTLN: chooses the warp factor that maximises a probe's likelihood under one mixture.

    It needs no transcript, so it also applies to the first decoding pass.
    """

    mixture: Gaussians

    def _choose_warp_index(self, rows: Rows) -> int:
        scores = self.mixture.core.score(rows.reshape(-1, COEFFICIENTS), np.zeros(1, np.int32))
        penalties = _WARP_PENALTY * (np.arange(len(_WARPS)) - _UNWARPED_INDEX) ** 2
        return int(np.argmax(scores.reshape(rows.shape[:2]).sum(1) - penalties))

    def estimate_warp(self, rows: Rows) -> float:
        return float(_WARPS[self._choose_warp_index(rows)])

    @classmethod
    def fit(cls, probes: Sequence[Rows]) -> "Warper":
        frames = np.concatenate([rows[_UNWARPED_INDEX] for rows in probes])
        mixture = Gaussians.from_moments(compute_moments(frames)[None])
        occupancies = np.zeros(len(frames), _core.VISIT)
        occupancies["frame"], occupancies["weight"] = np.arange(len(frames)), 1
        for iteration in range(18):
            if iteration % 2 == 0:
                mixture = mixture.split(np.array([min(_WARP_GAUSSIANS, len(frames) // 50)]))
            if iteration in (10, 13, 16):
                frames = np.concatenate(
                    [rows[cls(mixture)._choose_warp_index(rows)] for rows in probes]
                )
            sums = mixture.allocate_sums()
            mixture.core.accumulate(frames, occupancies, sums)
            mixture = mixture.reestimate(sums)
        return cls(mixture)
