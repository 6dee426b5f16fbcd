"""Decoding with a Whisper checkpoint, and recognisers that are trained on one."""

import json
import pickle

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.prerequisites import require_whisper
from helpers.speech import RATE, synthesize_speech
from yeanay import Error, _core, asr
from yeanay.asr.storage import ModelFile
from yeanay.audio import read
from yeanay.corpus.manifest import read_manifest, write_manifest

TEXT = "please open the window"


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """A whole recording, a part of it, and a file that is not audio."""
    directory = tmp_path_factory.mktemp("whisper")
    soundfile.write(directory / "a.wav", synthesize_speech(TEXT), RATE)
    (directory / "b.wav").write_text("no audio")
    (directory / "manifest.csv").write_text(
        f"file,start,end,split,text\na.wav,,,test,{TEXT}\na.wav,0.25,1,part,\nb.wav,,,part,\n"
    )
    return directory / "manifest.csv"


def test_decode_gives_the_transcribers_text_and_skips_an_unreadable_file(
    cli, manifest, transcriber_directory
):
    arguments = transcriber_directory, manifest, "--json", "--language", "de"
    result = cli("asr", "decode", *arguments, check=False)
    whole, part, unreadable = map(json.loads, result.stdout.splitlines())
    transcriber, path = yeanay.Transcriber(transcriber_directory), manifest.with_name("a.wav")
    assert whole["text"] == transcriber.transcribe(path, language="de") != ""
    assert part == {
        "file": "a.wav",
        "text": transcriber.transcribe(yeanay.Excerpt(path, 0.25, 1), language="de"),
        "start": 0.25,
        "end": 1,
        "words": [],
    }
    assert "b.wav" in unreadable["error"]
    assert result.returncode == 1 and "1 of 3 utterances were skipped" in result.stderr


def test_the_output_of_whisper_tiny_can_be_scored(cli, manifest, tmp_path):
    result = cli("asr", "decode", require_whisper(), manifest, "--split", "test")
    (hypotheses := tmp_path / "hypotheses.tsv").write_text(result.stdout, "utf-8")
    score = json.loads(
        cli("asr", "score", manifest, hypotheses, "--split", "test", "--json").stdout
    )
    assert score["words"] == 4 and score["wer"] <= 25


@pytest.mark.parametrize(
    ("command", "model", "options", "message"),
    [
        ("decode", None, ["--penalty", "0", "--ctm", "x"], "--ctm, --penalty cannot be used"),
        ("decode", None, ["--language", "xx"], "(de, en), got 'xx'"),
        ("decode", "bundled", ["--language", "de"], "--language needs a Whisper model"),
        ("decode", "models/missing.yeanay", [], "No such file"),
        ("decode", "bundled", ["--whisper-weight", "1"], "does not use Whisper"),
        ("align", None, [], "only `yeanay asr decode`"),
    ],
)
def test_options_that_do_not_apply_to_the_model_are_errors(
    cli, manifest, transcriber_directory, command, model, options, message
):
    result = cli("asr", command, model or transcriber_directory, manifest, *options, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.fixture(scope="module")
def speech(data):
    """Neutral sentences of 48 training clips, and of two other speakers."""
    rows = read_manifest(data / "cremad", where={"emotion": "neutral"}).rows
    speakers = sorted({row["speaker"] for row in rows})
    return [[r for r in rows if r["speaker"] in group] for group in (speakers[:4], speakers[4:6])]


@pytest.fixture(scope="module")
def model_path(cli, speech, tmp_path_factory):
    """Trained on an export of Whisper-tiny, with a language model that knows no word order."""
    directory = tmp_path_factory.mktemp("trained")
    yeanay.Transcriber(require_whisper()).export(directory / "tiny")
    write_manifest(directory / "train.csv", [row.cells | {"file": row.audio} for row in speech[0]])
    words = " ".join(row["text"] for row in speech[0]).split()
    asr.write_arpa(asr.Bigram.flat(words), directory / "flat.arpa")
    options = "--lexicon graphemes --lm flat.arpa --no-augment --whisper tiny -o model.yeanay"
    result = cli("asr", "train", "train.csv", *options.split(), cwd=directory)
    assert "Whisper weight" in result.stderr
    return directory / "model.yeanay"


def test_rescoring_lowers_the_error_rate_and_keeps_word_times(model_path, speech):
    recogniser = pickle.loads(pickle.dumps(asr.load(model_path)))
    clips, texts = zip(*((row.audio, row["text"]) for row in speech[1][::2]), strict=True)
    rescored, first_pass = (
        candidate.decode_all(clips)
        for candidate in (recogniser, recogniser.using(whisper_weight=0))
    )
    rescored_wer, first_pass_wer = (
        asr.score(texts, [transcript.text for transcript in transcripts]).wer
        for transcripts in (rescored, first_pass)
    )
    assert rescored_wer < 0.7 * first_pass_wer < 35
    for transcript in rescored:
        times = [time for word in transcript.words for time in (word.start, word.end)]
        assert times == sorted(times) and times[-1] <= transcript.duration
        assert all(0 <= word.confidence <= 1 for word in transcript.words)


def test_a_clip_may_be_empty_or_longer_than_whispers_window(model_path, speech):
    recogniser, rows = asr.load(model_path), speech[0][:16]
    assert recogniser.decode(np.zeros(0), RATE).text == ""
    samples = np.concatenate([read(row.audio)[0] for row in rows])
    assert len(samples) > 35 * RATE
    transcript = recogniser.decode(samples, RATE)
    assert asr.score(" ".join(row["text"] for row in rows), transcript.text).wer < 25


def test_the_file_names_its_checkpoint_and_needs_the_same_weights(
    model_path, speech, transcriber_directory, tmp_path
):
    recogniser, clip = asr.load(model_path), speech[1][0].audio
    settings, tensors = _core.parse(model_path.read_bytes(), "asr")
    settings = json.loads(settings)["recogniser"]
    assert settings["whisper"]["source"] == str(model_path.with_name("tiny").resolve())
    assert model_path.stat().st_size < 3e6  # Whisper-tiny's encoder has 8 million weights

    for source, reason in (
        (tmp_path / "moved", "must be a directory"),
        ("no/hub-name", "not been"),
    ):
        settings["whisper"]["source"] = str(source)
        ModelFile(settings, tensors).save(path := tmp_path / "model.yeanay", "recogniser")
        with pytest.raises(Error, match=f"needs the Whisper checkpoint .* {reason} .*--whisper"):
            asr.load(path)
    assert asr.load(path, whisper=require_whisper()).decode(clip) == recogniser.decode(clip)
    with pytest.raises(Error, match=f"{settings['whisper']['checksum']}, but .* different weights"):
        asr.load(model_path, whisper=transcriber_directory)
    with pytest.raises(Error, match="trained without Whisper"):
        asr.load(whisper=transcriber_directory)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "paper"}, "whisper needs the stage 'network'"),
        ({"language": "fr"}, r"\(de, en\), got 'fr'"),
        ({"whisper": True}, "whisper must be a hub name or a directory"),
    ],
)
def test_invalid_training_options_are_rejected(transcriber_directory, options, message):
    with pytest.raises(Error, match=message):
        asr.train(["a.wav"], ["a"], "graphemes", **{"whisper": transcriber_directory} | options)
