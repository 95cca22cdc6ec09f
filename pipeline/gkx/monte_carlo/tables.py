"""Tables A.1 to A.4: means over the repetitions, their standard errors and the paper's values."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from gkx import published
from gkx.monte_carlo.draws import Case
from gkx.monte_carlo.tasks import FEATURES, ORACLE, RANKING, SELECTING
from gkx.report.exhibit import Exhibit

CASE = ("dgp", "pc", "horizon_months")
SCORES = ("r2_is", "r2_oos", "gap")
WORDS = {"method": "Method", "r2_is": "In", "r2_oos": "Out", "gap": "Gap", "noise": "Noise"}
WORDS |= {f"c{n}_x": f"c{n}×x" for n in (1, 2, 3)}
_R2 = (
    "R² is measured against the training mean, in the training sample (In) and the test sample "
    "(Out). Gap is the Oracle's Out less the method's, in the same repetition."
)
_NOISE = "Noise is the mean over the features of all other characteristics."


@dataclass(frozen=True, eq=False)
class Table:
    """`keys` and `values` are columns of the published file, in its order, and `rows` picks among
    the repetitions."""

    name: str
    title: str
    note: str
    keys: tuple[str, ...]
    values: tuple[str, ...]
    rows: pl.Expr


_MONTHLY = pl.col("horizon_months") == 1
# fmt: off
TABLES = (
    Table("tableA1_simulation_r2", "Table A.1: R² in the simulations, percent", _R2,
          ("method", "dgp", "pc"), SCORES, _MONTHLY),
    Table("tableA2_simulation_horizons", "Table A.2: R² at longer horizons, percent", _R2,
          ("method", "dgp", "horizon_months"), SCORES, ~_MONTHLY),
    Table("tableA3_selection_frequency", "Table A.3: How often a feature is selected", _NOISE,
          ("dgp", "pc", "method"), FEATURES, _MONTHLY & pl.col("model").is_in(SELECTING)),
    Table("tableA4_variable_importance", "Table A.4: Importance of features, percent",
          "The fall in training R² when a feature is zero and the fit is kept, floored at zero and "
          f"scaled to sum to 100 in each repetition that has any. {_NOISE}",
          ("dgp", "pc", "method"), FEATURES, _MONTHLY & pl.col("model").is_in(RANKING)),
)
# fmt: on


def summaries(results: pl.DataFrame) -> Iterator[tuple[Table, pl.DataFrame]]:
    """Each table that has rows: the published file's columns, any other value, the standard error
    of each, and the number of repetitions."""
    results = _with_gap(results, [*CASE, "repetition"])
    for table in TABLES:
        values = pl.col(table.values)
        groups = results.filter(table.rows).group_by("method", *CASE, maintain_order=True)
        frame = groups.agg(
            values.mean(),
            *((pl.col(v).std() / pl.col(v).count().sqrt()).alias(f"{v}_se") for v in table.values),
            repetitions=pl.len(),
        )
        if len(frame):
            yield table, frame


def as_published(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """The layout of the CSV."""
    order = pl.col("method").cast(pl.Enum(frame["method"].unique(maintain_order=True)))
    ordered = frame.sort(order if key == "method" else key for key in table.keys)
    return ordered.select(*table.keys, pl.exclude("method", *CASE))


def beside_published(table: Table, frame: pl.DataFrame, provenance: str) -> Exhibit:
    """For print: a panel per case, and for each value ours, its standard error and the paper's."""
    paper = published.table(table.name)
    if "gap" in table.values:
        paper = _with_gap(paper, table.keys[1:])
    joined = frame.join(paper, table.keys, "left", suffix="_paper", maintain_order="left")
    joined = joined.sort(CASE, maintain_order=True)
    titles = [
        f"{Case(*case).title}; {count} repetition{'s' * (count > 1)}"
        for *case, count in joined.select(*CASE, "repetitions").rows()
    ]
    names = [value + ending for value in table.values for ending in ("", "_se", "_paper")]
    headings = {
        f"{v}_{e}": h for v in table.values for e, h in (("se", "s.e."), ("paper", "Paper"))
    }
    note = (
        f"{table.note} Each value is the mean over the repetitions, beside its standard error and "
        f"the value in Gu, Kelly and Xiu (2020), from 100 repetitions of theirs. {provenance}"
    )
    return Exhibit(
        joined.select(pl.Series("case", titles), "method", *names),
        note,
        keys=2,
        headings=WORDS | headings,
        section=True,
        name=table.name,
        title=table.title,
        marks=["simulated"],
    )


def _with_gap(frame: pl.DataFrame, within: list[str] | tuple[str, ...]) -> pl.DataFrame:
    oracle = pl.col("r2_oos").filter(pl.col("method") == ORACLE.label).first().over(within)
    return frame.with_columns(gap=oracle - pl.col("r2_oos"))
