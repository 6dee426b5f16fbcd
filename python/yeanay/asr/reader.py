"""Reading clips, grouped by speaker."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import tee

from yeanay._core import Error
from yeanay.asr.frontend import Warper, compute_warp_probe, read_samples
from yeanay.audio import Audio, Samples
from yeanay.audio.clips import describe_clip, format_clip_error
from yeanay.base.validation import check_type

Speakers = Sequence[Hashable] | None


def group_by_speaker(clip_count: int, speakers: Speakers) -> list[list[int]]:
    """Returns each speaker's clip indices. A clip without a speaker forms its own group."""
    groups: dict[Hashable, list[int]] = {}
    for index, speaker in enumerate([None] * clip_count if speakers is None else speakers):
        check_type(speaker, Hashable, "a speaker", "a name or a number")
        groups.setdefault((None, index) if speaker in (None, "") else speaker, []).append(index)
    return list(groups.values())


class ClipReader:
    """Reads clips, and records an error message for each unreadable or rejected one."""

    def __init__(self, clips: Sequence[Audio], sample_rate: float | None) -> None:
        self._clips, self._sample_rate = clips, sample_rate
        self.errors: dict[int, str] = {}

    def format_clip_name(self, index: int) -> str:
        return describe_clip(self._clips[index], index)

    def reject(self, index: int, reason: str) -> None:
        self.errors[index] = f"{self.format_clip_name(index)}: {reason}"

    def iter_samples(self, indices: Sequence[int]) -> Iterator[tuple[int, Samples]]:
        for index in indices:
            try:
                yield index, read_samples(self._clips[index], self._sample_rate)
            except Error as error:
                self.errors[index] = format_clip_error(error, self._clips[index], index)

    def iter_with_warp(
        self, indices: Sequence[int], warper: Warper | None
    ) -> Iterator[tuple[int, Samples, float]]:
        """Yields one speaker's clips with the warp factor.

        Buffers only the clips that the probe uses.
        """
        probe_clips, clips = tee(self.iter_samples(indices))
        warp = (
            warper.estimate_warp(compute_warp_probe(samples for _, samples in probe_clips))
            if warper
            else 1.0
        )
        del probe_clips
        return ((index, samples, warp) for index, samples in clips)
