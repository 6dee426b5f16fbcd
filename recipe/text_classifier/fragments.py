"""Derives short non-feedback text from sentences, like the transcripts of noisy speech."""

import random
from collections.abc import Iterable

from recipe.text_classifier.grammar import Sections
from yeanay import _core

_MAX_WORD_COUNT = 5
_MAX_KEYWORD_TOKEN_COUNT = 4
_SAMPLE_COUNT = 20_000


def remove_punctuation(tokens: list[str]) -> list[str]:
    return [token for token in tokens if not _core.is_punctuation(token)]


def _split_words(text: str) -> tuple[str, ...]:
    return tuple(remove_punctuation(_core.tokenize(text)))


def build_fragment_sections(
    sentences: list[str], short_feedback: Iterable[str], is_spaced: bool, rng: random.Random
) -> Sections:
    """Returns [sentence], [fragment] and [random_words], without text that may be feedback."""
    keywords = set(map(_split_words, short_feedback))
    max_length = _MAX_WORD_COUNT if is_spaced else 2 * _MAX_WORD_COUNT

    def contains_keyword(words: tuple[str, ...]) -> bool:
        return any(
            words[start : start + length] in keywords
            for start in range(len(words))
            for length in range(1, _MAX_KEYWORD_TOKEN_COUNT + 1)
        )

    def join_non_feedback(candidates: list[tuple[str, ...]]) -> list[str]:
        separator = " " if is_spaced else ""
        return [separator.join(words) for words in candidates if not contains_keyword(words)]

    words_by_sentence = {text: words for text in sentences if (words := _split_words(text))}
    sentence_words = list(words_by_sentence.values())
    all_words = [word for words in sentence_words for word in words]
    fragments, random_words = [], []
    for words in rng.choices(sentence_words, k=_SAMPLE_COUNT):
        length = rng.randint(1, max_length)
        start = rng.randint(0, max(0, len(words) - length))
        fragments.append(words[start : start + length])
        random_words.append(tuple(rng.choices(all_words, k=rng.randint(2, max_length + 2))))
    return {
        "sentence": [
            text
            for text, words in words_by_sentence.items()
            if len(words) > max_length + 1 or not contains_keyword(words)
        ],
        "fragment": join_non_feedback(fragments),
        "random_words": join_non_feedback(random_words),
    }
