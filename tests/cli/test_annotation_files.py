"""The files that `yeanay listen` writes for a study's recordings, opened in independent readers."""

import csv
import html
import random
from dataclasses import replace

import av
import numpy as np
import pympi
import pytest
import soundfile

import yeanay
from helpers.cli import encode_with_ffmpeg, parse_events
from helpers.prerequisites import call_praat, import_parselmouth
from helpers.speech import RATE, join_clips, make_short_pcm, synthesize_speech
from yeanay.cli.event_files import EventFiles
from yeanay.corpus.annotations import read_annotations

FRAGMENTS = [
    "<b>",
    "</i>",
    "<",
    ">",
    "&amp;",
    "&",
    '"',
    "'",
    "]]>",
    "\\",
    r"\N",
    r"{\an8}",
    "{y:i}",
]
FRAGMENTS += [
    " ",
    "\n",
    "\n\n",
    "\t",
    "2",
    "00:00:01,000 --> 00:00:02,000",
    "é",
    "は",
    "😀",
    "=",
    "!",
]
FRAGMENTS += ["\0", "\x1b", "\u2028", "NOTE"]


def write_events(path, seed):
    """Writes events whose transcripts are random markup, and returns them."""
    generator, template = random.Random(seed), yeanay.load().listen(make_short_pcm(), RATE)[0]
    events = []
    for index in range(40):
        start, text = 100.02 * index + 0.5, "".join(generator.choices(FRAGMENTS, k=4))
        fields = {"label": "negative", "reward": -1, "speaker": "Zoë", "transcript": f"a{text}z"}
        events.append(replace(template, start=start, end=start + 0.74, **fields).to_dict())
    files = EventFiles(path)
    files.add_events(str(path.with_name("my <video>.mp4")), events)
    files.write_remaining_files(1)
    return events


def get_milliseconds(event):
    return round(1000 * event["start"]), round(1000 * event["end"])


def escape_controls(text):
    return text.replace("\0", r"\x00").replace("\x1b", r"\x1b")


@pytest.mark.parametrize("seed", range(2))
def test_pympi_reads_an_elan_file_and_its_media_link(tmp_path, seed):
    events = write_events(path := tmp_path / "a.eaf", seed)
    document = pympi.Eaf(str(path))
    for tier in "label", "reward", "speaker", "transcript":
        expected = [(*get_milliseconds(e), escape_controls(str(e[tier]))) for e in events]
        assert [entry[:3] for entry in document.get_annotation_data_for_tier(tier)] == expected
        assert [span.label for span in read_annotations(path)[tier]] == [e[2] for e in expected]
    assert document.media_descriptors == [
        {
            "MEDIA_URL": f"file://{tmp_path}/my <video>.mp4",
            "MIME_TYPE": "video/mp4",
            "RELATIVE_MEDIA_URL": "./my <video>.mp4",
        }
    ]


@pytest.mark.parametrize("seed", range(2))
def test_praat_reads_a_textgrid(tmp_path, seed):
    events = write_events(path := tmp_path / "a.TextGrid", seed)
    grid = import_parselmouth().read(str(path))
    tier = call_praat(grid, "Get number of tiers")
    assert call_praat(grid, "Get tier name", tier) == "transcript"
    for index, event in enumerate(events, 1):
        queries = "Get start time of interval", "Get end time of interval", "Get label of interval"
        expected = [event["start"], event["end"], event["transcript"].replace("\0", r"\x00")]
        assert [call_praat(grid, query, tier, 2 * index) for query in queries] == expected


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("suffix", ["srt", "vtt"])
def test_ffmpeg_reads_subtitles(tmp_path, suffix, seed):
    events, cues = write_events(path := tmp_path / f"a.{suffix}", seed), []
    with av.open(str(path)) as file:
        for packet in filter(lambda packet: packet.size, file.demux()):
            text = bytes(packet).decode()
            if suffix == "srt":  # its decoder converts any markup to ASS, as a player does
                [subtitle] = packet.decode()
                text = subtitle.ass.decode().split(",", 8)[8].replace("\u2060", "")
            else:
                text = html.unescape(text)
            cues.append((packet.pts, packet.pts + packet.duration, text))
    texts = [escape_controls(" ".join(event["transcript"].split())) for event in events]
    assert cues == [
        (*get_milliseconds(event), f"negative (-1) Zoë: {text}")
        for event, text in zip(events, texts, strict=True)
    ]


def test_each_recording_of_a_directory_gets_a_file_and_a_summary_row(cli, tmp_path):
    texts = "good job", "the cup is on the table", "stop"
    samples = (join_clips([synthesize_speech(text) for text in texts], 1) * 32767).astype(np.int16)
    for name in "p1", "p2":
        (tmp_path / "study" / name).mkdir(parents=True)
        encode_with_ffmpeg(
            tmp_path / "study" / name / "cam.1.mkv", "flac", RATE, samples, video=True
        )
    soundfile.write(tmp_path / "study/p2/cam.1.wav", np.zeros(RATE), RATE)
    (tmp_path / "study/p2/broken.wav").touch()
    arguments = "listen study -o out --output-format EAF --feedback-only --summary all.csv --json"
    result = cli(*arguments.split(), cwd=tmp_path, check=False)
    assert result.returncode == 1 and "Wrote 4 events to 3 files in out" in result.stderr
    names = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("out/*/*"))
    assert names == ["out/p1/cam.1.eaf", "out/p2/cam.1.mkv.eaf", "out/p2/cam.1.wav.eaf"]
    document, events = pympi.Eaf(str(tmp_path / names[0])), parse_events(result.stdout)
    assert [event["phrase"] for event in events] == ["good job", "stop"] * 2
    assert document.media_descriptors[0]["RELATIVE_MEDIA_URL"] == "../../study/p1/cam.1.mkv"
    expected = [(*get_milliseconds(event), event["label"]) for event in events[:2]]
    assert document.get_annotation_data_for_tier("label") == expected
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines()))
    keys = "file", "utterances", "positive_rewards", "stops"
    assert [[row[key] for key in keys] for row in rows] == [
        ["study/p1/cam.1.mkv", "3", "1", "1"],
        ["study/p2/broken.wav", "", "", ""],
        ["study/p2/cam.1.mkv", "3", "1", "1"],
        ["study/p2/cam.1.wav", "0", "0", "0"],
    ]
    assert "the file is empty" in rows[1]["error"] and float(rows[3]["seconds"]) == 1
    (tmp_path / "all.csv").unlink()
    result = cli(*arguments.split(), cwd=tmp_path, check=False)
    assert not result.stdout and "and so do 2 more of the outputs" in result.stderr
