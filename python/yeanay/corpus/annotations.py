"""Reads and writes labelled spans in the formats of Praat, ELAN, Audacity and NIST (RTTM).

Subtitles are only written, and RTTM is only read.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yeanay._core import Error
from yeanay.base.files import raise_problems, read_text, write_bytes
from yeanay.base.validation import FilePath, as_list, as_path, check_type
from yeanay.corpus.elan import read_elan
from yeanay.corpus.elan_writer import format_elan
from yeanay.corpus.manifest import get_relative_path
from yeanay.corpus.numeric import match_decimal_marks
from yeanay.corpus.span_validation import measure_duration
from yeanay.corpus.subtitles import format_subrip, format_webvtt
from yeanay.corpus.tables import write_table
from yeanay.corpus.textgrids import Tier, format_textgrid, read_textgrid
from yeanay.corpus.times import parse_time


class Span(NamedTuple):
    """A labelled time range of a recording.

    Attributes:
        start: The start in seconds.
        end: The end in seconds; equal to `start` for a point.
        label: The text of the annotation.
        speaker: The speaker, if the format stores one.
    """

    start: float
    end: float
    label: str
    speaker: str = ""


Tiers = dict[str, list[Span]]
Spans = Iterable[Sequence[Any]]  # each item is (start, end, label, *extra_columns)

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
SUBTITLE_SUFFIXES = (".srt", ".vtt")
_AUDACITY_SUFFIXES = (".txt", ".lab")
ANNOTATION_SUFFIXES = (".textgrid", ".eaf", ".rttm", *_AUDACITY_SUFFIXES)  # the readable formats
_TIME_DECIMALS = 4


def read_annotations(path: FilePath, recording: FilePath | None = None) -> Tiers:
    """Reads an annotation file.

    Args:
        path: A .TextGrid, .eaf, .rttm or Audacity (.txt, .lab) file.
        recording: For ELAN, the linked media file that the times should refer to.

    Returns:
        The spans of each tier, sorted by time. A repeated tier name gets an apostrophe appended.
        A TextGrid's unlabelled intervals are omitted. An Audacity file has the single tier
        "labels". An RTTM file has one tier per recording, labelled by speaker.

    Raises:
        Error: The suffix is unknown, or the file is unreadable or malformed.
    """
    path = as_path(path)
    suffix = path.suffix.lower()
    if suffix not in ANNOTATION_SUFFIXES:
        raise Error(f"{path}: annotations must be .TextGrid, .eaf, .rttm or Audacity's .txt")
    if suffix == ".textgrid":
        named_spans = [
            (
                name,
                [Span(start, end, label.strip()) for start, end, label in entries if label.strip()],
            )
            for name, entries in read_textgrid(path)
        ]
    elif suffix == ".eaf":
        elan_tiers = read_elan(path, None if recording is None else as_path(recording, "recording"))
        named_spans = [(name, [Span(*entry) for entry in entries]) for name, entries in elan_tiers]
    else:
        parse_line = _parse_rttm_line if suffix == ".rttm" else _parse_audacity_line
        named_spans = list(_read_lines(path, parse_line).items())
    tiers: Tiers = {}
    for name, spans in named_spans:
        while name in tiers:
            name += "'"
        tiers[name] = sorted(spans, key=lambda span: span[:2])
    return tiers


def _read_lines(path: Path, parse_line: Callable[[str], tuple[str, Span] | None]) -> Tiers:
    tiers, problems = defaultdict(list), []
    for line_number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        try:
            if line.strip() and (parsed := parse_line(line.strip())):
                tiers[parsed[0]].append(parsed[1])
        except Error as error:
            problems.append(f"line {line_number}: {error}")
    raise_problems(path, problems)
    return tiers


def _parse_audacity_line(line: str) -> tuple[str, Span] | None:
    if line.startswith(("\\", "# ")):  # a backslash starts the previous label's frequency range
        return None
    cells = line.split("\t" if "\t" in line else None, 2)
    if line.startswith('"'):  # a spreadsheet has quoted every cell
        cells = [re.sub(r'\A"(.*)"\Z', r"\1", cell).replace('""', '"') for cell in cells]
    start, end, label = [*cells, "", ""][:3]
    span = Span(parse_time(start), parse_time(end), label.strip())
    if span.end < span.start:
        raise Error(f"the end, {end}, is before the start, {start}")
    return "labels", span


def _parse_rttm_line(line: str) -> tuple[str, Span] | None:
    fields = line.split()
    if line.startswith((";", "#")):
        return None
    if len(fields) < 8:
        raise Error(f"an RTTM line must have at least 8 fields, got {len(fields)}")
    if fields[0].upper() != "SPEAKER":
        return None
    # Names may contain spaces, so the times are located by the <NA> field that follows them.
    na_index = next(
        (index for index in range(5, len(fields) - 2) if fields[index].upper() == "<NA>"), 5
    )
    if na_index > 5 and not all(map(match_decimal_marks, fields[na_index - 2 : na_index])):
        na_index = 5
    name = " ".join(fields[1 : na_index - 3])
    onset, duration, _, _, *rest = fields[na_index - 2 :]
    if len(fields) > 10 and fields[na_index].upper() != "<NA>":
        raise Error(f"an RTTM line must have at most 10 fields, got {len(fields)}")
    for _ in range(2):  # drop the confidence and lookahead fields
        if len(rest) > 1 and (rest[-1].upper() in ("<NA>", "NA") or match_decimal_marks(rest[-1])):
            rest.pop()
    speaker, start = " ".join(rest).partition(" <NA>")[0], parse_time(onset)
    return name, Span(start, round(start + parse_time(duration), 9), speaker, speaker)


def check_output(path: FilePath, recording_count: int = 1) -> None:
    """Raises `Error` unless the format of `path` can store spans of `recording_count` files."""
    suffix = as_path(path).suffix.lower()
    if suffix not in (
        ".textgrid",
        ".eaf",
        *SUBTITLE_SUFFIXES,
        *_AUDACITY_SUFFIXES,
        *TABLE_SUFFIXES,
    ):
        raise Error(
            f"{path}: the name must end in .TextGrid, .eaf (ELAN), .srt, .vtt, .txt (Audacity), "
            ".csv, .tsv or .xlsx"
        )
    if recording_count > 1 and suffix not in TABLE_SUFFIXES:
        raise Error(f"{path} can describe only one recording: write .csv for several")


def write_annotations(
    path: FilePath,
    spans: Spans | Mapping[str, Spans],
    *,
    columns: Sequence[str] = (),
    recording: FilePath | None = None,
    duration: float | None = None,
) -> None:
    """Writes the spans of one recording.

    Args:
        path: A .TextGrid, ELAN (.eaf), subtitle (.srt, .vtt), Audacity (.txt, .lab), .csv, .tsv or
            .xlsx file.
        spans: (start, end, label, ...) tuples with times in seconds, or a dict of them by tier.
        columns: The names of the values after the label. They become extra columns of a table or
            extra tiers of a TextGrid or ELAN file, and are omitted from the other formats.
        recording: The audio file. A table then has a `file` column, and is a manifest. An ELAN
            file links it.
        duration: The duration of a TextGrid in seconds. The default is the duration of
            `recording`, or else the end of the last span.

    Raises:
        Error: The suffix is unknown, a span is invalid, or the file cannot be written.
    """
    check_output(path)
    check_type(duration, Real | None, "duration", "a number of seconds")
    columns = as_list(columns, str, "columns", "names")
    spans_by_tier = spans if isinstance(spans, Mapping) else {"label": spans}
    tiers = {str(name): _normalize_spans(tier, columns) for name, tier in spans_by_tier.items()}
    has_tier_column, suffix = len(tiers) > 1, Path(path).suffix.lower()
    if suffix in TABLE_SUFFIXES:
        file = [] if recording is None else [get_relative_path(recording, path)]
        header = (
            ["file"] * len(file) + ["start", "end", "label", *columns] + ["tier"] * has_tier_column
        )
        rows = (file + span + [name] * has_tier_column for name in tiers for span in tiers[name])
        write_table(path, header, rows)
        return
    if suffix == ".textgrid":
        if duration is None and recording is not None:
            duration = measure_duration(as_path(recording, "recording"))
        groups = _group_tiers(tiers, columns, "a TextGrid")
        text = format_textgrid([tier for group in groups for tier in group], duration or 0.0)
    elif suffix in _AUDACITY_SUFFIXES:
        text = "".join(
            f"{start:.6f}\t{end:.6f}\t{' '.join(label.split())}\n"
            for start, end, label in _merge_tiers(tiers)
        )
    elif (min_time := min((span[0] for span in _merge_tiers(tiers)), default=0)) < 0:
        raise Error(f"{path} cannot store a span at {min_time:g} s: times must be at least 0")
    elif suffix == ".eaf":
        media = None if recording is None else as_path(recording, "recording")
        text = format_elan(_group_tiers(tiers, columns, "an ELAN file"), Path(path), media)
    else:
        text = (format_subrip if suffix == ".srt" else format_webvtt)(_merge_tiers(tiers))
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_span_table(
    path: FilePath, recordings: Mapping[Any, Spans], columns: Sequence[str] = ()
) -> None:
    """Writes the spans of several recordings as one manifest.

    Args:
        path: A .csv, .tsv or .xlsx file.
        recordings: The spans of each recording, by its path.
        columns: As in `write_annotations`.
    """
    check_type(recordings, Mapping, "recordings", "a dict of spans by path")
    rows: list[list[Any]] = []
    for recording, spans in recordings.items():
        file = get_relative_path(recording, path)
        rows += [[file, *span] for span in _normalize_spans(spans, columns)]
    write_table(path, ["file", "start", "end", "label", *columns], rows)


def _normalize_spans(spans: Spans, columns: Sequence[str]) -> list[list[Any]]:
    """Validates the spans, rounds their times, and drops the values after `columns`."""
    rows, layout = [], f"({', '.join(['start', 'end', 'label', *columns])})"
    for span in as_list(spans, tuple | list | np.ndarray, "spans", layout):
        times = [float(time) if isinstance(time, Real) else math.nan for time in span[:2]]
        if len(span) < 3 + len(columns) or not -math.inf < times[0] <= times[1] < math.inf:
            raise Error(f"a span must be {layout} with start <= end in seconds, got {span!r:.80}")
        rows.append([*(round(time, _TIME_DECIMALS) for time in times), *span[2 : 3 + len(columns)]])
    return rows


def _merge_tiers(tiers: Mapping[str, list[list[Any]]]) -> list[tuple[float, float, str]]:
    """For a format without tiers. If there are several, each label starts with its tier's name."""
    return [
        (start, end, f"{name}: {label}" if len(tiers) > 1 else str(label))
        for name, tier in tiers.items()
        for start, end, label, *_ in tier
    ]


def _group_tiers(
    tiers: Mapping[str, list[list[Any]]], columns: Sequence[str], file_kind: str
) -> list[list[Tier]]:
    """Returns groups of tiers with the same intervals: one for the labels, and one per column."""
    groups = []
    for name, tier in tiers.items():
        titles = [name, *(f"{name} {column}" if len(tiers) > 1 else column for column in columns)]
        for layer in _split_overlapping(tier, file_kind):
            group = [
                (title, [(span[0], span[1], _format_value(span[index])) for span in layer])
                for index, title in enumerate(titles, 2)
            ]
            groups.append(group)
    return groups


def _split_overlapping(spans: list[list[Any]], file_kind: str) -> list[list[list[Any]]]:
    """Partitions `spans` into sorted layers without overlaps, as a tier requires."""
    layers: list[list[list[Any]]] = [[]]
    for span in sorted(spans, key=lambda span: span[:2]):
        if span[1] <= span[0]:
            raise Error(f"{file_kind} cannot store {span[2]!r} at {span[0]:g} s: its duration is 0")
        target = next((layer for layer in layers if not layer or layer[-1][1] <= span[0]), None)
        if target is None:
            layers.append(target := [])
        target.append(span)
    return layers


def _format_value(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.3f}"
    return "" if value is None else str(value)
