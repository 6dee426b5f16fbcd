"""Reads and writes Praat TextGrid files.

The long text, short text and binary formats contain the same values in the same order. In the text
formats a value is a number, a "string" or a <flag>, and everything else is a comment.

praatio 6.2 is not used: it rejects times with an exponent and binary files, and does not unescape
quotes in point labels.
"""

import io
import math
import re
import struct
from collections.abc import Sequence
from pathlib import Path

from yeanay._core import Error
from yeanay.base.files import decode_text, read_bytes

Entry = tuple[float, float, str]  # start, end and label; a point has start == end
Tier = tuple[str, list[Entry]]

_BINARY_MAGIC = b"ooBinaryFile"
_TOKEN = re.compile(r'"[^"]*(?:""[^"]*)*"|"|![^\n]*|\[[^\]\n"]*\]|[^\s="]+')
_VALUE_PREFIX = re.compile(r'"|<|[-+]?\.?\d')
_TIMES_PER_ENTRY = {"IntervalTier": 2, "TextTier": 1}


class _TextReader:
    def __init__(self, text: str) -> None:
        tokens = _TOKEN.findall(re.sub(r"\r\n?", "\n", text))
        self._values = [token for token in reversed(tokens) if _VALUE_PREFIX.match(token)]

    def is_at_end(self) -> bool:
        return not self._values

    def _pop_value(self) -> str:
        if not self._values:
            raise ValueError("unexpected end of file")
        return self._values.pop()

    def read_float(self) -> float:
        return float(self._pop_value())

    def read_integer(self) -> int:
        return int(self._pop_value())

    def read_flag(self) -> bool:
        return self._pop_value() != "<absent>"

    def read_string(self) -> str:
        token = self._pop_value()
        if len(token) < 2 or token[0] != '"':
            raise ValueError(f"expected a quoted string, got {token:.30}")
        return token[1:-1].replace('""', '"')

    read_class_name = read_string


class _BinaryReader:
    def __init__(self, contents: bytes) -> None:
        self._file, self._size = io.BytesIO(contents), len(contents)

    def is_at_end(self) -> bool:
        return self._file.tell() == self._size

    def _read_bytes(self, byte_count: int) -> bytes:
        if len(data := self._file.read(byte_count)) < byte_count:
            raise ValueError("unexpected end of file")
        return data

    def read_float(self) -> float:
        return struct.unpack(">d", self._read_bytes(8))[0]

    def read_integer(self, byte_count: int = 4) -> int:
        return int.from_bytes(self._read_bytes(byte_count), "big")

    def read_flag(self) -> bool:
        return bool(self.read_integer(1))

    def read_class_name(self) -> str:
        return self._read_bytes(self.read_integer(1)).decode("ascii")

    def read_string(self) -> str:
        if (length := self.read_integer(2)) != 0xFFFF:  # 0xFFFF marks UTF-16
            return self._read_bytes(length).decode("latin-1")
        data = b""
        for _ in range(self.read_integer(2)):  # the length counts a surrogate pair once
            data += self._read_bytes(2)
            data += self._read_bytes(2) if 0xD8 <= data[-2] <= 0xDB else b""
        return data.decode("utf-16-be")


_Reader = _TextReader | _BinaryReader


def read_textgrid(path: Path) -> list[Tier]:
    """Reads the tiers of a TextGrid in any format that Praat writes, including empty intervals.

    Raises:
        Error: The file is unreadable, truncated or malformed.
    """
    contents = read_bytes(path)
    try:
        reader: _Reader
        if contents.startswith(_BINARY_MAGIC):
            reader = _BinaryReader(contents.removeprefix(_BINARY_MAGIC))
        else:
            reader = _TextReader(decode_text(path, contents))
            if reader.read_string().startswith("Praat chronological TextGrid"):
                return _read_chronological_tiers(reader)
        return _read_tiers(reader)
    except Error:
        raise
    except ValueError as error:
        raise Error(f"{path}: invalid or truncated TextGrid ({error})") from error


def _read_tiers(reader: _Reader) -> list[Tier]:
    if (class_name := reader.read_class_name()) != "TextGrid":
        raise ValueError(f"the object class is {class_name!r:.30}")
    reader.read_float(), reader.read_float()  # xmin and xmax
    tiers = []
    for _ in range(reader.read_integer() if reader.read_flag() else 0):
        name, time_count = _read_tier_header(reader)
        tiers.append(
            (name, [_read_entry(reader, time_count) for _ in range(reader.read_integer())])
        )
    if not reader.is_at_end():
        raise ValueError("it has more entries than it declares")
    return tiers


def _read_chronological_tiers(reader: _Reader) -> list[Tier]:
    reader.read_float(), reader.read_float()  # xmin and xmax
    headers = [_read_tier_header(reader) for _ in range(reader.read_integer())]
    tiers: list[Tier] = [(name, []) for name, _ in headers]
    while not reader.is_at_end():
        if not 0 <= (index := reader.read_integer() - 1) < len(tiers):
            raise ValueError(f"the tier number must be in [1, {len(tiers)}], got {index + 1}")
        tiers[index][1].append(_read_entry(reader, headers[index][1]))
    return tiers


def _read_tier_header(reader: _Reader) -> tuple[str, int]:
    """Returns the tier's name and the number of times in each of its entries."""
    class_name, name = reader.read_class_name(), reader.read_string()
    reader.read_float(), reader.read_float()  # xmin and xmax
    if class_name not in _TIMES_PER_ENTRY:
        raise ValueError(f"a tier must be an IntervalTier or a TextTier, got {class_name!r:.30}")
    return name, _TIMES_PER_ENTRY[class_name]


def _read_entry(reader: _Reader, time_count: int) -> Entry:
    times = [reader.read_float() for _ in range(time_count)]
    if not -math.inf < times[0] <= times[-1] < math.inf:
        raise ValueError(f"invalid interval from {times[0]:g} to {times[-1]:g} s")
    return times[0], times[-1], reader.read_string()


def format_textgrid(tiers: Sequence[Tier], duration: float) -> str:
    """Returns a TextGrid in the long text format, with empty intervals in the gaps.

    The intervals of each tier must be sorted and must not overlap. The grid lasts for at least
    `duration` seconds.
    """
    entries = [entry for _, tier in tiers for entry in tier]
    xmin = min([0.0, *(start for start, _, _ in entries)])
    xmax = float(max([duration, *(end for _, end, _ in entries)])) or 1.0
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [f"xmin = {xmin}", f"xmax = {xmax}", "tiers? <exists>"]
    lines += [f"size = {len(tiers)}", "item []:"]
    for tier_number, (name, tier) in enumerate(tiers, 1):
        intervals = _fill_gaps(tier, xmin, xmax)
        fields = ['class = "IntervalTier"', f"name = {_format_string(name)}", f"xmin = {xmin}"]
        fields += [f"xmax = {xmax}", f"intervals: size = {len(intervals)}"]
        for index, (start, end, label) in enumerate(intervals, 1):
            fields += [f"intervals [{index}]:", f"    xmin = {start}", f"    xmax = {end}"]
            fields += [f"    text = {_format_string(label)}"]
        lines += [f"    item [{tier_number}]:", *(f"        {field}" for field in fields)]
    return "\n".join(lines) + "\n"


def _fill_gaps(entries: list[Entry], xmin: float, xmax: float) -> list[Entry]:
    intervals, time = [], xmin
    for start, end, label in entries:
        intervals += [(time, start, ""), (start, end, label)]
        time = end
    return [entry for entry in [*intervals, (time, xmax, "")] if entry[0] < entry[1]]


def _format_string(text: str) -> str:
    """Praat cannot store NUL."""
    return '"' + text.replace('"', '""').replace("\0", r"\x00") + '"'
