"""Uncompressed samples without a header."""

import io
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from yeanay._core import Error
from yeanay.audio.arrays import MAX_CHANNELS, Samples, scale_samples, validate_sample_rate
from yeanay.audio.mixer import ChannelMixer, ChannelSelection
from yeanay.base.validation import check_type

RAW_ADVICE = "give --rate for raw samples, or --format mp3"
PLAYBACK_ADVICE = "give --playback-rate for raw samples"  # replaces the above in a playback's error

# By GStreamer's name: NumPy's dtype ("V" if it has none), and libsndfile's subtype.
_FORMATS = {
    **{"U8": ("u1", "PCM_U8"), "S8": ("i1", "PCM_S8")},
    **{"S16LE": ("<i2", "PCM_16"), "S16BE": (">i2", "PCM_16")},
    **{"S24LE": ("V3", "PCM_24"), "S24BE": ("V3", "PCM_24"), "S24_32LE": ("<i4", None)},
    **{"S32LE": ("<i4", "PCM_32"), "S32BE": (">i4", "PCM_32")},
    **{"F32LE": ("<f4", "FLOAT"), "F32BE": (">f4", "FLOAT")},
    **{"F64LE": ("<f8", "DOUBLE"), "F64BE": (">f8", "DOUBLE")},
    **{"MULAW": ("V1", "ULAW"), "ALAW": ("V1", "ALAW")},
}
_ALSA_NAMES = {
    **{"S16_LE": "S16LE", "S16_BE": "S16BE", "S24_3LE": "S24LE", "S32_LE": "S32LE"},
    **{"S32_BE": "S32BE", "FLOAT_LE": "F32LE", "FLOAT_BE": "F32BE", "FLOAT64_LE": "F64LE"},
    **{"S24_3BE": "S24BE", "S24_LE": "S24_32LE", "MU_LAW": "MULAW", "A_LAW": "ALAW"},
}


def find_format_name(subtype: str, endian: str) -> str | None:
    """Returns GStreamer's name for a libsndfile subtype, or None for a compressed one."""
    names = [name for name in _FORMATS if _FORMATS[name][1] == subtype]
    return names[-1 if endian == "BIG" else 0] if names else None


@dataclass(frozen=True)
class RawFormat:
    """The format of audio that has no header. A field is None if it is not specified.

    Attributes:
        rate: The sample rate in Hz.
        channels: The number of interleaved channels; 1 by default.
        format: GStreamer's or ALSA's name of a sample format, or "mp3"; S16LE by default.
    """

    rate: int | None = None
    channels: int | None = None
    format: str | None = None

    def __post_init__(self) -> None:
        if self.rate is not None:
            validate_sample_rate(self.rate)
        check_type(self.channels, Integral | None, "channels", "an integer")
        check_type(self.format, str | None, "format", "a name such as 'S16LE'")

    @property
    def is_mp3(self) -> bool:
        return (self.format or "").lower() == "mp3"

    @property
    def format_name(self) -> str:
        """GStreamer's name of the sample format. Raises `Error` if the format is unknown."""
        name = (self.format or "S16LE").upper()
        if (name := _ALSA_NAMES.get(name, name)) not in _FORMATS:
            raise Error(f"the sample format {self.format!r} is not one of {', '.join(_FORMATS)}")
        return name

    @property
    def frame_bytes(self) -> int:
        return np.dtype(_FORMATS[self.format_name][0]).itemsize * (self.channels or 1)


class RawDecoder:
    """Converts chunks of bytes, which may be split anywhere, to mono samples."""

    DELAY = 0  # in samples; see `Mp3Decoder.DELAY`

    def __init__(self, raw_format: RawFormat, channel: ChannelSelection) -> None:
        self.rate = validate_sample_rate(raw_format.rate)
        self._name, self.frame_bytes = raw_format.format_name, raw_format.frame_bytes
        self._channels = 1 if raw_format.channels is None else raw_format.channels
        if not 1 <= self._channels <= MAX_CHANNELS:
            raise Error(f"channels must be from 1 to {MAX_CHANNELS}, not {self._channels}")
        self._mixer, self._remainder = ChannelMixer(channel), b""

    def decode(self, data: bytes) -> Samples:
        data = self._remainder + data
        size = len(data) - len(data) % self.frame_bytes
        data, self._remainder = data[:size], data[size:]
        dtype, subtype = _FORMATS[self._name]
        if dtype.startswith("V"):
            import soundfile  # slow to load

            endian = "BIG" if self._name.endswith("BE") else "LITTLE"
            with soundfile.SoundFile(
                io.BytesIO(data), "r", self.rate, 1, subtype, endian, "RAW"
            ) as file:
                values = file.read(dtype="float32")
        else:
            values = np.frombuffer(data, dtype)
        if self._name == "S24_32LE":
            values = values << 8
        return self._mixer.mix_finite(scale_samples(values.reshape(-1, self._channels)))
