"""Edits of a model's phrases, as functions for `ModelStore.edit_phrases`."""

from collections.abc import Callable

from yeanay._core import Error
from yeanay.listening.labeled_clips import resolve_name
from yeanay.listening.model import Model
from yeanay.studio import script

PhraseEdit = Callable[[Model], Model]


def make_addition(label: str, text: str) -> PhraseEdit:
    """Returns an edit that adds the phrase `text` to `label`."""

    def add_phrase(model: Model) -> Model:
        phrases = model.phrases
        return model.with_phrases(phrases | {label: [*phrases.get(label, []), text]})

    return add_phrase


def make_removal(label: str, text: str) -> PhraseEdit:
    """Returns an edit that removes the phrase `text` from `label`, or raises `Error`."""

    def remove_phrase(model: Model) -> Model:
        phrases = model.phrases
        spelling = resolve_name(label, phrases)
        if text not in phrases.get(spelling, []):
            raise Error(f"{text!r:.80} is not one of the phrases for {label!r:.80}")
        phrases[spelling] = [other for other in phrases[spelling] if other != text]
        return model.with_phrases({name: texts for name, texts in phrases.items() if texts})

    return remove_phrase


def make_reset(language: str) -> PhraseEdit:
    """Returns an edit that replaces all phrases with the built-in ones of `language`."""
    script.validate_language(language)
    return lambda model: model.with_language(language)
