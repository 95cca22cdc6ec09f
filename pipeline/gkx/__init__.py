"""Empirical asset pricing via machine learning, after Gu, Kelly and Xiu (2020)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gkx.errors import GkxError

if TYPE_CHECKING:
    from gkx.api import audit, montecarlo, run, simulate
    from gkx.study import Study

__all__ = ["GkxError", "Study", "audit", "montecarlo", "run", "simulate"]

# Loaded on first use, so that `gkx --help` imports no numerical library.
_HOMES = dict.fromkeys(("audit", "montecarlo", "run", "simulate"), "gkx.api") | {
    "Study": "gkx.study"
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gkx' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
