"""Several series of forecasts for the same stock-months, a month at a time, and groups by size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from gkx.months import spans

SIZE_GROUP = 1000
# Microcaps lie below the first of these size percentiles, and large stocks above the second.
MICRO, LARGE = 0.2, 0.5


@dataclass(frozen=True, eq=False)
class Month:
    """One month's stocks by ascending id. A missing return or market cap is NaN."""

    number: int
    ids: np.ndarray
    realized: np.ndarray
    caps: np.ndarray
    values: np.ndarray  # (series, stocks)


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Attributes
    ----------
    rows : `id`, `month` (see `gkx.months`), `realized` and `market_cap`, sorted by month and id
    values : (series, rows)
    """

    rows: pl.DataFrame
    values: np.ndarray

    def months(self, keep: np.ndarray | None = None) -> Iterator[Month]:
        """The months that have a return, among the rows to `keep`."""
        ids, realized, caps = (self.rows[n].to_numpy() for n in ("id", "realized", "market_cap"))
        for number, span in spans(self.rows["month"]):
            at = span if keep is None else span.start + np.flatnonzero(keep[span])
            if not np.isnan(realized[at]).all():
                yield Month(number, ids[at], realized[at], caps[at], self.values[:, at])


def breakpoint_of(
    column: str, quantile: float, method: Literal["linear", "lower"] = "linear"
) -> pl.Expr:
    """The month's quantile over the stocks with `nyse` true; over all in a month without any."""
    value = pl.col(column)
    on_nyse = value.filter("nyse").quantile(quantile, method)
    return pl.coalesce(on_nyse, value.quantile(quantile, method)).over("month")


def largest(count: int) -> pl.Expr:
    """Which rows are among their month's largest by market cap; null for a row without one."""
    cap = pl.col("market_cap")
    return (cap.rank("ordinal") + count > cap.count()).over("month")


def size_groups(count: int = SIZE_GROUP) -> dict[str, pl.Expr]:
    """Which rows, sorted by month and id, belong to each group by lagged market cap.

    The groups are formed before looking at returns. A stock without a cap is in none, and equal
    caps are ordered by id.
    """
    cap = pl.col("market_cap")
    micro, large = (
        cap < breakpoint_of("market_cap", MICRO),
        cap > breakpoint_of("market_cap", LARGE),
    )
    groups = {
        "top1000": largest(count),
        "bottom1000": cap.rank("ordinal").over("month") <= count,
        "micro": micro,
        "small": ~micro & ~large,
        "large": large,
        "no_microcaps": ~micro,
    }
    return {name: member.fill_null(False) for name, member in groups.items()}
