"""Parses times, and finds the columns of a table that hold start and end times."""

import math
import re
import unicodedata
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from yeanay._core import Error
from yeanay.corpus.numeric import infer_decimal_marks, parse_number
from yeanay.corpus.tables import TableFile

TimeRange = tuple[float, float | None]  # start and end in seconds; None is the end of the file

_CLOCK = re.compile(r"(?=.)(?:(\d+)days?,?)?(?:(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?))?")
_ISO_DURATION = re.compile(r"P(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.,]+)S)?(?<!T)")
_UNIT_SUFFIX = re.compile(r" ?(ms|s|sec)\Z")
_MISSING_VALUES = ("nat", "nan", "na", "<na>")  # how pandas and R write an empty cell
_ROLES = {
    **dict.fromkeys(["start", "begin", "beginning", "beg", "onset", "from"], "start"),
    **dict.fromkeys(["tmin", "xmin"], "start"),
    **dict.fromkeys(["end", "stop", "to", "until", "tmax", "xmax"], "end"),
    **dict.fromkeys(["duration", "dur", "length"], "duration"),
    "offset": "offset",  # the end if the table has a start column, otherwise the start
}
_UNIT_SECONDS = {
    **dict.fromkeys(["", "s", "sec", "secs", "seconds", "ssmsec", "hhmmss", "hhmmssms"], 1.0),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "milliseconds"], 0.001),
    **dict.fromkeys(["min", "minutes"], 60.0),
    **dict.fromkeys(["sample", "samples", "frame", "frames", "index", "idx"], math.nan),
}
_COLUMN_NAME = re.compile(
    r"(?:t|time|timestamp|seg|segment|clip|utt|utterance|word|turn|speech|audio)?"
    rf"({'|'.join(_ROLES)})(?:t|time|timestamp|at|pos)?(?:in)?({'|'.join(_UNIT_SECONDS)})"
)


class TimeColumn(NamedTuple):
    """A column of times. `unit_seconds` is NaN for samples and frames, whose rate is unknown."""

    name: str
    unit_seconds: float


def parse_time(text: str, unit_seconds: float = 1.0, decimal_marks: str = ".,") -> float:
    """Converts a time such as `83.5`, `83,5`, `500 ms`, `0:01:23.5` or `PT1M23.5S` to seconds.

    Args:
        text: The time.
        unit_seconds: The unit of a number without a suffix.
        decimal_marks: As in `parse_number`. Ignored for milliseconds, where `1,200` and `1.200`
            are always rejected as ambiguous.

    Raises:
        Error: `text` is not a time, is negative, or is ambiguous.
    """
    number = unicodedata.normalize("NFKC", text).strip()
    compact = "".join(number.split())
    if match := _CLOCK.fullmatch(compact) or _ISO_DURATION.fullmatch(compact):
        days, hours, minutes, seconds = (parse_number(field, ".,") for field in match.groups("0"))
        seconds += ((days * 24 + hours) * 60 + minutes) * 60
    else:
        if suffix := _UNIT_SUFFIX.search(number):
            number, unit_seconds = number[: suffix.start()].strip(), _UNIT_SECONDS[suffix[1]]
        seconds = parse_number(number, decimal_marks if unit_seconds >= 1 else "")
        seconds = seconds if unit_seconds == 1 else round(seconds * unit_seconds, 9)
    if not 0 <= seconds < math.inf:
        raise Error(f"{text!r:.80} is not a time in seconds, such as 83.5 or 0:01:23.5")
    return seconds


def find_time_columns(table: TableFile) -> dict[str, TimeColumn]:
    """Returns the time columns by role: "start", and "end" or "duration". Any may be absent."""
    by_role = defaultdict(list)
    has_from_and_to = {"from", "to"} <= set(table.columns)  # one alone usually names a person
    for name in table.columns:
        match = _COLUMN_NAME.fullmatch(re.sub(r"[\W_]", "", name))
        if match and (has_from_and_to or name not in ("from", "to")):
            by_role[_ROLES[match[1]]].append(TimeColumn(name, _UNIT_SECONDS[match[2]]))
    offset_role = "end" if by_role["start"] else "start"
    by_role[offset_role] = by_role[offset_role] or by_role["offset"]
    # Without a start column, a duration is the length of the file and selects nothing.
    roles = ["start", "duration" if by_role["start"] and not by_role["end"] else "end"]
    return {role: _select_column(table, role, by_role[role]) for role in roles if by_role[role]}


def _select_column(table: TableFile, role: str, candidates: list[TimeColumn]) -> TimeColumn:
    usable = [column for column in candidates if not math.isnan(column.unit_seconds)]
    usable = [column for column in usable if column.name == role] or usable
    if len(usable) != 1:
        names = " and ".join(repr(column.name) for column in usable or candidates)
        raise Error(
            f"{table.path}: cannot determine the {role} from {names}; "
            f"give it in seconds, in a column named {role!r}"
        )
    return usable[0]


def read_times(table: TableFile) -> tuple[dict[int, TimeRange], dict[int, str]]:
    """Returns the time ranges of the valid rows and the problems of the others, by row number."""
    columns = find_time_columns(table)
    if not columns:
        _reject_unrecognized_time_columns(table)
    decimal_marks = infer_decimal_marks(
        (
            _UNIT_SUFFIX.sub("", row[name])
            for row in table.rows.values()
            for name, _ in columns.values()
        ),
        # Spreadsheets delimit with semicolons in locales that have a decimal comma.
        default=".," if table.delimiter == ";" else ".",
    )
    time_ranges, problems = {}, {}
    for row_number, row in table.rows.items():
        cells = {role: row[name] for role, (name, _) in columns.items() if row[name]}
        present = {
            role: cell for role, cell in cells.items() if cell.lower() not in _MISSING_VALUES
        }
        # A start of NaN is an error, not the start of the file, unless the end is missing too.
        cells = cells if present and "start" not in present else present
        seconds = {"start": 0.0}
        try:
            for role, cell in cells.items():
                seconds[role] = parse_time(cell, columns[role].unit_seconds, decimal_marks)
        except Error as error:
            problems[row_number] = f"{error} (column {columns[role].name!r})"
            continue
        if "duration" in seconds:
            seconds["end"] = round(seconds["start"] + seconds["duration"], 9)
        time_ranges[row_number] = seconds["start"], seconds.get("end")
    return time_ranges, problems


def _reject_unrecognized_time_columns(table: TableFile) -> None:
    """Raises if rows share a file and differ in two adjacent columns that look like time ranges.

    Such rows would otherwise all select the whole file.
    """
    rows = list(table.rows.values())
    file_count = len({row["file"] for row in rows})
    for pair in pairwise(table.columns) if file_count < len(rows) else ():
        if all(len({(row["file"], row[name]) for row in rows}) == len(rows) for name in pair):
            try:
                are_ranges = all(
                    parse_time(row[pair[0]]) < parse_time(row[pair[1]]) for row in rows
                )
            except Error:
                continue
            if are_ranges:
                raise Error(
                    f"{table.path} has several rows for one file, and {pair[0]!r} and {pair[1]!r} "
                    "look like their times: name those columns 'start' and 'end'"
                )
