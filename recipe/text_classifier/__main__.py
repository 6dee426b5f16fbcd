"""Trains the text classifier, on a GPU if there is one, and reports its held-out accuracy."""

import argparse
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from recipe.text_classifier import DIRECTORY, INTENTS, LANGUAGES
from recipe.text_classifier.corpora import load_corpus_sections
from recipe.text_classifier.examples import Example, generate_examples, load_held_out_examples
from recipe.text_classifier.grammar import read_sections
from recipe.text_classifier.network import Network
from recipe.text_classifier.training import (
    Dataset,
    fit_temperature,
    select_feature_keys,
    train_network,
)
from yeanay import _core

# English has the most templates, and so gets more shards.
_SHARD_LANGUAGES = (*LANGUAGES, *LANGUAGES, "en", "en")


def generate_training_examples(sources_directory: Path, example_count: int) -> list[Example]:
    corpus_sections = load_corpus_sections(sources_directory)
    shard_size = example_count // len(_SHARD_LANGUAGES)
    with ProcessPoolExecutor() as executor:
        shards = [
            executor.submit(generate_examples, language, corpus_sections, seed, shard_size)
            for seed, language in enumerate(_SHARD_LANGUAGES)
        ]
        return [example for shard in shards for example in shard.result()]


def build_example_text_tensors() -> dict[str, NDArray[np.int8]]:
    tensors = {}
    for language in LANGUAGES:
        (text,) = read_sections(DIRECTORY / "templates" / f"{language}.txt")["example_text"]
        # Whisper's tokens start with the space before a word.
        spaced_text = text if language in ("ja", "zh") else f" {text}"
        tensors[f"example_text.{language}"] = np.frombuffer(spaced_text.encode(), np.int8)
    return tensors


def print_report(examples: Sequence[Example], predictions: Sequence[int]) -> None:
    for language in LANGUAGES:
        results = [
            (example, prediction)
            for example, prediction in zip(examples, predictions, strict=True)
            if example.language == language
        ]
        errors = [result for result in results if result[0].intent != result[1]]
        print(f"{language}: {len(results) - len(errors)} of {len(results)} held-out texts correct")
        for example, prediction in errors:
            text = " ".join(example.tokens)
            print(f"  {INTENTS[example.intent]} as {INTENTS[prediction]}: {text}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m recipe.text_classifier", description=__doc__)
    parser.add_argument("sources", type=Path, help="the directory of source repositories")
    parser.add_argument("output", type=Path, help="the model file to write")
    parser.add_argument("--example-count", type=int, default=2_000_000)
    parser.add_argument("--step-count", type=int, default=8000)
    parser.add_argument("--batch-size", type=int, default=1536)
    arguments = parser.parse_args()

    examples = generate_training_examples(arguments.sources, arguments.example_count)
    feature_keys = select_feature_keys(examples)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network = Network(len(feature_keys)).to(device)
    dataset = Dataset(examples, feature_keys, device)
    train_network(network, dataset, arguments.step_count, arguments.batch_size)

    held_out = [example for language in LANGUAGES for example in load_held_out_examples(language)]
    logits = Dataset(held_out, feature_keys, device).compute_logits(network)
    print_report(held_out, logits.argmax(1).tolist())
    temperature = fit_temperature(logits, torch.tensor([example.intent for example in held_out]))
    print(f"Temperature: {temperature}")
    tensors = network.export_tensors(temperature) | build_example_text_tensors()
    tensors["feature_keys"] = np.array(feature_keys, np.int32)
    _core.replace_file(arguments.output, _core.serialise("text", "{}", tensors))


if __name__ == "__main__":
    main()
