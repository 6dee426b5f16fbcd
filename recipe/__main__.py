"""The recipe's command line: `python -m recipe`, run in the root of a clone."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import torch
import typer

from recipe.sources import Directories
from recipe.stages import Stages, TrainingSchedule
from recipe.synthesis import write_demo_words
from yeanay import Error


class Network(StrEnum):
    ACOUSTIC_MODEL = "acoustic-model"
    VAD = "vad"
    G2P = "g2p"
    ENCODER = "encoder"


_TRAINERS = {
    Network.ACOUSTIC_MODEL: Stages.train_acoustic_model,
    Network.VAD: Stages.train_vad,
    Network.G2P: Stages.train_g2p,
    Network.ENCODER: Stages.train_encoder,
}


def rebuild(
    data: Annotated[Path, typer.Argument(help="The directory of corpora with manifests.")],
    sources: Annotated[Path, typer.Argument(help="The directory of repositories and music.")],
    work: Annotated[Path, typer.Argument(help="The directory for caches and checkpoints (19 GB).")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the feedback model to this file.")
    ] = None,
    only: Annotated[Network | None, typer.Option(help="Train only this network.")] = None,
    recogniser: Annotated[
        Path | None,
        typer.Option(help="Write the English recogniser, built on the installed model, here."),
    ] = None,
    demo_words: Annotated[
        Path | None, typer.Option(help="Write the demo's synthetic speech to this Opus file.")
    ] = None,
) -> None:
    """Rebuild a bundled file. An interrupted run resumes from the checkpoints in WORK."""
    if sum(target is not None for target in (output, only, recogniser, demo_words)) != 1:
        raise typer.BadParameter(
            "pass exactly one of --output, --only, --recogniser and --demo-words"
        )
    torch.set_num_threads(1)
    work.mkdir(parents=True, exist_ok=True)
    directories = Directories(data, sources, work)
    stages = Stages(directories, TrainingSchedule())
    try:
        if only is not None:
            _TRAINERS[only](stages)
        if output is not None:
            stages.build_model().save(output)
        if recogniser is not None:
            stages.train_recogniser().save(recogniser)
        if demo_words is not None:
            write_demo_words(directories, demo_words)
    except Error as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    typer.run(rebuild)
