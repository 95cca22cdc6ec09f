"""The paper's characteristics that prices allow, as known at the end of each month t.

The definitions are those of Green, Hand and Zhang (2017), which the paper follows. Each is made
only if the columns that it needs are there. docs/data.md lists them.
"""

import polars as pl

from gkx.months import month_of

KEYS = ["id", "month"]
# What is carried over from a month's last row.
LATEST = ("adjusted_price", "price", "shares", "market_cap", "delisting")
LABELS = ("industry", "exchange", "share_code", "country")
BETA_MONTHS, LEAST_WEEKS, LEAST_MONTHS = 36, 52, 24
LEAST_DAYS = 10
# A change in price over more calendar days than this is no daily return.
LONGEST_GAP = 10


def monthly(rows: pl.DataFrame, *, daily: bool) -> pl.DataFrame:
    """`id`, `month`, its `return`, its last values, and the characteristics.

    `rows` are sorted by `id` and time. They have `month`, and `day` if they are `daily`.
    """
    has = set(rows.columns)
    level = "adjusted_price" if "adjusted_price" in has else "price"
    latest = [pl.col(name).drop_nulls().last() for name in (*LATEST, *LABELS) if name in has]
    if daily:
        if "return" not in has:
            recent = (pl.col("day") - _before("day")).dt.total_days() <= LONGEST_GAP
            change = pl.when(recent).then(pl.col(level) / _before(level) - 1)
            rows = rows.with_columns(change.alias("return"))
        summed = {"volume": _if_any("volume", pl.sum("volume"))} if "volume" in has else {}
        summed["return"] = _compounded()
        months = rows.group_by(KEYS, maintain_order=True).agg(*latest, **summed, **_of_days(has))
    else:
        months = rows.drop("high", "low", strict=False)
    months = _without_gaps(months)
    if "return" not in has:
        months = months.with_columns((pl.col(level) / _before(level) - 1).alias("return"))
    periods = _weeks(rows) if daily else months.select(*KEYS, "return", period="month")
    months = months.join(_market_sums(periods), KEYS, "left", maintain_order="left")
    months = months.with_columns(
        **_momentum(), **_size_and_trading(has), **_beta(LEAST_WEEKS if daily else LEAST_MONTHS)
    )
    months = months.filter("listed").drop("listed", "^sum .*$")
    if "industry" in has:
        peers = pl.col("mom12m").mean().over("month", "industry")
        months = months.with_columns(indmom=_if_known("industry", peers))
    return months


def _before(column: str, rows: int = 1) -> pl.Expr:
    """The stock's value so many rows earlier."""
    return pl.when(pl.col("id") == pl.col("id").shift(rows)).then(pl.col(column).shift(rows))


def _if_known(column: str, value: pl.Expr) -> pl.Expr:
    return pl.when(pl.col(column).is_not_null()).then(value)


def _if_any(column: str, value: pl.Expr, least: int = 1) -> pl.Expr:
    return pl.when(pl.count(column) >= least).then(value)


def _compounded() -> pl.Expr:
    return _if_any("return", pl.col("return").log1p().sum().exp() - 1)


def _without_gaps(months: pl.DataFrame) -> pl.DataFrame:
    """A row for every month from a stock's first to its last, so that a row back is a month back.
    Those that were there are `listed`."""
    span = pl.int_range(pl.min("month"), pl.max("month") + 1, dtype=pl.Int32).alias("month")
    every = months.group_by("id", maintain_order=True).agg(span).explode("month")
    return every.join(months.with_columns(listed=True), KEYS, "left", maintain_order="left")


def _of_days(has: set[str]) -> dict[str, pl.Expr]:
    """The characteristics of a month's days."""
    change, volume = pl.col("return"), pl.col("volume")
    dollars = pl.when(volume > 0).then(pl.col("price") * volume)
    turnover = volume / pl.col("shares")
    idle = (volume == 0).sum() + 1 / turnover.sum() / 480_000
    made = {
        "maxret": (change.max(), ["return"]),
        "retvol": (change.std(), ["return"]),
        "ill": ((change.abs() / dollars).mean(), ["volume", "price"]),
        "std_dolvol": (dollars.log().std(), ["volume", "price"]),
        "std_turn": (turnover.std(), ["volume", "shares"]),
        "zerotrade": (idle * 21 / volume.count(), ["volume", "shares"]),
        "baspread": (
            (2 * (pl.col("high") - pl.col("low")) / (pl.col("high") + pl.col("low"))).mean(),
            ["high", "low"],
        ),
    }
    return {
        name: _if_any(needs[0], value, LEAST_DAYS)
        for name, (value, needs) in made.items()
        if set(needs) <= {*has, "return"}
    }


def _weeks(days: pl.DataFrame) -> pl.DataFrame:
    """Each week's return, in the month of its Sunday: only then is all of it known."""
    number = pl.col("day").cast(pl.Int32)
    sunday = (number + 3) // 7 * 7 + 3
    weeks = days.group_by("id", sunday.alias("period"), maintain_order=True).agg(
        _compounded().alias("return")
    )
    return weeks.with_columns(month=month_of(pl.col("period").cast(pl.Date)).cast(pl.Int32))


def _market_sums(periods: pl.DataFrame) -> pl.DataFrame:
    """Each month's sums for a regression of returns y on their equal-weighted mean x."""
    x, y = pl.col("x"), pl.col("return")
    terms = {"x": x, "y": y, "xx": x * x, "xy": x * y, "yy": y * y}
    return (
        periods.drop_nulls("return")
        .with_columns(x=y.mean().over("period"))
        .group_by(KEYS)
        .agg(pl.len().alias("sum n"), *(t.sum().alias(f"sum {n}") for n, t in terms.items()))
    )


def _beta(least: int) -> dict[str, pl.Expr]:
    n, x, y, xx, xy, yy = (
        pl.col(f"sum {name}")
        .cast(pl.Float64)
        .fill_null(0)
        .rolling_sum(BETA_MONTHS, min_samples=1)
        .over("id")
        for name in ("n", "x", "y", "xx", "xy", "yy")
    )
    covariance = xy - x * y / n
    beta = pl.when(n >= least).then(covariance / (xx - x * x / n))
    residual = (yy - y * y / n - beta * covariance).clip(0)
    return {"beta": beta, "betasq": beta**2, "idiovol": (residual / (n - 1)).sqrt()}


def _momentum() -> dict[str, pl.Expr]:
    def past(newest: int, oldest: int) -> pl.Expr:
        """The return of the months t − oldest to t − newest; null unless all are known."""
        growth = [1 + _before("return", lag) for lag in range(newest, oldest + 1)]
        return pl.reduce(lambda a, b: a * b, growth) - 1

    return {
        "mom1m": pl.col("return"),
        "mom6m": past(1, 5),
        "mom12m": past(1, 11),
        "mom36m": past(12, 35),
        "chmom": past(0, 5) - past(6, 11),
    }


def _size_and_trading(has: set[str]) -> dict[str, pl.Expr]:
    made: dict[str, pl.Expr] = {}
    if "market_cap" in has or {"price", "shares"} <= has:
        cap = pl.col("market_cap") if "market_cap" in has else pl.col("price") * pl.col("shares")
        made |= {"market_cap": cap, "mvel1": cap}
    if {"volume", "price"} <= has:
        made["dolvol"] = (_before("volume") * _before("price")).log()
    if {"volume", "shares"} <= has:
        traded = pl.mean_horizontal(
            "volume", _before("volume"), _before("volume", 2), ignore_nulls=False
        )
        made["turn"] = traded / pl.col("shares")
    return made
