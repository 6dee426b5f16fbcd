"""The state of one teaching game. The field names of its classes are keys of game.json."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from yeanay.listening.event import Event
from yeanay.studio import script
from yeanay.studio.script import NamingTrial, NeutralTrial


@dataclass(frozen=True)
class Guess:
    """The model's prediction for a response, made before it learns from that response."""

    label: str
    score: float
    untaught: str  # the baseline's label: that of the model without this speaker's adaptation
    phrase: str | None = None
    speaker: str | None = None


@dataclass(frozen=True)
class Game:
    """A list of trials, and the progress through it."""

    language: str
    trials: tuple[NamingTrial | NeutralTrial, ...]
    guesses: tuple[Guess, ...] = ()  # one for each finished trial
    repeats: int = 0  # count of responses that the player withdrew after the guess
    tone_alone: bool = False  # every response is "na", so only prosody is used

    def __post_init__(self) -> None:
        script.validate_language(self.language)

    @staticmethod
    def from_json(stored: Any) -> "Game":
        trials = tuple(
            (NamingTrial if "named" in trial else NeutralTrial)(**trial)
            for trial in stored["trials"]
        )
        guesses = tuple(Guess(**guess) for guess in stored["guesses"])
        return Game(**stored | {"trials": trials, "guesses": guesses})

    @property
    def is_finished(self) -> bool:
        return len(self.guesses) >= len(self.trials)

    def remove_speaker(self, name: str) -> "Game":
        """Returns a copy without `name` in the guesses that identified the player as `name`."""
        guesses = (
            replace(guess, speaker=None) if guess.speaker == name else guess
            for guess in self.guesses
        )
        return replace(self, guesses=tuple(guesses))

    def select_label(self, event: Event) -> str:
        """Returns the most probable label for `event` among those of this game's trials."""
        labels = sorted({trial.label for trial in self.trials})
        return max(labels, key=lambda label: event.probabilities.get(label, 0))

    def to_view(self) -> dict[str, object]:
        """Returns the JSON object that the page displays."""
        pairs = list(zip(self.guesses, self.trials, strict=False))
        return asdict(self) | {
            "trials": [trial.to_view(self.language) for trial in self.trials],
            "hits": sum(guess.label == trial.label for guess, trial in pairs),
            "baseline_hits": sum(guess.untaught == trial.label for guess, trial in pairs),
        }
