"""Playback and stops on the command line."""

import csv

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.cli import parse_events
from helpers.control import start_client
from helpers.speech import RATE, join_clips, make_barge_in, synthesize_speech


def get_rewards(events):
    return [event["reward"] for event in events if event["reward"]]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory, (microphone, playback) = tmp_path_factory.mktemp("barge_in"), make_barge_in()
    assert 1 in [event.reward for event in yeanay.load().listen(microphone, RATE)]
    soundfile.write(directory / "microphone.wav", microphone, RATE)
    soundfile.write(directory / "the playback.wav", playback, RATE)
    soundfile.write(directory / "both.wav", np.column_stack([playback, microphone]), RATE)
    soundfile.write(directory / "playback.raw", playback, RATE, "PCM_16")
    return directory


@pytest.mark.parametrize(
    "arguments",
    [
        ["microphone.wav", "--playback", "the playback.wav"],
        ["microphone.wav", "--playback", "playback.raw", "--playback-rate", RATE],
        ["-", "--playback-channel", 1],
    ],
)
def test_only_the_person_is_rewarded_and_the_playback_is_recorded(
    cli, directory, tmp_path, arguments
):
    with (directory / "both.wav").open("rb") as stdin:
        result = cli(
            "listen", *arguments, "--json", "--record", tmp_path, cwd=directory, stdin=stdin
        )
    assert get_rewards(events := parse_events(result.stdout)) == [-1]
    assert parse_events(cli("replay", tmp_path, "--json").stdout) == events


def test_the_play_command_queues_playback(directory, tmp_path):
    with start_client(tmp_path) as client:
        assert "No such file" in client.send("play gone.wav")
        assert "regular file" in client.send(f"play {client.control}")
        assert client.send("cancel") is None
        client.control.write_text(f"play {directory / 'the playback.wav'}\n")
        client.write_audio(make_barge_in()[0].tobytes())
        client.finish()
    assert get_rewards(client.read_records("start")) == [-1]


def test_a_stop_is_early_from_a_pipe_and_has_one_row_in_a_file(cli, tmp_path):
    samples = join_clips([synthesize_speech("stop"), synthesize_speech("yes")], pause=1)
    soundfile.write(path := tmp_path / "talk.wav", samples, RATE)

    def get_flags(*arguments):
        with path.open("rb") as stdin:
            events = parse_events(cli("listen", *arguments, "--json", stdin=stdin).stdout)
        return [(event["is_stop"], event["is_final"]) for event in events]

    assert get_flags(path) == [(True, True), (False, True)]
    assert get_flags(path, "--stop-threshold", 1) == [(False, True), (False, True)]
    assert get_flags("-", "-o", tmp_path / "a.csv") == [(True, False), (False, True), (False, True)]
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [row["is_stop"] for row in rows] == ["True", "False"]
