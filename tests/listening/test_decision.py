"""Corrections, directions, repeats, thresholds and response windows, with and without Whisper."""

import functools

import numpy as np
import pytest

import yeanay
from helpers.prerequisites import require_whisper
from helpers.speech import RATE, join_clips, make_session, synthesize_speech
from yeanay import asr
from yeanay.audio import read
from yeanay.corpus.manifest import read_manifest


@pytest.fixture(scope="module", params=["bundled", "whisper"])
def model(request):
    return yeanay.load(transcriber=require_whisper() if request.param == "whisper" else None)


@functools.cache
def load_words(data, word, count=40):
    """Real single words, without the silence around them."""
    words = []
    for row in read_manifest(data / "commands", None, where={"text": word}).rows[: 3 * count]:
        samples = read(row.audio)[0]
        power = np.convolve(samples**2, np.ones(160) / 160, "same")
        loud = np.flatnonzero(power > power.max() / 300)
        if 0.2 * RATE < loud[-1] - loud[0] < 0.65 * RATE:
            words.append(0.1 * samples[loud[0] : loud[-1]] / np.sqrt(power.max()))
    return words[:count]


def get_rewards(model, samples):
    padded = np.pad(samples, RATE // 2)
    noisy = padded + np.random.default_rng(0).normal(0, 3e-4, len(padded))
    return [event.reward for event in model.listen(noisy, RATE) if event.reward]


@pytest.mark.parametrize(("first", "last", "wrong"), [("yes", "no", 1), ("no", "yes", -1)])
def test_a_correction_does_not_give_the_first_words_reward(model, data, first, last, wrong):
    pairs = zip(load_words(data, first), load_words(data, last), strict=False)
    pauses = np.linspace(0.05, 0.25, 40)
    rewards = [get_rewards(model, join_clips(p, s)) for p, s in zip(pairs, pauses, strict=False)]
    assert np.mean([wrong in clip_rewards for clip_rewards in rewards]) <= 0.15
    assert np.mean([clip_rewards == [-wrong] for clip_rewards in rewards]) >= 0.7


def test_right_is_a_direction(model, data):
    assert np.mean([bool(get_rewards(model, word)) for word in load_words(data, "right")]) <= 0.15


@pytest.mark.parametrize(("count", "pause"), [(3, 0.2), (6, 0.05)])
def test_a_repeated_no_is_one_reward(model, data, count, pause):
    rewards = [
        get_rewards(model, join_clips([w] * count, pause)) for w in load_words(data, "no", 20)
    ]
    assert np.mean([clip_rewards == [-1] for clip_rewards in rewards]) >= 0.8


def test_answers_half_a_second_apart_stay_separate(data):
    pairs = zip(load_words(data, "yes"), load_words(data, "no"), strict=False)
    rewards = [get_rewards(yeanay.load(), join_clips(pair, 0.5)) for pair in pairs]
    assert np.mean([clip_rewards == [1, -1] for clip_rewards in rewards]) >= 0.8


def test_no_word_gives_two_rewards(data):
    for voice in ("en-us", "en-gb", "en-us+f2", "en-us+m7", "en-gb+f4"):
        for speed in (80, 100, 150):
            assert len(get_rewards(yeanay.load(), synthesize_speech("yes", voice, speed))) <= 1
    rows = read_manifest(data / "commands", None, where={"text": "yes"}).rows[:200]
    assert max(len(get_rewards(yeanay.load(), read(row.audio)[0])) for row in rows) == 1


def test_the_models_own_threshold_changes_nothing(data):
    clips = [read(row.audio)[0] for row in read_manifest(data / "ravdess").rows[::25]]
    samples, model = join_clips([*clips, make_session().samples], 0.3), yeanay.load()
    assert model.listen(samples, RATE, model.threshold) == model.listen(samples, RATE)


def test_sneezes_in_a_response_window_give_no_reward(model, data):
    outcomes = []
    for path in sorted(data.glob("noise/person-sneeze*")):
        stream = model.stream(RATE)
        stream.expect(10)
        outcomes.append(any(e.reward for e in stream.push(read(path)[0]) + stream.finish()))
    assert sum(outcomes) <= 1


def test_an_answer_belongs_to_the_window_in_which_it_started():
    samples = np.pad(synthesize_speech("yes"), (int(0.4 * RATE), 2 * RATE))  # starts at 0.7 s
    stream = yeanay.load().stream(RATE)
    first = stream.expect(1)
    assert stream.push(samples[:RATE]) == []
    second = stream.expect(1)
    assert (stream.get_outcome(first), stream.outcome) == (None, None)
    [event] = stream.push(samples[RATE:])
    assert event.answer
    assert (stream.get_outcome(first), stream.get_outcome(second), stream.outcome) == (1, 0, 0)


def test_a_pushed_stereo_pair_in_opposite_phase_gives_the_events_of_listen():
    samples = make_session(1).samples
    stereo, stream = np.stack([samples, -samples], axis=1), yeanay.load().stream(RATE)
    events = [event for chunk in np.array_split(stereo, 70) for event in stream.push(chunk)]
    assert events + stream.finish() == yeanay.load().listen(stereo, RATE)
    assert len(events) == 3


SENTENCE_REWARDS = {
    "Yes, but not that one.": -1,
    "Right, that's wrong.": -1,
    "No, that's right.": 1,
    "No, wait, yes.": 1,
    "Very good.": 1,
    "That is correct.": 1,
    "Just like that.": 1,
    "Not bad.": 1,
    "Don't stop.": 1,
    "Right, a bit more.": 0,
    "Yes please.": 1,
    "No thanks.": -1,
    "You did that really well.": 1,
    "That's not what I asked for.": -1,
    "There is no milk.": 0,
}


@pytest.mark.parametrize(("text", "reward"), SENTENCE_REWARDS.items())
def test_text_is_classified_without_a_transcriber(text, reward):
    event = yeanay.load().classify_text(text)
    assert (event.reward, event.transcript, event.tone) == (reward, text, None)
    assert sum(event.probabilities.values()) == pytest.approx(1, abs=1e-4)


def test_whisper_understands_spoken_sentences():
    model = yeanay.load(transcriber=require_whisper())
    recognized_count = 0
    for text, reward in SENTENCE_REWARDS.items():
        events = model.listen(np.pad(synthesize_speech(text), (0, RATE)), RATE)
        # Whisper-tiny mishears some of eSpeak NG's sentences.
        if asr.score(text, " ".join(event.transcript for event in events)).errors == 0:
            recognized_count += 1
            assert np.sign(sum(event.reward for event in events)) == reward, text
    assert recognized_count >= 9


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Off.", "off"),
        ("Pepper, off!", "off"),
        ("Up, no, off.", "off"),
        ("Okay.", "positive"),
        ("I think you did it right", "positive"),
        ("You didn't do it right.", "neutral"),
        ("Don't come here.", "neutral"),
        ("COME-HERE", "come"),
        ("The light is off.", "neutral"),
        ("Yes.", "neutral"),  # these phrases replace the built-in ones
    ],
)
def test_a_users_phrases_are_matched_as_text(text, label):
    phrases = {"up": ["up"], "off": ["off"], "come": ["come here"]}
    model = yeanay.load().with_phrases(phrases | {"positive": ["OK", "you did it right"]})
    assert model.classify_text(text).label == label


def test_a_users_phrase_wins_over_the_text_classifier():
    base = yeanay.load()
    model = base.with_phrases(base.phrases | {"trick": ["good dog"]})
    assert (model.classify_text("Good dog!").label, base.classify_text("Good dog!").reward) == (
        "trick",
        1,
    )
    assert model.classify_text("You did that really well.").reward == 1


def test_with_whisper_a_phrase_needs_no_ipa_and_survives_saving():
    model = yeanay.load(language="ru", transcriber=require_whisper())
    model = model.with_phrases({"positive": ["хорошо"]})
    reloaded = yeanay.Model.from_bytes(model.to_bytes())
    assert (reloaded.language, reloaded.transcriber) == ("ru", None)
    assert reloaded.classify_text("Хорошо!").phrase == "хорошо"


def test_with_whisper_okay_counts_only_in_a_response_window():
    model = yeanay.load(transcriber=require_whisper())
    samples = np.pad(synthesize_speech("okay"), (0, RATE))
    stream = model.stream(RATE)
    stream.expect(2)
    assert [event.reward for event in stream.push(samples)] == [1]
    assert get_rewards(model, samples) == []


def test_classify_text_rejects_invalid_arguments():
    with pytest.raises(yeanay.Error, match="at most 4095 bytes"):
        yeanay.load().classify_text("no " * 2000)
    with pytest.raises(yeanay.Error, match="text"):
        yeanay.load().classify_text(b"no")
    with pytest.raises(yeanay.Error, match="tone alone"):
        yeanay.load().with_phrases({}).classify_text("no")
