"""Converts columns of text to arrays of numbers, and tells numeric columns from text columns."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.corpus.numeric import infer_decimal_marks, match_decimal_marks, parse_number

_MISSING_VALUES = {"", "na", "n/a", "#n/a", "nan", "-nan", "null", "?"}
_FAILED_COMPUTATION = re.compile(r"[+-]?inf(inity)?|#[a-z/0]+[!?]")  # such as #DIV/0!
# Brackets, symbols or a unit around a number, as in (20.1), $5, <0.01, 12%, 3- or 20 dB.
_NUMBER_AFFIX = re.compile(r"\A\W{1,4}|(\W{1,4}|\s[^\d\s]{1,8}|k?hz|db|m?s)\Z")


def is_numeric_column(cells: Sequence[str]) -> bool:
    """Returns whether most non-missing cells are meant as numbers, even if they are invalid.

    A column of `(20.1)` or `12%` is numeric, so that its cells are reported and not ignored.
    """
    texts = [text for text in map(str.lower, cells) if text not in _MISSING_VALUES]
    text_count = sum(
        not match_decimal_marks(text)
        and not match_decimal_marks(_NUMBER_AFFIX.sub("", text))
        and not _FAILED_COMPUTATION.fullmatch(text)
        for text in texts
    )
    return 2 * text_count < len(texts)


def read_numbers(
    cells: Sequence[str], default_marks: str = "."
) -> tuple[NDArray[np.float64], dict[int, str]]:
    """Parses a column.

    Args:
        cells: The column's cells, without surrounding whitespace.
        default_marks: The `decimal_marks` of `parse_number`, if the cells do not imply any.

    Returns:
        The values (NaN for missing and invalid cells), and each invalid cell's problem by index.
    """
    decimal_marks = infer_decimal_marks(cells, default_marks)
    values, problems = np.full(len(cells), np.nan), {}
    for index, cell in enumerate(cells):
        try:
            values[index] = value = parse_number(cell, decimal_marks)
            if math.isnan(value) and cell.lower() not in _MISSING_VALUES:
                problems[index] = f"{cell!r:.80} is not a number"
        except Error as error:
            problems[index] = str(error)
    return values, problems
