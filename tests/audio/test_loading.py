"""Loading arrays and files, valid and corrupt."""

import io
import os
import pickle

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.cli import (
    assert_near,
    encode_with_ffmpeg,
    get_expected_events,
    get_times,
    make_environment_without,
    parse_events,
)
from helpers.speech import make_short_pcm, push_chunks
from yeanay.audio import as_source, open_audio, read
from yeanay.training.demo import load_demo_words

MEDIA = {"a.m4a": "aac", "a.webm": "libopus", "a.mp4": "aac", "a.aac": "aac", "a.mp3": "libmp3lame"}


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (np.array([0, np.nan]), 16000, "NaN"),
        (np.array([[0, -np.inf]], np.float32), 16000, "infinite"),
        (np.array([1e300]), 16000, "infinite"),
        (np.zeros((2, 2, 2)), 16000, "shape"),
        (np.float32(0), 16000, "shape"),
        (np.zeros((2, 16000)), 16000, r"\(samples, channels\)"),
        (np.zeros((10, 0)), 16000, "0 channels"),
        ([[0.0], [0.0, 0.0]], 16000, "array of samples"),
        (np.zeros(10), None, "rate="),
        (np.zeros(10), 4000, "8000 to 192000"),
        (np.zeros(10), 16000.5, "positive integer"),
        (np.zeros(10), float("nan"), "positive integer"),
        (np.zeros(10), "16000", "positive integer"),
        (np.zeros(10, complex), 16000, "complex"),
        (np.zeros(10, bool), 16000, "bool"),
        (np.zeros(10, np.int64), 16000, "int64"),
        (None, 16000, "path or an array"),
        (b"RIFF", 16000, "frombuffer"),
        (io.BytesIO(), 16000, "pass open_audio"),
        ({}, 16000, "not dict"),
        (make_short_pcm().astype(np.int32), 16000, r"astype\('int16'\)"),
    ],
)
def test_an_invalid_array_raises_an_error_that_names_the_cause(audio, rate, message):
    with pytest.raises(yeanay.Error, match=message):
        yeanay.load().listen(audio, rate)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda path: yeanay.Excerpt(path, "1", "2"), "start must be a number of seconds"),
        (lambda path: yeanay.Excerpt(path, None), "start must be a number of seconds"),
        (lambda path: yeanay.Excerpt(path, 1, [2]), "end must be a number of seconds"),
        (lambda path: yeanay.Excerpt(make_short_pcm(), 1, 2), "pass its path"),
        (lambda path: yeanay.load().stream(16000).push(bytes(320)), "frombuffer"),
        (lambda path: yeanay.Stream(path, 16000), "see yeanay.load"),
        (lambda path: next(yeanay.load().stream(16000).follow(path)), "see yeanay.audio.open_"),
        (lambda path: open_audio(make_short_pcm()), "takes a path"),
        (lambda path: open_audio(io.StringIO()), "sys.stdin.buffer"),
        (lambda path: open_audio(path, channel="1"), "channel must be an integer"),
        (lambda path: open_audio(path, channels=1.5), "channels must be an integer"),
        (lambda path: open_audio(path, rate="16k"), "rate must be a positive integer"),
        (lambda path: open_audio(path, format=np.int16), "such as 'S16LE'"),
        (lambda path: open_audio(path, topic=1), "such as '/audio'"),
        (lambda path: open_audio("a\0.wav"), "cannot contain a NUL character"),
        (lambda path: read(path, enough_seconds="1"), "must be a number"),
        (lambda path: yeanay.audio.Microphone(device=[1]), "a number or part of a name"),
        (lambda path: yeanay.pitch(path, low_hz="50"), "low_hz must be a number"),
        (lambda path: yeanay.mfcc(path, bands=26.5), "bands must be an integer"),
    ],
)
def test_a_wrong_type_raises_an_error_that_names_the_expected_type(call, message, tmp_path):
    soundfile.write(tmp_path / "a.wav", make_short_pcm(), 16000)
    with pytest.raises(yeanay.Error, match=message):
        call(tmp_path / "a.wav")


def test_quiet_24_bit_audio_is_not_mistaken_for_16_bit_values():
    quiet = np.random.default_rng(0).integers(-100, 100, 1000, np.int32) << 8
    np.testing.assert_array_equal(read(quiet, 16000)[0], quiet / 2**31)


@pytest.mark.filterwarnings("error")
def test_32_bit_audio_that_fades_to_silence_can_be_pushed_in_any_chunks():
    samples, model = (load_demo_words().samples * 2**30).astype(np.int32), yeanay.load()
    events = push_chunks(model.stream(16000), samples, [160] * 2000)
    assert events == model.listen(samples, 16000) != []


def test_a_stream_of_16_bit_values_in_32_bits_warns_once():
    with pytest.warns(UserWarning, match=r"astype\('int16'\)") as caught:
        push_chunks(
            yeanay.load().stream(16000), np.tile(make_short_pcm(), 5).astype(np.int32), [160] * 3000
        )
    assert len(caught) == 1


def test_a_file_source_can_be_reread_and_pickled_but_a_pipe_cannot(tmp_path):
    soundfile.write(
        path := tmp_path / "a.wav", np.stack([0 * make_short_pcm(), make_short_pcm()], 1), 16000
    )
    source, model = open_audio(yeanay.Excerpt(path, 0, 60), channel=2), yeanay.load()
    next(model.events(source))
    for audio in (source, source, pickle.loads(pickle.dumps(source))):
        assert [event.to_dict() for event in model.listen(audio)] == get_expected_events()
    assert len(model.listen(pickle.loads(pickle.dumps(as_source(make_short_pcm(), 16000))))) == 3
    with path.open("rb") as pipe:
        source = open_audio(pipe)
        assert len(model.listen(source)) == 3
    with pytest.raises(yeanay.Error, match="has been read"):
        model.listen(source)
    with pytest.raises(yeanay.Error, match="cannot be sent to another process"):
        pickle.dumps(source)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("i1", [-128, 0, 64]),
        ("u1", [0, 128, 192]),
        ("i2", [-32768, 0, 16384]),
        (">i2", [-32768, 0, 16384]),
        ("u2", [0, 32768, 49152]),
        ("i4", [-(2**31), 0, 2**30]),
        *((dtype, [-1, 0, 0.5]) for dtype in ("f2", "f4", ">f4", "f8")),
    ],
)
def test_samples_are_scaled_by_their_dtype_and_the_input_is_unchanged(dtype, values):
    array = np.array(values, dtype)
    strided_stereo = np.stack([array, array]).T
    for audio in (array, strided_stereo):
        assert read(audio, 8000)[0].tolist() == [-1, 0, 0.5]
    assert array.tolist() == values


@pytest.mark.parametrize("length", [0, 1, 100, 16000])
def test_empty_short_and_silent_audio_has_no_speech(length, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(length), 16000)
    for audio in (np.zeros(length), tmp_path / "a.wav"):
        assert yeanay.load().listen(audio, 16000) == []
        assert yeanay.load().classify(audio, 16000).label == "silence"


def test_every_sample_file_is_read_or_rejected_for_its_rate(data, cli):
    files = sorted(f for k in ("wav", "sphere", "compressed") for f in data.glob(f"formats/{k}/*"))
    [low_rate_file] = [file for file in files if soundfile.info(file).samplerate < 8000]
    process = cli("listen", *files, check=False)
    assert process.returncode == 1
    assert process.stderr.count("\n") == 1
    assert f"{low_rate_file}: the sample rate must be 8000 to 192000 Hz, got 1234" in process.stderr
    files.remove(low_rate_file)
    assert [line for line in process.stdout.splitlines() if line[0] != " "] == [*map(str, files)]
    for file in files:
        reference, rate = soundfile.read(file, always_2d=True)
        samples, actual_rate = read(file)
        assert actual_rate == rate
        np.testing.assert_allclose(samples, reference.mean(axis=1), atol=1e-4, err_msg=str(file))


@pytest.mark.parametrize("name", MEDIA)
def test_phone_and_video_formats_work_wherever_a_path_does(name, tmp_path):
    path = encode_with_ffmpeg(tmp_path / name, MEDIA[name], video=name == "a.mp4")
    assert get_times(yeanay.load().listen(path)) == assert_near(get_expected_events())
    assert np.ravel(yeanay.speech(path)).tolist() == assert_near(get_expected_events())
    complete, rate = read(path)
    if name != "a.aac":  # ADTS does not declare the encoder delay
        assert np.corrcoef(complete[: 4 * rate], make_short_pcm(rate)[: 4 * rate])[0, 1] > 0.95
    for start in (0.6, 2):
        excerpt = read(yeanay.Excerpt(path, start, start + 1.5))[0]
        assert len(excerpt) == 1.5 * rate
        lags = range(round(start * rate) - 96, round(start * rate) + 97)  # WebM counts in ms
        assert max(excerpt @ complete[lag : lag + len(excerpt)] for lag in lags) > 0.98 * (
            excerpt @ excerpt
        )
    with pytest.raises(yeanay.Error, match=r"only|no audio at 60 s"):
        read(yeanay.Excerpt(path, 60))


def test_audio_that_starts_late_keeps_the_video_timeline(tmp_path):
    path = encode_with_ffmpeg(tmp_path / "late.mkv", "flac", 16000, video=True, delay=2)
    assert get_times(yeanay.load().listen(path)) == assert_near(get_expected_events(), 2)


def test_a_video_without_audio_and_a_playlist_are_rejected(tmp_path, monkeypatch):
    with pytest.raises(yeanay.Error, match="no audio track"):
        read(encode_with_ffmpeg(tmp_path / "mute.mp4", None, video=True))
    encode_with_ffmpeg(tmp_path / "a.m4a", "aac")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.m4a\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(yeanay.Error, match="not an audio file"):
        read("list.mp4")


@pytest.mark.parametrize("name", ["a.wav", "a.mkv"])
def test_one_channel_can_be_selected(name, tmp_path):
    stereo = np.stack([np.zeros_like(make_short_pcm()), make_short_pcm()], axis=1)
    path = encode_with_ffmpeg(tmp_path / name, "pcm_s16le", 16000, stereo)
    assert not read(open_audio(path, channel=1))[0].any()
    np.testing.assert_array_equal(read(open_audio(path, channel=2))[0] * 32768, make_short_pcm())
    with pytest.raises(yeanay.Error, match="no channel 3: the audio has 2"):
        read(open_audio(path, channel=3))


def encode_with_libsndfile(file_format, samples=None, subtype=None):
    file = io.BytesIO()
    soundfile.write(
        file, make_short_pcm() if samples is None else samples, 16000, subtype, format=file_format
    )
    return file.getvalue()


def test_files_with_an_unfinished_header_are_read_completely(tmp_path):
    wav, flac, mp3 = (
        encode_with_libsndfile("WAV"),
        encode_with_libsndfile("FLAC"),
        encode_with_libsndfile("MP3"),
    )
    sizes = (0, 2**31, 2**31 - 4096, 2**32 - 1)
    unfinished = [wav[:40] + size.to_bytes(4, "little") + wav[44:] for size in sizes]
    unfinished.append(flac[:22] + bytes(4) + flac[26:])
    for contents in unfinished:
        (tmp_path / "a").write_bytes(contents)
        np.testing.assert_array_equal(read(tmp_path / "a")[0] * 32768, make_short_pcm())
    (tmp_path / "a").write_bytes(mp3[mp3.index(mp3[:2], 100) :])  # without the frame count
    assert len(read(tmp_path / "a")[0]) >= len(make_short_pcm())


def test_a_truncated_file_yields_its_events_and_then_an_error(tmp_path):
    repeated = np.tile(make_short_pcm(), 3)
    complete = {
        file_format: encode_with_libsndfile(file_format, repeated)
        for file_format in ("WAV", "AIFF", "W64", "RF64", "AU", "FLAC")
    }
    complete["webm"] = encode_with_ffmpeg(
        tmp_path / "a.webm", "libopus", 16000, repeated
    ).read_bytes()
    streamable = {"options": {"movflags": "faststart"}}
    complete["m4a"] = encode_with_ffmpeg(
        tmp_path / "a.m4a", "aac", 16000, repeated, **streamable
    ).read_bytes()
    for file_format, contents in complete.items():
        (path := tmp_path / f"cut.{file_format}").write_bytes(contents[: len(contents) // 2])
        events = []
        with pytest.raises(
            yeanay.Error, match=rf"cut\.{file_format}: .*truncated (or corrupt )?after"
        ):
            events.extend(yeanay.load().events(path))
        assert get_times(events[:2]) == assert_near(get_expected_events()[:2]), file_format
        assert len(read(yeanay.Excerpt(path, 0, 2))[0]) > 0


def test_an_mp3_is_decoded_past_corruption_and_its_tags_are_ignored(tmp_path):
    mp3 = encode_with_ffmpeg(tmp_path / "a.mp3", "libmp3lame", 16000).read_bytes()
    (tmp_path / "joined.mp3").write_bytes(mp3 + mp3 + b"LYRICSBEGIN" * 99)
    assert len(yeanay.load().listen(tmp_path / "joined.mp3")) == 6
    (tmp_path / "hole.mp3").write_bytes(mp3[:-1000] + bytes(2000) + mp3[1000:])
    events = []
    with pytest.raises(yeanay.Error, match="corrupt after 4"):
        events.extend(yeanay.load().events(tmp_path / "hole.mp3"))
    assert len(events) == 6


def test_a_file_with_nan_is_rejected(tmp_path):
    (tmp_path / "a.wav").write_bytes(encode_with_libsndfile("WAV", np.array([0, np.nan]), "FLOAT"))
    with pytest.raises(yeanay.Error, match=r"a\.wav: .*NaN"):
        read(tmp_path / "a.wav")


@pytest.mark.filterwarnings("error")
def test_random_corruption_gives_audio_or_an_error_and_leaks_no_descriptor(tmp_path):
    random, short = np.random.default_rng(0), make_short_pcm()[8000:24000]
    originals = [
        encode_with_libsndfile(file_format, short)
        for file_format in ("WAV", "FLAC", "OGG", "NIST", "MP3")
    ]
    originals += [
        encode_with_ffmpeg(tmp_path / n, c, 16000, short).read_bytes() for n, c in MEDIA.items()
    ]
    descriptors, error_count = len(os.listdir("/dev/fd")), 0  # noqa: PTH208
    for original in originals * 20:
        contents = np.frombuffer(original, np.uint8).copy()
        max_offset = random.choice([64, 600, len(contents)])
        contents[random.integers(max_offset, size=4)] = random.integers(256, size=4)
        contents[: random.choice([len(contents), random.integers(max_offset)])].tofile(
            tmp_path / "a"
        )
        try:
            assert np.isfinite(read(yeanay.Excerpt(tmp_path / "a", 0, 10))[0]).all()
        except yeanay.Error as error:
            assert str(error).startswith(str(tmp_path / "a"))
            error_count += 1
    assert 20 < error_count < 180
    assert len(os.listdir("/dev/fd")) <= descriptors  # noqa: PTH208


def test_without_pyav_mp3_is_read_and_other_formats_name_the_extra(cli, tmp_path):
    mp3 = encode_with_libsndfile("MP3")
    (tmp_path / "whole.mp3").write_bytes(mp3)
    (tmp_path / "uncounted.mp3").write_bytes(mp3[mp3.index(mp3[:2], 100) :] * 3)
    (tmp_path / "text.wav").write_text("not audio")
    encode_with_ffmpeg(tmp_path / "a.m4a", "aac")
    names = "whole.mp3", "a.m4a", "text.wav", "uncounted.mp3"
    process = cli(
        "listen",
        "--json",
        *names,
        cwd=tmp_path,
        env=make_environment_without("av", tmp_path),
        check=False,
    )
    assert get_times(parse_events(process.stdout)[:3]) == assert_near(get_expected_events())
    m4a, text, uncounted = process.stderr.splitlines()
    assert "pip install 'yeanay[media]'" in m4a
    assert "pip install 'yeanay[media]'" in uncounted
    assert "not an audio file" in text
