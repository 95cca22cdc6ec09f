"""Local workers, Dask and SLURM. Every scheduler here is on 127.0.0.1."""

import json
import os
import shlex
import signal
import socket
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import psutil
import pytest

import gate
import gkx
from gkx import GkxError, Study, machine
from gkx.cli import main
from gkx.compose import compose
from gkx.training import executor, plan, trainer
from gkx.training.pool import Allocation
from support import ROOT, USUAL, arguments_for, fit, settings_for, shell

DASK = [sys.executable, "-m", "dask"]
QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SLURM = {"executor": "dask", "executor.address": "slurm", "executor.workers": 2}


@dataclass(frozen=True)
class Probe:
    key: str
    device: str
    rows: int = 1

    def complete(self):
        import numba

        return os.environ["CUDA_VISIBLE_DEVICES"], numba.get_num_threads(), os.getpid()


@pytest.mark.parametrize(
    ("cores", "gb", "gpus", "overrides", "expected"),
    [
        (16, 100, [], [], (8, 2, [])),
        (16, 7.5, [], [], (3, 5, [])),  # 3 GB for the first, and 2 for each further one
        (16, 1, [], [], (1, 16, [])),
        (4, 100, ["0", "1", "2"], [], (3, 1, ["0", "1", "2"])),
        (16, 100, ["2", "5"], [], (8, 2, ["2", "5"])),
        (16, 100, [], ["executor.threads=4"], (4, 4, [])),
        (16, 100, [], ["executor.workers=2"], (2, 8, [])),
    ],
)
def test_a_machine_is_filled_within_its_memory(monkeypatch, cores, gb, gpus, overrides, expected):
    for name, value in {"cores": cores, "free_memory": gb * 1e9, "gpus": gpus}.items():
        monkeypatch.setattr(machine, name, lambda value=value: value)
    tasks = [Probe("a", "cuda" if gpus else "cpu")] * 30
    found = executor.allocate(compose(overrides), tasks, threads=2, gb=(3, 2), brief=False)
    assert found == Allocation(*expected)


def test_the_longest_tasks_go_first(files):
    config = compose(values=settings_for(files, models=["ols", "nn3"], executor={"workers": 2}))
    jobs = plan.jobs(config, fit(files, models=["mean"]).panel, compose())
    order, _ = trainer.scheduled(config, {key: job.tasks for key, job in jobs.items()})
    expected = [("nn3", 1989), ("nn3", 1988), ("ols", 1989), ("ols", 1988)]
    assert [(task.key, task.window.test_year) for task in order] == expected


@pytest.mark.system
@pytest.mark.parametrize("name", ["local", "dask"])
def test_each_gpu_has_one_worker_and_threads_follow_the_allocation(name):
    """The GPUs are only names here."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    tasks = [Probe(str(n), device) for n in range(6) for device in ("cpu", "cuda")]
    config = compose([f"executor={name}", "out=."])
    ended = list(executor.completed(config, tasks, Allocation(3, 1, ["4", "7"])))
    assert len(ended) == len(tasks) and {threads for _, (_, threads, _), _ in ended} == {1}
    assert {gpu for task, (gpu, _, _), _ in ended if task.device == "cuda"} == {"4", "7"}
    assert sorted(gpu for gpu, _ in {(gpu, pid) for _, (gpu, _, pid), _ in ended}) == ["", "4", "7"]


@contextmanager
def scheduler(*worker_commands):
    """A scheduler and its workers, each a process of its own. Gives the address and the former."""
    file = Path("scheduler.json").absolute()
    with ExitStack() as stack:
        command = [*DASK, "scheduler", *QUIET, "--port", "0", "--scheduler-file", file]
        process = stack.enter_context(gate.started(command, log="scheduler.log"))
        gate.wait_for(lambda: file.is_file() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for prefix in worker_commands:
            command = [*prefix, *DASK, "worker", address, *QUIET, "--nthreads", "1", "--no-nanny"]
            stack.enter_context(gate.started(command, log="workers.log"))
        yield ["executor=dask", f"executor.address={address}"], process


@pytest.mark.system
def test_a_scheduler_with_two_workers_gives_the_local_forecasts_though_one_is_killed(files, study):
    elsewhere = ["env", "--chdir=/"]
    with scheduler(elsewhere, elsewhere) as (overrides, _):
        assert main(["fit", *arguments_for(files, out="calm"), *overrides]) == 0
        with gate.started(gate.command(files, *overrides, models=[*USUAL, "gate"])) as driver:
            os.kill(killed := gate.inside(), signal.SIGKILL)
            assert gate.inside() != killed
            assert "A worker was lost" in gate.finish(driver)
    for key in USUAL:
        for out in ("calm", "out"):
            assert Study(out).forecasts(key).equals(study.forecasts(key)), key


@pytest.mark.system
def test_a_killed_scheduler_ends_the_run_with_a_message(files):
    with (
        scheduler([]) as (overrides, process),
        gate.started(gate.command(files, *overrides)) as run,
    ):
        gate.inside()
        process.kill()
        output = run.communicate(timeout=120)[0]
    assert run.returncode == 1 and "scheduler has gone" in output


@pytest.mark.system
def test_a_worker_with_other_code_is_refused(files, capsys):
    shell("cp", "-r", ROOT / "pipeline", ROOT / "conf", ".")
    with Path("pipeline/gkx/models/components.py").open("a") as file:
        file.write("OTHER = 1\n")
    with scheduler(["env", f"PYTHONPATH={Path('pipeline').absolute()}"]) as (overrides, _):
        assert main(["fit", *arguments_for(files, models=["pls"]), *overrides]) == 1
    assert "another version of gkx" in capsys.readouterr().err
    assert not list(Path("out").glob("checkpoints/*/*"))


@pytest.mark.system
def test_a_local_cluster_listens_on_loopback_only_and_replaces_a_killed_worker(files, study):
    with gate.started(gate.command(files, "executor=dask", "executor.workers=2")) as driver:
        os.kill(gate.inside(), signal.SIGKILL)
        gate.inside()
        family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(True)]
        pids = {process.pid for process in family}
        ours = [c for c in psutil.net_connections() if c.pid in pids and c.status == "LISTEN"]
        assert {c.laddr.ip for c in ours} == {"127.0.0.1"}
        assert "INFO" not in gate.finish(driver)
    assert Study("out").forecasts("gbrt").equals(study.forecasts("gbrt"))


@pytest.mark.system
def test_monte_carlo_repetitions_on_dask():
    settings = {
        "repetitions": 2,
        "wide_repetitions": 0,
        "horizon_repetitions": 0,
        "models": ["pls"],
    }
    alone = gkx.montecarlo(**settings, out="alone")
    spread = gkx.montecarlo("executor=dask", "executor.workers=2", **settings, out="spread")
    assert spread["tableA1_simulation_r2"].equals(alone["tableA1_simulation_r2"])


@pytest.mark.system
def test_an_address_where_nothing_answers(files):
    with socket.socket() as closed, pytest.raises(GkxError, match="No Dask scheduler answers"):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        fit(files, models=["pls"], executor="dask", **{"executor.address": address})


def test_the_slurm_job_script(files, monkeypatch):
    job = {"interface": "lo", "queue": "long", "account": "fin", "gpu": True, "memory_gb": 12}
    job |= {"prologue": ["module load cuda"], "directives": ["--qos=low"]}
    settings = SLURM | {"executor.threads": 4} | {f"executor.slurm.{k}": v for k, v in job.items()}
    with monkeypatch.context() as patch, pytest.raises(GkxError, match="no sbatch"):
        patch.setenv("PATH", str(Path(sys.executable).parent))
        patch.setattr(plan, "code_version", dict)
        fit(files, models=["nn1"], out="my study", **settings)
    shell("bash", "-n", "my study/slurm/job.sh")
    *lines, last = Path("my study/slurm/job.sh").read_text().strip().splitlines()
    asked = ["-p long", "-A fin", "--cpus-per-task=4", "--mem=12G", "-t 12:00:00", "--gres=gpu:1"]
    asked += ["--qos=low", f'--output="{Path.cwd()}/my study/slurm/%j.log"']
    assert {*(f"#SBATCH {option}" for option in asked), "module load cuda"} <= set(lines)
    assert "NUMBA_NUM_THREADS=4" in lines[-1]

    from distributed.cli.dask_worker import main as worker

    words = shlex.split(last)
    assert words[:3] == [sys.executable, "-m", "distributed.cli.dask_worker"]
    # Dask's own parser; the keys' files have gone with the run.
    options = worker.make_context("worker", words[3:], resilient_parsing=True).params
    assert options["scheduler"].startswith("tls://127.0.0.1:") and "--tls-key" in words
    assert (options["nthreads"], options["resources"], options["interface"]) == (4, "GPU=1", "lo")
    assert (options["dashboard"], options["dashboard_address"]) == (False, "127.0.0.1:0")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["executor.address=tcp://127.0.0.1:1"], "Add executor=dask"),
        (["executor=dask", "executor.address=slurm"], "how many jobs"),
        (["executor=dask", "executor.address=slurm", "executor.workers=2"], "slurm.interface must"),
    ],
)
def test_settings_that_cannot_work(overrides, message, capsys):
    assert main(["demo", *overrides]) == 1
    assert message in capsys.readouterr().err
