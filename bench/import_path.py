"""Importing this module makes `recipe`, which is not installed with the wheel, importable."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
