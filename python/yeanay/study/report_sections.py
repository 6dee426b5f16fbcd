"""The tables, figures and captions that several studies' reports share."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from yeanay.base.table import Table
from yeanay.study import figures
from yeanay.study.metrics import Metrics, Predictions, compute_confusion, compute_metrics
from yeanay.study.report import Block, Figure, Section, format_cell
from yeanay.study.selection import Corpus

METRIC_TITLES = {
    "uar": "UAR",
    "macro_f1": "Macro-F1",
    "accuracy": "Accuracy",
    "accepted_accuracy": "Accuracy, accepted",
    "rejection": "Rejected",
}
METRIC_COLUMNS = ("Speakers", "Clips", *METRIC_TITLES.values())
METRIC_COLUMNS_NOTE = (
    "Brackets give 95% confidence intervals. Only the last two columns depend on the threshold."
)
TEST_COLUMNS = ("Speakers", "Difference", "p", "p, Holm")
HOLM_NOTE = "Holm's correction is applied within each feature set."
REFERENCE_LINE_NOTE = "The dotted line marks the chance level."
_MAX_CONFUSION_PLOTS = 12


def format_estimate(metrics: Metrics, name: str, decimals: int = 1) -> str:
    """Formats `metrics[name]` as "value [low, high]", or without brackets if it has no interval."""
    interval = metrics.get(f"{name}_interval", [math.nan] * 2)
    return _format_with_interval(metrics[name], interval, decimals)


def _format_with_interval(value: float, interval: Sequence[float], decimals: int = 1) -> str:
    if math.isnan(value):
        return format_cell(value)
    estimate, low, high = (f"{number:.{decimals}f}" for number in (value, *interval))
    return estimate if math.isnan(interval[0]) else f"{estimate} [{low}, {high}]"


def format_metric_cells(metrics: Metrics) -> list[object]:
    """Returns the cells for `METRIC_COLUMNS`."""
    return [
        metrics["speakers"],
        metrics["clips"],
        format_estimate(metrics, "uar"),
        format_estimate(metrics, "macro_f1"),
        format_estimate(metrics, "accuracy"),
        metrics["accepted_accuracy"],
        metrics["rejection"],
    ]


def format_test_cells(test: Metrics, decimals: int = 1) -> list[object]:
    """Returns the cells for `TEST_COLUMNS`."""
    p_values = [
        format_cell(p) if math.isnan(p) else "< 0.001" if p < 1e-3 else f"{p:.3f}"
        for p in (test["p"], test["p_holm"])
    ]
    return [test["speakers"], format_estimate(test, "difference", decimals), *p_values]


def build_comparison_tables(
    tests: Sequence[Metrics], metric_title: str, decimals: int = 1
) -> list[Block]:
    """Returns one table of results from `run_pairwise_tests`, or no table if there are none.

    The keys that precede "speakers" in each test identify it, and become the first columns.
    """
    if not tests:
        return []
    keys = list(tests[0])[: list(tests[0]).index("speakers")]
    caption = (
        f"Comparison of feature sets. The difference is each speaker's {metric_title} with the "
        "first set minus that with the second, and is tested with a two-sided Wilcoxon "
        "signed-rank test. Holm's correction is applied over all rows."
    )
    columns = [*(key.replace("_", " ").capitalize() for key in keys), *TEST_COLUMNS]
    rows = [[*(test[key] for key in keys), *format_test_cells(test, decimals)] for test in tests]
    return [Table(caption, columns, rows)]


def make_series(name: str, points: Sequence[Metrics | None], metric: str) -> figures.Series:
    """Returns `metric` and its interval at each point. None leaves a gap."""
    return figures.Series(
        name,
        [point[metric] if point else math.nan for point in points],
        [point[f"{metric}_interval"] if point else [math.nan] * 2 for point in points],
    )


def build_confusion_section(corpus: Corpus, panels: Mapping[str, Predictions]) -> Section:
    """Returns the confusion matrix and per-label recalls of each titled set of predictions."""
    matrices = {title: compute_confusion(corpus, panel) for title, panel in panels.items()}
    predicted_labels = list(corpus.labels)
    if any(matrix[:, -1].any() for matrix in matrices.values()):
        predicted_labels.append("no speech")
    matrices = {title: matrix[:, : len(predicted_labels)] for title, matrix in matrices.items()}
    rows = []
    for title, matrix in matrices.items():
        metrics = compute_metrics(corpus, panels[title])
        rows += [
            [title, label, *counts, _format_recall(metrics, label)]
            for label, counts in zip(corpus.labels, matrix.tolist(), strict=True)
        ]
    caption = "The number of clips by true and predicted label, and the recall of each true label."
    columns = ["Model", "True label", *predicted_labels, "Recall"]
    blocks: list[Block] = [Table(caption, columns, rows)]
    if len(matrices) <= _MAX_CONFUSION_PLOTS:
        with np.errstate(invalid="ignore"):
            percentages = {
                title: 100 * matrix / matrix.sum(axis=1, keepdims=True)
                for title, matrix in matrices.items()
            }
        svg = figures.plot_heatmaps(
            corpus.labels, predicted_labels, percentages, "True label", "Predicted label"
        )
        caption = "Confusion matrices without rejection, in percent of each true label."
        blocks.insert(0, Figure("confusion", caption, svg))
    return Section("Recall and confusion", blocks)


def _format_recall(metrics: Metrics, label: str) -> str:
    if label not in metrics["recall"]:
        return format_cell(None)
    return _format_with_interval(metrics["recall"][label], metrics["recall_interval"][label])
