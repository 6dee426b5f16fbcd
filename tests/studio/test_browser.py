"""The studio's page in Chromium, whose fake microphone plays real speech in a loop."""

import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

import yeanay
from helpers import whisper
from helpers.prerequisites import require_program
from helpers.speech import RATE, join_clips, synthesize_speech
from helpers.studio import TIMEOUT_SECONDS, connect_client, load_responses, run_studio
from yeanay.audio import read
from yeanay.corpus.manifest import read_manifest

expect.set_options(timeout=TIMEOUT_SECONDS * 1000)

ROOT = Path(__file__).parents[2]
FAKE_DEVICE = "--use-fake-device-for-media-stream"
# Exposes the track that the page opens as `window.track`, and changes nothing else.
WATCH_TRACKS = """
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (constraints) => {
  const media = await open(constraints);
  [window.track] = media.getAudioTracks();
  window.settings = track.getSettings();
  return media;
};
"""


@pytest.fixture(scope="module")
def launch_browser():
    chromium = require_program("chromium")
    with sync_playwright() as playwright:
        yield lambda flags: playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def recording(data, tmp_path_factory):
    clips = load_responses(data, sample_rate=48000)
    path = tmp_path_factory.mktemp("microphone") / "speech.wav"
    soundfile.write(
        path,
        np.concatenate([clips[label][0][:-48000] for label in ("positive", "negative")]),
        48000,
    )
    return path


@pytest.fixture(scope="module")
def browser(launch_browser, recording):
    return launch_browser([FAKE_DEVICE, f"--use-file-for-fake-audio-capture={recording}"])


@pytest.fixture
def page(browser):
    """A page. The test fails if it throws an error or sends a request to another host."""
    context = browser.new_context(permissions=["microphone"], reduced_motion="reduce")
    context.set_default_timeout(TIMEOUT_SECONDS * 1000)
    context.add_init_script(WATCH_TRACKS)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or errors.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    context.close()
    assert not errors


def get_button(page, name):
    return page.get_by_role("button", name=name)


def has_no_overflow_on_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_game_played_by_keyboard_produces_a_loadable_model(
    page, tmp_path, recording, monkeypatch
):
    with run_studio(tmp_path / "out") as url:
        page.goto(url)
        expect(get_button(page, "Start")).to_be_visible()
        # A guess is visible for only 2 s, so observe it in the page. R rejects the first one.
        page.evaluate("""() => {
            window.lessonsAtGuesses = [];
            const status = document.querySelector("#teach .status-bar p");
            new MutationObserver(() => {
              if (!status.textContent.includes("Its guess")) return;
              const count = lessonsAtGuesses.push(document.querySelector("#lessons").textContent);
              if (count === 1) dispatchEvent(new KeyboardEvent("keydown", { key: "r" }));
            }).observe(status, { childList: true });
        }""")
        for _ in range(9):  # five modes, Add a person, two menus, Start
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        played = page.locator("#teach-tiles .object")
        expect(played.nth(1)).to_be_visible()
        lessons = page.evaluate("lessonsAtGuesses")
        assert [text.split()[4] for text in lessons[:3]] == ["0", "0", "1"]
        settings = page.evaluate("settings")
        assert settings["autoGainControl"] is settings["noiseSuppression"] is False
        page.reload()
        expect(played.nth(1)).to_be_visible()
        get_button(page, "Continue").press("Enter")
        expect(played.nth(5)).to_be_visible()
        expect(played.nth(10)).to_be_visible()
        expect(played).to_have_count(15)
        hits = page.locator("#teach-tiles .hit").count()
        expect(page.get_by_role("heading", name=f"It understood {hits} of 15")).to_be_focused()
        expect(page.locator("#teach-detail")).to_contain_text("You repeated")
        assert page.evaluate("track.readyState") == "ended"
        assert has_no_overflow_on_phone(page)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download your model").press("Enter")
        download.value.save_as(tmp_path / download.value.suggested_filename)
    filenames = {path.name for path in (tmp_path / "out").iterdir() if path.stat().st_size}
    assert filenames == {"voice.yeanay", "game.json"}

    include, *statements = page.locator("#cpp").text_content().splitlines()
    program = [
        include,
        "void react(float);",
        "void process(float* samples, int count) {",
        *statements,
    ]
    check = ["c++", "-std=c++17", "-fsyntax-only", f"-I{ROOT}/cpp/include", "-xc++", "-"]
    subprocess.run(check, input="\n".join([*program, "}"]), text=True, check=True)

    shutil.copy(recording, tmp_path / "answer.wav")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(page.locator("#python").text_content(), namespace)
    assert namespace["model"].lessons == 15
    assert namespace["event"].score != yeanay.load().classify(namespace["event"]).score


def test_a_study_is_recorded_across_a_server_crash_and_analysed(page, tmp_path, cli):
    recording_rows = page.locator("#recordings li")
    with run_studio(tmp_path) as url:
        page.goto(url + "#record")
        expect(page.get_by_text("Answers are recorded to disk")).to_be_visible()
        page.get_by_label("Participant id").fill("../P01")
        page.get_by_label("Objects in each run").fill("2")
        page.get_by_label("The robot speaks").select_option("ja")
        page.get_by_label("Value of column 1").fill("<b>ja</b>")
        get_button(page, "Begin the session").click()
        expect(page.get_by_role("alert")).to_contain_text("a participant id must have")
        page.get_by_label("Participant id").fill("P01")
        page.keyboard.press("Enter")
        get_button(page, "Start run 1").click()
        expect(get_button(page, "Start run 2")).to_be_visible()
        expect(recording_rows).to_contain_text(["ですか", "ですか"])
    expect(page.get_by_role("alert")).to_contain_text("The studio has stopped")

    with run_studio(tmp_path) as url:
        page.goto(url + "#record")
        expect(page.locator("#sessions")).to_contain_text("2 of 4 · natural first · <b>ja</b>")
        page.get_by_label("Resume P01").click()
        expect(page.locator("#record-instruction")).to_contain_text("「な」")
        get_button(page, "Start run 2").click()
        expect(page.get_by_role("heading", name="P01: complete")).to_be_focused()
        sample_rate = page.evaluate("settings.sampleRate")
        get_button(recording_rows.last, "Replay").click()
        expect(page.locator("#replay")).to_have_js_property("ended", True)
        get_button(recording_rows.last, "Discard").click()
        expect(recording_rows.last).to_contain_text("discarded")
        assert len(read_manifest(tmp_path)) == 3
        get_button(recording_rows.last, "Redo").click()
        expect(get_button(recording_rows.last, "Replay")).to_be_visible()
        assert has_no_overflow_on_phone(page)

        rows = read_manifest(tmp_path)
        assert sorted((row["condition"], row.label) for row in rows) == [
            (condition, label)
            for condition in ("na", "natural")
            for label in ("negative", "positive")
        ]
        assert {soundfile.info(clip.path).samplerate for clip in rows.clips} == {sample_rate}
        assert set(rows.column("language")) == {"<b>ja</b>"}
        command = page.locator("#record-command pre").text_content().split()

    cli(*command[1:], cwd=tmp_path)
    results = json.loads((tmp_path / "report/results.json").read_text(encoding="utf-8"))
    assert (results["settings"]["train"], results["settings"]["test"]) == (["na"], ["natural"])
    assert sorted(results["labels"]) == ["negative", "positive"]
    assert "P01" in (tmp_path / "report/report.html").read_text(encoding="utf-8")


def test_a_participant_is_withdrawn_by_a_get_button(page, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with run_studio(tmp_path / "out") as url:
        with connect_client(url) as client:
            client.create_session("Anna")
            client.create_session("Ben")
        page.goto(url + "#record")
        get_button(page, "Withdraw Anna").click()
        expect(page.locator("#sessions strong")).to_have_text(["Ben"])
        assert has_no_overflow_on_phone(page)
    assert [path.name for path in (tmp_path / "out/participants").iterdir()] == ["Ben"]


def test_listen_shows_events_of_the_microphone_and_a_dropped_file(page, tmp_path, recording):
    rows = page.locator("#events li")
    with run_studio(tmp_path) as url:
        page.goto(url + "#listen")
        expect(page.get_by_text("No audio is saved")).to_be_visible()
        empty = page.locator("canvas").screenshot()
        get_button(page, "Start listening").click()
        expect(rows.first).to_be_visible()
        page.keyboard.press("Escape")
        assert page.locator("canvas").screenshot() != empty
        get_button(rows.first, "Teach as neutral").click()
        expect(rows.first).to_contain_text("Taught")
        taught = yeanay.load(tmp_path / "voice.yeanay")
        assert taught.lessons == 1

        def drop_file(name, contents):
            transfer = page.evaluate_handle(
                """([name, hex]) => {
                  const transfer = new DataTransfer();
                  const bytes = Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16));
                  transfer.items.add(new File([bytes], name));
                  return transfer;
                }""",
                [name, contents.hex()],
            )
            page.dispatch_event("canvas", "drop", {"dataTransfer": transfer})

        drop_file("<i>notes</i>.txt", b"no sound")
        expect(page.get_by_role("alert")).to_contain_text("Cannot open <i>notes</i>.txt")
        drop_file("speech.wav", recording.read_bytes())
        events = taught.listen(recording)
        expect(rows.locator(".label-tag")).to_have_text([event.label for event in events])
        get_button(rows.last, "Play").click()
        expect(page.locator("#player")).to_have_js_property("paused", True)
        assert page.evaluate("player.currentTime") >= events[-1].end
        assert has_no_overflow_on_phone(page)
        assert [p.name for p in tmp_path.iterdir() if p.stat().st_size] == ["voice.yeanay"]

        with connect_client(url):
            expect(page.get_by_role("alert")).to_contain_text("open in another tab")


def test_a_robot_is_trained_by_recorded_speech_until_it_says_stop(launch_browser, data, tmp_path):
    words = read_manifest(data / "commands", label="text")
    script = ["yes", "no"] * 3 + ["stop"]  # repeated, because training may start after the first
    clips = [read(words.clips[words.labels.index(word)])[0] for word in script]
    path = tmp_path / "speech.wav"
    soundfile.write(path, join_clips(clips, pause=1), RATE)
    flags = [FAKE_DEVICE, f"--use-file-for-fake-audio-capture={path}"]
    with closing(launch_browser(flags)) as browser, run_studio(tmp_path / "out") as url:
        page = browser.new_page(permissions=["microphone"], reduced_motion="reduce")
        page.goto(url + "#train", timeout=TIMEOUT_SECONDS * 1000)
        page.get_by_label("speed").select_option("1")
        page.get_by_label("announces its moves").check()
        get_button(page, "Start training").click()
        credited_rows = page.locator("#train-feedback li").filter(has_text="% to move")
        for label in ("positive", "negative"):
            expect(credited_rows.filter(has_text=label).first).to_be_attached()
        expect(page.locator("#train-status")).to_contain_text("You told it to stop")
        expect(get_button(page, "Continue")).to_be_visible()
        expect(page.locator(".arrow:not([data-sign='0'])").first).to_be_visible()
        expect(page.get_by_role("alert")).to_be_empty()
        assert has_no_overflow_on_phone(page)


def test_the_synthetic_trainer_needs_no_microphone_and_can_be_reset(page, tmp_path):
    with run_studio(tmp_path) as url:
        page.goto(url + "#train")
        page.get_by_label("Who gives the feedback").select_option("synthetic")
        get_button(page, "Start training").click()
        expect(page.locator("#train-feedback li").first).to_contain_text("100% to move")
        assert page.evaluate("window.track") is None
        get_button(page, "Start over").click()
        expect(page.locator("#train-curve")).to_contain_text("0 charges in 0 moves")
        expect(page.locator("#train-feedback li")).to_have_count(0)


def test_speakers_and_phrases_are_managed_on_the_page(page, tmp_path):
    soundfile.write(
        speech_path := tmp_path / "speech.wav",
        join_clips([synthesize_speech("good dog")] * 2),
        RATE,
    )
    model_path, row = tmp_path / "out/voice.yeanay", page.locator("#events li").first
    with run_studio(tmp_path / "out") as url:
        page.goto(url + "#phrases")
        page.get_by_label("A new phrase").fill("good dog")
        page.keyboard.press("Enter")
        expect(get_button(page, "Remove good dog")).to_be_visible()
        get_button(page, "Remove nope").click()
        expect(get_button(page, "Remove nope")).to_be_hidden()
        assert has_no_overflow_on_phone(page)
        page.get_by_role("navigation").get_by_text("Listen").click()
        expect(page.get_by_text("not authentication")).to_be_visible()
        for name in ("<b>Anna</b>", "Ben"):
            get_button(page, "Add a person").click()
            page.keyboard.type(f"{name}\n")
            expect(get_button(page, f"{name}, 0 lessons")).to_have_attribute("aria-pressed", "true")
        page.locator("#file").set_input_files(speech_path)
        expect(row.locator("q")).to_have_text("good dog")
        row.get_by_label("Who said it").select_option("<b>Anna</b>")
        get_button(row, "Teach as positive").click()
        expect(page.locator("#events .speaker").last).to_have_text("<b>Anna</b>")
        assert yeanay.load(model_path).speakers == ["<b>Anna</b>"]
        assert has_no_overflow_on_phone(page)
        get_button(page, "<b>Anna</b>, 1 lesson").click()
        get_button(page, "Forget <b>Anna</b>").click()
        expect(page.locator("#speakers button")).to_have_count(1)
    model = yeanay.load(model_path)
    assert (model.speakers, model.phrases["positive"][-1]) == ([], "good dog")
    assert "nope" not in model.phrases["negative"]


@pytest.mark.parametrize(
    ("label", "baseline_label"), [("negative", "positive"), ("positive", "negative")]
)
def test_a_prosody_only_model_and_harmful_adaptation_are_reported(
    page, tmp_path, label, baseline_label
):
    shutil.copy(ROOT / "tests/released/taught.yeanay", tmp_path / "voice.yeanay")
    game = {
        "language": "en",
        "trials": [{"shown": "cat", "named": "cat"}] * 4,
        "guesses": [{"label": label, "score": 0, "untaught": baseline_label}] * 4,
        "repeats": 0,
    }
    (tmp_path / "game.json").write_text(json.dumps(game))
    with run_studio(tmp_path) as url:
        page.goto(url)
        expect(page.get_by_text("This model uses only the tone of voice")).to_be_visible()
        expect(get_button(page, "Add a person")).to_be_hidden()
        expect(page.get_by_text("made it worse, by 4")).to_be_visible(visible=label == "negative")


def test_the_robot_speaks_with_a_local_voice_and_listens_only_afterwards(page, tmp_path):
    # This Chromium has no voices, so the test mocks speech synthesis.
    page.add_init_script("""
        window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
        speechSynthesis.getVoices = () => [
          { name: "remote", lang: "de-DE", localService: false },
          { name: "english", lang: "en-GB", localService: true },
          { name: "local", lang: "de-DE", localService: true },
        ];
        window.eventLog = [];
        speechSynthesis.speak = (utterance) => {
          eventLog.push(utterance.voice.name, utterance.text.slice(0, 7));
          setTimeout(() => { eventLog.push("end"); utterance.onend(); }, 1500);
        };
        const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (data) {
          if (data.includes?.('"guess"')) eventLog.push("listen");
          send.call(this, data);
        };""")
    with run_studio(tmp_path) as url:
        page.goto(url)
        page.get_by_label("language").first.select_option("de")
        get_button(page, "Start").click()
        expect(page.locator("#teach-tiles .object").first).to_be_visible()
        assert page.evaluate("eventLog")[:4] == ["local", "Ist das", "end", "listen"]


@pytest.mark.parametrize(
    ("flags", "permissions", "message"),
    [
        ([FAKE_DEVICE, "--deny-permission-prompts"], [], "The microphone is blocked"),
        ([], ["microphone"], "No microphone was found"),
    ],
)
def test_a_blocked_or_missing_microphone_is_reported(
    launch_browser, tmp_path, flags, permissions, message
):
    with closing(launch_browser(flags)) as browser, run_studio(tmp_path) as url:
        page = browser.new_page(permissions=permissions)
        page.goto(url, timeout=TIMEOUT_SECONDS * 1000)
        list_device_kinds = (
            "navigator.mediaDevices.enumerateDevices().then((all) => all.map((d) => d.kind))"
        )
        if not flags and "audioinput" in page.evaluate(list_device_kinds):
            pytest.skip("this machine has a real microphone")
        get_button(page, "Start").click()
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect(get_button(page, "Start")).to_be_visible()


def test_a_transcript_is_displayed_as_text(page, tmp_path, recording):
    checkpoint = whisper.write_checkpoint(tmp_path / "checkpoint")
    tokenizer = checkpoint / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text("utf-8").replace("u0120w", "u0120<b>w"), "utf-8")
    with run_studio(tmp_path / "out", "--transcriber", checkpoint) as url:
        page.goto(url + "#listen")
        expect(get_button(page, "Start listening")).to_be_visible()
        page.locator("#file").set_input_files(recording)
        expect(page.locator("#events q").first).to_contain_text("<b>w")
        assert page.locator("#events b").count() == 0
        assert has_no_overflow_on_phone(page)
        page.goto(url + "#phrases")
        expect(page.get_by_text("matched against the transcript")).to_be_visible()
        expect(get_button(page, "Français")).to_be_visible()
