"""Splits text into words, and gives their pronunciations."""

import re
from collections.abc import Iterable
from functools import cache

from recipe import phones
from recipe.phrases import build_language_settings
from recipe.word_graph import UNKNOWN_WORD
from yeanay import _core

type Pronunciation = tuple[int, ...]

# eSpeak NG spells out a hum, and stresses a word that stands alone.
_ENGLISH_ENTRIES = """
    mm-hm /mhm/ /əmhəm/ /mhəm/, mm-mm /mʔm/, hmm /hm/ /həm/, mm /m/, um /ʌm/, uh /ʌ/, ah /ɑ/,
    nuh-uh /nʌʔʌ/, okay /oʊkeɪ/ /keɪ/ /əkeɪ/, a /ə/ /eɪ/, the /ðə/ /ðɪ/, to /tə/ /tu/,
    and /ænd/ /ən/, was /wʌz/, for /fɔɹ/ /fɜ/, of /ʌv/, you /ju/ /jə/, your /jʊɹ/ /jɔɹ/ /jɜ/,
    are /ɑɹ/ /ɜ/, can /kæn/ /kən/, don't /doʊnt/ /doʊn/ /doʊt/ /oʊnt/ /oʊt/,
    didn't /dɪdənt/ /dɪdn/ /dɪdɪt/,
    just /dʒʌst/ /dʒʌs/ /dʌs/, not /nɑt/ /nɔt/, what /wʌt/ /wɑt/, that /ðæt/ /ðət/,
    that's /ðæts/ /ðæs/ /næts/ /dæts/, do /du/ /tu/, i /aɪ/ /a/ /ɪ/,
    job /dʒɑb/ /dɑb/, good /ɡʊd/ /ɡod/ /ɡoʊd/, very /vɛɹi/ /vɛɪɹi/,
    please /pliz/ /liz/, bad /bæd/ /bæt/ /bat/
"""
_SPOKEN_WORD = r"[a-z']*[aeiouy][a-z']*"
# These spellings are for transcripts. Spoken, each is the word that it maps to.
_ENGLISH_SPELLINGS = {
    r"\b(mhm|mmhmm|mm-hmm)\b": "mm-hm",
    r"\b(hm|hmm+)\b": "hmm",
    r"\b(ok|o\.k\.|okey|mkay)(?![\w-])": "okay",
    r"\b(noh|noo+)\b|^know(?=,|\W*$)": "no",
    r"\b(yess|yas|yis|yus|yesh)\b": "yes",
    r"\b(yea|yeh)\b": "yeah",
}
_PINYIN = """
    b b, p p, m m, f f, d d, t t, n n, l l, g ɡ, k k, h h, j dʑ, q tɕ, x ɕ, zh dʒ, ch tʃ, sh ʂ, r ʐ,
    z dz, c ts, s s, a a, o wo, e ə, i i, u u, v y, ai ai, ei ei, ao au, ou ou, an an, en ən,
    ang aŋ, eng əŋ, ong ʊŋ, er ɜ, ia ja, ie jɛ, iao jau, iou jou, ian jɛn, in in, iang jaŋ, ing iŋ,
    iong jʊŋ, ua wa, uo wo, uai wai, uei wei, uan wan, uen wən, uang waŋ, ueng wəŋ, ve yɛ, van yɛn,
    vn yn
"""
_PINYIN_IPA = dict(entry.split() for entry in _PINYIN.split(","))


def _join_tokens(text: str) -> str:
    return " ".join(_core.tokenize(text))


@cache
def _load_japanese_tagger():  # type: ignore[no-untyped-def]
    import fugashi

    return fugashi.Tagger()


def _convert_hanzi_to_ipa(character: str) -> str:
    from pypinyin import Style, lazy_pinyin

    initial, final = (lazy_pinyin(character, style)[0] for style in (Style.INITIALS, Style.FINALS))
    if final not in _PINYIN_IPA:
        return ""
    is_syllabic_consonant = final == "i" and initial in ("z", "c", "s", "zh", "ch", "sh", "r")
    return _PINYIN_IPA.get(initial, "") + ("ɜ" if is_syllabic_consonant else _PINYIN_IPA[final])


class Lexicon:
    def __init__(self, language: str) -> None:
        self._language = language
        self._readings: dict[str, str] = {}  # what eSpeak NG reads for each word
        entries = build_language_settings()[language]["phrases"].values()
        self.listed_phrases = self._parse_entries(entry for group in entries for entry in group)
        self._listed = self.listed_phrases | self._parse_entries(
            _ENGLISH_ENTRIES.split(",") if language == "en" else ()
        )

    @staticmethod
    def _parse_entries(entries: Iterable[str]) -> dict[str, set[Pronunciation]]:
        return {
            _join_tokens(entry.split("/")[0]): {
                tuple(phones.parse_ipa(ipa)) for ipa in entry.split("/")[1::2]
            }
            for entry in entries
        }

    def split_words(self, text: str) -> list[str]:
        """Returns the words of `text`, in which `@` and each number is UNKNOWN_WORD."""
        text = text.lower().strip()
        if self._language == "en":
            for pattern, word in _ENGLISH_SPELLINGS.items():
                text = re.sub(pattern, word, text)
        if self._language == "ja":
            pairs = [
                (w.surface, w.feature.pron or w.surface) for w in _load_japanese_tagger()(text)
            ]
        else:
            pattern = r"[a-z]+|\w|@" if self._language == "zh" else r"\w+(?:['-]\w+)*|@"
            pairs = [(spelling, spelling) for spelling in re.findall(pattern, text)]
        words = []
        for spelling, reading in pairs:
            if re.search(r"[@\d]", spelling):
                words.append(UNKNOWN_WORD)
            elif re.search(r"\w", spelling):
                words.append(_join_tokens(spelling))
                self._readings.setdefault(words[-1], reading)
        return words

    def find_pronunciations(self, words: Iterable[str]) -> dict[str, set[Pronunciation]]:
        """Omits the words that have none. Each word is a listed phrase, or from `split_words`."""
        words = sorted(set(words) - {UNKNOWN_WORD})
        readings = {word: self._readings[word] for word in words if word not in self._listed}
        if self._language == "zh":
            predicted = {r: phones.parse_ipa(_convert_hanzi_to_ipa(r)) for r in readings.values()}
        else:
            predicted = phones.transcribe(readings.values(), self._language)
        lexicon = {word: self._listed[word] for word in words if word in self._listed} | {
            word: {tuple(predicted[reading])}
            for word, reading in readings.items()
            if predicted[reading]
        }
        if self._language != "en":
            return lexicon
        # The entries above are American. eSpeak NG would spell out a hum.
        spoken = [word for word in lexicon if re.fullmatch(_SPOKEN_WORD, word)]
        british = map(phones.parse_ipa, phones.convert_to_ipa(spoken, "en-gb"))
        return lexicon | {
            word: lexicon[word] | {tuple(ids)}
            for word, ids in zip(spoken, british, strict=True)
            if ids
        }
