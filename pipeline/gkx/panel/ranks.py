"""Cross-sectional ranks."""

import polars as pl


def rank_month(month: pl.DataFrame) -> pl.DataFrame:
    """Each column as 2·rank/(n + 1) − 1 in float32, over its n observed values.

    Ties share their average rank. A null stays null; the readers have made NaN and infinity null.
    """
    span = pl.all().count() + 1
    # In this form the median is exactly 0, and a reversed order gives exactly the negative.
    return month.select(((pl.all().rank("average") * 2 - span) / span).cast(pl.Float32))
