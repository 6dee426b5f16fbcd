"""`yeanay corpus import`."""

from pathlib import Path
from typing import Annotated, cast

import typer

from yeanay._core import Error
from yeanay.audio import Excerpt
from yeanay.base.files import validate_output_paths
from yeanay.cli.options import Choice, Force
from yeanay.cli.output import escape_controls, print_error

app = typer.Typer(help="Convert a corpus to a manifest.", no_args_is_help=True)


class CorpusKind(Choice):
    emodb = "emodb"
    cremad = "cremad"
    ravdess = "ravdess"
    jvnv = "jvnv"
    annotations = "annotations"
    folders = "folders"


@app.command("import")
def import_corpus(
    kind: Annotated[
        CorpusKind,
        typer.Argument(
            case_sensitive=False,
            help="The name of a public corpus; `annotations` for TextGrid, ELAN, Audacity or RTTM "
            "files; or `folders` for one subdirectory per label.",
        ),
    ],
    source: Annotated[Path, typer.Argument(help="The corpus directory, or one annotation file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The manifest to write.")],
    audio: Annotated[
        Path | None, typer.Option(help="Where the audio is, if not beside the annotations.")
    ] = None,
    tier: Annotated[
        list[str] | None, typer.Option(help="A tier whose spans become rows; may be repeated.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=TIER", help="Fill a column from a tier, as in text=words."),
    ] = None,
    force: Force = False,
) -> None:
    """Write a manifest for a public corpus, annotated recordings or one directory per label."""
    from yeanay.corpus.manifest import read_manifest, write_manifest
    from yeanay.corpus.public_corpora import import_public_corpus, list_side_files
    from yeanay.corpus.recordings import import_annotations, list_source_files

    inputs: list[Path | None] = [
        *list_source_files(source),
        *(list_source_files(audio) if audio else ()),
    ]
    if kind != CorpusKind.annotations and (audio or tier or column):
        raise Error("--audio, --tier and --column are for annotations only")
    if kind == CorpusKind.annotations:
        pairs = (option.split("=", 1) for option in column or ())
        rows = import_annotations(source, audio, tier or (), {pair[0]: pair[-1] for pair in pairs})
        inputs += {Path(cast(Excerpt, row["file"]).path) for row in rows}
    elif kind == CorpusKind.folders:
        manifest = read_manifest(source)
        rows = [{**row.cells, "file": row.audio} for row in manifest]
        inputs += map(Path, manifest.files)
    else:
        rows, skipped = import_public_corpus(kind.value, source)
        inputs += list_side_files(kind.value, source)
        if skipped:
            print_error(
                f"skipped {len(skipped)} recordings whose names do not follow the {kind} pattern, "
                f"such as {skipped[0]}"
            )
    validate_output_paths(output, inputs=inputs, force=force)
    write_manifest(output, rows)
    print(escape_controls(f"Wrote {len(rows)} rows to {output}"))
