"""Word error rate, computed as by NIST's sclite."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass

from yeanay import _core
from yeanay._core import Error
from yeanay.asr.text import resolve_spelling, tokenize
from yeanay.base.text import make_natural_sort_key, normalize_word
from yeanay.base.validation import as_list


@dataclass(frozen=True)
class Score:
    """Error counts, which can be summed with `+`.

    Attributes:
        words: The number of reference words or characters.
        substitutions: The number of reference words that were replaced.
        deletions: The number of reference words that were omitted.
        insertions: The number of extra words in the hypotheses.
    """

    words: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def errors(self) -> int:
        """The sum of substitutions, deletions and insertions."""
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        """The word error rate in percent. Raises `Error` if the references have no words."""
        if not self.words:
            raise Error("the references have no words, so there is no error rate")
        return 100 * self.errors / self.words

    @property
    def accuracy(self) -> float:
        """Word accuracy in percent, which is negative if there are more errors than words."""
        return 100 - self.wer

    def as_dict(self) -> dict[str, float]:
        """Returns the counts, `wer` and `accuracy` by name."""
        return {"wer": self.wer, "accuracy": self.accuracy, **asdict(self)}


def score(
    references: str | Sequence[str], hypotheses: str | Sequence[str], unit: str = "word"
) -> Score:
    """Counts the errors of hypotheses against references, ignoring case and punctuation.

    Args:
        references: The correct text, or a list of texts.
        hypotheses: One recognised text per reference.
        unit: "word" or "character".

    Returns:
        The counts, summed over all texts.

    Raises:
        Error: If the lists differ in length, or `unit` is invalid.
    """
    references, hypotheses = (
        as_list([texts] if isinstance(texts, str) else texts, str, name, "texts")
        for texts, name in [(references, "references"), (hypotheses, "hypotheses")]
    )
    if len(references) != len(hypotheses):
        raise Error(f"there are {len(references)} references but {len(hypotheses)} hypotheses")
    token_ids: dict[str, int] = {}
    total = Score()
    for pair in zip(references, hypotheses, strict=True):
        words = [tokenize(text, unit) for text in pair]
        keys = [set(map(normalize_word, tokens)) for tokens in words]
        # Turkish dotless i, in either text
        dotless = {key for key_set in keys for key in key_set if "\u0131" in key}
        reference, hypothesis = (
            [
                token_ids.setdefault(
                    normalize_word(resolve_spelling(word, other_keys)), len(token_ids)
                )
                for word in tokens
            ]
            for tokens, other_keys in zip(
                words, [key_set | dotless for key_set in keys[::-1]], strict=True
            )
        )
        total += Score(len(reference), *_core.count_edits(reference, hypothesis))
    return total


def score_by(
    groups: Sequence[str], references: Sequence[str], hypotheses: Sequence[str], unit: str
) -> dict[str, Score]:
    """Returns the score of each group that has reference words, in natural sort order."""
    scores = dict.fromkeys(sorted(set(groups), key=make_natural_sort_key), Score())
    for group, reference, hypothesis in zip(groups, references, hypotheses, strict=True):
        scores[group] += score(reference, hypothesis, unit)
    return {group: counts for group, counts in scores.items() if counts.words}
