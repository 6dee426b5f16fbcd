"""The Train mode, tested through the page's protocol, but faster than real time."""

import numpy as np
import pytest

from helpers.speech import RATE, make_barge_in, synthesize_speech
from helpers.studio import RequestRejected, connect_client, run_studio

CHUNK_SAMPLES = RATE // 10


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with run_studio(tmp_path_factory.mktemp("studio")) as studio_url:
        yield studio_url


@pytest.fixture
def client(url):
    with connect_client(url) as connected_client:
        connected_client("reset training")
        yield connected_client


def select_updates(updates, kind):
    return [update for update in updates if update["kind"] == kind]


def train_robot(client, samples):
    client("train", step_seconds=1)
    return client.send_audio(samples.astype("<f4"), CHUNK_SAMPLES)["training"]


def test_the_robot_learns_the_route_from_the_synthetic_trainer(client):
    client("start simulation", step_seconds=2)
    updates = [update for _ in range(300) for update in client("simulate", seconds=1)]
    moves = select_updates(updates, "move")[-30:]
    assert np.mean([move["is_progress"] for move in moves]) > 0.9
    assert sum(move["next_state"] == 15 for move in moves) >= 4


def test_a_stop_halts_the_robot_and_its_reward_is_credited(client):
    updates = train_robot(client, np.pad(synthesize_speech("stop"), (RATE, 5 * RATE)))
    assert [update["kind"] for update in updates if update["kind"] != "move"][-2:] == [
        "stop",
        "feedback",
    ]
    (move,), (feedback,) = (select_updates(updates, kind) for kind in ("move", "feedback"))
    assert [(credit["number"], credit["weight"]) for credit in feedback["credits"]] == [(1, 1)]
    assert feedback["predictions"][0][move["action"]] < 0
    assert train_robot(client, np.zeros(2 * RATE))


def test_the_robots_own_voice_is_cancelled_with_playback(client):
    def list_rewards(samples, has_playback):
        client("open microphone", sample_rate=RATE, has_playback=has_playback)
        feedback = select_updates(train_robot(client, samples), "feedback")
        return [reward for update in feedback if (reward := update["event"]["reward"])]

    microphone, playback = make_barge_in()
    assert 1 in list_rewards(microphone, has_playback=False)
    assert list_rewards(np.column_stack([microphone, playback]), has_playback=True) == [-1]


def test_listen_reports_a_stop_in_its_utterances_event(client):
    client("listen")
    samples = np.pad(synthesize_speech("stop"), RATE).astype("<f4")
    (event,) = client.send_audio(samples, CHUNK_SAMPLES)["event"]
    assert event["is_stop"] and event["is_final"]


@pytest.mark.parametrize(
    ("action", "parameters", "message"),
    [
        ("train", {"step_seconds": 0}, r"step_seconds must be a number in \[0.5, 10\], not 0"),
        ("start simulation", {"step_seconds": "1"}, "step_seconds must be a number"),
        ("simulate", {"seconds": 1e9}, r"seconds must be a number in \[0, 1\]"),
        ("simulate", {"seconds": 1}, "has not been started"),
    ],
)
def test_an_invalid_request_is_rejected(client, action, parameters, message):
    with pytest.raises(RequestRejected, match=message):
        client(action, **parameters)
