"""The feature cache: its permissions, eviction and erasure."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing

import platformdirs
import pytest

from yeanay.base import cache


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("YEANAY_CACHE", raising=False)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "home" / name)


def cache_recording(path, directory=None, contents=None, **options):
    """Writes a recording, caches a recognisable value for it, and returns its key."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(contents or path.name.encode())
    key = cache.compute_fingerprint(path), b"pitch"
    with closing(cache.Cache(directory, **options)) as store:
        store.put([(path, *key, (b"voice of " + path.read_bytes()) * 1000)])
    return key


def find_cached_keys(keys, directory=None):
    with closing(cache.Cache(directory)) as store:
        return list(store.get(keys))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_only_the_owner_can_read_the_cache(tmp_path):
    cache_recording(tmp_path / "anna.wav", tmp_path)
    assert stat.S_IMODE(cache.get_cache_path(tmp_path).stat().st_mode) == 0o600
    assert stat.S_IMODE(cache.get_cache_path().parent.stat().st_mode) == 0o700


def test_forget_erases_a_recording_from_every_cache_and_retains_the_others(tmp_path):
    for directory in (None, tmp_path / "elsewhere"):
        cache_recording(tmp_path / "anna" / "1.wav", directory, b"anna's first try")
        cache_recording(tmp_path / "anna" / "1.wav", directory, b"anna's second try")
        cache_recording(tmp_path / "anna" / "2.wav", directory, b"anna's deleted take")
        cache_recording(tmp_path / "moved.wav", directory, b"anna's moved take")
        other = cache_recording(tmp_path / "anna2" / "1.wav", directory, b"ben")
    (tmp_path / "anna" / "2.wav").unlink()
    shutil.move(tmp_path / "moved.wav", tmp_path / "there.wav")
    cache.forget([tmp_path / "anna", tmp_path / "there.wav"])
    for directory in (None, tmp_path / "elsewhere"):
        assert b"anna's" not in cache.get_cache_path(directory).read_bytes()
        assert find_cached_keys([other], directory) == [other]


def test_entries_are_evicted_by_size_and_by_age(tmp_path):
    keys = [cache_recording(tmp_path / f"{n}.wav", max_bytes=45_000) for n in range(9)]
    assert find_cached_keys(keys) == keys[-3:]
    assert cache.get_cache_path().stat().st_size < 100_000
    with closing(sqlite3.connect(cache.get_cache_path())) as database, database:
        database.execute("UPDATE entries SET day = day - ?", [cache.MAX_DAYS + 1])
    assert find_cached_keys(keys[-1:]) == keys[-1:] == find_cached_keys(keys)


@pytest.mark.parametrize("retained_bytes", [slice(-8), slice(5000), slice(100, None)])
def test_a_corrupt_cache_returns_no_wrong_value_and_recovers(tmp_path, retained_bytes):
    key = cache_recording(tmp_path / "anna.wav")
    cache.get_cache_path().write_bytes(cache.get_cache_path().read_bytes()[retained_bytes])
    with closing(cache.Cache()) as store:
        assert set(store.get([key]).values()) <= {b"voice of anna.wav" * 1000}
    assert find_cached_keys([cache_recording(tmp_path / "anna.wav")]) == [key]


def test_an_unusable_directory_only_warns(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="cannot cache features in"):
        assert (
            find_cached_keys(
                [cache_recording(tmp_path / "anna.wav", tmp_path / "file")], tmp_path / "file"
            )
            == []
        )
