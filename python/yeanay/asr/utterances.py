"""Training utterances as features, grouped by speaker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from yeanay._core import PHONE_STATES, RATE, Error
from yeanay.asr.acoustic_model import Frames, FrontEnd
from yeanay.asr.frontend import (
    FAST_HOP_MS,
    HOP_MS,
    Warper,
    compute_warp_probe,
    estimate_speech_seconds,
    is_steady,
)
from yeanay.asr.hmm import UNALIGNED_MESSAGE, Pronunciations
from yeanay.asr.reader import ClipReader
from yeanay.asr.types import Rows
from yeanay.audio import Samples
from yeanay.audio.augmentation import resample_to_speed
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress

Report = Callable[[str], object]

MAX_TRAINING_SECONDS = 60  # a flat start fails to align longer clips
_MAX_VTLN_SPEAKERS = 100  # enough to fit the warper
_SPEAKING_RATE_CLIPS, _FAST_PHONE_SECONDS = 60, 0.08
_HELD_OUT_FRACTION, _MAX_HELD_OUT_CLIPS = 1 / 7, 300


@dataclass(frozen=True, eq=False)
class Utterance:
    """An utterance, or a copy of it at another speed."""

    index: int  # among the clips
    name: str
    words: list[Pronunciations]
    frames: Frames  # mean-normalised


@dataclass(frozen=True, eq=False)
class Speaker:
    """Utterances that share a speaker and a speed, and so an fMLLR transform."""

    utterances: list[Utterance]
    is_perturbed: bool
    held_out: bool


def fit_warper(reader: ClipReader, groups: Sequence[list[int]]) -> Warper | None:
    """Fits VTLN, or returns None if no clip has audio."""
    selected = groups[:: -(-len(groups) // _MAX_VTLN_SPEAKERS)]
    probes = list(
        map_in_threads(
            lambda group: compute_warp_probe(samples for _, samples in reader.iter_samples(group)),
            selected,
        )
    )
    return Warper.fit(probes) if any(rows.size for rows in probes) else None


def iter_interleaved_samples(reader: ClipReader, groups: Sequence[list[int]]) -> Iterator[Samples]:
    """Yields the clips of all speakers in round-robin order."""
    indices = (
        index
        for round_indices in zip_longest(*groups)
        for index in round_indices
        if index is not None
    )
    return (samples for _, samples in reader.iter_samples([*indices]))


def choose_hop(reader: ClipReader, words: dict[int, list[Pronunciations]]) -> float:
    """Returns the frame shift in ms. A phone spans 3 frames or more, so fast speech needs less."""
    indices = list(words)[:: -(-len(words) // _SPEAKING_RATE_CLIPS)]
    phone_durations = [
        estimate_speech_seconds(samples) / _count_phones(words[index])
        for index, samples in reader.iter_samples(indices)
    ]
    return (
        FAST_HOP_MS
        if phone_durations and np.median(phone_durations) < _FAST_PHONE_SECONDS
        else HOP_MS
    )


def _count_phones(words: list[Pronunciations]) -> int:
    return sum(min(len(variant) for variant, _ in word) for word in words)


def select_held_out_clips(groups: Sequence[list[int]]) -> set[int]:
    """Holds out evenly spaced speakers, or evenly spaced clips if there are under four speakers."""
    clips = [index for group in groups for index in group]
    if len(groups) < 4:
        groups = [[index] for index in clips]
    fraction = min(_HELD_OUT_FRACTION, _MAX_HELD_OUT_CLIPS / len(clips))
    count = max(round(fraction * len(groups)), 1)
    selected = ((np.arange(count) + 0.5) * len(groups) / count).astype(int)
    held_out = {index for group_index in selected for index in groups[group_index]}
    if len(held_out) > len(clips) / 3:
        return set(clips[3::7])
    return held_out


def read_speakers(
    reader: ClipReader,
    groups: Sequence[list[int]],
    words: dict[int, list[Pronunciations]],
    speeds: Sequence[float],
    front_end: FrontEnd,
    held_out: set[int],
) -> list[Speaker]:
    """Computes the features of each group. Unusable clips are recorded in `reader.errors`."""

    def read_group(group: list[int]) -> list[list[Utterance]]:
        versions: dict[float, dict[int, Frames]] = {speed: {} for speed in (1, *speeds)}
        for index, samples, warp in reader.iter_with_warp(group, front_end.warper):
            frames = front_end.compute_frames(samples, warp)
            if reason := _find_rejection_reason(len(samples) / RATE, frames.rows, words[index]):
                reader.reject(index, reason)
                continue
            # Only held-out speech is decoded, so the rest does not need Whisper's large states.
            versions[1][index] = (
                frames if index in held_out else frames._replace(whisper_states=None)
            )
            for speed in speeds:
                versions[speed][index] = front_end.compute_frames(
                    resample_to_speed(samples, speed), warp
                )._replace(whisper_states=None)
        return [
            [
                Utterance(index, reader.format_clip_name(index), words[index], frames)
                for index, frames in zip(
                    frames_by_clip, front_end.subtract_mean([*frames_by_clip.values()]), strict=True
                )
            ]
            for frames_by_clip in versions.values()
            if frames_by_clip
        ]

    speakers: list[Speaker] = []
    for versions in track_progress(
        map_in_threads(read_group, groups), "Reading the audio", len(groups)
    ):
        for version, utterances in enumerate(versions):
            for is_held_out in (False, True):
                if subset := [
                    utterance
                    for utterance in utterances
                    if (utterance.index in held_out) == is_held_out
                ]:
                    speakers.append(Speaker(subset, version > 0, is_held_out))
    if all(speaker.held_out for speaker in speakers):
        first_error = next(iter(reader.errors.values()), "all clips are held out for tuning")
        raise Error(f"no utterance is left to train on; {first_error}")
    return speakers


def _find_rejection_reason(seconds: float, rows: Rows, words: list[Pronunciations]) -> str | None:
    if seconds > MAX_TRAINING_SECONDS:
        return f"{seconds:.1f} s exceeds the training limit of {MAX_TRAINING_SECONDS} s; split it"
    return (
        UNALIGNED_MESSAGE
        if is_steady(rows) or len(rows) < PHONE_STATES * _count_phones(words)
        else None
    )
