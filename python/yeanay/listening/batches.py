"""Parallel processing of many recordings, with the results in input order."""

import functools
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from yeanay._core import Error
from yeanay.audio import Gap, Source
from yeanay.audio.source import ChunkIterator
from yeanay.base.parallel import iter_chained
from yeanay.listening.model import Stream

# After this much audio without an event, an empty update reports the progress.
_UPDATE_INTERVAL_SECONDS = 30


class RecordingUpdate(NamedTuple):
    """New events and progress for one recording."""

    file: str
    events: list[dict[str, Any]]  # from `Event.to_dict`
    processed_seconds: float = 0
    total_seconds: float | None = None  # `Source.seconds`
    origin: float | None = None  # `Source.origin`
    gaps: tuple[int, float] = (0, 0)  # count and total seconds; set only in the last update
    is_last: bool = False
    error: str | None = None  # set only in the last update


class GapCounter:
    """Counts the gaps in a source while `self.source` is read.

    A gap before the first samples is a start offset, not lost audio, and is not counted.
    """

    def __init__(self, source: Source) -> None:
        self.count, self.seconds = 0, 0.0
        self.source = replace(source, pieces=self._count_gaps(source))

    def _count_gaps(self, source: Source) -> ChunkIterator:
        for index, chunk in enumerate(source.pieces):
            if index and isinstance(chunk, Gap):
                self.count += 1
                self.seconds += chunk.samples / source.rate
            yield chunk


def listen_to_files(
    create_stream: Callable[[int], Stream],
    open_source: Callable[[str], Source],
    files: Sequence[str],
    playback: Source | None = None,
) -> Generator[RecordingUpdate, None, None]:
    """Yields the updates of each file in turn.

    An unreadable file ends with an update that has `error` set, and the other files continue.
    Only a named pipe has early stops, so that a file has one event for each utterance.
    """
    process_file = functools.partial(_iter_updates, create_stream, open_source, playback)
    if len(files) == 1:  # it may be a pipe, and Ctrl-C interrupts a read only on the main thread
        return process_file(files[0])
    return iter_chained(process_file, files)


def _iter_updates(
    create_stream: Callable[[int], Stream],
    open_source: Callable[[str], Source],
    playback: Source | None,
    file: str,
) -> Generator[RecordingUpdate, None, None]:
    try:
        source = open_source(file)
        stream, gaps = create_stream(source.rate), GapCounter(source)
        stream.early_stop = Path(file).is_fifo()
        reported_seconds = 0.0
        for events in stream.follow(gaps.source, playback):
            if events or stream.time - reported_seconds > _UPDATE_INTERVAL_SECONDS:
                reported_seconds = stream.time
                records = [event.to_dict() for event in events]
                yield RecordingUpdate(
                    file, records, reported_seconds, source.seconds, source.origin
                )
    except Error as error:
        yield RecordingUpdate(file, [], is_last=True, error=str(error))
    else:
        yield RecordingUpdate(file, [], stream.time, gaps=(gaps.count, gaps.seconds), is_last=True)
