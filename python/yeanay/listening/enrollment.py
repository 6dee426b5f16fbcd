"""Preconditions for enrolling speakers in a model, and their lesson counts."""

from collections.abc import Iterable

from yeanay._core import MAX_SPEAKERS, Error
from yeanay.listening.labeled_clips import resolve_name, validate_speaker_name
from yeanay.listening.model import Model


def has_acoustic_model(model: Model) -> bool:
    """Whether `model` has the network that phrase detection and speaker identification need.

    Models from `yeanay.train` and files of format 1 do not.
    """
    return model._native.hears_words


def resolve_speaker_names(model: Model, names: Iterable[str]) -> list[str]:
    """Returns `names` as `model` would store them after enrollment.

    Raises the errors that `Model.teach` would raise for them, before any audio is read.
    """
    names, speakers, resolved_names = list(names), dict.fromkeys(model.speakers), {}
    for name in dict.fromkeys(names):
        resolved_names[name] = resolve_name(validate_speaker_name(name), speakers)
        speakers[validate_speaker_name(resolved_names[name])] = None
    if not has_acoustic_model(model):
        raise Error(
            "this model classifies by tone alone and cannot identify speakers: "
            "start from the bundled model"
        )
    if len(speakers) > MAX_SPEAKERS:
        raise Error(
            f"a model can enroll at most {MAX_SPEAKERS} speakers, "
            f"but these names bring the total to {len(speakers)}"
        )
    return [resolved_names[name] for name in names]


def count_lessons_by_speaker(model: Model) -> dict[str, int]:
    """Returns the number of lessons of each enrolled speaker."""
    return model._native.lessons_by_speaker


def count_unnamed_lessons(model: Model) -> int:
    """Returns the number of lessons that belong to no enrolled speaker."""
    return model.lessons - sum(count_lessons_by_speaker(model).values())
