"""The experiments on affect and speech recognition (Schuller et al., sections 3 to 5).

They include the emotion-dependent adaptation that the paper proposes as future work.
"""

from yeanay.study.affect_asr.options import Options
from yeanay.study.affect_asr.runner import run_affect_study

__all__ = ["Options", "run_affect_study"]
