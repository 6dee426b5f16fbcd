"""Voice activity detection, against Silero VAD: python bench/vad.py"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import baselines
import import_path  # noqa: F401
import yeanay
from recipe.augmentation import sample_noise_segment
from recipe.sources import is_held_out
from rewards import average_percent, load_reverberant_clips
from shared import DATA, RATE, compute_uar, load_corpus, print_table
from vad_scenes import align_clips, make_conditions
from yeanay.audio import read
from yeanay.audio.augmentation import add_noise
from yeanay.corpus.annotations import read_annotations
from yeanay.listening.vad import find_runs

METHODS = {
    "yeanay": lambda samples: yeanay.speech(samples, RATE),
    "yeanay, the paper's segmenter": lambda samples: yeanay.speech(samples, RATE, method="paper"),
    "Silero VAD": baselines.find_silero_spans,
}


def to_frame_mask(spans: list, frame_count: int) -> NDArray[np.bool_]:
    """Returns a speech flag for each 10 ms frame, with gaps under 250 ms closed."""
    flags = np.zeros(frame_count + 50, bool)
    for start, end, *_ in spans:
        flags[25 + round(100 * start) : 25 + min(round(100 * end), frame_count)] = True
    return ndimage.binary_closing(flags, np.ones(25))[25:-25]


def find_silero_frames(samples: NDArray) -> list[tuple[float, float]]:
    """Returns Silero's thresholded frames, without its duration rules."""
    chunks = np.flatnonzero(baselines.run_silero(samples) > 0.5) * baselines.SILERO_CHUNK_SECONDS
    return [(start, start + baselines.SILERO_CHUNK_SECONDS) for start in chunks]


def get_frame_finder(name: str) -> Callable[[NDArray], list]:
    return find_silero_frames if name == "Silero VAD" else METHODS[name]


def print_finely_labelled_table(noises: list[NDArray], music: list[NDArray]) -> None:
    """Prints the balanced accuracy on test speakers' sentences with aligned word boundaries."""
    clips = []
    for name in ("children", "an4", "ravdess"):
        corpus = load_corpus(name)
        indices = np.random.default_rng(0).permutation(len(corpus.clips))[:60]
        clips += align_clips([corpus.clips[index] for index in indices], corpus["text"][indices])
    conditions, rows = make_conditions(clips, noises, music, scene_count=25), []
    for name in METHODS:
        find_spans, accuracies = get_frame_finder(name), []
        for scenes in conditions.values():
            truth = [to_frame_mask(find_runs(speech) / 100, len(speech)) for _, speech in scenes]
            detected = [to_frame_mask(find_spans(x), len(speech)) for x, speech in scenes]
            accuracies.append(compute_uar(np.concatenate(truth), np.concatenate(detected)))
        rows.append([name, *accuracies, np.mean(accuracies)])
    print_table(["Finely labelled", *conditions, "Mean"], rows)


def iter_difficult_condition_rows(music: list[NDArray]) -> Iterator[list]:
    angry = [
        load_reverberant_clips("emospeech")[index]
        for index in np.flatnonzero(load_corpus("emospeech")["emotion"] == "anger")
    ]
    random, over_music, after_impulse = np.random.default_rng(0), [], []
    for index in np.flatnonzero(load_corpus("commands")["text"] == "no")[::2]:
        word = load_reverberant_clips("commands")[index]
        music_segment = sample_noise_segment(music[random.integers(len(music))], 4 * RATE, random)
        scaled_music = add_noise(word, music_segment[2 * RATE :][: len(word)], 10) - word
        music_segment *= np.linalg.norm(scaled_music) / (
            np.linalg.norm(music_segment[2 * RATE :][: len(word)]) + 1e-9
        )
        over_music.append(music_segment + np.pad(word, (2 * RATE, 2 * RATE - len(word))))
        impulse = random.standard_normal(RATE // 2) * np.exp(-np.arange(RATE // 2) / 500)
        peak = np.abs(word).max()
        after_impulse.append(
            np.concatenate([np.zeros(RATE), impulse / 3, word * (0.03 / peak)], dtype=np.float32)
        )
    for name in ("yeanay", "Silero VAD"):
        find_spans = METHODS[name]
        music_mask = np.concatenate(
            [
                to_frame_mask(find_spans(music_segment), len(music_segment) // 160)
                for music_segment in music
            ]
        )
        yield [
            name,
            average_percent(music_mask),
            average_percent(bool(find_spans(word)) for word in angry),
            average_percent(
                any(a < 3 and b > 2 for a, b in find_spans(clip)) for clip in over_music
            ),
            average_percent(any(b > 1.6 for _, b in find_spans(clip)) for clip in after_impulse),
        ]
    model = yeanay.load()
    rewarded = (sum(e.reward for e in model.listen(clip, RATE)) == -1 for clip in over_music)
    yield ["yeanay, rewarded as negative", "", "", average_percent(rewarded), ""]


def main() -> None:
    turns = read_annotations(DATA / "meetings" / "speech.rttm")
    meetings = {path.stem: read(path)[0] for path in sorted((DATA / "meetings/audio").iterdir())}
    noises = [read(path)[0] for path in sorted(DATA.glob("noise/*.opus")) if is_held_out(path)]

    def make_mask(get_spans: Callable[[str], list]) -> NDArray[np.bool_]:
        return np.concatenate(
            [to_frame_mask(get_spans(name), len(x) // 160) for name, x in meetings.items()]
        )

    truth, rows = make_mask(lambda name: turns.get(name, [])), []
    for name, method in METHODS.items():
        finder = get_frame_finder(name)
        detected = make_mask(lambda meeting, finder=finder: finder(meetings[meeting]))
        false_alarm_count = sum(len(method(noise)) for noise in noises)
        rows.append(
            (
                name,
                compute_uar(truth, detected),
                100 * detected[truth].mean(),
                100 * detected[~truth].mean(),
                false_alarm_count,
            )
        )
    minutes = sum(map(len, noises)) / RATE / 60
    header = ["", "Balanced accuracy", "Speech found, %", "Non-speech taken, %"]
    print_table([*header, f"False utterances in {minutes:.1f} min of noise"], rows)
    music = [read(path)[0] for path in sorted(DATA.glob("music/**/*.opus"))]
    print_finely_labelled_table(noises, music)
    header = ["%", "Music taken", "Angry words found", '"No" found over music 10 dB below']
    print_table(
        [*header, "Found 0.5 s after a bang 30 dB above"], iter_difficult_condition_rows(music)
    )


if __name__ == "__main__":
    main()
