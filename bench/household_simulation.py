"""Simulated sessions of a household with a robot: python bench/household_simulation.py

Three emospeech speakers are enrolled, and answer the robot's questions with a real "yes" or "no".
Television speech runs 10 dB below them, music plays at times, and the robot's playback reaches the
microphone with a delay. One answer in six is from an unenrolled visitor.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

import import_path  # noqa: F401
import yeanay
from rewards import adapt_model, average_percent
from shared import DATA, RATE, join_clips, load_corpus, print_table
from words import LABELS, select_yes_no_indices
from yeanay.audio import Samples, read
from yeanay.audio.augmentation import apply_filter, simulate_room_response
from yeanay.audio.demo_words import SLOT_SECONDS
from yeanay.evaluation import Truth, score
from yeanay.training.demo import load_demo_words

SESSION_COUNT, QUESTION_COUNT, TURN_SECONDS, WINDOW_SECONDS = 8, 30, 15, 3


def compute_frame_powers(clip: Samples) -> Samples:
    return np.square(clip[: len(clip) // 160 * 160]).reshape(-1, 160).mean(axis=1)


def trim_and_normalize(clip: Samples, below_db: float = 0) -> Samples:
    """Trims the ends that are 35 dB below the peak, and sets the speech to a fixed level."""
    power = compute_frame_powers(clip)
    active = np.flatnonzero(power > power.max() * 10**-3.5)
    level = np.sqrt(power[power > power.max() / 100].mean())
    return clip[active[0] * 160 : (active[-1] + 1) * 160] * np.float32(
        0.05 / level / 10 ** (below_db / 20)
    )


@dataclass
class SimulatedSession:
    random: np.random.Generator
    delay: float  # of the robot's playback
    television_db: float | None = 10
    pause: tuple[float, float] = (0.5, 1.5)  # from the end of playback to the answer
    mutes: list[tuple[int, int]] = field(default_factory=list)
    truths: list[Truth] = field(default_factory=list)

    def _add_reverberation(self, samples: Samples) -> Samples:
        response = simulate_room_response(
            self.random, self.random.uniform(0.15, 0.45), self.random.uniform(0, 8)
        )
        return apply_filter(np.pad(samples, (0, RATE // 2)), response / np.linalg.norm(response))

    def enroll_speakers(self) -> tuple[yeanay.Model, dict[str, list[int]]]:
        """Returns a model with three enrolled speakers, and the answer clips of six speakers.

        Each is enrolled with ten utterances that are not among their answers.
        """
        clips, answers = load_corpus("emospeech"), select_yes_no_indices("emospeech")[0]
        indices_by_speaker = {
            str(name): (
                answers[clips["speaker"][answers] == name],
                np.flatnonzero(clips["speaker"] == name),
            )
            for name in np.unique(clips["speaker"])
        }
        eligible = [
            name
            for name, (answer_indices, all_indices) in indices_by_speaker.items()
            if len(answer_indices) >= 3 and len(all_indices) >= 14
        ]
        model, held_out = yeanay.load(), {}
        for rank, name in enumerate(self.random.permutation(eligible)[:6]):
            held_out[str(name)] = list(self.random.permutation(indices_by_speaker[name][0])[:4])
            lessons = self.random.permutation(
                np.setdiff1d(indices_by_speaker[name][1], held_out[name])
            )[:10]
            if rank < 3:
                labels = [LABELS.get(text, "neutral") for text in clips["text"][lessons]]
                reverberant = [self._add_reverberation(clips.clips[index]) for index in lessons]
                model = adapt_model(model, reverberant, labels, str(name))
        return model, held_out

    def synthesize_audio(self, answers: dict[str, list[int]]) -> Samples:
        random, length = self.random, QUESTION_COUNT * TURN_SECONDS * RATE
        track = 3e-4 * random.standard_normal(length, np.float32)
        if self.television_db is not None:
            background_clips = [*load_corpus("children").clips, *load_corpus("ravdess").clips]
            television_clips = (
                trim_and_normalize(background_clips[index], self.television_db)
                for index in random.integers(len(background_clips), size=260)
            )
            track += np.resize(self._add_reverberation(join_clips(television_clips, 0.2)), length)
            for path in random.choice(sorted(DATA.glob("music/**/*.opus")), 4):
                music = trim_and_normalize(read(path)[0], 15)
                track[random.integers(length - len(music)) :][: len(music)] += music
        # The robot says the demo's phrases, most of which would be feedback from anyone else.
        lines = load_demo_words().samples[: 6 * int(SLOT_SECONDS * RATE)].reshape(6, -1)
        for start in np.arange(QUESTION_COUNT) * TURN_SECONDS * RATE + 2 * RATE:
            line = trim_and_normalize(lines[random.integers(len(lines))], -6)
            self.mutes.append((start, start + len(line)))
            playback_start = start + int(self.delay * RATE)
            track[playback_start:][: len(line) + RATE // 2] += self._add_reverberation(line)
            name = list(answers)[random.integers(3) + 3 * (random.random() < 1 / 6)]
            index = random.choice(answers[name])
            answer = trim_and_normalize(load_corpus("emospeech").clips[index])[: 3 * RATE]
            answer_start = playback_start + len(line) + int(random.uniform(*self.pause) * RATE)
            track[answer_start:][: len(answer) + RATE // 2] += self._add_reverberation(answer)
            label = LABELS[load_corpus("emospeech")["text"][index]]
            # Many clips have seconds of recording noise around the word.
            word = np.flatnonzero(
                compute_frame_powers(answer) > compute_frame_powers(answer).max() / 30
            )[[0, -1]] + [0, 1]
            self.truths.append(Truth(*(answer_start / RATE + word / 100).tolist(), label, name))
        return track

    def run_stream(
        self, model: yeanay.Model, track: Samples
    ) -> tuple[list[yeanay.Event], list[int]]:
        """Returns the events, and the outcome of each question's response window."""
        stream, events, outcomes, offset = model.stream(RATE), [], [], 0
        for start, end in self.mutes:
            events += stream.push(track[offset:start])
            outcomes.append(stream.outcome)
            stream.muted = True
            events += stream.push(track[start:end])
            stream.muted, offset = False, end
            stream.expect(WINDOW_SECONDS)
        events += stream.push(track[offset:]) + stream.finish()
        return events, [*outcomes[1:], stream.outcome]


def evaluate_scenario(
    title: str, delays: list[float], enrolled: bool = True, **options: object
) -> list:
    correct, reversed_, visitors, merged, recordings, playback_reward_count = [], [], [], [], [], 0
    for seed, delay in enumerate(delays):
        session = SimulatedSession(np.random.default_rng(seed), delay, **options)
        model, answers = session.enroll_speakers()
        track = session.synthesize_audio(answers)
        events, outcomes = session.run_stream(model if enrolled else yeanay.load(), track)
        for truth, outcome, (start, end) in zip(
            session.truths, outcomes, session.mutes, strict=True
        ):
            playback_reward_count += any(
                e.reward and start / RATE < e.end < min(truth.start, end / RATE + 1.2)
                for e in events
            )
            if enrolled and truth.speaker not in model.speakers:
                visitors.append(outcome != 0)
                continue
            expected = 1 if truth.label == "positive" else -1
            correct.append(outcome == expected)
            reversed_.append(outcome == -expected)
            overlapping = [e for e in events if e.start < truth.end and e.end > truth.start]
            longest = max(
                overlapping,
                key=lambda e: min(e.end, truth.end) - max(e.start, truth.start),
                default=None,
            )
            merged.append(
                bool(longest)
                and max(truth.start - longest.start, 0) + max(longest.end - truth.end, 0) > 1
            )
        recordings.append((events, session.truths, len(track) / RATE))
    false_per_hour = score(recordings).false_per_hour
    return [
        title,
        average_percent(correct),
        average_percent(reversed_),
        false_per_hour,
        playback_reward_count,
        average_percent(visitors or [np.nan]),
        average_percent(merged),
    ]


def iter_rows() -> Iterator[list]:
    delays = list(np.linspace(0, 0.4, SESSION_COUNT))
    yield evaluate_scenario("With television, delays of 0 to 400 ms", delays)
    yield evaluate_scenario("The same, nobody enrolled", delays[::2], enrolled=False)
    yield evaluate_scenario("In quiet", delays[::2], television_db=None)
    for delay in (0, 0.2, 0.4):
        title = f"In quiet, answering 200 ms after playback, delay {1000 * delay:.0f} ms"
        yield evaluate_scenario(title, [delay] * 2, television_db=None, pause=(0.2, 0.2))


if __name__ == "__main__":
    header = ["", "Right, %", "Reversed, %", "False rewards an hour", "From its own voice"]
    print_table([*header, "Visitors rewarded, %", "Merged with over 1 s, %"], iter_rows())
