"""Open-vocabulary decoding with a Whisper checkpoint instead of a trained recogniser."""

from collections.abc import Sequence

from yeanay import _core
from yeanay._core import MAX_TRANSCRIPTION_SECONDS, Error
from yeanay.asr.transcripts import Transcript
from yeanay.audio import Audio, read
from yeanay.audio.clips import format_clip_error
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress
from yeanay.base.text import summarize_names
from yeanay.transcription.transcriber import Transcriber


def check_language(transcriber: Transcriber | _core.Transcriber, language: str) -> None:
    if language not in (languages := transcriber.languages):
        raise Error(
            f"language must be one of the codes of {transcriber.name} "
            f"({summarize_names(languages, len(languages))}), got {language!r}"
        )


def transcribe_clips(
    transcriber: Transcriber, clips: Sequence[Audio], language: str = "en"
) -> list[Transcript]:
    """Returns one transcript per file or excerpt, without word times, computed on all cores.

    A transcript's `error` is set if its clip is unreadable or too long.
    """
    check_language(transcriber, language)

    def transcribe_clip(index: int) -> Transcript:
        try:
            samples, rate = read(clips[index], enough_seconds=MAX_TRANSCRIPTION_SECONDS)
            text = transcriber.transcribe(samples, rate, language)
        except Error as error:
            return Transcript(error=format_clip_error(error, clips[index], index))
        return Transcript(text, duration=len(samples) / rate)

    transcripts = map_in_threads(transcribe_clip, range(len(clips)))
    return list(track_progress(transcripts, "Listening", len(clips)))
