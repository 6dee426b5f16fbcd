"""Answers that survive packet loss: python bench/packet_loss.py

Real clips of "yes" and "no", each in its own simulated room, lose random 20 ms packets. A loss is
either declared through `skip`, or filled with zeros. The figures are percentages of the answers
that get exactly their correct reward without loss.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import yeanay
from conditions import simulate_rooms
from shared import RATE, load_corpus, print_table
from yeanay.audio import Audio, Gap, Samples, Source

PACKET_SAMPLES = RATE // 50
REWARDS = {"yes": 1, "no": -1}
# The fraction of packets that are lost, and how many are lost in a row.
CONDITIONS = ((0.02, 1), (0.05, 1), (0.1, 1), (0.2, 1), (0.05, 3), (0.05, 8))


def is_correct(audio: Audio, reward: int) -> bool:
    return [event.reward for event in yeanay.load().listen(audio, RATE) if event.reward] == [reward]


def lose_packets(clip: Samples, is_lost: NDArray[np.bool_]) -> tuple[Source, Samples]:
    """Returns the clip with its losses declared, and with them filled with zeros."""
    packets = clip.reshape(-1, PACKET_SAMPLES)
    pairs = zip(packets, is_lost, strict=True)
    pieces = [Gap(PACKET_SAMPLES) if lost else packet for packet, lost in pairs]
    return Source(RATE, pieces), (packets * ~is_lost[:, None]).ravel()


def iter_rows(clips: list[Samples], rewards: list[int]) -> Iterator[list[object]]:
    answers = [pair for pair in zip(clips, rewards, strict=True) if is_correct(*pair)]
    for fraction, burst_length in CONDITIONS:
        random, outcomes = np.random.default_rng(0), []
        for clip, reward in answers:
            starts = random.random(len(clip) // PACKET_SAMPLES) < fraction / burst_length
            is_lost = np.convolve(starts, np.ones(burst_length))[: len(starts)] > 0
            outcomes.append([is_correct(audio, reward) for audio in lose_packets(clip, is_lost)])
        percentages = 100 * np.mean(outcomes, axis=0)
        yield [f"{fraction:.0%}", 20 * burst_length, len(answers), *percentages]


if __name__ == "__main__":
    corpus = load_corpus("commands")
    indices = np.flatnonzero(np.isin(corpus["text"], list(REWARDS)))
    padded = [np.pad(corpus.clips[index], (RATE // 2, 2 * RATE))[: 2 * RATE] for index in indices]
    print_table(
        ["Lost", "Each loss, ms", "Answers", "Declared through skip, %", "Filled with zeros, %"],
        iter_rows(simulate_rooms(padded), [REWARDS[text] for text in corpus["text"][indices]]),
    )
