"""The studio's server, tested through the page's protocol, but faster than real time."""

import csv
import http.client
import io
import json
import random
import shutil
import socket
import subprocess
import sys
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener
from xml.etree import ElementTree

import av
import numpy as np
import pytest
import soundfile
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import yeanay
from helpers.speech import RATE, make_na
from helpers.studio import (
    TIMEOUT_SECONDS,
    RequestRejected,
    connect_client,
    get_socket_url,
    load_responses,
    run_studio,
)
from yeanay.corpus.manifest import read_manifest


@pytest.fixture(scope="module")
def sentences(data):
    return load_responses(data)


@pytest.fixture(scope="module")
def speech():
    """Synthetic responses, in the format of `sentences`."""
    generator = np.random.default_rng(0)
    return {
        label: [np.pad(make_na(label, generator), (RATE // 2, 2 * RATE)) for _ in range(2)]
        for label in ("positive", "negative")
    }


@pytest.fixture(scope="module")
def shared_studio(tmp_path_factory):
    """The URL and output directory of a server that several tests share."""
    directory = tmp_path_factory.mktemp("shared") / "out"
    with run_studio(directory) as url:
        yield url, directory


def fetch_url(url, body=None, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=TIMEOUT_SECONDS)
    connection.request("GET" if body is None else "POST", address.path, body, headers)
    with connection.getresponse() as response:
        result = response.status, response.read()
    connection.close()
    return result


def encode_audio(samples, sample_rate, file_format="WAV"):
    file = io.BytesIO()
    soundfile.write(file, samples, sample_rate, format=file_format)
    return file.getvalue()


def list_files(directory):
    """Returns the relative paths of all files except the studio's lock file."""
    paths = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock")
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def test_the_url_on_the_browsers_command_line_works_only_once(tmp_path):
    program = "import webbrowser; webbrowser.open = lambda url: print(url, flush=True); "
    command = [sys.executable, "-c", program + "from yeanay.__main__ import main; main()", "studio"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as server:
        try:
            url, _, single_use_url = (server.stdout.readline().strip() for _ in range(3))
            assert fetch_url(single_use_url, Origin="null")[0] == 403
            with build_opener(ProxyHandler({})).open(
                single_use_url, timeout=TIMEOUT_SECONDS
            ) as response:
                assert (response.url, response.status) == (url, 200)
            assert (
                fetch_url(single_use_url)[0],
                fetch_url(single_use_url + "voice.yeanay")[0],
            ) == (403, 403)
        finally:
            server.kill()


def test_each_guess_comes_before_its_lesson_and_a_killed_game_resumes(tmp_path, sentences):
    expected = base_model = yeanay.load(language="de")
    clips = {label: iter(label_clips) for label, label_clips in sentences.items()}
    for first, last in ((0, 4), (4, 15)):
        with run_studio(tmp_path) as url, connect_client(url) as client:
            game = client("get state")["game"] or client("start game", language="de")["game"]
            assert len(game["guesses"]) == first
            for trial in game["trials"][first:last]:
                clip = next(clips[trial["label"]])
                client("guess")
                (guess,) = client.send_audio(clip)["guess"]
                event = expected.classify(expected.listen(clip, 16000)[0])
                assert guess["score"] == pytest.approx(event.score, abs=1e-3)
                assert guess["label"] == event.leaning
                assert guess["untaught"] == base_model.classify(event).leaning
                expected = expected.teach([event], [trial["label"]])
                assert client("learn")["lessons"] == expected.lessons
            downloaded = yeanay.Model.from_bytes(fetch_url(url + "voice.yeanay")[1])
    assert sorted(trial["label"] for trial in game["trials"]) == sorted(list(sentences) * 5)
    assert sum(trial["question"].startswith("Ist das ") for trial in game["trials"]) == 10
    assert downloaded.phrases == base_model.phrases
    for label, remaining_clips in clips.items():
        clip = next(remaining_clips)
        score = downloaded.classify(clip, 16000).score
        assert score == pytest.approx(expected.classify(clip, 16000).score, abs=1e-3), label
    assert list_files(tmp_path) == ["game.json", "voice.yeanay"]


def test_a_repeated_response_is_counted_but_not_learned_and_the_model_can_be_deleted(
    tmp_path, speech
):
    with run_studio(tmp_path) as url, connect_client(url) as client:
        client("start game", language="en")
        assert set(client.send_audio(speech["positive"][0])) == {
            "curves"
        }  # the robot is still speaking
        with pytest.raises(RequestRejected, match="no answer"):
            client("learn")
        for clip in speech["positive"][:2]:
            client("guess")
            client.send_audio(clip)
        state = client("learn")
        assert (state["lessons"], state["game"]["repeats"]) == (1, 1)
        assert client("delete model")["lessons"] == 0
    assert list_files(tmp_path) == []


def test_live_events_and_curves_are_those_of_the_library(shared_studio, data):
    clips = load_responses(data, sample_rate=44100)
    audio = np.concatenate([clips["positive"][0], clips["negative"][0]])
    with connect_client(shared_studio[0], 44100) as client:
        model = yeanay.Model.from_bytes(fetch_url(shared_studio[0] + "voice.yeanay")[1])
        client("listen")
        notifications = client.send_audio(audio, chunk_size=2205)
    events = [
        {key: value for key, value in event.items() if key != "id"}
        for event in notifications["event"]
    ]
    assert events == [event.to_dict() for event in model.listen(audio, 44100)] != []
    times, levels, hertz = np.concatenate(
        [curve["points"] for curve in notifications["curves"] if curve["points"]]
    ).T
    assert times == pytest.approx(0.01 + 0.02 * np.arange(len(times)))
    assert times[-1] > len(audio) / 44100 - 0.1
    power = (audio[: 882 * len(times)].reshape(-1, 882) ** 2).mean(axis=1)
    assert levels == pytest.approx(10 * np.log10(np.maximum(power, 1e-10)), abs=0.06)
    offline_times, offline_hertz = yeanay.pitch(audio, 44100)
    offline_hertz = offline_hertz[np.searchsorted(offline_times, times)]
    assert np.mean(np.abs(hertz - offline_hertz)[offline_hertz > 0] <= 1) > 0.9


def test_a_second_correction_replaces_the_first(tmp_path, speech):
    contents = encode_audio(np.concatenate(speech["negative"][:2]), 16000, "FLAC")
    events = yeanay.load().listen(*soundfile.read(io.BytesIO(contents)))
    with run_studio(tmp_path) as url, connect_client(url) as client:
        uploaded = json.loads(fetch_url(url + "upload", contents)[1])["events"]
        assert [event["start"] for event in uploaded] == pytest.approx(
            [event.start for event in events]
        )
        assert list_files(tmp_path) == []
        client("correct", event=uploaded[0]["id"], label="positive")
        result = client("correct", event=uploaded[0]["id"], label="negative")
        with pytest.raises(RequestRejected, match="no label 'nice'"):
            client("correct", event=uploaded[0]["id"], label="nice")
    expected = yeanay.load().teach(events[:1], ["negative"]).classify(events[1]).score
    assert result["state"]["lessons"] == 1
    assert result["events"][0]["score"] == pytest.approx(expected, abs=1e-4)
    saved = yeanay.load(tmp_path / "voice.yeanay")
    assert saved.classify(events[1]).score == pytest.approx(expected, abs=1e-4)


def test_sessions_are_balanced_and_every_object_has_a_drawing(tmp_path):
    languages = random.Random(0).choices(["en", "de", "ja"], k=12)
    with run_studio(tmp_path) as url, connect_client(url) as client:
        sessions = [
            client.create_session(f"P{index}", 30, language)
            for index, language in enumerate(languages)
        ]
        drawings = {
            symbol.get("id") for symbol in ElementTree.XML(fetch_url(url + "objects.svg")[1])
        }
    for language in set(languages):
        first_conditions = [
            session["first_condition"] for session in sessions if session["language"] == language
        ]
        assert abs(first_conditions.count("na") - first_conditions.count("natural")) <= 1
    for session in sessions:
        runs = session["trials"][:30], session["trials"][30:]
        conditions = [sorted({trial["condition"] for trial in run}) for run in runs]
        assert sorted(conditions) == [["na"], ["natural"]]
        correctly_named = [
            {trial["shown"] for trial in run if trial["shown"] == trial["named"]} for run in runs
        ]
        assert [len(names) for names in correctly_named] == [15, 15]
        assert correctly_named[0] | correctly_named[1] == drawings
        for run, names in zip(runs, correctly_named, strict=True):
            assert {trial["shown"] for trial in run} == drawings
            assert {trial["shown"] for trial in run if trial["label"] == "positive"} == names


def test_recordings_are_lossless_and_can_be_redone_discarded_and_resumed(tmp_path, data):
    clips, sample_rate = load_responses(data, sample_rate=48000), 48000
    two_sentences = np.concatenate([clips["positive"][0][: -2 * sample_rate], clips["positive"][1]])
    with run_studio(tmp_path) as url, connect_client(url, sample_rate) as client:
        client.create_session("Jürgen", columns=[["Sex", "male"], ["note", '=1+1, "so"'], ["", ""]])
        client.record_trial("Jürgen", 0, clips["negative"][0])
        client.record_trial("Jürgen", 1, clips["negative"][1])
        client.record_trial("Jürgen", 0, two_sentences)
        client("record", speaker="Jürgen", trial=2)
        client.send_audio(clips["negative"][2][:sample_rate])
    with run_studio(tmp_path) as url, connect_client(url, sample_rate) as client:
        assert [session["done"] for session in client("get study")["sessions"]] == [2]
        assert len(read_manifest(tmp_path)) == 2
        trials = client("discard", speaker="Jürgen", trial=1)["trials"]
        replayed = fetch_url(url + "recordings/J%C3%BCrgen/0")[1]
    (row,) = read_manifest(tmp_path)
    assert (row["speaker"], row["sex"], row["note"]) == ("Jürgen", "male", '=1+1, "so"')
    assert (row.label, row["object"]) == (trials[0]["label"], trials[0]["shown"])
    with (tmp_path / "manifest.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["note"].startswith("'=")
    assert list(tmp_path.rglob("*.wav")) == [row.audio.path]
    recording, recording_rate = soundfile.read(io.BytesIO(replayed), dtype="float32")
    assert recording_rate == sample_rate
    assert recording.tobytes() in two_sentences.tobytes()
    assert np.sum(recording**2) > 0.99 * np.sum(two_sentences**2)
    assert len(recording) < len(two_sentences) - sample_rate


def test_an_endless_response_is_truncated(shared_studio, sentences):
    long_speech = np.tile(sentences["positive"][0][8000:-32000], 30)
    with connect_client(shared_studio[0]) as client:
        client.create_session("talker")
        assert 29 < client.record_trial("talker", 0, long_speech)["trials"][0]["seconds"] < 31.5


def test_deleting_a_participants_directory_removes_their_manifest_rows(tmp_path, speech):
    with run_studio(tmp_path) as url, connect_client(url) as client:
        for speaker in "AB":
            client.create_session(speaker)
            client.record_trial(speaker, 0, speech["positive"][0])
    shutil.rmtree(tmp_path / "participants/A")
    with run_studio(tmp_path):
        assert read_manifest(tmp_path).speakers == ["B"]


def test_a_recording_survives_a_manifest_that_cannot_be_written(tmp_path, speech):
    with run_studio(tmp_path) as url, connect_client(url) as client:
        client.create_session("A")
        (tmp_path / "manifest.csv").mkdir()
        client("record", speaker="A", trial=0)
        assert "cannot write" in client.send_audio(speech["positive"][0])["error"][0]
    (tmp_path / "manifest.csv").rmdir()
    with run_studio(tmp_path):
        assert len(read_manifest(tmp_path)) == 1


def test_invalid_participants_are_rejected_and_write_nothing(shared_studio):
    url, directory = shared_studio
    with connect_client(url) as client:
        client.create_session("Anna")
        before = sorted(directory.parent.rglob("*"))
        for speaker in ("", "..", "../x", "a/b", "a\\b", "C:x", ".a", "-a", "nul", "a\0", "x" * 41):
            with pytest.raises(RequestRejected, match="participant id"):
                client.create_session(speaker)
        for speaker in ("Anna", " ANNA ", "\uff21nna"):
            with pytest.raises(RequestRejected, match="already has a session"):
                client.create_session(speaker)
        for options, cause in (
            ({"object_count": 3}, "even number"),
            ({"object_count": 32}, "even number"),
            ({"language": "xx"}, "language"),
            ({"columns": [["Label", "x"]]}, "already in use"),
            ({"columns": [["a", "1"], ["A", "2"]]}, "already in use"),
            ({"columns": [["", "x"]]}, "needs a name"),
            ({"columns": [["a", "x" * 201]]}, "up to 200"),
            ({"columns": [["a", "\x1b"]]}, "control character"),
            ({"columns": [["a", 1]]}, "both text"),
            ({"columns": [[f"c{index}", ""] for index in range(21)]}, "up to 20"),
        ):
            with pytest.raises(RequestRejected, match=cause):
                client.create_session("Ben", **options)
        for speaker, trial in (("../Anna", 0), ("Anna", -1), ("Anna", 4)):
            with pytest.raises(RequestRejected, match=r"no participant|no trial"):
                client("record", speaker=speaker, trial=trial)
    assert sorted(directory.parent.rglob("*")) == before


def test_a_wrong_token_host_or_origin_is_rejected(shared_studio):
    url = shared_studio[0]
    address = urlsplit(url)
    root = f"http://{address.netloc}"
    assert (
        fetch_url(url, Origin=root)[0] == fetch_url(url, Host=f"localhost:{address.port}")[0] == 200
    )
    for wrong_url in (root + "/", root + "/voice.yeanay", url[:-2] + "/", root + "/%C3%A4/"):
        assert fetch_url(wrong_url)[0] == 403
    assert fetch_url(url, Host=f"example.test:{address.port}")[0] == 403
    assert fetch_url(url + "upload", b"", Origin="http://127.0.0.1:1")[0] == 403
    assert fetch_url(url + "../server.py")[0] == fetch_url(url + "%2e%2e/server.py")[0] == 404
    for target, origin in ((root + "/0/", root), (url, "http://example.test"), (url, "null")):
        with pytest.raises(InvalidStatus, match="403"):
            connect(get_socket_url(target), origin=origin, proxy=None).close()


def test_invalid_uploads_are_rejected_with_their_cause(shared_studio):
    url = shared_studio[0] + "upload"
    for contents, cause in (
        (b"", "is empty"),
        (b"file,label\n", "can be read"),
        (encode_audio(np.zeros(0), 8000), "empty"),
        (encode_audio(np.zeros(100), 100), "rate"),
        (encode_audio(np.zeros(601 * 8000, np.int16), 8000, "FLAC"), "10 minutes"),
    ):
        status, body = fetch_url(url, contents)
        assert status == 400 and cause in json.loads(body)["error"]
    assert fetch_url(url, b"", **{"Content-Length": "128000001"})[0] == 413
    assert json.loads(fetch_url(url, encode_audio(np.zeros(1), 8000))[1])["events"] == []


def test_a_phone_recording_is_classified_and_returned_as_wav(shared_studio, speech):
    clip, file = speech["positive"][0], io.BytesIO()
    with av.open(file, "w", "ipod") as container:
        track = container.add_stream("aac", 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(clip[None], "fltp", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*track.encode(frame), *track.encode()])
    uploaded = json.loads(fetch_url(shared_studio[0] + "upload", file.getvalue())[1])
    assert uploaded["events"][0]["start"] == pytest.approx(0.5, abs=0.3)
    played, sample_rate = soundfile.read(io.BytesIO(fetch_url(shared_studio[0] + "upload.wav")[1]))
    assert sample_rate == 16000 and np.corrcoef(played[: len(clip)], clip)[0, 1] > 0.9


def test_invalid_messages_leave_the_socket_usable(shared_studio, speech):
    generator = random.Random(0)
    actions = ["open microphone", "set language", "learn", "create session", "get session"]
    actions += ["record", "correct", "x", 1, "add speaker", "select speaker", "remove speaker"]
    actions += ["add phrase", "remove phrase", "reset phrases"]
    names = ["sample_rate", "language", "speaker", "object_count", "columns", "trial", "event"]
    names += ["label", "name", "text"]
    values = [None, -1, 10**30, 0.5, "", "\ud800", [], [[]], {}, True]
    with connect_client(shared_studio[0]) as client:
        for text in ("", "[]", "{}", '{"id": 1e999}', "[" * 100_000):
            client.socket.send(text)
            assert json.loads(client.socket.recv(TIMEOUT_SECONDS))["notification"] == "error"
        for _ in range(300):
            request = {name: generator.choice(values) for name in names}
            client.socket.send(
                json.dumps({"id": 7, "action": generator.choice(actions), **request})
            )
            assert json.loads(client.socket.recv(TIMEOUT_SECONDS))["id"] == 7
        assert "error" in client.send_audio(np.full(100, np.nan, "<f4"))
        assert "error" in client.send_audio(np.zeros(3, np.uint8))
        client("listen")
        assert client.send_audio(speech["positive"][0])["event"]
        with pytest.raises(ConnectionClosed):
            client.send_audio(np.zeros(64_001, "<f4"), chunk_size=64_001)


def test_startup_errors_name_their_cause(cli, tmp_path):
    def get_startup_error(*arguments):
        process = cli("studio", "--no-browser", *arguments, check=False, timeout=TIMEOUT_SECONDS)
        assert process.returncode == 1 and process.stderr.count("\n") == 1, process.stderr
        return process.stderr

    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "cannot use port" in get_startup_error(
            "-o", tmp_path, "--port", listener.getsockname()[1]
        )
    (tmp_path / "manifest.csv").write_text("file,label\n")
    assert "not created by the studio" in get_startup_error("-o", tmp_path)
    assert "not a writable directory" in get_startup_error("-o", tmp_path / "manifest.csv/inside")
    (tmp_path / "participants/A").mkdir(parents=True)
    (tmp_path / "participants/A/session.json").write_text("{}")
    assert "session.json is invalid" in get_startup_error("-o", tmp_path)
    assert (tmp_path / "manifest.csv").read_text() == "file,label\n"


def test_the_transcriber_survives_lessons_a_restart_and_deletion(
    tmp_path, speech, transcriber_directory
):
    def listen_to_response(client):
        client("listen")
        [event] = client.send_audio(speech["positive"][0].astype("<f4"))["event"]
        assert event["transcript"].startswith("w")
        return event

    options = "--transcriber", transcriber_directory, "--language", "de"
    with run_studio(tmp_path, *options) as url, connect_client(url) as client:
        client("correct", event=listen_to_response(client)["id"], label="positive")
        state = client("add phrase", label="positive", text="молодец")  # needs no IPA
        assert (state["transcriber"], state["lessons"]) == ("random", 1)
    assert yeanay.load(tmp_path / "voice.yeanay").language == "de"
    with run_studio(tmp_path, *options) as url, connect_client(url) as client:
        listen_to_response(client)
        client("start game", language="de")
        client("guess")
        [guess] = client.send_audio(speech["negative"][0].astype("<f4"))["guess"]
        assert guess["transcript"].startswith("w")
        assert "молодец" in client("learn")["phrases"]["positive"]
        assert guess["transcript"] not in (tmp_path / "game.json").read_text("utf-8")
        assert client("delete model")["phrases"] == yeanay.load(language="de").phrases
        listen_to_response(client)


def test_the_game_and_the_phrases_have_six_languages(tmp_path):
    questions = set()
    with run_studio(tmp_path) as url, connect_client(url) as client:
        client("start game", language="en")
        for language in "de", "es", "fr", "ja", "zh", "en":
            state = client("set language", language=language)
            assert state["phrases"] == yeanay.load(language=language).phrases
            questions.add(state["game"]["trials"][0]["question"])
    assert len(questions) == 6
