"""Updates the study's manifest.csv, which users may also edit.

An update is a three-way merge. Its base is a snapshot (listed.json) of the rows that the studio
generated at the previous update, and only the differences from that snapshot are applied. So a
user's edited cells, added columns and rows, and deleted rows are all preserved.
"""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from yeanay._core import Error
from yeanay.base.text import normalize_name
from yeanay.corpus.tables import TableFile, read_table, write_table
from yeanay.studio import storage

Cells = dict[str, str]  # by column name
Rows = dict[str, Cells]  # by the recording's path, as in the column "file"


class ManifestFile:
    """The manifest in `directory`, and its snapshot."""

    def __init__(self, directory: Path) -> None:
        self.path, self._snapshot_path = directory / "manifest.csv", directory / "listed.json"

    def read_file_keys(self) -> set[str]:
        """Returns the `to_file_key` of each row's file."""
        return set(map(to_file_key, self._read_table().get_column_cells("file")))

    def update_rows(
        self,
        rows: Rows,
        is_obsolete: Callable[[Cells], bool],
        restored_file: str | None = None,
        default_snapshot: Rows | None = None,
    ) -> None:
        """Merges `rows` into the manifest, and deletes the manifest if no row remains.

        Args:
            rows: One row for each recording that now exists.
            is_obsolete: Returns whether a row of the manifest is to be removed.
            restored_file: A key of `rows` to list even if the user has deleted its row.
            default_snapshot: The base of the merge if there is no snapshot file.
        """
        table, snapshot = self._read_table(), None
        if self._snapshot_path.exists():
            snapshot = storage.read_json(self._snapshot_path, _parse_rows)
        is_new = not self.path.exists()
        base_rows = {} if is_new else snapshot or default_snapshot or {}
        if _merge_rows(table, rows, base_rows, is_obsolete, restored_file):
            if any(any(row) for row in table.grid[table.header_index + 1 :]):
                write_table(self.path, table.grid[0], table.grid[1:], table.delimiter)
                if is_new:
                    storage.make_private(self.path)
            else:
                storage.delete_file(self.path)
        if not rows:
            storage.delete_file(self._snapshot_path)
        elif rows != snapshot:
            storage.write_json(self._snapshot_path, rows, is_private=True)

    def _read_table(self) -> TableFile:
        if not os.path.isfile(self.path):  # noqa: PTH113 - Path.is_file can raise OSError
            return TableFile(self.path, ["file"], grid=[["file"]], grid_columns=["file"])
        try:
            return read_table(self.path, ["file"])
        except Error as error:
            raise Error(
                f"{error}. The recordings are safe: repair or delete the manifest to list them"
            ) from error


def to_file_key(file: str) -> str:
    """Normalizes a relative path, so that equivalent spellings compare equal."""
    return normalize_name(file).replace("\\", "/").removeprefix("./")


def _parse_rows(stored: Mapping[str, Mapping[str, str]]) -> Rows:
    return {file: dict(cells) for file, cells in stored.items()}


def _merge_rows(
    table: TableFile,
    rows: Rows,
    base_rows: Rows,
    is_obsolete: Callable[[Cells], bool],
    restored_file: str | None,
) -> bool:
    """Patches `table.grid` with the diff from `base_rows` to `rows`; returns whether it changed."""
    original_grid = [[*row] for row in table.grid]
    base_columns = {column for cells in base_rows.values() for column in cells}
    files_by_key = {to_file_key(file): file for file in rows}
    listed_files, merged_rows = set(), []

    def set_cell(row: list[str], column: str, value: str) -> None:
        if (
            column not in table.grid_columns and column not in base_columns
        ):  # else the user deleted it
            header = table.grid[table.header_index]
            table.grid_columns += [""] * (max(map(len, table.grid)) - len(table.grid_columns))
            header += [""] * (len(table.grid_columns) - len(header)) + [column]
            table.grid_columns.append(column)
        if column in table.grid_columns:
            row += [""] * (len(table.grid_columns) - len(row))
            row[table.grid_columns.index(column)] = value

    for row in table.grid[table.header_index + 1 :]:
        cells = dict.fromkeys(table.grid_columns, "")
        cells |= zip(table.grid_columns, map(str.strip, row), strict=False)
        if is_obsolete(cells):
            continue
        merged_rows.append(row)
        file = files_by_key.get(to_file_key(cells["file"]), "")
        listed_files.add(file)
        if file in base_rows and file in rows:
            for column in {**base_rows[file], **rows[file]}:
                old_value, new_value = base_rows[file].get(column, ""), rows[file].get(column, "")
                if old_value != new_value and cells.get(column, "") == old_value:
                    set_cell(row, column, new_value)
    for file, cells in rows.items():
        if file not in listed_files and (file not in base_rows or file == restored_file):
            merged_rows.append(row := [])
            for column, value in {"file": file, **cells}.items():
                set_cell(row, column, value)
    table.grid[table.header_index + 1 :] = merged_rows
    if is_changed := table.grid != original_grid:
        for row in filter(any, merged_rows):
            row += [""] * (len(table.grid_columns) - len(row))
    return is_changed
