"""What a user's own model or forecasts can set. The defaults are in conf/own.yaml."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, Literal

from gkx.models.settings import Checked

if TYPE_CHECKING:
    from gkx.models.own_code import Code

MAX_GRID = 10_000
# Tables have rows or columns of their own with these names.
_TAKEN = (
    *("Mean", "Average", "Best on validation", "model", "row_model", "sample", "statistic"),
    *("acronym", "macro", "product", "rank", "test_year", "period", "size", "group", "portfolio"),
    *("weighting", "simulated"),
)


@dataclass(frozen=True)
class Named(Checked):
    name: str | None

    def __post_init__(self) -> None:
        if self.name is not None and not re.fullmatch(r"\w.{0,29}", self.name):
            raise ValueError("name must begin with a letter or digit, and have at most 30 of them")
        if self.name in _TAKEN:
            raise ValueError(f"name cannot be {self.name}, which the tables use. Choose another")


@dataclass(frozen=True)
class Own(Named):
    """A scikit-learn regressor or a `Forecaster`."""

    estimator: str
    parameters: dict[str, Any]
    grid: dict[str, tuple[Any, ...]]
    characteristics: tuple[str, ...] | None
    interactions: bool
    dummies: bool
    standardise: bool
    rows: int | None
    importance_rows: int
    upload: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("rows", 2)
        self.require("importance_rows", 10)
        if self.characteristics == ():
            raise ValueError("characteristics needs at least one name, or null for all")
        if not 1 <= prod(map(len, self.grid.values())) <= MAX_GRID:
            raise ValueError(f"grid needs a value in each list, and at most {MAX_GRID:,} points")

    @cached_property
    def code(self) -> "Code":
        """Loaded once, and then sent to the workers with these settings."""
        from gkx.models.own_code import Code

        return Code.of(self.estimator, self.parameters, self.grid)


@dataclass(frozen=True)
class Imported(Named):
    """Forecasts that were made elsewhere."""

    forecasts: str
    timing: Literal["lagged", "current"] | None
    column: str
    target: Literal["excess", "demeaned", "ranked"]
    units: Literal["decimal", "percent"]
    fill: Literal["mean"] | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timing is None:
            raise ValueError(
                "timing is not set. Set it to lagged if a row dated t forecasts the return of "
                "month t, as in gkx's own files, or to current if it was made at the end of t"
            )
