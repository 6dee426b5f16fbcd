"""The recogniser from end to end, on real speech."""

import csv
import json
import pickle
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from yeanay import Error, _core, asr
from yeanay.asr.acoustic_model import FrontEnd
from yeanay.asr.stages import initialize_flat_start
from yeanay.asr.utterances import Speaker, Utterance
from yeanay.audio import read
from yeanay.corpus.annotations import read_annotations
from yeanay.corpus.manifest import read_manifest

RATE = 16000
QUICK_DEFAULT = replace(asr.PRESETS["default"], epochs=1.5, speeds=(0.9,))


class Speech:
    def __init__(self, rows):
        self.audio = [read(row.audio)[0] for row in rows]
        self.texts = [row["text"] for row in rows]
        self.speakers = [row["speaker"] for row in rows]

    def compute_wer(self, recogniser):
        results = recogniser.decode_all(self.audio, self.speakers, RATE)
        return asr.score(
            self.texts, [transcript.text for transcript in results], recogniser.unit
        ).wer


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(scope="module")
def an4(data):
    return data / "an4"


@pytest.fixture(scope="module")
def training_subset(an4):
    return Speech(read_manifest(an4, None, where={"split": "train"}).rows[:450])


@pytest.fixture(scope="module")
def unseen(an4):
    return Speech(read_manifest(an4, None, where={"split": "test"}).rows)


@pytest.fixture(scope="module")
def paper(an4, cli, tmp_path_factory):
    path = tmp_path_factory.mktemp("asr") / "paper.yeanay"
    options = ["--lexicon", an4 / "lexicon.txt", "--split", "train", "--preset", "paper"]
    cli("asr", "train", an4 / "manifest.csv", "-o", path, *options)
    assert list(path.parent.iterdir()) == [path]
    return path


@pytest.fixture(scope="module")
def adaptive(an4, training_subset):
    return asr.train(
        training_subset.audio,
        training_subset.texts,
        an4 / "lexicon.txt",
        training_subset.speakers,
        RATE,
        preset=QUICK_DEFAULT,
    )


def test_train_decode_and_score_on_the_command_line(an4, paper, cli, tmp_path):
    outputs = ["--ctm", tmp_path / "hyp.ctm", "--textgrid", tmp_path / "grids"]
    printed = cli("asr", "decode", paper, an4, "--split", "test", "--json", *outputs).stdout
    (tmp_path / "hyp").write_text(printed)
    scoring = ["asr", "score", an4, tmp_path / "hyp"]
    counts = json.loads(cli(*scoring, "--split", "test", "--by", "sex", "--json").stdout)
    assert counts["wer"] <= 9
    assert counts["words"] == sum(part["words"] for part in counts["by"].values()) == 773
    assert "same --split" in cli(*scoring, check=False).stderr

    first = json.loads(printed.splitlines()[0])
    name = first["file"].split("/")[1].removesuffix(".opus")
    tier = read_annotations(tmp_path / "grids" / f"{name}.TextGrid")["words"]
    assert [span.label for span in tier] == first["text"].split()
    assert [span.end for span in tier] == pytest.approx(
        [w["end"] for w in first["words"]], abs=1e-3
    )

    if shutil.which("sctk"):
        rows = read_manifest(an4, None, where={"split": "test"})
        lines = sorted(f"{row.audio.path.stem} 1 s 0 99 {row['text']}\n" for row in rows)
        (tmp_path / "ref.stm").write_text("".join(lines))
        command = "sctk sclite -r ref.stm stm -h hyp.ctm ctm -o rsum stdout"
        report = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True)
        sclite_counts = re.findall(r"\d+", re.search(r"\| Sum .*", report.stdout)[0])
        kinds = ("substitutions", "deletions", "insertions")
        assert [counts[kind] for kind in kinds] == list(map(int, sclite_counts[3:6]))


def test_the_likelihood_does_not_fall_between_passes(an4, training_subset):
    lexicon = asr.Lexicon.read(an4 / "lexicon.txt")
    phone_ids = {phone: index for index, phone in enumerate(lexicon.phones, 1)}
    front_end = FrontEnd(15)
    rows = front_end.subtract_mean(
        [front_end.compute_frames(audio, 1) for audio in training_subset.audio[:120]]
    )
    pronunciations = [
        [lexicon.encode_word(word, phone_ids) for word in text.split()]
        for text in training_subset.texts
    ]
    utterances = [Utterance(0, "", *pair) for pair in zip(pronunciations, rows, strict=False)]
    acoustics = initialize_flat_start(
        lexicon.phones, front_end, [Speaker(utterances, False, False)]
    )
    hmms, features = acoustics.hmms, [acoustics.compute_features(frames).rows for frames in rows]
    for size in (1, 2, 4):
        hmms = replace(hmms, gaussians=hmms.gaussians.split(np.full(len(hmms.stays), size)))
        totals = []
        for _ in range(6):
            results = [
                hmms.run_forward_backward(hmms.build_graph(utterance.words), feature_rows)
                for utterance, feature_rows in zip(utterances, features, strict=True)
            ]
            totals.append(sum(total for total, _ in results))
            hmms = hmms.reestimate(
                hmms.accumulate_statistics(
                    zip(features, [occupancies for _, occupancies in results], strict=True)
                )
            )
        assert np.all(np.diff(totals) > 0)


def test_the_default_preset_survives_saving_and_beats_the_paper_on_half_the_data(
    adaptive, paper, unseen, tmp_path
):
    adaptive.save(tmp_path / "model")
    assert (
        unseen.compute_wer(asr.load(tmp_path / "model"))
        == unseen.compute_wer(adaptive)
        < unseen.compute_wer(asr.load(paper))
    )


def test_adaptation_follows_a_shorter_vocal_tract(adaptive, paper, unseen):
    higher = Speech([])
    higher.audio = [_core.resample(audio, 19200) for audio in unseen.audio]
    higher.texts, higher.speakers = unseen.texts, unseen.speakers
    assert higher.compute_wer(adaptive) < 0.6 * higher.compute_wer(asr.load(paper))


def test_times_follow_the_audio(adaptive, unseen):
    first, second = unseen.audio[:2]
    both = adaptive.align(np.r_[first, second], " ".join(unseen.texts[:2]), RATE)
    alone = adaptive.align(second, unseen.texts[1], RATE)
    later = [word.start - len(first) / RATE for word in both.words[-len(alone.words) :]]
    assert later == pytest.approx([word.start for word in alone.words], abs=0.08)
    for word in both.words:
        phones = tuple(p.label for p in both.phones if word.start <= p.start < word.end)
        assert phones in adaptive.lexicon[word.label]


def test_any_rate_and_no_speech(adaptive, unseen):
    from scipy.signal import resample_poly

    expected = adaptive.decode(unseen.audio[1], RATE).text
    assert adaptive.decode(resample_poly(unseen.audio[1], 3, 1), 48000).text == expected != ""
    for samples in (0, 100, RATE):
        assert adaptive.decode(np.zeros(samples), RATE).text == ""
    assert adaptive.decode(np.random.default_rng(0).normal(0, 0.01, RATE), RATE).text == ""
    assert adaptive.decode(np.pad(unseen.audio[1], RATE), RATE).text == expected
    with pytest.raises(Error, match="limit of 600 s"):
        adaptive.decode(np.zeros(601 * 8000, np.int16), 8000)


def test_another_language_model_and_vocabulary(an4, paper, cli, tmp_path):
    (tmp_path / "prompts.txt").write_text("yes\nrubout\nno zebra\n")
    (tmp_path / "words.txt").write_text("one two\nTHREE\n")
    cli("asr", "lm", tmp_path / "prompts.txt", "-o", tmp_path / "lm.arpa")
    cli("asr", "lm", "--model", paper, "-o", tmp_path / "own.arpa")
    files = [clip.path for clip in read_manifest(an4, None, where={"split": "test"}).clips[:13]]

    def decode_words(*options):
        result = cli("asr", "decode", paper, *files, *options)
        return [
            w for line in result.stdout.splitlines() for w in line.split("\t")[1].split()
        ], result.stderr

    words, stderr = decode_words("--lm", tmp_path / "lm.arpa")
    assert "rubout" in words and set(words) <= {"yes", "rubout", "no"} and "zebra" in stderr
    assert set(decode_words("--vocabulary", tmp_path / "words.txt")[0]) == {"ONE", "TWO", "THREE"}
    assert decode_words("--lm", tmp_path / "own.arpa") == decode_words()


def test_align_reports_what_it_skips_and_keeps_the_rest(paper, unseen, cli, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.r_[np.zeros(RATE), unseen.audio[0]], RATE)
    (tmp_path / "broken.wav").write_text("no audio")
    rows = [
        ["file", "start", "end", "text"],
        ["a.wav", 1, "", unseen.texts[0]],
        ["a.wav", 0, 0.1, "SEVENTEEN"],
        ["a.wav", 0, 1, "ZEBRA"],
        ["broken.wav", "", "", "YES"],
    ]
    manifest = write_table(tmp_path / "m.csv", rows)
    result = cli("asr", "align", paper, manifest, "--textgrid", tmp_path, check=False)
    assert result.returncode == 1
    for cause in ("cannot be aligned", "ZEBRA", "broken.wav", "3 of 4"):
        assert cause in result.stderr
    tiers = read_annotations(tmp_path / "a.TextGrid")
    assert [span.label for span in tiers["words"]] == unseen.texts[0].split()
    assert 1 < tiers["words"][0].start == tiers["phones"][0].start


def test_training_lists_unknown_words_first_and_skips_what_cannot_be_aligned(an4, training_subset):
    texts = ["ZEBRA yes", "aardvark", "SEVENTEEN " * 50, *training_subset.texts[3:40]]
    with pytest.raises(Error, match="2 words are not in the lexicon: ZEBRA, aardvark"):
        asr.train(["missing.wav"] * 40, texts, an4 / "lexicon.txt")
    messages = []
    options = {"rate": RATE, "preset": "paper", "skip_unknown": True, "report": messages.append}
    asr.train(training_subset.audio[:40], texts, an4 / "lexicon.txt", **options)
    assert "ZEBRA" in messages[0] and "skipped clip 3: cannot be aligned" in messages[2]


@pytest.mark.parametrize("stop", ["triphones", "weights"])
def test_a_stopped_training_resumes_to_the_same_model(an4, training_subset, tmp_path, stop):
    def train(name, report):
        audio, texts, speakers = (
            x[:52] for x in (training_subset.audio, training_subset.texts, training_subset.speakers)
        )
        options = {"preset": QUICK_DEFAULT, "checkpoint": tmp_path / f"{name}.partial"}
        recogniser = asr.train(
            audio, texts, an4 / "lexicon.txt", speakers, RATE, report=report, **options
        )
        recogniser.save(tmp_path / name)
        return (tmp_path / name).read_bytes()

    def raise_interrupt(message):
        if f" {stop}:" in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("stopped", raise_interrupt)
    messages = []
    assert train("stopped", messages.append) == train("whole", None)
    assert messages[0] == f"resuming after the stage {stop}"
    assert not any("monophones" in line for line in messages)


def test_a_checkpoint_of_other_data_is_not_resumed(an4, training_subset, tmp_path):
    messages = []
    options = {"preset": "paper", "checkpoint": tmp_path / "partial", "report": messages.append}
    for count in (20, 21):
        asr.train(
            training_subset.audio[:count],
            training_subset.texts[:count],
            an4 / "lexicon.txt",
            None,
            RATE,
            **options,
        )
    assert sum("starting from the first stage" in line for line in messages) == 1
    with pytest.raises(Error, match="contains no recogniser"):
        asr.load(tmp_path / "partial")


def test_german_without_a_dictionary(data, cli, tmp_path):
    rows = [["file", "speaker", "text", "split"]] + [
        [row.audio.path, row["speaker"], row["text"], "test" if row["fold"] == "0" else "train"]
        for row in read_manifest(data / "emodb", None)
    ]
    manifest, model = write_table(tmp_path / "m.csv", rows), tmp_path / "de.yeanay"
    # Ten sentences make a bigram nearly an oracle, so the sounds alone must tell the words.
    words = [word.strip(".,?") for row in rows[1:] for word in row[2].split()]
    asr.write_arpa(asr.Bigram.flat(words), tmp_path / "loop.arpa")
    options = ["--lexicon", "graphemes", "--split", "train", "--until", "sat", "--no-augment"]
    cli("asr", "train", manifest, "-o", model, "--lm", tmp_path / "loop.arpa", *options)
    assert "ü" in asr.load(model).acoustics.phones
    printed = cli("asr", "decode", model, manifest, "--split", "test")
    (tmp_path / "hyp").write_text(printed.stdout, encoding="utf-8")
    counts = json.loads(
        cli("asr", "score", manifest, tmp_path / "hyp", "--split", "test", "--json").stdout
    )
    assert counts["wer"] < 15


def test_text_without_spaces(training_subset, unseen):
    """Each English word is written as one Chinese character: more phones than contexts."""
    words = sorted({word for text in training_subset.texts + unseen.texts for word in text.split()})
    characters = {word: chr(0x4E00 + index) for index, word in enumerate(words)}
    train, test = (
        ["".join(characters[word] for word in text.split()) + "。" for text in speech.texts]
        for speech in (training_subset, unseen)
    )
    recogniser = asr.train(
        training_subset.audio,
        train,
        "graphemes",
        training_subset.speakers,
        RATE,
        preset="paper",
        unit="character",
    )
    results = [transcript.text for transcript in recogniser.decode_all(unseen.audio, rate=RATE)]
    assert len(recogniser.acoustics.phones) > _core.MAX_CONTEXTS
    assert " " not in "".join(results)
    assert asr.score(test, results, "character").wer < 30


@pytest.mark.parametrize("seed", range(30))
def test_a_model_with_inconsistent_tensors_is_rejected(adaptive, tmp_path, seed):
    adaptive.save(tmp_path / "model")
    settings, tensors = _core.parse((tmp_path / "model").read_bytes(), "asr")
    names = sorted(name for name in tensors if not re.match(r"words\.phones\.[1-9r]", name))
    name = names[seed * len(names) // 30]
    tensors[name] = tensors[name][:-1]
    (tmp_path / "model").write_bytes(_core.serialise("asr", settings, tensors))
    with pytest.raises(Error, match="invalid recogniser: inconsistent or corrupt contents"):
        asr.load(tmp_path / "model")


def test_lexicons_and_language_models_may_be_paths(training_subset, an4, tmp_path):
    asr.write_arpa(asr.Bigram.estimate([["YES"], ["NO"]], ["YES", "NO"]), tmp_path / "lm.arpa")
    recogniser = asr.train(
        training_subset.audio[:20],
        training_subset.texts[:20],
        an4 / "lexicon.txt",
        rate=RATE,
        preset=asr.PRESETS["paper"].until("monophones"),
        lm=tmp_path / "lm.arpa",
    )
    assert sorted(recogniser.bigram.words) == ["NO", "YES"]
    asr.write_arpa(asr.Bigram.estimate([["YEAH"]], ["YEAH"]), tmp_path / "lm.arpa")
    (tmp_path / "more.txt").write_text("YEAH Y EH")
    for lexicon in (tmp_path / "more.txt", {"YEAH": ["Y EH"]}):
        assert list(recogniser.using(lm=tmp_path / "lm.arpa", lexicon=lexicon).bigram.words) == [
            "YEAH"
        ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.zeros(2), ["a", "b"], "graphemes"), "not one array"),
        ((iter(["a.wav"]), ["a"], "graphemes"), "clips must be a list"),
        ((["a.wav"], ["a"], "graphemes", RATE), "speakers must be a list"),
        ((["a.wav"], [float("nan")], "graphemes"), "must be text, got nan"),
        ((["a.wav"], ["a"], None), "lexicon must be a file"),
    ],
)
def test_arguments_of_the_wrong_type_are_reported(arguments, cause):
    with pytest.raises(Error, match=cause):
        asr.train(*arguments)


def test_a_used_recogniser_can_be_pickled(adaptive, unseen):
    transcript = adaptive.decode(unseen.audio[0], RATE)
    assert transcript.words
    assert pickle.loads(pickle.dumps(adaptive)).decode(unseen.audio[0], RATE) == transcript
