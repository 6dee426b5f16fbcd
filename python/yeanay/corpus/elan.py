"""Reads ELAN annotation files.

A tier's participant is its speaker. Unaligned time slots are interpolated linearly, and a reference
annotation has its parent's times.
"""

from collections.abc import Iterator
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from yeanay._core import Error
from yeanay.base.files import read_bytes
from yeanay.base.text import normalize_name

Entry = tuple[float, float, str, str]  # start, end, label and participant
Tier = tuple[str, list[Entry]]


def read_elan(path: Path, recording: PurePath | None) -> list[Tier]:
    """Reads the tiers of an ELAN file.

    Args:
        path: The .eaf file.
        recording: The linked media file whose `TIME_ORIGIN` is added to the times. By default it is
            the one with the stem of `path`, or else the first audio file.

    Raises:
        Error: The file is malformed, or the offset of `recording` is ambiguous.
    """
    contents = read_bytes(path)
    try:
        document = ElementTree.fromstring(contents)
        if document.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"the root must be ANNOTATION_DOCUMENT, got {document.tag:.40}")
        for header in document.iter("HEADER"):
            if (unit := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
                raise ValueError(f"TIME_UNITS must be milliseconds, got {unit}")
        return list(_iter_tiers(document, _find_time_origin(document, path, recording)))
    except Error:
        raise
    except KeyError as error:
        raise Error(f"{path}: incomplete ELAN file: {error} is missing") from error
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Error(f"{path}: not an ELAN file that can be read ({error})") from error


def _find_time_origin(document: Element, path: Path, recording: PurePath | None) -> float:
    """Returns the offset of the selected media file in milliseconds."""
    descriptors = document.iter("MEDIA_DESCRIPTOR")
    media = [
        (PureWindowsPath(unquote(node.get("MEDIA_URL", ""))), float(node.get("TIME_ORIGIN", 0)))
        for node in sorted(descriptors, key=lambda node: "audio" not in node.get("MIME_TYPE", ""))
    ]
    name, stem = normalize_name((recording or path).name), normalize_name((recording or path).stem)
    origins = (
        [origin for file, origin in media if normalize_name(file.name) == name]
        or [origin for file, origin in media if normalize_name(file.stem) == stem]
        or [origin for _, origin in media]
    )
    if recording and len(set(origins)) > 1:
        names = ", ".join(file.name for file, _ in media)
        raise Error(
            f"{path} links media with different offsets ({names}), and {recording.name} is none "
            "of them: name one with --audio"
        )
    return origins[0] if origins else 0


def _iter_tiers(document: Element, origin_ms: float) -> Iterator[Tier]:
    times_ms = {
        slot.attrib["TIME_SLOT_ID"]: float(time) if (time := slot.get("TIME_VALUE")) else None
        for slot in document.iter("TIME_SLOT")
    }
    for tier in document.iter("TIER"):
        _interpolate_slots(dict(map(_get_slots, tier.iter("ALIGNABLE_ANNOTATION"))), times_ms)
    seconds = {
        slot: (origin_ms + time) / 1000 for slot, time in times_ms.items() if time is not None
    }
    by_id = {node.attrib["ANNOTATION_ID"]: node for node in document.iterfind("TIER/ANNOTATION/*")}
    tiers = document.findall("TIER")
    for tier in tiers:
        entries = []
        for annotation in tier.iterfind("ANNOTATION/*"):
            label = annotation.findtext("ANNOTATION_VALUE", "").strip()
            for _ in tiers:  # each reference moves up one tier, which bounds the chain's length
                if parent := annotation.get("ANNOTATION_REF"):
                    annotation = by_id[parent]
            start, end = _get_slots(annotation)
            entries.append((seconds[start], seconds[end], label, tier.get("PARTICIPANT", "")))
        yield tier.attrib["TIER_ID"], entries


def _get_slots(annotation: Element) -> tuple[str, str]:
    return annotation.attrib["TIME_SLOT_REF1"], annotation.attrib["TIME_SLOT_REF2"]


def _interpolate_slots(next_slot: dict[str, str], times_ms: dict[str, float | None]) -> None:
    """Fills in `times_ms` for unaligned slots, evenly between the aligned slots around them."""
    for first in [slot for slot in next_slot if times_ms[slot] is not None]:
        chain = [first, next_slot[first]]
        while times_ms[chain[-1]] is None:
            chain.append(next_slot.pop(chain[-1]))
        start, end = times_ms[chain[0]] or 0, times_ms[chain[-1]] or 0
        times_ms.update(zip(chain, np.linspace(start, end, len(chain)).tolist(), strict=True))
