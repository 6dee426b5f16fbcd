"""The protocol between the page and the server, independent of the WebSocket that carries it.

A request is {"id", "action", ...arguments}. Its reply is {"id", "result"} or {"id", "error"}.
The reply to a lesson that conflicts with a phrase or an earlier lesson also has a "warning".
Binary messages are little-endian float32 audio: the microphone's samples, interleaved with those of
the page's playback if "open microphone" had "has_playback". They produce {"notification", "result"}
messages, where "notification" is "curves", "event", "guess", "recording", "training" or "error".
"""

import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from yeanay._core import Error
from yeanay.audio import Samples
from yeanay.audio.arrays import to_mono
from yeanay.listening.event import Event
from yeanay.listening.model import Model, Stream, load
from yeanay.studio import phrase_editor, uploads
from yeanay.studio.curves import StreamingCurves
from yeanay.studio.response_segmenter import AudioHistory, ResponseSegmenter
from yeanay.studio.robot_training import RobotTraining
from yeanay.studio.speaker_registry import SpeakerRegistry
from yeanay.studio.study_directory import StudyDirectory

Message = dict[str, Any]
# Receives each audio chunk with the events that it completed, and yields notifications.
AudioConsumer = Callable[[Samples, list[Event]], Iterator[Message]]

_MAX_LIVE_EVENTS = 200  # the latest microphone events, which can still be corrected
_RESPONSE_WINDOW_SECONDS = 3600  # the maximum that a stream accepts; the game has no timeout
_event_ids = itertools.count(1)  # unique across pages, since they are keys in the `ModelStore`


class RequestHandler:
    """Handles the messages of one page.

    The stream is muted unless a request has set an audio consumer, so the robot's own question
    is never classified.
    """

    def __init__(self, registry: SpeakerRegistry, study: StudyDirectory) -> None:
        self._registry, self._store, self._study = registry, registry.store, study
        self._microphone: tuple[Stream, StreamingCurves] | None = None
        self._has_playback = False
        self._echo_seconds = 0.0
        self._training: RobotTraining | None = None
        self._consumer: AudioConsumer | None = None
        self._live_events: dict[int, Event] = {}
        self._uploaded_events: dict[int, Event] = {}
        self._conflicts: list[str] = []  # of the current request's lesson
        self.uploaded_wav = b""

    def handle_request(self, text: str) -> Message:
        """Executes a JSON request, and returns its reply."""
        try:
            request = json.loads(text)
            request_id = int(request["id"])
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            return _make_notification("error", "a request must be a JSON object with an integer id")
        self._conflicts = []
        try:
            reply = {"id": request_id, "result": self._execute_request(request)}
            return reply | ({"warning": " ".join(self._conflicts)} if self._conflicts else {})
        except Error as error:
            return {"id": request_id, "error": str(error)}

    def handle_audio(self, data: bytes) -> Iterator[Message]:
        """Processes one chunk from the microphone, and yields its notifications."""
        try:
            stream, curves = self._require_microphone()
            channel_count = 2 if self._has_playback else 1
            if len(data) % (frame_bytes := 4 * channel_count):
                raise Error(
                    f"float32 audio must be a multiple of {frame_bytes} bytes, got {len(data)}"
                )
            frames = np.frombuffer(data, "<f4").reshape(-1, channel_count)
            chunk = to_mono(frames[:, 0])
            events = stream.push(chunk, playback=frames[:, 1] if self._has_playback else None)
            points = curves.push(chunk)
            yield _make_notification("curves", {"points": points, "speaking": stream.speaking})
            if self._consumer:
                yield from self._consumer(chunk, events)
        except Error as error:
            self._set_consumer(None)
            yield _make_notification("error", str(error))

    def handle_upload(self, upload: uploads.Upload) -> Message:
        """Retains `upload` for playback and corrections, and returns what the page displays."""
        self._uploaded_events = {next(_event_ids): event for event in upload.events}
        self.uploaded_wav = upload.wav
        events = [_to_event_view(*item) for item in self._uploaded_events.items()]
        return {"seconds": upload.seconds, "points": upload.points, "events": events}

    def _execute_request(self, request: Message) -> object:
        registry, study = self._registry, self._study
        follows_speech = request.get("aloud") is True  # the robot has just spoken its question
        match request:
            case {"action": "open microphone", "sample_rate": int(sample_rate)}:
                stream = self._store.model.stream(sample_rate)
                self._microphone = stream, StreamingCurves(sample_rate)
                self._has_playback = request.get("has_playback") is True
                self._echo_seconds = stream.mute_tail
                self._set_consumer(None)
            case {"action": "guess"}:
                model = registry.configure_for_game(self._store.model)
                self._set_consumer(self._make_guess_consumer(), model, follows_speech)
                self._get_stream().expect(_RESPONSE_WINDOW_SECONDS)
            case {"action": "get study"}:
                return {
                    "manifest": str(study.manifest_path),
                    "directory": str(study.manifest_path.parent),
                    "sessions": study.summarize_sessions(),
                }
            case {
                "action": "create session",
                "speaker": str(speaker),
                "language": str(language),
                "object_count": int(object_count),
                "columns": list(columns),
            }:
                return study.create_session(speaker, language, object_count, columns).to_view()
            case {"action": "get session", "speaker": str(speaker)}:
                return study.read_session(speaker).to_view()
            case {"action": "record", "speaker": str(speaker), "trial": int(index)}:
                study.read_session(speaker).get_slot(index)  # validates both arguments
                prosody_model = self._store.model.with_phrases({}).with_transcriber(None)
                consumer = self._make_recording_consumer(speaker, index)
                self._set_consumer(consumer, prosody_model, follows_speech)
            case {"action": "discard", "speaker": str(speaker), "trial": int(index)}:
                return study.discard_recording(speaker, index).to_view()
            case {"action": "withdraw", "speaker": str(speaker)}:
                self._set_consumer(None)
                study.withdraw_participant(speaker)
            case {"action": "listen"}:
                self._set_consumer(self._report_events)
            case {"action": "correct", "event": int(event_id), "label": str(label)}:
                speaker_name = request.get("speaker") or registry.player
                return self._correct_event(event_id, label, speaker_name)
            case {"action": "reset training"}:
                self._set_consumer(None)
                self._training = RobotTraining()
                return self._training.to_view()
            case {"action": "train", "step_seconds": step_seconds}:
                self._require_training().start(self._get_stream(), step_seconds)
                self._set_consumer(self._train_robot)
            case {"action": "start simulation", "step_seconds": step_seconds}:
                self._set_consumer(None)
                # The user's model may have other phrases, or reward only enrolled speakers.
                self._require_training().start_simulation(load(), step_seconds)
            case {"action": "simulate", "seconds": seconds}:
                return self._require_training().simulate(seconds)
            case {"action": "get limits"}:
                return {"upload_bytes": uploads.MAX_BYTES}
            case {"action": "get state"}:
                return registry.to_view()
            case _:
                self._update_state(request)
                return registry.to_view()
        return None

    def _update_state(self, request: Message) -> None:
        """Executes a request that changes the speakers, their games or the model."""
        registry, store = self._registry, self._store
        match request:
            case {"action": "start game", "language": str(language)}:
                registry.start_game(language, is_prosody_only=request.get("na") is True)
            case {"action": "set language", "language": str(language)}:
                registry.set_language(language)
            case {"action": "learn"}:
                self._conflicts = registry.accept_response()
            case {"action": "add speaker", "name": str(name)}:
                registry.add_speaker(name)
            case {"action": "select speaker", "name": str(name)}:
                registry.select_speaker(name)
            case {"action": "remove speaker", "name": str(name)}:
                registry.remove_speaker(name)
            case {"action": "delete model"}:
                registry.delete_all()
            case {"action": "add phrase", "label": str(label), "text": str(text)}:
                store.edit_phrases(phrase_editor.make_addition(label, text))
            case {"action": "remove phrase", "label": str(label), "text": str(text)}:
                store.edit_phrases(phrase_editor.make_removal(label, text))
            case {"action": "reset phrases", "language": str(language)}:
                store.edit_phrases(phrase_editor.make_reset(language))
            case _:
                action = request.get("action")
                raise Error(f"the action {action!r:.80} is unknown, or its arguments are invalid")
        if self._consumer != self._report_events:
            self._set_consumer(None)  # a pending response would belong to the previous state
        else:
            self._get_stream().use(store.model)

    def _require_microphone(self) -> tuple[Stream, StreamingCurves]:
        if self._microphone is None:
            raise Error("the microphone is not open")
        return self._microphone

    def _require_training(self) -> RobotTraining:
        if self._training is None:
            raise Error('there is no robot: send "reset training" first')
        return self._training

    def _get_stream(self) -> Stream:
        return self._require_microphone()[0]

    def _set_consumer(
        self,
        consumer: AudioConsumer | None,
        model: Model | None = None,
        follows_speech: bool = False,
    ) -> None:
        """Routes later audio to `consumer`, or mutes the stream for None.

        An utterance in progress is dropped. With `follows_speech`, so is the robot's echo.
        """
        if consumer or self._microphone:
            stream = self._get_stream()
            stream.finish()
            stream.use(model or self._store.model)
            stream.early_stop = consumer == self._train_robot  # the others need whole utterances
            stream.expect(0)
            stream.mute_tail = self._echo_seconds if follows_speech else 0
            stream.muted = True  # so that unmuting starts `mute_tail` now
            stream.muted = consumer is None
        self._consumer = consumer

    def _make_guess_consumer(self) -> AudioConsumer:
        stream = self._get_stream()
        history = AudioHistory(stream.rate, stream.time)

        def classify_response(chunk: Samples, events: list[Event]) -> Iterator[Message]:
            history.push(chunk)
            if events:
                # The game asked for this utterance, so the game's model classifies it as a clip.
                event = stream.model().classify(events[0])
                self._set_consumer(None)
                samples = history.extract_segment(events[0].start, events[0].end)
                guess = self._registry.classify_response(event, samples, stream.rate)
                # A `Guess` is saved, so it does not hold the transcript.
                view = asdict(guess) | {"transcript": events[0].transcript}
                yield _make_notification("guess", view)

        return classify_response

    def _make_recording_consumer(self, speaker: str, index: int) -> AudioConsumer:
        stream = self._get_stream()
        segmenter = ResponseSegmenter(stream.rate, stream.time)

        def record_response(chunk: Samples, events: list[Event]) -> Iterator[Message]:
            if (samples := segmenter.push(chunk, events, stream.speaking)) is not None:
                self._set_consumer(None)
                session = self._study.save_recording(speaker, index, samples, stream.rate)
                yield _make_notification("recording", session.to_view())

        return record_response

    def _report_events(self, chunk: Samples, events: list[Event]) -> Iterator[Message]:
        for event in events:
            self._live_events[event_id := next(_event_ids)] = event
            if len(self._live_events) > _MAX_LIVE_EVENTS:
                del self._live_events[next(iter(self._live_events))]
            yield _make_notification("event", _to_event_view(event_id, event))

    def _train_robot(self, chunk: Samples, events: list[Event]) -> Iterator[Message]:
        for update in self._require_training().advance(events, self._get_stream().time):
            yield _make_notification("training", update)

    def _correct_event(self, event_id: int, label: str, speaker: str | None) -> Message:
        """Adapts the model to the event, then reclassifies the uploaded file's other events."""
        event = self._live_events.get(event_id) or self._uploaded_events.get(event_id)
        if event is None:
            raise Error(
                f"utterance {event_id} is neither in the open file nor among the last "
                f"{_MAX_LIVE_EVENTS} from the microphone"
            )
        speaker = speaker and self._registry.require_speaker(speaker)
        self._conflicts = self._store.add_example(event_id, event, label, speaker)
        model = self._store.model
        if self._microphone:
            self._get_stream().use(model)
        reclassified = [
            _to_event_view(other_id, model.classify(other))
            for other_id, other in self._uploaded_events.items()
            if other_id != event_id
        ]
        return {"state": self._registry.to_view(), "events": reclassified}


def _make_notification(kind: str, result: object) -> Message:
    return {"notification": kind, "result": result}


def _to_event_view(event_id: int, event: Event) -> Message:
    return {"id": event_id, **event.to_dict()}
