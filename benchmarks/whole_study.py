"""The time of `experiment=paper`, from runs of `gkx fit` with importance and stored results.

Linear models and GLM run on every window. Trees and networks run on the first and the last, and
the windows between are projected along a straight line in the training rows. On the last window a
network trains `LAST_SEEDS` seeds of every grid point, and its time is scaled up to all seeds.
"""

import shutil

import numpy as np

from benchmarks import process
from benchmarks.measure import Clock, Data
from gkx import stages
from gkx.compose import compose
from gkx.inputs.settings import INPUTS
from gkx.models import FURTHER, MODELS
from gkx.panel.store import Panel
from gkx.training import plan

LAST_SEEDS = 2
WORKERS = (1, 8, 64)


def report(data: Data) -> None:
    config, panel = compose(data.overrides), Panel(data.folder / "panel")
    shutil.rmtree(data.folder / "checkpoints", ignore_errors=True)
    windows = plan.windows(config, panel)
    rows = [panel.between(window.training)["labelled"].sum() for window in windows]
    first, last = (
        [f"split.{end}_test_year={window.test_year}" for end in ("first", "last")]
        for window in (windows[0], windows[-1])
    )
    print(
        f"\n| Model | First window, s | Last window, s | {len(rows)} windows, minutes | Peak GB |"
    )
    print("|---|---:|---:|---:|---:|")
    tasks: list[float] = []
    for key, model in MODELS.items():
        if key in FURTHER:
            continue
        if model.uses_gpu:
            seeds = getattr(config.model[key], "seeds", None)
            fewer = [f"model.{key}.seeds={LAST_SEEDS}"] if seeds else []
            (start, peak), (end, other) = (_run(data, key, *own) for own in (first, last + fewer))
            end, peak = end * (seeds / LAST_SEEDS if seeds else 1), max(peak, other)
            each = np.interp(rows, [rows[0], rows[-1]], [start, end])
            seconds = each.sum()
            scaled = " (scaled)" if seeds else ""
            cells = f"{start:.0f} | {end:.0f}{scaled} | {seconds / 60:.0f} (projected)"
        else:
            seconds, peak = _run(data, key)
            each, cells = seconds * np.divide(rows, sum(rows)), f"| | {seconds / 60:.2f}"
        tasks += each.tolist()
        print(f"| {model.name} | {cells} | {peak / 1e9:.1f} |", flush=True)
    for workers in WORKERS:
        minutes = makespan(tasks, workers) / 60
        print(f"\nAll models on {workers} workers of this size: {minutes:.0f} minutes (projected).")


def makespan(seconds: list[float], workers: int) -> float:
    """When the last task ends, if each idle worker takes the longest one left."""
    busy = np.zeros(workers)
    for task in sorted(seconds, reverse=True):
        busy[busy.argmin()] += task
    return float(busy.max())


def _run(data: Data, key: str, *overrides: str) -> tuple[float, int]:
    # Without the files, the panel is used as it is.
    files = tuple(f"data.{name}=" for name in INPUTS)
    kept = [override for override in data.overrides if not override.startswith(files)]
    return process.alone(
        _fit, [*kept, *overrides, f"models=[{key}]", "device=cpu", "executor.workers=1"]
    )


def _fit(overrides: list[str]) -> tuple[float, int]:
    clock = Clock()
    with clock.running():
        stages.fit(compose(overrides))
    return clock.seconds, process.peak_memory()
