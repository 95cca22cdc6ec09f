"""The authors' characteristics file. A row dated t holds what was known at the end of t − 1."""

from collections.abc import Iterator, Sequence

import polars as pl

from gkx import published
from gkx.errors import GkxError, suggestion
from gkx.inputs.table import STAMP, Source, Table, finite, normalised

MARKET_CAP = "mvel1"
INDUSTRY = "sic2"

_KEYS = {"id": ["permno"], "date": ["date", "yyyymm"]}
_RETURNS = ("ret", "mthret", "dlret")
# Other columns of the file, and then those that the readers and the panel add to it.
_RESERVED = (
    *("permno", "date", "yyyymm", INDUSTRY, STAMP),
    *("row", "id", "month", "industry", "market_cap", "target"),
)


def check_extra(extra: Sequence[str]) -> None:
    """Raise a ValueError for a name that cannot be that of a further characteristic."""
    taken = {
        **dict.fromkeys(published.characteristics(), "is one of the paper's, and is read anyway"),
        **dict.fromkeys(_RESERVED, "is reserved. If it is a characteristic, rename the column"),
        **dict.fromkeys(_RETURNS, "is the return to be forecast. If it is lagged, rename it"),
    }
    for written in extra:
        name = normalised(written)
        if name in taken:
            raise ValueError(f"extra_characteristics names {written}, which {taken[name]}")
        # Polars would read these as patterns.
        if not name or not name.isprintable() or name[0] in "^*":
            raise ValueError(
                f"extra_characteristics names {written!r}. A name must be one line of text that "
                "does not begin with ^ or *; rename the column"
            )
        taken[name] = "is in the list twice; letter case makes no difference"


def open_table(source: Source, extra: Sequence[str] = ()) -> Table:
    """Only the paper's characteristics and the `extra` ones are read, so that a return or a price
    in the same file never becomes a feature unasked."""
    extra = [normalised(name) for name in extra]
    optional = {name: [name] for name in (*published.characteristics(), *extra, INDUSTRY)}
    table = Table(source, "data.characteristics", _KEYS, optional)
    if absent := [name for name in extra if name not in table.columns]:
        unread = [name for name in table.headings if name not in optional]
        raise GkxError(
            f"{table.name} lacks {len(absent)} of the columns in data.extra_characteristics: "
            f"{', '.join(absent[:12])}{', ...' if len(absent) > 12 else '.'}"
            f"{suggestion(absent[0], unread)} Correct the list, or add the columns."
        )
    if not names(table):
        raise GkxError(
            f"{table.name} has none of the paper's 94 characteristics (mvel1, bm, mom12m, ...). "
            "Check that data.characteristics is the right file, or name its columns in "
            "data.extra_characteristics."
        )
    return table


def names(table: Table) -> list[str]:
    """The characteristics that are present, in the paper's order and then as listed."""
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
