"""Trains cpp/data/text_classifier.yeanay: `python -m recipe.text_classifier SOURCES OUTPUT`.

All text under templates/ and held_out/ is model-written. The core embeds the output file, so
rebuild the core after replacing it.

The bundled weights do not come from this command's default schedule. They come from three short
CPU runs, each initialised from the previous one, with the templates extended in between. The last
run used the current text: 700,000 examples, 5,416 steps of 384, and a learning rate of 0.003 with
linear decay. The default schedule processes about six times as many examples as that run, and has
not been run. Errors on held_out/ guided the templates, so accuracy on it is optimistic.
"""

from pathlib import Path

DIRECTORY = Path(__file__).parent
LANGUAGES = ("en", "de", "ja", "es", "fr", "zh")
INTENTS = ("none", "positive", "negative", "stop", "acknowledgement")  # as yeanay::text::Intent
