"""Speech recognition: a bundled English recogniser, and training for any language.

See docs/recognition.md.
"""

from yeanay.asr.arpa import read_arpa, write_arpa
from yeanay.asr.language_model import Bigram
from yeanay.asr.lexicon import Lexicon
from yeanay.asr.presets import PRESETS, Recipe
from yeanay.asr.recogniser import Recogniser, load
from yeanay.asr.scoring import Score, score
from yeanay.asr.search import Weights
from yeanay.asr.training import train
from yeanay.asr.transcripts import Transcript, Word, write_ctm, write_textgrids

__all__ = [
    "PRESETS",
    "Bigram",
    "Lexicon",
    "Recipe",
    "Recogniser",
    "Score",
    "Transcript",
    "Weights",
    "Word",
    "load",
    "read_arpa",
    "score",
    "train",
    "write_arpa",
    "write_ctm",
    "write_textgrids",
]
