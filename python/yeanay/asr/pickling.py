"""Pickling of dataclasses that cache native objects."""

from dataclasses import fields
from typing import Any


class PicklableByFields:
    """Pickles only the dataclass fields. Cached properties are recomputed on demand."""

    def __getstate__(self: Any) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
