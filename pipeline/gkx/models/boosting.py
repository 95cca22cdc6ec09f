"""Gradient-boosted trees: each is a least-squares fit to the residual clipped at ±ξ.

In Friedman's (2001) form, ξ is a quantile of each round's absolute residuals, and a leaf's value is
one step of a line search from the median of its residuals.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numba import njit

from gkx.models import huber
from gkx.models.contract import Context, Tuned
from gkx.models.settings import Boosting
from gkx.models.tree_data import TreeData
from gkx.models.trees import Size, Tree, TreeFit
from gkx.panel.sample import Sample


class _Series(NamedTuple):
    trees: list[Tree]
    means: list[np.ndarray]  # see `TreeFit.means`
    limits: list[float]
    training_errors: np.ndarray
    validation_errors: np.ndarray


def train(settings: Boosting, training: Sample, validation: Sample, context: Context) -> Tuned:
    settings = replace(settings, trees=context.chosen.get("trees", settings.trees))
    design, data = training.design, TreeData(training, validation, settings.engine, context.device)
    if settings.start == "median":
        start = _quantile(training.target, 0.5, training.weight)
    else:
        start = training.mean(training.target) if settings.start == "mean" else 0.0
    measure = "leaves" if settings.leaves else "depth"
    grid = product(sorted(set(getattr(settings, measure))), sorted(set(settings.learning_rate)))
    tried = (
        (_boost(settings, data, training, validation, start, Size(**{measure: n}), rate), n, rate)
        for n, rate in grid
    )
    series, size, rate = min(tried, key=lambda entry: entry[0].validation_errors.min())
    count = settings.trees if context.chosen else int(series.validation_errors.argmin()) + 1
    fit = TreeFit.of(design, data.edges, series.trees[:count], start)
    if series.means:
        fit = replace(fit, means=np.concatenate(series.means[:count]))
    used = np.concatenate([tree.split_features for tree in series.trees[:count]])
    details = {measure: size, "learning_rate": rate, "trees": count}
    return Tuned(
        fit,
        float(series.validation_errors[count - 1]),
        complexity=len(np.unique(used[used < design.n_products] % design.mask.shape[1])),
        details={**details, **huber.details(series.limits[count - 1]), **data.details},
        curves={
            "trees": np.arange(1, settings.trees + 1),
            "training_error": series.training_errors,
            "validation_error": series.validation_errors,
        },
    )


def _boost(
    settings: Boosting,
    data: TreeData,
    training: Sample,
    validation: Sample,
    start: float,
    size: Size,
    rate: float,
) -> _Series:
    friedman = (settings.loss, settings.huber_form) == ("huber", "friedman")
    limit, target, share = huber.threshold(settings, training), training.target, training.share
    data.grower.start(size, len(data.usable), seed=0)
    fitted = np.full((1, len(target)), start)
    forecast = np.full((1, validation.design.n_rows), start)
    clipped = np.clip(target - start, -limit, limit)
    series = _Series([], [], [], *np.empty((2, settings.trees)))
    for n in range(settings.trees):
        if friedman:
            residual = target - fitted[0]
            limit = _quantile(np.abs(residual), settings.huber_quantile, training.weight)
            tree = data.grower.grow(residual.clip(-limit, limit), data.weight)
            series.means.append(rate * tree.value)
            tree = _searched(tree, tree.leaves_of(data.training), residual, limit, training.weight)
        else:
            tree = data.grower.grow(clipped, data.weight)
        tree = tree.scaled(rate)
        tree.add_to(fitted, data.training)
        tree.add_to(forecast, data.validation)
        series.trees.append(tree)
        series.limits.append(limit)
        series.training_errors[n] = _clip_residuals(target, share, fitted[0], limit, clipped)
        series.validation_errors[n] = validation.squared_error(forecast[0])
    return series


def _searched(
    tree: Tree, leaves: np.ndarray, residual: np.ndarray, limit: float, weight: np.ndarray | None
) -> Tree:
    """Each leaf gets its median residual, plus the mean distance from it, clipped at ±ξ."""
    value, counts = tree.value.copy(), np.bincount(leaves)
    by_leaf = np.split(leaves.astype(np.uint16).argsort(kind="stable"), counts.cumsum())
    for leaf in np.flatnonzero(counts):
        own, weights = residual[by_leaf[leaf]], None if weight is None else weight[by_leaf[leaf]]
        median = _quantile(own, 0.5, weights)
        value[leaf] = median + np.average(np.clip(own - median, -limit, limit), weights=weights)
    return replace(tree, value=value)


def _quantile(values: np.ndarray, level: float, weight: np.ndarray | None) -> float:
    return float(np.quantile(values, level, weights=weight, method="inverted_cdf"))


@njit(fastmath={"reassoc", "contract"}, cache=True)  # the other flags rule out ξ = ∞
def _clip_residuals(
    target: np.ndarray, share: np.ndarray, fitted: np.ndarray, limit: float, out: np.ndarray
) -> float:
    """Fill `out`, and in the same pass find the mean squared error."""
    total = 0.0
    for i in range(len(target)):
        residual = target[i] - fitted[i]
        total += share[i] * residual * residual
        out[i] = min(max(residual, -limit), limit)
    return total
