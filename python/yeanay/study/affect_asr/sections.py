"""The summary, caveats and sections of the affect study's report."""

from collections import defaultdict

import numpy as np

from yeanay.asr.adaptation import RELEVANCE
from yeanay.base.table import Table
from yeanay.base.text import normalize_word, summarize_names
from yeanay.study import figures, sammon
from yeanay.study.affect_asr.dataset import ALL_EMOTIONS
from yeanay.study.affect_asr.options import Options
from yeanay.study.affect_asr.trials import Trials
from yeanay.study.metrics import Metrics
from yeanay.study.report import Block, Figure, Section
from yeanay.study.report_sections import format_estimate


def _build_matrix_table(caption: str, matrix: Metrics, row_heading: str = "Trained on") -> Table:
    rows = [
        [name, *row["tested_on"].values(), format_estimate(row, "pooled"), row["unweighted"]]
        for name, row in matrix.items()
    ]
    emotions = next(iter(matrix.values()))["tested_on"]
    return Table(caption, [row_heading, *emotions, "Pooled", "Unweighted"], rows)


def build_summary(protocol: str, results: Metrics, options: Options) -> list[Block]:
    accuracies = results["word_accuracy"][ALL_EMOTIONS]["tested_on"]
    ranking = ", ".join(
        f"{emotion} {accuracies[emotion]:.1f}%"
        for emotion in sorted(accuracies, key=accuracies.get, reverse=True)
    )
    return [
        f"The corpus has {results['turns']} turns by {results['speakers']} speakers. {protocol}",
        f"After training on all emotions, the {options.unit} accuracy by emotion is: {ranking}.",
        _build_matrix_table(
            "Accuracy in percent, by test emotion. Brackets give 95% confidence intervals.",
            results["word_accuracy"],
        ),
        _build_matrix_table(
            "Accuracy of the neutral model after adaptation.", results["adaptation"], "Adaptation"
        ),
    ]


def collect_caveats(trials: Trials) -> list[str]:
    options, experiment, caveats = trials.options, trials.experiment, []
    sentences = [normalize_word(" ".join(turn.words)) for turn in trials.turns]
    sentence_groups = defaultdict(set)
    for sentence, turn in zip(sentences, trials.turns, strict=True):
        sentence_groups[sentence].add(turn.group)
    repeated_fraction = np.mean([len(sentence_groups[sentence]) > 1 for sentence in sentences])
    if repeated_fraction > 0.8:
        caveats.append(
            f"{repeated_fraction:.0%} of the test turns repeat a sentence of the training text "
            f"(there are {len(sentence_groups)} distinct sentences). A bigram is then nearly an "
            "oracle, so the language model results reveal little about affect."
            + (" Use --lm flat." if options.lm == "bigram" else "")
        )
    if len(silent_turns := np.flatnonzero(~experiment.has_speech)):
        caveats.append(
            "Turns in which the classifier detects no speech are decoded with the neutral model: "
            f"{summarize_names(map(experiment.corpus.format_location, silent_turns), 3)}."
        )
    return [*caveats, *filter(None, [options.note]), *trials.dataset.skip_messages]


def build_acoustic_model_section(results: Metrics) -> Section:
    emotions, training = results["emotions"], results["training"]
    panels = {
        title: [[*row["tested_on"].values()] for row in results[key].values()]
        for title, key in (("All data", "word_accuracy"), ("Equal amounts", "equal_amounts"))
    }
    limits = float(np.nanmin([*panels.values()])) - 1, float(np.nanmax([*panels.values()]))
    svg = figures.plot_heatmaps(
        [*emotions, ALL_EMOTIONS], emotions, panels, "Trained on", "Tested on", limits
    )
    headings = [key.replace("_", " ").capitalize().replace("Lm", "LM") for key in training[0]]
    return Section(
        "The acoustic model",
        [
            "The language model weight and the insertion penalty are chosen once for each test "
            "group, on held-out training speakers. The pooled mean weights every word equally, and "
            "the unweighted mean weights every emotion equally.",
            Figure("accuracy", "Accuracy in percent, by training and test emotion.", svg),
            _build_matrix_table(
                "Accuracy when every training set is reduced to the duration of the smallest.",
                results["equal_amounts"],
            ),
            *(
                _build_matrix_table(f"Accuracy on the test group {group}.", matrix)
                for group, matrix in results["by_test_group"].items()
            ),
            Table(
                "The training data and decoder weights of each model.",
                headings,
                [list(record.values()) for record in training],
            ),
        ],
    )


def build_whisper_section(whisper_results: Metrics, name: str) -> Section:
    return Section(
        "Whisper",
        [
            f"Without training, {name} has an open vocabulary, and does not use the lexicon or the "
            "language model. A number that it writes in digits counts as an error if the "
            "transcript spells it out.",
            _build_matrix_table(
                "Accuracy of Whisper without training, by test emotion.",
                {name: whisper_results["untrained"]},
                "Checkpoint",
            ),
            "The recognisers in the next table are trained on Whisper's frozen encoder, with the "
            "same speech, lexicon and language model as those of the previous section. Whisper's "
            "decoder rescores their best hypotheses.",
            _build_matrix_table(
                "Accuracy of the recognisers on Whisper's encoder, by test emotion.",
                whisper_results["word_accuracy"],
            ),
        ],
    )


def build_acoustic_space_section(points: list[Metrics], sammon_results: Metrics) -> Section:
    coordinates = np.array([(point["x"], point["y"]) for point in points], float)
    svg = sammon.plot_sammon_map(coordinates, [point["emotion"] for point in points])
    titles = {
        "spread": "Spread",
        "spread_in_mfccs": "Spread in MFCCs",
        "from_centre": "Distance from centre",
        "overlap": "Overlap",
    }
    rows = [
        [emotion, *(statistics[key] for key in titles), *statistics["covers"].values()]
        for emotion, statistics in sammon_results["emotions"].items()
    ]
    return Section(
        "The acoustic space",
        [
            "Each point is the mean of the static MFCCs 0 to 12 over one speaker's turns in one "
            "emotion. The features are not normalised, so loudness, pauses and the microphone "
            "also affect them.",
            Figure(
                "sammon",
                f"A Sammon map with a stress of {sammon_results['stress']:.4f}. The large markers "
                "are the means of the emotions.",
                svg,
            ),
            Table(
                "Spread is the root mean square distance from the emotion's mean. Overlap is the "
                "percentage of the other emotions' points that lie inside its convex hull. The "
                "remaining columns give that percentage for each emotion.",
                ["Emotion", *titles.values(), *sammon_results["emotions"]],
                rows,
            ),
        ],
    )


def build_adaptation_section(results: Metrics, neutral_label: str) -> Section:
    gain_rows = [
        [strategy, gain["points"], *gain["interval"]]
        for strategy, gain in results["adaptation_gain"].items()
    ]
    series = [
        figures.Series(strategy, [*row["tested_on"].values()])
        for strategy, row in results["adaptation"].items()
    ]
    return Section(
        "Adapting the neutral model",
        [
            f"The Gaussian means of the model trained on {neutral_label} are adapted to each other "
            "emotion of the training speakers by maximum a posteriori (MAP) estimation, with a "
            f"relevance factor of {RELEVANCE} frames. If the model has a neural network, it is "
            "fine-tuned on the same speech. 'oracle' decodes each turn with the model for its true "
            "emotion, and 'chosen' with the model for the emotion that a classifier predicts. The "
            "classifier is trained on the same speakers, and its unweighted average recall is "
            f"{format_estimate(results['classifier'], 'uar')}. 'pooled' is one model adapted to "
            "all emotions, which shows the gain from more speech alone.",
            Figure(
                "adaptation",
                "Accuracy by test emotion and adaptation strategy.",
                figures.plot_bars(results["emotions"], {"": series}, "Accuracy (%)"),
            ),
            Table(
                "The gain in pooled accuracy, in percentage points, with the bounds of its 95% "
                "confidence interval over speakers.",
                ["Adaptation", "Gain", "Lower bound", "Upper bound"],
                gain_rows,
            ),
        ],
    )


def build_language_model_section(results: Metrics) -> Section:
    lm_results = results["language_model"]
    return Section(
        "The language model",
        [
            "A bigram over the full vocabulary is estimated from the training text of each "
            "emotion. The acoustic model is always the one trained on all emotions.",
            _build_matrix_table("Perplexity by test emotion.", lm_results["perplexity"]),
            _build_matrix_table(
                "Accuracy in percent, by test emotion.", lm_results["word_accuracy"]
            ),
        ],
    )
