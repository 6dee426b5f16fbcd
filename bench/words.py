"""Phrase detection, against Whisper-tiny with the same phrase list: python bench/words.py

Each clip is in its own simulated room. --ours skips the baseline.
"""

import re
import sys
import time
from collections.abc import Iterator

import numpy as np

import baselines
import yeanay
from rewards import adapt_model, average_percent, load_reverberant_clips, score_clips, select_clips
from shared import RATE, join_clips, load_corpus, print_table

LABELS = {"yes": "positive", "no": "negative"}
FEEDBACK = tuple(LABELS.values())
EXCLUDED_WORDS = ("stop", "right", "wow")  # feedback words, so not counted as false rewards
# Given as text only. The training data has no isolated human utterance of these words.
CUSTOM_PHRASES = {
    "positive": [
        "happy",
        "marvin",
        "bird",
        "cat",
        "dog",
        "forward",
        "follow",
        "learn",
        "house",
        "tree",
    ],
    "negative": [
        "sheila",
        "bed",
        "backward",
        "visual",
        "off",
        "on",
        "wow",
        "zero",
        "seven",
        "eight",
    ],
}


def select_yes_no_indices(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices of "yes" and "no" in a matching or calm tone, and of other calm words."""
    text = load_corpus(name)["text"]
    emotion = load_corpus(name).columns.get("emotion", np.full(len(text), "calm"))
    calm = np.isin(emotion, ("calm", "neutral"))
    yes, no = (text == "yes") & (calm | (emotion == "happiness")), text == "no"
    no &= calm | (emotion == "anger")
    return np.flatnonzero(yes | no), np.flatnonzero(
        calm & ~np.isin(text, (*LABELS, *EXCLUDED_WORDS))
    )


def classify_with_whisper(clip: np.ndarray, phrases: dict[str, list[str]]) -> str | None:
    """Returns the label of the phrase that makes up the transcript's first clause, if any."""
    clause = re.split(r"[,.!?]", baselines.transcribe_with_whisper(clip).lower().strip())[0]
    for label, texts in phrases.items():
        if any(re.fullmatch(rf"({re.escape(text)} ?)+", clause) for text in texts):
            return label
    return None


def iter_base_model_rows(model: yeanay.Model) -> Iterator[list]:
    for name in ("commands", "emospeech"):
        answers, others = select_yes_no_indices(name)
        shuffled = [np.random.default_rng(0).permutation(group) for group in (answers, others)]
        for title, indices in (
            ("all", np.concatenate([answers, others])),
            ("sample", np.concatenate([shuffled[0][:100], shuffled[1][:50]])),
        ):
            clips = select_clips(name, indices)
            labels = np.array(
                [LABELS.get(text, "neutral") for text in load_corpus(name)["text"][indices]]
            )
            start = time.process_time()
            result = score_clips(model, clips, labels)
            milliseconds = 1000 * (time.process_time() - start) / len(clips)
            fractions = result.right, result.reversed, result.others_rewarded
            yield [
                f"{name}, {title} {len(clips)}",
                "yeanay",
                *(100 * s for s in fractions),
                milliseconds,
            ]
        if "--ours" in sys.argv:
            continue
        start = time.process_time()
        predicted = np.array(
            [classify_with_whisper(clip, model.phrases) or "neutral" for clip in clips]
        )
        milliseconds = 1000 * (time.process_time() - start) / len(clips)
        is_feedback, rewarded = labels != "neutral", predicted != "neutral"
        fractions = (
            (predicted == labels)[is_feedback],
            ((predicted != labels) & rewarded)[is_feedback],
            rewarded[~is_feedback],
        )
        yield ["", "Whisper-tiny", *map(average_percent, fractions), milliseconds]


def evaluate_custom_phrases(model: yeanay.Model) -> list:
    label_by_word = {word: label for label, words in CUSTOM_PHRASES.items() for word in words}
    labels = [label_by_word.get(text, "neutral") for text in load_corpus("commands")["text"]]
    result = score_clips(
        model.with_phrases(CUSTOM_PHRASES), load_reverberant_clips("commands"), labels
    )
    return [
        "Twenty typed words",
        100 * result.right,
        100 * result.reversed,
        100 * result.others_rewarded,
    ]


def evaluate_keyword_templates(model: yeanay.Model) -> list:
    """Each emospeech speaker teaches "bacho" and "help" three times each, in any emotion."""
    clips, random, results = load_corpus("emospeech"), np.random.default_rng(0), []
    for speaker in np.unique(clips["speaker"]):
        is_speaker = clips["speaker"] == speaker
        words = [
            random.permutation(np.flatnonzero(is_speaker & (clips["text"] == w)))
            for w in ("bacho", "help")
        ]
        if min(map(len, words)) < 4:
            continue
        lessons = np.concatenate([indices[:3] for indices in words])
        adapted_model = adapt_model(
            model, select_clips("emospeech", lessons), np.repeat(FEEDBACK, 3)
        )
        tests = [indices[3:] for indices in words] + [
            np.flatnonzero(is_speaker & (clips["text"] == "go"))
        ]
        labels = np.repeat([*FEEDBACK, "neutral"], [len(indices) for indices in tests])
        results.append(
            score_clips(adapted_model, select_clips("emospeech", np.concatenate(tests)), labels)
        )
    return average_scores(f"Two own words, {len(results)} people", results)


def average_scores(title: str, results: list) -> list:
    metrics = ("right", "reversed", "others_rewarded")
    return [
        title,
        *(average_percent(getattr(result, metric) for result in results) for metric in metrics),
    ]


def iter_tone_adapted_models(model: yeanay.Model) -> Iterator[tuple[yeanay.Model, np.ndarray]]:
    """Yields an adapted model and its test indices for each RAVDESS actor.

    The lessons are five positive and five negative clips of the first sentence. The tests are the
    clips of the second sentence.
    """
    clips, random = load_corpus("ravdess"), np.random.default_rng(0)
    is_first_sentence = clips["text"] == clips["text"][0]
    for speaker in np.unique(clips["speaker"]):
        is_speaker = (clips["speaker"] == speaker) & (clips["label"] != "")
        by_label = [
            np.flatnonzero(is_speaker & is_first_sentence & (clips["label"] == label))
            for label in FEEDBACK
        ]
        lessons = np.concatenate([random.permutation(indices)[:5] for indices in by_label])
        yield (
            adapt_model(model, select_clips("ravdess", lessons), clips["label"][lessons]),
            np.flatnonzero(is_speaker & ~is_first_sentence),
        )


def make_background_speech(model: yeanay.Model) -> np.ndarray:
    """Joins the children and AN4 test splits, except texts that start with a built-in phrase."""
    phrase_pattern = "|".join(text for texts in model.phrases.values() for text in texts)
    return join_clips(
        clip
        for name in ("children", "an4")
        for clip, text in zip(load_reverberant_clips(name), load_corpus(name)["text"], strict=True)
        if not re.match(rf"(oh |okay |well )?({phrase_pattern})\b", text.lower())
    )


def main() -> None:
    model = yeanay.load()
    columns = ["Right, %", "Reversed, %", "Others rewarded, %"]
    print_table(['"Yes" and "no"', "", *columns, "CPU a word, ms"], iter_base_model_rows(model))
    adapted_models = list(iter_tone_adapted_models(model))
    tone_results = [
        score_clips(m, select_clips("ravdess", indices), load_corpus("ravdess")["label"][indices])
        for m, indices in adapted_models
    ]
    print_table(
        ["", *columns],
        [
            evaluate_custom_phrases(model),
            evaluate_keyword_templates(model),
            average_scores("Tone, two labels taught", tone_results),
        ],
    )

    speech = make_background_speech(model)
    hours = len(speech) / RATE / 3600
    rates = [
        score_clips(evaluated_model, [speech], ["neutral"]).false_per_hour
        for evaluated_model in (model, *(m for m, _ in adapted_models[::4]))
    ]
    print_table(
        [f"False rewards an hour, in {hours:.1f} h of talk", ""],
        [
            ["Base model", rates[0]],
            ["After someone else's lessons, mean of 6", float(np.mean(rates[1:]))],
        ],
    )


if __name__ == "__main__":
    main()
