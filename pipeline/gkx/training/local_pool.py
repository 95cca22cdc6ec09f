"""Workers on this machine. Each is a pool of one process, so that its death costs no other."""

import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from threading import Thread
from typing import Any

from loky import ProcessPoolExecutor

from gkx.training.pool import Allocation, Lost, Worker
from gkx.training.work import Origin, Work, attempt_for


class LocalPool:
    """loky, unlike `multiprocessing`, needs no guard in the user's script."""

    def __init__(self, allocation: Allocation) -> None:
        self._environments = {
            Worker(str(n), allocation.threads, n < len(allocation.gpus)): allocation.environment(n)
            for n in range(allocation.workers)
        }
        self._processes: dict[Worker, ProcessPoolExecutor] = {}

    def workers(self) -> list[Worker]:
        return list(self._environments)

    def submit(self, worker: Worker, origin: Origin, task: Work) -> Future[Any]:
        if worker not in self._processes:
            self._processes[worker] = ProcessPoolExecutor(
                1, initializer=_follow, initargs=(os.getpid(),), env=self._environments[worker]
            )
        try:
            return self._processes[worker].submit(attempt_for, origin, task, worker.threads)
        except BrokenExecutor:  # it died while idle
            del self._processes[worker]
            return self.submit(worker, origin, task)

    def result(self, worker: Worker, future: Future[Any]) -> tuple[Any, float]:
        try:
            return future.result()
        except BrokenExecutor as error:
            del self._processes[worker]
            raise Lost from error

    def close(self) -> None:
        for process in self._processes.values():
            process.shutdown(kill_workers=True)


@contextmanager
def opened(allocation: Allocation) -> Iterator[LocalPool]:
    pool = LocalPool(allocation)
    try:
        yield pool
    finally:
        pool.close()


def _follow(driver: int) -> None:
    """Leave Ctrl-C to the driver, and end when it does."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()
