"""Reads manifests into a `Corpus`: the clips, labels and speakers that a study runs on."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from yeanay._core import Error
from yeanay.base.files import raise_problems
from yeanay.base.text import normalize_column, summarize_names
from yeanay.base.validation import FilePath, check_type
from yeanay.corpus.manifest import Manifest, Row, read_manifest
from yeanay.listening.labeled_clips import sort_labels, validate_label
from yeanay.study.arguments import as_tuple
from yeanay.study.columns import Column, Indices, encode_values, match_values, normalize_case
from yeanay.study.numeric_columns import read_numbers
from yeanay.study.paths import derive_corpus_names, shorten_paths

_FEEDBACK_LABELS = {"positive", "negative"}


@dataclass(frozen=True)
class Selection:
    """Which manifest rows a study uses, and how their columns map to labels and speakers.

    If the labels include "positive" and "negative", or `positive` or `negative` is given, rows with
    other labels are excluded unless `all_labels` is set.

    Attributes:
        label: The column of labels.
        positive: The labels that count as "positive".
        negative: The labels that count as "negative".
        all_labels: Whether to keep the other labels as well.
        speaker: The column of speaker names.
        where: The allowed values by column. A row is used only if it matches in every column.
        targets: Numeric columns for `regression`. With targets, labels are not read.

    Raises:
        Error: A value has the wrong type.
    """

    label: str = "label"
    positive: Sequence[str] = ()
    negative: Sequence[str] = ()
    all_labels: bool = False
    speaker: str = "speaker"
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    targets: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_type(self.label, str, "label", "a column name")
        check_type(self.speaker, str, "speaker", "a column name")
        check_type(self.where, Mapping, "where", "a mapping such as {'split': ['train']}")
        for name in ("positive", "negative", "targets"):
            object.__setattr__(self, name, as_tuple(getattr(self, name), str, name, "strings"))
        where = {
            name: as_tuple(self.where[name], str, f"where[{name!r}]", "strings, such as ['3']")
            for name in as_tuple(list(self.where), str, "the keys of where", "column names")
        }
        object.__setattr__(self, "where", where)


@dataclass(frozen=True)
class Corpus:
    """The selected rows of one or more manifests. Create one with `read_corpus`.

    A speaker name that occurs in several manifests denotes one speaker.

    Attributes:
        rows: The manifest rows, one for each clip.
        manifests: The path of each row's manifest.
        labels: The distinct label names; empty if there are regression targets.
        label_ids: Each row's index into `labels`.
        selection: The selection that produced this corpus.
        excluded_count: The number of rows that were excluded for an unused or missing label.
        targets: The regression targets, of shape (rows, `selection.targets`).
    """

    rows: Sequence[Row]
    manifests: Sequence[Path]
    labels: Sequence[str]
    label_ids: Indices
    selection: Selection
    excluded_count: int
    targets: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.rows)

    def has_column(self, name: str) -> bool:
        """Returns whether any row has a value in the column."""
        return any(row.get(name) for row in self.rows)

    def get_column(self, name: str) -> Column:
        """Returns each row's value, with differences in letter case removed.

        In the column `corpus`, an empty cell defaults to the name of the row's manifest.

        Raises:
            Error: No row has a value in the column.
        """
        if normalize_column(name) == "corpus":
            corpus_names = derive_corpus_names(self.manifests)
            pairs = zip(self.rows, self.manifests, strict=True)
            return normalize_case([row.get(name) or corpus_names[path] for row, path in pairs])
        if not self.has_column(name):
            names = dict.fromkeys(key for row in self.rows for key in row.cells if row.cells[key])
            raise Error(f"no clip has a value for {name!r}; the columns are {', '.join(names)}")
        return normalize_case([row.get(name) for row in self.rows])

    def require_column(self, name: str) -> Column:
        """Returns `get_column(name)`, and raises `Error` if any cell is empty."""
        return self._require_values(self.get_column(name), name)

    def _require_values(self, cells: Column, name: str) -> Column:
        if len(empty := np.flatnonzero(cells == "")):
            locations = summarize_names(map(self.format_location, empty))
            raise Error(f"column {name!r} is empty for {locations}")
        return cells

    @property
    def has_speakers(self) -> bool:
        """Whether any row names its speaker."""
        return self.has_column(self.selection.speaker)

    @cached_property
    def has_excerpts(self) -> bool:
        """Whether any row has a start or end time."""
        return any(row.audio.start or row.audio.end for row in self.rows)

    @cached_property
    def manifests_without_speakers(self) -> list[Path]:
        """The manifests in which no row names a speaker."""
        pairs = zip(self.manifests, self.rows, strict=True)
        with_speakers = {path for path, row in pairs if row.get(self.selection.speaker)}
        return [path for path in self.manifest_names if path not in with_speakers]

    @cached_property
    def speakers(self) -> Column:
        """Each row's speaker name.

        A manifest without speaker names counts as one speaker. If no manifest has any, each value
        of the `fold` column counts as one speaker, or else the entire corpus does.
        """
        name = self.selection.speaker
        if self.has_speakers and self.manifests_without_speakers:
            placeholders = [f"all of {self.manifest_names[path]}" for path in self.manifests]
            is_unnamed = [path in self.manifests_without_speakers for path in self.manifests]
            cells = np.where(is_unnamed, placeholders, self.get_column(name))
            return self._require_values(cells, name)
        if self.has_speakers or normalize_column(name) != "speaker":
            return self.require_column(name)
        if self.has_column("fold"):
            return "fold " + self.require_column("fold")
        return normalize_case(["all"] * len(self))

    @cached_property
    def speaker_ids(self) -> Indices:
        """Each row's speaker as an integer, counted from 0."""
        return encode_values(self.speakers)

    @property
    def speaker_count(self) -> int:
        """The number of distinct speakers."""
        return int(self.speaker_ids.max()) + 1

    @cached_property
    def manifest_names(self) -> dict[Path, str]:
        """The shortened path of each distinct manifest, for reports."""
        paths = list(dict.fromkeys(self.manifests))
        return dict(zip(paths, shorten_paths(paths), strict=True))

    @cached_property
    def file_names(self) -> list[str]:
        """The shortened path of each row's audio file, for reports."""
        return shorten_paths([row["file"] for row in self.rows])

    def format_location(self, index: int | np.intp) -> str:
        """Returns the file, manifest and row number of a clip, for messages."""
        manifest = self.manifest_names[self.manifests[int(index)]]
        return f"{self.file_names[index]} ({manifest}, row {self.rows[int(index)].number})"

    def shuffle_labels(self, seed: int) -> "Corpus":
        """Returns a copy whose labels and targets are permuted across the rows."""
        order = np.random.default_rng(seed).permutation(len(self))
        return replace(self, label_ids=self.label_ids[order], targets=self.targets[order])

    def select_rows(self, indices: Indices) -> "Corpus":
        """Returns a copy with only these rows and their labels. The rest count as excluded."""
        present_ids, label_ids = np.unique(self.label_ids[indices], return_inverse=True)
        return Corpus(
            [self.rows[index] for index in indices],
            [self.manifests[index] for index in indices],
            [self.labels[label_id] for label_id in present_ids.tolist() if self.labels],
            label_ids,
            self.selection,
            self.excluded_count + len(self) - len(indices),
            self.targets[indices],
        )


def read_corpus(
    manifests: FilePath | Manifest | Iterable[FilePath | Manifest],
    selection: Selection | None = None,
) -> Corpus:
    """Reads the clips for a study.

    Args:
        manifests: One or more paths or `Manifest`s. A `Manifest` keeps the label column that it
            was read with.
        selection: Which rows to use, and how to label them. The default is `Selection()`.

    Returns:
        The selected rows of all manifests.

    Raises:
        Error: A manifest is invalid or repeated, the selection names a column or value that does
            not occur, or fewer than two labels (or target values) remain.
    """
    check_type(selection, Selection | None, "selection", "a Selection")
    selection = selection or Selection()
    label_column = None if selection.targets else selection.label
    loaded = [
        source if isinstance(source, Manifest) else read_manifest(source, label_column)
        for source in as_tuple(manifests, str | os.PathLike | Manifest, "manifests", "paths")
    ]
    if not loaded or len({manifest.path.resolve() for manifest in loaded}) < len(loaded):
        paths = [os.fspath(manifest.path) for manifest in loaded]
        raise Error(f"manifests must be non-empty and without duplicates, got {paths}")
    rows = [row for manifest in loaded for row in manifest]
    row_manifests = [manifest.path for manifest in loaded for _ in manifest]
    label_ids, targets = np.zeros(len(rows), np.intp), np.zeros((len(rows), 0))
    corpus = Corpus(rows, row_manifests, (), label_ids, selection, 0, targets)
    is_selected = np.ones(len(rows), bool)
    for name, values in selection.where.items():
        is_selected &= match_values(corpus.get_column(name), values, name)
    if not is_selected.any():
        raise Error(f"no row matches every --where filter: {selection.where}")
    corpus = corpus if selection.targets else _assign_labels(corpus)
    unlabeled_count = sum(manifest.unlabelled_count for manifest in loaded)
    corpus = corpus.select_rows(np.flatnonzero(is_selected))
    corpus = replace(corpus, excluded_count=unlabeled_count)
    return _read_targets(corpus) if selection.targets else _drop_unlabeled_rows(corpus)


def check_corpus(corpus: Corpus, needs_targets: bool = False) -> None:
    """Raises `Error` unless `corpus` is a `Corpus` that has targets exactly if they are needed."""
    check_type(corpus, Corpus, "corpus", "a Corpus from read_corpus(manifest)")
    if needs_targets != bool(corpus.selection.targets):
        raise Error(
            f"this study needs a corpus that is read {'with' if needs_targets else 'without'} "
            f"Selection(targets=...), got targets={list(corpus.selection.targets)}"
        )


def _assign_labels(corpus: Corpus) -> Corpus:
    """Sets `labels` and `label_ids`. A row to be excluded gets the empty label."""
    row_labels = _map_labels(normalize_case([row.label for row in corpus.rows]), corpus.selection)
    labels = sort_labels(row_labels)
    ids = {label: index for index, label in enumerate(labels)}
    return replace(corpus, labels=labels, label_ids=np.array([ids[label] for label in row_labels]))


def _drop_unlabeled_rows(corpus: Corpus) -> Corpus:
    labels = [validate_label(label) for label in corpus.labels if label]
    if len(labels) < 2:
        raise Error(
            f"a study needs at least two labels in column {corpus.selection.label!r}, got {labels}"
        )
    has_label = [corpus.labels[label_id] != "" for label_id in corpus.label_ids]
    return corpus.select_rows(np.flatnonzero(has_label))


def _read_targets(corpus: Corpus) -> Corpus:
    """Parses the target columns, and drops the rows that lack a value for any of them."""
    columns = []
    for name in corpus.selection.targets:
        values, problems = read_numbers(list(corpus.get_column(name)))
        messages = [
            f"{corpus.format_location(index)}: {problem}" for index, problem in problems.items()
        ]
        raise_problems(f"the column {name!r}", messages)
        columns.append(values)
    targets = np.column_stack(columns)
    complete_rows = np.flatnonzero(np.isfinite(targets).all(axis=1))
    for name, values in zip(corpus.selection.targets, targets[complete_rows].T, strict=True):
        if len(set(values)) < 2:
            raise Error(
                f"target {name!r} does not vary over the {len(complete_rows)} rows that have a "
                "value for every target"
            )
    return replace(corpus, targets=targets).select_rows(complete_rows)


def _map_labels(labels: Column, selection: Selection) -> Column:
    """Applies `selection.positive` and `selection.negative`. Excluded rows get the empty label."""
    if not (selection.positive or selection.negative or _FEEDBACK_LABELS.issubset(labels)):
        return labels
    is_positive = match_values(labels, selection.positive or ["positive"], selection.label)
    is_negative = match_values(labels, selection.negative or ["negative"], selection.label)
    if (is_both := is_positive & is_negative).any():
        raise Error(f"label {labels[is_both][0]!r} cannot be both positive and negative")
    others = labels if selection.all_labels else ""
    mapped = np.where(is_positive, "positive", np.where(is_negative, "negative", others))
    return mapped.astype(object)
