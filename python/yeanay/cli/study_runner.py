"""`yeanay study`: running a study, writing its report and printing the summary."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yeanay.base.files import validate_output_directory
from yeanay.base.validation import FilePath
from yeanay.cli.options import make_panel_option
from yeanay.cli.output import escape_controls, print_error

if TYPE_CHECKING:
    from yeanay.study.report import Report

OutputDirectory = Annotated[
    Path, typer.Option("--output", "-o", help="The directory for the report.")
]


_EXECUTION_PANEL = "Execution"
CacheDirectory = Annotated[
    Path | None,
    make_panel_option(
        _EXECUTION_PANEL,
        "The directory of the feature cache.",
        show_default="$YEANAY_CACHE, or the user's cache directory",
    ),
]
Jobs = Annotated[
    int | None,
    make_panel_option(_EXECUTION_PANEL, "The number of threads.", min=1, show_default="all cores"),
]
Scheduler = Annotated[
    str | None,
    make_panel_option(_EXECUTION_PANEL, "A Dask scheduler to run on.", metavar="ADDRESS"),
]


def run_study(
    name: str,
    study: Callable[[], "Report"],
    output_directory: Path,
    table_names: Iterable[str],
    manifests: Sequence[Path],
    inputs: Iterable[FilePath],
    force: bool,
    cache: Path | None,
) -> None:
    """Runs `study`, writes its report and prints the summary.

    A report of the same study and manifests is overwritten without `force`. The output paths are
    validated twice: `table_names` before the study runs, and its other files once they are known.
    """
    from yeanay.base.cache import get_cache_path
    from yeanay.study.report import HTML_FILE, RESULTS_FILE, contains_study

    inputs, force = (
        {*manifests, *inputs},
        force or contains_study(output_directory, name, manifests),
    )
    validate_output_directory(
        output_directory, [RESULTS_FILE, HTML_FILE, *table_names], inputs=inputs, force=force
    )
    report = study()
    validate_output_directory(output_directory, report.files, inputs=inputs, force=force)
    page = report.write(output_directory)
    _print_summary(report)
    cache_note = f"Features, which can identify speakers, are cached in {get_cache_path(cache)}"
    print(escape_controls(f"{cache_note}\nWrote {page}"))


def _print_summary(report: "Report") -> None:
    from rich import box, table
    from rich.console import Console

    from yeanay.base.table import Table
    from yeanay.study.report import Caveat, format_cell

    console = Console(markup=False, emoji=False, highlight=False, width=1000)  # truncates no cell
    for block in report.sections[0].blocks:
        if isinstance(block, str):
            print(escape_controls(block))
        elif isinstance(block, Table):
            rich_table = table.Table(*map(escape_controls, block.columns), box=box.SIMPLE_HEAD)
            for row in block.rows:
                rich_table.add_row(*(escape_controls(format_cell(cell)) for cell in row))
            console.print(rich_table)
        elif isinstance(block, Caveat):
            print_error(block.text)
