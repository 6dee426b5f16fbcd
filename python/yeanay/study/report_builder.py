"""Builds a `Report` from an experiment, with the caveats and methods that studies share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

import numpy as np

from yeanay.base.table import Table
from yeanay.base.text import summarize_names
from yeanay.study import methods
from yeanay.study.experiment import Experiment, Record
from yeanay.study.feature_table import FeatureTable
from yeanay.study.metrics import Metrics
from yeanay.study.paths import shorten_paths
from yeanay.study.report import Block, Caveat, Report, Section
from yeanay.study.report_sections import build_comparison_tables
from yeanay.study.systems import BASELINE

# The report has a caveat beyond either limit.
_MIN_SPEAKERS = 6
_MAX_REJECTION_PERCENT = 80

_CLASSIFICATION_OPTIONS = (
    "label",
    "positive",
    "negative",
    "all_labels",
    "presets",
    "condition",
    "threshold",
)


def build_report(
    experiment: Experiment,
    study: str,
    title: str,
    results: Metrics,
    summary: Sequence[Block],
    sections: Iterable[Section],
    design: Sequence[str],
    options: Mapping[str, object],
    records: Mapping[str, Sequence[Record]],
) -> Report:
    """Adds the caveats, methods and references to a study's own results and sections.

    `design` is passed to `methods.compose_paragraph`. `options` are the command's options.
    """
    manifests = list(experiment.corpus.manifest_names.values())
    command = methods.format_command(study, manifests, options)
    paragraph = methods.compose_paragraph(experiment, design, command)
    references = methods.find_references(paragraph)
    leading_caveats = methods.describe_training_overlap(experiment)
    trailing_caveats = _collect_caveats(experiment)
    if experiment.settings.shuffle_labels:
        leading_caveats.insert(
            0, "The labels were shuffled as a control, so the results should be at chance level."
        )
    common_results = {
        "known_corpora": experiment.training_overlap,
        "caveats": leading_caveats + trailing_caveats,
        "methods": paragraph,
        "references": references,
    }
    summary = [*map(Caveat, leading_caveats), *summary, *map(Caveat, trailing_caveats)]
    all_sections = [
        Section("Summary", summary),
        *sections,
        Section("Methods", [paragraph]),
        Section("References", references),
    ]
    settings = {"manifests": manifests, **options}
    return Report(study, title, settings, results | common_results, all_sections, records)


def build_classification_report(
    experiment: Experiment,
    study: str,
    title: str,
    system_results: Mapping[str, Metrics],
    summary: Sequence[Block],
    sections: Iterable[Section],
    comparisons: Sequence[Metrics] = (),
    **options: object,
) -> Report:
    """Builds the report of a classification study. `summary[0]` must describe the protocol."""
    corpus, threshold = experiment.corpus, experiment.settings.threshold
    experiment.caveats += [
        f"At a margin of {threshold:g}, '{name}' rejects {metrics['rejection']:.0f}% of the clips, "
        "so its results on the accepted clips are unreliable. Try a lower --threshold."
        for name, metrics in system_results.items()
        if name != BASELINE and metrics.get("rejection", 0) > _MAX_REJECTION_PERCENT
    ]
    acceptance_rule = (
        "A clip is accepted if the probability of the most probable label exceeds that of the "
        f"second by a margin of at least {threshold:g}."
    )
    if len(corpus.labels) == 2:
        acceptance_rule += (
            f" This corresponds to a confidence of {(1 + threshold) / 2:g} in 'yeanay listen', or "
            f"to a mean output of {threshold:g} with the paper preset."
        )
    counts = zip(corpus.labels, np.bincount(corpus.label_ids), strict=True)
    design = [describe_data(experiment, f" ({', '.join(f'{n} {label}' for label, n in counts)})")]
    if any(name != "paper" for name in system_results):
        design.append(
            "Every set of pooled features is classified by the same class-balanced ridge readout, "
            "which is standardised and calibrated on the training clips only."
        )
    design += [
        str(summary[0]),
        "All results are percentages. The unweighted average recall (UAR) is the mean of the "
        f"labels' recalls, and its chance level is {experiment.random_guess_uar:.1f}. UAR, "
        "macro-F1 and accuracy are computed without rejection, and count a clip without speech as "
        "an error.",
        acceptance_rule,
        methods.INTERVALS_TEXT,
        methods.TESTS_TEXT,
    ]
    common_results = {
        "labels": corpus.labels,
        "chance": experiment.random_guess_uar,
        "comparisons": comparisons,
    }
    summary = [*summary, *build_comparison_tables(comparisons, "UAR"), acceptance_rule]
    return build_comparison_report(
        experiment, study, title, system_results, summary, sections, design, common_results, options
    )


def build_comparison_report(
    experiment: Experiment,
    study: str,
    title: str,
    system_results: Mapping[str, Metrics],
    summary: Sequence[Block],
    sections: Iterable[Section],
    design: Sequence[str],
    common_results: Metrics,
    options: Mapping[str, object],
) -> Report:
    """Builds the report of a study that compares feature sets.

    The baseline has its own key in results.json and its own CSV table. The other systems are under
    `presets`, or at the top level if there is only one.
    """
    corpus = experiment.corpus
    requested = {name: metrics for name, metrics in system_results.items() if name != BASELINE}
    results = dict(
        next(iter(requested.values())) if len(requested) == 1 else {"presets": requested}
    )
    records = {"predictions": [r for r in experiment.records if r["preset"] != BASELINE]}
    if BASELINE in system_results:
        results[BASELINE] = system_results[BASELINE]
        records["predictions-baseline"] = [r for r in experiment.records if r["preset"] == BASELINE]
    if len(silent_clips := np.flatnonzero(~experiment.has_speech)):
        outcome = "count as errors" if corpus.labels else "are predicted as the training mean"
        experiment.caveats.append(
            f"Clips in which no speech was detected are not used for training, and {outcome} in "
            f"testing: {summarize_names(map(corpus.format_location, silent_clips), 3)}."
        )
    if missed_count := int((~experiment.is_detected_live).sum()):
        experiment.caveats.append(
            f"A live stream would have missed {missed_count} of the {len(corpus)} clips "
            f"({missed_count / len(corpus):.1%}), because its voice activity detector confirms no "
            f"speech in them. This study still scores {missed_count - len(silent_clips)} of them, "
            "using the detector's best candidate. See the column heard_live in predictions.csv."
        )
    rows = [[s.name, methods.describe_system(experiment, s)] for s in experiment.compared_systems]
    legend = Table("The feature sets that the tables refer to.", ["Features", "Description"], rows)
    sections = [Section("Feature sets", [legend]), *sections]
    results, options = results | common_results, _collect_options(experiment) | dict(options)
    return build_report(
        experiment, study, title, results, summary, sections, design, options, records
    )


def describe_data(experiment: Experiment, clip_details: str = "") -> str:
    """Returns the methods sentence on the data. `clip_details` follows the word "clips"."""
    corpus = experiment.corpus
    exclusions = f", and excluded {corpus.excluded_count} other rows"
    return (
        f"We used {len(corpus)} clips{clip_details} by {corpus.speaker_count} speakers from "
        f"{summarize_names(sorted(set(corpus.get_column('corpus'))))}"
        f"{exclusions if corpus.excluded_count else ''}."
    )


def _collect_options(experiment: Experiment) -> dict[str, object]:
    """Returns the shared options that affect the results and apply to this kind of study."""
    selection, settings = experiment.corpus.selection, experiment.settings
    names = [system.name for system in experiment.compared_systems]
    options = {
        **asdict(selection),
        "where": [f"{name}={v}" for name, values in selection.where.items() for v in values],
        "presets": [name for name in names if name not in experiment.vector_sources],
        "feature_tables": shorten_paths(settings.feature_tables),
        "whisper": shorten_paths(settings.whisper),
        "whisper_layers": settings.whisper_layers,
        "condition": experiment.condition_column,
        "threshold": settings.threshold,
        "seed": settings.seed,
        "shuffle_labels": settings.shuffle_labels,
    }
    inapplicable = _CLASSIFICATION_OPTIONS if selection.targets else ("targets",)
    return {name: value for name, value in options.items() if name not in inapplicable}


def _collect_caveats(experiment: Experiment) -> list[str]:
    corpus, caveats = experiment.corpus, []
    if not corpus.has_speakers:
        subject = "each fold is" if corpus.has_column("fold") else "all clips are"
        caveats.append(f"The manifest names no speakers, so {subject} treated as one speaker.")
    elif manifests := corpus.manifests_without_speakers:
        caveats.append(
            "These manifests name no speakers, so each is treated as one speaker: "
            f"{summarize_names(corpus.manifest_names[path] for path in manifests)}."
        )
    if corpus.speaker_count < _MIN_SPEAKERS:
        caveats.append(
            f"With fewer than {_MIN_SPEAKERS} speakers, confidence intervals are imprecise or "
            "missing, and no test over speakers can reach significance."
        )
    caveats += [
        f"'{name}' has {missing_count} missing values, which were replaced by the training mean."
        for name, source in experiment.vector_sources.items()
        if isinstance(source, FeatureTable) and (missing_count := np.isnan(source.rows).sum())
    ]
    return caveats + experiment.caveats
