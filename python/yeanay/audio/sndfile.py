"""Decodes FLAC, Ogg, compressed WAV and older formats with libsndfile."""

from collections.abc import Iterator

import numpy as np
import soundfile

from yeanay._core import Error
from yeanay.audio.arrays import Samples, validate_sample_rate
from yeanay.audio.file_slice import FileSlice
from yeanay.audio.mixer import ChannelMixer, ChannelSelection
from yeanay.audio.source import BLOCK_SAMPLES, DecodedStream, make_truncation_error

_MAX_TAG_BYTES = 4096
_UNKNOWN_FRAME_COUNT = 2**62


def decode(
    file: FileSlice | int, start: float, end: float | None, channel: ChannelSelection
) -> DecodedStream | None:
    """Decodes from `start` seconds. Returns None if libsndfile cannot read `file`.

    `file` may be a descriptor, which is read without the GIL and is closed here.
    """
    try:
        sound = soundfile.SoundFile(file)
    except soundfile.LibsndfileError:
        return None
    if sound.format == "FLAC" and sound.frames >= _UNKNOWN_FRAME_COUNT:  # it was written to a pipe
        sound.close()
        return None
    rate = validate_sample_rate(sound.samplerate)
    first = min(round(start * rate), sound.frames) if sound.seekable() else 0
    last = sound.frames if end is None else round(end * rate)
    blocks = _iter_blocks(sound, file, first, last, ChannelMixer(channel))
    seconds = sound.frames / rate if sound.frames < _UNKNOWN_FRAME_COUNT else 0
    return DecodedStream(rate, first, blocks, seconds)


def _iter_blocks(
    sound: soundfile.SoundFile, file: FileSlice | int, first: int, last: int, mixer: ChannelMixer
) -> Iterator[Samples]:
    """One block ends at `last`, so that no more is decoded than an excerpt needs."""
    position = first
    with sound:
        while position < sound.frames:
            size = min(last - position, BLOCK_SAMPLES) if position < last else BLOCK_SAMPLES
            block = np.full((min(size, sound.frames - position), sound.channels), np.nan, "f4")
            try:
                if position == first > 0:
                    sound.seek(first)
                if not len(block := sound.read(out=block)):
                    break
            except soundfile.SoundFileError as error:
                yield (samples := mixer.mix_finite(block[~np.isnan(block[:, -1])]))
                seconds = (position + len(samples)) / sound.samplerate
                raise Error(f"the audio is truncated or corrupt after {seconds:.1f} s") from error
            position += len(block)
            yield mixer.mix_finite(block)
        if position < sound.frames and sound.format == "FLAC":
            raise make_truncation_error(position / sound.samplerate)
        unread_bytes = file.size - file.tell() if isinstance(file, FileSlice) else 0
        if sound.subtype.startswith("MPEG") and unread_bytes > _MAX_TAG_BYTES:
            raise Error("the rest of this MP3 needs av: pip install 'yeanay[media]'")
