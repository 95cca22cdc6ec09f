"""The stored form of trees and their predictor, whichever grower chose the splits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numba import get_num_threads

from gkx.models import descent
from gkx.models.bins import Binned
from gkx.models.contract import Fit
from gkx.panel.design import Design
from gkx.panel.sample import Sample

# No bin is above this threshold, so a leaf, which is its own left child, keeps its rows.
LEAF = 255


@dataclass(frozen=True)
class Size:
    """Where a tree stops. With a number of `leaves`, the split that gains most comes first.
    `min_leaf` counts rows by their weight, so a row that was drawn twice counts twice."""

    depth: int | None = None
    leaves: int | None = None
    min_leaf: int = 1

    @property
    def least_weight(self) -> float:
        # The margin keeps rounding from refusing a leaf of exactly `min_leaf` rows.
        return self.min_leaf - 1e-3 if self.min_leaf > 1 else 1e-6


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in breadth-first order. A row moves to node `left` + 1 if its bin of `feature` is
    above `threshold`, else to `left`. Inner nodes have values too, so a tree can be cut back."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    level: np.ndarray
    value: np.ndarray

    @property
    def depth(self) -> int:
        return int(self.level[-1])

    @property
    def split_features(self) -> np.ndarray:
        return self.feature[self.threshold != LEAF]

    def cut(self, depth: int) -> "Tree":
        return self.pruned(self.level < depth)

    def pruned(self, splits: np.ndarray | bool = True) -> "Tree":
        """With only the splits that booleans mark. This also puts the nodes in order."""
        splits = splits & (self.threshold != LEAF)
        levels = [np.zeros(1, dtype=int)]
        while (parents := levels[-1][splits[levels[-1]]]).size:
            levels.append((self.left[parents, None] + np.arange(2)).ravel())
        kept = np.concatenate(levels)
        inner = splits[kept]
        threshold = np.where(inner, self.threshold[kept], LEAF)
        left = np.where(inner, 2 * inner.cumsum() - 1, np.arange(len(kept)))
        return Tree(self.feature[kept], threshold, left, self.level[kept], self.value[kept])

    def scaled(self, factor: float) -> "Tree":
        return replace(self, value=factor * self.value)

    def leaves_of(self, binned: Binned) -> np.ndarray:
        """The node at which each row ends."""
        found = np.zeros((1, binned.n_rows))
        replace(self, value=np.arange(float(len(self.value)))).add_to(found, binned)
        return found[0].astype(np.intp)

    def add_to(self, forecasts: np.ndarray, binned: Binned, depth: int | None = None) -> None:
        """Add to (n, rows) forecasts the values at the last n of the levels up to `depth`."""
        depth = depth or max(self.depth, 1)
        nodes, root = binned.nodes(self.feature, self.threshold, self.left), np.zeros(1, np.uint32)
        descent.add_values(
            *binned.parts, nodes, root, self.value, depth, forecasts, get_num_threads()
        )


class Grower(Protocol):
    """Grows least-squares trees on the training rows that it was made for. A node's value is the
    weighted mean of its rows, and its threshold lies `histograms.midway` between its children."""

    device: str
    engine: str

    def start(self, size: Size, features: int, seed: int) -> None:
        """Begin a series of trees of at most this size, drawing `features` at each split."""

    def grow(self, target: np.ndarray, weight: np.ndarray) -> Tree:
        """The next tree of the series. Rows of weight 0 take no part."""


@dataclass(frozen=True, eq=False)
class TreeFit(Fit):
    """intercept + the sum of the trees, whose nodes are joined end to end from `roots`.

    Where a line search has set the leaves' values, `means` keeps those that the splits were chosen
    for. Otherwise it is empty.
    """

    kind = "trees"

    edges: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    roots: np.ndarray
    value: np.ndarray
    depth: int
    intercept: float
    means: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(
        cls, design: Design, edges: np.ndarray, trees: Sequence[Tree], intercept: float
    ) -> "TreeFit":
        roots = np.cumsum([0] + [len(tree.value) for tree in trees[:-1]])
        feature, threshold, left, roots = _unsigned(
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([tree.left + root for tree, root in zip(trees, roots, strict=True)]),
            roots,
        )
        value = np.concatenate([tree.value for tree in trees])
        depth = max(1, *(tree.depth for tree in trees))
        return cls(design.dummies, edges, feature, threshold, left, roots, value, depth, intercept)

    def _predict(self, design: Design) -> np.ndarray:
        forecast, binned = (
            np.full((1, design.n_rows), self.intercept),
            Binned.of(design, self.edges),
        )
        trees = binned.nodes(self.feature, self.threshold, self.left), self.roots, self.value
        descent.add_values(*binned.parts, *trees, self.depth, forecast, get_num_threads())
        return forecast[0]

    def altered_errors(self, sample: Sample, altered: Sequence[Sample]) -> np.ndarray:
        binned = Binned.of(sample.design, self.edges, [other.design for other in altered])
        changed = binned.source != binned.source[0]
        variants = np.sort(changed * np.arange(len(changed), dtype=np.uint32)[:, None], axis=0)
        touching = variants[::-1][: changed.sum(axis=0)[self.feature].max()]
        errors = descent.altered_errors(
            *(*binned.parts, binned.nodes(self.feature, self.threshold, self.left)),
            (self.feature, binned.source, touching.take(self.feature, axis=1)),
            *(self.roots, self.value, self.depth),
            *(sample.target - self.intercept, sample.share, get_num_threads()),
        )
        return errors.sum(axis=0)[1:]

    def sensitivity(self, design: Design) -> np.ndarray:
        """The fall in the variance of the nodes' targets, summed over the splits on each rank."""
        means = self.means if self.means.size else self.value
        gains = improvements(self.left, means, self.depth)[1]
        by_feature = np.bincount(self.feature, gains, design.n_products)
        return by_feature[: design.n_products].reshape(design.mask.shape).sum(axis=0)


def improvements(left: np.ndarray, means: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Each node's share of its tree's rows, and the fall in mean squared error by its split.

    A node of mean v, with children of means l and r, sends the share (r − v)/(r − l) of its rows
    left, and lowers their variance by (r − v)(v − l).
    """
    inner = np.flatnonzero(left != np.arange(len(left)))
    left = left[inner]
    below, above = means[inner] - means[left], means[left + 1] - means[inner]
    gap = above + below
    to_left = np.divide(above, gap, out=np.full(len(gap), 0.5), where=gap != 0).clip(0, 1)
    share, gains = np.ones(len(means)), np.zeros(len(means))
    for _ in range(depth):
        share[left], share[left + 1] = share[inner] * to_left, share[inner] * (1 - to_left)
    gains[inner] = share[inner] * np.abs(above * below)
    return share, gains


def _unsigned(*arrays: np.ndarray) -> list[np.ndarray]:
    return [array.astype(np.uint32) for array in arrays]
