"""The microphone through a real PortAudio: on a file that ALSA plays, and on PulseAudio."""

import os
import pty
import re
import signal
import subprocess
import sys
import tempfile
import termios
import time
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.cli import (
    LISTEN,
    OutputWatcher,
    assert_near,
    get_expected_events,
    get_times,
    make_environment_without,
    parse_events,
    run_process,
)
from helpers.prerequisites import require, require_program
from helpers.speech import make_short_pcm

RATE = 44100  # what both devices report


def configure_alsa(directory, configuration):
    require(find_library("portaudio") and find_library("asound"), "PortAudio on ALSA")
    (directory / "alsa.conf").write_text(configuration, errors="surrogateescape")
    return os.environ | {
        "ALSA_CONFIG_PATH": str(directory / "alsa.conf"),
        "PULSE_SERVER": f"unix:{directory}/socket",
        "JACK_NO_START_SERVER": "1",
        "HOME": str(directory),
        "XDG_RUNTIME_DIR": str(directory),
        "TERM": "xterm",
    }


def configure_file_device(directory, samples):
    """A default device in stereo that gives the samples and then silence, as fast as it is read."""
    with (directory / "in.raw").open("wb") as file:
        np.broadcast_to(samples.reshape(len(samples), -1), (len(samples), 2)).tofile(file)
        file.truncate(1 << 30)
    device = f'type file slave.pcm {{ type null }} file "/dev/null" infile "{directory}/in.raw"'
    return configure_alsa(directory, f"pcm.!default {{ {device} }}")


def configure_sound_card(directory, samples, device="type card"):
    source, plugin = Path(__file__).with_name("sound_card.c"), directory / "card.so"
    require(Path("/usr/include/alsa/asoundlib.h").exists(), "ALSA's headers")
    options = ["-shared", "-fPIC", f"-DCHANNELS={samples.size // len(samples)}"]
    subprocess.run(["cc", *options, source, "-o", plugin, "-lasound"], check=True)
    samples.tofile(directory / "in.raw")
    environment = configure_alsa(
        directory, f'pcm_type.card.lib "{plugin}"\npcm.!default {{ {device} }}'
    )
    return environment | {"SOUND_CARD": str(directory / "in.raw")}


@pytest.fixture
def pulse():
    """A private server. Its directory has a short path, as a Unix socket requires."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        environment = configure_alsa(directory, "pcm.!default { type pulse device room.monitor }")
        modules = [
            f"module-null-sink sink_name=room rate={RATE} channels=1 norewinds=1",
            f"module-native-protocol-unix socket={directory}/socket auth-anonymous=1",
        ]
        command = [
            require_program("pulseaudio"),
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            "--disable-shm",
        ]
        command += [f"--load={module}" for module in modules]
        with run_process(command, env=environment, stderr=subprocess.DEVNULL) as server:
            while not (directory / "socket").exists():
                assert server.poll() is None
                time.sleep(0.02)

            def play(samples):
                soundfile.write(directory / "play.wav", samples, RATE)
                command = [require_program("paplay"), "--latency-msec=500", directory / "play.wav"]
                subprocess.run(command, env=environment, check=True, timeout=60)

            yield environment, play, server


def test_a_selected_device_and_channel_give_the_events_of_a_file(cli, tmp_path):
    environment = configure_file_device(
        tmp_path, np.stack([make_short_pcm(RATE)[::-1], make_short_pcm(RATE)], axis=1)
    )
    listed = cli("listen", "--list-devices", env=environment).stdout
    assert re.search(r"\d  default \(ALSA, \d+ channels, 44100 Hz, the default\)", listed)
    options = ["--json", "--device", "DEF", "--channel", 2, "-o", tmp_path / "a.txt"]
    with run_process([*LISTEN, *options], env=environment) as process:
        events = parse_events(OutputWatcher(process.stdout).wait_for("\n", 3))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert events == get_expected_events(RATE)
    assert len((tmp_path / "a.txt").read_text().splitlines()) == 3


@pytest.mark.parametrize("device", ["type card", "type plug slave.pcm { type card }"])
@pytest.mark.parametrize("channel", [None, 3])
def test_one_channel_of_an_array_is_recorded_without_the_others(tmp_path, device, channel):
    frames = np.tile(np.arange(1, 7, dtype=np.int16) * 1000, (10 * RATE, 1))
    script = (
        f"import yeanay\nwith yeanay.audio.Microphone(channel={channel}) as microphone:\n"
        "    samples, _ = yeanay.audio.read(microphone.source, enough_seconds=0.1)\n"
        "print(set((samples * 32768).tolist()))"
    )
    environment = configure_sound_card(tmp_path, frames, device)
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, timeout=60)
    assert printed.decode().strip() == str({1000.0 * (channel or 1)})


def test_the_playback_channel_of_an_array_is_the_second_column(tmp_path):
    frames = np.tile(np.arange(1, 7, dtype=np.int16) * 1000, (10 * RATE, 1))
    script = (
        "import yeanay\nwith yeanay.audio.Microphone(playback_channel=6) as microphone:\n"
        "    print(next(iter(microphone.source.pieces))[0] * 32768, microphone.is_recording)\n"
        "print(microphone.is_recording)"
    )
    environment = configure_sound_card(tmp_path, frames)
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, timeout=60)
    assert printed.decode().splitlines() == ["[1000. 6000.] True", "False"]


def test_keys_teach_correct_and_undo_and_the_result_is_saved(tmp_path):
    screen, terminal = pty.openpty()
    settings, saved = termios.tcgetattr(terminal), tmp_path / "me.yeanay"
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    environment = configure_file_device(tmp_path, make_short_pcm(RATE))
    with run_process([*LISTEN, "--save", saved], env=environment, **streams) as process:
        screen_output = OutputWatcher(screen)
        screen_output.wait_for("%", 3)
        for key, reply in [
            ("u", "no lesson to undo"),
            ("y", "as positive"),
            ("u", "Took back"),
            ("0", "as neutral"),
            ("N", "as negative"),
            ("m", "muted "),
            ("q", "Saved 1 lesson to"),
        ]:
            os.write(screen, key.encode())
            screen_output.wait_for(reply)
        assert process.wait(60) == 0
    assert re.search(r"\[#*\.+\] +-\d+ dB", screen_output.text)
    assert termios.tcgetattr(terminal) == settings
    last = yeanay.load().listen(make_short_pcm(RATE), RATE)[-1]
    assert yeanay.load(saved).to_bytes() == yeanay.load().teach([last], ["negative"]).to_bytes()


def test_in_real_time_the_meter_moves_and_ctrl_c_flushes_the_open_utterance(pulse):
    environment, play, _ = pulse
    screen, terminal = pty.openpty()
    utterance = make_short_pcm(RATE)[
        int(get_expected_events()[0]["start"] * RATE) : int(get_expected_events()[0]["end"] * RATE)
    ]
    with run_process([*LISTEN, "--json"], env=environment, stderr=terminal) as process:
        screen_output = OutputWatcher(screen)
        screen_output.wait_for("-100 dB")
        play(make_short_pcm(RATE))
        events = parse_events(OutputWatcher(process.stdout).wait_for("\n", 3))
        assert get_times(events) == assert_near(
            get_expected_events(), events[0]["start"] - get_expected_events()[0]["start"]
        )
        termios.tcflush(screen, termios.TCIFLUSH)
        with run_process(
            [require_program("paplay"), "--raw", "--channels=1", "--latency-msec=500"],
            env=environment,
        ) as player:
            player.stdin.write(np.tile(utterance, 3).tobytes())
            player.stdin.flush()
            assert re.search(
                r"\[#{8,}\.*\] +-?\d+ dB  speech", OutputWatcher(screen).wait_for("speech")
            )
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        assert len(parse_events(process.stdout.read())) == 1


def test_an_overflow_is_reported_and_does_not_shift_later_events(tmp_path):
    environment = configure_sound_card(tmp_path, np.pad(make_short_pcm(RATE), (3 * RATE, 0)))
    with run_process([*LISTEN, "--json"], env=environment) as process:
        stderr_output = OutputWatcher(process.stderr)
        stderr_output.wait_for("Listening")
        time.sleep(0.3)
        process.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        process.send_signal(signal.SIGCONT)
        events = parse_events(OutputWatcher(process.stdout).wait_for("\n"))
        process.send_signal(signal.SIGINT)
        stderr_output.wait_for("s of audio were lost")
        assert process.wait(60) == 0
    assert "overflow 1:" in stderr_output.text
    assert get_times(events) == assert_near(get_expected_events()[:1], 3, within=0.15)


def test_a_sound_server_backlog_is_not_a_loss_but_a_suspension_is(pulse):
    environment, _, _ = pulse
    with run_process(LISTEN, env=environment) as process:
        stderr_output = OutputWatcher(process.stderr)
        stderr_output.wait_for("every sample so far is zero")
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.6)
        process.send_signal(signal.SIGCONT)
        time.sleep(2)
        for suspended, seconds in [("1", 1.5), ("0", 0)]:
            subprocess.run(
                ["pactl", "suspend-sink", "room", suspended], env=environment, check=True
            )
            time.sleep(seconds)
        lost = re.search(r"overflow 1: (\S+) s", stderr_output.wait_for("s were lost"))
    assert float(lost[1]) > 1.3


def test_a_disconnected_device_gives_a_one_line_error(pulse):
    environment, _, server = pulse
    with run_process(LISTEN, env=environment) as process:
        OutputWatcher(process.stderr).wait_for("Ctrl-C stops.\n")
        server.kill()
        assert process.wait(60) == 1
        *_, last_line = process.stderr.read().decode().splitlines()
    assert re.match("yeanay: default has (stopped recording|sent nothing)", last_line)


def run_script(script, environment):
    script = f"import os, sounddevice, yeanay\nfrom yeanay.audio.microphone import *\n{script}"
    command = [sys.executable, "-c", script]
    process = subprocess.run(command, env=environment, capture_output=True, timeout=120)
    assert process.returncode == 0, process.stderr
    return process.stdout.decode().splitlines()


def test_refresh_restarts_portaudio_only_for_a_new_device_and_never_redirects_stderr(tmp_path):
    script = """
os.dup2 = lambda *descriptors: print("redirected")
terminate = sounddevice._terminate
sounddevice._terminate = lambda: (print("restarted"), terminate())
for addition in "", "\\npcm.usb { type null }", "":
    with open(os.environ["ALSA_CONFIG_PATH"], "a") as file:
        file.write(addition)
    refresh_devices()
    print(*sorted(device.name for device in list_devices()))
sounddevice._terminate = terminate
"""
    lines = run_script(script, configure_alsa(tmp_path, "pcm.!default { type null }"))
    assert lines == ["default", "restarted", "default usb", "default usb"]


def test_a_stream_that_fails_to_start_is_closed(tmp_path):
    script = """
streams = []
def fail(stream):
    streams.append(stream)
    raise sounddevice.PortAudioError("busy")
sounddevice.InputStream.start = fail
try:
    Microphone().__enter__()
except yeanay.Error as error:
    print(streams[0].closed, error)
"""
    [line] = run_script(script, configure_alsa(tmp_path, "pcm.!default { type null }"))
    assert line.startswith("True cannot record from default (busy)")


def test_a_device_whose_name_is_not_utf_8_is_skipped(cli, tmp_path):
    latin_1_device = 'pcm."micr\udcf3fono" { type null }'
    environment = configure_alsa(tmp_path, "pcm.!default { type null }\n" + latin_1_device)
    script = "refresh_devices()\nwith Microphone() as microphone: print(microphone.device.name)"
    assert run_script(script, environment) == ["default"]
    configure_alsa(tmp_path, "pcm.!default { type hw card 31 }\n" + latin_1_device)
    process = cli("listen", "--list-devices", env=environment, check=False)
    assert "name is not valid UTF-8" in process.stderr


def test_a_missing_device_channel_or_library_gives_advice(cli, tmp_path):
    def get_error_line(environment, *options):
        process = cli("listen", *options, env=environment, check=False, stdin=subprocess.DEVNULL)
        assert (process.returncode, process.stderr.count("\n")) == (1, 1), process.stderr
        return process.stderr

    assert "plug one in" in get_error_line(
        configure_alsa(tmp_path, "pcm.!default { type hw card 31 }")
    )
    assert "no microphone was found" in get_error_line(configure_alsa(tmp_path, ""))
    environment = configure_file_device(tmp_path, make_short_pcm(RATE))
    assert "--list-devices" in get_error_line(environment, "--device", "no such")
    assert "no channel 0" in get_error_line(environment, "--channel", 0)
    environment["PYTHONPATH"] = make_environment_without("sounddevice", tmp_path)["PYTHONPATH"]
    assert "pip install 'yeanay[microphone]'" in get_error_line(environment)
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes.util as util\nfind = util.find_library\n"
        "util.find_library = lambda name: None if 'portaudio' in name else find(name)\n"
    )
    assert "libportaudio2" in get_error_line(environment)
