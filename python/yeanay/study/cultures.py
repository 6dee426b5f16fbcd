"""The cross-culture study: each group's model on every group (Philippsen et al., Figure 6)."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from yeanay._core import Error
from yeanay.base.table import Table
from yeanay.base.text import summarize_names
from yeanay.base.validation import check_type
from yeanay.evaluation.plot_style import COLORS
from yeanay.study import figures
from yeanay.study.columns import Column, Indices, group_indices
from yeanay.study.experiment import Experiment, Settings
from yeanay.study.metrics import Metrics, Predictions, compute_confusion, compute_speaker_uars
from yeanay.study.report import Block, Figure, Report, Section
from yeanay.study.report_builder import build_classification_report
from yeanay.study.report_sections import (
    HOLM_NOTE,
    REFERENCE_LINE_NOTE,
    TEST_COLUMNS,
    build_confusion_section,
    format_estimate,
    format_test_cells,
    make_series,
)
from yeanay.study.selection import Corpus, check_corpus
from yeanay.study.significance import apply_holm_correction, run_paired_test, run_unpaired_test
from yeanay.study.splits import MAX_SPEAKER_FOLDS, Split, assign_folds, check_speakers_disjoint

# The folds of each training group. Every fold's test set has clips of all groups.
_GroupFolds = dict[str, list[Split]]
_MAX_GROUPS = 30


class _Pair(NamedTuple):
    """The field names are keys in results.json."""

    condition: str
    trained_on: str
    tested_on: str


def cross_culture(
    corpus: Corpus, settings: Settings | None = None, group: str | None = None
) -> Report:
    """Trains a model on each group of speakers, and tests it on unseen speakers of every group.

    Args:
        corpus: The result of `read_corpus`.
        settings: The study's settings. The default is `Settings()`.
        group: The column that defines the groups. The default is the first of `culture` and
            `language` that varies, or else `corpus`.

    Returns:
        A report whose results include `pairs`, `same_model_tests` and `same_speakers_tests`.

    Raises:
        Error: There are not 2 to 30 groups, speakers are unnamed or in several groups, or fewer
            than two groups have enough speakers.
    """
    check_corpus(corpus)
    check_type(group, str | None, "group", "a column name")
    candidates = (
        name for name in ("culture", "language") if len({row.get(name) for row in corpus.rows}) > 1
    )
    group = group or next(candidates, "corpus")
    clip_groups = corpus.require_column(group)
    if not 2 <= len(group_names := sorted(set(clip_groups))) <= _MAX_GROUPS:
        raise Error(
            f"cross-culture needs 2 to {_MAX_GROUPS} groups, got {len(group_names)} ({group}: "
            f"{summarize_names(group_names)}); give several manifests, or a column with --group"
        )
    if not corpus.has_speakers:
        raise Error(
            f"cross-culture needs speaker names, but column {corpus.selection.speaker!r} is "
            "missing or empty; choose a column with --speaker"
        )
    check_speakers_disjoint(corpus, clip_groups, group)
    with Experiment.open(corpus, settings) as experiment:
        experiment.caveats.append(_describe_confound(corpus, group, clip_groups))
        experiment.extract_features(systems := experiment.list_systems())
        condition_folds = _make_condition_folds(experiment, clip_groups)
        runs: dict[str, dict[_Pair, Predictions]] = {}
        for system in systems:
            pairs = runs[system.name] = {}
            for condition, group_folds in condition_folds.items():
                for source, folds in group_folds.items():
                    predictions = Predictions.concatenate(experiment.train_and_test(system, folds))
                    for target, subset in predictions.group_by(clip_groups).items():
                        pairs[_Pair(condition, source, target)] = subset
                        experiment.record_predictions(
                            subset, preset=system.name, trained_on=source, tested_on=target
                        )
    results = {
        name: _compute_results(experiment, condition_folds, pairs) for name, pairs in runs.items()
    }
    summary: list[Block] = [
        f"A model is trained on each {group}, and tested on unseen speakers of every {group}. In "
        "each fold, all training sets are reduced to the same number of speakers and the same "
        "number of clips per label. Different groups are compared with a Mann-Whitney U test.",
        _build_pair_table(experiment, results),
    ]
    panels = {
        _join_title(name, pair.condition, f"{pair.trained_on} → {pair.tested_on}"): predictions
        for name, pairs in runs.items()
        for pair, predictions in pairs.items()
    }
    sections = [
        Section("Results by group", _build_figures(experiment, condition_folds, results)),
        Section("Differences between groups", _build_test_tables(experiment, results)),
        build_confusion_section(experiment.corpus, panels),
    ]
    title = "Cross-cultural recognition"
    return build_classification_report(
        experiment, "cross-culture", title, results, summary, sections, group=group
    )


def _describe_confound(corpus: Corpus, group: str, clip_groups: Column) -> str:
    """Returns the caveat that a difference between groups may come from the recordings."""
    corpus_clips = group_indices(corpus.get_column("corpus")).values()
    corpus_groups = [set(clip_groups[clips]) for clips in corpus_clips]
    mixed_corpora = [groups for groups in corpus_groups if len(groups) > 1]
    if isolated_groups := sorted(set(clip_groups).difference(*mixed_corpora)):
        subject = "Culture" if group == "corpus" else group.capitalize()
        return (
            f"{subject} and corpus are confounded, because no corpus contains "
            f"{summarize_names(isolated_groups)} together with another group. A difference may "
            "also come from the microphones, rooms, sentences or acting."
        )
    return (
        f"The groups share a manifest. If they were recorded separately, {group} and corpus are "
        "still confounded, and a difference may come from the recording conditions."
    )


def _make_condition_folds(experiment: Experiment, clip_groups: Column) -> dict[str, _GroupFolds]:
    """Returns the folds of each condition in which at least two groups have enough speakers."""
    corpus, condition_folds, excluded = experiment.corpus, {}, []
    for condition, condition_clips in group_indices(experiment.conditions).items():
        groups = {}
        for name, indices in group_indices(clip_groups[condition_clips]).items():
            clips = condition_clips[indices]
            speaker_rows = group_indices(corpus.speakers[clips]).values()
            if sum(experiment.can_train(clips[rows]) for rows in speaker_rows) > 1:
                groups[name] = clips
            else:
                excluded.append(_join_title(name, condition))
        if len(groups) > 1:
            group_folds = condition_folds[condition] = _make_group_folds(experiment, groups)
            experiment.check_folds([fold for folds in group_folds.values() for fold in folds])
        elif experiment.condition_column:
            excluded += [_join_title(name, condition) for name in groups]
    if not condition_folds:
        raise Error(
            "cross-culture needs two groups in one condition, each with two speakers who have two "
            f"labels; these groups do not qualify: {summarize_names(excluded)}"
        )
    if excluded:
        experiment.caveats.append(
            "These groups were excluded, because they have too few speakers or no other group in "
            f"their condition: {summarize_names(excluded)}."
        )
    return condition_folds


def _make_group_folds(experiment: Experiment, groups: dict[str, Indices]) -> _GroupFolds:
    corpus, seed = experiment.corpus, experiment.settings.seed
    rng = np.random.default_rng(seed)
    speaker_counts = (len(set(corpus.speaker_ids[clips])) for clips in groups.values())
    fold_count = min(MAX_SPEAKER_FOLDS, *speaker_counts)
    fold_ids = {
        name: assign_folds(corpus.speaker_ids[clips], corpus.label_ids[clips], fold_count, seed)
        for name, clips in groups.items()
    }
    group_folds: _GroupFolds = {name: [] for name in groups}
    for fold in range(fold_count):
        test = np.concatenate([clips[fold_ids[name] == fold] for name, clips in groups.items()])
        pools = [
            experiment.select_speech_clips(clips[fold_ids[name] != fold])
            for name, clips in groups.items()
        ]
        for name, train in zip(groups, _sample_equal_sets(corpus, pools, rng), strict=True):
            group_folds[name].append(Split(str(fold), train, test))
    return group_folds


def _sample_equal_sets(
    corpus: Corpus, pools: list[Indices], rng: np.random.Generator
) -> list[Indices]:
    """Draws equally many speakers from each pool, and then equally many clips of each label."""
    speaker_ids, label_ids = corpus.speaker_ids, corpus.label_ids
    pool_speakers = [np.unique(speaker_ids[pool]) for pool in pools]
    speaker_count = min(map(len, pool_speakers))
    pools = [
        rng.permutation(pool[np.isin(speaker_ids[pool], rng.permutation(speakers)[:speaker_count])])
        for pool, speakers in zip(pools, pool_speakers, strict=True)
    ]
    counts = [np.bincount(label_ids[pool], minlength=len(corpus.labels)) for pool in pools]
    sizes = list(enumerate(np.min(counts, axis=0)))
    return [
        np.sort(np.concatenate([pool[label_ids[pool] == label][:size] for label, size in sizes]))
        for pool in pools
    ]


def _compute_results(
    experiment: Experiment, condition_folds: dict[str, _GroupFolds], pairs: dict[_Pair, Predictions]
) -> Metrics:
    pair_results, uars = [], {}
    for pair, predictions in pairs.items():
        folds = condition_folds[pair.condition][pair.trained_on]
        pair_results.append(
            pair._asdict()
            | experiment.compute_metrics(predictions)
            | {
                "training_clips": [len(fold.train) for fold in folds],
                "confusion": compute_confusion(experiment.corpus, predictions),
            }
        )
        uars[pair] = compute_speaker_uars(experiment.corpus, predictions)
    same_model_tests, same_speakers_tests = [], []
    for condition, group_folds in condition_folds.items():
        for source, target in permutations(group_folds, 2):
            pair = _Pair(condition, source, target)
            source_uars = uars[_Pair(condition, source, source)]
            target_uars = uars[_Pair(condition, target, target)]
            same_model_tests.append(pair._asdict() | run_unpaired_test(source_uars, uars[pair]))
            same_speakers_tests.append(pair._asdict() | run_paired_test(target_uars, uars[pair]))
    return {
        "pairs": pair_results,
        "same_model_tests": apply_holm_correction(same_model_tests),
        "same_speakers_tests": apply_holm_correction(same_speakers_tests),
    }


def _join_title(*terms: str) -> str:
    return ", ".join(filter(None, terms))


def _list_key_columns(experiment: Experiment) -> list[str]:
    return ["Features", *filter(None, [experiment.condition_column]), "Trained on", "Tested on"]


def _list_key_cells(system_name: str, pair: Metrics) -> list[object]:
    return [system_name, *filter(None, [pair["condition"]]), pair["trained_on"], pair["tested_on"]]


def _build_pair_table(experiment: Experiment, results: dict[str, Metrics]) -> Table:
    rows = [
        [
            *_list_key_cells(name, pair),
            round(np.mean(pair["training_clips"])),
            pair["speakers"],
            *(format_estimate(pair, metric) for metric in ("uar", "macro_f1", "accuracy")),
        ]
        for name, result in results.items()
        for pair in result["pairs"]
    ]
    columns = ["Training clips", "Speakers", "UAR", "Macro-F1", "Accuracy"]
    caption = "Results for every pair of training group and test group, without rejection."
    return Table(caption, [*_list_key_columns(experiment), *columns], rows)


def _build_figures(
    experiment: Experiment, condition_folds: dict[str, _GroupFolds], results: dict[str, Metrics]
) -> list[Block]:
    groups = sorted({group for group_folds in condition_folds.values() for group in group_folds})
    grids: dict[str, dict[tuple[str, str], Metrics]] = {}
    for name, result in results.items():
        for pair in result["pairs"]:
            grid = grids.setdefault(_join_title(name, pair["condition"]), {})
            grid[pair["trained_on"], pair["tested_on"]] = pair
    panels = {
        title: [
            make_series(f"Tested on {target}", [grid.get((s, target)) for s in groups], "uar")
            for target in groups
        ]
        for title, grid in grids.items()
    }
    matrices = {title: np.transpose([s.values for s in panel]) for title, panel in panels.items()}
    limits = experiment.random_guess_uar, 100
    svg = figures.plot_heatmaps(groups, groups, matrices, "Trained on", "Tested on", limits)
    caption = "UAR by training group and test group."
    blocks: list[Block] = [
        Figure("cross-culture-matrix", f"{caption} White cells are at or below chance level.", svg)
    ]
    if len(groups) <= len(COLORS):
        categories = [f"Trained on {group}" for group in groups]
        svg = figures.plot_bars(categories, panels, "UAR (%)", experiment.random_guess_uar)
        blocks.insert(0, Figure("cross-culture", f"{caption} {REFERENCE_LINE_NOTE}", svg))
    return blocks


def _build_test_tables(experiment: Experiment, results: dict[str, Metrics]) -> list[Block]:
    captions = {
        "same_model_tests": "Does a model do better on its own group than on another group, as "
        "the original paper asks? The speakers' UARs are compared with a two-sided Mann-Whitney U "
        "test. A group that is harder for every model also causes a difference.",
        "same_speakers_tests": "Do the test speakers get better results from their own group's "
        "model than from another group's? Each speaker's two UARs are compared with a two-sided "
        "Wilcoxon signed-rank test.",
    }
    return [
        Table(
            f"{caption} {HOLM_NOTE}",
            [*_list_key_columns(experiment), *TEST_COLUMNS],
            [
                [*_list_key_cells(name, test), *format_test_cells(test)]
                for name, result in results.items()
                for test in result[key]
            ],
        )
        for key, caption in captions.items()
    ]
