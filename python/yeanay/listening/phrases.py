"""Copying phrases from one model to another."""

import json

from yeanay import _core
from yeanay.listening.enrollment import has_acoustic_model
from yeanay.listening.model import Model


def copy_phrases(model: Model, source: Model) -> Model:
    """Returns `model` with the language and phrases of `source`.

    They are read from the serialised settings, because `Model.phrases` omits their IPA.
    """
    if not (has_acoustic_model(model) and has_acoustic_model(source)):
        return model.with_phrases({})
    settings = json.loads(_core.parse(source.to_bytes(), "feedback")[0])
    return model.with_language(settings["language"]).with_phrases(settings["phrases"])
