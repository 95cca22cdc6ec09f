"""Fits that were trained on standardised macro predictors, and are given the raw ones."""

from dataclasses import dataclass, replace

import numpy as np

from gkx.models.contract import Fit
from gkx.panel.design import Design
from gkx.panel.sample import CONSTANT


@dataclass(frozen=True, eq=False)
class MacroScale:
    """Each of the K macro terms becomes (x − centre)/spread."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, macro: np.ndarray) -> "MacroScale":
        """From (months, K) terms. One that does not vary, such as the constant, stays as it is."""
        varies = macro.var(axis=0) > CONSTANT * np.square(macro).mean(axis=0)
        return cls(np.where(varies, macro.mean(axis=0), 0), np.where(varies, macro.std(axis=0), 1))

    def applied(self, design: Design) -> Design:
        return replace(design, macro=(design.macro - self.centre) / self.spread)


@dataclass(frozen=True, eq=False)
class ScaledFit(Fit):
    """`fit`, whose coefficients and thresholds are those of the standardised products."""

    fit: Fit
    scale: MacroScale

    def _predict(self, design: Design) -> np.ndarray:
        return self.fit.predict_members(self.scale.applied(design))

    def sensitivity(self, design: Design) -> np.ndarray:
        return self.fit.sensitivity(self.scale.applied(design))
