"""Timing: which months the panel covers, and the macro terms and target that each one gets."""

import polars as pl

from gkx.errors import GkxError
from gkx.inputs.macro import PREFIX
from gkx.months import month_text
from gkx.panel.trail import Trail


def calendar(
    months: pl.Series,
    with_returns: pl.Series,
    macro: pl.DataFrame,
    macro_name: str,
    lag: int,
    trail: Trail,
) -> pl.DataFrame:
    """One row per panel month t: the risk-free return of t, and the predictors of t − 1 − lag.

    `months` have characteristics, and `with_returns` are those among them with any return. The
    panel starts at the first of these. After the last it goes on while the predictors are known.
    """
    predictors = macro.drop("risk_free").with_columns(pl.col("month") + 1 + lag)
    frame = (
        months.unique()
        .to_frame("month")
        .filter(pl.col("month") >= with_returns.min())
        .join(macro.select("month", "risk_free"), on="month", how="left")
        .join(predictors, on="month", how="left")
        .sort("month")
    )
    unknown = pl.any_horizontal(pl.col(name).is_null() for name in predictors.columns)
    frame = frame.filter((pl.col("month") <= with_returns.max()) | (unknown.cum_sum() == 0))
    needs_rate = pl.col("month").is_in(with_returns.implode())
    lacking = unknown | (pl.col("risk_free").is_null() & needs_rate)
    gaps = frame.filter(lacking)
    if gaps.is_empty():
        return frame
    first = gaps.row(0, named=True)
    absent = [name for name in predictors.columns if first[name] is None]
    what = ", ".join(name.removeprefix(PREFIX) for name in absent) or "Rfree"
    when = first["month"] - (1 + lag if absent else 0)
    # Suggest whichever cut keeps more of the data.
    last = gaps["month"][-1]
    if frame["month"][-1] - last > first["month"] - frame["month"][0]:
        fix = f"set split.start={month_text(last + 1)}"
    else:
        fix = f"set split.last_test_year={first['month'] // 12 - 1}"
    evidence = (
        f"{macro_name} has no {what} for {month_text(when)}, which the returns of "
        f"{month_text(first['month'])} need ({len(gaps)} of {len(frame)} months lack macro data)."
    )
    if frame.filter(needs_rate & ~lacking).is_empty():
        raise GkxError(f"{evidence} Use a file that covers them.")
    trail.fail(
        "macro_coverage", evidence, f"Use a file that covers them, or {fix}.", can_skip=False
    )
    return frame.remove(lacking)


def compounded(returns: pl.DataFrame, macro: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """`returns` with the `target` of each month t: the total return of t to t + horizon − 1, less
    the risk-free return of those months, both compounded.

    A stock earns the risk-free return in the later months in which it has none, so that survival
    selects nothing. The target is null where one of the months has no returns or no rate at all.
    """
    rates = macro.select("month", "risk_free").filter(
        pl.col("month").is_in(returns["month"].implode())
    )
    rows = returns.join(rates, on="month", how="left").sort("id", "month")
    ahead = rates.select("month", growth=1 + pl.col("risk_free"))
    bills = ahead
    for step in range(1, horizon):
        later = ahead.select(pl.col("month") - step, later="growth")
        bills = bills.join(later, on="month").select(
            "month", growth=pl.col("growth") * pl.col("later")
        )
    # A stock has at most one row a month, so those within the horizon are among its next few rows.
    relative = (1 + pl.col("total")) / (1 + pl.col("risk_free"))
    rows = rows.select("id", "month", relative=relative, product=relative)
    for step in range(1, horizon):
        same = pl.col("id").shift(-step) == pl.col("id")
        within = same & (pl.col("month").shift(-step) < pl.col("month") + horizon)
        factor = pl.when(within).then(pl.col("relative").shift(-step)).otherwise(1)
        rows = rows.with_columns(pl.col("product") * factor)
    joined = rows.join(bills, on="month")
    return joined.select("id", "month", target=(pl.col("product") - 1) * pl.col("growth"))


def with_target(
    rows: pl.DataFrame,
    months: pl.DataFrame,
    returns: pl.DataFrame,
    macro: pl.DataFrame,
    horizon: int,
) -> pl.DataFrame:
    """The rows in the calendar `months`, with their `target`."""
    joined = rows.join(months.select("month", "risk_free"), on="month")
    if horizon == 1:
        joined = joined.with_columns(target=pl.col("total") - pl.col("risk_free"))
    else:
        joined = joined.join(compounded(returns, macro, horizon), on=["id", "month"], how="left")
    return joined.drop("risk_free")
