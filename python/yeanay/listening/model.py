"""`Model` and `Stream`. They share a module because each has methods that return the other."""

import functools
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yeanay import _core
from yeanay._core import Error
from yeanay.audio import Audio, Samples, Source, read
from yeanay.audio.arrays import validate_sample_rate
from yeanay.audio.clips import add_clip_context, describe_clip
from yeanay.base.validation import FilePath, as_path, check_type
from yeanay.listening.arguments import (
    Rule,
    to_core_phrases,
    to_core_rule,
    to_core_speaker,
    validate_threshold,
)
from yeanay.listening.event import Event, to_event
from yeanay.listening.labeled_clips import (
    Clip,
    pair_clips_with_labels,
    validate_label,
    validate_speaker_name,
)
from yeanay.listening.playback import open_sources
from yeanay.listening.stream_base import StreamBase
from yeanay.transcription.transcriber import Transcriber

BUNDLED = Path(__file__).parents[1] / "bundled.yeanay"


class ConflictWarning(UserWarning):
    """A lesson's label contradicts a phrase or an earlier lesson. The lesson is still applied."""


def load(
    path: FilePath | None = None,
    language: str | None = None,
    transcriber: Transcriber | FilePath | None = None,
) -> "Model":
    """Loads a model.

    Args:
        path: A file written by `Model.save`. None loads the bundled model, whose labels are
            "positive", "negative" and "neutral".
        language: A code as in `Model.with_language`, to replace the model's phrases with the
            built-in phrases of that language. With None a saved model keeps its language and
            phrases, and the bundled model has the English ones.
        transcriber: A `Transcriber`, or its hub name or directory; see `Model.with_transcriber`.

    Returns:
        The model.

    Raises:
        Error: If the file is unreadable or is not a valid model, or `language` or
            `transcriber` is unsupported.
    """
    model = _load_bundled() if path is None else Model(_core.Model.load(as_path(path)))
    if transcriber is not None:
        model = model.with_transcriber(transcriber)
    return model if language is None else model.with_language(language)


@functools.cache
def _load_bundled() -> "Model":
    return load(BUNDLED)


class Model:
    """A classifier of spoken feedback, from phrases, tone (prosody) and speaker identity.

    A model is immutable, so any number of threads may share it. Methods that change it, such as
    `teach`, return a new model. It can be pickled. Create one with `yeanay.load` or
    `yeanay.train`, not with the constructor.
    """

    def __init__(self, native: _core.Model) -> None:
        if not isinstance(native, _core.Model):
            raise Error(
                f"cannot construct a Model from {type(native).__name__}; "
                "use yeanay.load(path) or yeanay.train"
            )
        self._native = native

    @staticmethod
    def from_bytes(contents: bytes) -> "Model":
        """Deserialises a model.

        Args:
            contents: The result of `to_bytes`, or the contents of a model file.

        Returns:
            The model.

        Raises:
            Error: If `contents` is not a valid model.
        """
        check_type(
            contents, bytes | bytearray | memoryview, "contents", "bytes from Model.to_bytes"
        )
        return Model(_core.Model.from_bytes(bytes(contents)))

    def to_bytes(self) -> bytes:
        """Serialises the model.

        Returns:
            The bytes that `save` would write.
        """
        return self._native.to_bytes()

    def save(self, path: FilePath) -> None:
        """Writes the model atomically: if this fails, an existing file is unchanged.

        A model that stores a speaker embedding is personal data, so its file is readable only by
        its owner. Temporary files that a killed `save` left in the directory are deleted.

        Args:
            path: The file to write or replace.

        Raises:
            Error: If the file cannot be written.
        """
        self._native.save(as_path(path))

    def __reduce__(self) -> tuple[Any, ...]:
        if self.transcriber is None:
            return Model.from_bytes, (self.to_bytes(),)
        return Model.with_transcriber, (self.with_transcriber(None), self.transcriber)

    def __repr__(self) -> str:
        return f"<yeanay.Model: {self.preset} preset, labels {self.labels}, {self.lessons} lessons>"

    @property
    def preset(self) -> str:
        """The architecture of the tone classifier: "default" or "paper"."""
        return self._native.preset

    @property
    def labels(self) -> list[str]:
        """The labels that the model can assign. Only "positive" and "negative" give rewards."""
        return self._native.labels

    @property
    def threshold(self) -> float:
        """The default confidence below which a label is "unsure"."""
        return round(self._native.threshold, 6)

    @property
    def overheard_threshold(self) -> float:
        """The probability that the tone must also reach for unprompted feedback without words.

        It applies in `listen`, and in a stream outside a response window.
        """
        return round(self._native.overheard_threshold, 6)

    @property
    def lessons(self) -> int:
        """The number of labelled utterances that the model has been taught."""
        return self._native.lessons

    @property
    def trained_on(self) -> dict[str, list[str]]:
        """The training corpora of each fixed component. Files of format 1 do not record them."""
        return self._native.trained_on

    @property
    def phrases(self) -> dict[str, list[str]]:
        """The phrases that the model detects, by label, without their IPA."""
        return self._native.phrases

    def with_phrases(self, phrases: Mapping[str, Iterable[str]]) -> "Model":
        """Replaces the phrases. No training is needed.

        Args:
            phrases: The phrases of each label, or `{}` to classify by tone alone. A phrase is
                English text, or any text followed by its IPA between slashes: "nein /naɪn/".
                With a transcriber, no language needs IPA. A new label is added to the model.

        Returns:
            A new model.

        Raises:
            Error: If a label or phrase is invalid, two labels share a pronunciation, or the model
                has no acoustic model (it is from `yeanay.train` or of format 1).
        """
        return Model(self._native.with_phrases(to_core_phrases(phrases)))

    def with_language(self, language: str) -> "Model":
        """Replaces the phrases with the built-in phrases of a language.

        Args:
            language: "en", "de", "es", "fr", "ja" or "zh". With a transcriber it may be any of the
                transcriber's languages; the others have no built-in phrases.

        Returns:
            A new model.

        Raises:
            Error: If `language` is unsupported, or the model has no acoustic model.
        """
        if not (isinstance(language, str) and language.isascii()):
            raise Error(f"language must be a code such as 'de', not {language!r}")
        return Model(self._native.with_language(language))

    @property
    def language(self) -> str | None:
        """The code of the model's language, or None if the model has no acoustic model."""
        return self._native.language or None

    def with_transcriber(self, transcriber: Transcriber | FilePath | None) -> "Model":
        """Adds a transcriber, so that feedback is understood in whole sentences.

        Each utterance is then transcribed, and its text is classified and searched for the user's
        phrases. `save` does not store the transcriber.

        Args:
            transcriber: A `Transcriber`, or its hub name or directory. None removes it.

        Returns:
            A new model.

        Raises:
            Error: If the transcriber cannot be loaded or lacks the model's language, or the model
                has no acoustic model.
        """
        if transcriber is not None and not isinstance(transcriber, Transcriber):
            transcriber = Transcriber(transcriber)
        return Model(self._native.with_transcriber(transcriber._native if transcriber else None))

    @property
    def transcriber(self) -> Transcriber | None:
        """The model's transcriber, if it has one."""
        native = self._native.transcriber
        return None if native is None else Transcriber._from_native(native)

    def classify_text(self, text: str, threshold: float | None = None) -> Event:
        """Classifies words from another speech recogniser. It needs no transcriber.

        Args:
            text: One utterance in the model's language, of at most 4,095 bytes of UTF-8.
            threshold: As in `listen`.

        Returns:
            An event without times, tone or speaker. Its reward ignores who is enrolled, and it
            cannot be taught.

        Raises:
            Error: If `text` is not a string or is too long, or the model has no phrases.
        """
        check_type(text, str, "text", "a string")
        encoded = text.encode(errors="replace")
        return to_event(self._native.classify_text(encoded, validate_threshold(threshold)))

    @property
    def speakers(self) -> list[str]:
        """The names of the enrolled speakers. Speaker identification is not authentication."""
        return self._native.speakers

    def forget(self, speaker: str) -> "Model":
        """Removes an enrolled speaker's embedding and lessons.

        If lessons taught without a name may include this voice, they are all removed too.

        Args:
            speaker: A name in `speakers`, in any letter case.

        Returns:
            A new model.

        Raises:
            Error: If `speaker` is not enrolled.
        """
        return Model(self._native.forget(validate_speaker_name(speaker)))

    def stream(
        self,
        rate: float,
        threshold: float | None = None,
        real_time: bool = False,
        *,
        stop_threshold: float | None = None,
        playback_channel: int | None = None,
    ) -> "Stream":
        """Creates a stream that classifies live audio with this model.

        Args:
            rate: The sample rate in Hz, from 8000 to 192000.
            threshold: As in `listen`.
            real_time: As in `Stream`.
            stop_threshold: As in `listen`.
            playback_channel: As in `listen`, for the chunks that are pushed.

        Returns:
            A new stream, at time 0.

        Raises:
            Error: If an argument is out of range.
        """
        return Stream(
            self,
            rate,
            threshold,
            real_time,
            stop_threshold=stop_threshold,
            playback_channel=playback_channel,
        )

    def listen(
        self,
        audio: Audio,
        rate: float | None = None,
        threshold: float | None = None,
        *,
        playback: Audio | None = None,
        playback_rate: float | None = None,
        playback_channel: int | None = None,
        stop_threshold: float | None = None,
    ) -> list[Event]:
        """Detects and classifies every utterance in a recording.

        Args:
            audio: A path, an `Excerpt`, a source from `yeanay.audio`, or an array of shape
                (samples,) or (samples, channels).
            rate: The sample rate of an array, in Hz. A file's rate is read from the file.
            threshold: The confidence, from 0 to 1, below which a label is "unsure". None uses the
                model's `threshold`.
            playback: What the robot's loudspeaker was sent, from the start of `audio`, so that its
                echo is cancelled. It takes the same forms as `audio`, and may have any duration.
            playback_rate: The sample rate of a `playback` array in Hz. None is that of `audio`.
            playback_channel: The channel of `audio` that is the playback, counted from 1.
            stop_threshold: The value, from 0 to 1, that an event's `stop_probability` must exceed
                for `is_stop`. None uses 0.5.

        Returns:
            One event for each utterance, in time order.

        Raises:
            Error: If the audio is unreadable or invalid, or an argument is out of range.
        """
        sources = open_sources(audio, rate, playback, playback_rate, playback_channel)
        return list(self._iter_events(*sources, threshold, stop_threshold, early_stop=False))

    def events(
        self,
        audio: Audio,
        rate: float | None = None,
        threshold: float | None = None,
        *,
        playback: Audio | None = None,
        playback_rate: float | None = None,
        playback_channel: int | None = None,
        stop_threshold: float | None = None,
    ) -> Iterator[Event]:
        """Like `listen`, but lazy, so that long or live audio needs little memory.

        Args:
            audio: As in `listen`.
            rate: As in `listen`.
            threshold: As in `listen`.
            playback: As in `listen`.
            playback_rate: As in `listen`.
            playback_channel: As in `listen`.
            stop_threshold: As in `listen`.

        Yields:
            Each event, once its utterance has ended. From a microphone or a pipe, also each early
            stop; see `Stream.early_stop`.

        Raises:
            Error: As in `listen`. The events from before a read error are yielded first.
        """
        sources = open_sources(audio, rate, playback, playback_rate, playback_channel)
        is_open_ended = isinstance(audio, Source) and (audio.is_live or audio.seconds is None)
        yield from self._iter_events(*sources, threshold, stop_threshold, is_open_ended)

    def _iter_events(
        self,
        source: Source,
        playback: Source | None,
        threshold: float | None,
        stop_threshold: float | None,
        early_stop: bool,
    ) -> Iterator[Event]:
        stream = self.stream(source.rate, threshold, source.is_live, stop_threshold=stop_threshold)
        stream.early_stop = early_stop
        for events in stream.follow(source, playback):
            yield from events

    def classify(
        self, audio: Clip, rate: float | None = None, threshold: float | None = None
    ) -> Event:
        """Classifies a clip as a single utterance, or reclassifies an event with this model.

        Args:
            audio: Up to 10 minutes of audio as in `listen`, or an `Event`.
            rate: As in `listen`.
            threshold: As in `listen`.

        Returns:
            One event. Its label is "silence" if the clip contains no speech.

        Raises:
            Error: As in `listen`. Also if the clip is too long, or the event is from a model with
                another preset or seed.
        """
        threshold = validate_threshold(threshold)
        if isinstance(audio, Event):
            if not audio.is_final:
                return audio
            if audio.transcript and not len(audio.description.values):
                return self.classify_text(audio.transcript, threshold)
            return to_event(
                self._native.reclassify(
                    audio.start,
                    audio.end,
                    audio.description,
                    audio.transcript,
                    audio.stop_probability,
                    threshold,
                )
            )
        return to_event(self._native.classify(*_read_clip(audio, rate), threshold))

    def teach(
        self,
        clips: Iterable[Clip],
        labels: Iterable[str],
        rate: float | None = None,
        rule: Rule = "ridge",
        speaker: str | None = None,
    ) -> "Model":
        """Adapts the model to the tone and words of labelled utterances, called lessons.

        Args:
            clips: The utterances. Each is an `Event`, or audio as in `classify`.
            labels: One label for each clip, in any letter case. A new label is added to the
                model, unless it is one typing error away from an existing label.
            rate: The sample rate of the clips that are arrays, in Hz.
            rule: The learning rule for tone: "ridge" (ridge regression) or "momentum" (the online
                gradient rule of Philippsen et al.). The paper preset always uses "momentum".
            speaker: The speaker of the clips. A new name is enrolled. With None, the lessons
                apply to all speakers if none is enrolled, and otherwise to the speaker identified
                in each clip.

        Returns:
            A new model. It stores no audio.

        Warns:
            ConflictWarning: If a label contradicts a phrase or an earlier lesson.

        Raises:
            Error: If `clips` and `labels` differ in length, a label or name is invalid, a clip is
                unreadable or has no speech, or the model would exceed 64 labels or 16 speakers.
                Also if `speaker` is None, speakers are enrolled, and a clip matches none of them.
        """
        model, conflicts = apply_lessons(self, clips, labels, rate, rule, speaker)
        _warn_of_conflicts(conflicts)
        return model

    def outputs(
        self, audio: Audio, rate: float | None = None
    ) -> tuple[NDArray[np.float64], dict[str, NDArray[np.float32]]]:
        """Computes the model's outputs for every 20 ms frame, for plotting.

        Args:
            audio: Up to 10 minutes of audio as in `listen`.
            rate: As in `listen`.

        Returns:
            (times, curves). `times` holds the frame centres in seconds. `curves["speech"]` is the
            speech probability from voice activity detection. Each label also has a curve, which
            is NaN between utterances. With the default preset it is the label's probability if
            the utterance ended at that frame, and with the paper preset its output neuron.

        Raises:
            Error: If the audio is unreadable, invalid or too long.
        """
        names, rows = self._native.outputs(*_read_clip(audio, rate))
        names = ["speech", *("speech (label)" if name == "speech" else name for name in names)]
        boundaries = _core.step_seconds(np.arange(len(rows) + 1))
        return (boundaries[1:] + boundaries[:-1]) / 2, dict(zip(names, rows.T, strict=True))


class Stream(StreamBase):
    """Detects and classifies utterances in one source of audio, chunk by chunk.

    The events do not depend on how the audio is split into chunks. Only one thread at a time may
    call `push`, `skip` and `finish`. Any thread may use the other members meanwhile.

    Args:
        model: The initial model. `use` and `teach` replace it.
        rate: The sample rate in Hz, from 8000 to 192000.
        threshold: The confidence, from 0 to 1, below which a label is "unsure". None uses the
            model's `threshold`.
        real_time: How a transcriber runs. With False, `push` waits for each transcript. With True
            it never waits: a worker thread transcribes, and an event comes with a later `push`.
            If four utterances are already waiting, the next is classified without a transcript;
            see `overload_count`.
        stop_threshold: The initial `stop_threshold`.
        playback_channel: The initial `playback_channel`.

    Raises:
        Error: If `model` is not a `Model`, or another argument is out of range.
    """

    def __init__(
        self,
        model: Model,
        rate: float,
        threshold: float | None = None,
        real_time: bool = False,
        *,
        stop_threshold: float | None = None,
        playback_channel: int | None = None,
    ) -> None:
        native = _core.Stream(_to_core_model(model), validate_sample_rate(rate), bool(real_time))
        super().__init__(native, threshold)
        self.stop_threshold, self.playback_channel = stop_threshold, playback_channel

    def teach(
        self, event: Event, label: str, rule: Rule = "ridge", speaker: str | None = None
    ) -> None:
        """Adapts the stream's model to one utterance, with effect from the next utterance.

        Args:
            event: The utterance. An early stop teaches nothing.
            label: Its correct label. A new label is added to the model.
            rule: As in `Model.teach`.
            speaker: As in `Model.teach`.

        Warns:
            ConflictWarning: As in `Model.teach`.

        Raises:
            Error: As in `Model.teach`, or if `event` is not an `Event`.
        """
        _warn_of_conflicts(self.apply_lesson(event, label, rule, speaker))

    def apply_lesson(
        self, event: Event, label: str, rule: Rule = "ridge", speaker: str | None = None
    ) -> list[str]:
        """Like `teach`, but returns any conflicts instead of issuing a warning.

        Args:
            event: As in `teach`.
            label: As in `teach`.
            rule: As in `teach`.
            speaker: As in `teach`.

        Returns:
            A message for each conflict.

        Raises:
            Error: As in `teach`.
        """
        if not isinstance(event, Event):
            raise Error(f"event must be an Event, not {type(event).__name__}")
        if not event.is_final:
            return []
        identified_speaker = event.speaker or ""
        return self._native.teach(
            event.description,
            validate_label(label),
            identified_speaker,
            to_core_rule(rule),
            to_core_speaker(speaker),
        )

    def use(self, model: Model) -> None:
        """Replaces the stream's model, with effect from the next utterance.

        Args:
            model: Any model. Voice activity detection continues with the initial model's network.

        Raises:
            Error: If `model` is not a `Model`.
        """
        self._native.use(_to_core_model(model))

    def model(self) -> Model:
        """Takes a snapshot of the stream's model.

        Returns:
            The current model, including every lesson from `teach` so far.
        """
        return Model(self._native.model())


def apply_lessons(
    model: Model,
    clips: Iterable[Clip],
    labels: Iterable[str],
    rate: float | None = None,
    rule: Rule = "ridge",
    speaker: str | None = None,
) -> tuple[Model, list[str]]:
    """Like `Model.teach`, but returns the conflicts' messages instead of issuing warnings."""
    lessons = []
    for index, (clip, label) in enumerate(zip(*pair_clips_with_labels(clips, labels), strict=True)):
        if isinstance(clip, Event):
            event = clip
        else:
            with add_clip_context(clip, index):
                event = to_event(model._native.classify(*_read_clip(clip, rate), None))
        if not event.is_final:
            continue
        if event.label == "silence":
            raise Error(f"{describe_clip(clip, index)} has no speech in it, so it cannot be taught")
        if speaker is None:
            check_speaker_enrolled(model, event, describe_clip(clip, index))
        lessons.append((event.description, label, event.speaker or ""))
    native = model._native.teach(lessons, to_core_rule(rule), to_core_speaker(speaker))
    return Model(native), native.conflicts


def _warn_of_conflicts(conflicts: list[str]) -> None:
    if conflicts:
        remainder = [f"There are {len(conflicts) - 3} more conflicts."] if conflicts[3:] else []
        warnings.warn(" ".join(conflicts[:3] + remainder), ConflictWarning, stacklevel=3)


def check_speaker_enrolled(model: Model, event: Event, clip_name: str) -> None:
    """Raises if `model` has enrolled speakers and `event` matches none of them."""
    enrolled = model.speakers
    if enrolled and event.speaker not in enrolled and model.classify(event).speaker is None:
        raise Error(
            f"{clip_name} matches no enrolled speaker ({', '.join(enrolled)}); name its speaker"
        )


def _read_clip(audio: Audio, rate: float | None) -> tuple[Samples, int]:
    """Stops reading once the clip is over the length limit, since the core then rejects it."""
    return read(audio, rate, enough_seconds=_core.MAX_CLIP_SECONDS)


def _to_core_model(model: Model) -> _core.Model:
    if not isinstance(model, Model):
        raise Error(f"model must be a Model, not {type(model).__name__}; see yeanay.load")
    return model._native
