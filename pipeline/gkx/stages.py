"""The four stages of a study. The command line, DVC and `gkx.run` all call these."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from gkx import fingerprints
from gkx.compose import compose
from gkx.config import INPUTS, Config, Simulated, plain
from gkx.errors import GkxError
from gkx.inputs.table import Source
from gkx.panel import simulated
from gkx.panel.build import Inputs, build
from gkx.panel.store import DESCRIPTION, Panel
from gkx.study import Study
from gkx.training import plan, results, tracking, trainer

# Data frames that stand in for input files, by the name of the setting.
Frames = Mapping[str, pl.DataFrame]

log = logging.getLogger("gkx")


def run(config: Config, frames: Frames | None = None) -> Study:
    """All four stages. Models that finish are reported and tracked even if another fails."""
    with _exclusive(config.folder):
        failures = _fit(config, frames or {})
        study = Study(config.folder)
        summary = _report(config, study) if study.models else None
        _track(study)
    if summary:
        log.info("\n%s\n\nResults are in %s. Compare the models with `gkx ui`.", summary, study.out)
    _raise_for(failures, config.folder)
    return study


def panel(config: Config) -> None:
    with _exclusive(config.folder):
        _panel(config, {}, for_fitting=False)


def fit(config: Config) -> None:
    with _exclusive(config.folder):
        failures = _fit(config, {})
        if failures:
            # DVC runs no stage after a failed one.
            tracking.track(Study(config.folder), list(failures))
    _raise_for(failures, config.folder)
    log.info("Forecasts are in %s.", config.folder / "forecasts")


def report(config: Config) -> None:
    study = _fitted(config)
    with _exclusive(config.folder):
        summary = _report(config, study)
    log.info("%s\n\nTables and figures are in %s.", summary, study.out)


def track(config: Config) -> None:
    _track(_fitted(config))


def ui(config: Config) -> None:
    tracking.serve(config.ui.port)


def panel_settings(config: Config) -> dict[str, Any]:
    """What the panel depends on, beside the content of the input files."""
    modules = ["gkx.panel.build"] + ["gkx.panel.simulated"] * isinstance(config.data, Simulated)
    return {
        "data": {name: value for name, value in plain(config.data).items() if name not in INPUTS},
        "period": [config.split.period.start, config.split.period.stop],
        "code": fingerprints.of_code(*modules),
    }


@contextmanager
def _exclusive(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(blocking=False)
    except Timeout:
        raise GkxError(f"Another gkx is writing to {out}. Wait, or choose another out=.") from None
    with lock:
        yield


def _sources(config: Config, frames: Frames) -> dict[str, Source]:
    sources: dict[str, Source] = dict(frames)
    for name in INPUTS:
        if name in frames:
            continue
        if not getattr(config.data, name):
            raise GkxError(
                f"data.{name} is not set. A study needs data.characteristics=FILE, "
                "data.returns=FILE and data.macro=FILE; `gkx demo` needs none."
            )
        sources[name] = path = Path(getattr(config.data, name)).expanduser()
        if not path.is_file():
            raise GkxError(f"data.{name}: there is no file {path}. Check the path.")
    return sources


def _panel(config: Config, frames: Frames, *, for_fitting: bool) -> Panel:
    """The panel for these settings. A new one replaces the old only once it is complete and,
    `for_fitting`, has passed the checks, so that bad input leaves the study as it was."""
    folder, simulate = config.folder / "panel", isinstance(config.data, Simulated)
    built = Panel(folder) if (folder / DESCRIPTION).is_file() else None
    if not built and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise GkxError(f"{folder} is not a gkx panel. Move it, or choose another out=.")

    def check(candidate: Panel) -> Panel:
        if for_fitting:
            plan.check_characteristics(config, candidate.characteristics)
            plan.windows(config.split, candidate)
        return candidate

    if built and not (simulate or frames or any(getattr(config.data, name) for name in INPUTS)):
        if (lag := built.description["macro_lag"]) != config.data.macro_lag:
            raise GkxError(
                f"The panel in {config.folder} has data.macro_lag={lag}. "
                "Give that value, or name the input files so that the panel can be rebuilt."
            )
        log.info("No input files are named, so the panel in %s is used as it is.", config.folder)
        return check(built)

    sources = {} if simulate else _sources(config, frames)
    files = {n: fingerprints.of_file(path) for n, path in sources.items() if isinstance(path, Path)}
    key = None if frames else fingerprints.of_values(panel_settings(config), files)
    if built and key and built.description["key"] == key:
        return check(built)

    with _replacing(folder) as staging:
        log.info("Building the panel%s.", " of a simulated market" if simulate else "")
        if simulate:
            sources = dict(simulated.write(config.data, staging / "market", "parquet"))
        inputs = Inputs.open(**sources)
        if for_fitting:
            plan.check_characteristics(config, inputs.names)
        build(inputs, staging, config.split.period, config.data.macro_lag, key)
        shutil.rmtree(staging / "market", ignore_errors=True)
        _describe(check(Panel(staging)))
    return Panel(folder)


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `folder` if the block succeeds."""
    work = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(work, ignore_errors=True)
    (work / "new").mkdir(parents=True)
    try:
        yield work / "new"
        if folder.exists():
            folder.rename(work / "old")
        (work / "new").rename(folder)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _describe(built: Panel) -> None:
    facts = built.description
    log.info(
        "Panel%s: %s rows of %s stocks, %s to %s; %d characteristics, %d industries.",
        *(" (simulated)" * built.simulated, f"{facts['rows']:,}", f"{facts['stocks']:,}"),
        *(facts["first_month"], facts["last_month"]),
        *(len(built.characteristics), len(facts["industries"])),
    )
    remarks = {
        "rows_without_return": "rows have no return, and are not fitted or scored",
        "months_without_return": "months have no return at all",
        "rows_outside_returns": "rows before the first return or after the last are left out",
    }
    for name, remark in remarks.items():
        if facts[name]:
            log.info("  %s %s.", f"{facts[name]:,}", remark)
    if facts["absent"] and not built.simulated:
        log.info("  Absent from the file: %s.", ", ".join(facts["absent"]))


def _fit(config: Config, frames: Frames) -> dict[str, str]:
    plan.check_settings(config)
    built, out = _panel(config, frames, for_fitting=True), config.folder
    jobs = plan.jobs(config, built, defaults=compose([f"experiment={config.experiment}"]))
    saved = Study(out).manifests
    for key, job in list(jobs.items()):
        same = saved.get(key, {}).get("result") == job.manifest["result"]
        if same and results.is_whole(out, key, [task.window.test_year for task in job.tasks]):
            results.failure_path(out, key).unlink(missing_ok=True)
            del jobs[key]
    if not jobs:
        log.info("Every model is up to date.")
    return trainer.run(out, jobs)


def _fitted(config: Config) -> Study:
    study = Study(config.folder)
    if not study.models and not study.failures:
        raise GkxError(f"The panel in {study.out} has no fitted model. Run `gkx fit`.")
    return study


def _report(config: Config, study: Study) -> str:
    from gkx.report import write  # Matplotlib loads slowly

    return write.write_report(study, list(config.report.models or study.models))


def _track(study: Study) -> None:
    new = tracking.track(study, list({**study.manifests, **study.failures}))
    log.info("MLflow: %d new run%s.", new, "s" * (new != 1))


def _raise_for(failures: Mapping[str, str], out: Path) -> None:
    if failures:
        raise GkxError(
            f"{next(iter(failures.values()))}\n"
            f"Failed: {', '.join(failures)}; see {out / 'failures'}. "
            "Other models and finished windows are kept, so the same command resumes."
        )
