"""The Sphinx configuration. Build with `sphinx-build --fail-on-warning docs build/site`."""

import re
import subprocess
from importlib.metadata import version as get_version
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOXYGEN_DIRECTORY = ROOT / "build" / "doxygen"

project = "yeanay"
release = get_version("yeanay")
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
smartquotes = False  # they would turn the -- of an option into a dash
maximum_signature_line_length = 88

default_role = "py:obj"  # `name` in a docstring is code, and links to that name if it is documented
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
python_use_unqualified_type_names = True

breathe_projects = {project: str(DOXYGEN_DIRECTORY / "xml")}
breathe_default_project = project
breathe_show_include = False  # programs include yeanay.hpp or yeanay.h
breathe_domain_by_extension = {"h": "c"}

DOXYGEN_DIRECTORY.mkdir(parents=True, exist_ok=True)
subprocess.run(["doxygen", "docs/Doxyfile"], cwd=ROOT, check=True)


def escape_suffixes(app, kind, name, value, options, lines):
    """Allows a suffix after code, as in `Event`s, which reStructuredText cannot parse."""
    lines[:] = [re.sub(r"(?<![\w`])(`[\w.]+`)(?=\w)", r"\1\\ ", line) for line in lines]


def skip_tuple_fields(app, kind, name, value, skip, options):
    """A named tuple's docstring describes its fields, so their generated entries are duplicates."""
    return skip or str(value.__doc__).startswith("Alias for field number")


def setup(app):
    app.connect("autodoc-skip-member", skip_tuple_fields)
    app.connect("autodoc-process-docstring", escape_suffixes)
