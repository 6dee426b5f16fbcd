"""Tokenisation of transcripts into words or characters, and line-based text files."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Container, Iterable, Iterator

from yeanay._core import Error
from yeanay.base.files import read_text, write_bytes
from yeanay.base.text import normalize_word
from yeanay.base.validation import FilePath, as_list, as_path
from yeanay.corpus.annotations import TABLE_SUFFIXES
from yeanay.corpus.tables import read_rows

UNITS = ("word", "character")
_RETAINED_PUNCTUATION = "'[]"  # as in 'em and [noise]
# Punctuation that separates words even without a space, except within a number.
_WORD_SEPARATOR = re.compile(r"[;\u2013\u2014\u2026]|--|\.\.\.|(?<!\d),|,(?!\d)")
# Maps the curly apostrophe, and removes soft hyphens, byte-order marks and zero-width spaces.
_INVISIBLE_CHARACTERS = str.maketrans({"\u2019": "'", "\u00ad": "", "\ufeff": "", "\u200b": " "})
_FIELD = re.compile(r"\S+", re.ASCII)


def resolve_spelling(word: str, vocabulary: Container[str]) -> str:
    """Returns `word`, or an alternative spelling whose normalised form is in `vocabulary`.

    An apostrophe at either end may be a quotation mark. Upper case is ambiguous: I may be the
    Turkish dotless i, and SS the German sharp s.
    """
    if (inner := word.strip("'")) != word and normalize_word(word) not in vocabulary:
        word = inner if normalize_word(inner) in vocabulary else word
    if "I" not in word and "SS" not in word:
        return word
    dotless, sharp = word.replace("I", "\u0131").lower(), word.replace("SS", "\u00df").lower()
    candidates = [dotless, word, sharp] if "I" in word else [word, sharp]
    return next(
        (candidate for candidate in candidates if normalize_word(candidate) in vocabulary), word
    )


def split_at_blanks(line: str) -> list[str]:
    """Splits at ASCII whitespace only, as other toolkits do: a word may contain a no-break
    space.
    """
    return _FIELD.findall(line)


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")


def _strip_punctuation(word: str) -> str:
    marks = "".join(
        character
        for character in word
        if _is_punctuation(character) and character not in _RETAINED_PUNCTUATION
    )
    word = word.strip(marks)
    is_quoted = word.endswith("'") and (word[0] == "'" or word[-2] in marks)
    return word.strip(f"{marks}'") if is_quoted else word


def _split_field(field: str, vocabulary: Container[str]) -> list[str]:
    if normalize_word(field) in vocabulary:
        return [field]
    return [_strip_punctuation(part) for part in _WORD_SEPARATOR.split(_strip_punctuation(field))]


def tokenize(text: str, unit: str = "word", vocabulary: Container[str] = ()) -> list[str]:
    """Splits `text` into units. Strips a word's punctuation unless `vocabulary` has it that way."""
    if unit not in UNITS:
        raise Error(f"unit must be 'word' or 'character', got {unit!r}")
    if not isinstance(text, str):
        raise Error(f"a transcript must be text, got {text!r:.80}")
    text = unicodedata.normalize("NFC", text).translate(_INVISIBLE_CHARACTERS)
    if unit == "character":
        return [
            resolve_spelling(character, vocabulary)
            for character in "".join(text.split())
            if not _is_punctuation(character)
        ]
    words = (word for field in text.split() for word in _split_field(field, vocabulary))
    return [
        resolve_spelling(word, vocabulary) for word in words if word.strip(_RETAINED_PUNCTUATION)
    ]


def validate_sentences(vocabulary: Iterable[str]) -> list[str]:
    return as_list(vocabulary, str, "vocabulary", "words or sentences")


def join_tokens(words: list[str], unit: str) -> str:
    return ("" if unit == "character" else " ").join(words)


def read_lines(path: FilePath) -> Iterator[str]:
    """Yields the lines of a text file, which is gzipped if its name ends in ".gz"."""
    if as_path(path).suffix.lower() != ".gz":
        yield from io.StringIO(read_text(path), newline=None)
        return
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            yield from file
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise Error(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def write_lines(path: FilePath, lines: Iterable[str]) -> None:
    contents = "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")
    is_gzipped = as_path(path).suffix.lower() == ".gz"
    write_bytes(path, gzip.compress(contents) if is_gzipped else contents)


def read_sentences(path: FilePath) -> list[str]:
    """Returns the non-empty lines of a text file, or the `text` column of a table or manifest."""
    if as_path(path).suffix.lower() in TABLE_SUFFIXES:
        texts = [row["text"] for row in read_rows(path, ["text"])]
    else:
        texts = list(read_lines(path))
    if not any(text.strip() for text in texts):
        raise Error(f"{path} has no words")
    return [text.strip() for text in texts if text.strip()]
