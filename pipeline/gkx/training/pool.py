"""What the executor needs of its workers."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

from gkx.training.work import Origin, Work

THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "NUMBA")


class Lost(Exception):
    """The worker died during the task."""


@dataclass(frozen=True)
class Worker:
    name: str
    threads: int
    gpu: bool


@dataclass(frozen=True)
class Allocation:
    """The workers to start. The first ones each get one of the `gpus`."""

    workers: int
    threads: int
    gpus: Sequence[str]

    def environment(self, number: int) -> dict[str, str]:
        limits = [*(f"{name}_NUM_THREADS" for name in THREAD_LIMITS), "POLARS_MAX_THREADS"]
        gpu = self.gpus[number] if number < len(self.gpus) else ""
        return dict.fromkeys(limits, str(self.threads)) | {"CUDA_VISIBLE_DEVICES": gpu}


class Pool(Protocol):
    def workers(self) -> Sequence[Worker]:
        """Those that are alive now."""

    def submit(self, worker: Worker, origin: Origin, task: Work) -> Future[Any]:
        """Start `attempt_for` on an idle worker."""

    def result(self, worker: Worker, future: Future[Any]) -> tuple[Any, float]:
        """What it returned. Raises `Lost`, or what it raised."""
