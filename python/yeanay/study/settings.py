"""The settings that all studies share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from yeanay._core import Error
from yeanay.base.validation import FilePath, check_fraction, check_seed, check_type
from yeanay.listening.features import check_preset
from yeanay.study.arguments import as_tuple


@dataclass(frozen=True)
class Settings:
    """How a study is run. `cache`, `jobs` and `scheduler` never change a result.

    Attributes:
        presets: The presets to compare: "default", "paper" or both.
        threshold: The minimum margin, in [0, 1], between the two highest label probabilities for a
            clip to be accepted.
        seed: The seed for data splits and model initialisation.
        condition: The manifest column of experimental conditions. The default is the column
            `condition`, if there is one.
        shuffle_labels: Whether to shuffle the labels, as a control that should score at chance.
        cache: The feature cache's directory. The default is `$YEANAY_CACHE`, or else the user's
            cache directory.
        jobs: The number of threads; None for all cores.
        scheduler: The address of a Dask scheduler to run on; None to run locally.
        feature_tables: The paths of feature tables to compare with the presets.
        whisper: Whisper models to compare with the presets, as hub names or directories.
        whisper_layers: The Whisper encoder layers to use, counted from 1. The default is two
            layers in the middle.

    Raises:
        Error: A value has the wrong type or is out of range.
    """

    presets: Sequence[str] = ("default",)
    threshold: float = 0.3
    seed: int = 0
    condition: str | None = None
    shuffle_labels: bool = False
    cache: FilePath | None = None
    jobs: int | None = None
    scheduler: str | None = None
    feature_tables: Sequence[FilePath] = ()
    whisper: Sequence[FilePath] = ()
    whisper_layers: Sequence[int] = ()

    def __post_init__(self) -> None:
        check_seed(self.seed)
        for name, item_type, expected in (
            ("presets", str, "preset names"),
            ("feature_tables", str | os.PathLike, "paths"),
            ("whisper", str | os.PathLike, "hub names or directories"),
            ("whisper_layers", Integral, "integers"),
        ):
            object.__setattr__(self, name, as_tuple(getattr(self, name), item_type, name, expected))
        if not self.presets or len(set(self.presets)) < len(self.presets):
            raise Error(f"presets must be non-empty and without duplicates, got {self.presets!r}")
        for preset in self.presets:
            check_preset(preset)
        check_fraction(self.threshold, "threshold")
        if not (self.jobs is None or (isinstance(self.jobs, Integral) and self.jobs > 0)):
            raise Error(f"jobs must be an integer >= 1, or None for all cores, got {self.jobs!r}")
        if self.whisper_layers and not self.whisper:
            raise Error(
                f"whisper_layers is {list(self.whisper_layers)}, but whisper is empty; "
                "name a model with --whisper"
            )
        check_type(self.condition, str | None, "condition", "a column name")
        check_type(self.cache, str | os.PathLike | None, "cache", "a directory path")
        check_type(self.scheduler, str | None, "scheduler", "an address such as 'tcp://host:8786'")
