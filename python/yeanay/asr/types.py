"""Array types that the recogniser's modules share."""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]  # (frames, values)
Doubles = NDArray[np.float64]
Ints = NDArray[np.integer]
# Records of frame, node, state, its posterior `weight`, and its self-loop posterior `stay`.
Occupancies = NDArray[np.void]


def sum_by(groups: Ints, rows: NDArray[np.floating], group_count: int) -> Doubles:
    """Returns the sum of the rows in each group, of shape (group_count, columns)."""
    return np.stack([np.bincount(groups, column, group_count) for column in rows.T], axis=1)
