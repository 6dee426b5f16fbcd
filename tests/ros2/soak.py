"""A soak test: long audio with dropped messages, through the node and through a local `Stream`."""

import time
from typing import NamedTuple

import numpy as np

import yeanay
from ros2.robot import to_seconds


class SoakResult(NamedTuple):
    errors: np.ndarray  # shape (event_count, 2): errors of the start and end stamps, in seconds
    delays: np.ndarray  # seconds from sending an event's last chunk to receiving its Feedback
    library_delays: np.ndarray  # seconds that `Stream.push` took for the same chunk
    memory: np.ndarray  # the node's resident bytes at each event
    dropped: float  # seconds of audio


def run_soak_test(robot, speech, duration_seconds, chunk_size, drop_probability):
    """Sends `speech` in a loop, and waits for the node's Feedback at each expected event."""
    generator, sample_rate = np.random.default_rng(0), robot.sample_rate
    stream, chunk_seconds = yeanay.load().stream(sample_rate), chunk_size / sample_rate
    stream.early_stop = False  # ~/feedback has no early stops
    chunk_times, rows, dropped_seconds, lost_sample_count = [], [], 0, 0

    def to_ros_time(stream_seconds):
        chunk_index, sample_offset = divmod(stream_seconds * sample_rate, chunk_size)
        return chunk_times[int(chunk_index)] + sample_offset / sample_rate

    for offset in range(0, round(duration_seconds * sample_rate), chunk_size):
        chunk_times.append(robot.time)
        if generator.random() < drop_probability:
            robot.advance_time(chunk_seconds)
            dropped_seconds += chunk_seconds
            lost_sample_count += chunk_size
            continue
        chunk = speech.take(np.arange(offset, offset + chunk_size), mode="wrap")
        push_time = time.perf_counter()
        # The stamps are exact, so the node declares each loss when the next message arrives.
        events, lost_sample_count = stream.skip(lost_sample_count) + stream.push(chunk), 0
        library_delay = time.perf_counter() - push_time
        robot.send_chunk(chunk)
        if not events:
            continue
        robot.wait_until(lambda: robot.feedback)
        delay = time.perf_counter() - robot.last_send_time
        for event, feedback in zip(events, robot.collect_feedback(len(events)), strict=True):
            assert feedback.label == event.label
            actual = [to_seconds(feedback.header.stamp), to_seconds(feedback.end)]
            errors = np.subtract(actual, [to_ros_time(event.start), to_ros_time(event.end)])
            rows.append((errors, delay, library_delay, robot.measure_memory()))
    return SoakResult(*map(np.array, zip(*rows, strict=True)), dropped_seconds)
