"""Audio input: files, excerpts of files, ROS bags, pipes, microphones and arrays."""

from yeanay.audio.arrays import Samples
from yeanay.audio.discovery import is_recording, list_recordings
from yeanay.audio.excerpts import Excerpt
from yeanay.audio.loading import Audio, Blocks, as_source, open_audio, read, read_blocks
from yeanay.audio.microphone import Microphone
from yeanay.audio.source import Gap, Source

__all__ = [
    "Audio",
    "Blocks",
    "Excerpt",
    "Gap",
    "Microphone",
    "Samples",
    "Source",
    "as_source",
    "is_recording",
    "list_recordings",
    "open_audio",
    "read",
    "read_blocks",
]
