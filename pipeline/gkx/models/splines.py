"""The additive spline basis, evaluated from the factored design.

A product feature z, clamped to its training range, has five columns: z, (z − min)², and
max(z − q, 0)² at the three training quartiles q. A dummy has only the first. Arrays over the basis
have the shape (features, 5).
"""

from dataclasses import dataclass

import numpy as np
from numba import njit, prange

from gkx.models import levels
from gkx.models.contract import Fit
from gkx.panel.design import Design

WIDTH = 5
TILE = 256


@dataclass(frozen=True, eq=False)
class SplineFit(Fit):
    """`breaks` is (products, 5): minimum, quartiles, maximum. The coefficients are unscaled."""

    kind = "splines"

    breaks: np.ndarray
    coefficients: np.ndarray
    intercept: float

    def _predict(self, design: Design) -> np.ndarray:
        forecast = design.dummy_product(self.coefficients[design.n_products :, 0]) + self.intercept
        used = np.flatnonzero(self.coefficients[: design.n_products].any(axis=1))
        _add_splines(*_inputs(design, self.breaks, used), self.coefficients[used], forecast)
        return forecast


def find_breaks(design: Design) -> np.ndarray:
    """Each product's exact range, and its quartiles from the monthly histograms of ranks."""
    extremes = np.array([(r.min(axis=0), r.max(axis=0)) for _, r in design.months() if len(r)])
    counts = levels.histograms(levels.quantise(design), design.offsets)
    positions = design.n_rows * np.array([0.25, 0.5, 0.75])
    breaks = np.empty((*design.mask.shape, WIDTH))
    for k, macro in enumerate(design.macro.T):
        ends = macro[design.sizes > 0, None, None] * extremes
        breaks[k, :, 0], breaks[k, :, -1] = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
        values = np.outer(macro, levels.VALUES).ravel()
        order = np.argsort(values)
        for j, count in enumerate(counts):
            quartiles = values[order[np.searchsorted(count.take(order).cumsum(), positions)]]
            breaks[k, j, 1:-1] = np.clip(quartiles, breaks[k, j, 0], breaks[k, j, -1])
    return (breaks * design.mask[:, :, None]).reshape(-1, WIDTH)


def basis_sums(
    design: Design, breaks: np.ndarray, features: np.ndarray, values: np.ndarray, power: int = 1
) -> np.ndarray:
    """Σ value × column^power over the rows, for the columns of `features`; power is 1 or 2."""
    sums = np.zeros((len(features), WIDTH))
    product = features < design.n_products
    monthly = _monthly_sums(*_inputs(design, breaks, features[product]), values, power == 2)
    sums[product] = monthly.sum(axis=0)
    if not product.all():
        sums[~product, 0] = design.dummy_sums(values)[features[~product] - design.n_products]
    return sums


def dense_basis(design: Design, breaks: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The columns of `features` for a block of rows, as (features, 5, rows) float32."""
    basis = np.zeros((len(features), WIDTH, design.n_rows), dtype=np.float32)
    product = features < design.n_products
    _fill(*_inputs(design, breaks, features[product]), np.flatnonzero(product), basis)
    basis[~product, 0] = design.dummy == features[~product, None] - design.n_products
    return basis


def _inputs(design: Design, breaks: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, ...]:
    """What the kernels need: feature g of month t is multipliers[t, g] × ranks[:, columns[g]]."""
    terms, columns = np.divmod(features, design.mask.shape[1])
    multipliers = np.ascontiguousarray(design.macro[:, terms] * design.mask[terms, columns])
    return design.ranks, design.starts, design.offsets, multipliers, columns, breaks[features]


@njit(inline="always")
def _columns(z: float, at: tuple[float, ...]) -> tuple[float, float, float, float, float]:
    z = min(max(z, at[0]), at[4])
    a, b, c, d = z - at[0], max(z - at[1], 0.0), max(z - at[2], 0.0), max(z - at[3], 0.0)
    return z, a * a, b * b, c * c, d * d


@njit(inline="always")
def _five(row: np.ndarray) -> tuple[float, float, float, float, float]:
    """Values held in registers, which lets the loop over rows be vectorised."""
    return row[0], row[1], row[2], row[3], row[4]


@njit(cache=True)
def _tile(ranks: np.ndarray, first: int, size: int) -> np.ndarray:
    """Some rows transposed, so that one characteristic is contiguous and in cache."""
    tile = np.empty((ranks.shape[1], size), dtype=ranks.dtype)
    for i in range(size):
        for j in range(ranks.shape[1]):
            tile[j, i] = ranks[first + i, j]
    return tile


@njit(parallel=True, fastmath=True, cache=True)
def _add_splines(
    ranks: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    multipliers: np.ndarray,
    columns: np.ndarray,
    breaks: np.ndarray,
    coefficients: np.ndarray,
    out: np.ndarray,
) -> None:
    for t in prange(len(starts)):
        for first in range(offsets[t], offsets[t + 1], TILE):
            part = out[first : min(first + TILE, offsets[t + 1])]
            tile = _tile(ranks, starts[t] + first - offsets[t], len(part))
            for g in range(len(columns)):
                rank, multiplier = tile[columns[g]], multipliers[t, g]
                at, w = _five(breaks[g]), _five(coefficients[g])
                for i in range(len(part)):
                    z, a, b, c, d = _columns(multiplier * rank[i], at)
                    part[i] += w[0] * z + w[1] * a + w[2] * b + w[3] * c + w[4] * d


@njit(parallel=True, fastmath=True, cache=True)
def _monthly_sums(
    ranks: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    multipliers: np.ndarray,
    columns: np.ndarray,
    breaks: np.ndarray,
    values: np.ndarray,
    squared: bool,
) -> np.ndarray:
    sums = np.zeros((len(starts), len(columns), WIDTH))
    for t in prange(len(starts)):
        for first in range(offsets[t], offsets[t + 1], TILE):
            part = values[first : min(first + TILE, offsets[t + 1])]
            tile = _tile(ranks, starts[t] + first - offsets[t], len(part))
            for g in range(len(columns)):
                rank, multiplier, at = tile[columns[g]], multipliers[t, g], _five(breaks[g])
                sz = sa = sb = sc = sd = 0.0
                for i in range(len(part)):
                    z, a, b, c, d = _columns(multiplier * rank[i], at)
                    if squared:
                        z, a, b, c, d = z * z, a * a, b * b, c * c, d * d
                    v = part[i]
                    sz, sa, sb, sc, sd = sz + v * z, sa + v * a, sb + v * b, sc + v * c, sd + v * d
                for column, total in enumerate((sz, sa, sb, sc, sd)):
                    sums[t, g, column] += total
    return sums


@njit(fastmath=True, cache=True)
def _fill(
    ranks: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    multipliers: np.ndarray,
    columns: np.ndarray,
    breaks: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    for t in range(len(starts)):
        tile = _tile(ranks, starts[t], offsets[t + 1] - offsets[t])
        for g in range(len(columns)):
            rank, multiplier, at = tile[columns[g]], multipliers[t, g], _five(breaks[g])
            part = out[places[g], :, offsets[t] : offsets[t + 1]]
            for i in range(len(rank)):
                z, a, b, c, d = _columns(multiplier * rank[i], at)
                part[0, i], part[1, i], part[2, i], part[3, i], part[4, i] = z, a, b, c, d
