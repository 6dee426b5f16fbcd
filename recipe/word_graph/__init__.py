"""Compiles the text classifier's training text into the graphs of cpp/src/kws/word_graph.hpp."""

# A word is the text classifier's tokens, joined by spaces. That of the phone loop has none.
UNKNOWN_WORD = ""
