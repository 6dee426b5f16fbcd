"""The training stages. Each depends only on the previous one's result, so any can resume."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from yeanay._core import MAX_CONTEXTS, PHONE_STATES, Error, with_deltas
from yeanay.asr.acoustic_model import Acoustics, FrontEnd
from yeanay.asr.gaussians import Gaussians, compute_moments
from yeanay.asr.head import BATCH_SIZE, Head
from yeanay.asr.hmm import UNALIGNED_MESSAGE, Hmms
from yeanay.asr.presets import Recipe
from yeanay.asr.transforms import FmllrEstimator, apply_affine, estimate_lda, estimate_mllt
from yeanay.asr.tree import PHONE, SILENCE, Tree, assign_context_ids, build_tree
from yeanay.asr.types import Doubles, Ints, Occupancies, Rows, sum_by
from yeanay.asr.utterances import Report, Speaker, Utterance
from yeanay.base.parallel import map_in_threads
from yeanay.base.progress import track_progress

_INITIAL_SELF_LOOP = 0.7
_SILENCE_QUANTILE = 0.2  # the quietest frames initialise silence
_MIN_GAUSSIAN_FRAMES, _MIN_STATE_FRAMES = 20, 50
_LDA_DIM = 40
_HEAD_LEARNING_RATE = 2e-3
_PRETRAINING_FRACTION = 0.5  # of the head's steps, before held-out speakers are added
_STEP_RANGE = (300, 40_000)


class Trainer:
    """Holds the models so far, and each utterance's features and alignment under them."""

    def __init__(
        self,
        acoustics: Acoustics,
        recipe: Recipe,
        seed: int,
        report: Report,
        initial_head: Head | None,
    ) -> None:
        """`initial_head` initialises the head's hidden layers, and must use the same embeddings."""
        self.acoustics, self._initial_head = acoustics, initial_head
        self.log_likelihoods: list[float] = []  # per frame, at each alignment
        self._recipe, self._seed, self._report = recipe, seed, report
        self._speakers: Sequence[Speaker] = ()
        self._unadapted: dict[Utterance, Rows] = {}
        self._features: dict[Utterance, Rows] = {}
        self._occupancies: dict[Utterance, Occupancies] = {}
        self._transforms: dict[Speaker, Doubles] = {}
        self._reported_clips: set[int] = set()
        self._has_held_out = False  # if so, they are added in the last stage

    def run(self, stage: str, speakers: Sequence[Speaker]) -> None:
        """Runs one of the recipe's stages, or "all speakers", which adds the held-out speakers."""
        is_adaptive = stage == "sat" or self.acoustics.unadapted
        is_last = stage == "all speakers"
        self._speakers = [
            speaker
            for speaker in speakers
            if (is_adaptive or not speaker.is_perturbed) and (is_last or not speaker.held_out)
        ]
        self._has_held_out = any(speaker.held_out for speaker in speakers)
        self._transforms, self._occupancies = {}, {}
        self._compute_features()
        getattr(self, "_train_" + stage.replace(" ", "_"))()

    def _train_monophones(self) -> None:
        max_size = min(self._recipe.gaussians, 5)
        self._fit([1, 1, 1, 1, 1, 2, 2, 3, 4, max_size, max_size], realign_every=1)

    def _train_triphones(self) -> None:
        self._tie(self._collect_triphone_states())
        self._fit(
            [1, 2, 4, 4] if self._has_later_stage("triphones") else self._make_mixup_schedule()
        )

    def _train_lda(self) -> None:
        triphones = self._collect_triphone_states()
        spliced_frames = (
            (utterance.frames.splice(), occupancies)
            for utterance, occupancies in self._occupancies.items()
        )
        self._project(projection := estimate_lda(spliced_frames, len(self._hmms.stays), _LDA_DIM))
        self._tie(triphones)
        for sizes in ([1, 2], [2, 4], [4, 4]):
            self._fit(sizes)
            self._hmms, matrix = estimate_mllt(self._hmms, map(self._iter_aligned, self._speakers))
            self._project(projection := matrix @ projection)
        self._fit([6, 8, 8, 8] if self._has_later_stage("lda") else self._make_mixup_schedule()[3:])

    def _train_sat(self) -> None:
        self.acoustics = replace(self.acoustics, unadapted=self._hmms)
        self._align(self._hmms)
        self._adapt(self._hmms)
        self._tie(self._collect_triphone_states())
        for sizes in ([1, 2], [2, 4]):
            self._fit(sizes)
            self._adapt(self._hmms)
        self._fit(self._make_mixup_schedule()[3:])

    def _train_network(self) -> None:
        self._adapt_all_passes()
        self._train_head(_PRETRAINING_FRACTION if self._has_held_out else 1)

    def _train_all_speakers(self) -> None:
        if unadapted := self.acoustics.unadapted:
            self._align(unadapted)
            for _ in range(2):
                statistics = unadapted.accumulate_statistics(self._iter_aligned(*self._speakers))
                unadapted = unadapted.reestimate(statistics, self._recipe.smoothing)
            self.acoustics = replace(self.acoustics, unadapted=unadapted)
        self._adapt_all_passes()
        self._fit([0] * 4)
        if self.acoustics.head:
            self._train_head(1 - _PRETRAINING_FRACTION)

    @property
    def _hmms(self) -> Hmms:
        return self.acoustics.hmms

    @_hmms.setter
    def _hmms(self, hmms: Hmms) -> None:
        self.acoustics = replace(self.acoustics, hmms=hmms)

    def _has_later_stage(self, stage: str) -> bool:
        return self._recipe.stages[-1] != stage

    def _make_mixup_schedule(self) -> list[int]:
        max_size = self._recipe.gaussians
        return [min(size, max_size) for size in (1, 2, 2, 4, 8, 8, max_size, max_size, max_size)]

    def _compute_features(self) -> None:
        self._unadapted = {
            utterance: self.acoustics.compute_features(utterance.frames).rows
            for speaker in self._speakers
            for utterance in speaker.utterances
        }
        self._transform_features()

    def _transform_features(self) -> None:
        self._features = {
            utterance: apply_affine(self._unadapted[utterance], self._transforms.get(speaker))
            for speaker in self._speakers
            for utterance in speaker.utterances
        }

    def _project(self, projection: Doubles) -> None:
        self.acoustics = replace(self.acoustics, projection=projection)
        self._compute_features()

    def _iter_aligned(self, *speakers: Speaker) -> Iterator[tuple[Rows, Occupancies]]:
        return (
            (self._features[utterance], self._occupancies[utterance])
            for speaker in speakers
            for utterance in speaker.utterances
        )

    def _align(self, hmms: Hmms, best_only: bool = False) -> None:
        """An utterance without a path gets no occupancies, and so adds nothing to the
        statistics.
        """
        method = hmms.run_viterbi if best_only else hmms.run_forward_backward

        def align(speaker: Speaker) -> list[tuple[float, Occupancies]]:
            return [
                method(hmms.build_graph(utterance.words), self._features[utterance])
                for utterance in speaker.utterances
            ]

        results = chain.from_iterable(map_in_threads(align, self._speakers))
        total, frame_count = 0.0, 0
        for utterance, (log_likelihood, occupancies) in zip(self._features, results, strict=True):
            self._occupancies[utterance] = occupancies
            if len(occupancies):
                total, frame_count = (
                    total + log_likelihood,
                    frame_count + len(utterance.frames.rows),
                )
        if not frame_count:
            raise Error(f"every utterance {UNALIGNED_MESSAGE}")
        for utterance in (
            utterance
            for speaker in self._speakers
            if not speaker.is_perturbed
            for utterance in speaker.utterances
        ):
            if (
                not len(self._occupancies[utterance])
                and utterance.index not in self._reported_clips
            ):
                self._reported_clips.add(utterance.index)
                self._report(f"skipped {utterance.name}: {UNALIGNED_MESSAGE}")
        self.log_likelihoods.append(total / frame_count)

    def _fit(self, sizes: Sequence[int], realign_every: int | None = None) -> None:
        """Runs one pass per entry of `sizes`, splitting towards that size before all but the
        first.
        """
        state_frames = None
        for pass_index, size in enumerate(track_progress(sizes, "Re-estimating")):
            if state_frames is not None:
                size_factors = (
                    state_frames / state_frames[PHONE_STATES:].mean()
                ) ** self._recipe.by_occupancy
                target_sizes = np.minimum(
                    np.round(size * size_factors), state_frames // _MIN_GAUSSIAN_FRAMES
                )
                self._hmms = replace(
                    self._hmms, gaussians=self._hmms.gaussians.split(target_sizes.astype(int))
                )
            if pass_index % (realign_every or self._recipe.realign_every) == 0:
                self._align(self._hmms)
            statistics = self._hmms.accumulate_statistics(self._iter_aligned(*self._speakers))
            self._hmms = self._hmms.reestimate(statistics, self._recipe.smoothing)
            state_frames = statistics.frames + 1e-3

    def _adapt(self, hmms: Hmms) -> None:
        """Estimates each speaker's fMLLR transform from the current alignments and `hmms`."""
        adapter = FmllrEstimator(hmms.gaussians)

        def estimate(speaker: Speaker) -> Doubles:
            aligned = [
                (self._unadapted[utterance], self._occupancies[utterance])
                for utterance in speaker.utterances
            ]
            return adapter.estimate(aligned, self._transforms.get(speaker))

        transforms = list(map_in_threads(estimate, self._speakers))
        self._transforms = dict(zip(self._speakers, transforms, strict=True))
        self._transform_features()

    def _adapt_all_passes(self) -> None:
        """Adapts every speaker with the same passes as decoding does."""
        for hmms, _ in self.acoustics.adapters:
            self._align(hmms, best_only=True)
            self._adapt(hmms)

    def _collect_triphone_states(self) -> tuple[Ints, Ints, Ints]:
        """Returns the phones' context IDs, the observed triphone states, and each frame's state."""
        hmms, phone_count = self._hmms, len(self.acoustics.phones) + 1
        if not len(hmms.tree.links):
            phone_ids = [
                phone
                for utterance in self._features
                for word in utterance.words
                for phone in word[0][0]
            ]
            contexts = assign_context_ids(np.bincount(phone_ids, minlength=phone_count))
            hmms = replace(hmms, tree=Tree.make_monophone(phone_count, contexts))
        self._align(hmms, best_only=True)
        paths = [
            hmms.build_graph(utterance.words).nodes[occupancies["node"]]
            for utterance, occupancies in self._occupancies.items()
        ]
        nodes = np.concatenate(paths)
        columns = [nodes["triphone"][name] for name in ("left", "right", "place", "phone")]
        shape = (MAX_CONTEXTS, MAX_CONTEXTS, 4, phone_count, PHONE_STATES)
        codes = np.ravel_multi_index((*columns, nodes["position"]), shape)
        triphone_states, frame_states = np.unique(codes, return_inverse=True)
        return (
            hmms.tree.contexts,
            np.transpose(np.unravel_index(triphone_states, shape)),
            frame_states,
        )

    def _tie(self, triphones: tuple[Ints, Ints, Ints]) -> None:
        """Builds a decision tree, and initialises each tied state with one Gaussian."""
        contexts, triphone_states, frame_states = triphones
        utterance_rows = [
            self._features[utterance][occupancies["frame"]]
            for utterance, occupancies in self._occupancies.items()
        ]
        rows = np.concatenate(utterance_rows)
        sums = np.c_[
            sum_by(frame_states, rows, len(triphone_states)),
            sum_by(frame_states, rows**2, len(triphone_states)),
            np.bincount(frame_states),
        ].astype(np.float64)
        copy_count = len(self._speakers) / sum(
            not speaker.is_perturbed for speaker in self._speakers
        )
        speech_frames = sums[triphone_states[:, PHONE] != SILENCE, -1].sum() / copy_count
        state_count = len(contexts) * PHONE_STATES + round(
            self._recipe.state_growth * speech_frames**0.5
        )
        tree, tied = build_tree(
            contexts, triphone_states, sums, state_count, _MIN_STATE_FRAMES * copy_count
        )
        gaussians = Gaussians.from_moments(sum_by(tied, sums, tree.states))
        self._hmms = Hmms(tree, np.full(tree.states, _INITIAL_SELF_LOOP), gaussians)

    def _train_head(self, step_fraction: float) -> None:
        self._align(self._hmms, best_only=True)
        rng = np.random.default_rng([self._seed, len(self._speakers)])
        aligned = {
            utterance: occupancies
            for utterance, occupancies in self._occupancies.items()
            if len(occupancies)
        }
        inputs = [(self._features[utterance], utterance.frames.embeddings) for utterance in aligned]
        states = [occupancies["state"] for occupancies in aligned.values()]
        widths = [array.shape[1] for array in inputs[0]]
        if not (head := self.acoustics.head):
            head = Head.initialize(widths[0], widths[1], len(self._hmms.stays), rng)
            head = (
                head.transfer_layers(self._initial_head, widths[1]) if self._initial_head else head
            )
        step_count = np.clip(self._recipe.epochs * sum(map(len, states)) / BATCH_SIZE, *_STEP_RANGE)
        head = head.train(
            inputs, states, int(step_fraction * step_count) + 1, _HEAD_LEARNING_RATE, rng
        )
        self.acoustics = replace(self.acoustics, head=head)


def initialize_flat_start(
    phones: list[str], front_end: FrontEnd, speakers: Sequence[Speaker]
) -> Acoustics:
    """Initialises every phone with the global Gaussian, and silence from the quietest frames."""
    tree = Tree.make_monophone(len(phones) + 1)
    global_sums, silence_sums = np.zeros(()), np.zeros(())
    for utterance in (
        utterance
        for speaker in speakers
        if not (speaker.is_perturbed or speaker.held_out)
        for utterance in speaker.utterances
    ):
        rows = with_deltas(utterance.frames.rows)
        global_sums = global_sums + compute_moments(rows)
        silence_sums = silence_sums + compute_moments(
            rows[rows[:, 0] <= np.quantile(rows[:, 0], _SILENCE_QUANTILE)]
        )
    sums = np.repeat(
        [silence_sums, global_sums], [PHONE_STATES, tree.states - PHONE_STATES], axis=0
    )
    hmms = Hmms(tree, np.full(tree.states, _INITIAL_SELF_LOOP), Gaussians.from_moments(sums))
    return Acoustics(phones, front_end, hmms)
