"""Reads and writes CSV, TSV and xlsx tables. Every cell is read as text.

The delimiter is a comma, semicolon, tab or vertical bar. Text is UTF-8, or UTF-16 with a byte-order
mark; legacy encodings are rejected because they cannot be detected reliably. A workbook must have
the table on exactly one visible sheet, and cached values for its formulas.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from yeanay._core import Error
from yeanay.base.files import MAX_BYTES, decode_text, raise_problems, read_bytes, replace_atomically
from yeanay.base.text import normalize_column
from yeanay.base.validation import FilePath, as_path
from yeanay.corpus import workbooks

_MAX_TITLE_ROWS = 50
_DELIMITERS = ",;\t|"
_FILE_COLUMN_ALIASES = ("filename", "file name", "file_name", "path")
# Text that a spreadsheet would evaluate, after any apostrophes that already escape it.
_FORMULA = re.compile(r"(?![+-]?[\d.]+\Z)'*\s*[=+\-@]")


@dataclass
class TableFile:
    """A table that has been read from a file.

    Attributes:
        path: The file.
        columns: The normalised names of the named columns.
        rows: The cells of each data row, by the 1-based row number that a spreadsheet shows.
        problems: (row number, message) pairs. Readers append to it and then call `raise_problems`,
            so that one error lists them all.
        grid: Every cell of the file, for editing the file without changing its other cells.
        header_index: The index of the header row in `grid`.
        grid_columns: The name of each column of `grid`; "" for an unnamed column.
        delimiter: The delimiter of a text file.
    """

    path: Path
    columns: list[str]
    rows: dict[int, dict[str, str]] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)
    grid: list[list[str]] = field(default_factory=list)
    header_index: int = 0
    grid_columns: list[str] = field(default_factory=list)
    delimiter: str = ","

    def raise_problems(self) -> None:
        """Raises one `Error` that lists all `problems`, if there are any."""
        lines = [f"row {row_number}: {problem}" for row_number, problem in sorted(self.problems)]
        raise_problems(self.path, lines)

    def get_column_cells(self, column: str) -> list[str]:
        """Returns all cells of `column`, including those of rows removed from `rows`."""
        index = self.grid_columns.index(column)
        data_rows = self.grid[self.header_index + 1 :]
        return [row[index].strip() for row in data_rows if index < len(row)]


class _Header(NamedTuple):
    required_count: int  # the number of required columns that the row names
    name_count: int
    row_index: int


def read_table(path: FilePath, required: Sequence[str]) -> TableFile:
    """Reads the table below the first row that names all `required` columns.

    Args:
        path: A CSV, TSV or xlsx file. The format is detected from the contents.
        required: Column names, in any letter case.

    Returns:
        The table. Malformed rows are in its `problems` and not in its `rows`.

    Raises:
        Error: The file is unreadable or empty, or a column is missing or duplicated.
    """
    path, contents = as_path(path), read_bytes(path)
    required = [normalize_column(name) for name in required]
    if contents.startswith(b"PK\3\4"):
        delimiter, grid = ",", _select_sheet(path, contents, required)
    else:
        delimiter, grid = _parse_delimited(path, decode_text(path, contents), required)
    if not any(cell.strip() for row in grid for cell in row):
        raise Error(f"{path} is empty")
    header_index = _find_header(grid, required).row_index
    names = _normalize_header(grid[header_index], required)
    columns = list(filter(None, names))
    if missing := [name for name in required if name not in columns]:
        raise Error(
            f"{path} has no column {_join_names(missing)}; it has {_join_names(columns[:30])}"
        )
    if duplicates := [name for name, count in Counter(columns).items() if count > 1]:
        raise Error(f"{path} has more than one column {_join_names(sorted(duplicates))}")
    table = TableFile(
        path, columns, grid=grid, header_index=header_index, grid_columns=names, delimiter=delimiter
    )
    for row_number, row in enumerate(grid[header_index + 1 :], header_index + 2):
        cells = [cell.strip() for cell in row]
        if (
            not any(cells)
            or row == grid[header_index]
            or (cells[0][:1] == "#" and not any(cells[1:]))
        ):
            continue  # an empty row, a repeated header, or a comment
        cells += [""] * (len(names) - len(cells))
        record = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        if any(cells[len(names) :]):
            table.problems.append((row_number, "more cells than columns; is a delimiter unquoted?"))
        elif uncached := [name for name in record if record[name] == workbooks.UNCACHED_FORMULA]:
            problem = "is a formula without a value: open the workbook in a spreadsheet and save it"
            table.problems.append((row_number, f"{uncached[0]!r} {problem}"))
        else:
            table.rows[row_number] = record
    return table


def read_rows(path: FilePath, required: Sequence[str]) -> list[dict[str, str]]:
    """Returns the rows of `read_table`, and raises `Error` if any row is malformed."""
    table = read_table(path, required)
    table.raise_problems()
    return list(table.rows.values())


def _join_names(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names)


def _normalize_header(row: Sequence[str], required: Sequence[str]) -> list[str]:
    names = [normalize_column(cell) for cell in row]
    if "file" in required and "file" not in names:
        return ["file" if name in _FILE_COLUMN_ALIASES else name for name in names]
    return names


def _find_header(rows: Iterable[Sequence[str]], required: Sequence[str]) -> _Header:
    """Returns the first row that names all `required` columns, or else the closest match."""
    best = _Header(0, 0, 0)
    for index, row in enumerate(islice(rows, _MAX_TITLE_ROWS)):
        names = set(_normalize_header(row, required)) - {""}
        candidate = _Header(len(names.intersection(required)), len(names), index)
        if candidate[:2] > best[:2]:
            best = candidate
        if candidate.required_count == len(required):
            break
    return best


def _select_sheet(path: Path, contents: bytes, required: Sequence[str]) -> list[list[str]]:
    """Returns the cells of the visible sheet that names the most `required` columns."""
    sheets = workbooks.read_sheets(path, contents, MAX_BYTES)
    counts = {title: _find_header(rows, required).required_count for title, rows in sheets.items()}
    if len(titles := [title for title in sheets if counts[title] == len(required)]) > 1:
        raise Error(f"{path}: the sheets {_join_names(titles)} each hold a table; keep one")
    return sheets[max(counts, key=counts.__getitem__)] if sheets else []


def _parse_delimited(path: Path, text: str, required: Sequence[str]) -> tuple[str, list[list[str]]]:
    """Returns the delimiter that gives the best header, and the cells."""
    lines = io.StringIO(text, newline="").readlines()

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        rows = (next(csv.reader([line[:100_000]], delimiter=delimiter)) for line in lines)
        return _find_header(([cell.strip(' "') for cell in row] for row in rows), required)[:2]

    delimiter = max(_DELIMITERS, key=score_delimiter)
    grid: list[list[str]] = []
    try:
        grid.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        if delimiter != "\t":
            raise Error(f"{path}, row {len(grid) + 1}: unmatched quotes ({error})") from error
        grid = [line.split("\t") for line in lines]  # many programs write TSV without quoting
    return delimiter, [[_unescape_formula(cell) for cell in row] for row in grid]


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell, 1) else cell


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_table(
    path: FilePath, columns: Sequence[str], rows: Iterable[Iterable[object]], delimiter: str = ","
) -> None:
    """Writes a table atomically, such that a spreadsheet evaluates no text as a formula.

    In CSV and TSV, text that looks like a formula gets a leading apostrophe, which `read_table`
    removes. Lone surrogates, as in a file name that is not valid Unicode, are written as escapes.

    Args:
        path: The output file: xlsx or TSV by its suffix, otherwise CSV.
        columns: The header row.
        rows: The data rows. None is an empty cell.
        delimiter: The delimiter for CSV.

    Raises:
        Error: The file cannot be written, or xlsx cannot store the table.
    """
    suffix, all_rows = as_path(path).suffix.lower(), chain([columns], rows)
    with replace_atomically(path) as temporary:
        if suffix == ".xlsx":
            temporary.write_bytes(workbooks.encode_workbook(as_path(path), all_rows))
            return
        with temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else delimiter)
            writer.writerows(map(_escape_formula, row) for row in all_rows)


def write_records(path: FilePath, records: Sequence[Mapping[str, object]]) -> None:
    """Calls `write_table` with the keys of `records` as columns, in order of first use."""
    columns = list(dict.fromkeys(name for record in records for name in record))
    write_table(path, columns, ([record.get(name) for name in columns] for record in records))
