"""Rewards for German and Japanese speech: python bench/languages.py SOURCES [SIZE...]

The arguments and the method are those of natural_feedback.py. SOURCES also needs the GitHub
repositories gcompris/GCompris-voices and tofugu/japanese-vocabulary-pronunciation-audio.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import yeanay
from natural_feedback import HEADER, SENTENCES, TestSet, iter_reward_rows, make_test_set
from recipe.decision.speech import read_sentences
from recipe.sources import read_resampled
from shared import load_corpus, print_table

JAPANESE_LABELS = {
    **dict.fromkeys(
        [
            "上手",
            "偉い",
            "凄い",
            "当たり",
            "最高",
            "正しい",
            "正解",
            "立派",
            "素晴らしい",
            "良い",
            "見事",
        ],
        "positive",
    ),
    **dict.fromkeys(
        ["下手", "外れ", "失敗", "嫌", "悪い", "最低", "最悪", "違う", "酷い", "間違い", "駄目"],
        "negative",
    ),
}


def load_german(sources: Path) -> dict[str, TestSet]:
    """eSpeak NG says the test sentences. Real speech is a game's praise and neutral EmoDB clips."""
    texts, labels = zip(*read_sentences(SENTENCES, "de"), strict=True)
    synthetic = []
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        for text in texts:
            subprocess.run(
                ["espeak-ng", "-v", "de", "-s", "150", "-w", file.name, text], check=True
            )
            synthetic.append(read_resampled(file.name))
    directory, emodb = sources / "gcompris/GCompris-voices/de/misc", load_corpus("emodb")
    praise = [
        read_resampled(directory / f"{name}.ogg")
        for name in ("congratulation", "good", "great", "super")
    ]
    neutral = [emodb.clips[index] for index in np.flatnonzero(emodb["label"] == "neutral")[::4]]
    return {
        "German, eSpeak NG": make_test_set(synthetic, labels),
        "German, real": make_test_set(
            3 * praise + neutral, 12 * ["positive"] + len(neutral) * ["none"]
        ),
    }


def load_japanese(sources: Path) -> dict[str, TestSet]:
    """A vocabulary's recorded words: those of feedback in two rooms each, and every 150th other."""
    paths = sorted((sources / "tofugu/japanese-vocabulary-pronunciation-audio/lib/mp3").iterdir())
    labels = {path: JAPANESE_LABELS.get(path.name.partition("【")[0], "none") for path in paths}
    selected = 2 * [path for path in paths if labels[path] != "none"] + paths[::150]
    clips = [read_resampled(path) for path in selected]
    return {"Japanese words, real": make_test_set(clips, [labels[path] for path in selected])}


if __name__ == "__main__":
    rows = []
    for language, load_sets in (("de", load_german), ("ja", load_japanese)):
        model = yeanay.load(language=language)
        models = {size: model.with_transcriber(f"openai/whisper-{size}") for size in sys.argv[2:]}
        rows += iter_reward_rows(load_sets(Path(sys.argv[1])), {"none": model} | models)
    print_table(["Speech", "Clips", "Whisper", *HEADER], rows)
