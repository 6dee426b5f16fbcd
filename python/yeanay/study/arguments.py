"""Validation of study arguments that accept either one value or several."""

from collections.abc import Iterable
from typing import Any

from yeanay.base.validation import as_list


def as_tuple(values: object, item_type: Any, name: str, expected: str) -> tuple[Any, ...]:
    """Converts one `item_type`, or an iterable of them, to a tuple.

    The error message uses the parameter's `name`, and `expected`: a plural noun for the items.
    """
    is_scalar = isinstance(values, item_type | str | bytes) or not isinstance(values, Iterable)
    return tuple(as_list([values] if is_scalar else values, item_type, name, expected))
