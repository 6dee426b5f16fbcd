"""Decodes MP3, phone recordings and the audio of videos with FFmpeg, through PyAV."""

import itertools
from collections.abc import Iterator
from io import RawIOBase
from typing import Any

import av
import numpy as np

from yeanay._core import Error
from yeanay.audio.arrays import Samples, validate_sample_rate
from yeanay.audio.containers import MP3_SYNC, TAG_SIGNATURES
from yeanay.audio.file_slice import FileSlice
from yeanay.audio.mixer import ChannelMixer, ChannelPair, ChannelSelection
from yeanay.audio.source import DecodedStream, iter_silence, make_truncation_error

Frames = Iterator[av.AudioFrame | bytes]  # bytes are a packet that is incomplete or invalid

# FFmpeg would also follow playlists to other files and to the network, so demuxers are listed.
_DEMUXERS = (
    "mov,matroska,avi,asf,flv,mpeg,mpegts,aac,ac3,eac3,amr,mp3,ogg,flac,wav,w64,aiff,au,caf,wv"
)
# The last PyAV for Python 3.10 is 17, which by default rejects tags that are not UTF-8.
_OPEN_OPTIONS: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_DISCONTINUOUS_FORMATS = ("mpeg", "mpegts")  # their timestamps may restart, so seeking is unsafe
_AMR_SPEECH_TYPES = {"amrnb": 8, "amrwb": 9}  # higher frame types encode silence
_PREROLL_SECONDS = 0.5  # decoded before an excerpt, so that the decoder's state converges
_JITTER_SECONDS = 0.05
_MAX_GAP_SECONDS = 24 * 3600
_MAX_MP3_FRAME_BYTES = 1441
_MP3_DETECTION_FRAMES = 4


class FrameConverter:
    """Converts frames to mono samples at one sample rate, even if the stream changes its format."""

    def __init__(self, rate: int, channel: ChannelSelection) -> None:
        self.rate = validate_sample_rate(rate)
        self._mixer = ChannelMixer(channel)
        self._format: tuple[object, ...] = ()

    def convert(self, frame: av.AudioFrame) -> Samples:
        frame_format = frame.format.name, frame.layout.name, frame.sample_rate
        if frame_format != self._format:
            self._format, self._resampler = frame_format, av.AudioResampler("flt", rate=self.rate)
        blocks = [packed.to_ndarray()[0] for packed in self._resampler.resample(frame)]
        samples = np.concatenate([np.zeros(0, np.float32), *blocks])
        return self._mixer.mix_finite(samples.reshape(-1, frame.layout.nb_channels))


def decode(file: FileSlice | RawIOBase, start: float, channel: ChannelSelection) -> DecodedStream:
    """Decodes the default audio track from before `start` seconds, on a player's timeline."""
    try:
        container: Any = av.open(
            file,  # type: ignore
            "r",
            container_options={"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"},
            **_OPEN_OPTIONS,
        )
        track = _select_track(container)
        origin = (container.start_time or 0) / av.time_base
        if track.codec_context.name == "opus":  # the start time may include Opus's pre-skip
            origin = max(origin, 0)
        can_seek = file.seekable() and container.format.name not in _DISCONTINUOUS_FORMATS
        if should_seek := can_seek and start > 2 * _PREROLL_SECONDS:
            container.seek(int((origin + start - _PREROLL_SECONDS) / track.time_base), stream=track)
        frames = _iter_frames(container, track)
        first = next((frame for frame in frames if not isinstance(frame, bytes)), None)
    except av.FFmpegError as error:
        hint = "" if file.seekable() else "; most MP4 and m4a can be read only from a file"
        raise Error(f"not an audio file that can be read, or a corrupt one{hint}") from error
    if first is None:
        raise Error(f"no audio at {start:g} s" if should_seek else "the audio track is empty")
    converter = FrameConverter(first.sample_rate, channel)
    seconds = min((first.time or origin) - origin, start) if should_seek else 0
    position = round(seconds * converter.rate)
    blocks = _iter_blocks(container, itertools.chain([first], frames), converter, origin, position)
    return DecodedStream(converter.rate, position, blocks, (container.duration or 0) / av.time_base)


def _select_track(container: Any) -> Any:
    if not (tracks := container.streams.audio):
        raise Error("the file has no audio track")
    track = next((t for t in tracks if t.disposition & av.stream.Disposition.default), tracks[0])
    if track.codec_context is None:
        raise Error("FFmpeg has no decoder for the audio track")
    return track


def _iter_frames(container: Any, track: Any) -> Frames:
    codec, previous, last = track.codec_context, b"", b""
    for packet in container.demux(track):
        if data := bytes(packet):
            previous, last = last, data
        if data and data[0] >> 3 & 15 >= _AMR_SPEECH_TYPES.get(codec.name, 16):
            yield _make_silent_frame(codec.sample_rate, packet)  # FFmpeg rejects these frames
            continue
        try:
            yield from packet.decode()
            if packet.is_corrupt:
                yield data
        except av.FFmpegError:
            yield data
    # The AC-3 and MP3 decoders conceal an incomplete last frame. AC-3 frames have a constant size.
    if codec.name == "ac3" and len(last) < len(previous) - 2:
        yield last
    elif container.format.name == "mp3" and last.startswith(b"\xff"):
        frames = _split_mp3_frames(last + bytes(_MAX_MP3_FRAME_BYTES))
        if len(last) < (len(frames[0]) if frames else 4):
            yield last


def _make_silent_frame(rate: int, packet: Any) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.zeros((1, rate // 50), np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, packet.pts, packet.time_base
    return frame


def _iter_blocks(
    container: Any, frames: Frames, converter: FrameConverter, origin: float, position: int
) -> Iterator[Samples]:
    """Fills gaps in the timestamps with silence. An invalid packet raises `Error` at the end."""
    rate, error_position, is_audio = converter.rate, None, False
    with container:
        try:
            for frame in frames:
                if isinstance(frame, bytes):
                    # A bare MP3 may contain tags anywhere, and may end with other data (lyrics).
                    if error_position is None and not frame.startswith(TAG_SIGNATURES):
                        error_position = position
                        is_audio = container.format.name != "mp3" or frame.startswith(b"\xff")
                    continue
                gap = 0 if frame.time is None else frame.time - origin - position / rate
                if gap > _MAX_GAP_SECONDS:
                    raise Error(f"the timestamps are corrupt after {position / rate:.1f} s")
                if gap > _JITTER_SECONDS:
                    position += round(gap * rate)
                    yield from iter_silence(round(gap * rate))
                samples = converter.convert(frame)
                position += len(samples)
                yield samples
        except av.FFmpegError as error:
            detail = f"after {position / rate:.1f} s ({error.strerror})"
            raise Error(f"the audio is truncated or corrupt {detail}") from error
    if error_position is not None and error_position < position:
        raise Error(f"the audio is corrupt after {error_position / rate:.1f} s")
    if is_audio:
        raise make_truncation_error(position / rate)


def _split_mp3_frames(data: bytes) -> list[bytes]:
    """Returns the complete frames, each preceded by any bytes that belong to no frame."""
    parser: Any = av.CodecContext.create("mp3", "r")
    return [bytes(packet) for packet in parser.parse(data)]


def detect_mp3(data: bytes) -> bool | None:
    """Whether `data` starts with several consecutive MP3 frames; None if more bytes are needed."""
    frames = _split_mp3_frames(data)[:_MP3_DETECTION_FRAMES]
    if not all(MP3_SYNC.match(frame) and frame[1] == data[1] for frame in frames):
        return False
    if len(frames) == _MP3_DETECTION_FRAMES:
        return True
    return None if len(data) <= _MP3_DETECTION_FRAMES * _MAX_MP3_FRAME_BYTES else False


class Resampler:
    """Resamples the consecutive chunks of a source from `rate` to `output_rate`."""

    def __init__(self, rate: int, output_rate: int) -> None:
        self._rate = rate
        self._converters = {
            "mono": FrameConverter(output_rate, None),
            "stereo": FrameConverter(output_rate, ChannelPair(1, 2)),
        }

    def resample(self, samples: Samples) -> Samples:
        layout = "mono" if samples.ndim == 1 else "stereo"
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        frame.sample_rate = self._rate
        return self._converters[layout].convert(frame)


class Mp3Decoder:
    """Decodes chunks of MP3, which may be split anywhere and of which some may be lost."""

    DELAY = 1105  # in samples, of the LAME encoder and the decoder together

    def __init__(self, channel: ChannelSelection) -> None:
        self.rate = 0  # until a frame has been decoded
        self._codec: Any = av.CodecContext.create("mp3", "r")
        self._channel = channel

    def decode(self, data: bytes) -> Samples:
        blocks: list[Samples] = []
        for packet in self._codec.parse(data) if data else ():
            try:
                frames = self._codec.decode(packet)
            except av.FFmpegError:  # a tag or an incomplete frame
                continue
            if frames and not self.rate:
                self._converter = FrameConverter(frames[0].sample_rate, self._channel)
                self.rate = self._converter.rate
            blocks += (self._converter.convert(frame) for frame in frames)
        return np.concatenate(blocks) if blocks else np.zeros(0, np.float32)
