"""Running the tasks of several models in this process. One model's failure stops no other."""

import logging
import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from gkx import storage
from gkx.models import MODELS
from gkx.training import results
from gkx.training.progress import Progress
from gkx.training.tasks import Task

log = logging.getLogger("gkx")


@dataclass(frozen=True)
class Job:
    """All windows of one model, and the description that is stored with their results."""

    tasks: Sequence[Task]
    manifest: Mapping[str, Any]


def run(out: Path, jobs: Mapping[str, Job]) -> dict[str, str]:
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

    progress, failures = Progress(order), {}
    for task in order:
        if task.key in failures:
            continue
        job, started = jobs[task.key], time.perf_counter()
        try:
            summary = task.run().fit[0]["summary"]
        except Exception as error:
            failures[task.key] = _record_failure(out, task, job, error)
            progress.abandon(task.key)
            continue
        progress.finish(task, time.perf_counter() - started, summary["validation_r2"])
        if task is waiting[task.key][-1]:
            results.publish(out, job.tasks, job.manifest)
    return failures


def _record_failure(out: Path, task: Task, job: Job, error: Exception) -> str:
    reason = (str(error).strip() or type(error).__name__).splitlines()[0]
    message = f"{task.key} failed in {task.window.test_year}: {reason}"
    log.error(message)
    details = {"error": message, "traceback": traceback.format_exc(), "time": time.time()}
    storage.write_json(results.failure_path(out, task.key), {**job.manifest, **details})
    return message
