"""Lexicons, language models and scoring."""

import gzip
import math
import random
import re
import subprocess

import numpy as np
import openpyxl
import pytest

from helpers.prerequisites import require_program
from yeanay import Error, asr
from yeanay.asr.text import tokenize


def read_lexicon_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "lexicon.txt").write_bytes(text.encode(encoding))
    return asr.Lexicon.read(tmp_path / "lexicon.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        ";;; a comment\nREAD  R EH1 D\nREAD(2)  R IY1 D\nREAD(3)  R IY2 D\n",
        "read R EH1 D # past\r\n\r\nread(2) R IY1 D\r\n",
        "read\tR EH D\nread\tR IY D\n<sil>\tSIL\n",
        "read\t1\tR EH1 D\nread\t0.5\tR IY1 D",
        "Read\t0.99\t0.04\t1.0\t1.0\tR EH1 D\nread\t0.3\t0.1\t1\t1\tR IY1 D\n",
    ],
)
def test_lexicon_spellings(tmp_path, text, encoding):
    lexicon = read_lexicon_text(tmp_path, text, encoding)
    assert len(lexicon) == 1
    assert lexicon["rEAD"] == [("R", "EH", "D"), ("R", "IY", "D")]


ENTRIES = [("read", ("R", "EH", "D"), 0.5), ("a", ("AH",), 1.0)]


@pytest.mark.parametrize(
    "text",
    [
        "Phones,Word,Probability\nR EH D,read,0.5\nAH,a,\n",
        "Our words;;\n\nid;word;prob;phones;note\n1;read;0,5;R EH D;past tense\n2;a;1;AH;ok\n",
        ",word,probability,phones\n0,read,0.5,R,EH,D\n1,a,1,AH,,\n",
        '"word"\t"prob"\t"phones"\n"read"\t0.5\t"R EH D"\n"a"\t1\t"AH"\n',
        '"read"\t"0.5"\t"R EH D"\n"a"\t"1"\t"AH"\n',
    ],
)
def test_a_lexicon_as_a_table(tmp_path, text):
    assert list(read_lexicon_text(tmp_path, text).iter_entries()) == ENTRIES


def test_a_lexicon_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    header = ["Pronunciation", "Word", "Note", "Probability"]
    for row in [["Our words"], [], header, ["R EH1 D", "read", "past", 0.5], [], ["AH0", "a"]]:
        book.active.append(row)
    book.save(tmp_path / "lexicon.xlsx")
    assert list(asr.Lexicon.read(tmp_path / "lexicon.xlsx").iter_entries()) == ENTRIES


def test_a_title_cell_is_no_word_with_phones(tmp_path):
    with pytest.warns(UserWarning, match="Our words"):
        lexicon = read_lexicon_text(tmp_path, "Our words\t\t\nread\t0.5\tR EH D\na\t1\tAH\n")
    assert list(lexicon.iter_entries()) == ENTRIES


def test_sampas_stress_mark_is_no_quote(tmp_path):
    lexicon = read_lexicon_text(tmp_path, 'ja\t"j a\nda\t"""d a"\n')
    assert (lexicon["ja"], lexicon["da"]) == ([('"j', "a")], [('"d', "a")])


def test_only_arpabet_loses_digits(tmp_path):
    lexicon = read_lexicon_text(tmp_path, "ma\tm a1\nao\tAO1\nOel\t2 l\nchat\ttʃ æ t̚\n")
    assert [lexicon[word][0] for word in lexicon] == [
        ("m", "a1"),
        ("AO1",),
        ("2", "l"),
        ("tʃ", "æ", "t̚"),
    ]


def test_both_shipped_lexicons_are_read(data):
    assert asr.Lexicon.read(data / "an4/lexicon.txt")["a"] == [("AH",), ("EY",)]
    assert asr.Lexicon.read(data / "children/lexicon.txt")["a"] == [("AH",), ("EY",)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a AH\nb\n", "line 2"),
        ("a AH,EY\n", "line 1"),
        ("\n", "no words"),
        ("word,phones\nread,R EH D\n,R IY D\n", "line 3: no word"),
        ("word,ipa,arpabet\na,ə,AH\n", "several columns of phones"),
    ],
)
def test_a_bad_lexicon_names_the_cause(tmp_path, text, message):
    with pytest.raises(Error, match=message):
        read_lexicon_text(tmp_path, text)


def sample_sentences(seed, count, words, max_length=7):
    rng = random.Random(seed)
    return [rng.choices(words, k=rng.randint(0, max_length)) for _ in range(count)]


@pytest.mark.parametrize("count", [1, 5, 300])
def test_each_history_of_the_written_bigram_sums_to_one(tmp_path, count):
    bigram = asr.Bigram.estimate(sample_sentences(count, count, "aaabbcdef"), "abcdefg")
    asr.write_arpa(bigram, tmp_path / "lm.arpa")
    rows = [line.split("\t") for line in (tmp_path / "lm.arpa").read_text().splitlines()]
    table = {row[1]: [float(v) for v in (row[0], *row[2:])] for row in rows if len(row) > 1}
    for history in [*"abcdefg", "<s>"]:
        logs = [
            table.get(f"{history} {word}", [table[history][1] + table[word][0]])[0]
            for word in [*"abcdefg", "</s>"]
        ]
        assert sum(10**value for value in logs) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("name", ["lm.arpa", "lm.arpa.gz"])
def test_arpa_round_trip(tmp_path, name):
    bigram = asr.Bigram.estimate(sample_sentences(0, 20, "abcdé"), "abcdéf")
    asr.write_arpa(bigram, tmp_path / name)
    others = sample_sentences(1, 50, "abcdéf")
    assert asr.read_arpa(tmp_path / name).perplexity(others) == pytest.approx(
        bigram.perplexity(others), 1e-5
    )


def test_a_word_loop_has_the_perplexity_of_its_size():
    assert asr.Bigram.flat("abc").perplexity([["a", "c"], []]) == pytest.approx(4)


@pytest.mark.parametrize("name", ["turtle.lm", "100.lm.gz"])
def test_other_tools_arpa_files(data, name):
    path = data / "formats/arpa" / name
    text = (
        gzip.decompress(path.read_bytes()) if name.endswith("gz") else path.read_bytes()
    ).decode()
    first, word = re.search(
        r"(?m)^(\S+)\s+<s>\s+([^<\s]+)\s+\S+\s*$", text.split("\\2-grams:")[-1]
    ).groups()
    bigram = asr.read_arpa(path)
    index = (bigram.histories == len(bigram.words)) & (
        bigram.successors == bigram.words.index(word)
    )
    assert bigram.pairs[index] == pytest.approx([float(first) * math.log(10)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hello", "not an ARPA model"),
        ("\\data\\\n\\1-grams:\n-1 a\n", "truncated"),
        ("\\data\\\n\\1-grams:\nnan a\n\\end\\", "line 3"),
    ],
)
def test_a_bad_arpa_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "lm").write_text(text)
    with pytest.raises(Error, match=message):
        asr.read_arpa(tmp_path / "lm")


def test_scoring_ignores_case_and_punctuation():
    counts = asr.score(["Don\u2019t forget, a jacket.", "go"], ["DON'T FORGET THE RED JACKET", ""])
    assert counts == asr.Score(words=5, substitutions=1, deletions=1, insertions=1)
    assert (counts.wer, counts.accuracy) == (60, 40)


@pytest.mark.parametrize(
    ("text", "vocabulary", "words"),
    [
        ("cat,dog;bird", (), "cat dog bird"),
        ("wait...what\u2014no--yes\u2026so", (), "wait what no yes so"),
        ("'Hello,' she said. \u2018Go home!\u2019", (), "Hello she said Go home"),
        ("'good dog'", ("good", "dog"), "good dog"),
        ("ro\u00adbot \ufeffdog\u200b", (), "robot dog"),
        ("give 'em the dogs' 1,000 well-known", (), "give 'em the dogs' 1,000 well-known"),
        ("'n' 'em a,b", ("'n'", "'em", "em", "a,b"), "'n' 'em a,b"),
    ],
)
def test_the_words_of_typed_text(text, vocabulary, words):
    assert tokenize(text, vocabulary=vocabulary) == words.split()


def test_quotation_marks_are_no_errors():
    assert asr.score("'Good dog', he said\u2014twice", "good dog he said twice") == asr.Score(5)


def test_scoring_by_character():
    assert asr.score("今日は、いい天気。", "今日も いい天", "character") == asr.Score(7, 1, 1, 0)


def test_scoring_agrees_with_sclite(tmp_path):
    texts = [[" ".join(s) for s in sample_sentences(seed, 2000, "abcd", 12)] for seed in (0, 1)]
    for name, lines in zip(["ref", "hyp"], texts, strict=True):
        (tmp_path / name).write_text(
            "".join(f"{t} (s_{index:04})\n" for index, t in enumerate(lines))
        )
    command = [
        require_program("sctk"),
        "sclite",
        "-r",
        "ref",
        "-h",
        "hyp",
        "-i",
        "spu_id",
        "-o",
        "pra",
        "stdout",
    ]
    report = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    expected = [tuple(map(int, row)) for row in re.findall(r"#I\) \d+ (\d+) (\d+) (\d+)", report)]
    actual = [asr.score(*pair) for pair in zip(*texts, strict=True)]
    assert [(s.substitutions, s.deletions, s.insertions) for s in actual] == expected


@pytest.mark.parametrize(
    ("name", "text", "outcome"),
    [
        ("hyp.txt", "b.wav\t\na.wav\tone\na.wav\ttoo\n", "WER 66.67%"),
        ("hyp.csv", "Text;File\none;a.wav\ntoo;a.wav\n;b.wav\n", "WER 66.67%"),
        ("hyp.tsv", 'n\t"Text"\tfile\n1\t"one"\ta.wav\n2\ttoo\ta.wav\n3\t\tb.wav', "WER 66.67%"),
        ("hyp.tsv", "b.wav\t\na.wav\tone\na.wav\ttoo\nc.wav\tfour\n", "WER 66.67%"),
        ("hyp.txt", "b.wav\t\na.wav\tnil\na.wav\tone\na.wav\ttwo\n", "more lines than"),
        ("hyp.txt", "a.wav\tone\tchecked\n", "line 1: expected a file, a tab and a text"),
        ("hyp.txt", "a.wav\tone\nb.wav\tthree\n", "no line for 1 of the manifest's 3 rows"),
    ],
)
def test_hypotheses_are_matched_to_rows(cli, tmp_path, name, text, outcome):
    for audio in ("a.wav", "b.wav"):
        (tmp_path / audio).touch()
    (tmp_path / "m.csv").write_text("file,start,text\na.wav,0,one\na.wav,1,two\nb.wav,0,three\n")
    (tmp_path / name).write_text(text)
    result = cli("asr", "score", tmp_path / "m.csv", tmp_path / name, check=False)
    assert outcome in result.stdout + result.stderr


@pytest.mark.parametrize("number", ["0.00005", "5e-05", "5E-05", "5.0e-05", "0,00005"])
def test_a_probability_is_not_taken_for_a_phone(tmp_path, number):
    lexicon = read_lexicon_text(tmp_path, f"# Exported: today\nno\t{number}\t0.1\t1.0\t1.0\tn o\n")
    assert list(lexicon.iter_entries()) == [("no", ("n", "o"), 5e-5)]


def test_numbers_among_the_phones_are_rejected(tmp_path):
    with pytest.raises(Error, match="line 2"):
        read_lexicon_text(tmp_path, "yes\tj e s\nno\tn/a\t0.1\t1.0\t1.0\tn o\n")


def test_a_phrase_is_no_pronunciation_of_its_first_word(tmp_path):
    with pytest.warns(UserWarning, match="new york"):
        lexicon = read_lexicon_text(tmp_path, "new\tn u\nnew york\tn u j o k\n")
    assert list(lexicon.iter_entries()) == [("new", ("n", "u"), 1.0)]


@pytest.mark.parametrize("seed", range(5))
def test_a_mixture_of_bigrams_sums_to_one_and_is_the_mean_where_they_share_their_words(seed):
    rng = random.Random(seed)

    def sample_bigram(words):
        sentences = [rng.choices(words, k=rng.randint(1, 4)) for _ in range(8)]
        return asr.Bigram.estimate(sentences, words)

    def tabulate_bigram(bigram):
        size = len(bigram.unigrams)
        return bigram.compute_probabilities(*np.divmod(np.arange(size**2), size)).reshape(
            size, size
        )

    base, same, other = (
        sample_bigram(list("abcdef")),
        sample_bigram(list("abcdef")),
        sample_bigram(list("DEFGH")),
    )
    assert tabulate_bigram(base.interpolate(other, 0.4)).sum(axis=1) == pytest.approx(1)
    assert tabulate_bigram(base.interpolate(other, 0)) == pytest.approx(tabulate_bigram(base))
    assert tabulate_bigram(base.interpolate(same, 0.4)) == pytest.approx(
        0.6 * tabulate_bigram(base) + 0.4 * tabulate_bigram(same), abs=0.04
    )


def test_a_bigram_of_prompts_favours_them_more():
    prompts = [["the", "dog", "ran"], ["a", "cat", "sat"]]
    smoothed, closed = (
        asr.Bigram.estimate(prompts, [*prompts[0], *prompts[1]], p) for p in (False, True)
    )
    assert closed.perplexity(prompts) < 1.4 < smoothed.perplexity(prompts)
    assert math.isfinite(closed.log_probability(["the", "cat", "ran"]))
