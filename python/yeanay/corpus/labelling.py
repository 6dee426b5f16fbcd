"""The pipeline of `yeanay labels`: from raters' labels to a manifest of turns and a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from yeanay._core import Error
from yeanay.base.files import make_directory
from yeanay.base.table import Table
from yeanay.base.validation import FilePath
from yeanay.corpus.agreement import read_weights
from yeanay.corpus.label_report import LabelReport, build_label_report
from yeanay.corpus.manifest import write_manifest
from yeanay.corpus.ratings import RatedItem, add_recording_metadata
from yeanay.corpus.tables import write_table
from yeanay.corpus.turns import (
    LabellingOptions,
    Turn,
    apply_majority_vote,
    get_default_classes,
    read_classes,
    read_stop_words,
    split_turns,
)


@dataclass(frozen=True)
class Labelling:
    """The result of `label_turns`. `turns` includes the turns that have no label."""

    classes: Sequence[str]
    turns: Sequence[Turn]
    report: LabelReport

    @property
    def table_files(self) -> dict[str, Table]:
        """The tables of the report, by the file name that `write_tables` uses."""
        return {f"{name}.csv": table for name, table in self.report.tables.items()}

    def write_turns(self, path: FilePath) -> None:
        """Writes the labelled turns as a manifest. Raises `Error` if there are none."""
        if not self.report.turns:
            raise Error(f"no turn has a majority for any of {', '.join(self.classes)}")
        write_manifest(path, (turn.cells for turn in self.turns if turn.emotion))

    def write_tables(self, output_directory: Path) -> None:
        """Writes each table of the report as CSV."""
        make_directory(output_directory)
        for name, table in self.table_files.items():
            write_table(output_directory / name, table.columns, table.rows)


def label_turns(
    items: Sequence[RatedItem],
    *,
    recordings: FilePath | None,
    classes: FilePath | None,
    stop_words: FilePath | None,
    weights: FilePath | None,
    majority: int | None,
    downsample: int | None,
    pause_seconds: float,
    group: str | None,
    seed: int,
) -> Labelling:
    """Finds each word's majority label, splits the words into turns, and measures agreement.

    Args:
        items: The result of `read_ratings`.
        recordings: A manifest with the metadata of each recording.
        classes: A table for `read_classes`, which replaces the default cover classes.
        stop_words: A file for `read_stop_words`.
        weights: A table for `read_weights`.
        majority: `LabellingOptions.min_votes`.
        downsample: `LabellingOptions.max_words_per_class`.
        pause_seconds: As in `LabellingOptions`.
        group: As in `build_label_report`.
        seed: As in `LabellingOptions`.
    """
    if recordings:
        items = add_recording_metadata(items, recordings)
    options = LabellingOptions(
        classes=read_classes(classes) if classes else get_default_classes(items),
        min_votes=majority,
        max_words_per_class=downsample,
        pause_seconds=pause_seconds,
        stop_words=read_stop_words(stop_words) if stop_words else (),
        seed=seed,
    )
    turns = split_turns(apply_majority_vote(items, options), options)
    costs = read_weights(weights, options.class_names) if weights else None
    report = build_label_report(turns, options.class_names, group, costs)
    return Labelling(options.class_names, turns, report)
