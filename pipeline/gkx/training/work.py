"""A task, and one attempt at it, in whichever process."""

import logging
import os
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, Protocol

from gkx import fingerprints, storage
from gkx.errors import GkxError, is_full_disk

log = logging.getLogger("gkx")
# The working directory and the numbers of threads belong to the whole process.
_ONE_AT_A_TIME = Lock()


class Work(Protocol):
    """An independent task, which leaves its result in checkpoints."""

    @property
    def key(self) -> str:
        """The model. Its first failure cancels its other tasks."""

    @property
    def rows(self) -> int:
        """A measure of its cost, beside other tasks of the model."""

    @property
    def device(self) -> str:
        """Either cpu or cuda."""

    def complete(self) -> Any:
        """Do the work, and give something small to report."""


@dataclass(frozen=True)
class Failure:
    reason: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        return cls(reason, "".join(traceback.format_exception(error)))

    def record(self, path: Path, message: str, facts: Mapping[str, Any]) -> None:
        log.error(message)
        details = {"error": message, "traceback": self.traceback, "time": time.time()}
        storage.write_json(path, {**facts, **details})


def attempt(task: Work) -> tuple[Any, float]:
    """What the task gave or its `Failure`, and its seconds. Ctrl-C and a full disk are no fault of
    a model's, and stop the run."""
    started = time.perf_counter()
    try:
        outcome = task.complete()
    except Exception as error:
        cause: BaseException | None = error
        while cause:  # Numba, for one, wraps an interrupt in an error of its own
            if isinstance(cause, KeyboardInterrupt) or is_full_disk(cause):
                raise cause from None
            cause = cause.__context__
        outcome = Failure.of(error)
    return outcome, time.perf_counter() - started


@dataclass(frozen=True)
class Origin:
    """Where a run was started, and with what code. `token` is a file that only this run has."""

    folder: Path
    token: Path
    installation: str


def attempt_for(origin: Origin, task: Work, threads: int) -> tuple[Any, float]:
    """`attempt`, in a worker."""
    import numba
    import scipy.linalg  # noqa: F401  (only a library that is already loaded can be limited)
    from threadpoolctl import threadpool_limits

    if not origin.token.is_file():
        raise GkxError(
            f"A worker cannot see {origin.token.parent}. Workers need a file system that they "
            "share with this machine, under the same paths."
        )
    if fingerprints.of_installation() != origin.installation:
        raise GkxError(
            "A worker has another version of gkx or of a numerical library. Start the workers "
            "anew, from the environment that this command runs in."
        )
    with _ONE_AT_A_TIME, threadpool_limits(threads):
        os.chdir(origin.folder)
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        return attempt(task)
