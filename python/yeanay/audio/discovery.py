"""Finds the recordings in a directory."""

import os
from pathlib import Path

from yeanay.base.validation import FilePath

_SUFFIXES = frozenset(
    """
    .wav .wave .bwf .rf64 .w64 .aif .aiff .aifc .au .snd .caf .sph .nist .voc
    .flac .ogg .oga .opus .spx .mp3 .mp2 .mpga .m4a .m4b .m4r .aac .ac3 .eac3 .amr .awb .3ga .wma
    .wv .mka .weba .webm .mkv .mp4 .m4v .mov .3gp .3gpp .3g2 .avi .wmv .asf .flv .ogv .mpg .mpeg
    .vob .ts .mts .m2ts
    """.split()  # noqa: SIM905
)


def is_recording(path: FilePath) -> bool:
    """Whether `path` has the suffix of an audio or video file.

    Raw samples and ROS bags do not count, since they need options to be read.
    """
    return Path(path).suffix.lower() in _SUFFIXES


def list_files(directory: Path) -> list[Path]:
    """Lists all files at any depth, sorted, except hidden ones such as macOS's `._clip.wav`."""
    paths = []
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [
            name for name in subdirectories if not name.startswith((".", "__MACOSX"))
        ]
        paths += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(paths)


def list_recordings(directory: Path) -> list[Path]:
    """Lists the audio and video files in `directory` at any depth, sorted by path."""
    return list(filter(is_recording, list_files(directory)))
