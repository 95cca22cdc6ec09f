"""Daily or monthly prices, as a monthly table of returns and characteristics."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from gkx.errors import GkxError
from gkx.inputs import crsp, labels, price_signals, roles
from gkx.inputs.duplicates import collapse
from gkx.inputs.layouts import ANY_TABLE
from gkx.inputs.settings import Files
from gkx.inputs.table import STAMP, Source, Table
from gkx.months import month_end, month_of, month_text

COLUMNS = {
    **{role: ANY_TABLE[role] for role in ("id", "industry", "exchange", "share_code", "country")},
    "date": ["date", "dlycaldt", "mthcaldt", "yyyymm", "eom", "month", "timestamp"],
    "return": ["ret", "return", "dlyret", "mthret"],
    "adjusted_price": [
        *("adj close", "adj_close", "adj.close", "adjclose", "adj. close", "adjusted"),
        *("adjusted close", "adjusted_close", "adjusted_price", "closeadj"),
    ],
    "price": ["close", "price", "prc", "dlyprc", "mthprc"],
    "volume": ["volume", "vol", "dlyvol", "mthvol"],
    "high": ["high", "askhi", "dlyhigh"],
    "low": ["low", "bidlo", "dlylow"],
    "shares": ["shares", "shrout", "shares_outstanding"],
    "market_cap": ["market_cap", "mktcap", "marketcap", "dlycap", "mthcap"],
}
SURVIVORSHIP = (
    "Survivorship: free price histories usually hold only the stocks that are still listed, and no "
    "delisting returns. That overstates returns and distorts what predicts them."
)
# The rows of a typical stock and month in a daily file, at least.
DAILY_ROWS = 10
# A daily file that stops more days than this before a month's end has not all of that month.
LAST_DAYS = 4


@dataclass(frozen=True)
class Prices:
    """Attributes
    ----------
    monthly : a column per role, and the paper's characteristics as of each month's end
    steps : the rows of `table`, and those lost on the way to `monthly`
    remarks : what a reader of the results has to know
    """

    table: Table
    monthly: pl.DataFrame
    steps: dict[str, int]
    remarks: list[str]


def read(source: Source, settings: Files, mapped: Mapping[str, str]) -> Prices:
    table = _open(source, settings, mapped)
    rows, remarks = labels.with_ids(table.read("day"), table), []
    left = {"rows in the file": len(rows)}
    rows = _cleaned(table, rows, settings).sort("id", "day")
    left["without a price or a return"] = len(rows)
    if rows.select(_repeats("day").any()).item():
        rows = collapse(rows, table.name, "day")
    left["exact repeats"] = len(rows)
    rows = rows.with_columns(month=month_of(pl.col("day")).cast(pl.Int32))
    daily = _is_daily(rows, table)
    last, end, usual_day = rows.select(
        pl.max("day"), end=month_end(pl.max("month")), usual=pl.col("day").dt.day().median()
    ).row(0)
    # A monthly file may date each month by its first day.
    if (daily or usual_day > 31 - 2 * LAST_DAYS) and (end - last).days > LAST_DAYS:
        remarks.append(f"The prices end on {last}, so that month is left out.")
        rows = rows.filter(pl.col("month") < pl.max("month"))
    left["in an unfinished last month"] = len(rows)
    if not daily:
        rows = collapse(rows.drop("day"), table.name)
    if not {"return", "adjusted_price"} & set(table.columns):
        remarks.append(
            f"Returns come from {table.heading('price')} alone: they lack dividends, and take a "
            "split for a loss, unless that price is adjusted."
        )
    if "price" not in table.columns and {"adjusted_price", "volume"} <= set(table.columns):
        remarks.append("Measures of dollar volume are left out: they need an unadjusted price.")
    monthly = price_signals.monthly(rows.drop("row"), daily=daily)
    if monthly["month"].n_unique() < 2 or not monthly["return"].count():
        raise GkxError(
            f"{table.name} gives no monthly return, which needs a stock's prices in two whole "
            "months in a row. Check that it is daily or monthly, and that its prices are filled in."
        )
    left["merged into their stock's month"] = len(monthly)
    steps = {
        step: n - before
        for (step, n), before in zip(left.items(), [0, *left.values()], strict=False)
    }
    date = pl.col("month") // 12 * 100 + pl.col("month") % 12 + 1
    monthly = monthly.with_columns(date=date, **{STAMP: 1} if table.simulated else {})
    return Prices(table, monthly.drop("month"), steps, [_survivorship(monthly), *remarks])


def _is_daily(rows: pl.DataFrame, table: Table) -> bool:
    counts = rows.select((~_repeats("month")).cum_sum().rle().struct.field("len")).to_series()
    typical = counts.sort()[(len(counts) - 1) // 2]
    if 1 < typical < DAILY_ROWS:
        raise GkxError(
            f"{table.name} has {typical} rows for a typical stock and month. Prices must be daily "
            "or monthly: a week's return can belong to two months."
        )
    return typical > 1


def _open(source: Source, settings: Files, mapped: Mapping[str, str]) -> Table:
    columns = {**COLUMNS, **{role: [name] for role, name in mapped.items()}}
    keys = {role: columns[role] for role in ("id", "date")}
    text = ["id", *price_signals.LABELS]
    delisting = columns.pop("delisting", ["dlret"])
    table = Table(source, "data.characteristics", keys, columns, codes=crsp.CODES, text=text)
    roles.check_map(mapped, [table])
    if not {"return", "adjusted_price", "price"} & set(table.columns):
        raise GkxError(
            f"{table.name} has no column of prices (adj_close or close) or returns. Name it as "
            "data.columns.adjusted_price, data.columns.price or data.columns.return."
        )
    roles.settle_returns(settings, table, delisting)
    return table


def _cleaned(table: Table, rows: pl.DataFrame, settings: Files) -> pl.DataFrame:
    """Levels are positive or null, and returns decimals. Rows with neither are left out."""
    for role in ("adjusted_price", "price", "high", "low", "volume", "shares", "market_cap"):
        if role not in table.columns:
            continue
        value = pl.col(role)
        # CRSP marks a quote by its sign, and a missing volume by −99.
        if table.heading(role).lower() in ("prc", "askhi", "bidlo"):
            value = value.abs()
        elif role != "volume":
            table.refuse(rows, role, value < 0, "{} is negative. Correct the cell or empty it.")
        rows = rows.with_columns(pl.when(value >= 0 if role == "volume" else value > 0).then(value))
    levels = [r for r in ("return", "adjusted_price", "price", "delisting") if r in table.columns]
    for role in (role for role in levels if role in crsp.CODES):
        percent = settings.units == "percent"
        rows = crsp.decimals(table, rows, role, percent=percent, excess=bool(settings.excess))
    rows = rows.filter(pl.any_horizontal(pl.col(levels).is_not_null()))
    if rows.is_empty():
        raise GkxError(f"{table.name} has no prices: all of {table.heading(levels[0])} is empty.")
    return rows.with_columns(pl.col("day").cast(pl.Date))


def _repeats(unit: str) -> pl.Expr:
    """Which rows have the stock and `unit` of the row before."""
    return pl.all_horizontal(pl.col(n).eq_missing(pl.col(n).shift()) for n in ("id", unit))


def _survivorship(monthly: pl.DataFrame) -> str:
    ends = monthly.group_by("id").agg(pl.max("month"))["month"].sort()
    return (
        f"{SURVIVORSHIP} Here {(ends < ends[-1]).sum():,} of {len(ends):,} stocks end before "
        f"{month_text(ends[-1])}."
    )
