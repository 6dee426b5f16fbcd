"""The bundled recogniser, confidence and transcript rejection, mostly on synthetic speech."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from sklearn.metrics import roc_auc_score

from helpers.speech import RATE, synthesize_speech
from yeanay import Error, asr
from yeanay.asr.calibration import match_words
from yeanay.audio import read
from yeanay.corpus.manifest import read_manifest

PROMPTS = (
    "the little dog ran home",
    "my sister likes green apples",
    "we went swimming on sunday",
    "please open the window",
    "a big fish jumped out of the water",
)
COMMANDS = ("yes", "no", "up", "down", "left", "right", "stop", "go")
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def synthesize_clip(text, voice="en-us+m3", **options):
    samples = np.pad(synthesize_speech(text, voice, **options), (0, RATE // 4))
    return samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))


@pytest.fixture(scope="module")
def english():
    return asr.load()


@pytest.fixture(scope="module")
def prompt_recogniser(english):
    return english.using(vocabulary=PROMPTS)


def test_prompts_are_recognised_without_training(prompt_recogniser):
    transcripts = prompt_recogniser.decode_all(
        [*map(synthesize_clip, PROMPTS)], ["reader"] * len(PROMPTS), RATE
    )
    assert asr.score(PROMPTS, [transcript.text for transcript in transcripts]).wer < 10
    assert all(0 < word.confidence <= 1 for transcript in transcripts for word in transcript.words)


def test_a_word_list_may_have_words_that_no_dictionary_has(english):
    names = ["zorblat", "quimby", "fennimore", "pikachu"]
    transcripts = english.using(vocabulary=names).decode_all(
        [*map(synthesize_clip, names)], [0] * 4, RATE
    )
    assert [transcript.text for transcript in transcripts] == names


def test_a_word_without_a_pronunciation_is_reported(english):
    with pytest.raises(Error, match="猫"):
        english.using(vocabulary=["cat", "猫"])


def test_alignment_finds_a_pause_between_two_sentences(english):
    first, second = synthesize_clip(PROMPTS[0]), synthesize_clip(PROMPTS[1])
    pause = np.random.default_rng(0).normal(0, 1e-3, RATE)
    words = english.align(np.r_[first, pause, second], " ".join(PROMPTS[:2]), RATE).words
    assert words[4].end < len(first) / RATE
    assert words[5].start == pytest.approx(len(first) / RATE + 1.3, abs=0.1)


def test_another_utterances_text_is_rejected(english):
    clips, swapped = [*map(synthesize_clip, PROMPTS)], [*PROMPTS[1:], PROMPTS[0]]
    assert not any(transcript.error for transcript in english.align_all(clips, PROMPTS, rate=RATE))
    assert all(transcript.error for transcript in english.align_all(clips, swapped, rate=RATE))
    with pytest.raises(Error, match="does not fit its audio"):
        english.align(clips[1], PROMPTS[2], RATE)


def test_a_misread_word_has_the_lowest_confidence(english):
    words = english.align(
        synthesize_clip("a big dog jumped out of the water"), PROMPTS[4], RATE
    ).words
    assert min(words, key=lambda word: word.confidence).label == "fish"


def test_speech_outside_the_prompt_is_unknown_only_if_asked(english):
    prompt, misread = "please open the window", synthesize_clip("please open the refrigerator")
    closed_vocabulary = english.using(vocabulary=[prompt])
    assert set(closed_vocabulary.decode(misread, RATE).text.split()) <= set(prompt.split())
    open_vocabulary = closed_vocabulary.using(unknown=True)
    assert open_vocabulary.decode(misread, RATE).text == "please open the <unk>"
    assert open_vocabulary.decode(synthesize_clip(prompt), RATE).text == prompt


def synthesize_barks():
    """Three rough, decaying tones that fall in pitch."""
    rng, time = np.random.default_rng(0), np.linspace(0, 1, RATE // 4)
    phase = 2 * np.pi * np.cumsum(700 - 250 * time + rng.normal(0, 60, len(time))) / RATE
    tone = sum(np.sin(order * phase) / order for order in range(1, 6))
    bark = (tone + rng.normal(0, 0.4, len(time))) * np.minimum(20 * time, 1) * (1 - time) ** 2
    samples = 0.2 * np.tile(np.pad(bark, RATE // 8), 3)
    return samples + rng.normal(0, 1e-3, len(samples))


def test_non_speech_has_no_words_with_unknown_and_does_not_affect_speech(english):
    closed_vocabulary = english.using(vocabulary=COMMANDS)
    open_vocabulary = closed_vocabulary.using(unknown=True)
    barks, speech = synthesize_barks(), synthesize_clip("stop")
    assert closed_vocabulary.decode(barks, RATE).words
    non_speech, command = open_vocabulary.decode_all([barks, speech], ["anna", "anna"], RATE)
    assert non_speech == asr.Transcript(duration=len(barks) / RATE)
    assert command.text == "stop"


def test_real_barks_have_no_words_with_unknown(english, data):
    paths = sorted((data / "noise").glob("dog-bark-*.opus"))
    transcripts = english.using(vocabulary=COMMANDS, unknown=True).decode_all(paths)
    assert [(transcript.text, transcript.error) for transcript in transcripts] == [("", None)] * 16


def test_barks_beside_speech_have_no_words_with_unknown(english):
    barks = synthesize_barks()
    clip = np.r_[barks, synthesize_clip("stop"), barks]
    assert len(english.using(vocabulary=COMMANDS).decode(clip, RATE).words) > 1
    assert english.using(vocabulary=COMMANDS, unknown=True).decode(clip, RATE).text == "stop"


def test_real_sneezes_rarely_have_words_with_unknown(english, data):
    paths = sorted((data / "noise").glob("person-sneeze-*.opus"))
    transcripts = english.using(vocabulary=COMMANDS, unknown=True).decode_all(paths)
    assert len(paths) == 16
    assert sum(bool(set(COMMANDS) & set(t.text.split())) for t in transcripts) <= 2


def test_class_paths_in_pickles_of_release_0_2_resolve(english):
    components = {
        "acoustics.Acoustics": english.acoustics,
        "acoustics.FrontEnd": english.acoustics.front_end,
        "language.Bigram": english.bigram,
        "english.Speller": english.speller,
    }
    for path, component in components.items():
        module, name = f"yeanay.asr.{path}".rsplit(".", 1)
        assert pickle.loads(f"c{module}\n{name}\n.".encode()) is type(component)


def test_a_changed_copy_survives_saving_and_pickling(prompt_recogniser, tmp_path):
    open_vocabulary, clip = (
        prompt_recogniser.using(unknown=True),
        synthesize_clip("my sister likes purple bananas"),
    )
    open_vocabulary.save(tmp_path / "copy.yeanay")
    transcript = open_vocabulary.decode(clip, RATE)
    for copy in (asr.load(tmp_path / "copy.yeanay"), pickle.loads(pickle.dumps(open_vocabulary))):
        assert copy.decode(clip, RATE) == transcript
    assert [word.confidence for word in pickle.loads(pickle.dumps(transcript)).words] == [
        word.confidence for word in transcript.words
    ]


def test_the_command_line_accepts_bundled_as_the_model(cli, tmp_path):
    for index in range(2):
        soundfile.write(tmp_path / f"{index}.wav", synthesize_clip(PROMPTS[index]), RATE)
    (tmp_path / "prompts.txt").write_text("\n".join(PROMPTS))
    (tmp_path / "m.csv").write_text(f"file,text\n0.wav,{PROMPTS[0]}\n1.wav,{PROMPTS[2]}\n")
    options = ["--vocabulary", tmp_path / "prompts.txt", "--json", "--ctm", tmp_path / "output.ctm"]
    record = json.loads(cli("asr", "decode", "bundled", tmp_path / "1.wav", *options).stdout)
    assert record["text"] == PROMPTS[1]
    written = [
        float(line.split()[5]) for line in (tmp_path / "output.ctm").read_text().splitlines()
    ]
    assert written == [word["confidence"] for word in record["words"]]

    result = cli("asr", "align", "bundled", tmp_path / "m.csv", check=False)
    assert result.returncode == 1 and "1.wav" in result.stderr and "1 of 2" in result.stderr
    assert [line.split("\t")[3] for line in result.stdout.splitlines()] == PROMPTS[0].split()


def test_training_on_synthetic_digits_skips_the_text_that_does_not_fit():
    rng = np.random.default_rng(0)
    voices = [f"en-us+{name}" for name in ("m1", "m2", "m3", "m4", "f1", "f2", "f3", "m7")]
    speakers = np.repeat(voices, 12).tolist()
    texts = [" ".join(rng.choice(DIGITS, 4)) for _ in speakers]
    clips = [
        synthesize_clip(text, voice, speed=rng.integers(120, 190), pitch=rng.integers(25, 75))
        for text, voice in zip(texts, speakers, strict=True)
    ]
    clips = [clip + rng.normal(0, rng.uniform(1e-3, 1e-2), len(clip)) for clip in clips]
    transcripts_with_error, messages = ["nine zero three one", *texts[1:-12]], []
    recogniser = asr.train(
        clips[:-12],
        transcripts_with_error,
        "graphemes",
        speakers[:-12],
        RATE,
        preset=replace(asr.PRESETS["default"], speeds=(0.9,)),
        report=messages.append,
    )
    assert [line for line in messages if line.startswith("skipped")] == [
        "skipped clip 1: its text does not fit its audio"
    ]
    transcripts = recogniser.decode_all(clips[-12:], speakers[-12:], RATE)
    assert asr.score(texts[-12:], [transcript.text for transcript in transcripts]).wer < 5


def test_confidence_separates_correct_words_from_errors_on_real_children(english, data):
    train, test = (
        read_manifest(data / "children", None, where={"split": name}) for name in ("train", "test")
    )
    rows, sentences = test.rows[:120], [text.split() for text in train.column("text")]
    lm = asr.Bigram.estimate(
        sentences, " ".join(train.column("text") + test.column("text")).split()
    )
    clips, texts = [read(row.audio)[0] for row in rows], [row["text"] for row in rows]
    transcripts = english.using(lm=lm).decode_all(clips, [row["speaker"] for row in rows], RATE)
    assert asr.score(texts, [transcript.text for transcript in transcripts]).wer < 45
    is_correct = np.concatenate(
        [
            match_words(transcript.text.upper().split(), text.split())
            for transcript, text in zip(transcripts, texts, strict=True)
        ]
    )
    confidences = [word.confidence for transcript in transcripts for word in transcript.words]
    assert roc_auc_score(is_correct, confidences) > 0.75
    assert np.mean(confidences) == pytest.approx(is_correct.mean(), abs=0.1)
