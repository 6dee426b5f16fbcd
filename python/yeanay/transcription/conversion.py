"""Converts a checkpoint's tensors into those that cpp/src/whisper reads."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from yeanay._core import RATE
from yeanay.transcription.checkpoint import HEAD_DIM, Checkpoint
from yeanay.transcription.quantization import (
    LANES,
    Floats,
    Tensors,
    pack_float_matrix,
    pad_to_lanes,
    quantize_matrix,
    quantize_to_two_bits,
)

_WINDOW_SAMPLES = 400
_SUPPRESSED_LOGIT = -1e30


def make_settings(checkpoint: Checkpoint, name: str) -> dict[str, Any]:
    """Returns the settings that the core's `Config`, or its `EncoderConfig`, parses."""
    config = checkpoint.config
    settings = {
        "name": name,
        "mel_bands": config["num_mel_bins"],
        "dim": config["d_model"],
        "hidden_dim": config["encoder_ffn_dim"],
        "encoder_layers": config["encoder_layers"],
    }
    if not checkpoint.has_decoder:
        return settings
    return settings | {
        "decoder_layers": config["decoder_layers"],
        "vocabulary_size": config["vocab_size"] + -config["vocab_size"] % LANES,
        "max_tokens": config["max_target_positions"],
        **checkpoint.read_special_tokens(),
    }


def iter_converted_tensors(checkpoint: Checkpoint) -> Iterator[Tensors]:
    """Yields, for each of the checkpoint's sides, each layer's tensors and then the other ones."""
    converters = {"encoder": _convert_encoder_input, "decoder": _convert_vocabulary}
    for side in checkpoint.sides:
        for index in range(checkpoint.config[f"{side}_layers"]):
            yield _convert_layer(checkpoint, f"{side}.layers.{index}", f"{side}.{index}")
        norm = _convert_norm(checkpoint, f"{side}.layer_norm", f"{side}.norm")
        yield converters[side](checkpoint) | norm


def _convert_encoder_input(checkpoint: Checkpoint) -> Tensors:
    config, read = checkpoint.config, checkpoint.read_tensor
    dim, band_count = config["d_model"], config["num_mel_bins"]
    # A convolution becomes a matrix over its three frames, oldest first.
    first, second = (
        read(f"encoder.conv{number}.weight", dim, width, 3).transpose(0, 2, 1).reshape(dim, -1)
        for number, width in ((1, band_count), (2, dim))
    )
    return {
        **_make_frontend(band_count),
        "encoder.convolution1.weights": pack_float_matrix(first),
        "encoder.convolution1.bias": read("encoder.conv1.bias", dim),
        **quantize_matrix("encoder.convolution2", second),
        "encoder.convolution2.bias": read("encoder.conv2.bias", dim),
        "encoder.positions": read("encoder.embed_positions.weight", 1500, dim),
    }


def _convert_norm(checkpoint: Checkpoint, source: str, target: str) -> Tensors:
    dim = checkpoint.config["d_model"]
    return {
        f"{target}.gain": checkpoint.read_tensor(f"{source}.weight", dim),
        f"{target}.bias": checkpoint.read_tensor(f"{source}.bias", dim),
    }


def _convert_layer(checkpoint: Checkpoint, source: str, target: str) -> Tensors:
    dim, hidden_dim = checkpoint.config["d_model"], checkpoint.config["encoder_ffn_dim"]
    tensors: Tensors = {}

    def add_linear(name: str, *parts: str, shape: tuple[int, int] = (dim, dim)) -> None:
        """Stacks the projections `parts`. Queries absorb attention's scale; keys have no bias."""
        weights, biases = [], []
        for part in parts:
            scale = np.float32(HEAD_DIM**-0.5 if part.endswith("q_proj") else 1)
            weights.append(scale * checkpoint.read_tensor(f"{source}.{part}.weight", *shape))
            if part.endswith("k_proj"):
                biases.append(np.zeros(dim, np.float32))
            else:
                biases.append(scale * checkpoint.read_tensor(f"{source}.{part}.bias", shape[0]))
        tensors.update(quantize_matrix(f"{target}.{name}", np.concatenate(weights)))
        tensors[f"{target}.{name}.bias"] = np.concatenate(biases)

    def add_norm(name: str, part: str) -> None:
        tensors.update(_convert_norm(checkpoint, f"{source}.{part}_layer_norm", f"{target}.{name}"))

    add_norm("self.norm", "self_attn")
    add_linear("self.query_key_value", "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
    add_linear("self.output", "self_attn.out_proj")
    if source.startswith("decoder"):
        add_norm("cross.norm", "encoder_attn")
        add_linear("cross.query", "encoder_attn.q_proj")
        add_linear("cross.key_value", "encoder_attn.k_proj", "encoder_attn.v_proj")
        add_linear("cross.output", "encoder_attn.out_proj")
    add_norm("feed_forward.norm", "final")
    add_linear("feed_forward.expansion", "fc1", shape=(hidden_dim, dim))
    add_linear("feed_forward.contraction", "fc2", shape=(dim, hidden_dim))
    return tensors


def _convert_vocabulary(checkpoint: Checkpoint) -> Tensors:
    dim, generation = checkpoint.config["d_model"], checkpoint.generation
    embeddings = checkpoint.read_tensor(
        "decoder.embed_tokens.weight", checkpoint.config["vocab_size"], dim
    )
    mean = embeddings.mean(axis=0)
    centered = pad_to_lanes(embeddings - mean)
    scales = np.abs(centered).max(axis=1) / 127 + np.float32(1e-30)

    # The ranking's error grows with the norms of both factors, so their dimensions are balanced.
    state_mean = checkpoint.read_tensor("decoder.layer_norm.bias", dim)
    state_deviations = np.abs(checkpoint.read_tensor("decoder.layer_norm.weight", dim))
    state_scales = np.sqrt((centered.std(axis=0) + 1e-6) / (state_deviations + 1e-6))
    bias = centered @ state_mean
    bias[generation.get("suppress_tokens") or []] = _SUPPRESSED_LOGIT
    bias[generation["eos_token_id"] + 1 :] = _SUPPRESSED_LOGIT  # special tokens and timestamps

    texts = checkpoint.read_token_bytes()
    text = b"".join(texts)
    lengths = np.zeros(len(centered) + LANES, np.int32)
    lengths[1 : len(texts) + 1] = list(map(len, texts))
    return {
        "decoder.positions": checkpoint.read_tensor(
            "decoder.embed_positions.weight", checkpoint.config["max_target_positions"], dim
        ),
        "vocabulary.embeddings": np.rint(centered / scales[:, None]).astype(np.int8),
        "vocabulary.scales": scales,
        "vocabulary.mean": mean,
        "vocabulary.text": np.frombuffer(text + bytes(64 - len(text) % 64), np.int8),
        "vocabulary.text_offsets": np.cumsum(lengths, dtype=np.int32),
        **quantize_to_two_bits("ranking", centered / state_scales),
        "ranking.bias": bias,
        "ranking.state_mean": state_mean,
        "ranking.state_scales": state_scales,
    }


def _make_mel_filters(band_count: int) -> Floats:
    """Whisper's filters: triangles of equal area, evenly spaced on Slaney's mel scale."""
    # That scale is linear up to 15 mel at 1 kHz, and then has 27 mel per factor of 6.4.
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), band_count + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.fft.rfftfreq(_WINDOW_SAMPLES, 1 / RATE)
    corners = (edges[band : band + 3] for band in range(band_count))
    return np.array([np.interp(hertz, x, [0, 2 / (x[2] - x[0]), 0]) for x in corners], np.float32)


def _make_frontend(band_count: int) -> Tensors:
    """The Hann-windowed Fourier transform of a frame folded at its centre, and the mel filters."""
    lags = np.arange(_WINDOW_SAMPLES // 2)
    window = np.cos(np.pi * lags / _WINDOW_SAMPLES) ** 2
    window[0] /= 2  # folding counts the centre twice
    angles = 2 * np.pi * np.outer(np.arange(len(lags) + 1), lags) / _WINDOW_SAMPLES
    matrices = {
        "cosines": window * np.cos(angles),
        "sines": window * np.sin(angles),
        "filters": pad_to_lanes(_make_mel_filters(band_count), axis=1),
    }
    tensors: Tensors = {}
    for name, matrix in matrices.items():
        tensors[f"frontend.{name}.weights"] = pack_float_matrix(matrix)
        tensors[f"frontend.{name}.bias"] = pad_to_lanes(np.zeros(len(matrix), np.float32))
    return tensors
