"""Labelled natural feedback: turns of real bank calls, and synthetic speech of sentences."""

import json
import re
import subprocess
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recipe.bank_calls import iter_transcribed_turns
from yeanay import _core
from yeanay.audio import Excerpt, Samples

BANK_CALLS = "cricketclub/gridspace-stanford-harper-valley"
_POSITIVE = r"yes|yeah|yep|yup|correct|perfect|mhm|mm hmm|uh huh|exactly|great|awesome|that's right"
_NEGATIVE = r"no|nope|nah"
_KEYWORD = re.compile(
    rf"\b({_POSITIVE}|{_NEGATIVE}|thanks?|good|right|wrong|nice|sure|fine|excellent|wonderful)\b"
)


@dataclass(frozen=True)
class Turn:
    audio: Excerpt
    text: str
    label: str  # positive, negative, none, or noise for a turn without words
    speaker: int
    seconds: float


def _label_turn(text: str) -> str | None:
    """Feedback is a turn of feedback words alone. Other turns with such a word have no label."""
    if text.startswith("["):
        return "noise"
    for label, words in (("positive", _POSITIVE), ("negative", _NEGATIVE)):
        if re.fullmatch(rf"((okay|uh|um|oh) )?({words})( ({words}))*( thank you| thanks)?", text):
            return label
    return None if _KEYWORD.search(text) else "none"


def list_bank_turns(repository: Path, is_test: bool) -> Iterator[Turn]:
    """Yields the labelled turns of the test speakers (ids divisible by 3), or of the others."""
    for turn in iter_transcribed_turns(repository, is_test):
        if (label := _label_turn(turn.text)) and re.fullmatch(r"[a-z' ]+|\[\w+\]", turn.text):
            yield Turn(turn.audio, turn.text, label, turn.speaker, turn.seconds)


def trim_word(samples: Samples) -> Samples | None:
    """Returns a word down to 30 dB below its peak, or None if noise hides its ends."""
    power = np.convolve(np.square(samples), np.full(160, 1 / 160), "same")
    loud = np.flatnonzero(power > power.max() / 1000)
    is_clean = loud[-1] - loud[0] < 0.7 * _core.RATE and np.diff(loud).max() < 0.08 * _core.RATE
    word = samples[loud[0] : loud[-1]] * np.float32(0.1 / np.sqrt(power.max()))
    return word if is_clean and len(word) > 0.2 * _core.RATE else None


def read_sentences(path: Path, language: str | None = None) -> list[tuple[str, str]]:
    """Returns the (text, label) pairs of a sentence file, or of one language's table in it."""
    tables = tomllib.loads(path.read_text("utf-8"))
    return [
        (text.strip(), label)
        for label, texts in (tables[language] if language else tables).items()
        for text in re.split(r"[|\n]", texts)
        if text.strip()
    ]


class PiperVoice:
    """An English voice of Piper, with phonemes from eSpeak NG."""

    def __init__(self, name: str) -> None:
        import onnxruntime
        from huggingface_hub import hf_hub_download

        locale, quality = ("en_GB", "high") if name == "cori" else ("en_US", "medium")
        stem = f"en/{locale}/{name}/{quality}/{locale}-{name}-{quality}.onnx"
        model, config = (
            hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json")
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        onnxruntime.set_seed(0)
        self._session = onnxruntime.InferenceSession(model, options)
        self._config = json.loads(Path(config).read_bytes())

    def synthesize(self, text: str) -> Samples:
        """Returns 16 kHz speech."""
        clauses = []
        for words, punctuation in re.findall(r"([^,.!?]+)([,.!?]?)", text):
            command = ["espeak-ng", "-q", "--ipa", "-v", self._config["espeak"]["voice"]]
            ipa = subprocess.check_output(command, input=words, text=True)
            clauses.append(" ".join(ipa.split()) + punctuation)
        ids = self._config["phoneme_id_map"]
        symbols = "^_" + "".join(f"{s}_" for s in " ".join(clauses) if s in ids) + "$"
        scales = [
            self._config["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")
        ]
        inputs = {
            "input": np.array([[ids[symbol][0] for symbol in symbols]], np.int64),
            "input_lengths": np.array([len(symbols)], np.int64),
            "scales": np.array(scales, np.float32),
        }
        samples = self._session.run(None, inputs)[0].ravel()
        return _core.resample(samples, self._config["audio"]["sample_rate"])


def synthesize_cached(voice_name: str, texts: list[str], cache_directory: Path) -> list[Samples]:
    """Returns the voice's speech of each text, and synthesises only what the cache lacks."""
    path = cache_directory / f"piper-{voice_name}.npz"
    clips = dict(np.load(path)) if path.exists() else {}
    if missing := [text for text in texts if text not in clips]:
        voice = PiperVoice(voice_name)
        clips |= {text: voice.synthesize(text) for text in missing}
        cache_directory.mkdir(parents=True, exist_ok=True)
        np.savez(path, **clips)
    return [clips[text] for text in texts]
