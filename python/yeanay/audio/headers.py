"""Locates the samples in WAV, Wave64, AIFF, CAF, AU and SPHERE, without seeking.

libsndfile interprets the sample format, but is not used to locate the samples. It stops at the data
size in the header, which is too small or unset if the recorder was killed or wrote to a pipe, and
it does not report that a file is shorter than its header declares.
"""

import io
import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from yeanay._core import Error
from yeanay.audio.raw import RawFormat, find_format_name

Read = Callable[[int], bytes]

SIGNATURE_BYTES = 12
HEADER_SIGNATURE = re.compile(
    rb"(?s)(RIFF|RIFX|RF64|BW64)....WAVE|riff\x2e\x91\xcf\x11|FORM....AIF[FC]|caff\0\x01|\.snd\0"
    rb"|NIST_1A\n"
)
_MAX_CHUNK_BYTES = 1 << 26
# arecord, SoX, GStreamer and FFmpeg write a size near one of these while the length is unknown.
_PLACEHOLDER_SIZES = (0x7F000000, 2**31, 2**32)
_PLACEHOLDER_TOLERANCE = 1 << 17
# By signature: the first chunk's offset, the layout of a chunk's name and size, and the alignment.
_CHUNK_LAYOUTS = {
    b"RIFX": (12, ">4sI", 2),
    b"FORM": (12, ">4sI", 2),
    b"riff": (40, "<16sQ", 8),
    b"caff": (8, ">4sQ", 1),
}
_FORMAT_CHUNKS = (b"fmt ", b"ds64", b"COMM", b"desc")


class Header(NamedTuple):
    contents: bytes  # all bytes before the first sample
    raw_format: RawFormat | None  # None for compressed audio
    data_size: int | None  # the declared bytes of audio; None for a placeholder


def read_header(read: Read) -> Header:
    """Reads a header that matches `HEADER_SIGNATURE`, and stops at the first byte of audio."""
    contents = bytearray()

    def read_exactly(size: int) -> bytes:
        if not 0 <= size <= _MAX_CHUNK_BYTES or len(data := read(size)) < size:
            raise Error(f"invalid or truncated header at byte {len(contents)}")
        contents.extend(data)
        return data

    if (signature := read_exactly(4)) == b".snd":
        offset, size = struct.unpack(">II", read_exactly(8))
        read_exactly(offset - 12)
        raw_format = _probe_format(bytes(contents))
    elif signature == b"NIST":
        length = read_exactly(12)[4:].strip()
        if b"shorten" in (text := read_exactly(int(length) - 16 if length.isdigit() else -1)):
            raise Error("this SPHERE file is compressed with shorten: convert it with sph2pipe")
        raw_format = _probe_format(bytes(contents))
        count = re.search(rb"sample_count -i (\d{1,18})", text)
        size = int(count[1]) * raw_format.frame_bytes if count and raw_format else 0
    else:
        minimal_header, size = _read_chunks(signature, read_exactly)
        raw_format = _probe_format(minimal_header)
    is_placeholder = any(abs(size - n) <= _PLACEHOLDER_TOLERANCE for n in _PLACEHOLDER_SIZES)
    return Header(bytes(contents), raw_format, None if is_placeholder or size >= 2**62 else size)


def _read_chunks(signature: bytes, read: Read) -> tuple[bytes, int]:
    """Returns the header of an empty file of the same format, and the declared bytes of audio."""
    first_offset, layout, alignment = _CHUNK_LAYOUTS.get(signature, (12, "<4sI", 2))
    header = bytearray(signature.replace(b"BW64", b"RF64") + read(first_offset - 4))
    size_overhead = 24 if signature == b"riff" else 0  # Wave64 sizes include the chunk header
    while True:
        name, size = struct.unpack(layout, head := read(struct.calcsize(layout)))
        if name.startswith((b"data", b"SSND")):
            break
        body = read(size - size_overhead + -size % alignment if any(head) else -1)
        header += head + body if name.startswith(_FORMAT_CHUNKS) else b""
    prefix = read({b"FORM": 8, b"caff": 4}.get(signature, 0))  # AIFF's offset, CAF's edit count
    padding = read(int.from_bytes(prefix[:4], "big") if signature == b"FORM" else 0)
    header += struct.pack(layout, name, size_overhead + len(prefix)) + bytes(len(prefix))
    if size_overhead:
        header[16:24] = len(header).to_bytes(8, "little")
    if size == 2**32 - 1 and header[12:16] == b"ds64":
        size = int.from_bytes(header[28:36], "little")
    return bytes(header), max(size - size_overhead - len(prefix) - len(padding), 0)


def is_mp3_in_wav(header: bytes) -> bool:
    return bool(re.search(rb"(?s)fmt ....\x55\0", header))


def _probe_format(header: bytes) -> RawFormat | None:
    """Returns the format that libsndfile finds in `header`, or None unless it is uncompressed."""
    import soundfile  # slow to load, and not needed for raw samples

    if is_mp3_in_wav(header):  # libsndfile's MP3 decoder would print warnings
        return None
    try:
        with soundfile.SoundFile(io.BytesIO(header + bytes(16))) as file:
            is_big_endian = file.format in ("AIFF", "AU", "CAF") and file.endian == "FILE"
            name = find_format_name(file.subtype, "BIG" if is_big_endian else file.endian)
            rate, channels = file.samplerate, file.channels
    except soundfile.LibsndfileError:
        return None
    # arecord stores S24_LE in 4 bytes and declares 24 bits, which libsndfile does not detect.
    if name and header[header.find(b"fmt ") + 20 :][:4] == struct.pack("<HH", 4 * channels, 24):
        name = "S24_32LE"
    return RawFormat(rate, channels, name) if name else None
