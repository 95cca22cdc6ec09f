"""Growing trees from the quantised ranks, without the bins of the products ever being stored."""

from collections import deque

import numpy as np
from numba import get_num_threads

from gkx.models import histograms
from gkx.models.bins import Binned
from gkx.models.histograms import BINS, BLOCK
from gkx.models.node_rows import Node, NodeRows
from gkx.models.simd import aligned
from gkx.models.trees import LEAF, Tree

# A node with at least this share of the rows keeps its histograms, so that those of its larger
# child are a difference. The share bounds the memory that they take.
KEPT_SHARE = 1 / 16


class FactoredGrower:
    """A `trees.Grower` that may split on the `usable` features.

    Among splits of equal gain it takes the first feature's, and of those the lowest.
    """

    device, engine = "cpu", "factored"

    def __init__(self, binned: Binned, usable: np.ndarray) -> None:
        self.binned, self.usable, self._rows = binned, usable, NodeRows(binned)
        # Boosting never changes the weights, so their histograms at the root are counted once.
        self._weight = np.empty(0)
        self._root_weights: np.ndarray | None = None

    def start(self, depth: int, features: int, seed: int) -> None:
        self._depth, self._features = depth if self.usable.size else 0, features
        self._seeds = np.random.SeedSequence(seed)
        # Counting every feature by level costs about as much as counting one per column by bin.
        self._counts_all = features > len(self.binned.levels)

    def grow(self, target: np.ndarray, weight: np.ndarray) -> Tree:
        # Nodes draw in breadth-first order from the tree's own stream, so a tree that is cut back
        # equals one that was grown no deeper.
        generator = np.random.default_rng(self._seeds.spawn(1)[0])
        if self._counts_all and not np.array_equal(weight, self._weight):
            self._weight, self._root_weights = weight.copy(), None
        root = self._rows.root(target, weight)
        waiting: deque[tuple[Node, np.ndarray | None]] = deque([(root, None)])
        nodes: list[tuple[int, int, int, int, float]] = []
        while waiting:
            node, sums = waiting.popleft()
            split, mean = None, self._rows.mean(node.total)
            if node.level < self._depth and node.size > 1:
                if self._counts_all and sums is None:
                    sums = self._count(node)
                split = self._search(node, sums, generator)
            if split is None:
                nodes.append((0, LEAF, len(nodes), node.level, mean))
                continue
            feature, threshold, left = split
            nodes.append((feature, threshold, len(nodes) + len(waiting) + 1, node.level, mean))
            waiting.extend(self._children(node, sums, feature, threshold, left))
        return Tree(*map(np.array, zip(*nodes, strict=True)))

    def _search(
        self, node: Node, sums: np.ndarray | None, generator: np.random.Generator
    ) -> tuple[int, int, np.ndarray] | None:
        """The best feature and threshold, and the left side's total, if any split gains."""
        binned, drawn = self.binned, self.usable
        if self._features < len(drawn):
            drawn = drawn[np.sort(generator.choice(len(drawn), self._features, replace=False))]
        where = binned.source[0, drawn], binned.column[drawn]
        if sums is None:
            gains, splits = histograms.search_drawn(
                *(binned.levels, binned.tables, *where, *self._rows.of(node)),
                *(node.total, get_num_threads()),
            )
        else:
            gains, splits = histograms.search_all(sums, *where, node.total)
        best = gains.argmax()
        return (drawn[best], splits[best, 0], splits[best, 1:]) if gains[best] > 0 else None

    def _children(
        self, node: Node, sums: np.ndarray | None, feature: int, threshold: int, left: np.ndarray
    ) -> list[tuple[Node, np.ndarray | None]]:
        level, totals = node.level + 1, (left, node.total - left)
        if level == self._depth:
            # Leaves need no rows.
            return [(Node(level, node.bounds[:1], total), None) for total in totals]
        bounds = self._rows.divide(node, feature, threshold)
        children = [Node(level, *side) for side in zip(bounds, totals, strict=True)]
        if sums is None or node.size < KEPT_SHARE * self.binned.n_rows:
            return [(child, None) for child in children]
        smaller = min(children, key=lambda child: child.size)
        counted = self._count(smaller)
        sums -= counted
        return [(child, counted if child is smaller else sums) for child in children]

    def _count(self, node: Node) -> np.ndarray:
        binned, (rows, pairs, bounds) = self.binned, self._rows.of(node)
        sums = aligned(np.int64, 2, -(-len(binned.levels) // BLOCK), binned.terms, BINS, BLOCK)
        known = node.level == 0 and self._root_weights is not None
        for n in range(known, 2):
            histograms.count_all(binned.levels, binned.tables, rows, pairs[:, n], bounds, sums[n])
        if known:
            sums[0] = self._root_weights
        elif node.level == 0:
            self._root_weights = sums[0].copy()
        return sums
