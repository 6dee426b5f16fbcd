"""Speech to text with Whisper, in the C++ core."""

import os
import shutil
from typing import Any

from yeanay import _core
from yeanay.audio import Audio, read
from yeanay.base.files import make_directory, replace_atomically
from yeanay.base.validation import FilePath, as_path, check_type
from yeanay.transcription.checkpoint import CONVERTED_FILES


class Transcriber:
    """Transcribes speech with a Whisper checkpoint. Any number of threads may share one.

    The first use of a checkpoint converts it into the user's cache directory, which takes some
    seconds. Later uses map the converted files into memory, and need no network.

    Args:
        source: A name on the Hugging Face hub, such as "openai/whisper-tiny", which needs the
            `hub` extra; a directory with such a checkpoint; or a directory that `export` wrote.

    Raises:
        Error: The checkpoint is missing, corrupt or unsupported.
    """

    def __init__(self, source: FilePath) -> None:
        check_type(source, str | os.PathLike, "transcriber", "a hub name or a directory")
        from yeanay.transcription.store import open_transcriber  # slow to import

        self._native = open_transcriber(source)

    @classmethod
    def _from_native(cls, native: _core.Transcriber) -> "Transcriber":
        transcriber = cls.__new__(cls)
        transcriber._native = native
        return transcriber

    def __reduce__(self) -> tuple[Any, ...]:
        return Transcriber, (self._native.directory,)

    def __repr__(self) -> str:
        return f"<yeanay.Transcriber: {self.name}>"

    @property
    def name(self) -> str:
        """The name of the checkpoint."""
        return self._native.name

    @property
    def languages(self) -> list[str]:
        """The language codes that the checkpoint supports."""
        return self._native.languages

    def transcribe(self, audio: Audio, rate: float | None = None, language: str = "en") -> str:
        """Returns the words in a recording, or an empty string if it has no speech.

        Args:
            audio: A path, an `Excerpt` or an array, of at most an hour. Audio longer than 30 s is
                split at pauses.
            rate: The sample rate of an array, in Hz.
            language: The code of the spoken language; one of `languages`.

        Raises:
            Error: The audio is unreadable or too long, or the language is unsupported.
        """
        check_type(language, str, "language", "a code such as 'de'")
        samples, sample_rate = read(audio, rate, enough_seconds=_core.MAX_TRANSCRIPTION_SECONDS)
        return self._native.transcribe(samples, sample_rate, language.encode(errors="replace"))

    def export(self, directory: FilePath) -> None:
        """Writes the converted files to a directory, from which C++ and C can load them.

        Args:
            directory: It is created if necessary.
        """
        output_directory = as_path(directory)
        make_directory(output_directory)
        for name in CONVERTED_FILES:
            with replace_atomically(output_directory / name) as temporary:
                shutil.copyfile(self._native.directory / name, temporary)
