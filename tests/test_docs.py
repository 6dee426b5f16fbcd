"""The manual's Python examples run, and its links and paths exist."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from helpers.prerequisites import require_whisper
from helpers.speech import RATE, make_session

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def format_page_id(page):
    return page.relative_to(ROOT).as_posix()


def extract_examples(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))


def has_whisper_examples(page):
    return "openai/whisper" in extract_examples(page)


def format_example_id(page):
    """Adds a suffix to pages that download a checkpoint, so `-k "not whisper"` deselects them."""
    return format_page_id(page) + ("-whisper" if has_whisper_examples(page) else "")


@pytest.mark.parametrize("page", list(filter(extract_examples, PAGES)), ids=format_example_id)
def test_a_pages_examples_run_in_order(page, tmp_path, request):
    if has_whisper_examples(page):
        require_whisper()
    code = extract_examples(page)
    for name in ("talk.wav", "answer.wav"):
        soundfile.write(tmp_path / name, make_session().samples, RATE)
    for name in set(re.findall(r'"(an4|emodb)\b', code)):
        (tmp_path / name).symlink_to(request.getfixturevalue("data").resolve() / name)
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def extract_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=format_page_id)
def test_links_and_paths_exist(page):
    text = page.read_text("utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in extract_anchors(target), anchor
    for path in re.findall(r"`((?:bench|cpp|python|recipe|ros|tests)/[\w/.]+)`", text):
        assert (ROOT / path).exists(), path
