"""A user's modules: found by name, fingerprinted, and pickled so that they load anywhere."""

import ast
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib import invalidate_caches
from inspect import getmodule
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from gkx import fingerprints
from gkx.models import own_pickles

_LIBRARIES = [
    *map(Path, (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))),
    fingerprints.PACKAGE,
]


def resolved(name: str) -> Any:
    """An object by its dotted name. Modules in the working directory are found too."""
    searched = sys.path
    sys.path = [*searched, str(Path.cwd())]
    invalidate_caches()
    try:
        return pkgutil.resolve_name(name)
    finally:
        sys.path = searched


def pickled(objects: Any, modules: set[ModuleType]) -> tuple[bytes, str]:
    """The `objects` with the user's code among the `modules` that define them, and a fingerprint
    of that code and of the other modules' versions."""
    own = set(_users_modules(modules, set()))
    for module in own - {sys.modules["__main__"]}:
        cloudpickle.register_pickle_by_value(module)
    content = own_pickles.dumps(objects)
    packages = {module.__name__.partition(".")[0] for module in modules - own}
    versions = {name: str(getattr(sys.modules[name], "__version__", "")) for name in packages}
    files: set[Path] = set()
    for path in filter(None, map(_file, own)):
        _follow_imports(path, files)
    saved = sorted(map(fingerprints.of_file, files))
    # The files do not show a notebook's cell, a global that was set, or an edit since the import.
    loaded = own_pickles.fingerprint(objects) if own else None
    return content, fingerprints.of_values(versions, saved, loaded)


def _users_modules(modules: set[ModuleType], seen: set[ModuleType]) -> Iterator[ModuleType]:
    """Those that are not installed libraries, and the same among all that they refer to."""
    for module in modules - seen:
        if module is sys.modules["__main__"] or ((path := _file(module)) and _is_users(path)):
            seen.add(module)
            yield module
            values = list(vars(module).values())
            named = (value for value in values if callable(value) or isinstance(value, ModuleType))
            yield from _users_modules(set(filter(None, map(getmodule, named))), seen)


def _follow_imports(path: Path, seen: set[Path]) -> None:
    """Add a file and the user's files that it imports, in a function too."""
    if path in seen or path.suffix != ".py" or not (path.is_file() and _is_users(path)):
        return
    seen.add(path)
    searched = [Path(folder).absolute() for folder in ("", *sys.path)]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                for place in [path.parents[level - 1]] if level else searched:
                    for step in filter(None, f"{package}.{alias.name}".split(".")):
                        _follow_imports(place / f"{step}.py", seen)
                        _follow_imports((place := place / step) / "__init__.py", seen)


def _is_users(path: Path) -> bool:
    return not any(path.is_relative_to(folder) for folder in _LIBRARIES)


def _file(module: ModuleType) -> Path | None:
    path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
    return path.absolute() if path.is_file() else None
