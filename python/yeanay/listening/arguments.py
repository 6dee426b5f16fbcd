"""Validation of `Model` and `Stream` arguments, and their conversion to the core's types."""

import unicodedata
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Literal

from yeanay import _core
from yeanay._core import Error
from yeanay.base.validation import as_list, check_fraction, check_type
from yeanay.listening.labeled_clips import validate_label, validate_speaker_name

Rule = Literal["ridge", "momentum"]


def validate_seconds(name: str, seconds: float) -> float:
    """Checks only the type. The core checks the range."""
    check_type(seconds, Real, name, "a number of seconds")
    return float(seconds)


def validate_threshold(threshold: float | None, name: str = "threshold") -> float | None:
    """Accepts a confidence in [0, 1], or None for the model's default thresholds."""
    if threshold is not None:
        check_fraction(threshold, name)
    return threshold


def to_core_speaker(speaker: str | None) -> str:
    """The core represents "no speaker" as the empty string."""
    return "" if speaker is None else validate_speaker_name(speaker)


def to_core_rule(rule: str) -> _core.Rule:
    if rule not in ("ridge", "momentum"):
        raise Error(f"rule must be 'ridge' or 'momentum', not {rule!r}")
    return getattr(_core.Rule, rule)


def to_core_phrases(phrases: Mapping[str, Iterable[str]]) -> dict[str, list[bytes]]:
    """Normalises whitespace and Unicode form. Lone surrogates are left for the core to reject."""
    example = "{'positive': ['good dog'], 'negative': ['drop it']}"
    check_type(phrases, Mapping, "phrases", f"a mapping from labels to lists, such as {example}")
    return {
        validate_label(label): [
            unicodedata.normalize("NFC", " ".join(text.split())).encode(errors="surrogatepass")
            for text in as_list(texts, str, f"phrases[{label!r}]", "strings")
        ]
        for label, texts in phrases.items()
    }
