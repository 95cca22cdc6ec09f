"""Running the tasks of several models. One model's failure stops no other."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from gkx.models import MODELS
from gkx.training import executor, results
from gkx.training.progress import Progress, duration
from gkx.training.tasks import Task

log = logging.getLogger("gkx")


@dataclass(frozen=True)
class Job:
    """All windows of one model, and the description that is stored with their results."""

    tasks: Sequence[Task]
    manifest: Mapping[str, Any]


def run(out: Path, jobs: Mapping[str, Job], workers: int) -> dict[str, str]:
    """Fit what is not checkpointed, and publish each model as it completes. Return the failures."""
    waiting = {key: [task for task in job.tasks if not task.is_done()] for key, job in jobs.items()}
    # One window of every model comes first: that times them all, and shows faults early.
    order = [task for tasks in waiting.values() for task in tasks[:1]]
    order += [task for tasks in waiting.values() for task in tasks[1:]]
    total = sum(len(job.tasks) for job in jobs.values())
    if total:
        log.info("Fitting %d windows; %d are already checkpointed.", len(order), total - len(order))
    for key, job in jobs.items():
        if waiting[key]:
            # Now, while the code is still what was hashed, and outside any fit's timing.
            import_module(MODELS[key].module)
        else:
            results.publish(out, job.tasks, job.manifest)

    progress, failures = Progress(order, workers), {}
    for task, outcome, seconds in executor.completed(order, workers):
        job = jobs[task.key]
        if isinstance(outcome, executor.Failure):
            failures[task.key] = f"{task.key} failed in {task.window.test_year}: {outcome.reason}"
            outcome.record(results.failure_path(out, task.key), failures[task.key], job.manifest)
            progress.abandon(task.key)
            continue
        progress.finish(task, seconds)
        log.info(
            "%s %-*s %d  validation R² %6.2f%%  %7s  %s",
            *(progress.position(), max(map(len, jobs)), task.key, task.window.test_year),
            *(outcome, duration(seconds), progress.remaining()),
        )
        if not progress.tasks_left[task.key]:
            results.publish(out, job.tasks, job.manifest)
    return failures
