"""The node's publishers."""

import math
from contextlib import suppress
from typing import Any

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool, Header
from yeanay_msgs import msg

from yeanay import Error
from yeanay_ros.stream_session import Outcome, Result, StampedEvent, StampedStop
from yeanay_ros.subscriptions import import_message_class

_QUEUE_DEPTH = 100
_FLUSH_TIMEOUT = Duration(seconds=1)
_LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class ResultPublisher:
    """Publishes ~/feedback, ~/stop, ~/credit and ~/outcome."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._feedback = node.create_publisher(msg.Feedback, "~/feedback", _QUEUE_DEPTH)
        self._stop = node.create_publisher(msg.Stop, "~/stop", _QUEUE_DEPTH)
        self._credit = node.create_publisher(msg.Credit, "~/credit", _QUEUE_DEPTH)
        self._outcome = node.create_publisher(msg.Outcome, "~/outcome", _QUEUE_DEPTH)

    def publish(self, result: Result, frame_id: str) -> None:
        if isinstance(result, Outcome):
            self._outcome.publish(msg.Outcome(header=_build_header(self._node), **result._asdict()))
            return
        header = Header(stamp=_to_time_message(result.start), frame_id=frame_id)
        if isinstance(result, StampedStop):
            end = _to_time_message(result.end)
            self._stop.publish(msg.Stop(header=header, end=end, probability=result.probability))
            return
        self._feedback.publish(_build_feedback(result, header))
        if result.event.reward:
            self._credit.publish(_build_credit(result, header))

    def flush(self) -> None:
        """Waits briefly until the reliable subscribers have received all messages."""
        for publisher in self._stop, self._feedback, self._credit, self._outcome:
            publisher.wait_for_all_acked(_FLUSH_TIMEOUT)


class VoicePublisher:
    """Publishes voice activity under /humans/voices, where libhri (ROS4HRI) reads it.

    One voice id stands for all speech at the microphone; an empty id publishes nothing. The topics
    have REP-155's names, but the node does not implement that REP, which also requires a separated
    audio stream for each voice.
    """

    def __init__(self, node: Node, voice_id: str) -> None:
        self._node, self._voice_id, self._is_speaking = node, voice_id, False
        self._speaking: Any = None
        self._tracked: Any = None
        if not voice_id:
            return
        topic = f"/humans/voices/{voice_id}/is_speaking"
        self._speaking = node.create_publisher(Bool, topic, _LATCHED_QOS)
        self._speaking.publish(Bool(data=False))
        with suppress(Error):  # hri_msgs is optional: without it, there can be no subscriber
            ids_class = import_message_class("hri_msgs/msg/IdsList")
            self._tracked = node.create_publisher(ids_class, "/humans/voices/tracked", _LATCHED_QOS)
        self.publish_tracked()

    def publish_tracked(self) -> None:
        """Publishes the voice id on /humans/voices/tracked.

        Call it periodically: libhri subscribes with volatile durability, so it never receives a
        message that was published before it matched, even a latched one.
        """
        if self._tracked:
            header = _build_header(self._node)
            self._tracked.publish(self._tracked.msg_type(header=header, ids=[self._voice_id]))

    def set_speaking(self, is_speaking: bool) -> None:
        """Publishes `is_speaking` if it has changed."""
        if self._speaking and is_speaking != self._is_speaking:
            self._is_speaking = is_speaking
            self._speaking.publish(Bool(data=is_speaking))

    def close(self) -> None:
        self.set_speaking(False)
        for publisher in filter(None, [self._speaking, self._tracked]):
            self._node.destroy_publisher(publisher)


class DiagnosticsPublisher:
    """Publishes /diagnostics, and logs each change of the status message."""

    def __init__(self, node: Node) -> None:
        self._node, self._last_message = node, ""
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def publish(self, error: str, warning: str, details: dict[str, Any]) -> None:
        """Publishes `error` if it is not empty, else `warning`, else the status "listening"."""
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if warning else DiagnosticStatus.OK,
            name=f"{self._node.get_name()}: audio",
            message=error or warning or "listening",
            hardware_id=details["source"],
            values=[KeyValue(key=key, value=str(value)) for key, value in details.items()],
        )
        if error:
            status.level = DiagnosticStatus.ERROR
        self._publisher.publish(DiagnosticArray(header=_build_header(self._node), status=[status]))
        if status.message != self._last_message:
            self._last_message, line = status.message, f"{status.hardware_id}: {status.message}"
            if error:
                self._node.get_logger().error(line)
            elif warning:
                self._node.get_logger().warning(line)
            else:
                self._node.get_logger().info(line)


def _build_header(node: Node) -> Header:
    return Header(stamp=node.get_clock().now().to_msg())


def _to_time_message(seconds: float) -> Time:
    integer_seconds, nanoseconds = divmod(max(round(seconds * 1e9), 0), 10**9)
    return Time(sec=integer_seconds, nanosec=nanoseconds)


def _build_credit(stamped: StampedEvent, header: Header) -> msg.Credit:
    return msg.Credit(
        header=header,
        event=stamped.id,
        reward=stamped.event.reward,
        action_ids=[credit.action_id for credit in stamped.credit],
        weights=[credit.weight for credit in stamped.credit],
    )


def _build_feedback(stamped: StampedEvent, header: Header) -> msg.Feedback:
    event = stamped.event
    return msg.Feedback(
        header=header,
        end=_to_time_message(stamped.end),
        id=stamped.id,
        reward=event.reward,
        answer=stamped.is_response,
        is_stop=stamped.is_stop,
        label=event.label,
        leaning=event.leaning,
        confidence=event.confidence,
        score=math.nan if event.score is None else event.score,
        tone=math.nan if event.tone is None else event.tone,
        phrase=event.phrase or "",
        transcript=event.transcript or "",
        speaker=event.speaker or "",
        labels=list(event.probabilities),
        probabilities=list(event.probabilities.values()),
    )
