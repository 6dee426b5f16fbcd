"""Assembles the data for fine-tuning, and runs it."""

import os
from pathlib import Path

from recipe import backgrounds
from recipe.corpora import load_corpus
from recipe.fine_tuning.batches import FineTuningSampler, iter_batches
from recipe.fine_tuning.examples import CORPORA, build_examples
from recipe.fine_tuning.training import fine_tune
from recipe.optimiser import read_completed_steps
from recipe.sources import Directories
from yeanay.training.tensors import Tensors

BATCH_FRAMES = 4096


def build_sampler(pretrained: Tensors, directories: Directories) -> FineTuningSampler:
    corpora = [load_corpus(name, directories) for name in CORPORA]
    examples = [
        example
        for recordings in corpora
        for example in build_examples(recordings, pretrained, directories.work)
    ]
    speech = [each for recordings in corpora for each in recordings if not each.metadata.held_out]
    non_speech = backgrounds.load_non_speech(speech[::5], directories)
    return FineTuningSampler(
        examples, non_speech, backgrounds.load_rooms(directories), BATCH_FRAMES
    )


def run_fine_tuning(
    pretrained: Tensors, sampler: FineTuningSampler, step_count: int, checkpoint: Path
) -> Tensors:
    """Augmentation uses every core but one."""
    worker_count = len(os.sched_getaffinity(0)) - 1
    batches = iter_batches(sampler, read_completed_steps(checkpoint), worker_count)
    return fine_tune(pretrained, sampler, batches, step_count, checkpoint)
