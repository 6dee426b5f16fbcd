"""Recognition results, and the files that they are written to and read from."""

import json
import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from yeanay._core import Error
from yeanay.asr.text import read_lines, write_lines
from yeanay.audio import Excerpt
from yeanay.audio.clips import check_counts
from yeanay.base.files import make_directory
from yeanay.base.text import normalize_column, summarize_names
from yeanay.base.validation import FilePath, as_list, as_path
from yeanay.corpus.annotations import Span, write_annotations
from yeanay.corpus.manifest import Manifest
from yeanay.corpus.tables import read_rows

_LINE_FORMATS = "a file, a tab and a text, or JSON with those two"


class Word(Span):
    """A `Span` of one recognised or aligned word.

    Attributes:
        confidence: The probability that this word was spoken in this span.
    """

    confidence: float

    def __new__(
        cls, start: float, end: float, label: str, speaker: str = "", confidence: float = 1.0
    ) -> "Word":
        word = super().__new__(cls, start, end, label, speaker)
        word.confidence = confidence
        return word

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, confidence={self.confidence:.3f})"


@dataclass(frozen=True)
class Transcript:
    """The result of decoding or aligning one clip. Times are in seconds from the clip's start.

    Attributes:
        text: The words, joined.
        words: The words with their times and confidence.
        phones: The phones with their times. Only alignment sets them.
        duration: The clip's duration in seconds.
        error: The reason that the clip was skipped, or None.
    """

    text: str = ""
    words: tuple[Word, ...] = ()
    phones: tuple[Span, ...] = ()
    duration: float = 0.0
    error: str | None = None


def _group_by_recording(
    clips: Sequence[Excerpt | FilePath], transcripts: Sequence[Transcript]
) -> Iterator[tuple[str, Transcript]]:
    """Yields each audio file's name and merged transcript, with times from the file's start."""
    clips = as_list(clips, Excerpt | str | os.PathLike, "clips", "files or Excerpts")
    transcripts = as_list(transcripts, Transcript, "transcripts", "Transcripts")
    check_counts(clips, transcripts=transcripts)
    files, names = defaultdict(list), make_recording_names(clips)
    for clip, transcript in zip(clips, transcripts, strict=True):
        if not transcript.error:
            start = clip.start if isinstance(clip, Excerpt) else 0.0
            files[names[_resolve_path(clip)]].append((start, transcript))
    for name, excerpts in files.items():
        words = sorted(
            Word(start + word.start, start + word.end, word.label, confidence=word.confidence)
            for start, transcript in excerpts
            for word in transcript.words
        )
        phones = sorted(
            Span(start + phone.start, start + phone.end, phone.label)
            for start, transcript in excerpts
            for phone in transcript.phones
        )
        duration = max(start + transcript.duration for start, transcript in excerpts)
        yield name, Transcript("", tuple(words), tuple(phones), duration)


def _resolve_path(clip: Excerpt | FilePath) -> Path:
    return Path(os.path.realpath((clip if isinstance(clip, Excerpt) else Excerpt(clip)).path))


def make_recording_names(clips: Sequence[Excerpt | FilePath]) -> dict[Path, str]:
    """Names each file by its stem, or by its relative path if the stems are not unique."""
    files = list(dict.fromkeys(map(_resolve_path, clips)))
    names = [file.stem for file in files]
    if len({name.lower() for name in names}) < len(names):
        common = os.path.commonpath([file.parent for file in files])
        names = ["_".join(file.relative_to(common).parts) for file in files]
    names = ["_".join(name.split()) for name in names]
    for name, count in Counter(name.lower() for name in names).most_common(1):
        if count > 1:
            raise Error(f"{count} recordings would be written under the name {name!r}")
    return dict(zip(files, names, strict=True))


def write_ctm(
    path: FilePath, clips: Sequence[Excerpt | FilePath], transcripts: Sequence[Transcript]
) -> None:
    """Writes a CTM file: the recording, channel 1, start, duration, word and confidence.

    Args:
        path: The output file.
        clips: The files or `Excerpt`s that were decoded or aligned.
        transcripts: One transcript per clip. Those with an `error` are skipped.

    Raises:
        Error: If an argument is invalid, or the file cannot be written.
    """
    write_lines(
        path,
        (
            f"{name} 1 {word.start:.3f} {word.end - word.start:.3f} {word.label} "
            f"{word.confidence:.3f}"
            for name, transcript in sorted(
                _group_by_recording(clips, transcripts), key=lambda item: item[0]
            )
            for word in transcript.words
        ),
    )


def write_textgrids(
    output_directory: FilePath,
    clips: Sequence[Excerpt | FilePath],
    transcripts: Sequence[Transcript],
) -> None:
    """Writes one Praat TextGrid per recording, with a word tier and, if aligned, a phone tier.

    Args:
        output_directory: The directory, which is created if necessary.
        clips: The files or `Excerpt`s that were decoded or aligned.
        transcripts: One transcript per clip. Those with an `error` are skipped.

    Raises:
        Error: If an argument is invalid, or a file cannot be written.
    """
    make_directory(as_path(output_directory, "output_directory"))
    for name, transcript in _group_by_recording(clips, transcripts):
        tiers: dict[str, Sequence[Span]] = {"words": transcript.words}
        tiers |= {"phones": transcript.phones} if transcript.phones else {}
        write_annotations(
            Path(output_directory, f"{name}.TextGrid"), tiers, duration=transcript.duration
        )


def read_hypotheses(path: FilePath, manifest: Manifest) -> list[str]:
    """Returns each manifest row's text from `yeanay asr decode` output or a `file`/`text` table.

    The lines of an audio file with several rows are assigned to them in order.
    """
    hypotheses: defaultdict[str, deque[str]] = defaultdict(deque)
    for file, text in _iter_hypotheses(path):
        hypotheses[file.strip()].append(text)
    expected_counts, actual_counts = (
        Counter(manifest.column("file")),
        Counter({file: len(texts) for file, texts in hypotheses.items()}),
    )
    if missing := expected_counts - actual_counts:
        raise Error(
            f"{path} has no line for {missing.total()} of the manifest's {len(manifest)} rows "
            f"({summarize_names(missing, 3)}). Was it decoded with the same --split, "
            f"and is each line {_LINE_FORMATS}?"
        )
    if surplus := [file for file in expected_counts if actual_counts[file] > expected_counts[file]]:
        raise Error(
            f"{path} has more lines than the manifest has rows for "
            f"{summarize_names(surplus, 3)}, so they cannot be paired. "
            "Was it decoded once, and with the same --split?"
        )
    return [hypotheses[file].popleft() for file in manifest.column("file")]


def _has_header(path: FilePath) -> bool:
    rows = (
        {normalize_column(cell).strip('"') for cell in line.split("\t")}
        for line in read_lines(path)
    )
    return Path(path).suffix.lower() != ".gz" and any({"file", "text"} <= row for row in rows)


def _iter_hypotheses(path: FilePath) -> Iterator[tuple[str, str]]:
    if Path(path).suffix.lower() in (".csv", ".xlsx") or _has_header(path):
        yield from ((row["file"], row["text"]) for row in read_rows(path, ["file", "text"]))
        return
    for line_number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            if line.lstrip().startswith("{"):
                record = json.loads(line)
                yield record["file"].strip(), record["text"].strip()
            else:
                file, text = line.rstrip().split("\t") if "\t" in line.rstrip() else (line, "")
                yield file, text
        except (ValueError, LookupError, AttributeError) as error:
            raise Error(f"{path}, line {line_number}: expected {_LINE_FORMATS}") from error
