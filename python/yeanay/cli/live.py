"""`yeanay listen` on a microphone or standard input, with a level meter and controls."""

import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BufferedReader
from pathlib import Path
from typing import cast

import numpy as np

from yeanay._core import Error
from yeanay.audio import Gap, Microphone, Source
from yeanay.audio.microphone import list_devices
from yeanay.audio.source import ChunkIterator, split_playback
from yeanay.cli.control_pipe import open_control_pipe
from yeanay.cli.controls import Controls
from yeanay.cli.events import EventWriter
from yeanay.cli.keyboard import KeyReader, open_keyboard
from yeanay.cli.output import escape_controls
from yeanay.cli.streams import StreamFactory
from yeanay.cli.terminal import StatusLine, format_bar, handle_interrupt
from yeanay.listening.batches import GapCounter
from yeanay.listening.model import Stream

_METER_FLOOR_DB = -70
_ZERO_INPUT_WARNING_SECONDS = 3


@dataclass(frozen=True)
class LiveOptions:
    """The stream's options, and the command-line options of the same names as the fields."""

    factory: StreamFactory
    save: Path | None = None
    speaker: str | None = None
    control: Path | None = None
    save_version: tuple[int, ...] = ()  # of the file `save`, from before the model was loaded
    playback: Source | None = None

    @property
    def needs_keyboard(self) -> bool:
        return bool((self.save or self.speaker) and not self.control)


def print_devices() -> None:
    for device in list_devices():
        details = f"{device.system}, {device.channels} channels, {device.rate} Hz"
        default = ", the default" if device.is_default else ""
        print(escape_controls(f"{device.number:3}  {device.name} ({details}{default})"))


def listen_to_stdin(
    open_source: Callable[[BufferedReader], Source], options: LiveOptions, writer: EventWriter
) -> None:
    if not sys.stdin or sys.stdin.isatty():
        raise Error(
            "- reads audio from a pipe, as in: arecord -f S16_LE -r 48000 | yeanay listen -"
        )

    def stop() -> None:
        """Python retries a read that a signal interrupted, and the retry then gets end of file."""
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    # If standard output is piped, the next program may need the terminal, so leave it if possible.
    use_keyboard = options.needs_keyboard or sys.stdout.isatty()
    with open_control_pipe(options.control) as read_lines:
        source = open_source(cast(BufferedReader, sys.stdin.buffer))  # waits out a password prompt
        with (
            handle_interrupt(stop),
            open_keyboard(use_controlling_terminal=use_keyboard) as read_key,
        ):
            _check_keyboard(
                options, read_key, "there is no terminal, or another program is reading its keys"
            )
            _process_source(source, options, writer, stop, read_key, read_lines)


def listen_to_microphone(
    open_microphone: Callable[[], Microphone], options: LiveOptions, writer: EventWriter
) -> None:
    with (
        open_control_pipe(options.control) as read_lines,
        open_keyboard(use_controlling_terminal=False) as read_key,
    ):
        _check_keyboard(options, read_key, "standard input is not a terminal")
        microphone = open_microphone()
        with handle_interrupt(microphone.stop), microphone:
            source = microphone.source
            writer.status.print_message(
                f"Listening to {microphone.device.name} at {source.rate} Hz."
            )
            if not read_key:
                writer.status.print_message("Ctrl-C stops.")
            _process_source(source, options, writer, microphone.stop, read_key, read_lines)


def _check_keyboard(options: LiveOptions, read_key: KeyReader | None, cause: str) -> None:
    if options.needs_keyboard and not read_key:
        raise Error(f"--save and --speaker need a keyboard or --control, but {cause}")


def _process_source(
    source: Source,
    options: LiveOptions,
    writer: EventWriter,
    stop: Callable[[], object],
    read_key: KeyReader | None,
    read_lines: Callable[[], list[bytes]],
) -> None:
    stream, gaps = options.factory.create_stream(source.rate, source.is_live), GapCounter(source)
    assigner = options.factory.create_assigner() if options.control else None
    controls = Controls(
        stream, assigner, writer, stop, options.save, options.save_version, options.speaker
    )

    def poll_commands() -> None:
        if read_key:
            controls.handle_key(read_key())
        for line in read_lines():
            controls.handle_line(line)

    def iter_controlled_chunks() -> ChunkIterator:
        """Polls between chunks, so a command follows printed events and precedes later audio."""
        for chunk in _monitor_level(gaps.source, stream, writer.status):
            poll_commands()
            yield chunk
        poll_commands()

    if read_key:
        writer.status.print_message(controls.key_help)
    reported_overload_count = 0
    try:
        for events in stream.follow(
            replace(source, pieces=iter_controlled_chunks()), options.playback
        ):
            controls.handle_events(events)
            if stream.overload_count > reported_overload_count:
                reported_overload_count = stream.overload_count
                writer.status.print_error(
                    f"overload {reported_overload_count}: the transcriber is too slow, so an "
                    "utterance is classified without its transcript; try a smaller checkpoint"
                )
        writer.finish_recording(None, stream.time, (gaps.count, gaps.seconds))
    finally:
        controls.close()


def _monitor_level(source: Source, stream: Stream, status: StatusLine) -> ChunkIterator:
    """Passes chunks through, draws the level meter, and reports overflows and all-zero input."""
    peak, overflow_count, is_all_zero = 0.0, 0, True
    for chunk in source.pieces:
        yield chunk
        if isinstance(chunk, Gap):
            overflow_count += 1
            status.print_error(
                f"overflow {overflow_count}: {chunk.samples / source.rate:.2f} s were lost"
            )
            continue
        peak = max(peak, float(np.abs(split_playback(chunk)[0]).max(initial=0)))
        if is_all_zero and (peak or stream.time > _ZERO_INPUT_WARNING_SECONDS):
            is_all_zero = False
            if not peak:
                status.print_error(
                    "every sample so far is zero: is the input muted, or access to it denied?"
                )
        if status.needs_redraw:
            level_db = 20 * math.log10(max(peak, 1e-5))
            state = "muted" if stream.muted else "speech" if stream.speaking else ""
            warning = "too loud" if peak > 0.99 else ""
            meter = f"{format_bar(1 - level_db / _METER_FLOOR_DB)} {level_db:4.0f} dB"
            status.draw(f"{stream.time:9.1f} {meter}  {state:6}  {warning}")
            peak = 0
