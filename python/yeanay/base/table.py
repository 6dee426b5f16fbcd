"""A table of a report, for text, HTML or CSV output."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """A titled table. A cell is a string or a number; None or NaN means that it has no value."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
