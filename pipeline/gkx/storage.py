"""Stored files: written atomically, stamped with a format version, and free of pickles."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import is_zipfile

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from gkx.errors import GkxError

FORMAT = 1

Arrays = dict[str, np.ndarray]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A name of its own, since a worker that was given up for dead may still be writing.
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path) if error.errno else None
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def exclusive(out: Path) -> Iterator[None]:
    """Hold an output folder against other runs."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(blocking=False)
    except Timeout:
        raise GkxError(f"Another gkx is writing to {out}. Wait, or choose another out=.") from None
    with lock:
        for left in out.glob("checkpoints/*/.*.partial"):  # by a process that was killed
            left.unlink(missing_ok=True)
        yield


def is_intact(path: Path) -> bool:
    """Whether a stored .npz, .npy or .parquet file is there, and not cut short."""
    if path.suffix == ".npz":
        return is_zipfile(path)
    try:
        if path.suffix == ".npy":
            np.load(path, mmap_mode="r")
        else:
            with path.open("rb") as file:
                file.seek(-4, os.SEEK_END)
                return file.read() == b"PAR1"
    except (OSError, ValueError, EOFError):
        return False
    return True


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, _stamped(content) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    return _checked(path.read_text(encoding="utf-8"), path)


def write_arrays(path: Path, description: Mapping[str, Any], arrays: Arrays) -> None:
    """One .npz file: the arrays, and the description as JSON under the name `description`."""
    content: dict[str, Any] = {"description": np.array(_stamped(description)), **arrays}
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, **content)


def read_arrays(path: Path) -> tuple[dict[str, Any], Arrays]:
    with path.open("rb") as file, np.load(file) as stored:
        arrays = dict(stored)
    return _checked(arrays.pop("description").item(), path), arrays


def read_description(path: Path) -> dict[str, Any]:
    """The first part of `read_arrays`, without reading the second."""
    with path.open("rb") as file, np.load(file) as stored:
        return _checked(stored["description"].item(), path)


def write_frame(path: Path, frame: pl.DataFrame, *, marks: Sequence[str]) -> None:
    """`marks` are those of `gkx.marks` that hold for the data."""
    facts = {"simulated": False} | dict.fromkeys(marks, True)
    # Through memory, since Polars would report a full disk as an error of its own.
    frame.write_parquet(content := BytesIO(), metadata={"gkx": _stamped(facts)})
    write_bytes(path, content.getvalue())


def read_frame(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(path, glob=False)
    except pl.exceptions.ComputeError as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> GkxError:
    return GkxError(f"{path} is damaged ({error}). Delete it and run the study again.")


def _stamped(content: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **content}, indent=1, ensure_ascii=False)


def _checked(text: str, path: Path) -> dict[str, Any]:
    try:
        content = json.loads(text)
    except ValueError as error:
        raise _damaged(path, error) from error
    if content.pop("format", FORMAT) > FORMAT:
        raise GkxError(f"{path} was written by a newer gkx. Upgrade gkx to open it.")
    return content
