"""MLflow: a run per model and result, logged from saved files in a step that can be repeated."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np
from filelock import FileLock

from gkx import choices, fingerprints, marks, serving
from gkx.compose import flatten
from gkx.errors import GkxError
from gkx.report.formats import text
from gkx.study import Study

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

DATABASE = "mlflow.db"
EXPERIMENT, MONTE_CARLO = "gkx", "gkx-montecarlo"
# The tag that identifies what a run holds.
IDENTITY = "gkx.result"
# This tag counts up when runs get new metrics or artifacts, which are then added to earlier runs.
EDITION = {"gkx.edition": "3"}
# MLflow reads these on import.
ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
# MLflow's own retries would keep a user waiting for minutes on a server that is down.
PREFERRED = {
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
YEARLY = ("validation_r2", "complexity", "forecast_dispersion", "fit_seconds", "huber_threshold")

log = logging.getLogger("gkx")


def tracking_uri() -> str:
    if given := os.environ.get("MLFLOW_TRACKING_URI"):
        return given
    path = str(Path(DATABASE).resolve())
    if "?" in path or unquote(path) != path:
        raise GkxError(
            f"MLflow cannot keep its database at {path}, because of the ? or % in that path. Work "
            "in another folder or set MLFLOW_TRACKING_URI, then run `gkx track` with the same out=."
        )
    return f"sqlite:///{path}"


def track(study: Study, keys: Sequence[str]) -> int:
    """Log the results and failures of these models. Return how many runs were new."""
    records = [study.manifests[key] for key in keys if key in study.manifests]
    records += [study.failures[key] for key in keys if key in study.failures]
    advice = f"The results in {study.out} are whole; `gkx track` with the same out= logs them."
    with connected(advice) as (client, experiment):
        return sum(_log(client, experiment, study, record) for record in records)


@contextmanager
def connected(advice: str, name: str = EXPERIMENT) -> Iterator[tuple["MlflowClient", str]]:
    """A client and the named experiment's id. `advice` ends the message if MLflow fails."""
    os.environ.update(ENVIRONMENT)
    for variable, value in PREFERRED.items():
        os.environ.setdefault(variable, value)
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        # Two processes that create the database at once corrupt it.
        with FileLock(f"{DATABASE}.lock"):
            client = MlflowClient(tracking_uri())
            yield client, _experiment(client, name)
    except (MlflowException, SQLAlchemyError) as error:
        raise GkxError(
            f"MLflow failed: {str(error).splitlines()[0]}\n"
            f"Check {DATABASE} or MLFLOW_TRACKING_URI. {advice}"
        ) from error


def _experiment(client: "MlflowClient", name: str) -> str:
    if found := client.get_experiment_by_name(name):
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        return found.experiment_id
    uri, location = tracking_uri(), None
    if uri.startswith("sqlite:///"):
        location = Path(uri.removeprefix("sqlite:///")).resolve().with_name("mlartifacts").as_uri()
    tags = {"mlflow.experimentKind": "custom_model_development"}
    return client.create_experiment(name, location, tags)


def find(client: "MlflowClient", experiment: str, identity: str) -> "Run | None":
    return next(iter(client.search_runs([experiment], f"tags.`{IDENTITY}` = '{identity}'")), None)


def code_tags(record: Mapping[str, Any]) -> dict[str, str]:
    commit = {"mlflow.source.git.commit": record["commit"]} if record["commit"] else {}
    return {name: record[name] for name in ("code_fingerprint", "version")} | commit


def _log(client: "MlflowClient", experiment: str, study: Study, record: Mapping[str, Any]) -> bool:
    from mlflow.entities import Metric, Param, RunTag

    key, failed = record["key"], "error" in record
    status, milliseconds = "FAILED" if failed else "FINISHED", int(1000 * record["time"])
    identity = fingerprints.of_values(str(study.out.resolve()), record["result"], status)
    found = find(client, experiment, identity)
    ended = found is not None and found.info.status == status
    if found and ended and EDITION.items() <= found.data.tags.items():
        return False
    remarks = study.panel.description["remarks"]
    tags = {
        IDENTITY: identity,
        "study": str(study.out),
        "model": key,
        "data": "simulated" if record["simulated"] else "real",
        **dict.fromkeys(study.marks, "true"),
        **({"data_remarks": " ".join(remarks)} if remarks else {}),
        "data_fingerprint": record["data_fingerprint"],
        **code_tags(record),
        **({"error": record["error"]} if failed else {}),
    }
    name = f"{record['label']} in {study.out.resolve().name}"
    name += marks.suffix(study.marks).lower().replace("simulated data", "simulated")
    seconds = 0.0 if failed else _seconds(study, key)
    started = milliseconds - int(1000 * seconds)
    # A run that a kill left unfinished is completed: every call below can be repeated.
    run = (found or client.create_run(experiment, started, tags, name)).info.run_id
    general = ("experiment", "split", "horizon", "seed", "device", "importance_rows")
    settings = {"model": key, **record["settings"], **{name: record[name] for name in general}}
    settings["design"] = choices.in_full(record.get("design", {}))
    logged = found.data.metrics if found else {}
    metrics = (
        []
        if failed
        else [(study.metric_name(name), v, step) for name, v, step in _metrics(study, key)]
    )
    metrics = [metric for metric in metrics if metric[0] not in logged and np.isfinite(metric[1])]
    client.log_batch(
        run,
        params=[Param(name, str(value)) for name, value in flatten(settings)],
        metrics=[
            Metric(name, float(value), milliseconds, int(step)) for name, value, step in metrics
        ],
    )
    client.log_dict(run, dict(record), "failure.json" if failed else "model.json")
    if not failed:
        with TemporaryDirectory() as folder:
            for file, content in _artifacts(study, key):
                Path(folder, file).write_bytes(content)
            if _may_upload(study, key):
                serving.save(study, key, Path(folder, "model"))
            client.log_artifacts(run, folder)
    client.log_batch(run, tags=[RunTag(*tag) for tag in EDITION.items()])
    client.set_terminated(run, status, milliseconds)
    return not ended


def _may_upload(study: Study, key: str) -> bool:
    """The fit of a user's estimator can hold training rows, as nearest neighbours do."""
    wanted = study.manifests[key]["settings"].get("upload", True)
    return key in study.fitted and (wanted or tracking_uri().startswith("sqlite:"))


def _artifacts(study: Study, key: str) -> Iterator[tuple[str, bytes]]:
    """Summaries only: stock-level rows may be licensed, and the server may be shared."""
    # Matplotlib loads slowly.
    from gkx.report import notes
    from gkx.report.exhibits.tuning import last_curves
    from gkx.report.figures import tuning
    from gkx.report.figures.overview import overview
    from gkx.report.figures.style import encoded
    from gkx.report.figures.tree import drawing

    evaluation = study.evaluation(study.models)
    frames = {"windows": study.windows(key), "importance": study.importance(key)}
    if evaluation.horizon == 1:
        frames["deciles"] = evaluation.decile_returns(key)
    if len(curves := study.curves(key)):
        frames["curves"] = curves
    for name, frame in frames.items():
        yield f"{name}.csv", text.csv(frame, marks=study.marks).encode()
    figures = {"overview": overview(evaluation, key)}
    if "curves" in frames:
        figures["curves"] = tuning.curves(last_curves(evaluation, [key]), notes.stamp(evaluation))
    if key == "tree":
        figures["tree"] = drawing(study.tree(), notes.stamp(evaluation), percent=True)
    for name, figure in figures.items():
        yield from ((f"{name}.{kind}", content) for kind, content in encoded(figure, ["png"]))


def _seconds(study: Study, key: str) -> float:
    windows = study.windows(key)
    return float((windows["fit_seconds"] + windows["importance_seconds"]).sum())


def _metrics(study: Study, key: str) -> Iterator[tuple[str, float, int]]:
    """(name, value, step). MLflow shows the last step of a series, so totals have own names."""
    evaluation, windows = study.evaluation(study.models), study.windows(key)
    position = evaluation.position(key)
    for name, values in evaluation.metrics.items():
        yield name, values[position], 0
    for name in ("validation_r2", "complexity"):
        yield name, float(windows[name].to_numpy().mean()), 0
    for name in ("fit_seconds", "importance_seconds"):
        yield name, float(windows[name].sum()), 0
    for year in evaluation.years:
        for name, values in evaluation.measures("all", [year]).items():
            if not name.startswith("sharpe"):
                yield f"yearly_{name}", values[position], year
    for name in YEARLY:
        if name in windows.columns:
            for year, value in windows.select("test_year", name).iter_rows():
                yield f"yearly_{name}", value, year
