"""The generic plots of study reports. Each returns SVG text that depends only on its inputs."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from yeanay.evaluation.plot_style import COLORS, create_figure, to_svg

_MARKERS = "osD^vPX*"
_LINE_STYLES = ("-", "--", "-.", ":")
_MAX_SCATTER_POINTS = 1500


@dataclass(frozen=True)
class Series:
    """Named values, each with an optional (low, high) interval. A NaN value leaves a gap."""

    name: str
    values: Sequence[float]
    intervals: Sequence[Sequence[float]] | None = None


# By panel title. All panels have the same series names in the same order.
Panels = Mapping[str, Sequence[Series]]


def plot_curves(
    x: Sequence[float], panels: Panels, x_label: str, y_label: str, reference: float | None = None
) -> str:
    """Plots lines over `x` with their intervals as bands, and a dotted line at `reference`."""
    with create_figure(len(panels), 3.6, 2.8, sharey=True) as (figure, grid):
        for axes, (title, panel) in zip(grid, panels.items(), strict=True):
            for index, series in enumerate(panel):
                line_style = _LINE_STYLES[index % len(_LINE_STYLES)]
                style: Any = get_series_style(index) | {"linestyle": line_style}
                axes.plot(x, series.values, markersize=3.5, linewidth=1.3, **style)
                if series.intervals is not None:
                    low, high = np.transpose(series.intervals)
                    axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
            if reference is not None:
                axes.axhline(reference, color="#777777", linewidth=0.8, linestyle=":")
            if all(isinstance(value, int) for value in x):
                axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore
            axes.set(title=_format_label(title), xlabel=x_label)
            axes.grid(axis="y")
        grid[0].set_ylabel(y_label)
        add_legend(figure, grid[0].lines, _list_series_names(panels))
        return to_svg(figure)


def plot_bars(
    categories: Sequence[str], panels: Panels, x_label: str, reference: float | None = None
) -> str:
    """Plots a group of horizontal bars for each category, and a dotted line at `reference`."""
    names = _list_series_names(panels)
    height = 1.0 + len(categories) * (0.17 * len(names) + 0.15)
    with create_figure(len(panels), 4.6, height, sharex=True, sharey=True) as (figure, grid):
        for axes, (title, panel) in zip(grid, panels.items(), strict=True):
            handles = [_draw_bars(axes, series, i, len(names)) for i, series in enumerate(panel)]
            if reference is not None:
                axes.axvline(reference, color="#555555", linewidth=0.8, linestyle=":")
            axes.set(title=_format_label(title), xlabel=x_label)
            axes.margins(x=0.14)
            axes.tick_params(axis="y", length=0)
        grid[0].set_yticks(range(len(categories)), list(map(_format_label, categories)))
        grid[0].set_ylim(len(categories) - 0.5, -0.5)
        add_legend(figure, handles, names)
        return to_svg(figure)


def plot_heatmaps(
    rows: Sequence[str],
    columns: Sequence[str],
    panels: Mapping[str, ArrayLike],
    row_label: str,
    column_label: str,
    limits: tuple[float, float] = (0, 100),
) -> str:
    """Plots matrices of percentages. `limits` are the values of the lightest and darkest shade."""
    size = 1.3 + 0.55 * len(columns), 1.3 + 0.42 * len(rows)
    tick_style: Any = {}
    if max(map(len, columns)) > 8:
        tick_style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    with create_figure(len(panels), *size, sharey=True) as (figure, grid):
        for axes, (title, panel) in zip(grid, panels.items(), strict=True):
            values = np.asarray(panel, float)
            edges = (np.arange(len(names) + 1) - 0.5 for names in (columns, rows))
            axes.pcolormesh(*edges, values, cmap="Blues", clim=limits, edgecolors="white")
            for (row, column), value in np.ndenumerate(values):
                if np.isfinite(value) and len(columns) <= 16:
                    color = "white" if value > 0.4 * limits[0] + 0.6 * limits[1] else "black"
                    axes.text(column, row, f"{value:.1f}", ha="center", va="center", color=color)
            axes.set_xticks(range(len(columns)), list(map(_format_label, columns)), **tick_style)
            axes.set(title=_format_label(title), xlabel=column_label)
            axes.spines[:].set_visible(False)
            axes.tick_params(length=0)
        grid[0].set_yticks(range(len(rows)), list(map(_format_label, rows)))
        grid[0].set(ylabel=row_label, ylim=(len(rows) - 0.5, -0.5))
        return to_svg(figure)


def plot_scatter(x: ArrayLike, panels: Mapping[str, ArrayLike], x_label: str, y_label: str) -> str:
    """Plots each panel's values against `x` with the line y = x. Many points are subsampled."""
    stride = -(-np.size(x) // _MAX_SCATTER_POINTS)
    with create_figure(len(panels), 2.4, 2.6, sharex=True, sharey=True) as (figure, grid):
        for axes, (title, y) in zip(grid, panels.items(), strict=True):
            points = np.array([x, y])[:, ::stride]
            axes.plot(*points, ".", color=COLORS[0], markersize=6, alpha=0.4, markeredgewidth=0)
            axes.axline((points[0, 0],) * 2, slope=1, color="#555555", linewidth=0.8)
            axes.set(title=_format_label(title), xlabel=_format_label(x_label))
        grid[0].set_ylabel(y_label)
        return to_svg(figure)


def _draw_bars(axes: Axes, series: Series, series_index: int, series_count: int) -> Any:
    thickness = 0.78 / series_count
    positions = np.arange(len(series.values)) + (series_index - (series_count - 1) / 2) * thickness
    color = get_series_style(series_index)["color"]
    bars = axes.barh(positions, series.values, 0.9 * thickness, color=color)
    ends = np.asarray(series.values, float)
    if series.intervals is not None:
        low, high = np.transpose(series.intervals)
        axes.hlines(positions, low, high, color="black", linewidth=0.9)
        ends = np.fmax(ends, high)
    for y, end, value in zip(positions, ends, series.values, strict=True):
        text, x = (f"{value:.1f}", end) if np.isfinite(value) else ("none", 0)
        axes.annotate(text, (x, y), (3, 0), textcoords="offset points", va="center", size=8)
    return bars


def get_series_style(index: int) -> dict[str, Any]:
    return {"color": COLORS[index % len(COLORS)], "marker": _MARKERS[index % len(_MARKERS)]}


def _list_series_names(panels: Panels) -> list[str]:
    return [series.name for series in next(iter(panels.values()))]


def add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Adds a legend above the figure, unless there is only one name."""
    if len(names) > 1:
        labels = list(map(_format_label, names))
        handles = list(itertools.islice(handles, len(labels)))
        column_count = 4 if max(map(len, labels)) < 14 else 2
        figure.legend(handles, labels, loc="outside upper center", ncols=column_count)


def _format_label(text: str) -> str:
    """Wraps `text` to at most two short lines, without the control characters that XML forbids."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(text, 30, max_lines=2, placeholder="…")
