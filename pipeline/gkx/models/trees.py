"""The stored form of trees and their predictor, whichever grower chose the splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
        kept = np.flatnonzero(self.level <= depth)
        last = self.level[kept] == depth
        threshold = np.where(last, LEAF, self.threshold[kept])
        left = np.where(last, kept, self.left[kept])
        return Tree(self.feature[kept], threshold, left, self.level[kept], self.value[kept])

    def scaled(self, factor: float) -> "Tree":
        return replace(self, value=factor * self.value)

    def add_to(self, forecasts: np.ndarray, binned: Binned, depth: int) -> None:
        """Add to (n, rows) forecasts the values at the last n of the levels up to `depth`."""
        nodes, root = binned.nodes(self.feature, self.threshold, self.left), np.zeros(1, np.uint32)
        descent.add_values(
            *binned.parts, nodes, root, self.value, depth, forecasts, get_num_threads()
        )


class Grower(Protocol):
    """Grows least-squares trees on the training rows that it was made for. A node's value is the
    weighted mean of its rows, and its threshold lies `histograms.midway` between its children."""

    device: str
    engine: str

    def start(self, depth: int, features: int, seed: int) -> None:
        """Begin a series of trees of at most this depth, drawing `features` at each split."""

    def grow(self, target: np.ndarray, weight: np.ndarray) -> Tree:
        """The next tree of the series. Rows of weight 0 take no part."""


@dataclass(frozen=True, eq=False)
class TreeFit(Fit):
    """intercept + the sum of the trees, whose nodes are joined end to end from `roots`."""

    kind = "trees"

    edges: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    roots: np.ndarray
    value: np.ndarray
    depth: int
    intercept: float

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
        """The fall in the variance of the nodes' targets, summed over the splits on each rank.

        A node's value v is the mean of its rows, so with children of values l and r it sends the
        share (r − v)/(r − l) of them left, and lowers their variance by (r − v)(v − l).
        """
        inner = np.flatnonzero(self.threshold != LEAF)
        left = self.left[inner]
        below, above = (
            self.value[inner] - self.value[left],
            self.value[left + 1] - self.value[inner],
        )
        gap = above + below
        to_left = np.divide(above, gap, out=np.full(len(gap), 0.5), where=gap != 0).clip(0, 1)
        share = np.ones(len(self.value))
        for _ in range(self.depth):
            share[left], share[left + 1] = share[inner] * to_left, share[inner] * (1 - to_left)
        gains = share[inner] * np.abs(above * below)
        by_feature = np.bincount(self.feature[inner], gains, design.n_products)
        return by_feature[: design.n_products].reshape(design.mask.shape).sum(axis=0)


def _unsigned(*arrays: np.ndarray) -> list[np.ndarray]:
    return [array.astype(np.uint32) for array in arrays]
