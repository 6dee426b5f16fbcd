"""Removal of the words that the decoder finds in non-speech sounds, such as barks and sneezes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from yeanay._core import RATE
from yeanay.asr.oov import UNKNOWN
from yeanay.asr.transcripts import Word
from yeanay.audio import Samples
from yeanay.listening.model import load

# Chosen on training speakers of Speech Commands, in simulated rooms too, and on training noises.
_CONFIDENCE_WEIGHT, _MIN_SPEECH_SCORE = 3, 2.5
_UNDETECTED_SPEECH_LOGIT = -2  # of a word outside every utterance; 0 is the detection threshold


class Utterance(NamedTuple):
    start: float
    end: float
    speech_logit: float


def find_utterances(samples: Samples) -> list[Utterance]:
    """Returns what the bundled model detects as speech in 16 kHz `samples`."""
    return [
        Utterance(event.start, event.end, event.description.speech_logit)
        for event in load().listen(samples, RATE)
    ]


def remove_non_speech(words: Sequence[Word], utterances: Sequence[Utterance]) -> tuple[Word, ...]:
    """Returns the `words` that are in speech.

    An utterance is speech if its `speech_logit`, plus the weighted mean logit of its words'
    confidences, reaches `_MIN_SPEECH_SCORE`. A word outside every utterance is scored alone.
    """
    words_by_utterance = defaultdict(list)
    for word in words:
        overlapping = [u for u in utterances if u.start < word.end and word.start < u.end]
        fallback = Utterance(word.start, word.end, _UNDETECTED_SPEECH_LOGIT)
        utterance = max(overlapping, key=lambda u: u.speech_logit, default=fallback)
        words_by_utterance[utterance].append(word)
    kept_words: list[Word] = []
    for utterance, group in words_by_utterance.items():
        # "<unk>" matches any sound, so it is no evidence either way.
        confidences = np.clip(
            [0.5 if w.label == UNKNOWN else w.confidence for w in group], 0.01, 0.99
        )
        mean_logit = np.log(confidences / (1 - confidences)).mean()
        if utterance.speech_logit + _CONFIDENCE_WEIGHT * mean_logit >= _MIN_SPEECH_SCORE:
            kept_words += group
    return tuple(sorted(kept_words))
