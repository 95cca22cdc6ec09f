"""A user's classes: found by name, fingerprinted, and pickled so that they load anywhere."""

import hashlib
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import invalidate_caches
from inspect import getmodule
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import psutil

from gkx import fingerprints
from gkx.models.forecaster import Forecaster

_LIBRARIES = [
    *map(Path, (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))),
    fingerprints.PACKAGE,
]
# When each file that was first imported from here had last been changed.
_IMPORTED: dict[Path, float] = {}


@dataclass(frozen=True)
class Code:
    """Attributes
    ----------
    candidates : a pickle of the unfitted estimator at each point of the grid
    points : what each has of the grid's values, as text or numbers
    fingerprint : of the user's files that define them, and of their libraries' versions
    dense : whether they need the features as a matrix
    """

    candidates: bytes
    points: list[dict[str, Any]]
    fingerprint: str
    dense: bool

    @classmethod
    def of(cls, estimator: str, parameters: Mapping[str, Any], grid: Mapping[str, Any]) -> "Code":
        points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        classes: set[type] = set()
        built = [_candidate(estimator, parameters, point, classes) for point in points]
        modules = {
            module for kind in classes for base in kind.__mro__ if (module := getmodule(base))
        }
        own = set(_users_modules(modules, set()))
        for module in own - {sys.modules["__main__"]}:
            cloudpickle.register_pickle_by_value(module)
        candidates = cloudpickle.dumps(built)
        packages = {module.__name__.partition(".")[0] for module in modules - own}
        versions = {name: str(getattr(sys.modules[name], "__version__", "")) for name in packages}
        files = {module.__name__: _file(module) for module in own}
        if all(path and _is_loaded_as_saved(path) for path in files.values()):
            content: Any = {
                name: path and fingerprints.of_file(path) for name, path in files.items()
            }
        else:  # a notebook's cell, or an edited file: only the pickle tells what will run
            content = hashlib.sha256(candidates).hexdigest()
        mixed = {name for name, values in grid.items() if not _of_one_kind(values)}
        shown = [{n: str(v) if n in mixed else v for n, v in point.items()} for point in points]
        dense = not isinstance(built[0], Forecaster)
        return cls(candidates, shown, fingerprints.of_values(versions, content), dense)


def _of_one_kind(values: tuple[Any, ...]) -> bool:
    kinds = set(map(type, values))
    return kinds <= {int, float} or kinds in ({str}, {bool})


def _candidate(
    estimator: str, parameters: Mapping[str, Any], point: Mapping[str, Any], classes: set[type]
) -> Any:
    """As in scikit-learn, a name with two underscores sets a parameter of an inner estimator."""
    given = {**parameters, **point}
    inner = {name: _built(given.pop(name), classes) for name in list(given) if "__" in name}
    built = _built({"estimator": estimator, "parameters": given}, classes)
    return built.set_params(**inner) if inner else built


def _built(value: Any, classes: set[type]) -> Any:
    if isinstance(value, list | tuple):
        return [_built(item, classes) for item in value]
    if not isinstance(value, Mapping):
        return value
    if "estimator" not in value:
        return {name: _built(item, classes) for name, item in value.items()}
    kind = _found(value["estimator"])
    classes.add(kind)
    return kind(**{name: _built(v, classes) for name, v in value.get("parameters", {}).items()})


def _found(name: str) -> type:
    """A class by its dotted name. Modules in the working directory are found too."""
    before, searched = set(sys.modules), sys.path
    sys.path = [*searched, str(Path.cwd())]
    invalidate_caches()
    try:
        found = pkgutil.resolve_name(name)
    finally:
        sys.path = searched
    for module in (sys.modules[new] for new in set(sys.modules) - before):
        if _is_users(module) and (path := _file(module)):
            _IMPORTED[path] = path.stat().st_mtime
    if not isinstance(found, type):
        raise TypeError(f"{name} is not a class")
    return found


def _users_modules(modules: set[ModuleType], seen: set[ModuleType]) -> Iterator[ModuleType]:
    """Those that are not installed libraries, and the same among all that they refer to."""
    for module in filter(_is_users, modules - seen):
        seen.add(module)
        yield module
        named = (v for v in list(vars(module).values()) if callable(v) or isinstance(v, ModuleType))
        yield from _users_modules({found for v in named if (found := getmodule(v))}, seen)


def _is_users(module: ModuleType) -> bool:
    path = _file(module)
    if getattr(module, "__name__", "") == "__main__":
        return True
    return path is not None and not any(path.is_relative_to(folder) for folder in _LIBRARIES)


def _file(module: ModuleType) -> Path | None:
    path = Path(vars(module).get("__file__") or "")
    return path.absolute() if path.is_file() else None


def _is_loaded_as_saved(path: Path) -> bool:
    changed = path.stat().st_mtime
    return changed == _IMPORTED.get(path) or changed < psutil.Process().create_time()
