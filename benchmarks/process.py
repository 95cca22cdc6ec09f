"""Work in a fresh process, so that its memory, threads and libraries are its own."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.measure import Data, Result
from gkx import stages
from gkx.compose import compose


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def peak_memory() -> int:
    """This process's largest resident size so far, in bytes, mapped files included. Linux only:
    `getrusage` would count what the parent held when it started this process."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def build_panel(data: Data) -> None:
    stages.panel(compose(data.overrides))


def count_sides(case: str) -> int:
    return len(import_module(f"benchmarks.{case}").SIDES)


def run_side(case: str, side: int, data: Data) -> list[tuple[Result, int]]:
    results = import_module(f"benchmarks.{case}").SIDES[side](data)
    return [(result, peak_memory()) for result in results]
