"""Numbers as people write them. A cell that is neither a number nor a missing code is an error."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

MISSING = ["", ".", "NA", "N/A", "#N/A", "NaN", "NULL", "None", "<NA>"]

# Thousands may be set off by the other mark, by a space or by an apostrophe.
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{other} '’\u00a0\u202f]\d{{3}})+([{mark}]\d*)?$"
# A mark that cannot be a thousands separator: 0,125 or 12,5 or 1234,567 but not 1,234.
_DECIMAL = r"[-+]?(0?{mark}\d+|\d{{4,}}{mark}\d+|[\d{other}]+{mark}(\d{{1,2}}|\d{{4,}}))"


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that more of these cells can only be using for decimals; a point if neither."""
    cells = [cell.strip().lower().split("e")[0] for cell in cells]

    def votes(mark: str, other: str) -> int:
        pattern = re.compile(_DECIMAL.format(mark=re.escape(mark), other=other))
        return sum(1 for cell in cells if pattern.fullmatch(cell))

    return "," if votes(",", ".") > votes(".", ",") else "."


def parse_numbers(
    cells: pl.Series, mark: str, codes: Sequence[str] = ()
) -> tuple[pl.Series, pl.Series]:
    """The cells as floats, and which of them could not be read. `codes` also mean missing."""
    other = "," if mark == "." else "."
    text = cells.cast(pl.String).str.strip_chars()
    missing = text.str.to_lowercase().is_in([code.lower() for code in (*MISSING, *codes)])
    text = text.str.replace(r"^(?i)true$", "1").str.replace(r"^(?i)false$", "0")
    text = text.str.replace("−", "-", literal=True).str.replace(r"^\((.+)\)$", "-$1")
    percent = text.str.ends_with("%")
    text = text.str.strip_suffix("%").str.strip_chars()
    grouped = text.str.contains(_GROUPED.format(mark=mark, other=other))
    text = text.str.replace_all(rf"[^-\d{mark}]", "").zip_with(grouped, text)
    foreign = text.str.contains(other, literal=True)
    text = text.str.replace(mark, ".", literal=True)
    numbers = (text + "e-2").zip_with(percent, text).cast(pl.Float64, strict=False)
    return numbers, ((numbers.is_null() | foreign) & ~missing).fill_null(False)
