"""Reads a user's table of features with one row per clip, such as openSMILE writes."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.audio import Excerpt
from yeanay.audio.discovery import is_recording
from yeanay.base.files import raise_problems
from yeanay.base.text import normalize_name, summarize_names
from yeanay.base.validation import FilePath
from yeanay.corpus.numeric import infer_decimal_marks
from yeanay.corpus.tables import TableFile, read_table
from yeanay.corpus.times import find_time_columns, read_times
from yeanay.study.numeric_columns import is_numeric_column, read_numbers
from yeanay.study.selection import Corpus

# Never used as features. In a table that is sorted by label, a row index leaks the label.
_METADATA_COLUMNS = {"frametime", "frameindex", "class", "label", "id", "index", "unnamed: 0"}
_TIME_TOLERANCE_SECONDS = 0.02


@dataclass(frozen=True)
class FeatureTable:
    """The features of a corpus.

    Attributes:
        rows: Shape (clips, features), in the corpus's order. Missing values are NaN.
        unused_columns: The columns that were ignored: text, metadata, and those of the manifest.
    """

    rows: NDArray[np.float64]
    unused_columns: list[str]


def read_features(path: FilePath, corpus: Corpus) -> FeatureTable:
    """Reads the features of every clip of `corpus`.

    Args:
        path: A table with a column `file` or `name`, and `start` and `end` for excerpts.
        corpus: The clips.

    Returns:
        The numeric columns that the manifest does not have.

    Raises:
        Error: A clip does not match exactly one row, a cell of a numeric column is invalid or
            ambiguous, or there is no numeric column.
    """
    table, file_column = _read_table(path)
    table.raise_problems()
    row_numbers = _match_rows(corpus, table, file_column)
    time_columns = find_time_columns(table)
    key_columns = {
        file_column,
        *(name for role, (name, _) in time_columns.items() if role != "duration"),
    }
    excluded = _METADATA_COLUMNS.union(key_columns, *(row.cells for row in corpus.rows))
    columns = {
        name: cells
        for name in table.columns
        if name not in excluded
        and is_numeric_column(cells := [table.rows[number][name] for number in row_numbers])
    }
    if not columns:
        raise Error(f"{path} has no column of numbers, apart from those that the manifest has too")
    table_marks, features = infer_decimal_marks(chain(*columns.values())), []
    for name, cells in columns.items():
        values, problems = read_numbers(cells, table_marks)
        features.append(values)
        table.problems += {
            (row_numbers[index], f"{name}: {problem}") for index, problem in problems.items()
        }
    table.raise_problems()
    unused = [name for name in table.columns if name not in columns and name not in key_columns]
    return FeatureTable(np.column_stack(features), unused)


def _read_table(path: FilePath) -> tuple[TableFile, str]:
    """Returns the table and the name of its file column, which SMILExtract calls `name`."""
    try:
        return read_table(path, ["file"]), "file"
    except Error as error:
        try:
            return read_table(path, ["name"]), "name"
        except Error:
            raise error from None


def _match_rows(corpus: Corpus, table: TableFile, file_column: str) -> list[int]:
    """Returns the row number of each clip. Different clips never share a row."""
    rows_by_name = defaultdict(list)
    for row_number, cells in table.rows.items():
        rows_by_name[cells[file_column].strip("'")].append(row_number)  # SMILExtract quotes names
    directories = [table.path.parent, *{manifest.parent for manifest in corpus.manifests}, Path()]
    files = {Path(row.audio.path) for row in corpus.rows}
    names_by_file = _match_file_names(files, rows_by_name, directories)
    time_ranges, time_problems = read_times(table) if find_time_columns(table) else ({}, {})
    table.problems += time_problems.items()
    table.raise_problems()
    row_numbers, problems, clips_by_row = [], [], dict[int, Excerpt]()
    for index, row in enumerate(corpus.rows):
        clip = row.audio
        matches = [
            number for name in names_by_file[Path(clip.path)] for number in rows_by_name[name]
        ]
        if time_ranges and (len(matches) > 1 or clip.start or clip.end):
            matches = [number for number in matches if _matches_times(clip, *time_ranges[number])]
        if len(matches) > 1:
            matching_rows = summarize_names(map(str, matches), 3)
            problems.append(f"rows {matching_rows} all fit {corpus.format_location(index)}")
        elif not matches:
            problems.append(f"no row is for {corpus.format_location(index)}")
        elif (first_clip := clips_by_row.setdefault(matches[0], clip)) != clip:
            problems.append(f"row {matches[0]} fits both {first_clip} and {clip}")
        row_numbers += matches
    raise_problems(table.path, problems)
    return row_numbers


def _matches_times(clip: Excerpt, start: float, end: float | None) -> bool:
    has_same_end = clip.end is None or end is None or abs(end - clip.end) < _TIME_TOLERANCE_SECONDS
    return has_same_end and abs(start - clip.start) < _TIME_TOLERANCE_SECONDS


def _match_file_names(
    files: set[Path], names: Iterable[str], directories: list[Path]
) -> dict[Path, list[str]]:
    """Returns the `names` that resolve to each file, or else share its longest path suffix.

    Features are often extracted on another machine, or from a copy in another audio format.
    """
    names_by_stem = defaultdict(list)
    for name in names:
        names_by_stem[tuple(_split_reversed(name)[:1])].append(name)
    names_by_file = {}
    for file in files:
        components, scores = _split_reversed(os.fspath(file.absolute())), {}
        for name in names_by_stem[tuple(components[:1])]:
            paths = (directory / name for directory in directories)
            existing = list(filter(os.path.isfile, paths))
            if any(map(file.samefile, existing)):
                scores[name] = len(components) + 1
            elif not existing or not _is_different_recording(existing[0], file):
                scores[name] = len(os.path.commonprefix([components, _split_reversed(name)]))  # noqa: RUF071
        names_by_file[file] = [name for name in scores if scores[name] == max(scores.values())]
    return names_by_file


def _is_different_recording(first: Path, second: Path) -> bool:
    return first.suffix == second.suffix and first.stat().st_size != second.stat().st_size


def _split_reversed(name: str) -> list[str]:
    """Returns the normalised path components in reverse order, without an audio suffix."""
    path = PureWindowsPath(normalize_name(name))
    return list((path.with_suffix("") if is_recording(path.name) else path).parts[::-1])
