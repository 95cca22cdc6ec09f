"""A model's checkpoints, gathered into the files that users and the report read."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gkx import storage
from gkx.analysis import importance
from gkx.months import month_end
from gkx.training.tasks import Outcome, Task

FRAMES = ("forecasts", "windows", "importance")


def frame_path(out: Path, name: str, key: str) -> Path:
    return out / name / f"{key}.parquet"


def fit_path(out: Path, key: str, year: int) -> Path:
    return out / "fits" / key / f"{year}.npz"


def manifest_path(out: Path, key: str) -> Path:
    return out / "fits" / key / "model.json"


def failure_path(out: Path, key: str) -> Path:
    return out / "failures" / f"{key}.json"


def checkpoint_folder(out: Path, key: str) -> Path:
    return out / "checkpoints" / key


def checkpointed_years(out: Path, key: str) -> list[int]:
    return sorted({int(path.name[:4]) for path in checkpoint_folder(out, key).glob("[0-9]*-fit-*")})


def is_whole(out: Path, key: str, years: Sequence[int]) -> bool:
    frames = [frame_path(out, name, key) for name in FRAMES]
    return all(path.exists() for path in (*frames, *(fit_path(out, key, year) for year in years)))


def publish(out: Path, tasks: Sequence[Task], manifest: Mapping[str, Any]) -> None:
    """Write a model's results. Its manifest is away meanwhile, so a mix is never read as one."""
    key, panel = tasks[0].key, tasks[0].panel
    outcomes = [task.run() for task in tasks]
    pairs = list(zip(tasks, outcomes, strict=True))
    forecasts = [_forecasts(*pair) for pair in pairs]
    frames = {
        "forecasts": pl.concat(forecasts),
        "windows": pl.DataFrame([_window(*p, f) for p, f in zip(pairs, forecasts, strict=True)]),
        "importance": pl.concat(_importance(*pair) for pair in pairs),
    }
    manifest_path(out, key).unlink(missing_ok=True)
    for name, frame in frames.items():
        storage.write_frame(frame_path(out, name, key), frame, marks=panel.marks)
    for earlier in manifest_path(out, key).parent.glob("[0-9][0-9][0-9][0-9].npz"):
        earlier.unlink()
    for task, outcome in pairs:
        storage.write_arrays(fit_path(out, key, task.window.test_year), *outcome.fit)
    storage.write_json(manifest_path(out, key), {**manifest, "time": time.time()})
    failure_path(out, key).unlink(missing_ok=True)


def _forecasts(task: Task, outcome: Outcome) -> pl.DataFrame:
    members = outcome.forecasts[1]["members"]
    seeds = list(members.T) if outcome.fit[0]["kind"] == "networks" else []
    frame = task.panel.rows_between(task.window.test).select(
        "id",
        month_end(pl.col("month")).alias("month"),
        pl.Series("forecast", members.mean(axis=1)),
        pl.col("target").alias("realized"),
        "market_cap",
        *(pl.Series(f"seed_{n}", seed.astype(np.float32)) for n, seed in enumerate(seeds)),
    )
    return frame.sort("month", "id")


def _window(task: Task, outcome: Outcome, forecasts: pl.DataFrame) -> dict[str, Any]:
    spread = forecasts.group_by("month", maintain_order=True).agg(pl.col("forecast").std(ddof=0))
    return {
        "test_year": task.window.test_year,
        **outcome.fit[0]["summary"],
        "forecast_dispersion": spread["forecast"].mean(),
        "fit_seconds": outcome.fit[0]["seconds"] + outcome.forecasts[0]["seconds"],
        "importance_seconds": outcome.importance[0]["seconds"],
        "importance_rows": outcome.importance[0]["rows"],
        "product_rows": outcome.importance[0]["product_rows"],
        **task.window.dates(),
    }


def _importance(task: Task, outcome: Outcome) -> pl.DataFrame:
    names = importance.variables(task.panel.characteristics, task.panel.macro)
    measured = outcome.importance[1]
    rows = [
        (task.window.test_year, kind, name, float(drop))
        for kind in names
        for name, drop in zip(names[kind], measured[kind], strict=True)
    ]
    frame = pl.DataFrame(rows, ["test_year", "kind", "variable", "r2_drop"], orient="row")
    # The characteristics come first, and only they have one.
    sensitivity = pl.Series("sensitivity", measured["sensitivity"], pl.Float64)
    return frame.with_columns(sensitivity.extend_constant(None, len(frame) - len(sensitivity)))
