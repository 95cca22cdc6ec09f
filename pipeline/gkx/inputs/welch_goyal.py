"""The Welch-Goyal macro predictors, in the classic layout or that of 2022 on."""

import polars as pl

COLUMNS = {
    "index": ["index", "price"],
    "bm": ["b/m", "bm", "b.m", "b_m"],
    **{name: [name] for name in ("d12", "e12", "tbl", "aaa", "baa", "lty", "ntis", "svar")},
}

PREDICTORS = {
    "dp": (pl.col("d12") / pl.col("index")).log(),
    "ep": (pl.col("e12") / pl.col("index")).log(),
    "bm": pl.col("bm"),
    "ntis": pl.col("ntis"),
    "tbl": pl.col("tbl"),
    "tms": pl.col("lty") - pl.col("tbl"),
    "dfy": pl.col("baa") - pl.col("aaa"),
    "svar": pl.col("svar"),
}
