"""The class path in recognisers that were pickled by release 0.2. Use `g2p` instead."""

from yeanay.asr.g2p import G2p as Speller

__all__ = ["Speller"]
