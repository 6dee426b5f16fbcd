"""Sentences and custom phrases without a transcriber, in synthetic speech of several voices."""

import numpy as np
import pytest

import yeanay
from helpers.speech import RATE, synthesize_speech
from yeanay import _core
from yeanay.audio import augmentation, read
from yeanay.corpus.manifest import read_manifest

VOICES = ("en-us", "en-us+m3", "en-us+f2", "en-gb", "en-gb+m1")
# These cases state the goal, but the acoustic model gives wrong phones for some of their clips.
MISHEARD = pytest.mark.xfail(reason="the acoustic model confuses the phones", strict=True)


@pytest.fixture(scope="module")
def model():
    return yeanay.load()


def listen_to_voices(model, text):
    """Returns the events of `text` in each voice."""
    clips = [synthesize_speech(text, voice, speed=170) for voice in VOICES]
    return [model.listen(np.pad(clip, (0, RATE)), RATE) for clip in clips]


def compute_rewards(model, text):
    return [sum(event.reward for event in events) for events in listen_to_voices(model, text)]


def count_label(model, text, label):
    return sum(any(e.label == label for e in events) for events in listen_to_voices(model, text))


@pytest.mark.parametrize(
    ("text", "reward"),
    [
        ("yes but not that one", -1),
        ("right, that's wrong", -1),
        ("no, that's right", 1),
        ("no wait yes", 1),
        ("very good", 1),
        ("that is correct", 1),
        ("well done, that's the one I wanted", 1),
        ("just like that", 1),
        ("not bad", 1),
        ("yes please", 1),
        ("no thanks", -1),
        ("no no no no no no", -1),
        ("you did that really well", 1),
        ("that's not what I asked for", -1),
        ("you didn't do it right", -1),
    ],
)
def test_a_sentence_gets_its_reward_and_never_the_opposite(model, text, reward):
    rewards = compute_rewards(model, text)
    assert rewards.count(reward) >= 3 and set(rewards) <= {reward, 0}, rewards


@pytest.mark.parametrize(
    "text",
    ["right, a bit more", "turn right at the door", "there is no milk", "he did a good job today"],
)
def test_a_sentence_that_is_not_feedback_gets_no_reward(model, text):
    assert compute_rewards(model, text) == [0] * len(VOICES)


@pytest.mark.parametrize("text", ["not bad", "don't stop"])
def test_a_negated_rebuke_in_a_noisy_room_is_not_negative(model, text):
    rng, rewards = np.random.default_rng(0), []
    for voice in 4 * VOICES:
        room = augmentation.simulate_room_response(rng, 0.3, 5)
        clip = augmentation.apply_filter(np.pad(synthesize_speech(text, voice), RATE // 2), room)
        noisy = augmentation.add_noise(
            clip, augmentation.generate_coloured_noise(rng, len(clip)), 15
        )
        rewards += [event.reward for event in model.listen(noisy, RATE)]
    assert rewards.count(-1) <= 2


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("come here", "come"),
        ("Pepper, come here", "come"),
        ("come here Rex", "come"),
        pytest.param("put it down and come here", "come", marks=MISHEARD),
        ("I think you did it right", "positive"),
    ],
)
def test_a_users_phrase_counts_beside_a_name_or_another_clause(model, text, label):
    custom_model = model.with_phrases({"come": ["come here"], "positive": ["you did it right"]})
    assert count_label(custom_model, text, label) >= 4


@pytest.mark.parametrize(
    ("text", "label"),
    [
        pytest.param("don't come here", "come", marks=MISHEARD),
        ("you didn't do it right", "positive"),
    ],
)
def test_a_users_phrase_does_not_count_when_negated(model, text, label):
    custom_model = model.with_phrases({"come": ["come here"], "positive": ["you did it right"]})
    assert count_label(custom_model, text, label) == 0


def test_a_users_phrase_does_not_count_after_a_clear_negation(model):
    custom_model = model.with_phrases({"come": ["come here"]})
    assert count_label(custom_model, "do not come here", "come") == 0


def test_an_initialism_is_recognised(model):
    assert count_label(model.with_phrases({"positive": ["OK"]}), "okay", "positive") >= 4


def test_a_real_off_is_not_taken_for_up(model, data):
    custom_model = model.with_phrases({word: [word] for word in ("up", "down", "on", "off")})
    rows = read_manifest(data / "commands", None, where={"text": "off"}).rows[:60]
    labels = [
        event.label for row in rows for event in custom_model.listen(read(row.audio)[0], RATE)
    ]
    assert labels.count("off") >= 0.6 * len(rows) and labels.count("up") <= 0.15 * len(rows)


@pytest.mark.parametrize(
    ("name", "value"),
    [("arc_targets", 10**7), ("arc_phones", 0), ("backoff_states", -1), ("arc_ends", 0)],
)
def test_an_invalid_word_graph_is_rejected(model, name, value):
    settings, tensors = _core.parse(model.to_bytes(), "feedback")
    tensor = tensors[f"graph.en.{name}"] = tensors[f"graph.en.{name}"].copy()
    tensor[-1] = value
    with pytest.raises(yeanay.Error, match=f"graph.en.{name}"):
        yeanay.Model.from_bytes(_core.serialise("feedback", settings, tensors))
