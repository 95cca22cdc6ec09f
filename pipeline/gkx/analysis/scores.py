"""Out-of-sample R² and importance shares, from the frames of a saved study. All are in percent."""

import polars as pl

SIZE_GROUP = 1000


def _r2() -> pl.Expr:
    """1 − Σ(r − r̂)²/Σr² over the rows with a return. The denominator is not demeaned."""
    total = pl.col("realized").pow(2).sum()
    error = (pl.col("realized") - pl.col("forecast")).pow(2).sum()
    return pl.when(total > 0).then(100 * (1 - error / total)).alias("r2")


def r2(forecasts: pl.DataFrame) -> float | None:
    """Pooled over all rows; None if none has a return."""
    return forecasts.select(_r2()).item()


def r2_by_size(forecasts: pl.DataFrame, count: int = SIZE_GROUP) -> dict[str, float | None]:
    """`r2` of all stocks, and of each month's largest and smallest by lagged market cap.

    The groups are formed before looking at returns. A stock without a cap is in neither, and equal
    caps are ordered by id.
    """
    ordered = forecasts.drop_nulls("market_cap").sort("month", "market_cap", "id")
    place, size = pl.int_range(pl.len()).over("month"), pl.len().over("month")
    return {
        "all": r2(forecasts),
        f"top{count}": r2(ordered.filter(place + count >= size)),
        f"bottom{count}": r2(ordered.filter(place < count)),
    }


def metric_name(sample: str) -> str:
    """What MLflow and DVC call the R² of one of the samples of `r2_by_size`."""
    return "r2" if sample == "all" else f"r2_{sample}"


def r2_by_year(forecasts: pl.DataFrame) -> pl.DataFrame:
    return forecasts.group_by(year=pl.col("month").dt.year()).agg(_r2()).sort("year")


def importance_shares(importance: pl.DataFrame, kind: str) -> pl.DataFrame:
    """Each `variable`'s `share`: its mean fall in R² over windows, floored at 0, and scaled so that
    the shares sum to 100. They are null if no variable of this kind matters."""
    drops = importance.filter(pl.col("kind") == kind).group_by("variable", maintain_order=True)
    drop = pl.col("r2_drop").clip(lower_bound=0)
    share = pl.when(drop.sum() > 0).then(100 * drop / drop.sum())
    return drops.agg(pl.col("r2_drop").mean()).select("variable", share=share)
