"""Adapts a trained recogniser to additional speech, such as that of one emotion."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from yeanay._core import RATE
from yeanay.asr.acoustic_model import Frames
from yeanay.asr.batches import process_speakers
from yeanay.asr.head import BATCH_SIZE
from yeanay.asr.hmm import Pronunciations
from yeanay.asr.reader import ClipReader, group_by_speaker
from yeanay.asr.recogniser import Recogniser
from yeanay.asr.transcripts import Transcript
from yeanay.audio import Audio

RELEVANCE = 10  # the weight of the prior mean in MAP adaptation, in frames
_HEAD_EPOCHS, _HEAD_LEARNING_RATE = 3, 1e-3


def adapt_recogniser(
    recogniser: Recogniser, clips: Sequence[Audio], references: Sequence[list[str]]
) -> Recogniser:
    """Adapts the Gaussians' means by two passes of MAP, and fine-tunes the head.

    `clips` are at 16 kHz, and `references` holds the words of each.
    """
    acoustics, examples = recogniser.acoustics, dict[int, tuple[list[Pronunciations], Frames]]()

    def collect_example(indices: list[int], utterances: list[Frames]) -> Iterable[Transcript]:
        [index], phone_ids = indices, acoustics.phone_ids
        words = [recogniser.lexicon.encode_word(word, phone_ids) for word in references[index]]
        examples[index] = words, acoustics.adapt_to_transcripts(utterances, [words])[0]
        return [Transcript()]

    process_speakers(
        recogniser.acoustics,
        recogniser.unit,
        ClipReader(clips, RATE),
        group_by_speaker(len(clips), None),
        collect_example,
    )
    utterances = [examples[index] for index in sorted(examples)]
    hmms = prior = acoustics.hmms
    for _ in range(2):
        aligned = [
            (frames.rows, hmms.run_forward_backward(hmms.build_graph(words), frames.rows)[1])
            for words, frames in utterances
        ]
        gaussians = prior.gaussians.adapt_means(hmms.accumulate_statistics(aligned).sums, RELEVANCE)
        hmms = replace(prior, gaussians=gaussians)
    if head := acoustics.head:
        paths = [
            (
                (frames.rows, frames.embeddings),
                hmms.run_viterbi(hmms.build_graph(words), frames.rows)[1]["state"],
            )
            for words, frames in utterances
        ]
        inputs, states = zip(*(path for path in paths if len(path[1])), strict=True)
        step_count = _HEAD_EPOCHS * sum(map(len, states)) // BATCH_SIZE + 1
        head = head.train(inputs, states, step_count, _HEAD_LEARNING_RATE, np.random.default_rng(0))
    return replace(recogniser, acoustics=replace(acoustics, hmms=hmms, head=head))
