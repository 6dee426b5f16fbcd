"""scikit-learn estimators."""

from yeanay.base.extras import require_extra

with require_extra("study"):
    from yeanay.estimators.clips import FeedbackClassifier, PooledStates
    from yeanay.estimators.series import EsnRegressor
    from yeanay.estimators.vectors import ReadoutClassifier

__all__ = ["EsnRegressor", "FeedbackClassifier", "PooledStates", "ReadoutClassifier"]
