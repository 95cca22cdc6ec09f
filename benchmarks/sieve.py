"""The sieve at one width, timed as `networks` times the others."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import networks


def _runs() -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    for activation, width in (("logistic", 32), ("tanh", 4)):
        changes = {"activation": activation, "width": [width], "epochs": networks.EPOCHS}
        work = f"Sieve of {width} {activation} units, a network's epoch"
        yield work, "sieve", "cpu", networks.POINT | changes


SIDES = tuple(partial(side, runs=_runs) for side in networks.SIDES)
