"""CRSP's monthly returns, in the legacy or the CIZ layout."""

import polars as pl

from gkx.inputs.duplicates import collapse
from gkx.inputs.table import Source, Table

MISSING_LETTERS = ("A", "B", "C", "S", "T", "P")
MISSING_NUMBERS = [-44.0, -55.0, -66.0, -77.0, -88.0, -99.0]


def open_table(source: Source) -> Table:
    # CIZ's MthRet already holds the delisting return, and comes without a DLRET.
    required = {"id": ["permno"], "date": ["date", "mthcaldt", "yyyymm"], "ret": ["ret", "mthret"]}
    return Table(source, "data.returns", required, {"dlret": ["dlret"]}, MISSING_LETTERS)


def read(table: Table) -> pl.DataFrame:
    """`id`, `month` and the decimal `total` return: (1 + RET)(1 + DLRET) − 1, or whichever of the
    two exists. Rows with neither are left out."""
    parts = [column for column in ("ret", "dlret") if column in table.columns]
    frame = table.read().with_columns(pl.col(parts).replace(MISSING_NUMBERS, None))
    for part in parts:
        problem = "{} is a loss of more than 100%. Returns must be decimals (0.05), not percent."
        table.refuse(frame, part, pl.col(part) < -1, problem)
    total = pl.col("ret")
    if "dlret" in parts:
        delisting = pl.col("dlret")
        total = pl.coalesce((1 + total) * (1 + delisting) - 1, total, delisting)
    frame = frame.select("row", "id", "month", total=total).drop_nulls("total")
    return collapse(frame, table.name).drop("row")
