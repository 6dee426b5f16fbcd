"""Reads audio as it arrives, without seeking: standard input and named pipes."""

import io
import math
from collections.abc import Iterator

from yeanay._core import Error
from yeanay.audio.arrays import Samples
from yeanay.audio.containers import COMPRESSED_SIGNATURE, ID3_TAG, is_trailer
from yeanay.audio.headers import HEADER_SIGNATURE, SIGNATURE_BYTES, Header, read_header
from yeanay.audio.mixer import ChannelSelection
from yeanay.audio.raw import RAW_ADVICE, RawDecoder, RawFormat
from yeanay.audio.source import Source
from yeanay.base.extras import require_extra

_READ_BYTES = 1 << 17
_SEARCH_BYTES = 1024


class _PipeReader(io.RawIOBase):
    """A pipe with a pushback buffer."""

    def __init__(self, pipe: io.BufferedIOBase) -> None:
        self._pipe, self.buffer = pipe, b""

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        """Returns the next `size` bytes, or fewer at the end, without consuming them."""
        self.buffer += self._pipe.read(max(size - len(self.buffer), 0))
        return self.buffer[:size]

    def read(self, size: int = _READ_BYTES) -> bytes:
        """Returns at most `size` bytes, and waits only if none has arrived."""
        data, self.buffer = self.buffer[:size], self.buffer[size:]
        return data if data or not size else self._pipe.read1(size)

    def read_exactly(self, size: int) -> bytes:
        return self.read(len(self.peek(size)))


def open_pipe(pipe: io.BufferedIOBase, raw_format: RawFormat, channel: ChannelSelection) -> Source:
    """Opens audio in any format that has a header, or else raw samples in `raw_format`."""
    reader = _PipeReader(pipe)
    if not (start := reader.peek(SIGNATURE_BYTES)) and raw_format.rate is None:
        raise Error("no audio was received")
    if HEADER_SIGNATURE.match(start):
        header = read_header(reader.read_exactly)
        if header.raw_format:
            decoder = RawDecoder(header.raw_format, channel)
            return Source(decoder.rate, _iter_recordings(reader, decoder, header))
        reader.buffer = header.contents + reader.buffer
    elif not (COMPRESSED_SIGNATURE.match(start) or ID3_TAG.match(start) or raw_format.is_mp3):
        if raw_format.rate is None:
            raise Error(f"the audio has no header: {RAW_ADVICE}")
        decoder = RawDecoder(raw_format, channel)
        return Source(decoder.rate, _iter_blocks(reader, decoder))
    with require_extra("media"):
        from yeanay.audio import ffmpeg

    decoded = ffmpeg.decode(reader, 0, channel)
    return Source(decoded.rate, decoded.blocks)


def _iter_recordings(reader: _PipeReader, decoder: RawDecoder, header: Header) -> Iterator[Samples]:
    """As in a file, the declared size is ignored if more audio follows it."""
    raw_format = header.raw_format
    while header.data_size:
        yield from _iter_blocks(reader, decoder, header.data_size)
        if len(following := reader.peek(20)) >= SIGNATURE_BYTES and not is_trailer(following):
            break
        while not (match := HEADER_SIGNATURE.search(data := reader.peek(_SEARCH_BYTES))):
            if len(data) < _SEARCH_BYTES:
                return
            reader.read(_SEARCH_BYTES - SIGNATURE_BYTES)
        reader.read(match.start())
        if (header := read_header(reader.read_exactly)).raw_format != raw_format:
            raise Error("a recording in another format follows: pass the two as files")
    yield from _iter_blocks(reader, decoder)


def _iter_blocks(
    reader: _PipeReader, decoder: RawDecoder, size: float = math.inf
) -> Iterator[Samples]:
    while size and (data := reader.read(int(min(size, _READ_BYTES)))):
        size -= len(data)
        yield decoder.decode(data)
