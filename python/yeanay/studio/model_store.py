"""The model that the studio adapts, with its file and its undo history. No audio is stored."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from yeanay._core import Error
from yeanay.base.files import get_file_version
from yeanay.listening.event import Event
from yeanay.listening.labeled_clips import are_names_equivalent, resolve_name
from yeanay.listening.model import Model, apply_lessons, load
from yeanay.listening.phrases import copy_phrases
from yeanay.studio import storage

MODEL_FILENAME = "voice.yeanay"
_MAX_REVISABLE_EXAMPLES = 100


@dataclass(frozen=True)
class _AdaptationExample:
    event: Event
    label: str
    speaker: str | None

    def apply_to(self, model: Model) -> tuple[Model, list[str]]:
        return apply_lessons(model, [self.event], [self.label], speaker=self.speaker)


class ModelStore:
    """Saves the model at every change, and resumes from that file.

    Args:
        directory: The directory of the model file.
        base_model: The model to use while there is no file. Its transcriber also applies to the
            file's model.

    Raises:
        Error: `base_model` lacks the label "positive" or "negative".
    """

    def __init__(self, directory: Path, base_model: Model) -> None:
        if not {"positive", "negative"} <= set(base_model.labels):
            raise Error(
                f"the model's labels must include positive and negative, got {base_model.labels}"
            )
        self.path, self._base_model = directory / MODEL_FILENAME, base_model
        # `_model` is `_committed_model` with `_examples` applied, which can still be revised.
        self._model = self._committed_model = base_model
        self._examples: dict[Hashable, _AdaptationExample] = {}
        self._file_version: tuple[int, ...] = ()  # of the file that holds `_model`
        self._reload_if_changed()

    @property
    def model(self) -> Model:
        self._reload_if_changed()
        return self._model

    def build_baseline(self, speaker: str | None) -> Model:
        """Returns the baseline for `speaker`: the current phrases, without speaker adaptation."""
        model = self.model
        if speaker is not None:
            while model.speakers:  # all, since `speaker` could be identified as another
                model = model.forget(model.speakers[0])
        elif model.lessons > self._base_model.lessons:
            model = copy_phrases(self._base_model, model)
        return model

    def add_example(
        self, key: Hashable, event: Event, label: str, speaker: str | None = None
    ) -> list[str]:
        """Adapts the model to `event`, and returns the messages of any conflicts.

        A recent example with the same `key` is replaced.
        """
        model = self.model
        if resolve_name(label, model.labels) not in model.labels:
            raise Error(f"the model has no label {label!r}; its labels are {model.labels}")
        examples = {other: example for other, example in self._examples.items() if other != key}
        if key in self._examples:
            model = self._committed_model
            for example in examples.values():
                model, _ = example.apply_to(model)
        examples[key] = _AdaptationExample(event, label, speaker)
        model, conflicts = examples[key].apply_to(model)
        self._save_state(model, self._committed_model, examples)
        if len(examples) > _MAX_REVISABLE_EXAMPLES:
            oldest = examples.pop(next(iter(examples)))
            self._committed_model, _ = oldest.apply_to(self._committed_model)
        return conflicts

    def edit_phrases(self, edit: Callable[[Model], Model]) -> None:
        """Applies `edit`, which must change only a model's phrases."""
        self._save_state(edit(self.model), edit(self._committed_model), self._examples)

    def remove_speaker(self, speaker: str) -> None:
        """Removes `speaker` from the model and from the undo history."""
        model, committed = self.model.forget(speaker), self._committed_model
        if any(are_names_equivalent(speaker, name) for name in committed.speakers):
            committed = committed.forget(speaker)
        examples = {
            key: example
            for key, example in self._examples.items()
            if not (example.speaker and are_names_equivalent(speaker, example.speaker))
        }
        if committed.lessons + len(examples) != model.lessons:
            # `forget` also removed lessons without this name, which a revision must not restore.
            committed, examples = model, {}
        self._save_state(model, committed, examples)

    def delete_model(self) -> None:
        """Deletes the file, after which `model` is the base model."""
        storage.delete_file(self.path)

    def _reload_if_changed(self) -> None:
        """Loads the file if another program has saved it, so that its changes are not lost."""
        if (version := get_file_version(self.path)) != self._file_version:
            model = self._base_model
            if version:
                model = load(self.path, transcriber=model.transcriber)
            self._model = self._committed_model = model
            self._examples, self._file_version = {}, version

    def _save_state(
        self, model: Model, committed_model: Model, examples: dict[Hashable, _AdaptationExample]
    ) -> None:
        storage.make_directory(self.path.parent)
        model.save(self.path)
        self._model, self._committed_model, self._examples = model, committed_model, examples
        self._file_version = get_file_version(self.path)


def strip_phones(event: Event) -> Event:
    """Returns `event` without phone posteriors, so that adapting to it adds no keyword template."""
    return replace(event, description=event.description._replace(phones=np.zeros(0, np.float32)))
