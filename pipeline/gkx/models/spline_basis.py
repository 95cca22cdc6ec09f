"""The additive spline basis, evaluated from the factored design and never stored.

A product feature z, clamped to its training range, has five columns: z, (z − min)², and
max(z − q, 0)² at the three training quartiles q. A dummy has only the first. Arrays over the basis
have the shape (features, 5).
"""

from dataclasses import dataclass

import numpy as np
from numba import njit, prange

from gkx.panel.design import Design

WIDTH = 5
# This many rows of the design fit the fastest cache while they are transposed.
TILE = 64


@dataclass(frozen=True, eq=False)
class Basis:
    """The spline columns of a design's rows.

    Attributes
    ----------
    breaks : (products, 5)
        Minimum, quartiles and maximum.
    characteristics : (C,) ascending
        Those whose products can be evaluated.
    ranks : (C, rows) float32
        Their ranks, transposed once so that a pass reads only the characteristics that it needs.
    """

    design: Design
    breaks: np.ndarray
    characteristics: np.ndarray
    ranks: np.ndarray

    @classmethod
    def of(cls, design: Design, breaks: np.ndarray, features: np.ndarray) -> "Basis":
        """A basis that can evaluate any of `features`."""
        needed = np.unique(features[features < design.n_products] % design.mask.shape[1])
        ranks = np.empty((len(needed), design.n_rows), dtype=design.ranks.dtype)
        _transpose(design.ranks, design.starts, design.offsets, needed, ranks)
        return cls(design, breaks, needed, ranks)

    def product(self, features: np.ndarray, coefficients: np.ndarray, level: float) -> np.ndarray:
        """Each row's `level` + Σ coefficient × column, over the columns of `features`."""
        design, product = self.design, features < self.design.n_products
        if product.all():
            result = np.full(design.n_rows, level, dtype=np.float64)
        else:
            effects = np.zeros(len(design.dummies))
            effects[features[~product] - design.n_products] = coefficients[~product, 0]
            result = design.dummy_product(effects)
            result += level
        _add_splines(*self._inputs(features[product]), coefficients[product], result)
        return result

    def sums(self, features: np.ndarray, values: np.ndarray, power: int = 1) -> np.ndarray:
        """Σ value × column^power over the rows, for the columns of `features`; power is 1 or 2.

        The rows must be the training rows, since nothing is clamped.
        """
        design, product = self.design, features < self.design.n_products
        sums = np.zeros((len(features), WIDTH))
        monthly = np.empty((len(design.starts), product.sum(), WIDTH))
        _monthly_sums(*self._inputs(features[product]), values, power == 2, monthly)
        sums[product] = monthly.sum(axis=0)
        if not product.all():
            sums[~product, 0] = design.dummy_sums(values)[features[~product] - design.n_products]
        return sums

    def dense(self, features: np.ndarray, means: np.ndarray) -> np.ndarray:
        """The columns of `features` less their `means`, as (features, 5, rows) float32.

        Meant for a block of training rows.
        """
        design, product = self.design, features < self.design.n_products
        basis = np.empty((len(features), WIDTH, design.n_rows), dtype=np.float32)
        _fill(*self._inputs(features[product]), means, np.flatnonzero(product), basis)
        if not product.all():
            basis[~product] = -means[~product, :, None]
            basis[~product, 0] += design.dummy == features[~product, None] - design.n_products
        return basis

    def _inputs(self, features: np.ndarray) -> tuple[np.ndarray, ...]:
        """What the kernels need: feature g of month t is multipliers[t, g] × ranks[sources[g]]."""
        design = self.design
        terms, columns = np.divmod(features, design.mask.shape[1])
        multipliers = np.ascontiguousarray(design.macro[:, terms] * design.mask[terms, columns])
        sources = np.searchsorted(self.characteristics, columns)
        return self.ranks, design.offsets, multipliers, sources, self.breaks[features]


@njit(inline="always")
def _columns(z: float, at: tuple[float, ...]) -> tuple[float, float, float, float, float]:
    a, b, c, d = z - at[0], max(z - at[1], 0.0), max(z - at[2], 0.0), max(z - at[3], 0.0)
    return z, a * a, b * b, c * c, d * d


@njit(inline="always")
def _five(row: np.ndarray) -> tuple[float, float, float, float, float]:
    """Values held in registers, which lets the loop over rows be vectorised."""
    return row[0], row[1], row[2], row[3], row[4]


@njit(parallel=True, cache=True)
def _transpose(
    ranks: np.ndarray, starts: np.ndarray, offsets: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    for t in prange(len(starts)):
        for first in range(offsets[t], offsets[t + 1], TILE):
            stop, start = min(first + TILE, offsets[t + 1]), starts[t] + first - offsets[t]
            for c in range(len(columns)):
                source, part = ranks[start:, columns[c]], out[c, first:stop]
                for i in range(len(part)):
                    part[i] = source[i]


@njit(parallel=True, fastmath=True, cache=True)
def _add_splines(
    ranks: np.ndarray,
    offsets: np.ndarray,
    multipliers: np.ndarray,
    sources: np.ndarray,
    breaks: np.ndarray,
    coefficients: np.ndarray,
    out: np.ndarray,
) -> None:
    for t in prange(len(multipliers)):
        part = out[offsets[t] : offsets[t + 1]]
        for g in range(len(sources)):
            rank, multiplier = ranks[sources[g], offsets[t] :], multipliers[t, g]
            at, w = _five(breaks[g]), _five(coefficients[g])
            for i in range(len(part)):
                z, a, b, c, d = _columns(min(max(multiplier * rank[i], at[0]), at[4]), at)
                part[i] += w[0] * z + w[1] * a + w[2] * b + w[3] * c + w[4] * d


@njit(parallel=True, fastmath=True, cache=True)
def _monthly_sums(
    ranks: np.ndarray,
    offsets: np.ndarray,
    multipliers: np.ndarray,
    sources: np.ndarray,
    breaks: np.ndarray,
    values: np.ndarray,
    squared: bool,
    out: np.ndarray,
) -> None:
    for t in prange(len(multipliers)):
        part = values[offsets[t] : offsets[t + 1]]
        for g in range(len(sources)):
            rank, multiplier = ranks[sources[g], offsets[t] :], multipliers[t, g]
            at = _five(breaks[g])
            sz = sa = sb = sc = sd = 0.0
            for i in range(len(part)):
                z, a, b, c, d = _columns(multiplier * rank[i], at)
                if squared:
                    z, a, b, c, d = z * z, a * a, b * b, c * c, d * d
                v = part[i]
                sz, sa, sb, sc, sd = sz + v * z, sa + v * a, sb + v * b, sc + v * c, sd + v * d
            sums = out[t, g]
            sums[0], sums[1], sums[2], sums[3], sums[4] = sz, sa, sb, sc, sd


@njit(fastmath=True, cache=True)
def _fill(
    ranks: np.ndarray,
    offsets: np.ndarray,
    multipliers: np.ndarray,
    sources: np.ndarray,
    breaks: np.ndarray,
    means: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    for g in range(len(sources)):
        at, mean = _five(breaks[g]), _five(means[places[g]])
        for t in range(len(multipliers)):
            rank, multiplier = ranks[sources[g], offsets[t] : offsets[t + 1]], multipliers[t, g]
            part = out[places[g], :, offsets[t] :]
            for i in range(len(rank)):
                z, a, b, c, d = _columns(multiplier * rank[i], at)
                part[0, i], part[1, i], part[2, i] = z - mean[0], a - mean[1], b - mean[2]
                part[3, i], part[4, i] = c - mean[3], d - mean[4]
