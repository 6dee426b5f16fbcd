"""Interactive teaching of a live stream, with undo."""

from collections import deque

from yeanay._core import Error
from yeanay.listening.event import Event
from yeanay.listening.model import Model, Stream, check_speaker_enrolled

_MAX_UNDO_DEPTH = 20


class AdaptationHistory:
    """Teaches a stream its most recent event, and stores the earlier models for `undo`.

    Attributes:
        last_event: The event that `teach` labels. The caller updates it as events arrive.
        lesson_count: The number of events taught and not undone.
    """

    def __init__(self, stream: Stream) -> None:
        self.last_event: Event | None = None
        self.lesson_count = 0
        self._stream = stream
        # Each taught event, with the model from before it was taught.
        self._undo_stack: deque[tuple[Event, Model]] = deque(maxlen=_MAX_UNDO_DEPTH)

    def teach(self, label: str, speaker: str | None = None) -> tuple[Event, list[str]]:
        """Teaches `last_event` as `Stream.teach` does. Returns it, and any conflicts' messages.

        A second label for the same event replaces the first. If this raises, the first remains.
        """
        event = self.last_event
        if event is None:
            raise Error("there is no utterance to teach: none has been detected yet")
        is_relabel = bool(self._undo_stack) and self._undo_stack[-1][0] is event
        current_model = self._stream.model()
        model = self._undo_stack[-1][1] if is_relabel else current_model
        if speaker is None:
            check_speaker_enrolled(model, event, "the last utterance")
        if is_relabel:
            self._stream.use(model)
        try:
            conflicts = self._stream.apply_lesson(event, label, speaker=speaker)
        except Error:
            self._stream.use(current_model)
            raise
        if not is_relabel:
            self._undo_stack.append((event, model))
            self.lesson_count += 1
        return event, conflicts

    def replace_model(self, model: Model) -> None:
        """Switches to `model`, and discards whatever could restore a speaker that it lacks."""
        if event := self.last_event:
            # An event from before the enrollment has no name, so it is classified again.
            speaker = event.speaker or self._stream.model().classify(event).speaker
            if speaker not in (None, *model.speakers):
                self.last_event = None
        self._undo_stack.clear()
        self._stream.use(model)

    def undo(self) -> Event:
        """Restores the model from before the latest lesson, and returns that lesson's event."""
        if not self._undo_stack:
            raise Error("there is no lesson to undo")
        event, model = self._undo_stack.pop()
        self._stream.use(model)
        self.lesson_count -= 1
        return event
