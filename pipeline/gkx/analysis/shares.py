"""Importance as shares in percent, from a model's saved frame of it. Null if nothing matters."""

import polars as pl


def of_r2(importance: pl.DataFrame, kind: str) -> pl.DataFrame:
    """Each `variable`'s `share`: its mean fall in R² over windows, floored at 0, and scaled."""
    drops = importance.filter(pl.col("kind") == kind).group_by("variable", maintain_order=True)
    return drops.agg(pl.col("r2_drop").mean()).select("variable", share=_share("r2_drop"))


def of_sensitivity(importance: pl.DataFrame) -> pl.DataFrame:
    """Scaled within each window first: the scale of a tree's values depends on its settings."""
    measured = importance.drop_nulls("sensitivity")
    shares = measured.with_columns(share=_share("sensitivity").over("test_year"))
    return shares.group_by("variable", maintain_order=True).agg(pl.col("share").mean())


def _share(column: str) -> pl.Expr:
    value = pl.col(column).clip(lower_bound=0)
    return pl.when(value.sum() > 0).then(100 * value / value.sum())
