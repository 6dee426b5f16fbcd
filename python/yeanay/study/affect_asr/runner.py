"""Runs the affect study, and assembles its report."""

import os
from typing import Any

from yeanay.base.parallel import count_cores, set_core_limit
from yeanay.base.text import summarize_names
from yeanay.base.validation import check_type
from yeanay.corpus.manifest import Manifest
from yeanay.study import methods
from yeanay.study.affect_asr.dataset import prepare_dataset
from yeanay.study.affect_asr.options import Options
from yeanay.study.affect_asr.results import (
    analyze_acoustic_space,
    build_turn_records,
    compute_results,
)
from yeanay.study.affect_asr.sections import (
    build_acoustic_model_section,
    build_acoustic_space_section,
    build_adaptation_section,
    build_language_model_section,
    build_summary,
    build_whisper_section,
    collect_caveats,
)
from yeanay.study.affect_asr.trials import Trials
from yeanay.study.experiment import Experiment
from yeanay.study.paths import shorten_paths
from yeanay.study.report import Report
from yeanay.study.report_builder import build_report, describe_data

_LM_DESCRIPTIONS = {
    "bigram": "a bigram estimated from all training text",
    "flat": "a word loop with equal probabilities",
}


def run_affect_study(manifest: Manifest, options: Options | None = None) -> Report:
    """Measures how emotion affects speech recognition, and whether adapting to it helps.

    Args:
        manifest: Turns whose labels are emotions, with the columns `speaker` and `text`.
        options: The study's options. The default is `Options()`.

    Returns:
        A report whose results include `word_accuracy`, `adaptation` and `language_model`, and
        `whisper` if `options` names a checkpoint.

    Raises:
        Error: There are fewer than two speaker groups or usable emotions, the neutral emotion is
            missing, a word is not in the lexicon, or a turn's audio cannot be read.
    """
    check_type(manifest, Manifest, "manifest", "a Manifest from read_manifest(path, 'emotion')")
    check_type(options, Options | None, "options", "an Options")
    options = options or Options()
    dataset = prepare_dataset(manifest, options)
    with (
        set_core_limit(options.jobs or count_cores()),
        Experiment.open(dataset.corpus, options.to_settings()) as experiment,
    ):
        trials = Trials(experiment, dataset, options)
    points, sammon_results = analyze_acoustic_space(trials.turns, trials.emotions)
    results = compute_results(trials) | {"sammon": sammon_results}
    settings = _collect_options(options)
    protocol = (
        f"Each group of speakers ({summarize_names(fold.name for fold in trials.folds)}) is tested "
        f"with models trained on the other groups. The vocabulary has {results['vocabulary']} "
        f"entries, and the language model is {_LM_DESCRIPTIONS.get(options.lm, settings['lm'])}."
    )
    design = [
        f"{describe_data(experiment)} Following an earlier study (Schuller et al., 2008), "
        f"recognisers with the preset {options.preset!r} were trained on each emotion and on all "
        "emotions together. The neutral recogniser was also adapted to the emotion that a "
        "classifier predicted for each turn. That classifier is a ridge readout on the 'default' "
        "features.",
        protocol,
        f"Accuracy is 100% minus the {options.unit} error rate.",
        methods.INTERVALS_TEXT,
    ]
    experiment.caveats += collect_caveats(trials)
    sections = [
        build_acoustic_model_section(results),
        build_acoustic_space_section(points, sammon_results),
        build_adaptation_section(results, dataset.neutral_label),
        build_language_model_section(results),
    ]
    if options.whisper is not None:
        design.insert(
            1,
            f"The Whisper checkpoint {settings['whisper']} (Radford et al., 2023) was tested "
            "without training. Recognisers were also trained on its frozen encoder, and their "
            "best hypotheses were rescored with its decoder.",
        )
        sections.insert(1, build_whisper_section(results["whisper"], settings["whisper"]))
    records = {
        "turns": build_turn_records(trials),
        "sammon": points,
        "training": trials.training_records,
    }
    title = "Does affect affect speech recognition?"
    summary = build_summary(protocol, results, options)
    return build_report(
        experiment, "affect-asr", title, results, summary, sections, design, settings, records
    )


def _collect_options(options: Options) -> dict[str, Any]:
    """Returns the options for the report, with shortened paths."""
    is_path = isinstance(options.lexicon, str | os.PathLike)
    names = ("group", "label", "neutral", "unit", "skip_unknown", "seed", "note", "preset")
    collected = {
        "lexicon": shorten_paths([options.lexicon])[0] if is_path else "LEXICON",  # type: ignore
        "lm": shorten_paths([options.lm])[0],
    } | {name: getattr(options, name) for name in names}
    if options.whisper is not None:
        collected |= {"whisper": shorten_paths([options.whisper])[0], "language": options.language}
    return collected
