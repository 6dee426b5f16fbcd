"""The result of classifying one utterance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_EMPTY = np.zeros(0, np.float32)


class Description(NamedTuple):
    """The features of an utterance, from which it can be taught or classified without its audio.

    The arrays are empty for silence. `phones` and `voice` are also empty if the model classifies
    by tone alone.

    Attributes:
        values: The prosody embedding.
        source: A checksum of the fixed weights that computed `values`.
        phones: Phone log-posteriors, one frame every 40 ms.
        voice: The speaker embedding, which is personal data.
        words_source: A checksum of the acoustic model that computed `phones` and `voice`, or 0.
        speech_logit: The log odds that the sound is speech.
        token_log_probability: The mean log probability of the transcript's tokens.
        no_speech_probability: The transcriber's probability that there is no speech.
        hypotheses: The transcriber's likeliest texts, one on each line.
        hypothesis_log_probabilities: The log probability of each line of `hypotheses`.
    """

    values: NDArray[np.float32]
    source: int
    phones: NDArray[np.float32] = _EMPTY
    voice: NDArray[np.float32] = _EMPTY
    words_source: int = 0
    speech_logit: float = 12
    token_log_probability: float = 0
    no_speech_probability: float = 0
    hypotheses: str = ""
    hypothesis_log_probabilities: Sequence[float] = ()


@dataclass(frozen=True)
class Event:
    """One utterance and its classification, or an early stop.

    An event is immutable and can be pickled. It can be passed to `Model.teach` or
    `Model.classify` at any later time, without its audio.

    Attributes:
        start: The start of the utterance, in seconds from the start of the audio.
        end: The end of the utterance, in seconds.
        label: `leaning`, or "unsure" if the classification was rejected. `Model.classify` gives
            "silence" for a clip without speech.
        score: P(positive) - P(negative), from -1 to +1; with the paper preset, the mean combined
            output. None if the model lacks those two labels.
        probabilities: The probability of each of the model's labels.
        leaning: The most probable label, before rejection.
        confidence: The probability of `leaning`; with the paper preset, its mean output.
        description: The features of the utterance.
        phrase: The feedback phrase that was detected, or None.
        tone: The score from prosody alone, ignoring any phrase. None if `score` is None.
        speaker: The name of the enrolled speaker who was identified, or None.
        reward: +1 for the label "positive", -1 for "negative", otherwise 0. It is also 0 if the
            model has enrolled speakers and none of them was identified.
        answer: True if this is the first reward in a response window opened by `Stream.expect`.
            Equality ignores it.
        transcript: The words of the utterance, which are empty if none were found. None without
            a transcriber, or if a real-time stream was overloaded.
        is_stop: True for a request to halt now, whoever spoke. At most one event of an utterance
            has it. It is no safety-rated emergency stop.
        stop_probability: The evidence for a stop, from 0 to 1, which is compared with
            `Stream.stop_threshold`.
        is_final: False for an early stop: a stream's report of a stop whose utterance has not
            ended. It has the times of the word and the label "neutral", but no reward, phrase,
            speaker or features. The utterance's own event comes later.
    """

    start: float
    end: float
    label: str
    score: float | None
    probabilities: dict[str, float] = field(hash=False)
    leaning: str
    confidence: float
    description: Description = field(repr=False, compare=False)
    phrase: str | None = None
    tone: float | None = None
    speaker: str | None = None
    reward: int = 0
    answer: bool = field(default=False, compare=False)
    transcript: str | None = None
    is_stop: bool = False
    stop_probability: float = 0
    is_final: bool = True

    def to_dict(self) -> dict[str, Any]:
        """Converts the event to JSON-serialisable values.

        Returns:
            Every attribute except `description`. Times are rounded to 4 decimals, and scores and
            probabilities to 6.
        """
        return {
            "start": round(self.start, 4),
            "end": round(self.end, 4),
            "label": self.label,
            "score": None if self.score is None else round(self.score, 6),
            "probabilities": {label: round(p, 6) for label, p in self.probabilities.items()},
            "leaning": self.leaning,
            "confidence": round(self.confidence, 6),
            "phrase": self.phrase,
            "tone": None if self.tone is None else round(self.tone, 6),
            "speaker": self.speaker,
            "reward": self.reward,
            "answer": self.answer,
            "transcript": self.transcript,
            "is_stop": self.is_stop,
            "stop_probability": round(self.stop_probability, 6),
            "is_final": self.is_final,
        }


def to_event(fields: tuple[Any, ...]) -> Event:
    """Converts the core's tuple, in which NaN and the empty string represent None."""
    start, end, label, score, probabilities, leaning, confidence, description = fields[:8]
    phrase, tone, speaker, reward, answer, transcript, is_stop, stop_probability, is_final = fields[
        8:
    ]
    return Event(
        start,
        end,
        label,
        None if math.isnan(score) else score,
        probabilities,
        leaning,
        confidence,
        Description(*description),
        phrase or None,
        None if math.isnan(tone) else tone,
        speaker or None,
        reward,
        answer,
        transcript,
        is_stop,
        stop_probability,
        is_final,
    )
