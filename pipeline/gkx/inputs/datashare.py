"""The authors' characteristics file. A row dated t holds what was known at the end of t − 1."""

from collections.abc import Iterator

import polars as pl

from gkx import published
from gkx.errors import GkxError
from gkx.inputs.table import Source, Table, finite

MARKET_CAP = "mvel1"
INDUSTRY = "sic2"


def open_table(source: Source) -> Table:
    """Only the paper's characteristics are read, so that a return or a price in the same file
    can never become a feature."""
    optional = {name: [name] for name in (*published.characteristics(), INDUSTRY)}
    required = {"id": ["permno"], "date": ["date", "yyyymm"]}
    table = Table(source, "data.characteristics", required, optional)
    if not names(table):
        raise GkxError(
            f"{table.name} has none of the paper's 94 characteristics (mvel1, bm, mom12m, ...). "
            "Check that data.characteristics is the right file."
        )
    return table


def names(table: Table) -> list[str]:
    """The characteristics that are present, in the paper's order."""
    return [name for name in table.columns if name not in ("id", "date", INDUSTRY)]


def batches(table: Table) -> Iterator[pl.DataFrame]:
    """`row`, `id`, `date`, `industry`, `market_cap` (null unless positive), and `names`.

    A characteristic that is null, NaN or infinite is missing.
    """
    present = {name: finite(pl.col(name)) for name in table.columns}
    industry, cap = (present.get(name, pl.lit(None, pl.Float64)) for name in (INDUSTRY, MARKET_CAP))
    wrong = ~industry.is_in([float(code) for code in range(100)])
    for batch in table.batches():
        table.refuse(batch, INDUSTRY, wrong, "{} is not a two-digit industry code (0 to 99).")
        yield batch.with_columns(
            industry=industry.cast(pl.Int16), market_cap=pl.when(cap > 0).then(cap)
        )
