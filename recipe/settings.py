"""The bundled model's thresholds. docs/model-card.md names the data they were tuned on.

The dictionaries' keys are tensor names in the model file.
"""

from typing import Any

import numpy as np

from recipe import phones, phrases
from recipe.vad import HEADROOM_DB
from yeanay.training.tensors import Tensors, make_scalar_tensors

THRESHOLD, OVERHEARD_THRESHOLD = 0.5, 0.6
# Probabilities. "opens" and "holds" are the onset and offset thresholds, "confirms" accepts a
# segment and "suggests" makes it a candidate. "nearer_*" apply to foreground speech.
VAD_THRESHOLDS = {
    "opens": 0.5,
    "holds": 0.35,
    "confirms": 0.9,
    "suggests": 0.3,
    "nearer_opens": 0.85,
    "nearer_holds": 0.5,
}
# The core documents these three groups where it loads "gate.*", "match.*" and "naming.*".
FOREGROUND_SETTINGS = {"louder_opens": 4.5, "louder_holds": 2, "db_per_odds": 0.5}
KEYWORD_SETTINGS = {
    "confirms": 6.5,
    "allowance": -1.3,
    "allowance_per_phone": 1.3,
    "best_path_share": 0.6,
    "extra_word": -1,
    "opening_share": 0.6,
    "pause_steps": 6,
    "head_start": -0.4,
    "unpractised": 6,
    "commonest": 2.6,
    "own_distance": 0.25,
}
WORD_DECODER_SETTINGS = {"acoustic_scale": 1, "phone_bonus": 1.1}
# The neutral label's logit bias, and the distance beyond which an utterance is an outlier.
PROSODY_SETTINGS = {"resting_odds": 0.3, "usual_distance": 0.9}
SPEAKER_ID_SETTINGS = {
    "threshold": 0.51,
    "per_octave": 0.06,
    "per_speaker": 0.005,
    "cohort_weight": 0.4,
    "cohort_mean": 0.2,
    "familiar": 0.15,
    "strange": 0.25,
}


def build_vad_tensors() -> Tensors:
    logits = {
        f"gate.{name}": np.log(probability / (1 - probability))
        for name, probability in VAD_THRESHOLDS.items()
    }
    levels = {"headroom_db": HEADROOM_DB, **FOREGROUND_SETTINGS}
    return make_scalar_tensors(logits | {f"gate.{name}": value for name, value in levels.items()})


def build_prosody_tensors(labels: list[str]) -> Tensors:
    neutral_index = {"population.resting": np.array(labels.index("neutral"), np.int32)}
    return neutral_index | make_scalar_tensors(
        {f"population.{name}": value for name, value in PROSODY_SETTINGS.items()}
    )


def build_keyword_tensors() -> Tensors:
    return make_scalar_tensors(
        {f"match.{name}": value for name, value in KEYWORD_SETTINGS.items()}
        | {f"graph.{name}": value for name, value in WORD_DECODER_SETTINGS.items()}
        | {f"naming.{name}": value for name, value in SPEAKER_ID_SETTINGS.items()}
    )


def build_keyword_settings() -> dict[str, Any]:
    languages = phrases.build_language_settings()
    return {
        "overheard_threshold": OVERHEARD_THRESHOLD,
        "vocabulary": {"phones": phones.PHONES, "signs": phones.ALPHABET, "languages": languages},
        "language": "en",
        "phrases": languages["en"]["phrases"],
    }
