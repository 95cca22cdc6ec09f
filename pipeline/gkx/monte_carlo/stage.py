"""`gkx montecarlo`: fit what is not checkpointed, write the tables and log them."""

import logging
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import asdict
from importlib import import_module

import polars as pl

from gkx import fingerprints, storage
from gkx.compose import flatten
from gkx.models import MODELS
from gkx.monte_carlo import tables, tracking
from gkx.monte_carlo.draws import NARROW, Case
from gkx.monte_carlo.settings import MonteCarlo, compose
from gkx.monte_carlo.tasks import FEATURES, ORACLE, Method, Task
from gkx.report.formats import latex, text
from gkx.training import devices, executor, plan, results
from gkx.training.progress import Progress
from gkx.training.work import Failure

SCHEMA = {
    **dict.fromkeys(("method", "model", "dgp"), pl.String),
    **dict.fromkeys(("pc", "horizon_months", "repetition"), pl.Int64),
    **dict.fromkeys(("r2_is", "r2_oos", "complexity", "seconds", *FEATURES), pl.Float64),
}
SECONDS_BETWEEN_LINES = 15
# Fewer fits than this are done before a pool of processes would have started.
POOL_FROM = 200
WORKER_GB = 0.7

log = logging.getLogger("gkx")


def run(config: MonteCarlo) -> dict[str, pl.DataFrame]:
    """The tables by name. Methods that finish are reported and logged even if another fails."""
    fingerprints.require_unchanged_code()
    devices.check(config)
    plan.check_models(config, Case("a", NARROW).characteristics)
    out, methods = config.folder, config.methods()
    # Repetition by repetition, so that an interrupted run already serves a smaller count.
    tasks = [
        Task(method, case, config.seed, repetition, out / "checkpoints")
        for repetition in range(max(config.cases.values()))
        for case, count in config.cases.items()
        if repetition < count
        for method in methods
    ]
    with storage.exclusive(out):
        failures = _fit(config, methods, tasks)
        finished = [task for task in tasks if task.key not in failures]
        if all(task.method is ORACLE for task in finished):
            executor.raise_for(failures, out)  # and the last tables stay
        frame = pl.DataFrame(list(map(_row, finished)), SCHEMA)
        storage.write_frame(out / "repetitions.parquet", frame, marks=["simulated"])
        summaries = dict(tables.summaries(frame))
        _write(config, summaries, failures)
        new = tracking.track(config, methods, list(summaries.values()), frame, failures)
    log.info("\nThe tables are in %s. MLflow: %d new run%s.", out / "tables", new, "s" * (new != 1))
    executor.raise_for(failures, out)
    return {table.name: tables.as_published(table, part) for table, part in summaries.items()}


def _fit(config: MonteCarlo, methods: Sequence[Method], tasks: Sequence[Task]) -> dict[str, str]:
    waiting = [task for task in tasks if not storage.is_intact(task.path)]
    log.info("%d fits to make; %d are checkpointed.", len(waiting), len(tasks) - len(waiting))
    for key in {task.method.model for task in waiting if task.method.model}:
        import_module(MODELS[key].module)  # now, while the code is still what was hashed
    # Within a repetition the longest go first: networks and trees, and the wider designs.
    slow = {key for key, model in MODELS.items() if model.uses_gpu}
    waiting.sort(key=lambda t: (t.repetition, t.method.model not in slow, -t.case.pc))
    # A repetition is too small to keep several cores busy, so each core gets its own.
    brief = len(waiting) < POOL_FROM
    allocation = executor.allocate(config, waiting, threads=1, gb=(WORKER_GB,) * 2, brief=brief)
    progress, failures, shown = Progress(waiting, allocation.workers), {}, time.monotonic()
    for key in {task.key for task in tasks}:
        results.failure_path(config.folder, key).unlink(missing_ok=True)
    with closing(executor.completed(config, waiting, allocation)) as ended:
        for task, outcome, seconds in ended:
            if isinstance(outcome, Failure):
                failures[task.key] = (
                    f"{task.key} failed in repetition {task.repetition}: {outcome.reason}"
                )
                path = results.failure_path(config.folder, task.key)
                outcome.record(path, failures[task.key], task.method.facts)
                progress.abandon(task.key)
                continue
            progress.finish(task, seconds)
            if time.monotonic() > shown + SECONDS_BETWEEN_LINES:
                log.info("%s %s", progress.position(), progress.remaining())
                shown = time.monotonic()
    return failures


def _row(task: Task) -> dict[str, object]:
    names = {"method": task.method.label, "model": task.method.model, "repetition": task.repetition}
    return {**names, **asdict(task.case), **task.complete()}


def _write(
    config: MonteCarlo, summaries: dict[tables.Table, pl.DataFrame], failed: Collection[str]
) -> None:
    files, provenance = {}, _provenance(config)
    provenance += f" Failed, and left out: {', '.join(failed)}." * bool(failed)
    for table, frame in summaries.items():
        exhibit = tables.beside_published(table, frame, provenance)
        files[f"{table.name}.csv"] = text.csv(
            tables.as_published(table, frame), marks=exhibit.marks
        )
        files[f"{table.name}.tex"] = latex.table(exhibit)
        files[f"{table.name}.md"] = text.markdown(exhibit)
        log.info("\n%s", text.upright(exhibit, columns=9))
    for name in (
        f"{table.name}.{kind}" for table in tables.TABLES for kind in ("csv", "tex", "md")
    ):
        if name in files:
            storage.write_text(config.folder / "tables" / name, files[name])
        else:  # it must not linger from a run with other settings
            (config.folder / "tables" / name).unlink(missing_ok=True)


def _provenance(config: MonteCarlo) -> str:
    given, usual = (
        dict(flatten({key: each.plain()["model"][key] for key in config.models}))
        for each in (config, compose())
    )
    changed = [f"{name}={value}" for name, value in given.items() if value != usual[name]]
    return f"Seed {config.seed}." + f" Changed settings: {'; '.join(changed)}." * bool(changed)
