"""The feature ablation study: which features carry feedback (Philippsen et al., Figure 5)."""

from numbers import Integral

import numpy as np

from yeanay._core import Error
from yeanay.base.table import Table
from yeanay.study import figures
from yeanay.study.experiment import Experiment, Settings
from yeanay.study.metrics import Metrics, Predictions, compute_sample_std, compute_speaker_uars
from yeanay.study.report import Block, Figure, Report, Section, format_cell
from yeanay.study.report_builder import build_classification_report
from yeanay.study.report_sections import METRIC_TITLES, build_confusion_section, format_estimate
from yeanay.study.selection import Corpus
from yeanay.study.significance import apply_holm_correction, run_pairwise_tests
from yeanay.study.systems import PRESETS
from yeanay.training.fitting import list_feature_groups

_MAX_SEEDS = 100


def features(
    corpus: Corpus, settings: Settings | None = None, seeds: int = 3, within_speakers: bool = False
) -> Report:
    """Compares a preset's groups of input features.

    Args:
        corpus: The result of `read_corpus`.
        settings: The study's settings. By default the preset is "paper", whose feature groups are
            those of the original study.
        seeds: The number of runs of each feature group, from 1 to 100.
        within_speakers: Whether to use the splits of `speaker_dependent`, instead of those of
            `speaker_independent`.

    Returns:
        A report whose results have the metrics of each group under `features`.

    Raises:
        Error: `seeds` is out of range, or the corpus cannot be split.
    """
    if not (isinstance(seeds, Integral) and 1 <= seeds <= _MAX_SEEDS):
        raise Error(f"seeds must be an integer in [1, {_MAX_SEEDS}], got {seeds!r}")
    with Experiment.open(corpus, settings or Settings(["paper"])) as experiment:
        systems = [
            system._replace(features=group)
            for system in experiment.list_systems(seeds)
            for group in (list_feature_groups(system.name) if system.name in PRESETS else ["all"])
        ]
        if within_speakers:
            experiment.extract_features(systems)
            splits = experiment.split_into_thirds(experiment.group_by_speaker_and_condition())
        else:
            splits = experiment.prepare_speaker_folds(systems)
        runs: dict[tuple[str, str], list[Predictions]] = {}
        for system in systems:
            predictions = Predictions.concatenate(experiment.train_and_test(system, splits))
            runs.setdefault((system.name, system.features), []).append(predictions)
            experiment.record_predictions(
                predictions, preset=system.name, seed=system.seed, features=system.features
            )

    results: dict[str, Metrics] = {name: {"features": {}} for name, _ in runs}
    for (name, group), seed_runs in runs.items():
        results[name]["features"][group] = _aggregate_seeds(experiment, seed_runs)
    if "default" in results:
        experiment.caveats.append(
            "The default preset's encoder was trained with all of its inputs. This study masks the "
            "inputs outside a group, so the group may score lower than it would with an encoder "
            "trained on that group alone."
        )
    summary: list[Block] = [
        f"Each feature group, including its derivatives, is tested with {seeds} seeds on the same "
        f"{'within-speaker thirds' if within_speakers else 'folds of unseen speakers'}.",
        _build_results_table(results, experiment.settings.threshold),
    ]
    pooled = {", ".join(key): Predictions.concatenate(seed_runs) for key, seed_runs in runs.items()}
    plots = [_build_figure(preset, results[preset]) for preset in experiment.settings.presets]
    uars = {name: compute_speaker_uars(experiment.corpus, run) for name, run in pooled.items()}
    return build_classification_report(
        experiment,
        "features",
        "Feature subsets",
        results,
        summary,
        [Section("Feature groups", plots), build_confusion_section(experiment.corpus, pooled)],
        apply_holm_correction(run_pairwise_tests(uars)),
        seeds=seeds,
        within_speakers=bool(within_speakers),
    )


def _aggregate_seeds(experiment: Experiment, runs: list[Predictions]) -> Metrics:
    """Returns the metrics of all seeds' pooled predictions, and their variation between seeds."""
    metrics = experiment.compute_metrics_with_confusion(Predictions.concatenate(runs))
    seed_metrics = [experiment.compute_metrics(run) for run in runs]
    for name in METRIC_TITLES:
        values = metrics[f"{name}_by_seed"] = [run[name] for run in seed_metrics]
        metrics[f"{name}_deviation"] = compute_sample_std(values)
    return metrics


def _format_with_std(metrics: Metrics, name: str) -> str:
    std = metrics[f"{name}_deviation"]
    return format_cell(metrics[name]) + ("" if np.isnan(std) else f" ± {std:.1f}")


def _build_results_table(results: dict[str, Metrics], threshold: float) -> Table:
    rows = [
        [name, group, format_estimate(metrics, "uar")]
        + [_format_with_std(metrics, metric) for metric in METRIC_TITLES]
        for name, result in results.items()
        for group, metrics in result["features"].items()
    ]
    return Table(
        "Results by feature group. Brackets give 95% confidence intervals over speakers, and ± "
        "gives the standard deviation over seeds. The last two columns use a margin of "
        f"{threshold:g}.",
        ["Features", "Group", "UAR, over speakers", *METRIC_TITLES.values()],
        rows,
    )


def _build_figure(preset: str, result: Metrics) -> Figure:
    groups = result["features"]
    series = [
        figures.Series(
            METRIC_TITLES[name],
            [metrics[name] for metrics in groups.values()],
            [
                np.percentile(metrics[f"{name}_by_seed"], [0, 100]).tolist()
                for metrics in groups.values()
            ],
        )
        for name in ("uar", "accepted_accuracy", "rejection")
    ]
    caption = f"Results with the {preset} preset. The whiskers show the range over seeds."
    svg = figures.plot_bars(list(groups), {"": series}, "Percent")
    return Figure(f"features-{preset}", caption, svg)
