"""Synthetic speech: short phrases, confusable words and other words."""

import io
import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import soundfile
from huggingface_hub import hf_hub_download

from recipe import tts_prompts
from recipe.phones import convert_to_ipa
from recipe.recordings import Clips, Metadata, Recording, load_cached_corpus
from recipe.sources import Directories, load_corpus
from yeanay import _core
from yeanay.audio import Samples, demo_words
from yeanay.base.files import replace_atomically

# All three were trained on LibriVox or LJ Speech recordings, which are in the public domain.
_PIPER_VOICES = ("john", "kristin", "ljspeech")
_KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
_ESPEAK_ACCENTS = ("en-us", "en-us", "en-gb", "en-gb-x-rp", "en-029", "en-gb-scotland")
_ESPEAK_VARIANTS = """
    m1 m2 m3 m4 m5 m6 m7 f1 f2 f3 f4 f5 klatt klatt2 klatt3 croak whisper
"""
_DEMO_VOICE = "af_heart"  # one of those that are held out
# Kokoro's replacements for eSpeak's IPA symbols.
_KOKORO_SYMBOLS = {"dʒ": "ʤ", "tʃ": "ʧ", "eɪ": "A", "aɪ": "I", "aʊ": "W", "ɔɪ": "Y", "oʊ": "O"}
_KOKORO_SYMBOLS |= {"ɚ": "əɹ", "ɜː": "ɜɹ", "ɐ": "ə", "r": "ɹ"}


def _open_session(model: str | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def _convert_to_punctuated_ipa(texts: Sequence[str], voice: str) -> list[str]:
    """Returns IPA with commas and the final punctuation mark, which shape the intonation."""
    transcriptions = convert_to_ipa(texts, voice)
    return [
        ipa.replace("\n", ", ") + text[-1] for ipa, text in zip(transcriptions, texts, strict=True)
    ]


def synthesize_with_piper(texts: Sequence[str]) -> Clips:
    """Yields English `texts`, which must end in a punctuation mark, divided among the voices."""
    rng = np.random.default_rng(0)
    for voice_index, name in enumerate(_PIPER_VOICES):
        path = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        session = _open_session(hf_hub_download("rhasspy/piper-voices", path))
        settings = json.loads(
            Path(hf_hub_download("rhasspy/piper-voices", path + ".json")).read_text()
        )
        voice_texts = texts[voice_index :: len(_PIPER_VOICES)]
        for text, ipa in zip(
            voice_texts, _convert_to_punctuated_ipa(voice_texts, "en-us"), strict=True
        ):
            symbols = "^_" + "".join(symbol + "_" for symbol in ipa) + "$"
            ids = [
                symbol_id
                for symbol in symbols
                for symbol_id in settings["phoneme_id_map"].get(symbol, [])
            ]
            scales = rng.uniform([0.5, 0.95, 0.6], [0.85, 1.45, 1]).astype(np.float32)
            inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": scales}
            sound = session.run(None, inputs)[0].ravel()
            yield Metadata(text=text), _core.resample(sound, settings["audio"]["sample_rate"])


def synthesize_with_espeak(texts: Sequence[str], language: str) -> Clips:
    """Yields low-quality speech in many voices."""
    rng = np.random.default_rng(0)
    accents = _ESPEAK_ACCENTS if language == "en" else (language,)
    for text in texts:
        voice = f"{rng.choice(accents)}+{rng.choice(_ESPEAK_VARIANTS.split())}"
        options = ["-s", str(rng.integers(110, 190)), "-p", str(rng.integers(20, 90))]
        command = ["espeak-ng", "--stdout", "-v", voice, *options]
        wave = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
        sound, sample_rate = soundfile.read(io.BytesIO(wave), dtype="float32")
        yield Metadata(language=language, text=text), _core.resample(sound, sample_rate)


class Kokoro:
    """Kokoro TTS. A voice's first letter is its accent: a is American, b British and h Hindi."""

    def __init__(self, directories: Directories) -> None:
        voice_directory = directories.find_repository("kokoro") / "kokoro.js" / "voices"
        model = onnx.load(hf_hub_download(_KOKORO, "onnx/model.onnx"))
        speed = next(
            graph_input for graph_input in model.graph.input if graph_input.name == "speed"
        )
        speed.type.tensor_type.shape.dim[0].dim_param = "signs"  # one speed per symbol
        self._session = _open_session(model.SerializeToString())
        tokenizer = json.loads(Path(hf_hub_download(_KOKORO, "tokenizer.json")).read_text("utf-8"))
        self._ids = tokenizer["model"]["vocab"]
        self.styles = {
            path.stem: np.fromfile(path, np.float32).reshape(-1, 256)
            for path in sorted(voice_directory.glob("*.bin"))
        }

    def synthesize(self, ipa: str, voices: Sequence[str], rng: np.random.Generator) -> Samples:
        """Returns speech in the mean style of `voices`, at a randomly varying speed."""
        symbols = re.sub("|".join(_KOKORO_SYMBOLS), lambda match: _KOKORO_SYMBOLS[match[0]], ipa)
        ids = [0, *(self._ids[symbol] for symbol in symbols if symbol in self._ids), 0]
        style = np.mean([self.styles[name][len(ids) - 3] for name in voices], axis=0)
        speeds = rng.uniform(0.85, 1.15) * rng.lognormal(0, 0.1, len(ids))
        # Shorten the final silence, which costs as much as speech. The initial one contains the
        # first phone.
        speeds[0], speeds[-1] = 1, 2.5
        inputs = {"input_ids": [ids], "style": style[None], "speed": speeds.astype(np.float32)}
        return _core.resample(self._session.run(None, inputs)[0].ravel(), 24000)

    def synthesize_clips(
        self, texts: Sequence[str], language: str, accents: str, held_out: bool
    ) -> Clips:
        """Yields a clip of each text. Every third voice is reserved for `held_out` clips."""
        rng = np.random.default_rng(0)
        names = [name for index, name in enumerate(self.styles) if (index % 3 == 0) == held_out]
        for text, ipa in zip(
            texts, _convert_to_punctuated_ipa(texts, language.replace("en", "en-us")), strict=True
        ):
            accent = str(rng.choice(list(accents)))
            voices = rng.choice([name for name in names if name[0] == accent], 2 - held_out)
            if accent not in "ab" and rng.random() < 0.7:  # plain vowels, as most accents have
                ipa = ipa.replace("oʊ", "oː").replace("eɪ", "eː").replace("ð", "d")
            metadata = Metadata(language=language, text=text, held_out=held_out)
            yield metadata, self.synthesize(ipa, list(voices), rng)


def write_demo_words(directories: Directories, output_path: Path) -> None:
    """Writes the texts of `demo_words.WORDS` as Ogg Opus, one in each slot."""
    kokoro, rng = Kokoro(directories), np.random.default_rng(0)
    slots = np.zeros((len(demo_words.WORDS), int(demo_words.SLOT_SECONDS * _core.RATE)), np.float32)
    for slot, ipa in zip(
        slots, _convert_to_punctuated_ipa(list(demo_words.WORDS), "en-us"), strict=True
    ):
        sound = kokoro.synthesize(ipa, [_DEMO_VOICE], rng)
        slot[_core.RATE // 3 :][: len(sound)] = sound
    with replace_atomically(output_path) as temporary:
        soundfile.write(temporary, slots.ravel(), _core.RATE, "OPUS", format="OGG")


def load_synthetic_corpus(name: str, directories: Directories) -> list[Recording]:
    """Returns the corpus "piper", "espeak", "kokoro" or "kokoro-held-out"."""

    def synthesize_clips() -> Clips:
        sentences = [
            recording.metadata.text for recording in load_corpus("librispeech", directories)
        ]
        japanese = tts_prompts.list_japanese_texts()
        if name == "piper":
            yield from synthesize_with_piper(
                tts_prompts.sample_english_texts(3600, 0.4, sentences, seed=1)
            )
        elif name == "espeak":
            yield from synthesize_with_espeak(
                tts_prompts.sample_english_texts(600, 0.35, sentences, seed=2), "en"
            )
            yield from synthesize_with_espeak(tts_prompts.list_built_in_phrases("de") * 8, "de")
            yield from synthesize_with_espeak(japanese * 3, "ja")
        elif name == "kokoro-held-out":
            yield from Kokoro(directories).synthesize_clips(
                tts_prompts.list_tuning_texts(), "en", "aaabbh", True
            )
        else:
            kokoro = Kokoro(directories)
            short_texts = [word + mark for word in tts_prompts.ACCENTED_WORDS for mark in ".!"]
            yield from kokoro.synthesize_clips(short_texts, "en", "hhhhejz", held_out=False)
            yield from kokoro.synthesize_clips(
                tts_prompts.sample_english_texts(220, 0.7, sentences, 3), "en", "aabh", False
            )
            yield from kokoro.synthesize_clips(japanese[::2], "ja", "j", held_out=False)

    return load_cached_corpus(directories.work, name, synthesize_clips)
