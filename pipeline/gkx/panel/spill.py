"""Reading a table of characteristics: its values go to a scratch file, and the rest is kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from polars import selectors

from gkx.inputs.duplicates import collapse, has_repeats
from gkx.inputs.features import Features
from gkx.inputs.table import finite
from gkx.months import spans
from gkx.panel import disk
from gkx.panel.scratch import Scratch


@dataclass(frozen=True)
class Spilled:
    """Attributes
    ----------
    rows : `row`, `id`, the `month` of its date, its `place` in `scratch`, and the other roles
    agr_negated : whether asset growth is stored negated. Most firms grow; ranks would not show it.
    """

    rows: pl.DataFrame
    scratch: Scratch
    agr_negated: bool


def spill(features: Features, path: Path) -> Spilled:
    table, columns, kept, growing = features.table, features.columns, [], 0.0
    scratch = Scratch(path, len(columns))
    disk.require_for_rows(path.parent, table.least_rows, len(columns), written=0)
    roles = sorted(set(table.columns) - set(columns))
    for batch in table.batches():
        seen = batch["date"].unique(maintain_order=True)
        dates = batch["date"].replace_strict(seen, range(len(seen))).to_numpy()
        # Filling first is twice as fast as leaving the nulls to `to_numpy`.
        values = batch.select(pl.col(columns).fill_null(np.nan)).to_numpy(order="c")
        values = values.reshape(len(batch), len(columns))
        place = pl.Series("place", scratch.append(values, dates))
        kept.append(batch["row", *roles].hstack([place]))
        disk.require_for_rows(path.parent, len(scratch), len(columns), written=len(scratch))
        if "agr" in features.names:
            growing += np.nansum(np.sign(values[:, features.names.index("agr")]))
    rows = pl.concat(kept).with_columns(finite(selectors.float()))
    return Spilled(table.dated(rows), scratch, bool(growing < 0))


def distinct(rows: pl.DataFrame, scratch: Scratch, shift: int, name: str) -> pl.DataFrame:
    """Without the rows that repeat a stock and month, whose values must then be the same.

    `month` is `shift` months after the date in file `name`.
    """
    if not has_repeats(rows):
        return rows
    repeated, extra = rows.filter(pl.len().over("id", "month") > 1).sort("month", "row"), []
    for _, span in spans(repeated["month"]):
        month = repeated[span].with_columns(pl.col("month") - shift)
        values = scratch.read(month["place"].to_numpy())
        cells = pl.DataFrame(np.where(np.isfinite(values), values, np.nan), orient="row")
        kept = collapse(month.drop("place").hstack(cells.fill_nan(None)), name)
        extra.append(month.join(kept, "row", "anti").select("row"))
    return rows.join(pl.concat(extra), "row", "anti", maintain_order="left")
