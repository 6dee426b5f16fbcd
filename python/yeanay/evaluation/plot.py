"""Plots an evaluation's threshold sweep. This module needs the `study` extra."""

import numpy as np

from yeanay.evaluation.evaluate import Evaluation
from yeanay.evaluation.plot_style import COLORS, create_figure, to_svg

_OUTCOME_COLORS = {"right": COLORS[0], "reversed": COLORS[3], "missed": "#999999"}


def plot_thresholds(evaluation: Evaluation) -> str:
    """Plots the feedback outcomes and the false reward rate against the threshold.

    Args:
        evaluation: The result of `evaluate`.

    Returns:
        The figure as SVG text.
    """
    thresholds, scores = list(evaluation.by_threshold), evaluation.by_threshold.values()
    with create_figure(2, 3.6, 3.3, sharex=True) as (figure, (feedback_axes, false_axes)):
        curves = [(feedback_axes, name, 100, color) for name, color in _OUTCOME_COLORS.items()]
        for axes, name, scale, color in [*curves, (false_axes, "false_per_hour", 1, COLORS[1])]:
            values = scale * np.array([getattr(score, name) for score in scores])
            label = name if axes is feedback_axes else None
            axes.plot(thresholds, values, color=color, label=label)
            if np.isfinite(current_value := scale * getattr(evaluation.score, name)):
                axes.axhline(current_value, color=color, linewidth=0.9, linestyle=":")
        feedback_axes.plot([], [], ":", color="black", linewidth=0.9, label="current setting")
        if (suggested := evaluation.suggested_threshold) is not None:
            style = {"color": "black", "linewidth": 0.9, "linestyle": "--"}
            feedback_axes.axvline(suggested, 0, 1, label=f"suggested: {suggested:.2f}", **style)
            false_axes.axvline(suggested, 0, 1, **style)
        count, minutes = evaluation.score.feedback, evaluation.score.other_seconds / 60
        feedback_axes.set(title=f"Feedback ({count})", ylabel="%", ylim=(-2, 102))
        false_axes.set(title=f"Other audio ({minutes:.1f} min)", ylabel="False rewards per hour")
        y_max = max(false_axes.get_ylim()[1], 1)
        false_axes.set_ylim(-0.02 * y_max, y_max)
        for axes in feedback_axes, false_axes:
            axes.set(xlabel="Threshold", xlim=(thresholds[0], 1))
            axes.grid(axis="y")
        figure.legend(loc="outside lower center", ncols=5)
        return to_svg(figure)
