"""Whether the executor and the device that were asked for are there."""

from importlib.util import find_spec

import psutil

from gkx import machine
from gkx.config import Fitting
from gkx.errors import GkxError
from gkx.models import model_of


def check(config: Fitting) -> None:
    if config.executor.name == "dask" and not all(map(find_spec, ("distributed", "dask_jobqueue"))):
        raise GkxError("executor=dask needs the extra: in gkx's folder, `pip install '.[dask]'`.")
    job, interfaces = config.executor.job, psutil.net_if_addrs
    if job and job.interface not in interfaces():
        raise GkxError(
            "executor.slurm.interface must name the network on which the compute nodes reach this "
            f"machine, which has {', '.join(interfaces())}."
        )
    if config.device == "cuda" and not _has_gpu(config):
        raise GkxError(
            "device=cuda needs executor.slurm.gpu=true."
            if job
            else "device=cuda, but PyTorch sees no GPU. Use device=cpu, or install a CUDA build of "
            "PyTorch on a machine that has one."
        )


def device_of(config: Fitting, key: str) -> str:
    wanted = model_of(key, config.model[key]).uses_gpu and config.device != "cpu"
    return "cuda" if wanted and _has_gpu(config) else "cpu"


def _has_gpu(config: Fitting) -> bool:
    """The workers at an address have one if the user says so."""
    if job := config.executor.job:
        return job.gpu
    return config.device == "cuda" if config.executor.address else bool(machine.gpus())
