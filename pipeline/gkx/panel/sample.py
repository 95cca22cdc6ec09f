"""Labelled rows: what a model is given to train or to validate on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gkx.panel.design import Design
from gkx.panel.moments import MonthlyMoments

# A variance this small, relative to the mean square, is rounding error.
CONSTANT = 1e-12


def varying(gram: np.ndarray) -> np.ndarray:
    """Which features of a `MonthlyMoments.gram` are not constant."""
    square, mean = np.diag(gram)[:-2], gram[-2, :-2]
    return square - mean**2 > CONSTANT * square


@dataclass(frozen=True, eq=False)
class Sample:
    """A design with a finite target, and optionally a positive weight, for every row.

    `stored` holds the monthly moments of these rows, targets and weights, if they are known.
    """

    design: Design
    target: np.ndarray
    weight: np.ndarray | None = None
    stored: MonthlyMoments | None = None

    @cached_property
    def share(self) -> np.ndarray:
        """The weights, scaled to sum to 1."""
        if self.weight is None:
            return np.full(len(self.target), 1 / len(self.target))
        return self.weight / self.weight.sum()

    @cached_property
    def moments(self) -> MonthlyMoments:
        if self.stored is not None:
            return self.stored
        return MonthlyMoments.of(self.design, self.target, self.share)

    @cached_property
    def gram(self) -> np.ndarray:
        return self.moments.gram(self.design)

    @cached_property
    def varying(self) -> np.ndarray:
        return varying(self.gram)

    def mean(self, values: np.ndarray) -> float:
        # Not a BLAS call, whose idle threads would spin while Numba's or XGBoost's work.
        return float(np.einsum("i,i->", self.share, values))

    def squared_error(self, forecast: np.ndarray | float) -> float:
        return self.mean(np.square(self.target - forecast))

    def evenly_spaced(self, most: int) -> np.ndarray:
        """At most so many row numbers. They cover the months in proportion to their size."""
        count = min(most, self.design.n_rows)
        return np.arange(count) * self.design.n_rows // count

    def take(self, rows: np.ndarray) -> "Sample":
        weight = None if self.weight is None else self.weight[rows]
        return Sample(self.design.take(rows), self.target[rows], weight)

    def altered(self, **changes: Any) -> "Sample":
        """The same rows with another mask, macro terms or `use_dummies`."""
        return replace(self, design=replace(self.design, **changes))

    def restricted(self, named: np.ndarray, *, interactions: bool, dummies: bool) -> "Sample":
        """The same rows with only the characteristics that (P,) booleans name."""
        mask = self.design.mask & named
        mask[1:] &= interactions
        return self.altered(mask=mask, use_dummies=self.design.use_dummies and dummies)

    def without(self, products: tuple[int | slice, int | slice]) -> "Sample":
        """The same rows with these entries of the (K, P) products set to 0."""
        mask = self.design.mask.copy()
        mask[products] = False
        return self.altered(mask=mask)
