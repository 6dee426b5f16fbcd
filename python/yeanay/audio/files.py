"""Reads audio files in blocks. The contents of each stream, not the suffix, select its decoder."""

import importlib.util
import io
import os
from collections.abc import Iterator
from typing import BinaryIO

from yeanay._core import Error
from yeanay.audio.arrays import Samples
from yeanay.audio.containers import EncodedStream, iter_streams
from yeanay.audio.excerpts import Excerpt, slice_excerpt
from yeanay.audio.file_slice import FileSlice
from yeanay.audio.mixer import ChannelSelection
from yeanay.audio.raw import RawDecoder, RawFormat
from yeanay.audio.source import BLOCK_SAMPLES, DecodedStream, Source, make_truncation_error
from yeanay.base.extras import require_extra

_MIN_CACHED_BYTES = 1 << 21
_MAX_CACHED_FILES = 64
_stream_cache: dict[tuple[int, ...], list[EncodedStream]] = {}


def open_file(file: BinaryIO, excerpt: Excerpt, channel: ChannelSelection) -> Source:
    """Opens `excerpt` of `file`, which must stay open while the source is read."""
    if not (size := file.seek(0, io.SEEK_END)):
        raise Error("the file is empty")
    streams = _list_streams(file, size)
    first = _decode_stream(file, streams[0], excerpt if len(streams) == 1 else None, channel)
    blocks = _concatenate_streams(file, streams, first, channel)
    seconds = first.seconds * size / max(streams[0].end, 1) if len(streams) > 1 else first.seconds
    seconds = max(min(seconds, excerpt.end or seconds) - excerpt.start, 0)
    chunks = slice_excerpt(blocks, excerpt, first.rate, first.position)
    return Source(first.rate, chunks, seconds or None)


def _list_streams(file: BinaryIO, size: int) -> list[EncodedStream]:
    """This may read the whole file, so a large file's result is cached for its other excerpts."""
    if size < _MIN_CACHED_BYTES or isinstance(file, io.BytesIO):
        return list(iter_streams(file, size))
    status = os.fstat(file.fileno())
    key = status.st_dev, status.st_ino, size, status.st_mtime_ns, status.st_ctime_ns
    if len(_stream_cache) > _MAX_CACHED_FILES:
        _stream_cache.clear()
    return _stream_cache.get(key) or _stream_cache.setdefault(key, list(iter_streams(file, size)))


def _has_pyav() -> bool:
    return importlib.util.find_spec("av") is not None


def _decode_stream(
    file: BinaryIO, stream: EncodedStream, excerpt: Excerpt | None, channel: ChannelSelection
) -> DecodedStream:
    """Decodes from the start of `excerpt`, or from shortly before it."""
    start, end = (excerpt.start, excerpt.end) if excerpt else (0, None)
    contents = FileSlice(file, stream.start, stream.end, stream.patches)
    if isinstance(stream.decoder, RawFormat):
        return _decode_raw(contents, RawDecoder(stream.decoder, channel), start, end)
    # libsndfile reads MP3 too, but stops at an estimated length or at the first corrupt frame.
    if stream.decoder is None or (stream.decoder == "mpeg" and not _has_pyav()):
        from yeanay.audio import sndfile

        source: FileSlice | int = contents
        is_whole_file = contents.size == file.seek(0, io.SEEK_END) and not stream.patches
        if is_whole_file and stream.decoder is None and not isinstance(file, io.BytesIO):
            os.lseek(source := os.dup(file.fileno()), 0, os.SEEK_SET)
        if decoded := sndfile.decode(source, start, end, channel):
            return decoded
        if not _has_pyav():
            raise Error("not an audio file, or one that needs av: pip install 'yeanay[media]'")
        contents.seek(0)
    with require_extra("media"):
        from yeanay.audio import ffmpeg

    return ffmpeg.decode(contents, start, channel)


def _decode_raw(
    file: FileSlice, decoder: RawDecoder, start: float, end: float | None
) -> DecodedStream:
    rate, frame_bytes = decoder.rate, decoder.frame_bytes
    frame_count = file.size // frame_bytes
    first = min(round(start * rate), frame_count)
    last = frame_count if end is None else min(round(end * rate), frame_count)
    blocks = (
        decoder.decode(
            file.read_at(index * frame_bytes, min(BLOCK_SAMPLES, last - index) * frame_bytes)
        )
        for index in range(first, last, BLOCK_SAMPLES)
    )
    return DecodedStream(rate, first, blocks, frame_count / rate)


def _concatenate_streams(
    file: BinaryIO, streams: list[EncodedStream], first: DecodedStream, channel: ChannelSelection
) -> Iterator[Samples]:
    """Yields all streams at the sample rate of the first, and then raises the first error."""
    position, first_error = first.position, None
    for stream in streams:
        decoded = first if stream is streams[0] else _decode_stream(file, stream, None, channel)
        blocks = decoded.blocks
        if decoded.rate != first.rate:
            with require_extra("media"):
                from yeanay.audio.ffmpeg import Resampler

            blocks = map(Resampler(decoded.rate, first.rate).resample, filter(len, blocks))
        try:
            for block in blocks:
                position += len(block)
                yield block
        except Error as error:
            first_error = first_error or (None if stream.fault == "truncated" else error)
        if stream.fault == "truncated":
            first_error = first_error or make_truncation_error(position / first.rate)
        elif stream.fault:
            first_error = first_error or Error("the audio is corrupt: an Ogg page is missing")
    if first_error:
        raise first_error
