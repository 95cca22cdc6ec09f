"""A study's tables, opened by its source's layout and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass

from gkx.errors import GkxError
from gkx.inputs import crsp, features, prices, roles
from gkx.inputs.features import Features
from gkx.inputs.headings import Columns, normalised
from gkx.inputs.layouts import LAYOUTS, MARKET_CAP, SIGNALS, SIZES
from gkx.inputs.macro import Macro
from gkx.inputs.settings import Files, Timing
from gkx.inputs.table import Source, Table

_TIMINGS = (
    "Set it to current if a row dated t holds what was known at the end of month t, or to lagged "
    "if it holds what was known at the end of t − 1, as the paper's file does."
)


@dataclass
class Inputs:
    """The tables with their headers checked. Only a file of prices has been read so far.

    Attributes
    ----------
    returns : may be the table of `stocks`
    priced : the file of prices that the table of `stocks` was made of
    """

    settings: Files
    stocks: Features
    returns: Table
    signals: Features | None
    macro: Macro | None
    priced: prices.Prices | None

    @property
    def tables(self) -> list[Table]:
        others = [part.table for part in (self.macro, self.signals) if part]
        return list(dict.fromkeys([self.stocks.table, self.returns, *others]))

    @property
    def files(self) -> list[Table]:
        """The tables as the user gave them."""
        return [self.priced.table, *self.tables[1:]] if self.priced else self.tables

    @property
    def read_names(self) -> list[str]:
        return [*self.stocks.names, *(self.signals.names if self.signals else ())]

    @property
    def adds_size(self) -> bool:
        return self.settings.add_size and not set(SIZES) & set(self.read_names)

    @property
    def names(self) -> list[str]:
        """All characteristics, in the panel's order."""
        return [*self.read_names, *[MARKET_CAP] * self.adds_size]

    @property
    def percent(self) -> bool:
        """Whether the returns are in percent. Those made of prices are decimals by now."""
        return self.settings.units == "percent" and self.settings.source != "prices"

    @property
    def return_shift(self) -> int:
        """The months from a return's date to the month in which it is earned."""
        if self.settings.returns_from_mom1m:
            return self.stocks.shift - 1
        return int(self.settings.return_timing == "next")


def open_inputs(settings: Files, sources: Mapping[str, Source], *, returns: bool = True) -> Inputs:
    """`sources` are by the name of the setting. Returns come from the main file if it has none,
    and are not read at all without `returns`."""
    layout, shift = LAYOUTS[settings.source], _shift(settings.timing, "data.timing")
    mapped = {role: normalised(name) for role, name in settings.columns.items() if name}
    macro, priced = None, None
    if "macro" in sources:
        macro = Macro.open(sources["macro"], settings.macro_predictors, any_table=layout.any_macro)
    if settings.source == "prices":
        priced, mapped = prices.read(sources["characteristics"], settings, mapped), {}
        sources = {**sources, "characteristics": priced.monthly}

    def opened(name: str, columns: Columns, *needed: str) -> Table:
        text = ["industry", "id"] * layout.any_ids + ["exchange", "country", *crsp.COMMON_STOCK]
        text += ["id"] * (name == "signals")
        required = {role: columns[role] for role in ("id", "date", *needed)}
        return Table(sources[name], f"data.{name}", required, codes=crsp.CODES, text=text)

    def beside(name: str, columns: Columns, *needed: str) -> Table:
        """A table to join, by the main file's own column of ids if it has that."""
        original = priced.table if priced else main
        heading = normalised(original.heading("id"))
        table = opened(name, _with({"id": heading}, columns), *needed)
        roles.check_ids(original, table, heading)
        return table

    main = opened("characteristics", own := _with(mapped, layout.columns))
    main.name = priced.table.name if priced else main.name
    tables, offered = [main], [features.usual(main, layout, settings)]
    if "signals" in sources:
        keys = {role: [*own[role], *SIGNALS.columns[role]] for role in ("id", "date")}
        tables.append(beside("signals", {r: [*dict.fromkeys(names)] for r, names in keys.items()}))
        offered.append(features.usual(tables[1], SIGNALS, settings))
    names = features.choose(tables, offered, settings)
    stocks, signals = Features(main, names[0], shift).include(), None
    if "signals" in sources:
        if not (names[1] or settings.features or settings.exclude):
            raise GkxError(f"{tables[1].name} has no signal beside its ids and dates.")
        later = _shift(settings.signals_timing, "data.signals_timing")
        signals = Features(tables[1], names[1], later).include() if names[1] else None

    holders = [(main, own)]
    if "returns" in sources:
        assert layout.returns
        columns = _with(mapped, layout.returns)
        holders.append((beside("returns", columns, *["return"] * returns), columns))
    if not returns:
        mapped = {r: name for r, name in mapped.items() if r not in ("return", "delisting")}
    roles.check_map(mapped, [table for table, _ in holders])
    inputs = Inputs(settings, stocks, holders[-1][0], signals, macro, priced)
    if not inputs.names:
        raise GkxError(
            f"{main.name} has no characteristics"
            + ": none of the paper's 94 (mvel1, bm, mom12m, ...)" * (layout.others is None)
            + ". Check that data.characteristics is the right file, and check data=, or name its "
            "columns in data.extra_characteristics."
        )
    if returns:
        roles.include_returns(settings, *holders[-1])
    roles.include_facts(settings, holders)
    return inputs


def _shift(timing: Timing | None, setting: str) -> int:
    if timing is None:
        raise GkxError(f"{setting} is not set. {_TIMINGS}")
    return int(timing == "current")


def _with(mapped: Mapping[str, str], columns: Columns) -> Columns:
    """The names in data.columns come first. Two files need not use the same."""
    first = {
        role: [*dict.fromkeys([name, *columns.get(role, ())])] for role, name in mapped.items()
    }
    return {**columns, **first}
