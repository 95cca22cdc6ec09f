"""A study's tables, opened by its source's layout and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gkx.errors import GkxError
from gkx.inputs import crsp, features, prices, roles
from gkx.inputs.features import Features
from gkx.inputs.layouts import LAYOUTS, MARKET_CAP, SIGNALS, SIZES
from gkx.inputs.macro import Macro
from gkx.inputs.settings import Files, Timing
from gkx.inputs.table import Columns, Source, Table, normalised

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
    remarks : what a reader of the results has to know about the data
    """

    settings: Files
    stocks: Features
    returns: Table
    signals: Features | None
    macro: Macro | None
    remarks: list[str] = field(default_factory=list)

    @property
    def tables(self) -> list[Table]:
        others = [part.table for part in (self.macro, self.signals) if part]
        return list(dict.fromkeys([self.stocks.table, self.returns, *others]))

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


def open_inputs(settings: Files, sources: Mapping[str, Source]) -> Inputs:
    """`sources` are by the name of the setting. Returns come from the main file if it has none."""
    layout, main, remarks = LAYOUTS[settings.source], sources["characteristics"], []
    mapped = {role: normalised(name) for role, name in settings.columns.items() if name}
    shift = _shift(settings.timing, "data.timing")
    macro = None
    if "macro" in sources:
        any_table = settings.source in ("table", "prices")
        macro = Macro.open(sources["macro"], settings.macro_predictors, any_table=any_table)
    if settings.source == "prices":
        daily = prices.read(main, settings, mapped)
        main, remarks, mapped = daily.monthly, daily.remarks, {}

    def opened(source: Source, name: str, columns: Columns, *needed: str) -> Table:
        text = ["industry", "id"] * layout.any_ids + ["exchange", "country", *crsp.COMMON_STOCK]
        required = {role: _with(mapped, columns)[role] for role in ("id", "date", *needed)}
        text += ["id"] * (name == "signals")
        return Table(source, f"data.{name}", required, codes=crsp.CODES, text=text)

    tables = [opened(main, "characteristics", layout.columns)]
    if settings.source == "prices":
        tables[0].name = daily.name
    offered = [features.usual(tables[0], layout, settings)]
    if "signals" in sources:
        tables.append(opened(sources["signals"], "signals", _first(layout.columns)))
        offered.append(features.usual(tables[1], SIGNALS, settings))
    names = features.choose(tables, offered, settings)
    stocks, signals = Features(tables[0], names[0], shift).include(), None
    if "signals" in sources:
        if not names[1] and not settings.features:
            raise GkxError(f"{tables[1].name} has no signal beside its ids and dates.")
        later = _shift(settings.signals_timing, "data.signals_timing")
        signals = Features(tables[1], names[1], later).include() if names[1] else None

    holders = [(stocks.table, _with(mapped, layout.columns))]
    if "returns" in sources:
        assert layout.returns
        table = opened(sources["returns"], "returns", layout.returns, "return")
        holders.append((table, _with(mapped, layout.returns)))
    roles.check_map(mapped, [table for table, _ in holders])
    inputs = Inputs(settings, stocks, holders[-1][0], signals, macro, remarks)
    if not inputs.names:
        raise GkxError(
            f"{stocks.table.name} has no characteristics"
            + ": none of the paper's 94 (mvel1, bm, mom12m, ...)" * (layout.others is None)
            + ". Check that data.characteristics is the right file, and check data=, or name its "
            "columns in data.extra_characteristics."
        )
    roles.include_returns(settings, *holders[-1])
    roles.include_facts(settings, holders)
    return inputs


def _shift(timing: Timing | None, setting: str) -> int:
    if timing is None:
        raise GkxError(f"{setting} is not set. {_TIMINGS}")
    return int(timing == "current")


def _with(mapped: Mapping[str, str], columns: Columns) -> Columns:
    """The names in data.columns come first. Two files need not use the same."""
    return {**columns, **{role: [name, *columns.get(role, ())] for role, name in mapped.items()}}


def _first(columns: Columns) -> Columns:
    """The keys of a file of signals: the main file's names, and then any table's."""
    return {
        role: [*dict.fromkeys([*columns[role], *SIGNALS.columns[role]])] for role in ("id", "date")
    }
