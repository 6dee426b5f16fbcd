"""Writes the files of a recording, and stops at the first write error."""

import json
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from yeanay._core import Error
from yeanay.audio import Samples
from yeanay.base.files import validate_output_directory, wrap_write_errors
from yeanay.recording.journal import FORMAT_NAME, FORMAT_VERSION, JOURNAL_NAME
from yeanay.recording.wav_files import MAX_SAMPLE_COUNT, WavWriter

_MAX_PADDING_SECONDS = 60  # a longer interval without samples starts a new file


def validate_recording_directory(directory: Path) -> None:
    """Raises `Error` unless `directory` is empty or can be created."""
    validate_output_directory(directory, [], inputs=[], force=False)
    with wrap_write_errors(directory):
        if directory.exists() and any(directory.iterdir()):
            raise Error(
                f"{directory} exists and is not empty: a recording never replaces files, so give "
                "it a new directory"
            )


class RecordingWriter:
    """Appends to a recording. Any thread may call it, and no method but the constructor raises.

    Everything is flushed at once, and samples before the entries that follow them. So whenever the
    process is killed, the files hold a consistent beginning of the run.

    Attributes:
        error: Why the recording stopped early, or None.
    """

    def __init__(self, directory: Path, on_error: Callable[[str], None]) -> None:
        self.error: str | None = None
        self._directory, self._on_error = directory, on_error
        self._lock = threading.RLock()
        self._position = 0  # the current stream's clock, in samples
        self._file_counts: Counter[str] = Counter()
        self._tracks: dict[str, tuple[WavWriter, int]] = {}  # with their first sample's position
        self._selected_names: dict[str, str | None] = {}  # as the journal last gave them
        self._is_open = True
        validate_recording_directory(directory)
        with wrap_write_errors(directory):
            directory.mkdir(0o700, parents=True, exist_ok=True)
            with suppress(PermissionError):  # FAT has no permissions
                directory.chmod(0o700)
            self._journal = self._create_file(JOURNAL_NAME)
        created = datetime.now().astimezone().isoformat(timespec="milliseconds")
        self.write_entry("header", format=FORMAT_NAME, version=FORMAT_VERSION, created=created)

    def write_entry(self, entry_type: str, **fields: Any) -> None:
        with self._lock, self._stop_on_error():
            if self._is_open:
                self._append_entry(entry_type, **fields)

    def write_model(self, contents: bytes, **fields: Any) -> None:
        with self._lock, self._stop_on_error():
            if self._is_open:
                with self._create_file(name := self._make_name("model", "yeanay")) as file:
                    file.write(contents)
                self.write_entry("model", file=name, **fields)

    def begin_stream(self, **fields: Any) -> None:
        with self._lock, self._stop_on_error():
            self._close_tracks()
            self.write_entry("stream", **fields)
            self._position, self._selected_names = 0, {}

    def write_gap(self, sample_count: int, **fields: Any) -> None:
        with self._lock:
            self.write_entry("gap", count=sample_count, **fields)
            self._position += sample_count

    def write_audio(self, samples: Samples, playback: Samples | None, rate: int) -> None:
        """Appends a chunk. Its entries are written only if it changes the files that are in use."""
        with self._lock, self._stop_on_error():
            if not (self._is_open and len(samples)):
                return
            # The playback comes first, so that no microphone sample is stored without it.
            if playback is None:
                self._select_file("playback", None, 0)
            else:
                name, start = self._write_track("playback", self._position, playback, rate)
                self._select_file("playback", name, start)
            name, start = self._write_track("audio", self._position, samples, rate)
            self._select_file("audio", name, start)
            self._position += len(samples)

    def write_queued_playback(self, samples: Samples, rate: int) -> None:
        with self._lock, self._stop_on_error():
            if self._is_open:
                file, start = self._tracks.get("queued", (None, 0))
                end = start + file.sample_count if file else 0
                name, start = self._write_track("queued", end, samples, rate)
                location = {"file": name, "offset": end - start, "count": len(samples)}
                self.write_entry("queued_playback", rate=rate, **location)

    def close(self) -> None:
        with self._lock, self._stop_on_error():
            if self._is_open:
                self._close_tracks()
                self.write_entry("end")
                self._is_open = False
                self._journal.close()

    def _select_file(self, kind: str, name: str | None, start: int) -> None:
        if name != self._selected_names.get(kind):
            self._selected_names[kind] = name
            self._append_entry(kind, file=name, start=start)

    def _append_entry(self, entry_type: str, **fields: Any) -> None:
        entry = {"type": entry_type, "position": self._position, **fields}
        self._journal.write(json.dumps(entry).encode() + b"\n")
        self._journal.flush()

    def _write_track(
        self, kind: str, position: int, samples: Samples, rate: int
    ) -> tuple[str, int]:
        """Writes to the file of that `kind`, and returns its name and its start position."""
        file, start = self._tracks.get(kind, (None, 0))
        padding = position - start - (file.sample_count if file else 0)
        is_far = padding > _MAX_PADDING_SECONDS * rate
        if not file or is_far or file.rate != rate or position - start > MAX_SAMPLE_COUNT:
            start = position if file or is_far else 0
            if file:
                self._tracks.pop(kind)[0].close()
            file = WavWriter(self._create_file(self._make_name(kind, "wav")), rate)
            self._tracks[kind] = file, start
        file.write(position - start, samples)
        return file.name, start

    def _make_name(self, kind: str, suffix: str) -> str:
        self._file_counts[kind] += 1
        return f"{kind}-{self._file_counts[kind]}.{suffix}"

    def _create_file(self, name: str) -> BinaryIO:
        path = self._directory / name
        return open(path, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))

    def _close_tracks(self) -> None:
        while self._tracks:
            self._tracks.popitem()[1][0].close()

    @contextmanager
    def _stop_on_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._is_open = False
            for close in [*(file.close for file, _ in self._tracks.values()), self._journal.close]:
                with suppress(OSError):
                    close()
            self._tracks = {}
            self.error = f"recording has stopped: cannot write {self._directory}: {error.strerror}"
            self._on_error(self.error)
