"""Converts a recogniser's frame ranges to timed words."""

from yeanay.asr.frontend import convert_frame_to_seconds
from yeanay.asr.oov import UNKNOWN
from yeanay.asr.text import join_tokens
from yeanay.asr.transcripts import Transcript, Word
from yeanay.asr.types import Doubles, Ints


def convert_to_seconds(frame_ranges: Ints, hop_ms: float) -> list[list[float]]:
    return [
        [convert_frame_to_seconds(frame, hop_ms) for frame in pair]
        for pair in frame_ranges.tolist()
    ]


def make_words(
    frame_ranges: Ints, labels: list[str], confidences: Doubles, hop_ms: float
) -> tuple[Word, ...]:
    """Builds the words, merging consecutive "<unk>"s into one."""
    words: list[Word] = []
    for (start, end), label, confidence in zip(
        convert_to_seconds(frame_ranges, hop_ms), labels, confidences.tolist(), strict=True
    ):
        if words and label == words[-1].label == UNKNOWN:
            previous = words.pop()
            start, confidence = previous.start, max(previous.confidence, confidence)
        words.append(Word(start, end, label, confidence=confidence))
    return tuple(words)


def join_words(words: tuple[Word, ...], unit: str) -> Transcript:
    return Transcript(join_tokens([word.label for word in words], unit), words)
