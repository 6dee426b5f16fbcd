"""Trains the bundled English recogniser on the installed model's acoustic model and G2P."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from recipe.phones import PHONES
from recipe.recordings import Recording
from yeanay import asr
from yeanay._core import RATE, Error
from yeanay.asr.calibration import calibrate
from yeanay.asr.frontend import HOP_MS
from yeanay.asr.g2p import G2p
from yeanay.asr.hmm import Hmms
from yeanay.asr.reader import ClipReader, group_by_speaker
from yeanay.asr.text import tokenize
from yeanay.asr.types import Doubles
from yeanay.asr.utterances import read_speakers
from yeanay.listening.model import load
from yeanay.training.tensors import get_tensors, select_by_prefix

# Every n-th transcribed clip of each corpus is used for training.
CORPUS_STRIDES = {
    "children": 1,
    "an4": 3,
    "librispeech-125": 5,
    "common-voice-en-transcribed": 7,
    "cremad": 20,
    "speech-commands-30": 60,
    "bank-calls": 15,
}
_LM_CORPORA = ("librispeech-125", "common-voice-en-transcribed")  # for the default bigram
_CALIBRATION_CORPORA = ("children", "an4", "common-voice-en-transcribed")
_VOCABULARY_SIZE, _CALIBRATION_CLIP_COUNT = 5000, 120  # clips per corpus
_WEIGHTS = asr.Weights(16, 0.8)  # chosen on held-out children


def _tokenize_text(recording: Recording) -> list[str]:
    return tokenize(re.sub("[-\u2013\u2014]", " ", recording.metadata.text.lower()))


def _calibrate_recogniser(
    recogniser: asr.Recogniser, held_out: list[Recording], texts: list[list[str]]
) -> asr.Recogniser:
    """Calibrates confidence as in use: on the spoken vocabulary, with a bigram of other
    sentences.
    """
    transcripts, acoustics = [*map(_tokenize_text, held_out)], recogniser.acoustics
    restricted = recogniser.using(
        lm=asr.Bigram.estimate(texts, [word for words in transcripts for word in words])
    )
    pronunciations = {
        index: [restricted.lexicon.encode_word(word, acoustics.phone_ids) for word in words]
        for index, words in enumerate(transcripts)
    }
    reader = ClipReader([recording.pcm for recording in held_out], RATE)
    groups = group_by_speaker(len(held_out), [recording.metadata.speaker for recording in held_out])
    speakers = read_speakers(reader, groups, pronunciations, (), acoustics.front_end, set())
    return replace(recogniser, calibration=calibrate(restricted, speakers, transcripts))


def _round_to_float16(values: Doubles) -> Doubles:
    """Rounds `values`, since the file stores an array as float16 if that is lossless."""
    return values.astype(np.float16).astype(float)


def _round_gaussians(hmms: Hmms) -> Hmms:
    gaussians = hmms.gaussians
    rounded = replace(
        gaussians,
        means=_round_to_float16(gaussians.means),
        variances=_round_to_float16(gaussians.variances),
    )
    return replace(hmms, gaussians=rounded)


def train_recogniser(
    load_corpus: Callable[[str], list[Recording]], epochs: float, checkpoint: Path
) -> asr.Recogniser:
    """Confidence is calibrated on recordings that the acoustic model was not trained on."""
    g2p = G2p(select_by_prefix(get_tensors(load()), "speller."), PHONES)
    training_set, held_out, texts = list[Recording](), list[Recording](), list[list[str]]()
    for name, stride in CORPUS_STRIDES.items():
        transcribed = [recording for recording in load_corpus(name) if recording.metadata.text]
        training_set += [recording for recording in transcribed if not recording.metadata.held_out][
            ::stride
        ]
        texts += [
            _tokenize_text(recording)
            for recording in transcribed
            if not recording.metadata.held_out
        ]
        if name in _CALIBRATION_CORPORA:
            held_out += [recording for recording in transcribed if recording.metadata.held_out][
                :_CALIBRATION_CLIP_COUNT
            ]
    sentences = [
        _tokenize_text(recording)
        for name in _LM_CORPORA
        for recording in load_corpus(name)
        if recording.metadata.text
    ]
    counts = Counter(word for sentence in sentences for word in sentence)
    common_lexicon = g2p.predict_lexicon(word for word, _ in counts.most_common(_VOCABULARY_SIZE))
    training_lexicon = g2p.predict_lexicon(
        {word: None for recording in training_set for word in _tokenize_text(recording)}
    )
    if not (common_lexicon and training_lexicon):
        raise Error("the corpora have no English text")
    preset = replace(asr.PRESETS["default"], hop_ms=HOP_MS, gaussians=6, from_bundled=False)
    trained = asr.train(
        [recording.pcm for recording in training_set],
        [" ".join(_tokenize_text(recording)) for recording in training_set],
        common_lexicon | training_lexicon,
        [recording.metadata.speaker for recording in training_set],
        RATE,
        preset=replace(preset, epochs=epochs),
        weights=_WEIGHTS,
        skip_unknown=True,
        checkpoint=checkpoint,
        report=print,
    )
    acoustics, bigram = trained.acoustics, asr.Bigram.estimate(sentences, common_lexicon)
    unadapted = acoustics.unadapted and _round_gaussians(acoustics.unadapted)
    general = replace(
        trained,
        acoustics=replace(acoustics, hmms=_round_gaussians(acoustics.hmms), unadapted=unadapted),
        bigram=replace(bigram, pairs=_round_to_float16(bigram.pairs)),
        speller=g2p,
        is_general=True,
    )
    return _calibrate_recogniser(general, held_out, texts)
