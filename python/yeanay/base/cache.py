"""Caches the features that studies compute from recordings.

Features can identify a speaker. So the cache is one SQLite file that only its owner can read, it is
bounded in size and age, and `forget` overwrites everything derived from a recording.
"""

import hashlib
import json
import os
import sqlite3
import time
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import platformdirs

from yeanay._core import Error
from yeanay.base.files import replace_atomically
from yeanay.base.validation import FilePath

MAX_BYTES = 2 * 10**9
MAX_DAYS = 30  # since an entry's last use
_DATABASE_NAME, _REGISTRY_NAME = "features.sqlite", "folders.json"
_CORRUPTION_MESSAGES = ("not a database", "malformed")
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS entries (
    recording BLOB, name BLOB, day INTEGER, checksum INTEGER, value BLOB, UNIQUE (recording, name));
CREATE TABLE IF NOT EXISTS paths (path BLOB, recording BLOB, UNIQUE (path, recording));
"""
_EVICT = """
DELETE FROM entries WHERE day < ? OR rowid IN (
    SELECT id FROM (
        SELECT rowid AS id, SUM(LENGTH(value)) OVER (ORDER BY day DESC, rowid DESC) AS size
        FROM entries)
    WHERE size > ?)
"""
_DROP_UNUSED_PATHS = "DELETE FROM paths WHERE recording NOT IN (SELECT recording FROM entries)"


def get_cache_path(directory: FilePath | None = None) -> Path:
    """Returns the database's path: in `directory`, $YEANAY_CACHE or the user's cache directory."""
    return (
        Path(directory or os.environ.get("YEANAY_CACHE") or _get_default_directory()).absolute()
        / _DATABASE_NAME
    )


def compute_fingerprint(recording: FilePath) -> bytes:
    """Hashes a file's contents, so that its entries stay valid when it is moved or copied."""
    digest = hashlib.sha256()
    try:
        with Path(recording).open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise Error(f"{os.fspath(recording)}: {error.strerror}") from error
    return digest.digest()[:16]


def forget(recordings: Iterable[FilePath]) -> None:
    """Erases the cached features of recordings from every cache that this user has used.

    This includes copies of the files, and earlier files at the same paths. Call it before deleting
    the files, so that entries made under another path are found by their contents.

    Args:
        recordings: Audio files, or directories, which stand for all files that are or were in them.

    Raises:
        Error: A file cannot be read, or a cache cannot be modified.
    """
    if isinstance(recordings, str | os.PathLike):
        recordings = [recordings]
    paths = [Path(recording) for recording in recordings]
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    fingerprints = [(compute_fingerprint(file),) for file in files]
    for directory in {
        get_cache_path().parent,
        _get_default_directory(),
        *_list_registered_directories(),
    }:
        try:
            if (directory / _DATABASE_NAME).exists():
                _delete_entries(directory / _DATABASE_NAME, paths, fingerprints)
        except (OSError, sqlite3.Error) as error:
            raise Error(
                f"cannot clear the cache {directory / _DATABASE_NAME}: {error}; delete it"
            ) from error


def _delete_entries(file: Path, paths: list[Path], fingerprints: list[tuple[bytes]]) -> None:
    with _delete_if_corrupt(file), closing(_connect(file)) as database, database:
        fingerprints_to_delete = list(fingerprints)
        for name in map(_make_path_key, paths):
            query = "SELECT recording FROM paths WHERE path >= ? AND path < ?"
            fingerprints_to_delete += database.execute(query, (name, name + b"\xff"))
        database.executemany("DELETE FROM entries WHERE recording = ?", fingerprints_to_delete)
        database.execute(_DROP_UNUSED_PATHS)


class Cache:
    """Stores bytes by recording fingerprint and name. After a failure it warns and stays empty."""

    def __init__(self, directory: FilePath | None = None, max_bytes: int = MAX_BYTES) -> None:
        self.path, self._max_bytes = get_cache_path(directory), max_bytes
        self._today = int(time.time() // 86400)
        self._database: sqlite3.Connection | None = None
        with self._warn_on_failure():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            _register_directory(self.path.parent)
            self._database = _connect(self.path)

    @property
    def is_available(self) -> bool:
        return self._database is not None

    def get(self, keys: Iterable[tuple[bytes, bytes]]) -> dict[tuple[bytes, bytes], bytes]:
        """Returns the cached values of those (fingerprint, name) keys that have one."""
        values, where = {}, "WHERE recording = ? AND name = ?"
        with self._warn_on_failure():
            if database := self._database:
                for key in keys:
                    row = database.execute(f"SELECT checksum, value FROM entries {where}", key)
                    for checksum, value in row:
                        if zlib.crc32(value) == checksum:
                            values[key] = value
                with database:
                    updates = ((self._today, *key, self._today) for key in values)
                    database.executemany(f"UPDATE entries SET day = ? {where} AND day < ?", updates)
        return values

    def put(self, entries: Iterable[tuple[FilePath, bytes, bytes, bytes]]) -> None:
        """Stores entries of (recording path, fingerprint, name, value)."""
        with self._warn_on_failure():
            if database := self._database:
                with database:
                    for path, recording, name, value in entries:
                        row = recording, name, self._today, zlib.crc32(value), value
                        database.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", row)
                        source = _make_path_key(path), recording
                        database.execute("INSERT OR IGNORE INTO paths VALUES (?, ?)", source)

    def close(self) -> None:
        """Evicts expired entries, then the least recently used until `max_bytes` is met."""
        with self._warn_on_failure():
            if database := self._database:
                self._database = None
                with closing(database), database:
                    database.execute(_EVICT, (self._today - MAX_DAYS, self._max_bytes))
                    database.execute(_DROP_UNUSED_PATHS)

    @contextmanager
    def _warn_on_failure(self) -> Iterator[None]:
        try:
            with _delete_if_corrupt(self.path):
                try:
                    yield
                except (OSError, sqlite3.Error):
                    if self._database:
                        self._database.close()
                    self._database = None
                    raise
        except (OSError, sqlite3.Error) as error:
            warnings.warn(f"cannot cache features in {self.path}: {error}", stacklevel=3)


def _connect(file: Path) -> sqlite3.Connection:
    if not file.exists():
        file.touch(0o600)
    file.chmod(0o600)  # SQLite gives its journal the same mode
    database = sqlite3.connect(file, timeout=60)
    try:
        if not file.stat().st_size:
            database.execute("PRAGMA auto_vacuum = FULL")  # so that the file shrinks
        database.executescript(_SCHEMA)
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def _delete_if_corrupt(file: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if not any(message in str(error) for message in _CORRUPTION_MESSAGES):
            raise
        file.unlink(missing_ok=True)


def _make_path_key(path: FilePath) -> bytes:
    """The key ends in a separator, so a directory's key is a prefix only of its files' keys."""
    return os.fsencode(os.path.normcase(os.path.realpath(path)).rstrip(os.sep) + os.sep)


def _get_default_directory() -> Path:
    return platformdirs.user_cache_path("yeanay")


def _list_registered_directories() -> list[Path]:
    """Lists the existing directories that `--cache` or $YEANAY_CACHE have ever named."""
    try:
        names = json.loads((_get_default_directory() / _REGISTRY_NAME).read_bytes())
    except (OSError, ValueError):
        return []
    return [Path(name) for name in names if os.path.isdir(name)]  # noqa: PTH112 - is_dir can raise


def _register_directory(directory: Path) -> None:
    if directory not in (_get_default_directory(), *(registered := _list_registered_directories())):
        with suppress(OSError, Error):  # the home directory may be read-only
            _get_default_directory().mkdir(0o700, parents=True, exist_ok=True)
            with replace_atomically(_get_default_directory() / _REGISTRY_NAME) as temporary:
                temporary.chmod(0o600)
                temporary.write_text(json.dumps([*map(str, registered), str(directory)]))
