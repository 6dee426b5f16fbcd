"""Agreement of `yeanay.pitch` with Praat: python bench/pitch.py

Its settings were tuned on emodb, cremad, an4, banglaser and synthetic speech, so those are omitted.
"""

import numpy as np
import parselmouth

import yeanay
from shared import DATA, RATE, print_table
from yeanay.audio import list_recordings, read

CORPORA = ("ravdess", "mesd", "emospeech", "children", "commands", "meetings")
RECORDING_COUNT = 100  # per corpus, evenly spaced


def compute_agreement(hertz: np.ndarray, praat: np.ndarray) -> list[float]:
    """Returns percentages of frames: agreeing, voiced only in each track, and over 20% apart."""
    only_yeanay, only_praat = (hertz > 0) & (praat == 0), (hertz == 0) & (praat > 0)
    gross_errors = (hertz > 0) & (praat > 0) & (abs(hertz - praat) > 0.2 * praat)
    errors = [100 * float(frames.mean()) for frames in (only_yeanay, only_praat, gross_errors)]
    return [100 - sum(errors), *errors]


def evaluate_corpus(corpus: str) -> list[object]:
    paths, tracks = list_recordings(DATA / corpus), []
    for path in paths[:: max(len(paths) // RECORDING_COUNT, 1)][:RECORDING_COUNT]:
        samples = read(path)[0]
        praat = parselmouth.Sound(samples, RATE).to_pitch(0.01, 50, 800)
        times, hertz = yeanay.pitch(samples, RATE)
        streaming = yeanay.features(samples, RATE)[:, yeanay.feature_names().index("pitch")]
        nearest = np.round((praat.xs() - times[0]) * 100).astype(int)
        tracks.append([hertz[nearest], streaming[nearest], praat.selected_array["frequency"]])
    hertz, streaming, reference = np.concatenate(tracks, axis=1)
    return [
        corpus,
        *compute_agreement(hertz, reference),
        compute_agreement(streaming, reference)[0],
    ]


if __name__ == "__main__":
    header = ["% of frames", "Agreed", "Voiced only here", "Only in Praat", "Over 20% apart"]
    print_table([*header, "Agreed, by the live tracker"], map(evaluate_corpus, CORPORA))
