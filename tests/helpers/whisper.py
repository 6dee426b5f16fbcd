"""A small random Whisper checkpoint, and Whisper's forward pass in plain NumPy."""

import json

import numpy as np
from safetensors.numpy import save_file
from scipy import special

DIM, HIDDEN_DIM, LAYER_COUNT, BAND_COUNT = 128, 1088, 2, 80
# 600 words, then <|endoftext|>, <|startoftranscript|>, two languages, and three more specials.
END, START, ENGLISH, GERMAN, TRANSCRIBE, NO_SPEECH, NO_TIMESTAMPS = range(600, 607)
PROMPT = [START, ENGLISH, TRANSCRIBE, NO_TIMESTAMPS]


def make_tensors():
    rng, tensors = np.random.default_rng(0), {}

    def add(name, *shape, deviation=None):
        deviation = deviation or np.prod(shape[1:]) ** -0.5
        tensors[f"model.{name}"] = rng.normal(0, deviation, shape).astype(np.float32)

    def add_affine(name, *shape):
        add(f"{name}.weight", *shape)
        if not name.endswith("k_proj"):
            add(f"{name}.bias", shape[0], deviation=0.1)

    def add_norm(name):
        add(f"{name}.weight", DIM, deviation=0.2)
        add(f"{name}.bias", DIM, deviation=0.1)
        tensors[f"model.{name}.weight"] += 1

    add_affine("encoder.conv1", DIM, BAND_COUNT, 3)
    add_affine("encoder.conv2", DIM, DIM, 3)
    add("encoder.embed_positions.weight", 1500, DIM, deviation=0.1)
    add("decoder.embed_positions.weight", 448, DIM, deviation=1)
    add("decoder.embed_tokens.weight", NO_TIMESTAMPS + 1, DIM, deviation=0.2)
    # With this sign the no-speech probability is low, so transcripts are not discarded as invented.
    tensors["model.decoder.embed_tokens.weight"][NO_SPEECH] *= -1
    for side, attentions in (("encoder", ["self"]), ("decoder", ["self", "encoder"])):
        add_norm(f"{side}.layer_norm")
        for layer in (f"{side}.layers.{index}" for index in range(LAYER_COUNT)):
            for attention in attentions:
                add_norm(f"{layer}.{attention}_attn_layer_norm")
                for projection in ("q", "k", "v", "out"):
                    add_affine(f"{layer}.{attention}_attn.{projection}_proj", DIM, DIM)
            add_norm(f"{layer}.final_layer_norm")
            add_affine(f"{layer}.fc1", HIDDEN_DIM, DIM)
            add_affine(f"{layer}.fc2", DIM, HIDDEN_DIM)
    return tensors


def write_checkpoint(directory, tensors=None, **config_overrides):
    directory.mkdir(exist_ok=True)
    save_file(tensors or make_tensors(), directory / "model.safetensors")
    config = {
        "model_type": "whisper",
        "d_model": DIM,
        "num_mel_bins": BAND_COUNT,
        "vocab_size": NO_TIMESTAMPS + 1,
        "max_target_positions": 448,
    }
    for side in ("encoder", "decoder"):
        config[f"{side}_layers"], config[f"{side}_ffn_dim"] = LAYER_COUNT, HIDDEN_DIM
        config[f"{side}_attention_heads"] = DIM // 64
    files = {
        "config": config | config_overrides,
        "generation_config": {
            "decoder_start_token_id": START,
            "eos_token_id": END,
            "no_timestamps_token_id": NO_TIMESTAMPS,
            "is_multilingual": True,
            "lang_to_id": {"<|en|>": ENGLISH, "<|de|>": GERMAN},
            "task_to_id": {"transcribe": TRANSCRIBE},
            "begin_suppress_tokens": [END],
        },
        "tokenizer": {"model": {"vocab": {f"Ġw{token}": token for token in range(END)}}},
    }
    for name, contents in files.items():
        (directory / f"{name}.json").write_text(json.dumps(contents), "utf-8")
    return directory


def compute_log_mel(samples):
    """Whisper's (3000, 80) features, shifted to a maximum of 1.3."""
    padded = np.pad(np.pad(samples, (0, 480000 - len(samples))), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:3000]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:400])) ** 2
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, BAND_COUNT + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))[:, None]
    hertz = np.arange(201) * 40
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    filters = np.maximum(np.minimum(rising, falling), 0) * 2 / (edges[2:] - edges[:-2])
    bands = np.log10(np.maximum(power @ filters.T, 1e-30))
    return np.maximum(bands - bands.max(), -8) / 4 + 1.3


def compute_log_probabilities(tensors, samples, tokens):
    """With the full 30 s of padding: each next token's log probabilities after the prompt."""
    weights = {name.removeprefix("model."): value for name, value in tensors.items()}

    def apply_affine(name, x):
        return x @ weights[f"{name}.weight"].reshape(-1, x.shape[1]).T + weights.get(
            f"{name}.bias", 0
        )

    def normalize(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def apply_gelu(x):
        return x * special.ndtr(x)

    def convolve(name, x, stride):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((1, 1), (0, 0))), 3, 0)
        return apply_gelu(apply_affine(name, windows[::stride].reshape(-1, 3 * x.shape[1])))

    def attend(name, x, memory=None, mask=0):
        x = normalize(f"{name}_layer_norm", x)
        sources = {
            "q": x,
            "k": x if memory is None else memory,
            "v": x if memory is None else memory,
        }
        q, k, v = (
            apply_affine(f"{name}.{key}_proj", rows).reshape(len(rows), -1, 64).swapaxes(0, 1)
            for key, rows in sources.items()
        )
        heads = special.softmax(q @ k.swapaxes(1, 2) / 8 + mask, axis=2) @ v
        return apply_affine(f"{name}.out_proj", heads.swapaxes(0, 1).reshape(len(x), -1))

    def run_layers(side, x, memory=None, mask=0):
        x = x + weights[f"{side}.embed_positions.weight"][: len(x)]
        for layer in (f"{side}.layers.{index}" for index in range(LAYER_COUNT)):
            x = x + attend(f"{layer}.self_attn", x, mask=mask)
            if memory is not None:
                x = x + attend(f"{layer}.encoder_attn", x, memory)
            hidden = apply_affine(f"{layer}.fc1", normalize(f"{layer}.final_layer_norm", x))
            x = x + apply_affine(f"{layer}.fc2", apply_gelu(hidden))
        return normalize(f"{side}.layer_norm", x)

    features = convolve("encoder.conv1", compute_log_mel(samples), 1)
    memory = run_layers("encoder", convolve("encoder.conv2", features, 2))
    embeddings, inputs = weights["decoder.embed_tokens.weight"], PROMPT + tokens[:-1]
    causal = np.triu(np.full((len(inputs),) * 2, -np.inf), 1)
    logits = run_layers("decoder", embeddings[inputs], memory, causal) @ embeddings[: END + 1].T
    logits[len(PROMPT) - 1, END] = -np.inf
    return special.log_softmax(logits[len(PROMPT) - 1 :], axis=1)
