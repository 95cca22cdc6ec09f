"""The stages of a study. The command line, DVC and the Python API all call these."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from gkx import choices, fingerprints, prediction
from gkx.compose import compose, flatten
from gkx.config import Config
from gkx.errors import GkxError
from gkx.input_files import Frames
from gkx.inputs.table import Source
from gkx.panel_stage import audited_panel, ensure_panel, require_same_kind
from gkx.report.options import Options
from gkx.report.stage import ensure_report
from gkx.storage import exclusive
from gkx.study import Study
from gkx.training import plan, results, tracking, trainer
from gkx.training.executor import raise_for
from gkx.training.ui import serve

if TYPE_CHECKING:
    import polars as pl

    from gkx.auditing.findings import Audit

log = logging.getLogger("gkx")


def run(
    config: Config, frames: Frames | None = None, factors: Sequence[Source] | None = None
) -> Study:
    """All four stages. Models that finish are reported and tracked even if another fails."""
    with exclusive(config.folder):
        options = Options.of(config, factors)  # a wrong name shows now, not after the fitting
        failures = _fit(config, frames or {})
        study = Study(config.folder)
        keys = config.report.models or study.models
        keys = [key for key in keys if key in study.models or key not in failures]
        try:
            if keys:
                summary, page = ensure_report(study, keys, options), study.out / "report.html"
                log.info("\n%s\nOpen %s, and compare the models with `gkx ui`.", summary, page)
        finally:
            _track_beside(failures, study, list({**study.manifests, **study.failures}))
    raise_for(failures, config.folder)
    return study


def panel(config: Config, *, in_dvc: bool = False) -> None:
    """Under DVC the fits follow, and whatever they replace is in its cache."""
    with exclusive(config.folder):
        if not in_dvc:
            require_same_kind(config)
        ensure_panel(config, {}, for_fitting=in_dvc)


def audit(config: Config) -> None:
    found = audited(config, {})
    if found.failures:
        raise GkxError("\n".join(found.failures))


def audited(config: Config, frames: Frames, factors: Sequence[Source] | None = None) -> "Audit":
    """Examine the data and the plan, print the findings and write them to `out`/audit."""
    from gkx.auditing.findings import Audit  # Matplotlib loads slowly
    from gkx.auditing.write import write_audit

    with exclusive(config.folder), audited_panel(config, frames) as built:
        found = Audit.of(plan.feasible(config, _defaults(config), built.observed), built, factors)
        log.info("%s", write_audit(found, config.folder / "audit"))
    return found


def fit(config: Config) -> None:
    with exclusive(config.folder):
        failures = _fit(config, {})
        if failures:
            # DVC runs no stage after a failed one.
            _track_beside(failures, Study(config.folder), list(failures))
    raise_for(failures, config.folder)
    log.info("Forecasts are in %s.", config.folder / "forecasts")


def report(config: Config) -> None:
    study = _fitted(config)
    with exclusive(config.folder):
        keys = config.report.models or _named(config, study)
        summary = ensure_report(study, keys, Options.of(config))
    log.info("%s\nOpen %s. Tables and figures are beside it.", summary, study.out / "report.html")


def track(config: Config) -> None:
    study = _fitted(config)
    _track_beside({}, study, list({**study.manifests, **study.failures}))


def predict(config: Config, frames: Frames | None = None) -> "pl.DataFrame":
    study = _fitted(config)
    asked = config.models != _defaults(config).models
    return prediction.run(study, config, config.models if asked else None, frames or {})


def ui(config: Config) -> None:
    serve(config.ui.port)


def _fit(config: Config, frames: Frames) -> dict[str, str]:
    fingerprints.require_unchanged_code()
    plan.check_settings(config)
    require_same_kind(config)
    defaults, out = _defaults(config), config.folder
    built = ensure_panel(plan.feasible(config, defaults, ()), frames, for_fitting=True)
    feasible = plan.feasible(config, defaults, built.observed)
    if feasible != config:
        log.info("OLS-3 is left out. Name three characteristics in model.ols3.characteristics.")
    jobs = plan.jobs(feasible, built, defaults)
    saved = Study(out).manifests
    for key, job in list(jobs.items()):
        same = saved.get(key, {}).get("result") == job.manifest["result"]
        if same and results.is_whole(out, key, [task.window.test_year for task in job.tasks]):
            results.failure_path(out, key).unlink(missing_ok=True)
            del jobs[key]
    if not jobs:
        log.info("Every model is up to date.")
    return trainer.run(config, built, jobs)


def _defaults(config: Config) -> Config:
    return compose([f"experiment={config.experiment}", f"data={config.data.source}"])


def _fitted(config: Config) -> Study:
    """The saved study. A setting that it was not fitted with is refused rather than ignored."""
    study = Study(config.folder)
    if not study.models and not study.failures:
        raise GkxError(f"The panel in {study.out} has no fitted model. Run `gkx fit`.")
    given, usual = dict(flatten(config.plain())), dict(flatten(_defaults(config).plain()))
    given["split.start"] = usual["split.start"]  # the data may begin later than was asked for
    for key in set(config.models) & set(study.models) or study.models[:1]:
        manifest = study.manifests[key]
        saved = {"split": manifest["split"], "seed": manifest["seed"]}
        saved["design"] = choices.in_full(study.design)
        saved |= {
            "horizon": study.panel.horizon,
            "data.placebos": study.panel.description["placebos"],
        }
        for name, value in flatten(saved | {"model": {key: manifest["settings"]}}):
            if name in given and given[name] not in (usual.get(name), value):
                raise GkxError(
                    f"{study.out} was fitted with {name}={value}, not {given[name]}. Use `gkx run` "
                    "to change that; it reuses every window that it can."
                )
    return study


def _named(config: Config, study: Study) -> Sequence[str]:
    """`models` if it was set; by default, every model that has finished."""
    return study.models if config.models == _defaults(config).models else config.models


def _track_beside(failures: Mapping[str, str], study: Study, keys: Sequence[str]) -> None:
    """A fault of MLflow's must not hide the models' `failures`, which the caller raises."""
    try:
        new = tracking.track(study, keys)
    except GkxError as error:
        if not failures:
            raise
        log.error("%s", error)
    else:
        log.info("MLflow: %d new run%s.", new, "s" * (new != 1))
