"""Samples text from the text classifier's templates, and builds each language's graph from it."""

import math
import random
from collections import Counter
from pathlib import Path

from recipe.text_classifier import INTENTS, LANGUAGES
from recipe.text_classifier.corpora import load_corpus_sections
from recipe.text_classifier.examples import INTENT_WEIGHTS, ExampleGenerator
from recipe.text_classifier.grammar import Sections
from recipe.word_graph import UNKNOWN_WORD
from recipe.word_graph.compiler import compile_graph
from recipe.word_graph.language_model import estimate_contexts
from recipe.word_graph.lexicon import Lexicon
from yeanay.training.tensors import Tensors

_ENGLISH_SENTENCE_COUNT, _OTHER_SENTENCE_COUNT = 190_000, 30_000
_MIN_WORD_COUNT = 8
_MIN_NGRAM_GAIN = 12.0
_MAX_SENTENCE_LENGTH = 14
# Other speech is more varied than feedback, so it needs more samples to compete with it.
_NON_FEEDBACK_FACTOR = 1.7
# The share of the sentences that each built-in phrase gets, besides its share in the templates.
_PHRASE_SHARE = 4e-4
# A robot's name is whatever the phone loop matches.
_NAMES = {"name": ["5*@", "1*robot"]}

type Sentence = tuple[list[str], bool]  # the words, and whether they are feedback


def sample_sentences(language: str, lexicon: Lexicon, corpus_sections: Sections) -> list[Sentence]:
    generator = ExampleGenerator(language, corpus_sections | _NAMES, seed=0)
    count = _ENGLISH_SENTENCE_COUNT if language == "en" else _OTHER_SENTENCE_COUNT
    sentences = []
    weights = (_NON_FEEDBACK_FACTOR * INTENT_WEIGHTS[0], *INTENT_WEIGHTS[1:])
    for intent in random.Random(0).choices(INTENTS, weights, k=count):
        words = lexicon.split_words(generator.sample_text(intent))
        if 0 < len(words) <= _MAX_SENTENCE_LENGTH:
            sentences.append((words, intent != "none"))
    for phrase in lexicon.listed_phrases:
        # In the other languages, eSpeak NG's pronunciations often differ from the listed ones.
        is_split = language == "en" and "-" not in phrase
        words = phrase.split() if is_split else [phrase]
        sentences += [(words, True)] * round(_PHRASE_SHARE * count)
    return sentences


def build_graph(sentences: list[Sentence], lexicon: Lexicon) -> Tensors:
    counts = Counter(word for words, _ in sentences for word in words)
    pronunciations = lexicon.find_pronunciations(
        word for word, count in counts.items() if count >= _MIN_WORD_COUNT
    )
    sentences = [
        ([word if word in pronunciations else UNKNOWN_WORD for word in words], is_feedback)
        for words, is_feedback in sentences
    ]
    other, feedback = (
        Counter(word for words, is_feedback in sentences if is_feedback == kind for word in words)
        for kind in (False, True)
    )
    log_odds = {
        word: math.log((feedback[word] + 1) / (other[word] + 1)) for word in feedback + other
    }
    contexts = estimate_contexts((words for words, _ in sentences), _MIN_NGRAM_GAIN)
    return compile_graph(contexts, pronunciations, log_odds)


def build_graph_tensors(sources_directory: Path) -> Tensors:
    corpus_sections = load_corpus_sections(sources_directory)
    tensors: Tensors = {}
    for language in LANGUAGES:
        lexicon = Lexicon(language)
        graph = build_graph(sample_sentences(language, lexicon, corpus_sections), lexicon)
        tensors |= {f"graph.{language}.{name}": tensor for name, tensor in graph.items()}
    return tensors
