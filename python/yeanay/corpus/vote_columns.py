"""Distinguishes columns of vote counts from other integer columns, such as IDs."""

import re
from collections.abc import Collection

from yeanay._core import Error
from yeanay.base.text import normalize_column
from yeanay.corpus.numeric import parse_number
from yeanay.corpus.tables import TableFile
from yeanay.corpus.times import find_time_columns

_MAX_VOTE_COUNT = 999_999
_METADATA_COLUMN = re.compile(
    r"(file|speaker|participant|subject|actor|child|school|age|sex|gender|fold|split|group|text"
    r"|session|trial|take|run|item|clip|year|total|sum|n|raters|votes|id|index|duration)"
    r"([ _-]?(id|no|nr|number))?|.*[ _-]id"
)
_EMOTION_COLUMN = re.compile(
    r"anger|angry|touchy|reprimanding|emphatic|motherese|neutral|positive|negative|calm|happy"
    r"|happiness|joy|joyful|sad|sadness|fear|fearful|disgust(ed)?|surprised?|bored(om)?|contempt"
    r"|excited|frustrated|frustration|helpless|irritated|rest|unsure"
)


def parse_vote_count(cell: str) -> int | None:
    """Returns the count in `cell`, 0 if it is empty, or None if it is invalid or ambiguous."""
    try:
        count = parse_number(cell or "0")
    except Error:
        return None
    return int(count) if 0 <= count <= _MAX_VOTE_COUNT and count.is_integer() else None


def find_vote_columns(table: TableFile, requested: Collection[str]) -> list[str]:
    """Returns the `requested` columns, or by default those that are named after an emotion.

    Another integer column is included only if it varies and makes every row's total equal.

    Raises:
        Error: A requested column is missing, or the columns cannot be determined.
    """
    if missing := [name for name in requested if normalize_column(name) not in table.columns]:
        raise Error(f"{table.path} has no column {missing[0]!r}")
    if requested:
        return list(dict.fromkeys(map(normalize_column, requested)))
    rows = table.rows.values()
    time_columns = [column.name for column in find_time_columns(table).values()]
    candidates = [
        name
        for name in table.columns
        if not (_METADATA_COLUMN.fullmatch(name) or name in time_columns)
        and (
            _EMOTION_COLUMN.fullmatch(name)
            or any(row[name] and parse_vote_count(row[name]) is not None for row in rows)
        )
    ]
    if rows and not candidates:
        raise Error(f"{table.path} has neither word, rater and label columns nor counts of votes")
    counts = {name: [parse_vote_count(row[name]) or 0 for row in rows] for name in candidates}
    unknown = [name for name in counts if not _EMOTION_COLUMN.fullmatch(name) and any(counts[name])]
    totals = set(map(sum, zip(*counts.values(), strict=True)))
    if unknown and (len(totals) > 1 or any(len(set(counts[name])) == 1 for name in unknown)):
        raise Error(
            f"{table.path}: cannot determine whether {', '.join(map(repr, unknown))} count votes; "
            f"name the columns that do, as in --votes {','.join(candidates)}"
        )
    return candidates
