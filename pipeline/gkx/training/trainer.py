"""Running the tasks of several models. One model's failure stops no other."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from gkx.config import Config
from gkx.errors import GkxError
from gkx.models import model_of
from gkx.panel.store import Panel
from gkx.training import costs, executor, imported, results
from gkx.training.pool import Allocation
from gkx.training.progress import Progress, duration
from gkx.training.tasks import Task
from gkx.training.windows import Window
from gkx.training.work import Failure

THREADS = 2
# Less work than this is done before a pool of processes would have paid for its start.
POOL_FROM_SECONDS = 60

log = logging.getLogger("gkx")


@dataclass(frozen=True)
class Job:
    """All windows of one model, and the description that is stored with their results. Imported
    forecasts have no tasks."""

    tasks: Sequence[Task]
    windows: Sequence[Window]
    manifest: Mapping[str, Any]


def run(config: Config, panel: Panel, jobs: Mapping[str, Job]) -> dict[str, str]:
    """Fit what is not checkpointed, and publish each model as it completes. Return the failures."""
    out, failures = config.folder, {}

    def fail(key: str, failure: Failure, where: str = "") -> None:
        failures[key] = f"{key} failed{where}: {failure.reason}"
        failure.record(results.failure_path(out, key), failures[key], jobs[key].manifest)

    waiting = {key: [task for task in job.tasks if not task.has()] for key, job in jobs.items()}
    order, allocation = scheduled(config, waiting)
    if total := sum(len(job.tasks) for job in jobs.values()):
        fitted = sum(task.has("fit") for task in order)
        log.info(
            "Fitting %d windows; %d are already checkpointed%s.",
            *(len(order) - fitted, total - len(order)),
            f", and {fitted} need only their forecasts or importance" * bool(fitted),
        )
    for key, job in jobs.items():
        if waiting[key]:
            # Now, while the code is still what was hashed, and outside any fit's timing.
            import_module(model_of(key, config.model[key]).module)
        elif job.tasks:
            results.publish(out, job.tasks, job.manifest)
        else:
            try:
                imported.publish(config, panel, job.windows, job.manifest)
            except GkxError as error:
                fail(key, Failure.of(error))

    progress = Progress(order, allocation.workers)
    with closing(executor.completed(config, order, allocation)) as ended:
        for task, outcome, seconds in ended:
            if isinstance(outcome, Failure):
                fail(task.key, outcome, f" in {task.window.test_year}")
                progress.abandon(task.key)
                continue
            progress.finish(task, seconds)
            log.info(
                "%s %-*s %d  validation R² %6.2f%%  %7s  %s",
                *(progress.position(), max(map(len, jobs)), task.key, task.window.test_year),
                *(outcome, duration(seconds), progress.remaining()),
            )
            if not progress.tasks_left[task.key]:
                results.publish(out, jobs[task.key].tasks, jobs[task.key].manifest)
    return failures


def scheduled(
    config: Config, waiting: Mapping[str, Sequence[Task]]
) -> tuple[list[Task], Allocation]:
    """Alone, a process begins with one window of every model: that times them all, and shows
    faults early. Several begin with the longest tasks, so that none is left to run alone."""
    order = [task for tasks in waiting.values() for task in tasks[:1]]
    order += [task for tasks in waiting.values() for task in tasks[1:]]
    if not order:
        return [], Allocation(1, 1, ())
    each = [costs.of_task(config, task.key, task.panel, task.window) for task in order]
    largest = max(each, key=lambda cost: cost.gb)
    allocation = executor.allocate(
        *(config, order),
        threads=THREADS,
        gb=(largest.gb, largest.gb - largest.shared_gb),
        brief=sum(cost.seconds for cost in each) < POOL_FROM_SECONDS,
    )
    if not executor.is_serial(config, allocation):
        order = [order[n] for n in sorted(range(len(order)), key=lambda n: -each[n].seconds)]
    return order, allocation
