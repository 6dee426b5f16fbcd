"""`yeanay labels`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yeanay.base.files import validate_output_directory, validate_output_paths
from yeanay.cli.options import Force
from yeanay.cli.output import escape_controls

if TYPE_CHECKING:
    from yeanay.corpus.label_report import LabelReport


def labels(
    source: Annotated[
        Path,
        typer.Argument(
            help="A table of file, start, end, word, rater and label; a table of vote "
            "counts; a TextGrid or ELAN file; or a directory of such files."
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The manifest of turns to write.")
    ] = None,
    audio: Annotated[
        Path | None, typer.Option(help="The audio directory, if not that of the source.")
    ] = None,
    words: Annotated[str, typer.Option(help="The name of the word tier.")] = "words",
    rater: Annotated[
        list[str] | None, typer.Option(help="Use only this rater or tier; may be repeated.")
    ] = None,
    votes: Annotated[
        str | None, typer.Option(metavar="A,B", help="The vote count columns, if ambiguous.")
    ] = None,
    recordings: Annotated[
        Path | None, typer.Option(help="A manifest of file metadata, such as speaker and school.")
    ] = None,
    classes: Annotated[
        Path | None, typer.Option(help="A table that maps label to class, instead of the paper's.")
    ] = None,
    majority: Annotated[
        int | None,
        typer.Option(min=1, help="The minimum votes for a word's class.", show_default="over half"),
    ] = None,
    downsample: Annotated[
        int | None, typer.Option(min=1, help="Keep at most this many words of each class.")
    ] = None,
    pause: Annotated[float, typer.Option(help="The pause that ends a turn, in seconds.")] = 1.0,
    stop_words: Annotated[
        Path | None, typer.Option(help="A file of words to ignore when labelling a turn.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="The column to group the tables by.", show_default="school")
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(help="A square table of disagreement weights for kappa.")
    ] = None,
    tables: Annotated[Path | None, typer.Option(help="A directory for the tables as CSV.")] = None,
    seed: Annotated[int, typer.Option(help="The random seed for --downsample.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    force: Force = False,
) -> None:
    """Turn several raters' word labels into labelled turns, and measure their agreement."""
    from yeanay.corpus.labelling import label_turns
    from yeanay.corpus.ratings import read_ratings
    from yeanay.corpus.recordings import list_source_files

    rated_items = read_ratings(source, audio, words, rater or (), votes.split(",") if votes else ())
    inputs = [*list_source_files(source), recordings, classes, weights, stop_words]
    inputs += {Path(item.audio.path) for item in rated_items}
    validate_output_paths(output, inputs=inputs, force=force)
    labelling = label_turns(
        rated_items,
        recordings=recordings,
        classes=classes,
        stop_words=stop_words,
        weights=weights,
        majority=majority,
        downsample=downsample,
        pause_seconds=pause,
        group=group,
        seed=seed,
    )
    if tables:
        validate_output_directory(
            tables, labelling.table_files, inputs=[*inputs, output], force=force
        )
    if output:
        labelling.write_turns(output)
    if tables:
        labelling.write_tables(tables)
    if as_json:
        print(json.dumps(asdict(labelling.report)))
    else:
        _print_report(labelling.report)


def _print_report(report: "LabelReport") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    for table in report.tables.values():
        rich_table = Table(*map(escape_controls, table.columns), box=box.SIMPLE_HEAD)
        for column in rich_table.columns[1:]:
            column.justify = "right"
        for row in table.rows:
            rich_table.add_row(*("" if cell is None else escape_controls(cell) for cell in row))
        console.print(table.title, rich_table)
    if report.spurious:
        counts = ", ".join(f"{label} ({count})" for label, count in report.spurious[:20])
        print(escape_controls(f"Labels in no class: {counts}"))
    kappa_all, kappa_kept = (
        "undefined" if kappa is None else f"{kappa:.3f}"
        for kappa in (report.kappa, report.kappa_kept)
    )
    print(f"Kappa: {kappa_all} over all, {kappa_kept} over those kept")
    print(f"Turns: {report.turns} labelled, {report.turns_left_out} left out")
