"""Out-of-sample accuracy, from sums that are taken once for each month. R² is in percent."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from gkx import threads
from gkx.analysis.forecasts import Month
from gkx.panel.ranks import rank_month


@dataclass(frozen=True, eq=False)
class Scores:
    """Sums over each month's stocks with a return r, for forecasts f. The last series is the
    benchmark b. A bar is the month's mean.

    Attributes
    ----------
    months, count : (T,)
    squares, spread : (T,) Σr² and Σ(r − r̄)²
    errors, errors_within : (T, series) Σ(r − f)² and Σ((r − r̄) − (f − f̄))²
    distance : (T, series) Σ(f − b)²
    rank_ic : (T, series) Spearman's correlation of f and r; 0 where either is constant
    flat : (T, series) whether f is constant
    """

    months: np.ndarray
    count: np.ndarray
    squares: np.ndarray
    spread: np.ndarray
    errors: np.ndarray
    errors_within: np.ndarray
    distance: np.ndarray
    rank_ic: np.ndarray
    flat: np.ndarray

    @classmethod
    def of(cls, months: Iterable[Month], series: int) -> "Scores":
        sums = list(threads.in_order(_sums, months))
        shapes = [(-1,)] * 4 + [(-1, series)] * 5
        return cls(*(np.reshape([s[n] for s in sums], shape) for n, shape in enumerate(shapes)))

    def take(self, months: np.ndarray) -> "Scores":
        """Some of the months, by position or by a mask."""
        return Scores(*(getattr(self, entry.name)[months] for entry in fields(self)))

    def r2(self) -> np.ndarray:
        """1 − Σ(r − f)²/Σr², pooled. The denominator is not demeaned."""
        return r2(self.errors.sum(axis=0), self.squares.sum())

    def r2_vs_benchmark(self) -> np.ndarray:
        errors = self.errors.sum(axis=0)
        return r2(errors, errors[-1])

    def r2_within(self) -> np.ndarray:
        return r2(self.errors_within.sum(axis=0), self.spread.sum())

    def losses(self) -> np.ndarray:
        """Each month's mean squared error, as (T, series)."""
        return self.errors / self.count[:, None]


def r2(errors: np.ndarray, total: np.ndarray | float) -> np.ndarray:
    return 100 * (1 - ratio(errors, total))


def ratio(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """NaN where the denominator is 0."""
    return numerator / np.where(np.equal(denominator, 0), np.nan, denominator)


def mean(values: np.ndarray) -> np.ndarray:
    """Over the first axis, leaving out NaN."""
    return ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))


def _sums(month: Month) -> tuple[np.ndarray | float, ...]:
    known = ~np.isnan(month.realized)
    realized, values = month.realized[known], month.values[:, known]
    errors = realized - values
    # Ranks have a mean of 0.
    ranks = rank_month(np.vstack([realized, values]).T).T.astype(float, order="C")
    lengths = np.sqrt(_squares(ranks))
    rank_ic = ratio(np.einsum("sn,n->s", ranks[1:], ranks[0]), lengths[1:] * lengths[0])
    return (
        month.number,
        len(realized),
        _squares(realized),
        _squares(realized - realized.mean()),
        _squares(errors),
        _squares(errors - errors.mean(axis=1, keepdims=True)),
        _squares(values - values[-1]),
        np.nan_to_num(rank_ic),
        lengths[1:] == 0,
    )


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("...n,...n->...", values, values)
