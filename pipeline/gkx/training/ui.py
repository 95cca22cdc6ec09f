"""The MLflow UI, opened on a table that compares the runs."""

import json
import logging
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from gkx.errors import GkxError
from gkx.training.tracking import DATABASE, MONTE_CARLO, connected, tracking_uri

# MLflow's own table shows no metric until one is picked. A shared view is a tag of the experiment.
VIEW_NAME = "gkx"
METRICS = ("r2", "r2_vs_mean", "sharpe_vw", "sharpe_ew", "complexity", "fit_seconds")
COLUMNS = [*(f"metrics.`{name}`" for name in METRICS), "tags.`model`", "tags.`study`"]
SIMULATION_COLUMNS = [f"metrics.`{dgp}50.{name}`" for dgp in "ab" for name in ("r2_oos", "gap")]

log = logging.getLogger("gkx")


def serve(port: int) -> NoReturn:
    """Become the MLflow UI, on loopback."""
    uri = tracking_uri()
    if uri.startswith("http"):
        raise GkxError("MLFLOW_TRACKING_URI names a server, which has its own UI. Open that.")
    if not os.environ.get("MLFLOW_TRACKING_URI") and not Path(DATABASE).exists():
        raise GkxError(
            f"There is no {DATABASE} in this folder. Run `gkx ui` where you ran your studies, "
            "or try `gkx demo` first."
        )
    with connected("") as (client, experiment):
        log.info("Open %s", _page(client, experiment, COLUMNS, port))
        found = client.get_experiment_by_name(MONTE_CARLO)
        if found and found.lifecycle_stage == "active":
            page = _page(client, found.experiment_id, SIMULATION_COLUMNS, port)
            log.info("The Monte Carlo is at %s", page)
    log.info("Ctrl-C stops the server.")
    command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", uri]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, command, os.environ | quiet)


def _page(client: Any, experiment: str, columns: list[str], port: int) -> str:
    view = json.dumps({"selectedColumns": columns})
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW_NAME}", view)
    # Without `workflowType`, MLflow opens on its view for language models.
    query = f"workflowType=machine_learning&viewStateShareKey={VIEW_NAME}"
    return f"http://127.0.0.1:{port}/#/experiments/{experiment}/runs?{query}"
