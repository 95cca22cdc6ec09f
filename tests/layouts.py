"""A panel in the authors' layout, written again as each source would hold it."""

from functools import cache

import numpy as np
import polars as pl

from gkx.months import month_end, month_number, month_of

FIRST = month_number(1990, 1)


def moved(frame, months, column="DATE", spelling="%Y%m%d"):
    """The frame with its YYYYMMDD or YYYYMM dates so many months later."""
    dates = frame[column].unique()
    first = (dates.cast(pl.String).str.slice(0, 6) + "01").str.to_date("%Y%m%d")
    later = pl.select(month_end(month_of(pl.lit(first)) + months).dt.strftime(spelling)).to_series()
    return frame.with_columns(pl.col(column).replace_strict(dates, later))


def rewritten(stocks, returns):
    """By a name for the layout: its source, its settings and its frames."""
    stocks = stocks.drop("simulated", strict=False)
    returns = returns.drop("simulated", strict=False)
    key = {"PERMNO": "permno", "date": "DATE"}
    both = stocks.join(returns.rename(key), ["permno", "DATE"], "left")
    ciz = returns.rename({"date": "MthCalDt", "RET": "MthRet"})
    osap = moved(stocks, -1, spelling="%Y%m").rename({"DATE": "yyyymm"}).drop("sic2")
    own = moved(both, -1, spelling="%Y-%m-%d").rename(
        {"DATE": "when", "RET": "Next %", "sic2": "sector", "permno": "code"}
    )
    own = own.with_columns(
        pl.format("S{}", "code").alias("code"),
        pl.format("Sector {}", "sector").alias("sector"),
        pl.col("Next %") * 100,
    )
    columns = {"id": "code", "date": "when", "return": "Next %"}
    declared = {"timing": "current", "return_timing": "next", "units": "percent"}
    return {
        "gkx": ("gkx", {}, {"characteristics": stocks, "returns": returns}),
        "gkx of 2020": ("gkx", {}, {"characteristics": both.with_columns(prc=5, mve0=1)}),
        "ciz": ("gkx", {}, {"characteristics": stocks, "returns": pl.concat([ciz, ciz.head(9)])}),
        "osap": ("osap", {}, {"characteristics": osap.rename(str.title), "returns": returns}),
        "table, lagged": ("table", {"timing": "lagged"}, {"characteristics": both}),
        "table, led": ("table", declared | {"columns": columns}, {"characteristics": own}),
        "table, two files": (
            "table",
            {"timing": "current"},
            {"characteristics": moved(stocks, -1), "returns": returns},
        ),
    }


def as_jkp(stocks, returns, rates):
    """`rates` has `yyyymm` and `Rfree`."""
    returns = returns.select(permno="PERMNO", DATE="date", ret="RET", yyyymm=pl.col("date") // 100)
    excess = returns.join(rates.select("yyyymm", "Rfree"), "yyyymm").select(
        "permno", "DATE", ret_exc_lead1m=pl.col("ret") - pl.col("Rfree")
    )
    rows = stocks.drop("simulated", strict=False).join(excess, ["permno", "DATE"], "left")
    others = dict.fromkeys(("ret", "ret_exc", "ret_local"), pl.col("ret_exc_lead1m"))
    rows = rows.with_columns(me="mvel1", excntry=pl.lit("USA"), size_grp=pl.lit("mega"), **others)
    rows = moved(rows, -1, spelling="%Y-%m-%d")
    return rows.rename({"permno": "id", "DATE": "eom", "sic2": "ff49"})


@cache
def market(stocks=80, months=60):
    """The three frames of a market whose size, momentum and index follow its returns."""
    generator, lead = np.random.default_rng(0), 14
    index = generator.normal(0.008, 0.045, months + lead)
    returns = index[:, None] + generator.normal(0, 0.09, (months + lead, stocks))
    level = np.cumprod(1 + returns, axis=0) * generator.lognormal(5, 2, stocks)
    number = pl.Series(FIRST - lead + np.arange(months + lead))
    dates = pl.select(month_end(pl.lit(number)).dt.strftime("%Y%m%d").cast(int)).to_series()
    t = np.arange(lead, months + lead)
    keys = {
        "permno": np.tile(10_000 + np.arange(stocks), months),
        "DATE": np.repeat(dates.to_numpy()[t], stocks),
    }
    values = {
        "mvel1": level[t - 1],
        "mom1m": returns[t - 1],
        "mom12m": level[t - 2] / level[t - 13] - 1,
        "bm": generator.random((months, stocks)),
        "sic2": np.tile(np.arange(stocks) % 3, (months, 1)),
    }
    others = ("b/m", "tbl", "AAA", "BAA", "lty", "ntis", "svar")
    return {
        "characteristics": pl.DataFrame(keys | {n: v.ravel() for n, v in values.items()}),
        "returns": pl.DataFrame(
            {"PERMNO": keys["permno"], "date": keys["DATE"], "RET": returns[t].ravel()}
        ),
        "macro": pl.DataFrame(
            {"yyyymm": dates // 100, "Index": 100 * np.cumprod(1 + index), "D12": 3.0, "E12": 6.0}
            | {name: generator.uniform(0.01, 0.05, len(dates)) for name in others}
            | {"Rfree": generator.uniform(0.002, 0.004, len(dates))}
        ),
    }
