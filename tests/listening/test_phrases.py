"""Phrase detection. Synthetic speech tests the decision rules, and real speech the accuracy."""

import json
import pickle

import numpy as np
import pytest
import soundfile

import yeanay
from helpers.speech import RATE, join_clips, make_session, push_chunks, synthesize_speech
from yeanay.audio import read
from yeanay.audio.demo_words import WORDS
from yeanay.corpus.manifest import read_manifest
from yeanay.training.demo import load_demo_words


@pytest.fixture(scope="module")
def model():
    return yeanay.load()


def classify_synthetic(model, text, voice="en-us", **tts_options):
    return model.classify(synthesize_speech(text, voice, **tts_options), RATE)


def test_the_demos_phrases_are_rewarded_and_its_other_words_are_not(model):
    events = model.listen(load_demo_words().samples, RATE)
    event_by_text = {load_demo_words().find_reference(event): event for event in events}
    for text, label in WORDS.items():
        event = event_by_text[text]
        assert event.reward == {"positive": 1, "negative": -1, None: 0}[label], text
        assert (event.phrase is None) == (label is None)
        if label:
            assert event.phrase in text.lower()
            assert event.score == pytest.approx(
                event.probabilities["positive"] - event.probabilities["negative"], abs=1e-6
            )


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("yes", "positive"),
        ("oh, well done", "positive"),
        ("yes yes yes", "positive"),
        ("no, not that one", "negative"),
        ("no, not the red one", "negative"),
        ("that's right", "positive"),
        ("no, the other one", "negative"),
        ("no no no", "negative"),
        ("not good", "negative"),
        ("that's not right", "negative"),
    ],
)
def test_a_phrase_is_detected_as_the_entire_utterance_or_its_prefix(model, text, label):
    event = classify_synthetic(model, text)
    assert (event.label, event.phrase in model.phrases[label]) == (label, True)


@pytest.mark.parametrize(
    "text",
    ["I know", "nobody", "go", "turn right", "there is no milk", "good morning", "yesterday"],
)
def test_a_phrase_embedded_in_other_words_is_not_detected(model, text):
    assert classify_synthetic(model, text).phrase is None


def test_a_negated_phrase_is_not_detected(model):
    only_good = model.with_phrases({"positive": ["good"]})
    assert [classify_synthetic(only_good, text).phrase for text in ("good", "not good")] == [
        "good",
        None,
    ]


@pytest.mark.parametrize(
    ("language", "text", "forbidden_reward"),
    [
        *(("en", text, 1) for text in ("that's not correct", "not great", "no thank you")),
        *(("en", text, -1) for text in ("don't stop", "that's not bad")),
        ("en", "right now", 1),
        ("de", "das stimmt nicht", 1),
        ("ja", "いいね", -1),
    ],
)
def test_a_phrase_within_a_longer_one_gives_no_wrong_reward(language, text, forbidden_reward):
    model, voice = yeanay.load(language=language), language.replace("en", "en-gb")
    for variant in ("", "+m1", "+m3", "+f2", "+f3", "+klatt"):
        for speed in (120, 150):
            events = model.listen(
                np.pad(synthesize_speech(text, voice + variant, speed=speed), RATE), RATE
            )
            assert [e.phrase for e in events if e.phrase and e.reward == forbidden_reward] == [], (
                variant
            )


@pytest.mark.parametrize("language", ["de", "ja"])
def test_built_in_german_and_japanese_phrases_are_detected(language):
    model, rewards = yeanay.load(language=language), []
    for label, sign in (("positive", 1), ("negative", -1)):
        events = (classify_synthetic(model, text, language) for text in model.phrases[label])
        rewards += [sign * event.reward if event.phrase else 0 for event in events]
    assert rewards.count(1) > 0.55 * len(rewards) and rewards.count(-1) <= 1


def test_a_users_phrases_replace_the_built_in_ones(model, tmp_path):
    phrases = {"positive": ["Good dog!", "très bien /tʁɛ bjɛ̃/"], "come": ["come here"]}
    model.with_phrases(phrases | {"negative": ["drop it", "/basta/"]}).save(tmp_path / "model")
    custom_model = yeanay.load(tmp_path / "model")
    assert custom_model.phrases["positive"] == ["Good dog!", "très bien"]
    assert custom_model.labels == [*model.labels, "come"]
    for text, voice, label in [
        ("good dog", "en-us", "positive"),
        ("drop it", "en-us", "negative"),
        ("come here", "en-us", "come"),
        ("basta", "it", "negative"),
    ]:
        assert classify_synthetic(custom_model, text, voice).label == label
    assert classify_synthetic(custom_model, "well done").phrase is None
    assert custom_model.with_phrases(custom_model.phrases).to_bytes() == custom_model.to_bytes()


def test_without_phrases_tone_decides_and_no_word_is_learnt(model):
    event = classify_synthetic(model, "well done")
    tone_only_model = model.with_phrases({})
    assert (
        tone_only_model.classify(event).score == tone_only_model.classify(event).tone == event.tone
    )
    assert tone_only_model.teach([event] * 3, ["negative"] * 3).classify(event).phrase is None


def test_phrase_detection_is_invariant_to_chunking_and_reclassification(model):
    samples = load_demo_words().samples
    events = model.listen(samples, RATE)
    chunk_sizes = np.random.default_rng(0).integers(1, 900, len(samples))
    assert push_chunks(model.stream(RATE), samples, chunk_sizes) == events
    reclassified = [model.classify(event) for event in pickle.loads(pickle.dumps(events))]
    assert reclassified == [model.classify(event) for event in events]
    # Without a phrase, the leaning may differ, because `classify` counts the tone fully.
    assert [(e.tone, e.phrase, e.phrase and e.leaning) for e in reclassified] == [
        (e.tone, e.phrase, e.phrase and e.leaning) for e in events
    ]


def make_repetitions(model, text, voice="en-us"):
    return [
        classify_synthetic(model, text, voice, speed=speed, pitch=speed // 3)
        for speed in (130, 160, 145)
    ]


def test_a_keyword_template_is_active_after_two_lessons(model):
    *lessons, test_event = make_repetitions(model, "kiitos", "fi")
    once = model.teach(lessons[:1], ["positive"])
    twice = yeanay.Model.from_bytes(once.teach(lessons[1:], ["positive"]).to_bytes())
    assert once.classify(test_event).phrase is None
    assert twice.classify(test_event).phrase is not None
    assert twice.classify(test_event).reward == 1
    assert classify_synthetic(twice, "talo", "fi").phrase is None
    assert classify_synthetic(twice, "no").reward == -1


def test_the_prosody_of_taught_keywords_does_not_reward_other_words(model):
    positive_events, negative_events = (
        make_repetitions(model, "kiitos", "fi"),
        make_repetitions(model, "paha", "fi+f4"),
    )
    custom_model = model.teach(
        positive_events + negative_events, ["positive"] * 3 + ["negative"] * 3
    )
    other_events = [custom_model.classify(event) for event in make_repetitions(model, "lumi", "fi")]
    tone_only_model = custom_model.with_phrases({})
    assert {tone_only_model.classify(event).leaning for event in other_events} != {"neutral"}
    assert {event.reward for event in other_events} == {0}


def test_a_confusable_word_taught_as_neutral_does_not_disable_a_phrase(model):
    *lessons, test_event = make_repetitions(model, "no")
    custom_model = model.teach(
        lessons + make_repetitions(model, "go"), ["negative"] * 2 + ["neutral"] * 3
    )
    assert (custom_model.classify(test_event).phrase, custom_model.classify(test_event).reward) == (
        "no",
        -1,
    )


def test_a_keyword_template_overrides_a_built_in_phrase(model):
    *lessons, test_event = make_repetitions(model, "great")
    assert model.teach(lessons[:1], ["negative"]).classify(test_event).label == "positive"
    sarcastic = model.teach(lessons, ["negative"] * 2).classify(test_event)
    assert (sarcastic.label, sarcastic.phrase) == ("negative", "great")


@pytest.mark.parametrize("text", ["yes", "banana"])
def test_a_word_taught_repeatedly_under_two_labels_is_classified_by_tone(model, text):
    first, second, test_event = make_repetitions(model, text)
    taught = model.teach([first, second] * 2, ["positive", "negative"] * 2)
    event = taught.classify(test_event)
    assert (event.phrase, event.score) == (None, event.tone)


@pytest.mark.parametrize("text", ["no", "banana"])
@pytest.mark.parametrize("error_index", [0, 2, 4])
def test_four_consistent_lessons_override_a_mislabelled_one(model, text, error_index):
    first, second, test_event = make_repetitions(model, text)
    clips, labels = [first, second] * 2, ["negative"] * 4
    clips.insert(error_index, first)
    labels.insert(error_index, "positive")
    yes_events = make_repetitions(model, "yes")[:2] * 2 + [make_repetitions(model, "yes")[0]]
    taught = model.teach(clips + yes_events, labels + ["positive"] * 4 + ["negative"])
    reloaded = yeanay.Model.from_bytes(taught.to_bytes())
    for word, reward in ((test_event, -1), (make_repetitions(model, "yes")[2], 1)):
        assert reloaded.classify(word).phrase and reloaded.classify(word).reward == reward
    assert reloaded.teach([second], ["positive"]).classify(test_event).phrase is None


def test_a_response_window_raises_the_probability_of_feedback(model):
    samples = np.pad(synthesize_speech("good job"), (0, RATE))
    stream = model.stream(RATE)
    stream.expect(3)
    [prompted], [unprompted] = stream.push(samples), model.listen(samples, RATE)
    assert prompted.answer and prompted.confidence > unprompted.confidence > 0.8


def test_the_tone_threshold_is_higher_outside_a_response_window(model):
    model, samples, labels_between_thresholds = model.with_phrases({}), make_session().samples, []
    for lesson in model.listen(samples, RATE)[:6]:
        taught = model.teach([lesson], ["positive"])
        unprompted = taught.listen(samples, RATE)
        stream = taught.stream(RATE)
        stream.expect(60)
        assert stream.push(samples) + stream.finish() == [taught.classify(e) for e in unprompted]
        assert taught.listen(samples, RATE, threshold=model.threshold) == unprompted
        labels_between_thresholds += [
            event.label
            for event in unprompted
            if event.leaning != "neutral"
            and model.threshold < event.confidence < model.overheard_threshold
        ]
    assert set(labels_between_thresholds) == {"unsure"}


def test_feedback_is_less_probable_directly_after_other_speech(model):
    sentence = np.trim_zeros(synthesize_speech("we walked along the road and then we turned"))
    for word in ("stop", "good job", "great"):
        soon, late = (
            model.listen(join_clips([sentence, synthesize_speech(word)], pause), RATE)[-1]
            for pause in (0.15, 1)
        )
        assert late.reward != 0
        assert soon.probabilities[late.leaning] < late.confidence
        # The two cuts of the word fit differently, so the effect is measured on one of them.
        in_context, alone = (e.probabilities[late.leaning] for e in (soon, model.classify(soon)))
        assert in_context / (1 - in_context) < 0.2 * alone / (1 - alone)


def test_yes_and_no_from_unseen_speakers_are_rewarded(model, data):
    rows = read_manifest(data / "commands", label=None).rows[::5]
    rewards = {"yes": [], "no": [], "other": []}
    for row in rows:
        if row["text"] not in ("stop", "right", "wow"):
            reward = sum(event.reward for event in model.listen(row.audio))
            rewards.get(row["text"], rewards["other"]).append(reward)
    assert np.mean(np.array(rewards["yes"]) == 1) > 0.9
    assert np.mean(np.array(rewards["no"]) == -1) > 0.85
    assert np.mean(np.array(rewards["other"]) != 0) < 0.06


def push_until_first_event(model, samples):
    """Returns the first event and the stream time at which it was emitted, in 10 ms chunks."""
    stream = model.stream(RATE)
    for chunk in np.pad(samples, (0, RATE + -len(samples) % 160)).reshape(-1, 160):
        for event in stream.push(chunk):
            return event, stream.time
    return None, np.inf


def find_speech_end(samples):
    levels = samples[: len(samples) // 160 * 160].reshape(-1, 160).var(axis=1)
    return (np.flatnonzero(levels > levels.max() / 10**2.5)[-1] + 1) / 100


@pytest.mark.parametrize("text", ["yes", "no", "good job"])
def test_a_reward_waits_for_a_correction_and_no_longer(model, text):
    samples = synthesize_speech(text, "en-us")
    event, time = push_until_first_event(model, samples)
    assert event.phrase == text
    assert 0.3 < time - find_speech_end(samples) <= 0.45


def test_real_answers_come_within_450_ms_of_audio(model, data):
    rows = read_manifest(data / "commands", label=None).rows[::5]
    clips = [read(row.audio)[0] for row in rows if row["text"] in ("yes", "no")]
    latencies = [push_until_first_event(model, clip)[1] - find_speech_end(clip) for clip in clips]
    assert np.mean(np.array(latencies) < 0.451) > 0.88


@pytest.mark.parametrize(
    ("phrases", "message"),
    [
        (["yes"], "phrases must be a mapping"),
        ({"positive": "yes"}, r"phrases\['positive'\] must be a list of strings"),
        ({"positive": [1]}, "it contains 1"),
        ({"unsure": ["yes"]}, "reserved"),
        ({"positive": [""]}, "1 to 1023 bytes"),
        ({"positive": ["?!"]}, "1 to 48 phones"),
        ({"positive": ["schön"]}, "'ö' is not an English letter"),
        ({"positive": ["take 2"]}, "write numbers out"),
        ({"positive": ["ja /ja"]}, "between slashes"),
        ({"positive": ["/ja!/"]}, "'!' is not an IPA sign"),
        ({"positive": ["right"], "negative": ["write"]}, "sounds the same"),
        ({"positive": ["good " * 13]}, "63 bytes"),
        ({"positive": ["a"] * 257}, "at most 256"),
    ],
)
def test_invalid_phrases_are_rejected_with_the_cause(model, phrases, message):
    with pytest.raises(yeanay.Error, match=message):
        model.with_phrases(phrases)


def test_an_unsupported_language_error_lists_the_supported_ones():
    with pytest.raises(yeanay.Error, match="de, en, es, fr, ja, zh"):
        yeanay.load(language="it")


def test_random_phrases_are_rejected_or_round_trip_through_serialization(model):
    random, characters, valid_count = np.random.default_rng(0), list("abno /[]ʃɪ'ːé-"), 0
    for _ in range(300):
        text = "".join(random.choice(characters, random.integers(1, 9)))
        try:
            custom_model = model.with_phrases({"positive": [text]})
        except yeanay.Error:
            continue
        valid_count += 1
        if valid_count <= 40:
            assert (
                yeanay.Model.from_bytes(custom_model.to_bytes()).to_bytes()
                == custom_model.to_bytes()
            ), text
    assert valid_count > 20


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "label,phrase,ipa\npositive,good dog,\nnegative,nein,naɪn\n"),
        ("b.csv", "\ufeffMy phrases\n\nPhrase;Label\ngood dog;Positive\n\nnein /naɪn/;negative\n"),
        ("stop.csv", "label,phrase\nPositive.,good dog\nnegative.,nein /naɪn/\n"),
        ("d.json", json.dumps({"Positive": ["good dog"], "NEGATIVE": ["nein /naɪn/"]})),
        ("c.json", json.dumps({"positive": ["good dog"], "negative": ["nein /naɪn/"]})),
    ],
)
def test_read_phrases_accepts_csv_and_json_variants(name, text, tmp_path):
    (tmp_path / name).write_text(text, "utf-8")
    assert yeanay.read_phrases(tmp_path / name) == {
        "positive": ["good dog"],
        "negative": ["nein /naɪn/"],
    }


def test_the_command_line_shows_the_phrase(cli, tmp_path):
    soundfile.write(
        tmp_path / "de.wav",
        join_clips([synthesize_speech("nein", "de"), synthesize_speech("drop it")]),
        RATE,
    )
    assert '"nein"' in cli("listen", tmp_path / "de.wav", "--language", "de").stdout
    (tmp_path / "mine.csv").write_text("label,phrase\nnegative,drop it\n")
    done = cli("listen", tmp_path / "de.wav", "--phrases", tmp_path / "mine.csv", "--json")
    last = json.loads(done.stdout.splitlines()[-1])
    assert (last["phrase"], last["reward"], last["speaker"]) == ("drop it", -1, None)
