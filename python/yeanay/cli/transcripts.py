"""Output of `yeanay asr decode` and `yeanay asr align`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yeanay._core import Error
from yeanay.base.files import validate_output_directory, validate_output_paths
from yeanay.cli.output import escape_controls, print_error
from yeanay.corpus.annotations import Span
from yeanay.corpus.manifest import Manifest, Row

if TYPE_CHECKING:
    from yeanay.asr import Transcript


def validate_transcript_outputs(
    rows: Manifest,
    ctm: Path | None,
    textgrid: Path | None,
    inputs: list[Path | str | None],
    force: bool,
) -> None:
    from yeanay.asr.transcripts import make_recording_names

    validate_output_paths(ctm, inputs=[*inputs, *rows.files], force=force)
    names = make_recording_names(rows.clips).values() if ctm or textgrid else ()
    if textgrid:
        textgrid_names = (f"{name}.TextGrid" for name in names)
        validate_output_directory(
            textgrid, textgrid_names, inputs=[*inputs, *rows.files, ctm], force=force
        )


def write_transcripts(
    rows: Manifest,
    transcripts: list["Transcript"],
    as_json: bool,
    ctm: Path | None = None,
    textgrid: Path | None = None,
    with_word_times: bool = False,
) -> None:
    """Prints and writes every transcript, and then raises if any clip was skipped."""
    from yeanay import asr

    for row, transcript in zip(rows, transcripts, strict=True):
        if transcript.error:
            print_error(f"skipped {transcript.error}")
        if as_json:
            print(json.dumps(_to_record(row, transcript, rows.has_column("speaker"))))
        elif with_word_times:
            for word in _to_timed_records(transcript.words, row, "word"):
                print(*map(escape_controls, [row["file"], *word.values()]), sep="\t")
        else:
            print(escape_controls(row["file"]), escape_controls(transcript.text), sep="\t")
    if ctm:
        asr.write_ctm(ctm, rows.clips, transcripts)
    if textgrid:
        asr.write_textgrids(textgrid, rows.clips, transcripts)
    if skipped_count := sum(bool(transcript.error) for transcript in transcripts):
        raise Error(f"{skipped_count} of {len(rows)} utterances were skipped")


def _to_timed_records(spans: tuple[Span, ...], row: Row, label_key: str) -> list[dict[str, Any]]:
    """Returns a record for each span, with times from the start of the file, not of the clip."""
    offset = row.audio.start
    return [
        {
            "start": round(offset + span.start, 4),
            "end": round(offset + span.end, 4),
            label_key: span.label,
        }
        for span in spans
    ]


def _to_record(row: Row, transcript: "Transcript", with_speaker: bool) -> dict[str, Any]:
    record: dict[str, Any] = {"file": row["file"], "text": transcript.text}
    if with_speaker:
        record["speaker"] = row["speaker"]
    if transcript.error:
        return record | {"error": transcript.error}
    record |= {"start": row.audio.start, "end": round(row.audio.start + transcript.duration, 4)}
    record["words"] = [
        word_record | {"confidence": round(word.confidence, 3)}
        for word_record, word in zip(
            _to_timed_records(transcript.words, row, "word"), transcript.words, strict=True
        )
    ]
    if transcript.phones:
        record["phones"] = _to_timed_records(transcript.phones, row, "phone")
    return record
