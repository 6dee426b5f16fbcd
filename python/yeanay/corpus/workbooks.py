"""Converts between xlsx files and grids of cells. openpyxl loads slowly, so it is imported lazily.

python-calamine is not used: it reports a formula without a cached value as an empty cell, and it
omits number formats, so a speaker ID that is displayed as `03` would be read as `3`.
"""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from yeanay._core import Error

UNCACHED_FORMULA = "\0"  # a formula without a cached value; XML cannot contain this character

_FORMULA_OR_MERGE_TAG = re.compile(rb"[<:](?:f|mergeCell)[\s>/]")
_INVALID_XML_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_MAX_CELL_LENGTH, _MAX_ROWS, _MAX_COLUMNS = 32_767, 1_048_576, 16_384  # Excel's limits


def read_sheets(path: Path, contents: bytes, max_bytes: int) -> dict[str, list[list[str]]]:
    """Returns the cells of each visible sheet as text, by title.

    A formula gives its cached value or `UNCACHED_FORMULA`. A cell that is merged over several rows
    is repeated in each. `max_bytes` limits the uncompressed size.
    """
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise ValueError(f"it unpacks to more than the limit of {max_bytes // 10**6} MB")
            members = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
            needs_layout = any(map(_FORMULA_OR_MERGE_TAG.search, members))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles that openpyxl drops
            values = openpyxl.load_workbook(io.BytesIO(contents), read_only=True, data_only=True)
            # Formulas and merged ranges need a second, slower load, which has no cached values.
            layout = openpyxl.load_workbook(io.BytesIO(contents)) if needs_layout else None
            return {
                sheet.title: _read_sheet(sheet, layout and layout[sheet.title])
                for sheet in values.worksheets
                if sheet.sheet_state == "visible"
            }
    except Exception as error:  # openpyxl propagates any exception of its parsers
        raise Error(f"{path}: not an xlsx workbook that can be read ({error})") from error


def _read_sheet(sheet: Any, layout: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs declare wrong dimensions
    rows = [[_format_cell(cell, layout) for cell in row] for row in sheet.rows]
    for merged in layout.merged_cells.ranges if layout else ():
        merged_rows, column = rows[merged.min_row - 1 : merged.max_row], merged.min_col - 1
        for row in merged_rows:
            row.extend([""] * (column + 1 - len(row)))
            row[column] = merged_rows[0][column]
    return rows


def _format_cell(cell: Any, layout: Any) -> str:
    value = cell.value
    if value is None:
        # A formula whose cached value is "" has a string type. Padding cells have no coordinate.
        is_uncached = layout and cell.data_type == "n" and hasattr(cell, "coordinate")
        return UNCACHED_FORMULA if is_uncached and layout[cell.coordinate].data_type == "f" else ""
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # the format "00" displays 3 as 03
    return str(value)


def encode_workbook(path: Path, rows: Iterable[Iterable[object]]) -> bytes:
    """Returns an xlsx file with one sheet, in which strings are never formulas.

    Raises:
        Error: xlsx cannot store a cell or a table of this size. `path` is used in the message.
    """
    import openpyxl
    from openpyxl.cell.cell import KNOWN_TYPES, WriteOnlyCell

    grid = [[cell if isinstance(cell, KNOWN_TYPES) else str(cell) for cell in row] for row in rows]
    _validate_grid(path, grid)
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def make_text_cell(text: str) -> object:
        cell = WriteOnlyCell(sheet, text.encode(errors="backslashreplace").decode())
        cell.data_type, cell.number_format = "s", "@"
        return cell

    for row in grid:
        sheet.append([make_text_cell(cell) if isinstance(cell, str) else cell for cell in row])
    workbook.save(buffer := io.BytesIO())  # a ZipFile on a full disk would also fail to close
    return buffer.getvalue()


def _validate_grid(path: Path, grid: list[list[Any]]) -> None:
    def reject(problem: str) -> None:
        raise Error(f"cannot write {path}: xlsx cannot store {problem}; write .csv instead")

    if len(grid) > _MAX_ROWS or len(grid[0]) > _MAX_COLUMNS:
        reject(
            f"{len(grid)} rows of {len(grid[0])} columns (at most {_MAX_ROWS} of {_MAX_COLUMNS})"
        )
    for row_number, row in enumerate(grid, 1):
        for text in (cell for cell in row if isinstance(cell, str)):
            if match := _INVALID_XML_CHARACTER.search(text):
                reject(f"the character U+{ord(match[0]):04X} of {text!r:.80} in row {row_number}")
            if len(text) > _MAX_CELL_LENGTH:
                reject(
                    f"a cell of {len(text)} characters in row {row_number} "
                    f"(at most {_MAX_CELL_LENGTH})"
                )
