"""Empirical asset pricing via machine learning, after Gu, Kelly and Xiu (2020)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gkx.errors import GkxError

if TYPE_CHECKING:
    from gkx.api import audit, compare, montecarlo, predict, run, simulate
    from gkx.models.forecaster import Forecaster
    from gkx.study import Study

__all__ = [
    "Forecaster",
    "GkxError",
    "Study",
    "audit",
    "compare",
    "montecarlo",
    "predict",
    "run",
    "simulate",
]

# Loaded on first use, so that `gkx --help` imports no numerical library.
_HOMES = dict.fromkeys(__all__, "gkx.api") | {
    "Study": "gkx.study",
    "Forecaster": "gkx.models.forecaster",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gkx' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
