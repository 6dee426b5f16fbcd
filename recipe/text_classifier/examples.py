"""Generates labelled token sequences in the forms that speech recognisers output."""

import random
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from opencc import OpenCC

from recipe.text_classifier import DIRECTORY, INTENTS
from recipe.text_classifier.fragments import build_fragment_sections, remove_punctuation
from recipe.text_classifier.grammar import Grammar, Sections, read_sections
from yeanay import _core

MAX_TOKEN_COUNT = 64
UNKNOWN_TOKEN = ""  # has no embedding

INTENT_WEIGHTS = (0.50, 0.21, 0.22, 0.045, 0.025)
_UNPUNCTUATED_PROBABILITY = 0.35
_TRADITIONAL_SCRIPT_PROBABILITY = 0.3
_VARIANT_PROBABILITY = 0.15  # for each match of an entry of [variants]
_NOISE_PROBABILITY = 0.25  # of one corrupted token in an utterance
_MIN_NOISY_TOKEN_COUNT = 4  # a shorter utterance has no redundancy


@dataclass(frozen=True)
class Example:
    language: str
    intent: int  # an index into INTENTS
    tokens: list[str]


def _strip_accents(token: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", token))


class ExampleGenerator:
    def __init__(self, language: str, corpus_sections: Sections, seed: int) -> None:
        self._language = language
        self._rng = random.Random(f"{language}{seed}")
        self._is_spaced = language not in ("ja", "zh")
        self._script_converter = OpenCC("s2tw") if language == "zh" else None
        templates = DIRECTORY / "templates"
        sections = read_sections(templates / "utterances.txt", templates / f"{language}.txt")
        self._variants = dict(entry.split("=") for entry in sections.pop("variants"))
        boundary = r"\b" if self._is_spaced else ""
        longest_first = sorted(self._variants, key=len, reverse=True)
        self._variant_pattern = re.compile(
            f"{boundary}(?:{'|'.join(map(re.escape, longest_first))}){boundary}"
        )
        sections |= corpus_sections
        grammar = Grammar(sections, self._rng)
        sentences = [grammar.sample_section("fragment_source") for _ in range(1500)]
        sections |= build_fragment_sections(
            sentences + sections[f"corpus_{language}"],
            (grammar.sample_section("short_feedback") for _ in range(10_000)),
            self._is_spaced,
            self._rng,
        )
        self._grammar = Grammar(sections, self._rng)
        # Tokens that are much rarer in feedback than in other text can be inserted anywhere.
        none_counts, feedback_counts = Counter[str](), Counter[str]()
        for _ in range(4000):
            none_counts.update(_core.tokenize(self._grammar.sample_section("neutral_source")))
            feedback_counts.update(_core.tokenize(self._grammar.sample_section("any_feedback")))
        self._neutral_tokens = [token for token in none_counts if token not in feedback_counts]
        # Feedback that has lost one of these is no longer recognisable, so they are never replaced.
        self._keywords = {
            token for token, count in feedback_counts.items() if count > 2 * none_counts[token]
        }
        self._feedback_tokens = [token for token in feedback_counts if token.isalpha()]

    def _choose_variant(self, match: re.Match[str]) -> str:
        if self._rng.random() < _VARIANT_PROBABILITY:
            return self._grammar.expand_template(f"({self._variants[match[0]]})")
        return match[0]

    def _sample_unknown_word(self) -> list[str]:
        """Returns a name or a rare word."""
        if not self._is_spaced:
            choices = self._rng.choices(self._neutral_tokens, k=self._rng.randint(1, 3))
            return [self._rng.choice((token, token, UNKNOWN_TOKEN)) for token in choices]
        first, second = self._rng.choices(self._neutral_tokens, k=2)
        # A word that only starts like a keyword is not that keyword.
        prefix = self._rng.choice(self._feedback_tokens)[:4]
        pseudowords = first[:3] + second[-3:], prefix + second[-4:]
        return [self._rng.choice((first, first, *pseudowords, UNKNOWN_TOKEN))]

    def _corrupt_token(self, tokens: list[str]) -> None:
        """Misspells, replaces or repeats one token, or inserts an unknown word before it."""
        index = self._rng.randrange(len(tokens))
        token = tokens[index]
        operation = self._rng.random()
        if operation < 0.3 and len(token) > 4:
            cut = self._rng.randrange(3, len(token))
            tokens[index] = token[:cut] + self._rng.choice(("", *"aeinrst")) + token[cut + 1 :]
        elif len(tokens) >= _MIN_NOISY_TOKEN_COUNT:
            if operation < 0.55 and token not in self._keywords:
                tokens[index] = UNKNOWN_TOKEN
            elif operation < 0.9:
                tokens[index:index] = self._sample_unknown_word()
            else:
                tokens.insert(index, token)

    def sample_text(self, intent: str) -> str:
        """Returns an utterance without noise, in which `@` stands for any word."""
        text = self._grammar.sample_section(f"{intent}_utterance")
        return self._variant_pattern.sub(self._choose_variant, text)

    def generate_example(self) -> Example:
        rng = self._rng
        intent = rng.choices(range(len(INTENTS)), INTENT_WEIGHTS)[0]
        text = self.sample_text(INTENTS[intent])
        if self._script_converter and rng.random() < _TRADITIONAL_SCRIPT_PROBABILITY:
            text = self._script_converter.convert(text)
        if self._is_spaced and rng.random() < 0.05:
            text = _strip_accents(text)
        text = re.sub(r"\?[ ,.!]+", "? ", text)
        if self._language == "es" and rng.random() < 0.6:
            text = re.sub(r"[^,.!?]+([?!])", lambda m: "¿¡"[m[1] == "!"] + m[0], text)
        tokens = []
        for token in _core.tokenize(text):
            tokens += self._sample_unknown_word() if token == "@" else [token]
        if rng.random() < _UNPUNCTUATED_PROBABILITY:
            tokens = remove_punctuation(tokens)
        if tokens and rng.random() < _NOISE_PROBABILITY:
            self._corrupt_token(tokens)
        if not 0 < len(tokens) <= MAX_TOKEN_COUNT:
            return self.generate_example()
        return Example(self._language, intent, tokens)


def generate_examples(
    language: str, corpus_sections: Sections, seed: int, example_count: int
) -> list[Example]:
    generator = ExampleGenerator(language, corpus_sections, seed)
    return [generator.generate_example() for _ in range(example_count)]


def load_held_out_examples(language: str) -> list[Example]:
    """Returns each held-out sentence with and without its punctuation."""
    return [
        Example(language, INTENTS.index(intent), tokens)
        for intent, texts in read_sections(DIRECTORY / "held_out" / f"{language}.txt").items()
        for text in texts
        for tokens in (_core.tokenize(text), remove_punctuation(_core.tokenize(text)))
    ]
