"""The speaker adaptation study: accuracy on a new speaker against the number of examples."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from yeanay._core import Error
from yeanay.base.progress import track_progress
from yeanay.base.table import Table
from yeanay.base.text import summarize_names
from yeanay.base.validation import check_type
from yeanay.listening.model import Model, load
from yeanay.study import figures
from yeanay.study.arguments import as_tuple
from yeanay.study.columns import group_indices
from yeanay.study.experiment import Experiment, Settings
from yeanay.study.metrics import Metrics, Predictions, compute_speaker_uars
from yeanay.study.report import Block, Figure, Report, Section
from yeanay.study.report_builder import build_classification_report
from yeanay.study.report_sections import (
    HOLM_NOTE,
    METRIC_COLUMNS,
    METRIC_COLUMNS_NOTE,
    REFERENCE_LINE_NOTE,
    TEST_COLUMNS,
    build_confusion_section,
    format_metric_cells,
    format_test_cells,
    make_series,
)
from yeanay.study.selection import Corpus
from yeanay.study.significance import apply_holm_correction, run_paired_test, run_pairwise_tests
from yeanay.study.splits import ADAPTATION_DRAWS, AdaptationSplit, Split, make_adaptation_splits
from yeanay.study.systems import System, TrainingJob, classify_clips

DEFAULT_LESSON_COUNTS = (0, 1, 2, 3, 5, 10)

_Curve = dict[int, Predictions]  # by the number of adaptation examples per label


def teaching(
    corpus: Corpus,
    settings: Settings | None = None,
    lessons: Sequence[int] = DEFAULT_LESSON_COUNTS,
    model: Model | None = None,
) -> Report:
    """Measures accuracy on a new speaker against the number of adaptation examples (lessons).

    Args:
        corpus: The result of `read_corpus`.
        settings: The study's settings. The default is `Settings()`.
        lessons: The numbers of examples per label to test. Zero is always included.
        model: The model to adapt. By default one is trained on the speakers of the other folds.

    Returns:
        A report whose results include `curve` and `gain_tests`.

    Raises:
        Error: `lessons` has a negative count or no positive one, the speakers have too few clips,
            or `model` lacks a label of the corpus or is combined with other feature sets.
    """
    lessons = as_tuple(lessons, Integral, "lessons", "integers")
    check_type(model, Model | None, "model", "a Model from yeanay.load(path)")
    if not any(lessons) or min(lessons) < 0:
        raise Error(f"lessons must be counts >= 0, with at least one > 0, got {list(lessons)}")
    with Experiment.open(corpus, settings) as experiment:
        corpus = experiment.corpus
        if model:
            experiment.extract_features(systems := [_make_supplied_system(experiment, model)])
            speaker_clips = group_indices(corpus.speakers)
            folds = [Split(speaker, clips[:0], clips) for speaker, clips in speaker_clips.items()]
        else:
            folds = experiment.prepare_speaker_folds(systems := experiment.list_systems())
        counts, splits = _select_counts_and_splits(experiment, sorted({0, *map(int, lessons)}))
        curves = {
            system.name: _run_adaptation(experiment, system, folds, splits, counts)
            for system in systems
        }
    results = {name: _compute_results(experiment, curve) for name, curve in curves.items()}
    summary: list[Block] = [
        f"{'The supplied model' if model else 'A readout trained on other speakers'} is adapted "
        "with labelled clips (lessons) from two thirds of a speaker's sentences, and tested on the "
        f"remaining third. This is repeated for each third, with {ADAPTATION_DRAWS} random draws "
        "of the lessons. The test clips are the same for every number of lessons.",
        _build_results_table(results),
    ]
    end_counts = 0, counts[-1]
    panels = {
        f"{name}, {count} per label": curve[count]
        for name, curve in curves.items()
        for count in end_counts
    }
    tests = []
    for count in end_counts:
        uars = {name: compute_speaker_uars(corpus, curve[count]) for name, curve in curves.items()}
        tests += [{"lessons": count} | test for test in run_pairwise_tests(uars)]
    model_name = model and ("bundled" if model.to_bytes() == load().to_bytes() else "MODEL")
    sections = [
        _build_curve_section(experiment, counts, results),
        build_confusion_section(corpus, panels),
    ]
    return build_classification_report(
        experiment,
        "teaching",
        "Adaptation to a new speaker",
        results,
        summary,
        sections,
        apply_holm_correction(tests),
        lessons=counts,
        model=model_name,
    )


def _make_supplied_system(experiment: Experiment, model: Model) -> System:
    """Returns `model` as a system without enrolled speakers or phrases."""
    if missing_labels := set(experiment.corpus.labels) - set(model.labels):
        raise Error(
            f"the model has no label {summarize_names(sorted(missing_labels))}; its labels are "
            f"{summarize_names(model.labels)}"
        )
    if experiment.settings.feature_tables or experiment.settings.whisper:
        raise Error(
            "--model cannot be combined with --features or --whisper, because each feature set "
            "needs its own readout"
        )
    experiment.caveats.append(
        "If the supplied model was trained on these speakers, the results are too high."
    )
    for speaker in model.speakers:  # their examples would not apply to a new speaker
        model = model.forget(speaker)
    return System(model.preset, experiment.settings.seed, model=model.with_phrases({}))


def _select_counts_and_splits(
    experiment: Experiment, requested_counts: list[int]
) -> tuple[list[int], list[AdaptationSplit]]:
    """Returns the counts that at least half of the splits allow, and the splits that allow all."""
    corpus = experiment.corpus
    thirds = experiment.split_into_thirds(group_indices(corpus.speakers))
    splits = make_adaptation_splits(
        thirds, corpus.label_ids, experiment.has_speech, experiment.settings.seed
    )
    sizes = np.array([min(map(len, split.pools)) for split in splits])
    counts = [count for count in requested_counts if np.mean(sizes >= count) >= 0.5]
    if not (max_count := counts[-1]):
        raise Error(f"most speakers have too few clips for {requested_counts[1]} lessons per label")
    if max_count < requested_counts[-1]:
        experiment.caveats.append(
            f"The curve ends at {max_count} lessons per label, because most speakers have too few "
            f"clips for {requested_counts[len(counts)]}."
        )
    if excluded_count := int((sizes < max_count).sum()) // ADAPTATION_DRAWS:
        experiment.caveats.append(
            f"{excluded_count} of the {len(thirds)} within-speaker splits have fewer than "
            f"{max_count} training clips of some label, and are excluded from the entire curve."
        )
    return counts, [split for split, size in zip(splits, sizes, strict=True) if size >= max_count]


def _run_adaptation(
    experiment: Experiment,
    system: System,
    folds: Sequence[Split],
    splits: Sequence[AdaptationSplit],
    counts: Sequence[int],
) -> _Curve:
    """Trains a base classifier for each fold, and adapts it to each of the fold's test speakers."""
    inputs, labels, tasks = experiment.load_inputs(system), experiment.corpus.labels, []
    for fold in folds:
        fold_inputs = {clip: inputs[clip] for clip in fold.test.tolist()}
        if fold_splits := [split for split in splits if split.test[0] in fold_inputs]:
            job = experiment.make_training_job(system, inputs, fold.train)
            tasks.append(partial(_run_fold, job, fold_inputs, fold_splits, counts, labels))
    title = f"Adapting: {system.name}"
    fold_curves = list(track_progress(experiment.run_tasks(tasks), title, len(tasks)))
    curve = {n: Predictions.concatenate(fold[n] for fold in fold_curves) for n in counts}
    for count, predictions in curve.items():
        experiment.record_predictions(predictions, preset=system.name, lessons=count)
    return curve


def _run_fold(
    job: TrainingJob,
    inputs: dict[int, Any],
    splits: Sequence[AdaptationSplit],
    counts: Sequence[int],
    labels: Sequence[str],
) -> _Curve:
    base = job.train_classifier()

    def adapt_and_test(split: AdaptationSplit, count: int) -> Predictions:
        examples = [inputs[clip] for clip in split.select_examples([count] * len(labels))]
        adapted = base.teach(examples, list(labels) * count) if count else base
        test_inputs = [inputs[clip] for clip in split.test]
        return classify_clips(adapted, test_inputs, labels, split.test, split.name)

    return {
        count: Predictions.concatenate(adapt_and_test(split, count) for split in splits)
        for count in counts
    }


def _compute_results(experiment: Experiment, curve: _Curve) -> Metrics:
    uars = {count: compute_speaker_uars(experiment.corpus, curve[count]) for count in curve}
    return {
        "curve": [
            {"lessons": count} | experiment.compute_metrics_with_confusion(predictions)
            for count, predictions in curve.items()
        ],
        "gain_tests": apply_holm_correction(
            [{"lessons": count} | run_paired_test(uars[count], uars[0]) for count in uars if count]
        ),
    }


def _build_results_table(results: dict[str, Metrics]) -> Table:
    rows = [
        [name, point["lessons"], *format_metric_cells(point)]
        for name, result in results.items()
        for point in result["curve"]
    ]
    caption = f"Results by the number of lessons per label. {METRIC_COLUMNS_NOTE}"
    return Table(caption, ["Features", "Lessons", *METRIC_COLUMNS], rows)


def _build_curve_section(
    experiment: Experiment, counts: Sequence[int], results: dict[str, Metrics]
) -> Section:
    panels = {
        title: [make_series(name, result["curve"], metric) for name, result in results.items()]
        for title, metric in (("UAR", "uar"), ("Accuracy", "accuracy"))
    }
    svg = figures.plot_curves(
        counts, panels, "Lessons per label", "Percent", experiment.random_guess_uar
    )
    rows = [
        [name, test["lessons"], *format_test_cells(test)]
        for name, result in results.items()
        for test in result["gain_tests"]
    ]
    caption = (
        "The gain from adaptation. The difference is each speaker's UAR after adaptation minus "
        f"that before, and is tested with a two-sided Wilcoxon signed-rank test. {HOLM_NOTE}"
    )
    return Section(
        "Learning curve",
        [
            Figure("teaching", f"Results without rejection. {REFERENCE_LINE_NOTE}", svg),
            Table(caption, ["Features", "Lessons", *TEST_COLUMNS], rows),
        ],
    )
