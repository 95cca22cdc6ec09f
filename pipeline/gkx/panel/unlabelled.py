"""Rows to be scored: read and ranked as the study's were, but without any return."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from gkx.errors import GkxError
from gkx.inputs import labels
from gkx.inputs.layouts import MARKET_CAP
from gkx.inputs.settings import Files
from gkx.inputs.sources import open_inputs
from gkx.inputs.table import Source
from gkx.months import spans
from gkx.panel.assemble import assemble
from gkx.panel.design import NO_INDUSTRY, Design
from gkx.panel.monthly import Values
from gkx.panel.ranks import rank_month
from gkx.panel.revisions import runs
from gkx.panel.store import Panel
from gkx.panel.trail import Trail

log = logging.getLogger("gkx")


def design_of(months: list[np.ndarray], macro: np.ndarray, industry: pl.Series) -> Design:
    """From each month's raw (stocks, P) values, the (months, K − 1) predictors and the codes."""
    offsets = np.cumsum([0, *map(len, months)])
    terms = np.column_stack([np.ones(len(months)), macro])
    codes = industry.fill_null(NO_INDUSTRY).to_numpy()
    ranks = np.concatenate(list(map(rank_month, months)))
    mask = np.ones((terms.shape[1], ranks.shape[1]), dtype=bool)
    return Design(ranks, offsets[:-1], offsets, terms, codes, codes[:0], mask)


@dataclass(frozen=True)
class Unlabelled:
    """It gives rows and designs as a `Panel` does."""

    panel: Panel
    rows: pl.DataFrame
    values: Values
    names: list[str]
    simulated: bool

    @classmethod
    def read(
        cls, panel: Panel, settings: Files, sources: Mapping[str, Source], start: int, folder: Path
    ) -> "Unlabelled":
        """The rows that forecast month `start` or later. `folder` takes the scratch files."""
        wanted = panel.observed
        added = settings.add_size and len(wanted) > 1 and wanted[-1] == MARKET_CAP
        features = tuple(wanted[:-1] if added else wanted)
        settings = replace(settings, features=features, exclude=(), extra_characteristics=())
        inputs = open_inputs(settings, sources, returns=False)
        main = inputs.stocks.table
        if panel.description["industries"] and "industry" not in main.columns:
            raise GkxError(f"{main.name} has no industries, which the study has. Add that column.")
        parts = assemble(inputs, range(start, 10**6), folder, Trail((), collecting=True))
        written = parts.rows["industry"]
        if parts.industries:
            written = pl.Series(parts.industries).gather(written)
        codes = labels.industry_codes(written, panel.description.get("industry_names", ()))
        rows = parts.rows.with_columns(industry=codes)
        if panel.macro:
            macro = panel.months
            if inputs.macro:
                later = 1 + panel.description["macro_lag"]
                macro = inputs.macro.read().with_columns(pl.col("month") + later)
            rows = _with_macro(rows, macro, panel)
        rows = rows.sort("month", "id").with_columns(pl.selectors.enum().cast(pl.String))
        simulated = any(table.simulated for table in inputs.tables)
        return cls(panel, rows, Values(parts.scratches, inputs.adds_size), inputs.names, simulated)

    def rows_between(self, months: range) -> pl.DataFrame:
        return self.rows.filter(pl.col("month").is_between(months.start, months.stop, "left"))

    def design(self, months: range) -> Design:
        rows, order, values = self.rows_between(months), self.panel.characteristics, []
        for _, span in spans(rows["month"]):
            values.append(np.full((span.stop - span.start, len(order)), np.nan))
            values[-1][:, list(map(order.index, self.names))] = self.values.of(rows[span])
        macro = rows.unique("month", maintain_order=True).select("month", *self.panel.macro)
        return design_of(values, macro.to_numpy()[:, 1:], rows["industry"])


def _with_macro(rows: pl.DataFrame, macro: pl.DataFrame, panel: Panel) -> pl.DataFrame:
    if absent := [name for name in panel.macro if name not in macro.columns]:
        raise GkxError(f"data.macro lacks {', '.join(absent)}, which the study has.")
    known = rows.join(macro.select("month", *panel.macro).drop_nulls(), "month")
    if lacking := sorted(set(rows["month"].unique()) - set(known["month"].unique())):
        lag = 1 + panel.description["macro_lag"]
        problem = (
            f"To forecast {runs(lacking)}, data.macro must have every predictor for "
            f"{runs(month - lag for month in lacking)}."
        )
        if known.is_empty():
            raise GkxError(problem)
        log.warning("%s Those months are left out.", problem)
    return known
