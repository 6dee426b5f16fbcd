"""The node's parameters."""

import math
import re
from dataclasses import dataclass, field, fields, replace
from typing import Any

from yeanay import Error
from yeanay.audio.arrays import validate_sample_rate
from yeanay.audio.mixer import select_channels

_TYPE_NAMES = {str: "a string", int: "an integer", float: "a finite number", bool: "true or false"}


def _make_field(default: Any, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class Settings:
    """One field for each ROS parameter. config/yeanay.yaml repeats the defaults."""

    topic: str = _make_field("", "Audio topic, such as /audio/audio; empty for a microphone")
    device: str = _make_field("", "Microphone index, or a substring of its name")
    frame_id: str = _make_field("", "Coordinate frame, for audio without a header")
    channel: int = _make_field(0, "Channel to use, from 1; 0 for the default")
    rate: int = _make_field(0, "Sample rate in Hz, for audio without an AudioInfo")
    channels: int = _make_field(0, "Interleaved channel count, for audio without an AudioInfo")
    format: str = _make_field("", "Format, such as S16LE or mp3, for audio without an AudioInfo")
    playback_topic: str = _make_field("", "Audio topic that the loudspeaker plays; empty for none")
    playback_channel: int = _make_field(0, "Channel that has the playback, from 1; 0 for none")
    playback_rate: int = _make_field(0, "Sample rate in Hz, for playback without an AudioInfo")
    model: str = _make_field("", "Model file; empty for the bundled model")
    language: str = _make_field("", "Language of the built-in phrases; empty for the model's")
    phrases: str = _make_field("", "File of custom phrases")
    transcriber: str = _make_field("", "Whisper checkpoint: hub name or directory; empty for none")
    threshold: float = _make_field(-1.0, "Minimum confidence of a label; negative for the default")
    stop_threshold: float = _make_field(
        -1.0, "Probability at which a stop is reported; negative for the default"
    )
    min_delay: float = _make_field(0.2, "Minimum seconds from an action to its feedback")
    max_delay: float = _make_field(2.0, "Maximum seconds from an action to its feedback")
    record: str = _make_field("", "New directory in which to record the run; empty for none")
    robot_speaking_topic: str = _make_field(
        "/robot_speaking", "std_msgs/Bool topic that mutes while true; empty for none"
    )
    mute_tail: float = _make_field(-1.0, "Seconds ignored after unmuting; negative for the default")
    muted: bool = _make_field(False, "Ignore all audio")
    voice_id: str = _make_field(
        "anonymous_speaker", "Name under /humans/voices; empty to publish nothing there"
    )

    def __post_init__(self) -> None:
        for name in ("channel", "rate", "channels", "playback_channel", "playback_rate"):
            if (value := getattr(self, name)) < 0:
                raise Error(f"{name} must be at least 0, got {value}")
        for sample_rate in filter(None, [self.rate, self.playback_rate]):
            validate_sample_rate(sample_rate)
        select_channels(self.channel or None, self.playback_channel or None)
        if self.playback_topic and self.playback_channel:
            raise Error("set either playback_topic or playback_channel, not both")
        if not re.fullmatch(r"([A-Za-z]\w{,99})?", self.voice_id, re.ASCII):
            raise Error(
                "voice_id must be empty, or a letter followed by up to 99 letters, digits or "
                f"underscores, got {self.voice_id!r:.120}"
            )

    def with_values(self, values: dict[str, Any]) -> "Settings":
        """Returns a validated copy with `values` applied. Keys that are not fields are ignored."""
        types = {setting.name: type(setting.default) for setting in fields(self)}
        names = types.keys() & values.keys()
        changes = {name: _coerce_value(name, values[name], types[name]) for name in names}
        return replace(self, **changes)

    def has_changes(self, previous: "Settings", *names: str) -> bool:
        """Returns whether any field in `names` differs from that of `previous`."""
        return any(getattr(self, name) != getattr(previous, name) for name in names)


def _coerce_value(name: str, value: Any, expected_type: type) -> Any:
    """Checks a parameter's type. YAML parses `threshold: 1` and `device: 2` as integers."""
    if type(value) is int and (expected_type is float or name == "device"):
        return expected_type(value)
    if type(value) is not expected_type or (isinstance(value, float) and not math.isfinite(value)):
        raise Error(f"{name} must be {_TYPE_NAMES[expected_type]}, got {value!r}")
    return value
