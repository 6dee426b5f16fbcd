"""Labelled utterances for fitting the decision. No test speaker of any corpus is among them."""

import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from recipe.augmentation import sample_noise_segment
from recipe.decision.speech import (
    Turn,
    list_bank_turns,
    read_sentences,
    synthesize_cached,
    trim_word,
)
from recipe.sources import (
    CORPUS_LISTERS,
    Directories,
    is_held_out,
    list_speech_commands,
    load_training_noises,
    read_resampled,
)
from recipe.synthesis import synthesize_with_espeak
from recipe.voice_augmentation import shift_pitch
from yeanay import Event, Model
from yeanay._core import RATE
from yeanay.audio import Samples, augmentation
from yeanay.base.files import write_bytes
from yeanay.base.progress import track_progress

_WORD_LABELS = {"yes": "positive", "no": "negative", "stop": "negative"}
_CONFUSABLE_WORDS = (*_WORD_LABELS, "go", "down", "right")
_TRAINING_VOICES, _HELD_OUT_VOICE = ("ljspeech", "john", "kristin"), "cori"
# These are feedback in some contexts only, so they are examples of neither kind.
_AMBIGUOUS_TEXT = re.compile(r"okay|that's it|there (you|we) go")
_SENTENCES = Path(__file__).with_name("sentences.toml")

type Clips = Iterator[tuple[Samples, str, str]]  # the samples, label and speaker


@dataclass(frozen=True)
class Example:
    event: Event
    label: str  # positive, negative or neutral
    speaker: str


def _is_held_out_turn(turn: Turn) -> bool:
    return turn.speaker % 9 == 1


class Groups:
    """Each `make_` method yields the clips of one group of examples, before their rooms.

    Speech is held out if the acoustic model was not trained on its speaker.
    """

    def __init__(self, directories: Directories) -> None:
        self._directories = directories
        self._rng = np.random.default_rng(0)
        self._noises = load_training_noises(directories.data)
        self._steady_noises = [n for n in self._noises if np.median(np.abs(n)) > 0.3 * n.std()]

    def _sample[T](self, items: list[T], count: int) -> list[T]:
        return [items[int(index)] for index in self._rng.permutation(len(items))[:count]]

    def _sample_noise(self, length: int) -> Samples:
        return sample_noise_segment(self._sample(self._steady_noises, 1)[0], length, self._rng)

    @cached_property
    def _words(self) -> list[tuple[Samples, str, str]]:
        """(samples, word, speaker) from speakers that the acoustic model was not trained on."""
        clips = list_speech_commands("all-commands", "train/audio/[a-z]*/*", self._directories)
        held_out = [(metadata, audio) for metadata, audio in clips if metadata.held_out]
        other_words = [clip for clip in held_out if clip[0].text not in _CONFUSABLE_WORDS]
        selected = [clip for clip in held_out if clip[0].text in _CONFUSABLE_WORDS]
        selected += self._sample(other_words, 450)
        return [(read_resampled(audio), m.text, m.speaker) for m, audio in selected]

    @cached_property
    def _turns(self) -> list[Turn]:
        return list(list_bank_turns(self._directories.find_repository("bank"), False))

    @cached_property
    def _talk(self) -> list[Turn]:
        return [t for t in self._turns if t.label == "none" and not _AMBIGUOUS_TEXT.search(t.text)]

    def _alter_voice(self, samples: Samples) -> Samples:
        """Returns a voice that the acoustic model has not heard, even if it knows the speaker."""
        return augmentation.resample_to_speed(samples, self._rng.uniform(0.8, 1.25))

    def make_words(self) -> Clips:
        for samples, word, speaker in self._words:
            yield samples, _WORD_LABELS.get(word, "neutral"), speaker

    def make_expressive_words(self) -> Clips:
        """Words in another voice, with the raised and moving pitch of emotional speech."""
        for samples, word, speaker in self._sample(self._words, 800):
            shifted = shift_pitch(self._alter_voice(samples), self._rng.uniform(-0.3, 0.9, 4))
            yield shifted, _WORD_LABELS.get(word, "neutral"), speaker

    def make_word_pairs(self) -> Clips:
        """Corrections, repeats, and feedback before an instruction."""
        by_word = defaultdict(list)
        for samples, word, _ in self._words:
            if (trimmed := trim_word(samples)) is not None:
                by_word[word].append(trimmed)
        sequences = 3 * [("yes", "no"), ("no", "yes")] + [
            *(("no",) * count for count in (2, 3, 5)),
            ("yes", "yes"),
            ("no", "left"),
            ("yes", "up"),
        ]
        for words in 30 * sequences:
            gaps = self._rng.integers(RATE // 20, 3 * RATE // 10, len(words))
            clips = [self._sample(by_word[word], 1)[0] for word in words]
            joined = [np.pad(clip, (0, int(gap))) for clip, gap in zip(clips, gaps, strict=True)]
            label = [_WORD_LABELS[word] for word in words if word in _WORD_LABELS][-1]
            yield np.concatenate(joined), label, ""

    def make_noisy_words(self) -> Clips:
        """The noise is 0 to 6 dB below the word, at a speed that makes it unfamiliar."""
        for samples, word, speaker in self._sample(self._words, 1200):
            if (trimmed := trim_word(samples)) is not None:
                padded = np.pad(trimmed, RATE)
                snr_db = self._rng.uniform(0, 6) + 10 * np.log10(len(trimmed) / len(padded))
                noise = augmentation.resample_to_speed(
                    self._sample_noise(2 * len(padded)), self._rng.uniform(0.5, 1.9)
                )
                noisy = augmentation.add_noise(padded, noise[: len(padded)], snr_db)
                yield noisy, _WORD_LABELS.get(word, "neutral"), speaker

    def _make_sentences(self, voices: tuple[str, ...]) -> Clips:
        texts, labels = zip(*read_sentences(_SENTENCES), strict=True)
        for voice in voices:
            clips = synthesize_cached(voice, list(texts), self._directories.work)
            for samples, label in zip(clips, labels, strict=True):
                # Slower speech has a lower voice. The range makes these clear voices hard enough.
                speed = self._rng.uniform(0.75, 1.3)
                label = "neutral" if label == "none" else label
                yield augmentation.resample_to_speed(samples, speed), label, voice

    def make_sentences(self) -> Clips:
        return self._make_sentences(_TRAINING_VOICES)

    def make_held_out_sentences(self) -> Clips:
        return self._make_sentences(2 * (_HELD_OUT_VOICE,))

    def make_unclear_sentences(self) -> Clips:
        """eSpeak NG's voices, which both recognisers often mishear."""
        texts, labels = zip(*(2 * read_sentences(_SENTENCES)), strict=True)
        for (_, samples), label in zip(synthesize_with_espeak(texts, "en"), labels, strict=True):
            yield samples, "neutral" if label == "none" else label, ""

    def _make_answers(self, turns: list[Turn]) -> Clips:
        for turn in turns:
            if turn.label in ("positive", "negative"):
                yield self._alter_voice(read_resampled(turn.audio)), turn.label, str(turn.speaker)

    def make_answers(self) -> Clips:
        return self._make_answers(3 * [turn for turn in self._turns if not _is_held_out_turn(turn)])

    def make_held_out_answers(self) -> Clips:
        return self._make_answers(6 * [turn for turn in self._turns if _is_held_out_turn(turn)])

    def make_short_turns(self) -> Clips:
        """Turns of up to three words, such as "oh", "um" and "bye", with at most 12 of each."""
        by_text = defaultdict(list)
        for turn in self._talk:
            if len(turn.text.split()) <= 3:
                by_text[turn.text].append(turn)
        for turn in self._sample([t for turns in by_text.values() for t in turns[:12]], 900):
            yield self._alter_voice(read_resampled(turn.audio)), "neutral", str(turn.speaker)

    def make_talk(self) -> Clips:
        for turn in self._sample(self._talk, 700):
            yield read_resampled(turn.audio), "neutral", str(turn.speaker)
        for corpus in ("children", "an4"):
            for metadata, audio in self._sample(
                list(CORPUS_LISTERS[corpus](self._directories)), 150
            ):
                if not set(metadata.text.lower().split()) & _WORD_LABELS.keys():
                    yield read_resampled(audio), "neutral", metadata.speaker

    def make_tone(self) -> Clips:
        """Acted emotions whose words are no feedback: sentences, and Spanish single words."""
        for corpus, count in (("cremad", 550), ("mesd", 250)):
            clips = CORPUS_LISTERS[corpus](self._directories)
            usable = [
                (m, audio) for m, audio in clips if m.label and (m.held_out or corpus == "mesd")
            ]
            for metadata, audio in self._sample(usable, count):
                yield read_resampled(audio), metadata.label, metadata.speaker

    def _resample_to_random_speeds(self, sounds: list[Samples]) -> Clips:
        for sound in sounds:
            yield augmentation.resample_to_speed(sound, self._rng.uniform(0.6, 1.3)), "neutral", ""

    def make_noises(self) -> Clips:
        """Everyday sounds, and the callers' coughs, laughs and breath."""
        yield from self._resample_to_random_speeds(6 * self._noises)
        # Many of the longer turns that are transcribed as a noise hold speech.
        turns = [turn for turn in self._turns if turn.label == "noise" and turn.seconds < 1]
        for turn in self._sample([turn for turn in turns if turn.text == "[noise]"], 600) + 4 * [
            turn for turn in turns if turn.text != "[noise]"
        ]:
            yield read_resampled(turn.audio), "neutral", str(turn.speaker)

    def make_sneezes(self) -> Clips:
        """They are the sounds that Whisper most often transcribes as feedback."""
        paths = sorted(self._directories.data.glob("noise/person-sneeze*"))
        return self._resample_to_random_speeds(
            40 * [read_resampled(p) for p in paths if not is_held_out(p)]
        )

    def simulate_room(self, samples: Samples) -> Samples:
        """Leaves a fifth of the clips clean, and gives the others a room and steady noise."""
        rng, samples = self._rng, np.pad(samples, RATE // 4)
        if rng.random() < 0.2:
            return samples
        room = augmentation.simulate_room_response(rng, rng.uniform(0.1, 0.55), rng.uniform(-2, 8))
        curve = augmentation.make_tilt_curve(rng.uniform(-2, 2))
        noise = augmentation.generate_coloured_noise(rng, len(samples))
        if rng.random() < 0.6:
            noise = self._sample_noise(len(samples))
        reverberant = augmentation.apply_filter(samples, room, curve)
        return augmentation.add_noise(reverberant, noise, rng.uniform(10, 30))


GROUPS: dict[str, Callable[[Groups], Clips]] = {
    "words": Groups.make_words,
    "expressive-words": Groups.make_expressive_words,
    "word-pairs": Groups.make_word_pairs,
    "noisy-words": Groups.make_noisy_words,
    "sentences": Groups.make_sentences,
    "held-out-sentences": Groups.make_held_out_sentences,
    "unclear-sentences": Groups.make_unclear_sentences,
    "answers": Groups.make_answers,
    "held-out-answers": Groups.make_held_out_answers,
    "short-turns": Groups.make_short_turns,
    "talk": Groups.make_talk,
    "tone": Groups.make_tone,
    "noises": Groups.make_noises,
    "sneezes": Groups.make_sneezes,
}


def load_examples(group: str, model: Model, directories: Directories) -> list[Example]:
    """Listens to a group's clips with `model`, which has a transcriber, or reads the cached result.

    A clip of feedback that is split into several events is dropped, as its label may fit only one.
    """
    path = directories.work / f"decision-{group}.pickle"
    if not path.exists():
        groups, examples = Groups(directories), []
        for samples, label, speaker in track_progress(GROUPS[group](groups), group):
            if not samples.any():
                continue
            events = model.listen(groups.simulate_room(samples), RATE)
            if label == "neutral" or len(events) == 1:
                examples += [Example(event, label, speaker) for event in events]
        write_bytes(path, pickle.dumps(examples))
    return pickle.loads(path.read_bytes())
