"""Which table supplies the returns, and each fact about a stock."""

import re
from collections.abc import Mapping, Sequence

from gkx.errors import GkxError, suggestion
from gkx.inputs import crsp
from gkx.inputs.headings import Columns, normalised
from gkx.inputs.layouts import LAYOUTS
from gkx.inputs.settings import Files
from gkx.inputs.table import Table

_ID_KINDS = {name: name for name in ("permno", "permco", "gvkey", "ticker", "cusip", "isin")}
_ID_KINDS |= {"symbol": "ticker"}
# A return column with such a name needs the setting, since the default would be wrong.
_TELLING = {
    "return_timing": (r"lead|next|fwd|forward|future", "next if it holds the next month's return"),
    "excess": (r"exc|exret|eret|xret|[_-]rf", "true if the risk-free rate is already subtracted"),
}


def check_map(mapped: Mapping[str, str], tables: list[Table]) -> None:
    for role, name in mapped.items():
        searched = {"return": tables[-1:], "delisting": tables[-1:], "industry": tables[:1]}
        headings = [heading for table in searched.get(role, tables) for heading in table.headings]
        if name not in headings:
            raise GkxError(
                f"data.columns.{role} names {name}, which is not in "
                f"{' or '.join(table.name for table in searched.get(role, tables))}."
                f"{suggestion(name, headings)}"
            )


def check_ids(main: Table, other: Table, heading: str) -> None:
    """Refuse ids of two kinds: numbers of one match those of another by chance. `heading` names
    the main table's."""
    theirs = normalised(other.heading("id"))
    if len({_ID_KINDS.get(name) for name in (heading, theirs)} - {None}) > 1:
        fix = (
            f"Set data.columns.id={theirs}"
            if theirs in main.headings
            else f"Add {heading} to the second"
        )
        raise GkxError(
            f"{main.name} names stocks by {heading}, and {other.name} by {theirs}. {fix}, so that "
            "all files use the same ids."
        )


def include_returns(settings: Files, table: Table, columns: Columns) -> None:
    if settings.returns_from_mom1m:
        table.include({"return": ["mom1m"]})
        if "return" not in table.columns:
            raise GkxError(f"data.returns_from_mom1m needs mom1m, which {table.name} lacks.")
        return
    table.include({"return": columns["return"]})
    if "return" not in table.columns:
        fix = "Name their column as data.columns.return."
        if LAYOUTS[settings.source].returns:
            fix = "data.returns is not set: name their file there, or their column as "
            fix += "data.columns.return."
        if settings.source == "gkx":
            fix += " Without CRSP, see data.returns_from_mom1m."
        usual = " or ".join(columns["return"][:2])
        raise GkxError(f"{table.name} has no returns (a column {usual}). {fix}")
    if settings.source == "prices":
        table.include({"delisting": ["delisting"]})
    else:
        settle_returns(settings, table, columns.get("delisting", ()))


def settle_returns(settings: Files, table: Table, delisting: Sequence[str]) -> None:
    """Refuse a column of returns whose meaning is open. Read the delisting returns, under one of
    these names, unless they are in it already."""
    heading = normalised(table.heading("return")) if "return" in table.columns else ""
    found = [name for name in delisting if name in table.headings]
    excluded = set(map(normalised, settings.exclude))
    # CIZ's returns hold the delisting return.
    if found and found[0] not in excluded and heading not in ("mthret", "dlyret"):
        plain = heading in ("ret", "") and settings.return_timing != "next"
        if not (plain or settings.columns["delisting"]):
            raise GkxError(
                f"{table.name} has {found[0]} beside its returns, {heading}. If they lack it, and "
                f"both are of the same month, set data.columns.delisting={found[0]} to compound "
                f"them. Otherwise set 'data.exclude=[{found[0]}]', or it would count twice."
            )
        table.include({"delisting": found})
    for name, (pattern, advice) in _TELLING.items():
        if getattr(settings, name) is None and re.search(pattern, heading):
            raise GkxError(
                f"The returns in {table.name} are named {heading}, and "
                f"data.{name} is not set. Set it to {advice}, and otherwise to "
                f"{'false' if name == 'excess' else 'current'}."
            )


def include_facts(settings: Files, holders: list[tuple[Table, Columns]]) -> None:
    """Read each fact from one table: the cap from the main file, and the rest from the returns if
    they have it. A column that nothing needs is not read, so its faults stop nothing."""

    def include(*roles: str, main_first: bool = False) -> bool:
        for table, columns in holders if main_first else reversed(holders):
            wanted = {
                role: columns.get(role, [role] * (role in crsp.COMMON_STOCK)) for role in roles
            }
            if all(set(names) & set(table.headings) for names in wanted.values()):
                table.include(wanted)
                return True
        return False

    (main, columns), can_join = holders[0], bool(LAYOUTS[settings.source].returns)
    if settings.dummies:
        main.include({"industry": columns["industry"]})
    caps = include("market_cap", main_first=True) or include("price", "shares")
    include("exchange")
    size = {"market_cap": "data.add_size"} if settings.add_size else {}
    for role, setting in (settings.universe.columns | size).items():
        if caps if role == "market_cap" else include(role):
            continue
        if role == "share_code" and include(*crsp.COMMON_STOCK):
            if set(settings.universe.share_codes or ()) == {10, 11}:
                continue
            raise GkxError(f"CRSP's CIZ layout has no share codes: {setting} can only be [10,11].")
        usual = dict.fromkeys(name for _, columns in holders for name in columns.get(role, ()))
        raise GkxError(
            f"{setting} needs the {role.replace('_', ' ')}, which is not in "
            f"{' or '.join(table.name for table, _ in holders)}. Add a column "
            f"{' or '.join(usual) or 'for it'}, or name it as data.columns.{role}."
            + " It can also come from data.returns."
            * (len(holders) == 1 and can_join)
        )
