"""The class paths in recognisers that were pickled by release 0.2. Use `language_model` instead."""

from yeanay.asr.language_model import Bigram

__all__ = ["Bigram"]
