"""Train/test splits, and the checks for leakage between their two sides."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from yeanay._core import Error
from yeanay.base.text import normalize_name, summarize_names
from yeanay.study.arguments import as_tuple
from yeanay.study.columns import Column, Indices, Mask, encode_values, group_indices, match_values
from yeanay.study.selection import Corpus

MAX_SPEAKER_FOLDS = 5
WITHIN_SPEAKER_FOLDS = 3
ADAPTATION_DRAWS = 3  # random orders of the adaptation examples, for each split


@dataclass(frozen=True)
class Split:
    """The corpus indices of the training clips and the test clips of one fold."""

    name: str
    train: Indices
    test: Indices


@dataclass(frozen=True)
class AdaptationSplit:
    """One speaker's adaptation examples in one random order, and a fixed test set."""

    name: str
    pools: Sequence[Indices]  # the candidate examples of each label
    test: Indices

    def select_examples(self, counts: Sequence[int]) -> list[int]:
        """Returns the first `counts[label]` clips of each label, with the labels interleaved."""
        pairs = list(zip(self.pools, counts, strict=True))
        return [int(pool[i]) for i in range(max(counts)) for pool, count in pairs if i < count]

    def has_examples(self, counts: Sequence[int]) -> bool:
        """Returns whether each label has at least `counts[label]` examples."""
        return all(len(pool) >= count for pool, count in zip(self.pools, counts, strict=True))


def assign_folds(
    groups: Iterable[object], label_ids: Indices, fold_count: int, seed: int
) -> Indices:
    """Returns each clip's fold, for stratified group k-fold cross-validation.

    Clips with the same value in `groups` share a fold, and each label is spread evenly over folds.
    """
    group_ids = encode_values(groups)
    # The fraction of each label's clips that each group has.
    fractions = np.zeros((group_ids.max() + 1, label_ids.max() + 1))
    np.add.at(fractions, (group_ids, label_ids), 1 / np.bincount(label_ids)[label_ids])
    order = np.random.default_rng(seed).permutation(len(fractions))
    loads = np.zeros((fold_count, fractions.shape[1]))
    group_folds = np.zeros(len(fractions), np.intp)
    for group in order[np.argsort(-fractions.sum(axis=1)[order], kind="stable")]:
        group_folds[group] = np.lexsort((loads.sum(axis=1), loads @ fractions[group]))[0]
        loads[group_folds[group]] += fractions[group]
    return group_folds[group_ids]


def make_leave_one_out_splits(clips: Indices, groups: Iterable[object]) -> list[Split]:
    """Returns a split for each value in `groups`, which tests that value's clips."""
    return [
        Split(name, np.delete(clips, indices), clips[indices])
        for name, indices in group_indices(map(str, groups)).items()
    ]


def split_into_thirds(
    subsets: Mapping[str, Indices],
    texts: Sequence[str],
    audio_digests: Sequence[object],
    label_ids: Indices,
    seed: int,
) -> tuple[list[Split], list[str], list[str]]:
    """Splits each subset into up to three folds, so that every training set has two labels.

    Clips with the same text share a fold if possible. Otherwise only clips with the same audio do.

    Args:
        subsets: The clips of each subset, such as one speaker's, by name.
        texts: Each clip's transcript, which may be empty.
        audio_digests: A key that is equal for identical audio; empty for a clip without speech.
        label_ids: Each clip's label.
        seed: The seed for assigning folds.

    Returns:
        The splits, the names of the subsets in which a text is in several folds, and the names of
        those that could not be split.
    """
    splits, with_shared_text, unsplittable = [], [], []
    for name, clips in subsets.items():
        audio_keys = [audio_digests[clip] or clip for clip in clips]
        text_keys = [
            normalize_name(texts[clip]) or key for clip, key in zip(clips, audio_keys, strict=True)
        ]
        for keys in (text_keys, audio_keys):
            fold_ids = assign_folds(keys, label_ids[clips], WITHIN_SPEAKER_FOLDS, seed)
            candidates = make_leave_one_out_splits(clips, fold_ids)
            if all(
                len({label_ids[clip] for clip in split.train if audio_digests[clip]}) > 1
                for split in candidates
            ):
                splits += candidates
                with_shared_text += [name] if keys is audio_keys else []
                break
        else:
            unsplittable.append(name)
    return splits, with_shared_text, unsplittable


def make_adaptation_splits(
    splits: Iterable[Split], label_ids: Indices, has_speech: Mask, seed: int
) -> list[AdaptationSplit]:
    """Returns `ADAPTATION_DRAWS` random orders of each split's training clips that have speech."""
    rng, labels = np.random.default_rng(seed), range(label_ids.max() + 1)
    adaptation_splits = []
    for split in splits:
        clips = split.train[has_speech[split.train]]
        for _ in range(ADAPTATION_DRAWS):
            pools = [rng.permutation(clips[label_ids[clips] == label]) for label in labels]
            adaptation_splits.append(AdaptationSplit(split.name, pools, split.test))
    return adaptation_splits


def has_manifest_folds(corpus: Corpus) -> bool:
    """Returns whether the `fold` column is complete and has at least two values."""
    folds = {row.get("fold") for row in corpus.rows}
    return len(folds) > 1 and "" not in folds


def make_speaker_folds(corpus: Corpus, seed: int) -> list[Split]:
    """Returns speaker-disjoint folds: the manifest's, or else up to `MAX_SPEAKER_FOLDS`."""
    clips = np.arange(len(corpus))
    if has_manifest_folds(corpus):
        check_speakers_disjoint(corpus, corpus.get_column("fold"), "fold")
        return make_leave_one_out_splits(clips, corpus.get_column("fold"))
    if corpus.speaker_count == 1:
        actual = "one" if corpus.has_speakers else "no speaker column (see --speaker)"
        raise Error(
            f"testing on unseen speakers needs at least two speakers, but the manifest has {actual}"
        )
    fold_ids = assign_folds(corpus.speaker_ids, corpus.label_ids, MAX_SPEAKER_FOLDS, seed)
    return make_leave_one_out_splits(clips, fold_ids)


def describe_speaker_folds(corpus: Corpus, folds: Sequence[Split]) -> str:
    """Returns the report's description of the folds from `make_speaker_folds`."""
    origin = "as the manifest specifies" if has_manifest_folds(corpus) else "by speaker"
    return (
        f"The clips are divided into {len(folds)} folds {origin}. Each fold is tested with a "
        "readout trained on the other folds. No speaker or audio occurs in more than one fold."
    )


def make_corpus_folds(corpus: Corpus, test: Sequence[str]) -> list[Split]:
    """Returns a split for each corpus named in `test`, trained on all corpora that are not.

    If `test` is empty, each corpus is left out in turn.
    """
    test, column = as_tuple(test, str, "test", "corpus names"), corpus.require_column("corpus")
    if len(set(column)) < 2:
        raise Error(
            f"testing on another corpus needs at least two corpora, got only {column[0]!r}; "
            "give several manifests, or add a column 'corpus'"
        )
    if corpus.has_speakers:
        check_speakers_disjoint(corpus, column, "corpus")
    folds = make_leave_one_out_splits(np.arange(len(corpus)), column)
    if not test:
        return folds
    if (is_test := match_values(column, test, "corpus")).all():
        raise Error(f"--test names every corpus ({', '.join(test)}), so none is left for training")
    train = np.flatnonzero(~is_test)
    return [Split(fold.name, train, fold.test) for fold in folds if is_test[fold.test[0]]]


def check_speakers_disjoint(corpus: Corpus, column: Column, column_name: str) -> None:
    """Raises `Error` if any speaker has more than one value in `column`."""
    conflicts = [
        f"{speaker} ({summarize_names(sorted(set(column[clips])))})"
        for speaker, clips in group_indices(corpus.speakers).items()
        if len(set(column[clips])) > 1
    ]
    if conflicts:
        raise Error(
            f"these speakers are in more than one {column_name}, so they would be in both the "
            f"training and the test set: {summarize_names(conflicts, 20)}. Different speakers "
            "need different names"
        )


def find_leaked_audio(
    corpus: Corpus, splits: Iterable[Split], audio_digests: Sequence[bytes]
) -> list[str]:
    """Describes each pair of identical clips on opposite sides of a split.

    An empty digest, which marks a clip without speech, matches nothing.
    """
    pairs = set()
    for split in splits:
        train_clips = {audio_digests[clip]: clip for clip in split.train if audio_digests[clip]}
        pairs |= {
            tuple(sorted((train_clips[audio_digests[clip]], clip)))
            for clip in split.test
            if audio_digests[clip] in train_clips
        }
    return [" = ".join(map(corpus.format_location, pair)) for pair in sorted(pairs)]
