"""Returns and listing facts by CRSP's conventions, legacy or CIZ, in whichever file holds them."""

import polars as pl

from gkx.inputs.duplicates import collapse
from gkx.inputs.table import Table

MISSING_LETTERS = ("A", "B", "C", "S", "T", "P")
MISSING_NUMBERS = [-44.0, -55.0, -66.0, -77.0, -88.0, -99.0]
CODES = dict.fromkeys(("return", "delisting"), MISSING_LETTERS)

# EXCHCD, regular or when-issued, and CIZ's PrimaryExch.
_EXCHANGES = {
    **dict.fromkeys(("1", "31", "n"), "nyse"),
    **dict.fromkeys(("2", "32", "a", "nyse american", "nyse mkt"), "amex"),
    **dict.fromkeys(("3", "33", "q"), "nasdaq"),
}
# CIZ has no share code. Together these values select what 10 and 11 do.
COMMON_STOCK = {
    "sharetype": ["NS"],
    "securitytype": ["EQTY"],
    "securitysubtype": ["COM"],
    "usincflg": ["Y"],
    "issuertype": ["ACOR", "CORP"],
}


def exchanges(written: pl.Series) -> pl.Series:
    """nyse, amex or nasdaq for any of their codes; anything else in lower case."""
    spellings = written.drop_nulls().unique()
    tidy = spellings.str.strip_chars().str.to_lowercase().str.replace(r"[.,]0*$", "")
    names = tidy.replace(_EXCHANGES)
    return written.replace_strict(spellings, names, default=None, return_dtype=pl.String)


def share_code() -> pl.Expr:
    """11 for a US common stock in the CIZ layout, and 0 for any other security."""
    matches = (pl.col(n).str.to_uppercase().is_in(values) for n, values in COMMON_STOCK.items())
    return pl.all_horizontal(matches) * 11.0


def decimals(
    table: Table, rows: pl.DataFrame, column: str, *, percent: bool, excess: bool
) -> pl.DataFrame:
    """The rows with this column of returns as decimals, and null for a missing code."""
    value = pl.col(column) / 100 if percent else pl.col(column)
    for code in MISSING_NUMBERS if percent else ():
        # A code is far more frequent than the losses around it.
        near = rows[column].filter((rows[column] - code).abs() <= 1.5)
        if 3 * (near == code).sum() > 2 * len(near):
            problem = "{} in percent could be a loss or CRSP's code for missing. Empty such cells "
            problem += f"if they are missing, or write {code - 0.001}."
            table.refuse(rows, column, pl.col(column) == code, problem)
    # In excess of the risk-free rate, a total loss is a little more than 100%.
    beyond = value < (-1.1 if excess else -1.0)
    advice = "If the returns are in percent and not decimals (0.05), set data.units=percent."
    problem = "{} is a loss of more than 100%. " + ("Correct the cell." if percent else advice)
    table.refuse(rows, column, beyond & ~value.is_in(MISSING_NUMBERS), problem)
    return rows.with_columns(pl.when(~beyond).then(value))


def returns(table: Table, frame: pl.DataFrame, *, percent: bool, excess: bool) -> pl.DataFrame:
    """`id`, `month` and the decimal `total` return: (1 + RET)(1 + DLRET) − 1, or whichever of the
    two exists. Rows with neither are left out."""

    def observed(column: str) -> pl.DataFrame:
        rows = frame.select("row", "id", "month", column)
        rows = decimals(table, rows, column, percent=percent, excess=excess)
        return collapse(rows.drop_nulls(), table.name).drop("row")

    if "delisting" not in table.columns:
        return observed("return").rename({"return": "total"})
    # A delisting may stand on a row of its own, dated within the month.
    both = observed("return").join(observed("delisting"), ["id", "month"], "full", coalesce=True)
    compounded = (1 + pl.col("return")) * (1 + pl.col("delisting")) - 1
    return both.select("id", "month", total=pl.coalesce(compounded, "return", "delisting"))
