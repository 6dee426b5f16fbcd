"""Inter-rater agreement: majority votes, and weighted kappa for any number of raters."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yeanay._core import Error
from yeanay.base.text import normalize_column
from yeanay.base.validation import FilePath
from yeanay.corpus.numeric import infer_decimal_marks, parse_number
from yeanay.corpus.tables import read_table


def find_majority(votes: Counter[str], rater_count: int, min_votes: int | None = None) -> str:
    """Returns the label with the most votes, or "" if it is tied or has fewer than `min_votes`.

    By default `min_votes` is more than half of `rater_count`.
    """
    (label, top_count), (_, second_count) = [*votes.most_common(2), ("", 0), ("", 0)][:2]
    is_majority = top_count > second_count and top_count >= (min_votes or rater_count // 2 + 1)
    return label if is_majority else ""


def kappa(counts: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    """Computes Fleiss's kappa: 1 - observed disagreement / expected disagreement.

    Args:
        counts: Vote counts with shape (items, classes). Items may have different numbers of raters.
            Items with fewer than two votes are ignored.
        weights: `weights[a, b]` is the cost when one rater chooses class a and another class b.
            The default is 1 off the diagonal.

    Returns:
        Kappa, or None if no item has two votes or the expected disagreement is 0.

    Raises:
        Error: `counts` is not a non-negative matrix, or `weights` is not a symmetric non-negative
            matrix with a zero diagonal.
    """
    votes = _to_matrix(counts, "counts")
    if len(invalid := votes[~(votes >= 0)]):
        raise Error(f"counts must be at least 0, got {invalid[0]:g}")
    costs = 1 - np.eye(votes.shape[1]) if weights is None else _to_matrix(weights, "weights")
    _validate_weights(costs, votes.shape[1])
    votes = votes[votes.sum(1) >= 2]
    if not len(votes):
        return None
    rater_counts = votes.sum(1)
    observed = (((votes @ costs) * votes).sum(1) / (rater_counts * (rater_counts - 1))).mean()
    class_fractions = (votes / rater_counts[:, None]).mean(0)
    expected = class_fractions @ costs @ class_fractions
    return float(1 - observed / expected) if expected > 0 else None


def _to_matrix(rows: ArrayLike, name: str) -> NDArray[np.float64]:
    with suppress(TypeError, ValueError):
        if (matrix := np.asarray(rows, float)).ndim == 2:
            return matrix
    raise Error(f"{name} must be a matrix of numbers with one column per class, got {rows!r:.80}")


def _validate_weights(costs: NDArray[np.float64], class_count: int) -> None:
    if costs.shape != (class_count, class_count):
        raise Error(f"weights must have the shape {(class_count, class_count)}, got {costs.shape}")
    if not np.isfinite(costs).all() or (costs < 0).any() or costs.diagonal().any():
        raise Error(
            "weights must be 0 on the diagonal, and finite and at least 0 elsewhere, "
            f"got {costs.tolist()!r:.80}"
        )
    if (costs != costs.T).any():
        raise Error(f"weights must be symmetric, got {costs.tolist()!r:.80}")


def read_weights(path: FilePath, classes: Sequence[str]) -> NDArray[np.float64]:
    """Reads the `weights` of `kappa`, in the order of `classes`.

    The table has a column `class`, and one column and one row for each class.

    Raises:
        Error: A class is missing or repeated, or the weights are invalid.
    """
    table = read_table(path, ["class", *classes])
    row_numbers: dict[str, int] = {}
    for row_number, row in table.rows.items():
        name = normalize_column(row["class"])
        if row_numbers.setdefault(name, row_number) != row_number and name in classes:
            table.problems.append((row_number, f"{name!r} is also in row {row_numbers[name]}"))
    table.raise_problems()
    if missing := [name for name in classes if name not in row_numbers]:
        raise Error(f"{path} has no row for {', '.join(missing)}")
    cells = [table.rows[row_numbers[name]][column] for name in classes for column in classes]
    decimal_marks = infer_decimal_marks(cells)
    try:
        values = [parse_number(cell, decimal_marks) for cell in cells]
        costs = np.reshape(values, (len(classes), len(classes)))
        for row_index, column_index in np.argwhere(np.isnan(costs)).tolist():
            row_number, column = row_numbers[classes[row_index]], classes[column_index]
            cell = table.rows[row_number][column]
            table.problems.append((row_number, f"{column} is {cell!r:.80}, not a cost"))
        if not table.problems:
            _validate_weights(costs, len(classes))
    except Error as error:
        raise Error(f"{path}: {error}") from error
    table.raise_problems()
    return costs
