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
from tempfile import TemporaryDirectory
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
    arguments += ["--name", "gkx-$SLURM_JOB_ID"]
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
        "scheduler_options": {"dashboard": False, "dashboard_address": ANY_PORT},
        "silence_logs": "critical",
    }


@contextmanager
def cluster(config: Fitting, allocation: Allocation) -> Iterator[tuple[Any, Callable[[], None]]]:
    """The cluster, and a function to call now and then, which replaces the jobs that have ended."""
    from dask_jobqueue import SLURMCluster

    folder = config.folder.absolute() / "slurm"
    with (
        _security() as security,
        SLURMCluster(**options(config, allocation, folder), security=security) as started,
    ):
        storage.write_text(folder / "job.sh", started.job_script())
        if not shutil.which("sbatch"):
            raise GkxError(f"There is no sbatch here. The job would be {folder / 'job.sh'}.")
        log.info("Submitting %d jobs. Their script and logs are in %s.", allocation.workers, folder)
        jobs = _Jobs(started, allocation.workers, folder / "job.sh")
        try:
            yield started, jobs.replenish
        finally:
            jobs.cancel()


@contextmanager
def _security() -> Iterator[Any]:
    """Whoever reaches a scheduler can run code as its user, so it asks for this run's keys. They
    lie in a folder that only the user can read, and go with the run."""
    from distributed import Security

    made = Security.temporary()
    with TemporaryDirectory(prefix=".gkx-keys-", dir=Path.home()) as folder:
        cert, key = Path(folder, "cert.pem"), Path(folder, "key.pem")
        cert.write_text(made.tls_worker_cert)
        key.write_text(made.tls_worker_key)
        files = {
            f"tls_{role}_{part}": str(path)
            for role in ("client", "scheduler", "worker")
            for part, path in (("cert", cert), ("key", key))
        }
        yield Security(require_encryption=True, tls_ca_file=str(cert), **files)


class _Jobs:
    """Submitted from here, since the cluster's own `scale` hangs on a job that SLURM refuses."""

    def __init__(self, started: Any, count: int, script: Path) -> None:
        self._cluster, self._count, self._script = started, count, script
        self._numbers: list[str] = []
        self._looked, self._connected = -float(LOOK_SECONDS), False

    def replenish(self) -> None:
        self._connected |= bool(self._cluster.scheduler.workers)
        if time.monotonic() < self._looked + LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        listed = _run("squeue", "--noheader", "--format=%i", "--name=gkx")
        if not listed.returncode:  # a busy controller may not answer
            alive = [number for number in self._numbers if number in listed.stdout.split()]
            if alive != self._numbers and not (alive or self._connected):
                raise GkxError(
                    f"The jobs ended before a worker connected. See {self._script.parent}."
                )
            # Until a worker has connected, another job would most likely fail as well.
            self._numbers = alive if self._connected else self._numbers
        while len(self._numbers) < self._count:
            submitted = _run("sbatch", "--parsable", str(self._script))
            if submitted.returncode:
                if self._numbers:  # a limit on the user's jobs: go on with fewer
                    return
                reason = " ".join(submitted.stderr.split())
                raise GkxError(f"SLURM refused the job ({reason}). Check executor.slurm.")
            self._numbers.append(submitted.stdout.strip().partition(";")[0])

    def cancel(self) -> None:
        if self._numbers:
            _run("scancel", *self._numbers)


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)
