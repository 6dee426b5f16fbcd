"""Reads template files, and samples text from them.

A line `[name]` starts a section. Its entries are separated by line breaks or semicolons. In an
entry, `{name}` stands for an entry of that section, and `(a|b|)` for one of the alternatives, which
may be empty or nested. A prefix such as `3*` sets the weight of the entry. `#` starts a comment.
"""

import random
import re
from itertools import accumulate
from pathlib import Path

type Sections = dict[str, list[str]]

_ALTERNATIVES = re.compile(r"\(([^()]*)\)")
_SLOT = re.compile(r"\{([^{}]+)\}")


def read_sections(*paths: Path) -> Sections:
    """Returns the entries of each section. Sections with the same name are concatenated."""
    sections: Sections = {}
    for path in paths:
        for line in path.read_text(encoding="utf-8").splitlines():
            if header := re.fullmatch(r"\[(.+)\]", line):
                entries = sections.setdefault(header[1], [])
            elif line and not line.startswith("#"):
                entries += filter(None, map(str.strip, line.split(";")))
    return sections


def _split_weight(entry: str) -> tuple[float, str]:
    """Without an explicit weight, an entry with more expansions is sampled more often."""
    if match := re.fullmatch(r"([\d.]+)\*(.*)", entry):
        return float(match[1]), match[2]
    return 1 + entry.count("|") / 3 + entry.count("{") / 2, entry


class Grammar:
    def __init__(self, sections: Sections, rng: random.Random) -> None:
        self._rng = rng
        self._rules = {}
        for name, entries in sections.items():
            weights, templates = zip(*map(_split_weight, entries), strict=True)
            self._rules[name] = templates, list(accumulate(weights))

    def sample_section(self, name: str) -> str:
        templates, cumulative_weights = self._rules[name]
        return self.expand_template(self._rng.choices(templates, cum_weights=cumulative_weights)[0])

    def expand_template(self, template: str) -> str:
        match_count = 1
        while match_count:
            template, match_count = _ALTERNATIVES.subn(
                lambda match: self._rng.choice(match[1].split("|")), template
            )
        return _SLOT.sub(lambda match: self.sample_section(match[1]), template)
