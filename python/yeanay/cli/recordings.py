"""Commands that analyse a recording: `yeanay segment`, `features` and `plot`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from yeanay._core import Error
from yeanay.audio import Excerpt
from yeanay.base.extras import require_extra
from yeanay.base.files import replace_atomically, validate_output_directory, validate_output_paths
from yeanay.base.progress import track_progress
from yeanay.cli.options import Choice, Force, ModelPath, Threshold
from yeanay.cli.output import escape_controls, escape_line, print_error
from yeanay.listening.model import load


class Method(Choice):
    gate = "gate"
    paper = "paper"


def segment(
    files: Annotated[list[Path], typer.Argument(help="Audio files.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Write the spans to a .TextGrid, .eaf, .srt, .txt (Audacity), .csv or .xlsx file.",
        ),
    ] = None,
    method: Annotated[
        Method,
        typer.Option(
            help="gate is the streaming voice activity detector; paper is the offline segmenter."
        ),
    ] = Method.gate,
    log_energy: Annotated[
        bool, typer.Option("--log-energy", help="With --method paper, also use the log energy.")
    ] = False,
    clips: Annotated[
        Path | None, typer.Option(help="Write each span as an audio file in this directory.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each span as one line of JSON.")
    ] = False,
    force: Force = False,
) -> None:
    """Find the start and end of each utterance in recordings."""
    from yeanay.corpus import annotations
    from yeanay.corpus.exports import make_clip_name, write_clips
    from yeanay.corpus.segmentation import speech

    files = list(dict.fromkeys(files))
    if output:
        annotations.check_output(output, len(files))
    validate_output_paths(output, inputs=files, force=force)
    if clips:
        validate_output_directory(clips, [], inputs=files, force=force)
    if clips and len({file.stem.lower() for file in files}) < len(files):
        raise Error("two recordings have the same name, so their clips need separate directories")
    spans_by_file = {}
    for file in track_progress(files, "Finding speech"):
        try:
            spans = speech(file, method=method, log_energy=log_energy)
        except Error as error:
            print_error(error)
            continue
        spans_by_file[file] = [(start, end, "speech") for start, end in spans]
        if not spans:
            print_error(f"{file}: no speech found")
        for start, end in spans:
            if as_json:
                print(json.dumps({"file": str(file), "start": start, "end": end}))
            elif not output:
                print(f"{start:9.2f} {end:9.2f}  {escape_line(file)}")
    if clips:
        names = [
            make_clip_name(file, *span[:2])
            for file, spans in spans_by_file.items()
            for span in spans
        ]
        validate_output_directory(clips, names, inputs=files, force=force)
        for file, file_spans in spans_by_file.items():
            write_clips(file, [span[:2] for span in file_spans], clips)
    if output and spans_by_file:
        if len(files) == 1:
            annotations.write_annotations(output, spans_by_file[files[0]], recording=files[0])
        else:
            annotations.write_span_table(output, spans_by_file)
        span_count = sum(map(len, spans_by_file.values()))
        print(escape_controls(f"Wrote {span_count} spans to {output}"), file=sys.stderr)
    if len(spans_by_file) < len(files):
        raise typer.Exit(1)


def features(
    file: Annotated[Path, typer.Argument(help="An audio file.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write a .csv or .tsv file instead of printing."),
    ] = None,
    preset: Annotated[str, typer.Option(help="The feature set: default or paper.")] = "default",
    force: Force = False,
) -> None:
    """Write a recording's features as a table with one row per frame."""
    from yeanay.corpus.exports import write_features

    if output is None:
        write_features(file, preset, sys.stdout)
        return
    separator = {".csv": ",", ".tsv": "\t"}.get(output.suffix.lower())
    if separator is None:
        raise Error(f"{output}: the name must end in .csv or .tsv")
    validate_output_paths(output, inputs=[file], force=force)
    with replace_atomically(output) as temporary, temporary.open("w", encoding="utf-8") as table:
        write_features(file, preset, table, separator)


def plot(
    file: Annotated[Path, typer.Argument(help="An audio file.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The .svg, .pdf or .png to write.")
    ],
    model: ModelPath = None,
    threshold: Threshold = None,
    start: Annotated[float, typer.Option(help="The start time in seconds.")] = 0.0,
    end: Annotated[
        float | None,
        typer.Option(help="The end time in seconds.", show_default="the end of the file"),
    ] = None,
    force: Force = False,
) -> None:
    """Plot the waveform, pitch, speech probability and model outputs over time."""
    with require_extra("study"):
        from yeanay.study.timeline import save_timeline

    validate_output_paths(output, inputs=[file, model], force=force)
    save_timeline(Excerpt(file, start, end), load(model), output, threshold)
