"""Language models in the ARPA text format."""

import math
import os
import re
from array import array
from collections.abc import Iterator

import numpy as np

from yeanay._core import Error
from yeanay.asr.language_model import Bigram
from yeanay.asr.text import read_lines, split_at_blanks, write_lines
from yeanay.base.text import normalize_word
from yeanay.base.validation import FilePath, check_type

_LN10 = math.log(10)
_LOG_ZERO = -99.0
_START, _END = "<s>", "</s>"


def read_arpa(path: FilePath) -> Bigram:
    """Reads the unigrams and bigrams of an ARPA file, and ignores longer n-grams.

    Of words that differ only in case, the most probable is used.

    Args:
        path: The file, which is gzipped if its name ends in ".gz".

    Returns:
        The bigram model.

    Raises:
        Error: If the file is unreadable, malformed or truncated, or has no words.
    """
    unigram_entries: dict[str, tuple[float, float, str]] = {}
    word_ids: dict[str, int] = {}
    words: list[str] = []
    histories, successors, pairs = array("i"), array("i"), array("d")
    for ngram, probability, backoff in _iter_ngrams(path):
        if len(ngram) == 1:
            entry = (probability, backoff, ngram[0])
            unigram_entries[normalize_word(ngram[0])] = max(
                entry, unigram_entries.get(normalize_word(ngram[0]), entry)
            )
            continue
        if not word_ids:
            words = _list_words(unigram_entries)
            word_ids = {word: index for index, word in enumerate(words)}
            word_ids |= {
                unigram_entries[marker][2]: len(words)
                for marker in (_START, _END)
                if marker in unigram_entries
            }
        history, successor = ngram
        if (
            {history, successor} <= word_ids.keys()
            and normalize_word(history) != _END
            and normalize_word(successor) != _START
        ):
            histories.append(word_ids[history])
            successors.append(word_ids[successor])
            pairs.append(probability)
    if not (words := _list_words(unigram_entries)):
        raise Error(f"{os.fspath(path)}: the language model has no words")
    rows = [unigram_entries[normalize_word(word)] for word in words]
    unigrams = [row[0] for row in (*rows, unigram_entries.get(_END, (0.0,)))]
    backoffs = [row[1] for row in (*rows, unigram_entries.get(_START, (0.0, 0.0)))]
    return Bigram(
        words,
        np.array(unigrams) * _LN10,
        np.array(backoffs) * _LN10,
        np.array(histories, np.int32),
        np.array(successors, np.int32),
        np.array(pairs) * _LN10,
    )


def as_bigram(source: Bigram | FilePath | None) -> Bigram | None:
    check_type(source, Bigram | str | os.PathLike | None, "lm", "a Bigram or an ARPA file")
    return read_arpa(source) if isinstance(source, str | os.PathLike) else source


def _list_words(unigram_entries: dict[str, tuple[float, float, str]]) -> list[str]:
    return [word for name, (_, _, word) in unigram_entries.items() if name not in (_START, _END)]


def _iter_ngrams(path: FilePath) -> Iterator[tuple[list[str], float, float]]:
    """Yields the words, log probability and back-off weight of each unigram and bigram."""
    order = None  # 0 within \data\
    for line_number, line in enumerate(read_lines(path), 1):
        fields = split_at_blanks(line)
        if not fields or (order is None and fields != ["\\data\\"]):
            continue
        section = fields[0][0] == "\\" and re.fullmatch(r"\\(\d)-grams:", fields[0])
        order = int(section[1]) if section else order or 0
        if fields == ["\\end\\"] or order > 2:
            return
        if section or not order:
            continue
        try:
            probability, backoff = map(float, [fields[0], *(fields[order + 1 :] or ["0"])])
            if len(fields) <= order or not (probability <= 1e-3 and backoff < 100):
                raise ValueError
        except ValueError:
            raise Error(
                f"{os.fspath(path)}, line {line_number}: expected a log probability, "
                f"{order} word(s) and an optional back-off weight, got {line.strip()[:80]!r}"
            ) from None
        yield fields[1 : order + 1], max(probability, _LOG_ZERO), max(backoff, _LOG_ZERO)
    if order is None:
        raise Error(f"{os.fspath(path)}: not an ARPA model: the \\data\\ line is missing")
    raise Error(f"{os.fspath(path)}: the ARPA model is truncated: the \\end\\ line is missing")


def write_arpa(bigram: Bigram, path: FilePath) -> None:
    """Writes a bigram model as an ARPA file.

    Args:
        bigram: The model.
        path: The output file, which is gzipped if its name ends in ".gz".

    Raises:
        Error: If a word contains whitespace, or the file cannot be written.
    """
    check_type(bigram, Bigram, "bigram", "a Bigram")
    if invalid_words := [word for word in bigram.words if split_at_blanks(word) != [word]]:
        raise Error(f"an ARPA word must not contain whitespace, got {invalid_words[0]!r}")
    write_lines(path, _format_arpa(bigram))


def _format_arpa(bigram: Bigram) -> Iterator[str]:
    unigrams, backoffs = bigram.unigrams / _LN10, bigram.backoffs / _LN10
    yield f"\\data\\\nngram 1={len(bigram.words) + 2}\nngram 2={len(bigram.pairs)}\n\n\\1-grams:"
    for word, probability, backoff in zip(bigram.words, unigrams, backoffs, strict=False):
        yield f"{probability:.6f}\t{word}\t{backoff:.6f}"
    yield f"{_LOG_ZERO:g}\t{_START}\t{backoffs[-1]:.6f}\n{unigrams[-1]:.6f}\t{_END}\n\n\\2-grams:"
    history_words, successor_words = [*bigram.words, _START], [*bigram.words, _END]
    for index in np.lexsort((bigram.successors, bigram.histories)):
        words = (
            f"{history_words[bigram.histories[index]]} {successor_words[bigram.successors[index]]}"
        )
        yield f"{bigram.pairs[index] / _LN10:.6f}\t{words}"
    yield "\n\\end\\"
