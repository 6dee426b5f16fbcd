"""Erases the features that studies have cached for a recording."""

from yeanay.base.cache import forget

__all__ = ["forget"]
