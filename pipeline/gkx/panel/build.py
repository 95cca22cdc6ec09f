"""Building the panel: read, align, rank, and attach the macro predictors and the target.

The characteristics pass through a scratch file, and are then ranked a month at a time. Memory holds
a batch or a month of them per core, and a few numbers for every row, whatever the file's order.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gkx import fingerprints, published, storage
from gkx.errors import GkxError
from gkx.inputs import crsp, datashare, welch_goyal
from gkx.inputs.table import Source, Table
from gkx.months import month_text
from gkx.panel import align, placebo
from gkx.panel.monthly import write_months
from gkx.panel.scratch import Scratch
from gkx.panel.store import DESCRIPTION

ROW_COLUMNS = ["id", "month", "industry", "market_cap", "target"]


@dataclass(frozen=True)
class Inputs:
    """The three tables, with their headers checked and no row read yet."""

    characteristics: Table
    returns: Table
    macro: Table

    @classmethod
    def open(
        cls, characteristics: Source, returns: Source, macro: Source, extra: Sequence[str] = ()
    ) -> "Inputs":
        return cls(
            datashare.open_table(characteristics, extra),
            crsp.open_table(returns),
            welch_goyal.open_table(macro),
        )

    @property
    def names(self) -> list[str]:
        return datashare.names(self.characteristics)


@dataclass(frozen=True)
class Recipe:
    """The settings that shape a panel. `seed` is that of the placebos, and 0 without any."""

    start: int
    stop: int
    macro_lag: int
    horizon: int
    placebos: int
    seed: int


def build(inputs: Inputs, folder: Path, recipe: Recipe, key: str | None) -> None:
    """Write the panel into an empty folder. `key` is kept with it."""
    macro, (returns, listed) = welch_goyal.read(inputs.macro), crsp.read(inputs.returns)
    names = [*inputs.names, *placebo.names(recipe.placebos)]
    if len(set(names)) < len(names):
        raise GkxError("data.placebos needs the name placebo1 and so on. Rename those columns.")
    scratch = Scratch(folder / "characteristics.scratch", len(inputs.names))
    rows, agr_negated = _spill(inputs, scratch)
    rows = rows.join(returns, on=["id", "month"], how="left")
    in_period = rows.filter(pl.col("month").is_between(recipe.start, recipe.stop, closed="left"))
    with_returns = in_period.drop_nulls("total")["month"].unique()
    if with_returns.is_empty():
        raise GkxError(
            f"No stock-month in the study's period is in both {inputs.characteristics.name} "
            f"({_extent(rows)}) and {inputs.returns.name} ({_extent(returns)}). Check that they "
            "cover the same stocks, and check split.start and split.last_test_year."
        )
    calendar = align.calendar(
        in_period["month"], with_returns, macro, inputs.macro.name, recipe.macro_lag
    )
    rows = align.with_target(in_period, calendar, returns, macro, recipe.horizon)
    rows = rows.sort("month", pl.col("target").is_null(), "id")
    left_out = len(in_period) - len(rows)
    del returns, in_period

    codes = rows["industry"].drop_nulls().unique().sort().to_numpy()
    ids = rows["id"].unique().sort().to_numpy()
    placebos = placebo.Placebos(recipe.placebos, ids, recipe.seed) if recipe.placebos else None
    months = write_months(
        rows, calendar, codes, scratch, placebos, inputs.characteristics.name, folder
    )
    scratch.path.unlink()
    # Rows that repeat a stock and month are identical by now, and sorted next to each other.
    new = pl.any_horizontal(pl.col("id", "month").diff().ne_missing(0))
    rows = rows.select(ROW_COLUMNS).filter(new)
    if len(listed):
        rows = align.with_listing(rows, listed)
    tables = inputs.characteristics, inputs.returns, inputs.macro
    simulated = any(table.simulated for table in tables)
    storage.write_frame(folder / "rows.parquet", rows, simulated=simulated)
    storage.write_frame(folder / "months.parquet", months, simulated=simulated)
    description = {
        "key": key,
        "fingerprint": fingerprints.of_values(names, *months["fingerprint"], simulated),
        "simulated": simulated,
        "first_month": month_text(months["month"][0]),
        "last_month": month_text(months["month"][-1]),
        "rows": len(rows),
        "rows_without_return": rows["target"].null_count(),
        "rows_outside_returns": left_out,
        "months_without_return": int((months["labelled"] == 0).sum()),
        "stocks": len(ids),
        **asdict(recipe),
        "sources": [Path(table.name).name for table in tables],
        "agr_negated": agr_negated,
        "macro": list(welch_goyal.PREDICTORS),
        "characteristics": names,
        "absent": [name for name in published.characteristics() if name not in inputs.names],
        "empty": _never_observed(names, folder),
        "industries": codes.tolist(),
    }
    storage.write_json(folder / DESCRIPTION, description)


def _never_observed(names: list[str], folder: Path) -> list[str]:
    always = np.bitwise_and.reduce(np.load(folder / "missing.npy", mmap_mode="r"), axis=0)
    return [name for name, empty in zip(names, np.unpackbits(always), strict=False) if empty]


def _extent(frame: pl.DataFrame) -> str:
    months = frame["month"].sort()
    return f"{month_text(months[0])} to {month_text(months[-1])}" if len(months) else "no values"


def _spill(inputs: Inputs, scratch: Scratch) -> tuple[pl.DataFrame, bool]:
    """Write the raw characteristics to `scratch`. Return the rest, with each row's `place`, and
    whether asset growth is stored negated: most firms grow, and ranks would no longer show it."""
    table, names, kept, growing = inputs.characteristics, inputs.names, [], 0.0
    for batch in datashare.batches(table):
        dates = batch["date"].rank("dense").to_numpy()
        # Filling first is twice as fast as leaving the nulls to `to_numpy`.
        values = batch.select(pl.col(names).fill_null(np.nan)).to_numpy(order="c")
        places = scratch.append(values, dates)
        rest = batch["row", "id", "date", "industry", "market_cap"]
        kept.append(rest.hstack([pl.Series("place", places)]))
        if "agr" in names:
            growing += np.nansum(np.sign(values[:, names.index("agr")]))
    return table.with_months(pl.concat(kept)), bool(growing < 0)
