"""What a study should take, projected from the sizes of its windows and grids.

The constants were fitted to runs on the two cores of docs/performance.md: the paper-size panel,
the US panel, and simulated ones of 10 to 209 characteristics.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, log2
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gkx.config import Config, Importance
from gkx.models import settings
from gkx.models.own_settings import Imported, Own
from gkx.panel.store import Panel
from gkx.training.windows import Window

SCHEMA = {"step": pl.String, "seconds": pl.Float64, "memory_gb": pl.Float64, "disk_gb": pl.Float64}
# Where networks typically stop: this many epochs, and then their patience.
GAINING_EPOCHS = 12
# Seconds for the cube of the number of features.
SOLVING = {"ols": 1.4e-10, "ridge": 1.4e-10, "pcr": 1.3e-10, "backward": 2e-10}
SOLVING |= {"enet": 2.2e-10, "lasso": 2.2e-10}
TREES = settings.Bagging, settings.Boosting, settings.PrunedTree


@dataclass(frozen=True)
class Size:
    """A window: its training `months`, and its rows in millions."""

    months: int
    training: float
    every: float
    test: float
    characteristics: int
    terms: int
    features: int


def projected(config: Config, panel: Panel, windows: Sequence[Window]) -> pl.DataFrame:
    """The seconds, peak memory and disk of each model over all windows, and of the report."""
    sizes = [_size(window, panel) for window in windows]
    steps: list[tuple[str, float | None, float, float]] = []
    if not sizes:
        return pl.DataFrame(schema=SCHEMA)
    for key in config.models:
        chosen = config.model[key]
        seconds = sum(_seconds(key, chosen, size, config.importance) for size in sizes)
        disk = sum(_disk(chosen, size) for size in sizes)
        memory = of_task(config, key, panel, windows[-1]).gb
        steps.append((key, None if isinstance(chosen, Own) else seconds, memory, disk))
    forecasts = len(config.models) * sum(size.test for size in sizes)
    steps.append(("report", 10 + 0.9 * forecasts, 0.8 + 0.035 * forecasts, 0.01))
    return pl.DataFrame(steps, SCHEMA, orient="row")


class Cost(NamedTuple):
    seconds: float
    gb: float
    shared_gb: float  # of that, the mapped files, which the workers on a machine share


def of_task(config: Config, key: str, panel: Panel, window: Window) -> Cost:
    size, chosen = _size(window, panel), config.model[key]
    memory = _memory(key, chosen, size)
    if isinstance(chosen, Own) and chosen.code.dense:
        from gkx.models.own import dense_bytes  # scikit-learn loads slowly

        memory += dense_bytes(*dense_shape(config, key, panel, window)) / 1e9
    shared = 0.004 * size.every * size.characteristics
    return Cost(_seconds(key, chosen, size, config.importance), memory, shared)


def dense_shape(config: Config, key: str, panel: Panel, window: Window) -> tuple[int, int]:
    """The most rows and features that a user's regressor is given."""
    chosen, design = config.model[key], config.design
    months = window.known if design.refit_on_validation else window.training
    rows = int(panel.between(months)["labelled"].sum())
    width = len(chosen.characteristics or design.characteristics or panel.observed)
    terms = 1 + len(panel.macro) * (chosen.interactions and design.interactions)
    dummies = len(panel.description["industries"]) * chosen.dummies
    return min(rows, chosen.rows or rows), width * terms + dummies


def _size(window: Window, panel: Panel) -> Size:
    training, width, terms = (
        panel.between(window.training),
        len(panel.characteristics),
        1 + len(panel.macro),
    )
    return Size(
        len(training),
        int(training["labelled"].sum()) / 1e6,
        int(panel.between(range(window.training.start, window.test.stop))["rows"].sum()) / 1e6,
        int(panel.between(window.test)["rows"].sum()) / 1e6,
        width,
        terms,
        width * terms + len(panel.description["industries"]),
    )


def _seconds(key: str, chosen: Any, size: Size, importance: Importance) -> float:
    rows, width, features = size.training, size.characteristics, size.features
    sampled, for_products = (
        min(rows, (count or 1e12) / 1e6) for count in (importance.rows, importance.product_rows)
    )
    if isinstance(chosen, Imported):
        return size.test
    if isinstance(chosen, Own):  # a guess, only to put it early among the tasks
        return len(chosen.code.points) * (1 + 0.1 * rows * features)
    if isinstance(chosen, settings.Descent):
        members = chosen.seeds * len(chosen.learning_rate) * len(chosen.l1)
        epochs = min(chosen.epochs, GAINING_EPOCHS + chosen.patience)
        layers = [min(1.05, 0.4 + 0.2 * len(shape)) * shape[0] / 32 for shape in _shapes(chosen)]
        epoch = sum(0.01 + rows * (0.07 + 0.0013 * width) * share for share in layers)
        altered = 0.05 * sampled * (width + 2 * size.terms)
        altered += (0.04 + 0.0006 * width) * for_products * features
        smooth = 1 if getattr(chosen, "activation", "relu") == "relu" else 3
        return members * epochs * epoch * smooth + chosen.seeds * altered
    # What one node costs when every feature is counted, and then the rows of one level.
    node, level = 3e-8 * size.months * features, rows * (0.0035 + 0.00011 * width)
    if isinstance(chosen, settings.Forest):
        tree = sum(0.003 + rows * (0.014 + 0.002 * min(m, width)) for m in chosen.features)
        trees = sum(tree * log2(n) / 6 + 1e-4 * max(n - 64, 0) for n in _leaves(chosen, size))
        return chosen.trees * (trees + 0.04 * sampled)
    if isinstance(chosen, settings.Bagging | settings.PrunedTree):
        trees = sum(
            2 * level * log2(n) + min(n * node, 30 * level * log2(n)) for n in _leaves(chosen, size)
        )
        return (getattr(chosen, "trees", None) or _fits(chosen)) * (trees + 0.04 * sampled)
    if isinstance(chosen, settings.Boosting):
        levels = sum(log2(n) for n in _leaves(chosen, size))
        return chosen.trees * (len(chosen.learning_rate) * levels * (node + level) + 0.01 * sampled)
    if isinstance(chosen, settings.Splines):
        return 0.1 + rows * (0.25 + 0.025 * width) + 5e-7 * features**2
    solving = SOLVING.get(key.removesuffix("_huber"), 0) * features**3
    return 0.03 + 0.04 * rows + _fits(chosen) * (3e-8 * features**2 + solving)


def _fits(chosen: Any) -> int:
    return 1 + chosen.folds if getattr(chosen, "criterion", None) == "cv" else 1


def _shapes(chosen: Any) -> list[tuple[int, ...]]:
    return [(w,) for w in chosen.width] if isinstance(chosen, settings.Sieve) else [chosen.widths]


def _leaves(chosen: Any, size: Size) -> list[float]:
    """At most, in each series of trees that is grown."""
    if isinstance(chosen, settings.Boosting):
        return list(chosen.leaves or (2**depth for depth in chosen.depth))
    most = 2.0 ** np.max(chosen.depth or inf)
    return [max(2, min(most, 1e6 * size.training / n)) for n in np.ravel(chosen.min_leaf)]


def _memory(key: str, chosen: Any, size: Size) -> float:
    """In GB, with the mapped ranks and moments."""
    width = size.characteristics
    shared = 0.4 + size.every * (0.1 + 0.004 * width) + 8e-9 * size.months * width**2
    if isinstance(chosen, settings.Descent):
        return shared + 0.25
    if isinstance(chosen, TREES):
        return shared + 0.1 + 0.001 * size.training * width
    solves = key.removesuffix("_huber") in (*SOLVING, "glm")
    squares = 8e-9 * size.features**2 * (5 if solves else 2)
    return shared + squares + 0.3 * size.training * isinstance(chosen, settings.Splines)


def _disk(chosen: Any, size: Size) -> float:
    """In GB. The fit and the forecasts are each stored twice: as a checkpoint and as a result."""
    seeds, fit = getattr(chosen, "seeds", 0), 100.0 * size.features
    if isinstance(chosen, settings.Descent):
        fit = 4 * seeds * max(_shapes(chosen))[0] * size.features
    elif isinstance(chosen, TREES):
        fit = 40 * getattr(chosen, "trees", 1) * max(_leaves(chosen, size))
    return 2e-9 * fit + 1e-3 * size.test * (32 + 12 * seeds)
