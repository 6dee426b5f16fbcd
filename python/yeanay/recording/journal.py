"""A recording's journal: one JSON object for each line. docs/recording.md defines the entries."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yeanay._core import Error
from yeanay.base.validation import FilePath, as_path

Entry = dict[str, Any]

JOURNAL_NAME = "journal.jsonl"
FORMAT_NAME, FORMAT_VERSION = "yeanay-recording", 1
# The properties of a stream that have "setting" entries.
SETTINGS = ("muted", "mute_tail", "threshold", "stop_threshold", "early_stop")


def read_journal(directory: FilePath) -> Iterator[Entry]:
    """Reads the entries of a recording, in the order in which they happened.

    Args:
        directory: The recording. If it was killed, an incomplete last line is ignored.

    Yields:
        Each entry, whose key "type" says what it is. The first has the format version.

    Raises:
        Error: The journal is missing or corrupt, or has a newer format version.
    """
    return (entry for _, entry in iter_numbered_entries(as_path(directory, "directory")))


def iter_numbered_entries(directory: Path) -> Iterator[tuple[int, Entry]]:
    """Like `read_journal`, with each entry's line number."""
    path, entry = directory / JOURNAL_NAME, None
    try:
        with path.open("rb") as file:
            for line_number, line in enumerate(file, 1):
                if not line.strip():
                    continue
                is_first = entry is None
                try:
                    entry = json.loads(line.decode("utf-8-sig"))
                    if not (isinstance(entry, dict) and isinstance(entry.get("type"), str)):
                        raise ValueError('expected a JSON object with a "type"')
                except (ValueError, RecursionError) as error:
                    if not line.endswith(b"\n"):
                        break
                    raise Error(f"{path}, line {line_number}: invalid entry ({error})") from error
                if is_first:
                    _check_version(path, entry)
                yield line_number, entry
    except OSError as error:
        raise Error(f"{directory} is not a recording: {path}: {error.strerror}") from error
    if entry is None:
        raise Error(f"{directory} is not a recording: {path} has no entries")


def _check_version(path: Path, header: Entry) -> None:
    if header.get("format") != FORMAT_NAME:
        raise Error(f'{path} is not a journal: its first line lacks "format": "{FORMAT_NAME}"')
    if (version := header.get("version")) != FORMAT_VERSION:
        raise Error(
            f"{path} has format version {version!r:.20}, and this release of yeanay reads only "
            f"version {FORMAT_VERSION}"
        )


def get_file_path(directory: Path, name: str) -> Path:
    """Returns the path of a file that an entry names. It cannot lie outside `directory`."""
    if not re.fullmatch(r"[a-z]+-\d+\.[a-z]+", name):
        raise Error(f"a file name must be like audio-1.wav, got {name!r:.80}")
    return directory / name
