"""Utterance detection and classification through `Model` and `Stream`."""

import pickle

import numpy as np
import pytest
from scipy import signal

import yeanay
from helpers.speech import RATE, join_clips, load_labelled_clips, make_session, push_chunks
from yeanay.listening.vad import find_speech_spans
from yeanay.training.fitting import make_embedding_extractor


@pytest.fixture(scope="module", params=["default", "paper"])
def model(request):
    if request.param == "default":
        return yeanay.load()
    events = make_embedding_extractor("paper").listen(make_session().samples, RATE)
    return yeanay.train(
        events, [make_session().find_reference(event) for event in events], preset="paper"
    )


@pytest.fixture(scope="module")
def sentences(data):
    return [samples for samples, _ in load_labelled_clips(data, "emodb")[::16]]


def test_each_utterance_is_one_event_with_accurate_boundaries(model):
    samples = make_session().samples
    events = model.listen(samples, RATE)
    assert len(events) == len(make_session().script)
    active_times = np.flatnonzero(np.abs(samples) > 0.01) / RATE
    for event, (center, _) in zip(events, make_session().script, strict=True):
        utterance_times = active_times[np.abs(active_times - center) < 0.5]
        assert event.start == pytest.approx(utterance_times[0], abs=0.08)
        assert event.end == pytest.approx(utterance_times[-1], abs=0.08)
        assert sum(event.probabilities.values()) == pytest.approx(1, abs=1e-5)
        assert event.leaning == max(event.probabilities, key=event.probabilities.get)
    spans = [(event.start, event.end) for event in events]
    assert find_speech_spans(samples, RATE) == spans
    np.testing.assert_allclose(yeanay.speech(samples, RATE), spans, atol=0.06)


@pytest.mark.parametrize("rate", [8000, 11024, 16000, 44100])
@pytest.mark.parametrize("max_chunk_size", [1, 700, 40000])
def test_any_split_into_chunks_gives_the_same_events(model, rate, max_chunk_size):
    samples = signal.resample_poly(make_session().samples[: int(2.4 * RATE)], rate, RATE)
    chunk_sizes = np.random.default_rng(max_chunk_size).integers(
        max_chunk_size > 1, max_chunk_size + 1, len(samples)
    ) + (max_chunk_size == 1)
    expected = model.listen(samples, rate)
    assert len(expected) == 2
    assert push_chunks(model.stream(rate), samples, chunk_sizes) == expected


def test_a_saved_or_pickled_model_scores_the_same(model, tmp_path):
    model.save(tmp_path / "model")
    expected = model.listen(make_session().samples, RATE, threshold=model.threshold)
    for copy in (yeanay.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.listen(make_session().samples, RATE, threshold=model.threshold) == expected
        reclassified = [copy.classify(event) for event in pickle.loads(pickle.dumps(expected))]
        assert reclassified == [model.classify(event) for event in expected]


def test_classify_matches_listen_on_a_single_utterance(model):
    clip = make_session().samples[: int(1.5 * RATE)]
    assert [model.classify(clip, RATE)] == [model.classify(e) for e in model.listen(clip, RATE)]


def as_int16(samples):
    return np.round(samples * 32767).clip(-32768, 32767).astype(np.int16)


@pytest.mark.parametrize(
    ("rate", "transform"),
    [
        (22050, None),
        (44100, None),
        (48000, lambda x: as_int16(np.stack([x, x], axis=1) * 0.8)),
        (96000, None),
        (16000, lambda x: x / 10),
        (16000, lambda x: as_int16(x / 10)),
        (16000, lambda x: x + 0.2),
        (44100, lambda x: x / 10 - 0.3),
    ],
)
def test_the_recording_format_hardly_changes_the_score(sentences, rate, transform):
    model = yeanay.load()
    for clip in sentences:
        resampled = signal.resample_poly(clip, rate, RATE)
        event = model.classify(transform(resampled) if transform else resampled, rate)
        assert event.score == pytest.approx(model.classify(clip, RATE).score, abs=0.1)


def make_stationary_sound(kind):
    """Returns five minutes of silence, a harmonic hum or filtered noise."""
    sample_count, random = 300 * RATE, np.random.default_rng(0)
    white = random.standard_normal(sample_count, np.float32)
    if kind in ("hum", "buzz"):
        phase = 2 * np.pi * (50 if kind == "hum" else 120) * np.arange(RATE) / RATE
        period = sum(np.sin(k * phase) / k for k in range(1, 4 if kind == "hum" else 30))
        return 0.1 * np.tile(period, 300) + 1e-4 * white
    poles = {"white": 0, "lowpass": 0.9, "rumble": 0.995}
    return (
        np.zeros(sample_count)
        if kind == "silence"
        else signal.lfilter([0.01], [1, -poles[kind]], white)
    )


@pytest.mark.parametrize("kind", ["silence", "hum", "buzz", "white", "lowpass", "rumble"])
def test_stationary_sounds_give_no_event(kind):
    samples = make_stationary_sound(kind)
    assert yeanay.load().listen(samples, RATE) == []
    assert yeanay.load().classify(samples[: 3 * RATE], RATE).label == "silence"


@pytest.mark.parametrize("length", [0, 1, 100, 399, 800, 16000])
@pytest.mark.parametrize("rate", [16000, 44100])
def test_empty_and_silent_audio_is_silence(model, length, rate):
    assert model.listen(np.zeros(length), rate) == []
    event = model.classify(np.zeros(length), rate)
    assert (event.label, event.score, event.end) == ("silence", 0, length / rate)


def test_an_utterance_is_capped_at_ten_seconds(model, sentences):
    samples = np.concatenate(
        [
            clip[int(a * RATE) : int(b * RATE)]
            for clip in sentences
            for a, b in yeanay.speech(clip, RATE)
        ]
    )
    lengths = [event.end - event.start for event in model.listen(samples, RATE)]
    assert 9.7 < max(lengths) <= 10.001
    assert sum(lengths) > 0.95 * len(samples) / RATE


def test_real_sentences_are_detected_within_their_clips(sentences):
    events = yeanay.load().listen(join_clips(sentences), RATE)
    ends = np.cumsum([len(clip) / RATE + 0.6 for clip in sentences])
    clips = np.searchsorted(ends, [(event.start + event.end) / 2 for event in events])
    assert set(clips) == set(range(len(sentences)))
    assert all(event.end < ends[clip] - 0.5 for event, clip in zip(events, clips, strict=True))


def test_the_threshold_turns_labels_to_unsure(model):
    for detected in model.listen(make_session().samples, RATE):
        event = model.classify(detected, threshold=0)
        assert event.label == event.leaning
        assert model.classify(event, threshold=event.confidence).label == event.leaning
        if event.confidence < 0.99:
            rejected = model.classify(event, threshold=event.confidence + 0.01)
            assert (rejected.label, rejected.leaning, rejected.score) == (
                "unsure",
                event.leaning,
                event.score,
            )
    stream = model.stream(RATE, threshold=0.25)
    assert stream.threshold == 0.25
    stream.threshold = None
    assert stream.threshold == model.threshold


def test_a_muted_stream_ignores_audio_while_time_advances():
    model, samples = yeanay.load(), make_session().samples
    first, _, third, *_ = model.listen(samples, RATE)
    mute_offset, unmute_offset = int((first.end - 0.1) * RATE), int((third.start - 0.4) * RATE)
    stream = model.stream(RATE)
    assert stream.push(samples[:mute_offset]) == []
    assert stream.speaking
    stream.muted = True
    (ended,) = stream.push(samples[mute_offset:unmute_offset])
    assert ended.end == pytest.approx(mute_offset / RATE, abs=0.03)
    stream.muted = False
    assert stream.push(samples[unmute_offset:])[0].start == pytest.approx(third.start, abs=0.05)


def test_outputs_follow_the_events(model):
    times, curves = model.outputs(make_session().samples, RATE)
    is_speech = np.zeros(len(times), bool)
    for event in model.listen(make_session().samples, RATE):
        is_speech |= (times > event.start + 0.05) & (times < event.end)
    assert curves["speech"][is_speech].mean() > 0.9
    assert np.isfinite(curves["positive"][is_speech]).all()
    assert np.isnan(curves["positive"][times < 0.3]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.listen(np.full(100, np.nan), RATE), "NaN"),
        (lambda model: model.classify(np.zeros((2, 16000)), RATE), r"\(samples, channels\)"),
        (lambda model: model.classify(np.zeros(100)), "rate"),
        (lambda model: model.classify(np.zeros(601 * 8000, np.int16), 8000), "10 minutes"),
        (lambda model: model.stream(4000), "8000 to 192000 Hz, got 4000"),
        (lambda model: model.stream(RATE, threshold=70), "threshold"),
        (lambda model: model.stream(RATE).use("other.model"), "yeanay.load"),
        (lambda model: model.listen(__file__), "not an audio file"),
        (lambda _: yeanay.load(__file__), "not a yeanay model"),
        (lambda _: yeanay.load("missing.model"), "missing.model"),
    ],
)
def test_invalid_input_is_rejected_with_the_cause(call, message):
    with pytest.raises(yeanay.Error, match=message):
        call(yeanay.load())


def test_a_corrupt_model_error_includes_a_path_that_is_not_utf_8(tmp_path):
    (path := tmp_path / "caf\udce9.yeanay").write_bytes(b"no model")
    with pytest.raises(yeanay.Error, match=r"caf\\xe9\.yeanay"):
        yeanay.load(path)
