"""Runs extractors over a study's clips, in parallel and through the feature cache."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from yeanay import _core
from yeanay._core import Error
from yeanay.audio import Excerpt, read
from yeanay.audio.clips import format_clip_error
from yeanay.base.cache import Cache, compute_fingerprint
from yeanay.base.files import raise_problems
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress
from yeanay.study.extractors import Extractor, compute_digest
from yeanay.study.workers import TaskRunner

_BATCH_SIZE = 32

_Requests = dict[int, dict[bytes, Extractor]]  # by clip index, then by the extractor's cache key


class FeatureStore:
    """The features of one list of clips, computed on demand.

    Only this process accesses the cache. Workers need access to the audio alone.
    """

    def __init__(self, clips: Sequence[Excerpt], cache: Cache, run_tasks: TaskRunner) -> None:
        self._cache, self._run_tasks = cache, run_tasks
        self._clips = [Excerpt(Path(clip.path).absolute(), clip.start, clip.end) for clip in clips]
        paths = list(dict.fromkeys(clip.path for clip in self._clips))
        fingerprints = map_in_threads(compute_fingerprint, paths)
        self._fingerprints = dict(zip(paths, fingerprints, strict=True))

    def fill_cache(self, extractors: Sequence[Extractor]) -> None:
        """Computes all uncached features, decoding each clip at most once for all extractors."""
        by_key = {extractor.compute_cache_key(): extractor for extractor in extractors}
        requests: _Requests = {}
        for key, extractor in by_key.items():
            for index, value in enumerate(self._read_cache(key)):
                if value is None:
                    requests.setdefault(index, {})[key] = extractor
        for _ in self._compute_features(requests):
            if not self._cache.is_available:
                break

    def load(self, extractor: Extractor) -> list[bytes]:
        """Returns the extractor's output for every clip, computing what is not cached."""
        key = extractor.compute_cache_key()
        values = dict(enumerate(self._read_cache(key)))
        requests = {index: {key: extractor} for index, value in values.items() if value is None}
        values.update(self._compute_features(requests))
        return [value for value in values.values() if value]

    def _make_entry_key(self, index: int, extractor_key: bytes) -> tuple[bytes, bytes]:
        clip = self._clips[index]
        span = repr((clip.start, clip.end)).encode()
        return self._fingerprints[clip.path], compute_digest(extractor_key, span)

    def _read_cache(self, extractor_key: bytes) -> list[bytes | None]:
        keys = [self._make_entry_key(index, extractor_key) for index in range(len(self._clips))]
        return list(map(self._cache.get(set(keys)).get, keys))

    def _compute_features(self, requests: _Requests) -> Iterator[tuple[int, bytes]]:
        """Yields (clip index, value), and caches each batch as it arrives.

        Unreadable clips are reported together, in one `Error` after the last batch.
        """
        indices = sorted(requests)
        batches = [indices[i : i + _BATCH_SIZE] for i in range(0, len(indices), _BATCH_SIZE)]
        tasks = (
            partial(_extract_batch, [(self._clips[i], list(requests[i].values())) for i in batch])
            for batch in batches
        )
        problems: list[str] = []
        outputs = (
            track_progress(self._run_tasks(tasks), "Extracting features", len(batches))
            if batches
            else []
        )
        for batch, results in zip(batches, outputs, strict=True):
            problems += [result for result in results if isinstance(result, str)]
            entries = [
                (index, key, value)
                for index, result in zip(batch, results, strict=True)
                if not isinstance(result, str)
                for key, value in zip(requests[index], result, strict=True)
            ]
            self._cache.put(
                (self._clips[index].path, *self._make_entry_key(index, key), value)
                for index, key, value in entries
            )
            yield from ((index, value) for index, _, value in entries)
        raise_problems("the corpus", problems)


def _extract_batch(batch: Sequence[tuple[Excerpt, Sequence[Extractor]]]) -> list[list[bytes] | str]:
    return [_extract_clip(clip, extractors) for clip, extractors in batch]


def _extract_clip(clip: Excerpt, extractors: Sequence[Extractor]) -> list[bytes] | str:
    """Returns each extractor's output, or an error message if the clip is unusable."""
    try:
        # The core rejects longer clips, so there is no need to decode all of one.
        samples, sample_rate = read(clip, enough_seconds=_core.MAX_CLIP_SECONDS)
        return [extractor(samples, sample_rate) for extractor in extractors]
    except Error as error:
        return format_clip_error(error, clip)
