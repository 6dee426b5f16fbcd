"""Checks the pages of an Ogg file for what libsndfile does not report.

libsndfile reads only the first link of a chain, does not report a truncated file, and
shifts audio earlier after a lost page or a gap in the timestamps. It also rejects Opus whose
timestamps have the jitter that FFmpeg copies from its input, so these are corrected for it.
"""

import itertools
import re
import struct
import zlib
from typing import NamedTuple

from yeanay.audio.file_slice import FileSlice, Patches

_PAGE_HEADER = struct.Struct("<4sxBqIIIB")
_CAPTURE_PATTERN = re.compile(b"OggS")
_CONTINUED, _BEGIN_OF_STREAM, _END_OF_STREAM = 1, 2, 4  # page flags
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# Samples at 48 kHz in an Opus frame, by the top five bits of the packet (RFC 6716, section 3.1).
_OPUS_FRAME_SIZES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4
_MAX_JITTER_SAMPLES = 2400
# Messaging apps omit the end-of-stream flag. These encoders omit it only if they are interrupted.
_STRICT_ENCODERS = re.compile(rb"Lavf|Xiph\.Org|libsndfile|opusenc")


class Link(NamedTuple):
    """One link of a chain: a logical stream, and any that are multiplexed with it."""

    size: int
    needs_timestamps: bool  # it is multiplexed or has gaps, so only FFmpeg keeps its timing
    is_truncated: bool
    is_corrupt: bool
    patches: Patches  # Opus page headers with corrected granule positions


def scan_first_link(file: FileSlice) -> Link:
    page_numbers: dict[int, int] = {}  # the latest, by stream serial number
    offset = end = end_count = sample_count = 0
    previous_flags, has_gap, is_corrupt = _BEGIN_OF_STREAM, False, False
    patches = []
    is_opus = file.read_at(_PAGE_HEADER.size + 1, 8) == b"OpusHead"
    while len(head := file.read_at(offset, _PAGE_HEADER.size + 255)) >= _PAGE_HEADER.size:
        _, flags, granule, serial, number, checksum, count = _PAGE_HEADER.unpack_from(head)
        lacing = head[_PAGE_HEADER.size :][:count]
        page = file.read_at(offset, _PAGE_HEADER.size + count + sum(lacing))
        if not page.startswith(b"OggS") or _compute_checksum(page) != checksum:
            offset = file.find(_CAPTURE_PATTERN, offset + 1)
            continue
        if flags & _BEGIN_OF_STREAM and not previous_flags & _BEGIN_OF_STREAM:
            break
        # A radio stream's first audio page follows the two header pages with any number.
        is_corrupt |= 1 < page_numbers.get(serial, 0) < number - 1
        if is_opus and granule > 0:
            durations = _list_opus_durations(lacing, page[_PAGE_HEADER.size + count :], flags)
            sample_count += sum(durations)
            expected = sample_count - (sum(durations[-1:]) if lacing[-1:] == b"\xff" else 0)
            is_trimmed = flags & _END_OF_STREAM and granule < expected
            if granule != expected and not is_trimmed:
                has_gap |= abs(granule - expected) > _MAX_JITTER_SAMPLES
                page = page[:6] + struct.pack("<q", expected) + page[14:]
                patches.append((offset, page[:22] + struct.pack("<I", _compute_checksum(page))))
        page_numbers[serial], previous_flags = number, flags
        end_count += bool(flags & _END_OF_STREAM)
        offset = end = offset + len(page)
    else:
        offset = file.size
    is_finished = end_count >= max(len(page_numbers), 1)
    is_truncated = not is_finished and bool(
        end < offset or _STRICT_ENCODERS.search(file.read_at(0, 512))
    )
    needs_timestamps = has_gap or is_corrupt or len(page_numbers) != 1
    size = end if is_finished else offset
    return Link(
        size, needs_timestamps, is_truncated, is_corrupt, () if needs_timestamps else patches
    )


def _compute_checksum(page: bytes) -> int:
    """Ogg's CRC-32 is zlib's, with the opposite bit order and without inversion."""
    mirrored = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS)
    checksum = zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(checksum.to_bytes(4, "little").translate(_REVERSED_BITS), "big")


def _list_opus_durations(lacing: bytes, body: bytes, flags: int) -> list[int]:
    """Lists the samples in each packet that starts on a page."""
    offsets = [0, *itertools.accumulate(lacing)]
    starts = [
        offsets[i]
        for i in range(len(lacing))
        if (lacing[i - 1] < 255 if i else ~flags & _CONTINUED)
    ]
    tocs = (body[start : start + 2].ljust(2, b"\0") for start in starts)
    return [_OPUS_FRAME_SIZES[toc >> 3] * (1, 2, 2, count & 63)[toc & 3] for toc, count in tocs]
