"""Validates arguments. Each function raises an `Error` that names the parameter and value."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from yeanay._core import Error

FilePath = str | os.PathLike[str]


def check_type(value: object, expected_type: Any, name: str, description: str) -> None:
    """`description` completes "`name` must be ..." in the message."""
    if not isinstance(value, expected_type):
        raise Error(f"{name} must be {description}, not {value!r:.80}")


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
        raise Error(f"seed must be an integer from 0 to 2**64 - 1, not {seed!r}")


def check_fraction(value: float, name: str) -> None:
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise Error(f"{name} must be a number from 0 to 1, not {value!r}")


def check_range(value: float, name: str, min_value: float, max_value: float) -> None:
    if not (isinstance(value, Real) and min_value <= value <= max_value):
        raise Error(f"{name} must be a number in [{min_value}, {max_value}], not {value!r}")


def as_path(value: Any, name: str = "path") -> Path:
    check_type(value, str | os.PathLike, name, "a file name, as a string or a Path")
    if "\0" in str(value):
        raise Error(f"{name} must be a file name without NUL characters, not {value!r:.80}")
    return Path(value)


def as_list(values: Any, expected_type: Any, name: str, description: str) -> list[Any]:
    """Returns `values` as a list; a string is rejected. `description` is a plural noun."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise Error(f"{name} must be a list of {description}, not {values!r:.80}")
    items = list(values)
    for item in items:
        if not isinstance(item, expected_type):
            raise Error(f"{name} must be a list of {description}, but it contains {item!r:.80}")
    return items
