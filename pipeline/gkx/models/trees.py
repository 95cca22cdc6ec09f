"""The stored form of trees and their predictor, whichever grower chose the splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numba import njit, prange

from gkx.models.bins import Binned
from gkx.models.contract import Fit
from gkx.panel.design import Design

# No bin is above this threshold, so a leaf, which is its own left child, keeps its rows.
LEAF = 255
TILE = 512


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
        nodes = _unsigned(self.feature, self.threshold, self.left, np.zeros(1))
        _add_values(*binned.parts, *nodes, self.value, depth, forecasts)


class Grower(Protocol):
    """Grows least-squares trees on the training rows that it was made for."""

    device: str

    def start(self, depth: int, features: int, seed: int) -> None:
        """Begin a series of trees of at most this depth, drawing `features` at each split."""

    def grow(self, target: np.ndarray, weight: np.ndarray) -> Tree:
        """The next tree of the series. Rows of weight 0 take no part."""


def settle(tree: Tree, binned: Binned, target: np.ndarray, weight: np.ndarray) -> Tree:
    """Give every node the weighted mean of its rows, and move each threshold to the middle of
    those that split the rows alike. A flag's two ranks shift from month to month, and a threshold
    at the edge of the gap between them would misroute it."""
    nodes = _unsigned(tree.feature, tree.threshold, tree.left)
    sums, extremes = _summarise(*binned.parts, *nodes, tree.depth, target, weight)
    sums = sums.sum(axis=0)
    inner = np.flatnonzero(tree.threshold != LEAF)
    for node in inner[::-1]:
        sums[node] = sums[tree.left[node]] + sums[tree.left[node] + 1]
    below = extremes[:, tree.left[inner], 1].max(axis=0)
    above = extremes[:, tree.left[inner] + 1, 0].min(axis=0)
    threshold = tree.threshold.copy()
    threshold[inner] = (below + above - 1) // 2
    value = np.divide(sums[:, 1], sums[:, 0], out=np.zeros(len(sums)), where=sums[:, 0] > 0)
    return replace(tree, threshold=threshold, value=value)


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
        forecast = np.full((1, design.n_rows), self.intercept)
        nodes = self.feature, self.threshold, self.left, self.roots, self.value
        _add_values(*Binned.of(design, self.edges).parts, *nodes, self.depth, forecast)
        return forecast[0]


def _unsigned(*arrays: np.ndarray) -> list[np.ndarray]:
    """Unsigned indices spare the kernels a check for negative ones."""
    return [array.astype(np.uint32) for array in arrays]


@njit(parallel=True, cache=True)
def _add_values(
    levels: np.ndarray,
    offsets: np.ndarray,
    tables: np.ndarray,
    table: np.ndarray,
    column: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    roots: np.ndarray,
    value: np.ndarray,
    depth: int,
    out: np.ndarray,
) -> None:
    # A tile of rows descends one level at a time: their look-ups are independent and overlap.
    for t in prange(len(offsets) - 1):
        at, month = np.empty(TILE, dtype=np.uint32), table[t]
        for first in range(offsets[t], offsets[t + 1], TILE):
            rows = levels[first : min(first + TILE, offsets[t + 1])]
            for root in roots:
                for i in range(len(rows)):
                    at[i] = root
                for slot in range(len(out) - depth, len(out)):
                    for i in range(len(rows)):
                        node = at[i]
                        f = feature[node]
                        at[i] = left[node] + (
                            tables[month[f], rows[i, column[f]]] > threshold[node]
                        )
                    if slot >= 0:
                        part = out[slot, first:]
                        for i in range(len(rows)):
                            part[i] += value[at[i]]


@njit(parallel=True, cache=True)
def _summarise(
    levels: np.ndarray,
    offsets: np.ndarray,
    tables: np.ndarray,
    table: np.ndarray,
    column: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    depth: int,
    target: np.ndarray,
    weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """By month and node: the leaves' (Σw, Σwy), and the (lowest, highest) bin that entered."""
    months = len(offsets) - 1
    sums = np.zeros((months, len(left), 2))
    extremes = np.empty((months, len(left), 2), dtype=np.int64)
    for t in prange(months):
        month, seen = table[t], extremes[t]
        for n in range(len(left)):
            seen[n, 0], seen[n, 1] = LEAF, 0
        for i in range(offsets[t], offsets[t + 1]):
            if weight[i] > 0:
                node = 0
                for _ in range(depth):
                    if threshold[node] == LEAF:
                        break
                    found = tables[month[feature[node]], levels[i, column[feature[node]]]]
                    node = left[node] + (found > threshold[node])
                    seen[node, 0] = min(seen[node, 0], found)
                    seen[node, 1] = max(seen[node, 1], found)
                sums[t, node, 0] += weight[i]
                sums[t, node, 1] += weight[i] * target[i]
    return sums, extremes
