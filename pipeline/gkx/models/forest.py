"""Trees on bootstraps of the rows. A forest also draws the features anew at each split."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numba import njit

from gkx.models import out_of_bag
from gkx.models.bins import Binned
from gkx.models.contract import Context, Tuned
from gkx.models.settings import Bagging, Forest
from gkx.models.tree_data import TreeData
from gkx.models.trees import Size, Tree, TreeFit
from gkx.panel.sample import Sample

# The out-of-bag error is measured on at most this many evenly spaced training rows.
WATCHED_ROWS = 50_000


class _Candidate(NamedTuple):
    rank: tuple[float, int, int, int]  # the validation error, then what breaks a tie
    trees: list[Tree]
    left_out: np.ndarray  # (trees, watched rows)


def train(settings: Bagging, training: Sample, validation: Sample, context: Context) -> Tuned:
    """Each tree is grown once, to the greatest depth; cut back, it gives the smaller depths."""
    rows, deepest = training.design.n_rows, max(settings.depth) if settings.depth else None
    data = TreeData(training, validation, settings.engine, context.device)
    asked = settings.features if isinstance(settings, Forest) else [len(data.usable)]
    draws = sorted({min(count, len(data.usable)) for count in asked})
    watched, weight = training.evenly_spaced(WATCHED_ROWS), np.empty(rows)

    def grown(features: int, min_leaf: int) -> _Candidate:
        generator = context.generator(features)
        size = Size(deepest, min_leaf=min_leaf)
        data.grower.start(size, features, int(generator.integers(2**31)))
        trees, forecasts = [], np.zeros((deepest or 1, validation.design.n_rows))
        left_out = np.empty((settings.trees, len(watched)), dtype=bool)
        for out in left_out:
            _bootstrap(generator.integers(rows, size=rows, dtype=np.uint32), data.weight, weight)
            np.equal(weight[watched], 0, out=out)
            trees.append(data.grower.grow(training.target, weight).scaled(1 / settings.trees))
            trees[-1].add_to(forecasts, data.validation, deepest)
        error, depth = min(
            (validation.squared_error(forecasts[depth - 1]), depth)
            for depth in settings.depth or [0]
        )
        return _Candidate((error, depth, features, -min_leaf), trees, left_out)

    grid = product(draws, set(settings.min_leaf))
    best = min((grown(*point) for point in grid), key=lambda candidate: candidate.rank)
    error, depth, features, negated = best.rank
    trees = [tree.cut(depth) for tree in best.trees] if depth else best.trees
    details = {"depth": depth or None, "features": features, "min_leaf": -negated}
    sample = training.take(watched)
    binned = Binned.of(sample.design, data.edges)
    each = (len(trees) * tree.value[tree.leaves_of(binned)] for tree in trees)
    errors = out_of_bag.errors(zip(each, best.left_out, strict=True), sample.target, sample.share)
    return Tuned(
        TreeFit.of(training.design, data.edges, trees, intercept=0.0),
        error,
        complexity=float(np.mean([tree.depth for tree in trees])),
        details={**details, **data.details},
        curves={"trees": np.arange(1, len(trees) + 1), "out_of_bag_error": errors},
    )


@njit(cache=True)
def _bootstrap(drawn: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """Each row's weight times how often it was drawn. Counts of one byte stay in the cache."""
    counts = np.zeros(len(weight), dtype=np.uint8)
    for row in drawn:
        counts[row] += 1
    for row in range(len(weight)):
        out[row] = counts[row] * weight[row]
