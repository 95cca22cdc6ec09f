"""The forecast as one characteristic moves over its ranks, with everything else held."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gkx.models.contract import Fit
from gkx.panel.design import Design

RANKS = np.arange(-20, 21) / 20


@dataclass(frozen=True)
class Curve:
    """The characteristic that moves, by position, and at most one thing that is set beside it."""

    moving: int
    characteristic: tuple[int, float] | None = None  # a position and a rank
    macro: tuple[int, float] | None = None  # a term and a quantile


def effects(fit: Fit, curves: Sequence[Curve], history: np.ndarray, width: int) -> np.ndarray:
    """The (curves, `RANKS`) forecasts, each less its own mean.

    The other ranks, of `width` in all, are 0. No dummy is set, and each macro term is at its median
    in the (months, K) `history`.
    """
    macro = np.tile(np.median(history, axis=0), (len(curves), 1))
    ranks = np.zeros((len(curves), len(RANKS), width), dtype=np.float32)
    for n, curve in enumerate(curves):
        ranks[n, :, curve.moving] = RANKS
        if curve.characteristic:
            ranks[n, :, curve.characteristic[0]] = curve.characteristic[1]
        if curve.macro:
            macro[n, curve.macro[0]] = np.quantile(history[:, curve.macro[0]], curve.macro[1])
    # Each curve is a month of its own.
    forecasts = fit.predict(Design.of(ranks, macro)).reshape(len(curves), -1)
    forecasts -= forecasts[:, :1].copy()
    return forecasts - forecasts.mean(axis=1, keepdims=True)
