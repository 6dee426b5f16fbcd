"""The corpora that only fine-tuning uses. docs/model-card.md has their licences."""

import random
import re
from collections import Counter

from recipe import sources
from recipe.bank_calls import iter_transcribed_turns
from recipe.recordings import Metadata
from recipe.sources import Directories, Lister, Listing, is_in_hash_sample
from yeanay.corpus.manifest import read_manifest

_LIBRISPEECH_KEYS = ("libri-dev", "libri-test", "libri-dev-other", "libri-test-other")
_MAX_READER_CLIP_COUNT = 40  # of each LibriSpeech reader
_MAX_COMMAND_CLIP_COUNT = 18  # of each Speech Commands speaker, apart from `_FEEDBACK_COMMANDS`
_FEEDBACK_COMMANDS = ("yes", "no", "stop", "go")
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def _limit_speakers(listing: Listing, max_clip_count: int) -> Listing:
    """Yields a fixed pseudo-random sample of at most `max_clip_count` clips of each speaker."""
    clip_counts = Counter[str]()
    clips = list(listing)
    random.Random(0).shuffle(clips)
    for metadata, audio in clips:
        clip_counts[metadata.speaker] += 1
        if clip_counts[metadata.speaker] <= max_clip_count:
            yield metadata, audio


def _list_bank_calls(directories: Directories) -> Listing:
    """Omits the test speakers, and turns with an unintelligible or truncated word."""
    for turn in iter_transcribed_turns(directories.find_repository("bank"), is_test=False):
        words = turn.text.replace("[noise]", "").split()
        if words and all(re.fullmatch("[a-z']+", word) for word in words):
            speaker, held_out = f"bank/{turn.speaker}", turn.speaker % 9 == 1
            yield Metadata(speaker, text=" ".join(words), held_out=held_out), turn.audio


def _list_all_commands(directories: Directories) -> Listing:
    clips = list(sources.list_speech_commands("all-commands", "train/audio/[a-z]*/*", directories))
    yield from (clip for clip in clips if clip[0].text in _FEEDBACK_COMMANDS)
    others = (clip for clip in clips if clip[0].text not in _FEEDBACK_COMMANDS)
    yield from _limit_speakers(others, _MAX_COMMAND_CLIP_COUNT)


def _list_transcribed_common_voice(directories: Directories) -> Listing:
    for key, directory in (("english", "dataset"), ("accents", "Data")):
        clips = sources.list_common_voice(directories.find_repository(key) / directory, "en")
        yield from (clip for clip in clips if clip[0].text)


def _list_librispeech(directories: Directories) -> Listing:
    clips = sources.list_librispeech(_LIBRISPEECH_KEYS, directories)
    return _limit_speakers(clips, _MAX_READER_CLIP_COUNT)


def _list_librispeech_readers(directories: Directories) -> Listing:
    """One clip of each of 251 readers, without a transcript."""
    repository = directories.find_repository("libri-readers")
    for path in sorted(repository.glob("audio_data/librispeech_train-clean-100/*.flac")):
        yield Metadata(f"librispeech/{path.name.split('-')[0]}"), path


def _list_speechocean(directories: Directories) -> Listing:
    """Omits the speakers of the corpus "children", who include test speakers."""
    children = set(read_manifest(directories.data / "children", label=None).column("speaker"))
    repository = directories.find_repository("speechocean")
    texts = dict(
        line.split(maxsplit=1)
        for split in ("train", "test")
        for line in (repository / split / "text").read_text().splitlines()
    )
    for path in sorted(repository.glob("WAVE/*/*.WAV")):
        if (speaker := path.parent.name.replace("SPEAKER", "s")) not in children:
            held_out = is_in_hash_sample(5, speaker)
            yield (
                Metadata(
                    f"speechocean/{speaker}", text=texts.get(path.stem, ""), held_out=held_out
                ),
                path,
            )


def _list_audio_mnist(directories: Directories) -> Listing:
    for path in sorted(directories.find_repository("digits").glob("data/*/?_*_[0-3].wav")):
        speaker, text = f"audio-mnist/{path.parent.name}", _DIGITS[int(path.name[0])]
        yield Metadata(speaker, text=text, held_out=is_in_hash_sample(3, speaker)), path


def _list_kerstin(directories: Directories) -> Listing:
    repository = directories.find_repository("kerstin")
    for line in (repository / "metadata.csv").read_text("utf-8").splitlines()[::2]:
        name, text = line.split("|")
        yield Metadata("kerstin", "de", text), repository / "verified" / f"{name}.flac"


CORPUS_LISTERS: dict[str, Lister] = sources.CORPUS_LISTERS | {
    "bank-calls": _list_bank_calls,
    "speech-commands-30": _list_all_commands,
    "common-voice-en-transcribed": _list_transcribed_common_voice,
    "librispeech-125": _list_librispeech,
    "librispeech-readers": _list_librispeech_readers,
    "speechocean": _list_speechocean,
    "audio-mnist": _list_audio_mnist,
    "kerstin": _list_kerstin,
}
