"""Reads the labels that several raters gave to each word or clip."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from yeanay._core import Error
from yeanay.audio import Excerpt
from yeanay.base.text import normalize_column, normalize_keyword, normalize_name
from yeanay.base.validation import FilePath, as_list, as_path
from yeanay.corpus.annotations import TABLE_SUFFIXES
from yeanay.corpus.excerpts import resolve_excerpts
from yeanay.corpus.manifest import choose_canonical_spellings, read_manifest
from yeanay.corpus.recordings import (
    AnnotatedRecording,
    find_label_at_midpoint,
    read_annotated_recordings,
)
from yeanay.corpus.tables import TableFile, read_table
from yeanay.corpus.times import find_time_columns
from yeanay.corpus.vote_columns import find_vote_columns, parse_vote_count

NEUTRAL = "neutral"  # the label of a word that a rater left unlabelled

_WORD_COLUMNS = ("file", "word", "rater", "label")
_MAX_OVERLAP_SECONDS = 0.02


@dataclass(frozen=True)
class RatedItem:
    """A word or a clip, with its votes.

    Attributes:
        audio: The file, and the time range within it.
        word: The word, or "" for a clip.
        votes: The number of votes for each lower-case label.
        rater_count: The number of raters who could have voted.
        cells: Metadata by column name, such as `speaker` and `school`.
    """

    audio: Excerpt
    word: str
    votes: Counter[str]
    rater_count: int
    cells: Mapping[str, str] = field(default_factory=dict)


def read_ratings(
    source: Path,
    audio: Path | None = None,
    word_tier: str = "words",
    raters: Sequence[str] = (),
    vote_columns: Sequence[str] = (),
) -> list[RatedItem]:
    """Reads ratings of words or clips.

    Args:
        source: A table with the columns file, start, end, word, rater and label; a table with the
            column file and one column of vote counts per label; or a TextGrid or ELAN file, or a
            directory of them, with a word tier and one tier per rater.
        audio: The directory of the recordings. The default is the directory of `source`.
        word_tier: The name of the word tier.
        raters: The raters to use. The default is all of them.
        vote_columns: The columns of vote counts. By default they are detected.

    Raises:
        Error: There are no ratings, or they are malformed or inconsistent.
    """
    source, audio = as_path(source, "source"), None if audio is None else as_path(audio, "audio")
    raters = as_list(raters, str, "raters", "names")
    vote_columns = as_list(vote_columns, str, "vote_columns", "names")
    if source.suffix.lower() not in TABLE_SUFFIXES:
        items = [
            item
            for annotated in read_annotated_recordings(source, audio)
            for item in _iter_tier_ratings(annotated, word_tier, raters)
        ]
    else:
        table, directory = read_table(source, ["file"]), audio or source.parent
        if {"word", "rater", "label"}.isdisjoint(table.columns):
            items = _parse_vote_counts(table, directory, vote_columns)
        else:
            items = _parse_word_rows(read_table(source, _WORD_COLUMNS), directory, raters)
    if not items:
        raise Error(f"{source} holds no ratings")
    return _normalize_metadata(items)


def _normalize_metadata(items: list[RatedItem]) -> list[RatedItem]:
    """Gives values that differ only in letter case one spelling, in every column except `text`."""
    spellings = {
        name: choose_canonical_spellings(item.cells.get(name, "") for item in items)
        for name in {name for item in items for name in item.cells} - {"text"}
    }

    def normalize_cells(cells: Mapping[str, str]) -> dict[str, str]:
        return {name: spellings.get(name, {}).get(cell, cell) for name, cell in cells.items()}

    return [replace(item, cells=normalize_cells(item.cells)) for item in items]


def _iter_tier_ratings(
    annotated: AnnotatedRecording, word_tier: str, raters: Sequence[str]
) -> Iterator[RatedItem]:
    words = annotated.get_tier(word_tier)
    names = raters or [name for name, tier in annotated.tiers.items() if tier is not words]
    if not names:
        raise Error(f"{annotated.source} has no rater tier, only the word tier {word_tier!r}")
    tiers = [annotated.get_tier(name) for name in names]
    for name, tier in zip(names, tiers, strict=True):
        if tier and all(span.start == span.end for span in tier):
            raise Error(
                f"{annotated.source}: the tier {name!r} holds points, but a rater tier must hold "
                "intervals; to ignore it, name the rater tiers with --rater"
            )
    for word in words:
        if word.label and word.start < word.end:
            labels = (find_label_at_midpoint(tier, word) for tier in tiers)
            votes = Counter(normalize_column(label) or NEUTRAL for label in labels)
            audio = Excerpt(annotated.recording, word.start, word.end)
            yield RatedItem(audio, word.label, votes, len(tiers), {"speaker": word.speaker})


def _parse_vote_counts(
    table: TableFile, directory: Path, vote_columns: Sequence[str]
) -> list[RatedItem]:
    """Parses a table with one row per clip. The columns without votes become metadata."""
    labels, items = find_vote_columns(table, vote_columns), []
    audio_columns = _list_audio_columns(table)
    for row_number, audio in resolve_excerpts(table, directory).items():
        row = table.rows[row_number]
        if invalid := [label for label in labels if parse_vote_count(row[label]) is None]:
            problem = f"{invalid[0]} is {row[invalid[0]]!r:.80}, not a count of votes"
            table.problems.append((row_number, problem))
        else:
            votes = Counter({label: parse_vote_count(row[label]) or 0 for label in labels})
            cells = find_common_cells([row], exclude=(*audio_columns, *labels))
            items.append(RatedItem(audio, "", votes, votes.total(), cells))
    table.raise_problems()
    return items


def _list_audio_columns(table: TableFile) -> list[str]:
    return ["file", *(column.name for column in find_time_columns(table).values())]


def _parse_word_rows(table: TableFile, directory: Path, raters: Sequence[str]) -> list[RatedItem]:
    """Parses a table with one row per word and rater."""
    all_raters = {normalize_keyword(row["rater"]) for row in table.rows.values()}
    if unknown := [rater for rater in raters if normalize_keyword(rater) not in all_raters]:
        raise Error(f"{table.path} has no rater {unknown[0]!r}")
    selected_raters = set(map(normalize_keyword, raters)) or all_raters
    audio_columns, excerpts = _list_audio_columns(table), resolve_excerpts(table, directory)
    if len(audio_columns) < 3:
        raise Error(f"{table.path} needs the words' times, in columns named 'start' and 'end'")
    # Two labels from one rater for the same excerpt mean overlapping speakers, or a duplicate row.
    label_counts = Counter(
        (audio, normalize_keyword(table.rows[row_number]["rater"]))
        for row_number, audio in excerpts.items()
    )
    simultaneous = {audio for (audio, _), count in label_counts.items() if count > 1}
    # Row numbers by (excerpt, speaker), then by rater.
    rows_by_word: dict[tuple[Excerpt, str], dict[str, int]] = defaultdict(dict)
    raters_by_file = defaultdict(set)
    for row_number, audio in excerpts.items():
        row = table.rows[row_number]
        speaker = normalize_name(row.get("speaker", "")) if audio in simultaneous else ""
        rater = normalize_keyword(row["rater"])
        if missing := [name for name in (*audio_columns, "word", "rater") if not row[name]]:
            table.problems.append((row_number, f"no {', '.join(missing)}"))
        elif rater in selected_raters:
            raters_by_file[audio.path].add(rater)
            if (first := rows_by_word[audio, speaker].setdefault(rater, row_number)) != row_number:
                table.problems.append((row_number, f"this rater labelled this word in row {first}"))
    items = {}
    for (audio, _), row_numbers in rows_by_word.items():
        rows = [table.rows[row_number] for row_number in row_numbers.values()]
        first = min(row_numbers.values())
        votes = Counter(normalize_column(row["label"]) or NEUTRAL for row in rows)
        cells = find_common_cells(rows, exclude=(*audio_columns, *_WORD_COLUMNS))
        if len(speakers := {normalize_name(row.get("speaker", "")) for row in rows} - {""}) > 1:
            problem = f"the raters assign this word to different speakers: {sorted(speakers)}"
            table.problems.append((first, problem))
        items[first] = RatedItem(
            audio, rows[0]["word"], votes, len(raters_by_file[audio.path]), cells
        )
    table.problems += _find_overlaps(items)
    table.raise_problems()
    return list(items.values())


def _find_overlaps(items: Mapping[int, RatedItem]) -> Iterator[tuple[int, str]]:
    """Yields (row number, problem) for each word that overlaps its speaker's previous word."""
    row_numbers = sorted(items, key=lambda row_number: get_sort_key(items[row_number]))
    for previous_row, row_number in pairwise(row_numbers):
        pair = items[previous_row], items[row_number]
        if is_same_speaker_and_file(*pair) and measure_pause(*pair) < -_MAX_OVERLAP_SECONDS:
            problem = f"the word overlaps that in row {previous_row}"
            yield row_number, f"{problem}: all raters must use the same word times"


def get_sort_key(item: RatedItem) -> tuple[str, str, float]:
    """Returns a key that sorts items by recording, speaker and start time."""
    return str(item.audio.path), normalize_name(item.cells.get("speaker", "")), item.audio.start


def is_same_speaker_and_file(first: RatedItem, second: RatedItem) -> bool:
    """Returns whether both items are from the same speaker in the same recording."""
    return get_sort_key(first)[:2] == get_sort_key(second)[:2]


def measure_pause(first: RatedItem, second: RatedItem) -> float:
    """Returns the seconds from the end of `first` to the start of `second`."""
    return round(second.audio.start - (first.audio.end or 0), 6)


def find_common_cells(
    rows: Sequence[Mapping[str, str]], exclude: Sequence[str] = ()
) -> dict[str, str]:
    """Returns the value of each column whose non-empty cells are equal, ignoring letter case."""
    common = {}
    for name in rows[0]:
        cells = [row[name] for row in rows if row.get(name)]
        if len(set(map(normalize_name, cells))) == 1 and name not in exclude:
            common[name] = max(cells, key=cells.count)
    return common


def add_recording_metadata(items: Sequence[RatedItem], manifest: FilePath) -> list[RatedItem]:
    """Returns `items` with their recordings' metadata from `manifest`, such as speaker and school.

    Raises:
        Error: `manifest` is invalid, or has no row for a recording.
    """
    rows_by_file = defaultdict(list)
    for row in read_manifest(manifest, label=None):
        rows_by_file[Path(row.audio.path).resolve()].append(row.cells)
    metadata = {}
    for path in dict.fromkeys(item.audio.path for item in items):
        if not (rows := rows_by_file.get(Path(path).resolve())):
            raise Error(f"{manifest} has no row for {path}")
        metadata[path] = find_common_cells(
            rows, exclude=("file", "start", "end", "emotion", "label")
        )
    return [replace(item, cells={**item.cells, **metadata[item.audio.path]}) for item in items]
