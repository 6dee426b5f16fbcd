"""Resampling, MFCCs and pitch against independent reference implementations."""

import kaldi_native_fbank as knf
import numpy as np
import pytest
import soundfile
from scipy import signal

import yeanay
from helpers.prerequisites import import_parselmouth
from yeanay import _core
from yeanay.audio.synthesis import Prosody, synthesize_na


@pytest.fixture(scope="module")
def sentence(data):
    return soundfile.read(data / "emodb/audio/03a01Fa.flac", dtype="float32")[0]


def make_sine(hertz, rate, seconds=0.5):
    return np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate).astype(np.float32)


@pytest.mark.parametrize("rate", [8000, 8001, 11024, 22050, 44100, 44101, 48000, 96000, 192000])
def test_resampling_preserves_a_sinusoid_and_its_phase(rate):
    resampled = _core.resample(make_sine(1000, rate), rate)
    assert len(resampled) == -(-(rate // 2) * 16000 // rate)
    assert np.abs(resampled[200:7800] - make_sine(1000, 16000)[200:7800]).max() < 1e-3


@pytest.mark.parametrize("rate", [22050, 44100, 48000, 192000])
def test_resampling_attenuates_aliases_by_100_db(rate):
    for hertz in np.linspace(8800, rate / 2 - 1, 12):
        assert np.abs(_core.resample(make_sine(hertz, rate), rate)[200:-200]).max() < 10 ** (
            -100 / 20
        )


@pytest.mark.parametrize(("window_ms", "hop_ms"), [(25, 10), (30, 15), (50, 20), (85, 21)])
def test_mfccs_agree_with_kaldi(sentence, window_ms, hop_ms):
    options = knf.MfccOptions()
    frame = options.frame_opts
    frame.dither, frame.window_type = 0, "hamming"
    frame.frame_length_ms, frame.frame_shift_ms = window_ms, hop_ms
    options.mel_opts.num_bins, options.mel_opts.high_freq = 26, 7200
    options.use_energy, options.cepstral_lifter = False, 0
    kaldi = knf.OnlineMfcc(options)
    kaldi.accept_waveform(16000, (sentence * 1000).tolist())
    expected = np.array([kaldi.get_frame(i) for i in range(kaldi.num_frames_ready)])
    actual = yeanay.mfcc(sentence * 1000, 16000, window_ms=window_ms, hop_ms=hop_ms)
    np.testing.assert_allclose(actual, expected, atol=5e-3)


def test_vtln_warp_compensates_for_frequency_scaling():
    def compute_mean_mfcc(hertz, warp):
        noise = 0.01 * np.random.default_rng(0).standard_normal(8000)
        return yeanay.mfcc(make_sine(hertz, 16000) + noise, 16000, warp=warp)[:, 1:].mean(axis=0)

    adult = compute_mean_mfcc(1000, 1)
    assert np.linalg.norm(compute_mean_mfcc(1200, 1.2) - adult) < 0.2 * np.linalg.norm(
        compute_mean_mfcc(1200, 1) - adult
    )


def test_deltas_are_regression_slopes(sentence):
    static, first, second = np.split(yeanay.mfcc(sentence, 16000, deltas=True), 3, axis=1)
    np.testing.assert_array_equal(static, yeanay.mfcc(sentence, 16000))
    slope = signal.savgol_filter(static, 5, 1, deriv=1, axis=0, mode="nearest")
    np.testing.assert_allclose(first, slope, atol=1e-4)
    curvature = signal.savgol_filter(slope, 5, 1, deriv=1, axis=0)
    np.testing.assert_allclose(second[4:-4], curvature[4:-4], atol=1e-4)


def test_the_papers_features_match_numpy(sentence):
    actual = yeanay.features(sentence, 16000, preset="paper")
    assert actual.shape[1] == len(yeanay.feature_names("paper")) == 51
    frames = np.lib.stride_tricks.sliding_window_view(sentence.astype(float), 1360)[::340]
    frames = frames - frames.mean(axis=1, keepdims=True)
    cepstra = np.fft.irfft(np.log(np.abs(np.fft.rfft(frames * np.hamming(1360), 2048))))[:, 32:321]
    np.testing.assert_allclose(actual[:, 0], np.log(frames.var(axis=1)), atol=1e-3)
    np.testing.assert_allclose(actual[:, 1], 16000 / (32 + cepstra.argmax(axis=1)), rtol=1e-5)
    np.testing.assert_allclose(actual[:, 2], cepstra.mean(axis=1), atol=1e-4)
    np.testing.assert_allclose(actual[:, 3], cepstra.var(axis=1), rtol=1e-2)
    np.testing.assert_allclose(actual[:, 4], cepstra.max(axis=1), atol=1e-3)


@pytest.mark.parametrize("hertz", [55, 80, 123, 220, 333, 480, 610, 700, 780])
def test_pitch_of_a_harmonic_tone(hertz):
    samples = sum(make_sine(hertz * k, 16000) / k for k in range(1, 9))
    _, actual = yeanay.pitch(samples, 16000)
    np.testing.assert_allclose(actual[4:], hertz, rtol=0.02)


def test_noise_and_silence_have_no_pitch():
    noise = np.random.default_rng(0).standard_normal(32000)
    assert (yeanay.pitch(noise, 16000)[1] > 0).mean() < 0.02
    assert not yeanay.pitch(np.full(32000, 0.3), 16000)[1].any()


@pytest.mark.parametrize("corpus", ["emodb", "children", "ravdess"])
def test_pitch_agrees_with_praat(data, corpus):
    files, agreements = sorted((data / corpus / "audio").iterdir()), []
    for path in files[:: len(files) // 20]:
        samples, rate = soundfile.read(path)
        praat = import_parselmouth().Sound(samples, rate).to_pitch(0.01, 50, 800)
        times, actual = yeanay.pitch(samples, rate)
        expected = praat.selected_array["frequency"]
        actual = actual[np.abs(times[:, None] - praat.xs()).argmin(axis=0)]
        agreements.extend(np.abs(actual - expected) <= 0.2 * expected)  # includes unvoiced frames
    assert np.mean(agreements) >= 0.95


def synthesize_with_known_pitch(random, hertz):
    """Returns samples and the true pitch at each sample.

    The pauses between syllables contain noise and a faint 700 Hz sinusoid.
    """
    segments, truth = [], []
    for _ in range(12):
        contour = hertz * 2 ** random.normal(0, 0.15, 3)
        vowel = random.uniform(300, 800), random.uniform(1000, 2200)
        prosody = Prosody(tuple(contour), 1, random.uniform(0.15, 0.4), vowel, breath=0.1)
        syllable, pause_length = synthesize_na(prosody, random), int(random.integers(1500, 4000))
        noise = 0.02 * np.diff(random.standard_normal(pause_length + 1)) * (random.random() < 0.5)
        segments += [
            syllable,
            noise + 0.004 * np.sin(2 * np.pi * 700 * np.arange(pause_length) / 16000),
        ]
        truth += [
            np.interp(np.linspace(0, 2, len(syllable)), range(3), contour),
            np.zeros(pause_length),
        ]
    return np.concatenate(segments), np.concatenate(truth)


@pytest.mark.parametrize("hertz", [85, 120, 210, 350])
def test_pitch_of_synthetic_speech_is_as_accurate_as_praat_without_outliers(hertz):
    samples, truth = synthesize_with_known_pitch(np.random.default_rng(hertz), hertz)

    def compute_accuracy(times, actual):
        expected = truth[(times * 16000).astype(int)]
        return np.mean(np.abs(actual - expected) <= 0.2 * expected)

    praat = import_parselmouth().Sound(samples, 16000).to_pitch(0.01, 50, 800)
    times, actual = yeanay.pitch(samples, 16000)
    reference = compute_accuracy(praat.xs(), praat.selected_array["frequency"])
    assert compute_accuracy(times, actual) > max(reference - 0.02, 0.92)
    assert actual.max() < 1.2 * truth.max()


@pytest.mark.parametrize("length", [0, 399, 400, 700, 961, 16001])
@pytest.mark.parametrize("rate", [16000, 44100])
def test_pitch_has_the_frames_of_the_features_at_any_length(length, rate):
    samples = np.sin(2 * np.pi * 200 * np.arange(length * rate // 16000) / rate)
    for low_hz in (40, 150):
        _, actual = yeanay.pitch(samples, rate, low_hz=low_hz)
        assert len(actual) == len(yeanay.features(samples, rate))
        np.testing.assert_allclose(actual, 200, rtol=0.02)


def test_an_impulse_does_not_make_a_quiet_recording_unvoiced():
    samples = 0.002 * np.sin(2 * np.pi * 200 * np.arange(60 * 16000) / 16000)
    samples[8000] = 1
    assert (yeanay.pitch(samples, 16000)[1] > 0).mean() > 0.99
