"""Timing: which months the panel covers, and the macro terms and target that each one gets."""

import polars as pl

from gkx.errors import GkxError
from gkx.months import month_text


def calendar(
    months: pl.Series, with_returns: pl.Series, macro: pl.DataFrame, macro_name: str, lag: int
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
    unknown = pl.any_horizontal(pl.exclude("month", "risk_free").is_null())
    frame = frame.filter((pl.col("month") <= with_returns.max()) | (unknown.cum_sum() == 0))
    needs_rate = pl.col("month").is_in(with_returns.implode())
    gaps = frame.filter(unknown | (pl.col("risk_free").is_null() & needs_rate))
    if gaps.is_empty():
        return frame
    first = gaps.row(0, named=True)
    absent = [name for name in predictors.columns if first[name] is None]
    what = ", ".join(name.removeprefix("macro_") for name in absent) or "Rfree"
    when = first["month"] - (1 + lag if absent else 0)
    # Suggest whichever cut keeps more of the data.
    last = gaps["month"][-1]
    if frame["month"][-1] - last > first["month"] - frame["month"][0]:
        fix = f"set split.start={month_text(last + 1)}"
    else:
        fix = f"set split.last_test_year={first['month'] // 12 - 1}"
    raise GkxError(
        f"{macro_name} has no {what} for {month_text(when)}, which the returns of "
        f"{month_text(first['month'])} need ({len(gaps)} of {len(frame)} months lack macro data). "
        f"Use a file that covers them, or {fix}."
    )


def with_target(rows: pl.DataFrame, months: pl.DataFrame) -> pl.DataFrame:
    """The rows in the calendar `months`, with `target`: their `total` less the risk-free return."""
    joined = rows.join(months.select("month", "risk_free"), on="month")
    return joined.with_columns(target=pl.col("total") - pl.col("risk_free")).drop(
        "total", "risk_free"
    )
