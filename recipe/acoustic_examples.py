"""Training examples for the acoustic model: full recordings, and short phrases cut from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from recipe import phones
from recipe.pseudo_labels import Targets, train_labeller
from recipe.recordings import ENCODER_FRAME_SAMPLES, SUBSAMPLING_FACTOR, Recording
from recipe.teacher import TeacherOutput

# Each source's percentage of the training time. Recorded single words cover only a few dozen texts,
# and a network trained on no other short utterances maps every short utterance to one of them. The
# ", cut" sources, which are phrases cut from sentences, prevent that.
SOURCE_WEIGHTS = {
    "librispeech": 13,
    "common-voice-en": 22,
    "common-voice": 5,
    "children": 4,
    "an4": 2,
    "cremad": 7,
    "emodb": 1,
    "banglaser": 1,
    "mesd": 0.7,
    "speech-commands": 9,
    "arabic-commands": 2,
    "piper": 4,
    "espeak": 0.8,
    "kokoro": 1.3,
    "librispeech, cut": 6,
    "common-voice-en, cut": 11,
    "common-voice, cut": 3,
    "children, cut": 1.5,
    "an4, cut": 1,
    "cremad, cut": 1,
    "emodb, cut": 0.2,
    "banglaser, cut": 0.3,
}
CORPORA = [source for source in SOURCE_WEIGHTS if not source.endswith(", cut")]
_MAX_FRAMES = 500
_PHRASE_PHONE_COUNTS, _MAX_PHRASE_FRAMES = range(2, 10), 30
_RETAINED_PHRASE_FRACTION = 0.7  # the most confidently labelled
_PAUSE_DROP_DB, _MIN_PAUSE_FRAMES = 20, 2


@dataclass(frozen=True)
class Example:
    source: str
    recording: Recording
    targets: Targets  # one row per encoder frame, and no columns without a teacher
    phones: list[int] | None  # None if unknown


def _transcribe_recordings(teacher_outputs: Sequence[TeacherOutput]) -> list[list[int]]:
    """Returns each recording's phone IDs, which are empty if its text cannot be transcribed."""
    metadata_list = [output.recording.metadata for output in teacher_outputs]
    transcriptions = {
        language: phones.transcribe(
            [
                metadata.text
                for metadata in metadata_list
                if metadata.language == language and metadata.text
            ],
            language,
        )
        for language in {metadata.language for metadata in metadata_list}
    }
    return [transcriptions[metadata.language].get(metadata.text, []) for metadata in metadata_list]


def collapse_ctc_path(path: NDArray[np.int64]) -> list[int]:
    return [phone for phone, _ in groupby(path[path > 0].tolist())]


def _find_pauses(recording: Recording, path: NDArray[np.int64]) -> list[range]:
    """Returns the runs of encoder frames that are quiet and blank in the CTC `path`."""
    power = np.square(recording.samples.reshape(-1, ENCODER_FRAME_SAMPLES)).sum(axis=1)
    is_quiet = power * 10 ** (_PAUSE_DROP_DB / 10) < ndimage.maximum_filter1d(power, 21)
    is_quiet |= ~recording.speech.reshape(-1, SUBSAMPLING_FACTOR).any(axis=1)
    runs = ndimage.find_objects(ndimage.label(is_quiet & (path == 0))[0])
    return [
        range(run.start, run.stop) for (run,) in runs if run.stop - run.start >= _MIN_PAUSE_FRAMES
    ]


def _iter_phrases(
    full_example: Example, path: NDArray[np.int64], log_probabilities: NDArray[np.float32]
) -> Iterator[tuple[float, Example]]:
    """Yields each short span between two pauses, with its path's log probability per phone."""
    recording = full_example.recording
    for before, after in combinations(_find_pauses(recording, path), 2):
        phone_ids = collapse_ctc_path(path[before.stop : after.start])
        if (
            len(phone_ids) not in _PHRASE_PHONE_COUNTS
            or after.start - before.stop > _MAX_PHRASE_FRAMES
        ):
            continue
        start, end = max(before.start + 1, before.stop - 5), min(after.stop - 1, after.start + 5)
        speech = np.zeros((end - start, SUBSAMPLING_FACTOR), bool)
        speech[before.stop - start : after.start - start] = True
        excerpt = replace(
            recording,
            metadata=replace(recording.metadata, text=""),
            pcm=recording.pcm[start * ENCODER_FRAME_SAMPLES : end * ENCODER_FRAME_SAMPLES],
            speech=speech.ravel(),
        )
        example = Example(
            f"{full_example.source}, cut", excerpt, full_example.targets[start:end], phone_ids
        )
        yield float(log_probabilities[start:end].sum() / len(phone_ids)), example


def build_examples(
    teacher_outputs: Sequence[TeacherOutput], labeller_steps: int, work_directory: Path
) -> list[Example]:
    """Returns the examples. Recordings without a transcript get model-labelled phones."""
    transcripts = _transcribe_recordings(teacher_outputs)
    # Corpora with few distinct texts add little to the labeller's training.
    varied_corpora = ("librispeech", "common-voice-en", "common-voice", "children", "piper")
    transcribed = [
        (output.targets, phone_ids)
        for output, phone_ids in zip(teacher_outputs, transcripts, strict=True)
        if phone_ids
        and output.recording.corpus in varied_corpora
        and not output.recording.metadata.held_out
    ]
    labeller = train_labeller(transcribed, labeller_steps, work_directory / "labeller.pt")
    examples, phrases = list[Example](), list[tuple[float, Example]]()
    for output, phone_ids in zip(teacher_outputs, transcripts, strict=True):
        path, log_probabilities = labeller.decode_best_path(output.targets)
        full_example = Example(
            output.recording.corpus,
            output.recording,
            output.targets,
            phone_ids or collapse_ctc_path(path),
        )
        if full_example.phones and len(path) <= _MAX_FRAMES:
            examples.append(full_example)
        if f"{full_example.source}, cut" in SOURCE_WEIGHTS:
            phrases += _iter_phrases(full_example, path, log_probabilities)
    phrases.sort(key=lambda phrase: -phrase[0])
    return examples + [
        example for _, example in phrases[: int(_RETAINED_PHRASE_FRACTION * len(phrases))]
    ]
