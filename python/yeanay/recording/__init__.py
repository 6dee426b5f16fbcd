"""Records a run of a stream in a directory, and replays it with the same or another model."""

from yeanay.recording.comparison import Difference
from yeanay.recording.journal import read_journal
from yeanay.recording.player import Replay, replay
from yeanay.recording.recorded_stream import RecordedStream
from yeanay.recording.recorder import Recorder, RecordingWarning

__all__ = [
    "Difference",
    "RecordedStream",
    "Recorder",
    "RecordingWarning",
    "Replay",
    "read_journal",
    "replay",
]
