"""Reads and validates a Whisper checkpoint in the Hugging Face layout."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yeanay._core import Error

WEIGHTS_FILE = "model.safetensors"
ENCODER_FILES = (WEIGHTS_FILE, "config.json")
FILES = (*ENCODER_FILES, "generation_config.json", "tokenizer.json")
CONVERTED_FILES = ("weights.yeanay", "padding.yeanay")
HEAD_DIM = 64
_MAX_DIM = 1280


class Checkpoint:
    """The configuration, tokens and tensors in a directory. Tensors are read on request.

    Without `has_decoder`, only `ENCODER_FILES` are read.
    """

    def __init__(self, directory: Path, has_decoder: bool) -> None:
        import safetensors

        self.directory, self.has_decoder = directory, has_decoder
        self.sides = ("encoder", "decoder") if has_decoder else ("encoder",)
        with self.wrap_errors():
            self.config = json.loads((directory / "config.json").read_bytes())
            if has_decoder:
                self.generation, self.tokenizer = (
                    json.loads((directory / name).read_bytes()) for name in FILES[2:]
                )
            self._check_architecture()
            try:
                self._tensors = safetensors.safe_open(directory / WEIGHTS_FILE, "numpy")
            except safetensors.SafetensorError as error:
                raise ValueError(f"{WEIGHTS_FILE} is corrupt: {error}") from error
            # A checkpoint of the bare WhisperModel has no prefix.
            self._names = {name.removeprefix("model."): name for name in self._tensors.keys()}  # noqa: SIM118

    @contextmanager
    def wrap_errors(self) -> Iterator[None]:
        """Reports an exception that malformed files cause as an `Error` that names them."""
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            reason = f"a JSON file lacks the key {error}" if type(error) is KeyError else error
            raise Error(f"invalid Whisper checkpoint in {self.directory}: {reason}") from error

    def _check_architecture(self) -> None:
        config = self.config
        supported = {
            "model_type": "whisper",
            "activation_function": "gelu",
            "max_source_positions": 1500,
        }
        if self.has_decoder:
            supported |= {
                "scale_embedding": False,
                "tie_word_embeddings": True,
                "decoder_ffn_dim": config.get("encoder_ffn_dim"),
            }
        for key, expected in supported.items():
            if config.get(key, None if key == "model_type" else expected) != expected:
                raise ValueError(f"{key} must be {expected!r}, got {config.get(key)!r}")
        dim = config["d_model"]
        if not 0 < dim <= _MAX_DIM:
            raise ValueError(f"d_model must be at most {_MAX_DIM}, as in Whisper-large, got {dim}")
        for key in (f"{side}_attention_heads" for side in self.sides):
            if config[key] * HEAD_DIM != dim:
                raise ValueError(f"{key} must be d_model / {HEAD_DIM}, got {config[key]} for {dim}")

    def read_tensor(self, name: str, *shape: int) -> NDArray[np.float32]:
        """Returns a tensor as float32, after checking its shape and that it is finite."""
        if name not in self._names:
            raise ValueError(f"{WEIGHTS_FILE} lacks the tensor {name}")
        header = self._tensors.get_slice(self._names[name])
        if header.get_dtype() not in ("F32", "F16"):
            raise ValueError(f"{name} must be F32 or F16, got {header.get_dtype()}")
        if tuple(header.get_shape()) != shape:
            raise ValueError(f"{name} must have shape {shape}, got {tuple(header.get_shape())}")
        tensor = self._tensors.get_tensor(self._names[name]).astype(np.float32, copy=False)
        if not np.isfinite(tensor).all():
            raise ValueError(f"{name} contains NaN or infinity")
        return tensor

    def compute_checksum(self) -> str:
        """Returns the SHA-256 digest of the tensors of `sides`, as float32 and in name order."""
        digest = hashlib.sha256()
        for name in sorted(name for name in self._names if name.startswith(self.sides)):
            shape = self._tensors.get_slice(self._names[name]).get_shape()
            digest.update(self.read_tensor(name, *shape).astype("<f4", copy=False).data)
        return digest.hexdigest()

    def read_token_bytes(self) -> list[bytes]:
        """Returns the text of each token id. Special tokens have none."""
        # GPT-2's tokenizer writes visible Latin-1 bytes as themselves, and the rest from U+0100 on.
        visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
        to_latin1 = dict(enumerate(sorted(set(range(256)) - set(visible)), start=0x100))
        texts = [b""] * self.config["vocab_size"]
        for spelling, token in self.tokenizer["model"]["vocab"].items():
            if token < self.generation["eos_token_id"]:
                texts[token] = spelling.translate(to_latin1).encode("latin-1")
        return texts

    def read_special_tokens(self) -> dict[str, Any]:
        """Returns the prompts and special tokens, under the keys of the core's `Config`."""
        generation = self.generation
        start, no_timestamps = (
            generation[key] for key in ("decoder_start_token_id", "no_timestamps_token_id")
        )
        prompts = {"en": [start, no_timestamps]}
        if generation.get("is_multilingual"):
            task = generation["task_to_id"]["transcribe"]
            prompts = {
                name.strip("<|>"): [start, token, task, no_timestamps]
                for name, token in generation["lang_to_id"].items()
            }
        return {
            "prompts": prompts,
            "end_token": generation["eos_token_id"],
            # In every Whisper vocabulary, <|nospeech|> precedes <|notimestamps|>.
            "no_speech_token": no_timestamps - 1,
            "second_tokens": sorted({prompt[1] for prompt in prompts.values()}),
            "suppressed_first_tokens": generation.get("begin_suppress_tokens") or [],
        }
