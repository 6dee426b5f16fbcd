"""The parser for every number in a table or an annotation file.

A number has a decimal point or a decimal comma, and may have thousands separators or an exponent.
`1,200` and `1.200` are valid in both conventions with different values. They are accepted only if
the caller allows their separator as a decimal mark; see `infer_decimal_marks`.
"""

import math
import re
from collections.abc import Iterable

from yeanay._core import Error

# The minus sign, the typographic apostrophe, and full-width punctuation.
_TO_ASCII = str.maketrans("\u2212\u2019\uff0b\uff0c\uff0d\uff0e", "-'+,-.")
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
        rf"|[1-9]\d{{0,2}}([{separator}'\s])(?:\d{{2,3}}\1)*\d{{3}}(?:[{mark}]\d*)?)"
    )
    for mark, separator in (".,", ",.")
}
_SEPARATORS = {".": re.compile(r"[,'\s]"), ",": re.compile(r"[.'\s]")}


def match_decimal_marks(text: str) -> str:
    """Returns the decimal marks with which `text` is a valid number: "", ".", "," or ".,"."""
    text = text.translate(_TO_ASCII)
    return "".join(mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text))


def infer_decimal_marks(cells: Iterable[str], default: str = ".") -> str:
    """Returns the `decimal_marks` for `parse_number` that the unambiguous `cells` imply.

    The result is `default` if no cell implies a mark, and "" if the cells disagree.
    """
    marks = set(map(match_decimal_marks, cells)) & {".", ","}
    return "" if len(marks) > 1 else "".join(marks) or default


def parse_number(text: str, decimal_marks: str = ".") -> float:
    """Returns the value of `text`, or NaN if it is not a finite number.

    Raises:
        Error: `text` is ambiguous, and its separator is not in `decimal_marks`.
    """
    marks, digits = match_decimal_marks(text), text.translate(_TO_ASCII)
    if not marks:
        return math.nan
    mark = "," if marks != "." and "," in digits else marks[0]
    if len(marks) > 1 and mark in digits and mark not in decimal_marks:
        raise Error(
            f"{text!r} is ambiguous: {mark!r} may be a decimal mark or a thousands separator; "
            f"write {digits.replace(mark, '')} or {digits.replace(mark, '.')}0"
        )
    value = float(_SEPARATORS[mark].sub("", digits).replace(",", "."))
    return value if math.isfinite(value) else math.nan
