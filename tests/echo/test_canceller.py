"""The echo canceller's signal processing, on synthetic speech in a simulated room."""

import functools

import numpy as np
import pytest
from scipy import signal

from helpers.speech import RATE, join_clips, synthesize_speech
from yeanay import _core
from yeanay.audio.augmentation import simulate_room_response

SENTENCES = (
    "Now I will turn left and drive to the kitchen.",
    "Is this the object that you were looking for?",
    "Let me move a little closer and have another look.",
    "The door is closed, so I will wait until somebody opens it.",
)
NO_SAMPLES = np.zeros(0, np.float32)


@functools.cache
def make_playback():
    return join_clips(map(synthesize_speech, SENTENCES * 2), pause=0).astype(np.float32)


def make_echo(playback, delay=0.1, room_seed=0, drift_ppm=0):
    response = simulate_room_response(np.random.default_rng(room_seed), 0.3, 4)
    emitted = signal.sosfilt(signal.butter(2, (200, 6000), "band", fs=RATE, output="sos"), playback)
    if drift_ppm:
        fine = signal.resample_poly(emitted, 32, 1)
        times = 32 * np.arange(len(playback)) * (1 + drift_ppm / 1e6)
        emitted = np.interp(times, np.arange(len(fine)), fine)
    echo = np.pad(signal.oaconvolve(emitted, 0.3 * response), (round(delay * RATE), 0))
    return echo[: len(playback)]


def make_noise():
    return np.random.default_rng(1).normal(0, 1e-5, len(make_playback()))


def cancel(microphone, playback, canceller=None):
    canceller = canceller or _core.EchoCanceller()
    return np.concatenate([canceller.push(microphone, playback), canceller.flush()])


def compute_ratio_db(numerator, denominator, start, end=None):
    span = slice(round(start * RATE), end and round(end * RATE))
    return 20 * np.log10(np.linalg.norm(numerator[span]) / np.linalg.norm(denominator[span]))


def check_cancellation(echo, playback, start, min_db=30):
    """Checks the attenuation from `start` on, and that a word 10 dB below the echo is preserved.

    Suppression alone could achieve the former, but not both.
    """
    word = synthesize_speech("no", "en-gb+f3")
    near_end = np.zeros(len(echo))
    near_end[-3 * RATE :][: len(word)] = word * echo.std() / word.std() / 10**0.5
    output = cancel(echo + near_end + make_noise(), playback)
    word_time = len(echo) / RATE - 3
    assert compute_ratio_db(echo, output, start, word_time) > min_db
    assert compute_ratio_db(near_end, output - near_end, word_time) > 10


@pytest.mark.parametrize("delay", [0, 0.02, 0.264, 0.5, 0.93])
def test_the_delay_is_found(delay):
    check_cancellation(make_echo(make_playback(), delay), make_playback(), start=5)


@pytest.mark.parametrize("drift_ppm", [-300, 100])
def test_clock_drift_is_followed(drift_ppm):
    check_cancellation(make_echo(make_playback(), drift_ppm=drift_ppm), make_playback(), start=8)


@pytest.mark.parametrize(
    "distort", [lambda x: np.tanh(2 * x), lambda x: x + 0.3 * x**2], ids=["odd", "even"]
)
def test_loudspeaker_distortion_is_cancelled(distort):
    check_cancellation(make_echo(distort(make_playback())), make_playback(), start=8)


@pytest.mark.parametrize(("playback_gain", "echo_gain"), [(0.01, 1), (1, 0.03), (32768, -1)])
def test_levels_and_polarity_do_not_matter(playback_gain, echo_gain):
    echo = echo_gain * make_echo(make_playback())
    check_cancellation(echo, playback_gain * make_playback(), start=5)


@pytest.mark.parametrize(
    ("change", "recovery_seconds"),
    [({"delay": 0.4}, 1), ({"delay": 0.03}, 1), ({"delay": 0.101}, 1), ({"room_seed": 1}, 3)],
    ids=str,
)
def test_recovery_from_a_change(change, recovery_seconds):
    playback = make_playback()
    is_changed = np.arange(len(playback)) >= 9 * RATE
    echo = np.where(is_changed, make_echo(playback, **change), make_echo(playback))
    check_cancellation(echo, playback, start=9 + recovery_seconds)


def test_a_compressor_in_the_loudspeaker_is_followed():
    playback = make_playback()
    envelope = np.sqrt(signal.lfilter([0.002], [1, -0.998], playback**2)) / playback.std()
    check_cancellation(make_echo(playback / (1 + 0.1 * envelope)), playback, start=8, min_db=25)


def test_each_sentence_may_have_another_delay():
    sentences = [np.pad(synthesize_speech(text), (0, RATE // 2)) for text in SENTENCES * 2]
    delays = np.random.default_rng(0).uniform(0.05, 0.15, len(sentences))
    echoes = list(map(make_echo, sentences, delays))
    output = cancel(np.concatenate(echoes), np.concatenate(sentences))
    outputs = np.split(output, np.cumsum([len(echo) for echo in echoes]))
    for echo, sentence_output in zip(echoes[2:], outputs[2:-1], strict=True):
        assert compute_ratio_db(echo, sentence_output, start=0.8) > 30


def test_speech_is_preserved_after_the_echo_has_stopped():
    playback = make_playback()
    time = np.arange(len(playback)) / RATE
    talk = np.resize(synthesize_speech(SENTENCES[1], "en-gb+f3"), len(playback))
    near_end = 0.1 * talk * (time > 15) + make_noise()
    output = cancel(make_echo(playback) * (time < 9) + near_end, playback)
    assert compute_ratio_db(near_end, output - near_end, start=15) > 20


def test_without_an_echo_the_microphone_is_unchanged():
    talk = join_clips(synthesize_speech(text, "en-gb+f3") for text in SENTENCES[::-1])
    microphone = (talk + make_noise()[: len(talk)]).astype(np.float32)
    canceller = _core.EchoCanceller()
    assert np.array_equal(cancel(microphone, make_playback()[: len(talk)], canceller), microphone)
    assert canceller.estimate_echo_fraction(0, len(talk)) == 0


def test_the_echo_fraction_separates_leaked_echo_from_a_person():
    playback = make_playback()[: 10 * RATE]
    microphone = make_echo(playback) + make_noise()[: len(playback)]
    word = 0.2 * synthesize_speech("no", "en-gb+f3")
    microphone[8 * RATE :][: len(word)] += word
    canceller = _core.EchoCanceller()
    cancel(microphone, playback, canceller)
    assert canceller.estimate_echo_fraction(0, RATE) > 0.6  # a stream's threshold is 0.5
    assert canceller.estimate_echo_fraction(8 * RATE, 9 * RATE) < 0.1


@pytest.mark.parametrize("is_playback_lost", [False, True])
def test_lost_packets_give_zeros_and_leak_little_echo(is_playback_lost):
    playback = make_playback()[: 16 * RATE].reshape(-1, 320)
    echo = make_echo(playback.ravel())
    is_lost = np.random.default_rng(0).random(len(playback)) < 0.05
    canceller = _core.EchoCanceller()
    chunks = [
        canceller.push_gap(320, NO_SAMPLES if is_playback_lost else played)
        if lost
        else canceller.push(recorded, played)
        for recorded, played, lost in zip(echo.reshape(-1, 320), playback, is_lost, strict=True)
    ]
    output = np.concatenate([*chunks, canceller.flush()])
    assert not output.reshape(-1, 320)[is_lost].any()
    assert compute_ratio_db(echo, output, 8) > (20 if is_playback_lost else 30)


@pytest.mark.parametrize("gap", [0, 100, 3 * RATE, 2**62])
def test_the_echo_path_survives_a_flush_and_a_skip(gap):
    playback = np.pad(make_playback()[: 10 * RATE], (0, RATE))
    echo = make_echo(playback)
    canceller = _core.EchoCanceller()
    cancel(echo, playback, canceller)
    canceller.skip(gap)
    output = cancel(echo, playback, canceller)
    assert len(output) == len(echo)
    assert compute_ratio_db(echo, output, 1 if gap == 2**62 else 0, 2) > 25


@pytest.mark.parametrize("seed", range(6))
def test_any_chunking_of_extreme_signals_gives_the_same_finite_output(seed):
    random = np.random.default_rng(seed)
    time = np.arange(RATE)
    shapes = [random.normal(size=RATE), np.sin(time), np.ones(RATE), time % 999 == 0, 0 * time]
    pieces = [
        shapes[index] * 10.0 ** random.choice([-20, -5, 0, 0, 9]) for index in (0, *range(5), 0)
    ]
    playback = np.concatenate(random.permutation(pieces)).astype(np.float32)
    gain = 10.0 ** random.choice([-9, 0, 9])
    microphone = np.clip(
        gain * np.roll(playback, 500) + np.roll(playback, -RATE) * (seed % 2), -1e10, 1e10
    )
    output = cancel(microphone, playback)
    assert np.isfinite(output).all()

    canceller = _core.EchoCanceller()
    split_points = np.sort(random.integers(len(playback), size=300))
    chunks = map(
        canceller.push, np.split(microphone, split_points), np.split(playback, split_points)
    )
    assert np.array_equal(np.concatenate([*chunks, canceller.flush()]), output)
