"""The definitions of a user's own models, from conf/model/, the command line and Python."""

import os
import re
from collections.abc import Mapping
from inspect import isfunction, signature
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from gkx.errors import GkxError
from gkx.models import MODELS

KINDS = ("estimator", "forecasts")
# Files and metrics use these beside the models' keys.
_TAKEN = ("format", "simulated", "report", "id", "month", "test_year")


def key_of(setting: str) -> str | None:
    """The model that a dotted name belongs to, unless it is one of gkx's."""
    group, _, rest = setting.lstrip("+").partition(".")
    key = rest.partition(".")[0]
    return key if group == "model" and key and key not in MODELS else None


def gathered(
    folder: Path, defaults: Path, composed: Mapping[str, Any], settings: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Each model's settings: its file in `folder`, then what an experiment has `composed` under its
    key, then the `settings` by dotted name. Any that says neither of the `KINDS` is left out."""
    found = {}
    for path in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")]):
        if re.search(rf"^({'|'.join(KINDS)}) *:", path.read_text("utf-8-sig", "replace"), re.M):
            found[path.stem] = _loaded(path)
    for key in composed.keys() - MODELS.keys():
        found[key] = _merged(found.get(key, {}), composed[key])
    for setting, value in settings.items():
        _, key, *steps = setting.split(".")
        if steps in ([], ["estimator"]) and not isinstance(value, str | Mapping):
            steps, value = [], described(value)
        else:
            value = plain_value(value, setting)
        for step in reversed(steps):
            value = {step: value}
        found[key] = _merged(found.get(key, {}), value)
    usual, result = _loaded(defaults) if found else {}, {}
    for key, given in found.items():
        if kind := next((k for k in KINDS if isinstance(given, dict) and k in given), None):
            if key in (*MODELS, *_TAKEN) or not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", key):
                raise GkxError(
                    f"Your model cannot have the key {key}. Name it, and its file, in lower-case "
                    "letters, digits and underscores, and unlike any of gkx's."
                )
            blank = {name for name in ("parameters", "grid") if given.get(name, {}) is None}
            result[key] = usual[kind] | {n: v for n, v in given.items() if n not in blank}
    return result


def described(estimator: Any) -> dict[str, Any]:
    """A class, or an unfitted scikit-learn estimator, as a file would give it."""
    kind = estimator if isinstance(estimator, type) else type(estimator)
    if "<locals>" in kind.__qualname__:
        raise GkxError(f"{kind.__name__} is defined inside a function. Move it to the top level.")
    name = {"estimator": f"{kind.__module__}.{kind.__qualname__}"}
    if estimator is kind:
        return name
    if not hasattr(estimator, "get_params"):
        raise GkxError(f"Give the class {kind.__name__} as estimator, and its `parameters` apart.")
    usual = {n: p.default for n, p in signature(kind).parameters.items()}
    given = estimator.get_params(deep=False).items()
    return name | {"parameters": {n: plain_value(v, n) for n, v in given if v is not usual.get(n)}}


def plain_value(value: Any, name: str) -> Any:
    """A setting that was given from Python, as a file would give it."""
    if hasattr(value, "get_params"):
        return described(value)
    if isfunction(value) and "<" not in value.__qualname__:
        return {"function": f"{value.__module__}.{value.__qualname__}"}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain_value(item, name) for item in value]
    if isinstance(value, Mapping):
        return {key: plain_value(item, name) for key, item in value.items()}
    if not isinstance(value, str | int | float | os.PathLike | None):
        raise GkxError(f"{name} cannot be a {type(value).__name__}. Give a number, text or a list.")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {name: _merged(earlier.get(name), value) for name, value in later.items()}


def _loaded(path: Path) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.load(path), resolve=True)
    except (YAMLError, OmegaConfBaseException, UnicodeError) as error:
        raise GkxError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
