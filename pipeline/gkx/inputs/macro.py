"""Macro predictors and the risk-free rate, from Welch and Goyal's file or any monthly table."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from gkx.errors import GkxError, suggestion
from gkx.inputs import welch_goyal
from gkx.inputs.duplicates import collapse
from gkx.inputs.headings import normalised
from gkx.inputs.table import Source, Table, finite

# Because `ep` and `bm` are also characteristics.
PREFIX = "macro_"
# The dividend yield shows whether the file is dated right, even if it is no predictor.
WITNESS = "dp"
MAX_PREDICTORS = 100
_DATE = {"date": ["yyyymm", "date", "month", "eom", "observation_date"]}
_RATE = {"risk_free": ["rfree", "rf", "risk_free"]}


@dataclass(frozen=True)
class Macro:
    """A row dated t holds what was known at the end of t, and the risk-free return of t."""

    table: Table
    predictors: dict[str, pl.Expr]

    @classmethod
    def open(
        cls, source: Source, asked: Sequence[str] | None = None, *, any_table: bool = False
    ) -> "Macro":
        """`asked` names the predictors. By default they are the paper's eight or, with
        `any_table`, all columns of a file that is not Welch and Goyal's."""
        classic = {**_DATE, **welch_goyal.COLUMNS, **_RATE}
        strict = asked is None and not any_table
        table = Table(source, "data.macro", classic if strict else _DATE, _RATE)
        columns = sorted(set(table.unread) - {*_DATE["date"], *_RATE["risk_free"], "year"})
        derived = welch_goyal.PREDICTORS if {"d12", "e12"} <= set(table.headings) else {}
        if derived and not strict and (asked is None or set(map(normalised, asked)) & set(derived)):
            table = Table(source, "data.macro", classic)
        advice = "Correct the cell, or name the other columns in data.macro_predictors."
        if asked is None:
            asked = [*derived] or table.without_words(columns, advice)
        names = [*map(normalised, asked)]
        for name in names:
            if name not in (*derived, *table.headings):
                raise GkxError(
                    f"data.macro_predictors names {name}, which {table.name} lacks."
                    f"{suggestion(name, [*derived, *columns])}"
                )
        if len(names) > MAX_PREDICTORS:
            raise GkxError(
                f"{table.name} gives {len(names)} macro predictors, and each multiplies every "
                f"characteristic. Name at most {MAX_PREDICTORS} in data.macro_predictors."
            )
        plain = {PREFIX + name: [name] for name in names if name not in derived}
        table.include(plain)
        table.advice = dict.fromkeys(plain, advice)
        return cls(table, {PREFIX + n: derived.get(n, pl.col(PREFIX + n)) for n in names})

    @property
    def has_rate(self) -> bool:
        return "risk_free" in self.table.columns

    def read(self) -> pl.DataFrame:
        """`month`, the predictors, and any `risk_free` and `WITNESS`; null where unknown."""
        frame = collapse(self.table.read(), self.table.name)
        if self.has_rate:
            problem = "{} is not a monthly risk-free return. "
            problem += "Rates must be decimals (0.004), not percent."
            self.table.refuse(frame, "risk_free", pl.col("risk_free").abs() > 0.1, problem)
        predictors = {name: finite(value) for name, value in self.predictors.items()}
        if {"d12", "index"} <= set(self.table.columns):
            predictors[WITNESS] = finite(welch_goyal.PREDICTORS["dp"])
        return frame.select("month", *["risk_free"] * self.has_rate, **predictors).sort("month")
