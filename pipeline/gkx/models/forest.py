"""The random forest: a bootstrap of rows per tree, a fresh draw of features per split."""

import numpy as np
from numba import njit

from gkx.models.contract import Context, Tuned
from gkx.models.settings import Forest
from gkx.models.tree_data import TreeData
from gkx.models.trees import TreeFit
from gkx.panel.sample import Sample


def train(settings: Forest, training: Sample, validation: Sample, context: Context) -> Tuned:
    """Each tree is grown once, to the greatest depth; cut back, it gives the smaller depths."""
    data = TreeData(training, validation, settings.engine, context.device)
    rows, deepest = training.design.n_rows, max(settings.depth)
    candidates, weight = [], np.empty(rows)
    for features in sorted({min(count, len(data.usable)) for count in settings.features}):
        generator = context.generator(features)
        data.grower.start(deepest, features, int(generator.integers(2**31)))
        trees, forecasts = [], np.zeros((deepest, validation.design.n_rows))
        for _ in range(settings.trees):
            _bootstrap(generator.integers(rows, size=rows, dtype=np.uint32), data.weight, weight)
            tree = data.grower.grow(training.target, weight)
            trees.append(tree.scaled(1 / settings.trees))
            trees[-1].add_to(forecasts, data.validation, deepest)
        for depth in sorted(settings.depth):
            error = validation.squared_error(forecasts[depth - 1])
            candidates.append((error, depth, features, trees))
    error, depth, features, trees = min(candidates, key=lambda candidate: candidate[:3])
    trees = [tree.cut(depth) for tree in trees]
    return Tuned(
        TreeFit.of(training.design, data.edges, trees, intercept=0.0),
        error,
        complexity=float(np.mean([tree.depth for tree in trees])),
        details={"depth": depth, "features": features, **data.details},
    )


@njit(cache=True)
def _bootstrap(drawn: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """Each row's weight times how often it was drawn. Counts of one byte stay in the cache."""
    counts = np.zeros(len(weight), dtype=np.uint8)
    for row in drawn:
        counts[row] += 1
    for row in range(len(weight)):
        out[row] = counts[row] * weight[row]
