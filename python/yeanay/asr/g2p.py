"""English grapheme-to-phoneme conversion to ARPAbet."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from yeanay import _core
from yeanay.asr.lexicon import Lexicon
from yeanay.asr.pickling import PicklableByFields
from yeanay.base.text import normalize_word
from yeanay.training.tensors import Tensors

_IPA_ARPABET_PAIRS = """
    aɪ AY, aʊ AW, ɔɪ OY, eɪ EY, oʊ OW, tʃ CH, dʒ JH, ɜɹ ER, i IY, ɪ IH, e EY, ɛ EH, æ AE, a AA,
    ɔ AO, o AO, ʊ UH, u UW, ə AH, ɜ ER, y UW, ø ER, p P, b B, t T, d D, k K, ɡ G, f F, v V, θ TH,
    ð DH, s S, z Z, ʃ SH, ʒ ZH, h HH, x K, m M, n N, ŋ NG, l L, ɹ R, ɾ R, ʁ R, w W, j Y, ʔ T
"""
_ARPABET = dict(pair.split() for pair in _IPA_ARPABET_PAIRS.split(","))
# The network predicts one pronunciation. These words have another that is equally common.
_ALTERNATIVE_TEXT = """
    a EY, an AH N, and AH N D, are ER, as AH Z, at AH T, can K AH N, close K L OW Z, for F ER,
    live L IH V, live L AY V, or ER, our AA R, read R EH D, read R IY D, that DH AH T, the DH IY,
    to T AH, use Y UW Z, use Y UW S, was W AH Z, your Y ER, zero Z IY R OW
"""
_ALTERNATIVES = [(word, phones) for word, *phones in map(str.split, _ALTERNATIVE_TEXT.split(","))]


@dataclass(frozen=True, eq=False)
class G2p(PicklableByFields):
    tensors: Tensors
    phones: list[str]  # the IPA symbol of each network output

    @cached_property
    def _native(self) -> _core.Speller:
        return _core.Speller(self.tensors, len(self.phones))

    def _predict_phones(self, word: str) -> list[str]:
        letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", normalize_word(word)))
        if not re.fullmatch(r"[a-z'.-]{1,64}", letters):
            return []
        ipa = "".join(self.phones[phone] for phone in self._native.say(letters))
        return [_ARPABET[symbol] for symbol in re.findall("|".join(_ARPABET), ipa)]

    def predict_lexicon(self, words: Iterable[str]) -> Lexicon | None:
        """Returns a lexicon of those `words` that are in Latin letters, or None if there are
        none.
        """
        predicted = {
            normalize_word(word): (word, phones)
            for word in words
            if (phones := self._predict_phones(word))
        }
        alternatives = [
            (predicted[word][0], phones) for word, phones in _ALTERNATIVES if word in predicted
        ]
        entries = [(word, phones, 1.0) for word, phones in [*predicted.values(), *alternatives]]
        return Lexicon.from_entries(entries) if entries else None
