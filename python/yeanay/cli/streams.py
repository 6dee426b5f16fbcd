"""Creates the stream and the credit assigner of `yeanay listen`, recorded if that is requested."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from yeanay._core import RATE
from yeanay.cli.output import print_error
from yeanay.listening.model import Model, Stream

if TYPE_CHECKING:
    from yeanay.learning import CreditAssigner
    from yeanay.recording import Recorder


@dataclass
class StreamFactory:
    """Has the values of the command-line options of the same names.

    The recording's directory is created with the stream, so an input that cannot be opened leaves
    nothing behind.
    """

    model: Model
    threshold: float | None = None
    stop_threshold: float | None = None
    mute_tail: float | None = None
    delays: dict[str, float] = field(default_factory=dict)  # min_delay and max_delay, if given
    record: Path | None = None
    on_recording_error: Callable[[str], None] = print_error
    _recorder: "Recorder | None" = None

    def validate_options(self) -> None:
        """Raises `Error` now for an option that would be rejected once audio arrives."""
        self._configure_stream(Stream(self.model, RATE, self.threshold))
        if self.delays:
            self.create_assigner()
        if self.record:
            from yeanay.recording.writer import validate_recording_directory

            validate_recording_directory(self.record)

    def create_stream(self, rate: int, real_time: bool = False) -> Stream:
        if not self.record:
            return self._configure_stream(Stream(self.model, rate, self.threshold, real_time))
        from yeanay.recording import Recorder

        self._recorder = Recorder(self.record, self.on_recording_error)
        stream = self._recorder.create_stream(self.model, rate, self.threshold, real_time)
        return self._configure_stream(stream)

    def create_assigner(self) -> "CreditAssigner":
        """Call it after `create_stream`, or it is not recorded."""
        from yeanay.learning import CreditAssigner

        create = self._recorder.create_assigner if self._recorder else CreditAssigner
        return create(**self.delays)  # type: ignore[arg-type]

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()

    @property
    def has_recording_failed(self) -> bool:
        return bool(self._recorder and self._recorder.error)

    def _configure_stream(self, stream: Stream) -> Stream:
        stream.stop_threshold = self.stop_threshold
        if self.mute_tail is not None:
            stream.mute_tail = self.mute_tail
        return stream
