"""The node: connects the input, session and publishers, and handles parameters and services."""

import functools
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from yeanay_msgs.srv import Expect, Forget, Save, Teach

from yeanay import Error, Model
from yeanay.audio.source import Chunk
from yeanay.audio.timestamp_sync import TimestampSynchronizer
from yeanay.learning import CreditAssigner
from yeanay.recording import Recorder
from yeanay_ros.actions import Action, ActionQueue
from yeanay_ros.diagnostics import AudioMonitor
from yeanay_ros.inputs import (
    AudioInput,
    MicrophoneInput,
    PlaybackInput,
    TopicInput,
    get_ros_seconds,
)
from yeanay_ros.models import ModelFiles, expand_path, reconfigure_model
from yeanay_ros.outputs import DiagnosticsPublisher, ResultPublisher, VoicePublisher
from yeanay_ros.settings import Settings
from yeanay_ros.stream_session import Result, StreamOptions, StreamSession
from yeanay_ros.subscriptions import MatchedSubscription, validate_topic_name

_UPDATE_PERIOD_SECONDS = 0.2
_STATUS_PERIOD_SECONDS = 1.0
_PHRASE_SETTINGS = ("language", "phrases", "transcriber")
_INPUT_SETTINGS = (
    "topic",
    "device",
    "frame_id",
    "channel",
    "rate",
    "channels",
    "format",
    "playback_topic",
    "playback_channel",
    "playback_rate",
)


class FeedbackNode(Node):
    """Publishes spoken feedback as rewards.

    All callbacks are in one mutually exclusive group, so they never overlap under any executor.
    """

    def __init__(self) -> None:
        super().__init__("yeanay")
        self._settings = Settings().with_values(self._declare_parameters())
        self._model_files = ModelFiles()
        model = self._model_files.load_model(self._settings)
        _validate_settings(self, self._settings, model)
        get_time = functools.partial(get_ros_seconds, self)
        self._actions = ActionQueue(self._log_warning)
        self._session = StreamSession(model, get_time, self._on_result, self._actions)
        self._session.set_recorder(self._create_recorder(self._settings.record))
        self._action_subscription = MatchedSubscription(
            self,
            self.resolve_topic_name("~/action"),
            ["yeanay_msgs/msg/RobotAction"],
            self._on_action,
        )
        self._action_topic_error = ""
        self._update_action_subscription()
        self._results, self._diagnostics = ResultPublisher(self), DiagnosticsPublisher(self)
        self._voice = VoicePublisher(self, self._settings.voice_id)
        self._robot_subscription: MatchedSubscription | None = None
        self._robot_is_speaking, self._robot_topic_error = False, ""
        self._subscribe_to_robot()
        self._configure_session()
        self._open_input()

        self.add_on_set_parameters_callback(self._on_parameters)
        self._add_service(Expect, "~/expect", self._handle_expect)
        self._add_service(Teach, "~/teach", self._handle_teach)
        self._add_service(Forget, "~/forget", self._handle_forget)
        self._add_service(Save, "~/save", self._handle_save)
        steady_clock = Clock(clock_type=ClockType.STEADY_TIME)  # runs while a simulation is paused
        self.create_timer(_UPDATE_PERIOD_SECONDS, self._update_inputs, clock=steady_clock)
        self.create_timer(_STATUS_PERIOD_SECONDS, self._publish_status, clock=steady_clock)

    def destroy_node(self) -> None:
        self._flush_input()
        self._session.close()
        self._results.flush()
        self._close_input()
        super().destroy_node()

    # Audio

    def _open_input(self) -> None:
        input_class = TopicInput if self._settings.topic else MicrophoneInput
        self._monitor = AudioMonitor()
        self._playback: PlaybackInput | None = None
        if self._settings.playback_topic:
            self._playback = PlaybackInput(self, self._settings)
            self._playback.update()
        self._input: AudioInput = input_class(self, self._settings, self._on_audio)
        self._input.update()

    def _flush_input(self) -> None:
        self._input.flush()
        self._flush_aligner()

    def _flush_aligner(self) -> None:
        if self._playback and (clock := self._playback.aligner.clock):
            self._process_audio(clock, self._playback.aligner.flush())

    def _close_input(self) -> None:
        self._input.close()
        if self._playback:
            self._playback.close()

    def _on_audio(self, clock: TimestampSynchronizer, chunks: list[Chunk]) -> None:
        if self._playback:
            if clock is not self._playback.aligner.clock:
                self._flush_aligner()
            chunks = self._playback.aligner.push(clock, chunks)
        self._process_audio(clock, chunks)

    def _process_audio(self, clock: TimestampSynchronizer, chunks: list[Chunk]) -> None:
        if not chunks:
            return
        self._session.process_audio(clock, chunks)
        self._monitor.record_audio(clock, self._session.stream.time, get_ros_seconds(self))
        self._voice.set_speaking(self._session.stream.speaking)

    def _on_result(self, result: Result) -> None:
        self._results.publish(result, self._input.frame_id)

    def _update_inputs(self) -> None:
        if self._playback:
            self._playback.update()
        self._input.update()
        self._update_robot_subscription()
        self._update_action_subscription()
        self._monitor.check_for_stall(get_ros_seconds(self))
        if self._monitor.is_stalled:
            if not self._input.is_detecting_format:
                self._flush_input()
            self._session.handle_stall()
            self._voice.set_speaking(False)

    def _publish_status(self) -> None:
        self._voice.publish_tracked()
        is_simulated = self.get_parameter("use_sim_time").value
        warning = self._monitor.get_warning(is_simulated)
        if self._session.is_overloaded:
            warning = warning or "the transcriber is overloaded: try a smaller checkpoint"
        if is_simulated and not get_ros_seconds(self):
            warning = "use_sim_time is set, but /clock has not started"
        details = self._monitor.get_details() | self._input.get_details()
        details |= {
            "simulated time": is_simulated,
            "muted": self._session.stream.muted,
            "events": self._session.event_count,
            "transcriber": self._settings.transcriber,
            "overloads": self._session.overload_count,
            "recording": self._recording_directory,
        }
        errors = [self._input.error, self._session.recording_error]
        if self._playback:
            details |= self._playback.get_details()
            errors.append(self._playback.error)
        errors += [self._robot_topic_error, self._action_topic_error]
        self._diagnostics.publish("; ".join(filter(None, errors)), warning, details)

    # Actions and recording

    def _update_action_subscription(self) -> None:
        try:
            self._action_subscription.update()
            self._action_topic_error = ""
        except Error as error:
            self._action_topic_error = str(error)

    def _on_action(self, message: Any) -> None:
        stamp = message.header.stamp
        seconds = stamp.sec + stamp.nanosec / 1e9 or get_ros_seconds(self)
        self._actions.add_action(Action(message.id, seconds, message.seconds, message.is_end))

    def _log_warning(self, message: str) -> None:
        self.get_logger().warning(message, throttle_duration_sec=1)

    def _create_recorder(self, pattern: str) -> Recorder | None:
        """The diagnostics report a write error, so the recorder needs no handler for it."""
        try:
            directory = expand_path(time.strftime(pattern))
        except ValueError as error:
            raise Error(f"record must be a directory name, got {pattern!r:.80}") from error
        recorder = Recorder(directory, on_error=lambda _: None) if directory else None
        self._recording_directory = str(directory or "")
        return recorder

    # Muting while the robot speaks

    def _subscribe_to_robot(self) -> None:
        if self._robot_subscription:
            self._robot_subscription.close()
        self._robot_subscription, self._robot_topic_error = None, ""
        if topic := self._settings.robot_speaking_topic:
            self._robot_subscription = MatchedSubscription(
                self,
                topic,
                ["std_msgs/msg/Bool"],
                lambda message: self._set_robot_speaking(message.data),
                receive_latched=True,
            )
        self._set_robot_speaking(False)
        self._update_robot_subscription()

    def _update_robot_subscription(self) -> None:
        if self._robot_subscription is None:
            return
        try:
            self._robot_subscription.update()
            self._robot_topic_error = ""
        except Error as error:
            self._robot_topic_error = str(error)
        # A publisher that exits after sending true must not leave the node muted.
        if not self._robot_subscription.publisher_ids:
            self._set_robot_speaking(False)

    def _set_robot_speaking(self, is_speaking: bool) -> None:
        self._robot_is_speaking = is_speaking
        self._session.set_muted(is_speaking or self._settings.muted)

    # Parameters

    def _declare_parameters(self) -> dict[str, Any]:
        values = {}
        for field in fields(Settings):
            descriptor = ParameterDescriptor(dynamic_typing=True, **field.metadata)
            values[field.name] = self.declare_parameter(field.name, field.default, descriptor).value
        return values

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        """Validates all values before applying any, so that a rejected request changes nothing."""
        old, model = self._settings, self._session.stream.model()
        try:
            new = old.with_values({parameter.name: parameter.value for parameter in parameters})
            if new.has_changes(old, "model"):
                model = self._model_files.load_model(new)
            elif new.has_changes(old, *_PHRASE_SETTINGS):
                model = reconfigure_model(model, new)
            _validate_settings(self, new, model)
            if new.has_changes(old, "record"):  # last, since it creates the directory
                self._session.set_recorder(self._create_recorder(new.record))
        except Error as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._settings = new
        if new.has_changes(old, "model"):
            self._session.replace_model(model)
        elif new.has_changes(old, *_PHRASE_SETTINGS):
            self._session.stream.use(model)
        self._configure_session()
        if new.has_changes(old, "robot_speaking_topic"):
            self._subscribe_to_robot()
        if new.has_changes(old, "voice_id"):
            self._voice.close()
            self._voice = VoicePublisher(self, new.voice_id)
        if new.has_changes(old, *_INPUT_SETTINGS):
            self._flush_input()
            self._session.handle_stall()
            self._close_input()
            self._open_input()
        return SetParametersResult(successful=True)

    def _configure_session(self) -> None:
        self._session.configure_stream(_get_stream_options(self._settings))
        self._session.set_delays(self._settings.min_delay, self._settings.max_delay)
        self._set_robot_speaking(self._robot_is_speaking)

    # Services

    def _add_service(
        self, service_type: Any, name: str, handler: Callable[[Any, Any], None]
    ) -> None:
        """Creates a service that reports an `Error` from `handler` in the response's `message`."""

        def handle_request(request: Any, response: Any) -> Any:
            try:
                handler(request, response)
                response.success = True
            except Error as error:
                response.message = str(error)
            return response

        self.create_service(service_type, name, handle_request)

    def _handle_expect(self, request: Any, response: Any) -> None:
        response.window = self._session.open_response_window(request.seconds)

    def _handle_teach(self, request: Any, response: Any) -> None:
        conflicts = self._session.teach_event(request.event, request.label, request.speaker or None)
        response.message = " ".join(conflicts)

    def _handle_forget(self, request: Any, _: Any) -> None:
        self._session.remove_speaker(request.speaker)

    def _handle_save(self, request: Any, _: Any) -> None:
        filename = request.path or self._settings.model
        self._model_files.save_model(self._session.stream.model(), filename)


def _get_stream_options(settings: Settings) -> StreamOptions:
    """A negative value becomes None, which selects the default."""
    values = (getattr(settings, name) for name in StreamOptions._fields)
    return StreamOptions(*(None if value < 0 else value for value in values))


def _validate_settings(node: Node, settings: Settings, model: Model) -> None:
    """Raises `Error` for values that only a `Stream` or the node can check."""
    options = _get_stream_options(settings)
    stream = model.stream(16000, options.threshold, stop_threshold=options.stop_threshold)
    stream.mute_tail = options.mute_tail or 0
    CreditAssigner(settings.min_delay, settings.max_delay)
    audio_topics = list(filter(None, [settings.topic, settings.playback_topic]))
    for topic in filter(None, [*audio_topics, settings.robot_speaking_topic]):
        validate_topic_name(node, topic)
    if len(set(map(node.resolve_topic_name, audio_topics))) < len(audio_topics):
        raise Error(f"topic and playback_topic must differ, but both are {settings.topic}")


def main() -> None:
    """Runs the node until SIGINT or SIGTERM."""
    # rclpy's signal handlers can interrupt a callback, which ends the node with a traceback.
    received_signals = []
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda number, _: received_signals.append(number))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = FeedbackNode()
    except Error as error:
        sys.exit(f"yeanay: {error}")
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not received_signals:
        executor.spin_once()  # returns at the latest when the update timer fires
    node.destroy_node()
    rclpy.shutdown()
