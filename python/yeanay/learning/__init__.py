"""Learning a task from spoken feedback.

`SpokenFeedbackWrapper` and `TamerAgent` need the extra `yeanay[learning]`. They are imported on
first access, so the other names work without it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from yeanay.base.extras import require_extra
from yeanay.learning.credit import Credit, CreditAssigner
from yeanay.learning.feedback import Feedback, Step
from yeanay.learning.trainer import SyntheticTrainer

__all__ = [
    "Credit",
    "CreditAssigner",
    "Feedback",
    "SpokenFeedbackWrapper",
    "Step",
    "SyntheticTrainer",
    "TamerAgent",
]

if TYPE_CHECKING:
    from yeanay.learning.agent import TamerAgent
    from yeanay.learning.wrapper import SpokenFeedbackWrapper
else:

    def __getattr__(name: str) -> object:
        modules = {"SpokenFeedbackWrapper": "wrapper", "TamerAgent": "agent"}
        if name not in modules:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with require_extra("learning"):
            return getattr(import_module(f"{__name__}.{modules[name]}"), name)
