"""Commands that create or modify a model: `yeanay train`, `teach` and `speakers`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from yeanay._core import Error
from yeanay.base.file_lock import lock_model_file
from yeanay.base.files import is_same_file, validate_output_paths
from yeanay.base.text import summarize_names
from yeanay.cli.options import (
    Choice,
    Force,
    Language,
    ModelPath,
    PhraseFile,
    load_model,
)
from yeanay.cli.output import escape_controls, print_error
from yeanay.corpus.manifest import Manifest, read_manifest
from yeanay.listening.enrollment import count_unnamed_lessons, resolve_speaker_names
from yeanay.listening.labeled_clips import resolve_name
from yeanay.listening.model import Model, load
from yeanay.training import fitting

ManifestPath = Annotated[
    Path,
    typer.Argument(
        help="A manifest (CSV, TSV or xlsx) with a file and a label in each row, "
        "or a directory with one subdirectory per label."
    ),
]
Output = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
Label = Annotated[str, typer.Option(help="The name of the label column.")]

_PRIVACY_NOTICE = "Speaker embeddings are personal data, and identification is not authentication."


class Rule(Choice):
    ridge = "ridge"
    momentum = "momentum"


def _save_model(model: Model, rows: Manifest, output: Path) -> None:
    model.save(output)
    counts = ", ".join(f"{count} {label}" for label, count in sorted(Counter(rows.labels).items()))
    unlabelled_text = (
        f"; {rows.unlabelled_count} rows have no label" if rows.unlabelled_count else ""
    )
    print(escape_controls(f"Wrote {output} from {counts}{unlabelled_text}"))


def train(
    manifest: ManifestPath,
    output: Output,
    label: Label = "label",
    preset: Annotated[
        str, typer.Option(help="The model architecture: default or paper.")
    ] = "default",
    seed: Annotated[int, typer.Option(help="The random seed for the reservoir.")] = 0,
    force: Force = False,
) -> None:
    """Train a new tone classifier on clips with any labels."""
    rows = read_manifest(manifest, label)
    validate_output_paths(output, inputs=rows.files, force=force)
    with lock_model_file(output):
        model = fitting.train(rows.clips, rows.labels, rows.speakers, None, preset, seed)
        _save_model(model, rows, output)


def teach(
    manifest: ManifestPath,
    output: Output,
    model: ModelPath = None,
    label: Label = "label",
    speaker: Annotated[
        str | None, typer.Option(help="The speaker of all the clips. A new name is enrolled.")
    ] = None,
    by_column: Annotated[
        bool, typer.Option("--speakers", help="Enroll everyone in the speaker column.")
    ] = False,
    language: Language = None,
    phrases: PhraseFile = None,
    rule: Annotated[Rule, typer.Option(help="The learning rule for tone.")] = Rule.ridge,
    force: Force = False,
) -> None:
    """Adapt a model to one or more speakers, from a few labelled clips of each."""
    if speaker is not None and by_column:
        raise Error("give either --speaker NAME or --speakers, not both")
    rows = read_manifest(manifest, label, ["speaker"] if by_column else [])
    if model and is_same_file(output, model):  # an update in place loses no lessons
        validate_output_paths(output, inputs=[*rows.files, phrases], force=True)
    else:
        validate_output_paths(output, inputs=[*rows.files, model, phrases], force=force)
    with lock_model_file(output):
        base_model, names = load_model(model, language, phrases), None
        if by_column:
            names = resolve_speaker_names(base_model, rows.column("speaker"))
        elif speaker is not None:
            names = resolve_speaker_names(base_model, [speaker]) * len(rows)
        if (
            len(set(rows.speakers or ())) > 1
            and not by_column
            and (names or not base_model.speakers)
        ):
            print_error(
                "the manifest has several speakers, who will be treated as one; "
                "--speakers enrolls them separately"
            )
        adapted_model = _teach_manifest(base_model, rows, names, rule)
        _save_model(adapted_model, rows, output)
    if added := [name for name in adapted_model.labels if name not in base_model.labels]:
        print(escape_controls(f"New labels: {', '.join(added)}"))
    if added := [name for name in adapted_model.speakers if name not in base_model.speakers]:
        print(escape_controls(f"Enrolled {', '.join(added)}. {_PRIVACY_NOTICE}"))


def _teach_manifest(model: Model, rows: Manifest, names: list[str] | None, rule: Rule) -> Model:
    """Teaches every row. `names` has one speaker per row, or is None for no enrollment."""
    events = list(fitting.classify_clips(model, list(rows.clips)))
    clips = [(str(clip), event) for clip, event in zip(rows.clips, events, strict=True)]
    if silent_clips := [clip for clip, event in clips if event.label == "silence"]:
        raise Error(
            f"no speech was found in {len(silent_clips)} clips: {summarize_names(silent_clips, 10)}"
        )
    if names is None:
        if model.speakers and (
            unidentified_clips := [clip for clip, event in clips if not event.speaker]
        ):
            raise Error(
                f"{len(unidentified_clips)} clips match no enrolled speaker, so give "
                f"--speaker NAME or --speakers: {summarize_names(unidentified_clips, 10)}"
            )
        return model.teach(events, rows.labels, rule=rule.value)
    for name in dict.fromkeys(names):
        indices = [index for index, other in enumerate(names) if other == name]
        lessons = [events[index] for index in indices]
        labels = [rows.rows[index].label for index in indices]
        model = model.teach(lessons, labels, rule=rule.value, speaker=name)
    return model


def speakers(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    forget: Annotated[
        str | None, typer.Option(help="Remove this speaker's embedding and lessons from the file.")
    ] = None,
) -> None:
    """List a model's enrolled speakers, or remove one."""
    if forget is None:
        enrolled = load(model).speakers
        for name in enrolled:
            print(escape_controls(name))
        if not enrolled:
            print_error(f"nobody is enrolled in {model}")
        return
    with lock_model_file(model):
        loaded_model = load(model)
        name = resolve_name(forget, loaded_model.speakers)
        (updated_model := loaded_model.forget(name)).save(model)
    remaining = ", ".join(updated_model.speakers)
    note = f"Still enrolled: {remaining}" if remaining else "Now any speaker gives rewards"
    print(escape_controls(f"Forgot {name}. {note}."))
    if count := count_unnamed_lessons(loaded_model) - count_unnamed_lessons(updated_model):
        print(f"Also removed the lessons without a name ({count}), which may hold this voice.")
