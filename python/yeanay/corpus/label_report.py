"""Computes Tables 1 to 3 of Schuller et al., and inter-rater agreement, for a labelled corpus."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from yeanay._core import Error
from yeanay.base.table import Table
from yeanay.base.text import make_natural_sort_key, normalize_column, normalize_name
from yeanay.corpus.agreement import kappa
from yeanay.corpus.ratings import NEUTRAL
from yeanay.corpus.turns import Turn, Word

_NO_MAJORITY = "no majority"

_Groups = Sequence[tuple[str, list[Turn]]]  # the turns of each group; the last group is "all"


@dataclass(frozen=True)
class LabelReport:
    """The statistics that `yeanay labels` prints. The attribute names are its JSON keys.

    Attributes:
        tables: The tables by name.
        kappa: Fleiss's kappa over all words, from their votes for cover classes.
        kappa_kept: Kappa over the retained words only, as in the paper.
        turns: The number of labelled turns.
        turns_left_out: The number of turns without a label.
        spurious: (label, vote count) for the labels in no cover class, most frequent first.
    """

    tables: dict[str, Table]
    kappa: float | None
    kappa_kept: float | None
    turns: int
    turns_left_out: int
    spurious: list[tuple[str, int]]


def build_label_report(
    turns: Sequence[Turn],
    classes: Sequence[str],
    group: str | None = None,
    weights: ArrayLike | None = None,
) -> LabelReport:
    """Computes the report.

    Args:
        turns: All turns, including the unlabelled ones.
        classes: The cover classes.
        group: The column by which Tables 1 and 3 are split. The default is `school`, if present.
        weights: As in `kappa`.

    Raises:
        Error: No turn has a value for `group`.
    """
    words = [word for turn in turns for word in turn.words]
    labelled = [turn for turn in turns if turn.emotion]
    group_column = normalize_column(group or "school")
    turns_by_group: dict[str, list[Turn]] = {}
    for turn in labelled:
        turns_by_group.setdefault(str(turn.cells.get(group_column, "")), []).append(turn)
    if set(turns_by_group) == {""}:
        if group:
            raise Error(f"no turn has a value for {group!r}")
        turns_by_group = {}
    group_names = sorted(turns_by_group, key=make_natural_sort_key)
    groups = [
        *((name or "unknown", turns_by_group[name]) for name in group_names),
        ("all", labelled),
    ]
    costs = 1 - np.eye(len(classes)) if weights is None else np.asarray(weights, float)
    tables = {"votes": _tabulate_votes(words, classes), "turns": _tabulate_turns(groups, classes)}
    if words[0].item.word:
        tables["words"] = _tabulate_words(labelled, classes)
        tables["vocabulary"] = _tabulate_vocabulary(groups, classes)
    rows = [[name, *row] for name, row in zip(classes, costs.tolist(), strict=True)]
    tables["weights"] = Table("Kappa's costs of disagreement", ["class", *classes], rows)
    counts = np.array([[word.votes[name] for name in classes] for word in words])
    retained_counts = counts[[word.is_retained for word in words]]
    spurious: Counter[str] = Counter()
    for word in words:
        spurious.update(word.spurious_votes)
    return LabelReport(
        tables,
        kappa(counts, costs),
        kappa(retained_counts, costs),
        len(labelled),
        len(turns) - len(labelled),
        spurious.most_common(),
    )


def _list_majorities(words: Sequence[Word], classes: Sequence[str]) -> list[str]:
    """Returns `classes`, then the spurious majority labels, then "" for no majority."""
    return [*classes, *sorted({word.majority for word in words} - {*classes, ""}), ""]


def _tabulate_votes(words: Sequence[Word], classes: Sequence[str]) -> Table:
    counts = Counter(word.majority for word in words)
    retained_counts = Counter(word.majority for word in words if word.is_retained)
    rows: list[list[object]] = [
        [name or _NO_MAJORITY, counts[name], retained_counts[name]]
        for name in _list_majorities(words, classes)
    ]
    return Table("Majority votes", ["class", "found", "kept"], rows)


def _measure_by_class(
    turns: Sequence[Turn], classes: Sequence[str], measure: Callable[[list[Turn]], object]
) -> list[object]:
    """Applies `measure` to the turns of each class, and then to all turns."""
    subsets = [[turn for turn in turns if turn.emotion == name] for name in classes]
    return [measure(subset) for subset in [*subsets, list(turns)]]


def _compute_ratio(numerator: float, denominator: float) -> float | None:
    return round(numerator / denominator, 1) if denominator else None


def _tabulate_turns(groups: _Groups, classes: Sequence[str]) -> Table:
    all_turns = groups[-1][1]

    def compute_percentage(subset: Sequence[Turn]) -> float | None:
        return _compute_ratio(100 * len(subset), len(all_turns))

    columns = [_measure_by_class(turns, classes, len) for _, turns in groups]
    columns.append(_measure_by_class(all_turns, classes, compute_percentage))
    rows = [list(row) for row in zip([*classes, "all"], *columns, strict=True)]
    return Table("Table 1: turns", ["class", *(name for name, _ in groups), "%"], rows)


def _tabulate_words(turns: Sequence[Turn], classes: Sequence[str]) -> Table:
    def count_words(subset: Sequence[Turn], majority: str | None = None) -> int:
        return sum(majority in (None, word.majority) for turn in subset for word in turn.words)

    def compute_neutral_percentage(subset: Sequence[Turn]) -> float | None:
        return _compute_ratio(100 * count_words(subset, NEUTRAL), count_words(subset))

    def make_row(title: str, measure: Callable[[list[Turn]], object]) -> list[object]:
        return [title, *_measure_by_class(turns, classes, measure)]

    def make_majority_row(name: str) -> list[object]:
        return make_row(name or _NO_MAJORITY, lambda subset: count_words(subset, name))

    words = [word for turn in turns for word in turn.words]
    rows = [
        *map(make_majority_row, _list_majorities(words, classes)),
        make_row("words", count_words),
        make_row("turns", len),
        make_row("words a turn", lambda subset: _compute_ratio(count_words(subset), len(subset))),
        make_row("neutral words, %", compute_neutral_percentage),
    ]
    return Table("Table 2: words by their turn's class", ["word", *classes, "all"], rows)


def _tabulate_vocabulary(groups: _Groups, classes: Sequence[str]) -> Table:
    def count_word_types(turns: Sequence[Turn]) -> int:
        return len({normalize_name(word.item.word) for turn in turns for word in turn.words})

    rows = [[name, *_measure_by_class(turns, classes, count_word_types)] for name, turns in groups]
    return Table("Table 3: vocabulary", ["group", *classes, "all"], rows)
