"""Refits the bundled model's decision, without training its networks again."""

import json
from pathlib import Path
from typing import Annotated

import typer

import yeanay
from recipe.decision.fitting import refit_decision
from recipe.phrases import build_language_settings
from recipe.settings import build_keyword_tensors
from recipe.sources import Directories
from recipe.word_graph.building import build_graph_tensors
from yeanay import _core


def refit(
    data: Annotated[Path, typer.Argument(help="The directory of corpora with manifests.")],
    sources: Annotated[Path, typer.Argument(help="The directory of repositories.")],
    work: Annotated[Path, typer.Argument(help="The directory for cached examples.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
) -> None:
    """Write the installed model with the recipe's phrases and word graphs, and refit it."""
    stored_settings, tensors = _core.parse(yeanay.load().to_bytes(), "feedback")
    settings, languages = json.loads(stored_settings), build_language_settings()
    settings["vocabulary"]["languages"] = languages
    settings["phrases"] = languages["en"]["phrases"]
    tensors |= build_keyword_tensors() | build_graph_tensors(sources)
    model = yeanay.Model.from_bytes(_core.serialise("feedback", json.dumps(settings), tensors))
    work.mkdir(parents=True, exist_ok=True)
    refit_decision(model, Directories(data, sources, work)).save(output)


if __name__ == "__main__":
    typer.run(refit)
