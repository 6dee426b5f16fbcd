"""Derives labelled turns from raters' word labels, as in Schuller et al. (§2.2 and §2.3).

A cover class groups similar labels, such as angry, touchy and reprimanding. A label that belongs to
no cover class is spurious.
"""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from yeanay._core import Error
from yeanay.audio import Excerpt
from yeanay.base.files import read_text
from yeanay.base.text import normalize_column, normalize_name, normalize_word
from yeanay.base.validation import FilePath
from yeanay.corpus.agreement import find_majority
from yeanay.corpus.manifest import map_emotion_to_label
from yeanay.corpus.ratings import (
    NEUTRAL,
    RatedItem,
    find_common_cells,
    get_sort_key,
    is_same_speaker_and_file,
    measure_pause,
)
from yeanay.corpus.tables import read_table

MOTHERESE = "motherese"
# Ordered from the most marked class to the least marked. The earlier class wins a tie.
COVER_CLASSES = {
    "motherese": MOTHERESE,
    **dict.fromkeys(["angry", "touchy", "reprimanding"], "angry"),
    "emphatic": "emphatic",
    "neutral": NEUTRAL,
}
_FRAGMENT_MARKS = "-*"
_PUNCTUATION = '.,;:!?"\u201c\u201d\u201e\u2026\u00a1\u00bf'


@dataclass(frozen=True)
class LabellingOptions:
    """Options of `apply_majority_vote` and `split_turns`.

    Attributes:
        classes: The cover class of each label, in lower case.
        min_votes: The votes that a word's majority needs. The default is over half of the raters.
        max_words_per_class: Each class is randomly downsampled to this many words.
        pause_seconds: The shortest pause that ends a turn.
        stop_words: Words whose votes do not affect a turn's label.
        seed: The random seed for downsampling.
    """

    classes: Mapping[str, str] = field(default_factory=COVER_CLASSES.copy)
    min_votes: int | None = None
    max_words_per_class: int | None = None
    pause_seconds: float = 1.0
    stop_words: Collection[str] = frozenset()
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.pause_seconds < math.inf:
            raise Error(f"pause must be a positive number of seconds, got {self.pause_seconds}")

    @property
    def class_names(self) -> list[str]:
        """The distinct cover classes, in order."""
        return list(dict.fromkeys(self.classes.values()))


@dataclass(frozen=True)
class Word:
    """A rated word or clip after the majority vote.

    Attributes:
        item: The ratings.
        votes: The number of votes for each cover class.
        spurious_votes: The number of votes for each spurious label.
        majority: A cover class, a spurious label, or "" if there is no majority.
        is_retained: Whether `majority` is a cover class and downsampling selected the word.
    """

    item: RatedItem
    votes: Counter[str]
    spurious_votes: Counter[str]
    majority: str
    is_retained: bool


@dataclass(frozen=True)
class Turn:
    """Consecutive words of one speaker. `emotion` is a cover class, or "" if it is excluded."""

    words: Sequence[Word]
    emotion: str

    @property
    def cells(self) -> dict[str, object]:
        """The turn as a row for `write_manifest`."""
        first, last = self.words[0].item.audio, self.words[-1].item.audio
        metadata = find_common_cells([word.item.cells for word in self.words])
        text = " ".join(word.item.word for word in self.words)
        row: dict[str, object] = {
            "file": Excerpt(first.path, first.start, last.end),
            "speaker": metadata.get("speaker") or (text and Path(first.path).stem),
            "text": text or metadata.get("text", ""),
            "emotion": self.emotion,
            "label": map_emotion_to_label(self.emotion),
        }
        return row | {name: cell for name, cell in metadata.items() if name not in row}


def read_classes(path: FilePath) -> dict[str, str]:
    """Returns the cover class of each label, from a table with the columns `label` and `class`."""
    table = read_table(path, ["label", "class"])
    classes: dict[str, str] = {}
    for row_number, row in table.rows.items():
        label, name = normalize_column(row["label"]), normalize_column(row["class"])
        if name and classes.setdefault(label, name) != name:
            table.problems.append((row_number, f"{label!r} already belongs to {classes[label]!r}"))
    table.raise_problems()
    if not classes:
        raise Error(f"{path} has no row with a value in 'class'")
    return classes


def read_stop_words(path: FilePath) -> list[str]:
    """Reads words that are separated by whitespace, commas or semicolons, and may be quoted."""
    return re.findall(r'[^\s,;"]+', read_text(path))


def get_default_classes(items: Sequence[RatedItem]) -> dict[str, str]:
    """Returns the paper's cover classes for words, or one class per label for clips."""
    if any(item.word for item in items):
        return COVER_CLASSES.copy()
    return {label: label for item in items for label in item.votes}


def apply_majority_vote(items: Sequence[RatedItem], options: LabellingOptions) -> list[Word]:
    """Maps labels to cover classes, finds each item's majority, and downsamples each class.

    Returns:
        One word per item, sorted by recording, speaker and time.
    """
    items, class_names = sorted(items, key=get_sort_key), options.class_names
    classes = {name: name for name in class_names} | dict(options.classes)
    tallies, indices_by_majority = [], defaultdict(list)
    for index, item in enumerate(items):
        mapped_votes: Counter[str] = Counter()
        for label, count in item.votes.items():
            mapped_votes[classes.get(label, label)] += count
        majority = find_majority(mapped_votes, item.rater_count, options.min_votes)
        votes = Counter({name: mapped_votes[name] for name in class_names})
        tallies.append((votes, mapped_votes - votes, majority))
        indices_by_majority[majority].append(index)
    generator, retained = random.Random(options.seed), set()
    for indices in (indices_by_majority[name] for name in class_names):
        sample_size = min(len(indices), options.max_words_per_class or len(indices))
        retained.update(generator.sample(indices, sample_size))
    return [Word(item, *tallies[index], index in retained) for index, item in enumerate(items)]


def split_turns(words: Sequence[Word], options: LabellingOptions) -> list[Turn]:
    """Splits sorted words into turns at pauses, and labels the turns that have a retained word.

    A clip is a turn of its own, with its majority as the label.
    """
    stop_words, turns = set(map(_normalize_token, options.stop_words)), []
    for turn_words in _split_at_pauses(words, options.pause_seconds):
        votes: Counter[str] = Counter()
        for word in turn_words:
            token = _normalize_token(word.item.word)
            if token not in stop_words and token == token.strip(_FRAGMENT_MARKS):
                votes.update(word.votes)
        first = turn_words[0]
        emotion = classify_turn(votes, options.class_names) if first.item.word else first.majority
        turns.append(
            Turn(turn_words, emotion if any(word.is_retained for word in turn_words) else "")
        )
    return turns


def _normalize_token(word: str) -> str:
    """Folds letter case and apostrophes, and strips sentence punctuation."""
    return normalize_name(normalize_word(word)).strip(_PUNCTUATION)


def _split_at_pauses(words: Sequence[Word], pause_seconds: float) -> Iterator[Sequence[Word]]:
    start_index = 0
    for index in range(1, len(words)):
        previous, current = words[index - 1].item, words[index].item
        if (
            not previous.word
            or not is_same_speaker_and_file(previous, current)
            or measure_pause(previous, current) >= pause_seconds
        ):
            yield words[start_index:index]
            start_index = index
    if words:
        yield words[start_index:]


def classify_turn(votes: Counter[str], classes: Sequence[str]) -> str:
    """Returns the class of a turn from the pooled `votes` of its words, or "" without votes.

    The turn is neutral if under 30% of the votes are non-neutral. Otherwise it is motherese if at
    least half of the non-neutral votes are. Otherwise it is the most frequent other class, and the
    earlier of `classes` in a tie.
    """
    total = votes.total()
    non_neutral_count = total - votes[NEUTRAL]
    if not total:
        return ""
    if 10 * non_neutral_count < 3 * total:
        return NEUTRAL
    if 2 * votes[MOTHERESE] >= non_neutral_count:
        return MOTHERESE
    other_classes = [name for name in classes if name not in (NEUTRAL, MOTHERESE)]
    return max(other_classes, key=lambda name: votes[name])
