"""A study warns if, and only if, the encoder was trained on its clips."""

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

from yeanay.audio import read
from yeanay.corpus.manifest import read_manifest, write_manifest
from yeanay.study.experiment import Settings
from yeanay.study.provenance import CORPUS_TITLES, compute_signature, count_known_clips
from yeanay.study.selection import read_corpus
from yeanay.study.validation import speaker_independent


def sample_clips(data, name, count):
    corpus, _, split = name.partition("/")
    clips = read_manifest(data / corpus, None, where={"split": split} if split else None).clips
    return clips[:: len(clips) // count][:count]


@pytest.mark.parametrize("name", CORPUS_TITLES)
def test_corpus_is_detected_after_renaming_resampling_and_gain_change(data, name):
    copies = [resample_poly(0.2 * read(clip)[0], 441, 160) for clip in sample_clips(data, name, 20)]
    counts = count_known_clips(
        ["clip.wav"] * 20, np.array([compute_signature(x, 44100) for x in copies])
    )
    assert list(counts) == [name] and counts[name] >= 18


@pytest.mark.parametrize("name", ["emodb", "cremad", "mesd"])
def test_trimmed_clips_are_detected_by_file_name(data, name):
    clips = sample_clips(data, name, 10)
    signatures = np.array([compute_signature(read(clip)[0][3000:], 16000) for clip in clips])
    assert count_known_clips([clip.path.name for clip in clips], signatures) == {name: 10}


@pytest.mark.parametrize("name", ["ravdess", "emospeech", "children/test", "an4/test"])
def test_other_corpora_and_splits_are_not_detected(data, name):
    clips = sample_clips(data, name, 120)
    signatures = np.array([compute_signature(*read(clip)) for clip in clips])
    assert count_known_clips([clip.path.name for clip in clips], signatures) == {}


def test_training_overlap_is_the_first_caveat(data, tmp_path):
    rows = []
    for index, row in enumerate(read_manifest(data / "emodb").rows[::12]):
        soundfile.write(tmp_path / f"{index}.wav", *read(row.audio))
        rows.append({"file": tmp_path / f"{index}.wav", "label": row.label, "speaker": index % 3})
    write_manifest(tmp_path / "renamed.csv", rows)
    corpus = read_corpus(tmp_path / "renamed.csv")
    report = speaker_independent(corpus, Settings(cache=tmp_path))
    caveat = report.results["caveats"][0]
    assert caveat.startswith(f"{len(corpus)} of the {len(corpus)} clips are from Berlin EmoDB")
    assert "encoder was trained" in caveat and caveat in report.results["methods"]
    assert report.sections[0].blocks[0].text == caveat
