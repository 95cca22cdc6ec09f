"""Growing trees from the quantised ranks, without the bins of the products ever being stored."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numba import get_num_threads

from gkx.models import histograms
from gkx.models.bins import Binned
from gkx.models.histograms import BINS, BLOCK
from gkx.models.node_rows import Node, NodeRows
from gkx.models.simd import aligned
from gkx.models.trees import LEAF, Size, Tree

# A node with at least this share of the rows keeps its histograms, so that those of its larger
# child are a difference. The share bounds the memory that they take.
KEPT_SHARE = 1 / 16


class _Split(NamedTuple):
    node: Node
    sums: np.ndarray | None
    gain: float
    feature: int
    threshold: int
    left: np.ndarray  # the total of that side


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

    def start(self, size: Size, features: int, seed: int) -> None:
        self._size, self._features = size, features
        self._seeds = np.random.SeedSequence(seed)
        # Counting every feature by level costs about as much as counting one per column by bin.
        self._counts_all = features > len(self.binned.levels)

    def grow(self, target: np.ndarray, weight: np.ndarray) -> Tree:
        # Nodes draw in breadth-first order from the tree's own stream, so a tree that is cut back
        # equals one that was grown no deeper.
        generator = np.random.default_rng(self._seeds.spawn(1)[0])
        if self._counts_all and not np.array_equal(weight, self._weight):
            self._weight, self._root_weights = weight.copy(), None
        new: list[tuple[Node, np.ndarray | None]] = [(self._rows.root(target, weight), None)]
        self._least, leaves = self._rows.whole(self._size.least_weight), self._size.leaves
        waiting: list[tuple[float, int, _Split]] = []
        nodes: list[tuple[int, int, int, int, float]] = []
        while True:
            for node, sums in new:
                if split := self._search(node, sums, generator):
                    heappush(waiting, (-split.gain if leaves else 0, len(nodes), split))
                nodes.append((0, LEAF, len(nodes), node.level, self._rows.mean(node.total)))
            count = len(nodes) // 2 + 1
            if not waiting or count == leaves:
                tree = Tree(*map(np.array, zip(*nodes, strict=True)))
                return tree.pruned() if leaves else tree
            _, index, split = heappop(waiting)
            nodes[index] = split.feature, split.threshold, len(nodes), *nodes[index][3:]
            new = self._children(split, last=count + 1 == leaves)

    def _may_split(self, total: np.ndarray) -> bool:
        return bool(self.usable.size) and total[0] >= 2 * self._least

    def _search(
        self, node: Node, sums: np.ndarray | None, generator: np.random.Generator
    ) -> _Split | None:
        """The best split, if any gains."""
        if node.size < 2 or not self._may_split(node.total):
            return None
        binned, drawn = self.binned, self.usable
        if self._features < len(drawn):
            drawn = drawn[np.sort(generator.choice(len(drawn), self._features, replace=False))]
        where = binned.source[0, drawn], binned.column[drawn]
        if self._counts_all:
            sums = self._count(node) if sums is None else sums
            gains, splits = histograms.search_all(sums, *where, node.total, self._least)
        else:
            gains, splits = histograms.search_drawn(
                *(binned.levels, binned.tables, *where, *self._rows.of(node)),
                *(node.total, self._least, get_num_threads()),
            )
        best = gains.argmax()
        if gains[best] <= 0:
            return None
        kept = sums if node.size >= KEPT_SHARE * binned.n_rows else None
        gain, found = gains[best] / node.total[0], splits[best].copy()
        return _Split(node, kept, gain, drawn[best], found[0], found[1:])

    def _children(self, split: _Split, last: bool) -> list[tuple[Node, np.ndarray | None]]:
        node, sums = split.node, split.sums
        level, totals = node.level + 1, (split.left, node.total - split.left)
        if last or level == self._size.depth or not any(map(self._may_split, totals)):
            # Leaves need no rows.
            return [(Node(level, node.bounds[:1], total), None) for total in totals]
        bounds = self._rows.divide(node, split.feature, split.threshold)
        children = [Node(level, *side) for side in zip(bounds, totals, strict=True)]
        if sums is None:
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
