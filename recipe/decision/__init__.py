"""Fits the decision's weights: `python -m recipe.decision`."""
