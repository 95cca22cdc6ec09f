"""Running tasks in their order: in this process, or one at a time on each worker of a pool."""

import logging
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

from gkx import fingerprints, machine
from gkx.config import Fitting
from gkx.errors import GkxError
from gkx.training.pool import Allocation, Lost, Pool, Worker
from gkx.training.work import Failure, Origin, Work, attempt

W = TypeVar("W", bound=Work)
# A task that loses its worker this often is taken to be the cause.
ATTEMPTS = 3
POLL_SECONDS = 1.0

log = logging.getLogger("gkx")


def allocate(
    config: Fitting, tasks: Sequence[Work], *, threads: int, gb: tuple[float, float], brief: bool
) -> Allocation:
    """By default this machine gets as many workers of so many `threads` as its cores and memory
    hold, and one for each GPU. `gb` is what the first and each further worker needs. `brief` work
    would be done before the processes had started."""
    settings, cores = config.executor, machine.cores()
    if settings.address:
        return Allocation(settings.workers or 1, settings.threads or threads, ())
    gpus = machine.gpus() if any(task.device == "cuda" for task in tasks) else []
    room = 1 + (machine.free_memory() / 1e9 - gb[0]) // gb[1]
    usual = min(max(cores // (settings.threads or threads), len(gpus)), int(room))
    if brief and settings.name == "local":
        usual = 1
    workers = max(1, min(settings.workers or usual, len(tasks)))
    return Allocation(workers, settings.threads or max(1, cores // workers), gpus[:workers])


def is_serial(config: Fitting, allocation: Allocation) -> bool:
    settings = config.executor
    return settings.name == "local" and allocation.workers == 1 and not settings.threads


def completed(
    config: Fitting, tasks: Sequence[W], allocation: Allocation
) -> Generator[tuple[W, Any, float], None, None]:
    """Each task as it ends, with what it gave or its `Failure`, and its seconds. Close the
    iterator, so that the workers stop at once if the caller does."""
    failed: set[str] = set()
    if not tasks or is_serial(config, allocation):
        ended = ((task, *attempt(task)) for task in tasks if task.key not in failed)
        yield from _until_failed(ended, failed)
        return
    with (
        NamedTemporaryFile(dir=config.folder, prefix=".run-") as token,
        _pool(config, allocation) as pool,
    ):
        origin = Origin(Path.cwd(), Path(token.name).absolute(), fingerprints.of_installation())
        yield from _until_failed(_spread(pool, origin, list(tasks), failed), failed)


def raise_for(failures: Mapping[str, str], out: Path) -> None:
    if failures:
        raise GkxError(
            f"{next(iter(failures.values()))}\n"
            f"Failed: {', '.join(failures)}; see {out / 'failures'}. "
            "Other models and finished fits are kept, so the same command resumes."
        )


def _until_failed(
    ended: Iterator[tuple[W, Any, float]], failed: set[str]
) -> Iterator[tuple[W, Any, float]]:
    for task, outcome, seconds in ended:
        if task.key not in failed:
            if isinstance(outcome, Failure):
                failed.add(task.key)
            yield task, outcome, seconds


def _pool(config: Fitting, allocation: Allocation) -> AbstractContextManager[Pool]:
    if config.executor.name == "local":
        from gkx.training import local_pool

        return local_pool.opened(allocation)
    from gkx.training import dask_pool

    return dask_pool.opened(config, allocation)


def _spread(
    pool: Pool, origin: Origin, waiting: list[W], failed: set[str]
) -> Iterator[tuple[W, Any, float]]:
    """Hand each idle worker the first task that it can take. Workers may come and go."""
    running: dict[Future[Any], tuple[Worker, W]] = {}
    losses: dict[int, int] = {}
    ended: list[tuple[W, Any, float]] = []
    said = False
    while True:
        broken = failed | {task.key for task, outcome, _ in ended if isinstance(outcome, Failure)}
        waiting = [task for task in waiting if task.key not in broken]
        busy = {worker for worker, _ in running.values()}
        for worker in (worker for worker in pool.workers() if worker not in busy):
            if (place := _next_for(worker, waiting)) is not None:
                task = waiting.pop(place)
                running[pool.submit(worker, origin, task)] = worker, task
        # Only now, so that no worker idles while the caller writes results.
        yield from ended
        if not waiting and all(task.key in failed for _, task in running.values()):
            return
        if not running and not said:
            log.info("Waiting for a worker%s.", " with a GPU" * (waiting[0].device == "cuda"))
        said, ended = not running, []
        # A future that never ends keeps the wait from returning at once while nothing runs.
        for future in wait(running or [Future()], POLL_SECONDS, FIRST_COMPLETED).done:
            worker, task = running.pop(future)
            try:
                ended.append((task, *pool.result(worker, future)))
            except Lost as error:
                losses[id(task)] = losses.get(id(task), 0) + 1
                if losses[id(task)] < ATTEMPTS:
                    log.warning("A worker was lost during %s. The task starts again.", task.key)
                    waiting.insert(0, task)
                else:
                    reason = (
                        f"it lost its worker {ATTEMPTS} times, for want of memory or of walltime"
                    )
                    ended.append((task, Failure(reason, Failure.of(error).traceback), 0.0))


def _next_for(worker: Worker, waiting: Sequence[Work]) -> int | None:
    """A worker with a GPU first takes what only it can."""
    for device in ("cuda", "cpu") if worker.gpu else ("cpu",):
        for place, task in enumerate(waiting):
            if task.device == device:
                return place
    return None
