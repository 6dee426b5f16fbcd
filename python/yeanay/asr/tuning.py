"""Tuning of the decoding weights, language model interpolation and pronunciation probabilities."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from yeanay import _core
from yeanay.asr.acoustic_model import Acoustics, Frames
from yeanay.asr.language_model import Bigram
from yeanay.asr.lexicon import Lexicon
from yeanay.asr.recogniser import Recogniser
from yeanay.asr.search import FAST_BEAM, Weights, WordHypotheses
from yeanay.asr.types import Ints, Rows
from yeanay.asr.utterances import Speaker
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress
from yeanay.base.text import normalize_word

_LM_WEIGHTS = (7.0, 10.0, 13.0, 16.0, 20.0, 25.0)
_PENALTIES = (-1.0, 0.0, 1.0, 2.0)
_WHISPER_WEIGHTS = (1.0, 0.5, 0.25, 0.0)  # the lower ones suit speech that Whisper handles badly
_INTERPOLATION_WEIGHTS, _FOLD_COUNT = (0.0, 0.2, 0.4, 0.6), 5


def choose_interpolation_weight(sentences: Sequence[list[str]], general_bigram: Bigram) -> float:
    """Chooses the weight of `general_bigram` by five-fold cross-validation on `sentences`.

    Returns 0 if it lacks most of their words, as it does for another language.
    """
    words = [word for sentence in sentences for word in sentence]
    if 2 * sum(normalize_word(word) in general_bigram.index for word in words) < len(words):
        return 0
    totals = np.zeros(len(_INTERPOLATION_WEIGHTS))
    for fold in range(_FOLD_COUNT):
        in_domain = Bigram.estimate(
            [sentence for index, sentence in enumerate(sentences) if index % _FOLD_COUNT != fold],
            words,
        )
        mixtures = (
            in_domain.interpolate(general_bigram, weight) for weight in _INTERPOLATION_WEIGHTS
        )
        totals += [
            sum(map(mixture.log_probability, sentences[fold::_FOLD_COUNT])) for mixture in mixtures
        ]
    return _INTERPOLATION_WEIGHTS[int(totals.argmax())]


def _count_held_out_errors(
    recogniser: Recogniser,
    speakers: Sequence[Speaker],
    references: Sequence[list[str]],
    decode_grid: Callable[[Rows, Frames], Iterable[WordHypotheses]],
    grid_size: int,
) -> tuple[Ints, int]:
    """Returns the error count of each setting that `decode_grid` tries, and the word count."""
    acoustics, search, word_ids = recogniser.acoustics, recogniser.search, recogniser.bigram.index

    def count_errors(speaker: Speaker) -> Ints:
        features = [acoustics.compute_features(u.frames) for u in speaker.utterances]
        errors = []
        for utterance, scores in zip(
            speaker.utterances, search.compute_adapted_scores(features), strict=True
        ):
            reference = [
                word_ids.get(normalize_word(word), -1) for word in references[utterance.index]
            ]
            errors.append(
                [
                    sum(_core.count_edits(reference, hypotheses["word"].tolist()))
                    for hypotheses in decode_grid(scores, utterance.frames)
                ]
            )
        return np.sum(errors, axis=0)

    counts = track_progress(
        map_in_threads(count_errors, speakers), "Choosing the weights", len(speakers)
    )
    word_count = sum(
        len(references[utterance.index]) for speaker in speakers for utterance in speaker.utterances
    )
    return sum(counts, np.zeros(grid_size, int)), max(word_count, 1)


def choose_weights(
    recogniser: Recogniser, speakers: Sequence[Speaker], references: Sequence[list[str]]
) -> tuple[Weights, float]:
    """Returns the best weights for the held-out `speakers`, and their approximate error rate."""
    grid = [Weights(*pair) for pair in product(_LM_WEIGHTS, _PENALTIES)]
    errors, word_count = _count_held_out_errors(
        recogniser,
        speakers,
        references,
        lambda scores, _: (recogniser.search.find(scores, weights, FAST_BEAM) for weights in grid),
        len(grid),
    )
    # A few hundred words give a noisy error surface, so it is smoothed, and a point far from the
    # grid's centre must win by more than the noise.
    coordinates = np.array(list(np.ndindex(len(_LM_WEIGHTS), len(_PENALTIES))))
    kernel = np.exp(-((coordinates[:, None] - coordinates) ** 2).sum(-1))
    off_centre = ((coordinates - coordinates.mean(0)) ** 2).sum(1)
    best = np.argmin(kernel @ errors / kernel.sum(1) + 0.1 * (errors.min() + 1) ** 0.5 * off_centre)
    return grid[best], 100 * int(errors[best]) / word_count


def choose_whisper_weight(
    recogniser: Recogniser, speakers: Sequence[Speaker], references: Sequence[list[str]]
) -> tuple[Weights, float]:
    """As `choose_weights`, for the weight of Whisper's decoder alone."""

    def decode_grid(scores: Rows, frames: Frames) -> list[WordHypotheses]:
        if frames.whisper_states is None:
            return [recogniser.search.find(scores, recogniser.weights)] * len(_WHISPER_WEIGHTS)
        n_best_list = recogniser.build_n_best_list(scores, frames.whisper_states)
        return [n_best_list.select_best(weight) for weight in _WHISPER_WEIGHTS]

    errors, word_count = _count_held_out_errors(
        recogniser, speakers, references, decode_grid, len(_WHISPER_WEIGHTS)
    )
    # Each step down from the default weight must win by more than the noise.
    best = np.argmin(errors + 0.3 * (errors.min() + 1) ** 0.5 * np.arange(len(errors)))
    weights = replace(recogniser.weights, whisper_weight=_WHISPER_WEIGHTS[best])
    return weights, 100 * int(errors[best]) / word_count


def estimate_variant_weights(
    acoustics: Acoustics,
    lexicon: Lexicon,
    speakers: Sequence[Speaker],
    references: Sequence[list[str]],
) -> Lexicon:
    """Adds to each pronunciation's weight the number of times that alignment selected it."""
    hmms = acoustics.unadapted or acoustics.hmms
    counts: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for utterance in (
        utterance
        for speaker in speakers
        if not speaker.is_perturbed
        for utterance in speaker.utterances
    ):
        graph = hmms.build_graph(utterance.words)
        nodes = graph.nodes[
            hmms.run_viterbi(graph, acoustics.compute_features(utterance.frames).rows)[1]["node"]
        ]
        for word_index, variant in set(nodes[["word", "variant"]].tolist()) - {(-1, -1)}:
            word = references[utterance.index][word_index]
            counts[normalize_word(word), lexicon[word][variant]] += 1
    return Lexicon.from_entries(
        (word, phones, weight + counts[normalize_word(word), tuple(phones)])
        for word, phones, weight in lexicon.iter_entries()
    )
