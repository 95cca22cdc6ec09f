"""The panel stage: decide whether the built panel still holds, and replace it safely if not."""

import json
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gkx import fingerprints, history, input_files, marks
from gkx.compose import compose, flatten
from gkx.config import Config, Simulated
from gkx.errors import GkxError
from gkx.input_files import Frames
from gkx.inputs.headings import normalised
from gkx.inputs.limits import require_within
from gkx.inputs.sources import open_inputs
from gkx.months import month_text
from gkx.panel import placebo, simulated
from gkx.panel.build import Recipe, build
from gkx.panel.store import DESCRIPTION, Panel, is_whole, summary
from gkx.training import plan
from gkx.validation import plain

log = logging.getLogger("gkx")


def panel_settings(config: Config) -> dict[str, Any]:
    """What the panel depends on, beside the content of the input files."""
    modules = ["gkx.panel.build"] + ["gkx.panel.simulated"] * isinstance(config.data, Simulated)
    return {
        "data": config.data.shaping(),
        "recipe": plain(_recipe(config)),
        "code": fingerprints.of_code(*modules),
    }


def ensure_panel(config: Config, frames: Frames, *, for_fitting: bool) -> Panel:
    """The panel for these settings. A new one replaces the old only once it is complete and,
    `for_fitting`, has passed the checks, so that bad input leaves the study as it was."""

    def check_names(names: list[str]) -> None:
        if for_fitting:
            plan.check_characteristics(config, names)

    with _candidate(config, frames, check_names, auditing=False) as (candidate, install):
        if for_fitting:
            check_names(candidate.observed)
            plan.windows(config, candidate)
        if not install:
            return candidate
        _describe(candidate)
        history.name_revisions(config, candidate)
        return install()


@contextmanager
def audited_panel(config: Config, frames: Frames) -> Iterator[Panel]:
    """The panel for these settings, whatever its checks found. It is kept for the study if it
    passes them and replaces no other."""
    with _candidate(config, frames, lambda _: None, auditing=True) as (candidate, install):
        yield candidate
        passed = all(
            check["result"] != "failed" for check in candidate.description.get("checks", ())
        )
        if install and passed and not (config.folder / "panel").exists():
            install()


@contextmanager
def _candidate(
    config: Config, frames: Frames, check_names: Callable[[list[str]], None], *, auditing: bool
) -> Iterator[tuple[Panel, Callable[[], Panel] | None]]:
    """The panel in `out` if it still holds; or a new one, and a function that puts it there."""
    folder, data = config.folder / "panel", config.data
    described = (folder / DESCRIPTION).is_file()
    built = Panel(folder) if described and is_whole(folder) else None
    if not described and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise GkxError(f"{folder} is not a gkx panel. Move it, or choose another out=.")
    sources, simulate = input_files.named(data, frames), isinstance(data, Simulated)
    if built and not (simulate or sources):
        _require_built_as(config, built)
        log.info("Using the panel in %s as it is.", config.folder)
        yield built, None
        return
    if not simulate:
        sources = input_files.complete(data, sources)
    paths = {name: path for name, path in sources.items() if isinstance(path, Path)}
    for path in paths.values():
        require_within(path, "bytes unpacked", path.stat().st_size)
    # Hashing a large file takes a while, so faults in the headers come first.
    inputs = None if simulate or built or data.source == "prices" else open_inputs(data, sources)
    files = {n: fingerprints.of_file(path) for n, path in paths.items()}
    key = None if frames else fingerprints.of_values(panel_settings(config), files)
    if built and key and built.description["key"] == key:
        yield built, None
        return

    work = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(work, ignore_errors=True)
    (work / "new").mkdir(parents=True)

    def install() -> Panel:
        if folder.exists():
            folder.rename(work / "old")
        return Panel((work / "new").rename(folder))

    try:
        log.info("Building the panel%s.", " of a simulated market" if simulate else "")
        if simulate:
            sources |= simulated.write(data, work / "market", "parquet")
        inputs = inputs or open_inputs(input_files.settings_of(data) if simulate else data, sources)
        check_names([*inputs.names, *placebo.names(data.placebos)])
        build(inputs, work / "new", _recipe(config), key, auditing=auditing)
        yield Panel(work / "new"), install
    finally:
        shutil.rmtree(work, ignore_errors=True)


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


def _require_built_as(config: Config, built: Panel) -> None:
    """A setting of the data that is left at its default stands for the panel's own."""
    facts, recipe = built.description, plain(_recipe(config))
    held = dict(flatten(facts.get("settings", {}), "data."))
    given = dict(flatten(config.data.shaping(), "data."))
    usual = dict(flatten(compose([f"data={config.data.source}"]).data.shaping(), "data."))
    source = held.get("data.source", "gkx")
    differing = {"data": source} if source != config.data.source else {}
    for setting in ("data.macro_lag", "split.start", "horizon", "data.placebos", "seed"):
        name = setting.rpartition(".")[2]
        if facts[name] != recipe[name]:
            differing[setting] = month_text(facts[name]) if name == "start" else facts[name]
    # A panel of an earlier release has no settings, but shows which extra names it holds.
    if not held and set(map(normalised, config.data.extra_characteristics)) <= {
        *built.characteristics
    }:
        del given["data.extra_characteristics"]
    for name, value in given.items():
        if value not in (usual[name], held.get(name, usual[name])):
            differing.setdefault(name, json.dumps(held.get(name, usual[name])))
    for setting, value in differing.items():
        raise GkxError(
            f"The panel in {config.folder} was built with {setting}={value}. Give that value, "
            "or name the data so that the panel can be rebuilt."
        )


def _describe(built: Panel) -> None:
    facts = built.description
    log.info("%s", summary(facts))
    for step in facts["steps"]:
        if step["rows"] < 0 and step["file"] == facts["sources"][0]:
            log.info("  %s rows: %s.", f"{-step['rows']:,}", step["step"])
    if facts["months_without_return"]:
        log.info("  %d months have no target at all.", facts["months_without_return"])
    if facts["empty"]:
        log.info("  Without a single value: %s.", ", ".join(facts["empty"]))
    if facts["absent"] and facts["settings"]["source"] == "gkx" and not built.simulated:
        log.info("  Of the paper's 94, absent: %s.", ", ".join(facts["absent"]))
    elif facts["settings"]["source"] != "gkx" and (
        unread := facts["unread"].get(facts["sources"][0])
    ):
        log.info("  Columns not read: %s.", ", ".join(unread))
    doubts = [c["evidence"] for c in facts["checks"] if c["result"] in ("doubtful", "skipped")]
    stamps = marks.sentences([mark for mark in built.marks if mark != "simulated"])
    for sentence in (*stamps, *facts["remarks"], *doubts):
        log.warning("  %s", sentence)
