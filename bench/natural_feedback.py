"""Rewards for feedback as people say it: python bench/natural_feedback.py SOURCES [SIZE...]

SOURCES is the recipe's directory of repositories, with the bank calls and Speech Commands. Each
SIZE, such as tiny, adds a row with that Whisper checkpoint. Every clip is in its own simulated
room, and goes through `listen`. A clip's reward is the sign of the sum of its events' rewards.
Nothing was tuned on these speakers or sentences.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import import_path  # noqa: F401
import yeanay
from conditions import simulate_rooms
from recipe.augmentation import sample_noise_segment
from recipe.decision.speech import (
    BANK_CALLS,
    list_bank_turns,
    read_sentences,
    synthesize_cached,
    trim_word,
)
from recipe.sources import REPOSITORIES, is_held_out, read_resampled
from rewards import adapt_model
from shared import CACHE, DATA, RATE, join_clips, load_corpus, print_table
from words import EXCLUDED_WORDS, select_yes_no_indices
from yeanay.audio import Samples
from yeanay.audio.augmentation import add_noise

SENTENCES = Path(__file__).with_name("sentences") / "test.toml"
REWARDS = {"positive": 1, "negative": -1, "none": 0, "yes": 1, "no": -1}
HEADER = ["Correct, %", "Reversed, %", "Non-feedback rewarded, %"]

type TestSet = tuple[list[Samples], list[int]]  # the clips, and their expected rewards


def make_test_set(clips: Sequence[Samples], labels: Sequence[str]) -> TestSet:
    padded = [np.pad(clip, RATE // 4) for clip in clips]
    return simulate_rooms(padded), [REWARDS.get(label, 0) for label in labels]


def compute_clip_reward(model: yeanay.Model, clip: Samples) -> int:
    return int(np.sign(sum(event.reward for event in model.listen(clip, RATE))))


def compute_rates(rewards: Sequence[int], expected: Sequence[int]) -> list[object]:
    actual, truth = np.array(rewards), np.array(expected)
    outcomes = (
        (actual == truth)[truth != 0],
        (actual == -truth)[truth != 0],
        actual[truth == 0] != 0,
    )
    return [100 * values.mean() if len(values) else "" for values in outcomes]


def make_word_sequences(*words: str) -> list[Samples]:
    """Real words from one speaker of Speech Commands, with pauses of 50 to 300 ms."""
    corpus, rng, sequences = load_corpus("commands"), np.random.default_rng(0), []
    for speaker in np.unique(corpus["speaker"]):
        parts = []
        for word in words:
            indices = np.flatnonzero((corpus["speaker"] == speaker) & (corpus["text"] == word))
            trimmed = (trim_word(corpus.clips[index]) for index in indices)
            parts += [clip for clip in trimmed if clip is not None][:1]
        if len(parts) == len(words):
            sequences.append(join_clips(parts, rng.uniform(0.05, 0.3)))
    return sequences


def make_noisy_answers(backgrounds: list[Samples], snr_db: float) -> TestSet:
    """Real "yes" and "no" after 3 s of a background, which is `snr_db` below the word's level."""
    corpus, rng, clips, expected = load_corpus("commands"), np.random.default_rng(0), [], []
    for index in select_yes_no_indices("commands")[0][::2]:
        if (word := trim_word(corpus.clips[index])) is not None:
            clip = np.pad(word, (3 * RATE, RATE))
            noise = sample_noise_segment(backgrounds[index % len(backgrounds)], len(clip), rng)
            clips.append(add_noise(clip, noise, snr_db + 10 * np.log10(len(word) / len(clip))))
            expected.append(REWARDS[corpus["text"][index]])
    return clips, expected


def load_noisy_sets() -> dict[str, TestSet]:
    """The machines are chainsaws and helicopters. The talker reads sentences without pauses."""
    paths = [*sorted(DATA.glob("noise/chainsaw*")), *sorted(DATA.glob("noise/helicopter*"))]
    machines = [read_resampled(path) for path in paths if is_held_out(path)]
    ravdess = load_corpus("ravdess")
    talkers = []
    for speaker in np.unique(ravdess["speaker"]):
        indices = np.flatnonzero((ravdess["speaker"] == speaker) & (ravdess["label"] == "neutral"))
        clips = [ravdess.clips[index] for index in indices]
        loud = [np.flatnonzero(np.abs(clip) > np.abs(clip).max() / 20) for clip in clips]
        talkers.append(np.concatenate([c[i[0] : i[-1]] for c, i in zip(clips, loud, strict=True)]))
    return {
        "Machine noise at 0 dB": make_noisy_answers(machines, 0),
        "A talker 10 dB below": make_noisy_answers(simulate_rooms(talkers), 10),
    }


def load_test_sets(sources: Path) -> dict[str, TestSet]:
    texts, labels = zip(*read_sentences(SENTENCES, "en"), strict=True)
    voices = [synthesize_cached(voice, list(texts), CACHE) for voice in ("bryce", "norman")]
    sets = {"Sentences": make_test_set(voices[0] + voices[1], 2 * labels)}

    turns = [t for t in list_bank_turns(sources / BANK_CALLS, is_test=True) if t.label != "noise"]
    turns = [turn for index, turn in enumerate(turns) if turn.label != "none" or index % 8 == 0]
    turns = [turn for turn in turns if read_resampled(turn.audio).any()]
    clips, expected = sets["Bank calls"] = make_test_set(
        [read_resampled(turn.audio) for turn in turns], [turn.label for turn in turns]
    )
    short = [i for i, t in enumerate(turns) if " " not in t.text or t.text in ("mm hmm", "uh huh")]
    sets["Their one-word turns"] = [clips[i] for i in short], [expected[i] for i in short]

    for name in ("commands", "emospeech"):
        indices = np.concatenate(select_yes_no_indices(name))
        corpus = load_corpus(name)
        sets[name] = make_test_set([corpus.clips[i] for i in indices], corpus["text"][indices])
    for words in (("yes", "no"), ("no", "yes")):
        clips = make_word_sequences(*words)
        sets['"{}", then "{}"'.format(*words)] = make_test_set(clips, [words[1]] * len(clips))
    return sets | load_noisy_sets()


def iter_reward_rows(sets: dict[str, TestSet], models: dict[str, yeanay.Model]) -> Iterator[list]:
    for name, (clips, expected) in sets.items():
        for size, model in models.items():
            rewards = [compute_clip_reward(model, clip) for clip in clips]
            yield [name, len(clips), size, *compute_rates(rewards, expected)]


def iter_false_reward_rows(sources: Path, models: dict[str, yeanay.Model]) -> Iterator[list]:
    """Talk is read sentences and bank turns, joined by pauses of 0.5 s."""
    turns = list_bank_turns(sources / BANK_CALLS, is_test=True)
    clips = [read_resampled(turn.audio) for turn in turns if turn.label == "none"][1::6]
    talk = join_clips(
        simulate_rooms([clip for clip in clips if clip.any()] + load_corpus("children").clips[::4])
    )
    ravdess = load_corpus("ravdess")
    is_teacher = ravdess["speaker"] == ravdess["speaker"][0]
    lessons = np.concatenate(
        [
            np.flatnonzero(is_teacher & (ravdess["label"] == label))[:5]
            for label in ("positive", "negative")
        ]
    )
    paths = [path for path in sorted(DATA.glob("noise/person-sneeze*")) if is_held_out(path)]
    sneezes = simulate_rooms([read_resampled(path) for path in 10 * paths])
    for size, model in models.items():
        taught = adapt_model(model, [ravdess.clips[i] for i in lessons], ravdess["label"][lessons])
        counts = [sum(e.reward != 0 for e in m.listen(talk, RATE)) for m in (model, taught)]
        rewarded_count = 0
        for clip in sneezes:
            stream = model.stream(RATE)
            stream.expect(10)
            rewarded_count += any(event.answer for event in stream.push(clip) + stream.finish())
        hours = len(talk) / RATE / 3600
        yield [size, 60 * hours, *(n / hours for n in counts), 100 * rewarded_count / len(sneezes)]


def iter_own_word_rows(sources: Path, model: yeanay.Model) -> Iterator[list]:
    """Each test speaker of Speech Commands teaches up to three pairs of words, three times each."""
    repository, rng = sources / REPOSITORIES["all-commands"][0], np.random.default_rng(0)
    test_speakers, paths = set(load_corpus("commands")["speaker"]), defaultdict(list)
    for path in sorted(repository.glob("train/audio/[a-z]*/*")):
        speaker = f"commands-{path.name.split('_')[0]}"
        if speaker in test_speakers and path.parent.name not in ("yes", "no", *EXCLUDED_WORDS):
            paths[speaker].append(path)
    rewards, expected, speaker_count = [], [], 0
    for speaker_paths in paths.values():
        words = np.array([path.parent.name for path in speaker_paths])
        distinct_words, first_indices, counts = np.unique(words, True, return_counts=True)
        if len(repeated_words := rng.permutation(distinct_words[counts > 3])[:6]) < 2:
            continue
        speaker_count += 1
        clips = make_test_set([read_resampled(path) for path in speaker_paths], [])[0]
        for pair in zip(repeated_words[::2], repeated_words[1::2], strict=False):
            positive, negative = (np.flatnonzero(words == word) for word in pair)
            lessons = [clips[index] for index in (*positive[:3], *negative[:3])]
            taught = adapt_model(model, lessons, 3 * ["positive"] + 3 * ["negative"])
            others = first_indices[~np.isin(distinct_words, pair)]
            for indices, reward in ((positive[3:], 1), (negative[3:], -1), (others, 0)):
                rewards += [compute_clip_reward(taught, clips[index]) for index in indices]
                expected += [reward] * len(indices)
    yield [speaker_count, np.count_nonzero(expected), *compute_rates(rewards, expected)]


def iter_text_rows() -> Iterator[list]:
    for language in ("en", "de", "ja", "es", "fr", "zh"):
        model, pairs = yeanay.load(language=language), read_sentences(SENTENCES, language)
        rewards = [model.classify_text(text).reward for text, _ in pairs]
        yield [
            language,
            len(pairs),
            *compute_rates(rewards, [REWARDS[label] for _, label in pairs]),
        ]


if __name__ == "__main__":
    sources, models = Path(sys.argv[1]), {"none": yeanay.load()}
    models |= {size: yeanay.load(transcriber=f"openai/whisper-{size}") for size in sys.argv[2:]}
    print_table(["Text", "Sentences", *HEADER], iter_text_rows())
    print_table(["Speakers", "Own words", *HEADER], iter_own_word_rows(sources, models["none"]))
    print_table(
        ["Speech", "Clips", "Whisper", *HEADER], iter_reward_rows(load_test_sets(sources), models)
    )
    print_table(
        [
            "Whisper",
            "Talk, min",
            "False rewards an hour",
            "After another person's lessons",
            "Sneezes rewarded in a window, %",
        ],
        iter_false_reward_rows(sources, models),
    )
