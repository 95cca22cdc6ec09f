"""The Welch-Goyal macro predictors, in the classic layout or that of 2022 on."""

import polars as pl

from gkx.inputs.duplicates import collapse
from gkx.inputs.table import Source, Table, finite

_COLUMNS = {
    "date": ["yyyymm", "date", "month"],
    "index": ["index", "price"],
    "bm": ["b/m", "bm", "b.m", "b_m"],
    "rfree": ["rfree", "rf"],
    **{name: [name] for name in ("d12", "e12", "tbl", "aaa", "baa", "lty", "ntis", "svar")},
}

# Prefixed, because `ep` and `bm` are also characteristics.
PREDICTORS = {
    "macro_dp": (pl.col("d12") / pl.col("index")).log(),
    "macro_ep": (pl.col("e12") / pl.col("index")).log(),
    "macro_bm": pl.col("bm"),
    "macro_ntis": pl.col("ntis"),
    "macro_tbl": pl.col("tbl"),
    "macro_tms": pl.col("lty") - pl.col("tbl"),
    "macro_dfy": pl.col("baa") - pl.col("aaa"),
    "macro_svar": pl.col("svar"),
}


def open_table(source: Source) -> Table:
    return Table(source, "data.macro", _COLUMNS)


def read(table: Table) -> pl.DataFrame:
    """`month`, its `risk_free` return, and the predictors as of its end; null where unknown."""
    frame = collapse(table.read(), table.name)
    problem = "{} is not a monthly risk-free return. Rates must be decimals (0.004), not percent."
    table.refuse(frame, "rfree", pl.col("rfree").abs() > 0.1, problem)
    predictors = {name: finite(value) for name, value in PREDICTORS.items()}
    return frame.select("month", risk_free="rfree", **predictors).sort("month")
