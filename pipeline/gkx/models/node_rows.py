"""The rows of a tree's nodes, in the form that `histograms` reads, and their division."""

from dataclasses import dataclass

import numpy as np
from numba import get_num_threads, njit, prange

from gkx.models.bins import Binned


@dataclass(frozen=True)
class Node:
    level: int
    bounds: np.ndarray
    total: np.ndarray  # the sum of its rows' pairs

    @property
    def size(self) -> int:
        return int(self.bounds[-1] - self.bounds[0])


class NodeRows:
    """A node's children take its places, in the other of two arrays."""

    def __init__(self, binned: Binned) -> None:
        self._binned = binned
        self._rows = np.empty((2, binned.n_rows), dtype=np.uint32)
        self._pairs = np.empty((2, binned.n_rows, 2), dtype=np.int64)
        self._right = np.empty(binned.n_rows, dtype=np.uint8)
        self._scales = np.ones(2)

    def root(self, target: np.ndarray, weight: np.ndarray) -> Node:
        """Begin a tree on the rows of positive weight."""
        offsets, threads = self._binned.offsets, get_num_threads()
        counts, sizes = _measure(target, weight, offsets, threads)
        # The powers of 2 that bring Σw and Σ|wy| just under 2^61.
        scales = np.ldexp(1.0, 61 - np.frexp(sizes.sum(axis=0))[1])
        self._scales, bounds = scales, np.append(0, counts.cumsum())
        arrays = self._rows[0], self._pairs[0], bounds
        return Node(
            0, bounds, _gather(target, weight, offsets, scales, *arrays, threads).sum(axis=0)
        )

    def mean(self, total: np.ndarray) -> float:
        return total[1] / total[0] * (self._scales[0] / self._scales[1])

    def whole(self, weight: float) -> int:
        """A weight on the scale of the pairs, whose sum is under 2^61."""
        return int(min(weight * self._scales[0], 2**61))

    def of(self, node: Node) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._rows[node.level % 2], self._pairs[node.level % 2], node.bounds

    def divide(self, node: Node, feature: int, threshold: int) -> np.ndarray:
        """Write the rows of the node's children, and return their (2, months + 1) bounds."""
        binned, other = self._binned, 1 - node.level % 2
        return _divide(
            *(binned.levels[binned.column[feature]], binned.tables[:, binned.source[0, feature]]),
            *(threshold, *self.of(node), self._right, self._rows[other], self._pairs[other]),
            get_num_threads(),
        )


@njit(parallel=True, fastmath=True, cache=True)
def _measure(
    target: np.ndarray, weight: np.ndarray, offsets: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    months = len(offsets) - 1
    counts, sizes = np.empty(months, dtype=np.int64), np.empty((months, 2))
    for thread in prange(threads):
        for t in range(np.int64(thread), months, threads):
            y, w = target[offsets[t] : offsets[t + 1]], weight[offsets[t] : offsets[t + 1]]
            count, weights, values = 0, 0.0, 0.0
            for i in range(len(w)):
                count, weights, values = (
                    count + (w[i] > 0),
                    weights + w[i],
                    values + abs(w[i] * y[i]),
                )
            counts[t], sizes[t, 0], sizes[t, 1] = count, weights, values
    return counts, sizes


@njit(parallel=True, cache=True)
def _gather(
    target: np.ndarray,
    weight: np.ndarray,
    offsets: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    pairs: np.ndarray,
    bounds: np.ndarray,
    threads: int,
) -> np.ndarray:
    totals = np.empty((len(offsets) - 1, 2), dtype=np.int64)
    for thread in prange(threads):
        for t in range(np.int64(thread), len(totals), threads):
            row, at, stop = np.uint64(offsets[t]), np.uint64(bounds[t]), np.uint64(bounds[t + 1])
            weights = values = np.int64(0)
            # A row of weight 0 is written and then overwritten, which needs no branch.
            while at < stop:
                w = np.int64(np.ceil(weight[row] * scales[0]))
                wy = np.int64(weight[row] * target[row] * scales[1])
                rows[at], pairs[at, 0], pairs[at, 1] = row, w, wy
                weights, values = weights + w, values + wy
                at, row = at + np.uint64(weight[row] > 0), row + np.uint64(1)
            totals[t, 0], totals[t, 1] = weights, values
    return totals


@njit(parallel=True, cache=True)
def _divide(
    levels: np.ndarray,
    tables: np.ndarray,
    threshold: int,
    rows: np.ndarray,
    pairs: np.ndarray,
    bounds: np.ndarray,
    right: np.ndarray,
    new_rows: np.ndarray,
    new_pairs: np.ndarray,
    threads: int,
) -> np.ndarray:
    months = len(tables)
    counts, new = np.empty((2, months), dtype=np.int64), np.empty((2, months + 1), dtype=np.int64)
    for thread in prange(threads):
        for t in range(np.int64(thread), months, threads):
            table, count = tables[t], 0
            for i in range(np.uint64(bounds[t]), np.uint64(bounds[t + 1])):
                goes_right = table[levels[rows[i]]] > threshold
                right[i], count = goes_right, count + goes_right
            counts[0, t], counts[1, t] = bounds[t + 1] - bounds[t] - count, count
    for side in range(2):
        new[side, 0] = new[0, months] if side else bounds[0]
        for t in range(months):
            new[side, t + 1] = new[side, t] + counts[side, t]
    for thread in prange(threads):
        for t in range(np.int64(thread), months, threads):
            low, high = np.uint64(new[0, t]), np.uint64(new[1, t])
            for i in range(np.uint64(bounds[t]), np.uint64(bounds[t + 1])):
                step = np.uint64(right[i])
                at = low + step * (high - low)
                new_rows[at], new_pairs[at, 0], new_pairs[at, 1] = rows[i], pairs[i, 0], pairs[i, 1]
                low, high = low + (np.uint64(1) - step), high + step
    return new
