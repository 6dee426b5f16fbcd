"""The speakers who share the studio's model, their games, and the current player."""

from dataclasses import asdict, replace
from typing import Any

from yeanay._core import Error
from yeanay.audio import Samples
from yeanay.listening.enrollment import (
    count_lessons_by_speaker,
    has_acoustic_model,
    resolve_speaker_names,
)
from yeanay.listening.event import Event
from yeanay.listening.labeled_clips import are_names_equivalent, resolve_name, validate_speaker_name
from yeanay.listening.model import Model, load
from yeanay.studio import phrase_editor, script, storage
from yeanay.studio.game import Game, Guess
from yeanay.studio.model_store import ModelStore, strip_phones

Games = dict[str | None, Game | None]  # by speaker; the key None is for play without a profile
_DEFAULT_LANGUAGE = "en"


class SpeakerRegistry:
    """Saves game.json, beside the model of `store`, at every change, and resumes from it.

    Adding a speaker creates only a profile. Their first adaptation example enrolls them in the
    model.
    """

    def __init__(self, store: ModelStore) -> None:
        self.store, self._path = store, store.path.with_name("game.json")
        self._games: Games = {}
        self._selected_speaker: str | None = None
        self._pending_response: tuple[Event, Guess] | None = None  # classified, not yet accepted
        if self._path.exists():
            self._games, self._selected_speaker = storage.read_json(self._path, _parse_games)

    @property
    def speakers(self) -> list[str]:
        """The names that have a profile or are enrolled in the model."""
        profiles = list(filter(None, self._games))
        enrolled = self.store.model.speakers
        return profiles + [
            name for name in enrolled if resolve_name(name, profiles) not in profiles
        ]

    @property
    def player(self) -> str | None:
        """The selected speaker, else the first one, else None."""
        speakers, selected = self.speakers, self._selected_speaker
        return selected if selected in speakers else next(iter(speakers), None)

    @property
    def game(self) -> Game | None:
        """The player's game."""
        return self._games.get(self.player)

    def to_view(self) -> dict[str, object]:
        """Returns the state that the page displays (see page/state.js)."""
        model = self.store.model
        counts = count_lessons_by_speaker(model)
        return {
            "labels": model.labels,
            "lessons": model.lessons,
            "is_saved": self.store.path.exists(),
            "has_acoustic_model": has_acoustic_model(model),
            "transcriber": model.transcriber and model.transcriber.name,
            "phrases": model.phrases,
            "speakers": [
                {"name": name, "lessons": counts.get(resolve_name(name, counts), 0)}
                for name in self.speakers
            ],
            "player": self.player,
            "game": self.game and self.game.to_view(),
        }

    def add_speaker(self, name: str) -> None:
        """Creates a profile and selects it."""
        name = resolve_name(validate_speaker_name(" ".join(name.split())), self.speakers)
        if name in self.speakers:
            raise Error(f"{name} already has a profile")
        resolve_speaker_names(self.store.model, [*self.speakers, name])
        self._save_state(self._games | {name: None}, name)
        self._pending_response = None

    def select_speaker(self, name: str) -> None:
        self._save_state(self._games, self.require_speaker(name))
        self._pending_response = None

    def require_speaker(self, name: str) -> str:
        """Returns the spelling of `name` in `speakers`, or raises `Error` if it has none."""
        speakers = self.speakers
        if not isinstance(name, str) or (spelling := resolve_name(name, speakers)) not in speakers:
            raise Error(f"there is no profile named {name!r:.80}")
        return spelling

    def remove_speaker(self, name: str) -> None:
        """Removes the speaker's enrollment and game, and their name from other games."""
        self.require_speaker(name)
        enrolled, games = self.store.model.speakers, self._games
        spellings = [
            other for other in self.speakers + enrolled if are_names_equivalent(name, other)
        ]
        if set(spellings) & set(enrolled):
            self.store.remove_speaker(name)
        for spelling in spellings:
            games = {
                player: game and game.remove_speaker(spelling)
                for player, game in games.items()
                if player != spelling
            }
        selected = self._selected_speaker
        self._save_state(games, None if selected in spellings else selected)
        self._pending_response = None

    def delete_all(self) -> None:
        """Deletes the model file and every profile and game."""
        storage.delete_file(self._path)
        self.store.delete_model()
        self._games, self._selected_speaker, self._pending_response = {}, None, None

    def start_game(self, language: str, is_prosody_only: bool) -> None:
        """Replaces the player's game with a new one."""
        has_neutral_label = "neutral" in self.store.model.labels
        trials = script.generate_game_trials(has_neutral_label, is_prosody_only)
        self._save_game(Game(language, tuple(trials), tone_alone=is_prosody_only))
        self._pending_response = None
        self._sync_phrase_language(_DEFAULT_LANGUAGE)

    def set_language(self, language: str) -> None:
        """Changes the language of the player's game, if there is one."""
        if game := self.game:
            self._save_game(replace(game, language=language))
            self._sync_phrase_language(game.language)

    def configure_for_game(self, model: Model) -> Model:
        """Returns `model`, without its phrases and transcriber if the game uses only prosody."""
        if self._require_active_game().tone_alone:
            return model.with_phrases({}).with_transcriber(None)
        return model

    def classify_response(self, event: Event, samples: Samples, sample_rate: int) -> Guess:
        """Predicts the label of `event` without using the trial's label or adapting the model.

        `samples` are the event's audio. A response that is still pending counts as repeated.
        """
        game = self._require_active_game()
        if self._pending_response:
            self._save_game(replace(game, repeats=game.repeats + 1))
        baseline = self.configure_for_game(self.store.build_baseline(self.player))
        try:
            baseline_event = baseline.classify(event)
        except Error:  # the event's embedding is from a network other than the baseline's
            baseline_event = baseline.classify(samples, sample_rate)
        label, score = game.select_label(event), round(event.score or 0, 3)
        guess = Guess(label, score, game.select_label(baseline_event), event.phrase, event.speaker)
        self._pending_response = strip_phones(event) if game.tone_alone else event, guess
        return guess

    def accept_response(self) -> list[str]:
        """Adapts the model to the pending response with its trial's label, and ends that trial.

        Returns the messages of any conflicts with a phrase or an earlier lesson.
        """
        game = self._require_active_game()
        if self._pending_response is None:
            raise Error("there is no answer to learn from")
        event, guess = self._pending_response
        label = game.trials[len(game.guesses)].label
        conflicts = self.store.add_example(object(), event, label, self.player)
        self._save_game(replace(game, guesses=(*game.guesses, guess)))
        self._pending_response = None
        return conflicts

    def _require_active_game(self) -> Game:
        if (game := self.game) is None or game.is_finished:
            raise Error("no game is in progress")
        return game

    def _sync_phrase_language(self, previous_language: str) -> None:
        """Switches to the built-in phrases of the game's language.

        It leaves phrases that a user has edited, or that another enrolled speaker shares, and
        does nothing if the transcriber lacks that language.
        """
        game, model = self.game, self.store.model
        if not game or game.tone_alone or set(model.speakers) - {self.player}:
            return
        if model.transcriber and game.language not in model.transcriber.languages:
            return
        languages = {previous_language, _DEFAULT_LANGUAGE} - {game.language}
        if model.phrases in [load(language=language).phrases for language in languages]:
            self.store.edit_phrases(phrase_editor.make_reset(game.language))

    def _save_game(self, game: Game) -> None:
        self._save_state(self._games | {self.player: game}, self._selected_speaker)

    def _save_state(self, games: Games, selected_speaker: str | None) -> None:
        players = [{"name": name, "game": game and asdict(game)} for name, game in games.items()]
        storage.make_directory(self._path.parent)
        stored = {"chosen": selected_speaker, "players": players}
        storage.write_json(self._path, stored, is_private=True)
        self._games, self._selected_speaker = games, selected_speaker


def _parse_games(stored: Any) -> tuple[Games, str | None]:
    """Returns the games and the selected speaker of a parsed game.json."""
    if "players" not in stored:  # the first release stored one game, without a name
        return {None: Game.from_json(stored)}, None
    games = {}
    for player in stored["players"]:
        name = player["name"] and validate_speaker_name(player["name"])
        games[name] = player["game"] and Game.from_json(player["game"])
    return games, stored["chosen"]
