"""The cross-corpus study: training on some corpora and testing on another."""

from collections.abc import Sequence

import numpy as np

from yeanay._core import Error
from yeanay.base.table import Table
from yeanay.base.text import summarize_names
from yeanay.study import figures
from yeanay.study.columns import group_indices
from yeanay.study.experiment import Experiment, Settings
from yeanay.study.metrics import Metrics, compute_confusion, compute_speaker_uars
from yeanay.study.report import Block, Figure, Report, Section
from yeanay.study.report_builder import build_classification_report
from yeanay.study.report_sections import (
    METRIC_COLUMNS,
    METRIC_COLUMNS_NOTE,
    REFERENCE_LINE_NOTE,
    build_confusion_section,
    format_metric_cells,
    make_series,
)
from yeanay.study.selection import Corpus, check_corpus
from yeanay.study.significance import apply_holm_correction, run_pairwise_tests
from yeanay.study.splits import make_corpus_folds


def cross_corpus(
    corpus: Corpus, settings: Settings | None = None, test: Sequence[str] = ()
) -> Report:
    """Trains on some corpora and tests on another, using the labels that all of them have.

    A row's corpus is its `corpus` column, or else the name of its manifest.

    Args:
        corpus: The result of `read_corpus`.
        settings: The study's settings. The default is `Settings()`.
        test: The corpora to test, with training on all the others. By default each corpus is left
            out in turn.

    Returns:
        A report whose results include `corpora` and `mean_uar`.

    Raises:
        Error: There are fewer than two corpora or two common labels, or a speaker or clip would
            be in both the training and the test set.
    """
    check_corpus(corpus)
    make_corpus_folds(corpus, test)  # reports errors in the corpora before errors in their labels
    corpus, dropped_labels = _select_common_labels(corpus)
    folds = make_corpus_folds(corpus, test)
    with Experiment.open(corpus, settings) as experiment:
        experiment.extract_features(systems := experiment.list_systems())
        experiment.check_folds(folds)
        runs = {system.name: experiment.train_and_test(system, folds) for system in systems}
    if dropped_labels:
        experiment.caveats.append(
            "These labels were excluded, because they do not occur in every corpus: "
            f"{summarize_names(dropped_labels)}."
        )
    corpus, corpus_column = experiment.corpus, corpus.get_column("corpus")
    training_corpora = {fold.name: sorted(set(corpus_column[fold.train])) for fold in folds}
    results: dict[str, Metrics] = {name: {"corpora": {}} for name in runs}
    panels, tests = {}, []
    for index, fold in enumerate(folds):
        uars = {}
        for name, fold_predictions in runs.items():
            predictions = panels[f"{name}, on {fold.name}"] = fold_predictions[index]
            experiment.record_predictions(predictions, preset=name, tested_on=fold.name)
            results[name]["corpora"][fold.name] = experiment.compute_metrics(predictions) | {
                "trained_on": training_corpora[fold.name],
                "confusion": compute_confusion(corpus, predictions),
            }
            uars[name] = compute_speaker_uars(corpus, predictions)
        tests += [{"tested_on": fold.name} | result for result in run_pairwise_tests(uars)]
    for result in results.values():
        result["mean_uar"] = float(np.mean([m["uar"] for m in result["corpora"].values()]))

    test_corpora = list(training_corpora)
    rows = [
        [test_corpus, name, *format_metric_cells(result["corpora"][test_corpus])]
        for test_corpus in test_corpora
        for name, result in results.items()
    ]
    protocol = " ".join(
        f"A classifier trained on {summarize_names(names)} is tested on {test_corpus}."
        for test_corpus, names in training_corpora.items()
    )
    summary: list[Block] = [
        f"{protocol} No adaptation or normalisation uses the test corpus.",
        Table(
            f"Results by test corpus. {METRIC_COLUMNS_NOTE}",
            ["Tested on", "Features", *METRIC_COLUMNS],
            rows,
        ),
    ]
    series = [make_series(n, [*result["corpora"].values()], "uar") for n, result in results.items()]
    svg = figures.plot_bars(test_corpora, {"": series}, "UAR (%)", experiment.random_guess_uar)
    figure = Figure("cross-corpus", f"UAR by test corpus. {REFERENCE_LINE_NOTE}", svg)
    return build_classification_report(
        experiment,
        "cross-corpus",
        "Recognition across corpora",
        results,
        summary,
        [Section("Corpora", [figure]), build_confusion_section(corpus, panels)],
        apply_holm_correction(tests),
        test=test_corpora if test else [],
    )


def _select_common_labels(corpus: Corpus) -> tuple[Corpus, list[str]]:
    """Returns the rows whose label occurs in every corpus, and the labels that were dropped."""
    clip_groups = group_indices(corpus.get_column("corpus")).values()
    common_ids = set.intersection(*(set(corpus.label_ids[clips]) for clips in clip_groups))
    if len(common_ids) < 2:
        raise Error(
            f"the corpora must have at least two labels in common, got {len(common_ids)} of "
            f"{summarize_names(corpus.labels, 20)}; see --positive and --negative"
        )
    dropped = [label for index, label in enumerate(corpus.labels) if index not in common_ids]
    return corpus.select_rows(np.flatnonzero(np.isin(corpus.label_ids, list(common_ids)))), dropped
