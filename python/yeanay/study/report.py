"""A study's report, and its output files: results.json, CSV tables, SVG figures and report.html."""

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path, PureWindowsPath
from typing import Any

import jinja2
import numpy as np

from yeanay.base.files import make_directory, write_bytes
from yeanay.base.table import Table
from yeanay.base.validation import FilePath, check_type
from yeanay.corpus.tables import write_records

HTML_FILE, RESULTS_FILE = "report.html", "results.json"


@dataclass(frozen=True)
class Figure:
    """A figure that is embedded in report.html, and also written to `name`.svg."""

    name: str
    caption: str
    svg: str


@dataclass(frozen=True)
class Caveat:
    """A highlighted paragraph that warns of a limitation of the results."""

    text: str


Block = str | Caveat | Table | Figure


@dataclass(frozen=True)
class Section:
    """A titled sequence of paragraphs, caveats, tables and figures."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """The outcome of a study. Its strings are plain text, and are escaped when rendered as HTML.

    Attributes:
        study: The name of the `yeanay study` command.
        title: The heading of report.html.
        settings: The options that the study ran with, including `seed`.
        results: The top-level entries of results.json.
        sections: The sections of report.html. The first is the summary, which the command prints.
        records: The rows of each CSV table, by file stem.
    """

    study: str
    title: str
    settings: Mapping[str, Any]
    results: Mapping[str, Any]
    sections: Sequence[Section]
    records: Mapping[str, Sequence[Mapping[str, object]]] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        """The names of the files that `write` creates."""
        return [
            *(f"{name}.csv" for name in self.records),
            *self._svg_files,
            HTML_FILE,
            RESULTS_FILE,
        ]

    @property
    def _svg_files(self) -> dict[str, str]:
        blocks = (block for section in self.sections for block in section.blocks)
        return {f"{block.name}.svg": block.svg for block in blocks if isinstance(block, Figure)}

    def write(self, output_directory: FilePath) -> Path:
        """Writes the report's files. results.json is written last, so it marks a complete report.

        Args:
            output_directory: The directory to write to. It is created if necessary.

        Returns:
            The path of report.html.

        Raises:
            Error: `output_directory` is not a path, or cannot be written.
        """
        check_type(output_directory, str | os.PathLike, "output_directory", "a path")
        make_directory(directory := Path(output_directory))
        for name, records in self.records.items():
            write_records(directory / f"{name}.csv", records)
        texts = {
            HTML_FILE: self.to_html(),
            RESULTS_FILE: json.dumps(self.to_dict(), indent=1) + "\n",
        }
        for name, text in (self._svg_files | texts).items():
            write_bytes(directory / name, text.encode(errors="backslashreplace"))
        return directory / HTML_FILE

    def to_dict(self) -> dict[str, Any]:
        """Returns the contents of results.json: six significant digits, and None for NaN."""
        seed = self.settings["seed"]
        header = {"study": self.study, "version": get_yeanay_version(), "seed": seed}
        return _to_json_value({**header, **self.results, "settings": self.settings})

    def to_html(self) -> str:
        """Returns the contents of report.html, a self-contained page."""
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["format_cell"] = format_cell
        environment.filters["type_name"] = lambda block: type(block).__name__
        template = environment.get_template("report.html.jinja")
        return template.render(report=self, version=get_yeanay_version())


def contains_study(directory: Path, study: str, manifests: Iterable[Path]) -> bool:
    """Returns whether `directory` has a report of `study` on `manifests`, with any options."""
    try:
        results = json.loads((directory / RESULTS_FILE).read_bytes())
        names = results["settings"].get("manifests") or [results["settings"]["manifest"]]
        pairs = list(zip(manifests, map(PureWindowsPath, names), strict=True))
        return results["study"] == study and all(_has_same_tail(*pair) for pair in pairs)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False


def _has_same_tail(path: Path, reported_path: PureWindowsPath) -> bool:
    """Compares the last two components: a reported path is shortened, or relative to any cwd."""
    tail = [component for component in reported_path.parts[-2:] if component != ".."]
    return any(list(full.parts[-len(tail) :]) == tail for full in (path.absolute(), path.resolve()))


def get_yeanay_version() -> str:
    try:
        return version("yeanay")
    except PackageNotFoundError:
        return "uninstalled"


def format_cell(cell: object) -> str:
    """Formats a table cell or a setting: a float with one decimal, and None or NaN as a dash."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "\N{EN DASH}"
    if isinstance(cell, list | tuple):
        return ", ".join(map(str, cell)) or format_cell(None)
    return f"{cell:.1f}" if isinstance(cell, float) else str(cell)


def _to_json_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return os.fspath(value) if isinstance(value, os.PathLike) else value
