"""The panel stage: decide whether the built panel still holds, and replace it safely if not."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from gkx import fingerprints, published
from gkx.config import INPUTS, Config, Simulated, plain
from gkx.errors import GkxError
from gkx.inputs.table import Source, normalised
from gkx.months import month_text
from gkx.panel import placebo, simulated
from gkx.panel.build import Inputs, Recipe, build
from gkx.panel.store import DESCRIPTION, Panel, is_whole
from gkx.training import plan

# Data frames that stand in for input files, by the name of the setting.
Frames = Mapping[str, pl.DataFrame]

log = logging.getLogger("gkx")


def panel_settings(config: Config) -> dict[str, Any]:
    """What the panel depends on, beside the content of the input files."""
    modules = ["gkx.panel.build"] + ["gkx.panel.simulated"] * isinstance(config.data, Simulated)
    return {
        "data": {k: v for k, v in plain(config.data).items() if k not in (*INPUTS, "factors")},
        "recipe": plain(_recipe(config)),
        "code": fingerprints.of_code(*modules),
    }


def ensure_panel(config: Config, frames: Frames, *, for_fitting: bool) -> Panel:
    """The panel for these settings. A new one replaces the old only once it is complete and,
    `for_fitting`, has passed the checks, so that bad input leaves the study as it was."""
    folder, simulate = config.folder / "panel", isinstance(config.data, Simulated)
    described = (folder / DESCRIPTION).is_file()
    built = Panel(folder) if described and is_whole(folder) else None
    if not described and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise GkxError(f"{folder} is not a gkx panel. Move it, or choose another out=.")

    def check(candidate: Panel) -> Panel:
        if for_fitting:
            plan.check_characteristics(config, candidate.observed)
            plan.windows(config.split, candidate)
        return candidate

    if built and not (simulate or frames or any(getattr(config.data, name) for name in INPUTS)):
        _require_built_as(config, built)
        log.info("Using the panel in %s as it is.", config.folder)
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
        inputs = Inputs.open(**sources, extra=config.data.extra_characteristics)
        if for_fitting:
            plan.check_characteristics(
                config, [*inputs.names, *placebo.names(config.data.placebos)]
            )
        build(inputs, staging, _recipe(config), key)
        shutil.rmtree(staging / "market", ignore_errors=True)
        _describe(check(Panel(staging)))
    return Panel(folder)


def require_same_kind(config: Config) -> None:
    """A second study that is given the first one's folder would replace its results."""
    if (
        not any(config.folder.glob("fits/*/model.json"))
        or not (config.folder / "panel" / DESCRIPTION).is_file()
    ):
        return
    facts = Panel(config.folder / "panel").description
    for setting, value in (("horizon", config.horizon), ("data.placebos", config.data.placebos)):
        if (held := facts[setting.removeprefix("data.")]) != value:
            raise GkxError(
                f"{config.folder} holds a study with {setting}={held}. Give that value, or give "
                f"the study with {setting}={value} its own out=."
            )


def _recipe(config: Config) -> Recipe:
    period, data = config.split.period, config.data
    seed = config.seed if data.placebos else 0
    return Recipe(period.start, period.stop, data.macro_lag, config.horizon, data.placebos, seed)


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


def _require_built_as(config: Config, built: Panel) -> None:
    facts, recipe = built.description, plain(_recipe(config))
    for setting in ("data.macro_lag", "split.start", "horizon", "data.placebos", "seed"):
        name = setting.rpartition(".")[2]
        if facts[name] != recipe[name]:
            value = month_text(facts[name]) if name == "start" else facts[name]
            raise GkxError(
                f"The panel in {config.folder} was built with {setting}={value}. Give that value, "
                "or name the data so that the panel can be rebuilt."
            )
    others = {*published.characteristics(), *placebo.names(facts["placebos"])}
    asked = [normalised(name) for name in config.data.extra_characteristics]
    if asked and set(asked) != set(built.characteristics) - others:
        raise GkxError(
            f"The panel in {config.folder} was built with other data.extra_characteristics. Leave "
            "that setting out, or name the data so that the panel can be rebuilt."
        )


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
    span = f"{built.horizon}-month return" if built.horizon > 1 else "return"
    for name, remark in remarks.items():
        if facts[name]:
            log.info("  %s %s.", f"{facts[name]:,}", remark.replace("no return", f"no {span}"))
    if facts["empty"]:
        log.info("  Without a single value: %s.", ", ".join(facts["empty"]))
    if facts["absent"] and not built.simulated:
        log.info("  Absent from the file: %s.", ", ".join(facts["absent"]))
