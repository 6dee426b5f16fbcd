"""The real Whisper-tiny checkpoint, against transformers."""

import numpy as np
import pytest

import yeanay
from helpers.prerequisites import require_whisper
from helpers.speech import RATE, join_clips, synthesize_speech
from yeanay import Transcriber
from yeanay.audio import read
from yeanay.corpus.manifest import read_manifest


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(require_whisper())


@pytest.mark.parametrize(
    ("corpus", "language", "context"),
    [("cremad", "en", "Yes. No, thank you."), ("emodb", "de", "")],
)
def test_tokens_and_probabilities_agree_with_transformers(
    transcriber, data, corpus, language, context
):
    """transformers scores our tokens in float32, with the full padding."""
    import torch
    import transformers

    processor = transformers.WhisperProcessor.from_pretrained(require_whisper())
    network = transformers.WhisperForConditionalGeneration.from_pretrained(require_whisper())
    names = ["startoftranscript", language, "transcribe", "notimestamps"]
    prompt = processor.tokenizer.convert_tokens_to_ids([f"<|{name}|>" for name in names])
    if context:
        prompt = [*processor.get_prompt_ids(context), *prompt]
    rows, deficits, errors = read_manifest(data / corpus, where={"emotion": "neutral"}).rows, [], []
    for clip in (read(row.audio)[0] for row in rows[:: len(rows) // 5][:5]):
        text, scored_tokens, *_ = transcriber._native.recognize(clip, language, context)
        tokens, scores = map(list, zip(*scored_tokens, strict=True))
        assert text == processor.decode(tokens, skip_special_tokens=True).strip()
        features = processor(clip, sampling_rate=RATE, return_tensors="pt").input_features
        with torch.inference_mode():
            inputs = torch.tensor([prompt + tokens[:-1]])
            logits = network(features + 1.3 - features.max(), decoder_input_ids=inputs).logits
            logits[..., network.generation_config.suppress_tokens] = -torch.inf
            expected = logits[0, len(prompt) - 1 :, : tokens[-1] + 1].log_softmax(1).numpy()
        expected_scores = expected[np.arange(len(tokens)), tokens]
        deficits += list(expected.max(axis=1) - expected_scores)
        errors += list(np.abs(expected_scores - scores))
    assert np.mean(np.array(deficits) == 0) > 0.9
    assert max(deficits) < 1  # only near ties may differ
    assert np.mean(errors) < 0.1


def test_alternatives_hold_the_words_that_the_best_transcript_mishears(transcriber, data):
    def normalize(text):
        return text.lower().strip(".,!? ")

    best_count = alternative_count = 0
    for row in read_manifest(data / "commands", None, where={"text": "down"}).rows[:30]:
        samples = read(row.audio)[0]
        text, _, _, alternatives = transcriber._native.recognize(samples, "en", "", 7)
        assert text == transcriber._native.recognize(samples, "en")[0]
        texts = [text, *(alternative for alternative, _ in alternatives)]
        assert len(set(texts)) == len(texts) <= 8
        assert sum(np.exp(score) for _, score in alternatives) < 1
        best_count += normalize(text) == "down"
        alternative_count += "down" in map(normalize, texts)
    assert alternative_count > best_count > 10


def test_long_audio_is_split_without_losing_a_sentence(transcriber, data):
    rows = read_manifest(data / "ravdess", where={"emotion": "neutral"}).rows[::6]
    samples = join_clips([read(row.audio)[0] for row in rows], pause=1)
    assert len(samples) > 35 * RATE
    assert transcriber.transcribe(samples, RATE).lower().count("by the door") >= 0.8 * len(rows)


def test_noise_gives_little_text_and_no_reward(transcriber, data):
    clips = [read(path)[0][: 3 * RATE] for path in sorted((data / "noise").glob("*.opus"))[::5]]
    assert all(transcriber._native.recognize(clip, "en")[0] for clip in clips)  # Whisper invents
    assert np.mean([bool(transcriber.transcribe(clip, RATE)) for clip in clips]) < 0.2
    model = yeanay.load(transcriber=transcriber)
    assert not [event for clip in clips for event in model.listen(clip, RATE) if event.reward]


def test_a_repeated_word_does_not_run_away(transcriber, data):
    for row in read_manifest(data / "commands", None, where={"text": "no"}).rows[:5]:
        samples = np.tile(read(row.audio)[0], 6)
        assert 1 <= len(transcriber.transcribe(samples, RATE).split()) <= 12


def test_a_transcript_adds_stops_but_does_not_repeat_an_early_one(transcriber):
    stream = yeanay.load(transcriber=transcriber).stream(RATE)
    (event,) = stream.push(np.pad(synthesize_speech("Do not move."), (0, RATE)))
    assert (event.is_stop, event.is_final) == (True, True)
    stop, utterance = stream.push(np.pad(synthesize_speech("Stop!"), (0, RATE)))
    assert (stop.is_stop, stop.transcript) == (True, None)
    assert (utterance.is_stop, utterance.reward) == (False, -1)
