"""Whispered speech for training the VAD. Its even level makes it resemble bursts of noise."""

import io
import subprocess
from collections.abc import Iterable, Iterator

import numpy as np
import soundfile
from scipy import ndimage

from recipe.recordings import Metadata, Recording
from recipe.speech_labels import LABEL_FRAME_SAMPLES
from yeanay import _core
from yeanay.audio import Samples

_COMPRESSED_RANGE_DB, _SPEECH_RANGE_DB = 20, 40


def compress_dynamics(samples: Samples, strength: float) -> Samples:
    """Reduces the level differences near the peak by the fraction `strength`."""
    power = ndimage.uniform_filter1d(samples**2, 3 * LABEL_FRAME_SAMPLES)
    relative_power = (power / power.max()).clip(10 ** (-_COMPRESSED_RANGE_DB / 10))
    return np.asarray(samples * relative_power ** (-strength / 2), np.float32)


def synthesize_whispers(texts: Iterable[str]) -> Iterator[Recording]:
    """Yields eSpeak NG's whispers, labelled by their energy because Silero VAD misses many."""
    rng = np.random.default_rng(0)
    for text in texts:
        voice = f"{rng.choice(['en-us', 'en-gb', 'de'])}+{rng.choice(['whisper', 'whisperf'])}"
        command = ["espeak-ng", "--stdout", "-v", voice, "-s", str(rng.integers(110, 190))]
        wave = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
        samples = _core.resample(*soundfile.read(io.BytesIO(wave), dtype="float32"))
        padded = np.pad(samples, (0, -len(samples) % LABEL_FRAME_SAMPLES))
        frames = np.pad(padded.reshape(-1, LABEL_FRAME_SAMPLES), ((25, 25), (0, 0)))
        power = frames.var(axis=1)
        is_loud = power > power.max() / 10 ** (_SPEECH_RANGE_DB / 10)
        pcm = (frames.ravel() * (32767 / np.abs(frames).max())).astype(np.int16)
        speech = ndimage.binary_closing(is_loud, np.ones(25))
        yield Recording("espeak-whispers", Metadata(text=text), pcm, speech)
