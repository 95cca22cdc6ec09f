"""A fitted additive spline, and where its pieces meet. `spline_basis` defines the columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from scipy import sparse

from gkx.models import levels
from gkx.models.contract import Fit
from gkx.models.spline_basis import WIDTH, Basis
from gkx.panel.design import Design
from gkx.panel.sample import Sample

RUN = 256


@dataclass(frozen=True, eq=False)
class SplineFit(Fit):
    """`breaks` is (products, 5): minimum, quartiles, maximum. The coefficients are unscaled."""

    kind = "splines"

    breaks: np.ndarray
    coefficients: np.ndarray
    intercept: float

    @property
    def used(self) -> np.ndarray:
        """The features with a non-zero coefficient."""
        return np.flatnonzero(self.coefficients.any(axis=1))

    def _predict(self, design: Design) -> np.ndarray:
        used = self.used
        basis = Basis.of(design, self.breaks, used)
        return basis.product(used, self.coefficients[used], self.intercept)

    def altered_errors(self, sample: Sample, altered: Sequence[Sample]) -> np.ndarray:
        """The forecast is a sum over features, so only the changed ones are evaluated again."""
        used = self.used
        basis = Basis.of(sample.design, self.breaks, used)
        forecast = basis.product(used, self.coefficients[used], self.intercept)
        errors = np.full(len(altered), sample.squared_error(forecast))
        for index, other in enumerate(altered):
            changed = used[other.design.differs_from(sample.design)[used]]
            if changed.size:
                terms = changed, self.coefficients[changed], 0.0
                moved = replace(basis, design=other.design).product(*terms)
                moved -= basis.product(*terms)
                moved += forecast
                errors[index] = sample.squared_error(moved)
        return errors

    def sensitivity(self, design: Design) -> np.ndarray:
        used = self.used[self.used < design.n_products]
        used = used[design.mask.ravel()[used]]
        terms, columns = np.divmod(used, design.mask.shape[1])
        breaks, coefficients = self.breaks[used], self.coefficients[used]
        # Adds up the products of each characteristic.
        gather = sparse.csr_array(columns[:, None] == np.arange(design.mask.shape[1]))
        total = np.zeros(design.mask.shape[1])
        for macro, (_, ranks) in zip(design.macro[:, terms], design.months(), strict=True):
            z = macro * ranks[:, columns]
            beyond = np.maximum(z[:, :, None] - breaks[:, :-1], 0)
            slope = coefficients[:, 0] + 2 * np.einsum("ifk,fk->if", beyond, coefficients[:, 1:])
            inside = (breaks[:, 0] <= z) & (z <= breaks[:, -1])
            total += np.square((slope * macro * inside) @ gather).sum(axis=0)
        return total / design.n_rows


def find_breaks(design: Design) -> np.ndarray:
    """Each product's exact range, and its quartiles from the monthly histograms of ranks."""
    extremes = np.array([_extremes(ranks) for _, ranks in design.months() if len(ranks)])
    counts = levels.histograms(levels.quantise(design), design.offsets)
    counts = np.ascontiguousarray(counts.reshape(len(counts), -1).T)
    positions = design.n_rows * np.array([0.25, 0.5, 0.75])
    breaks = np.empty((*design.mask.shape, WIDTH))
    for k, macro in enumerate(design.macro.T):
        ends = macro[design.sizes > 0, None, None] * extremes
        breaks[k, :, 0], breaks[k, :, -1] = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
        values = np.outer(macro, levels.VALUES).ravel()
        order = np.argsort(values)
        quartiles = values[order[_reaching(counts, order, positions)]]
        breaks[k, :, 1:-1] = np.clip(quartiles, breaks[k, :, :1], breaks[k, :, -1:])
    return (breaks * design.mask[:, :, None]).reshape(-1, WIDTH)


@njit(fastmath=True, cache=True)
def _extremes(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's minimum and maximum. NumPy is slow at reducing over many short rows."""
    low, high = ranks[0].copy(), ranks[0].copy()
    for i in range(len(ranks)):
        for j in range(len(low)):
            low[j], high[j] = min(low[j], ranks[i, j]), max(high[j], ranks[i, j])
    return low, high


def _reaching(counts: np.ndarray, order: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Where each column of ``counts[order]`` first sums to each position, as (columns, positions).

    Whole runs of cells are summed first, and only the run that holds a position cell by cell.
    """
    ends = np.append(np.arange(0, len(order), RUN), len(order))
    runs = sparse.csr_array((np.ones_like(order, counts.dtype), order, ends)) @ counts
    totals = runs.cumsum(axis=0)
    run = (totals[:, :, None] < positions).sum(axis=0)
    columns = np.arange(counts.shape[1])[:, None]
    cells = np.minimum(ends[run, None] + np.arange(RUN), len(order) - 1)
    within = counts[order[cells], columns[:, :, None]].cumsum(axis=2)
    missing = positions - (totals - runs)[run, columns]
    return ends[run] + (within < missing[:, :, None]).sum(axis=2)
