"""Replays a recording."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from yeanay._core import Error
from yeanay.base.progress import track_progress
from yeanay.base.validation import FilePath, as_path, check_type
from yeanay.learning import Credit, CreditAssigner
from yeanay.listening.arguments import validate_threshold
from yeanay.listening.event import Event
from yeanay.listening.model import Model, Stream, load
from yeanay.recording.comparison import Difference, check_record, find_differences
from yeanay.recording.journal import (
    JOURNAL_NAME,
    SETTINGS,
    Entry,
    get_file_path,
    iter_numbered_entries,
)
from yeanay.recording.stream_player import StreamPlayer
from yeanay.transcription.transcriber import Transcriber

_ONSET_MARGIN_SECONDS = 0.1  # an event is looked up this far into the utterance, despite rounding
_MAX_REPORT_DELAY_SECONDS = 5


@dataclass
class Replay:
    """The result of `replay`. If the recording has several streams, each starts at time 0.

    Attributes:
        events: The events, in the order in which they were reported.
        credit: For each event, the result of `CreditAssigner.assign_credit`; None if the
            recording had no assigner by then.
        origins: For each event, the time on the source's clock, such as ROS time, from which its
            `start` and `end` count; None if the source had no clock.
        outcomes: The result of each response window: +1, -1, or 0 for no reward.
        differences: The utterances whose result is not the recorded one.
        warnings: A message for each lesson that could not be repeated, and for a recording that
            was not closed.
        seconds: The total duration of the streams.
    """

    events: list[Event] = field(default_factory=list)
    credit: list[list[Credit] | None] = field(default_factory=list)
    origins: list[float | None] = field(default_factory=list)
    outcomes: list[int] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0


def replay(
    directory: FilePath,
    model: Model | None = None,
    transcriber: Transcriber | FilePath | Literal[False] | None = None,
    threshold: float | None = None,
) -> Replay:
    """Passes a recorded run through a stream again, and compares the events.

    Args:
        directory: The recording, from a `Recorder`, `yeanay listen --record` or the ROS node.
        model: Replaces the recorded models. It is taught the recorded lessons.
        transcriber: Replaces the recorded transcriber and that of `model`. False removes it.
        threshold: Replaces the recorded thresholds.

    Returns:
        The events and their credit, and how they differ from the recorded ones.

    Raises:
        Error: The recording is missing or corrupt, its transcriber is no longer on this computer,
            or an argument is invalid.
    """
    check_type(model, Model | None, "model", "a Model from yeanay.load, or None")
    if transcriber is None and model is not None:
        transcriber = model.transcriber
    if not (transcriber is None or transcriber is False or isinstance(transcriber, Transcriber)):
        transcriber = Transcriber(transcriber)
    path = as_path(directory, "directory")
    return _Player(path, model, transcriber, validate_threshold(threshold)).play()


class _Player:
    def __init__(
        self,
        directory: Path,
        model: Model | None,
        transcriber: Transcriber | Literal[False] | None,
        threshold: float | None,
    ) -> None:
        self._directory, self._model_override = directory, model
        self._transcriber_override, self._threshold_override = transcriber, threshold
        self._result, self._is_complete = Replay(), True
        self._players: list[StreamPlayer] = []
        self._credit: list[list[list[Credit] | None]] = []  # for each player, by event
        self._models: dict[int, Model] = {}
        self._recorded_events: dict[int, tuple[StreamPlayer, Entry]] = {}
        self._assigners: dict[int, CreditAssigner] = {}

    def play(self) -> Replay:
        entries = list(iter_numbered_entries(self._directory))
        for line_number, entry in track_progress(entries, "Replaying"):
            try:
                if self._players and not self._players[-1].advance(entry["position"]):
                    self._finish_incomplete("its audio is shorter than its journal")
                    break
                self._assign_missing_credit()
                self._apply_entry(entry)
            except (LookupError, TypeError, ValueError, OverflowError, MemoryError) as error:
                reason = error if isinstance(error, Error) else f"invalid entry ({error!r:.80})"
                path = self._directory / JOURNAL_NAME
                raise Error(f"{path}, line {line_number}: {reason}") from error
        else:
            if entries[-1][1]["type"] != "end":
                if self._players:
                    self._players[-1].advance(math.inf)
                self._finish_incomplete("it was not closed")
        return self._collect_results()

    def _finish_incomplete(self, reason: str) -> None:
        self._result.warnings.append(f"the recording may lack the end of the run: {reason}")
        self._is_complete = False
        if self._players:
            self._players[-1].finish()

    def _apply_entry(self, entry: Entry) -> None:
        if "assigner" in entry:
            return self._apply_assigner_entry(entry)
        match entry["type"]:
            case "header" | "end":
                pass
            case "model":
                self._models[entry["id"]] = self._load_model(entry)
            case "stream":
                stream = Stream(
                    self._models[entry["model"]], entry["rate"], self._threshold_override
                )
                self._players.append(StreamPlayer(self._directory, stream))
                self._credit.append([])
            case "setting" if entry["name"] in SETTINGS:
                if entry["name"] != "threshold" or self._threshold_override is None:
                    setattr(self._players[-1].stream, entry["name"], entry["value"])
            case "use":
                self._players[-1].stream.use(self._models[entry["model"]])
            case "event":
                check_record(entry["event"])
                self._recorded_events[entry["id"]] = self._players[-1], entry["event"]
                self._players[-1].recorded_events.append(entry["event"])
            case "lesson":
                self._repeat_lesson(entry)
            case _:
                self._players[-1].apply_entry(entry)

    def _load_model(self, entry: Entry) -> Model:
        if self._model_override is None:
            model = load(get_file_path(self._directory, entry["file"]))
        elif self._players:  # the run replaced its model, which the override cannot follow
            return self._players[-1].stream.model()
        else:
            model = self._model_override
        if (transcriber := self._transcriber_override) is None and entry["transcriber"]:
            transcriber = _open_recorded_transcriber(**entry["transcriber"])
        return model if transcriber is None else model.with_transcriber(transcriber or None)

    def _repeat_lesson(self, entry: Entry) -> None:
        """Teaches the replayed utterance, since another model may compute other features."""
        stream, (player, recorded) = self._players[-1].stream, self._recorded_events[entry["event"]]
        try:
            if (
                index := player.find_event_index((recorded["start"] + recorded["end"]) / 2)
            ) is None:
                raise Error("the replay has no utterance there")
            stream.apply_lesson(
                player.events[index], entry["label"], entry["rule"], entry["speaker"]
            )
        except Error as error:
            message = f"the lesson on {recorded['start']:.2f} s was left out: {error}"
            self._result.warnings.append(message)
        self._models[entry["model"]] = stream.model()

    def _apply_assigner_entry(self, entry: Entry) -> None:
        if entry["type"] == "assigner":
            options = entry["min_delay"], entry["max_delay"], entry["capacity"]
            self._assigners[entry["assigner"]] = CreditAssigner(*options)
        assigner = self._assigners[entry["assigner"]]
        match entry["type"]:
            case "action":
                end = math.inf if entry["end"] is None else entry["end"]
                assigner.add_action(entry["action"], entry["start"], end)
            case "end_action":
                assigner.end_action(entry["action"], entry["end"])
            case "clear_actions":
                assigner.clear()
            case "credit" if self._players:
                # The run may have added actions between an event and this call.
                player = self._players[-1]
                index = player.find_event_index(entry["start"] + _ONSET_MARGIN_SECONDS)
                if index is not None:
                    self._credit[-1][index] = assigner.assign_credit(player.events[index])

    def _assign_missing_credit(self) -> None:
        if self._players:
            assigner, credit = next(reversed(self._assigners.values()), None), self._credit[-1]
            for event in self._players[-1].events[len(credit) :]:
                credit.append(None if assigner is None else assigner.assign_credit(event))

    def _collect_results(self) -> Replay:
        self._assign_missing_credit()
        result = self._result
        for player, credit in zip(self._players, self._credit, strict=True):
            result.events += map(player.to_source_clock, player.events)
            result.credit += credit
            result.origins += [player.origin] * len(player.events)
            result.outcomes += player.outcomes
            result.seconds += player.stream.time
            replayed = [event.to_dict() for event in player.events]
            if player is self._players[-1] and not self._is_complete:
                # The run had no time to report the utterances in its last seconds.
                last_end = max((event["end"] for event in player.recorded_events), default=0)
                cutoff = player.stream.time - _MAX_REPORT_DELAY_SECONDS
                replayed = [e for e in replayed if e["start"] < last_end or e["end"] < cutoff]
            result.differences += find_differences(player.recorded_events, replayed)
        return result


def _open_recorded_transcriber(name: str, directory: str) -> Transcriber:
    """Never downloads, since the user has not named the checkpoint."""
    try:
        return Transcriber(Path(directory))
    except Error as error:
        raise Error(
            f"the run used the transcriber {name}, which is no longer in {directory}: name it "
            "again as the transcriber of the replay"
        ) from error
