"""Hashes of settings, files and code. They decide whether stored work still holds."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import xxhash

from gkx import threads
from gkx.errors import GkxError

PIECE_BYTES = 1 << 24
READ_BYTES = 1 << 18  # stays in the cache between reading and hashing
PACKAGE = Path(__file__).parent
# Read as the program starts, so that hashes describe the code that it runs.
_SOURCES = {path: path.read_bytes() for path in PACKAGE.rglob("[a-z_]*.py")}

# The libraries that can move a number, by import name, with the distributions that supply them.
_LIBRARIES = {
    "arch": ["arch"],
    "numba": ["numba"],
    "numpy": ["numpy"],
    "polars": ["polars"],
    "scipy": ["scipy"],
    "sklearn": ["scikit-learn"],
    "statsmodels": ["statsmodels"],
    "torch": ["torch"],
    "xgboost": ["xgboost", "xgboost-cpu"],
}


def of_values(*values: Any) -> str:
    """The hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def of_file(path: Path) -> str:
    """The hash of the hashes of a file's pieces, so that every core can take part."""

    def of_piece(start: int) -> str:
        digest = xxhash.xxh3_128()  # as fast as the file can be read
        with path.open("rb") as file:
            file.seek(start)
            while file.tell() < start + PIECE_BYTES and (more := file.read(READ_BYTES)):
                digest.update(more)
        return digest.hexdigest()

    return of_values(*threads.in_order(of_piece, range(0, path.stat().st_size, PIECE_BYTES)))


def of_code(*modules: str) -> str:
    """The hash of these gkx modules, of every gkx module that they import directly or not, and
    of the versions of the numerical libraries that any of them imports. Nothing is executed."""
    seen: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name not in seen:
            seen[name], imported = _inspect(name)
            waiting.extend(imported)
    return of_values({name: content for name, content in seen.items() if content})


@cache
def of_installation() -> str:
    """The hash of all of gkx and of its numerical libraries' versions."""
    files = {
        p.relative_to(PACKAGE).as_posix(): xxhash.xxh3_64_hexdigest(s) for p, s in _SOURCES.items()
    }
    return of_values(files, [_inspect(name)[0] for name in _LIBRARIES])


def require_unchanged_code() -> None:
    """After an edit, a notebook may be running the old code, the new, or some of each."""
    for path, source in _SOURCES.items():
        if not path.is_file() or path.read_bytes() != source:
            raise GkxError(f"{path} has changed since gkx was imported. Restart Python.")


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, without the expressions, which hold no import and take most of the time."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


@cache
def _inspect(name: str) -> tuple[str, tuple[str, ...]]:
    """A module's hash or a library's version, and the names that it imports."""
    top, *rest = name.split(".")
    if top != "gkx":
        found = (d for n in _LIBRARIES.get(top, []) for d in metadata.distributions(name=n))
        return " ".join(sorted({distribution.version for distribution in found})), ()
    stem = PACKAGE.joinpath(*rest)
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if not rest or path not in _SOURCES:
        return "", ()
    tree = ast.parse(_SOURCES[path])
    imported: list[str] = []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            # `from a import b` may name a module a.b.
            imported += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    names = (n if n.startswith("gkx.") else n.split(".")[0] for n in imported)
    # The syntax tree leaves out comments and layout, which move no number.
    return of_values(ast.dump(tree)), tuple(names)
