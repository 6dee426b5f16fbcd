"""Loads any recorded or synthetic corpus by its name."""

from recipe import sources, synthesis
from recipe.fine_tuning import synthesis as sentence_synthesis
from recipe.fine_tuning.corpora import CORPUS_LISTERS
from recipe.recordings import Recording
from recipe.sources import Directories


def load_corpus(name: str, directories: Directories) -> list[Recording]:
    if name in CORPUS_LISTERS:
        return sources.load_corpus(name, directories, CORPUS_LISTERS)
    if name in sentence_synthesis.CORPORA:
        return sentence_synthesis.load_synthetic_corpus(name, directories)
    return synthesis.load_synthetic_corpus(name, directories)
