"""The class paths in recognisers that were pickled by release 0.2. Use `acoustic_model` instead."""

from yeanay.asr.acoustic_model import Acoustics, FrontEnd

__all__ = ["Acoustics", "FrontEnd"]
