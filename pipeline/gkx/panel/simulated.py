"""A simulated market: the process of the paper's Appendix A, in the layouts of the real files.

The c1, c2 and c3 of `process` are named mvel1, bm and mom12m, and x is the macro predictor dp. The
other predictors are noise of a realistic size, and mom1m is the last month's return. A later
`last_year` leaves the earlier months as they were.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import pyarrow.parquet

from gkx import published, storage
from gkx.inputs.table import STAMP
from gkx.models.settings import Checked
from gkx.months import month_end, month_number
from gkx.panel import process
from gkx.panel.ranks import rank_month

TRUE_PREDICTORS = ("mvel1", "bm", "mom12m")
# The macro file begins this long before the stocks, which leaves room for `data.macro_lag`.
LEAD_MONTHS = 24
MAX_CHARACTERISTICS = 1000
MAX_ROWS = 200_000_000


@dataclass(frozen=True)
class Market(Checked):
    truth: process.Truth
    stocks: int
    growth: float
    exit_rate: float
    missing_rate: float
    n_characteristics: int
    industries: int
    first_year: int
    last_year: int
    seed: int

    def __post_init__(self) -> None:
        self.require("stocks", 2)
        self.require("growth", 0, 1)
        self.require("exit_rate", 0, 1)
        self.require("missing_rate", 0, 0.9)
        self.require("n_characteristics", len(TRUE_PREDICTORS), MAX_CHARACTERISTICS)
        self.require("industries", 1, 99)
        self.require("first_year", 1800, 2999)
        self.require("last_year", self.first_year, 2999)
        self.require("seed", 0)
        if self.sizes().sum() > MAX_ROWS:
            raise ValueError(f"stocks, growth and the years give more than {MAX_ROWS:,} rows")

    @property
    def months(self) -> range:
        return range(month_number(self.first_year, 1), month_number(self.last_year + 1, 1))

    @property
    def extra_characteristics(self) -> tuple[str, ...]:
        """The names of those beyond the paper's 94: x95, x96 and so on."""
        first = len(published.characteristics()) + 1
        return tuple(f"x{number}" for number in range(first, self.n_characteristics + 1))

    def sizes(self) -> np.ndarray:
        """The number of stocks in each month."""
        return np.floor(self.stocks * (1 + self.growth) ** (np.arange(len(self.months)) / 12))


def write(market: Market, folder: Path, suffix: Literal["csv", "parquet"]) -> dict[str, Path]:
    """Write the three files a month at a time. Return their paths by the name of the setting."""
    paths = {name: folder / f"{name}.{suffix}" for name in ("characteristics", "returns", "macro")}
    macro = _macro(market)
    returns = []

    def characteristics() -> Iterator[pl.DataFrame]:
        for month in _months(market, macro):
            returns.append(month.select(PERMNO="permno", date="DATE", RET="RET"))
            yield month.drop("RET")

    _write(paths["characteristics"], characteristics())
    _write(paths["returns"], iter(returns))
    _write(paths["macro"], iter([macro]))
    return paths


def _write(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    stamped = (frame.with_columns(pl.lit(1, pl.Int8).alias(STAMP)) for frame in frames)
    first = next(stamped)
    with storage.atomic(path) as partial, partial.open("wb") as file:
        if path.suffix == ".csv":
            first.write_csv(file)
            for frame in stamped:
                frame.write_csv(file, include_header=False)
            return
        schema = first.to_arrow().schema
        with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=False) as writer:
            writer.write_table(first.to_arrow())
            for frame in stamped:
                writer.write_table(frame.to_arrow())


def _macro(market: Market) -> pl.DataFrame:
    months = np.arange(market.months.start - LEAD_MONTHS, market.months.stop)
    shocks = np.random.default_rng([market.seed, 0]).standard_normal((len(months), 8))
    dp, ep, bm, ntis, tbl, tms, dfy, svar = process.path(shocks, process.MACRO_PERSISTENCE).T
    bill = 0.04 * np.exp(0.35 * tbl)
    long_yield = bill + 0.015 + 0.01 * tms
    return pl.DataFrame(
        {
            "yyyymm": months // 12 * 100 + months % 12 + 1,
            "Index": np.full(len(months), 100.0),
            "D12": 100 * np.exp(dp),
            "E12": 100 * np.exp(-2.8 + 0.3 * ep),
            "b/m": 0.5 * np.exp(0.3 * bm),
            "tbl": bill,
            "AAA": long_yield + 0.005,
            "BAA": long_yield + 0.005 + 0.01 * np.exp(0.4 * dfy),
            "lty": long_yield,
            "ntis": 0.01 + 0.02 * ntis,
            "Rfree": bill / 12,
            "svar": 0.002 * np.exp(0.8 * svar),
        }
    )


def _months(market: Market, macro: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Each month's rows in the authors' layout, with the total return `RET` beside them."""
    generator = np.random.default_rng([market.seed, 1])
    others = (name for name in published.characteristics() if name not in TRUE_PREDICTORS)
    names = [*TRUE_PREDICTORS, *others, *market.extra_characteristics][: market.n_characteristics]
    persistence = process.persistences(generator, len(names))
    states, risk_free = (macro["D12"] / macro["Index"]).log(), macro["Rfree"]
    ids, industry = np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)
    latent, total, issued = np.empty((0, len(names))), np.empty(0), 10_000

    for t, size in enumerate(market.sizes().astype(int)):
        stay = generator.random(len(ids)) >= market.exit_rate
        new = size - stay.sum()
        ids, issued = np.append(ids[stay], issued + np.arange(new)), issued + new
        industry = np.append(industry[stay], generator.integers(1, market.industries + 1, new))
        previous, latent = latent[stay], generator.standard_normal((size, len(names)))
        latent[: len(previous)] = process.step(previous, persistence, latent[: len(previous)])
        values = latent.copy()
        values[:, 0] = np.exp(12 + 2 * latent[:, 0])
        if "mom1m" in names:
            values[:, names.index("mom1m")] = np.append(total[stay], np.full(new, np.nan))
        values[generator.random(values.shape) < market.missing_rate] = np.nan

        # The layout decides how the product below is rounded, and so a seed's last digits.
        ranks = np.asfortranarray(rank_month(latent[:, :3]), dtype=float)
        expected = process.expected(market.truth, ranks, states[LEAD_MONTHS + t - 1])
        noise = process.noise(generator, ranks)
        total = np.maximum(risk_free[LEAD_MONTHS + t] + expected + noise, -0.99)

        last_weekday = month_end(pl.lit(market.months[t])).dt.add_business_days(0, roll="backward")
        # Industries and returns go missing too, but less often.
        known = generator.random((2, size)) >= market.missing_rate / 10
        yield (
            pl.DataFrame(values, names, orient="row")
            .fill_nan(None)
            .select(
                pl.Series("permno", ids),
                last_weekday.dt.strftime("%Y%m%d").cast(pl.Int32).alias("DATE"),
                pl.all(),
                sic2=pl.when(pl.Series(known[0])).then(pl.Series(industry)),
                RET=pl.when(pl.Series(known[1])).then(pl.Series(total)),
            )
        )
