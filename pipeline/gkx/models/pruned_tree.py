"""One regression tree, grown large and then pruned by cost and complexity."""

import numpy as np

from gkx.models import folds
from gkx.models.contract import Context, Tuned
from gkx.models.pruning import Pruning
from gkx.models.settings import PrunedTree
from gkx.models.tree_data import TreeData
from gkx.models.trees import LEAF, Size, Tree, TreeFit, improvements
from gkx.panel.sample import Sample


def train(settings: PrunedTree, training: Sample, validation: Sample, context: Context) -> Tuned:
    design, size = training.design, Size(settings.depth, min_leaf=settings.min_leaf)
    data = TreeData(training, validation, settings.engine, context.device)
    data.grower.start(size, len(data.usable), seed=0)
    tree = data.grower.grow(training.target, data.weight)
    pruning = _pruning(tree)
    values, leaves = pruning.candidates()
    scored = tree.leaves_of(data.validation), validation.target, validation.share
    criterion = errors = pruning.squared_errors(values, *scored)
    if context.chosen:
        criterion = np.abs(leaves - context.chosen["leaves"])
    elif settings.criterion == "cv":
        criterion = np.zeros(len(values))
        for months in folds.blocks(design, settings.folds, context.horizon):
            fitted, held_out = (np.repeat(part, design.sizes) for part in months)
            fold = data.grower.grow(training.target, data.weight * fitted)
            scored = fold.leaves_of(data.training), training.target, training.share * held_out
            criterion += _pruning(fold).squared_errors(values, *scored)
    best = int(criterion.argmin())
    return Tuned(
        TreeFit.of(design, data.edges, [tree.pruned(pruning.alphas > values[best])], intercept=0.0),
        float(errors[best]),
        int(leaves[best]),
        {"leaves": int(leaves[best]), "alpha": pruning.least_alpha(values[best]), **data.details},
        {"leaves": leaves, f"{settings.criterion}_error": criterion},
    )


def _pruning(tree: Tree) -> Pruning:
    children = np.where(tree.threshold[:, None] == LEAF, -1, tree.left[:, None] + np.arange(2))
    return Pruning(children, tree.value, improvements(tree.left, tree.value, tree.depth)[1])
