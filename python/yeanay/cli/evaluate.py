"""`yeanay evaluate`."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yeanay.base.extras import require_extra
from yeanay.base.files import make_directory, validate_output_directory, write_bytes
from yeanay.base.text import summarize_names
from yeanay.cli.models import Label, ManifestPath
from yeanay.cli.options import (
    Force,
    Language,
    ModelPath,
    PhraseFile,
    Threshold,
    TranscriberName,
    load_model,
)
from yeanay.cli.output import escape_controls, escape_line, print_error
from yeanay.corpus.manifest import get_relative_path, read_manifest
from yeanay.corpus.tables import write_records

if TYPE_CHECKING:
    from yeanay.evaluation import Evaluation, Score

_METRICS_FILE, _OUTCOMES_FILE, _PLOT_FILE = "evaluation.json", "outcomes.csv", "thresholds.svg"


def evaluate(
    manifest: ManifestPath,
    model: ModelPath = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A directory for the metrics, outcomes and plot."),
    ] = None,
    language: Language = None,
    phrases: PhraseFile = None,
    transcriber: TranscriberName = None,
    threshold: Threshold = None,
    label: Label = "label",
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
    force: Force = False,
) -> None:
    """Measure a model's rewards and speaker identification on labelled recordings."""
    from yeanay import evaluation

    if output:
        with require_extra("study"):
            from yeanay.evaluation.plot import plot_thresholds
    rows = read_manifest(manifest, label)
    if output:
        inputs = [*rows.files, model, phrases]
        validate_output_directory(
            output, [_METRICS_FILE, _OUTCOMES_FILE, _PLOT_FILE], inputs=inputs, force=force
        )
    if rows.unlabelled_count:
        print_error(f"{rows.unlabelled_count} rows have no label, and were skipped")
    if other_labels := sorted(set(rows.labels) - {"positive", "negative", "neutral"}):
        print_error(
            f"these labels count as no feedback: {summarize_names(map(repr, other_labels), 10)}"
        )
    result = evaluation.evaluate(load_model(model, language, phrases, transcriber), rows, threshold)
    metrics_json = json.dumps(result.to_dict())
    print(metrics_json if as_json else escape_controls("\n".join(_format_summary(result))))
    if output:
        make_directory(output)
        write_bytes(output / _METRICS_FILE, f"{metrics_json}\n".encode())
        table = output / _OUTCOMES_FILE
        write_records(
            table,
            [
                outcome | {"file": get_relative_path(outcome["file"], table)}
                for outcome in result.outcomes
            ],
        )
        write_bytes(output / _PLOT_FILE, plot_thresholds(result).encode())
        if not as_json:
            print(
                escape_controls(
                    f"\nWrote {_METRICS_FILE}, {_OUTCOMES_FILE} and {_PLOT_FILE} in {output}"
                )
            )


def _format_percent(fraction: float) -> str:
    return "-" if math.isnan(fraction) else f"{fraction:.1%}"


def _format_feedback(score: "Score") -> str:
    fractions = {"right": score.right, "reversed": score.reversed, "missed": score.missed}
    return ", ".join(f"{_format_percent(fraction)} {name}" for name, fraction in fractions.items())


def _format_false_rewards(score: "Score") -> str:
    if math.isnan(score.false_per_hour):
        return "not measured: add recordings of speech without feedback"
    minutes = score.other_seconds / 60
    return f"{score.false_per_hour:.1f} an hour ({score.false_rewards} in {minutes:.1f} min)"


def _format_summary(result: "Evaluation") -> Iterator[str]:
    score = result.score
    if score.feedback:
        yield f"Feedback       {_format_feedback(score)}, of {score.feedback}"
    else:
        spoken_by = f" and spoken by {' or '.join(result.enrolled)}" if result.enrolled else ""
        yield f"Feedback       not measured: none of it is labelled positive or negative{spoken_by}"
    if score.others:
        yield f"Other rows     {_format_percent(score.others_rewarded)} rewarded, of {score.others}"
    yield f"False rewards  {_format_false_rewards(score)}"
    if result.enrolled and score.confusions:
        if not math.isnan(score.named_right):
            correct, wrong = _format_percent(score.named_right), _format_percent(score.named_wrong)
            yield f"Named          {correct} rightly, {wrong} as someone else"
        if not math.isnan(score.strangers_named):
            yield f"Strangers      {_format_percent(score.strangers_named)} named"
        yield ""
        yield from _format_confusions(score, result.enrolled)
    if (suggested := result.suggested_threshold) is not None:
        suggested_score = result.by_threshold[suggested]
        advice = "" if result.is_improved else ", but the current setting does as well: keep it"
        yield f"\nSuggested threshold: {suggested:.2f}{advice}"
        yield f"Feedback       {_format_feedback(suggested_score)}"
        yield f"False rewards  {_format_false_rewards(suggested_score)}"


def _format_confusions(score: "Score", enrolled: list[str]) -> Iterator[str]:
    speakers = sorted(
        {speaker for speaker, _ in score.confusions}, key=lambda s: (s not in enrolled, s)
    )
    table = [["spoke \\ named", *map(escape_line, enrolled), "nobody"]] + [
        [
            escape_line(speaker),
            *(str(score.confusions[speaker, identified]) for identified in [*enrolled, None]),
        ]
        for speaker in speakers
    ]
    name_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    for name, *cells in table:
        yield "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
