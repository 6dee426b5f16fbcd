"""The recipe's stages. Each caches its result in the work directory, and runs only once.

Cache files and checkpoints are named after the prefix of their tensors in the model file: "words"
is the acoustic model, "gate" the VAD, and "speller" the G2P.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from recipe import (
    acoustic_examples,
    acoustic_model,
    backgrounds,
    encoder,
    export,
    g2p,
    readout,
    recogniser,
    settings,
    sources,
    vad,
)
from recipe.channel_model.fitting import refit_channel_model
from recipe.corpora import load_corpus
from recipe.decision.fitting import refit_decision
from recipe.fine_tuning import projection
from recipe.fine_tuning import stage as fine_tuning
from recipe.fine_tuning.examples import CORPORA as FINE_TUNING_CORPORA
from recipe.non_speech import NonSpeechSampler
from recipe.recordings import Recording
from recipe.scenes import SceneSampler
from recipe.teacher import Teacher, TeacherOutput
from recipe.word_graph.building import build_graph_tensors
from yeanay.asr import Recogniser
from yeanay.base.files import replace_atomically
from yeanay.listening.model import Model
from yeanay.training import default_preset
from yeanay.training.tensors import Tensors, assemble


@dataclass(frozen=True)
class TrainingSchedule:
    labeller_steps: int = 2000
    acoustic_model_steps: int = 12000
    fine_tuning_steps: int = 4400
    projection_steps: int = 2000
    vad_steps: int = 11000
    vad_fine_tuning_steps: int = 5500
    g2p_steps: int = 6000
    encoder_steps: int = 8000
    recogniser_epochs: float = 3.5


class Stages:
    def __init__(self, directories: sources.Directories, schedule: TrainingSchedule) -> None:
        self._directories, self._schedule = directories, schedule
        self._work_directory = directories.work
        self._load_corpus = partial(load_corpus, directories=directories)

    def _load_or_compute(self, name: str, compute: Callable[[], Tensors]) -> Tensors:
        path = self._work_directory / f"{name}.npz"
        if not path.exists():
            tensors = compute()
            with replace_atomically(path) as temporary:
                np.savez(temporary, allow_pickle=False, **tensors)
        return dict(np.load(path))

    def _load_recordings(self, corpora: Iterable[str]) -> list[Recording]:
        return [recording for name in corpora for recording in self._load_corpus(name)]

    @cached_property
    def _teacher(self) -> Teacher:
        recorded = [name for name in acoustic_examples.CORPORA if name in sources.CORPUS_LISTERS]
        subset = [recording for name in recorded for recording in self._load_corpus(name)[::60]]
        return Teacher(subset, self._work_directory)

    def _compute_targets(self, corpora: Iterable[str]) -> list[TeacherOutput]:
        return [
            output
            for name in corpora
            for output in self._teacher.compute_targets(self._load_corpus(name))
        ]

    def _load_non_speech(self) -> NonSpeechSampler:
        recordings = self._load_recordings(sources.CORPUS_LISTERS)
        speech = [recording for recording in recordings if not recording.metadata.held_out]
        return backgrounds.load_non_speech(speech[::5], self._directories)

    def pretrain_acoustic_model(self) -> Tensors:
        def train() -> Tensors:
            examples = acoustic_examples.build_examples(
                self._compute_targets(acoustic_examples.CORPORA),
                self._schedule.labeller_steps,
                self._work_directory,
            )
            network = acoustic_model.train_acoustic_model(
                examples,
                self._load_non_speech(),
                self._schedule.acoustic_model_steps,
                self._work_directory / "words.pt",
            )
            return export.export_acoustic_model(network)

        return self._load_or_compute("words", train)

    def fine_tune_acoustic_model(self) -> Tensors:
        def train() -> Tensors:
            pretrained = self.pretrain_acoustic_model()
            return fine_tuning.run_fine_tuning(
                pretrained,
                fine_tuning.build_sampler(pretrained, self._directories),
                self._schedule.fine_tuning_steps,
                self._work_directory / "words-fine-tuned.pt",
            )

        return self._load_or_compute("words-fine-tuned", train)

    def train_acoustic_model(self) -> Tensors:
        tensors = self.fine_tune_acoustic_model()

        def fit() -> Tensors:
            dataset = projection.build_dataset(
                tensors,
                self._load_corpus,
                projection.CLIP_COUNTS,
                backgrounds.load_noises(self._directories),
                backgrounds.load_rooms(self._directories),
            )
            return projection.fit_projection(dataset, self._schedule.projection_steps)

        return tensors | self._load_or_compute("words-projection", fit)

    def pretrain_vad(self) -> Tensors:
        def train() -> Tensors:
            recordings = self._load_recordings(sources.CORPUS_LISTERS)
            scenes = SceneSampler(recordings, self._load_non_speech())
            checkpoint = self._work_directory / "gate.pt"
            return export.export_vad(*vad.train_vad(scenes, self._schedule.vad_steps, checkpoint))

        return self._load_or_compute("gate", train)

    def train_vad(self) -> Tensors:
        def train() -> Tensors:
            return vad.fine_tune_vad(
                self.pretrain_vad(),
                self._load_corpus,
                partial(backgrounds.load_non_speech, directories=self._directories),
                backgrounds.load_rooms(self._directories),
                self._schedule.vad_fine_tuning_steps,
                self._work_directory / "gate-fine-tuned.pt",
            )

        return self._load_or_compute("gate-fine-tuned", train)

    def train_g2p(self) -> Tensors:
        def train() -> Tensors:
            recordings = self._load_recordings(("librispeech", "common-voice-en", "children"))
            counts = g2p.count_words(recording.metadata.text for recording in recordings)
            checkpoint = self._work_directory / "speller.pt"
            network = g2p.train_g2p(counts, self._schedule.g2p_steps, checkpoint)
            return export.export_blocks("speller", network, quantized=False)

        return self._load_or_compute("speller", train)

    def train_encoder(self) -> Tensors:
        def train() -> Tensors:
            outputs = self._compute_targets(encoder.CORPUS_WEIGHTS)
            for name in sources.EMOTION_CORPORA:
                for speed in encoder.SPEEDS:
                    perturbed = encoder.perturb_speed(self._load_corpus(name), speed)
                    outputs += self._teacher.compute_targets(perturbed)
            network = encoder.train_encoder(
                encoder.build_examples(outputs),
                backgrounds.load_noises(self._directories),
                self._schedule.encoder_steps,
                self._work_directory / "encoder.pt",
            )
            return export.export_encoder(network)

        return self._load_or_compute("encoder", train)

    def train_prosody_classifier(self) -> Tensors:
        """Returns the VAD, encoder and reservoir, and the readout fitted to their output."""
        frozen_tensors = self.train_vad() | settings.build_vad_tensors() | self.train_encoder()
        frozen_tensors |= default_preset.generate_reservoir(frozen_tensors, seed=0)

        def fit() -> Tensors:
            noises = sources.load_training_noises(self._directories.data)
            recordings = self._load_recordings(sources.PROSODY_CORPORA)
            embeddings = readout.extract_embeddings(frozen_tensors, recordings, noises)
            return readout.fit_readout(list(embeddings))

        return frozen_tensors | self._load_or_compute("readout", fit)

    def build_model(self) -> Model:
        tensors = self.train_prosody_classifier() | self.train_acoustic_model() | self.train_g2p()
        tensors |= self._load_or_compute(
            "graph", lambda: build_graph_tensors(self._directories.sources)
        )
        model = refit_channel_model(assemble_bundled_model(tensors), self._directories)
        return refit_decision(model, self._directories)

    def train_recogniser(self) -> Recogniser:
        checkpoint = self._work_directory / "recogniser.partial"
        epochs = self._schedule.recogniser_epochs
        return recogniser.train_recogniser(self._load_corpus, epochs, checkpoint)


def assemble_bundled_model(tensors: Tensors) -> Model:
    """Combines the trained `tensors` with the thresholds, the phrases and the list of corpora."""

    def list_splits(corpora: Iterable[str]) -> list[str]:
        return [
            f"{name}/train" if name in sources.READ_SPEECH_CORPORA else name for name in corpora
        ]

    return assemble(
        "default",
        readout.LABELS,
        settings.THRESHOLD,
        tensors | settings.build_prosody_tensors(readout.LABELS) | settings.build_keyword_tensors(),
        trained_on={
            "gate": list_splits(dict.fromkeys([*sources.CORPUS_LISTERS, *vad.FINE_TUNING_CORPORA])),
            "tone": list_splits(encoder.CORPUS_WEIGHTS),
            "words": list_splits(dict.fromkeys(acoustic_examples.CORPORA + FINE_TUNING_CORPORA)),
        },
        **settings.build_keyword_settings(),
    )
