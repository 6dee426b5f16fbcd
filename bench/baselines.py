"""The baseline systems, each on one thread and with its default settings."""

from functools import cache, partial
from unittest import mock

import numpy as np
import opensmile
from numpy.typing import NDArray

import import_path  # noqa: F401
from recipe.speech_labels import compute_silero_probabilities, load_silero
from shared import CACHE, RATE
from yeanay.audio import Samples
from yeanay.training.whisper import Whisper

SILERO_CHUNK_SECONDS = 512 / RATE
_load_silero = cache(load_silero)


def run_silero(samples: Samples) -> NDArray[np.float32]:
    return compute_silero_probabilities(_load_silero(), samples[None])[0]


def find_silero_spans(samples: Samples) -> list[tuple[float, float]]:
    """Segments with the defaults of Silero's `get_speech_timestamps`.

    The onset threshold is 0.5, a span ends after 100 ms below 0.35, and the minimum is 250 ms.
    """
    spans, start, silence_start = [], None, None
    for index, probability in enumerate(run_silero(samples)):
        now = index * SILERO_CHUNK_SECONDS
        if probability >= 0.5:
            start, silence_start = now if start is None else start, None
        elif probability < 0.35 and start is not None:
            silence_start = now if silence_start is None else silence_start
            if now - silence_start >= 0.1:
                spans.append((start, silence_start))
                start = silence_start = None
    if start is not None:
        spans.append((start, len(samples) / RATE))
    return [(start, end) for start, end in spans if end - start > 0.25]


@cache
def _load_opensmile() -> opensmile.Smile:
    return opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)


def extract_egemaps(samples: Samples) -> NDArray[np.float32]:
    return np.nan_to_num(_load_opensmile()(samples.clip(-1, 0.9999), RATE).ravel())


def run_tone_pipeline(samples: Samples) -> list[NDArray[np.float32]]:
    """Silero VAD, then eGeMAPS of each utterance."""
    return [
        extract_egemaps(samples[int(a * RATE) : int(b * RATE)])
        for a, b in find_silero_spans(samples)
    ]


def run_full_pipeline(samples: Samples) -> list[tuple]:
    """Words, speaker and tone: Silero VAD, then Whisper-tiny, Resemblyzer and eGeMAPS."""
    segments = (samples[int(a * RATE) : int(b * RATE)] for a, b in find_silero_spans(samples))
    return [
        (transcribe_with_whisper(part), extract_resemblyzer_embedding(part), extract_egemaps(part))
        for part in segments
    ]


def extract_whisper_means(clips: list[Samples]) -> NDArray[np.float32]:
    """The mean state of Whisper-base's first two layers."""
    whisper = Whisper("openai/whisper-base", (1, 2))
    return np.stack([whisper(clip, RATE) for clip in clips])


@cache
def _load_whisper(size: str):
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import WhisperModel

    model_directory = CACHE / f"whisper-{size}"
    if not model_directory.exists():
        files = ["tokenizer.json", "preprocessor_config.json"]
        converter = TransformersConverter(f"openai/whisper-{size}", copy_files=files)
        converter.convert(str(model_directory), quantization="int8")
    return WhisperModel(str(model_directory), compute_type="int8", cpu_threads=1)


def transcribe_with_whisper(
    samples: Samples,
    size: str = "tiny",
    max_tokens: int = 12,
    beam_size: int = 5,
    language: str = "en",
) -> str:
    """Decodes without temperature fallback. A `beam_size` of 1 is greedy."""
    segments, _ = _load_whisper(size).transcribe(
        samples,
        language=language,
        beam_size=beam_size,
        temperature=0,
        without_timestamps=True,
        max_new_tokens=max_tokens,
    )
    return "".join(segment.text for segment in segments)


@cache
def _load_pocketsphinx():
    from pocketsphinx import Decoder

    return Decoder(samprate=RATE, loglevel="FATAL")


def transcribe_with_pocketsphinx(samples: Samples) -> str:
    decoder = _load_pocketsphinx()
    decoder.start_utt()
    decoder.process_raw((samples.clip(-1, 1) * 32767).astype(np.int16).tobytes(), full_utt=True)
    decoder.end_utt()
    return hypothesis.hypstr if (hypothesis := decoder.hyp()) else ""


@cache
def _load_speaker_encoder():
    import torch
    from resemblyzer import VoiceEncoder

    torch.set_num_threads(1)
    # The checkpoint is part of the Resemblyzer package, and predates the format that PyTorch can
    # load with `weights_only`.
    with mock.patch("torch.load", partial(torch.load, weights_only=False)):
        return VoiceEncoder("cpu", verbose=False)


def extract_resemblyzer_embedding(samples: Samples) -> NDArray[np.float32]:
    from resemblyzer import preprocess_wav

    trimmed = preprocess_wav(samples)
    return _load_speaker_encoder().embed_utterance(trimmed if len(trimmed) else samples)
