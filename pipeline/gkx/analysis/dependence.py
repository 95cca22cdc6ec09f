"""Partial dependence: the mean forecast over some rows, with one or two variables set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from gkx.models.contract import Fit
from gkx.panel.design import Design

BLOCK_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Axis:
    """The `values` to give a macro term, or else a characteristic's rank, by its position."""

    macro: bool
    position: int
    values: np.ndarray


def mean_forecasts(fit: Fit, design: Design, axes: Sequence[Axis]) -> np.ndarray:
    """An array with a dimension per axis."""
    macro, ranks = ([axis for axis in axes if axis.macro == kind] for kind in (True, False))
    points = np.array(list(product(*(axis.values for axis in ranks))))
    outer = list(product(*(axis.values for axis in macro)))
    sums = np.zeros((len(outer), len(points)))
    # A row is repeated for each point within its month, since a prediction has a cost per month.
    for _, block in design.blocks(max(1, BLOCK_ROWS // len(points))):
        repeated = block.take(np.arange(block.n_rows).repeat(len(points)))
        changed = repeated.ranks.copy()
        changed[:, [axis.position for axis in ranks]] = np.tile(points, (block.n_rows, 1))
        for total, values in zip(sums, outer, strict=True):
            terms = block.macro.copy()
            terms[:, [axis.position for axis in macro]] = values
            forecast = fit.predict(replace(repeated, ranks=changed, macro=terms))
            total += forecast.reshape(-1, len(points)).sum(axis=0)
    order = [*macro, *ranks]
    means = sums.reshape([len(axis.values) for axis in order]) / design.n_rows
    return means.transpose([order.index(axis) for axis in axes])
