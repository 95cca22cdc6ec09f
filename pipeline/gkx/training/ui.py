"""The MLflow UI, opened on a table that compares the runs."""

import json
import logging
import os
import sys
from pathlib import Path
from typing import NoReturn

from gkx.errors import GkxError
from gkx.training.tracking import DATABASE, connected, tracking_uri

# MLflow's own table shows no metric until one is picked. A shared view is a tag of the experiment.
VIEW_NAME = "gkx"
METRICS = ("r2", "r2_vs_mean", "sharpe_vw", "sharpe_ew", "complexity", "fit_seconds")
VIEW = {
    "selectedColumns": [*(f"metrics.`{name}`" for name in METRICS), "tags.`model`", "tags.`study`"],
}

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
        client.set_experiment_tag(
            experiment, f"mlflow.sharedViewState.{VIEW_NAME}", json.dumps(VIEW)
        )
    # Without `workflowType`, MLflow opens on its view for language models.
    page = f"#/experiments/{experiment}/runs?workflowType=machine_learning"
    page += f"&viewStateShareKey={VIEW_NAME}"
    log.info("Open http://127.0.0.1:%d/%s\nCtrl-C stops the server.", port, page)
    command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", uri]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, command, os.environ | quiet)
