"""Finished work, stored under a hash of everything that went into it."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from gkx import storage

Record = tuple[dict[str, Any], storage.Arrays]


def remember(path: Path, compute: Callable[[], Record]) -> Record:
    """The record at `path`. If it is absent or damaged, it is computed, timed and stored."""
    try:
        return storage.read_arrays(path)
    except (FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
        pass
    started = time.perf_counter()
    description, arrays = compute()
    storage.write_arrays(path, description | {"seconds": time.perf_counter() - started}, arrays)
    return storage.read_arrays(path)
