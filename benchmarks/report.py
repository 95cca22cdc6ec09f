"""The time and memory of `gkx report`, with an annual and a placebo study and factors.

A report's cost depends on the size of the saved results, not on how good they are. So each model
is fitted once, briefly, and that fit forecasts every test year. Networks keep their ten seeds.
"""

import shutil
from dataclasses import fields
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import process
from benchmarks.measure import Clock, Data
from gkx import stages
from gkx.compose import compose
from gkx.inputs.french import FACTORS
from gkx.study import Study
from gkx.training import plan, trainer
from gkx.training.tasks import Task

# With two more years than the paper, the simulated panel has its 2.5 million forecasts.
SIMULATED_SPLIT = ("split.first_test_year=1985",)
BRIEF = (
    *("importance.rows=10000", "importance.product_rows=1000", "device=cpu"),
    *("model.rf.features=10", "model.rf.depth=6", "model.rf.trees=20", "model.glm.penalty=0.01"),
    *("model.gbrt.trees=50", "model.gbrt.depth=2", "model.gbrt.learning_rate=0.1"),
    *(
        f"model.nn{n}.{s}"
        for n in range(1, 6)
        for s in ("epochs=1", "l1=1e-5", "learning_rate=0.01")
    ),
)
STUDIES = {"monthly": (), "annual": ("horizon=12",), "placebo": ("data.placebos=5",)}


class Borrowed(Task):
    """Forecasts its own year with the fit and the importance of the `first` window."""

    first: Task

    @cached_property
    def paths(self) -> dict[str, Path]:
        return self.first.paths | {"forecasts": super().paths["forecasts"]}


def report(data: Data) -> None:
    split = SIMULATED_SPLIT * (data.name == "simulated")
    folders = {name: data.folder.with_name(f"{data.folder.name}-{name}") for name in STUDIES}
    for name, changes in STUDIES.items():
        process.alone(_fit, [*data.overrides, *split, *BRIEF, *changes, f"out={folders[name]}"])
    out, factors = folders["monthly"], data.folder / "factors.csv"
    months = [100 * year + month for year in range(1926, 2030) for month in range(1, 13)]
    noise = np.random.default_rng(0).normal(0, 3, (len(FACTORS), len(months)))
    pl.DataFrame({"date": months, **dict(zip(FACTORS, noise, strict=True))}).write_csv(factors)

    study = Study(out)
    rows = len(study.forecasts(study.models[0]))
    print(f"\n{len(study.models)} models with {rows:,} forecasts each.\n")
    print("| Report | Seconds | Peak GB |\n|---|---:|---:|")
    seconds = [f"report.{name}={folders[name]}" for name in ("annual", "placebo")]
    (out / "report.json").unlink(missing_ok=True)
    shutil.rmtree(out / "tables", ignore_errors=True)
    for work, more in (
        ("One study", []),
        ("With both second studies", seconds),
        ("Up to date", []),
    ):
        time, peak = process.alone(_report, [f"out={out}", f"data.factors={factors}", *more])
        print(f"| {work} | {time:.1f} | {peak / 1e9:.1f} |", flush=True)


def _fit(overrides: list[str]) -> None:
    config = compose(overrides)
    stages.panel(config)
    jobs = plan.jobs(config, Study(config.folder).panel, compose())
    for key, job in jobs.items():
        tasks = [Borrowed(*(getattr(task, f.name) for f in fields(task))) for task in job.tasks]
        for task in tasks:
            task.first = job.tasks[0]
        jobs[key] = trainer.Job(tasks, job.windows, job.manifest)
    if failures := trainer.run(config, Study(config.folder).panel, jobs):
        raise RuntimeError(failures)


def _report(overrides: list[str]) -> tuple[float, int]:
    clock = Clock()
    with clock.running():
        stages.report(compose(overrides))
    return clock.seconds, process.peak_memory()
