"""Records from a microphone through PortAudio."""

import functools
import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from numbers import Integral
from types import TracebackType
from typing import Any, NamedTuple

from yeanay._core import Error
from yeanay.audio.arrays import Samples, check_channel, validate_sample_rate
from yeanay.audio.mixer import ChannelMixer, select_channels
from yeanay.audio.source import ChunkIterator, Gap, Source
from yeanay.audio.timestamp_sync import LossMeter
from yeanay.base.extras import require_extra
from yeanay.base.validation import check_type

_BLOCK_SECONDS = 0.02
_DEVICE_BUFFER_SECONDS = 0.1
_BACKLOG_SECONDS = 10
_READ_TIMEOUT_SECONDS = 5
_MAX_PHYSICAL_CHANNELS = 16  # a device that offers more is virtual
_LIST_DEVICES_HINT = "see yeanay listen --list-devices"
_START_ERROR = "PortAudio cannot start ({}): is the sound server running?"
_READER_THREAD_NAME = "yeanay microphone"


class Device(NamedTuple):
    """An input device, as `yeanay listen --list-devices` shows it."""

    number: int
    name: str
    system: str  # such as ALSA
    channels: int
    rate: int
    is_default: bool


def _check_alsa() -> None:
    """Probes in a child process: PortAudio 19.6 aborts if ALSA's configuration has no device."""
    if configuration := os.environ.get("ALSA_CONFIG_PATH"):
        probe = subprocess.run([sys.executable, "-c", "import sounddevice"], capture_output=True)
        if probe.returncode < 0:
            raise Error(
                f"no microphone was found in {configuration}: correct or unset ALSA_CONFIG_PATH"
            )


@functools.cache
def _import_sounddevice() -> Any:
    _check_alsa()
    try:
        with require_extra("microphone"):
            import sounddevice
    except Error:
        raise
    except OSError as error:
        raise Error(
            "the microphone needs PortAudio: on Debian or Ubuntu, sudo apt install libportaudio2"
        ) from error
    except Exception as error:  # PortAudioError, which a failed import leaves inaccessible
        raise Error(_START_ERROR.format(error)) from error
    return sounddevice


def refresh_devices() -> None:
    """Restarts PortAudio, which lists devices only at startup, if the devices have changed.

    A restart closes all streams of the process. So this does nothing while a `Microphone` is
    recording, and must not be called by a program that uses sounddevice itself.

    Raises:
        Error: PortAudio cannot start.
    """
    sounddevice = _import_sounddevice()
    if any(thread.name == _READER_THREAD_NAME for thread in threading.enumerate()):
        return
    # ALSA prints dozens of lines on each restart, so a child process first checks for a change.
    script = f"import {__name__} as m; print(ascii(m._list_input_devices()))"
    probe = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    if sounddevice._initialized and probe.stdout.strip() == ascii(_list_input_devices()):
        return
    _check_alsa()
    if sounddevice._initialized:
        sounddevice._terminate()
    # Not `sounddevice._initialize`, which discards what any thread writes to stderr meanwhile.
    if (status := sounddevice._lib.Pa_Initialize()) < 0:
        raise Error(_START_ERROR.format(f"error {status}"))
    sounddevice._initialized += 1


def _list_input_devices() -> list[Device | None]:
    """Lists the input devices, with None for any device whose name is not valid UTF-8."""
    sounddevice = _import_sounddevice()
    devices: list[Device | None] = []
    for host_api in sounddevice.query_hostapis():
        for index in host_api["devices"]:
            try:
                info = sounddevice.query_devices(index)
            except UnicodeDecodeError:  # sounddevice cannot open such a device either
                devices.append(None)
                continue
            if channels := info["max_input_channels"]:
                rate, is_default = (
                    round(info["default_samplerate"]),
                    index == sounddevice.default.device[0],
                )
                devices.append(
                    Device(index, info["name"], host_api["name"], channels, rate, is_default)
                )
    return devices


def list_devices() -> list[Device]:
    """Lists the devices that can record, except any whose name is not valid UTF-8.

    Raises:
        Error: There is none, or PortAudio is not available.
    """
    devices = _list_input_devices()
    if not any(devices):
        advice = "plug one in or close the program that holds it, or name a recording"
        if devices:
            advice = "a device's name is not valid UTF-8; rename it, or " + advice
        raise Error(f"no microphone was found: {advice}")
    return [device for device in devices if device]


def _select_device(requested: int | str | None) -> Device:
    check_type(requested, str | Integral | None, "device", "a number or part of a name")
    devices = list_devices()
    if requested is None:
        return next((device for device in devices if device.is_default), devices[0])
    name = str(requested).casefold()
    matches = [device for device in devices if name in (str(device.number), device.name.casefold())]
    if not matches and not name.isdecimal():
        matches = [device for device in devices if name in device.name.casefold()]
    if len(matches) != 1:
        problem = "several microphones match" if matches else "no microphone matches"
        raise Error(f"{problem} {requested!r}: {_LIST_DEVICES_HINT}")
    return matches[0]


class Microphone:
    """Records one microphone channel, and optionally a playback channel, within a `with` block.

    A background thread reads the device, so the consumer may lag by 10 s before audio is lost.

    Args:
        device: The device's number or part of its name; None for the default device.
        channel: The channel, counted from 1; by default the first that is not the playback.
        rate: The sample rate in Hz; the device's default if None.
        playback_channel: The channel on which the device records what its loudspeaker is sent.

    Attributes:
        device: The selected `Device`.
        source: The recorded audio, with a `Gap` for each overflow. It can be read once.

    Raises:
        Error: No single device matches, or an argument is invalid. Entering the `with`
            block raises it if the device cannot be opened.
    """

    def __init__(
        self,
        device: int | str | None = None,
        channel: int | None = None,
        rate: int | None = None,
        *,
        playback_channel: int | None = None,
    ) -> None:
        self.device = _select_device(device)
        if channel is None:
            channel = 2 if playback_channel == 1 else 1
        try:
            self._selection = select_channels(channel, playback_channel)
            check_channel(channel, self.device.channels)
            check_channel(playback_channel, self.device.channels)
            self._last_channel = max(channel, playback_channel or 0)
            self._rate = validate_sample_rate(self.device.rate if rate is None else rate)
        except Error as error:
            raise Error(f"{self.device.name}: {error}") from error
        self.source = Source(self._rate, self._iter_chunks(), is_live=True)
        self._is_stopped = self._is_recording = False
        self._queue: queue.Queue[Samples | Gap | Exception | None]
        self._queue = queue.Queue(round(_BACKLOG_SECONDS / _BLOCK_SECONDS))

    def __enter__(self) -> "Microphone":
        sounddevice = _import_sounddevice()
        try:
            with ExitStack() as on_failure:
                stream = sounddevice.InputStream(
                    self._rate,
                    device=self.device.number,
                    channels=self._count_stream_channels(),
                    dtype="int16",
                    latency=_DEVICE_BUFFER_SECONDS,
                )
                on_failure.callback(stream.close)
                stream.start()
                on_failure.pop_all()
        except sounddevice.PortAudioError as error:
            raise Error(
                f"cannot record from {self.device.name} ({error}): {_LIST_DEVICES_HINT}"
            ) from error
        self._reader = threading.Thread(
            target=self._read, name=_READER_THREAD_NAME, args=[stream], daemon=True
        )
        self._reader.start()
        self._is_recording = True
        return self

    @property
    def is_recording(self) -> bool:
        """Whether the `with` block has been entered and not yet left."""
        return self._is_recording

    def _count_stream_channels(self) -> int:
        """All are opened: for one, ALSA's plug, sound servers and Windows would return the mean."""
        channels = self.device.channels
        return channels if channels <= _MAX_PHYSICAL_CHANNELS else max(self._last_channel, 2)

    def stop(self) -> None:
        """Ends `source` after the audio recorded so far. Safe in any thread or signal handler."""
        self._is_stopped = True

    def __exit__(
        self, error_type: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._is_recording = False
        self.stop()
        while not self._queue.empty():  # the reader may be blocked on a full queue
            self._queue.get()
        self._reader.join(_READ_TIMEOUT_SECONDS)

    def _read(self, stream: Any) -> None:
        block_frames, delivered = round(_BLOCK_SECONDS * self._rate), 0
        meter, mixer = LossMeter(), ChannelMixer(self._selection)
        try:
            while not self._is_stopped:
                frames, overflowed = stream.read(block_frames)
                delivered += block_frames
                lost = meter.measure_loss(time.monotonic(), delivered / self._rate, overflowed)
                if lost is not None:
                    self._queue.put(Gap(round(lost * self._rate)))
                self._queue.put(mixer.mix(frames))
        except Exception as error:  # raised in the consumer's thread
            self._queue.put(error)
        finally:
            stream.close()
            self._queue.put(None)

    def _iter_chunks(self) -> ChunkIterator:
        poll_count = 0  # not timed, so that suspending the process causes no timeout
        while poll_count < _READ_TIMEOUT_SECONDS / _DEVICE_BUFFER_SECONDS:
            try:
                chunk = self._queue.get(timeout=_DEVICE_BUFFER_SECONDS)
            except queue.Empty:
                poll_count += 1
                continue
            if chunk is None:
                return
            if isinstance(chunk, Exception):
                raise Error(f"{self.device.name} has stopped recording ({chunk})") from chunk
            poll_count = 0
            yield chunk
        raise Error(f"{self.device.name} has sent nothing for {_READ_TIMEOUT_SECONDS} s")
