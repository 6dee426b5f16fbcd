"""Losses that are declared through `skip`."""

import numpy as np
import pytest

import yeanay
from helpers.speech import RATE, make_short_pcm, push_chunks
from yeanay.audio import Gap, Source, read
from yeanay.corpus.manifest import read_manifest

PACKET_SAMPLES = RATE // 50


def test_five_percent_loss_keeps_the_answers_better_than_zeros_do(data):
    model, random, outcomes = yeanay.load(), np.random.default_rng(0), []
    for word, reward in (("yes", 1), ("no", -1)):
        for row in read_manifest(data / "commands", None, where={"text": word}).rows[:120]:
            clip = np.pad(read(row.audio)[0], (0, 2 * RATE))[: 3 * RATE // 2]
            packets = clip.reshape(-1, PACKET_SAMPLES)
            is_lost = random.random(len(packets)) < 0.05
            pairs = zip(packets, is_lost, strict=True)
            declared = Source(
                RATE, [Gap(len(packet)) if lost else packet for packet, lost in pairs]
            )
            versions = clip, declared, (packets * ~is_lost[:, None]).ravel()
            rewards = [[e.reward for e in model.listen(v, RATE) if e.reward] for v in versions]
            outcomes.append([actual == [reward] for actual in rewards])
    concealed, zero_filled = np.array([row[1:] for row in outcomes if row[0]]).mean(axis=0)
    assert concealed >= max(0.93, zero_filled)


@pytest.mark.parametrize("rate", [8000, RATE, 44100])
def test_a_short_loss_keeps_the_utterance_however_the_calls_are_split(rate):
    model, samples = yeanay.load(), make_short_pcm(rate)
    expected = model.listen(samples, rate)
    start, count = round((expected[0].start + 0.15) * rate), rate // 25 + 1

    def run_stream(skip_counts, chunk_size):
        stream = model.stream(rate)
        events = stream.push(samples[:start])
        events += [event for skip_count in skip_counts for event in stream.skip(skip_count)]
        assert stream.time == (start + count) / rate
        return events + push_chunks(stream, samples[start + count :], [chunk_size] * 99)

    events = run_stream([count], len(samples))
    assert run_stream([1, 0, count - 8, 7], 13) == events
    times = [[(event.start, event.end) for event in run] for run in (events, expected)]
    np.testing.assert_allclose(*times, atol=0.021)


def test_consecutive_losses_end_the_utterance_once_they_exceed_the_limit():
    model, samples = yeanay.load(), make_short_pcm()
    start = round((model.listen(samples, RATE)[0].start + 0.3) * RATE)
    streams = [model.stream(RATE) for _ in range(2)]
    assert [stream.push(samples[:start]) for stream in streams] == [[], []]
    assert [streams[0].skip(PACKET_SAMPLES) for _ in range(10)] == [[]] * 10
    (event,) = streams[0].skip(1)
    assert event.end <= start / RATE
    assert streams[1].skip(10 * PACKET_SAMPLES + 1) == [event]
