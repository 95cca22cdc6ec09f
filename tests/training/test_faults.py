"""Faults that are really caused. A killed driver without workers and truncated files are in
test_checkpoints.py, and a failing model is in test_tracking.py."""

import os
import resource
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

import gate
from gkx import Study
from gkx.cli import main
from support import GKX, arguments_for, fit, shell, snapshot

POOL = "executor.workers=2"


def assert_as_undisturbed(study):
    for key in ("pls", "gbrt"):
        assert Study("out").forecasts(key).equals(study.forecasts(key))
    assert not Study("out").failures and not list(Path("out").rglob("*.partial"))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("sent", "executor"),
    [
        (signal.SIGINT, "executor.workers=1"),
        (signal.SIGTERM, POOL),
        *(
            (sent, executor)
            for sent in (signal.SIGINT, signal.SIGKILL)
            for executor in (POOL, "executor=dask")
        ),
    ],
)
@pytest.mark.system
def test_ctrl_c_or_a_killed_driver_leaves_no_worker_and_loses_no_fit(files, study, sent, executor):
    command = gate.command(files, executor)
    with gate.started(command) as driver:
        worker = gate.inside()
        # A terminal sends Ctrl-C to the whole group; the system kills one process.
        (os.killpg if sent == signal.SIGINT else os.kill)(driver.pid, sent)
        gate.wait_for(lambda: is_gone(worker))
        output = driver.communicate(timeout=60)[0]
    if sent != signal.SIGKILL:
        assert driver.returncode == 130 and "resumes" in output and "Traceback" not in output
    assert "gate" not in {*Study("out").models, *Study("out").failures}
    kept = {p: c for p, c in snapshot("out/checkpoints").items() if p.suffix == ".npz"}
    Path("open").touch()
    shell(*gate.command(files))
    assert kept.items() <= snapshot("out/checkpoints").items()
    assert_as_undisturbed(study)


@pytest.mark.system
def test_a_killed_worker_is_replaced(files, study):
    with gate.started(gate.command(files, POOL)) as driver:
        os.kill(gate.inside(), signal.SIGKILL)
        gate.inside()
        assert "A worker was lost during gate" in gate.finish(driver)
    assert_as_undisturbed(study)


@pytest.mark.system
def test_a_model_that_kills_every_worker_fails_alone(files):
    with gate.started(gate.command(files, POOL, verb="run")) as driver:
        for _ in range(3):
            os.kill(gate.inside(), signal.SIGKILL)
        output = driver.communicate(timeout=240)[0]
    assert driver.returncode == 1 and "gate failed in 1989: it lost its worker 3 times" in output
    assert Study("out").models == ["pls", "gbrt"]
    assert "Failed: gate." in Path("out/report.html").read_text()


@pytest.mark.system
def test_a_second_run_on_the_folder_is_refused_and_the_first_goes_on(files, study, capsys):
    with gate.started(gate.command(files)) as first:
        gate.inside()
        assert main(["run", *arguments_for(files, models=["ols"])]) == 1
        assert "Another gkx is writing to out" in capsys.readouterr().err
        gate.finish(first)
    assert_as_undisturbed(study)


def test_results_that_cannot_be_written_leave_the_earlier_ones(files):
    """The limit on a file's size lets the checkpoints through, and stops the forecasts."""
    fit(files, models=["pls"])
    before = snapshot("out")
    command = [*GKX, "fit", *arguments_for(files, models=["pls"]), "model.pls.components=2"]
    command += [f"data.{name}=null" for name in files]

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 1 and "no room to write" in done.stderr and "pls 1989" in done.stdout
    assert before.items() <= snapshot("out").items() and not list(Path("out").rglob("*.partial"))
    assert "Fitting 0 windows" in shell(*command)
    assert Study("out").windows("pls")["components"].to_list() == [2, 2]


@pytest.mark.system
@pytest.mark.parametrize("executor", ["executor.workers=1", POOL])
def test_a_disk_that_fills_up_during_the_fits(files, study, executor):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("a small disk of the test's own needs user namespaces")
    arguments = shlex.join(arguments_for(files, models=["pls", "gbrt"]))
    gkx = shlex.join(GKX)
    script = f"""
        mkdir out && mount -t tmpfs -o size=8m none out && {gkx} panel {arguments} || exit
        head -c 40000 /dev/zero > out/room; cat /dev/zero > out/filler; rm out/room
        {gkx} fit {arguments} {executor} > full.log 2>&1; echo $? > status
        rm out/filler; {gkx} fit {arguments} > resumed.log && cp -r out copy
    """
    shell("unshare", "-rm", "sh", "-c", script)
    assert Path("status").read_text() == "1\n"
    log = Path("full.log").read_text()
    assert "No space left on device" in log and "resumes" in log and "Traceback" not in log
    assert "Fitting 4 windows" not in Path("resumed.log").read_text()
    Path("copy").replace("out")
    assert_as_undisturbed(study)


@pytest.mark.system
def test_an_unreachable_mlflow_server_costs_only_the_log(files, monkeypatch, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert main(["run", *arguments_for(files, models=["pls"])]) == 1
    printed = capsys.readouterr()
    assert "MLflow failed" in printed.err and "`gkx track`" in printed.err
    assert "report.html" in printed.out and Path("out/report.html").is_file()
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert main(["track", "out=out"]) == 0
    assert "1 new run" in capsys.readouterr().out
