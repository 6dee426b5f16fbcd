"""Selects the affect study's turns, assigns their speaker groups, and reads their audio."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yeanay import asr
from yeanay._core import Error
from yeanay.asr.frontend import compute_cepstra, read_samples
from yeanay.asr.text import tokenize
from yeanay.asr.training import build_lexicon, select_usable_utterances
from yeanay.asr.types import Rows
from yeanay.base.files import raise_problems
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress
from yeanay.base.text import normalize_word
from yeanay.corpus.manifest import Manifest
from yeanay.study.affect_asr.options import Options
from yeanay.study.selection import Corpus, Selection, read_corpus
from yeanay.study.splits import check_speakers_disjoint

ALL_EMOTIONS = "all emotions"
_MIN_TRAINING_TURNS = 5  # of an emotion, in every training set


@dataclass(frozen=True, eq=False)
class Turn:
    """One utterance, with its audio in memory."""

    index: int  # in the corpus
    speaker: str
    emotion: str
    group: str
    text: str
    words: list[str]
    audio: NDArray[np.int16]
    cepstra: Rows


Turns = Sequence[Turn]


class Dataset(NamedTuple):
    """The usable turns of a manifest."""

    corpus: Corpus
    groups: list[str]  # of each turn
    transcripts: list[list[str]]  # the tokens of each turn
    lexicon: asr.Lexicon
    neutral_label: str
    skip_messages: list[str]  # the caveats on what was excluded


def prepare_dataset(manifest: Manifest, options: Options) -> Dataset:
    """Selects the turns that the lexicon covers, in the emotions that have enough training data."""
    corpus = read_corpus(manifest, Selection(options.label, all_labels=True))
    texts, groups, messages = manifest.column("text"), _assign_groups(corpus, options), list[str]()
    lexicon = build_lexicon(options.lexicon, tokenize(" ".join(texts), options.unit))
    transcripts = [tokenize(text, options.unit, lexicon.variants) for text in texts]
    usable = sorted(
        select_usable_utterances(transcripts, lexicon, options.skip_unknown, messages.append)
    )
    sizes, emotions = Counter((corpus.label_ids[index], groups[index]) for index in usable), {}
    for label_id, emotion in enumerate(corpus.labels):
        counts = [sizes[label_id, group] for group in set(groups)]
        if sum(counts) - max(counts) >= _MIN_TRAINING_TURNS:
            emotions[label_id] = emotion
        else:
            messages.append(
                f"The emotion '{emotion}' was excluded, because a training set has fewer than "
                f"{_MIN_TRAINING_TURNS} turns of it."
            )
    names = sorted(emotions.values())
    neutral = [name for name in names if normalize_word(name) == normalize_word(options.neutral)]
    if len(names) < 2 or not neutral or ALL_EMOTIONS in names:
        raise Error(
            f"the study needs {options.neutral!r} (see --neutral) and another emotion, each with "
            f"at least {_MIN_TRAINING_TURNS} turns in every training set, got {names}"
        )
    usable = [index for index in usable if corpus.label_ids[index] in emotions]
    transcripts = [transcripts[index] for index in usable]
    return Dataset(
        corpus.select_rows(np.array(usable)),
        [groups[index] for index in usable],
        transcripts,
        lexicon.restrict(word for words in transcripts for word in words),
        neutral[0],
        list(dict.fromkeys(messages)),
    )


def _assign_groups(corpus: Corpus, options: Options) -> list[str]:
    """Returns each row's speaker group. No speaker is in more than one."""
    speakers = corpus.require_column("speaker")
    if options.group:
        groups = corpus.require_column(options.group)
        check_speakers_disjoint(corpus, groups, options.group)
    else:
        order = np.random.default_rng(options.seed).permutation(sorted(set(speakers)))
        halves = {str(speaker): f"half {1 + index % 2}" for index, speaker in enumerate(order)}
        groups = np.array([halves[speaker] for speaker in speakers], object)
    if len(set(groups)) < 2:
        raise Error(
            f"the study needs at least two values in column {options.group or 'speaker'!r}, got one"
        )
    return list(groups)


def load_turns(dataset: Dataset) -> list[Turn]:
    """Reads every turn's audio. Unreadable turns are reported together in one `Error`."""
    corpus = dataset.corpus

    def load_turn(index: int) -> Turn | str:
        try:
            samples = read_samples(corpus.rows[index].audio, None)
        except Error as error:
            return f"{corpus.format_location(index)}: {error}"
        return Turn(
            index=index,
            speaker=corpus.speakers[index],
            emotion=corpus.labels[corpus.label_ids[index]],
            group=dataset.groups[index],
            text=corpus.rows[index]["text"],
            words=dataset.transcripts[index],
            audio=np.clip(np.round(samples * 32768), -32768, 32767).astype(np.int16),
            cepstra=compute_cepstra(samples),
        )

    pending = map_in_threads(load_turn, range(len(corpus)))
    results = list(track_progress(pending, "Reading the audio", len(corpus)))
    raise_problems("the corpus", [result for result in results if isinstance(result, str)])
    return [result for result in results if isinstance(result, Turn)]
