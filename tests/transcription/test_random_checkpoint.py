"""Conversion, the cache and the forward pass, offline, with a small random checkpoint."""

import json
import os
import pickle
import shutil
import stat
import subprocess
import sys
import time

import numpy as np
import pytest

import yeanay
from helpers import whisper
from helpers.speech import RATE, make_session, push_chunks
from yeanay import Error, Transcriber


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return whisper.write_checkpoint(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="module")
def transcriber(checkpoint):
    return Transcriber(checkpoint)


def make_clip(seconds):
    return np.resize(make_session().samples[RATE // 4 :], int(seconds * RATE))


@pytest.mark.parametrize("seconds", [0.4, 2.3, 30])
def test_tokens_and_probabilities_are_those_of_the_fully_padded_network(transcriber, seconds):
    _, scored_tokens, *_ = transcriber._native.recognize(make_clip(seconds), "en")
    tokens, scores = map(list, zip(*scored_tokens[:40], strict=True))
    expected = whisper.compute_log_probabilities(whisper.make_tensors(), make_clip(seconds), tokens)
    expected_scores = expected[np.arange(len(tokens)), tokens]
    assert len(set(tokens)) > 2
    assert (expected.max(axis=1) - expected_scores).max() < 0.2  # only near ties may differ
    assert np.abs(expected_scores - scores).mean() < 0.08


def test_gain_has_no_effect_and_decoding_is_bounded(transcriber):
    text, tokens, *_ = transcriber._native.recognize(make_clip(1), "en")
    assert text.split() == [f"w{token}" for token, _ in tokens if token != whisper.END]
    assert len(tokens) <= 46
    quiet_tokens = transcriber._native.recognize(make_clip(1) / 256, "en")[1]
    assert [token for token, _ in quiet_tokens[:5]] == [token for token, _ in tokens[:5]]


def test_invalid_arguments_are_named(transcriber):
    assert transcriber.languages == ["de", "en"]
    assert transcriber.transcribe(np.zeros(RATE), RATE) == ""
    with pytest.raises(Error, match=r"\(de, en\), got 'xx'"):
        transcriber.transcribe(make_clip(1), RATE, "xx")
    with pytest.raises(Error, match="got 'ja'"):
        yeanay.load(language="ja", transcriber=transcriber)
    with pytest.raises(Error, match="NaN"):
        transcriber.transcribe(np.full(RATE, np.nan), RATE)
    for source in ("", "whisper-tiny", "no/such/directory", 3):
        with pytest.raises(Error, match="transcriber must be"):
            Transcriber(source)


def test_an_export_and_a_pickle_give_the_same_transcripts(transcriber, tmp_path):
    transcriber.export(tmp_path / "exported")
    expected = transcriber._native.recognize(make_clip(1), "en")
    model = pickle.loads(pickle.dumps(yeanay.load(transcriber=tmp_path / "exported")))
    assert model.transcriber._native.recognize(make_clip(1), "en") == expected


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model_type": "bert"}, "model_type must be 'whisper', got 'bert'"),
        ({"d_model": 1344}, "d_model must be at most 1280"),
        ({"encoder_attention_heads": 4}, "encoder_attention_heads must be"),
        ({"encoder_layers": 3}, "lacks the tensor encoder.layers.2"),
        ({"num_mel_bins": 128}, r"conv1.weight must have shape \(128, 128, 3\)"),
        ({"decoder_layers": 10**9}, "decoder_layers must be"),
    ],
)
def test_an_unsupported_checkpoint_is_rejected(overrides, message, tmp_path):
    with pytest.raises(Error, match=message):
        Transcriber(whisper.write_checkpoint(tmp_path, **overrides))


def test_a_corrupt_checkpoint_is_rejected(checkpoint, tmp_path):
    directory = shutil.copytree(checkpoint, tmp_path / "copy")
    weights = directory / "model.safetensors"
    os.truncate(weights, weights.stat().st_size - 1)
    with pytest.raises(Error, match=r"model\.safetensors is corrupt"):
        Transcriber(directory)
    weights.unlink()
    with pytest.raises(Error, match=r"lacks model\.safetensors"):
        Transcriber(directory)
    tensors = whisper.make_tensors()
    tensors["model.decoder.layers.1.fc2.weight"][3, 3] = np.nan
    with pytest.raises(Error, match=r"fc2\.weight contains NaN"):
        Transcriber(whisper.write_checkpoint(directory, tensors))


def test_any_invalid_json_value_gives_an_error(checkpoint, tmp_path):
    directory = shutil.copytree(checkpoint, tmp_path / "copy")
    rng, values = np.random.default_rng(0), [None, -1, 10**30, 0.5, "x", [[]], {"a": None}]
    optional = {"is_multilingual", "begin_suppress_tokens"}
    for name in ("config.json", "generation_config.json", "tokenizer.json"):
        valid = json.loads((checkpoint / name).read_bytes())
        for key in sorted(valid.keys() - optional):
            for index in rng.choice(len(values), 3, replace=False):
                (directory / name).write_text(json.dumps(valid | {key: values[index]}))
                with pytest.raises(Error, match="invalid Whisper checkpoint"):
                    Transcriber(directory)
        shutil.copy(checkpoint / name, directory)


def test_the_cache_is_private_and_survives_a_kill_a_race_and_corruption(checkpoint, tmp_path):
    script = "import sys, yeanay; print(yeanay.Transcriber(sys.argv[1]).languages)"
    environment = {**os.environ, "YEANAY_CACHE": str(tmp_path / "cache")}

    def start_process():
        command = [sys.executable, "-c", script, checkpoint]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    with start_process() as process:
        while process.poll() is None and not list(tmp_path.rglob("weights.yeanay")):
            time.sleep(0.005)
        process.kill()
    outputs = [process.communicate()[0] for process in [start_process(), start_process()]]
    assert outputs == ["['de', 'en']\n"] * 2

    [padding] = tmp_path.rglob("padding.yeanay")
    if sys.platform != "win32":
        assert not [p for p in tmp_path.rglob("*") if p.stat().st_mode & stat.S_IRWXO]
    valid = padding.read_bytes()
    padding.write_bytes(valid[:-9] + bytes([valid[-9] ^ 1]) + valid[-8:])
    with pytest.raises(Error, match="truncated or corrupt"):
        Transcriber(padding.parent)
    assert start_process().communicate()[0] == outputs[0]
    assert padding.read_bytes() == valid


def test_a_blocking_stream_gives_the_same_events_for_any_chunks(transcriber):
    model, samples = yeanay.load(transcriber=transcriber), make_session(1).samples
    expected = model.listen(samples, RATE)
    assert [type(event.transcript) for event in expected] == [str] * 3
    sizes = np.random.default_rng(0).integers(1, 3000, 100)
    assert push_chunks(model.stream(RATE), samples, sizes) == expected
    assert yeanay.load().classify(expected[0]).transcript is None


def test_a_real_time_stream_keeps_the_order_and_counts_its_overload(transcriber):
    model, samples = yeanay.load(transcriber=transcriber), make_session(8).samples
    stream = model.stream(RATE, real_time=True)
    events = stream.push(samples) + stream.finish()
    with_text, without_text = model.listen(samples, RATE), yeanay.load().listen(samples, RATE)
    for event, *alternatives in zip(events, with_text, without_text, strict=True):
        assert event in alternatives
    assert stream.overload_count == sum(event.transcript is None for event in events)

    stream = model.stream(RATE, real_time=True)
    assert stream.push(make_session(1).samples) + stream.finish() == model.listen(
        make_session(1).samples, RATE
    )
