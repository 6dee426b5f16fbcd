"""Synthetic speech of what people say to a robot, from the text classifier's training text."""

import re
from collections.abc import Iterator

from recipe import synthesis, tts_prompts
from recipe.recordings import Clips, Recording, load_cached_corpus
from recipe.sources import Directories
from recipe.text_classifier.corpora import load_corpus_sections
from recipe.text_classifier.examples import UNKNOWN_TOKEN, generate_examples

CORPORA = ("piper-sentences", "espeak-sentences")
_PIPER_TEXT_COUNT, _MAX_TOKEN_COUNT = 2400, 8
_ESPEAK_TEXT_COUNTS = {"en": 3500, "de": 400, "es": 200, "fr": 200}


def _sample_texts(directories: Directories, language: str, text_count: int, seed: int) -> list[str]:
    """Returns short texts that end in a punctuation mark."""
    examples = generate_examples(
        language, load_corpus_sections(directories.sources), seed, 5 * text_count
    )
    texts = [
        re.sub(" ([,.!?])", r"\1", " ".join(example.tokens)).lstrip(",.!? ")
        for example in examples
        if len(example.tokens) <= _MAX_TOKEN_COUNT and UNKNOWN_TOKEN not in example.tokens
    ]
    # Speech synthesis cannot hum.
    speakable = [text for text in texts if not re.search(r"\b(mm|mh|hm)|^$|\d", text)]
    return [re.sub(r"(?<![.!?])$", ".", text) for text in speakable[:text_count]]


def _iter_espeak_clips(directories: Directories) -> Iterator[Clips]:
    for language, text_count in _ESPEAK_TEXT_COUNTS.items():
        texts = _sample_texts(directories, language, text_count, seed=101)
        yield synthesis.synthesize_with_espeak(texts, language)
    yield synthesis.synthesize_with_espeak(tts_prompts.list_japanese_texts() * 2, "ja")


def load_synthetic_corpus(name: str, directories: Directories) -> list[Recording]:
    """Returns one of `CORPORA`."""

    def synthesize_clips() -> Clips:
        if name == "piper-sentences":
            texts = _sample_texts(directories, "en", _PIPER_TEXT_COUNT, seed=100)
            return synthesis.synthesize_with_piper(texts)
        return (clip for clips in _iter_espeak_clips(directories) for clip in clips)

    return load_cached_corpus(directories.work, name, synthesize_clips)
