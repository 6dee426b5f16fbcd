"""The public names of the `yeanay` package."""

from yeanay._core import Error
from yeanay.audio import Excerpt
from yeanay.corpus.phrases import read_phrases
from yeanay.corpus.segmentation import speech
from yeanay.listening.event import Event
from yeanay.listening.features import feature_names, features, mfcc, pitch
from yeanay.listening.model import ConflictWarning, Model, Stream, load
from yeanay.listening.reservoirs import Esn, Reservoir
from yeanay.training.fitting import train
from yeanay.transcription.transcriber import Transcriber

__all__ = [
    "ConflictWarning",
    "Error",
    "Esn",
    "Event",
    "Excerpt",
    "Model",
    "Reservoir",
    "Stream",
    "Transcriber",
    "feature_names",
    "features",
    "load",
    "mfcc",
    "pitch",
    "read_phrases",
    "speech",
    "train",
]
