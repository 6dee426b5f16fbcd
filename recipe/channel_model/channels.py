"""Simulated rooms and microphones: those that enrollment anticipates, and others to test it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from recipe.backgrounds import load_rooms
from recipe.sources import Directories
from yeanay._core import RATE
from yeanay.audio import Samples
from yeanay.audio.augmentation import (
    add_noise,
    apply_filter,
    generate_coloured_noise,
    sample_microphone_curve,
    simulate_room_response,
)

type Channel = Callable[[Samples], Samples]
type Curve = NDArray[np.float64]  # as `apply_filter` takes it

_FREQUENCIES_HZ = np.linspace(1, RATE / 2, 512)
# Speaker embeddings depend more on a channel's frequency response than on its reverberation. A
# boost and a cut at each of these frequencies approximately span the smooth responses.
_EQUALIZER_HZ, _EQUALIZER_DB = (150, 350, 750, 1500, 3000, 6000), 10


def _make_peak_curve(hz: float, gain_db: float, octaves: float) -> Curve:
    return 10 ** (gain_db / 20 * np.exp(-0.5 * (np.log2(_FREQUENCIES_HZ / hz) / octaves) ** 2))


def _sample_telephone_curve(rng: np.random.Generator) -> Curve:
    low_hz, high_hz = rng.uniform(200, 400), rng.uniform(3200, 3800)
    low_order, high_order = rng.uniform(2, 8), rng.uniform(8, 40)
    return 1 / np.sqrt(
        (1 + (low_hz / _FREQUENCIES_HZ) ** (2 * low_order))
        * (1 + (_FREQUENCIES_HZ / high_hz) ** (2 * high_order))
    )


def _add_coloured_noise(rng: np.random.Generator, snr_db: float, clip: Samples) -> Samples:
    return add_noise(clip, generate_coloured_noise(rng, len(clip)), snr_db)


def _sample_rooms(rng: np.random.Generator) -> list[Channel]:
    """Returns a simulated room with a flat response, a bright one and a dark one."""
    return [
        partial(
            apply_filter,
            room_response=simulate_room_response(rng, rng.uniform(0.3, 0.9), rng.uniform(-12, -2)),
            curve=curve,
        )
        for curve in (None, _make_peak_curve(2500, 15, 1.3), _make_peak_curve(400, 15, 1.3))
    ]


def sample_anticipated_channels(rng: np.random.Generator) -> list[Channel]:
    """Returns one channel of each kind whose effect on an embedding the model predicts."""
    return [
        partial(apply_filter, curve=_sample_telephone_curve(rng)),
        *_sample_rooms(rng),
        partial(_add_coloured_noise, rng, rng.uniform(8, 18)),
        *(
            partial(apply_filter, curve=_make_peak_curve(hz, gain_db, 0.6))
            for hz in _EQUALIZER_HZ
            for gain_db in (_EQUALIZER_DB, -_EQUALIZER_DB)
        ),
    ]


class TestChannelSampler:
    """Draws telephone bands, measured rooms and microphones, for calibration."""

    def __init__(self, directories: Directories, rng: np.random.Generator) -> None:
        self._rng, self._responses = rng, load_rooms(directories, "Residential/**/*.wav")

    def sample(self) -> list[Channel]:
        """Returns a telephone band, a measured room, a random microphone, and three more rooms.

        The last are of the anticipated kinds, in which a gain raises impostors' scores the most.
        """
        rng = self._rng
        measured_response = self._responses[rng.integers(len(self._responses))]
        response = simulate_room_response(rng, rng.uniform(0.2, 0.8), rng.uniform(-10, 10))
        curve, snr_db = sample_microphone_curve(rng, 5), rng.uniform(15, 50)
        return [
            partial(apply_filter, curve=_sample_telephone_curve(rng)),
            partial(apply_filter, room_response=measured_response),
            lambda clip: _add_coloured_noise(rng, snr_db, apply_filter(clip, response, curve)),
            *_sample_rooms(rng),
        ]
