"""Finds a checkpoint by name or directory, and keeps its conversion in the user's cache."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from yeanay import _core
from yeanay._core import Error
from yeanay.base.cache import get_cache_path
from yeanay.base.extras import require_extra
from yeanay.base.files import get_file_version, remove_temporary_files, wrap_write_errors
from yeanay.base.progress import track_progress
from yeanay.base.validation import FilePath
from yeanay.transcription.checkpoint import CONVERTED_FILES, ENCODER_FILES, FILES, Checkpoint

T = TypeVar("T")

_CONVERSION_VERSION = 2  # increase it when conversion changes, so that caches are rebuilt
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def open_transcriber(
    source: FilePath, parameter: str = "transcriber", allow_download: bool = True
) -> _core.Transcriber:
    """Opens a converted directory, a checkpoint's directory or a hub name.

    `parameter` is the name of `source` in error messages.
    """
    return _open_converted(_core.Transcriber, source, parameter, True, allow_download)


def open_encoder(source: FilePath) -> _core.WhisperEncoder:
    """Opens the encoder alone, which needs neither the decoder's files nor a padding cache."""
    return _open_converted(
        lambda directory: _core.WhisperEncoder(directory / CONVERTED_FILES[0]),
        source,
        "whisper",
        has_decoder=False,
        allow_download=True,
    )


def _open_converted(
    load: Callable[[Path], T],
    source: FilePath,
    parameter: str,
    has_decoder: bool,
    allow_download: bool,
) -> T:
    """Returns `load` of the converted directory, after converting `source` if that is necessary."""
    name, directory = os.fspath(source), Path(source)
    if not name.strip():
        raise Error(f"{parameter} must be a hub name or a directory, got an empty string")
    if os.path.exists(directory / CONVERTED_FILES[0]):  # noqa: PTH110
        return load(directory)
    files = FILES if has_decoder else ENCODER_FILES
    is_local = os.path.isdir(directory)  # noqa: PTH112
    if is_local:
        directory = directory.resolve()
        missing = [file for file in files if not (directory / file).is_file()]
        if missing:
            raise Error(f"{name} is not a Whisper checkpoint: it lacks {', '.join(missing)}")
        identity = [str(directory), *(get_file_version(directory / file) for file in files)]
    elif isinstance(source, str) and HUB_NAME.fullmatch(source):
        identity = [name]
    else:
        raise Error(
            f"{parameter} must be a directory or a hub name such as 'openai/whisper-tiny', "
            f"got {name!r}"
        )
    key = repr([_CONVERSION_VERSION, has_decoder, *identity])
    digest = hashlib.sha256(key.encode()).hexdigest()
    cache_directory = get_cache_path().parent / "transcribers" / digest[:24]
    try:
        return load(cache_directory)
    except Error:
        pass  # not converted yet, or corrupt; either is repaired below
    checkpoint = Checkpoint(
        directory if is_local else _download_checkpoint(name, files, allow_download), has_decoder
    )
    display_name = directory.name.encode(errors="replace").decode() if is_local else name
    return _convert_once(load, checkpoint, display_name, cache_directory)


def _download_checkpoint(name: str, files: tuple[str, ...], allow_download: bool) -> Path:
    """Without `allow_download`, finds the files in the hub client's own cache."""
    with require_extra("hub"):
        from huggingface_hub import hf_hub_download
    try:
        # The small files come first, so that a model of another kind fails early.
        paths = [
            hf_hub_download(name, file, local_files_only=not allow_download)
            for file in reversed(files)
        ]
    except Exception as error:  # the hub's client has no common base for its failures
        if not allow_download:
            raise Error(f"{name} has not been downloaded") from error
        reason = str(error).strip().partition("\n")[0]
        raise Error(
            f"{name} is not a directory, and cannot be downloaded as a Whisper model: {reason}"
        ) from error
    return Path(paths[0]).parent


def _convert_once(
    load: Callable[[Path], T], checkpoint: Checkpoint, name: str, directory: Path
) -> T:
    """Converts under a lock, unless another process has done so while this one waited."""
    import filelock

    with wrap_write_errors(directory):
        for level in (directory.parents[1], directory.parent, directory):
            level.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(directory / "conversion.lock", mode=0o600).acquire()
    with lock:
        try:
            return load(directory)
        except Error:
            remove_temporary_files(directory)
        _convert(checkpoint, name, directory)
        return load(directory)


def _convert(checkpoint: Checkpoint, name: str, directory: Path) -> None:
    """Writes each file atomically. The directory loads only once the last is there."""
    from yeanay.transcription.conversion import iter_converted_tensors, make_settings
    from yeanay.transcription.padding_cache import make_calibration_clips, make_padding_cache

    weights_path, padding_path = (directory / file for file in CONVERTED_FILES)
    with checkpoint.wrap_errors():
        settings = make_settings(checkpoint, name)
        parse_settings = (
            _core.WhisperConfig if checkpoint.has_decoder else _core.WhisperEncoderConfig
        )
        parse_settings(json.dumps(settings))  # rejects invalid sizes before any work
        groups = track_progress(
            iter_converted_tensors(checkpoint),
            f"Converting {name}",
            sum(settings[f"{side}_layers"] + 1 for side in checkpoint.sides),
        )
        tensors = {key: tensor for group in groups for key, tensor in group.items()}
        settings_json = json.dumps(settings | {"checksum": checkpoint.compute_checksum()})
    _core.write_mapped_archive(weights_path, "whisper", settings_json, tensors)
    if checkpoint.has_decoder:
        clips = track_progress(make_calibration_clips(), f"Calibrating {name}")
        tensors = make_padding_cache(map(_core.WhisperWeights(weights_path).encode_padded, clips))
        _core.write_mapped_archive(padding_path, "whisper-padding", settings_json, tensors)


def get_checksum(config: _core.WhisperEncoderConfig, source: FilePath) -> str:
    """Returns the checksum of the checkpoint that was opened from `source`."""
    if not config.checksum:
        raise Error(f"{source} has no checksum; write it again with `yeanay transcriber`")
    return config.checksum
