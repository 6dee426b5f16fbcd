"""Splits a file into the streams that are concatenated in it, and detects truncation.

libsndfile and FFmpeg both stop silently after the first stream of most formats. Neither reports
truncation reliably: FFmpeg misses it in Matroska and AVI, and in some FLV and fragmented MP4 files.
This module therefore reads the sizes of the top-level elements; the decoders parse their contents.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO, Literal, NamedTuple

from yeanay.audio.file_slice import FileSlice, Patches
from yeanay.audio.headers import HEADER_SIGNATURE, is_mp3_in_wav, read_header
from yeanay.audio.ogg import scan_first_link
from yeanay.audio.raw import RawFormat

_SIZE_TOLERANCE_BYTES = 1024  # some programs miscount by the length of a header
_EBML, _SEGMENT, _CLUSTER = b"\x1aE\xdf\xa3", b"\x18S\x80g", b"\x1fC\xb6u"
_ASF = b"0&\xb2u\x8ef\xcf\x11"
_FLAC, _AMR = rb"fLaC[\0\x80]\0\0\x22", rb"#!AMR(-WB)?\n"
COMPRESSED_SIGNATURE = re.compile(
    rb"(?s:\0\0..ftyp|FLV\x01.\0\0\0|RIFF....AVI |OggS\0\x02|wvpk.....\x04)|"
    + b"|".join([_FLAC, _AMR, _EBML, _ASF])
)
_ANY_SIGNATURE = re.compile(HEADER_SIGNATURE.pattern + b"|" + COMPRESSED_SIGNATURE.pattern)
ID3_TAG = re.compile(rb"(?s)ID3[\x02-\x04]\0(.)([\0-\x7f]{4})")
MP3_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_XING_SIZE = re.compile(rb"(?s).{13,38}?(?:Xing|Info)\0{3}[\x03\x07\x0b\x0f]....(....)")
TAG_SIGNATURES = (b"ID3", b"TAG", b"APETAGEX")
# Padding, and a chunk's name followed by a size below 16 MB or by the rest of a Wave64 GUID.
_METADATA_CHUNK = re.compile(rb"(?s)\0{0,7}[\w ]{4}(\0...|...\0|\xf3\xac|\x2f\x91)")


class EncodedStream(NamedTuple):
    start: int
    end: int
    fault: Literal["truncated", "corrupt"] | None = None
    # A `RawFormat` for uncompressed samples. For None, libsndfile is tried before FFmpeg.
    decoder: RawFormat | Literal["ffmpeg", "mpeg"] | None = None
    patches: Patches = ()  # corrections of header fields that the decoder would reject


def iter_streams(file: BinaryIO, size: int) -> Iterator[EncodedStream]:
    """Yields each stream in `file`. The first is yielded even if its format is unrecognised."""
    contents = FileSlice(file, 0, size)
    offset = _skip_tags(contents, 0)
    while True:
        stream = _scan_stream(FileSlice(file, offset, size))
        yield stream._replace(start=offset + stream.start, end=offset + stream.end)
        offset = _skip_tags(contents, offset + max(stream.end, 1))
        if not MP3_SYNC.match(contents.read_at(offset, 2)):
            offset = contents.find(_ANY_SIGNATURE, offset)
        if offset >= size:
            return


def is_trailer(data: bytes) -> bool:
    """Whether `data`, which follows the declared audio, is metadata or another stream."""
    return bool(
        data.removeprefix(b"\0").startswith(TAG_SIGNATURES)
        or _METADATA_CHUNK.match(data)
        or _ANY_SIGNATURE.search(data)
    )


def _skip_tags(file: FileSlice, offset: int) -> int:
    offset += 128 if file.read_at(offset, 3) == b"TAG" else 0
    while tag := ID3_TAG.match(file.read_at(offset, 10)):
        offset += sum(byte << 7 * index for index, byte in enumerate(reversed(tag[2])))
        offset += 20 if tag[1][0] & 16 else 10  # with or without a footer
    return offset


def _scan_stream(file: FileSlice) -> EncodedStream:
    """Returns the stream at the start of `file`."""
    start = file.read_at(0, 4 * 188)
    if HEADER_SIGNATURE.match(start):
        return _scan_after_header(file)
    if start.startswith(b"OggS"):
        link = scan_first_link(file)
        return EncodedStream(
            0,
            link.size,
            "corrupt" if link.is_corrupt else "truncated" if link.is_truncated else None,
            "ffmpeg" if link.needs_timestamps else None,
            link.patches,
        )
    declared_end = _find_declared_end(file, start)
    is_followed = _ANY_SIGNATURE.match(
        following := file.read_at(_skip_tags(file, declared_end), 12)
    )
    end = declared_end if declared_end and (is_followed or MP3_SYNC.match(following)) else file.size
    if match := re.match(_FLAC + b"|" + _AMR, start):  # these declare no size
        end = file.find(re.compile(re.escape(match[0])), 1)
    is_mpeg = start.startswith(b"\xff")
    is_truncated = declared_end > file.size + (_SIZE_TOLERANCE_BYTES if is_mpeg else 0)
    return EncodedStream(0, end, "truncated" if is_truncated else None, "mpeg" if is_mpeg else None)


def _find_declared_end(file: FileSlice, start: bytes) -> int:
    """Returns the declared end offset of the top-level elements in bytes, or 0 if unknown."""
    offset = 0
    if start[4:8] == b"ftyp":
        while re.match(rb"(?s)....[\w ]{4}", head := file.read_at(offset, 16)):
            size = int.from_bytes(head[8:] if head.startswith(b"\0\0\0\1") else head[:4], "big")
            is_tag = offset + size > file.size and head[4:8] not in (b"mdat", b"moov", b"moof")
            if size < 8 or is_tag or (offset and head[4:8] == b"ftyp"):
                break
            offset += size
    elif start.startswith(b"FLV"):
        offset = int.from_bytes(start[5:9], "big") + 4
        while (head := file.read_at(offset, 4))[:1] in (b"\x08", b"\x09", b"\x12"):  # tag types
            offset += 15 + int.from_bytes(head[1:], "big")
    elif start.startswith(_EBML):  # a live recording declares no size for its segment or clusters
        while len(head := file.read_at(offset, 12)) > 1 and head[0] >= 16:
            id_bytes = 9 - head[0].bit_length()
            size_bytes = 9 - (head[id_bytes:] or b"\1")[0].bit_length()
            unknown_size = 2 ** (7 * size_bytes) - 1
            size = int.from_bytes(head[id_bytes:][:size_bytes], "big") & unknown_size
            is_unsized = head.startswith((_SEGMENT, _CLUSTER)) and size in (0, unknown_size)
            offset += id_bytes + size_bytes + (0 if is_unsized else size)
            if (head.startswith(_SEGMENT) and not is_unsized) or file.read_at(offset, 4) == _EBML:
                break
    elif start.startswith(_ASF):
        offset = int.from_bytes(start[16:24], "little")
        offset += int.from_bytes(file.read_at(offset + 16, 8), "little")
        offset = max(offset, file.find(re.compile(_ASF), offset))  # an index may follow the data
    elif start[8:12] == b"AVI " and start[4:8] != b"\xff" * 4:
        while (head := file.read_at(offset, 12))[8:] == (b"AVIX" if offset else b"AVI "):
            offset += 8 + int.from_bytes(head[4:8], "little")
    elif start[::188] == b"GGGG":  # an MPEG transport stream, which has packets of 188 bytes
        offset = file.size + -file.size % 188
    elif xing := _XING_SIZE.match(start):
        offset = int.from_bytes(xing[1], "big")
    return offset


def _scan_after_header(file: FileSlice) -> EncodedStream:
    """Returns the stream at the start of `file`, which matches `HEADER_SIGNATURE`.

    The declared data size is ignored if more audio follows it, which happens when the recorder is
    killed before it updates the header.
    """
    header = read_header(file.read)
    start = len(header.contents)
    end = start + (header.data_size or 0)
    fault: Literal["truncated"] | None = None
    if end > file.size + _SIZE_TOLERANCE_BYTES:
        fault = "truncated"
    has_excess = end < file.size - _SIZE_TOLERANCE_BYTES and not is_trailer(file.read_at(end, 20))
    is_unfinished = header.data_size is None or has_excess
    end = file.size if is_unfinished else min(end, file.size)
    if header.raw_format:
        return EncodedStream(start, end, fault, header.raw_format)
    sizes = {4: end - 8, start - 4: end - start}  # of the RIFF and data chunks
    patches = [
        (offset, min(size, 2**32 - 1).to_bytes(4, "little")) for offset, size in sizes.items()
    ]
    return EncodedStream(
        0,
        file.find(HEADER_SIGNATURE, end),  # chunks that the decoder needs may follow the audio
        fault,
        "mpeg" if is_mp3_in_wav(header.contents) else None,
        patches if is_unfinished and header.contents.startswith(b"RIFF") else (),
    )
