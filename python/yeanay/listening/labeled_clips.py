"""Validation of the clips, labels and speaker names that teaching and training take."""

import unicodedata
from collections.abc import Callable, Iterable

from yeanay import _core
from yeanay._core import Error
from yeanay.audio import Audio
from yeanay.audio.clips import check_clip_list, check_counts, to_clip_list
from yeanay.base.validation import check_type
from yeanay.listening.event import Event

Clip = Audio | Event


def validate_label(label: object) -> str:
    if not isinstance(label, str):
        raise Error(f"label must be a string, not {label!r}")
    _check_in_core(_core.check_label, label)
    return str(label)


def validate_speaker_name(speaker: str) -> str:
    """Returns the name in Unicode form NFC, in which models store it."""
    check_type(speaker, str, "speaker", "a string, such as 'anna'")
    _check_in_core(_core.check_name, speaker)
    return unicodedata.normalize("NFC", speaker)


def resolve_name(name: str, existing: Iterable[str]) -> str:
    """Returns the spelling of a label or speaker name in `existing`, by the core's rule.

    A name that is not there is returned with its white space normalised.
    """
    return _core.resolve_name(name.encode(errors="surrogatepass"), list(existing))


def are_names_equivalent(name: str, other: str) -> bool:
    """Whether two spellings are one label or one speaker name, by the core's rule."""
    return resolve_name(name, [other]) == other


def _check_in_core(check: Callable[[bytes], None], text: str) -> None:
    """Runs one of the core's validators, and appends the rejected text to its error message."""
    try:
        check(text.encode(errors="surrogatepass"))
    except Error as error:
        raise Error(f"{error} (got {text[:80]!r})") from error


def sort_labels(labels: Iterable[str]) -> list[str]:
    """Returns the distinct labels: positive, negative, then the others in alphabetical order."""
    return sorted(set(labels), key=lambda label: (label != "positive", label != "negative", label))


def pair_clips_with_labels(
    clips: Iterable[Clip], labels: Iterable[str]
) -> tuple[list[Clip], list[str]]:
    """Returns both as validated lists of equal length."""
    check_clip_list(clips)
    clips, labels = to_clip_list("clips", clips), to_clip_list("labels", labels)
    check_counts(clips, labels=labels)
    return clips, [validate_label(label) for label in labels]
