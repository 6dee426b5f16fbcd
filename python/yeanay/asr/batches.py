"""Reads clips speaker by speaker, and computes the features that a recogniser scores."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from yeanay._core import RATE
from yeanay.asr.acoustic_model import Acoustics, Frames
from yeanay.asr.frontend import is_steady
from yeanay.asr.non_speech import find_utterances, remove_non_speech
from yeanay.asr.reader import ClipReader
from yeanay.asr.transcripts import Transcript
from yeanay.asr.words import join_words
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress

# Maps one speaker's clip indices and features to one transcript per clip.
TranscribeGroup = Callable[[list[int], list[Frames]], Iterable[Transcript]]


def process_speakers(
    acoustics: Acoustics,
    unit: str,
    reader: ClipReader,
    groups: list[list[int]],
    transcribe: TranscribeGroup,
    use_vad: bool = False,
) -> list[Transcript]:
    """Reads each group of clips and passes their features to `transcribe`.

    A clip gets an empty transcript instead if its level is constant, or, with `use_vad`, if the
    bundled model detects no speech in it. `use_vad` also removes the words in other sounds.
    """
    front_end = acoustics.front_end

    def process_group(group: list[int]) -> dict[int, Transcript]:
        speech_frames, durations, transcripts, utterances = {}, {}, {}, {}
        valid_indices = [index for index in group if index not in reader.errors]
        for index, samples, warp in reader.iter_with_warp(valid_indices, front_end.warper):
            durations[index] = len(samples) / RATE
            frames = front_end.compute_frames(samples, warp)
            utterances[index] = find_utterances(samples) if use_vad else []
            if not is_steady(frames.rows) and (not use_vad or utterances[index]):
                speech_frames[index] = frames
        if speech_frames:
            features = [
                *map(
                    acoustics.compute_features,
                    front_end.subtract_mean([*speech_frames.values()]),
                )
            ]
            transcripts = dict(
                zip(speech_frames, transcribe([*speech_frames], features), strict=True)
            )
        for index in speech_frames if use_vad else ():
            words = remove_non_speech(transcripts[index].words, utterances[index])
            transcripts[index] = join_words(words, unit)
        return {
            index: replace(transcripts.get(index, Transcript()), duration=duration)
            for index, duration in durations.items()
        }

    results: dict[int, Transcript] = {}
    for transcripts in track_progress(
        map_in_threads(process_group, groups), "Listening", len(groups)
    ):
        results |= transcripts
    results |= {index: Transcript(error=message) for index, message in reader.errors.items()}
    return [results[index] for index in range(len(results))]
