"""Resolves each row of a table to an excerpt of an audio file."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from yeanay.audio import Excerpt
from yeanay.corpus.paths import PathResolver
from yeanay.corpus.span_validation import SpanValidator
from yeanay.corpus.tables import TableFile
from yeanay.corpus.times import TimeRange, find_time_columns, read_times


def resolve_excerpts(table: TableFile, directory: Path) -> dict[int, Excerpt]:
    """Returns the excerpts by row number, and adds the invalid rows to `table.problems`.

    The paths in the column `file` are relative to `directory`.
    """
    find_file = cache(
        PathResolver(directory, table.get_column_cells("file") if table.grid else ()).find
    )
    files = {}
    for row_number, cells in table.rows.items():
        if file := find_file(cells["file"]):
            files[row_number] = file
        else:
            problem = f"{cells['file']} was not found" if cells["file"] else "no file"
            table.problems.append((row_number, problem))
    (time_ranges, problems), validator = read_times(table), SpanValidator()
    time_columns = [column.name for column in find_time_columns(table).values()]
    are_aliases = not {"start", "end"}.issuperset(time_columns)
    for row_number, (start, end) in time_ranges.items():
        if end is not None and end <= start:
            problems[row_number] = f"the end, {end:g} s, is not after the start, {start:g} s"
        elif row_number in files and (
            problem := validator.describe_overrun(files[row_number], start, end)
        ):
            source = f" (by {' and '.join(time_columns)})" if are_aliases else ""
            problems[row_number] = problem + source
    if problems and are_aliases and _is_metadata(time_columns, files, time_ranges, validator):
        return {row_number: Excerpt(file) for row_number, file in files.items()}
    table.problems += problems.items()
    return {
        row_number: Excerpt(file, *time_ranges[row_number])
        for row_number, file in files.items()
        if row_number not in problems
    }


def _is_metadata(
    time_columns: list[str],
    files: Mapping[int, Path],
    time_ranges: Mapping[int, TimeRange],
    validator: SpanValidator,
) -> bool:
    """Returns whether time columns that do not fit the files are metadata, not excerpts.

    This requires one row per file, and either a single column, such as the time of day, or ranges
    as long as the files: their positions in a source recording, as in MELD and IEMOCAP.
    """
    if len(set(files.values())) < len(files):
        return False
    spans = [(file, *time_ranges.get(row_number, (0, None))) for row_number, file in files.items()]
    return len(time_columns) == 1 or all(
        end and validator.has_duration(file, end - start) for file, start, end in spans
    )
