"""Continuous machine noise, which is synthesised or derived from a few recordings.

The networks memorise a few recordings, and then take any other engine for speech. Each sound
therefore has its own speed contour and resonances.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from recipe import sounds
from yeanay._core import RATE
from yeanay.audio import Samples
from yeanay.audio.augmentation import (
    add_noise,
    apply_filter,
    generate_coloured_noise,
    sample_microphone_curve,
    simulate_room_response,
)

_LENGTH, _CONTROL_RATE_HZ = 8 * RATE, 100

type Contour = NDArray[np.float64]


def _sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _sample_throttle(rng: np.random.Generator) -> Contour:
    """Returns a value in about [0, 1] for each sample: smoothed steps, and a slight wobble."""
    count = _LENGTH * _CONTROL_RATE_HZ // RATE
    step_indices = np.cumsum(rng.random(count) < rng.choice([0, 0.01, 0.02, 0.04]))
    steps = rng.beta(0.6, 0.6, count + 1)[step_indices]
    wobble = ndimage.gaussian_filter1d(rng.normal(0, rng.uniform(0, 0.25), count), 4)
    throttle = ndimage.gaussian_filter1d(steps, rng.uniform(3, 25)) + wobble
    return np.interp(np.linspace(0, count - 1, _LENGTH), np.arange(count), throttle)


def _sample_resonances(rng: np.random.Generator) -> NDArray[np.float64]:
    """Returns a `curve` for `apply_filter`, with peaks that resemble formants."""
    knots_db = rng.normal(0, rng.uniform(1, 7), 18)
    positions = np.linspace(0, 1, 512) ** 0.5 * (len(knots_db) - 1)
    gains_db = np.interp(positions, np.arange(len(knots_db)), knots_db)
    return sample_microphone_curve(rng, 4) * 10 ** (gains_db / 20)


def _synthesize_engine(rng: np.random.Generator, throttle: Contour) -> Samples:
    """Returns a piston engine, a rotor or a gearbox: irregular pulses, and noise that they gate."""
    idle_hz = _sample_log_uniform(
        rng, *((5, 30), (30, 130), (30, 130), (130, 500))[rng.integers(4)]
    )
    cycles = np.cumsum(idle_hz * 2 ** (rng.uniform(0, 2) * throttle)) / RATE
    indices, phases = cycles.astype(int), cycles % 1
    gains = np.exp(rng.normal(0, rng.uniform(0.02, 0.5), indices[-1] + 1))[indices]
    pulses = gains * np.exp(-phases * _sample_log_uniform(rng, 2, 40))
    # The first difference makes the spectrum as bright as a chainsaw's.
    tone = signal.lfilter([1, -rng.choice([0, 0.7, 0.95, 0.95])], 1, pulses - pulses.mean())
    noise = generate_coloured_noise(rng, _LENGTH) * (pulses + rng.uniform(0, 0.6))
    return add_noise(tone.astype(np.float32), noise.astype(np.float32), rng.uniform(-12, 18))


def _warp_recording(recording: Samples, rng: np.random.Generator, throttle: Contour) -> Samples:
    """Returns `recording`, looped at a speed that follows `throttle`."""
    speeds = 2 ** (rng.uniform(-0.4, 0.3) + rng.uniform(0, 0.8) * (throttle - 0.5))
    positions = (rng.integers(len(recording)) + np.cumsum(speeds)) % len(recording)
    return np.interp(positions, np.arange(len(recording)), recording).astype(np.float32)


def synthesize_machine(recordings: Sequence[Samples], rng: np.random.Generator) -> Samples:
    """Returns 8 s of a machine. `recordings` are steady noises, one of which it may use."""
    throttle = _sample_throttle(rng)
    if recordings and rng.random() < 0.45:
        sound = _warp_recording(recordings[int(rng.integers(len(recordings)))], rng, throttle)
    else:
        sound = _synthesize_engine(rng, throttle)
    if rng.random() < 0.25:
        sound = add_noise(sound, sounds.synthesize_hum(rng, _LENGTH), rng.uniform(-3, 15))
    sound = sound * (10 ** (rng.uniform(0, 14) * throttle / 20)).astype(np.float32)
    if rng.random() < 0.2:  # an overloaded microphone
        sound = np.tanh(rng.uniform(0.3, 2) * sound / sound.std())
    room = simulate_room_response(rng, rng.uniform(0.1, 0.6), rng.uniform(-5, 15))
    return apply_filter(sound, room, _sample_resonances(rng))
