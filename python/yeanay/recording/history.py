"""Gives ids to the models and events of a recording, so that later entries can refer to them."""

from collections import OrderedDict
from weakref import WeakKeyDictionary

from yeanay.listening.event import Event
from yeanay.listening.model import Model
from yeanay.recording.writer import RecordingWriter

_MAX_REMEMBERED_EVENTS = 4096


class History:
    """Writes each model and event once. Not thread-safe."""

    def __init__(self, writer: RecordingWriter) -> None:
        self._writer = writer
        self._model_ids: WeakKeyDictionary[Model, int] = WeakKeyDictionary()
        self._event_ids: OrderedDict[object, int] = OrderedDict()
        self._model_count = self._event_count = 0

    def add_model(self, model: Model) -> int:
        """Returns the id of `model`, which is first saved in the recording if it is new."""
        if model not in self._model_ids:
            transcriber = model.transcriber and {
                "name": model.transcriber.name,
                "directory": str(model.transcriber._native.directory.absolute()),
            }
            model_id = self._create_model_id(model)
            self._writer.write_model(model.to_bytes(), id=model_id, transcriber=transcriber)
        return self._model_ids[model]

    def add_event(self, event: Event) -> None:
        self._event_count += 1
        if event.is_final:
            self._event_ids[_make_key(event)] = self._event_count
        if len(self._event_ids) > _MAX_REMEMBERED_EVENTS:
            self._event_ids.popitem(last=False)
        self._writer.write_entry("event", id=self._event_count, event=event.to_dict())

    def add_lesson(self, event: Event, adapted_model: Model, **fields: str | None) -> None:
        """A lesson is stored as its arguments if its event is, and otherwise as its result."""
        if event_id := self._event_ids.get(_make_key(event)):
            model_id = self._create_model_id(adapted_model)
            self._writer.write_entry("lesson", event=event_id, **fields, model=model_id)
        else:
            self._writer.write_entry("use", model=self.add_model(adapted_model))

    def _create_model_id(self, model: Model) -> int:
        self._model_count += 1
        self._model_ids[model] = self._model_count
        return self._model_count


def _make_key(event: Event) -> object:
    """Identifies what a lesson takes from `event`, also in a copy with other times."""
    return hash(event.description.values.tobytes()), event.speaker
