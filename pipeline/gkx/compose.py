"""From overrides to a validated configuration, through Hydra."""

import csv
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from hydra import compose as hydra_compose
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gkx.config import Config
from gkx.errors import GkxError, suggestion
from gkx.fingerprints import PACKAGE
from gkx.inputs.settings import INPUTS

# A wheel has conf/ inside the package; a checkout has it at the top.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"
GROUPS = ("experiment", "data", "executor")
# Hydra's grammar rejects many characters in paths and column names, so these bypass it.
PATHS = ("out", "report.annual", "report.placebo", *(f"data.{name}" for name in INPUTS))
PATH_LISTS = ("data.factors",)
VARIANTS = ("horizon", "data.placebos")

OmegaConf.register_new_resolver(
    "gkx.integers", lambda first, last: list(range(first, last + 1)), replace=True
)
OmegaConf.register_new_resolver(
    "gkx.log_spaced",
    # Rounded, so that every machine gets the same grid and finds its checkpoints.
    lambda first, last, count: [float(f"{x:.12g}") for x in np.geomspace(first, last, count)],
    replace=True,
)
# A second study must not replace the first by default.
OmegaConf.register_new_resolver(
    "gkx.variant",
    lambda horizon, placebos: f"-horizon{horizon}" * (horizon != 1) + "-placebo" * bool(placebos),
    replace=True,
)


def compose(overrides: Sequence[str] = (), values: Mapping[str, Any] | None = None) -> Config:
    """A study's configuration."""
    return Config.of(content_of("config", overrides, values))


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
        elif key in PATHS or key.startswith("data.columns."):
            literal[key] = None if text == "null" and key != "out" else _unquoted(text)
        elif key in PATH_LISTS:
            literal[key] = _paths(text)
        else:
            others.append(override)
    for key, value in (values or {}).items():
        (groups if key in GROUPS else literal)[key] = value

    choices = [_choice(group, name) for group, name in groups.items()]
    # These go through Hydra, because the default `out` depends on them.
    others += [
        f"{key}={literal[key]}" for key in VARIANTS if isinstance(literal.get(key), Integral)
    ]
    try:
        content = _hydra(root, [*choices, *others])
    except (HydraException, OmegaConfBaseException) as error:
        raise _explained(root, choices, others) from error
    for key, value in literal.items():
        _holder(content, key)[key.rpartition(".")[2]] = _plain(key, value)
    return content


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
    options = sorted(path.stem for path in (CONF / group).glob("*.yaml"))
    if name not in options:
        raise GkxError(f"There is no {group}={name}. Choose from {', '.join(options)}.")
    return f"{group}={name}"


def _hydra(root: str, overrides: list[str]) -> Any:
    files = tuple(path.read_bytes() for path in sorted(CONF.rglob("*.yaml")))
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
    defaults = _hydra(root, choices)
    for override in overrides:
        _holder(defaults, override.partition("=")[0].lstrip("+~"))
    for override in overrides:
        try:
            _hydra(root, [*choices, override])
        except (HydraException, OmegaConfBaseException) as error:
            reason = str(error).splitlines()[0]
            return GkxError(f"Cannot apply {override}: {reason}. A list is written [1,2].")
    return GkxError(f"These settings contradict each other: {' '.join(overrides)}.")


def _holder(content: dict[str, Any], key: str) -> dict[str, Any]:
    """The dictionary that holds the setting with this dotted name."""
    known = dict(flatten(content))
    if key not in known:
        hint = suggestion(key, [*known, *GROUPS])
        if key in PATHS:
            hint = " The simulated market reads no files; add data=gkx to use yours."
        elif key == "data.prices":
            hint = " With data=prices, the file is data.characteristics."
        raise GkxError(f"There is no setting {key}.{hint}")
    for step in key.split(".")[:-1]:
        content = content[step]
    return content


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(key, item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, str | int | float | None):
        raise GkxError(f"{key} cannot be a {type(value).__name__}. Give a number, text or a list.")
    return value
