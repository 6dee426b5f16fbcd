"""The recogniser's acoustic model, from audio to the log likelihoods of tied states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from yeanay import _core
from yeanay.asr.embeddings import Embeddings
from yeanay.asr.encoder import Encoder
from yeanay.asr.frontend import Warper, compute_cepstra
from yeanay.asr.head import Head
from yeanay.asr.hmm import Hmms, Pronunciations
from yeanay.asr.pickling import PicklableByFields
from yeanay.asr.transforms import FmllrEstimator, apply_affine, splice_frames
from yeanay.asr.types import Doubles, Rows
from yeanay.asr.whisper_model import WhisperModel, WhisperStates
from yeanay.audio import Samples

_LDA_OFFSETS = range(-3, 4)
_HEAD_WEIGHT, _GAUSSIAN_WEIGHT = 1.2, 0.4  # of their log likelihoods


class Frames(NamedTuple):
    """One utterance. `rows` holds cepstra, or after `compute_features` the derived features."""

    rows: Rows
    embeddings: Embeddings  # has no columns if the model has no encoder
    whisper_states: WhisperStates | None = None  # if set, Whisper can rescore the hypotheses

    def splice(self) -> Rows:
        """Returns the input of LDA: each frame's cepstra concatenated with its neighbours'."""
        return splice_frames(self.rows, _LDA_OFFSETS)

    def apply_transform(self, transform: Doubles | None) -> "Frames":
        return self._replace(rows=apply_affine(self.rows, transform))


@dataclass(frozen=True, eq=False)
class FrontEnd:
    hop_ms: float
    warper: Warper | None = None  # if set, means are per speaker, not per utterance
    encoder: Encoder | None = None
    whisper: WhisperModel | None = None  # replaces `encoder`

    def compute_frames(self, samples: Samples, warp: float) -> Frames:
        rows = compute_cepstra(samples, warp, self.hop_ms)
        if self.whisper:
            return Frames(rows, *self.whisper.encode(samples, len(rows), self.hop_ms))
        if self.encoder is None:
            return Frames(rows, np.zeros((len(rows), 0), np.float16))
        return Frames(rows, self.encoder.embed(samples, len(rows), self.hop_ms))

    def subtract_mean(self, utterances: Sequence[Frames]) -> list[Frames]:
        """Applies cepstral mean normalisation to one speaker's utterances."""
        sums = np.array([utterance.rows.sum(0, np.float64) for utterance in utterances])
        counts = np.array([[max(len(utterance.rows), 1)] for utterance in utterances])
        means = sums / counts if self.warper is None else [sums.sum(0) / counts.sum()] * len(sums)
        return [
            utterance._replace(rows=utterance.rows - np.float32(mean))
            for utterance, mean in zip(utterances, means, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Acoustics(PicklableByFields):
    """The `paper` preset sets only the first three fields; later training stages add the rest."""

    phones: list[str]  # numbered from 1, as 0 is silence
    front_end: FrontEnd
    hmms: Hmms
    projection: Doubles | None = None  # LDA and MLLT; None selects delta features
    unadapted: Hmms | None = None  # first-pass models; if set, `hmms` expect fMLLR
    head: Head | None = None

    @cached_property
    def phone_ids(self) -> dict[str, int]:
        return {phone: phone_id for phone_id, phone in enumerate(self.phones, 1)}

    @cached_property
    def adapters(self) -> list[tuple[Hmms, FmllrEstimator]]:
        """The models and fMLLR estimator of each adaptation pass."""
        passes = [self.unadapted, self.hmms] if self.unadapted else []
        return [(hmms, FmllrEstimator(hmms.gaussians)) for hmms in passes]

    def compute_features(self, centred: Frames) -> Frames:
        """Returns the speaker-independent features of mean-normalised cepstra."""
        if self.projection is None:
            return centred._replace(rows=_core.with_deltas(centred.rows))
        return centred._replace(rows=centred.splice() @ self.projection.T.astype(np.float32))

    def adapt_to_transcripts(
        self, utterances: Sequence[Frames], transcripts: Sequence[Sequence[Pronunciations]]
    ) -> list[Frames]:
        """Returns one speaker's features after fMLLR, supervised by the `transcripts`."""
        transform = None
        for hmms, adapter in self.adapters:
            aligned = [
                (
                    utterance.rows,
                    hmms.run_viterbi(
                        hmms.build_graph(words), utterance.apply_transform(transform).rows
                    )[1],
                )
                for utterance, words in zip(utterances, transcripts, strict=True)
            ]
            transform = adapter.estimate(aligned, transform)
        return [utterance.apply_transform(transform) for utterance in utterances]

    def score(self, adapted: Frames) -> Rows:
        """Returns log likelihoods of shape (frames, states)."""
        scores = self.hmms.score(adapted.rows)
        if self.head:
            scores *= _GAUSSIAN_WEIGHT
            scores += _HEAD_WEIGHT * self.head.score(adapted.rows, adapted.embeddings)
        return scores
