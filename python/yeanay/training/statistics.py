"""Weighted sufficient statistics of embeddings, whose size is independent of the clip count."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Cell = tuple[str, int]  # a speaker and a label's index


@dataclass
class Statistics:
    products: Matrix  # the weighted sum of the rows' outer products
    sums: dict[Cell, Matrix] = field(default_factory=dict)
    weights: dict[Cell, float] = field(default_factory=dict)

    @classmethod
    def from_width(cls, width: int) -> "Statistics":
        return cls(np.zeros((width, width), np.float32))

    def add(self, rows: Matrix, cells: list[Cell], weights: Matrix) -> None:
        scaled = rows * np.sqrt(weights)[:, None]
        self.products += scaled.T @ scaled
        for row, cell, weight in zip(rows, cells, weights, strict=True):
            self._add_to_cell(cell, weight * row, float(weight))

    def _add_to_cell(self, cell: Cell, row: Matrix, weight: float) -> None:
        self.sums[cell] = self.sums.get(cell, 0) + row
        self.weights[cell] = self.weights.get(cell, 0) + weight

    @classmethod
    def merge(cls, shards: list["Statistics"]) -> "Statistics":
        total = cls.from_width(len(shards[0].products))
        for shard in shards:
            total.products += shard.products
            for cell, weight in shard.weights.items():
                total._add_to_cell(cell, shard.sums[cell], weight)
        return total

    @property
    def labels(self) -> set[int]:
        return {label for _, label in self.weights}
