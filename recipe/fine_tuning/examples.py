"""Training examples for fine-tuning: transcribed recordings, and excerpts of their sentences."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recipe import phones
from recipe.acoustic_examples import Example
from recipe.fine_tuning.alignment import find_excerpts
from recipe.network import INPUT_DIM, compute_inputs, stack_frames
from recipe.recordings import SUBSAMPLING_FACTOR, Recording
from recipe.speech_labels import LABEL_FRAME_SAMPLES
from yeanay import _core
from yeanay.base.files import replace_atomically
from yeanay.training.tensors import Tensors

# Each source's weight in the training time. A ", cut" source has excerpts of a few words, and
# a ", short" source has the turns that are at most `_MAX_SHORT_TURN_WORDS` long.
SOURCE_WEIGHTS = {
    "bank-calls": 9,
    "bank-calls, short": 4,
    "bank-calls, cut": 3,
    "librispeech-125": 11,
    "librispeech-125, cut": 7,
    "librispeech-readers": 1.5,
    "common-voice-en-transcribed": 14,
    "common-voice-en-transcribed, cut": 8,
    "common-voice": 4,
    "common-voice, cut": 1.5,
    "kerstin": 0.7,
    "kerstin, cut": 0.4,
    "speechocean": 3,
    "speechocean, cut": 1,
    "children": 1.2,
    "children, cut": 0.5,
    "an4": 0.7,
    "cremad": 8,
    "cremad, cut": 1.5,
    "emodb": 1,
    "emodb, cut": 0.4,
    "banglaser": 1.5,
    "mesd": 0.7,
    "speech-commands-30": 15,
    "arabic-commands": 1,
    "audio-mnist": 0.6,
    "piper-sentences": 5.5,
    "espeak-sentences": 5,
}
CORPORA = [source for source in SOURCE_WEIGHTS if ", " not in source]
_MAX_FRAMES, _MAX_SHORT_TURN_WORDS = 500, 3
# eSpeak NG spells out or mispronounces these interjections. The replacements are in its notation.
_INTERJECTIONS = {
    "mhm|mm hmm|mm-hmm?": "[[mh'm]]",
    "hmm?": "[[h'm]]",
    "mmm?": "[['m]]",
    "uhm": "um",
    "yeah": "[[j'E]]",
}


def _respell_interjections(text: str) -> str:
    for pattern, phonemes in _INTERJECTIONS.items():
        text = re.sub(rf"\b({pattern})\b", phonemes, text)
    return text


def _iter_labels(recordings: list[Recording], tensors: Tensors) -> Iterator[dict[str, Any]]:
    """Yields each recording's "phones", and its "excerpts" as (start, end, phones)."""
    layers = _core.Layers(tensors, "words.phones", SUBSAMPLING_FACTOR * INPUT_DIM)
    last_layer = len(tensors["words.phones.dilations"]) - 1
    ipa_by_language = {
        language: phones.transcribe_to_ipa(
            {each.metadata.text for each in recordings if each.metadata.language == language}
            - {""},
            language,
            _respell_interjections if language == "en" else str,
        )
        for language in {recording.metadata.language for recording in recordings}
    }
    for recording in recordings:
        ipa = ipa_by_language[recording.metadata.language].get(recording.metadata.text, "")
        phone_ids, words = phones.parse_ipa(ipa), [*filter(phones.parse_ipa, ipa.split())]
        excerpts = []
        if phone_ids and len(words) > 1 and f"{recording.corpus}, cut" in SOURCE_WEIGHTS:
            logits = layers.run(stack_frames(compute_inputs(recording.samples)), [last_layer])
            excerpts = [
                (frames.start, frames.stop, phones.parse_ipa(" ".join(words[indices])))
                for frames, indices in find_excerpts(
                    recording, logits, [*map(phones.parse_ipa, words)]
                )
            ]
        yield {"phones": phone_ids, "excerpts": excerpts}


def make_example(source: str, recording: Recording, phone_ids: list[int] | None) -> Example:
    """Returns an example without distillation targets."""
    frame_count = -(-len(recording.speech) // SUBSAMPLING_FACTOR)
    return Example(source, recording, np.zeros((frame_count, 0), np.float16), phone_ids)


def build_examples(
    untrimmed: list[Recording], tensors: Tensors, work_directory: Path
) -> list[Example]:
    """Returns the examples of one corpus. `tensors` has the acoustic model that aligns them.

    A recording without a transcript trains only the speaker embedding, if its speaker is known.
    """
    recordings, corpus = [recording.trim() for recording in untrimmed], untrimmed[0].corpus
    cache_path = work_directory / f"{corpus}.phones.json"
    if not cache_path.exists():
        text = json.dumps(list(_iter_labels(recordings, tensors)))
        with replace_atomically(cache_path) as temporary:
            temporary.write_text(text)
    examples = []
    for recording, labels in zip(recordings, json.loads(cache_path.read_text()), strict=True):
        is_short = len(recording.metadata.text.split()) <= _MAX_SHORT_TURN_WORDS
        source = f"{corpus}, short" if is_short and f"{corpus}, short" in SOURCE_WEIGHTS else corpus
        example = make_example(source, recording, labels["phones"] or None)
        if (example.phones or recording.metadata.speaker) and len(example.targets) <= _MAX_FRAMES:
            examples.append(example)
        metadata = replace(recording.metadata, text="")
        for start, end, phone_ids in labels["excerpts"]:
            pcm = recording.pcm[start * LABEL_FRAME_SAMPLES : end * LABEL_FRAME_SAMPLES]
            excerpt = Recording(corpus, metadata, pcm, recording.speech[start:end])
            examples.append(make_example(f"{corpus}, cut", excerpt, phone_ids))
    return examples
