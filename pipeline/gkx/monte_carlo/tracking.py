"""MLflow: a run per method, in an experiment of its own, logged in a step that can be repeated."""

import time
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from gkx import fingerprints
from gkx.monte_carlo.draws import Case
from gkx.monte_carlo.settings import MonteCarlo
from gkx.monte_carlo.tables import CASE
from gkx.monte_carlo.tasks import Method
from gkx.report.formats import text
from gkx.training import plan, tracking


def track(
    config: MonteCarlo,
    methods: Sequence[Method],
    summaries: Sequence[pl.DataFrame],
    results: pl.DataFrame,
    failures: Mapping[str, str],
) -> int:
    """Return how many runs were new."""
    advice = f"The tables in {config.folder} are whole; the same command logs them."
    counts = {f"{case.name}.repetitions": count for case, count in config.cases.items()}
    new, now = 0, int(1000 * time.time())
    with tracking.connected(advice, tracking.MONTE_CARLO) as (client, experiment):
        from mlflow.entities import Metric, Param

        for method in methods:
            label, facts = method.label, method.facts
            errors = [error for key, error in failures.items() if key.startswith(f"{label} in ")]
            status = "FAILED" if errors else "FINISHED"
            given = {"method": label, **facts["settings"], "device": method.device}
            given |= {"seed": config.seed, **counts}
            identity = fingerprints.of_values(str(config.folder.resolve()), given, facts, status)
            found = tracking.find(client, experiment, identity)
            if found and found.info.status == status:
                continue
            tags = {
                tracking.IDENTITY: identity,
                "study": str(config.folder),
                "data": "simulated",
                "simulated": "true",
                **tracking.code_tags(facts | plan.code_version()),
                **({"error": errors[0]} if errors else {}),
            }
            name = f"{label} in {config.folder.resolve().name} (simulated)"
            run = (found or client.create_run(experiment, now, tags, name)).info.run_id
            client.log_batch(
                run,
                params=[Param(name, str(value)) for name, value in given.items()],
                metrics=[Metric(*metric, now, 0) for metric in _metrics(label, summaries)],
            )
            own = results.filter(pl.col("method") == label)
            client.log_text(run, text.csv(own, marks=["simulated"]), "repetitions.csv")
            client.set_terminated(run, status)
            new += 1
    return new


def _metrics(label: str, summaries: Sequence[pl.DataFrame]) -> Iterator[tuple[str, float]]:
    for frame in summaries:
        for row in frame.filter(pl.col("method") == label).drop("method", "repetitions").to_dicts():
            case = Case(*(row.pop(name) for name in CASE))
            yield from (
                (f"{case.name}.{k}", value) for k, value in row.items() if value is not None
            )
