"""The panel's rows: each stock and month with its return, its facts and its signals' place."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gkx.errors import GkxError
from gkx.inputs import crsp, labels
from gkx.inputs.duplicates import collapse
from gkx.inputs.features import Features
from gkx.inputs.layouts import LAYOUTS
from gkx.inputs.sources import Inputs
from gkx.inputs.table import Table
from gkx.months import month_text
from gkx.panel import plausible, universe
from gkx.panel.scratch import Scratch
from gkx.panel.spill import distinct, spill
from gkx.panel.trail import Trail

KEYS = ["id", "month"]
ALL = "rows in the file"
MAX_INDUSTRIES = 1000


@dataclass(frozen=True)
class Assembled:
    """Attributes
    ----------
    rows : `id`, the `month` of the return, `industry`, `market_cap`, the `total` return, a place
        in each of the `scratches`, and `nyse` if there are exchange codes
    returns : `id`, `month` and `total` of the stocks among them, in any month
    industries : what the codes stand for, if the file's are not used as they are
    """

    rows: pl.DataFrame
    returns: pl.DataFrame
    scratches: dict[str, Scratch]
    industries: list[str]
    agr_negated: bool


def assemble(inputs: Inputs, period: range, folder: Path, trail: Trail) -> Assembled:
    settings, main, shift = inputs.settings, inputs.stocks.table, inputs.stocks.shift
    # The smaller file comes first, so that its faults show early.
    frames = {} if inputs.returns is main else {inputs.returns: inputs.returns.read()}
    stocks = spill(inputs.stocks, folder / "characteristics.scratch")
    own = labels.with_ids(stocks.rows, main)
    frames = {table: _matched(frame, table, own, main, trail) for table, frame in frames.items()}
    frames[main] = own
    percent, excess = inputs.percent, bool(settings.excess)
    returns = own.clear().select(*KEYS, total=pl.lit(None, pl.Float64))
    if labelled := "return" in inputs.returns.columns:
        returns = crsp.returns(
            inputs.returns, frames[inputs.returns], percent=percent, excess=excess
        )
    returns = returns.with_columns(pl.col("month") + inputs.return_shift)

    for step, count in (inputs.priced.steps if inputs.priced else {ALL: len(own)}).items():
        trail.count(main.name, step, count)
    rows, industries = _with_industries(own, main, any_codes=LAYOUTS[settings.source].any_ids)
    carried = ["market_cap"] * ("market_cap" in main.columns)
    rows = rows.select("row", "id", pl.col("month") + shift, "place", "industry", *carried)
    rows = rows.filter(pl.col("month").is_between(period.start, period.stop, closed="left"))
    trail.count(main.name, "before split.start or after split.last_test_year", len(rows) - len(own))
    in_period, rows = len(rows), distinct(rows, stocks.scratch, shift, main.name).drop("row")
    trail.count(main.name, "exact repeats", len(rows) - in_period)
    rows = rows.join(returns, KEYS, "left")
    if rows.is_empty() and not labelled:
        raise GkxError(
            f"{main.name} ({_extent(own)}) has no row that forecasts {month_text(period.start)} or "
            "a later month. The fits have seen the returns before their test years."
        )
    if labelled and not rows["total"].count():
        raise GkxError(
            f"No stock-month in the study's period is in both {main.name} ({_extent(own)}) and "
            f"{inputs.returns.name} ({_extent(returns)}). Check that they cover the same stocks, "
            "and check split.start and split.last_test_year."
        )
    if inputs.returns is not main:
        unused = rows["total"].count() - len(returns)
        lost = len(returns) - len(frames[inputs.returns])
        trail.count(inputs.returns.name, "without a return, or repeating a stock and month", lost)
        trail.count(inputs.returns.name, "no characteristics for that month in the period", unused)
        trail.count(inputs.returns.name, "joined", rows["total"].count())

    for table, frame in frames.items():
        # The authors' file has lagged its characteristics, but not the prices beside them.
        later = shift if table is main and settings.source != "gkx" else 1
        rows = _with_facts(rows, table, frame, inputs, later)
    cap = pl.col("market_cap") if "market_cap" in rows.columns else pl.lit(None, pl.Float64)
    rows = rows.with_columns(market_cap=cap)
    levels = plausible.caps_are_levels(rows["market_cap"], trail)
    # Logs and ranks still tell large stocks from small ones, but are no weights.
    cap = pl.col("market_cap")
    rows = rows.with_columns(pl.when((cap > 0) | (not levels)).then(cap).name.keep())
    rows = universe.restrict(rows, settings.universe, main.name, trail)
    rows = rows if levels else rows.with_columns(market_cap=pl.lit(None, pl.Float64))

    scratches, negated = {"place": stocks.scratch}, stocks.agr_negated
    if inputs.signals:
        spilled = spill(inputs.signals, folder / "signals.scratch")
        found = _matched(spilled.rows, inputs.signals.table, own, main, trail)
        rows = _with_signals(rows, found, inputs.signals, spilled.scratch, trail)
        scratches["signal_place"], negated = spilled.scratch, negated or spilled.agr_negated
    return Assembled(rows, returns, scratches, industries, negated)


def _with_signals(
    rows: pl.DataFrame, found: pl.DataFrame, signals: Features, scratch: Scratch, trail: Trail
) -> pl.DataFrame:
    """The rows with the `signal_place` of those among the `found` rows of the signals."""
    name = signals.table.name
    dated = found.select("row", "id", pl.col("month") + signals.shift, "place")
    places = distinct(dated, scratch, signals.shift, name)
    rows = rows.join(places.select(*KEYS, signal_place="place"), KEYS, "left")
    if not (joined := rows["signal_place"].count()):
        raise GkxError(
            f"No stock-month of {name} ({_extent(found)}) is in the panel ({_extent(rows)}). "
            "Check its ids and dates."
        )
    trail.count(name, "exact repeats", len(places) - len(found))
    trail.count(name, "no row in the panel for that month", joined - len(places))
    trail.count(name, "joined", joined)
    return rows


def _matched(
    frame: pl.DataFrame, table: Table, own: pl.DataFrame, main: Table, trail: Trail
) -> pl.DataFrame:
    """The rows of another table whose ids can be the main file's."""
    found = labels.matched(frame, own["id"]).drop_nulls("id")
    if found.is_empty():
        raise GkxError(
            f"No id in {table.name} (such as {frame['id'][0]}) is in {main.name} (such as "
            f"{own['id'][0]}). Both must name stocks in the same way; see data.columns.id."
        )
    trail.count(table.name, ALL, len(frame))
    trail.count(table.name, "of stocks that have no characteristics", len(found) - len(frame))
    return found


def _with_industries(
    rows: pl.DataFrame, table: Table, *, any_codes: bool
) -> tuple[pl.DataFrame, list[str]]:
    code = pl.col("industry")
    if "industry" not in table.columns:
        return rows.with_columns(industry=pl.lit(None, pl.Int16)), []
    if not any_codes:
        wrong = ~code.is_in([float(number) for number in range(100)])
        table.refuse(rows, "industry", wrong, "{} is not a two-digit industry code (0 to 99).")
        return rows.with_columns(code.cast(pl.Int16)), []
    written = rows["industry"].drop_nulls().unique()
    tidy = labels.loosely(written)
    if tidy.n_unique() > MAX_INDUSTRIES:
        raise GkxError(
            f"{table.name} has {tidy.n_unique():,} industries in {table.heading('industry')}, and "
            f"each would get a dummy. Use at most {MAX_INDUSTRIES:,}, or set data.dummies=false."
        )
    numbers, names = tidy.cast(pl.Int16, strict=False), []
    if numbers.has_nulls() or (numbers < 0).any():
        # By first appearance, so that an industry that a later year brings renumbers none.
        firsts = rows.group_by("industry").agg(pl.min("month")).drop_nulls()
        firsts = firsts.with_columns(labels.loosely(firsts["industry"])).sort("month", "industry")
        names = firsts["industry"].unique(maintain_order=True).to_list()
        numbers = labels.industry_codes(written, names)
    coded = code.replace_strict(written, numbers, default=None, return_dtype=pl.Int16)
    return rows.with_columns(coded), names


def _with_facts(
    rows: pl.DataFrame, table: Table, frame: pl.DataFrame, inputs: Inputs, later: int
) -> pl.DataFrame:
    """Join what `table` tells of each stock. A month `later` than its date may use that."""
    has, needed = set(table.columns), inputs.settings.universe.columns
    usable = pl.col("month") + later
    facts = {name: pl.col(name) for name in needed if name in has}
    if "price" in facts:
        # A negative price is a quote, and 0 is none.
        facts["price"] = pl.col("price").abs().replace(0, None)
    if set(crsp.COMMON_STOCK) <= has:
        facts["share_code"] = crsp.share_code()
    if "market_cap" in has:
        facts["market_cap"] = pl.col("market_cap")
    elif "shares" in has:
        facts["market_cap"] = pl.col("price").abs() * pl.col("shares")
    if "exchange" in has:
        frame = frame.with_columns(crsp.exchanges(frame["exchange"]))
        listed = frame.filter(exchange="nyse").select("id", usable, nyse=True).unique()
        if len(listed):
            rows = rows.join(listed, KEYS, "left").with_columns(pl.col("nyse").fill_null(False))
    for name, value in facts.items():
        if name not in rows.columns:
            known = frame.select("row", *KEYS, value.alias(name))
            known = collapse(known.drop_nulls(), table.name).drop("row")
            rows = rows.join(known.with_columns(usable), KEYS, "left")
    return rows


def _extent(frame: pl.DataFrame) -> str:
    months = frame["month"].unique().sort()
    return f"{month_text(months[0])} to {month_text(months[-1])}" if len(months) else "no values"
