"""Rebuilds the bundled models. It needs the `recipe` extra, and is not part of the wheel."""
