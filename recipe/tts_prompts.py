"""Texts for speech synthesis."""

import re
from collections.abc import Sequence

import numpy as np

from recipe.phrases import build_language_settings

_CONFUSABLE_TEXT = """
    I know, you know, nobody, go, now, not, note, nose, oh, so, slow, low, snow, hello, known,
    new, gnaw, yet, yesterday, guess, less, year, yell, use, turn right, write it down, ride,
    light, white, night, red, there is no milk, no one came, no idea, good morning, good night,
    goodbye, could, would, food, grey, grade, eight, late, mice, nine, long, song, run, ring,
    bed, dad, bag, back, top, shop, step, hope, rope, help, well, done, job, one, that one,
    this one, which one, what, why, wait, okay, maybe, come here, over there, let's go,
    I think so, right now, right here, great britain, bad weather, what's that, who's that
"""
CONFUSABLES = [text.strip() for text in _CONFUSABLE_TEXT.split(",")]
ACCENTED_WORDS = ("yes", "no") * 7 + ("go", "stop", "help", "now", "oh", "yeah", "nope", "so")
CUSTOM_PHRASES = (
    "good dog",
    "drop it",
    "clever boy",
    "leave it",
    "bravo",
    "too slow",
    "lovely",
    "go away",
)
_CONTINUATIONS = ("the other one", "not that one", "put it down", "bring it here", "over there")
_SUFFIXES = ("the other one", "that's it", "please", "thanks", "keep going", "robot", "it is")


def list_built_in_phrases(language: str) -> list[str]:
    """Returns the text of each built-in phrase, without its label or pronunciations."""
    entry_lists = build_language_settings()[language]["phrases"].values()
    return [entry.split(" /")[0] for entries in entry_lists for entry in entries]


def list_japanese_texts() -> list[str]:
    """Returns the Japanese phrases that are in kana, as eSpeak NG needs, in two intonations."""
    phrases = [text for text in list_built_in_phrases("ja") if not re.search("[正上]", text)]
    return [text + mark for text in phrases for mark in ".!"]


def list_tuning_texts() -> list[str]:
    """Returns the English phrases, responses that continue, custom phrases and confusable words."""
    phrases = [
        phrase + ".!"[index % 2]
        for index, phrase in enumerate(list_built_in_phrases("en"))
        if "uh-" not in phrase
    ]
    responses = [
        f"{word}, {continuation}." for word in ("no", "yes") for continuation in _CONTINUATIONS
    ]
    return [*phrases, *responses, *(f"{text}." for text in (*CUSTOM_PHRASES, *CONFUSABLES[::2]))]


def sample_english_texts(
    count: int, phrase_fraction: float, sentences: Sequence[str], seed: int
) -> list[str]:
    """Returns phrases, confusable words and short excerpts of `sentences`.

    The excerpts prevent the network from learning that a short utterance is a phrase.
    """
    rng = np.random.default_rng(seed)
    phrases = [phrase for phrase in list_built_in_phrases("en") if not phrase.startswith("uh-")]
    texts = []
    for selector in rng.random(count):
        if selector < phrase_fraction:
            text = str(rng.choice(phrases))
            if rng.random() < 0.2:
                text += ", " + str(rng.choice([*_SUFFIXES, *phrases[::6], text]))
        elif selector < phrase_fraction * 1.4:
            text = str(rng.choice(CONFUSABLES))
        else:
            words = sentences[int(rng.integers(len(sentences)))].lower().split()
            start = rng.integers(len(words))
            text = " ".join(words[start : start + rng.integers(1, 4)])
        texts.append(text + str(rng.choice([".", ".", "!", "!", "?"])))
    return texts
