"""The built-in text classifier's intents. All sentences are model-written."""

import numpy as np
import pytest

from recipe.phrases import build_language_settings
from recipe.text_classifier import DIRECTORY, INTENTS, LANGUAGES
from yeanay import _core

STOP_PHRASES = {
    "basta",
    "para",
    "arrête",
    "停",
    "stop",
    "stop it",
    "stop that",
    "stopp",
    "halt",
    "hör auf",
    "やめて",
}
ENGLISH_CASES = {
    "positive": """No, that's right.; No, wait, yes.; Not bad.; Don't stop.; Very good.; Yeah.;
        Just like that.; Yes, please.; Mm-hm.; Uh-huh.; Perfect, thank you.; Okay, perfect.;
        That is correct.; You did that really well.""",
    "negative": """Yes... no, not that one.; Right, that's wrong.; Yes, but not that one.; Yes, no.;
        You didn't do it right.; No, thanks.; No, thank you.; Uh-uh.; No, no, no, no, no, no.;
        Pepper, no!; That's not what I asked for.""",
    "stop": "Stop!; Wait, stop.; Freeze!",
    "acknowledgement": "Okay.; Alright.",
    "none": """Right.; Right, a bit more.; Turn right.; The bus stop.; Stop at the door.; Oh.; Huh?;
        There is no milk.; Good morning.; I know.; No idea.; Really?; Hmm.; you;
        Thanks for watching!""",
}


def predict_intent(text, language):
    return INTENTS[np.argmax(_core.compute_intent_probabilities(text, language))]


def remove_punctuation(text):
    return " ".join(token for token in _core.tokenize(text) if not _core.is_punctuation(token))


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        (variant, intent)
        for intent, texts in ENGLISH_CASES.items()
        for text in texts.split(";")
        for variant in (text.strip(), remove_punctuation(text))
    ],
)
def test_english_cases_with_and_without_punctuation(text, intent):
    assert predict_intent(text, "en") == intent


@pytest.mark.parametrize("language", build_language_settings())
def test_builtin_phrases_get_their_labels(language):
    expected = {}
    for label, entries in build_language_settings()[language]["phrases"].items():
        for phrase in (entry.split(" /")[0] for entry in entries):
            intent = "stop" if phrase in STOP_PHRASES else "none" if phrase == "right" else label
            expected |= {phrase: intent, f"{phrase}.": intent}
    assert {text: predict_intent(text, language) for text in expected} == expected


@pytest.mark.parametrize("language", LANGUAGES)
def test_held_out_accuracy(language):
    is_correct = []
    for line in (DIRECTORY / "held_out" / f"{language}.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            intent = line.strip("[]")
        elif not line.startswith("#"):
            is_correct += [predict_intent(text, language) == intent for text in line.split(";")]
    assert np.mean(is_correct) >= 0.85
