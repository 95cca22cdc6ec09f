"""Portfolios that no forecast shapes: the largest stocks, 2 × 3 sorts and their factors."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gkx.analysis.forecasts import Forecasts, breakpoint_of, largest
from gkx.analysis.scores import r2, ratio
from gkx.months import spans

INDEX, INDEX_STOCKS = "S&P 500", 500


@dataclass(frozen=True)
class Sort:
    """`names` are those of its factor's long side, its short side and the middle."""

    characteristic: str
    factor: str
    names: tuple[str, str, str]
    long_in_high: bool = True


SORTS = {
    "value": Sort("bm", "HML", ("Value", "Growth", "Neutral")),
    "investment": Sort("agr", "CMA", ("Conservative", "Aggressive", "Neutral"), False),
    "profitability": Sort("operprof", "RMW", ("Robust", "Weak", "Neutral")),
    "momentum": Sort("mom12m", "UMD", ("Up", "Down", "Medium")),
}
FACTORS = ("SMB", "HML", "RMW", "CMA", "UMD")
# The group and name of each, in the paper's order.
PORTFOLIOS = [
    *(("factor", name) for name in (INDEX, *FACTORS)),
    *(
        (group, f"{size} {name}")
        for group, sort in SORTS.items()
        for size in ("Big", "Small")
        for name in sort.names
    ),
]


@dataclass(frozen=True, eq=False)
class Portfolios:
    """Value-weighted over the stocks with a return; NaN where a portfolio is empty.

    Attributes
    ----------
    months : (T,) consecutive
    returns : (T, portfolios)
    forecasts : (T, portfolios, series), NaN in the months without forecasts
    """

    months: np.ndarray
    returns: np.ndarray
    forecasts: np.ndarray

    @property
    def tested(self) -> np.ndarray:
        """`returns` in the months with forecasts, and NaN in the others."""
        return np.where(np.isnan(self.forecasts[:, :, 0]), np.nan, self.returns)

    def r2(self) -> np.ndarray:
        """Against a forecast of zero, in percent, as (portfolios, series)."""
        returns = self.tested[:, :, None]
        return r2(np.nansum((returns - self.forecasts) ** 2, 0), np.nansum(returns**2, 0))


def form(rows: pl.DataFrame, forecasts: Forecasts) -> Portfolios:
    """`rows` are sorted by month and id: those of `forecasts`, after any earlier months. They have
    `month`, `target`, `market_cap`, `nyse` and each sort's characteristic, null where unknown."""
    members, lead = _members(rows), len(rows) - len(forecasts.rows)
    target = rows["target"].fill_null(0).to_numpy()
    caps = (rows["market_cap"].fill_null(0) * rows["target"].is_not_null()).to_numpy()
    months = np.arange(rows["month"][0], rows["month"][-1] + 1)
    means = np.full((len(months), members.shape[1], 1 + len(forecasts.values)), np.nan)
    for number, span in spans(rows["month"]):
        weights = members[span].T * caps[span]
        weights = ratio(weights, weights.sum(axis=1, keepdims=True))
        means[number - months[0], :, 0] = weights @ target[span]
        if span.start >= lead:
            values = forecasts.values[:, span.start - lead : span.stop - lead]
            # From the first stock's, so that a flat forecast gives a factor exactly none.
            means[number - months[0], :, 1:] = weights @ (values - values[:, :1]).T + values[:, 0]

    # (months, sort, big or small, long, short or middle, ...)
    sorts = means[:, 1:].reshape(len(months), len(SORTS), 2, 3, -1)
    spreads = (sorts[:, :, :, 0] - sorts[:, :, :, 1]).mean(axis=2).swapaxes(0, 1)
    factors = dict(zip((sort.factor for sort in SORTS.values()), spreads, strict=True))
    factors["SMB"] = (sorts[:, 0, 1] - sorts[:, 0, 0]).mean(axis=1)
    long_short = np.stack([factors[name] for name in FACTORS], axis=1)
    everything = np.concatenate([means[:, :1], long_short, means[:, 1:]], axis=1)
    return Portfolios(months, everything[:, :, 0], everything[:, :, 1:])


def _members(rows: pl.DataFrame) -> np.ndarray:
    """(rows, 25) booleans: the index, and then the six portfolios of each sort."""
    cap = pl.col("market_cap")
    rows = rows.with_columns(
        *(pl.when(cap.is_not_null()).then(sort.characteristic) for sort in SORTS.values()),
        big=cap > breakpoint_of("market_cap", 0.5),
    )
    members = [largest(INDEX_STOCKS)]
    for sort in SORTS.values():
        # A breakpoint is a stock's own value, so ranks divide the stocks as raw values would.
        value = pl.col(sort.characteristic)
        lower, upper = (breakpoint_of(sort.characteristic, q, "lower") for q in (0.3, 0.7))
        low, high = value <= lower, value > upper
        sides = *((high, low) if sort.long_in_high else (low, high)), ~low & ~high
        members += [size & side for size in (pl.col("big"), ~pl.col("big")) for side in sides]
    columns = (member.fill_null(False).alias(str(n)) for n, member in enumerate(members))
    return rows.lazy().select(columns).collect().to_numpy(order="c")
