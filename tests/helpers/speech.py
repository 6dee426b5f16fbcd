"""Audio for tests, real and synthetic."""

import functools
import io
import subprocess
from dataclasses import replace

import numpy as np
import soundfile

from helpers.prerequisites import require_program
from yeanay.audio import read
from yeanay.audio.synthesis import synthesize_na
from yeanay.corpus.manifest import read_manifest
from yeanay.training.demo import PROSODIES, synthesize_session

RATE = 16000


@functools.cache
def make_session(rounds=4):
    """Returns a synthetic session with one utterance of each label per round."""
    return synthesize_session(rounds)


@functools.cache
def make_short_pcm(rate=RATE):
    """Returns a session of one round as int16 samples at `rate`."""
    samples = make_session(1).samples
    sample_count = len(samples) * rate // RATE
    resampled = np.fft.irfft(np.fft.rfft(samples), sample_count) * sample_count / len(samples)
    return np.round(resampled * 32767).astype(np.int16)


def make_na(label, random, voice=1):
    """Synthesises one "na". `voice` scales the pitch, and above 1 shortens the vocal tract."""
    prosody = PROSODIES[label]
    pitch = voice * random.normal(1, 0.03, len(prosody.pitch_hz)) * prosody.pitch_hz
    return synthesize_na(
        replace(prosody, pitch_hz=tuple(pitch), tract=prosody.tract * voice**0.3), random
    )


@functools.cache
def load_labelled_clips(data, corpus, speaker=None):
    """Returns (samples, row) for each clip of `corpus` that has a feedback label."""
    rows = read_manifest(data / corpus, where=speaker and {"speaker": speaker})
    return [(read(row.audio)[0], row) for row in rows]


@functools.cache
def synthesize_speech(text, voice="en-us", speed=150, pitch=50):
    """Synthesises `text` with an eSpeak voice, after 0.3 s of silence."""
    from scipy import signal  # imported here because the wheel tests run without SciPy

    command = [
        require_program("espeak-ng"),
        "--stdout",
        "-v",
        voice,
        "-s",
        str(speed),
        "-p",
        str(pitch),
    ]
    wav_bytes = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    samples, rate = soundfile.read(io.BytesIO(wav_bytes), dtype="float32")
    return np.pad(signal.resample_poly(samples, RATE, rate), (int(0.3 * RATE), 0))


def join_clips(clips, pause=0.6):
    return np.concatenate([np.pad(clip, (0, int(pause * RATE))) for clip in clips])


def push_chunks(stream, samples, sizes):
    """Pushes chunks of the given `sizes`, then the remaining samples, and returns all events."""
    split_points = np.cumsum(sizes)
    chunks = np.split(samples, split_points[split_points < len(samples)])
    return [event for chunk in chunks for event in stream.push(chunk)] + stream.finish()


@functools.cache
def make_barge_in():
    """Returns (microphone, playback): a robot praises itself, and a person says "no" over it.

    The echo is as loud as the person, and 0.12 s late.
    """
    texts = (
        "I am looking for the red cup on the table",
        "good job",
        "yes",
        "I will take this one now",
    )
    playback = join_clips([synthesize_speech(text, "en-us+f4") for text in texts])
    microphone = 0.5 * np.pad(playback, (round(0.12 * RATE), 0))[: len(playback)]
    answer = synthesize_speech("no")
    microphone[-2 * RATE :][: len(answer)] += 0.5 * answer
    microphone += np.random.default_rng(0).normal(0, 3e-4, len(microphone))
    return microphone.astype(np.float32), playback.astype(np.float32)
