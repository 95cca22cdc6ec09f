"""From the settings and the panel to jobs, with every check that can precede fitting."""

import subprocess
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import metadata

import numpy as np
import polars as pl

from gkx import fingerprints
from gkx.config import Config, Fitting, Split, plain
from gkx.errors import GkxError, suggestion
from gkx.inputs.headings import normalised
from gkx.models import MODELS
from gkx.months import month_text
from gkx.panel.store import Panel
from gkx.training.results import checkpoint_folder, manifest_path
from gkx.training.tasks import Task, code_fingerprint
from gkx.training.trainer import Job
from gkx.training.windows import Window, expanding

MAX_LEAVES = 20_000


def check_settings(config: Config) -> None:
    """The faults that the configuration shows without any data."""
    split = config.split
    last_year = split.last_test_year or split.first_test_year
    years = split.first_test_year, last_year, split.validation_years
    expanding(split.period.start, *years, config.horizon)
    for key in config.report.models or ():
        if key not in config.models and not manifest_path(config.folder, key).is_file():
            raise GkxError(f"report.models names {key}, which is not fitted. Add it to models.")
    check_device(config)


def check_device(config: Fitting) -> None:
    if config.device == "cuda" and not _has_gpu():
        raise GkxError(
            "device=cuda, but PyTorch sees no GPU. Use device=cpu, or install a CUDA build of "
            "PyTorch on a machine that has one."
        )


def device_of(config: Fitting, key: str) -> str:
    return "cuda" if MODELS[key].uses_gpu and config.device != "cpu" and _has_gpu() else "cpu"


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
    for name in config.report.characteristics or ():
        if normalised(name) not in names:
            raise GkxError(
                f"report.characteristics names {name}, which the panel "
                f"lacks.{suggestion(name, names)}"
            )
    check_models(config, names)


def check_models(config: Fitting, names: Sequence[str]) -> None:
    for key in config.models:
        needed = getattr(config.model[key], "characteristics", None) or ()
        if absent := [name for name in needed if name not in names]:
            raise GkxError(
                f"{MODELS[key].name} needs {', '.join(absent)}, which the panel lacks."
                f"{suggestion(absent[0], names)} "
                f"Choose others with 'model.{key}.characteristics=[...]', or leave {key} out of "
                f"models. The panel has {', '.join(names)}."
            )


def windows(split: Split, panel: Panel) -> list[Window]:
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
    years = split.first_test_year, last_year, split.validation_years
    planned = expanding(with_returns[0], *years, panel.horizon)
    for window in planned:
        for part, count in ((window.validation, "labelled"), (window.test, "rows")):
            if not panel.between(part)[count].sum():
                raise GkxError(
                    f"The data has a gap: test year {window.test_year} needs rows from "
                    f"{month_text(part[0])} to {month_text(part[-1])}. Fill it or change the split."
                )
    for part in (planned[0].training, *(window.validation for window in planned)):
        if panel.rows_between(part)["target"].drop_nulls().n_unique() < 2:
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
    planned = windows(config.split, panel)
    check_study(config, panel, planned)
    split = {
        "start": month_text(planned[0].training[0]),
        "first_test_year": planned[0].test_year,
        "last_test_year": planned[-1].test_year,
        "validation_years": config.split.validation_years,
    }
    result = {}
    for key in config.models:
        device, folder = device_of(config, key), checkpoint_folder(config.folder, key)
        shared = (
            config.seed,
            device,
            config.importance.rows,
            config.importance.product_rows,
            panel,
            folder,
        )
        tasks = [Task(key, config.model[key], window, *shared) for window in planned]
        settings, usual = plain(config.model[key]), plain(defaults.model[key])
        manifest = {
            "key": key,
            "label": MODELS[key].label(settings["loss"]),
            "experiment": config.experiment,
            "settings": settings,
            "overridden": [name for name, value in settings.items() if value != usual[name]],
            "split": split,
            "horizon": panel.horizon,
            "seed": config.seed,
            "device": device,
            "importance_rows": config.importance.rows,
            "product_rows": config.importance.product_rows,
            "simulated": panel.simulated,
            "data_fingerprint": panel.fingerprint,
            "code_fingerprint": code_fingerprint(key),
        }
        manifest["result"] = fingerprints.of_values(manifest, publishing_fingerprint())
        result[key] = Job(tasks, manifest | code_version())
    return result


def publishing_fingerprint() -> str:
    return fingerprints.of_code("gkx.training.results")


@cache
def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


@cache
def code_version() -> dict[str, str | None]:
    """The release, and the commit where gkx runs from its own checkout."""
    root, commit = fingerprints.PACKAGE.parents[1], None
    if (root / ".git").exists():
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40"]
        described = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
        commit = described.stdout.strip() or None
    return {"version": metadata.version("gkx"), "commit": commit}
