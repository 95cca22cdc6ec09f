"""What a rebuilt panel changes in the months that the last one had."""

from collections.abc import Iterator

import polars as pl

from gkx.panel.store import Panel

_ROWS = {"target": "returns", "market_cap": "market caps", "industry": "industries"}


def comparable(old: Panel, new: Panel) -> bool:
    """Whether only the data differs, and not what was made of it."""
    names = ("settings", "characteristics", "macro", "start", "macro_lag", "horizon", "seed")
    return all(old.description.get(name) == new.description[name] for name in names)


def between(old: Panel, new: Panel) -> dict[int, list[str]]:
    """For each month of the old panel that differs, what does. Later months are no revision."""
    before, after = (dict(p.months.select("month", "fingerprint").iter_rows()) for p in (old, new))
    found = {}
    for month in sorted({*before, *after}):
        if month in before and month in after:
            if before[month] != after[month]:
                found[month] = list(_changes(old, new, range(month, month + 1)))
        elif month <= min(max(before), max(after)):
            found[month] = ["the whole month"]
    return {month: changes for month, changes in found.items() if changes}


def _changes(old: Panel, new: Panel, month: range) -> Iterator[str]:
    moved = (old.macro_terms(month) != new.macro_terms(month))[0, 1:]
    yield from (name for name, differs in zip(new.macro, moved, strict=True) if differs)
    before, after = (
        panel.rows_between(month).with_row_index("row").sort(pl.col("id").cast(pl.String))
        for panel in (old, new)
    )
    if not before["id"].cast(pl.String).equals(after["id"].cast(pl.String)):
        yield "stocks"
        return
    for column, name in _ROWS.items():
        # Returns that a month had been waiting for revise nothing.
        awaited = column == "target" and month.start > old.last_labelled
        if not (awaited or before[column].equals(after[column])):
            yield name
    moved = old.design(month).columns(range(len(old.characteristics)))[before["row"]]
    moved = moved != new.design(month).columns(range(len(new.characteristics)))[after["row"]]
    yield from (
        name
        for name, differs in zip(new.characteristics, moved.any(axis=0), strict=True)
        if differs
    )
