"""Speaker embeddings of real speech, as recorded and through simulated channels."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recipe import phones
from recipe.channel_model.channels import Channel, TestChannelSampler, sample_anticipated_channels
from recipe.fine_tuning.corpora import CORPUS_LISTERS
from recipe.sources import Directories, read_resampled
from yeanay._core import RATE
from yeanay.audio import Audio
from yeanay.base.files import replace_atomically
from yeanay.listening.model import Model

_MAX_CLIP_SECONDS = 3
_FRAME_SECONDS, _CONTEXT_SECONDS = 0.04, 0.48  # as in cpp/src/listening/classifier.cpp
_MIN_CLIP_COUNT, _MAX_SPEAKER_COUNT = 7, 48

type Arrays = dict[str, NDArray[Any]]
type Row = tuple[int, NDArray[np.float32], NDArray[np.float64]]  # speaker, voices, seconds


# The number of clips from each corpus, none of them held out.
_TRAINING_CLIP_COUNTS = {
    "cremad": 350,
    "banglaser": 100,
    "emodb": 100,
    "mesd": 80,
    "children": 70,
    "speech-commands-30": 500,
    "common-voice-en-transcribed": 300,
}
# The maximum number of clips of each speaker, on whom nothing else is trained.
CALIBRATION_CLIP_COUNTS = {
    "cremad": 30,
    "speechocean": 10,
    "audio-mnist": 12,
    "speech-commands-30": 12,
}


def _embed_variants(
    model: Model, audio: Audio, channels: list[Channel]
) -> tuple[NDArray[np.float32], NDArray[np.float64]] | None:
    """Returns the embeddings and speech durations, or None if a variant has no speech."""
    clip = read_resampled(audio)[: _MAX_CLIP_SECONDS * RATE]
    descriptions = []
    for variant in (clip, *(channel(clip) for channel in channels)):
        gain = np.abs(clip).max() / (np.abs(variant).max() + 1e-9)
        descriptions.append(model.classify(variant * gain, RATE).description)
        if not len(descriptions[-1].voice):
            return None
    frame_counts = np.array([len(each.phones) for each in descriptions]) / len(phones.PHONES)
    voices = np.array([description.voice for description in descriptions])
    return voices, frame_counts * _FRAME_SECONDS - _CONTEXT_SECONDS


def _iter_training_rows(model: Model, directories: Directories) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for corpus, clip_count in _TRAINING_CLIP_COUNTS.items():
        clips = [
            audio
            for metadata, audio in CORPUS_LISTERS[corpus](directories)
            if not metadata.held_out
        ]
        for index in rng.permutation(len(clips))[:clip_count]:
            if row := _embed_variants(model, clips[index], sample_anticipated_channels(rng)):
                yield -1, *row


def _iter_calibration_rows(model: Model, directories: Directories, corpus: str) -> Iterator[Row]:
    rng, clips_by_speaker = np.random.default_rng(1), defaultdict(list)
    sampler = TestChannelSampler(directories, rng)
    for metadata, audio in CORPUS_LISTERS[corpus](directories):
        if metadata.held_out:
            clips_by_speaker[metadata.speaker].append(audio)
    speakers = [clips for clips in clips_by_speaker.values() if len(clips) >= _MIN_CLIP_COUNT]
    for speaker_index in np.sort(rng.permutation(len(speakers))[:_MAX_SPEAKER_COUNT]):
        clips = speakers[speaker_index]
        for index in rng.permutation(len(clips))[: CALIBRATION_CLIP_COUNTS[corpus]]:
            if row := _embed_variants(model, clips[index], sampler.sample()):
                yield int(speaker_index), *row


def _load_cached_rows(
    directories: Directories, name: str, iter_rows: Callable[[], Iterator[Row]]
) -> Arrays:
    path = directories.work / f"speakers-{name}.npz"
    if not path.exists():
        columns = map(np.array, zip(*iter_rows(), strict=True))
        arrays = dict(zip(("speaker", "voice", "seconds"), columns, strict=True))
        with replace_atomically(path) as temporary:
            np.savez(temporary, allow_pickle=False, **arrays)
    return dict(np.load(path))


def load_training_voices(model: Model, directories: Directories) -> NDArray[np.float32]:
    """Returns (clips, variants, dimensions): as recorded, then through each anticipated channel."""
    iter_rows = partial(_iter_training_rows, model, directories)
    return _load_cached_rows(directories, "training", iter_rows)["voice"]


def load_calibration_voices(model: Model, directories: Directories, corpus: str) -> Arrays:
    """Returns the arrays "speaker", "voice" and "seconds", with one row per clip.

    The second axis of the last two is the variant: as recorded, then through each test channel.
    """
    iter_rows = partial(_iter_calibration_rows, model, directories, corpus)
    return _load_cached_rows(directories, corpus, iter_rows)
