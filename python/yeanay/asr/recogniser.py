"""A trained recogniser: decoding and alignment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from yeanay._core import RATE, Error
from yeanay.asr.acoustic_model import Acoustics, Frames
from yeanay.asr.arpa import as_bigram
from yeanay.asr.batches import process_speakers
from yeanay.asr.confidence import (
    Alignment,
    Calibration,
    append_posterior_features,
    predict_logistic,
)
from yeanay.asr.forced_alignment import align_clips
from yeanay.asr.g2p import G2p
from yeanay.asr.language_model import Bigram
from yeanay.asr.lexicon import Lexicon, LexiconSource, as_lexicon
from yeanay.asr.oov import UNKNOWN
from yeanay.asr.pickling import PicklableByFields
from yeanay.asr.reader import ClipReader, Speakers, group_by_speaker
from yeanay.asr.rescoring import NBestList
from yeanay.asr.search import Search, Weights, WordHypotheses
from yeanay.asr.storage import ModelFile
from yeanay.asr.text import tokenize, validate_sentences
from yeanay.asr.transcripts import Transcript
from yeanay.asr.types import Doubles, Rows
from yeanay.asr.whisper_model import WhisperStates
from yeanay.asr.words import join_words, make_words
from yeanay.audio import Audio
from yeanay.audio.clips import check_counts
from yeanay.base.text import summarize_names
from yeanay.base.validation import FilePath, check_type
from yeanay.training.tensors import select_by_prefix

BUNDLED = Path(__file__).with_name("english.yeanay")
_MIN_ACOUSTIC_CONFIDENCE = 0.3  # with `unknown`, a word below this becomes <unk>


@dataclass(frozen=True, eq=False, repr=False)
class Recogniser(PicklableByFields):
    """An immutable speech recogniser, as returned by `train` or `load`.

    Attributes:
        acoustics: The acoustic model.
        lexicon: The pronunciations.
        bigram: The language model, whose words are the vocabulary.
        weights: The language model weight and word insertion penalty.
        calibration: The parameters of word confidence and transcript rejection.
        unit: "word", or "character" for text without spaces.
        graphemes: Whether a word outside `lexicon` is pronounced as its letters.
        speller: The English G2P model for words outside `lexicon`, if any.
        is_general: Whether `bigram` is a default, which a `vocabulary` passed to `using` replaces.
        unknown: Whether out-of-vocabulary speech is decoded as "<unk>".
    """

    acoustics: Acoustics
    lexicon: Lexicon
    bigram: Bigram
    weights: Weights
    calibration: Calibration = field(default_factory=Calibration)
    unit: str = "word"
    graphemes: bool = False
    speller: G2p | None = None
    is_general: bool = False
    unknown: bool = False

    def __repr__(self) -> str:
        hmms = self.acoustics.hmms
        return (
            f"<Recogniser: {len(self.bigram.words)} words, {len(hmms.stays)} states, "
            f"{len(hmms.gaussians.weights)} Gaussians, LM weight {self.weights.lm_weight:g}, "
            f"penalty {self.weights.penalty:g}>"
        )

    def save(self, path: FilePath) -> None:
        """Writes the recogniser to a model file, which holds everything but Whisper's weights.

        Args:
            path: The output file, which is replaced atomically.

        Raises:
            Error: If the file cannot be written.
        """
        file = ModelFile({"unit": self.unit, "graphemes": self.graphemes})
        file.settings |= {"general": self.is_general, "unknown": self.unknown}
        file.write_acoustics(self.acoustics)
        file.write_vocabulary(self.lexicon, self.bigram)
        file.write_tuning(self.weights, self.calibration)
        if self.speller:
            file.settings["speller"] = self.speller.phones
            file.tensors |= self.speller.tensors
        file.save(path, "recogniser")

    def using(
        self,
        *,
        lm: Bigram | FilePath | None = None,
        vocabulary: Iterable[str] | None = None,
        lexicon: LexiconSource | None = None,
        lm_weight: float | None = None,
        penalty: float | None = None,
        unknown: bool | None = None,
        whisper_weight: float | None = None,
    ) -> "Recogniser":
        """Returns a copy with other decoding settings. Arguments that are None stay unchanged.

        Args:
            lm: A language model or an ARPA file. Words without a pronunciation are dropped.
            vocabulary: Words or sentences, to whose words the language model is restricted. The
                bundled recogniser estimates a new language model from them instead.
            lexicon: Pronunciations that extend or replace the recogniser's.
            lm_weight: The language model weight, from 0.1 to 1000.
            penalty: The word insertion penalty, from -100 to 100. A higher one yields fewer words.
            unknown: Whether out-of-vocabulary speech is decoded as "<unk>". If true, sounds
                that are not speech, such as barks, also yield no words.
            whisper_weight: For a recogniser that was trained with `whisper`, the weight of
                Whisper's decoder, from 0 to 100. With 0, decoding is faster and less accurate.

        Returns:
            A recogniser with the same acoustic model.

        Raises:
            Error: If an argument is invalid, a word of `vocabulary` has no pronunciation, or
                `lexicon` uses a phone that the model lacks.
        """
        check_type(unknown, bool | None, "unknown", "True or False")
        if whisper_weight is not None and not self.acoustics.front_end.whisper:
            raise Error(
                f"whisper_weight is {whisper_weight}, but the recogniser does not use Whisper"
            )
        custom_lm, merged_lexicon = (
            as_bigram(lm),
            self._merge_lexicon(None if lexicon is None else as_lexicon(lexicon)),
        )
        bigram = custom_lm or self.bigram
        if vocabulary is not None:
            lines = [
                tokenize(line, self.unit, merged_lexicon.variants)
                for line in validate_sentences(vocabulary)
            ]
            requested_words = [word for line in lines for word in line]
            merged_lexicon = self._add_predicted_words(merged_lexicon, requested_words)
            requested_lexicon = merged_lexicon.restrict(requested_words)
            if self.is_general and not custom_lm:
                sentences = lines if len(requested_words) > len(lines) else []
                bigram = Bigram.estimate(sentences, requested_words, prompts=True)
            bigram = bigram.restrict(requested_lexicon)
        merged_lexicon = self._add_predicted_words(merged_lexicon, bigram.words)
        return replace(
            self,
            lexicon=merged_lexicon,
            bigram=bigram.restrict(merged_lexicon),
            weights=Weights(
                self.weights.lm_weight if lm_weight is None else lm_weight,
                self.weights.penalty if penalty is None else penalty,
                self.weights.whisper_weight if whisper_weight is None else whisper_weight,
            ),
            is_general=self.is_general and not custom_lm and vocabulary is None,
            unknown=self.unknown if unknown is None else unknown,
        )

    def _merge_lexicon(self, lexicon: Lexicon | None) -> Lexicon:
        if lexicon and (unknown_phones := sorted(set(lexicon.phones) - set(self.acoustics.phones))):
            raise Error(
                f"the model was not trained with these phones: {summarize_names(unknown_phones)}"
            )
        return self.lexicon | lexicon if lexicon else self.lexicon

    def _add_predicted_words(self, lexicon: Lexicon, words: Iterable[str]) -> Lexicon:
        """Extends `lexicon` with those `words` whose pronunciation this model can predict."""
        predicted, missing = None, lexicon.find_missing(words)
        if self.speller:
            predicted = self.speller.predict_lexicon(missing)
        elif self.graphemes and missing:
            predicted = Lexicon.from_graphemes(missing)
        if not predicted:
            return lexicon
        phones = set(self.acoustics.phones)
        return lexicon | predicted.restrict(
            word for word in predicted if all(map(phones.issuperset, predicted[word]))
        )

    @cached_property
    def search(self) -> Search:
        return Search(self.acoustics, self.lexicon, self.bigram, self.unknown)

    def decode(self, audio: Audio, rate: float | None = None) -> Transcript:
        """Recognises one utterance. `decode_all` is more accurate on several from one speaker.

        Args:
            audio: A path, an `Excerpt` or an array.
            rate: The sample rate of an array, in Hz.

        Returns:
            The text, and each word's times and confidence.

        Raises:
            Error: If the audio is unreadable or longer than 600 s.
        """
        return _unwrap_transcript(self.decode_all([audio], rate=rate))

    def align(self, audio: Audio, text: str, rate: float | None = None) -> Transcript:
        """Finds the times of the words and phones of `text` in one utterance.

        Args:
            audio: A path, an `Excerpt` or an array.
            text: The transcript.
            rate: The sample rate of an array, in Hz.

        Returns:
            The words with their times and confidence, and the phones with their times.

        Raises:
            Error: If the audio is unreadable, a word has no pronunciation, or `text` does not match
                the audio.
        """
        return _unwrap_transcript(self.align_all([audio], [text], rate=rate))

    def decode_all(
        self, clips: Sequence[Audio], speakers: Speakers = None, rate: float | None = None
    ) -> list[Transcript]:
        """Recognises several utterances, adapting to each speaker.

        Args:
            clips: Paths, `Excerpt`s or arrays.
            speakers: One name per clip. The clips of one speaker share the adaptation.
            rate: The sample rate of arrays, in Hz.

        Returns:
            One transcript per clip. Its `error` is set if the clip is unreadable.

        Raises:
            Error: If `clips` and `speakers` are not lists of equal length.
        """
        check_counts(clips, speakers=speakers)
        search = self.search

        def transcribe(_: list[int], utterances: list[Frames]) -> Iterable[Transcript]:
            states = (utterance.whisper_states for utterance in utterances)
            return map(self._decode_transcript, search.compute_adapted_scores(utterances), states)

        reader, groups = ClipReader(clips, rate), group_by_speaker(len(clips), speakers)
        # The garbage model covers only speech, so other sounds would still decode as words.
        return process_speakers(
            self.acoustics, self.unit, reader, groups, transcribe, use_vad=self.unknown
        )

    def build_n_best_list(self, scores: Rows, whisper_states: WhisperStates) -> NBestList:
        whisper = self.acoustics.front_end.whisper
        assert whisper is not None  # it computed `whisper_states`
        score_sentences = partial(whisper.score_sentences, whisper_states, unit=self.unit)
        return NBestList.build(self.search, scores, self.weights, score_sentences)

    def decode_words(
        self, scores: Rows, whisper_states: WhisperStates | None
    ) -> tuple[WordHypotheses, Doubles | None]:
        """Returns the best words and their confidence features.

        The features are None if there are no words, or if the audio ends within another word.
        """
        scores = self.search.extend_scores(scores)
        whisper_weight = self.weights.whisper_weight
        # Whisper has no token for "<unk>".
        if whisper_states is None or not whisper_weight or self.unknown:
            hypotheses = self.search.find(scores, self.weights)
        else:
            hypotheses = self.build_n_best_list(scores, whisper_states).select_best(whisper_weight)
        if not len(hypotheses):
            return hypotheses, None
        pronunciations = [self.search.pronunciations[word] for word in hypotheses["word"]]
        alignment = Alignment.align(self.search.topology, pronunciations, scores)
        if alignment is None:
            return hypotheses, None
        return hypotheses, append_posterior_features(
            alignment.compute_confidence_features(), hypotheses["posterior"]
        )

    def _decode_transcript(self, scores: Rows, whisper_states: WhisperStates | None) -> Transcript:
        hypotheses, features = self.decode_words(scores, whisper_states)
        labels = np.array([self.search.bigram.words[word] for word in hypotheses["word"]], object)
        confidences = hypotheses["posterior"].clip(0, 1).astype(float)
        if features is not None:
            is_word = labels != UNKNOWN
            confidences[is_word] = predict_logistic(features, self.calibration.decoded)[is_word]
            acoustic_confidences = predict_logistic(
                features[:, : len(Calibration.aligned)], self.calibration.aligned
            )
            is_rejected = self.unknown & is_word & (acoustic_confidences < _MIN_ACOUSTIC_CONFIDENCE)
            labels[is_rejected], confidences[is_rejected] = (
                UNKNOWN,
                1 - acoustic_confidences[is_rejected],
            )
        frame_ranges = np.c_[hypotheses["start"], hypotheses["end"]]
        hop_ms = self.acoustics.front_end.hop_ms
        return join_words(make_words(frame_ranges, labels.tolist(), confidences, hop_ms), self.unit)

    def align_all(
        self,
        clips: Sequence[Audio],
        texts: Sequence[str],
        speakers: Speakers = None,
        rate: float | None = None,
    ) -> list[Transcript]:
        """Finds the times of the words and phones of several transcripts.

        Args:
            clips: Paths, `Excerpt`s or arrays.
            texts: One transcript per clip.
            speakers: One name per clip. The clips of one speaker share the adaptation.
            rate: The sample rate of arrays, in Hz.

        Returns:
            One transcript per clip. Its `error` is set if the clip is unreadable, a word has no
            pronunciation, or the text does not match the audio.

        Raises:
            Error: If `clips`, `texts` and `speakers` are not lists of equal length.
        """
        check_counts(clips, texts=texts, speakers=speakers)
        references = [tokenize(text, self.unit, self.lexicon.variants) for text in texts]
        lexicon = self._add_predicted_words(
            self.lexicon, (word for words in references for word in words)
        )
        reader, groups = ClipReader(clips, rate), group_by_speaker(len(clips), speakers)
        return align_clips(
            self.acoustics, self.calibration, lexicon, self.unit, reader, groups, references
        )


def load(path: FilePath | None = None, whisper: FilePath | None = None) -> Recogniser:
    """Loads a recogniser.

    Args:
        path: A file written by `Recogniser.save`. None loads the bundled English recogniser.
        whisper: The hub name or directory of the Whisper checkpoint that the recogniser was trained
            on. It is needed only if that has moved, or must be downloaded.

    Returns:
        The recogniser.

    Raises:
        Error: If the file is unreadable, corrupt, or not a recogniser, or if its Whisper checkpoint
            is missing or has different weights.
    """
    with ModelFile.open(BUNDLED if path is None else path, "recogniser") as file:
        settings, g2p = file.settings, None
        if "speller" in settings:
            g2p = G2p(select_by_prefix(file.tensors, "speller."), settings["speller"])
        recogniser = Recogniser(
            file.read_acoustics(whisper),
            *file.read_vocabulary(),
            *file.read_tuning(),
            unit=str(settings["unit"]),
            graphemes=bool(settings["graphemes"]),
            speller=g2p,
            is_general=bool(settings.get("general")),
            unknown=bool(settings.get("unknown")),
        )
        _validate_recogniser(recogniser)
    return recogniser


def _validate_recogniser(recogniser: Recogniser) -> None:
    """Runs every component once, so that inconsistent ones raise an error at load time."""
    if missing := recogniser.lexicon.find_missing(recogniser.bigram.words):
        raise Error(f"these words have no pronunciation: {summarize_names(missing)}")
    recogniser._merge_lexicon(recogniser.lexicon)
    if recogniser.speller:
        recogniser.speller.predict_lexicon(["word"])
    bigram = recogniser.bigram.restrict(recogniser.bigram.words[:1])
    one_word = replace(recogniser, bigram=bigram, unknown=False)  # the VAD would skip the signal
    test_signal = np.sin(np.arange(RATE // 5)) * np.geomspace(1e-3, 1, RATE // 5)
    one_word.decode(test_signal, RATE)  # a constant level would be skipped as silence
    tokenize("", recogniser.unit)


def _unwrap_transcript(transcripts: list[Transcript]) -> Transcript:
    if transcripts[0].error:
        raise Error(transcripts[0].error)
    return transcripts[0]
