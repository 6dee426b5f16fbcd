"""The signatures by which studies recognise the bundled model's training corpora.

python bench/known_corpora.py make      # writes the table of signatures
python bench/known_corpora.py check     # counts detected lossy copies and false alarms
"""

import io
import sys

import numpy as np
import soundfile
from scipy.signal import resample_poly

from shared import DATA
from yeanay.audio import read
from yeanay.corpus.manifest import read_manifest
from yeanay.study import provenance

UNSEEN_CORPORA = ("ravdess", "emospeech", "commands", "children/test", "an4/test")


def list_clips(name):
    corpus, _, split = name.partition("/")
    return read_manifest(DATA / corpus, None, where={"split": split} if split else None).clips


def write_signatures():
    tables = {}
    for name in provenance.CORPUS_TITLES:
        rows = np.array([provenance.compute_signature(*read(clip)) for clip in list_clips(name)])
        tables[name] = np.asfortranarray(rows[np.argsort(rows[:, 0], kind="stable")])
    np.savez_compressed(provenance.SIGNATURES_PATH, **tables)


def simulate_lossy_copy(samples, rate):
    """Attenuates, upsamples by 3, and encodes with Opus at about 20 kbit/s."""
    file, options = io.BytesIO(), {"format": "OGG", "subtype": "OPUS", "compression_level": 0.94}
    soundfile.write(file, resample_poly(0.3 * samples, 3, 1), 3 * rate, **options)
    file.seek(0)
    return soundfile.read(file, dtype="float32")


def check_signatures(copy_count=60):
    tables = np.load(provenance.SIGNATURES_PATH)
    for name in [*tables, *UNSEEN_CORPORA]:
        clips = list_clips(name)
        if name in tables:
            audio = (
                simulate_lossy_copy(*read(clip)) for clip in clips[:: len(clips) // copy_count]
            )
        else:
            audio = map(read, clips)
        rows = np.array([provenance.compute_signature(*recording) for recording in audio])
        candidates = [name] if name in tables else tables
        nearest = np.min(
            [provenance.compute_distances(rows, tables[corpus_name]) for corpus_name in candidates],
            axis=0,
        )
        match_count = (nearest <= provenance.MAX_DISTANCE_DB).sum()
        percentiles = np.percentile(nearest.clip(max=99), [0, 50, 95]).round(2)
        print(
            f"{name}: {match_count} of {len(rows)} recognised; "
            f"dB minimum, median, 95%: {percentiles}"
        )


if __name__ == "__main__":
    {"make": write_signatures, "check": check_signatures}[sys.argv[1]]()
