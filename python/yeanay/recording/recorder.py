"""The entry point for recording."""

import itertools
import warnings
from collections.abc import Callable

from yeanay.base.validation import FilePath, as_path
from yeanay.learning import CreditAssigner
from yeanay.listening.arguments import validate_threshold
from yeanay.listening.model import Model
from yeanay.recording.history import History
from yeanay.recording.recorded_assigner import RecordedAssigner
from yeanay.recording.recorded_stream import RecordedStream
from yeanay.recording.writer import RecordingWriter


class RecordingWarning(RuntimeWarning):
    """A recording has stopped because it could not be written. Its stream keeps working."""


def _warn_of_error(message: str) -> None:
    warnings.warn(message, RecordingWarning, stacklevel=2)


class Recorder:
    """Records a run in a directory that only its owner can read. Use it in a `with` block.

    If a write fails, as on a full disk, the recording stops and the run continues. What was
    written until then can be replayed, as can the recording of a process that was killed.

    Args:
        directory: A new or empty directory.
        on_error: Called once with a message if a write fails. The default issues a
            `RecordingWarning`.

    Raises:
        Error: `directory` contains files, or cannot be created.
    """

    def __init__(
        self, directory: FilePath, on_error: Callable[[str], None] = _warn_of_error
    ) -> None:
        self._writer = RecordingWriter(as_path(directory, "directory"), on_error)
        self._history = History(self._writer)
        self._stream: RecordedStream | None = None
        self._assigner_ids = itertools.count(1)

    @property
    def error(self) -> str | None:
        """Why the recording stopped early, or None."""
        return self._writer.error

    def create_stream(
        self, model: Model, rate: float, threshold: float | None = None, real_time: bool = False
    ) -> RecordedStream:
        """Creates a stream that records its audio, playback, windows, lessons and events.

        A recorder follows one stream at a time, so this ends the recording of the previous one.

        Args:
            model: As in `Stream`. The recording gets a copy.
            rate: As in `Stream`.
            threshold: As in `Stream`.
            real_time: As in `Stream`.

        Returns:
            A new stream, at time 0.

        Raises:
            Error: As in `Stream`.
        """
        validate_threshold(threshold)
        if self._stream:
            self._stream.stop_recording()
        self._stream = RecordedStream(self._writer, self._history, model, rate, real_time)
        self._stream.threshold = threshold
        return self._stream

    def create_assigner(self, *arguments: float, **options: float) -> CreditAssigner:
        """Creates a credit assigner whose actions and credit are recorded.

        An action's id is recorded as a string, unless it is an integer. For a `Step` of
        `SpokenFeedbackWrapper`, the step's number is recorded.

        Args:
            *arguments: As in `CreditAssigner`.
            **options: As in `CreditAssigner`.

        Returns:
            A new assigner. A replay uses the latest one for each event.

        Raises:
            Error: As in `CreditAssigner`.
        """
        return RecordedAssigner(self._writer, next(self._assigner_ids), *arguments, **options)

    def close(self) -> None:
        """Completes the recording. Its stream and assigner keep working."""
        if self._stream:
            self._stream.stop_recording()
        self._writer.close()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
