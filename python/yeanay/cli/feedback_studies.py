"""The feedback classification commands of `yeanay study`, and their specific options."""

from typing import TYPE_CHECKING, Annotated

import typer

from yeanay.cli.study_options import Preset, make_study_command
from yeanay.listening.model import load

if TYPE_CHECKING:
    from yeanay.study.experiment import Settings
    from yeanay.study.report import Report
    from yeanay.study.selection import Corpus

Groups = Annotated[
    list[str] | None,
    typer.Option(
        help="A column to break the results down by; may be repeated.",
        show_default="language, culture, sex, gender",
    ),
]
_CLASSIFICATION_OPTIONS = (
    "preset",
    "threshold",
    "label",
    "positive",
    "negative",
    "all_labels",
    "condition",
)


@make_study_command()
def speaker_dependent(corpus: "Corpus", settings: "Settings", group: Groups = None) -> "Report":
    """Train on two thirds of each speaker's clips, and test on the rest."""
    from yeanay.study import validation

    return validation.speaker_dependent(corpus, settings, group or ())


@make_study_command()
def speaker_independent(corpus: "Corpus", settings: "Settings", group: Groups = None) -> "Report":
    """Test on unseen speakers, in the manifest's folds if it has them."""
    from yeanay.study import validation

    return validation.speaker_independent(corpus, settings, group or ())


@make_study_command()
def transfer(
    corpus: "Corpus",
    settings: "Settings",
    train: Annotated[
        list[str] | None, typer.Option(help="The conditions to train on.", show_default="na")
    ] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(help="The conditions to test on.", show_default="natural, or the others"),
    ] = None,
) -> "Report":
    """Train on one condition and test on another, speaker by speaker."""
    from yeanay.study import transfer

    return transfer.transfer(corpus, settings, train or (), test or ())


@make_study_command(preset=Preset.paper)
def features(
    corpus: "Corpus",
    settings: "Settings",
    seeds: Annotated[int, typer.Option(help="The number of runs for each feature group.")] = 3,
    within_speakers: Annotated[
        bool, typer.Option("--within-speakers", help="Split as speaker-dependent does.")
    ] = False,
) -> "Report":
    """Compare feature groups: prosody, cepstral statistics, MFCCs and all together."""
    from yeanay.study import subsets

    return subsets.features(corpus, settings, seeds, within_speakers)


@make_study_command()
def cross_culture(
    corpus: "Corpus",
    settings: "Settings",
    group: Annotated[
        str | None,
        typer.Option(
            help="The column that defines the groups.", show_default="culture, language or corpus"
        ),
    ] = None,
) -> "Report":
    """Test every group's model on every group."""
    from yeanay.study import cultures

    return cultures.cross_culture(corpus, settings, group)


@make_study_command()
def cross_corpus(
    corpus: "Corpus",
    settings: "Settings",
    test: Annotated[
        list[str] | None,
        typer.Option(
            help="A corpus to test on; the others are for training.", show_default="each in turn"
        ),
    ] = None,
) -> "Report":
    """Train on some corpora and test on another."""
    from yeanay.study import corpora

    return corpora.cross_corpus(corpus, settings, test or ())


@make_study_command(_CLASSIFICATION_OPTIONS, target=["valence"])
def regression(
    corpus: "Corpus",
    settings: "Settings",
    test: Annotated[
        list[str] | None,
        typer.Option(
            help="A corpus to test on; the others are for training.",
            show_default="folds of speakers",
        ),
    ] = None,
) -> "Report":
    """Predict continuous targets, such as valence and arousal, for unseen speakers."""
    from yeanay.study import regression

    return regression.regression(corpus, settings, test or ())


@make_study_command()
def teaching(
    corpus: "Corpus",
    settings: "Settings",
    lessons: Annotated[
        list[int] | None,
        typer.Option(
            help="The number of lessons per label; may be repeated.", show_default="1, 2, 3, 5, 10"
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help='A model file to start from, or "bundled".',
            show_default="one trained on the other speakers",
        ),
    ] = None,
) -> "Report":
    """Measure accuracy on a new speaker against the number of lessons."""
    from yeanay.study import teaching

    base_model = load(None if model == "bundled" else model) if model else None
    return teaching.teaching(
        corpus, settings, lessons or teaching.DEFAULT_LESSON_COUNTS, base_model
    )
