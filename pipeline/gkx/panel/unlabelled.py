"""Rows to be scored: read and ranked as the study's were, but without any return."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from gkx.errors import GkxError, suggestion
from gkx.inputs import labels
from gkx.inputs.headings import normalised
from gkx.inputs.layouts import MARKET_CAP
from gkx.inputs.macro import PREFIX
from gkx.inputs.settings import Files
from gkx.inputs.sources import open_inputs
from gkx.inputs.table import Source
from gkx.months import runs, spans
from gkx.panel.assemble import assemble
from gkx.panel.design import NO_INDUSTRY, Design
from gkx.panel.monthly import Values
from gkx.panel.ranks import rank_month
from gkx.panel.store import Panel
from gkx.panel.trail import Trail

log = logging.getLogger("gkx")


def design_of(months: list[np.ndarray], macro: np.ndarray, industry: pl.Series) -> Design:
    """From each month's raw (stocks, P) values, the (months, K − 1) predictors and the codes."""
    offsets = np.cumsum([0, *map(len, months)])
    terms = np.column_stack([np.ones(len(months)), macro])
    codes = industry.fill_null(NO_INDUSTRY).to_numpy()
    ranks = np.ascontiguousarray(np.concatenate(list(map(rank_month, months))))
    mask = np.ones((terms.shape[1], ranks.shape[1]), dtype=bool)
    return Design(ranks, offsets[:-1], offsets, terms, codes, codes[:0], mask)


def coverage(panel: Panel, month: int) -> dict[str, float]:
    """The share of stocks with each characteristic, in the panel's last month up to this one that
    has returns."""
    latest = panel.between(range(min(month, panel.last_labelled) + 1))["month"][-1]
    shares = 1 - panel.missing(range(latest, latest + 1)).mean(axis=0)
    return dict(zip(panel.characteristics, shares.tolist(), strict=True))


def lacking(values: np.ndarray, names: list[str], usual: Mapping[str, float]) -> list[str]:
    """The columns of a month's raw values with under half of their `usual` coverage. One that few
    stocks ever have is not judged."""
    shares = zip(names, np.isfinite(values).mean(axis=0), strict=True)
    return [name for name, share in shares if usual[name] > max(2 * share, 0.2)]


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
        excluded = set(map(normalised, settings.exclude))
        earlier = map(normalised, panel.description.get("settings", {}).get("exclude", ()))
        for name in sorted(excluded - {*panel.characteristics, *earlier}):
            raise GkxError(
                f"data.exclude names {name}, which the study lacks."
                f"{suggestion(name, panel.characteristics)}"
            )
        wanted = [name for name in panel.observed if name not in excluded]
        if settings.signals_timing and "signals" not in sources:
            raise GkxError("The study has signals. Name those of the new rows as data.signals.")
        added = settings.add_size and len(wanted) > 1 and wanted[-1] == MARKET_CAP
        features = tuple(wanted[:-1] if added else wanted)
        settings = replace(settings, features=features, exclude=(), extra_characteristics=())
        inputs = open_inputs(settings, sources, returns=False)
        parts = assemble(inputs, range(start, 10**6), folder, Trail((), collecting=True))
        written = parts.rows["industry"]
        if panel.description["industries"] and not written.count():
            name = inputs.stocks.table.name
            raise GkxError(f"{name} has no industries, which the study has. Add that column.")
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
        values = Values(parts.scratches, inputs.adds_size)
        return cls(
            panel, _covered(rows, values, inputs.names, panel), values, inputs.names, simulated
        )

    def rows_between(self, months: range) -> pl.DataFrame:
        return self.rows.filter(pl.col("month").is_between(months.start, months.stop, "left"))

    def design(self, months: range) -> Design:
        rows, order, values = self.rows_between(months), self.panel.characteristics, []
        for _, span in spans(rows["month"]):
            values.append(np.full((span.stop - span.start, len(order)), np.nan))
            values[-1][:, list(map(order.index, self.names))] = self.values.of(rows[span])
        macro = rows.unique("month", maintain_order=True).select("month", *self.panel.macro)
        return design_of(values, macro.to_numpy()[:, 1:], rows["industry"])


def _covered(rows: pl.DataFrame, values: Values, names: list[str], panel: Panel) -> pl.DataFrame:
    """Without the months that lack a characteristic, which would pass for its median."""
    gaps = {}
    for month, span in spans(rows["month"]):
        if found := lacking(values.of(rows[span]), names, coverage(panel, month)):
            gaps[month] = found
    if gaps:
        _leave_out(
            f"In {runs(gaps)}, {', '.join(gaps[max(gaps)][:8])} has under half of the values that "
            "it has in the study. Give more history or newer signals, or name it in data.exclude "
            "to forecast without it.",
            rows := rows.remove(pl.col("month").is_in(list(gaps))),
        )
    return rows


def _leave_out(problem: str, left: pl.DataFrame) -> None:
    if left.is_empty():
        raise GkxError(problem)
    log.warning("%s Those months are left out.", problem)


def _with_macro(rows: pl.DataFrame, macro: pl.DataFrame, panel: Panel) -> pl.DataFrame:
    if absent := [name for name in panel.macro if name not in macro.columns]:
        raise GkxError(f"data.macro lacks {', '.join(absent)}, which the study has.")
    # A revision moves a predictor far less than other units or dates do.
    both = panel.months.select("month", *panel.macro).join(macro, "month", "left", suffix=" new")
    for name in panel.macro:
        old, new = pl.col(name), pl.col(f"{name} new")
        if both.select((old - new).abs().median() > old.std() / 2).item():
            raise GkxError(
                f"data.macro gives another {name.removeprefix(PREFIX)} than the study has for most "
                "of the months that they share. Check its units and dates."
            )
    known = rows.join(macro.select("month", *panel.macro).drop_nulls(), "month")
    if gaps := sorted(set(rows["month"].unique()) - set(known["month"].unique())):
        lag = 1 + panel.description["macro_lag"]
        _leave_out(
            f"To forecast {runs(gaps)}, data.macro must have every predictor for "
            f"{runs(month - lag for month in gaps)}.",
            known,
        )
    return known
