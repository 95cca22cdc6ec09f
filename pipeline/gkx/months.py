"""Months as consecutive integers, 12 × year + (month − 1), so that a lag is a subtraction."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl


def month_number(year: int, month: int) -> int:
    return 12 * year + month - 1


def month_text(number: int) -> str:
    return f"{number // 12}-{number % 12 + 1:02d}"


def month_of(date: pl.Expr) -> pl.Expr:
    return 12 * date.dt.year() + date.dt.month() - 1


def month_end(number: pl.Expr) -> pl.Expr:
    """The last calendar day of each month."""
    return pl.date(number // 12, number % 12 + 1, 1).dt.month_end()


def spans(months: pl.Series) -> Iterator[tuple[int, slice]]:
    """Each month of a sorted column, with the positions of its rows."""
    first = 0
    for size, number in months.rle().struct.unnest().iter_rows():
        yield number, slice(first, first + size)
        first += size


def runs(numbers: Iterable[int], *, months: bool = True, most: int = 6) -> str:
    """Ascending months or years, as in "1990-01 to 1990-03, 1995-07"."""
    text, values = month_text if months else str, np.array(list(numbers))
    parts = np.split(values, np.flatnonzero(np.diff(values) > 1) + 1)
    named = [text(part[0]) + f" to {text(part[-1])}" * (len(part) > 1) for part in parts]
    return ", ".join(named[:most]) + f" and {len(named) - most} more" * (len(named) > most)
