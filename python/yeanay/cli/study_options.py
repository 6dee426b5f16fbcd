"""The options that the feedback studies share, and the decorator that adds them to a command."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from yeanay._core import Error
from yeanay.base.extras import require_extra
from yeanay.cli.options import Choice, Force, make_panel_option
from yeanay.cli.study_runner import CacheDirectory, Jobs, OutputDirectory, Scheduler, run_study

if TYPE_CHECKING:
    from yeanay.study.experiment import Settings
    from yeanay.study.report import Report
    from yeanay.study.selection import Corpus

Study = Callable[..., "Report"]
_COLUMNS_PANEL = "Columns and labels"
_BASELINES_PANEL = "Other features to compare (each may be repeated)"


class Preset(Choice):
    default = "default"
    paper = "paper"
    both = "both"


def _parse_shared_options(
    manifests: Annotated[
        list[Path],
        typer.Argument(help="Manifests (CSV, TSV or xlsx), or directories with a manifest.csv."),
    ],
    output: OutputDirectory,
    preset: Annotated[
        Preset, typer.Option(case_sensitive=False, help="The model architecture to evaluate.")
    ] = Preset.default,
    features: Annotated[
        list[Path] | None,
        make_panel_option(
            _BASELINES_PANEL, "A feature table, such as eGeMAPS, with one row per file."
        ),
    ] = None,
    whisper: Annotated[
        list[str] | None,
        make_panel_option(
            _BASELINES_PANEL,
            "A Whisper directory, or a name such as openai/whisper-small.",
            metavar="MODEL",
        ),
    ] = None,
    whisper_layer: Annotated[
        list[int] | None,
        make_panel_option(
            _BASELINES_PANEL,
            "A Whisper encoder layer, numbered from 1.",
            show_default="two in the middle",
        ),
    ] = None,
    threshold: Annotated[
        float,
        typer.Option(
            help="Reject a clip if the margin between its two most probable labels is below this. "
            "(In `listen`, the threshold is a confidence instead.)"
        ),
    ] = 0.3,
    seed: Annotated[
        int, typer.Option(help="The random seed for the reservoir and the splits.")
    ] = 0,
    shuffle_labels: Annotated[
        bool,
        typer.Option(
            "--shuffle-labels", help="Shuffle the labels, as a control that should score at chance."
        ),
    ] = False,
    label: Annotated[
        str, make_panel_option(_COLUMNS_PANEL, "The name of the label column.")
    ] = "label",
    positive: Annotated[
        list[str] | None,
        make_panel_option(_COLUMNS_PANEL, "Labels that count as positive, as in joy,pride."),
    ] = None,
    negative: Annotated[
        list[str] | None, make_panel_option(_COLUMNS_PANEL, "Labels that count as negative.")
    ] = None,
    all_labels: Annotated[
        bool,
        typer.Option(
            "--all-labels",
            help="Also keep the other labels, such as neutral.",
            rich_help_panel=_COLUMNS_PANEL,
        ),
    ] = False,
    speaker: Annotated[
        str, make_panel_option(_COLUMNS_PANEL, "The name of the speaker column.")
    ] = "speaker",
    condition: Annotated[
        str | None,
        make_panel_option(
            _COLUMNS_PANEL, "The name of the condition column.", show_default="condition, if any"
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        make_panel_option(
            _COLUMNS_PANEL,
            "Use only rows with these values; may be repeated.",
            metavar="COLUMN=A,B",
        ),
    ] = None,
    target: Annotated[
        list[str] | None,
        make_panel_option(_COLUMNS_PANEL, "A numeric column to predict; may be repeated."),
    ] = None,
    force: Force = False,
    cache: CacheDirectory = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> tuple["Corpus", "Settings"]:
    """Reads the corpus and settings. Its signature declares the shared options for Typer."""
    from yeanay.study.experiment import Settings
    from yeanay.study.selection import Selection, read_corpus

    values_by_column: dict[str, list[str]] = {}
    for option in where or ():
        column, equals, values = option.partition("=")
        if not equals:
            raise Error(f"--where takes COLUMN=VALUE, not {option!r}")
        values_by_column.setdefault(column, []).append(values)
    presets = ["default", "paper"] if preset == Preset.both else [preset.value]
    settings = Settings(
        *(presets, threshold, seed, condition, shuffle_labels, cache, jobs, scheduler),
        feature_tables=features or (),
        whisper=whisper or (),
        whisper_layers=whisper_layer or (),
    )
    selection = Selection(
        label, positive or (), negative or (), all_labels, speaker, values_by_column, target or ()
    )
    return read_corpus(manifests, selection), settings


def make_study_command(
    excluded: Sequence[str] = ("target",), **defaults: Any
) -> Callable[[Study], Callable[..., None]]:
    """Returns a decorator that turns `study(corpus, settings, ...)` into a Typer command.

    The command has the study's remaining parameters and those of `_parse_shared_options`, except
    the `excluded` ones. `defaults` overrides the defaults of shared options.
    """
    shared_parameters = [
        parameter.replace(default=defaults.get(key, parameter.default))
        for key, parameter in inspect.signature(_parse_shared_options).parameters.items()
        if key not in excluded
    ]

    def wrap_study(study: Study) -> Callable[..., None]:
        def run_command(**options: Any) -> None:
            with require_extra("study"):
                corpus, settings = _parse_shared_options(
                    **{parameter.name: options[parameter.name] for parameter in shared_parameters}
                )
                run_study(
                    study.__name__.replace("_", "-"),
                    partial(
                        study,
                        corpus,
                        settings,
                        *(options[parameter.name] for parameter in study_parameters),
                    ),
                    options["output"],
                    ["predictions.csv"],
                    list(corpus.manifest_names),
                    [
                        *(row.audio.path for row in corpus.rows),
                        *settings.feature_tables,
                        *filter(None, [options.get("model")]),
                    ],
                    options["force"],
                    options["cache"],
                )

        study_parameters = list(inspect.signature(study).parameters.values())[2:]
        run_command.__signature__ = inspect.Signature([*shared_parameters, *study_parameters])  # type: ignore
        run_command.__name__, run_command.__doc__ = study.__name__, study.__doc__
        return run_command

    return wrap_study
