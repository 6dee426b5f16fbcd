"""A few seconds of synthetic speech, for the demo and for calibrating a transcriber."""

from pathlib import Path

# One text of `WORDS` per slot, synthesised by `python -m recipe --demo-words` in a voice that no
# network was trained on.
WORDS_FILE, SLOT_SECONDS = Path(__file__).with_name("demo_words.opus"), 2.5
WORDS = {
    "Good job!": "positive",
    "No, not that one.": "negative",
    "There is no milk.": None,
    "Yes.": "positive",
    "I know.": None,
    "That's wrong.": "negative",
}
