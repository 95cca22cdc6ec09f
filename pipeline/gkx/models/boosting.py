"""Gradient-boosted trees: each is a least-squares fit to the residual clipped at ±ξ."""

from itertools import product

import numpy as np

from gkx.models import huber
from gkx.models.contract import Context, Tuned
from gkx.models.settings import Boosting
from gkx.models.tree_data import TreeData
from gkx.models.trees import TreeFit
from gkx.panel.sample import Sample


def train(settings: Boosting, training: Sample, validation: Sample, context: Context) -> Tuned:
    design, data = training.design, TreeData(training, validation, settings.engine, context.device)
    limit = huber.threshold(settings, training)
    start = training.mean(training.target) if settings.start == "mean" else 0.0
    candidates, residual = [], np.empty(design.n_rows)
    for depth, rate in product(sorted(set(settings.depth)), sorted(set(settings.learning_rate))):
        data.grower.start(depth, len(data.usable), seed=0)
        fitted = np.full((1, design.n_rows), start)
        forecast = np.full((1, validation.design.n_rows), start)
        trees, errors = [], []
        for _ in range(settings.trees):
            np.subtract(training.target, fitted[0], out=residual).clip(-limit, limit, out=residual)
            tree = data.grower.grow(residual, data.weight).scaled(rate)
            tree.add_to(fitted, data.training, depth)
            tree.add_to(forecast, data.validation, depth)
            trees.append(tree)
            errors.append(validation.squared_error(forecast[0]))
        count = int(np.argmin(errors)) + 1
        candidates.append((errors[count - 1], depth, rate, trees[:count]))
    error, depth, rate, trees = min(candidates, key=lambda candidate: candidate[:3])
    used = np.concatenate([tree.split_features for tree in trees])
    characteristics = np.unique(used[used < design.n_products] % design.mask.shape[1])
    details = {"depth": depth, "learning_rate": rate, "trees": len(trees)}
    return Tuned(
        TreeFit.of(design, data.edges, trees, start),
        error,
        complexity=len(characteristics),
        details={**details, **huber.details(limit), **data.details},
    )
