"""`yeanay study affect-asr`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from yeanay.base.extras import require_extra
from yeanay.cli.asr import Language, LexiconName, SkipUnknown, Unit, UnitOption, resolve_language
from yeanay.cli.options import Force
from yeanay.cli.study_runner import CacheDirectory, Jobs, OutputDirectory, Scheduler, run_study
from yeanay.corpus.manifest import read_manifest


def affect_asr(
    manifest: Annotated[
        Path, typer.Argument(help="A manifest with columns file, speaker, text and emotion.")
    ],
    output: OutputDirectory,
    lexicon: LexiconName = "graphemes",
    lm: Annotated[
        str, typer.Option(help="The language model: bigram, flat (a word loop) or an ARPA file.")
    ] = "bigram",
    group: Annotated[
        str | None,
        typer.Option(
            help="Test each value of this column, such as school, with models from the others.",
            show_default="two halves of the speakers",
        ),
    ] = None,
    label: Annotated[str, typer.Option(help="The name of the emotion column.")] = "emotion",
    neutral: Annotated[str, typer.Option(help="The emotion whose model is adapted.")] = "neutral",
    preset: Annotated[str, typer.Option(help="The recogniser preset: paper or default.")] = "paper",
    whisper: Annotated[
        str | None,
        typer.Option(
            help="Also test this Whisper checkpoint, and recognisers that are trained on it: a hub "
            "name such as openai/whisper-base, or a directory."
        ),
    ] = None,
    language: Language = None,
    unit: UnitOption = Unit.word,
    skip_unknown: SkipUnknown = False,
    seed: Annotated[int, typer.Option(help="The random seed.")] = 0,
    note: Annotated[str, typer.Option(help="A caveat about the corpus, for the report.")] = "",
    force: Force = False,
    cache: CacheDirectory = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure how emotion affects speech recognition, and whether adaptation helps."""
    with require_extra("study"):
        from yeanay.study.affect_asr import Options, run_affect_study

    rows = read_manifest(manifest, label, ["speaker", *filter(None, [group])])
    options = Options(
        *(lexicon, lm, group, neutral, unit.value, skip_unknown, seed, note, label),
        *(cache, jobs, scheduler, preset, whisper, resolve_language(language, whisper)),
    )
    tables, inputs = ["turns.csv", "sammon.csv", "training.csv"], [*rows.files, lexicon, lm]
    study = partial(run_affect_study, rows, options)
    run_study("affect-asr", study, output, tables, [rows.path], inputs, force, cache)
