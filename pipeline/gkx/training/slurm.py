"""A Dask cluster with one worker in each SLURM job."""

import logging
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gkx import storage
from gkx.config import Fitting
from gkx.errors import GkxError
from gkx.training.dask_pool import ANY_PORT
from gkx.training.pool import Allocation

LOOK_SECONDS = 15

log = logging.getLogger("gkx")


def options(config: Fitting, allocation: Allocation, folder: Path) -> dict[str, Any]:
    """For `dask_jobqueue.SLURMCluster`."""
    slurm = config.executor.slurm
    assert slurm
    limits = allocation.environment(0)
    del limits["CUDA_VISIBLE_DEVICES"]  # SLURM sets it
    # Dask would count the mapped panel, which the system can drop, against the worker.
    arguments = ["--memory-limit", "0", "--no-dashboard", "--dashboard-address", ANY_PORT]
    return {
        "job_name": "gkx",
        "queue": slurm.queue,
        "account": slurm.account,
        "walltime": slurm.walltime,
        "memory": f"{slurm.memory_gb}GiB",
        "cores": allocation.threads,
        "processes": 1,
        "python": shlex.quote(sys.executable),
        "job_extra_directives": [
            f'--output="{folder}/%j.log"',
            *["--gres=gpu:1"] * slurm.gpu,
            *slurm.directives,
        ],
        "job_script_prologue": [
            *slurm.prologue,
            "export " + " ".join(f"{name}={value}" for name, value in limits.items()),
        ],
        "worker_extra_args": arguments + ["--resources", "GPU=1"] * slurm.gpu,
        "interface": slurm.interface,
        # Whoever reaches a scheduler can run code as its user, so it asks for this run's keys.
        "security": True,
        "shared_temp_directory": str(Path.home()),
        "scheduler_options": {"dashboard": False, "dashboard_address": ANY_PORT},
        "silence_logs": "critical",
    }


@contextmanager
def cluster(config: Fitting, allocation: Allocation) -> Iterator[tuple[Any, Callable[[], None]]]:
    """The cluster, and a function to call now and then, which replaces the jobs that have ended."""
    from dask_jobqueue import SLURMCluster

    folder = config.folder.absolute() / "slurm"
    with SLURMCluster(**options(config, allocation, folder)) as started:
        storage.write_text(folder / "job.sh", started.job_script())
        if not shutil.which("sbatch"):
            raise GkxError(f"There is no sbatch here. The job would be {folder / 'job.sh'}.")
        log.info("Submitting %d jobs. Their script and logs are in %s.", allocation.workers, folder)
        yield started, _Jobs(started, allocation.workers, folder).replenish


class _Jobs:
    def __init__(self, started: Any, count: int, folder: Path) -> None:
        self._cluster, self._count, self._folder = started, count, folder
        self._looked, self._connected = -float(LOOK_SECONDS), False

    def replenish(self) -> None:
        self._connected |= bool(self._cluster.scheduler_info["workers"])
        if time.monotonic() < self._looked + LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        for name in self._ended():
            if not self._connected:
                raise GkxError(f"A job ended before its worker connected. See {self._folder}.")
            self._cluster.worker_spec.pop(name, None)
        self._cluster.scale(self._count)
        try:
            self._cluster.sync(self._cluster._correct_state)
        except RuntimeError as error:
            reason = str(error).rpartition("stderr:")[2].strip()
            raise GkxError(f"SLURM refused the job: {reason} Check executor.slurm.") from error

    def _ended(self) -> list[str]:
        jobs = {name: job.job_id for name, job in list(self._cluster.workers.items()) if job.job_id}
        command = ["squeue", "--noheader", "--format=%i", "--name=gkx"]
        listed = subprocess.run(command, capture_output=True, text=True, check=False)
        if listed.returncode:  # a busy controller may not answer
            return []
        return [name for name, number in jobs.items() if number not in listed.stdout.split()]
