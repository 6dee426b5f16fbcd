"""Calibrates word confidence and the transcript rejection threshold on transcribed speech."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from yeanay.asr.acoustic_model import Acoustics
from yeanay.asr.confidence import Alignment, Calibration, estimate_mismatch_threshold, fit_logistic
from yeanay.asr.hmm import Pronunciations
from yeanay.asr.recogniser import Recogniser
from yeanay.asr.types import Doubles, Occupancies, Rows
from yeanay.asr.utterances import Speaker, Utterance
from yeanay.base.parallel import map_in_threads
from yeanay.base.text import normalize_word

_SUBSTITUTION_RATE = 0.12  # of the words in the corrupted transcripts
_FOLD_COUNT = 5
_MAX_SWAPPED_TRANSCRIPTS = 150  # enough to estimate their median mismatch


class _Examples(NamedTuple):
    features: Doubles
    is_correct: Sequence[bool]


def _swap_transcripts(utterances: Sequence[Utterance]) -> dict[Utterance, list[Pronunciations]]:
    """Maps a random subset of `utterances` to the words of another utterance."""
    order = np.random.default_rng(0).permutation(len(utterances))[:_MAX_SWAPPED_TRANSCRIPTS]
    indices = zip(order.tolist(), np.roll(order, 1).tolist(), strict=True)
    pairs = ((utterances[a], utterances[b]) for a, b in indices)
    return {utterance: other.words for utterance, other in pairs if utterance.words != other.words}


def find_mismatched_utterances(
    acoustics: Acoustics, speakers: Sequence[Speaker], smoothing: float
) -> list[Utterance]:
    """Returns the utterances whose alignment mismatch is too high for a correct transcript.

    Gaussians also fit a wrong transcript, so each utterance is scored by Gaussians estimated from
    the other folds. Both passes recompute the features, to avoid holding the whole corpus in
    memory.
    """
    utterances = [utterance for speaker in speakers for utterance in speaker.utterances]
    hmms, swapped_transcripts = acoustics.hmms, _swap_transcripts(utterances)

    def align_utterance(utterance: Utterance) -> tuple[Rows, Occupancies]:
        rows = acoustics.compute_features(utterance.frames).rows
        return rows, hmms.run_viterbi(hmms.build_graph(utterance.words), rows)[1]

    fold_statistics = [
        hmms.accumulate_statistics(map_in_threads(align_utterance, utterances[index::_FOLD_COUNT]))
        for index in range(_FOLD_COUNT)
    ]
    total_sums = sum(statistics.sums for statistics in fold_statistics)
    held_out_hmms = [
        replace(hmms, gaussians=hmms.gaussians.reestimate(total_sums - statistics.sums, smoothing))
        for statistics in fold_statistics
    ]

    def compute_mismatches(index: int) -> list[float]:
        utterance = utterances[index]
        scores = held_out_hmms[index % _FOLD_COUNT].score(
            acoustics.compute_features(utterance.frames).rows
        )
        transcripts = utterance.words, swapped_transcripts.get(utterance)
        alignments = (words and Alignment.align(hmms, words, scores) for words in transcripts)
        return [
            alignment.mismatch if isinstance(alignment, Alignment) else np.nan
            for alignment in alignments
        ]

    mismatches, swapped_mismatches = np.reshape(
        list(map_in_threads(compute_mismatches, range(len(utterances)))), (-1, 2)
    ).T
    threshold = estimate_mismatch_threshold(
        mismatches[~np.isnan(mismatches)].tolist(),
        swapped_mismatches[~np.isnan(swapped_mismatches)].tolist(),
    )
    return [
        utterance
        for utterance, mismatch in zip(utterances, mismatches, strict=True)
        if threshold and mismatch > threshold
    ]


def calibrate(
    recogniser: Recogniser, speakers: Sequence[Speaker], references: Sequence[list[str]]
) -> Calibration:
    """Fits the calibration on `speakers`, on whom `recogniser` must not have been trained."""
    acoustics, search = recogniser.acoustics, recogniser.search
    utterances = [utterance for speaker in speakers for utterance in speaker.utterances]
    swapped_transcripts, all_words = (
        _swap_transcripts(utterances),
        [word for utterance in utterances for word in utterance.words],
    )

    def decode_speaker(speaker: Speaker) -> Iterator[_Examples]:
        score_matrices = search.compute_adapted_scores(
            [acoustics.compute_features(utterance.frames) for utterance in speaker.utterances]
        )
        for utterance, scores in zip(speaker.utterances, score_matrices, strict=True):
            hypotheses, features = recogniser.decode_words(scores, utterance.frames.whisper_states)
            if features is not None:
                hypothesis = [
                    normalize_word(search.bigram.words[word]) for word in hypotheses["word"]
                ]
                yield _Examples(
                    features,
                    match_words(hypothesis, [*map(normalize_word, references[utterance.index])]),
                )

    def align_speaker(
        speaker: Speaker,
    ) -> Iterator[tuple[Alignment | None, Alignment | None, _Examples | None]]:
        """Yields the alignments with the correct and a swapped transcript, and per-word
        examples.
        """
        features = [
            acoustics.compute_features(utterance.frames) for utterance in speaker.utterances
        ]
        adapted = acoustics.adapt_to_transcripts(
            features, [utterance.words for utterance in speaker.utterances]
        )
        for utterance, frames in zip(speaker.utterances, adapted, strict=True):
            rng, reference = np.random.default_rng(utterance.index), utterance.words
            substitutes = [
                all_words[index] for index in rng.integers(len(all_words), size=len(reference))
            ]
            corrupted_words = [
                b if rng.random() < _SUBSTITUTION_RATE else a
                for a, b in zip(reference, substitutes, strict=True)
            ]
            scores, path_scores = acoustics.score(frames), acoustics.hmms.score(frames.rows)
            correct, swapped, corrupted = (
                Alignment.align(acoustics.hmms, words, scores, path_scores) if words else None
                for words in (reference, swapped_transcripts.get(utterance), corrupted_words)
            )
            is_correct = [a == b for a, b in zip(reference, corrupted_words, strict=True)]
            yield (
                correct,
                swapped,
                _Examples(corrupted.compute_confidence_features(), is_correct)
                if corrupted
                else None,
            )

    results = [
        examples
        for chunk in map_in_threads(lambda speaker: [*align_speaker(speaker)], speakers)
        for examples in chunk
    ]
    decoded_examples = [
        examples
        for chunk in map_in_threads(lambda speaker: [*decode_speaker(speaker)], speakers)
        for examples in chunk
    ]
    return Calibration(
        _fit_coefficients(
            [examples for _, _, examples in results if examples], Calibration.aligned
        ),
        _fit_coefficients(decoded_examples, Calibration.decoded),
        estimate_mismatch_threshold(
            [correct.mismatch for correct, _, _ in results if correct],
            [swapped.mismatch for _, swapped, _ in results if swapped],
        ),
    )


def match_words(hypothesis: list[str], reference: list[str]) -> list[bool]:
    """Returns whether each word of `hypothesis` matches `reference`."""
    is_correct = [False] * len(hypothesis)
    for start, _, count in SequenceMatcher(
        None, hypothesis, reference, False
    ).get_matching_blocks():
        is_correct[start : start + count] = [True] * count
    return is_correct


def _fit_coefficients(examples: Sequence[_Examples], prior: tuple[float, ...]) -> tuple[float, ...]:
    if not examples:
        return prior
    features, is_correct = map(np.concatenate, zip(*examples, strict=True))
    return fit_logistic(features, is_correct, prior)
