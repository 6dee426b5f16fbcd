import json
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.speech import RATE, join_clips, make_session, synthesize_speech
from yeanay.corpus.annotations import read_annotations
from yeanay.corpus.manifest import read_manifest
from yeanay.corpus.segmentation import fit_two_gaussians


@pytest.fixture(scope="module")
def sentences(data, tmp_path_factory):
    """A file of four sentences, 1 s apart in low-level noise, and their reference spans."""
    chunks, spans = [np.zeros(RATE)], []
    for name in ["03a01Fa", "08a01Na", "13a01Wb", "03a01Nc"]:
        clip = soundfile.read(data / f"emodb/audio/{name}.flac")[0]
        start = sum(map(len, chunks)) / RATE
        spans.append((start, start + len(clip) / RATE))
        chunks += [clip, np.zeros(RATE)]
    samples = np.concatenate(chunks)
    samples += np.random.default_rng(0).normal(0, 0.002, len(samples))
    path = tmp_path_factory.mktemp("session") / "talk.wav"
    soundfile.write(path, samples, RATE)
    return path, spans


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """The path of a synthetic recording."""
    soundfile.write(
        path := tmp_path_factory.mktemp("talk") / "talk.wav", make_session(1).samples, RATE
    )
    return path


@pytest.mark.parametrize("log_energy", [False, True])
@pytest.mark.parametrize("gain", [1, 0.03])
def test_the_papers_segmenter_finds_each_sentence(sentences, log_energy, gain):
    path, spans = sentences
    segments = yeanay.speech(soundfile.read(path)[0] * gain, RATE, "paper", log_energy=log_energy)
    np.testing.assert_allclose(segments, spans, atol=0.35)


def test_vad_finds_each_sentence(sentences):
    path, spans = sentences
    np.testing.assert_allclose(yeanay.speech(path), spans, atol=0.35)


def synthesize_trimmed(text, voice="en-us"):
    samples = synthesize_speech(text, voice)
    loud = np.flatnonzero(np.abs(samples) > 0.02 * np.abs(samples).max())
    return samples[loud[0] : loud[-1]]


def add_noise_floor(samples):
    padded = np.pad(samples, RATE)
    return padded + np.random.default_rng(0).normal(0, 1e-4, len(padded))


@pytest.mark.parametrize(("pause", "segment_count"), [(0.1, 1), (0.33, 2), (1, 2)])
def test_vad_segments_end_at_short_pauses_and_have_tight_edges(pause, segment_count):
    clips = [synthesize_trimmed(text) for text in ("bring me the ball", "and a banana")]
    spans = yeanay.speech(add_noise_floor(join_clips(clips, pause)), RATE)
    end = 1 + sum(map(len, clips)) / RATE + pause
    assert len(spans) == segment_count
    np.testing.assert_allclose([spans[0][0], spans[-1][1]], [1, end], atol=0.08)


def test_vad_finds_most_of_a_whisper():
    samples = synthesize_trimmed("please leave the window open until the evening", "en-us+whisper")
    spans = yeanay.speech(add_noise_floor(samples), RATE)
    assert np.diff(spans).sum() > 0.8 * len(samples) / RATE


@pytest.mark.parametrize(
    ("level_db", "pause", "segment_count"), [(-15, 3, 2), (-35, 3, 1), (-35, 20, 2)]
)
def test_vad_omits_faint_speech_only_near_loud_speech(level_db, pause, segment_count):
    clip = synthesize_trimmed("bring me the ball and a banana")
    samples = join_clips([clip * 10 ** (level_db / 20), clip], pause)
    assert len(yeanay.speech(add_noise_floor(samples), RATE)) == segment_count


@pytest.mark.parametrize("kind", ["empty", "short", "silence", "white", "brown", "hum", "buzz"])
def test_no_speech_in_silence_or_steady_noise(kind):
    time = np.arange(60 * RATE) / RATE
    white = np.random.default_rng(0).normal(0, 0.01, len(time))
    samples = {
        "empty": white[:0],
        "short": white[:100],
        "silence": 0 * white,
        "white": white,
        "brown": np.cumsum(white) / 100,
        "hum": 0.1 * np.sin(2 * np.pi * 50 * time),
        "buzz": 0.2 * (100 * time % 1 - 0.5) + white / 10,
    }[kind]
    assert yeanay.speech(samples, RATE) == []
    for log_energy in (False, True):
        assert yeanay.speech(samples, RATE, "paper", log_energy=log_energy) == []


def test_em_recovers_from_poor_initialization():
    generator = np.random.default_rng(0)
    truth = generator.random(2000) < 0.3
    points = (
        generator.normal(size=(2000, 2)) * np.where(truth, 1.5, 0.5)[:, None] + 5 * truth[:, None]
    )
    initial_mask = points[:, 0] > 6
    assert (initial_mask == truth).mean() < 0.8
    assert (fit_two_gaussians(points, initial_mask) == truth).mean() > 0.995


def test_an_unknown_method_is_named():
    with pytest.raises(yeanay.Error, match="'gate' or 'paper'"):
        yeanay.speech(np.zeros(10), RATE, "em")


@pytest.mark.parametrize("method", ["gate", "paper"])
def test_segment_writes_a_textgrid_and_clips(cli, recording, tmp_path, method):
    options = ["-o", tmp_path / "a.TextGrid", "--clips", tmp_path / "clips", "--json"]
    lines = cli("segment", recording, "--method", method, *options).stdout.splitlines()
    spans = [(span["start"], span["end"]) for span in map(json.loads, lines)]
    midpoints = [midpoint for midpoint, _ in make_session(1).script]
    np.testing.assert_allclose(np.mean(spans, axis=1), midpoints, atol=0.15)
    written = read_annotations(tmp_path / "a.TextGrid")["label"]
    np.testing.assert_allclose([span[:2] for span in written], spans, atol=1e-4)
    samples = soundfile.read(recording)[0]
    for clip, (start, end) in zip(sorted((tmp_path / "clips").iterdir()), spans, strict=True):
        assert np.array_equal(
            soundfile.read(clip)[0], samples[round(start * RATE) : round(end * RATE)]
        )


def test_segment_finishes_a_batch_with_a_bad_file(cli, recording, tmp_path):
    files = [tmp_path / "gone.wav", recording]
    result = cli("segment", *files, "--method", "paper", "-o", tmp_path / "a.csv", check=False)
    assert result.returncode == 1
    assert "gone.wav" in result.stderr
    assert len(read_manifest(tmp_path / "a.csv")) == 3


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_features_have_named_columns(cli, recording, tmp_path, preset):
    cli("features", recording, "--preset", preset, "-o", tmp_path / "a.tsv")
    table = np.genfromtxt(tmp_path / "a.tsv", names=True)
    assert list(table.dtype.names) == ["time", *yeanay.feature_names(preset)]
    expected = yeanay.features(recording, preset=preset)
    np.testing.assert_allclose(np.array(table.tolist())[:, 1:], expected, rtol=1e-6)


def test_plot_shows_scores_on_the_file_time_axis(cli, sentences, tmp_path):
    path = tmp_path / "$a$ <b>.wav"
    path.write_bytes(sentences[0].read_bytes())
    cli("plot", path, "--start", 3.4, "-o", tmp_path / "a.svg")
    texts = [node.text for node in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]
    events = yeanay.load().listen(yeanay.Excerpt(path, 3.4))
    assert len(events) == 3
    assert {f"{event.score:+.2f}" for event in events} <= set(texts)
    assert {path.name, "positive", "negative", "Pitch (Hz)", "10"} <= set(texts)


def test_plot_of_long_recording_suggests_start_and_end(cli, tmp_path):
    soundfile.write(tmp_path / "long.flac", np.zeros(8000 * 700, np.int16), 8000)
    command = ["plot", tmp_path / "long.flac", "-o", tmp_path / "a.png"]
    assert "--start and --end" in cli(*command, check=False).stderr
    cli(*command, "--end", 2)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("command", ["segment", "features"])
def test_the_output_does_not_replace_the_recording(cli, tmp_path, command):
    recording = tmp_path / "talk.wav"
    soundfile.write(recording, np.zeros(16000), 16000)
    before = recording.read_bytes()
    (tmp_path / "link.csv").symlink_to(recording)
    result = cli(command, recording, "-o", tmp_path / "link.csv", check=False)
    assert "one of the inputs" in result.stderr
    assert recording.read_bytes() == before
