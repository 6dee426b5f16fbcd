"""Normalises user-entered text for comparison and sorting."""

import math
import re
import unicodedata
from collections.abc import Iterable

from yeanay.base.validation import check_type


def normalize_name(name: str) -> str:
    """Applies NFC and case folding, as Windows and macOS do: for files, speakers and labels."""
    return unicodedata.normalize("NFC", name).casefold()


def normalize_directory_name(name: str) -> str:
    """Like `normalize_name`, but with NFKC, as some file systems apply to directory names."""
    return normalize_name(unicodedata.normalize("NFKC", name))


def normalize_keyword(word: str) -> str:
    """Like `normalize_directory_name`, and removes a final full stop: for a table's keywords."""
    return normalize_directory_name(word).removesuffix(".")


def normalize_word(word: str) -> str:
    """Folds case, Unicode form and apostrophes, but keeps German's sharp s apart from ss."""
    lower = word.lower().replace("i\u0307", "i")  # Turkish's dotted capital keeps its dot
    return unicodedata.normalize("NFC", lower).replace("\u2019", "'")


def normalize_column(name: str) -> str:
    """Returns a column name in lower case, with single spaces between its words."""
    check_type(name, str, "a column name", "a string")
    return " ".join(name.split()).lower()


def escape_unstorable(text: str) -> str:
    """Replaces the characters that XML cannot store, such as NUL, with their Python escapes."""
    return re.sub(
        "[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]",
        lambda match: ascii(match[0])[1:-1],
        text,
    )


def summarize_names(names: Iterable[str], max_count: int = 8) -> str:
    """Joins the first `max_count` names for a message, as in "a, b and 3 more"."""
    names = list(names)
    return ", ".join(names[:max_count]) + (
        f" and {len(names) - max_count} more" if names[max_count:] else ""
    )


def make_natural_sort_key(cell: str) -> tuple[float, list[str | int]]:
    """Returns a key that sorts numbers by value, also within text: 6, 10, P2, P10."""
    is_number = re.fullmatch(r"[+-]?\d+([.,]\d+)?", cell)
    parts = enumerate(re.split(r"(\d{1,99})", cell.casefold()))
    return (
        float(cell.replace(",", ".")) if is_number else math.inf,
        [int(part) if index % 2 else part for index, part in parts],
    )
