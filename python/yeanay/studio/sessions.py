"""One participant's recording session. The field names of its classes are keys of session.json."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from yeanay._core import Error
from yeanay.base.text import normalize_column
from yeanay.studio import script, storage
from yeanay.studio.manifest import Rows
from yeanay.studio.script import NamingTrial

CONDITIONS = ("natural", "na")
MAX_COLUMNS, MAX_NAME_LENGTH, MAX_VALUE_LENGTH = 20, 40, 200
_RESERVED_COLUMNS = {"file", "start", "end", "speaker", "condition", "label"}
_RESERVED_COLUMNS |= {"object", "named", "run", "trial", "prompts"}


@dataclass(frozen=True)
class Slot:
    """A trial, its position in the session, and the state of its recording."""

    trial: NamingTrial
    condition: str
    run: int
    number: int  # within the run, from 1
    seconds: float | None = None  # duration of the recording, if there is one
    discarded: bool = False

    def __post_init__(self) -> None:
        if self.condition not in CONDITIONS:
            raise Error(f"condition must be {' or '.join(CONDITIONS)}, got {self.condition!r}")
        if not (type(self.run) is type(self.number) is int):
            raise Error(f"run and number must be integers, got {self.run!r} and {self.number!r}")
        if not 0 <= (self.seconds or 0) < math.inf:
            raise Error(f"seconds must be finite and at least 0, got {self.seconds}")

    @property
    def filename(self) -> str:
        return f"{self.condition}-{self.number:02d}-{self.trial.shown}.wav"


@dataclass(frozen=True)
class Session:
    """A participant's trials. The name of `directory` is the participant's id."""

    directory: Path
    language: str
    columns: dict[str, str]  # custom manifest columns, with this participant's values
    slots: tuple[Slot, ...]

    def __post_init__(self) -> None:
        script.validate_language(self.language)
        if not self.slots:
            raise Error("slots must contain at least one trial")

    @staticmethod
    def load(path: Path) -> "Session":
        """Reads the session.json at `path`."""

        def parse_session(stored: Any) -> Session:
            slots = (
                Slot(**slot | {"trial": NamingTrial(**slot["trial"])}) for slot in stored["slots"]
            )
            columns = parse_columns(list(stored["columns"].items()))
            return Session(path.parent, stored["language"], columns, tuple(slots))

        return storage.read_json(path, parse_session)

    def save(self) -> None:
        """Writes session.json in `directory`."""
        stored = asdict(self)
        del stored["directory"]
        storage.write_json(self.directory / "session.json", stored)

    @property
    def speaker(self) -> str:
        return unicodedata.normalize("NFC", self.directory.name)

    def get_slot(self, index: int) -> Slot:
        """Returns `slots[index]`, or raises `Error` if `index` is negative or too large."""
        if not 0 <= index < len(self.slots):
            raise Error(
                f"{self.speaker} has no trial {index}: "
                f"the index must be in [0, {len(self.slots) - 1}]"
            )
        return self.slots[index]

    def get_relative_path(self, slot: Slot) -> str:
        """Returns the path of `slot`'s recording, relative to the manifest."""
        return f"participants/{self.directory.name}/{slot.filename}"

    def build_manifest_rows(self) -> Rows:
        """Returns a row for each slot that has a recording."""
        return {
            self.get_relative_path(slot): {
                "speaker": self.speaker,
                "condition": slot.condition,
                "label": slot.trial.label,
                "object": slot.trial.shown,
                "named": slot.trial.named,
                "run": str(slot.run),
                "trial": str(slot.number),
                "prompts": self.language,
                **self.columns,
            }
            for slot in self.slots
            if slot.seconds is not None
        }

    def to_summary(self) -> dict[str, object]:
        """Returns the JSON object for the page's list of sessions."""
        return {
            "speaker": self.speaker,
            "language": self.language,
            "columns": list(self.columns.items()),
            "first_condition": self.slots[0].condition,
            "done": sum(slot.discarded or slot.seconds is not None for slot in self.slots),
            "total": len(self.slots),
        }

    def to_view(self) -> dict[str, object]:
        """Returns the summary, with every trial."""
        trials = [asdict(slot) | slot.trial.to_view(self.language) for slot in self.slots]
        return self.to_summary() | {"trials": trials}


def parse_columns(pairs: Sequence[Sequence[str]]) -> dict[str, str]:
    """Validates and normalizes the (name, value) pairs of custom columns. Skips empty pairs."""
    if len(pairs) > MAX_COLUMNS:
        raise Error(f"a session can have up to {MAX_COLUMNS} custom columns, got {len(pairs)}")
    columns: dict[str, str] = {}
    for pair in pairs:
        match pair:
            case [str(name), str(value)]:
                name, value = normalize_column(name), " ".join(value.split())
            case _:
                raise Error(f"a column must be a name and a value, both text, got {pair!r:.80}")
        if not name and not value:
            continue
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise Error(
                f"a column needs a name of 1 to {MAX_NAME_LENGTH} characters, got {name!r:.80}"
            )
        if len(value) > MAX_VALUE_LENGTH:
            raise Error(
                f"the value of the column {name!r} can have up to {MAX_VALUE_LENGTH} characters, "
                f"got {len(value)}"
            )
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in name + value):
            raise Error(f"the column {name!r} contains a control character")
        if name in _RESERVED_COLUMNS or name in columns:
            raise Error(f"the column name {name!r} is already in use; choose another name")
        columns[name] = value
    return columns
