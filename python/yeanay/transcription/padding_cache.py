"""Computes the attention keys and values of Whisper's padding; see cpp/src/whisper."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from yeanay._core import RATE
from yeanay.audio import Samples, augmentation, read
from yeanay.audio.demo_words import SLOT_SECONDS, WORDS, WORDS_FILE
from yeanay.transcription.checkpoint import HEAD_DIM
from yeanay.transcription.quantization import LANES, Floats, Tensors, pad_to_lanes

# An utterance attends to single cached positions up to the next tier's start, and to that tier's
# clusters from there on. The core encodes at least 48 positions, which cover a calibration clip.
TIER_STARTS = (96, 160, 256, 384, 512, 768, 1024)
CLUSTER_COUNT = 96
_KMEANS_ITERATIONS = 6
_SPEECH_SAMPLES, _MARGIN_SAMPLES = RATE // 2, RATE // 5


def make_calibration_clips() -> list[Samples]:
    """Returns half-second pieces of the demo's synthetic speech, each in a simulated room."""
    random = np.random.default_rng(0)
    clips = []
    samples, slot_length = read(WORDS_FILE)[0], int(SLOT_SECONDS * RATE)
    for slot in range(len(WORDS)):
        words = samples[slot * slot_length : (slot + 1) * slot_length]
        onset = int(np.argmax(np.abs(words) > 0.1 * np.abs(words).max()))
        clip = np.pad(words[onset : onset + _SPEECH_SAMPLES], _MARGIN_SAMPLES)
        room = augmentation.simulate_room_response(random, random.uniform(0.15, 0.45), 6)
        noise = random.standard_normal(len(clip), np.float32)
        clip = augmentation.apply_filter(clip, room)
        clips.append(augmentation.add_noise(clip, noise, random.uniform(20, 45)))
    return clips


def make_padding_cache(key_values: Iterable[Floats]) -> Tensors:
    """Averages the clips' (blocks, positions, 2 * dim) keys and values, and clusters them."""
    total: Floats = np.zeros(1, np.float32)
    clip_count = 0
    for clip_key_values in key_values:
        total, clip_count = total + clip_key_values, clip_count + 1
    block_count, position_count, _ = total.shape
    mean = (total / clip_count).reshape(block_count, position_count, 2, -1, HEAD_DIM)
    keys, values = np.ascontiguousarray(mean.transpose(2, 0, 3, 1, 4))
    tensors = _pack_table("positions", keys, values, np.ones(keys.shape[:3], np.float32))
    for start in TIER_STARTS:
        blocks = map(_cluster_positions, keys[:, :, start:], values[:, :, start:])
        tensors |= _pack_table(f"tiers.{start}", *map(np.stack, zip(*blocks, strict=True)))
    return tensors


def _cluster_positions(keys: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """K-means over each head's keys. Returns the clusters' mean keys, mean values and sizes."""
    centers = keys[:, np.linspace(0, keys.shape[1] - 1, CLUSTER_COUNT).astype(int)]
    for _ in range(_KMEANS_ITERATIONS):
        affinities = keys @ centers.transpose(0, 2, 1) - np.square(centers).sum(2)[:, None] / 2
        is_member = affinities.argmax(axis=2)[:, None] == np.arange(CLUSTER_COUNT)[:, None]
        sizes = is_member.sum(axis=2, dtype=np.float32)
        weights = is_member / np.maximum(sizes, 1)[..., None]
        centers = weights @ keys
    return centers, weights @ values, sizes


def _pack_table(name: str, keys: Floats, values: Floats, sizes: NDArray[np.float32]) -> Tensors:
    """Packs (blocks, heads, positions, ...) arrays in the layout of `KeyValues`."""
    keys, values, sizes = (pad_to_lanes(array, axis=2) for array in (keys, values, sizes))
    return {
        f"{name}.keys": keys.reshape(*keys.shape[:2], -1, LANES, HEAD_DIM).swapaxes(3, 4),
        f"{name}.values": values,
        f"{name}.log_counts": np.log(np.maximum(sizes, np.float32(1e-30))),
    }
