"""Offline speech segmentation, with the VAD or the method of Philippsen et al. (§3.1)."""

import numpy as np
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.audio import Audio
from yeanay.listening.features import compute_frame_times, feature_names, features
from yeanay.listening.vad import find_runs, segment_speech

Mask = NDArray[np.bool_]
FloatArray = NDArray[np.float64]

_PITCH_RANGE_HZ = 50, 500
# The paper gives none of these values. The first three come from a grid search on clips of EmoDB,
# CREMA-D, BanglaSER and the training splits of AN4 and speechocean762, mixed with recorded noise
# and labelled by their energy.
_MIN_CEPSTRAL_PEAK = 0.12  # white noise stays below 0.1
_MIN_RUN_FRAMES = 2
_MIN_GAP_FRAMES = 16  # 340 ms: longer scores better, but utterances 0.5 s apart must stay separate
# The authors removed false positives by hand. These thresholds reject silence and steady noise.
_MIN_LOG_ENERGY = -21.0  # silence from a lossy codec can be perfectly periodic
_NOISE_FLOOR_MARGIN = 0.7  # 3 dB in log energy; rejects a periodic buzz
_NOISE_FLOOR_PERCENTILE = 5
_MAX_EM_ITERATIONS = 50


def speech(
    audio: Audio, rate: float | None = None, method: str = "gate", *, log_energy: bool = False
) -> list[tuple[float, float]]:
    """Finds the speech segments of a recording.

    Args:
        audio: A path, an `Excerpt`, or an array of shape (samples,) or (samples, channels).
        rate: The sample rate of an array in Hz. A file's own sample rate takes precedence.
        method: "gate" for the voice activity detector, or "paper" to cluster all frames of the
            recording by periodicity. With "gate", a pause of 0.25 s ends a segment, and speech
            that is 25 dB below other speech within 15 s is ignored as background.
        log_energy: Whether the method "paper" also clusters by log energy.

    Returns:
        The (start, end) of each segment, in seconds.

    Raises:
        Error: The audio is unreadable, `method` is unknown, or `log_energy` is set for "gate".
    """
    if method == "paper":
        return _segment_by_periodicity(audio, rate, log_energy)
    if method != "gate":
        raise Error(f"method must be 'gate' or 'paper', got {method!r}")
    if log_energy:
        raise Error("log_energy requires method='paper', got method='gate'")
    return segment_speech(audio, rate)


def _segment_by_periodicity(
    audio: Audio, sample_rate: float | None, use_energy: bool
) -> list[tuple[float, float]]:
    tracks = dict(zip(feature_names("paper"), features(audio, sample_rate, "paper").T, strict=True))
    energy, pitch, periodicity = tracks["log_energy"], tracks["pitch"], tracks["cepstrum_maximum"]
    audible = energy > _MIN_LOG_ENERGY
    if not audible.any():
        return []
    voiced = (
        (periodicity > _MIN_CEPSTRAL_PEAK)
        & (pitch > _PITCH_RANGE_HZ[0])  # a peak at the limit means that the pitch is out of range
        & (pitch < _PITCH_RANGE_HZ[1])
        & (energy > np.percentile(energy, _NOISE_FLOOR_PERCENTILE) + _NOISE_FLOOR_MARGIN)
        & audible
    )
    initial_mask = _smooth_mask(voiced) & audible
    dimensions = [periodicity, tracks["cepstrum_variance"], *([energy] if use_energy else [])]
    points = np.stack(dimensions, 1, dtype=float)
    speech_mask = audible.copy()
    speech_mask[audible] = fit_two_gaussians(points[audible], initial_mask[audible])
    centres = compute_frame_times(len(energy) + 1, "paper")
    boundaries = centres - (centres[1] - centres[0]) / 2
    return [
        (round(float(boundaries[start]), 6), round(float(boundaries[end]), 6))
        for start, end in find_runs(_smooth_mask(speech_mask))
        if initial_mask[start:end].any()  # EM finds two clusters even in pure noise
    ]


def fit_two_gaussians(points: FloatArray, initial_mask: Mask) -> Mask:
    """Fits a mixture of two full-covariance Gaussians by expectation-maximisation (EM).

    Args:
        points: Shape (points, dimensions).
        initial_mask: The initial assignment of the points to the two components.

    Returns:
        True for the points of the component with the higher mean in the first dimension; or
        `initial_mask`, if a component has too few points to estimate its covariance.
    """
    min_point_count = 2 * points.shape[1]
    if min(initial_mask.sum(), (~initial_mask).sum()) < min_point_count:
        return initial_mask
    points = (points - points.mean(0)) / (points.std(0) + 1e-12)
    responsibilities, previous_mean = np.array([~initial_mask, initial_mask], float), -np.inf
    for _ in range(_MAX_EM_ITERATIONS):
        log_joint = np.array([_compute_log_joint(points, weights) for weights in responsibilities])
        log_likelihood = np.logaddexp(*log_joint)
        responsibilities = np.exp(log_joint - log_likelihood)
        has_converged = log_likelihood.mean() - previous_mean < 1e-4
        if has_converged or responsibilities.sum(1).min() < min_point_count:
            break
        previous_mean = log_likelihood.mean()
    component = np.argmax(responsibilities @ points[:, 0] / (responsibilities.sum(1) + 1e-12))
    return responsibilities[component] > 0.5


def _compute_log_joint(points: FloatArray, weights: FloatArray) -> FloatArray:
    """Fits a Gaussian to the weighted points; returns log(prior * density) up to a constant."""
    total = weights.sum()
    centred = points - weights @ points / total
    covariance = (centred.T * weights) @ centred / total + 1e-4 * np.eye(points.shape[1])
    distances = np.einsum("ij,ij->i", centred @ np.linalg.inv(covariance), centred)
    return np.log(total / len(points)) - (np.linalg.slogdet(covariance)[1] + distances) / 2


def _smooth_mask(mask: Mask) -> Mask:
    """Applies a morphological opening (drops short runs), then a closing (fills short gaps)."""
    smoothed, previous_end = np.zeros_like(mask), -_MIN_GAP_FRAMES
    for start, end in find_runs(mask):
        if end - start >= _MIN_RUN_FRAMES:
            smoothed[previous_end if start - previous_end < _MIN_GAP_FRAMES else start : end] = True
            previous_end = end
    return smoothed
