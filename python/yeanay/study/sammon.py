"""Sammon mapping to two dimensions, and statistics of the classes in the map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.distance import pdist, squareform

from yeanay.evaluation.plot_style import create_figure, to_svg
from yeanay.study.figures import add_legend, get_series_style

Points = NDArray[np.float64]


def compute_sammon_map(points: Points) -> tuple[Points, float]:
    """Returns the two-dimensional coordinates of `points`, and the stress of that map.

    The stress is sum((d - D)^2 / D) / sum(D) over the pairs with D > 0, where D is the original
    distance and d the mapped one. L-BFGS minimises it from the first two principal components.
    """
    distances = pdist(points)
    if not distances.any():
        return np.zeros((len(points), 2)), 0.0
    scale = distances.mean()
    distances /= scale
    weights = np.divide(
        1 / distances.sum(), distances, np.zeros_like(distances), where=distances > 0
    )

    def compute_stress_and_gradient(flat_coordinates: Points) -> tuple[float, Points]:
        coordinates = flat_coordinates.reshape(-1, 2)
        mapped_distances = pdist(coordinates)
        errors = mapped_distances - distances
        coefficients = squareform(2 * weights * errors / np.maximum(mapped_distances, 1e-12))
        gradient = coefficients.sum(1)[:, None] * coordinates - coefficients @ coordinates
        return weights @ errors**2, gradient.ravel()

    centered = (points - points.mean(0)) / scale
    initial = centered @ np.linalg.svd(centered, full_matrices=False)[2][:2].T
    options = {"maxiter": 1000, "ftol": 1e-12, "gtol": 1e-9}
    result = minimize(
        compute_stress_and_gradient, initial.ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return scale * result.x.reshape(-1, 2), float(result.fun)


def _compute_hull(points: Points) -> Any:
    """Returns the convex hull, or None if the points enclose no area."""
    try:
        return ConvexHull(points)
    except QhullError:
        return None


def compute_spread(points: Points) -> float:
    """Returns the root mean square distance of `points` from their mean."""
    return float(np.sqrt(points.var(0).sum()))


def compute_overlap(hull_points: Points, other_points: Points) -> float:
    """Returns the percentage of `other_points` inside the convex hull of `hull_points`.

    It is NaN if the hull has no area, or `other_points` is empty.
    """
    if not (hull := _compute_hull(hull_points)) or not len(other_points):
        return np.nan
    signed_distances = other_points @ hull.equations[:, :2].T + hull.equations[:, 2]
    return 100 * float((signed_distances <= 1e-9).all(1).mean())


def plot_sammon_map(coordinates: Points, classes: Sequence[str]) -> str:
    """Returns SVG text that shows the points, convex hull and mean of each class."""
    names = sorted(set(classes))
    with create_figure(1, 6.4, 5.4) as (figure, (axes,)):
        handles = []
        for index, name in enumerate(names):
            points, style = coordinates[np.equal(classes, name)], get_series_style(index)
            axes.plot(*points.T, linestyle="", markersize=3, alpha=0.55, **style)
            if hull := _compute_hull(points):
                axes.fill(*points[hull.vertices].T, fill=False, color=style["color"], linewidth=0.9)
            handles += axes.plot(
                *points.mean(0),
                linestyle="",
                markersize=10,
                markeredgecolor="black",
                zorder=3,
                **style,
            )
        axes.set_aspect("equal", "datalim")
        add_legend(figure, handles, names)
        return to_svg(figure)
