"""The Matplotlib style and SVG export of all evaluation and study figures.

This module needs the `study` extra.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The Okabe-Ito palette, which colour-blind readers can distinguish.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#f0e442")
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "font.family": "sans-serif",
    "font.size": 9,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "yeanay",
    "text.parse_math": False,  # labels and names are users' text
}
_PAGE_WIDTH_INCHES = 7.0


@contextmanager
def create_figure(
    panel_count: int, width: float, height: float, **subplot_options: Any
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Yields a figure and its panels, in rows that fit a page. `STYLE` applies inside the block.

    Args:
        panel_count: The number of axes.
        width: The preferred width of one panel, in inches.
        height: The height of one panel, in inches.
        **subplot_options: Options of `Figure.subplots`, such as `sharex`.
    """
    column_count = min(panel_count, 2 if width > 3 or panel_count in (4, 8) else 3)
    row_count = -(-panel_count // column_count)
    figure_width = max(min(column_count * width + 0.6, _PAGE_WIDTH_INCHES), min(width, 14))
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The SVG stores text as text, so the viewer's fonts supply glyphs that Matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(figure_width, row_count * height), layout="constrained")
        grid = list(figure.subplots(row_count, column_count, squeeze=False, **subplot_options).flat)
        for unused_axes in grid[panel_count:]:
            unused_axes.remove()
        yield figure, grid[:panel_count]


def to_svg(figure: Figure) -> str:
    """Returns reproducible SVG text without an XML prologue, so that HTML can embed it."""
    buffer = io.StringIO()
    figure.savefig(
        buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return "<svg" + buffer.getvalue().split("<svg", 1)[1]
