"""Training settings for the recogniser."""

from dataclasses import dataclass, replace

from yeanay._core import Error
from yeanay.asr.frontend import HOP_MS


@dataclass(frozen=True)
class Recipe:
    """Settings for `train`. `PRESETS` holds the two built-in ones.

    Attributes:
        stages: The stages to run, from "monophones", "triphones", "lda", "sat" and "network".
        gaussians: The final number of Gaussians per state.
        by_occupancy: A state's number of Gaussians is proportional to this power of its frame
            count.
        smoothing: The weight, in frames, of the state's pooled variance in each Gaussian's.
        realign_every: The number of passes between alignments; 1 is standard Baum-Welch.
        hop_ms: The frame shift in milliseconds. None chooses it from the speaking rate.
        by_speaker: Whether to use VTLN and per-speaker, rather than per-utterance, cepstral means.
        encoder: Whether the head also receives embeddings from the bundled acoustic model.
        speeds: Speed perturbation factors, used from the stage "sat" on.
        state_growth: The number of tree splits, divided by the square root of the speech frames.
        epochs: The number of training epochs of the head.
        learn_variants: Whether to estimate pronunciation probabilities.
        from_bundled: Whether the encoder, head and bigram are initialised from the bundled ones.
    """

    stages: tuple[str, ...]
    gaussians: int
    by_occupancy: float = 0
    smoothing: float = 0
    realign_every: int = 1
    hop_ms: float | None = None
    by_speaker: bool = False
    encoder: bool = False
    speeds: tuple[float, ...] = ()
    state_growth: float = 0.6
    epochs: float = 3
    learn_variants: bool = False
    from_bundled: bool = False

    def until(self, stage: str) -> "Recipe":
        """Truncates the list of stages.

        Args:
            stage: The last stage to run.

        Returns:
            A copy that stops after `stage`.

        Raises:
            Error: If `stage` is not in `stages`.
        """
        if stage not in self.stages:
            raise Error(f"stage must be one of {', '.join(self.stages)}, got {stage!r}")
        return replace(self, stages=self.stages[: self.stages.index(stage) + 1])


PRESETS = {
    "paper": Recipe(("monophones", "triphones"), gaussians=5, hop_ms=HOP_MS, state_growth=0.5),
    "default": Recipe(
        ("monophones", "triphones", "lda", "sat", "network"),
        gaussians=12,
        by_occupancy=0.2,
        smoothing=100,
        realign_every=2,
        by_speaker=True,
        encoder=True,
        speeds=(0.9, 1.1),
        learn_variants=True,
        from_bundled=True,
        epochs=1,
    ),
}


def get_preset(preset: str | Recipe) -> Recipe:
    if isinstance(preset, Recipe):
        return preset
    if not isinstance(preset, str) or preset not in PRESETS:
        raise Error(f"preset must be 'default' or 'paper', got {preset!r}")
    return PRESETS[preset]
