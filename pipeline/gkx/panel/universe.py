"""Which stocks a study keeps, by what was known before the month of the return."""

import polars as pl

from gkx.errors import GkxError, suggestion
from gkx.inputs import crsp
from gkx.inputs.settings import Universe
from gkx.panel.trail import Trail

_US_EXCHANGES = ("nyse", "amex", "nasdaq")


def restrict(rows: pl.DataFrame, universe: Universe, file: str, trail: Trail) -> pl.DataFrame:
    """The rows that pass each filter in turn. One whose value is unknown does not."""
    _check_names(rows, universe)
    for column, keep, what in _filters(universe):
        label, before = column.replace("_", " "), rows
        rows = rows.filter(keep)
        unknown = before[column].null_count()
        trail.count(file, f"universe: {label} unknown before the month", -unknown)
        trail.count(file, f"universe: not {what}", len(rows) + unknown - len(before), always=True)
        if rows.is_empty():
            seen = before[column].drop_nulls().unique().sort()
            shown = [*seen.head(3), *["..."] * (len(seen) > 6), *seen[3:].tail(3)]
            raise GkxError(
                f"No stock is {what}. The values of the {label} are "
                f"{', '.join(map(str, shown)) or 'all missing'}. Check data.universe."
            )
    return rows


def remarks(universe: Universe) -> list[str]:
    kept = [what for _, _, what in _filters(universe)]
    return [f"Only stocks {', '.join(kept)} at the end of the month before."] * bool(kept)


def _check_names(rows: pl.DataFrame, universe: Universe) -> None:
    """A misspelt name would drop its stocks unseen."""
    asked = {"exchange": _exchanges(universe), "country": universe.countries or ()}
    for column, names in asked.items():
        for name in map(str.lower, names):
            seen = sorted(rows[column].drop_nulls().unique().str.to_lowercase())
            if name not in (*seen, *_US_EXCHANGES):
                raise GkxError(
                    f"data.universe names the {column} {name}, which the data lacks."
                    f"{suggestion(name, seen)} It has {', '.join(seen[:12]) or 'none'}."
                )


def _exchanges(universe: Universe) -> list[str]:
    written = pl.Series([str(name) for name in universe.exchanges or ()], dtype=pl.String)
    return crsp.exchanges(written).unique().sort().to_list()


def _filters(universe: Universe) -> list[tuple[str, pl.Expr, str]]:
    """Size comes before exchange and price, so that those do not move its breakpoint."""
    filters = []
    if countries := [name.upper() for name in universe.countries or ()]:
        keep = pl.col("country").str.to_uppercase().is_in(countries)
        filters.append(("country", keep, f"in {' or '.join(countries)}"))
    if codes := universe.share_codes:
        keep = pl.col("share_code").is_in([float(code) for code in codes])
        filters.append(("share_code", keep, f"of share code {' or '.join(map(str, codes))}"))
    if percentile := universe.min_size_percentile:
        cap, nyse = pl.col("market_cap"), universe.size_breakpoints == "nyse"
        among = cap.filter(pl.col("exchange") == "nyse") if nyse else cap
        keep = cap >= among.quantile(percentile / 100, "linear").over("month")
        what = f"at or above percentile {percentile:g} of {'NYSE ' * nyse}market cap"
        filters.append(("market_cap", keep, what))
    if names := _exchanges(universe):
        what = f"on {' or '.join(map(str.upper, names))}"
        filters.append(("exchange", pl.col("exchange").is_in(names), what))
    if universe.min_price:
        keep = pl.col("price") >= universe.min_price
        filters.append(("price", keep, f"priced at {universe.min_price:g} or more"))
    return filters
