"""A model's checkpoints, gathered into the files that users and the report read."""

import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gkx import storage
from gkx.analysis import importance
from gkx.choices import Target
from gkx.marks import of_target
from gkx.models import MODELS
from gkx.months import month_end
from gkx.training import samples
from gkx.training.checkpoints import Record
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


def keys_in(out: Path) -> list[str]:
    """Every model that has left something here: gkx's in their order, then the user's."""
    found = {
        path.stem for name in ("fits", "failures", "checkpoints") for path in out.glob(f"{name}/*")
    }
    return [key for key in MODELS if key in found] + sorted(found - MODELS.keys())


def is_whole(out: Path, key: str, years: Sequence[int]) -> bool:
    frames = [frame_path(out, name, key) for name in FRAMES]
    return all(map(storage.is_intact, (*frames, *(fit_path(out, key, year) for year in years))))


def publish(out: Path, tasks: Sequence[Task], manifest: Mapping[str, Any]) -> None:
    outcomes = [task.run() for task in tasks]
    pairs = list(zip(tasks, outcomes, strict=True))
    forecasts = [_forecasts(*pair) for pair in pairs]
    frames = {
        "forecasts": pl.concat(forecasts),
        "windows": pl.DataFrame(
            [_window(*p, f) for p, f in zip(pairs, forecasts, strict=True)],
            infer_schema_length=None,
        ),
        "importance": pl.concat(_importance(*pair) for pair in pairs),
    }
    fits = {task.window.test_year: outcome.fit for task, outcome in pairs}
    write(out, frames, fits, manifest, (*tasks[0].panel.marks, *of_target(tasks[0].choices.target)))


def write(
    out: Path,
    frames: Mapping[str, pl.DataFrame],
    fits: Mapping[int, Record],
    manifest: Mapping[str, Any],
    marks: Sequence[str],
) -> None:
    """A model's earlier results stay until all the new ones are on disk. Its manifest is away while
    they change places, so a mix is never read as one."""
    key, staged = manifest["key"], out / ".results.partial"
    shutil.rmtree(staged, ignore_errors=True)
    try:
        for name, frame in frames.items():
            storage.write_frame(frame_path(staged, name, key), frame, marks=marks)
        for year, fit in fits.items():
            storage.write_arrays(fit_path(staged, key, year), *fit)
        storage.write_json(manifest_path(staged, key), {**manifest, "time": time.time()})
        files = sorted(staged.rglob("*.*"), key=lambda path: path.suffix == ".json")
        places = [out / path.relative_to(staged) for path in files]
        for place in places:
            place.parent.mkdir(parents=True, exist_ok=True)
        manifest_path(out, key).unlink(missing_ok=True)
        for earlier in manifest_path(out, key).parent.glob("[0-9][0-9][0-9][0-9].npz"):
            earlier.unlink()
        for path, place in zip(files, places, strict=True):
            path.replace(place)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    failure_path(out, key).unlink(missing_ok=True)


def forecast_frame(rows: pl.DataFrame, forecast: np.ndarray, target: Target) -> pl.DataFrame:
    """From the panel's rows of whole months, in their order."""
    return rows.select(
        "id",
        month_end(pl.col("month")).alias("month"),
        pl.Series("forecast", forecast),
        pl.col("target").alias("realized"),
        "market_cap",
        *[samples.target(target).alias("target")] * (target != "excess"),
    )


def dispersion(forecasts: pl.DataFrame) -> Any:
    """The mean over months of the forecasts' standard deviation."""
    spread = forecasts.group_by("month", maintain_order=True).agg(pl.col("forecast").std(ddof=0))
    return spread["forecast"].mean()


def _forecasts(task: Task, outcome: Outcome) -> pl.DataFrame:
    members = outcome.forecasts[1]["members"]
    seeds = list(members.T) if outcome.fit[0]["kind"] == "networks" else []
    rows = task.panel.rows_between(task.window.test)
    frame = forecast_frame(rows, members.mean(axis=1), task.choices.target).with_columns(
        pl.Series(f"seed_{n}", seed.astype(np.float32)) for n, seed in enumerate(seeds)
    )
    return frame.sort("month", "id")


def _window(task: Task, outcome: Outcome, forecasts: pl.DataFrame) -> dict[str, Any]:
    return {
        "test_year": task.window.test_year,
        **outcome.fit[0]["summary"],
        "forecast_dispersion": dispersion(forecasts),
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
