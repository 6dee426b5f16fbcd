"""Whisper's encoder as a feature extractor, and teacher forcing, with random checkpoints."""

import json
import pickle
import re
import shutil

import numpy as np
import pytest

from helpers import whisper
from helpers.prerequisites import require_whisper
from helpers.speech import RATE, make_session
from yeanay import Error, Transcriber, _core
from yeanay.training.whisper import Whisper, normalise_level
from yeanay.transcription import padding_cache


def make_clip(seconds):
    return normalise_level(np.resize(make_session().samples[RATE // 4 :], int(seconds * RATE)))


def compute_cosines(first, second):
    return (first * second).sum(-1) / np.sqrt((first**2).sum(-1) * (second**2).sum(-1))


def write_random_model(directory, **sizes):
    """Saves a bare encoder and decoder with transformers, and returns them."""
    require_whisper()
    import torch
    import transformers

    torch.manual_seed(0)
    heads = {f"{side}_attention_heads": sizes["d_model"] // 64 for side in ("encoder", "decoder")}
    tokens = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")}
    config = transformers.WhisperConfig(
        vocab_size=16, decoder_layers=1, decoder_ffn_dim=64, **heads, **tokens, **sizes
    )
    model = transformers.WhisperModel(config).eval()
    model.encoder.embed_positions.weight.data *= 0.05  # so that the audio dominates the states
    model.save_pretrained(directory)
    return model


def compute_reference_states(model, clip, length):
    """Each layer's states from transformers' modules, for `clip` padded to `length` samples."""
    import torch
    import transformers

    extractor = transformers.WhisperFeatureExtractor(model.config.num_mel_bins)
    bands = extractor(clip, sampling_rate=RATE, max_length=length, return_tensors="pt")
    encoder, gelu = model.encoder, torch.nn.functional.gelu
    with torch.inference_mode():
        hidden = gelu(encoder.conv2(gelu(encoder.conv1(bands.input_features)))).transpose(1, 2)
        states = [hidden + encoder.embed_positions.weight[: hidden.shape[1]]]
        for layer in encoder.layers:
            states.append(layer(states[-1], None))
    return [rows[0, : len(clip) // 320].numpy() for rows in states]


def test_the_shape_of_large_v3_turbo_matches_transformers(tmp_path):
    sizes = {"d_model": 1280, "encoder_ffn_dim": 5120, "num_mel_bins": 128, "encoder_layers": 1}
    model, clip = write_random_model(tmp_path, **sizes), make_clip(1.5)
    expected = compute_reference_states(model, clip, len(clip))[1]
    cosines = compute_cosines(Whisper(tmp_path, [1]).compute_states(clip), expected)
    # The last state differs more: transformers reflects the clip's end, and the core adds silence.
    assert cosines[:-1].min() > 0.995 and cosines[-1] > 0.98


def test_only_layers_after_the_twelfth_see_the_padding(tmp_path):
    sizes = {"d_model": 64, "encoder_ffn_dim": 64, "encoder_layers": 13, "init_std": 0.1}
    model, clip = write_random_model(tmp_path, **sizes), make_clip(1.5)
    unpadded, padded = (compute_reference_states(model, clip, n) for n in (len(clip), 30 * RATE))
    for layers, expected, other in (([12, 1], unpadded, padded), ([13], padded, unpadded)):
        states = Whisper(tmp_path, layers).compute_states(clip)
        for reference, is_expected in ((expected, True), (other, False)):
            cosines = compute_cosines(states, np.hstack([reference[layer] for layer in layers]))
            assert (cosines.mean() > 0.995) == is_expected


def test_a_checkpoint_its_export_and_a_pickle_give_the_same_features(
    transcriber_directory, tmp_path
):
    checkpoint, clip = whisper.write_checkpoint(tmp_path), make_clip(1)
    for name in ("tokenizer.json", "generation_config.json"):
        (checkpoint / name).unlink()
    extractor = Whisper(checkpoint)
    expected = extractor(clip, RATE)
    assert expected.shape == (extractor.width,) == (2 * whisper.DIM,)
    assert np.array_equal(Whisper(transcriber_directory)(clip, RATE), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(extractor))(clip, RATE), expected)

    tensors = whisper.make_tensors()
    tensors["model.encoder.layers.0.fc1.weight"][0, 0] += 1e-3
    changed = Whisper(whisper.write_checkpoint(tmp_path, tensors))
    assert changed.compute_checksum() != extractor.compute_checksum()


def test_an_export_without_a_checksum_still_transcribes(transcriber_directory, tmp_path):
    directory = shutil.copytree(transcriber_directory, tmp_path / "copy")
    for name, kind in (("weights", "whisper"), ("padding", "whisper-padding")):
        settings, tensors = _core.parse((path := directory / f"{name}.yeanay").read_bytes(), kind)
        settings = {key: value for key, value in json.loads(settings).items() if key != "checksum"}
        _core.write_mapped_archive(path, kind, json.dumps(settings), tensors)
    expected = Transcriber(transcriber_directory).transcribe(make_clip(1), RATE)
    assert Transcriber(directory).transcribe(make_clip(1), RATE) == expected
    with pytest.raises(Error, match="has no checksum; write it again"):
        Whisper(directory).compute_checksum()


def test_text_scores_are_those_of_the_fully_padded_network(transcriber_directory):
    native, clip = Transcriber(transcriber_directory)._native, make_clip(1)
    encoded = native.extract_states(clip, [whisper.LAYER_COUNT])[:, 0]
    sequences = [[5, 9, 7], [5, 9], [5, 300, 7], [8], [5, 9, 7], [5, 9, 7, 7]]
    texts = ["".join(f" w{token}" for token in tokens) for tokens in sequences]
    scores = native.score_texts(3 * encoded + 1, [*texts, " w1" * 445], "en")
    assert scores[-1] == -np.inf
    alone = [native.score_texts(encoded, [text], "en")[0] for text in texts]
    assert scores[:-1] == pytest.approx(alone, abs=0.1)
    for index in (0, 2):
        tokens = [*sequences[index], whisper.END]
        expected = whisper.compute_log_probabilities(whisper.make_tensors(), clip, tokens)
        assert scores[index] == pytest.approx(expected[range(4), tokens].sum(), abs=0.4)
    with pytest.raises(Error, match=re.escape("a layer must be in [1, 2], got 3")):
        native.extract_states(clip, [3])


def test_a_decoder_wider_than_1024_matches_the_reference(tmp_path, monkeypatch):
    """Its output layer is stored in two parts."""
    monkeypatch.setattr(whisper, "DIM", 1088)
    monkeypatch.setattr(whisper, "HIDDEN_DIM", 64)
    monkeypatch.setattr(whisper, "LAYER_COUNT", 1)
    tensors, clip = whisper.make_tensors(), make_clip(0.4)
    # One calibration clip and one tier make the conversion several times faster.
    monkeypatch.setattr(padding_cache, "make_calibration_clips", lambda: [clip])
    monkeypatch.setattr(padding_cache, "TIER_STARTS", (1024,))
    transcriber = Transcriber(whisper.write_checkpoint(tmp_path, tensors))
    tokens, scores = map(list, zip(*transcriber._native.recognize(clip, "en")[1], strict=True))
    expected = whisper.compute_log_probabilities(tensors, clip, tokens)
    expected_scores = expected[np.arange(len(tokens)), tokens]
    assert (expected.max(axis=1) - expected_scores).max() < 0.5  # only near ties may differ
    assert np.abs(expected_scores - scores).mean() < 0.15
