"""A simulated robot, which starts the node as a subprocess and communicates with it over DDS."""

import array
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rclpy
from ament_index_python import get_package_prefix
from audio_common_msgs.msg import AudioData, AudioDataStamped, AudioInfo, AudioStamped
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from naoqi_bridge_msgs.msg import AudioBuffer
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header
from yeanay_msgs.msg import Credit, Feedback, Outcome, Stop
from yeanay_msgs.srv import Expect, Forget, Save, Teach

PREFIX = Path(get_package_prefix("yeanay_ros"))
TIMEOUT_SECONDS = 60
SERVICES = {
    "expect": Expect,
    "teach": Teach,
    "forget": Forget,
    "save": Save,
    "get_parameters": GetParameters,
    "set_parameters_atomically": SetParametersAtomically,
}

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    raise RuntimeError("run this through .ci/ros, so that it cannot reach a real robot")


def to_seconds(stamp):
    return stamp.sec + stamp.nanosec / 1e9


def to_stamp(seconds):
    return Time(sec=int(seconds), nanosec=int(seconds % 1 * 1e9))


def build_audio_message(message_type, samples, sample_rate, start_time):
    """`samples` are int16, and `start_time` is the ROS time of the first sample."""
    header = Header(stamp=to_stamp(start_time), frame_id="head")
    if message_type is AudioBuffer:  # NAO has four microphones, and stamps the end of a buffer
        header.stamp = to_stamp(start_time + len(samples) / sample_rate)
        data = array.array("h", np.repeat(samples, 4).tobytes())
        channel_map = [0, 2, 3, 5]
        return AudioBuffer(header=header, frequency=sample_rate, channel_map=channel_map, data=data)
    if message_type is AudioStamped:
        message = AudioStamped(header=header)
        message.audio.audio_data.int16_data = array.array("h", samples.tobytes())
        info = message.audio.info
        info.format, info.channels, info.rate = 8, 1, sample_rate
        return message
    data = AudioData(data=array.array("B", samples.tobytes()))
    return data if message_type is AudioData else AudioDataStamped(header=header, audio=data)


def build_node_command(**parameters):
    options = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
    defaults = PREFIX / "share/yeanay_ros/config/yeanay.yaml"
    return [PREFIX / "lib/yeanay_ros/listen", "--ros-args", "--params-file", defaults, *options]


@contextmanager
def run_node(environment=os.environ, use_launch_file=False, **parameters):
    """Starts the node, by default in simulated time, and yields a `Robot`.

    On exit, asserts that SIGINT ends the node with status 0.
    """
    parameters = {"topic": "audio", "use_sim_time": True, **parameters}
    if use_launch_file:
        command = [sys.executable, Path(__file__).with_name("launcher.py")]
        command += [f"{name}:={value}" for name, value in parameters.items()]
    else:
        command = build_node_command(**parameters)
    process = subprocess.Popen(command, env=environment)
    rclpy.init()
    try:
        yield Robot(process, parameters["use_sim_time"])
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) == 0
    finally:
        process.kill()
        process.wait()
        rclpy.shutdown()


class Robot:
    def __init__(self, process, is_simulated):
        self.process, self.is_simulated = process, is_simulated
        self.node, self.executor = rclpy.create_node("robot"), SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.feedback = self.record_topic(Feedback, "yeanay/feedback")
        self.outcomes = self.record_topic(Outcome, "yeanay/outcome")
        self.stops = self.record_topic(Stop, "yeanay/stop")
        self.credit = self.record_topic(Credit, "yeanay/credit")
        self.diagnostics = self.record_topic(DiagnosticArray, "diagnostics")
        self.clients = {
            name: self.node.create_client(service_type, f"yeanay/{name}")
            for name, service_type in SERVICES.items()
        }
        self.audio_publisher = self.info_publisher = None
        self.wait_until(lambda: all(client.service_is_ready() for client in self.clients.values()))
        self.time = time.time()
        if is_simulated:
            self.clock_publisher = self.connect_publisher(Clock, "clock")
            self.time = 0
            self.shift_clock(1000)
        self.wait_for_status()

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert self.process.poll() is None, "the node has exited"
            assert time.monotonic() < deadline, self.diagnostics[-1:]
            self.executor.spin_once(0.05)

    def record_topic(self, message_type, topic, qos=1000):
        """Returns a list, to which each message of `topic` is appended."""
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def connect_publisher(self, message_type, topic, qos=1000):
        """Creates a publisher, and returns it once it has a subscriber."""
        publisher = self.node.create_publisher(message_type, topic, qos)
        self.wait_until(publisher.get_subscription_count)
        return publisher

    def call_service(self, name, **fields):
        future = self.clients[name].call_async(SERVICES[name].Request(**fields))
        self.wait_until(future.done)
        return future.result()

    def wait_for_node(self):
        """Makes a round trip to the node, so that it has processed the messages sent so far."""
        self.call_service("get_parameters")

    def set_parameters(self, **values):
        messages = [Parameter(key, value=value).to_parameter_msg() for key, value in values.items()]
        return self.call_service("set_parameters_atomically", parameters=messages).result

    def wait_for_status(self, substring=""):
        """Waits for new diagnostics whose message contains `substring`; returns them as a dict."""
        del self.diagnostics[:]
        self.wait_until(
            lambda: self.diagnostics[1:] and substring in self.diagnostics[-1].status[0].message
        )
        [status] = self.diagnostics[-1].status
        values = {pair.key: pair.value for pair in status.values}
        return {"level": status.level[0], "message": status.message, **values}

    def start_audio(
        self,
        message_type=AudioStamped,
        sample_rate=16000,
        qos=1000,
        coding_format="wave",
        topic="audio",
    ):
        """Simulates the start or restart of a capture node. No `coding_format`: no AudioInfo."""
        for publisher in filter(None, [self.audio_publisher, self.info_publisher]):
            self.node.destroy_publisher(publisher)
        self.message_type, self.sample_rate = message_type, sample_rate
        self.audio_publisher = self.connect_publisher(message_type, topic, qos)
        self.info_publisher = None
        if message_type in (AudioData, AudioDataStamped) and coding_format:
            self.info_publisher = self.connect_publisher(AudioInfo, "audio_info")
            info = AudioInfo(channels=1, sample_rate=sample_rate, coding_format=coding_format)
            self.info_publisher.publish(info)
        self.wait_for_status()
        if not self.is_simulated:
            self.time = time.time()

    def advance_time(self, seconds):
        """Publishes the new simulated time, or sleeps in real time."""
        self.time += seconds
        if self.is_simulated:
            self.clock_publisher.publish(Clock(clock=to_stamp(self.time)))
        else:
            time.sleep(max(self.time - time.time(), 0))

    def shift_clock(self, seconds):
        """Adds `seconds` to the simulated time, and waits until the node's clock agrees."""

        def is_synchronized():
            self.advance_time(0)
            stamps = [to_seconds(message.header.stamp) for message in self.diagnostics[-1:]]
            return stamps and abs(stamps[0] - self.time) < 1e-6

        self.time += seconds
        self.wait_until(is_synchronized)

    def send_chunk(self, chunk):
        message = build_audio_message(self.message_type, chunk, self.sample_rate, self.time)
        self.advance_time(len(chunk) / self.sample_rate)
        self.last_send_time = time.perf_counter()
        self.audio_publisher.publish(message)

    def play_audio(self, samples, chunk_seconds=0.064):
        """Sends `samples` as fast as the node reads them; returns the time of the first sample."""
        start_time, chunk_size = self.time, round(chunk_seconds * self.sample_rate)
        for offset in range(0, len(samples), chunk_size):
            self.send_chunk(samples[offset : offset + chunk_size])
            self.wait_for_node()
        return start_time

    def collect_feedback(self, min_count):
        """Waits for `min_count` Feedback messages; returns all received since the previous call."""
        self.wait_until(lambda: len(self.feedback) >= min_count)
        self.wait_for_node()
        messages, self.feedback[:] = list(self.feedback), []
        return messages

    def measure_memory(self):
        """Returns the node's resident set size in bytes."""
        page_count = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(page_count) * os.sysconf("SC_PAGE_SIZE")
