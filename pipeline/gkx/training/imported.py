"""Forecasts that were made elsewhere, put on the study's test rows as a model's results."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from gkx import fingerprints
from gkx.choices import Target
from gkx.config import Config
from gkx.errors import GkxError
from gkx.inputs import labels
from gkx.inputs.duplicates import collapse
from gkx.inputs.headings import normalised
from gkx.inputs.layouts import ANY_TABLE
from gkx.inputs.limits import require_within
from gkx.inputs.table import Table
from gkx.marks import MARKS, of_target
from gkx.models.own_settings import Imported
from gkx.months import month_text
from gkx.panel.store import Panel
from gkx.training import results, samples
from gkx.training.samples import Sampler
from gkx.training.windows import Window

IMPORTANCE = {"test_year": pl.Int64, "kind": pl.String, "variable": pl.String}
IMPORTANCE |= {"r2_drop": pl.Float64, "sensitivity": pl.Float64}


def opened(key: str, settings: Imported) -> Table:
    path, setting = Path(settings.forecasts).expanduser(), f"model.{key}.forecasts"
    if not path.is_file():
        raise GkxError(f"{setting}: there is no file {path}. Check the path.")
    require_within(path, "bytes unpacked", path.stat().st_size)
    columns = {role: ANY_TABLE[role] for role in ("id", "date")}
    table = Table(path, setting, columns | {"forecast": [normalised(settings.column)]}, text=["id"])
    if {"realized", "market_cap"} <= set(table.headings):  # gkx's layout says what was forecast
        table.include({"outcome": ["target" if "target" in table.headings else "realized"]})
    return table


def check(key: str, settings: Imported, target: str) -> None:
    """Refuse forecasts of another target, by the setting or by gkx's own stamp on the file."""
    table = opened(key, settings)
    if settings.target != target:
        raise GkxError(
            f"model.{key}.target is {settings.target}, but design.target is {target}. Forecasts "
            "are scored only against what they forecast."
        )
    for mark in (_stamps(table) & {*of_target("demeaned"), *of_target("ranked")}) - {
        *of_target(target)
    }:
        raise GkxError(f"{table.name} is stamped {MARKS[mark][0]}, but design.target is {target}.")


def _stamps(table: Table) -> set[str]:
    found = set(table.headings)
    if table.name.lower().endswith(".parquet"):
        written = (pq.read_metadata(table.name).metadata or {}).get(b"gkx", "{}")
        found |= {name for name, holds in json.loads(written).items() if holds}
    return found & MARKS.keys()


def fingerprint(settings: Imported) -> str:
    file = fingerprints.of_file(Path(settings.forecasts).expanduser())
    return fingerprints.of_values(file, fingerprints.of_code(__name__))


def publish(
    config: Config, panel: Panel, windows: Sequence[Window], manifest: Mapping[str, Any]
) -> None:
    key, choices = manifest["key"], config.design
    rows = panel.rows_between(range(windows[0].test.start, windows[-1].test.stop))
    table = opened(key, config.model[key])
    if "simulated" in _stamps(table) and not panel.simulated:
        raise GkxError(f"{table.name} was made from simulated data, and the study's is real.")
    rows = _joined(key, config.model[key], table, rows)
    _require_same_outcome(key, table, rows, choices.target)
    sampler, forecasts, summaries = Sampler(panel, choices, own_characteristics=False), [], []
    for window in windows:
        training = sampler.sample(
            window.known if choices.refit_on_validation else window.training, None
        )
        mean = training.mean(training.target)
        own = rows.filter(pl.col("month").is_between(window.test[0], window.test[-1]))
        given = own["forecast"].fill_null(mean).to_numpy()
        forecasts.append(results.forecast_frame(own, given, choices.target).sort("month", "id"))
        summaries.append(
            {
                "test_year": window.test_year,
                **dict.fromkeys(("validation_r2", "complexity"), np.nan),
                "training_mean": mean,
                "filled_rows": own["forecast"].null_count(),
                "forecast_dispersion": results.dispersion(forecasts[-1]),
                **dict.fromkeys(("fit_seconds", "importance_seconds"), 0.0),
                **window.dates(),
            }
        )
    frames = {
        "forecasts": pl.concat(forecasts),
        "windows": pl.DataFrame(summaries),
        "importance": pl.DataFrame(schema=IMPORTANCE),
    }
    outcome = pl.col("realized" if choices.target == "excess" else "target")
    if frames["forecasts"].select(pl.col("forecast").abs().mean() > outcome.abs().mean()).item():
        raise GkxError(
            f"The forecasts in {config.model[key].forecasts} are larger than what they forecast. "
            f"If they are in percent, set model.{key}.units=percent."
        )
    results.write(config.folder, frames, {}, manifest, (*panel.marks, *of_target(choices.target)))


def _require_same_outcome(key: str, table: Table, rows: pl.DataFrame, target: Target) -> None:
    """Another vintage or universe moves the outcomes a little; another horizon or target, a lot."""
    if "outcome" not in rows.columns:
        return
    ours = samples.target(target)
    gap = rows.select((pl.col("outcome") - ours).abs().median() / ours.abs().median()).item()
    if (gap or 0) > 0.1 or ("target" in table.headings) != (target != "excess"):
        raise GkxError(
            f"By its columns realized and target, {table.name} forecasts something else than this "
            f"study does. Check horizon, design.target and model.{key}.timing."
        )


def _joined(key: str, settings: Imported, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """The panel's `rows` with their `forecast`, or null."""
    given = labels.with_ids(table.read(), table)
    if not given["forecast"].count():
        raise GkxError(f"The column {settings.column} of {table.name} is empty.")
    example, given = (
        given["id"][0],
        labels.matched(given, rows["id"]).drop_nulls(["id", "forecast"]),
    )
    given = collapse(given, table.name).select(
        "id",
        pl.col("month") + int(settings.timing == "current"),
        pl.col("forecast") / (100 if settings.units == "percent" else 1),
        pl.selectors.by_name("outcome", require_all=False),
    )
    rows = rows.join(given, ["id", "month"], "left", maintain_order="left")
    if not rows["forecast"].count():
        raise GkxError(
            f"{table.name} has no forecast for the study's stocks in its test years. It has ids "
            f"such as {example}, and the study such as {rows['id'][0]}."
        )
    lacking = rows.filter(pl.col("forecast").is_null(), pl.col("target").is_not_null())
    if len(lacking) and not settings.fill:
        raise GkxError(
            f"{table.name} lacks {len(lacking):,} of the {rows['target'].count():,} test rows with "
            f"a return, first stock {lacking['id'][0]} in {month_text(lacking['month'][0])}. Check "
            f"model.{key}.timing and the test years, or set model.{key}.fill=mean to give those "
            "rows the training mean."
        )
    return rows
