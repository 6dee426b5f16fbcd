"""Turns spoken feedback into a reward, from its words, its tone and its speaker.

The public names are listed in `_api` and imported on first access, so that the command line can set
up its SIGINT handling before the slow imports.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yeanay._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.isidentifier() and find_spec(f"yeanay.{name}"):
            return import_module(f"yeanay.{name}")
        api = import_module("yeanay._api")
        if name not in ("__all__", *api.__all__):
            raise AttributeError(f"module 'yeanay' has no attribute {name!r}")
        return globals().setdefault(name, getattr(api, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
