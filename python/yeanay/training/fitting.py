"""Training a model on labelled clips."""

import functools
import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from yeanay import _core
from yeanay._core import Error
from yeanay.audio.clips import add_clip_context, check_counts, describe_clip, to_clip_list
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress
from yeanay.base.validation import check_seed
from yeanay.listening.event import Event
from yeanay.listening.features import check_preset
from yeanay.listening.labeled_clips import Clip, pair_clips_with_labels, resolve_name, sort_labels
from yeanay.listening.model import Model, load
from yeanay.training import default_preset, paper_preset
from yeanay.training.tensors import Tensors, get_tensors

MAX_LABELS = 64
_FEEDBACK_LABELS = ("positive", "negative", "neutral")


def list_feature_groups(preset: str = "default") -> list[str]:
    """Returns the values that `train` accepts for `features`.

    Args:
        preset: "default" or "paper".

    Returns:
        The names of the preset's feature groups, including "all".

    Raises:
        Error: If `preset` is unknown.
    """
    check_preset(preset)
    return list((paper_preset if preset == "paper" else default_preset).FEATURE_GROUPS)


@functools.cache
def _load_bundled_tensors() -> Tensors:
    return get_tensors(load())


@functools.lru_cache(maxsize=4)
def make_embedding_extractor(
    preset: str = "default", seed: int = 0, features: str = "all"
) -> Model:
    """Returns a model whose events can replace their clips, so that audio is processed once.

    The events are valid in `train` with the same arguments, and in the trained model's `classify`
    and `teach`. Their labels and scores are meaningless.
    """
    check_seed(seed)
    if features not in (groups := list_feature_groups(preset)):
        raise Error(f"features must be one of {groups} for the {preset} preset, got {features!r}")
    if preset == "paper":
        return paper_preset.build_extractor(_load_bundled_tensors())
    return default_preset.build_extractor(
        default_preset.build_frozen_tensors(_load_bundled_tensors(), seed, features)
    )


def classify_clips(
    model: Model, clips: list[Clip], rate: float | None = None, order: Iterable[int] | None = None
) -> Iterable[Event]:
    """Yields `model.classify` of each clip, or of the indices in `order`, on all cores."""

    def classify_clip(index: int) -> Event:
        with add_clip_context(clips[index], index):
            return model.classify(clips[index], rate)

    order = range(len(clips)) if order is None else order
    if all(isinstance(clip, Event) for clip in clips):
        return map(classify_clip, order)
    return track_progress(map_in_threads(classify_clip, order), "Listening", len(clips))


def train(
    clips: Iterable[Clip],
    labels: Iterable[str],
    speakers: Iterable[object] | None = None,
    rate: float | None = None,
    preset: str = "default",
    seed: int = 0,
    *,
    features: str = "all",
) -> Model:
    """Trains a prosody classifier for 2 to 64 labels, which are weighted equally.

    Args:
        clips: Paths, `Excerpt`s, arrays or events. Clips without speech are skipped with a warning.
        labels: One label per clip. Equivalent spellings are one label, as in `Model.teach`, and
            "Positive" becomes "positive".
        speakers: One speaker per clip. If given, the model learns the between-speaker variation,
            and is calibrated on held-out speakers.
        rate: The sample rate of arrays, in Hz.
        preset: "default", or "paper" for the network of Philippsen et al.
        seed: The seed of the reservoir's weights and of the order of the clips.
        features: The input features. "prosody", "spectrum" or "all" for the default preset;
            "prosody", "cepstrum", "mfcc" or "all" for the paper preset.

    Returns:
        A model that classifies by prosody alone.

    Raises:
        Error: If an argument is invalid, a clip cannot be read, or a label has no clip with speech.
    """
    extractor = make_embedding_extractor(preset, seed, features)
    clips, labels = pair_clips_with_labels(clips, labels)
    speaker_names = (
        [""] * len(clips)
        if speakers is None
        else list(map(str, to_clip_list("speakers", speakers)))
    )
    check_counts(clips, speakers=speaker_names)
    labels = _resolve_labels(labels)
    label_names = sort_labels(labels)
    if not 2 <= len(label_names) <= MAX_LABELS:
        raise Error(
            f"labels must contain 2 to {MAX_LABELS} different labels, "
            f"got {len(label_names)}: {label_names[:5]}"
        )
    label_indices = [label_names.index(label) for label in labels]
    speech_events = _iter_speech_events(
        extractor, clips, labels, rate, np.random.default_rng(seed).permutation(len(clips)).tolist()
    )
    if preset == "paper":
        clip_indices, events = zip(*speech_events, strict=True)
        return paper_preset.fit(
            _load_bundled_tensors(),
            label_names,
            events,
            [label_indices[index] for index in clip_indices],
            seed,
            features,
        )
    weights = default_preset.compute_balanced_weights(label_indices)
    folds = default_preset.assign_calibration_folds(label_indices, speaker_names)
    examples = (
        default_preset.Example(
            event.description.values,
            label_indices[index],
            speaker_names[index],
            weights[index],
            folds[index],
        )
        for index, event in speech_events
    )
    frozen_tensors = default_preset.build_frozen_tensors(_load_bundled_tensors(), seed, features)
    return default_preset.fit(frozen_tensors, label_names, examples, len(clips))


def _resolve_labels(labels: list[str]) -> list[str]:
    """Gives equivalent labels one spelling, and reports a near miss of a feedback label."""
    names, resolved = dict.fromkeys(_FEEDBACK_LABELS), {}
    for label in dict.fromkeys(labels):
        if len(names) > MAX_LABELS + len(_FEEDBACK_LABELS):
            return labels  # the caller rejects so many
        resolved[label] = resolve_name(label, names)
        names[resolved[label]] = None
    present_labels = [name for name in _FEEDBACK_LABELS if name in resolved.values()]
    for name in list(names)[len(_FEEDBACK_LABELS) :]:
        _core.reject_near_miss(name, present_labels)
        try:
            _core.reject_near_miss(name, _FEEDBACK_LABELS)
        except Error as error:  # it may be intended, as the German "positiv" is
            warnings.warn(f"{error}. As it is, it gives no reward.", stacklevel=3)
    return [resolved[label] for label in labels]


def _iter_speech_events(
    extractor: Model,
    clips: list[Clip],
    labels: list[str],
    sample_rate: float | None,
    order: list[int],
) -> Iterator[tuple[int, Event]]:
    """Yields the index and event of each clip that contains speech."""
    silent_indices, missing_labels = [], set(labels)
    for index, event in zip(
        order, classify_clips(extractor, clips, sample_rate, order), strict=True
    ):
        if event.label == "silence":
            silent_indices.append(index)
        else:
            missing_labels.discard(labels[index])
            yield index, event
    if missing_labels:
        raise Error(f"no speech was found in any clip labelled {', '.join(sorted(missing_labels))}")
    if silent_indices:
        examples = ", ".join(
            describe_clip(clips[index], index) for index in sorted(silent_indices)[:3]
        )
        warnings.warn(
            f"skipped {len(silent_indices)} clips without speech, such as {examples}", stacklevel=2
        )
