"""Refits the bundled model's channel model, without training its networks again."""

from pathlib import Path
from typing import Annotated

import typer

import yeanay
from recipe.channel_model.fitting import refit_channel_model
from recipe.sources import Directories


def refit(
    data: Annotated[Path, typer.Argument(help="The directory of corpora with manifests.")],
    sources: Annotated[Path, typer.Argument(help="The directory of repositories.")],
    work: Annotated[Path, typer.Argument(help="The directory for cached embeddings.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
) -> None:
    """Write the installed model with a newly fitted channel model."""
    work.mkdir(parents=True, exist_ok=True)
    refit_channel_model(yeanay.load(), Directories(data, sources, work)).save(output)


if __name__ == "__main__":
    typer.run(refit)
