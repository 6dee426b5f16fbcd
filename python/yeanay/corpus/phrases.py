"""Reads a file of user-defined phrases."""

import json
import unicodedata

from yeanay._core import Error
from yeanay.base.files import read_text
from yeanay.base.text import normalize_keyword
from yeanay.base.validation import FilePath, as_path
from yeanay.corpus.tables import read_table

_FEEDBACK_LABELS = ("positive", "negative", "neutral")


def read_phrases(path: FilePath) -> dict[str, list[str]]:
    """Reads phrases for `Model.with_phrases`.

    Args:
        path: A CSV, TSV or xlsx table with the columns `label`, `phrase` and optionally `ipa`; or
            a .json file such as `{"positive": ["good dog"]}`.

    Returns:
        The phrases of each label. The lists of a label that occurs more than once are concatenated.

    Raises:
        Error: The file is unreadable or malformed, or a table lists no phrases.
    """
    is_json = as_path(path).suffix.lower() == ".json"
    phrases: dict[str, list[str]] = {}
    for raw_label, text in _read_json_entries(path) if is_json else _read_table_entries(path):
        label = unicodedata.normalize("NFKC", raw_label)
        keyword = normalize_keyword(label)
        phrases.setdefault(keyword if keyword in _FEEDBACK_LABELS else label, []).append(text)
    if not phrases and not is_json:  # in JSON, {} selects tone alone
        raise Error(f"{path} lists no phrases")
    return phrases


def _read_json_entries(path: FilePath) -> list[tuple[str, str]]:
    try:
        # A tuple of pairs keeps duplicate keys. `float`, unlike `int`, has no limit on digits.
        pairs = json.loads(read_text(path), object_pairs_hook=tuple, parse_int=float)
    except (json.JSONDecodeError, RecursionError) as error:
        raise Error(f"{path} is not JSON: {error}") from error
    if not (isinstance(pairs, tuple) and all(isinstance(texts, list) for _, texts in pairs)):
        raise Error(f'{path} must hold a list for each label, as in {{"positive": ["good dog"]}}')
    for label, texts in pairs:
        for item_number, text in enumerate(texts, 1):
            if not isinstance(text, str):
                kind = "a number" if isinstance(text, float) else "another JSON value"
                raise Error(
                    f"{path}: phrase {item_number} of {label!r:.80} must be a string "
                    f"in quotes, got {kind}"
                )
    return [(label, text) for label, texts in pairs for text in texts]


def _read_table_entries(path: FilePath) -> list[tuple[str, str]]:
    table, entries = read_table(path, ["label", "phrase"]), []
    for row_number, row in table.rows.items():
        text, ipa = row["phrase"], row.get("ipa", "")
        if not row["label"] or not (text or ipa):
            table.problems.append((row_number, "a phrase and its label are both needed"))
        if ipa:
            text += f" {ipa}" if ipa[0] in "/[" else f" /{ipa}/"
        entries.append((row["label"], text))
    table.raise_problems()
    return entries
