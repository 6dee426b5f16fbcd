"""Model-labelled speech frames: Silero VAD on the clean recordings, refined by energy."""

from importlib.metadata import distribution

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from scipy import ndimage

LABEL_FRAME_SAMPLES = 160  # 10 ms
_CHUNK_SAMPLES, _CONTEXT_SAMPLES = 512, 64  # per call of Silero's 16 kHz model
_LEAD_SAMPLES = 8 * _CHUNK_SAMPLES  # silence before a clip, to initialise the state


def load_silero() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    return onnxruntime.InferenceSession(str(path), options)


def compute_silero_probabilities(
    vad: onnxruntime.InferenceSession, batch: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Maps (clips, samples) at 16 kHz to speech probabilities of (clips, chunks of 32 ms)."""
    padded = np.pad(batch, ((0, 0), (_CONTEXT_SAMPLES, -batch.shape[1] % _CHUNK_SAMPLES)))
    state = np.zeros((2, len(batch), 128), np.float32)
    sample_rate = np.array(16000)
    columns = []
    for start in range(0, padded.shape[1] - _CONTEXT_SAMPLES, _CHUNK_SAMPLES):
        chunk = padded[:, start : start + _CONTEXT_SAMPLES + _CHUNK_SAMPLES]
        column, state = vad.run(None, {"input": chunk, "state": state, "sr": sample_rate})
        columns.append(column)
    return np.concatenate(columns, axis=1)


def compute_speech_labels(clips: list[NDArray[np.float32]]) -> list[NDArray[np.bool_]]:
    """Returns each clip's speech mask, with one flag per 10 ms."""
    vad = load_silero()
    labels: dict[int, NDArray[np.bool_]] = {}
    order = np.argsort([len(clip) for clip in clips])
    for group in np.array_split(order, len(order) // 64 + 1):
        batch = np.zeros(
            (len(group), _LEAD_SAMPLES + len(clips[group[-1]]) + 2 * _CHUNK_SAMPLES), np.float32
        )
        for row, index in zip(batch, group, strict=True):
            clip = clips[index]
            row[_LEAD_SAMPLES : _LEAD_SAMPLES + len(clip)] = (
                0.5 * clip / (np.abs(clip).max() + 1e-9)
            )
        for probabilities, index in zip(
            compute_silero_probabilities(vad, batch), group, strict=True
        ):
            labels[int(index)] = _refine_boundaries(probabilities, clips[index])
    return [labels[index] for index in range(len(clips))]


def _refine_boundaries(
    probabilities: NDArray[np.float32], clip: NDArray[np.float32]
) -> NDArray[np.bool_]:
    """Silero's onsets and offsets are late, so frame energy sets the boundaries within its
    spans.
    """
    frames = clip[: len(clip) // LABEL_FRAME_SAMPLES * LABEL_FRAME_SAMPLES].reshape(
        -1, LABEL_FRAME_SAMPLES
    )
    decibels = 10 * np.log10(ndimage.uniform_filter1d(frames.var(axis=1), 3).clip(1e-12))
    is_detected = (
        probabilities[
            (_LEAD_SAMPLES + np.arange(len(frames)) * LABEL_FRAME_SAMPLES) // _CHUNK_SAMPLES
        ]
        > 0.4
    )
    is_near_speech = ndimage.maximum_filter1d(is_detected, 9, origin=-4)
    peak_db = decibels.max()
    is_loud = decibels > np.clip(np.percentile(decibels, 5) + 5, peak_db - 45, peak_db - 25)
    speech = np.pad(is_near_speech & is_loud, 25)
    speech = ndimage.binary_closing(ndimage.binary_opening(speech, np.ones(3)), np.ones(25))
    return np.asarray(speech[25:-25])
