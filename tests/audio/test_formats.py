"""File formats, as written by FFmpeg, SoX, phones and interrupted recorders."""

import functools
import io
import os
import struct
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.cli import assert_near, get_expected_events, get_times
from helpers.prerequisites import require_program
from helpers.speech import make_short_pcm
from yeanay.audio import list_recordings, open_audio, read
from yeanay.corpus.exports import make_clip_name, write_clips

SECONDS = len(make_short_pcm()) / 16000
ENCODINGS = {
    "flac": "",
    "ogg": "-c:a libvorbis",
    "opus": "",
    "oga": "-c:a flac",
    "mp3": "",
    "cbr.mp3": "-write_xing 0 -id3v2_version 0",
    "aac": "",
    "ac3": "-ar 48000",
    "m4a": "-movflags faststart",
    "fragments.mp4": "-movflags frag_keyframe+empty_moov -frag_duration 500000",
    "3gp": "-c:a aac -movflags faststart",
    "webm": "",
    "live.webm": "-live 1",
    "mka": "-c:a flac",
    "wma": "-b:a 32k",
    "avi": "",
    "ts": "",
    "flv": "-c:a aac",
    "mp3.wav": "-c:a libmp3lame",
    "adpcm.wav": "-c:a adpcm_ima_wav",
    "wav": "",
    "aiff": "",
    "caf": "",
    "au": "",
    "w64": "",
}


def run_program(command, contents):
    name, *arguments = command.split()
    process = subprocess.run(
        [require_program(name), *arguments], input=contents, capture_output=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_ffmpeg(arguments, samples=None):
    samples = make_short_pcm() if samples is None else samples
    return run_program(
        f"ffmpeg -v error -f s16le -ar 16000 -ac 1 -i - {arguments}", samples.tobytes()
    )


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    directory = tmp_path_factory.mktemp("encoded")
    run_ffmpeg(" ".join(f"{options} {directory}/a.{name}" for name, options in ENCODINGS.items()))
    return {name: directory / f"a.{name}" for name in ENCODINGS}


@pytest.fixture
def write_file(tmp_path):
    def write(contents):
        (tmp_path / "a").write_bytes(contents)
        return tmp_path / "a"

    return write


def read_from_pipe(contents):
    read_descriptor, write_descriptor = os.pipe()

    def write():
        with os.fdopen(write_descriptor, "wb") as pipe:
            pipe.write(contents)

    threading.Thread(target=write, daemon=True).start()
    with os.fdopen(read_descriptor, "rb") as pipe:
        return read(open_audio(pipe))


def encode_with_libsndfile(samples, file_format, subtype=None, rate=16000, endian=None):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, endian, file_format)
    return file.getvalue()


def measure_duration(audio):
    samples, rate = read(audio)
    return len(samples) / rate


def test_list_recordings_finds_every_format(encoded):
    directory = encoded["wav"].parent
    (directory / "notes.txt").touch()
    assert list_recordings(directory) == sorted(encoded.values())


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_complete_file_is_read_completely(encoded, name):
    assert get_times(yeanay.load().listen(encoded[name])) == assert_near(
        get_expected_events(), within=0.15
    )
    assert measure_duration(encoded[name]) == pytest.approx(SECONDS, abs=0.2)
    assert measure_duration(yeanay.Excerpt(encoded[name], 2, 3)) == 1
    assert measure_duration(open_audio(io.BytesIO(encoded[name].read_bytes()))) == measure_duration(
        encoded[name]
    )


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_truncated_file_yields_its_audio_and_then_an_error(encoded, name, write_file):
    contents = encoded[name].read_bytes()
    for size in np.random.default_rng(0).integers(len(contents) * 0.6, len(contents) * 0.85, 3):
        events = []
        with pytest.raises(yeanay.Error, match="is truncated"):
            events.extend(yeanay.load().events(write_file(contents[:size])))
        assert get_times(events[:1]) == assert_near(get_expected_events()[:1], within=0.15)


@pytest.mark.parametrize("name", ENCODINGS)
def test_concatenated_files_are_all_read(encoded, name, write_file):
    contents, single_duration = encoded[name].read_bytes(), measure_duration(encoded[name])
    assert measure_duration(write_file(contents * 3)) == pytest.approx(3 * single_duration, abs=0.3)
    assert (
        measure_duration(
            yeanay.Excerpt(write_file(contents * 3), single_duration + 1, single_duration + 2)
        )
        == 1
    )
    with pytest.raises(yeanay.Error, match="is truncated"):
        read(write_file(contents + contents[: len(contents) * 2 // 3 + 1]))


@pytest.mark.parametrize("name", ["flac", "ogg", "opus", "mp3", "aac", "m4a", "webm", "wma", "avi"])
def test_a_trailing_tag_is_ignored(encoded, name, write_file):
    tagged = write_file(encoded[name].read_bytes() + b"TAGSession one".ljust(128))
    assert measure_duration(tagged) == measure_duration(encoded[name])


def test_concatenated_streams_may_differ_in_codec_and_rate(encoded, write_file):
    first = encode_with_libsndfile(make_short_pcm(48000), "OGG", rate=48000)
    events = yeanay.load().listen(write_file(first + encoded["opus"].read_bytes()))
    assert get_times(events[3:]) == assert_near(get_expected_events(), SECONDS)


def test_a_corrupt_ogg_page_is_reported_and_does_not_shift_later_events(encoded, write_file):
    contents, events = bytearray(encoded["opus"].read_bytes()), []
    contents[len(contents) // 2] ^= 1
    with pytest.raises(yeanay.Error, match="corrupt"):
        events.extend(yeanay.load().events(write_file(contents)))
    assert get_times(events[-1:]) == assert_near(get_expected_events()[-1:])


@pytest.mark.parametrize(("shift", "gap"), [(0.01, 0), (-0.01, 0), (1, 1)])
def test_opus_with_irregular_timestamps(write_file, shift, gap):
    path = write_file(run_ffmpeg(f"-af asetpts=PTS+gt(T\\,2.6)*{shift}/TB -f opus -"))
    if shift < 0:
        with pytest.raises(soundfile.LibsndfileError):
            soundfile.read(path)
    assert measure_duration(path) == pytest.approx(SECONDS + gap, abs=0.03)
    last_event = yeanay.load().listen(path)[-1:]
    assert get_times(last_event) == assert_near(get_expected_events()[-1:], gap)


def test_opus_with_overlapping_timestamps_needs_no_pyav(write_file, monkeypatch):
    path = write_file(run_ffmpeg("-af asetpts=PTS-floor(2*T)*0.003/TB -f opus -"))
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delattr(yeanay.audio, "ffmpeg", raising=False)
    monkeypatch.setitem(sys.modules, "yeanay.audio.ffmpeg", None)
    assert get_times(yeanay.load().listen(path)) == assert_near(get_expected_events())
    for start in np.arange(0.1, 4, 0.25):
        assert measure_duration(yeanay.Excerpt(path, start, start + 0.5)) == 0.5


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv", "wmv"])
def test_a_video_is_truncated_in_any_track_but_may_outlast_its_audio(write_file, tmp_path, suffix):
    video = "-f lavfi -i testsrc=duration=7:size=160x120:rate=10"
    run_ffmpeg(f"{video} -ar 22050 -movflags faststart {tmp_path}/a.{suffix}")
    contents = (tmp_path / f"a.{suffix}").read_bytes()
    assert measure_duration(write_file(contents)) == pytest.approx(SECONDS, abs=0.3)
    for size in np.random.default_rng(0).integers(len(contents) * 0.3, len(contents) * 0.6, 5):
        with pytest.raises(yeanay.Error, match="truncated"):
            read(write_file(contents[:size]))


def test_24_bit_samples_in_4_bytes_as_arecord_writes_them(write_file):
    contents = bytearray(encode_with_libsndfile(make_short_pcm(), "WAV", "PCM_32"))
    contents[34], contents[44:] = 24, (make_short_pcm().astype("<i4") << 8).tobytes()
    np.testing.assert_array_equal(read(write_file(contents))[0] * 32768, make_short_pcm())


@pytest.mark.parametrize("file_format", ["amr", "3gp"])
def test_amr_with_silence_frames(write_file, tmp_path, file_format):
    samples = np.pad(make_short_pcm(), 16000)
    amr = run_program("sox -t s16 -r 16000 -c 1 - -r 8000 -C 7 -t amr-nb -", samples.tobytes())
    assert b"\x7c" * 7 in amr  # frames without data
    run_program(f"ffmpeg -i - -c copy {tmp_path}/a.{file_format}", amr)
    assert get_times(yeanay.load().listen(tmp_path / f"a.{file_format}")) == assert_near(
        get_expected_events(), 1, within=0.15
    )
    assert measure_duration(tmp_path / f"a.{file_format}") == pytest.approx(SECONDS + 2, abs=0.05)
    assert measure_duration(write_file(amr * 2)) == pytest.approx(2 * SECONDS + 4, abs=0.1)
    with pytest.raises(yeanay.Error, match="is truncated"):
        read(write_file(amr + b"\x3c" + bytes(9)))


@pytest.mark.parametrize(
    "writer",
    [
        *(
            f"ffmpeg -f {file_format}"
            for file_format in ("wav", "wav -rf64 always", "w64", "aiff", "au", "caf")
        ),
        *(f"sox -t {file_format}" for file_format in ("wav", "aiff", "au", "sph")),
    ],
)
def test_a_file_saved_from_a_pipe_is_read_completely(write_file, writer):
    name, options = writer.split(" ", 1)
    sox = functools.partial(
        run_program, f"sox -t s16 -r 16000 -c 1 - {options} -", make_short_pcm().tobytes()
    )
    contents = run_ffmpeg(f"{options} -") if name == "ffmpeg" else sox()
    for samples, _ in (read(write_file(contents)), read_from_pipe(contents)):
        np.testing.assert_array_equal(samples * 32768, make_short_pcm())


@pytest.mark.parametrize("file_format", ["WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST"])
@pytest.mark.parametrize("declared_count", [0, 16000])
def test_audio_beyond_a_stale_declared_size_is_read(write_file, file_format, declared_count):
    samples = make_short_pcm().astype(">i2" if file_format in ("AIFF", "AU", "CAF") else "<i2")
    contents = (
        encode_with_libsndfile(make_short_pcm()[:declared_count], file_format, "PCM_16")
        + samples[declared_count:].tobytes()
    )
    for actual, _ in (read(write_file(contents)), read_from_pipe(contents)):
        np.testing.assert_array_equal(actual * 32768, make_short_pcm())


@pytest.mark.parametrize("name", ["wav", "mp3.wav", "adpcm.wav"])
@pytest.mark.parametrize("size", [0, 2048, 0x7FFF0000, 2**31 - 1, 2**32 - 1])
def test_a_wav_of_any_codec_may_declare_a_wrong_size(encoded, write_file, name, size):
    head, audio = encoded[name].read_bytes().split(b"data", 1)
    path = write_file(head + b"data" + struct.pack("<I", size) + audio[4:])
    assert measure_duration(path) == measure_duration(encoded[name])


@pytest.mark.parametrize(
    "trailer", [b"LIST\xb8\x0b\0\0" + b"x" * 3000, b"id3 \1\0\0\0x\0" * 300, b"TAG" + b"x" * 2000]
)
def test_metadata_after_wav_data_is_not_decoded_as_audio(write_file, trailer):
    contents = encode_with_libsndfile(make_short_pcm()[:1001], "WAV", "PCM_U8") + trailer
    assert len(read(write_file(contents))[0]) == len(read_from_pipe(contents)[0]) == 1001


@pytest.mark.parametrize("name", ["flac", "opus", "mp3", "webm", "mp3.wav", "adpcm.wav"])
def test_a_pipe_may_contain_compressed_audio(encoded, name):
    samples, rate = read_from_pipe(encoded[name].read_bytes())
    assert len(samples) / rate == pytest.approx(SECONDS, abs=0.2)


def test_concatenated_wavs_in_a_pipe_are_all_read():
    assert len(read_from_pipe(encode_with_libsndfile(make_short_pcm(), "WAV") * 2)[0]) == 2 * len(
        make_short_pcm()
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "file_format", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG"]
)
def test_every_sample_format_matches_libsndfile(write_file, file_format, seed):
    random = np.random.default_rng(seed)
    subtypes = "PCM_S8 PCM_U8 PCM_16 PCM_24 PCM_32 FLOAT DOUBLE ULAW ALAW IMA_ADPCM MS_ADPCM"
    for subtype in [*subtypes.split(), "ALAC_16", "VORBIS", "OPUS"]:
        endian = str(random.choice(["FILE", "LITTLE", "BIG"]))
        endian = endian if soundfile.check_format(file_format, subtype, endian) else "FILE"
        if not soundfile.check_format(file_format, subtype, endian):
            continue
        rate, channels = int(random.choice([8000, 16000, 48000])), int(random.integers(1, 3))
        samples = random.uniform(-0.9, 0.9, (2 * random.integers(500, 3000), channels))
        path = write_file(encode_with_libsndfile(samples, file_format, subtype, rate, endian))
        reference = soundfile.read(path, always_2d=True)[0][:, -1]
        first, last = np.sort(random.choice(len(samples), 2, replace=False))
        excerpt = yeanay.Excerpt(path, first / rate, last / rate)
        for audio, expected in [(path, reference), (excerpt, reference[first:last])]:
            actual, actual_rate = read(open_audio(audio, channel=channels))
            assert (actual_rate, len(actual)) == (rate, len(expected)), subtype
            if audio is path or subtype not in ("VORBIS", "OPUS"):
                np.testing.assert_allclose(actual, expected, atol=1e-6, err_msg=subtype)


@pytest.mark.parametrize("seed", range(5))
def test_exported_clips_round_trip(tmp_path, seed):
    random, path = np.random.default_rng(seed), tmp_path / "a.wav"
    rate = int(random.integers(8000, 96000))
    soundfile.write(path, samples := random.uniform(-1, 1, rate), rate, "FLOAT")
    start, end = np.sort(random.random(2))
    write_clips(path, [(start, end)], tmp_path)
    actual, actual_rate = read(tmp_path / make_clip_name(path, start, end))
    assert actual_rate == rate
    np.testing.assert_allclose(actual, samples[round(start * rate) : round(end * rate)], atol=3e-7)


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
@pytest.mark.parametrize("default", [0, 1])
def test_the_default_track_is_selected(tmp_path, suffix, default):
    tracks = f"-map 0 -map 0 -c:a aac -filter:a:{1 - default} volume=0"
    flags = f"-disposition:a:{1 - default} 0 -disposition:a:{default} default"
    run_ffmpeg(f"{tracks} {flags} {tmp_path}/a.{suffix}")
    assert get_times(yeanay.load().listen(tmp_path / f"a.{suffix}")) == assert_near(
        get_expected_events(),
        within=0.17,  # Matroska keeps the 64 ms with which AAC starts
    )


@pytest.mark.parametrize("gains", [(1, -1), (0.7, -1), (1, -1, 1, -1)])
def test_channels_in_opposite_phase_are_inverted(write_file, gains):
    frames = np.outer(make_short_pcm() / 32768, gains)
    expected = make_short_pcm() / 32768 * np.abs(gains).mean()
    expected[:448] = frames[:448].mean(
        axis=1
    )  # the mixer is causal, so its first block is the mean
    np.testing.assert_allclose(read(frames, 16000)[0], expected, atol=1e-4)
    for file_format in ("WAV", "FLAC"):
        np.testing.assert_allclose(
            read(write_file(encode_with_libsndfile(frames, file_format)))[0], expected, atol=1e-4
        )
    events = yeanay.load().listen(write_file(encode_with_libsndfile(frames[:, :2], "MP3")))
    assert get_times(events) == assert_near(get_expected_events())
