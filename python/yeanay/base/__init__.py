"""Utilities that all other packages use, and that are independent of speech."""
