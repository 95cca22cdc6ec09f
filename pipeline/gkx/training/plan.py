"""From the settings and the panel to jobs, with every check that can precede fitting."""

import subprocess
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import metadata

import numpy as np
import polars as pl

from gkx import fingerprints
from gkx.config import Config, Fitting
from gkx.errors import GkxError, suggestion
from gkx.inputs.headings import normalised
from gkx.models import MODELS, model_of
from gkx.models.own_settings import Imported, Own
from gkx.months import month_text
from gkx.panel.store import Panel
from gkx.training import devices, imported, own_checks
from gkx.training.results import checkpoint_folder, manifest_path
from gkx.training.tasks import Task, code_fingerprint
from gkx.training.trainer import Job
from gkx.training.windows import Window, laid_out
from gkx.validation import plain

MAX_LEAVES = 20_000


def check_settings(config: Config) -> None:
    """The faults that the configuration shows without any data."""
    split = config.split
    config.require_models(*config.models)
    _laid_out(config, split.period.start, split.last_test_year or split.first_test_year)
    for key in config.report.models or ():
        if key not in config.models and not manifest_path(config.folder, key).is_file():
            raise GkxError(f"report.models names {key}, which is not fitted. Add it to models.")
    devices.check(config)
    own_checks.check_definitions(config)


def feasible(config: Config, defaults: Config, names: Sequence[str]) -> Config:
    """Without OLS-3, where nobody asked for it and a source other than the paper's lacks its
    characteristics. `defaults` are those of the configuration's experiment and source."""
    usual = defaults.model["ols3"].characteristics
    if (
        config.data.source in ("gkx", "simulated")
        or (config.models, config.model["ols3"].characteristics) != (defaults.models, usual)
        or set(usual) <= set(names)
    ):
        return config
    return replace(config, models=tuple(key for key in config.models if key != "ols3"))


def check_characteristics(config: Config, names: Sequence[str]) -> None:
    for group in ("report", "design"):
        for name in getattr(config, group).characteristics or ():
            if normalised(name) not in names:
                raise GkxError(
                    f"{group}.characteristics names {name}, which the panel "
                    f"lacks.{suggestion(name, names)}"
                )
    check_models(config, names)


def check_models(config: Fitting, names: Sequence[str]) -> None:
    for key in config.models:
        needed = getattr(config.model[key], "characteristics", None) or ()
        if absent := [name for name in needed if name not in names]:
            label = model_of(key, config.model[key]).name
            raise GkxError(
                f"{label} needs {', '.join(absent)}, which the panel lacks."
                f"{suggestion(absent[0], names)} "
                f"Choose others with 'model.{key}.characteristics=[...]', or leave {key} out of "
                f"models. The panel has {', '.join(names)}."
            )


def _laid_out(config: Config, start: int, last_year: int) -> list[Window]:
    split, design = config.split, config.design
    years = split.first_test_year, last_year, split.validation_years
    return laid_out(start, *years, config.horizon, design.training_years, design.refit_years)


def windows(config: Config, panel: Panel) -> list[Window]:
    split = config.split
    months = panel.between(split.period)
    with_returns = months.filter(pl.col("labelled") > 0)["month"]
    if with_returns.is_empty():
        raise GkxError("The panel has no returns between split.start and split.last_test_year.")
    last_year = split.last_test_year or with_returns[-1] // 12
    if last_year > months["month"][-1] // 12:
        raise GkxError(
            f"split.last_test_year is {last_year}, but the data ends in "
            f"{month_text(months['month'][-1])}. Lower it, or leave it out."
        )
    planned = _laid_out(config, with_returns[0], last_year)
    for window in planned:
        parts = window.training, window.validation, window.test
        for part, count in zip(parts, ("labelled", "labelled", "rows"), strict=True):
            if not panel.between(part)[count].sum():
                raise GkxError(
                    f"The data has a gap: test year {window.test_year} needs rows from "
                    f"{month_text(part[0])} to {month_text(part[-1])}. Fill it or change the split."
                )
    for part in (planned[0].training, *(window.validation for window in planned)):
        rows = panel.rows_between(part).drop_nulls("target")
        if config.design.weights == "value" and not rows["market_cap"].count():
            raise GkxError(
                f"design.weights=value needs market caps, and there is none from "
                f"{month_text(part[0])} to {month_text(part[-1])}. See data.columns.market_cap."
            )
        if rows["target"].n_unique() < 2:
            raise GkxError(
                f"Every excess return from {month_text(part[0])} to {month_text(part[-1])} is the "
                "same, so there is nothing to fit. Check data.returns."
            )
    return planned


def check_study(config: Config, panel: Panel, planned: Sequence[Window]) -> None:
    """The faults that only the built panel shows."""
    variables = *panel.characteristics, *panel.macro
    for name in config.report.partial_dependence or ():
        if normalised(name) not in variables:
            raise GkxError(
                f"report.partial_dependence names {name}, which the panel "
                f"lacks.{suggestion(name, variables)}"
            )
    own_checks.check_memory(config, panel, planned)
    rows = int(panel.between(planned[-1].training)["labelled"].sum())
    for key in config.models:
        chosen, least = config.model[key], -(-rows // MAX_LEAVES)
        if getattr(chosen, "depth", 0) is None and np.min(chosen.min_leaf) < least:
            raise GkxError(
                f"With no limit on its depth, a tree of {key} could have more than {MAX_LEAVES:,} "
                f"leaves on {rows:,} training rows. Set model.{key}.min_leaf to {least} or more."
            )


def jobs(config: Config, panel: Panel, defaults: Config) -> dict[str, Job]:
    """`defaults` is the configuration's experiment without overrides."""
    planned = windows(config, panel)
    check_study(config, panel, planned)
    first = panel.between(config.split.period).filter(pl.col("labelled") > 0)["month"][0]
    split = {
        "start": month_text(first),
        "first_test_year": planned[0].test_year,
        "last_test_year": planned[-1].test[-1] // 12,
        "validation_years": config.split.validation_years,
    }
    result = {}
    for key in config.models:
        chosen, device = config.model[key], devices.device_of(config, key)
        rows, product_rows = config.importance.rows, config.importance.product_rows
        if isinstance(chosen, Own):
            most = chosen.importance_rows
            rows, product_rows = min(rows or most, most), min(product_rows or most, most // 10)
        folder = checkpoint_folder(config.folder, key)
        shared = config.design, config.seed, device, rows, product_rows, panel, folder
        fitted = () if isinstance(chosen, Imported) else planned
        tasks = [Task(key, chosen, window, *shared) for window in fitted]
        settings = plain(chosen)
        usual = plain(defaults.model[key]) if key in MODELS else settings
        manifest = {
            "key": key,
            "label": model_of(key, chosen).label(settings.get("loss")),
            "experiment": config.experiment,
            "settings": settings,
            "overridden": [name for name, value in settings.items() if value != usual[name]],
            "split": split,
            "design": config.design.departures(),
            "horizon": panel.horizon,
            "seed": config.seed,
            "device": device,
            "importance_rows": rows,
            "product_rows": product_rows,
            "simulated": panel.simulated,
            "data_fingerprint": panel.fingerprint,
            "code_fingerprint": source_fingerprint(config, key),
        }
        manifest["result"] = fingerprints.of_values(manifest, publishing_fingerprint())
        result[key] = Job(tasks, planned, manifest | code_version())
    return result


def source_fingerprint(config: Config, key: str) -> str:
    """Of the code that makes a model's forecasts, or of the file that holds them."""
    chosen = config.model[key]
    return (
        imported.fingerprint(chosen)
        if isinstance(chosen, Imported)
        else code_fingerprint(key, chosen)
    )


def publishing_fingerprint() -> str:
    return fingerprints.of_code("gkx.training.results")


@cache
def code_version() -> dict[str, str | None]:
    """The release, and the commit where gkx runs from its own checkout."""
    root, commit = fingerprints.PACKAGE.parents[1], None
    if (root / ".git").exists():
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40"]
        described = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
        commit = described.stdout.strip() or None
    return {"version": metadata.version("gkx"), "commit": commit}
