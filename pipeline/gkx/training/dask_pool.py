"""Workers under a Dask scheduler: one started here, one at an address, or one that SLURM feeds."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from uuid import uuid4

from gkx.config import SLURM, Fitting
from gkx.errors import GkxError
from gkx.training.pool import Allocation, Lost, Worker
from gkx.training.work import Origin, Work, attempt_for

LOOPBACK = "127.0.0.1"
ANY_PORT = f"{LOOPBACK}:0"
CONNECT_SECONDS = 10
LOOK_SECONDS = 1.0
# The executor decides where a task goes, and whether to try it again.
SETTINGS = {
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.allowed-failures": 0,
}

log = logging.getLogger("gkx")


class DaskPool:
    def __init__(self, client: Any, replenish: Callable[[], None]) -> None:
        self._client, self._replenish = client, replenish
        self._pending: dict[Future[Any], tuple[Any, Worker]] = {}
        self._workers: list[Worker] = []
        self._looked = -LOOK_SECONDS

    def workers(self) -> list[Worker]:
        if time.monotonic() < self._looked + LOOK_SECONDS:
            return self._workers
        try:
            found = self._client.sync(self._client.scheduler.identity, n_workers=-1)["workers"]
        except (OSError, AttributeError) as error:  # a closed client has no scheduler
            raise _gone() from error
        self._replenish()
        self._looked = time.monotonic()
        self._workers = [
            Worker(address, facts["nthreads"], bool(facts["resources"].get("GPU")))
            for address, facts in found.items()
        ]
        for future, (_, worker) in self._pending.items():
            # Dask would keep its task until a worker of the same address came back.
            if worker not in self._workers:
                _wake(future)
        return self._workers

    def submit(self, worker: Worker, origin: Origin, task: Work) -> Future[Any]:
        arguments = attempt_for, origin, task, worker.threads
        remote = self._client.submit(*arguments, key=f"gkx-{uuid4().hex}", workers=[worker.name])
        future: Future[Any] = Future()
        self._pending[future] = remote, worker
        remote.add_done_callback(lambda _: _wake(future))
        return future

    def result(self, worker: Worker, future: Future[Any]) -> tuple[Any, float]:
        from distributed import KilledWorker

        remote, _ = self._pending.pop(future)
        try:
            return remote.result(timeout=CONNECT_SECONDS * remote.done())
        except (KilledWorker, TimeoutError, CancelledError) as error:
            self._looked = -LOOK_SECONDS
            self.workers()  # raises if it is the scheduler that has gone
            raise Lost from error
        finally:
            remote.release()


@contextmanager
def opened(config: Fitting, allocation: Allocation) -> Iterator[DaskPool]:
    import dask
    from distributed import Client

    address, replenish = config.executor.address, lambda: None
    with dask.config.set(SETTINGS), ExitStack() as stack:
        if address == SLURM:
            from gkx.training import slurm

            address, replenish = stack.enter_context(slurm.cluster(config, allocation))
        elif not address:
            address = stack.enter_context(_local_cluster(allocation))
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise GkxError(
                f"No Dask scheduler answers at {address} ({error}). Check executor.address."
            ) from error
        stack.callback(client.close)
        yield DaskPool(client, replenish)


def _local_cluster(allocation: Allocation) -> Any:
    from distributed import Nanny, Scheduler, SpecCluster

    local = {"host": LOOPBACK, "dashboard": False, "dashboard_address": ANY_PORT}
    workers = {
        number: {
            "cls": Nanny,
            "options": local
            | {
                "nthreads": allocation.threads,
                "env": allocation.environment(number),
                "resources": {"GPU": 1} if number < len(allocation.gpus) else {},
                # Dask would count the mapped panel, which all workers share, against each.
                "memory_limit": 0,
                "silence_logs": logging.ERROR,
            },
        }
        for number in range(allocation.workers)
    }
    scheduler = {"cls": Scheduler, "options": local | {"port": 0}}
    return SpecCluster(workers, scheduler, silence_logs=logging.CRITICAL)


def _wake(future: Future[Any]) -> None:
    with suppress(InvalidStateError):  # Dask's thread and this one may both see the end
        future.set_result(None)


def _gone() -> GkxError:
    return GkxError(
        "The Dask scheduler has gone. Finished fits are kept; the same command resumes."
    )
