"""`yeanay asr`: training a speech recogniser, decoding, aligning and scoring."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yeanay._core import Error
from yeanay.base.files import validate_output_paths
from yeanay.base.text import summarize_names
from yeanay.cli.options import Choice, Force
from yeanay.cli.output import escape_controls, print_error
from yeanay.cli.transcripts import validate_transcript_outputs, write_transcripts
from yeanay.corpus.annotations import TABLE_SUFFIXES
from yeanay.corpus.manifest import Manifest, make_single_speaker_manifest, read_manifest
from yeanay.transcription.transcriber import Transcriber

if TYPE_CHECKING:
    from yeanay.asr import Recogniser, Transcript

app = typer.Typer(help="Recognise and align speech, and train recognisers.", no_args_is_help=True)


class Unit(Choice):
    word = "word"
    character = "character"


ModelPath = Annotated[
    str, typer.Argument(help="A model from `yeanay asr train`, or `bundled` for English.")
]
TranscribedManifest = Annotated[
    Path, typer.Argument(help="A manifest with columns file, text and optionally speaker.")
]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
LexiconName = Annotated[
    str, typer.Option(help="A CMUdict-style or MFA file, `cmudict`, or `graphemes` for letters.")
]
SkipUnknown = Annotated[
    bool,
    typer.Option("--skip-unknown", help="Skip utterances with words missing from the lexicon."),
]
Split = Annotated[
    str | None, typer.Option(help="Use only the rows with this value in the `split` column.")
]
UnitOption = Annotated[
    Unit, typer.Option(help="The token unit. Use `character` for text without spaces.")
]
Vocabulary = Annotated[
    Path | None, typer.Option(help="Recognise only the words of this list, text or manifest.")
]
Arpa = Annotated[Path | None, typer.Option(help="An ARPA language model; its bigrams are used.")]
ExtraLexicon = Annotated[
    Path | None, typer.Option(help="Pronunciations to add to the model's lexicon.")
]
LmWeight = Annotated[
    float | None, typer.Option(help="The language model weight.", show_default="tuned in training")
]
Penalty = Annotated[
    float | None,
    typer.Option(
        help="The word insertion penalty; higher gives fewer words.",
        show_default="tuned in training",
    ),
]
WhisperLocation = Annotated[
    str | None,
    typer.Option(
        help="The model's Whisper checkpoint, if it has moved or must be downloaded.",
        show_default="as in training",
    ),
]
Language = Annotated[
    str | None,
    typer.Option(help="The code of the spoken language, for Whisper.", show_default="en"),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]
Ctm = Annotated[Path | None, typer.Option(help="Also write the words' times to this CTM file.")]
TextGrids = Annotated[
    Path | None, typer.Option(help="Also write a TextGrid for each recording to this directory.")
]


def _is_whisper(model: str) -> bool:
    """Whether `model` is a directory or a hub name. A missing model file is not downloaded."""
    from yeanay.transcription.store import HUB_NAME

    if model == "bundled":
        return False
    if os.path.lexists(model):
        return Path(model).is_dir()
    return bool(HUB_NAME.fullmatch(model)) and not model.lower().endswith(".yeanay")


def resolve_language(language: str | None, whisper: str | None) -> str:
    """Returns the value of --language, which is an error without --whisper."""
    if language is not None and whisper is None:
        raise Error(f"--language {language} needs --whisper")
    return "en" if language is None else language


def _load_recogniser(model: str, whisper: str | None) -> "Recogniser":
    from yeanay import asr

    if _is_whisper(model):
        raise Error(
            f"{model} is not a recogniser's file; only `yeanay asr decode` takes a Whisper model"
        )
    return asr.load(None if model == "bundled" else model, whisper)


def _read_split(manifest: Path, split: str | None, require_text: bool) -> Manifest:
    rows = read_manifest(manifest, None, where={"split": split} if split else None)
    if require_text:
        rows.column("text")  # raises if the column is missing
    return rows


@app.command()
def train(
    manifest: TranscribedManifest,
    lexicon: LexiconName,
    output: Output,
    split: Split = None,
    preset: Annotated[str, typer.Option(help="The training preset: default or paper.")] = "default",
    vocabulary: Vocabulary = None,
    lm: Arpa = None,
    unit: UnitOption = Unit.word,
    skip_unknown: SkipUnknown = False,
    augment: Annotated[bool, typer.Option(help="Also train on speed-perturbed copies.")] = True,
    until: Annotated[
        str | None,
        typer.Option(help="Stop after this stage: monophones, triphones, lda, sat or network."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The random seed.")] = 0,
    whisper: Annotated[
        str | None,
        typer.Option(
            help="Build the recogniser on this Whisper checkpoint: a hub name such as "
            "openai/whisper-base, or a directory."
        ),
    ] = None,
    language: Language = None,
    force: Force = False,
) -> None:
    """Train a recogniser on transcribed utterances. If interrupted, rerun it to resume."""
    from yeanay import asr
    from yeanay.asr.presets import get_preset
    from yeanay.asr.text import read_sentences

    language = resolve_language(language, whisper)
    training_preset = get_preset(preset)
    training_preset = replace(
        training_preset.until(until) if until else training_preset,
        speeds=training_preset.speeds * augment,
    )
    rows = _read_split(manifest, split, require_text=True)
    validate_output_paths(output, inputs=[*rows.files, lexicon, vocabulary, lm], force=force)
    checkpoint = output.with_name(f"{output.name}.partial")
    recogniser = asr.train(
        rows.clips,
        rows.column("text"),
        lexicon,
        rows.speakers,
        preset=training_preset,
        vocabulary=read_sentences(vocabulary) if vocabulary else None,
        lm=lm,
        unit=unit.value,
        skip_unknown=skip_unknown,
        checkpoint=checkpoint,
        seed=seed,
        report=lambda message: print(escape_controls(message), file=sys.stderr, flush=True),
        whisper=whisper,
        language=language,
    )
    recogniser.save(output)
    checkpoint.unlink(missing_ok=True)
    print(escape_controls(f"Wrote {output}, with a vocabulary of {len(recogniser.bigram.words)}"))


@app.command()
def decode(
    model: Annotated[
        str,
        typer.Argument(
            help="A model from `yeanay asr train`, `bundled` for English, or a Whisper checkpoint: "
            "a hub name such as openai/whisper-base, or a directory."
        ),
    ],
    inputs: Annotated[list[Path], typer.Argument(help="A manifest, or one speaker's audio files.")],
    split: Split = None,
    as_json: Json = False,
    ctm: Ctm = None,
    textgrid: TextGrids = None,
    lm: Arpa = None,
    vocabulary: Vocabulary = None,
    lexicon: ExtraLexicon = None,
    lm_weight: LmWeight = None,
    penalty: Penalty = None,
    unknown: Annotated[
        bool, typer.Option("--unknown", help="Print <unk> for out-of-vocabulary speech.")
    ] = False,
    language: Language = None,
    whisper: WhisperLocation = None,
    whisper_weight: Annotated[
        float | None,
        typer.Option(
            help="The weight of Whisper's decoder in rescoring; 0 is faster.",
            show_default="tuned in training",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Transcribe each utterance."""
    from yeanay import asr
    from yeanay.asr.text import read_sentences

    rows = _read_inputs(inputs, split)
    if _is_whisper(model):
        recogniser_options = {
            "--ctm": ctm,
            "--textgrid": textgrid,
            "--lm": lm,
            "--vocabulary": vocabulary,
            "--lexicon": lexicon,
            "--lm-weight": lm_weight,
            "--penalty": penalty,
            "--unknown": unknown or None,
            "--whisper": whisper,
            "--whisper-weight": whisper_weight,
        }
        if given := [name for name, value in recogniser_options.items() if value is not None]:
            raise Error(
                f"{', '.join(given)} cannot be used with the Whisper model {model}, which has an "
                "open vocabulary and gives no word times"
            )
        return write_transcripts(rows, _decode_with_whisper(model, rows, language), as_json)
    if language is not None:
        raise Error(f"--language needs a Whisper model, but {model} is a trained recogniser")
    validate_transcript_outputs(rows, ctm, textgrid, [model, lm, vocabulary, lexicon], force)
    bigram = asr.read_arpa(lm) if lm else None
    recogniser = _load_recogniser(model, whisper).using(
        lm=bigram,
        vocabulary=read_sentences(vocabulary) if vocabulary else None,
        lexicon=lexicon,
        lm_weight=lm_weight,
        penalty=penalty,
        unknown=unknown or None,
        whisper_weight=whisper_weight,
    )
    if bigram and (
        missing := recogniser.lexicon.find_missing(set(bigram.words) - {"<unk>", "<UNK>"})
    ):
        print_error(
            f"{len(missing)} words of {lm} have no pronunciation: {summarize_names(missing, 10)}"
        )
    write_transcripts(
        rows, recogniser.decode_all(rows.clips, rows.speakers), as_json, ctm, textgrid
    )


def _decode_with_whisper(model: str, rows: Manifest, language: str | None) -> list["Transcript"]:
    from yeanay.asr.whisper import transcribe_clips

    return transcribe_clips(Transcriber(model), rows.clips, "en" if language is None else language)


def _read_inputs(inputs: list[Path], split: str | None) -> Manifest:
    if len(inputs) == 1 and (inputs[0].is_dir() or inputs[0].suffix.lower() in TABLE_SUFFIXES):
        return _read_split(inputs[0], split, require_text=False)
    if split:
        raise Error("--split needs one manifest as the input, not audio files")
    return make_single_speaker_manifest(inputs)


@app.command()
def align(
    model: ModelPath,
    manifest: TranscribedManifest,
    split: Split = None,
    as_json: Json = False,
    ctm: Ctm = None,
    textgrid: TextGrids = None,
    lexicon: ExtraLexicon = None,
    whisper: WhisperLocation = None,
    force: Force = False,
) -> None:
    """Force-align transcripts, to find the times of their words and phones."""
    rows = _read_split(manifest, split, require_text=True)
    validate_transcript_outputs(rows, ctm, textgrid, [model, lexicon], force)
    recogniser = _load_recogniser(model, whisper).using(lexicon=lexicon)
    transcripts = recogniser.align_all(rows.clips, rows.column("text"), rows.speakers)
    write_transcripts(rows, transcripts, as_json, ctm, textgrid, with_word_times=True)


@app.command()
def score(
    manifest: TranscribedManifest,
    hypotheses: Annotated[Path, typer.Argument(help="The output of `yeanay asr decode`.")],
    split: Split = None,
    unit: UnitOption = Unit.word,
    by: Annotated[str | None, typer.Option(help="Also score each value of this column.")] = None,
    as_json: Json = False,
) -> None:
    """Compute the word or character error rate against the transcripts, as sclite does."""
    from yeanay import asr
    from yeanay.asr.scoring import score_by
    from yeanay.asr.transcripts import read_hypotheses

    rows = _read_split(manifest, split, require_text=True)
    references, hypothesis_texts = rows.column("text"), read_hypotheses(hypotheses, rows)
    total = asr.score(references, hypothesis_texts, unit.value)
    groups = score_by(rows.column(by), references, hypothesis_texts, unit.value) if by else {}
    if as_json:
        group_fields = (
            {"by": {name: counts.as_dict() for name, counts in groups.items()}} if by else {}
        )
        print(json.dumps(total.as_dict() | group_fields))
        return
    for name, counts in [*((f"{name}: ", counts) for name, counts in groups.items()), ("", total)]:
        print(
            f"{escape_controls(name)}{unit[0].upper()}ER {counts.wer:.2f}%, accuracy "
            f"{counts.accuracy:.2f}%, of {counts.words} {unit}s: {counts.substitutions} "
            f"substitutions, {counts.deletions} deletions, {counts.insertions} insertions"
        )


@app.command("lm")
def write_language_model(
    output: Output,
    texts: Annotated[
        list[Path] | None,
        typer.Argument(help="Text files with one sentence per line, or manifests."),
    ] = None,
    model: Annotated[str | None, typer.Option(help="Write this model's bigram instead.")] = None,
    prompts: Annotated[
        bool,
        typer.Option("--prompts", help="Assume that speakers will read exactly these sentences."),
    ] = False,
    vocabulary: Vocabulary = None,
    unit: UnitOption = Unit.word,
    whisper: WhisperLocation = None,
    force: Force = False,
) -> None:
    """Estimate a bigram language model, and write it in ARPA format."""
    from yeanay import asr
    from yeanay.asr.text import read_sentences, tokenize

    if bool(texts) == bool(model):
        raise Error("give either texts or --model")
    validate_output_paths(output, inputs=[model, vocabulary, *(texts or ())], force=force)
    vocabulary_lines = read_sentences(vocabulary) if vocabulary else None
    if model:
        bigram = _load_recogniser(model, whisper).using(vocabulary=vocabulary_lines).bigram
    else:
        lines = [line for path in texts or () for line in read_sentences(path)]
        words = tokenize(" ".join(vocabulary_lines or lines), unit.value)
        bigram = asr.Bigram.estimate((tokenize(line, unit.value) for line in lines), words, prompts)
    asr.write_arpa(bigram, output)
    print(escape_controls(f"Wrote {output}: {len(bigram.words)} words, {len(bigram.pairs)} pairs"))
