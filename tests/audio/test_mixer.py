"""Mixing channels to mono: opposite phase, microphone arrays and films."""

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.cli import assert_near, get_expected_events, get_times
from helpers.speech import make_short_pcm
from yeanay.audio import read
from yeanay.audio.mixer import ChannelMixer

SPEECH = make_short_pcm() / 32768


def make_noise(channel_count, level):
    return np.random.default_rng(channel_count).normal(0, level, (len(SPEECH), channel_count))


def make_array(microphone_count=4, playback_count=1, echo_gain=0.05, playback_gain=2):
    """Channels: the processed signal, the microphones with echo, and speech as playback."""
    playback = playback_gain * np.roll(SPEECH[::-1], 12000)
    room = 0.2 * SPEECH + echo_gain * np.roll(playback, 100)
    microphones = np.stack([np.roll(room, delay) for delay in range(microphone_count)], axis=1)
    microphones += make_noise(microphone_count, 1e-4)
    return np.column_stack([SPEECH, microphones, *[playback] * playback_count]).astype(np.float32)


@pytest.mark.parametrize("options", [{}, {"echo_gain": 1}, {"playback_gain": 0}])
def test_a_six_channel_array_gives_the_events_of_its_first_channel(tmp_path, options):
    frames = make_array(**options)
    soundfile.write(path := tmp_path / "array.wav", frames, 16000, "FLOAT")
    events, expected = yeanay.load().listen(path), yeanay.load().listen(frames[:, 0], 16000)
    assert len(events) == 3
    assert get_times(events) == assert_near(expected, within=1e-6)
    assert [event.label for event in events] == [event.label for event in expected]


@pytest.mark.parametrize(("microphone_count", "playback_count"), [(3, 1), (4, 1), (5, 2)])
def test_the_playback_channels_of_an_array_are_ignored(microphone_count, playback_count):
    frames = make_array(microphone_count, playback_count)
    np.testing.assert_allclose(read(frames, 16000)[0][448:], frames[448:, 0], atol=1e-6)


@pytest.mark.parametrize(
    "music_gains", [(0,) * 6, (1, 1, 0, 0.2, 0.4, 0.4), (1, 1, 1, 0, 0.7, 0.7)]
)
def test_the_centre_channel_of_a_film_is_mixed_in(music_gains):
    frames = make_noise(1, 0.001) * music_gains
    frames[:, 2] += SPEECH
    np.testing.assert_allclose(read(frames, 16000)[0][448:], frames[448:].mean(axis=1), atol=1e-6)
    assert get_times(yeanay.load().listen(frames, 16000)) == assert_near(get_expected_events())


def test_separate_tracks_and_an_array_without_playback_are_averaged():
    tracks = make_noise(6, 1e-4)
    tracks[:, -1] += SPEECH
    for frames in tracks, make_array(6)[:, 1:-1]:
        np.testing.assert_allclose(
            read(frames, 16000)[0][448:], frames[448:].mean(axis=1), atol=1e-6
        )


@pytest.mark.parametrize("max_chunk_size", [3, 500, 30000])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
@pytest.mark.parametrize("channel_count", [2, 3, 6])
def test_the_output_does_not_depend_on_chunking(channel_count, dtype, max_chunk_size):
    frames = make_array(playback_gain=1)[:24000, :channel_count]
    if channel_count < 6:
        frames = (
            np.outer(SPEECH[:24000], [1, -1, 0.3][:channel_count]) + make_noise(1, 0.002)[:24000]
        )
    frames = (frames * (32767 if dtype == np.int16 else 1)).astype(dtype)
    split_points = np.cumsum(np.random.default_rng(0).integers(0, max_chunk_size, 30000))
    chunks, mixer = np.split(frames, split_points[split_points < len(frames)]), ChannelMixer()
    mixed = np.concatenate([mixer.mix(chunk) for chunk in chunks])
    np.testing.assert_array_equal(mixed, read(frames, 16000)[0])
    assert mixed.std() > 0.5 * SPEECH[:24000].std()


@pytest.mark.filterwarnings("error")
def test_a_chunk_with_nan_does_not_affect_later_chunks():
    frames, mixer = np.outer(SPEECH, [1, -1]).astype(np.float32), ChannelMixer()
    mixer.mix(frames[:1000])
    assert np.isnan(mixer.mix(np.full((1000, 2), np.nan, np.float32))).all()
    np.testing.assert_array_equal(mixer.mix(frames), frames[:, 0])
