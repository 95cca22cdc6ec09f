"""From overrides to a validated configuration, through Hydra."""

import csv
import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from hydra import compose as hydra_compose
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from gkx import fingerprints, own_models
from gkx.config import Config
from gkx.errors import GkxError, suggestion
from gkx.fingerprints import PACKAGE
from gkx.inputs.settings import INPUTS

# A wheel has conf/ inside the package; a checkout has it at the top.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"
# The user's own experiments, executors and models, in the working directory.
OWN_CONF = Path("conf")
GROUPS = ("experiment", "data", "executor")
# Hydra's grammar rejects many characters in paths and column names, so these bypass it.
PATHS = ("out", "report.annual", "report.placebo", *(f"data.{name}" for name in INPUTS))
PATH_LISTS = ("data.factors", "studies")
_TEXT = re.compile(r"predict\.to|data\.columns\..*|\+?model\.[^.]*\.(forecasts|name|column)")
_REFUSALS = HydraException, OmegaConfBaseException, YAMLError
_LISTS = "A list is written [1,2], and a sweep over several values needs --multirun."

OmegaConf.register_new_resolver(
    "gkx.integers", lambda first, last: list(range(first, last + 1)), replace=True
)
OmegaConf.register_new_resolver(
    "gkx.log_spaced",
    # Rounded, so that every machine gets the same grid and finds its checkpoints.
    lambda first, last, count: [float(f"{x:.12g}") for x in np.geomspace(first, last, count)],
    replace=True,
)

log = logging.getLogger("gkx")


def compose(overrides: Sequence[str] = (), values: Mapping[str, Any] | None = None) -> Config:
    """A study's configuration."""
    content = content_of("config", overrides, values)
    given = [*(override.partition("=")[0] for override in overrides), *(values or {})]
    config = Config.of(
        content | {"given": given} | ({"out": "."} if content["out"] is None else {})
    )
    if content["out"] is None:
        config = replace(config, out=_default_out(config))
    # A model of the user's needs its definition only to be fitted.
    named = (*config.models, *(config.report.models or ()), config.report.model)
    config.require_models(*(key for key in named if not (config.folder / "fits" / key).is_dir()))
    return config


def _default_out(config: Config) -> str:
    """A variant must not replace the first study."""
    parts = [config.data.source, config.experiment]
    parts += [f"horizon{config.horizon}"] * (config.horizon != 1)
    parts += ["placebo"] * bool(config.data.placebos)
    if departures := config.design.departures():
        parts.append(folder_name(departures))
    return f"results/{'-'.join(parts)}"


def folder_name(settings: Mapping[str, Any]) -> str:
    """For a study that these settings set apart. It needs no quotes in a shell."""
    written = "+".join(
        f"{name.removeprefix('design.')}={value}" for name, value in settings.items()
    )
    name = re.sub(r"[^\w.=+-]+", "_", re.sub(r"[][']", "", written.lower()))
    return name if len(name) <= 120 else f"{name[:110]}-{fingerprints.of_values(written)[:8]}"


def is_text(key: str) -> bool:
    """Whether a setting is taken as typed."""
    return key in PATHS or bool(_TEXT.fullmatch(key))


def content_of(
    root: str, overrides: Sequence[str] = (), values: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Apply command-line `overrides`, then `values` by dotted name, to conf/`root`.yaml."""
    groups, others = {}, []
    literal: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise GkxError(
                f"{override!r} is not a setting. Write name=value without spaces, as in "
                "experiment=quick, and quote a list: 'models=[ols3,rf]'."
            )
        if key in GROUPS:
            groups[key] = text
        elif is_text(key):
            literal[key] = None if text == "null" and key != "out" else _unquoted(text)
        elif key in PATH_LISTS:
            literal[key] = _paths(text)
        elif own_models.key_of(key):
            literal[key] = _parsed(override)
        else:
            others.append(override)
    for key, value in (values or {}).items():
        (groups if key in GROUPS else literal)[key] = value

    choices = [_choice(group, name) for group, name in groups.items()]
    if any(name not in _options(CONF, group) for group, name in groups.items()):
        choices.append(
            f"hydra.searchpath=[{json.dumps(f'file://{OWN_CONF.absolute()}', ensure_ascii=False)}]"
        )
    try:
        content = _hydra(root, [*choices, *others])
    except _REFUSALS as error:
        raise _explained(root, choices, others) from error
    if "experiment" in groups:
        if not isinstance(content.get("experiment", ""), str):
            path = OWN_CONF / "experiment" / f"{groups['experiment']}.yaml"
            raise GkxError(f"The first line of {path} must be `# @package _global_`.")
        content["experiment"] = groups["experiment"]
    if root == "config":
        literal = _with_own_models(content, literal)
    for key, value in literal.items():
        _holder(content, key)[key.rpartition(".")[2]] = own_models.plain_value(value, key)
    return content


def _with_own_models(content: dict[str, Any], literal: dict[str, Any]) -> dict[str, Any]:
    """Add them to `content`, and return the settings that are not theirs."""
    settings = {key.lstrip("+"): value for key, value in literal.items() if own_models.key_of(key)}
    found = own_models.gathered(OWN_CONF / "model", CONF / "own.yaml", content["model"], settings)
    content["model"] |= found
    return {key: value for key, value in literal.items() if own_models.key_of(key) not in found}


def _parsed(override: str) -> Any:
    try:
        (parsed,) = OverridesParser.create().parse_overrides([override])
    except HydraException as error:
        raise GkxError(f"Cannot apply {override}. {_LISTS}") from error
    if parsed.is_sweep_override():
        raise GkxError(f"Cannot apply {override}. {_LISTS}")
    return parsed.value()


def flatten(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested mappings, by dotted name."""
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _unquoted(text: str) -> str:
    return re.sub(r"""^(['"])(.*)\1$""", r"\2", text)


def _paths(text: str) -> list[str] | None:
    """One path, or several as [a,b]. A path in a list needs double quotes if it has a comma."""
    if text == "null":
        return None
    listed = text.startswith("[") and text.endswith("]")
    paths = next(csv.reader([text[1:-1]], skipinitialspace=True), []) if listed else [text]
    return [_unquoted(path.strip()) for path in paths if path.strip()]


def _choice(group: str, name: object) -> str:
    ours, own = _options(CONF, group), {} if group == "data" else _options(OWN_CONF, group)
    if name not in (*ours, *own):
        names = ", ".join(sorted({*ours, *own}))
        raise GkxError(f"There is no {group}={name}. Choose from {names}.")
    if name in ours and own.get(name, ours[name]) != ours[name]:
        log.warning("%s=%s is gkx's own. Rename your file in conf/ to use it.", group, name)
    return f"{group}={name}"


def _options(conf: Path, group: str) -> dict[Any, bytes]:
    return {path.stem: path.read_bytes() for path in sorted((conf / group).glob("*.yaml"))}


def _hydra(root: str, overrides: list[str]) -> Any:
    files = tuple(path.read_bytes() for path in sorted(CONF.rglob("*.yaml")))
    files += tuple(file for group in GROUPS for file in _options(OWN_CONF, group).values())
    return deepcopy(_remembered(root, tuple(overrides), files))


@lru_cache(maxsize=64)
def _remembered(root: str, overrides: tuple[str, ...], files: tuple[bytes, ...]) -> Any:
    """Hydra takes a fifth of a second. `files` only makes an edit of conf/ count."""
    # The caller may be a Hydra application itself; its state is put back afterwards.
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(CONF), version_base="1.3"):
            return OmegaConf.to_container(hydra_compose(root, list(overrides)), resolve=True)
    finally:
        GlobalHydra.instance().hydra = outer


def _explained(root: str, choices: list[str], overrides: list[str]) -> GkxError:
    """Name the override that Hydra refused."""
    try:
        defaults = _hydra(root, choices)
    except _REFUSALS as error:
        named = " ".join(choice for choice in choices if not choice.startswith("hydra."))
        return GkxError(f"Cannot read {named} from conf/: {' '.join(str(error).split())[:400]}")
    for override in overrides:
        _holder(defaults, override.partition("=")[0].lstrip("+~"))
    for override in overrides:
        try:
            _hydra(root, [*choices, override])
        except _REFUSALS as error:
            reason = str(error).splitlines()[0]
            return GkxError(f"Cannot apply {override}: {reason}. {_LISTS}")
    return GkxError(f"These settings contradict each other: {' '.join(overrides)}.")


def _holder(content: dict[str, Any], key: str) -> dict[str, Any]:
    """The dictionary that holds the setting with this dotted name."""
    known = dict(flatten(content))
    if key not in known:
        hint = suggestion(key, [*known, *GROUPS])
        if (
            key.startswith(("executor.address", "executor.slurm"))
            and "executor.address" not in known
        ):
            hint = " Add executor=dask."
        elif own_models.key_of(key) and not hint:
            hint = " A model of your own needs an `estimator` or `forecasts`."
        elif key in PATHS and key.startswith("data.") and "data" in content:
            hint = " The simulated market reads no files; add data=gkx to use yours."
        elif key == "data.prices":
            hint = " With data=prices, the file is data.characteristics."
        raise GkxError(f"There is no setting {key}.{hint}")
    for step in key.split(".")[:-1]:
        content = content[step]
    return content
