"""The one description of an exhibit, from which every format is rendered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from gkx.marks import suffix

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Unsupported(Exception):
    """The study cannot support an exhibit. The message says which input would."""


@dataclass(frozen=True, eq=False)
class Exhibit:
    """Attributes
    ----------
    frame : the data at full precision, as in the CSV. Its first `keys` columns label the rows.
    gaps : what is blank or replaced for want of an input, and which input that is
    draw : makes the figure, if there is one
    words : what print shows in place of a column's name or a row's label
    headings : the same for columns alone, where the labels are users' own text
    digits : the decimals of a column, if not two
    section : the first column, if its values are to head panels of rows
    across : how many of those panels stand side by side in print
    shown : how many rows print shows, if not all
    bold, starred : the (row, column) of marked cells
    published : the paper's numbers in the shape of `frame`. They are not results, and stay out of
        the CSV. The page shows them beside ours, and print below ours if `published_below`.
    stamp : what the figure says of itself when it is shown without its note
    """

    frame: pl.DataFrame
    note: str
    gaps: Sequence[str] = ()
    draw: Callable[["Exhibit"], "Figure"] | None = None
    keys: int = 1
    words: Mapping[str, str] = field(default_factory=dict)
    headings: Mapping[str, str] = field(default_factory=dict)
    digits: Mapping[str, int] = field(default_factory=dict)
    section: bool = False
    across: int = 1
    shown: int | None = None
    bold: frozenset[tuple[int, str]] = frozenset()
    starred: frozenset[tuple[int, str]] = frozenset()
    published: pl.DataFrame | None = None
    published_below: bool = False
    name: str = ""
    title: str = ""
    marks: Sequence[str] = ()
    stamp: str = ""

    @property
    def heading(self) -> str:
        return self.title + suffix(self.marks)

    @property
    def columns(self) -> list[str]:
        """The names of the columns of values."""
        return self.frame.columns[self.keys :]


def frame_of(
    keys: Mapping[str, Any], columns: Sequence[str], values: Sequence | np.ndarray
) -> pl.DataFrame:
    """Rows labelled by `keys`, with (rows, columns) `values`. NaN becomes null."""
    numbers = np.asarray(values, dtype=float).reshape(-1, len(columns)) + 0.0
    filled = pl.DataFrame(numbers, list(columns), orient="row").fill_nan(None)
    return pl.DataFrame(dict(keys)).hstack(filled)
