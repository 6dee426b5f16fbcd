"""Subscriptions that adopt the message type and quality of service (QoS) of their publishers."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import rclpy.validate_topic_name
from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.validate_full_topic_name import validate_full_topic_name

from yeanay import Error

_QUEUE_DEPTH = 500  # messages; 5 s of the shortest chunks in common use


def validate_topic_name(node: Node, name: str) -> None:
    """Raises `Error` if `name` is invalid, or becomes so (too long, say) in `node`'s namespace."""
    try:
        rclpy.validate_topic_name.validate_topic_name(name)
        validate_full_topic_name(expand_topic_name(name, node.get_name(), node.get_namespace()))
    except (InvalidTopicNameException, ValueError) as error:
        reason = " ".join(str(error).rstrip("^").split())
        raise Error(reason if name in reason else f"{name}: {reason}") from error


class MatchedSubscription:
    """A subscription that is reliable if every publisher is, and best-effort otherwise.

    Args:
        node: The subscribing node.
        topic: The topic's name.
        type_names: The accepted message types, such as "std_msgs/msg/Bool".
        callback: Called with each message.
        receive_latched: Also receive the last earlier message, if every publisher latches it.

    Attributes:
        publisher_ids: The GIDs of the publishers of an accepted type, at the last `update`.
        type_name: The subscribed type, or an empty string before there is one.
        is_reliable: Whether the subscription is reliable.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        type_names: Sequence[str],
        callback: Callable[[Any], None],
        *,
        receive_latched: bool = False,
    ) -> None:
        self.publisher_ids: set[bytes] = set()
        self.type_name, self.is_reliable = "", True
        self._node, self._topic, self._type_names = node, topic, type_names
        self._callback, self._receive_latched = callback, receive_latched
        self._subscription: Any = None
        self._options: tuple[str, bool, bool] | None = None  # the arguments of `_subscribe`

    def update(self) -> None:
        """Resubscribes if the publishers' type or QoS has changed. Call it periodically.

        Raises:
            Error: The topic's type is not accepted, or its package is not installed.
        """
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        accepted = [info for info in publishers if info.topic_type in self._type_names]
        self.publisher_ids = {bytes(info.endpoint_gid) for info in accepted}
        if accepted:
            profiles = [info.qos_profile for info in accepted]
            is_reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in profiles)
            is_latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in profiles)
            type_name = min(info.topic_type for info in accepted)
            self._subscribe(type_name, is_reliable, is_latched and self._receive_latched)
        elif publishers:
            raise Error(
                f"{self._topic} has type {publishers[0].topic_type}, "
                f"expected {' or '.join(self._type_names)}"
            )
        elif len(self._type_names) == 1 and self._options is None:
            # Subscribe before there is a publisher, so as not to miss its first message.
            self._subscribe(self._type_names[0], is_reliable=True, is_latched=False)

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._options = None

    def _subscribe(self, type_name: str, is_reliable: bool, is_latched: bool) -> None:
        if (options := (type_name, is_reliable, is_latched)) == self._options:
            return
        message_class = import_message_class(type_name)
        reliability = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
        durability = DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE
        qos = QoSProfile(depth=_QUEUE_DEPTH, reliability=reliability, durability=durability)
        self.close()
        self._subscription = self._node.create_subscription(
            message_class, self._topic, self._callback, qos
        )
        self._options, self.type_name, self.is_reliable = options, type_name, is_reliable


def import_message_class(type_name: str) -> Any:
    """Returns the class of a type such as "std_msgs/msg/Bool", or raises `Error`."""
    package, _, class_name = type_name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), class_name)
    except (ImportError, AttributeError) as error:
        raise Error(f"{type_name} is not installed: source the workspace that has it") from error
