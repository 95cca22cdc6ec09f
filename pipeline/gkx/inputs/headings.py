"""Finding a table's header, and our columns in it."""

import re
from collections.abc import Iterable, Mapping, Sequence

from gkx.errors import GkxError
from gkx.inputs.formats import Header
from gkx.inputs.limits import require_within

# Our name for each column, with the names that it has in files, in lower case and best first.
Columns = Mapping[str, Sequence[str]]

# What pandas, R and Polars call a column that was saved without a name.
_NAMELESS = re.compile(
    r"|unnamed: \d+(\.\d+)*|\.\.\.\d+|_duplicated_\d+|__index_level_\d+__|level_\d"
)
_ROW_NUMBERS = ("index", "x", "x.1", "v1")


def normalised(name: str) -> str:
    """A column's name as it is compared."""
    return name.strip().lower()


def is_index(name: str, *, leading: bool) -> bool:
    """Whether a column only numbers the rows. Some names mean that if it is `leading` the keys."""
    return bool(_NAMELESS.fullmatch(name)) or (leading and name in _ROW_NUMBERS)


def positions(names: list[str], columns: Columns) -> dict[str, int]:
    first = {name: position for position, name in reversed(list(enumerate(names)))}
    found = {key: [n for n in spellings if n in first] for key, spellings in columns.items()}
    return {key: first[spellings[0]] for key, spellings in found.items() if spellings}


def find(candidates: Iterable[Header], required: Columns, name: str, setting: str) -> Header:
    """The first of a table's possible headers that has the `required` columns."""
    closest: list[str] = []
    for header in candidates:
        require_within(name, "columns", len(header.names))
        names = list(map(normalised, header.names))
        if len(positions(names, required)) == len(required):
            return header
        closest = max(closest, names, key=lambda seen: len(positions(seen, required)))
    found = positions(closest, required)
    absent = ", ".join(
        " or ".join(names[:3]) for key, names in required.items() if key not in found
    )
    if not found:
        raise GkxError(
            f"{name} has no header with the columns {absent}. Check that {setting} is the "
            "right file and no failed download, saved as CSV in UTF-8, Parquet, Stata or Excel."
        )
    raise GkxError(
        f"{name} lacks a column: {absent}. It has {', '.join(closest[:12])}"
        f"{', ...' if len(closest) > 12 else ''}. Rename or add the column, or check {setting}."
    )
