"""The transfer study: train on one condition, test on another (Philippsen et al., Table 1)."""

from collections.abc import Sequence

import numpy as np

from yeanay._core import Error
from yeanay.base.table import Table
from yeanay.base.text import normalize_name, summarize_names
from yeanay.study import figures
from yeanay.study.arguments import as_tuple
from yeanay.study.columns import Mask, group_indices, match_values
from yeanay.study.experiment import Experiment, Settings
from yeanay.study.metrics import Metrics, Predictions, compute_sample_std, compute_uar_and_accuracy
from yeanay.study.report import Block, Figure, Report, Section
from yeanay.study.report_builder import build_classification_report
from yeanay.study.report_sections import (
    METRIC_COLUMNS,
    METRIC_COLUMNS_NOTE,
    build_confusion_section,
    format_metric_cells,
)
from yeanay.study.selection import Corpus
from yeanay.study.significance import apply_holm_correction, run_pairwise_tests
from yeanay.study.splits import WITHIN_SPEAKER_FOLDS, Split, assign_folds

_SCORE_LEVELS = (50, 60, 70, 80)  # the report gives the percentage of speakers above each
_AGGREGATION_TITLES = {"mean_of_three": "mean of three", "best_of_three": "best of three (biased)"}


def transfer(
    corpus: Corpus,
    settings: Settings | None = None,
    train: Sequence[str] = (),
    test: Sequence[str] = (),
) -> Report:
    """Trains on one condition and tests on another, separately for each speaker.

    If only one of `train` and `test` is given, the other is all remaining conditions.

    Args:
        corpus: The result of `read_corpus`.
        settings: The study's settings. The default is `Settings()`.
        train: The training conditions. If neither argument is given, "na".
        test: The test conditions. If neither argument is given, "natural" if it occurs, or else
            all remaining conditions.

    Returns:
        A report whose results include `mean_of_three` and `best_of_three`.

    Raises:
        Error: The training and test conditions are missing or overlap, or no speaker has two
            labels in both.
    """
    with Experiment.open(corpus, settings) as experiment:
        masks = _select_conditions(experiment, train, test)
        train, test = (sorted(set(experiment.conditions[mask])) for mask in masks)
        experiment.extract_features(systems := experiment.list_systems(WITHIN_SPEAKER_FOLDS))
        speaker_splits = _make_speaker_splits(experiment, *masks)
        runs: dict[str, list[list[Predictions]]] = {}  # indexed by system, seed and speaker
        for system in systems:
            fold = system.seed - experiment.settings.seed
            run = experiment.train_and_test(system, [s[fold] for s in speaker_splits.values()])
            runs.setdefault(system.name, []).append(run)
            experiment.record_predictions(
                Predictions.concatenate(run), preset=system.name, seed=system.seed
            )
    corpus, pooled, results = experiment.corpus, {}, {}
    for name, seed_runs in runs.items():
        pooled[name] = Predictions.concatenate(map(Predictions.concatenate, seed_runs))
        speaker_runs = dict(zip(speaker_splits, zip(*seed_runs, strict=True), strict=True))
        metrics = experiment.compute_metrics_with_confusion(pooled[name])
        results[name] = metrics | _aggregate_speakers(corpus, speaker_runs)
    summary: list[Block] = [
        "For each speaker, three networks with different seeds are trained, each on two thirds of "
        f"the clips whose {experiment.condition_column} is {summarize_names(train)}. They are "
        f"tested on all clips whose {experiment.condition_column} is {summarize_names(test)}.",
        Table(
            f"Results pooled over the three networks. {METRIC_COLUMNS_NOTE}",
            ["Features", *METRIC_COLUMNS],
            [[name, *format_metric_cells(result)] for name, result in results.items()],
        ),
        _build_distribution_table(results),
        "The original paper reports each speaker's best network, chosen on the test data. That "
        "score is above chance level even for random predictions. The mean of the three networks "
        "estimates the performance of a newly trained model.",
    ]
    sections = [
        _build_speaker_section(experiment, results),
        build_confusion_section(corpus, pooled),
    ]
    title = f"Transfer from {summarize_names(train, 2)} to {summarize_names(test, 2)}"
    uars = {name: result["mean_of_three"]["uar"]["by_speaker"] for name, result in results.items()}
    tests = apply_holm_correction(run_pairwise_tests(uars))
    return build_classification_report(
        experiment, "transfer", title, results, summary, sections, tests, train=train, test=test
    )


def _select_conditions(
    experiment: Experiment, train: Sequence[str], test: Sequence[str]
) -> tuple[Mask, Mask]:
    """Returns the masks of the training clips and of the test clips."""
    train = as_tuple(train, str, "train", "condition names")
    test = as_tuple(test, str, "test", "condition names")
    column, cells = experiment.condition_column, experiment.conditions
    if not column:
        raise Error("transfer needs a column of conditions; choose one with --condition")
    available = set(map(normalize_name, cells))
    if len(available) < 2:
        raise Error(f"transfer needs two conditions, but every clip's {column} is {cells[0]!r}")
    choices = summarize_names(map(repr, sorted(set(cells))), 12)
    if not train and not test:
        if "na" not in available:
            raise Error(f"choose the {column} to train on with --train; the values are {choices}")
        train, test = ["na"], ["natural"] if "natural" in available else []
    is_train = match_values(cells, train, column) if train else ~match_values(cells, test, column)
    is_test = match_values(cells, test, column) if test else ~is_train
    if (is_train & is_test).any() or not is_train.any() or not is_test.any():
        raise Error(
            f"--train and --test must select disjoint, non-empty subsets of {choices}, "
            f"got train={list(train)}, test={list(test)}"
        )
    return is_train, is_test


def _make_speaker_splits(
    experiment: Experiment, is_train: Mask, is_test: Mask
) -> dict[str, list[Split]]:
    """Returns three splits for each speaker. A label's only clip is in every training set."""
    corpus, speaker_splits, excluded = experiment.corpus, {}, []
    for speaker, clips in group_indices(corpus.speakers).items():
        train, test = experiment.select_speech_clips(clips[is_train[clips]]), clips[is_test[clips]]
        if not experiment.can_train(train) or len(set(corpus.label_ids[test])) < 2:
            excluded.append(speaker)
            continue
        label_ids = corpus.label_ids[train]
        fold_ids = assign_folds(train, label_ids, WITHIN_SPEAKER_FOLDS, experiment.settings.seed)
        is_singleton = np.bincount(label_ids)[label_ids] == 1
        speaker_splits[speaker] = [
            Split(str(fold), train[(fold_ids != fold) | is_singleton], test)
            for fold in range(WITHIN_SPEAKER_FOLDS)
        ]
    if not speaker_splits:
        raise Error("no speaker has clips with speech of two labels in both conditions")
    if excluded:
        experiment.caveats.append(
            "These speakers were excluded, because they do not have two labels in both "
            f"conditions: {summarize_names(excluded)}."
        )
    experiment.warn_if_audio_leaks([s for splits in speaker_splits.values() for s in splits])
    return speaker_splits


def _aggregate_speakers(
    corpus: Corpus, speaker_runs: dict[str, tuple[Predictions, ...]]
) -> Metrics:
    """Returns the distribution over speakers of the mean and the best score of their runs."""
    scores = np.array(
        [[compute_uar_and_accuracy(corpus, run) for run in runs] for runs in speaker_runs.values()]
    )
    aggregates = {"mean_of_three": scores.mean(axis=1), "best_of_three": scores.max(axis=1)}
    result: Metrics = {}
    for key, aggregate in aggregates.items():
        result[key] = {"chosen_on_test_data": key == "best_of_three"}
        for metric, values in zip(("uar", "accuracy"), aggregate.T.round(9), strict=True):
            result[key][metric] = {
                "mean": float(values.mean()),
                "deviation": compute_sample_std(values),
                "share_above": {
                    level: 100 * float((values > level).mean()) for level in _SCORE_LEVELS
                },
                "by_speaker": dict(zip(speaker_runs, values.tolist(), strict=True)),
            }
    return result


def _build_distribution_table(results: dict[str, Metrics]) -> Table:
    rows = [
        [
            name,
            metric_title,
            title,
            stats["mean"],
            stats["deviation"],
            *stats["share_above"].values(),
        ]
        for name, result in results.items()
        for metric, metric_title in (("accuracy", "Accuracy"), ("uar", "UAR"))
        for key, title in _AGGREGATION_TITLES.items()
        for stats in [result[key][metric]]
    ]
    return Table(
        "The distribution over speakers: the mean, the standard deviation (SD), and the "
        "percentage of speakers above each level.",
        ["Features", "Metric", "Network", "Mean", "SD", *(f"> {level}" for level in _SCORE_LEVELS)],
        rows,
    )


def _build_speaker_section(experiment: Experiment, results: dict[str, Metrics]) -> Section:
    levels = list(range(0, 101, 5))
    panels: dict[str, list[figures.Series]] = {name: [] for name in results}
    columns = {}
    for name, result in results.items():
        for key, title in _AGGREGATION_TITLES.items():
            speaker_uars = columns[f"{name}, {title}"] = result[key]["uar"]["by_speaker"]
            uars = np.array(list(speaker_uars.values()))
            percentages = [100 * np.mean(uars > level) for level in levels]
            panels[name].append(figures.Series(title, percentages))
    speakers = next(iter(columns.values()))
    rows = [[speaker, *(column[speaker] for column in columns.values())] for speaker in speakers]
    svg = figures.plot_curves(levels, panels, "UAR (%)", "Speakers above this UAR (%)")
    caption = (
        "The percentage of speakers above each UAR. The chance level is "
        f"{experiment.random_guess_uar:.1f}."
    )
    return Section(
        "Speakers",
        [Figure("transfer", caption, svg), Table("UAR by speaker.", ["Speaker", *columns], rows)],
    )
