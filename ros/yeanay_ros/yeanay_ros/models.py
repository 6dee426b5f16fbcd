"""Loads the model that the parameters select, and saves it without overwriting others' changes."""

from pathlib import Path

import yeanay
from yeanay import Error, Model
from yeanay.base.file_lock import lock_model_file
from yeanay.base.files import get_file_version, validate_output_paths
from yeanay.listening.phrases import copy_phrases
from yeanay_ros.settings import Settings


class ModelFiles:
    """Overwrites a file only if it is unchanged since this node loaded or saved it."""

    def __init__(self) -> None:
        self._file_versions: set[tuple[int, ...]] = set()

    def load_model(self, settings: Settings) -> Model:
        """Returns the model for the `model`, `language`, `phrases` and `transcriber` parameters."""
        path = expand_path(settings.model)
        version = path and get_file_version(path)
        model = _build_model(settings)
        self._file_versions.add(version or ())
        return model

    def save_model(self, model: Model, filename: str) -> None:
        """Saves `model`, or raises `Error` if that would overwrite an unrecognised file."""
        if (path := expand_path(filename)) is None:
            raise Error("give a path: the parameter model is empty too, so there is no model file")
        validate_output_paths(path, inputs=[], force=True)
        with lock_model_file(path):
            if (version := get_file_version(path)) and version not in self._file_versions:
                raise Error(
                    f"{path} exists, and this node did not load or save its current contents: "
                    "give another path"
                )
            model.save(path)
            self._file_versions.add(get_file_version(path))


def reconfigure_model(model: Model, settings: Settings) -> Model:
    """Returns `model`, still adapted, with the language, phrases and transcriber of `settings`."""
    source = _build_model(settings)
    if source.transcriber:
        # The new transcriber may lack the previous language, but every checkpoint has English.
        model = model.with_language("en")
    return copy_phrases(model.with_transcriber(source.transcriber), source)


def _build_model(settings: Settings) -> Model:
    name = settings.transcriber  # a hub name must remain a string
    transcriber = expand_path(name) if name.startswith("~") else name or None
    model = yeanay.load(expand_path(settings.model), settings.language or None, transcriber)
    if path := expand_path(settings.phrases):
        model = model.with_phrases(yeanay.read_phrases(path))
    return model


def expand_path(filename: str) -> Path | None:
    """Expands ~ in the value of a parameter. An empty value gives None."""
    try:
        return Path(filename).expanduser() if filename else None
    except RuntimeError as error:
        raise Error(f"cannot expand {filename}: the user's home directory is unknown") from error
