"""Cross-validation within and across speakers (Philippsen et al., Figures 3 and 4)."""

from collections.abc import Sequence

import numpy as np

from yeanay.base.table import Table
from yeanay.study import figures
from yeanay.study.arguments import as_tuple
from yeanay.study.columns import Column
from yeanay.study.experiment import Experiment, Settings
from yeanay.study.metrics import (
    Metrics,
    Predictions,
    compute_metrics,
    compute_speaker_uars,
    compute_uar_and_accuracy,
)
from yeanay.study.report import Block, Figure, Report, Section
from yeanay.study.report_builder import build_classification_report
from yeanay.study.report_sections import (
    HOLM_NOTE,
    METRIC_COLUMNS,
    METRIC_COLUMNS_NOTE,
    REFERENCE_LINE_NOTE,
    TEST_COLUMNS,
    build_confusion_section,
    format_estimate,
    format_metric_cells,
    format_test_cells,
    make_series,
)
from yeanay.study.selection import Corpus, check_corpus
from yeanay.study.significance import apply_holm_correction, run_pairwise_tests
from yeanay.study.splits import Split, describe_speaker_folds

_Columns = dict[str, Column]
_DEFAULT_GROUP_COLUMNS = ("language", "culture", "sex", "gender")
_THRESHOLDS = [index / 20 for index in range(20)]
_MAX_CONDITIONS = 6  # for pairwise tests, and for one colour per condition
_MAX_BARS = 60


def speaker_dependent(
    corpus: Corpus, settings: Settings | None = None, groups: Sequence[str] = ()
) -> Report:
    """Runs three-fold cross-validation within each speaker's clips.

    Args:
        corpus: The result of `read_corpus`.
        settings: The study's settings. The default is `Settings()`.
        groups: The columns by which to break down the results. The default is those of
            `language`, `culture`, `sex` and `gender` that vary.

    Returns:
        A report whose results include `uar`, `groups`, `by_speaker` and `thresholds`.

    Raises:
        Error: A column in `groups` is missing, or no speaker has enough clips of two labels.
    """
    columns = _get_group_columns(corpus, groups)
    with Experiment.open(corpus, settings) as experiment:
        experiment.extract_features(experiment.list_systems())
        splits = experiment.split_into_thirds(experiment.group_by_speaker_and_condition())
        protocol = (
            f"For each speaker{' and condition' if experiment.condition_column else ''}, the clips "
            "are divided into thirds. Each third is tested with a readout trained on the other two."
        )
        if corpus.has_column("text"):
            protocol += (
                " No sentence is in both the training and the test set, unless a caveat states "
                "otherwise."
            )
        return _run_cross_validation(experiment, "speaker-dependent", protocol, splits, columns)


def speaker_independent(
    corpus: Corpus, settings: Settings | None = None, groups: Sequence[str] = ()
) -> Report:
    """Runs cross-validation on unseen speakers, with the manifest's folds if it has them.

    Args:
        corpus: The result of `read_corpus`.
        settings: The study's settings. The default is `Settings()`.
        groups: The columns by which to break down the results. The default is those of
            `language`, `culture`, `sex` and `gender` that vary.

    Returns:
        A report whose results include `uar`, `groups`, `by_speaker` and `thresholds`.

    Raises:
        Error: A column in `groups` is missing, there are fewer than two speakers, or a speaker or
            clip would be in both the training and the test set.
    """
    columns = _get_group_columns(corpus, groups)
    with Experiment.open(corpus, settings) as experiment:
        folds = experiment.prepare_speaker_folds(experiment.list_systems())
        protocol = describe_speaker_folds(corpus, folds)
        return _run_cross_validation(experiment, "speaker-independent", protocol, folds, columns)


def _get_group_columns(corpus: Corpus, groups: Sequence[str]) -> _Columns:
    check_corpus(corpus)
    groups = as_tuple(groups, str, "groups", "column names")
    names = groups or [name for name in _DEFAULT_GROUP_COLUMNS if corpus.has_column(name)]
    columns = {name: corpus.get_column(name) for name in names}
    return {
        name: np.where(cells == "", "(empty)", cells)
        for name, cells in columns.items()
        if groups or len(set(cells)) > 1
    }


def _join_columns(columns: _Columns) -> Column:
    """Returns each clip's values joined by commas, or an empty array if there are no columns."""
    return np.array(list(map(", ".join, zip(*columns.values(), strict=True))), object)


def _run_cross_validation(
    experiment: Experiment, study: str, protocol: str, splits: Sequence[Split], columns: _Columns
) -> Report:
    corpus = experiment.corpus
    runs = {
        system.name: Predictions.concatenate(experiment.train_and_test(system, splits))
        for system in experiment.list_systems()
    }
    groups = _join_columns(columns)
    results: dict[str, Metrics] = {}
    for name, predictions in runs.items():
        experiment.record_predictions(predictions, preset=name)
        by_speaker = {}
        for speaker, subset in predictions.group_by(corpus.speakers).items():
            uar, accuracy = compute_uar_and_accuracy(corpus, subset)
            by_speaker[speaker] = {"uar": uar, "accuracy": accuracy}
        results[name] = experiment.compute_metrics_with_confusion(predictions) | {
            "thresholds": [
                {"threshold": threshold} | compute_metrics(corpus, predictions, threshold)
                for threshold in _THRESHOLDS
            ],
            "groups": _compute_group_metrics(experiment, predictions, columns),
            "condition_tests": _run_condition_tests(experiment, predictions, groups),
            "by_speaker": by_speaker,
        }
    if len(set(experiment.conditions)) > _MAX_CONDITIONS:
        experiment.caveats.append(
            f"The conditions were not compared, because there are more than {_MAX_CONDITIONS}. "
            f"Select some with --where {experiment.condition_column}=A,B."
        )
    summary: list[Block] = [
        protocol,
        Table(
            f"Results on all test clips. {METRIC_COLUMNS_NOTE}",
            ["Features", *METRIC_COLUMNS],
            [[name, *format_metric_cells(result)] for name, result in results.items()],
        ),
    ]
    sections = [
        build_confusion_section(corpus, runs),
        _build_threshold_section(results),
        *_build_live_sections(results),
        *_build_group_sections(experiment, runs, results, groups),
    ]
    title = f"{study.capitalize()} recognition"
    uars = {name: compute_speaker_uars(corpus, predictions) for name, predictions in runs.items()}
    tests = apply_holm_correction(run_pairwise_tests(uars))
    return build_classification_report(
        experiment, study, title, results, summary, sections, tests, groups=list(columns)
    )


def _compute_group_metrics(
    experiment: Experiment, predictions: Predictions, columns: _Columns
) -> Metrics:
    """Returns the metrics by each column, including the condition, and by all columns combined."""
    if experiment.condition_column:
        columns = columns | {experiment.condition_column: experiment.conditions}
    if len(columns) > 1:
        columns = columns | {", ".join(columns): _join_columns(columns)}
    return {
        name: {
            value: experiment.compute_metrics(subset)
            for value, subset in predictions.group_by(cells).items()
        }
        for name, cells in columns.items()
    }


def _run_condition_tests(
    experiment: Experiment, predictions: Predictions, groups: Column
) -> list[Metrics]:
    """Tests every pair of conditions. Exactly two conditions are also tested within each group."""
    condition_count = len(set(experiment.conditions))
    if condition_count > _MAX_CONDITIONS:
        return []
    subsets = [("all", predictions)]
    if condition_count == 2 and len(groups):
        subsets += predictions.group_by(groups).items()
    tests = []
    for group, subset in subsets:
        uars = {
            condition: compute_speaker_uars(experiment.corpus, condition_subset)
            for condition, condition_subset in subset.group_by(experiment.conditions).items()
        }
        tests += [{"group": group} | test for test in run_pairwise_tests(uars)]
    return apply_holm_correction(tests)


def _build_threshold_section(results: dict[str, Metrics]) -> Section:
    titles = {
        "accepted_accuracy": "Accuracy, accepted",
        "accepted_uar": "UAR, accepted",
        "rejection": "Rejected",
    }
    panels = {
        name: [make_series(title, result["thresholds"], key) for key, title in titles.items()]
        for name, result in results.items()
    }
    rows = [
        [name, f"{point['threshold']:.1f}", *(format_estimate(point, key) for key in titles)]
        for name, result in results.items()
        for point in result["thresholds"][:11:2]
    ]
    svg = figures.plot_curves(_THRESHOLDS, panels, "Margin threshold", "Percent")
    caption = "Results on the accepted clips, and the percentage of clips rejected,"
    columns = ["Features", "Margin", *titles.values()]
    return Section(
        "Accuracy against rejection",
        [
            Figure("threshold", f"{caption} as a function of the threshold.", svg),
            Table(f"{caption} at selected thresholds.", columns, rows),
        ],
    )


def _build_live_sections(results: dict[str, Metrics]) -> list[Section]:
    """Returns one section if a live stream would have missed any clip, or else none."""
    if not any(result["missed_live"] for result in results.values()):
        return []
    titles = {"uar": "UAR", "missed_live": "Missed live", "live_uar": "UAR, live"}
    rows = [
        [name, *(format_estimate(result, key) for key in titles)]
        for name, result in results.items()
    ]
    caption = "The last column counts every clip that a live stream would have missed as an error."
    table = Table(caption, ["Features", *titles.values()], rows)
    return [Section("Results in a live stream", [table])]


def _build_group_sections(
    experiment: Experiment,
    runs: dict[str, Predictions],
    results: dict[str, Metrics],
    groups: Column,
) -> list[Section]:
    tables: list[Block] = [
        Table(
            f"Results by {column}. {METRIC_COLUMNS_NOTE}",
            ["Features", column, *METRIC_COLUMNS],
            [
                [name, value, *format_metric_cells(metrics)]
                for name, result in results.items()
                for value, metrics in result["groups"][column].items()
            ],
        )
        for column in next(iter(results.values()))["groups"]
    ]
    if not tables:
        return []
    sections = [Section("Groups", [*_build_group_figures(experiment, runs, groups), *tables])]
    rows = [
        [name, test["group"], test["first"], test["second"], *format_test_cells(test)]
        for name, result in results.items()
        for test in result["condition_tests"]
    ]
    if rows:
        caption = (
            "The difference is each speaker's UAR in the first condition minus that in the "
            f"second, and is tested with a two-sided Wilcoxon signed-rank test. {HOLM_NOTE}"
        )
        table = Table(caption, ["Features", "Group", "First", "Second", *TEST_COLUMNS], rows)
        sections.append(Section("Differences between conditions", [table]))
    return sections


def _build_group_figures(
    experiment: Experiment, runs: dict[str, Predictions], groups: Column
) -> list[Block]:
    """Returns one bar chart with a series for each condition, or none if it has too many bars.

    With no groups, or too many conditions, the conditions become the categories of a single series.
    """
    series_column = experiment.conditions
    if not len(groups) or len(set(series_column)) > _MAX_CONDITIONS:
        groups = experiment.conditions if experiment.condition_column else groups
        series_column = np.full(len(series_column), "")
    categories = list(next(iter(runs.values())).group_by(groups))
    if len(categories) * len(set(series_column)) > _MAX_BARS:
        return []
    panels: dict[str, list[figures.Series]] = {name: [] for name in runs}
    for name, predictions in runs.items():
        for condition, subset in predictions.group_by(series_column).items():
            metrics = {
                group: experiment.compute_metrics(group_subset)
                for group, group_subset in subset.group_by(groups).items()
            }
            points = [metrics.get(category) for category in categories]
            panels[name].append(make_series(condition, points, "uar"))
    svg = figures.plot_bars(categories, panels, "UAR (%)", experiment.random_guess_uar)
    return [Figure("groups", f"UAR by group, without rejection. {REFERENCE_LINE_NOTE}", svg)]
