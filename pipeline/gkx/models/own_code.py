"""A user's estimator at each point of its grid, built from names."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import getmodule, signature
from itertools import product
from types import ModuleType
from typing import Any

from gkx.models import own_sources
from gkx.models.forecaster import Forecaster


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
        modules: set[ModuleType] = set()
        built = [_candidate(estimator, parameters, point, modules) for point in points]
        candidates, fingerprint = own_sources.pickled(built, modules)
        mixed = {name for name, values in grid.items() if not _of_one_kind(values)}
        shown = [{n: str(v) if n in mixed else v for n, v in point.items()} for point in points]
        dense = not isinstance(built[0], Forecaster)
        return cls(candidates, shown, fingerprint, dense)


def _of_one_kind(values: tuple[Any, ...]) -> bool:
    kinds = set(map(type, values))
    return kinds <= {int, float} or kinds in ({str}, {bool})


def _candidate(
    estimator: str,
    parameters: Mapping[str, Any],
    point: Mapping[str, Any],
    modules: set[ModuleType],
) -> Any:
    """As in scikit-learn, a name with two underscores sets a parameter of an inner estimator."""
    given = {**parameters, **point}
    inner = {name: _built(given.pop(name), modules) for name in list(given) if "__" in name}
    built = _built({"estimator": estimator, "parameters": given}, modules)
    return built.set_params(**_typed(inner, built.get_params())) if inner else built


def _built(value: Any, modules: set[ModuleType]) -> Any:
    """`modules` gains those that define what is built."""
    if isinstance(value, list | tuple):
        return [_built(item, modules) for item in value]
    if not isinstance(value, Mapping):
        return value
    if not (name := value.get("estimator") or value.get("function")):
        return {key: _built(item, modules) for key, item in value.items()}
    found = own_sources.resolved(name)
    modules.update(filter(None, map(getmodule, getattr(found, "__mro__", [found]))))
    if "function" in value:
        return found
    if not isinstance(found, type):
        raise TypeError(f"{name} is not a class")
    usual = {key: parameter.default for key, parameter in signature(found).parameters.items()}
    given = {key: _built(item, modules) for key, item in value.get("parameters", {}).items()}
    return found(**_typed(given, usual))


def _typed(given: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    """YAML has no tuples, on which some parameters insist."""
    return {
        name: tuple(value)
        if isinstance(value, list) and isinstance(usual.get(name), tuple)
        else value
        for name, value in given.items()
    }
