"""The acoustic model's phone set, and phonetic transcription with eSpeak NG."""

import re
import subprocess
import unicodedata
from collections.abc import Callable, Iterable
from itertools import groupby

# Each group of IPA letters is one phone, named by its first. Index 0 is CTC's blank.
_LETTERS = """
    i ɪᵻɨ e ɛ æ aɑɒäɶ ɔ oɤ ʊ uɯʉ əʌɐɘɵ ɜɚɝɞ yʏ øœ p bɓ tʈ dɖɗ kqc ɡgɟɢɣ fɸ vʋβ θ ð s z ʃɕʂ ʒʑʐ
    hɦħ xχç mɱ nɳɲɴ ŋ lɫɭʎɬ ɹɻ ɾrɽɺ ʁʀ wʍɥɰ jʝ ʔʕ
"""
_GROUPS = _LETTERS.split()
_LIGATURES = {"ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", "ʨ": "tɕ", "ʥ": "dʑ", "ã": "a", "õ": "o"}
# Stress, length, tone, ties and secondary articulation map to no phone.
_IGNORED_MARKS = " .-'`^:‿|ˈˌːˑʰʱʲʷˠˤʼⁿˡ˞ᵝᵊ˥˦˧˨˩ꜜꜛ" + "".join(
    map(chr, [*range(0x300, 0x340), 0x35C, 0x361])
)

PHONES = ["", *(group[0] for group in _GROUPS)]
ALPHABET: dict[str, list[int]] = {
    letter: [index] for index, group in enumerate(_GROUPS, 1) for letter in group
}
ALPHABET |= {
    letter: [ALPHABET[symbol][0] for symbol in symbols] for letter, symbols in _LIGATURES.items()
}
ALPHABET |= {mark: [] for mark in _IGNORED_MARKS}

# Languages whose orthography eSpeak NG transcribes reliably. Most share their voice's name.
_SAME_NAME_LANGUAGES = """
    as bn ca cs cy de el eo es et eu fa fi hi hu ia id it ja ka ky lt lv mt nl or pa pl pt ro ru
    sl sv ta tr tt
"""
_ESPEAK_VOICES = {"en": "en-us", "fr": "fr-fr"} | {
    name: name for name in _SAME_NAME_LANGUAGES.split()
}
# As the Arabic Speech Commands' authors transcribe their words.
_ARABIC_WORDS = """
    zero sifɾ, one wahid, two iθnan, three θalaθa, four aɾbaʕa, five xamsa, six sita,
    seven sabʕa, eight θamanija, nine tisʕa, right jamin, left jasaɾ, up aʕla, down asfal,
    forward amam, backward xalf, yes naʕam, no la, start ibda, stop tawaqaf, enable tafʕil,
    disable taʕtil, ok muwafiq, cancel ilʁa, open fath, close iʁlaq, zoom in takbiɾ,
    zoom out tasʁiɾ, previous asabiq, next atali, send iɾsal, receive istiqbal, move tahɾik,
    rotate tadwiɾ, record tasʒil, enter idxal, digit ɾaqm, direction itiʒah, options xijaɾat,
    undo taɾaʒuʕ
"""
_ARABIC = dict(entry.strip().rsplit(" ", 1) for entry in _ARABIC_WORDS.split(","))
_SEPARATOR = "70707"


def convert_to_ipa(texts: Iterable[str], voice: str) -> list[str]:
    """Returns the IPA of each text, with each clause on a separate line."""

    def run_espeak(lines: str) -> str:
        # eSpeak NG synthesises even with -q, so a high speaking rate saves time.
        command = ["espeak-ng", "-q", "--ipa", "-s", "440", "-v", voice]
        return subprocess.run(command, input=lines, capture_output=True, text=True).stdout

    output = run_espeak("".join(f"{text}\n{_SEPARATOR}\n" for text in texts))
    return [ipa.strip() for ipa in output.split(run_espeak(_SEPARATOR + "\n").strip())[:-1]]


def parse_ipa(ipa: str) -> list[int]:
    """Returns phone IDs, merging repeats. Returns [] if `ipa` has a symbol outside `ALPHABET`."""
    letters = unicodedata.normalize("NFC", ipa).replace("\n", " ")
    if not set(letters) <= ALPHABET.keys():
        return []
    return [
        phone
        for phone, _ in groupby(phone_id for letter in letters for phone_id in ALPHABET[letter])
    ]


def transcribe_to_ipa(
    texts: Iterable[str], language: str, respell: Callable[[str], str] = str
) -> dict[str, str]:
    """Returns each text's IPA, which is empty if eSpeak NG cannot transcribe the language.

    `respell` receives each text in lower case, and returns eSpeak NG's input.
    """
    distinct = sorted(set(texts))
    if language == "ar-gloss":
        return {text: _ARABIC[text] for text in distinct}
    if language not in _ESPEAK_VOICES:
        return dict.fromkeys(distinct, "")
    transcriptions = convert_to_ipa(
        (respell(" ".join(text.lower().split())) for text in distinct), _ESPEAK_VOICES[language]
    )
    if language == "en":  # only some accents flap a t or make it a glottal stop
        transcriptions = [re.sub("n̩", "ən", re.sub("[ɾʔ]", "t", ipa)) for ipa in transcriptions]
    if language == "de":  # eSpeak's symbols for the last vowel of "aber", and for r
        transcriptions = [re.sub("[rɾ]", "ʁ", ipa.replace("ɜ", "ɐ")) for ipa in transcriptions]
    return dict(zip(distinct, transcriptions, strict=True))


def transcribe(texts: Iterable[str], language: str) -> dict[str, list[int]]:
    """Returns each text's phone IDs, which are empty if eSpeak NG cannot transcribe it."""
    return {text: parse_ipa(ipa) for text, ipa in transcribe_to_ipa(texts, language).items()}
