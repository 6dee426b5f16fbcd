"""Reads and writes manifests: tables with one row per clip, giving its audio and metadata."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from yeanay._core import Error
from yeanay.audio import Excerpt
from yeanay.audio.discovery import list_recordings
from yeanay.base.text import normalize_column, normalize_keyword
from yeanay.base.validation import FilePath, as_list, as_path, check_type
from yeanay.corpus.excerpts import resolve_excerpts
from yeanay.corpus.tables import TableFile, read_table, write_records

_EMOTIONS_BY_LABEL = {
    "positive": ("happiness", "motherese"),
    "negative": ("anger", "angry", "disgust", "sadness"),
    "neutral": ("calm",),
}


def map_emotion_to_label(emotion: str) -> str:
    """Returns the feedback label of `emotion`: "positive", "negative", "neutral" or ""."""
    return next(
        (label for label, emotions in _EMOTIONS_BY_LABEL.items() if emotion in (label, *emotions)),
        "",
    )


@dataclass(frozen=True)
class Row:
    """One clip of a manifest. `row["Speaker"]` returns a cell as text, ignoring the name's case.

    Attributes:
        number: The 1-based row number that a spreadsheet shows.
        audio: The file, and the time range within it.
        label: The label, or "" if the manifest was read with `label=None`.
        cells: Every cell by lower-case column name. `file` is the path as written.
    """

    number: int
    audio: Excerpt
    label: str
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells[normalize_column(column)]

    def get(self, column: str, default: str = "") -> str:
        """Returns the cell of `column`, or `default` if there is no such column."""
        return self.cells.get(normalize_column(column), default)


@dataclass(frozen=True)
class Manifest:
    """A validated manifest. Iterating over it yields its rows.

    Attributes:
        path: The file or directory that was read.
        columns: The column names in lower case.
        rows: At least one row.
        unlabelled_count: The number of rows that were skipped because their label is empty.
    """

    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    unlabelled_count: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    @property
    def files(self) -> set[FilePath]:
        """The paths of the manifest and of its recordings."""
        return {self.path, *(row.audio.path for row in self.rows)}

    @property
    def clips(self) -> list[Excerpt]:
        """The audio of each row."""
        return [row.audio for row in self.rows]

    @property
    def labels(self) -> list[str]:
        """The label of each row."""
        return [row.label for row in self.rows]

    @property
    def speakers(self) -> list[str] | None:
        """The speaker of each row, or None if no row has one."""
        speakers = [row.get("speaker") for row in self.rows]
        return speakers if any(speakers) else None

    def has_column(self, column: str) -> bool:
        """Returns whether `column` exists, ignoring letter case."""
        return normalize_column(column) in self.columns

    def column(self, name: str) -> list[str]:
        """Returns the cell of each row in the column `name`.

        Raises:
            Error: There is no such column.
        """
        if not self.has_column(name):
            raise Error(f"{self.path} has no column {name!r}; it has {', '.join(self.columns)}")
        return [row[name] for row in self.rows]


def make_single_speaker_manifest(files: Sequence[Path]) -> Manifest:
    """Returns an unlabelled manifest of `files`, all with the same speaker."""
    rows = (
        Row(row_number, Excerpt(path), "", {"file": str(path), "speaker": "speaker"})
        for row_number, path in enumerate(files, 1)
    )
    return Manifest(files[0], ("file",), tuple(rows))


def read_manifest(
    path: FilePath,
    label: str | None = "label",
    required: Iterable[str] = (),
    where: Mapping[str, str] | None = None,
) -> Manifest:
    """Reads and validates a manifest.

    Labels or speakers that differ only in letter case, character width or a final full stop get
    their most frequent spelling. Positive, negative and neutral are always in lower case.

    Args:
        path: A CSV, TSV or xlsx file, a directory that contains manifest.csv, or a directory with
            one subdirectory of recordings per label.
        label: The name of the label column, or None if no label is needed. Rows with an empty
            label are skipped.
        required: Columns that must be non-empty in every selected row.
        where: Selects only the rows with these values, as in `{"split": "train"}`.

    Returns:
        The selected rows.

    Raises:
        Error: A column is missing, no row is selected, or a selected row has a missing audio file,
            invalid times or an empty required cell. One error lists all invalid rows.
    """
    check_type(label, str | None, "label", "a column name or None")
    check_type(where, Mapping | None, "where", 'a dict, as in {"split": "train"}')
    for name, value in (where or {}).items():
        check_type(value, str, f"where[{name!r}]", 'a string as in the table, such as "3" or "03"')
    label = None if label is None else normalize_column(label)
    required = [
        normalize_column(name) for name in as_list(required, str, "required", "column names")
    ]
    filters = {normalize_column(name): value for name, value in (where or {}).items()}
    columns = list(dict.fromkeys(["file", *filter(None, [label]), *required, *filters]))
    table, directory = _load_table(as_path(path), label or "label", columns)
    for name, value in filters.items():
        _filter_rows(table, name, value)
    row_count = len(table.rows)
    if label:
        table.rows = {row_number: row for row_number, row in table.rows.items() if row[label]}
        _normalize_spellings(table, label, _EMOTIONS_BY_LABEL)
    if "speaker" in table.columns:
        _normalize_spellings(table, "speaker")
    for row_number, cells in table.rows.items():
        table.problems += [(row_number, f"no {name}") for name in required if not cells[name]]
    rows = [
        Row(
            row_number,
            audio,
            table.rows[row_number][label] if label else "",
            table.rows[row_number],
        )
        for row_number, audio in resolve_excerpts(table, directory).items()
    ]
    table.raise_problems()
    if not rows:
        raise Error(
            f"{table.path} has no rows" + (f" with a value in {label!r}" if row_count else "")
        )
    return Manifest(table.path, tuple(table.columns), tuple(rows), row_count - len(rows))


def _load_table(path: Path, label: str, columns: Sequence[str]) -> tuple[TableFile, Path]:
    """Returns the table, and the directory that its paths are relative to."""
    if os.path.isfile(path / "manifest.csv"):  # noqa: PTH113 - Path.is_file can raise
        path /= "manifest.csv"
    if not os.path.isdir(path):  # noqa: PTH112
        return read_table(path, columns), path.parent
    table = TableFile(path, ["file", label])
    if missing := [name for name in columns if name not in table.columns]:
        raise Error(f"{path} is a directory, which gives no {', '.join(missing)}: use a manifest")
    for subdirectory in sorted(path.glob("[!.]*")):
        for file in list_recordings(subdirectory) if subdirectory.name != "__MACOSX" else ():
            cells = {"file": file.relative_to(path).as_posix(), label: subdirectory.name}
            table.rows[len(table.rows) + 1] = cells
    if not table.rows:
        raise Error(f"{path} holds neither a manifest.csv nor a directory of recordings per label")
    return table, path


def _filter_rows(table: TableFile, column: str, value: str) -> None:
    selected = {
        row_number: row
        for row_number, row in table.rows.items()
        if normalize_keyword(row[column]) == normalize_keyword(value)
    }
    if table.rows and not selected:
        values = sorted({row[column] for row in table.rows.values()})[:10]
        raise Error(f"{table.path} has no row whose {column} is {value!r}; it has {values}")
    table.rows = selected


def _normalize_spellings(table: TableFile, column: str, keywords: Iterable[str] = ()) -> None:
    spellings = choose_canonical_spellings([row[column] for row in table.rows.values()], keywords)
    for row in table.rows.values():
        row[column] = spellings[row[column]]


def choose_canonical_spellings(
    texts: Iterable[str], keywords: Iterable[str] = ()
) -> dict[str, str]:
    """Maps `texts` that differ only in case, Unicode form or a final full stop to one spelling.

    A matching item of `keywords` takes precedence, then the most frequent spelling. Ties go to the
    NFKC form, which keyboards produce.
    """
    counts = Counter(texts)
    ranked = sorted(
        counts, key=lambda text: (-counts[text], not unicodedata.is_normalized("NFKC", text))
    )
    spellings = {normalize_keyword(keyword): keyword for keyword in keywords}
    # `or text` keeps a lone full stop distinct from an empty cell.
    return {text: spellings.setdefault(normalize_keyword(text) or text, text) for text in ranked}


def write_manifest(path: FilePath, rows: Iterable[Mapping[str, object]]) -> None:
    """Writes a table that `read_manifest` reads.

    Args:
        path: The output file: CSV, TSV or xlsx, by its suffix.
        rows: The cells of each row by column name. `file` is an absolute path, a path relative to
            the working directory, or an `Excerpt`, which also sets `start` and `end`. It is written
            relative to the manifest.

    Raises:
        Error: `rows` is empty, a row has no `file`, or the file cannot be written.
    """
    records = []
    for row in as_list(rows, Mapping, "rows", 'dicts, as in {"file": "a.wav"}'):
        audio = row.get("file")
        audio = audio if isinstance(audio, Excerpt) else Excerpt(as_path(audio, "a row's file"))
        record: dict[str, object] = {"file": get_relative_path(audio.path, path)}
        if audio.start or audio.end is not None:
            record["start"] = round(audio.start, 6)
            record["end"] = audio.end and round(audio.end, 6)
        records.append(record | {name: cell for name, cell in row.items() if name not in record})
    if not records:
        raise Error(f"there are no rows to write to {path}")
    write_records(path, records)


def get_relative_path(recording: FilePath, manifest: FilePath) -> str:
    """Returns the POSIX path of `recording` relative to `manifest`; absolute on another drive."""
    directory = as_path(manifest).parent.resolve()
    file = as_path(recording, "recording").parent.resolve() / Path(recording).name
    if file.drive != directory.drive:
        return file.as_posix()
    return Path(os.path.relpath(file, directory)).as_posix()
