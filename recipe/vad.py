"""Trains the voice activity detector (VAD)."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import nn

from recipe.export import export_vad
from recipe.network import ConvNet, compute_inputs
from recipe.non_speech import NonSpeechSampler
from recipe.optimiser import train_network
from recipe.recordings import Recording
from recipe.scenes import Scene, SceneSampler
from recipe.whispers import synthesize_whispers
from yeanay.audio import Samples
from yeanay.training.tensors import Tensors

STRIDE = 2
LAYER_SHAPES = ((64, 2, 1), (64, 3, 1), (64, 3, 2), (64, 3, 4), (64, 3, 8), (64, 3, 16), (64, 2, 1))
# Each output's lookahead in 20 ms VAD frames, which must match the core's VAD. The first output
# sets an utterance's boundaries, the second verifies that it was speech, and the third detects
# foreground speech over background speech. The fourth detects an endpoint: no audible speech in the
# last ENDPOINT_LABEL_FRAMES of 10 ms.
LOOKAHEAD_FRAMES = (3, 13, 8, 0)
ENDPOINT_LABEL_FRAMES = 35
HEADROOM_DB = 35
_ENDPOINT_LOSS_WEIGHT = 0.7
FINE_TUNING_CORPORA = (
    *("bank-calls", "speech-commands-30", "librispeech-125", "common-voice-en-transcribed"),
    *("speechocean", "children", "an4", "cremad", "emodb", "banglaser", "mesd", "audio-mnist"),
)
# Simulating a scene costs more than training on it, so each is used about three times.
_BATCH_SIZE, _NEW_SCENES_PER_STEP, _REPLAY_BUFFER_SIZE = 16, 6, 2000


def _compute_targets(scene: Scene) -> torch.Tensor:
    """Returns the targets of (VAD frames, outputs), which are NaN where unknown."""

    def has_recent_speech(frame_count: int) -> NDArray[np.bool_]:
        origin = (frame_count - 1) // 2  # makes the window causal
        recent = ndimage.maximum_filter1d(
            scene.audible, frame_count, mode="constant", origin=origin
        )
        return np.asarray(recent)

    # Long after speech no utterance is open, so the endpoint output is unused.
    endpoint = np.where(
        has_recent_speech(2 * ENDPOINT_LABEL_FRAMES),
        ~has_recent_speech(ENDPOINT_LABEL_FRAMES),
        np.nan,
    )
    foreground = scene.speech * np.nan if scene.foreground is None else scene.foreground
    masks = np.stack([scene.speech, scene.speech, foreground, endpoint])
    rows = torch.from_numpy(masks[:, 1::STRIDE]).float()
    delayed = [
        nn.functional.pad(row, (lag, -lag)) for row, lag in zip(rows, LOOKAHEAD_FRAMES, strict=True)
    ]
    return torch.stack(delayed, dim=1)


def _compute_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    is_labelled = ~targets.isnan()
    return nn.functional.binary_cross_entropy_with_logits(logits[is_labelled], targets[is_labelled])


@torch.no_grad()
def _load_tensors(tensors: Tensors, network: ConvNet, head: nn.Linear) -> None:
    """Inverts `export_vad`. An output that `tensors` lacks keeps its random weights."""
    for index, layer in enumerate(cast(Sequence[nn.Linear], network.layers)):
        weights = tensors[f"gate.{index}.weights"] * tensors[f"gate.{index}.scales"]
        layer.weight.copy_(torch.tensor(weights).flatten(0, 1).T)
        layer.bias.copy_(torch.tensor(tensors[f"gate.{index}.bias"]))
    output_count = len(tensors["gate.head.bias"])
    head.weight[:output_count] = torch.tensor(tensors["gate.head.weights"]).T
    head.bias[:output_count] = torch.tensor(tensors["gate.head.bias"])


def train_vad(
    sample_scene: SceneSampler,
    step_count: int,
    checkpoint: Path,
    initial_tensors: Tensors | None = None,
) -> tuple[ConvNet, nn.Linear]:
    """Returns the network, and the linear layer that maps its last layer to logits.

    With `initial_tensors`, it fine-tunes their VAD at half the learning rate.
    """
    torch.manual_seed(0)
    network = ConvNet(STRIDE, LAYER_SHAPES)
    head = nn.Linear(LAYER_SHAPES[-1][0], len(LOOKAHEAD_FRAMES))
    if initial_tensors:
        _load_tensors(initial_tensors, network, head)
    rng = np.random.default_rng(0)
    replay_buffer: list[tuple[torch.Tensor, torch.Tensor]] = []

    def sample_example() -> tuple[torch.Tensor, torch.Tensor]:
        scene = sample_scene()
        return torch.from_numpy(compute_inputs(scene.samples, HEADROOM_DB)), _compute_targets(scene)

    def compute_losses(_: int) -> dict[str, torch.Tensor]:
        replay_buffer[:] = [sample_example() for _ in range(_NEW_SCENES_PER_STEP)] + replay_buffer[
            :_REPLAY_BUFFER_SIZE
        ]
        indices = [
            *range(_NEW_SCENES_PER_STEP),
            *rng.integers(len(replay_buffer), size=_BATCH_SIZE - _NEW_SCENES_PER_STEP),
        ]
        inputs, targets = map(
            torch.stack, zip(*(replay_buffer[index] for index in indices), strict=True)
        )
        logits = head(network(inputs, dropout=0.03)[-1])
        return {
            "speech": _compute_loss(logits[..., :-1], targets[..., :-1]),
            "endpoint": _ENDPOINT_LOSS_WEIGHT * _compute_loss(logits[..., -1], targets[..., -1]),
        }

    learning_rate = 2e-3 if initial_tensors else 4e-3
    train_network(network, head, compute_losses, step_count, learning_rate, checkpoint)
    return network, head


def fine_tune_vad(
    pretrained: Tensors,
    load_corpus: Callable[[str], list[Recording]],
    build_non_speech: Callable[[list[Recording]], NonSpeechSampler],
    room_responses: Sequence[Samples],
    step_count: int,
    checkpoint: Path,
) -> Tensors:
    """Continues the training with conversation, synthetic whispers and measured rooms."""
    recordings = [recording for name in FINE_TUNING_CORPORA for recording in load_corpus(name)]
    speech = [recording for recording in recordings if not recording.metadata.held_out]
    texts = [each.metadata.text[:60] for each in speech if each.corpus == "bank-calls"]
    recordings += synthesize_whispers(texts[::60])
    scenes = SceneSampler(recordings, build_non_speech(speech[::5]), room_responses)
    return export_vad(*train_vad(scenes, step_count, checkpoint, pretrained))
