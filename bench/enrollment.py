"""Lessons and speaker identification on real speakers: python bench/enrollment.py [TABLE...]

The tables are "lessons", "answers" and "channels". Each takes a minute or two.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import batched

import numpy as np
from scipy import signal

import yeanay
from conditions import simulate_rooms
from shared import DATA, RATE, load_corpus, print_table
from yeanay.audio import Samples, read
from yeanay.audio.augmentation import apply_filter

REWARDS = {"yes": 1, "no": -1}
# The first two pairs are correct, and each of the others has one wrong lesson.
LESSON_PAIRS = (
    (("no", "negative"), ("yes", "positive")),
    (("no", "negative"), ("go", "positive")),
    (("no", "negative"), ("no", "positive")),
    (("yes", "positive"), ("yes", "negative")),
    (("no", "positive"), ("go", "positive")),
    (("no", "positive"), ("yes", "positive")),
    (("yes", "negative"), ("no", "negative")),
)


def format_percent(hits: Iterable[bool]) -> str:
    hits = list(hits)
    return f"{100 * np.mean(hits):.1f} of {len(hits)}"


@cache
def load_words() -> dict[str, list[tuple[str, yeanay.Event]]]:
    """Returns the (text, event) of each word with speech, by Speech Commands speaker."""
    corpus, words = load_corpus("commands"), defaultdict(list)
    for speaker, text, clip in zip(corpus["speaker"], corpus["text"], corpus.clips, strict=True):
        if (event := yeanay.load().classify(clip, RATE)).label != "silence":
            words[str(speaker)].append((str(text), event))
    return words


def is_detected(model: yeanay.Model, text: str, event: yeanay.Event) -> bool:
    return model.classify(event).reward == REWARDS[text]


def measure_lessons() -> None:
    """Prints how many detections of "yes" and "no" remain after two lessons without a name."""
    base_model, random, rows = yeanay.load(), np.random.default_rng(0), []
    detections = [
        (speaker, text, event)
        for speaker, words in load_words().items()
        for text, event in words
        if text in REWARDS and is_detected(base_model, text, event)
    ]
    for pair in LESSON_PAIRS:
        own_hits, other_hits, speaker_count = [], [], 0
        for speaker, words in load_words().items():
            events = {text: [event for other, event in words if other == text] for text, _ in pair}
            lessons = [events[text].pop() for text, _ in pair if events[text]]
            if len(lessons) < len(pair):
                continue
            speaker_count += 1
            model = base_model.teach(lessons, [label for _, label in pair])
            other_indices = random.choice(len(detections), 30)
            for index, (name, text, event) in enumerate(detections):
                if name == speaker and all(event is not lesson for lesson in lessons):
                    own_hits.append(is_detected(model, text, event))
                elif name != speaker and index in other_indices:
                    other_hits.append(is_detected(model, text, event))
        title = ", ".join(f'"{text}" {label}' for text, label in pair)
        rows.append([title, speaker_count, format_percent(own_hits), format_percent(other_hits)])
    print_table(["Lessons", "Speakers", "Own detections kept, %", "Others', %"], rows)


def get_outcome(model: yeanay.Model, clip: Samples) -> int:
    """Returns the outcome of a response window that holds `clip`."""
    stream = model.stream(RATE)
    stream.expect(3)
    stream.push(clip)
    stream.finish()
    return stream.outcome or 0


def iter_answer_rows(clips: list[Samples]) -> Iterator[list]:
    """Yields a row for each household size. `clips` are those of Speech Commands."""
    corpus, random = load_corpus("commands"), np.random.default_rng(0)
    base_model, lessons, answers = yeanay.load(), {}, {}
    for speaker in np.unique(corpus["speaker"]).tolist():
        indices = random.permutation(np.flatnonzero(corpus["speaker"] == speaker))
        words = [(str(corpus["text"][index]), clips[index]) for index in indices]
        if len(words) > 5:
            events = [(text, base_model.classify(clip, RATE)) for text, clip in words[:5]]
            lessons[speaker] = [(text, e) for text, e in events if e.label != "silence"]
            words = words[5:]
        answers[speaker] = [(REWARDS[text], clip) for text, clip in words if text in REWARDS]

    def score_members(model: yeanay.Model, members: Iterable[str]) -> list[bool]:
        return [get_outcome(model, clip) == reward for s in members for reward, clip in answers[s]]

    yield ["Nobody", format_percent(score_members(base_model, lessons)), ""]
    labels = {"yes": "positive", "no": "negative"}
    for size in (1, 4, 16):
        member_hits, visitor_hits = [], []
        for members in batched(random.permutation(list(lessons)).tolist(), size, strict=False):
            model = base_model
            for speaker in members:
                texts, events = zip(*lessons[speaker], strict=True)
                model = model.teach(
                    events, [labels.get(t, "neutral") for t in texts], speaker=speaker
                )
            member_hits += score_members(model, members)
            others = [speaker for speaker in answers if speaker not in members]
            for speaker in random.choice(others, len(members), replace=False):
                visitor_hits += [get_outcome(model, clip) != 0 for _, clip in answers[speaker]]
        yield [size, format_percent(member_hits), format_percent(visitor_hits)]


def measure_answers() -> None:
    """Prints how many answers in a response window are rewarded, after five lessons of one word."""
    clips = [np.pad(clip, RATE // 2) for clip in load_corpus("commands").clips]
    living_room = read(next(DATA.glob("rooms/living*.flac")))[0]
    conditions = {
        "As recorded": clips,
        "All in one room": [apply_room(living_room, clip) for clip in clips],
        "Each clip in another room": simulate_rooms(clips),
    }
    print_table(
        ["Condition", "People", "Members rewarded correctly, %", "Visitors rewarded, %"],
        ([name, *row] for name, clips in conditions.items() for row in iter_answer_rows(clips)),
    )


def apply_telephone_band(clip: Samples) -> Samples:
    sections = signal.butter(4, [300, 3400], "bandpass", fs=RATE, output="sos")
    narrowband = signal.resample_poly(signal.sosfilt(sections, clip), 1, 2)
    return signal.resample_poly(narrowband, 2, 1).astype(np.float32)


def apply_room(response: Samples, clip: Samples) -> Samples:
    filtered = apply_filter(clip, response)
    return filtered * (np.abs(clip).max() / np.abs(filtered).max())


def measure_channels() -> None:
    """Prints identification on RAVDESS in groups of four, enrolled with ten clean clips each."""
    corpus, random = load_corpus("ravdess"), np.random.default_rng(0)
    channels: dict[str, Callable[[Samples], Samples]] = {
        "as enrolled": lambda clip: clip,
        "telephone": apply_telephone_band,
    }
    for path in sorted(DATA.glob("rooms/*.flac")):
        channels[path.stem] = partial(apply_room, read(path)[0])
    speakers = random.permutation(np.unique(corpus["speaker"])).tolist()
    clips = {
        speaker: [
            corpus.clips[i] for i in random.permutation(np.where(corpus["speaker"] == speaker)[0])
        ]
        for speaker in speakers
    }
    models = []
    for start in range(0, len(speakers), 4):
        model = yeanay.load()
        for speaker in speakers[start : start + 4]:
            model = model.teach(clips[speaker][:10], ["neutral"] * 10, RATE, speaker=speaker)
        models.append(model)
    rows = []
    for name, apply_channel in channels.items():
        member_hits, visitor_hits = [], []
        for speaker in speakers:
            for clip in clips[speaker][10:22]:
                event = yeanay.load().classify(apply_channel(clip), RATE)
                for model in models:
                    identified = model.classify(event).speaker
                    if speaker in model.speakers:
                        member_hits.append(identified == speaker)
                    else:
                        visitor_hits.append(identified is not None)
        rows.append([name, format_percent(member_hits), format_percent(visitor_hits)])
    print_table(["Channel", "Named rightly, %", "Strangers named, %"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the wrong lessons are deliberate
    tables = {"lessons": measure_lessons, "answers": measure_answers, "channels": measure_channels}
    for table in sys.argv[1:] or tables:
        tables[table]()
