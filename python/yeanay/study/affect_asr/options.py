"""The affect study's options."""

import os
from dataclasses import dataclass

from yeanay.asr.lexicon import LexiconSource
from yeanay.asr.presets import get_preset
from yeanay.base.validation import FilePath, check_type
from yeanay.study.experiment import Settings


@dataclass(frozen=True)
class Options:
    """The options of `run_affect_study`.

    Attributes:
        lexicon: The pronunciation lexicon, as for `yeanay.asr.train`.
        lm: The language model: "bigram", "flat", or the path of an ARPA file.
        group: The column of speaker groups, each of which is tested in turn. By default the
            speakers are split at random into two halves.
        neutral: The label of neutral speech.
        unit: The token unit of the transcripts and the error rate, as for `yeanay.asr.train`.
        skip_unknown: Whether to skip turns with out-of-vocabulary words, instead of failing.
        seed: The seed for data splits, subsampling and the emotion classifier.
        note: A caveat about the corpus, which is added to the report.
        label: The column from which the manifest's labels were read.
        cache: As in `Settings`.
        jobs: As in `Settings`.
        scheduler: As in `Settings`.
        preset: The recognisers' preset.
        whisper: A Whisper checkpoint's hub name or directory. It adds Whisper without training, and
            recognisers that are trained on its encoder with the preset "default", without speed
            perturbation.
        language: The code of the spoken language, for Whisper.

    Raises:
        Error: A value has the wrong type or is out of range.
    """

    lexicon: LexiconSource = "graphemes"
    lm: str = "bigram"
    group: str | None = None
    neutral: str = "neutral"
    unit: str = "word"
    skip_unknown: bool = False
    seed: int = 0
    note: str = ""
    label: str = "emotion"
    cache: FilePath | None = None
    jobs: int | None = None
    scheduler: str | None = None
    preset: str = "paper"
    whisper: FilePath | None = None
    language: str = "en"

    def __post_init__(self) -> None:
        check_type(self.lm, str | os.PathLike, "lm", "'bigram', 'flat' or an ARPA file's path")
        check_type(self.group, str | None, "group", "a column name")
        check_type(self.whisper, str | os.PathLike | None, "whisper", "a hub name or a directory")
        for name in ("neutral", "unit", "note", "label", "preset", "language"):
            check_type(getattr(self, name), str, name, "a string")
        # Both calls raise for invalid values.
        get_preset(self.preset)
        self.to_settings()

    def to_settings(self) -> Settings:
        """Returns the options that this study shares with the others."""
        return Settings(seed=self.seed, cache=self.cache, jobs=self.jobs, scheduler=self.scheduler)
