"""Portfolios sorted each month on the forecast. Returns are monthly decimals."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gkx import threads
from gkx.analysis.forecasts import Month
from gkx.analysis.scores import ratio

WEIGHTINGS = ("vw", "ew")
NAMES = (*(str(decile) for decile in range(1, 11)), "H-L")


@dataclass(frozen=True, eq=False)
class Deciles:
    """Stocks are sorted before looking at returns. Those without one are then left out of their
    portfolio, as are those without a market cap under value weights. An empty portfolio has NaN.

    Attributes
    ----------
    months : (T,)
    predicted, returns : (T, series, 11), the deciles from the lowest, then 10 less 1
    traded : (T, series, 2), Σ|wₜ − wₜ₋₁(1 + r)/(1 + Σwₜ₋₁r)| of deciles 1 and 10. The first month
        buys them whole.
    """

    months: np.ndarray
    predicted: np.ndarray
    returns: np.ndarray
    traded: np.ndarray

    @property
    def long_short(self) -> np.ndarray:
        return self.returns[:, :, -1]


def sort(months: Iterable[Month], series: int) -> dict[str, Deciles]:
    """The portfolios under each of the `WEIGHTINGS`."""
    numbers, means, traded = [], [], []
    ids, held = np.empty(0, dtype=int), np.empty((series, 2, 2, 0))
    for month, averages, legs in threads.in_order(_portfolios, months):
        _, before, now = np.intersect1d(ids, month.ids, assume_unique=True, return_indices=True)
        change = legs.copy()
        change[..., now] -= held[..., before]
        sold = np.delete(held, before, axis=-1)
        traded.append(np.abs(change).sum(axis=-1) + np.abs(sold).sum(axis=-1))
        ids, held = month.ids, _scaled(legs * (1 + np.nan_to_num(month.realized)))
        numbers.append(month.number)
        means.append(averages)
    mean, trades = np.reshape(means, (-1, series, 2, 2, 11)), np.reshape(traded, (-1, series, 2, 2))
    return {
        name: Deciles(np.array(numbers), mean[:, :, w, 0], mean[:, :, w, 1], trades[:, :, w])
        for w, name in enumerate(WEIGHTINGS)
    }


def shares(forecast: np.ndarray) -> np.ndarray:
    """The share of each stock in each decile, as (10, stocks).

    The stocks fill n equal places, and a decile is a tenth of those. A stock, or a group with tied
    forecasts, is spread pro rata over the deciles that its places span.
    """
    _, group, sizes = np.unique(forecast, return_inverse=True, return_counts=True)
    size, end = 10.0 * sizes[group], 10.0 * sizes.cumsum()[group]
    # In whole numbers, so that a constant forecast gives ten portfolios that are exactly alike.
    edges = len(forecast) * np.arange(11.0)[:, None]
    return np.diff(np.minimum(np.maximum(edges, end - size), end), axis=0) / size


def _portfolios(month: Month) -> tuple[Month, np.ndarray, np.ndarray]:
    """The (series, weighting, forecast or return, 11) means, and the (series, weighting, leg,
    stocks) weights."""
    known, realized = ~np.isnan(month.realized), np.nan_to_num(month.realized)
    base = np.array([np.nan_to_num(month.caps) * known, known])
    means = np.empty((len(month.values), 2, 2, 11))
    legs = np.empty((len(month.values), 2, 2, len(known)))
    for series, forecast in enumerate(month.values):
        share = shares(forecast)
        terms = base[:, None] * np.array([np.ones(len(known)), forecast, realized])
        # Not a BLAS call, whose rounding differs between rows that are alike.
        sums = np.einsum("wkn,dn->wkd", terms, share)
        means[series, ..., :10] = ratio(sums[:, 1:], sums[:, :1])
        legs[series] = _scaled(base[:, None] * share[[0, 9]])
    means[..., 10] = means[..., 9] - means[..., 0]
    return month, means, legs


def _scaled(weights: np.ndarray) -> np.ndarray:
    """To sum to 1 over the last axis, unless they sum to 0."""
    total = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(total == 0, 1, total)
