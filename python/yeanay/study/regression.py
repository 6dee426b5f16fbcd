"""The regression study: numeric targets, such as valence, on unseen speakers or corpora."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from yeanay._core import Error
from yeanay.base.progress import track_progress
from yeanay.base.table import Table
from yeanay.base.text import summarize_names
from yeanay.study import figures, methods, splits
from yeanay.study.bootstrap import Bootstrap, FloatArray
from yeanay.study.columns import Column, Indices, group_indices
from yeanay.study.experiment import Experiment, Settings
from yeanay.study.metrics import Metrics
from yeanay.study.report import Block, Figure, Report, Section
from yeanay.study.report_builder import build_comparison_report, describe_data
from yeanay.study.report_sections import build_comparison_tables, format_estimate
from yeanay.study.selection import Corpus
from yeanay.study.significance import apply_holm_correction, run_pairwise_tests
from yeanay.study.systems import Inputs, System
from yeanay.training.vectors import Standardiser

_RIDGE_PENALTIES = np.geomspace(1e-4, 10, 11)  # as fractions of the features' total variance
_INNER_FOLDS = 3  # for choosing the penalty
_MIN_SPEAKER_CLIPS = 3  # for a per-speaker correlation
_METRIC_TITLES = {"ccc": "CCC", "pearson": "Pearson's r", "rmse": "RMSE"}


def regression(
    corpus: Corpus, settings: Settings | None = None, test: Sequence[str] = ()
) -> Report:
    """Predicts numeric ratings, such as valence and arousal, for unseen speakers.

    Args:
        corpus: The result of `read_corpus` with `Selection(targets=...)`.
        settings: The study's settings. The default is `Settings()`.
        test: The corpora to test, with training on all the others. By default the folds are those
            of `speaker_independent`.

    Returns:
        A report whose results have `ccc`, `pearson` and `rmse` for each of `targets`.

    Raises:
        Error: The corpus has no targets, the settings include the paper preset, or a speaker or
            clip would be in both the training and the test set.
    """
    with Experiment.open(corpus, settings, needs_targets=True) as experiment:
        if "paper" in experiment.settings.presets:
            raise Error(
                "regression does not support the preset 'paper'; use 'default', which is compared "
                "with the paper's features as the baseline"
            )
        systems = experiment.list_systems()
        if test:
            folds = splits.make_corpus_folds(corpus, test)
            experiment.extract_features(systems)
            experiment.check_folds(folds)
            protocol = (
                f"The model is tested on {summarize_names(fold.name for fold in folds)} after "
                "training on the other corpora."
            )
        else:
            folds = experiment.prepare_speaker_folds(systems)
            protocol = splits.describe_speaker_folds(corpus, folds)
        runs = {system.name: _predict_targets(experiment, system, folds) for system in systems}
    corpus, clips = experiment.corpus, np.concatenate([fold.test for fold in folds])
    target_names, speaker_ids = corpus.selection.targets, corpus.speaker_ids[clips]
    results: dict[str, Metrics] = {name: {"targets": {}} for name in runs}
    tests, plots = [], []
    for column, target in enumerate(target_names):
        ratings, speaker_cccs = corpus.targets[clips, column], {}
        predictions = {name: values[:, column] for name, values in runs.items()}
        for name, predicted in predictions.items():
            results[name]["targets"][target] = _compute_metrics(speaker_ids, ratings, predicted)
            speaker_cccs[name] = _compute_speaker_cccs(corpus.speakers[clips], ratings, predicted)
        tests += [{"target": target} | result for result in run_pairwise_tests(speaker_cccs)]
        svg = figures.plot_scatter(ratings, predictions, f"Rated {target}", "Predicted")
        caption = (
            f"Predicted against rated {target}. Each point is a clip, and the line marks perfect "
            "agreement."
        )
        plots.append(Figure(f"target-{column + 1}", caption, svg))
    tests = apply_holm_correction(tests)
    summary: list[Block] = [
        protocol,
        _build_results_table(results),
        *build_comparison_tables(tests, "CCC", 3),
    ]
    design = [
        describe_data(experiment, f" (rated for {summarize_names(target_names)})"),
        "Every feature set is standardised and used in the same ridge regression. The penalty is "
        "chosen by cross-validation over the training speakers, which also determines a factor "
        "that scales the predictions to the standard deviation of the ratings.",
        protocol,
        "CCC is the concordance correlation coefficient (Lin, 1989) over all test clips. Its "
        "chance level is 0.",
        methods.INTERVALS_TEXT,
        methods.TESTS_TEXT,
    ]
    return build_comparison_report(
        experiment,
        "regression",
        f"Predicting {summarize_names(target_names, 3)}",
        results,
        summary,
        [Section("Predictions", plots)],
        design,
        {"comparisons": tests},
        {"test": [fold.name for fold in folds if test]},
    )


def _predict_targets(
    experiment: Experiment, system: System, folds: Sequence[splits.Split]
) -> FloatArray:
    """Records and returns the predictions for each fold in turn, of shape (clips, targets)."""
    corpus, vectors = experiment.corpus, experiment.load_inputs(system)
    if system.name not in experiment.vector_sources:
        vectors = [None if e.label == "silence" else e.description.values for e in vectors]
    tasks = (
        partial(
            _fit_and_predict,
            [vectors[clip] for clip in train],
            corpus.targets[train],
            corpus.speaker_ids[train],
            [vectors[clip] for clip in fold.test],
        )
        for fold in folds
        for train in [experiment.select_speech_clips(fold.train)]
    )
    title = f"Training: {system.name}"
    predictions = list(track_progress(experiment.run_tasks(tasks), title, len(folds)))
    experiment.records += [
        experiment.describe_clip(clip)
        | {"preset": system.name, "fold": fold.name, "target": target}
        | {"rated": rating, "predicted": float(f"{predicted:.6g}")}
        | {"heard_live": int(experiment.is_detected_live[clip])}
        for fold, fold_predictions in zip(folds, predictions, strict=True)
        for clip, row in zip(fold.test.tolist(), fold_predictions.tolist(), strict=True)
        for target, rating, predicted in zip(
            corpus.selection.targets, corpus.targets[clip].tolist(), row, strict=True
        )
    ]
    return np.concatenate(predictions)


def _fit_and_predict(
    train_vectors: Inputs, targets: FloatArray, speaker_ids: Indices, test_vectors: Inputs
) -> FloatArray:
    """Fits ridge regression with a cross-validated penalty for each target.

    A test vector of None, for a clip without speech, is predicted as the training mean.
    """
    standardize, mean = Standardiser.fit(train_vectors), targets.mean(axis=0)
    x, y = standardize(train_vectors).astype(float), targets - mean
    indices = np.arange(len(x))
    groups = speaker_ids if len(set(speaker_ids)) > 1 else indices
    held_out = np.zeros((len(_RIDGE_PENALTIES), *y.shape))
    fold_ids = splits.assign_folds(groups, np.zeros(len(x), np.intp), _INNER_FOLDS, 0)
    for fold in splits.make_leave_one_out_splits(indices, fold_ids):
        held_out[:, fold.test] = x[fold.test] @ _solve_ridge(x[fold.train], y[fold.train])
    best, columns = np.square(held_out - y).sum(axis=1).argmin(axis=0), np.arange(y.shape[1])
    # Ridge regression shrinks predictions towards the mean, which the CCC would penalise.
    scale = y.std(axis=0) / np.maximum(held_out[best, :, columns].std(axis=1), 1e-12)
    weights = _solve_ridge(x, y)[best, :, columns].T * scale
    missing = np.full(x.shape[1], np.nan)
    return mean + standardize([missing if v is None else v for v in test_vectors]) @ weights


def _solve_ridge(x: FloatArray, y: FloatArray) -> FloatArray:
    """Returns weights of shape (penalties, features, targets), using the smaller Gram matrix."""
    is_wide = x.shape[1] > len(x)
    eigenvalues, eigenvectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    projected = eigenvectors.T @ (y if is_wide else x.T @ y)
    regularized = eigenvalues + x.size * _RIDGE_PENALTIES[:, None]
    solution = eigenvectors @ (projected / regularized[..., None])
    return x.T @ solution if is_wide else solution


def _compute_moment_terms(ratings: FloatArray, predicted: FloatArray) -> FloatArray:
    """Returns 1, x, y, x^2, y^2 and xy for each clip, centred on the mean rating."""
    x, y = ratings - ratings.mean(), predicted - ratings.mean()
    return np.array([np.ones(len(x)), x, y, x * x, y * y, x * y])


def _compute_statistics(moment_sums: FloatArray) -> dict[str, FloatArray]:
    """The first axis of `moment_sums` has the six terms of `_compute_moment_terms`, summed."""
    x, y, xx, yy, xy = moment_sums[1:] / moment_sums[0]
    covariance, x_variance, y_variance = xy - x * y, xx - x * x, yy - y * y
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "ccc": 2 * covariance / (x_variance + y_variance + (x - y) ** 2),
            "pearson": covariance / np.sqrt(x_variance * y_variance),
            "rmse": np.sqrt(xx + yy - 2 * xy),
        }


def _compute_metrics(speaker_ids: Indices, ratings: FloatArray, predicted: FloatArray) -> Metrics:
    bootstrap = Bootstrap(speaker_ids)
    sums = np.array([bootstrap.sum(term) for term in _compute_moment_terms(ratings, predicted)])
    counts = {"clips": len(ratings), "speakers": bootstrap.speaker_count}
    return counts | bootstrap.summarize(_compute_statistics(sums))


def _compute_speaker_cccs(
    speakers: Column, ratings: FloatArray, predicted: FloatArray
) -> dict[str, float]:
    """Returns the CCC of each speaker who has enough clips, and whose ratings vary."""
    cccs = {}
    for speaker, clips in group_indices(speakers).items():
        if len(clips) >= _MIN_SPEAKER_CLIPS and np.ptp(ratings[clips]):
            sums = _compute_moment_terms(ratings[clips], predicted[clips]).sum(axis=1)
            cccs[speaker] = float(_compute_statistics(sums)["ccc"])
    return cccs


def _build_results_table(results: dict[str, Metrics]) -> Table:
    rows = []
    for target in next(iter(results.values()))["targets"]:
        for name, result in results.items():
            metrics = result["targets"][target]
            estimates = [format_estimate(metrics, key, 3) for key in _METRIC_TITLES]
            rows.append([target, name, metrics["speakers"], metrics["clips"], *estimates])
    caption = (
        "Results by target. CCC is the concordance correlation coefficient. Brackets give 95% "
        "confidence intervals."
    )
    columns = ["Target", "Features", "Speakers", "Clips", *_METRIC_TITLES.values()]
    return Table(caption, columns, rows)
