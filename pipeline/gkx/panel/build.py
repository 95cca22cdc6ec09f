"""Building the panel: read, align, rank, check, and attach the macro predictors and the target.

The characteristics pass through a scratch file, and are then ranked a month at a time. Memory holds
a batch or a month of them per core, and a few numbers for every row, whatever the file's order.
"""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gkx import fingerprints, published, storage
from gkx.errors import GkxError
from gkx.inputs.macro import WITNESS
from gkx.inputs.sources import Inputs
from gkx.months import month_text
from gkx.panel import align, caveats, disk, leaks, placebo, plausible, timing
from gkx.panel.assemble import Assembled, assemble
from gkx.panel.monthly import Values, write_months
from gkx.panel.probe import Probe
from gkx.panel.store import DESCRIPTION, TIMING
from gkx.panel.trail import Trail

ROW_COLUMNS = ["id", "month", "industry", "market_cap", "target"]


@dataclass(frozen=True)
class Recipe:
    """The settings that shape a panel. `seed` is that of the placebos, and 0 without any."""

    start: int
    stop: int
    macro_lag: int
    horizon: int
    placebos: int
    seed: int


def build(
    inputs: Inputs, folder: Path, recipe: Recipe, key: str | None, *, auditing: bool = False
) -> None:
    """Write the panel into an empty folder. `key` is kept with it.

    A failed check raises. While `auditing`, it is only recorded in the description.
    """
    trail = Trail(inputs.settings.skip_checks, collecting=auditing)
    names = [*inputs.names, *placebo.names(recipe.placebos)]
    if len(set(names)) < len(names):
        raise GkxError("data.placebos needs the name placebo1 and so on. Rename those columns.")
    macro = inputs.macro.read() if inputs.macro else None
    parts = assemble(inputs, range(recipe.start, recipe.stop), folder, trail)
    plausible.units(parts.rows["total"], inputs, trail)
    rows, calendar = _aligned(parts, macro, inputs, recipe, trail)
    plausible.rates(calendar["risk_free"], trail)
    _count_missing_returns(rows, parts.returns, inputs.stocks.table.name, trail)

    codes = rows["industry"].drop_nulls().unique().sort().to_numpy()
    disk.require_for_months(folder, len(rows), len(names), len(calendar), len(codes))
    ids = rows["id"].unique().sort().to_physical().to_numpy()
    placebos = placebo.Placebos(recipe.placebos, ids, recipe.seed) if recipe.placebos else None
    probe, values = Probe(rows), Values(parts.scratches, inputs.adds_size)
    months = write_months(rows, calendar, codes, values, placebos, probe, folder)
    for scratch in parts.scratches.values():
        scratch.path.unlink()
    found = probe.result(inputs.names)
    timing.judge(found, inputs, trail)
    leaks.judge(found, inputs, trail)
    if macro is not None and inputs.macro and inputs.macro.predictors:
        plausible.macro_timing(rows, macro, inputs, trail)

    marks = caveats.marks(inputs, trail)
    rows = rows.select(*ROW_COLUMNS, *["nyse"] * ("nyse" in rows.columns))
    rows = rows.with_columns(pl.selectors.enum().cast(pl.String))
    frames = {"rows.parquet": rows, "months.parquet": months, TIMING: found.table()}
    for name, frame in frames.items():
        storage.write_frame(folder / name, frame, marks=marks)
    simulated, others = "simulated" in marks, [mark for mark in marks if mark != "simulated"]
    roles = {*inputs.settings.columns, "risk_free"}
    description = {
        "key": key,
        "fingerprint": fingerprints.of_values(names, *months["fingerprint"], simulated, *others),
        "simulated": simulated,
        "marks": marks,
        "first_month": month_text(months["month"][0]),
        "last_month": month_text(months["month"][-1]),
        "rows": len(rows),
        "rows_without_return": rows["target"].null_count(),
        "months_without_return": int((months["labelled"] == 0).sum()),
        "stocks": len(ids),
        **asdict(recipe),
        "settings": inputs.settings.shaping(),
        "sources": [table.short_name for table in inputs.tables],
        "agr_negated": parts.agr_negated,
        "macro": list(inputs.macro.predictors) if inputs.macro else [],
        "characteristics": names,
        "absent": [name for name in published.characteristics() if name not in inputs.names],
        "empty": _never_observed(names, folder),
        "roles": {
            table.short_name: {r: table.heading(r) for r in table.columns if r in roles}
            for table in inputs.files
        },
        "unread": {table.short_name: table.unread for table in inputs.files if table.unread},
        "industries": codes.tolist(),
        "industry_names": parts.industries,
        "steps": trail.steps,
        "checks": trail.checks,
        "remarks": caveats.remarks(inputs, trail),
    }
    storage.write_json(folder / DESCRIPTION, description)


def _aligned(
    parts: Assembled, macro: pl.DataFrame | None, inputs: Inputs, recipe: Recipe, trail: Trail
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with their target, in the panel's order, and the calendar of their months."""
    rows, returns, file = parts.rows, parts.returns, inputs.stocks.table.name
    macro = pl.DataFrame(schema={"month": pl.Int32}) if macro is None else macro
    macro = macro.drop(WITNESS, strict=False)
    # An excess return needs the risk-free rate only to be compounded.
    if "risk_free" not in macro.columns or (inputs.settings.excess and recipe.horizon == 1):
        rates = pl.concat([rows["month"], returns["month"]]).unique().to_frame()
        macro = rates.with_columns(risk_free=0.0).join(
            macro.drop("risk_free", strict=False), "month", "full", coalesce=True
        )
    elif inputs.settings.excess:
        returns = returns.join(macro.select("month", "risk_free"), "month")
        returns = returns.select("id", "month", total=pl.col("total") + pl.col("risk_free"))
    with_returns = rows.filter(pl.col("total").is_not_null())["month"].unique()
    if with_returns.is_empty():
        raise GkxError("No stock in the universe has a return. Check data.universe.")
    name = inputs.macro.table.name if inputs.macro else ""
    calendar = align.calendar(rows["month"], with_returns, macro, name, recipe.macro_lag, trail)
    aligned = align.with_target(rows, calendar, returns, macro, recipe.horizon)
    early = (rows["month"] < with_returns.min()).sum()
    trail.count(file, "before the first month with a return", -int(early))
    trail.count(file, "in months without macro data", len(aligned) + int(early) - len(rows))
    return aligned.sort("month", pl.col("target").is_null(), "id"), calendar


def _count_missing_returns(
    rows: pl.DataFrame, returns: pl.DataFrame, file: str, trail: Trail
) -> None:
    """Why rows of the panel have no target."""
    trail.count(file, "rows in the panel", len(rows))
    lacking = rows.filter(pl.col("target").is_null()).select("id", "month", "total")
    if len(lacking):
        last = returns.group_by("id").agg(last=pl.max("month"))
        lacking = lacking.join(last, "id", "left")
        reasons = {
            "the horizon passes the end of the returns": pl.col("total").is_not_null(),
            "no stock has a return that month": ~pl.col("month").is_in(
                returns["month"].unique().implode()
            ),
            "the stock never has a return": pl.col("last").is_null(),
            "after the stock's last return": pl.col("month") > pl.col("last"),
            "the stock's return is missing that month": pl.lit(True),
        }
        for reason, holds in reasons.items():
            before, lacking = len(lacking), lacking.remove(holds)
            trail.count(file, f"forecast only: {reason}", len(lacking) - before)
    trail.count(file, "rows fitted and scored", rows["target"].count())


def _never_observed(names: list[str], folder: Path) -> list[str]:
    always = np.bitwise_and.reduce(np.load(folder / "missing.npy", mmap_mode="r"), axis=0)
    return [name for name, empty in zip(names, np.unpackbits(always), strict=False) if empty]
