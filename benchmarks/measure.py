"""What the cases share: a window of a panel, a stopwatch and the form of a result."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gkx.compose import compose
from gkx.models import MODELS
from gkx.models.contract import Context, Tuned
from gkx.panel.design import Design
from gkx.panel.sample import Sample
from gkx.panel.store import Panel
from gkx.training import plan

BLOCK_ROWS = 20_000
WARM_UP_ROWS = 2000


@dataclass(frozen=True)
class Result:
    work: str
    side: str
    seconds: float
    # The validation R² in percent, or for other work a number that both sides have to agree on.
    score: float
    rows: int
    remark: str = ""


class Clock:
    """Adds up the time spent inside ``with clock.running()``."""

    seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started


@dataclass(frozen=True)
class Window:
    training: Sample
    validation: Sample
    context: Context

    @property
    def rows(self) -> int:
        return self.training.design.n_rows

    def r2(self, error: float) -> float:
        return 100 * (1 - error / self.validation.squared_error(0.0))

    def score(self, forecast: np.ndarray) -> float:
        return self.r2(self.validation.squared_error(forecast))

    def train(self, key: str, **changes: Any) -> tuple[Tuned, float]:
        """gkx's fit and its seconds. A fit on a few rows comes first, which loads the kernels."""
        chosen = settings(key, **changes)
        brief = {name: 1 for name in ("trees", "epochs", "screen") if hasattr(chosen, name)}
        brief |= {"penalty": [0.01]} if hasattr(chosen, "penalty") else {}
        few = [spread(sample, WARM_UP_ROWS) for sample in (self.training, self.validation)]
        MODELS[key].train(settings(key, **changes | brief), *few, self.context)
        # Copies keep the panel's monthly moments, and nothing that another fit derived from them.
        samples, clock = (self.training.altered(), self.validation.altered()), Clock()
        with clock.running():
            tuned = MODELS[key].train(chosen, *samples, self.context)
        return tuned, clock.seconds


@dataclass(frozen=True)
class Data:
    """A study's overrides, its `out` among them, and the bytes that a peer may fill."""

    name: str
    overrides: tuple[str, ...]
    memory: float

    @property
    def folder(self) -> Path:
        return compose(self.overrides).folder

    def windows(self, copies: float, count: int = 1) -> list[Window]:
        """The last `count` windows for which the peer can hold its dense training matrix, where it
        needs as much as `copies` of it in float64. Failing that, the first, with a later start."""
        config, panel = compose(self.overrides), Panel(self.folder / "panel")
        planned = plan.windows(config, panel)
        limit = self.memory / (8 * copies * panel.design(planned[-1].training).n_features)

        def fits(months: range) -> bool:
            return panel.between(months)["labelled"].sum() <= limit

        held, windows = max(count, sum(fits(window.training) for window in planned)), []
        for window in planned[:held][-count:]:
            months = window.training
            while not fits(months):
                months = months[1:]
            training = panel.sample(months)
            validation = panel.sample(window.validation, training.design.dummies)
            context = Context(panel.characteristics, (config.seed, window.test_year))
            windows.append(Window(training, validation, context))
        return windows

    def first_window(self) -> Window:
        config = compose(self.overrides)
        only = (*self.overrides, f"split.last_test_year={config.split.first_test_year}")
        return Data(self.name, only, np.inf).windows(1)[0]


def settings(key: str, **changes: Any) -> Any:
    return compose(values={f"model.{key}.{k}": v for k, v in changes.items()}).model[key]


def spread(sample: Sample, rows: int) -> Sample:
    """At most so many evenly spaced rows."""
    return sample.take(sample.evenly_spaced(rows))


def matrix(design: Design, columns: Callable[[Design], np.ndarray], order: Any = "C") -> np.ndarray:
    """The dense `columns` of every row, built a block at a time."""
    first = columns(next(design.blocks(1))[1])
    result = np.empty((design.n_rows, first.shape[1]), first.dtype, order)
    for rows, block in design.blocks(BLOCK_ROWS):
        result[rows] = columns(block)
    return result


def columns_of(design: Design, features: np.ndarray | None = None) -> np.ndarray:
    """Some columns of `Design.dense` in float32, without building the others."""
    features = np.arange(design.n_features) if features is None else features
    terms, columns = np.divmod(features[features < design.n_products], design.mask.shape[1])
    result = np.empty((design.n_rows, len(features)), dtype=np.float32)
    for macro, (rows, ranks) in zip(design.macro, design.months(), strict=True):
        result[rows, : len(terms)] = macro[terms] * design.mask[terms, columns] * ranks[:, columns]
    result[:, len(terms) :] = design.dummy[:, None] == features[len(terms) :] - design.n_products
    return result


def standardise(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and scale in place, and return the means and scales. Constant columns become 0."""
    means = x.mean(axis=0)
    x -= means
    scales = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    scales[scales <= 1e-6 * abs(means)] = np.inf
    x /= scales
    return means, scales
