"""The kernels that send rows down trees.

A tile of rows descends one level at a time: their look-ups are independent, and overlap. Threads
take months in turn, because later months are larger. Indices are unsigned, which spares a check
for negative ones.
"""

import numpy as np
from numba import njit, prange

TILE = 1024
ALTERED_TILE = 256


@njit(inline="always")
def _child(
    levels: np.ndarray, table: np.ndarray, nodes: np.ndarray, node: int, source: int, row: int
) -> np.uint32:
    """`nodes` has a row of (column, threshold, left, usual source) for each."""
    found = table[source, levels[nodes[node, 0], np.uint64(row)]]
    return np.uint32(nodes[node, 2] + (found > nodes[node, 1]))


@njit(inline="always")
def _step(
    levels: np.ndarray,
    table: np.ndarray,
    nodes: np.ndarray,
    first: int,
    now: np.ndarray,
    then: np.ndarray,
) -> None:
    for i in range(len(now)):
        then[i] = _child(levels, table, nodes, now[i], nodes[now[i], 3], first + i)


@njit(parallel=True, cache=True)
def add_values(
    levels: np.ndarray,
    offsets: np.ndarray,
    tables: np.ndarray,
    nodes: np.ndarray,
    roots: np.ndarray,
    value: np.ndarray,
    depth: int,
    out: np.ndarray,
    threads: int,
) -> None:
    """Add to (n, rows) `out` the values at the last n of the levels up to `depth`."""
    for thread in prange(threads):
        places = np.empty(TILE, dtype=np.uint32)
        for t in range(np.int64(thread), len(tables), threads):
            for first in range(offsets[t], offsets[t + 1], TILE):
                at = places[: min(TILE, offsets[t + 1] - first)]
                for root in roots:
                    for i in range(len(at)):
                        at[i] = root
                    for slot in range(len(out) - depth, len(out)):
                        _step(levels, tables[t], nodes, first, at, at)
                        if slot >= 0:
                            part = out[slot, first:]
                            for i in range(len(at)):
                                part[i] += value[at[i]]


@njit(parallel=True, cache=True)
def altered_errors(
    levels: np.ndarray,
    offsets: np.ndarray,
    tables: np.ndarray,
    nodes: np.ndarray,
    variants: tuple[np.ndarray, ...],
    roots: np.ndarray,
    value: np.ndarray,
    depth: int,
    target: np.ndarray,
    share: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Σ share × (target − Σ trees)² as (months, variants).

    `variants` holds each node's feature; the (variants, features) sources, of which the first row
    is the usual one; and a column for each node of the variants that change its source, then 0s.
    """
    feature, sources, touching = variants
    errors = np.empty((len(tables), len(sources)))
    for thread in prange(threads):
        for t in range(np.int64(thread), len(tables), threads):
            for v in range(errors.shape[1]):
                errors[t, v] = 0.0
            for first in range(offsets[t], offsets[t + 1], ALTERED_TILE):
                size = min(ALTERED_TILE, offsets[t + 1] - first)
                trees = nodes, feature, sources, touching, roots, value, depth
                base, change = _altered_tile(levels, tables[t], *trees, first, size)
                for i in range(size):
                    residual, weight = target[first + i] - base[i], share[first + i]
                    for v in range(errors.shape[1]):
                        errors[t, v] += weight * (residual - change[i, v]) ** 2
    return errors


@njit(cache=True)
def _altered_tile(
    levels: np.ndarray,
    table: np.ndarray,
    nodes: np.ndarray,
    feature: np.ndarray,
    sources: np.ndarray,
    touching: np.ndarray,
    roots: np.ndarray,
    value: np.ndarray,
    depth: int,
    first: int,
    size: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the trees, and what each variant adds to it. A variant is followed only from the
    node at which it first turns a row off its usual path."""
    base, change = np.zeros(size), np.zeros((size, len(sources)))
    left_tree = np.zeros(change.shape, dtype=np.uint32)
    path = np.empty((depth + 1, size), dtype=np.uint32)
    turned = np.empty((3, size * len(touching) + 1), dtype=np.uint32)
    who, variant, at = turned[0], turned[1], turned[2]
    for root in roots:
        for i in range(size):
            path[0, i] = root
        for level in range(depth):
            _step(levels, table, nodes, first, path[level], path[level + 1])
        for i in range(size):
            base[i] += value[path[depth, i]]
        for level in range(depth):
            now, usual, count = path[level], path[level + 1], np.uint64(0)
            for variants in touching:
                for i in range(size):
                    v = variants[now[i]]
                    source = sources[v, feature[now[i]]]
                    other = _child(levels, table, nodes, now[i], source, first + i)
                    who[count], variant[count], at[count] = i, v, other
                    count += np.uint64(other != usual[i])
            for _ in range(level + 1, depth):
                for n in range(count):
                    source = sources[variant[n], feature[at[n]]]
                    at[n] = _child(levels, table, nodes, at[n], source, first + who[n])
            for n in range(count):
                row, v = who[n], variant[n]
                is_first = left_tree[row, v] != root + 1
                change[row, v] += is_first * (value[at[n]] - value[path[depth, row]])
                left_tree[row, v] = root + 1
    return base, change
