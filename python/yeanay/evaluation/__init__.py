"""Scores a model's rewards and speaker identification on labelled recordings."""

from yeanay.evaluation.evaluate import Evaluation, evaluate
from yeanay.evaluation.scoring import Score, Truth, score

__all__ = ["Evaluation", "Score", "Truth", "evaluate", "score"]
