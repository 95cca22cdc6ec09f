"""CRSP's monthly returns, in the legacy or the CIZ layout."""

import polars as pl

from gkx.inputs.duplicates import collapse
from gkx.inputs.table import Source, Table

MISSING_LETTERS = ("A", "B", "C", "S", "T", "P")
MISSING_NUMBERS = [-44.0, -55.0, -66.0, -77.0, -88.0, -99.0]
# EXCHCD, regular or when-issued, and CIZ's PrimaryExch.
NYSE = r"(?i)^\s*(3?1([.,]0*)?|N|NYSE)\s*$"


def open_table(source: Source) -> Table:
    required = {"id": ["permno"], "date": ["date", "mthcaldt", "yyyymm"], "ret": ["ret", "mthret"]}
    optional = {"dlret": ["dlret"], "exchange": ["exchcd", "primaryexch"]}
    return Table(source, "data.returns", required, optional, MISSING_LETTERS, text=["exchange"])


def read(table: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The returns, and the `id` and `month` of the rows that are listed on the NYSE."""
    frame = table.read()
    on_nyse = pl.col("exchange").str.contains(NYSE) if "exchange" in table.columns else False
    return _returns(table, frame), frame.filter(on_nyse).select("id", "month").unique()


def _returns(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """`id`, `month` and the decimal `total` return: (1 + RET)(1 + DLRET) − 1, or whichever of the
    two exists. Rows with neither are left out."""

    def returns(column: str) -> pl.DataFrame:
        rows = frame.select("row", "id", "month", pl.col(column).replace(MISSING_NUMBERS, None))
        problem = "{} is a loss of more than 100%. Returns must be decimals (0.05), not percent."
        table.refuse(rows, column, pl.col(column) < -1, problem)
        return collapse(rows.drop_nulls(column), table.name).drop("row")

    # CIZ's MthRet already holds the delisting return.
    if "dlret" not in table.columns or table.heading("ret").lower() == "mthret":
        return returns("ret").rename({"ret": "total"})
    # A delisting may stand on a row of its own, dated within the month.
    both = returns("ret").join(returns("dlret"), on=["id", "month"], how="full", coalesce=True)
    compounded = (1 + pl.col("ret")) * (1 + pl.col("dlret")) - 1
    return both.select("id", "month", total=pl.coalesce(compounded, "ret", "dlret"))
