"""Parses the lexicon formats of CMUdict, Montreal Forced Aligner, Kaldi, HTK and spreadsheets.

A digit can be a phone, as in SAMPA, so the interpretation of a line depends on the other lines.
"""

import csv
import re
import unicodedata
import warnings
from dataclasses import dataclass
from itertools import product

from yeanay._core import Error
from yeanay.asr.text import read_lines, split_at_blanks
from yeanay.base.text import normalize_column, normalize_word, summarize_names
from yeanay.base.validation import FilePath, as_path
from yeanay.corpus.tables import read_table

VOWELS = "AA AE AH AO AW AX AXR AY EH ER EY IH IX IY OW OY UH UW UX".split()  # noqa: SIM905

_ARPABET = re.compile(rf"({'|'.join(VOWELS)})[012]?|[CDHJSTZ]H|NG|[BDFGKLMNPRSTVWYZ]|SIL|SPN|NSN")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_COMMENT = re.compile(r"^\s*;;;.*|^# .*|\s#\s.*")
_DECIMAL = re.compile(r"-?(\d*[.,]\d+(e[-+]?\d+)?|\d+e[-+]\d+)", re.IGNORECASE)
_BRACKETED = re.compile(r"\[[^\]]*\]")
_DISAMBIGUATION = re.compile(r"#\d+")
_INVALID_PHONE_CHARACTER = re.compile(r"[,;/\[\]]")
_BOUNDARIES = ("<s>", "</s>", "<sil>", "<eps>", "!sil")  # silence needs no entry here
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')  # a lone quote is SAMPA's stress mark
_WORD = re.compile(r"words?|orthography|spelling|graphemes?|token|entry|headword")
_PROBABILITY = re.compile(r"prob(ability)?")
_PHONES = re.compile(
    r"pron(unciations?)?|phones?|phonemes?|(phonetic )?transcription|ipa|sampa|arpabet"
)
_HEADER = re.compile(rf"({_WORD.pattern})( ({_PHONES.pattern}|{_PROBABILITY.pattern}))+")
_MAX_TITLE_LINES = 50


@dataclass
class _Line:
    number: int
    text: str
    word: str
    fields: list[str]  # after the word
    columns: list[str]  # after the word, if tabs separate them


def read_entries(path: FilePath) -> list[tuple[str, list[str], float]]:
    """Returns (word, phones, probability) entries. Skips multi-word entries with a warning."""
    parsed_lines = _parse_lines(path)
    if phrases := [line.word for line in parsed_lines if " " in line.word]:
        warnings.warn(
            f"{path}: skipped multi-word entries: {summarize_names(phrases, 5)}",
            stacklevel=3,
        )
    parsed_lines = [line for line in parsed_lines if " " not in line.word]
    if not parsed_lines:
        raise Error(f"{path}: the lexicon has no words")
    _drop_extras(parsed_lines)
    numeric_field_count = min(
        _count_leading_numbers(line.fields[:-1], len(line.fields)) for line in parsed_lines
    )
    counts = [
        _count_leading_numbers(line.fields, max(numeric_field_count, len(line.columns) - 1))
        for line in parsed_lines
    ]
    phones = {
        phone
        for line, count in zip(parsed_lines, counts, strict=True)
        for phone in line.fields[count:]
    }
    if all(phone.isdecimal() or _ARPABET.fullmatch(phone) for phone in phones):
        phones = {phone for phone in phones if not phone.isdecimal()}
    entries = []
    for line, count in zip(parsed_lines, counts, strict=True):
        probability = float(line.fields[0].replace(",", ".")) if count else 1.0
        if not (
            0 < probability <= 1 and _is_valid_pronunciation(line, line.fields[count:], phones)
        ):
            raise Error(
                f"{path}, line {line.number}: expected a word, an optional probability in (0, 1] "
                f"and phones, separated by spaces or tabs, got {line.text[:80]!r}"
            )
        entries.append((_VARIANT.sub("", line.word), line.fields[count:], probability))
    return entries


def _parse_lines(path: FilePath) -> list[_Line]:
    rows = _read_cells(path)
    is_table = 2 * sum(len([*filter(None, row)]) > 1 for row in rows.values()) > len(rows)
    parsed_lines: list[_Line] = []
    header: list[str] | None = None
    for line_number, row in rows.items():
        text = "\t".join(row).strip()
        if _is_header(row) or _HEADER.fullmatch(normalize_column(text)):
            # Up to two lines above it are a title; more are the entries of a concatenated file.
            parsed_lines = [] if len(parsed_lines) <= 2 and header is None else parsed_lines
            header = row if _is_header(row) else []
            continue
        if header and len(row) > 1:
            row = _select_columns(path, header, row)
            if not row[0] and any(row):
                raise Error(
                    f"{path}, line {line_number}: no word; repeat it for each pronunciation"
                )
        if not (cells := [*filter(None, row)]):
            continue
        is_split = len(cells) > 1 or (is_table and len(row) > 1 and bool(row[0]))
        word, *rest = cells if is_split else split_at_blanks(cells[0])
        if not (rest or is_split):  # non-ASCII whitespace may separate them
            word, *rest = word.split()
        if normalize_word(word) not in _BOUNDARIES:
            parsed_lines.append(_Line(line_number, text, word, " ".join(rest).split(), cells[1:]))
    return parsed_lines


def _read_cells(path: FilePath) -> dict[int, list[str]]:
    """Returns the cells of each non-empty line.

    A line with only spaces as separators is one cell.
    """
    if as_path(path).suffix.lower() == ".xlsx":
        table = read_table(path, ["word"])
        table.raise_problems()
        rows = {
            line_number: table.grid[line_number - 1]
            for line_number in (table.header_index + 1, *table.rows)
        }
    else:
        texts = {
            line_number: text
            for line_number, line in enumerate(read_lines(path), 1)
            if (text := _COMMENT.sub("", line)).strip()
        }
        separator = _detect_separator([*texts.values()])
        rows = {line_number: _split_cells(text, separator) for line_number, text in texts.items()}
    return {
        line_number: [unicodedata.normalize("NFC", cell).strip() for cell in row]
        for line_number, row in rows.items()
    }


def _detect_separator(texts: list[str]) -> str:
    """Returns the header's separator, or else the one that follows most words."""
    for text, separator in product(texts[:_MAX_TITLE_LINES], "\t,;"):
        if _is_header(_split_cells(text, separator)):
            return separator
    first_fields = [text.split()[0] for text in texts]
    return next(
        (
            separator
            for separator in ",;"
            if 2 * sum(separator in field for field in first_fields) > len(first_fields)
        ),
        "\t",
    )


def _split_cells(text: str, separator: str) -> list[str]:
    if separator != "\t":
        return next(csv.reader([text.strip()[:100_000]], delimiter=separator))
    return [
        quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell.strip())) else cell
        for cell in text.split("\t")
    ]


def _find_columns(row: list[str], pattern: re.Pattern[str]) -> list[int]:
    return [index for index, cell in enumerate(row) if pattern.fullmatch(normalize_column(cell))]


def _is_header(row: list[str]) -> bool:
    return bool(_find_columns(row, _WORD) and _find_columns(row, _PHONES))


def _select_columns(path: FilePath, header: list[str], row: list[str]) -> list[str]:
    """Returns the word, probability and phones.

    The phones may continue past the last named column.
    """
    words, phones = _find_columns(header, _WORD), _find_columns(header, _PHONES)
    if len(phones) > 1:
        names = summarize_names(repr(header[index]) for index in phones)
        raise Error(f"{path} has several columns of phones ({names}); keep one")
    end = phones[0] + 1 if any(header[phones[0] + 1 :]) else len(row)
    columns = [words[0], *_find_columns(header, _PROBABILITY), *range(phones[0], end)]
    return [row[index] if index < len(row) else "" for index in columns]


def _drop_extras(parsed_lines: list[_Line]) -> None:
    """Drops HTK's output symbol, Kaldi's repeated word and disambiguation symbol, or a
    separator.
    """
    repeats = any(len(line.word) > 1 for line in parsed_lines)
    repeats &= all(line.fields[:1] == [line.word] and len(line.fields) > 1 for line in parsed_lines)
    is_separated = all(
        line.fields[:1] in (["|"], ["="], [":"], ["-"], [";"]) for line in parsed_lines
    )
    for line in parsed_lines:
        if line.fields[1:] and (repeats or is_separated or _BRACKETED.fullmatch(line.fields[0])):
            line.fields, line.columns = line.fields[1:], line.columns[1:]
        if line.fields[1:] and _DISAMBIGUATION.fullmatch(line.fields[-1]):
            line.fields.pop()


def _count_leading_numbers(fields: list[str], integer_field_count: int) -> int:
    """Counts the leading numeric fields. Integers count only in the first `integer_field_count`."""
    for index, field in enumerate(fields):
        if not (_DECIMAL.fullmatch(field) or (index < integer_field_count and field.isdecimal())):
            return index
    return len(fields)


def _is_valid_pronunciation(line: _Line, pronunciation: list[str], phones: set[str]) -> bool:
    is_noise = len(pronunciation) == 1 and _BRACKETED.fullmatch(
        pronunciation[0]
    )  # as in Kaldi's [laughter]
    has_extra_column = any(" " in column for column in line.columns[:-1])
    word_contains_phone = not line.columns and not phones.isdisjoint(line.word.split()[1:])
    return (
        bool(pronunciation)
        and phones.issuperset(pronunciation)
        and not (has_extra_column or word_contains_phone)
        and not any(
            _DECIMAL.search(phone) or (_INVALID_PHONE_CHARACTER.search(phone) and not is_noise)
            for phone in pronunciation
        )
    )
