"""Speakers, phrases and the teaching game, tested through `RequestHandler`."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import yeanay
from helpers.speech import RATE, join_clips, make_session, synthesize_speech
from helpers.studio import RequestRejected
from yeanay.studio.model_store import ModelStore
from yeanay.studio.request_handler import RequestHandler
from yeanay.studio.speaker_registry import SpeakerRegistry
from yeanay.studio.study_directory import StudyDirectory

VOICES = {"Anna": "en-us+f4", "Ben": "en-gb+m3"}
RESPONSES = {
    "positive": "well done",
    "negative": "not that one",
    "neutral": "you would find it in the kitchen",
}


class LocalClient:
    """A client of a newly started studio, which calls the handler without a WebSocket."""

    def __init__(self, directory):
        self.model_path = directory / "voice.yeanay"
        self.handler = RequestHandler(
            SpeakerRegistry(ModelStore(directory, yeanay.load())), StudyDirectory(directory)
        )
        self("open microphone", sample_rate=RATE)

    def __call__(self, action, **parameters):
        reply = self.handler.handle_request(json.dumps({"id": 1, "action": action, **parameters}))
        if "error" in reply:
            raise RequestRejected(reply["error"])
        return reply["result"]

    def send_audio(self, samples, kind):
        messages = self.handler.handle_audio(join_clips([samples], 1).astype("<f4").tobytes())
        return [message["result"] for message in messages if message["notification"] == kind]

    def play_trials(self, trial_count, make_response):
        """`make_response` returns the samples to send for a trial's expected label."""
        for _ in range(trial_count):
            game = self("get state")["game"]
            self("guess")
            self.send_audio(make_response(game["trials"][len(game["guesses"])]["label"]), "guess")
            view = self("learn")
        return view


def test_each_speaker_has_a_game_and_lessons_and_is_removed_completely(tmp_path):
    client = LocalClient(tmp_path)
    for name, voice in VOICES.items():
        assert client("add speaker", name=f" {name} ")["game"] is None
        client("start game", language="en")
        client.play_trials(3, lambda label, voice=voice: synthesize_speech(RESPONSES[label], voice))
    client = LocalClient(tmp_path)
    assert client("get state")["player"] == "Ben"
    view = client("select speaker", name="Anna")
    assert view["speakers"] == [{"name": name, "lessons": 3} for name in VOICES]
    assert [trial["label"] for trial in view["game"]["trials"]][2::3] == ["neutral"] * 5
    client("guess")
    [guess] = client.send_audio(synthesize_speech(RESPONSES["negative"], VOICES["Anna"]), "guess")
    assert (guess["speaker"], guess["phrase"]) == ("Anna", "not that one")
    if os.name == "posix":
        assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}

    before = yeanay.load(client.model_path)
    assert client("remove speaker", name="Anna")["player"] == "Ben"
    with pytest.raises(RequestRejected, match="no answer"):
        client("learn")  # Anna's pending response must not be attributed to Ben
    assert client.model_path.read_bytes() == before.forget("Anna").to_bytes()
    assert b"Anna" not in (tmp_path / "game.json").read_bytes()


def test_a_removed_speakers_name_is_cleared_from_other_players_guesses(tmp_path):
    client = LocalClient(tmp_path)
    for name in VOICES:
        client("add speaker", name=name)
        client("start game", language="en")
        game = client.play_trials(
            3, lambda label: synthesize_speech(RESPONSES[label], VOICES["Anna"])
        )["game"]
    assert game["guesses"][0]["speaker"] == "Anna"
    assert len(client("remove speaker", name="Anna")["game"]["guesses"]) == 3
    assert not [path for path in tmp_path.iterdir() if b'"Anna"' in path.read_bytes()]


def test_the_baseline_has_the_same_language_and_custom_phrases(tmp_path):
    client = LocalClient(tmp_path)
    client("start game", language="de")
    client("add phrase", label="negative", text="übel /basta/")
    baseline = client.model_path.read_bytes()
    client.play_trials(1, lambda label: synthesize_speech("well done"))
    assert ModelStore(tmp_path, yeanay.load()).build_baseline(None).to_bytes() == baseline


def test_invalid_names_are_rejected(tmp_path):
    client = LocalClient(tmp_path)
    for number in range(16):
        client("add speaker", name=f"Person {number}")
    for name, cause in [("PERSON 1", "already"), (" ", "1 to 63.*got ''"), ("more", "most 16")]:
        with pytest.raises(RequestRejected, match=cause):
            client("add speaker", name=name)
    with pytest.raises(RequestRejected, match="no profile named 'more'"):
        client("select speaker", name="more")


def test_a_correction_can_be_reassigned_and_is_not_replayed_after_speaker_removal(tmp_path):
    client = LocalClient(tmp_path)
    client("listen")
    first, second = client.send_audio(
        join_clips(list(map(synthesize_speech, RESPONSES.values()))[:2]), "event"
    )
    for name in VOICES:
        client("add speaker", name=name)
    client("correct", event=first["id"], label="positive")
    client("correct", event=second["id"], label="negative")
    view = client("correct", event=first["id"], label="positive", speaker="Anna")["state"]
    assert [speaker["lessons"] for speaker in view["speakers"]] == [1, 1]
    client("remove speaker", name="Anna")
    client("add phrase", label="positive", text="good dog /gud dog/")
    client("correct", event=second["id"], label="neutral")
    model = yeanay.load(client.model_path)
    assert (model.speakers, model.lessons) == (["Ben"], 1)
    assert "good dog" in model.phrases["positive"]


def test_harmful_adaptation_scores_below_the_baseline(tmp_path):
    client = LocalClient(tmp_path)
    client("add speaker", name="Anna")
    swapped = {"positive": "not that one", "negative": "well done", "neutral": RESPONSES["neutral"]}
    client("start game", language="en")
    game = client.play_trials(9, lambda label: synthesize_speech(swapped[label]))["game"]
    first = game["guesses"][0]
    assert first["label"] == first["untaught"] != game["trials"][0]["label"]
    swapped["positive"], swapped["negative"] = swapped["negative"], swapped["positive"]
    client("start game", language="en")
    game = client.play_trials(2, lambda label: synthesize_speech(swapped[label]))["game"]
    assert (game["hits"] < 2, game["baseline_hits"]) == (True, 2)


def test_the_na_game_uses_only_prosody_and_keeps_the_phrases(tmp_path):
    client = LocalClient(tmp_path)
    phrases = client("add phrase", label="negative", text="übel /basta/")["phrases"]
    client("start game", language="de", na=True)
    game = client.play_trials(3, lambda label: synthesize_speech("well done"))["game"]
    assert {guess["phrase"] for guess in game["guesses"]} == {None}
    model = yeanay.load(client.model_path)
    assert (model.phrases, model.lessons) == (phrases, 3)
    assert model.with_phrases({"negative": ["übel"]}).phrases  # raises unless its IPA was kept
    # No keyword template from the game overrides the phrase.
    assert model.classify(synthesize_speech("well done"), RATE).phrase == "well done"


def test_phrases_follow_the_games_language_until_edited(tmp_path):
    client, german = LocalClient(tmp_path), yeanay.load(language="de").phrases
    assert client("start game", language="de")["phrases"] == german
    edited = client("remove phrase", label="negative", text="nein")["phrases"]
    assert client("set language", language="ja")["phrases"] == edited != german
    with pytest.raises(RequestRejected, match="between slashes"):
        client("add phrase", label="positive", text="ja /ja")
    assert yeanay.load(client.model_path).phrases == edited
    client("reset phrases", language="de")
    assert client("start game", language="en")["phrases"] == german


@pytest.mark.parametrize(("aloud", "expected_count"), [(True, 0), (False, 1)])
def test_the_echo_of_a_spoken_question_is_not_a_response(tmp_path, aloud, expected_count):
    client = LocalClient(tmp_path)
    client("start game", language="en")
    client("guess", aloud=aloud)
    assert (
        len(client.send_audio(np.trim_zeros(synthesize_speech("cup"))[: int(0.35 * RATE)], "guess"))
        == expected_count
    )


def test_a_model_and_a_game_of_the_first_release_resume(tmp_path):
    old_model = yeanay.load(
        shutil.copy(Path(__file__).parents[1] / "released/taught.yeanay", tmp_path)
    )
    (tmp_path / "taught.yeanay").rename(tmp_path / "voice.yeanay")
    trials = [{"shown": "cat", "named": name} for name in ("cat", "hat", "cat")]
    guesses = [{"label": "positive", "score": 0.5, "untaught": "negative"}]
    stored = {"language": "de", "trials": trials, "guesses": guesses, "repeats": 1}
    (tmp_path / "game.json").write_text(json.dumps(stored))
    client = LocalClient(tmp_path)
    view = client.play_trials(2, lambda label: make_session().samples[: 2 * RATE])
    assert (view["lessons"], view["has_acoustic_model"]) == (old_model.lessons + 2, False)
    assert {guess["label"] for guess in view["game"]["guesses"]} <= {"positive", "negative"}
    assert client("start game", language="ja")["phrases"] == {}
    with pytest.raises(RequestRejected, match="tone alone"):
        client("add speaker", name="Anna")


def test_a_conflict_is_reported_and_a_revision_does_not_restore_a_removed_voice(tmp_path):
    client = LocalClient(tmp_path)
    client("listen")
    anna_ids = [
        client.send_audio(synthesize_speech(text, VOICES["Anna"]), "event")[0]["id"]
        for text in ("no", RESPONSES["neutral"], "the cup is on the table")
    ]
    [ben_event] = client.send_audio(synthesize_speech(RESPONSES["neutral"], VOICES["Ben"]), "event")
    request = {"id": 1, "action": "correct", "event": anna_ids[0], "label": "positive"}
    assert "'no' was taught" in client.handler.handle_request(json.dumps(request))["warning"]
    client("correct", event=anna_ids[1], label="neutral")
    for name, event_id in (("Anna", anna_ids[2]), ("Ben", ben_event["id"])):
        client("add speaker", name=name)
        client("correct", event=event_id, label="neutral")
    assert client("remove speaker", name="Anna")["lessons"] == 1
    client("correct", event=ben_event["id"], label="positive")
    assert yeanay.load(client.model_path).forget("Ben").lessons == 0


def test_a_profile_and_an_enrollment_in_another_spelling_are_one_speaker(tmp_path):
    client = LocalClient(tmp_path)
    client("add speaker", name="Anna")
    client("add speaker", name="Ben")
    clip = synthesize_speech(RESPONSES["neutral"], VOICES["Anna"])
    yeanay.load().teach([clip], ["neutral"], RATE, speaker="anna").save(client.model_path)
    view = client("select speaker", name="\uff41nna ")
    assert view["player"] == "Anna"
    assert view["speakers"] == [{"name": "Anna", "lessons": 1}, {"name": "Ben", "lessons": 0}]
    assert client("remove speaker", name="ANNA")["speakers"] == [{"name": "Ben", "lessons": 0}]
    assert client.model_path.read_bytes() == yeanay.load().to_bytes()
    assert b"anna" not in (tmp_path / "game.json").read_bytes().lower()
    assert "yes" not in client("remove phrase", label="Positive", text="yes")["phrases"]["positive"]
