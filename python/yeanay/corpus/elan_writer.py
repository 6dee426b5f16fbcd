"""Writes ELAN annotation files, in version 3.0 of the EAF schema."""

import itertools
import mimetypes
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from yeanay.base.text import escape_unstorable
from yeanay.corpus.manifest import get_relative_path
from yeanay.corpus.textgrids import Tier

_DOCUMENT_ATTRIBUTES = {
    "AUTHOR": "yeanay",
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_ALIGNED_TYPE, _ASSOCIATED_TYPE, _CONSTRAINT = "default-lt", "attribute", "Symbolic_Association"


def format_elan(groups: Sequence[Sequence[Tier]], path: Path, recording: Path | None) -> str:
    """Returns the contents of the ELAN file `path`, which links `recording`.

    The tiers of a group have the same intervals. The first is aligned to the time, in milliseconds,
    and the others depend on it, so that they follow a boundary that is moved in ELAN.
    """
    date = datetime.now().astimezone().isoformat(timespec="seconds")
    document = Element("ANNOTATION_DOCUMENT", _DOCUMENT_ATTRIBUTES, DATE=date)
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if recording:
        SubElement(header, "MEDIA_DESCRIPTOR", _describe_media(recording, path))
    time_order, tier_names = SubElement(document, "TIME_ORDER"), set()
    annotation_ids = (f"a{number}" for number in itertools.count(1))

    def add_tier(name: str, **attributes: str) -> Element:
        while name in tier_names:
            name += "'"
        tier_names.add(name)
        return SubElement(document, "TIER", attributes, TIER_ID=name)

    def add_annotation(tier: Element, tag: str, text: str, **attributes: str) -> str:
        annotation_id = next(annotation_ids)
        node = SubElement(
            SubElement(tier, "ANNOTATION"), tag, attributes, ANNOTATION_ID=annotation_id
        )
        SubElement(node, "ANNOTATION_VALUE").text = text
        return annotation_id

    def add_slot(seconds: float) -> str:
        slot_id, value = f"ts{len(time_order) + 1}", str(round(seconds * 1000))
        SubElement(time_order, "TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=value)
        return slot_id

    for (name, entries), *dependent_tiers in groups:
        parent = add_tier(name, LINGUISTIC_TYPE_REF=_ALIGNED_TYPE)
        parent_ids = []
        for start, end, text in entries:
            slots = {"TIME_SLOT_REF1": add_slot(start), "TIME_SLOT_REF2": add_slot(end)}
            parent_ids.append(add_annotation(parent, "ALIGNABLE_ANNOTATION", text, **slots))
        for name, entries in dependent_tiers:
            tier = add_tier(
                name, LINGUISTIC_TYPE_REF=_ASSOCIATED_TYPE, PARENT_REF=parent.attrib["TIER_ID"]
            )
            for parent_id, (_, _, text) in zip(parent_ids, entries, strict=True):
                if text:
                    add_annotation(tier, "REF_ANNOTATION", text, ANNOTATION_REF=parent_id)
    time_order[:] = sorted(time_order, key=lambda slot: int(slot.attrib["TIME_VALUE"]))
    last_id = SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId")
    last_id.text = str(len(document.findall("TIER/ANNOTATION")))
    _add_linguistic_types(document)
    ElementTree.indent(document)
    # A parser would read a literal carriage return as a line feed.
    text = escape_unstorable(ElementTree.tostring(document, "unicode")).replace("\r", "&#13;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _describe_media(recording: Path, path: Path) -> dict[str, str]:
    """ELAN does not percent-encode its URLs. It tries the relative one if the files have moved."""
    relative_path = get_relative_path(recording, path)
    mime_type = mimetypes.guess_type(f"file{recording.suffix.lower()}")[0] or "unknown"
    return {
        "MEDIA_URL": f"file:///{recording.resolve().as_posix().lstrip('/')}",
        # ELAN shows a waveform for this spelling of WAV's type.
        "MIME_TYPE": "audio/x-wav" if recording.suffix.lower() == ".wav" else mime_type,
        "RELATIVE_MEDIA_URL": relative_path
        if relative_path.startswith("../")
        else f"./{relative_path}",
    }


def _add_linguistic_types(document: Element) -> None:
    for name, attributes in (
        (_ALIGNED_TYPE, {"TIME_ALIGNABLE": "true"}),
        (_ASSOCIATED_TYPE, {"TIME_ALIGNABLE": "false", "CONSTRAINTS": _CONSTRAINT}),
    ):
        SubElement(
            document,
            "LINGUISTIC_TYPE",
            attributes,
            LINGUISTIC_TYPE_ID=name,
            GRAPHIC_REFERENCES="false",
        )
    description = "1-1 association with a parent annotation"
    SubElement(document, "CONSTRAINT", DESCRIPTION=description, STEREOTYPE=_CONSTRAINT)
