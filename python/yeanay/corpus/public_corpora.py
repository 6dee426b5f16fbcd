"""Builds manifests for public corpora from the file names of their original distributions.

A speaker's fold depends only on the speaker ID, so a subset has the same folds as the full corpus.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from yeanay._core import Error
from yeanay.audio.discovery import list_recordings
from yeanay.base.files import read_text
from yeanay.corpus.manifest import map_emotion_to_label
from yeanay.corpus.tables import read_rows

Cells = dict[str, object]

_EMODB_SEXES = {
    **dict.fromkeys(["03", "10", "11", "12", "15"], "male"),
    **dict.fromkeys(["08", "09", "13", "14", "16"], "female"),
}
_EMODB_EMOTIONS = {
    "W": "anger",
    "L": "boredom",
    "E": "disgust",
    "A": "fear",
    "F": "happiness",
    "T": "sadness",
    "N": "neutral",
}
_EMODB_TEXTS = {
    "a01": "Der Lappen liegt auf dem Eisschrank.",
    "a02": "Das will sie am Mittwoch abgeben.",
    "a04": "Heute abend könnte ich es ihm sagen.",
    "a05": "Das schwarze Stück Papier befindet sich da oben neben dem Holzstück.",
    "a07": "In sieben Stunden wird es soweit sein.",
    "b01": "Was sind denn das für Tüten, die da unter dem Tisch stehen?",
    "b02": "Sie haben es gerade hochgetragen und jetzt gehen sie wieder runter.",
    "b03": "An den Wochenenden bin ich jetzt immer nach Hause gefahren und habe Agnes besucht.",
    "b09": "Ich will das eben wegbringen und dann mit Karl was trinken gehen.",
    "b10": "Die wird auf dem Platz sein, wo wir sie immer hinlegen.",
}
_CREMAD_EMOTIONS = {  # summaryTable.csv uses only the first letter of each code
    "ANG": "anger",
    "DIS": "disgust",
    "FEA": "fear",
    "HAP": "happiness",
    "NEU": "neutral",
    "SAD": "sadness",
}
_CREMAD_TEXTS = {
    "DFA": "Don't forget a jacket",
    "IEO": "It's eleven o'clock",
    "IOM": "I'm on my way to the meeting",
    "ITH": "I think I have a doctor's appointment",
    "ITS": "I think I've seen this before",
    "IWL": "I would like a new alarm clock",
    "IWW": "I wonder what this is about",
    "MTI": "Maybe tomorrow it will be cold",
    "TAI": "The airplane is almost full",
    "TIE": "That is exactly what happened",
    "TSI": "The surface is slick",
    "WSI": "We'll stop in a couple of minutes",
}
_RAVDESS_EMOTIONS = "neutral calm happiness sadness anger fear disgust surprise"
_RAVDESS_TEXTS = {"1": "Kids are talking by the door.", "2": "Dogs are sitting by the door."}
_JVNV_SPEAKERS = ["F1", "F2", "M1", "M2"]
_JVNV_EMOTIONS = {"happy": "happiness", "sad": "sadness"}

# Converts the fields of a file name, the groups of `_CorpusFormat.pattern`, to a manifest row.
RowBuilder = Callable[..., Cells]


def _make_cells(speaker: str, sex: str, language: str, emotion: str, text: str, fold: int) -> Cells:
    return {
        "speaker": speaker,
        "sex": sex,
        "language": language,
        "emotion": emotion,
        "label": map_emotion_to_label(emotion),
        "text": text,
        "fold": fold,
    }


def _make_emodb_builder() -> RowBuilder:
    def build_row(speaker: str, text: str, emotion: str) -> Cells:
        fold, sex = sorted(_EMODB_SEXES).index(speaker), _EMODB_SEXES[speaker]
        emotion, text = _EMODB_EMOTIONS[emotion], _EMODB_TEXTS[text]
        return _make_cells(f"emodb-{speaker}", sex, "de", emotion, text, fold)

    return build_row


def _make_cremad_builder(demographics: Path | None, summary: Path | None) -> RowBuilder:
    actors = _read_lookup_table(demographics, "actorid", "sex", "age")
    votes = _read_lookup_table(summary, "filename", "voicevote")
    emotions_by_letter = {code[0]: emotion for code, emotion in _CREMAD_EMOTIONS.items()}

    def build_row(speaker: str, text: str, emotion: str, intensity: str) -> Cells:
        sex, age = actors.get(speaker, ["", ""])
        vote = votes.get(f"{speaker}_{text}_{emotion}_{intensity}", [""])[0].split(":")
        emotion, text = _CREMAD_EMOTIONS[emotion], _CREMAD_TEXTS[text]
        return {
            **_make_cells(
                f"cremad-{speaker}", sex.lower(), "en", emotion, text, (int(speaker) - 1) % 5
            ),
            "age": age,
            "intensity": intensity,
            "voice_vote": ":".join(emotions_by_letter.get(letter, letter) for letter in vote),
        }

    return build_row


def _make_ravdess_builder() -> RowBuilder:
    def build_row(emotion: str, intensity: str, text: str, speaker: str) -> Cells:
        pair, is_female = divmod(int(speaker) - 1, 2)
        sex, emotion = ("male", "female")[is_female], _RAVDESS_EMOTIONS.split()[int(emotion) - 1]
        cells = _make_cells(
            f"ravdess-{speaker}", sex, "en", emotion, _RAVDESS_TEXTS[text], pair % 6
        )
        return cells | {"intensity": "normal" if intensity == "1" else "strong"}

    return build_row


def _make_jvnv_builder(path: Path | None) -> RowBuilder:
    # Each line is `id|nonverbal phrase|text`.
    lines = [line.split("|") for line in read_text(path).splitlines()] if path else []
    texts = {line[0]: line[2].strip() for line in lines if len(line) > 2}

    def build_row(speaker: str, emotion: str, session: str, number: str) -> Cells:
        text = texts.get(f"{emotion}_{session}_{number}", "")
        sex, fold = "female" if speaker[0] == "F" else "male", _JVNV_SPEAKERS.index(speaker)
        emotion = _JVNV_EMOTIONS.get(emotion, emotion)
        return _make_cells(f"jvnv-{speaker}", sex, "ja", emotion, text, fold) | {"session": session}

    return build_row


def _find_side_file(directory: Path, name: str) -> Path | None:
    """Searches `directory` and then its parent, since users may pass the audio subdirectory."""
    parent = directory.resolve().parent
    return next(iter([*directory.rglob(name), *parent.glob(name), *parent.glob(f"*/{name}")]), None)


def _read_lookup_table(path: Path | None, key: str, *columns: str) -> dict[str, list[str]]:
    rows = read_rows(path, [key, *columns]) if path else ()
    return {row[key]: [row[column] for column in columns] for row in rows}


def _make_regex_group(codes: Mapping[str, str] | list[str]) -> str:
    return f"({'|'.join(codes)})"


@dataclass(frozen=True)
class _CorpusFormat:
    # Called with the path of each side file, or None where it is missing.
    make_row_builder: Callable[..., RowBuilder]
    example: str
    pattern: str
    side_files: tuple[str, ...] = ()


CORPORA = {
    "emodb": _CorpusFormat(
        _make_emodb_builder,
        "03a01Fa.wav",
        f"{_make_regex_group(_EMODB_SEXES)}{_make_regex_group(_EMODB_TEXTS)}{_make_regex_group(_EMODB_EMOTIONS)}[a-z]",
    ),
    "cremad": _CorpusFormat(
        _make_cremad_builder,
        "1001_DFA_ANG_XX.wav",
        rf"(1\d\d\d)_{_make_regex_group(_CREMAD_TEXTS)}_{_make_regex_group(_CREMAD_EMOTIONS)}_(LO|MD|HI|XX?)",
        ("VideoDemographics.csv", "summaryTable.csv"),
    ),
    "ravdess": _CorpusFormat(  # the prefix 03-01 means audio-only speech
        _make_ravdess_builder,
        "03-01-06-01-02-01-12.wav",
        r"03-01-0([1-8])-0([12])-0([12])-0[12]-(\d\d)",
    ),
    "jvnv": _CorpusFormat(
        _make_jvnv_builder,
        "F1_anger_regular_01.wav",
        rf"{_make_regex_group(_JVNV_SPEAKERS)}_(anger|disgust|fear|happy|sad|surprise)_(regular|free)_(\d+)",
        ("transcription.csv",),
    ),
}


def list_side_files(name: str, directory: Path) -> list[Path | None]:
    """Returns the paths of the metadata tables of the corpus `name`; None for a missing one."""
    return [_find_side_file(directory, file) for file in CORPORA[name].side_files]


def import_public_corpus(name: str, directory: Path) -> tuple[list[Cells], list[Path]]:
    """Lists the clips of a public corpus.

    A clip that exists in several formats, as in CREMA-D, is listed once, preferably as WAV.

    Args:
        name: A key of `CORPORA`.
        directory: The unpacked corpus, which is searched recursively.

    Returns:
        Rows for `write_manifest`, and the recordings whose names do not match the corpus.

    Raises:
        Error: `directory` is not a directory, or contains no clip of the corpus.
    """
    corpus = CORPORA[name]
    if not directory.is_dir():
        raise Error(f"{directory} is not a directory: unpack the download and pass its directory")
    build_row = corpus.make_row_builder(*list_side_files(name, directory))
    rows: dict[str, Cells] = {}
    unmatched = []
    for path in sorted(
        list_recordings(directory), key=lambda path: (path.suffix.lower() != ".wav", path)
    ):
        if fields := re.fullmatch(corpus.pattern, path.stem):
            rows.setdefault(path.stem, {"file": path, **build_row(*fields.groups())})
        else:
            unmatched.append(path)
    if not rows:
        raise Error(f"{directory} holds no clip of {name}, whose names are like {corpus.example}")
    return [rows[stem] for stem in sorted(rows)], unmatched
