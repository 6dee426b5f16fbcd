"""Aligns transcripts with their audio, and rejects those that do not match it."""

from collections.abc import Iterable, Sequence

from yeanay.asr.acoustic_model import Acoustics, Frames
from yeanay.asr.batches import process_speakers
from yeanay.asr.confidence import Alignment, Calibration, predict_logistic
from yeanay.asr.hmm import MISMATCH_MESSAGE, UNALIGNED_MESSAGE, Pronunciations
from yeanay.asr.lexicon import Lexicon
from yeanay.asr.reader import ClipReader
from yeanay.asr.text import join_tokens
from yeanay.asr.transcripts import Transcript
from yeanay.asr.words import convert_to_seconds, make_words
from yeanay.base.text import summarize_names
from yeanay.corpus.annotations import Span


def align_clips(
    acoustics: Acoustics,
    calibration: Calibration,
    lexicon: Lexicon,
    unit: str,
    reader: ClipReader,
    groups: list[list[int]],
    references: list[list[str]],
) -> list[Transcript]:
    """`references` has the tokens of each clip, and `groups` the clip indices of each speaker."""
    for index, words in enumerate(references):
        if missing := lexicon.find_missing(words):
            reader.reject(index, f"not in the lexicon: {summarize_names(missing)}")

    def transcribe(indices: list[int], utterances: list[Frames]) -> Iterable[Transcript]:
        pronunciations = [
            [lexicon.encode_word(word, acoustics.phone_ids) for word in references[index]]
            for index in indices
        ]
        adapted = acoustics.adapt_to_transcripts(utterances, pronunciations)
        for index, words, frames in zip(indices, pronunciations, adapted, strict=True):
            alignment, threshold = _align_words(acoustics, words, frames), calibration.misfit_limit
            if alignment and words and threshold is not None and alignment.mismatch > threshold:
                reader.reject(index, MISMATCH_MESSAGE)
            yield (
                _make_transcript(acoustics, calibration, unit, references[index], alignment)
                if alignment and words
                else Transcript()
            )

    transcripts = process_speakers(acoustics, unit, reader, groups, transcribe)
    for index, transcript in enumerate(transcripts):
        if references[index] and not (transcript.words or transcript.error):
            transcripts[index] = Transcript(
                error=f"{reader.format_clip_name(index)}: {UNALIGNED_MESSAGE}"
            )
    return transcripts


def _align_words(
    acoustics: Acoustics, words: Sequence[Pronunciations], adapted: Frames
) -> Alignment | None:
    """Aligns with the Gaussians' scores, since the head's wide context blurs the boundaries."""
    hmms = acoustics.hmms
    return Alignment.align(hmms, words, acoustics.score(adapted), hmms.score(adapted.rows))


def _make_transcript(
    acoustics: Acoustics,
    calibration: Calibration,
    unit: str,
    reference: list[str],
    alignment: Alignment,
) -> Transcript:
    confidences = predict_logistic(alignment.compute_confidence_features(), calibration.aligned)
    hop_ms = acoustics.front_end.hop_ms
    phone_ids = alignment.nodes["triphone"]["phone"][alignment.phones[:, 0]]
    phones = (
        Span(start, end, acoustics.phones[phone_id - 1])
        for (start, end), phone_id in zip(
            convert_to_seconds(alignment.phones, hop_ms), phone_ids, strict=True
        )
    )
    words = make_words(alignment.words, reference, confidences, hop_ms)
    return Transcript(join_tokens(reference, unit), words, tuple(phones))
