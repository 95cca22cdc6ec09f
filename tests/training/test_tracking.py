import os
import socket
import subprocess
import time
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

import numpy as np
import psutil
import pytest
from mlflow import MlflowClient

import gkx
import literal
from gkx.cli import main
from gkx.models import components
from gkx.training import tracking
from support import GKX, USUAL, arguments_for, fit, settings_for


def runs_in(database):
    client = MlflowClient(f"sqlite:///{Path(database).resolve()}")
    return client, client.search_runs([client.get_experiment_by_name("gkx").experiment_id])


def test_each_model_has_a_run_with_its_settings_metrics_and_artifacts(study):
    client, runs = runs_in(study.out.parent / "mlflow.db")
    assert sorted(run.data.tags["model"] for run in runs) == sorted(USUAL)
    assert {run.info.status for run in runs} == {"FINISHED"}
    (run,) = (run for run in runs if run.data.tags["model"] == "gbrt")
    assert run.info.run_name == "GBRT+H in out (simulated)"
    assert run.data.params.items() >= {"trees": "6", "split.validation_years": "2"}.items()
    assert run.data.tags["data_fingerprint"] == study.panel.fingerprint
    assert run.data.tags["code_fingerprint"] == study.manifests["gbrt"]["code_fingerprint"]

    scored = study.forecasts("gbrt").drop_nulls("realized")
    y, forecast = scored["realized"].to_numpy(), scored["forecast"].to_numpy()
    years = scored["month"].dt.year().to_numpy()

    def r2(rows):
        return 100 * (1 - np.sum((y - forecast)[rows] ** 2) / np.sum(y[rows] ** 2))

    assert run.data.metrics["r2"] == pytest.approx(r2(years > 0))
    history = {m.step: m.value for m in client.get_metric_history(run.info.run_id, "yearly_r2")}
    assert history == pytest.approx({year: r2(years == year) for year in (1988, 1989)})
    assert run.data.metrics["complexity"] == study.windows("gbrt")["complexity"].mean()
    assert run.data.metrics["fit_seconds"] > 0
    artifacts = {artifact.path for artifact in client.list_artifacts(run.info.run_id)}
    assert artifacts == {
        "model.json",
        "windows.csv",
        "importance.csv",
        "deciles.csv",
        "overview.png",
        "curves.csv",
        "curves.png",
        "model",
    }
    frame = literal.forecasts(study, "gbrt")
    for weighting in ("vw", "ew"):
        expected = literal.sharpe(literal.long_short(frame, weighting))
        assert run.data.metrics[f"sharpe_{weighting}"] == pytest.approx(expected)


def test_a_run_from_an_earlier_release_gains_the_new_metrics(files, monkeypatch):
    study, metrics = fit(files, models=["ols"]), tracking._metrics
    with monkeypatch.context() as patch:
        patch.setattr(tracking, "EDITION", {})
        patch.setattr(tracking, "_metrics", lambda *a: (m for m in metrics(*a) if "r2" in m[0]))
        assert tracking.track(study, ["ols"]) == 1
    assert tracking.track(study, ["ols"]) == 0
    client, (run,) = runs_in("mlflow.db")
    assert "sharpe_vw" in run.data.metrics
    assert len(client.get_metric_history(run.info.run_id, "yearly_r2")) == 2


def test_logging_again_adds_only_what_is_new(files, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('elsewhere.db').resolve()}")
    study = fit(files, models=["mean", "pls"])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(MlflowClient, "set_terminated", lambda *_: 1 / 0)  # dies mid-run
        tracking.track(study, study.models)
    assert main(["track", "out=out"]) == main(["track", "out=out"]) == 0
    client, runs = runs_in("elsewhere.db")
    assert [run.info.status for run in runs] == ["FINISHED"] * 2
    assert [len(client.get_metric_history(r.info.run_id, "yearly_r2")) for r in runs] == [2, 2]

    changed = fit(files, models=["mean", "pls"], model={"pls": {"components": [1]}})
    assert tracking.track(changed, changed.models) == 1
    assert not Path("mlflow.db").exists()


def test_a_failed_fit_is_logged_as_failed_and_stops_no_other(files, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(components, "train_pls", lambda *_: 1 / 0)
        assert main(["fit", *arguments_for(files, models=["pls"])]) == 1
        assert [run.info.status for run in runs_in("mlflow.db")[1]] == ["FAILED"]
        assert main(["run", *arguments_for(files, models=["pls", "ols"])]) == 1
    assert "pls failed in 1988: division by zero" in capsys.readouterr().err
    statuses = sorted((r.data.tags["model"], r.info.status) for r in runs_in("mlflow.db")[1])
    assert statuses == [("ols", "FINISHED"), ("pls", "FAILED")]
    assert "The latest fit of PLS failed" in Path("out/tables/table1_monthly_r2.md").read_text()
    assert not gkx.run(**settings_for(files, models=["pls"])).failures


def test_the_ui_serves_the_runs_on_loopback_only(study):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*GKX, "ui", f"ui.port={port}"]
    with subprocess.Popen(command, cwd=study.out.parent, start_new_session=True) as server:
        try:
            address = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get-by-name"
            for _ in range(240):
                try:
                    with urlopen(f"{address}?experiment_name=gkx", timeout=60) as response:
                        answer = response.read().decode()
                    break
                except URLError:
                    time.sleep(0.5)
            assert "custom_model_development" in answer
            family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(True)]
            connections = [c for process in family for c in process.net_connections()]
            assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}
        finally:
            os.killpg(server.pid, 9)
