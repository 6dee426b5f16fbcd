"""A study on disk: a directory for each participant, and one manifest for all of them.

    manifest.csv                   one row for each recording
    listed.json                    a snapshot of the rows that the studio last generated
    participants/ID/session.json   the trials, and the participant's custom columns
    participants/ID/*.wav          the recordings

Writing session.json commits a trial. Its audio is written before that, and its manifest row after.
"""

import io
import re
import shutil
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import soundfile

from yeanay._core import Error
from yeanay.audio import Samples
from yeanay.base import cache
from yeanay.base.files import remove_temporary_files, wrap_write_errors, write_bytes
from yeanay.base.text import normalize_directory_name
from yeanay.corpus.paths import PathResolver
from yeanay.studio import script, storage
from yeanay.studio.manifest import Cells, ManifestFile, Rows, to_file_key
from yeanay.studio.sessions import CONDITIONS, MAX_NAME_LENGTH, Session, Slot, parse_columns

_PARTICIPANT_ID_PATTERN = re.compile(
    rf"(?!(con|prn|aux|nul|com\d|lpt\d)\Z)\w[\w-]{{,{MAX_NAME_LENGTH - 1}}}", re.I
)


class StudyDirectory:
    """Keeps all its state on disk, so a user may add or remove a participant's directory.

    The caller must ensure that no other studio is using `directory`.
    """

    def __init__(self, directory: Path) -> None:
        self._manifest = ManifestFile(directory)
        self._participants_directory = directory / "participants"
        self.manifest_path = self._manifest.path
        if self.manifest_path.exists() and not self._participants_directory.exists():
            raise Error(
                f"{self.manifest_path} was not created by the studio; choose another directory"
            )
        for path in (directory, *self._participants_directory.glob("*")):
            remove_temporary_files(path)
        self._update_manifest(default_snapshot=self._infer_snapshot())

    def summarize_sessions(self) -> list[dict[str, object]]:
        """Returns each session's summary; "unlisted" counts its recordings not in the manifest."""
        try:
            listed_keys = self._manifest.read_file_keys()
        except Error:  # the next update of the manifest reports this error
            listed_keys = set()
        return [
            session.to_summary()
            | {"unlisted": len(set(map(to_file_key, session.build_manifest_rows())) - listed_keys)}
            for session in self._read_sessions()
        ]

    def read_session(self, speaker: str) -> Session:
        """Returns the session of the participant id `speaker`, in any letter case."""
        for path in self._list_session_files():
            if _is_same_id(path.parent.name, speaker):
                return Session.load(path)
        raise Error(f"there is no participant {speaker[:MAX_NAME_LENGTH]!r}")

    def create_session(
        self, speaker: str, language: str, object_count: int, columns: Sequence[Sequence[str]]
    ) -> Session:
        """Adds a participant, with one run of `object_count` trials for each condition."""
        speaker = unicodedata.normalize("NFC", speaker.strip())
        if not _PARTICIPANT_ID_PATTERN.fullmatch(speaker):
            raise Error(
                f"a participant id must have 1 to {MAX_NAME_LENGTH} letters, digits, hyphens or "
                "underscores, and cannot start with a hyphen or be a Windows device name such as "
                f"NUL; got {speaker!r:.80}"
            )
        for other in self._participants_directory.glob("*"):
            if _is_same_id(other.name, speaker):
                raise Error(f"{other.name} already has a session; open it, or choose another id")
        runs = zip(self._sort_conditions(language), script.generate_runs(object_count), strict=True)
        slots = tuple(
            Slot(trial, condition, run, number)
            for run, (condition, trials) in enumerate(runs, 1)
            for number, trial in enumerate(trials, 1)
        )
        directory = self._participants_directory / speaker
        session = Session(directory, language, parse_columns(columns), slots)
        storage.make_directory(self._participants_directory)
        with wrap_write_errors(directory):
            directory.mkdir(mode=0o700, parents=True)
        session.save()
        return session

    def save_recording(
        self, speaker: str, index: int, samples: Samples, sample_rate: int
    ) -> Session:
        """Saves the recording of trial `index`, atomically replacing any earlier one."""
        session = self.read_session(speaker)
        slot = session.get_slot(index)
        soundfile.write(wav := io.BytesIO(), samples, sample_rate, "FLOAT", format="WAV")
        write_bytes(session.directory / slot.filename, wav.getvalue())
        seconds = round(len(samples) / sample_rate, 3)
        session = _update_slot(session, index, seconds=seconds, discarded=False)
        self._update_manifest(restored_file=session.get_relative_path(slot))
        return session

    def discard_recording(self, speaker: str, index: int) -> Session:
        """Deletes the recording of trial `index`. The trial then counts as done."""
        session = _update_slot(self.read_session(speaker), index, seconds=None, discarded=True)
        storage.delete_file(session.directory / session.get_slot(index).filename)
        self._update_manifest()
        return session

    def withdraw_participant(self, speaker: str) -> None:
        """Deletes the participant's recordings, session, manifest rows and cached features."""
        session = self.read_session(speaker)
        directory = session.directory
        cache.forget([directory])
        with wrap_write_errors(directory):
            for path in list(directory.iterdir()):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                elif path.name != "session.json":  # deleted last, so that a failure can be retried
                    path.unlink()
            (directory / "session.json").unlink()
            (Path.unlink if directory.is_symlink() else Path.rmdir)(directory)
        self._update_manifest(withdrawn_speaker=session.speaker)

    def _list_session_files(self) -> list[Path]:
        return sorted(self._participants_directory.glob("*/session.json"))

    def _read_sessions(self) -> list[Session]:
        return [Session.load(path) for path in self._list_session_files()]

    def _infer_snapshot(self) -> Rows:
        """Returns a substitute for listed.json, which the first release did not write.

        A manifest that is newer than every session is assumed to have listed all their recordings.
        """
        mtimes = [path.stat().st_mtime_ns for path in self._list_session_files()]
        if not mtimes or not self.manifest_path.is_file():
            return {}
        mtimes.append(self._participants_directory.stat().st_mtime_ns)
        return self._collect_rows() if max(mtimes) < self.manifest_path.stat().st_mtime_ns else {}

    def _collect_rows(self) -> Rows:
        return {
            file: cells
            for session in self._read_sessions()
            for file, cells in session.build_manifest_rows().items()
        }

    def _sort_conditions(self, language: str) -> list[str]:
        """Counterbalances: sorts by how often a condition was first in `language`, then overall."""
        sessions = self._read_sessions()

        def count_first_runs(condition: str) -> tuple[int, int]:
            languages = [
                session.language for session in sessions if session.slots[0].condition == condition
            ]
            return languages.count(language), len(languages)

        return sorted(CONDITIONS, key=count_first_runs)

    def _update_manifest(
        self,
        restored_file: str | None = None,
        withdrawn_speaker: str = "",
        default_snapshot: Rows | None = None,
    ) -> None:
        rows = self._collect_rows()
        file_keys = set(map(to_file_key, rows))
        resolver = PathResolver(self.manifest_path.parent, ())

        def is_obsolete(cells: Cells) -> bool:
            if (key := to_file_key(cells["file"])) in file_keys:
                return False
            if withdrawn_speaker and _is_same_id(cells.get("speaker", ""), withdrawn_speaker):
                return True
            return key.startswith("participants/") and not resolver.find(cells["file"])

        self._manifest.update_rows(rows, is_obsolete, restored_file, default_snapshot)


def _is_same_id(first: str, second: str) -> bool:
    return normalize_directory_name(first) == normalize_directory_name(second)


def _update_slot(session: Session, index: int, seconds: float | None, discarded: bool) -> Session:
    """Saves and returns a copy of `session` with slot `index` changed."""
    slots = list(session.slots)
    slots[index] = replace(session.get_slot(index), seconds=seconds, discarded=discarded)
    session = replace(session, slots=tuple(slots))
    session.save()
    return session
