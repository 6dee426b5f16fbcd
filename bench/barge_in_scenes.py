"""Simulated scenes in which a person answers while a robot talks."""

import io
import subprocess
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from scipy import optimize, signal

from shared import DATA, RATE
from yeanay.audio import Samples, read
from yeanay.audio.augmentation import generate_coloured_noise, simulate_room_response

PLAYBACK_RATE = 22050  # eSpeak NG's
SCENE_SECONDS = 60
ANSWER_LEVEL = 0.008  # RMS; an echo 20 dB louder does not clip
VOICES = ("en-us", "en-gb", "en-us+f3", "en-gb+f4", "en-us+m3", "en-gb-scotland")
SENTENCES = (
    "Yes.",
    "No.",
    "Good job!",
    "Stop.",
    "No, that is not the right shelf.",
    "Yes, I can see the blue cup on the table.",
    "Good job, we have finished the first task.",
    "I am going to pick up the red block and put it in the box.",
    "Now I will turn left and drive to the kitchen.",
    "Is this the object that you were looking for?",
    "My battery is at forty percent, so I can work for another hour.",
    "Please tell me whether I should open the second drawer.",
    "I think that this one is a banana, but it could be a lemon.",
    "There is no space here, so I will try the other side.",
    "Let me move a little closer and have another look.",
    "The door is closed. I will wait until somebody opens it.",
)
# Each takes samples in [-1, 1] and a strength in (0, 1).
DISTORTIONS: tuple[Callable[[NDArray, float], NDArray], ...] = (
    lambda x, strength: np.tanh(4 * strength * x),
    lambda x, strength: x - strength * x**3,
    lambda x, strength: x + strength * (0.5 * x**2 - x**3),
    lambda x, strength: np.clip(x, strength - 1, 1 - strength),
)


@dataclass(frozen=True)
class Answer:
    start: float
    end: float
    reward: int


@dataclass(frozen=True)
class Scene:
    playback: Samples
    echo: Samples  # as loud as the answers
    near_end: Samples  # the answers and the noise
    answers: list[Answer]
    delay: float  # seconds

    def mix(self, echo_db: float | None) -> Samples:
        """Returns the microphone's 16-bit signal. None gives no echo, as with headphones."""
        gain = 0 if echo_db is None else 10 ** (echo_db / 20)
        mixed = np.clip(self.near_end + gain * self.echo, -1, 1)
        return (np.round(mixed * 32768) / 32768).astype(np.float32)


@cache
def synthesize_speech(text: str, voice: str) -> Samples:
    command = ["espeak-ng", "--stdout", "-v", voice, text]
    wav_bytes = subprocess.run(command, capture_output=True, check=True).stdout
    return np.trim_zeros(soundfile.read(io.BytesIO(wav_bytes), dtype="float32")[0])


def find_active_frames(samples: Samples) -> tuple[NDArray[np.intp], float]:
    """Returns the 10 ms frames within 20 dB of the loud ones, and their RMS."""
    powers = np.square(samples[: len(samples) // 160 * 160]).reshape(-1, 160).mean(1)
    frames = np.flatnonzero(powers > 0.01 * np.quantile(powers, 0.97))
    return frames, float(np.sqrt(powers[frames].mean()))


def normalize_level(samples: Samples) -> Samples:
    return (samples * (ANSWER_LEVEL / find_active_frames(samples)[1])).astype(np.float32)


def distort(samples: Samples, fraction: float, random: np.random.Generator) -> Samples:
    """Applies a random nonlinearity whose distortion is `fraction` of the signal's RMS."""
    function = DISTORTIONS[random.integers(len(DISTORTIONS))]
    samples = samples / np.abs(samples).max()
    probe = samples[::23].astype(float)

    def compute_excess(strength: float) -> float:
        output = function(probe, strength)
        linear = probe * (output @ probe) / (probe @ probe)
        return float(np.linalg.norm(output - linear) / np.linalg.norm(linear)) - fraction

    return function(samples, optimize.brentq(compute_excess, 1e-3, 0.99))


def make_room_responses(random: np.random.Generator) -> tuple[Samples, Samples]:
    """Returns a room's response before and after the robot turns its head."""
    rt60, direct_db = random.uniform(0.15, 0.45), random.uniform(0, 8)
    before, other = (simulate_room_response(random, rt60, direct_db) for _ in range(2))
    if random.random() < 0.25:
        paths = sorted(DATA.glob("rooms/*.flac"))
        before = read(paths[random.integers(len(paths))])[0]
        other = before * random.choice([-1, 1], len(before))
    peak = np.abs(before).argmax()
    similarity = random.uniform(0, 0.9)  # of the reflections
    after = similarity * before + np.sqrt(1 - similarity**2) * other
    after[: peak + 16] = before[: peak + 16]
    shift = np.sinc(np.arange(-16, 17) - random.uniform(-3, 3)) * np.hanning(33)
    after = np.convolve(after, shift * 10 ** random.uniform(-0.1, 0.1))
    return np.pad(before, 16), after.astype(np.float32)


def simulate_echo(playback: Samples, delay: float, random: np.random.Generator) -> Samples:
    emitted = distort(playback, random.uniform(0.02, 0.05), random)
    emitted = soxr.resample(emitted, PLAYBACK_RATE, RATE * (1 + random.uniform(-1e-4, 1e-4)))
    band = random.uniform(100, 400), random.uniform(4000, 7500)
    emitted = signal.sosfilt(signal.butter(2, band, "bandpass", fs=RATE, output="sos"), emitted)
    length = SCENE_SECONDS * RATE
    emitted = np.pad(emitted.astype(np.float32), (round(delay * RATE), 0))
    before, after = (
        signal.oaconvolve(emitted, response)[:length] for response in make_room_responses(random)
    )
    change_time, change_seconds = random.uniform(25, 35), random.uniform(0.01, 0.6)
    progress = np.clip((np.arange(length) / RATE - change_time) / change_seconds, 0, 1)
    return normalize_level(before + progress * (after - before))


def mix_answers(
    clips: Iterator[tuple[Samples, int]],
    times: Iterable[float],
    length: int,
    random: np.random.Generator,
) -> tuple[Samples, list[Answer]]:
    """Places each (clip, reward) in a room, so that its word starts at the given time."""
    track, answers = np.zeros(length + 3 * RATE, np.float32), []
    for time, (clip, reward) in zip(times, clips, strict=False):
        frames = find_active_frames(clip)[0]
        first, last = max(frames[0] - 10, 0), frames[-1] + 15
        word = clip[160 * first : 160 * last]
        room = simulate_room_response(random, random.uniform(0.15, 0.45), random.uniform(0, 8))
        word = normalize_level(
            signal.fftconvolve(word * signal.get_window(("tukey", 0.1), len(word)), room)
        )
        offset = round(time * RATE) - 160 * (frames[0] - first)
        track[offset : offset + len(word)] += word
        answers.append(Answer(time, time + (frames[-1] + 1 - frames[0]) / 100, reward))
    return track[:length], answers


def make_scene(seed: int, clips: Iterator[tuple[Samples, int]], max_jitter: float = 0) -> Scene:
    """Returns a scene with one of `clips` inside each long sentence.

    Each sentence is played up to `max_jitter` seconds late, so that the echo's delay jumps.
    """
    random = np.random.default_rng(seed)
    voice, delay = VOICES[seed % len(VOICES)], random.uniform(0.02, 0.4)
    playback, played = np.zeros((2, SCENE_SECONDS * PLAYBACK_RATE), np.float32)
    start, times = random.uniform(0.2, 1), []
    jitter_random = np.random.default_rng([seed, 1])
    while True:
        sentence = synthesize_speech(SENTENCES[random.integers(len(SENTENCES))], voice)
        seconds = len(sentence) / PLAYBACK_RATE
        if start + seconds > SCENE_SECONDS - 1:
            break
        offset = round(start * PLAYBACK_RATE)
        playback[offset : offset + len(sentence)] = sentence
        offset += round(jitter_random.uniform(0, max_jitter) * PLAYBACK_RATE)
        played[offset : offset + len(sentence)] = sentence
        time = start + delay + random.uniform(0.2, max(seconds - 0.6, 0.2))
        if seconds > 1.2 and time > max(times, default=-9) + 2.5:
            times.append(time)
        start += seconds + random.uniform(0.3, 1.5)
    echo = simulate_echo(played, delay, random)
    near_end, answers = mix_answers(clips, times, len(echo), random)
    noise = generate_coloured_noise(random, len(echo))
    noise *= ANSWER_LEVEL / noise.std() * 10 ** (-random.uniform(15, 30) / 20)
    return Scene(
        soxr.resample(playback, PLAYBACK_RATE, RATE), echo, near_end + noise, answers, delay
    )
