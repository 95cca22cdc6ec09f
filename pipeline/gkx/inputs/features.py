"""Which columns of the main file and of the signals are characteristics."""

from collections.abc import Sequence
from dataclasses import dataclass

from gkx import published
from gkx.errors import GkxError, suggestion
from gkx.inputs.headings import normalised
from gkx.inputs.layouts import MEASURES, SIZES, Layout, name_fault
from gkx.inputs.settings import Files
from gkx.inputs.table import Table

ADVICE = "Correct the cell or empty it, or add the column to data.exclude."


@dataclass(frozen=True)
class Features:
    """A table's characteristics. A row forecasts the return of `shift` months after its date."""

    table: Table
    names: list[str]
    shift: int

    @property
    def columns(self) -> list[str]:
        """Their names in the table's batches, apart from those of any role."""
        return [f"characteristic {name}" for name in self.names]

    def include(self) -> "Features":
        self.table.include({c: [name] for c, name in zip(self.columns, self.names, strict=True)})
        self.table.advice |= dict.fromkeys(self.columns, ADVICE)
        return self


def usual(table: Table, layout: Layout, settings: Files) -> set[str]:
    """The characteristics that a table gives unasked. No role but its keys may be included yet."""
    if layout.others is None:
        return set(published.characteristics()) & set(table.headings)
    roles = {role: names for role, names in layout.columns.items() if role not in MEASURES}
    named = [name for role, name in settings.columns.items() if name and role not in MEASURES]
    others = {*layout.others, *map(normalised, named), *(n for v in roles.values() for n in v)}
    if settings.source == "jkp" and set(SIZES) & set(table.headings):
        others.add("me")
    names = set(table.unread) - others - set(map(normalised, settings.exclude))
    return names if settings.features else set(table.without_words(names, ADVICE))


def choose(
    tables: Sequence[Table], offered: Sequence[set[str]], settings: Files
) -> list[list[str]]:
    """Each table's characteristics: the paper's in its order, then the extra ones as listed, then
    the rest by name, so that the order of a file's columns changes nothing."""
    headings = [name for table in tables for name in table.headings]
    extra = _present(settings.extra_characteristics, tables[0].headings, "extra_characteristics")
    excluded = _present(settings.exclude, [*headings, "dlret"], "exclude")
    chosen = [{*offered[0], *extra}, *offered[1:]]
    if settings.features:
        asked = set(_present(settings.features, headings, "features"))
        unusual = asked.difference(*chosen)
        chosen = [
            asked & names | unusual & set(table.headings)
            for table, names in zip(tables, chosen, strict=True)
        ]
    chosen = [names - set(excluded) for names in chosen]
    for table, names in zip(tables, chosen, strict=True):
        for name in sorted(names):
            if fault := name_fault(name):
                raise GkxError(f"{table.name}: the characteristic {name!r} {fault}.")
    if len(chosen) > 1 and (both := sorted(chosen[0] & chosen[1])):
        raise GkxError(
            f"{tables[0].name} and {tables[1].name} both have {', '.join(both[:12])}. Rename or "
            "delete those columns in data.signals."
        )
    order = {
        name: n for n, name in enumerate(dict.fromkeys([*published.characteristics(), *extra]))
    }
    return [sorted(names, key=lambda n: (order.get(n, len(order)), n)) for names in chosen]


def _present(written: Sequence[str], headings: Sequence[str], setting: str) -> list[str]:
    names = [normalised(name) for name in written]
    if absent := [name for name in names if name not in headings]:
        raise GkxError(
            f"The data lacks {len(absent)} of the columns in data.{setting}: "
            f"{', '.join(absent[:12])}{', ...' if len(absent) > 12 else '.'}"
            f"{suggestion(absent[0], headings)} Correct the list, or add the columns."
        )
    return names
