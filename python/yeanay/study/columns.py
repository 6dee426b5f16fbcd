"""Matching, encoding and grouping the values of a manifest column."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.base.text import normalize_name, summarize_names
from yeanay.corpus.manifest import choose_canonical_spellings

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Column = NDArray[np.object_]  # one string for each row


def normalize_case(cells: Sequence[str]) -> Column:
    """Gives cells that differ only in letter case their most frequent spelling."""
    spellings = choose_canonical_spellings(cells)
    return np.array([spellings[cell] for cell in cells], object)


def match_values(cells: Column, values: Sequence[str], column_name: str) -> Mask:
    """Returns which cells equal one of `values`, ignoring case.

    A value that matches no cell is split at commas. It is an error if an item still matches none.
    """
    available = {normalize_name(cell): cell for cell in set(cells)}
    selected = set()
    for value in values:
        items = [value] if normalize_name(value) in available else map(str.strip, value.split(","))
        for item in items:
            if normalize_name(item) not in available:
                choices = summarize_names(map(repr, sorted(filter(None, available.values()))), 12)
                raise Error(
                    f"no clip has {item!r} in column {column_name!r}; the values are {choices}"
                )
            selected.add(available[normalize_name(item)])
    return np.array([cell in selected for cell in cells], bool)


def encode_values(values: Iterable[object]) -> Indices:
    """Maps equal values to equal integer ids, from 0 in order of first occurrence."""
    ids: dict[object, int] = {}
    return np.array([ids.setdefault(value, len(ids)) for value in values], np.intp)


def group_indices(values: Iterable[str]) -> dict[str, Indices]:
    """Returns the indices at which each value occurs, sorted by value."""
    indices: dict[str, list[int]] = {}
    for index, value in enumerate(values):
        indices.setdefault(value, []).append(index)
    return {value: np.array(indices[value]) for value in sorted(indices)}
