"""File I/O with errors that name the file: reading, output validation and atomic writes."""

import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import webencodings

from yeanay._core import Error
from yeanay.base.validation import FilePath, as_path

MAX_BYTES = 256_000_000
_MAX_LISTED_PROBLEMS = 50


def read_bytes(path: FilePath) -> bytes:
    """Returns a file's contents. Raises `Error` if it is unreadable or exceeds `MAX_BYTES`."""
    try:
        if as_path(path).stat().st_size > MAX_BYTES:
            raise Error(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
        return Path(path).read_bytes()
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from error


def read_text(path: FilePath) -> str:
    """Returns the contents of a file in UTF-8, or in UTF-16 with a byte-order mark."""
    return decode_text(path, read_bytes(path))


def decode_text(path: FilePath, contents: bytes) -> str:
    """Decodes `contents` as `read_text` does. `path` is used only in the error message."""
    try:
        return webencodings.decode(contents, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = contents.count(b"\n", 0, error.start) + 1
        raise Error(
            f"{path}, line {line}: not UTF-8 text; save it as UTF-8"
            + (" ('CSV UTF-8' in Excel)" if Path(path).suffix.lower() == ".csv" else "")
        ) from error


def raise_problems(path: FilePath, problems: Sequence[str]) -> None:
    """Raises one `Error` that lists all `problems` of a file, unless there are none."""
    if len(problems) == 1:
        raise Error(f"{path}, {problems[0]}")
    if problems:
        lines = [f"{path} has {len(problems)} problems:", *problems[:_MAX_LISTED_PROBLEMS]]
        if len(problems) > _MAX_LISTED_PROBLEMS:
            lines.append(f"and {len(problems) - _MAX_LISTED_PROBLEMS} more")
        raise Error("\n  ".join(lines))


def is_same_file(first: FilePath, second: FilePath) -> bool:
    """Whether both paths refer to one file, including through a link or in another letter case."""
    return _get_file_id(first) == _get_file_id(second)


def _get_file_id(path: FilePath) -> object:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def get_file_version(path: Path) -> tuple[int, ...]:
    """Returns a value that changes when the file is written or replaced; () if it is missing."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return ()
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from error
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size


def validate_output_paths(
    *outputs: Path | None, inputs: Iterable[FilePath | None], force: bool
) -> None:
    """Checks, before any work is done, that writing `outputs` is possible and destroys nothing.

    Args:
        outputs: The files to write. None stands for an option that was not given.
        inputs: The files that are read. A file that is redirected to standard input counts too.
        force: Allows an output to replace an existing file that is not empty.

    Raises:
        Error: An output is not writable, is an input or another output, or exists without `force`.
    """
    files = [output for output in outputs if output is not None]
    for file in files:
        with wrap_write_errors(file):
            if not _is_writable_directory(Path(os.path.realpath(file)).parent):
                raise Error(f"cannot write {file}: it must name a file in a writable directory")
    _check_overwrites(files, inputs, force)


def validate_output_directory(
    directory: Path, names: Iterable[str], *, inputs: Iterable[FilePath | None], force: bool
) -> None:
    """Like `validate_output_paths`, for the files `names` in `directory`.

    The directory need not exist, and is not created. Other files in it are ignored.
    """
    with wrap_write_errors(directory):
        ancestor = next(
            filter(os.path.lexists, [directory.absolute(), *directory.absolute().parents])
        )
        if not _is_writable_directory(ancestor):
            raise Error(
                f"cannot create the directory {directory}: {ancestor} is not a writable directory"
            )
    _check_overwrites([directory / name for name in names], inputs, force)


def _is_writable_directory(directory: Path) -> bool:
    return directory.is_dir() and os.access(directory, os.W_OK)


def _check_overwrites(outputs: list[Path], inputs: Iterable[FilePath | None], force: bool) -> None:
    if not outputs:
        return
    input_ids, output_ids, existing = set(map(_get_file_id, filter(None, set(inputs)))), set(), []
    with suppress(OSError):  # standard input may be closed
        if stat.S_ISREG((status := os.fstat(0)).st_mode):  # as in `listen - < file`
            input_ids.add((status.st_dev, status.st_ino))
    for output in outputs:
        if (file_id := _get_file_id(output)) in input_ids:
            raise Error(f"{output} is one of the inputs; give the output another name")
        if file_id in output_ids:
            raise Error(f"{output} would be written twice; give each output its own name")
        output_ids.add(file_id)
        with wrap_write_errors(output):
            if (old_status := _get_existing_status(output)) and old_status.st_size:
                existing.append(output)
    if len(existing) == 1 and not force:
        raise Error(f"{existing[0]} exists: give another name, or --force to replace it")
    if existing and not force:
        raise Error(
            f"{existing[0]} exists, and so do {len(existing) - 1} more of the outputs: "
            "give another name, or --force to replace them"
        )


def _get_existing_status(path: FilePath) -> os.stat_result | None:
    """Returns None if `path` is missing, and raises `Error` unless it is a regular file."""
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise Error(
            f"cannot write {os.fspath(path)}: it must name a file, not a directory or device"
        )
    return status


@contextmanager
def wrap_write_errors(path: FilePath) -> Iterator[None]:
    """Converts an `OSError` in the block to an `Error` that names `path`."""
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)}: {error.strerror or error}") from error


def make_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot create the directory {directory}: {error.strerror}") from error


@contextmanager
def replace_atomically(path: FilePath) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, which replaces `path` if the block succeeds.

    A replaced file keeps its permissions, and the temporary file never has wider ones.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    with wrap_write_errors(path):
        old_status = _get_existing_status(path)
        temporary.touch(0o600 if old_status else 0o666)
        try:
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            if old_status:
                _copy_permissions(temporary, old_status)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def remove_temporary_files(directory: Path) -> None:
    """Deletes the temporary files that a killed process left, from this module or the core.

    No process may be writing to `directory` meanwhile.
    """
    for pattern in (f".{'[0-9a-f]' * 16}.*", ".yeanay-*.tmp"):
        for path in directory.glob(pattern):
            with wrap_write_errors(path):
                path.unlink(missing_ok=True)


def _copy_permissions(file: Path, old_status: os.stat_result) -> None:
    if sys.platform != "win32":
        for owner, group in (-1, old_status.st_gid), (old_status.st_uid, -1):
            with suppress(OSError):  # only root may change a file's owner
                os.chown(file, owner, group)
    foreign_group_bits = stat.S_IRWXG if file.stat().st_gid != old_status.st_gid else 0
    with suppress(PermissionError):  # FAT has no permissions
        file.chmod(stat.S_IMODE(old_status.st_mode) & ~foreign_group_bits)


def write_bytes(path: FilePath, contents: bytes) -> None:
    """Writes `contents` to `path` atomically."""
    with replace_atomically(path) as temporary:
        temporary.write_bytes(contents)
