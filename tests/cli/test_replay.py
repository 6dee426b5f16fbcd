"""Actions and credit through --control, `yeanay listen --record` and `yeanay replay`."""

import pytest
import soundfile

import yeanay
from audio.test_bags import make_raw_chunks, write_bag
from helpers.cli import parse_events
from helpers.control import make_raw_audio, start_client
from helpers.speech import RATE, join_clips, make_session, synthesize_speech


def test_actions_get_credit_and_a_killed_run_is_replayed(cli, tmp_path):
    options = "--record", tmp_path / "run", "--min-delay", 0, "--max-delay", 4
    with start_client(tmp_path, *options) as client:
        for command in "action early -9", 'action "pick up" -10 inf', "action wave", "expect 9":
            assert client.send(command) is None
        for command, message in [
            ("action wave soon", "a time must be a number"),
            ("action wave 2 1", "the end time must be at least"),
            ("end wave", "in progress"),
            ("action", "the commands are"),
        ]:
            assert message in client.send(command)
        client.write_audio(make_raw_audio("good job", pause=5))
        client.read_records("start", 1)
        for command in "teach negative anna", "teach positive anna", 'end "pick up" 1':
            assert client.send(command) is None
        client.write_audio(make_raw_audio("good job"))
        client.read_records("start", 2)
        assert client.send("undo") is None
        client.write_audio(make_raw_audio("stop"))
        events = client.read_records("start", 4)
    assert events[0]["credit"] == [
        {"action": "pick up", "weight": 0.5},
        {"action": "wave", "weight": 0.5},
    ]
    assert [(event["speaker"], event["credit"]) for event in events[1:2]] == [("anna", [])]
    assert [(event["is_stop"], event["is_final"]) for event in events[2:]] == [
        (True, False),
        (False, True),
    ]
    result = cli("replay", tmp_path / "run", "--json")
    assert parse_events(result.stdout) == [*events, {"outcome": 1}]
    assert "was not closed" in result.stderr and "from the recording: 0." in result.stderr
    table = cli("replay", tmp_path / "run").stdout.splitlines()
    assert table[1].endswith('"good job" for pick up 50%, wave 50%') and table[3].endswith("STOP")


def test_a_replay_shows_what_another_model_would_have_done(cli, tmp_path):
    soundfile.write(tmp_path / "talk.wav", join_clips([synthesize_speech("good job")]), RATE)
    yeanay.load().with_phrases({"negative": ["good job"]}).save(tmp_path / "other.yeanay")
    printed = cli("listen", "talk.wav", "--record", "run", cwd=tmp_path).stdout
    assert f"talk.wav\n{cli('replay', 'run', cwd=tmp_path).stdout}" == printed
    result = cli("replay", "run", "--model", "other.yeanay", "--json", cwd=tmp_path)
    assert [event["reward"] for event in parse_events(result.stdout)] == [-1]
    assert "was positive, reward +1; now negative, reward -1\n" in result.stderr
    result = cli("listen", "talk.wav", "--record", "run", "--force", cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout) == (1, "") and "not empty" in result.stderr


def test_a_replay_has_the_times_of_a_bags_simulated_clock(cli, tmp_path):
    chunks = [(start / 2, end / 2, data) for start, end, data in make_raw_chunks()]
    bag = write_bag(tmp_path / "a.bag", {"/audio_stamped": chunks}, (1, RATE, "S16LE", "wave"))
    events = parse_events(cli("listen", bag, "--json", "--record", tmp_path / "run").stdout)
    assert "start_stamp" in events[0]
    assert parse_events(cli("replay", tmp_path / "run", "--json").stdout) == events


def test_a_full_disk_is_reported_and_every_event_is_still_printed(cli, tmp_path):
    resource = pytest.importorskip("resource")
    soundfile.write(path := tmp_path / "talk.wav", make_session().samples, RATE)
    result = cli(
        *("listen", path, "--json", "--record", tmp_path / "run"),
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert parse_events(result.stdout) == [event.to_dict() for event in yeanay.load().listen(path)]
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("yeanay: recording has stopped: cannot write")
