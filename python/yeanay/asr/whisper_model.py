"""A frozen Whisper checkpoint in a recogniser: embeddings for the head, and scores of texts."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yeanay._core import RATE, Error
from yeanay.asr.embeddings import (
    ROW_MS,
    Embeddings,
    fit_projection,
    normalize_layers,
    resample_rows,
)
from yeanay.asr.text import join_tokens
from yeanay.asr.types import Ints, Rows
from yeanay.audio import Samples
from yeanay.base.validation import FilePath, check_type
from yeanay.transcription.store import get_checksum, open_transcriber

WhisperStates = NDArray[np.float16]  # (20 ms rows, dim), of the encoder's last layer

_ROW_SAMPLES = ROW_MS * RATE // 1000
_MAX_WINDOW_ROWS = 1500
_LAYER_SIXTHS = (4, 5, 6)  # the layers that give the embeddings, in sixths of the encoder's depth


class WhisperCheckpoint:
    """An open checkpoint, which is pickled and saved as its `source` and `checksum`."""

    def __init__(
        self, source: FilePath, checksum: str | None = None, allow_download: bool = True
    ) -> None:
        """Raises `Error` if `checksum` is given and is not that of `source`."""
        check_type(source, str | os.PathLike, "whisper", "a hub name or a directory")
        self.native = open_transcriber(source, "whisper", allow_download)
        self.source = os.fspath(Path(source).resolve() if Path(source).is_dir() else source)
        self.checksum = get_checksum(self.native.config, source)
        if checksum not in (None, self.checksum):
            raise Error(f"{source} has different weights: its checksum is {self.checksum}")

    def __reduce__(self) -> tuple[Any, ...]:
        return WhisperCheckpoint, (self.source, self.checksum)


@dataclass(frozen=True, eq=False)
class WhisperModel:
    """The embeddings are (states - mean) @ directions, from the normalised states of `layers`."""

    checkpoint: WhisperCheckpoint
    language: str
    layers: Ints  # numbered from 1; the last is the encoder's last
    mean: Rows
    directions: Rows

    def _compute_states(self, samples: Samples) -> Rows:
        """Returns one row per 20 ms. Audio longer than 30 s is encoded in equal windows."""
        row_count = max(-(-len(samples) // _ROW_SAMPLES), 1)
        windows = np.array_split(np.arange(row_count), -(-row_count // _MAX_WINDOW_ROWS))
        chunks = [
            self.checkpoint.native.extract_states(
                samples[rows[0] * _ROW_SAMPLES : (rows[-1] + 1) * _ROW_SAMPLES],
                self.layers.tolist(),
            )[: len(rows) if rows[-1] + 1 < row_count else None]
            for rows in windows
        ]
        return normalize_layers(np.concatenate(chunks))

    def encode(
        self, samples: Samples, frame_count: int, hop_ms: float
    ) -> tuple[Embeddings, WhisperStates | None]:
        """Returns an embedding for each cepstral frame, and the input of `score_sentences`.

        The latter is None for audio longer than 30 s, which the decoder does not accept.
        """
        states = self._compute_states(samples)
        embeddings = resample_rows((states - self.mean) @ self.directions, 0, frame_count, hop_ms)
        if len(states) > _MAX_WINDOW_ROWS:
            return embeddings, None
        return embeddings, states[:, -self.checkpoint.native.config.dim :].astype(np.float16)

    def score_sentences(
        self, states: WhisperStates, sentences: Iterable[list[str]], unit: str
    ) -> Rows:
        """Returns the decoder's log probability of each sentence; -inf if it is too long."""
        texts = [self._format_sentence(sentence, unit) for sentence in sentences]
        return self.checkpoint.native.score_texts(states.astype(np.float32), texts, self.language)

    def _format_sentence(self, tokens: list[str], unit: str) -> str:
        """Spells a sentence as Whisper would, with its first letter in upper case."""
        text = join_tokens([*map(self._choose_case, tokens)], unit)
        prefix = " " if text and unit == "word" else ""
        return prefix + text[:1].upper() + text[1:]

    def _choose_case(self, word: str) -> str:
        """Capitalises a word that is more frequent that way, such as a name.

        A frequent spelling has few tokens, with low IDs.
        """
        if not (word.isupper() or word.islower()):
            return word

        def compute_rank(spelling: str) -> tuple[int, int]:
            tokens = self.checkpoint.native.tokenize(f" {spelling}")
            return len(tokens), sum(tokens)

        return min(word.lower(), word.capitalize(), key=compute_rank)

    @classmethod
    def fit(
        cls, checkpoint: WhisperCheckpoint, clips: Iterable[Samples], language: str
    ) -> "WhisperModel":
        depth, empty = checkpoint.native.config.encoder_layers, np.zeros(0, np.float32)
        layers = np.unique(np.maximum(depth * np.array(_LAYER_SIXTHS) // 6, 1))
        model = cls(checkpoint, language, layers, empty, empty)
        mean, directions = fit_projection(model._compute_states, clips)
        return replace(model, mean=mean, directions=directions)
