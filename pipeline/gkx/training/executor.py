"""Where tasks run: in this process, or in several that share the machine's cores."""

import logging
import os
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from gkx import storage
from gkx.errors import GkxError

log = logging.getLogger("gkx")


class Work(Protocol):
    """An independent task, which leaves its result in checkpoints."""

    @property
    def key(self) -> str:
        """The model. Its first failure cancels its other tasks."""

    @property
    def rows(self) -> int:
        """A measure of its cost, beside other tasks of the model."""

    def complete(self) -> Any:
        """Do the work, and give something small to report."""


W = TypeVar("W", bound=Work)


@dataclass(frozen=True)
class Failure:
    reason: str
    traceback: str

    def record(self, path: Path, message: str, facts: Mapping[str, Any]) -> None:
        log.error(message)
        details = {"error": message, "traceback": self.traceback, "time": time.time()}
        storage.write_json(path, {**facts, **details})


def completed(tasks: Sequence[W], workers: int) -> Iterator[tuple[W, Any, float]]:
    """Each task as it ends, with what it gave or its `Failure`, and its seconds."""
    failed: set[str] = set()
    wanted = ((n, task) for n, task in enumerate(tasks) if task.key not in failed)
    if min(workers, len(tasks)) > 1:
        ended = _in_processes(wanted, workers)
    else:
        ended = (_attempt(*numbered) for numbered in wanted)
    for n, outcome, seconds in ended:
        if tasks[n].key not in failed:
            if isinstance(outcome, Failure):
                failed.add(tasks[n].key)
            yield tasks[n], outcome, seconds


def raise_for(failures: Mapping[str, str], out: Path) -> None:
    if failures:
        raise GkxError(
            f"{next(iter(failures.values()))}\n"
            f"Failed: {', '.join(failures)}; see {out / 'failures'}. "
            "Other models and finished fits are kept, so the same command resumes."
        )


def _in_processes(
    tasks: Iterator[tuple[int, Work]], workers: int
) -> Iterator[tuple[int, Any, float]]:
    """joblib divides the cores' threads among its workers, and needs no guard in a script."""
    from joblib import Parallel, delayed

    pool = Parallel(workers, backend="loky", return_as="generator_unordered", batch_size=1)
    try:
        yield from pool(delayed(_attempt_in)(Path.cwd(), *numbered) for numbered in tasks)
    except BrokenExecutor as error:
        raise GkxError(
            "A worker was killed, most often for want of memory. The same command resumes; a "
            "lower executor.workers needs less."
        ) from error


def _attempt_in(folder: Path, number: int, task: Work) -> tuple[int, Any, float]:
    os.chdir(folder)  # a worker may be left from a run in another folder
    return _attempt(number, task)


def _attempt(number: int, task: Work) -> tuple[int, Any, float]:
    started = time.perf_counter()
    try:
        outcome = task.complete()
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        outcome = Failure(reason, traceback.format_exc())
    return number, outcome, time.perf_counter() - started
