"""Real text, labelled by rules: answers, and utterances that cannot be feedback."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from recipe.text_classifier import LANGUAGES
from recipe.text_classifier.grammar import Sections

# Each is checked out under SOURCES/OWNER/NAME.
_ROBOT_DIALOGUES = "USArmyResearchLab/ARL-SCOUT", "fce9bb423379"
_BANK_CALLS = "cricketclub/gridspace-stanford-harper-valley", "0bd721e877c4"
_COMMON_VOICE_SAMPLE = "omnilingo/rsample-100-cv-corpus-6.1-2020-12-11", "6785f863fec9"
_COMMON_VOICE_ENGLISH = "korliu/whisper", "d03c14561ed7"
_SPEECHOCEAN = "jimbozhang/speechocean762", "613968e3b0b7"
_LIBRISPEECH = "marpam/GenderClassification", "adb639e87235"

_POSSIBLE_FEEDBACK = re.compile(
    r"\b(yes|yeah|yea|yep|yup|no|nope|nah|not|don't|didn't|stop|halt|cancel|wrong|ok|okay|kay|"
    r"alright|all right|sure|correct|incorrect|perfect|excellent|awesome|wonderful|cool|fine|"
    r"exactly|absolutely|affirmative|negative|mhm|mm|huh|that's|that is|that'll|that will|"
    r"that would|that was|got it|gotcha|meant|said|again|works|please do|you did|i do|"
    r"(good|great|nice)(?! (day|one|morning|afternoon|evening))|thanks?(?! (you )?for calling))\b"
)
# A read sentence is about something else, unless it starts like feedback or holds an evaluation.
_POSSIBLE_READ_FEEDBACK = re.compile(
    r"^((oh|ah|but|well|and) )?(yes|yeah|no|not|never|that|that's|this (is|was)|you|you're|do not|"
    r"don't|stop|thank|very|good|great|i (do not|don't|did not|didn't|like|love))\b|"
    r"\b(wrong|right|correct|perfect|well done|thank you|stop|no$|yes)\b"
)
_MAX_READ_WORDS = 14
_MIN_CONVERSATION_WORDS = 9
# A short turn that opens with "yes" or "no" is an answer.
_YES_ANSWER = re.compile(r"((uh|um|oh) )?(yes|yeah|yep)( (?!no|but)\S+){1,4}")
_NO_ANSWER = re.compile(r"((uh|um|oh) )?(no|nope)( (?!problem|worries|yes)\S+){1,7}")


def _find_repository(sources_directory: Path, name: str, commit: str) -> Path:
    directory = sources_directory / name
    if not directory.is_dir():
        raise FileNotFoundError(f"{directory} is missing; check out github.com/{name} at {commit}")
    return directory


def _read_robot_commands(repository: Path) -> Iterator[str]:
    for path in repository.glob("data/transcripts/tab-delimited/*.txt"):
        for line in path.read_text(encoding="utf-8", errors="replace").splitlines():
            if line.split("\t")[2:3] == ["CMD"]:
                yield line.split("\t")[3]


def _read_bank_turns(repository: Path) -> Iterator[str]:
    """Skips the test speakers, whose speaker_id is a multiple of 3."""
    for path in repository.glob("data/transcript/*.json"):
        metadata = json.loads((repository / "data/metadata" / path.name).read_bytes())
        for turn in json.loads(path.read_bytes()):
            if metadata[turn["speaker_role"]]["speaker_id"] % 3 != 0:
                yield turn["human_transcript"]


def _read_sentences(paths: Iterable[Path]) -> list[str]:
    """Returns the distinct sentences of Common Voice tables, without template syntax."""
    sentences = set()
    for path in paths:
        lines = path.read_text(encoding="utf-8").splitlines()
        for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""):
            sentences.add(re.sub(r'[(){}|*@"]', "", row["sentence"]))
    return sorted(sentences)


def _normalize_transcripts(transcripts: Iterable[str]) -> list[str]:
    """Returns the distinct texts of two or more words, without annotations or punctuation."""
    texts = {
        " ".join(re.findall(r"[a-z0-9']+", re.sub(r"<.*?>|\[.*?\]", " ", transcript.lower())))
        for transcript in transcripts
    }
    return sorted(text for text in texts if " " in text)


def _load_read_sentences(sources_directory: Path) -> list[str]:
    """Returns speechocean762's training sentences, and the starts of LibriSpeech's clauses."""

    def read_texts(paths: Iterable[Path]) -> list[str]:
        lines = [line for path in paths for line in path.read_text("utf-8").splitlines()]
        return _normalize_transcripts(line.split(maxsplit=1)[1] for line in lines)

    speechocean = _find_repository(sources_directory, *_SPEECHOCEAN)
    librispeech = _find_repository(sources_directory, *_LIBRISPEECH)
    texts = set(read_texts([speechocean / "train/text"]))
    for text in read_texts(librispeech.glob("LibriSpeech/*/*/*/*.trans.txt")):
        clauses = [clause.split() for clause in re.split(r" (?:and|but|said|for) ", text)]
        texts |= {" ".join(words[:_MAX_READ_WORDS]) for words in clauses if len(words) > 2}
    texts -= set(read_texts([speechocean / "test/text"]))
    return sorted(text for text in texts if not _POSSIBLE_READ_FEEDBACK.search(text))


def _select_non_feedback(texts: list[str]) -> list[str]:
    return [text for text in texts if not _POSSIBLE_FEEDBACK.search(text)]


def load_corpus_sections(sources_directory: Path) -> Sections:
    """Returns the corpus sections of templates/en.txt, and [corpus_LANGUAGE] for each language."""
    sample = _find_repository(sources_directory, *_COMMON_VOICE_SAMPLE)
    english = _find_repository(sources_directory, *_COMMON_VOICE_ENGLISH)
    tables = {language: list(sample.glob(f"{language}*/validated.tsv")) for language in LANGUAGES}
    tables["en"] += english / "dataset/validated.tsv", english / "dataset/reported.tsv"
    robot_dialogues = _find_repository(sources_directory, *_ROBOT_DIALOGUES)
    bank_calls = _find_repository(sources_directory, *_BANK_CALLS)
    commands = _normalize_transcripts(_read_robot_commands(robot_dialogues))
    all_turns = _normalize_transcripts(_read_bank_turns(bank_calls))
    turns = _select_non_feedback(all_turns)
    return {
        **{f"corpus_{language}": _read_sentences(paths) for language, paths in tables.items()},
        "corpus_command": _select_non_feedback(commands),
        "corpus_read": _load_read_sentences(sources_directory),
        "corpus_yes": list(filter(_YES_ANSWER.fullmatch, all_turns)),
        "corpus_no": list(filter(_NO_ANSWER.fullmatch, all_turns)),
        "corpus_turn": turns,
        "corpus_long_turn": [
            turn for turn in turns if len(turn.split()) >= _MIN_CONVERSATION_WORDS
        ],
    }
