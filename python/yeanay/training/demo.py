"""Synthetic feedback, in words and as "na", for trying yeanay without a recording."""

from dataclasses import dataclass, replace

import numpy as np

from yeanay.audio import Samples, read
from yeanay.audio.demo_words import SLOT_SECONDS, WORDS, WORDS_FILE
from yeanay.audio.synthesis import RATE, Prosody, synthesize_na
from yeanay.listening.event import Event

# As Philippsen et al. describe their speakers: praise is high and lively, and prohibition low.
PROSODIES = {
    "positive": Prosody((230, 340, 290, 420, 300), 2, 0.3, (850, 1500), 1.12, softness=0.9),
    "negative": Prosody((200, 190, 150, 125), 3, 0.21, (720, 1200), 1.05, 0.55, roughness=0.02),
    "neutral": Prosody((185, 182, 178, 170), 2, 0.28, (760, 1320), 1.08, softness=1.4),
}


@dataclass(frozen=True)
class ScriptedAudio:
    """Synthetic audio with the reference label or text of each utterance."""

    samples: Samples  # at RATE
    # each utterance's midpoint in seconds, and its label or text
    script: list[tuple[float, str]]

    def find_reference(self, event: Event) -> str:
        """Returns the label or text of the utterance nearest to `event`."""
        midpoint = (event.start + event.end) / 2
        return min(self.script, key=lambda entry: abs(entry[0] - midpoint))[1]


def load_demo_words() -> ScriptedAudio:
    """Returns the recording of `WORDS`, whose script holds their texts."""
    script = [((slot + 0.4) * SLOT_SECONDS, text) for slot, text in enumerate(WORDS)]
    return ScriptedAudio(read(WORDS_FILE)[0], script)


def synthesize_session(rounds: int) -> ScriptedAudio:
    """Returns `rounds` rounds of one "na" utterance per label, in random order and all distinct."""
    rng = np.random.default_rng(0)
    segments, script = [np.zeros(RATE // 2, np.float32)], []
    for label in np.concatenate([rng.permutation(list(PROSODIES)) for _ in range(rounds)]):
        base_prosody = PROSODIES[label]
        prosody = replace(
            base_prosody,
            pitch_hz=tuple(
                base_prosody.pitch_hz
                * rng.normal(rng.normal(1, 0.04), 0.03, len(base_prosody.pitch_hz))
            ),
            syllable_seconds=base_prosody.syllable_seconds * rng.uniform(0.9, 1.15),
        )
        voice = synthesize_na(prosody, rng) * np.float32(rng.uniform(0.5, 1))
        script.append(((sum(map(len, segments)) + len(voice) / 2) / RATE, str(label)))
        segments += [voice, np.zeros(int(rng.uniform(0.6, 0.9) * RATE), np.float32)]
    samples = np.concatenate(segments)
    return ScriptedAudio(samples + 3e-4 * rng.standard_normal(len(samples), np.float32), script)
